//! An `INSERT` of one record whose values need no plan. It needs no snapshot either.

use rowhouse_design::{Design, Field, FieldExt, Record};
use rowhouse_model::Rights;
use rowhouse_table::{Catalog, Result};
use rowhouse_types::{Type, Value};
use sqlparser::ast;

use super::Write;
use super::values::is_now;
use crate::statement::Statement;

pub(crate) struct Put {
    design: Design,
    rights: Rights,
    /// By the place of its field.
    sources: Vec<(usize, Source)>,
}

enum Source {
    Parameter(usize),
    Literal(Value<'static>),
    Now,
}

impl Put {
    /// For a statement that has run. Whatever it does about a conflict, a free key has none.
    pub(crate) fn of(catalog: &Catalog, statement: &Statement) -> Option<Put> {
        let ast::Statement::Insert(insert @ ast::Insert { returning: None, .. }) =
            &statement.syntax.tree
        else {
            return None;
        };
        let source = insert
            .source
            .as_deref()
            .filter(|it| it.limit_clause.is_none() && it.fetch.is_none())?;
        let ast::SetExpr::Values(values) = &*source.body else { return None };
        let [row] = &values.rows[..] else { return None };
        let design = catalog.table(statement.table()).ok()?.design().clone();
        let write = Write { catalog, statement };
        let source = |(field, expr): (&Field, &ast::Expr)| {
            let source = match (statement.syntax.mark(expr), expr) {
                (Some(mark), _) => Source::Parameter(mark.parameter),
                (_, ast::Expr::Value(_)) => {
                    Source::Literal(write.constant(&design, field, expr).ok()??)
                }
                _ => is_now(&design, field, expr).then_some(Source::Now)?,
            };
            Some((field.index(), source))
        };
        let fields = write.fields(&design, insert.columns.iter()).ok()?;
        let sources = fields.into_iter().zip(&row.content).map(source).collect::<Option<_>>()?;
        Some(Put { design, rights: write.rights()?, sources })
    }

    /// Returns false, and has done nothing, unless the values fit and their key is free.
    pub(crate) fn run(&self, catalog: &Catalog, values: &[Value<'_>]) -> Result<bool> {
        catalog.authorize(self.design.table().as_str(), self.rights)?;
        let fields = self.design.fields();
        let now = catalog.store().now();
        let mut record = Record::new(fields.len());
        for (at, source) in &self.sources {
            let field = &fields[*at];
            let value = match source {
                Source::Literal(value) => Some(value.as_ref()),
                Source::Now => field.convert(Value::DateTime(now)).ok(),
                Source::Parameter(place) => match values.get(*place) {
                    // A field of another type takes a flag for a number.
                    Some(Value::Bool(_)) if field.ty() != Type::Bool => None,
                    given => given.and_then(|value| field.convert(value.as_ref()).ok()),
                },
            };
            let Some(value) = value else { return Ok(false) };
            record.set(*at, value);
        }
        catalog.try_insert(&self.design, record)
    }
}
