//! Typed records over any Rowhouse store: loading and SQL.
