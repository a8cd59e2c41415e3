use super::syntax::{Expr, KeySyntax, Kind};

/// The fields that a key names, from left to right, before there is a design to look them up in.
/// `None` if the key does not parse.
///
/// ```
/// let names = rowhouse_design::fields_in_key(r#"bucket(4, "user id"), 'x', desc(day(at))"#);
/// assert_eq!(names.unwrap(), ["user id", "at"]);
/// ```
pub fn fields_in_key(key: &str) -> Option<Vec<String>> {
    Some(KeySyntax::parse(key).ok()?.parts().flat_map(names).collect())
}

fn names(expr: &Expr) -> Vec<String> {
    match &expr.kind {
        Kind::Name(name) => vec![name.clone()],
        Kind::Call(_, arguments) => arguments.iter().flat_map(names).collect(),
        Kind::Literal(_) | Kind::Number(_) => Vec::new(),
    }
}
