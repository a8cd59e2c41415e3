//! Functions of arrays, and those that return sets. Arrays have one dimension.

use super::{Call, Definition, ok};
use crate::cast;
use crate::error::{Result, fail};
use crate::types::Type;
use crate::value::Value;

pub(super) const ALL: &[Definition] = &[
    ("ARRAY(T*) T[]!", |c| ok(Value::array(c.args.iter().cloned()))),
    ("[](T[], int4) T", |c| {
        ok(c[0].elements().get((c[1].int() - c[0].subscripts().start) as usize).cloned())
    }),
    ("[:](T[], int4, int4) T[]", |c| {
        let numbered = c[0].subscripts().zip(c[0].elements());
        let within = numbered.filter(|(at, _)| (c[1].int()..=c[2].int()).contains(at));
        ok(Value::array(within.map(|(_, element)| element.clone())))
    }),
    ("||(T[], T[]) T[]!", concatenate),
    ("||(text, scalar) text", concatenate_texts),
    ("||(scalar, text) text", concatenate_texts),
    ("||(T[], T) T[]!", append),
    ("||(T, T[]) T[]!", |c| ok(Value::array([&c.args[..1], c[1].elements()].concat()))),
    ("array_cat(T[], T[]) T[]!", concatenate),
    ("array_append(T[], T) T[]!", append),
    ("array_remove(T[], T) T[]!", |c| {
        let kept = c[0].elements().iter().filter(|it| **it != c[1]).cloned();
        ok(c[0].present().map(|_| Value::array(kept)))
    }),
    ("@>(T[], T[]) bool", |c| ok(found(c, 1, 0)? == c[1].elements().len())),
    ("<@(T[], T[]) bool", |c| ok(found(c, 0, 1)? == c[0].elements().len())),
    ("&&(T[], T[]) bool", |c| ok(found(c, 0, 1)? > 0)),
    ("cardinality(T[]) int4", |c| ok(c[0].elements().len())),
    ("array_length(T[], int4) int4", |c| ok(dimension(c).map(|it| it.end - it.start))),
    ("array_lower(T[], int4) int4", |c| ok(dimension(c).map(|it| it.start))),
    ("array_upper(T[], int4) int4", |c| ok(dimension(c).map(|it| it.end - 1))),
    ("array_position(T[], T) int4!", |c| {
        ok(c[0].subscripts().zip(c[0].elements()).find(|it| *it.1 == c[1]).map(|it| it.0))
    }),
    ("array_to_string(T[], text, text?) text", |c| {
        c.allocate(c[0].elements().len(), c[1].text().len() + c[2].text().len())?;
        let ty = (c.type_of)(0).element().unwrap_or(Type::TEXT);
        let present = c[0].elements().iter().filter_map(|it| it.present().or(c[2].present()));
        let texts = present.map(|it| cast::output(c.catalog, ty, it));
        ok(texts.collect::<Result<Vec<_>>>()?.join(c[1].text()))
    }),
    ("unnest(T[]) setof T", |c| ok(c[0].clone())),
    ("generate_subscripts(T[], int4) setof int4", |c| ok(dimension(c).map(Value::array))),
    ("generate_series(N, N, N?) setof N", generate_series),
    ("_pg_expandarray(T[]) setof (T, n)", |c| {
        let numbered = c[0].elements().iter().zip(1..);
        ok(Value::array(numbered.map(|(x, n)| Value::array([x.clone(), Value::Int(n)]))))
    }),
    ("FIELD(any, int4) unknown", |c| ok(c[0].elements().get(c[1].int() as usize).cloned())),
];

fn concatenate(call: &Call) -> Result<Value> {
    let any = call[0].present().or(call[1].present());
    ok(any.map(|_| Value::array([call[0].elements(), call[1].elements()].concat())))
}

fn concatenate_texts(call: &Call) -> Result<Value> {
    let text = |at| cast::cast(call.catalog, call[at].clone(), (call.type_of)(at), Type::TEXT);
    ok([text(0)?.text(), text(1)?.text()].concat())
}

fn append(call: &Call) -> Result<Value> {
    ok(Value::array([call[0].elements(), &call.args[1..]].concat()))
}

/// How many elements of one argument are in another.
fn found(call: &Call, sought: usize, within: usize) -> Result<usize> {
    let within = call[within].elements();
    call.catalog.budget.work(within.len().saturating_mul(call[sought].size() / 16))?;
    Ok(call[sought].elements().iter().filter(|it| !it.is_null() && within.contains(it)).count())
}

fn dimension(call: &Call) -> Option<std::ops::Range<i64>> {
    Some(call[0].subscripts()).filter(|subscripts| call[1].int() == 1 && !subscripts.is_empty())
}

fn generate_series(call: &Call) -> Result<Value> {
    let step = call[2].present().unwrap_or(&Value::Int(1));
    if step.float() == 0.0 {
        fail!("22023", "step size cannot equal zero");
    }
    let count = match call.result.is_integer() {
        true => (i128::from(call[1].int()) - i128::from(call[0].int())) as f64,
        false => call[1].float() - call[0].float(),
    };
    let count = ((count / step.float()).floor() + 1.0) as usize;
    call.allocate(count, size_of::<Value>())?;
    ok(Value::array((0..count as i64).map(|at| match call.result.is_integer() {
        true => Value::from(call[0].int().wrapping_add(at.wrapping_mul(step.int()))),
        false => Value::from(call[0].float() + at as f64 * step.float()),
    })))
}
