//! Functions and operators, and which one a call means.
//!
//! A signature is `names(parameters) result`, with `|` between names. A type is its `typname`, or
//! `any`, or `scalar` for any but an array, or one that stands for the same type throughout a call:
//! `T`, an array `T[]`, or a number `N`. `?` marks a parameter that may be left out, and `*` one
//! that repeats. The result may follow `setof`, and the function then gives an array of its rows. A
//! function answers null to a null argument unless its signature ends in `!`.

mod aggregates;
mod arrays;
mod catalog;
mod json;
mod operators;
mod strings;

use std::collections::HashMap;
use std::ops::Index;
use std::sync::LazyLock;

use crate::cast;
use crate::catalog::Catalog;
use crate::error::Result;
use crate::relations::{FUNCTION, Relation};
use crate::types::Type;
use crate::value::Value;

pub(crate) use aggregates::Aggregate;

/// A signature, and what the function does.
type Definition = (&'static str, fn(&Call) -> Result<Value>);

pub(crate) struct Function {
    pub signature: Signature,
    pub run: fn(&Call) -> Result<Value>,
    is_of_catalog: bool,
}

static FUNCTIONS: LazyLock<HashMap<&str, Vec<Function>>> = LazyLock::new(|| {
    let general = [operators::ALL, strings::ALL, arrays::ALL, json::ALL].into_iter().flatten();
    let all = general.map(|it| (it, false)).chain(catalog::ALL.iter().map(|it| (it, true)));
    let mut functions = HashMap::<_, Vec<_>>::new();
    for (&(text, run), is_of_catalog) in all {
        for signature in Signature::parse(text) {
            let overloads = functions.entry(signature.name).or_default();
            overloads.push(Function { signature, run, is_of_catalog });
        }
    }
    functions
});

/// The functions of this name. A call means the first that takes its arguments.
pub(crate) fn named(name: &str) -> &'static [Function] {
    FUNCTIONS.get(name).map_or(&[], Vec::as_slice)
}

pub(crate) fn exists(name: &str) -> bool {
    !named(name).is_empty() || is_of_catalog(name)
}

/// Whether a call makes a query with no tables one for the catalog.
pub(crate) fn is_of_catalog(name: &str) -> bool {
    named(name).iter().any(|function| function.is_of_catalog)
        || name.starts_with("pg_") && Relation::find(Some(FUNCTION), name).is_some()
}

impl PartialEq for Function {
    fn eq(&self, other: &Function) -> bool {
        std::ptr::eq(self, other)
    }
}

pub(crate) struct Signature {
    pub name: &'static str,
    parameters: Vec<&'static str>,
    result: &'static str,
    pub returns_set: bool,
    pub takes_nulls: bool,
}

impl Signature {
    fn parse(text: &'static str) -> impl Iterator<Item = Signature> {
        let (names, rest) = text.split_once('(').expect("a signature has parameters");
        let (parameters, result) = rest.split_once(") ").expect("a signature has a result");
        // The operators that are made of bars have one name each.
        let names = if names.starts_with('|') { vec![names] } else { names.split('|').collect() };
        names.into_iter().map(move |name| Signature {
            name,
            parameters: parameters.split_terminator(", ").collect(),
            result: result.trim_start_matches("setof ").trim_end_matches('!'),
            returns_set: result.starts_with("setof "),
            takes_nulls: result.ends_with('!'),
        })
    }

    /// The types that the arguments must become and the result's type, if it takes such arguments.
    pub(crate) fn apply(&self, args: &[Type]) -> Option<(Vec<Type>, Type)> {
        let required = self.parameters.iter().filter(|it| !it.ends_with(['?', '*'])).count();
        let repeated = self.parameters.last().filter(|it| it.ends_with('*'));
        let parameters =
            self.parameters.iter().chain(repeated.into_iter().cycle()).take(args.len());
        let parameters: Vec<_> = parameters.map(|it| it.trim_end_matches(['?', '*'])).collect();
        if args.len() < required || parameters.len() < args.len() {
            return None;
        }
        let mut shared = Type::UNKNOWN;
        for (&parameter, &arg) in parameters.iter().zip(args).filter(|it| *it.1 != Type::UNKNOWN) {
            match parameter {
                "N" if !arg.is_integer() && !arg.is_float() => return None,
                "T" | "N" => shared = shared.common(arg)?,
                "T[]" => shared = shared.common(arg.element()?)?,
                _ => {}
            }
        }
        let resolve = |name: &str| match name {
            "N" if shared == Type::UNKNOWN => Some(Type::INT4),
            "T" | "N" => Some(shared.or_text()),
            "T[]" => shared.array(),
            "(T, n)" => Some(shared.or_text().numbered()),
            name => Type::with_name(name),
        };
        let target = |(&parameter, &arg): (&&str, &Type)| match parameter {
            "any" => Some(arg.or_text()),
            "scalar" => arg.element().is_none().then_some(arg.or_text()),
            _ => resolve(parameter).filter(|to| arg.coerces_to(*to)),
        };
        let targets = parameters.iter().zip(args).map(target).collect::<Option<_>>()?;
        Some((targets, resolve(self.result)?))
    }
}

/// A call in progress. Indexing gives an argument, or null for one that was left out.
pub(crate) struct Call<'a> {
    pub catalog: &'a Catalog<'a>,
    pub args: &'a [Value],
    pub type_of: &'a dyn Fn(usize) -> Type,
    pub result: Type,
}

impl Call<'_> {
    /// An argument in the text format.
    fn printed(&self, at: usize) -> Result<String> {
        cast::output(self.catalog, (self.type_of)(at), &self[at])
    }

    fn allocate(&self, count: usize, bytes_each: usize) -> Result<()> {
        self.catalog.budget.allocate(count.saturating_mul(bytes_each))
    }
}

impl Index<usize> for Call<'_> {
    type Output = Value;

    fn index(&self, at: usize) -> &Value {
        self.args.get(at).unwrap_or(&Value::Null)
    }
}

/// Shortens the definitions.
fn ok(value: impl Into<Value>) -> Result<Value> {
    Ok(value.into())
}
