//! The names of tables, namespaces, families and snapshots, by HBase's rules.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use bytes::Bytes;

use crate::filter::Pattern;
use crate::{Error, Escaped, Result};

/// The namespace of a table whose name has no colon.
pub const DEFAULT_NAMESPACE: &str = "default";
/// The namespace that HBase keeps for its own tables.
pub const SYSTEM_NAMESPACE: &str = "hbase";

/// A valid table name: `name`, or `namespace:name`. Cheap to clone.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TableName(Arc<str>);

impl TableName {
    /// Checks a name. `default:name` is the same table as `name`.
    pub fn new(name: &str) -> Result<Self> {
        let (namespace, qualifier) = name.split_once(':').unwrap_or((DEFAULT_NAMESPACE, name));
        check_namespace_name(namespace)?;
        check_qualifier("table", qualifier)?;
        Ok(Self(if namespace == DEFAULT_NAMESPACE { qualifier } else { name }.into()))
    }

    /// The whole name, without `default:`.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The part before the colon.
    pub fn namespace(&self) -> &str {
        self.0.split_once(':').map_or(DEFAULT_NAMESPACE, |(namespace, _)| namespace)
    }

    /// Whether this is `table`, or is named as its copies and periods are: `table__…`.
    pub fn is_within(&self, table: &Self) -> bool {
        let rest = self.0.strip_prefix(table.as_str());
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with("__"))
    }

    /// The name under which this table's successor is built. No client can spell it. A table of such
    /// a name is not listed, and is gone when the store is opened again.
    #[doc(hidden)]
    #[must_use]
    pub fn staged(&self) -> Self {
        let namespace = &self.0[..self.0.len() - self.qualifier().len()];
        Self(format!("{namespace}~{}", self.qualifier()).into())
    }

    /// Whether it is [`staged`](Self::staged).
    #[doc(hidden)]
    pub fn is_staged(&self) -> bool {
        self.qualifier().starts_with('~')
    }

    /// The part after the colon.
    pub fn qualifier(&self) -> &str {
        self.0.split_once(':').map_or(&self.0, |(_, qualifier)| qualifier)
    }
}

impl FromStr for TableName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::new(name)
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Debug for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A regular expression in Java's syntax that a whole name must match.
#[derive(Clone, Debug)]
pub struct NamePattern(Pattern);

impl NamePattern {
    /// Compiles a pattern.
    pub fn new(source: &str) -> Result<Self> {
        Pattern::new(source, 0, "UTF-8")?;
        Pattern::new(&format!("^(?:{source})$"), 0, "UTF-8").map(Self)
    }

    /// Whether a name matches.
    pub fn matches(&self, name: &str) -> bool {
        self.0.is_found_in(name.as_bytes()) == Ok(true)
    }

    /// Whether a table's name matches, with or without `default:`.
    pub fn matches_table(&self, name: &TableName) -> bool {
        self.matches(name.as_str())
            || self.matches(&format!("{}:{}", name.namespace(), name.qualifier()))
    }
}

/// Splits `family:qualifier` at its first colon. With no colon it names a whole family.
///
/// ```
/// # use rowhouse_model::split_column;
/// assert_eq!(split_column("f:a:b".into()), ("f".into(), Some("a:b".into())));
/// assert_eq!(split_column("f:".into()), ("f".into(), Some("".into())));
/// assert_eq!(split_column("f".into()), ("f".into(), None));
/// ```
pub fn split_column(mut column: Bytes) -> (Bytes, Option<Bytes>) {
    let Some(colon) = column.iter().position(|&byte| byte == b':') else { return (column, None) };
    let qualifier = column.slice(colon + 1..);
    column.truncate(colon);
    (column, Some(qualifier))
}

/// Checks the name of a snapshot, which follows the rule for a table's.
pub fn check_snapshot_name(name: &str) -> Result<()> {
    check_qualifier("snapshot", name)
}

fn check_qualifier(what: &str, name: &str) -> Result<()> {
    let allowed = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.');
    if name.is_empty() || name.starts_with(['-', '.']) || !name.chars().all(allowed) {
        return Err(Error::invalid(format!(
            "{name:?} is not a valid {what} name: use letters, digits, '_', '-' and '.', \
             and start with neither of the last two"
        )));
    }
    Ok(())
}

pub(crate) fn check_namespace_name(name: &str) -> Result<()> {
    if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || c == '_') {
        return Err(Error::invalid(format!(
            "{name:?} is not a valid namespace name: use letters, digits and '_'"
        )));
    }
    Ok(())
}

pub(crate) fn check_family_name(name: &[u8]) -> Result<()> {
    let banned = |byte: &u8| byte.is_ascii_control() || b":/\\".contains(byte);
    if !(1..=127).contains(&name.len()) || name[0] == b'.' || name.iter().any(banned) {
        return Err(Error::invalid(format!(
            "{:?} is not a valid family name: use 1 to 127 bytes, with no '.' in front and no \
             ':', '/', '\\' or control character",
            Escaped(name)
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_namespace_is_left_out() {
        let name = TableName::new("default:t.1").unwrap();
        assert_eq!((name.as_str(), name.namespace(), name.qualifier()), ("t.1", "default", "t.1"));
        let name = TableName::new("ns:订单").unwrap();
        assert_eq!((name.as_str(), name.namespace(), name.qualifier()), ("ns:订单", "ns", "订单"));
    }

    #[test]
    fn names_that_hbase_refuses_are_refused() {
        for name in ["", ":t", "ns:", "a:b:c", ".t", "-t", "a b", "../t", "n-s:t"] {
            assert!(TableName::new(name).is_err(), "{name}");
        }
        for name in [&b""[..], b".f", b"a:b", b"a/b", b"a\n", &[b'f'; 128]] {
            assert!(check_family_name(name).is_err(), "{}", Escaped(name));
        }
    }
}
