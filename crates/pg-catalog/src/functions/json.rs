//! Functions that write JSON. None reads it.

use std::fmt::Write;

use super::{Call, Definition, ok};
use crate::cast;
use crate::catalog::Catalog;
use crate::error::{Result, fail};
use crate::types::Type;
use crate::value::Value;

pub(super) const ALL: &[Definition] = &[
    ("to_json|array_to_json(any) json", |c| ok(argument(c, 0)?)),
    ("json_build_array(any*) json!", |c| {
        let items = (0..c.args.len()).map(|at| argument(c, at));
        ok(format!("[{}]", items.collect::<Result<Vec<_>>>()?.join(", ")))
    }),
    ("json_build_object(any*) json!", |c| {
        if c.args.len() % 2 == 1 || c.args.iter().step_by(2).any(Value::is_null) {
            fail!("22023", "json_build_object takes keys that are not null, each with a value");
        }
        let member = |at| Ok(format!("{} : {}", string(&c.printed(at)?), argument(c, at + 1)?));
        let members = (0..c.args.len()).step_by(2).map(member);
        ok(format!("{{{}}}", members.collect::<Result<Vec<_>>>()?.join(", ")))
    }),
];

fn argument(call: &Call, at: usize) -> Result<String> {
    json(call.catalog, (call.type_of)(at), &call[at])
}

pub(super) fn json(catalog: &Catalog, ty: Type, value: &Value) -> Result<String> {
    Ok(match value {
        Value::Null => "null".into(),
        Value::Bool(bool) => bool.to_string(),
        Value::Array(elements, _) if let Some(ty) = ty.element() => {
            let items = elements.iter().map(|it| json(catalog, ty, it));
            format!("[{}]", items.collect::<Result<Vec<_>>>()?.join(","))
        }
        _ if ty.is_integer() || ty.is_float() || ty == Type::JSON => {
            cast::output(catalog, ty, value)?
        }
        _ => string(&cast::output(catalog, ty, value)?),
    })
}

fn string(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => quoted.extend(c.escape_default()),
            ..' ' => _ = write!(quoted, "\\u{:04x}", u32::from(c)),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}
