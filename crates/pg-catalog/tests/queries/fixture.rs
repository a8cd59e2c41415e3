//! A small database, and a connection to it.

use std::cell::{Cell, RefCell};

use rowhouse_pg_catalog::{Column, Context, Error, Index, Query, Table};

pub(crate) struct Fixture {
    pub tables: Vec<Table>,
    pub may_write: bool,
    pub table_reads: Cell<usize>,
    settings: RefCell<Vec<(String, String)>>,
}

pub(crate) fn table(
    schema: &str,
    name: &str,
    columns: &[(&str, u32, i32)],
    key: &[usize],
) -> Table {
    let columns = columns.iter().enumerate().map(|(at, &(name, type_oid, type_modifier))| Column {
        name: name.into(),
        type_oid,
        type_modifier,
        not_null: key.contains(&at),
    });
    Table {
        schema: schema.into(),
        name: name.into(),
        columns: columns.collect(),
        primary_key: key.into(),
        indexes: Vec::new(),
        comment: None,
    }
}

impl Fixture {
    /// The tables that the top of `answers.txt` shows.
    pub(crate) fn new() -> Fixture {
        let columns = [
            ("caller", 25, -1),
            ("time", 1184, 3),
            ("callee", 25, -1),
            ("seconds", 23, -1),
            ("price", 1700, (10 << 16) + 2 + 4),
        ];
        let mut calls = table("public", "calls", &columns, &[0, 1]);
        calls.comment = Some("Who called whom".into());
        calls.indexes.push(Index {
            name: "calls_by_callee".into(),
            columns: vec![(2, false), (1, true)],
            included: vec![3],
        });
        let notes = table("public", "Notes", &[("Body", 17, -1), ("day", 1082, -1)], &[]);
        let columns = [("ok", 16, -1), ("id", 20, -1), ("level", 21, -1), ("value", 701, -1)];
        let readings = table("lab", "readings", &columns, &[1]);
        let settings = [
            ("search_path", "\"$user\", public"),
            ("server_version", "16.4"),
            ("server_version_num", "160004"),
            ("TimeZone", "UTC"),
            ("application_name", ""),
        ];
        Fixture {
            tables: vec![calls, notes, readings],
            may_write: true,
            table_reads: Cell::new(0),
            settings: RefCell::new(
                settings.map(|(name, value)| (name.into(), value.into())).into(),
            ),
        }
    }

    pub(crate) fn run(&self, sql: &str) -> Result<Vec<Vec<Option<String>>>, Error> {
        Query::parse(sql).unwrap_or_else(|| panic!("not for the catalog: {sql}"))?.run(self, &[])
    }
}

impl Context for Fixture {
    fn tables(&self) -> Result<Vec<Table>, Error> {
        self.table_reads.update(|reads| reads + 1);
        Ok(self.tables.clone())
    }

    fn schemas(&self) -> Result<Vec<String>, Error> {
        Ok(vec!["public".into(), "lab".into()])
    }

    fn user(&self) -> &str {
        "ada"
    }

    fn database(&self) -> &str {
        "shop"
    }

    fn process_id(&self) -> i32 {
        7
    }

    fn has_privilege(&self, privilege: &str, _: Option<(&str, &str)>) -> bool {
        self.may_write || privilege == "select"
    }

    fn settings(&self) -> Vec<(String, String)> {
        self.settings.borrow().clone()
    }

    fn set(&self, name: &str, value: &str, _is_local: bool) -> Result<(), Error> {
        self.settings.borrow_mut().retain(|setting| !setting.0.eq_ignore_ascii_case(name));
        self.settings.borrow_mut().push((name.into(), value.into()));
        Ok(())
    }

    fn version(&self) -> String {
        "PostgreSQL 16.4".into()
    }
}
