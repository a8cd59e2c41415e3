//! Answers the queries that tools send to `pg_catalog` and `information_schema`, and those that ask
//! about the connection, such as `SELECT version()`, from a plain description of tables.
//!
//! `syntax` decides whether a statement is for the catalog, `bind` turns it into a typed `plan`,
//! and `run` evaluates that within a `budget`. The catalog's `relations` are data: most are a query
//! of a few sources, whose rows `catalog` makes from the [`Context`].
//!
//! Text is compared by its bytes, and arrays have one dimension. A `numeric` is kept to 15 digits
//! and prints without trailing zeros. Sizes and statistics are null, as nothing here measures them.

mod binary;
mod bind;
mod budget;
mod cast;
mod catalog;
mod context;
mod error;
mod functions;
mod names;
mod plan;
mod relations;
mod run;
mod syntax;
mod text;
mod types;
mod value;

use std::sync::Arc;

pub use binary::{from_binary, to_binary};
pub use context::{Column, Context, Index, Table};
pub use error::Error;

use catalog::Catalog;
use error::{Result, fail};
use plan::Plan;
use types::Type;
use value::Value;

/// A query of the catalog, ready to run any number of times.
pub struct Query {
    plan: Arc<Plan>,
    parameters: Vec<Type>,
}

impl Query {
    /// `None` if the statement is not for the catalog.
    ///
    /// It is for the catalog if it is one query that names a catalog relation, or that names no
    /// table and uses a function or type that only the catalog has. A query that names both catalog
    /// relations and other tables is an error. Most other statements are told by their words alone.
    pub fn parse(sql: &str) -> Option<Result<Query, Error>> {
        let bound = syntax::catalog_query(sql)?.and_then(|query| bind::query(&query));
        Some(bound.map(|(plan, parameters)| Query { plan, parameters }))
    }

    /// The type OIDs of `$1`, `$2` and so on: `text` where the query does not tell.
    pub fn parameter_types(&self) -> Vec<u32> {
        self.parameters.iter().map(|ty| ty.oid()).collect()
    }

    /// The name and type OID of each column of the result.
    pub fn columns(&self) -> Result<Vec<(String, u32)>, Error> {
        Ok(self.plan.columns.iter().map(|(name, ty)| (name.clone(), ty.or_text().oid())).collect())
    }

    /// The rows of the result. They and the parameters are in PostgreSQL's text format.
    pub fn run(
        &self,
        context: &dyn Context,
        parameters: &[Option<String>],
    ) -> Result<Vec<Vec<Option<String>>>, Error> {
        self.rows(context, parameters, |catalog, _, ty, value| cast::output(catalog, ty, value))
    }

    /// As [`run`](Query::run), but the columns at the positions that `is_binary` picks are in the
    /// binary format. Unlike [`to_binary`], this can send a `regclass` and the like.
    pub fn run_with_formats(
        &self,
        context: &dyn Context,
        parameters: &[Option<String>],
        is_binary: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<Vec<Option<Vec<u8>>>>, Error> {
        self.rows(context, parameters, |catalog, column, ty, value| match is_binary(column) {
            true => binary::encode(ty, value),
            false => cast::output(catalog, ty, value).map(String::into_bytes),
        })
    }

    fn rows<T>(
        &self,
        context: &dyn Context,
        parameters: &[Option<String>],
        format: impl Fn(&Catalog, usize, Type, &Value) -> Result<T>,
    ) -> Result<Vec<Vec<Option<T>>>> {
        if parameters.len() < self.parameters.len() {
            fail!("42P02", "there is no parameter ${}", parameters.len() + 1);
        }
        let catalog = Catalog::new(context);
        let input = |(text, &ty): (&Option<String>, &Type)| match text {
            Some(text) => cast::input(&catalog, ty, text),
            None => Ok(Value::Null),
        };
        let output = |(column, value): (usize, &Value)| {
            let ty = self.plan.columns[column].1;
            value.present().map(|value| format(&catalog, column, ty, value)).transpose()
        };
        let parameters = parameters.iter().zip(&self.parameters).map(input);
        let rows = run::query(&self.plan, &catalog, &parameters.collect::<Result<Vec<_>>>()?)?;
        rows.iter().map(|row| row.iter().enumerate().map(output).collect()).collect()
    }
}
