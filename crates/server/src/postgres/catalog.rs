//! Designs as PostgreSQL's catalog shows them: a key is a primary key, and a copy is an index.

use std::cell::RefCell;

use rowhouse_design::{Design, DesignExt, KeyOrder};
use rowhouse_model::Rights;
use rowhouse_pg_catalog::{Column, Context, Error, Index, Query, Table};
use rowhouse_sql::Arguments;
use rowhouse_table::Catalog;
use rowhouse_types::Value;

use super::portal::Row;
use super::results::Formats;
use super::{Failure, Result, Session, Settings, values};

struct View<'a> {
    catalog: Catalog,
    settings: RefCell<&'a mut Settings>,
    user: String,
    database: &'a str,
    sql: &'a rowhouse_service::SqlSession,
}

impl Session {
    pub(super) fn query_catalog(
        &mut self,
        query: &Query,
        arguments: &Arguments,
        formats: &Formats,
    ) -> Result<Vec<Row>> {
        self.sql.catalog()?;
        let Session { sql, settings, database, .. } = self;
        let user = settings.user().to_owned();
        let view =
            View { catalog: sql.names().clone(), settings: settings.into(), user, database, sql };
        let text = |value: &Value<'_>| {
            if let Value::Text(text) = value { Some(text.to_string()) } else { None }
        };
        let parameters = Vec::from_iter(arguments.values.iter().map(text));
        let rows = query.run_with_formats(&view, &parameters, &|at| formats.is_binary(at))?;
        let value =
            |bytes: Option<Vec<u8>>| bytes.map_or(Value::Missing, |it| Value::Bytes(it.into()));
        Ok(rows.into_iter().map(|row| row.into_iter().map(value).collect()).collect())
    }
}

fn error(failure: impl Into<Failure>) -> Error {
    let Failure { code, message, .. } = failure.into();
    Error { code, message }
}

fn schema(namespace: &str) -> String {
    if namespace == "default" { "public" } else { namespace }.to_owned()
}

impl Context for View<'_> {
    fn tables(&self) -> std::result::Result<Vec<Table>, Error> {
        Ok(self.catalog.designs().map_err(error)?.iter().map(table).collect())
    }

    fn schemas(&self) -> std::result::Result<Vec<String>, Error> {
        let all = self.catalog.namespaces().map_err(error)?;
        Ok(all.iter().filter(|it| *it != "hbase").map(|it| schema(it)).collect())
    }

    fn user(&self) -> &str {
        &self.user
    }

    fn database(&self) -> &str {
        self.database
    }

    fn process_id(&self) -> i32 {
        self.sql.id()
    }

    fn has_privilege(&self, privilege: &str, table: Option<(&str, &str)>) -> bool {
        let needed = match privilege {
            "select" => Rights::READ,
            "insert" => Rights::WRITE,
            "update" | "delete" | "truncate" => Rights::READ | Rights::WRITE,
            _ => Rights::SCHEMA,
        };
        let table = table.and_then(|(schema, name)| {
            format!("{}:{name}", if schema == "public" { "default" } else { schema }).parse().ok()
        });
        self.catalog.authority().is_none_or(|user| {
            table
                .map_or(user.rights_on_everything(), |table| user.rights_on(&table))
                .contains(needed)
        })
    }

    fn settings(&self) -> Vec<(String, String)> {
        self.settings.borrow().all()
    }

    fn set(&self, name: &str, value: &str, is_local: bool) -> std::result::Result<(), Error> {
        self.settings.borrow_mut().set(name, Some(value), is_local, self.sql.depth()).map_err(error)
    }

    fn version(&self) -> String {
        let settings = self.settings.borrow();
        let number = settings.get("server_version").map_or("", |it| it.1);
        format!("PostgreSQL {number} (Rowhouse {})", env!("CARGO_PKG_VERSION"))
    }
}

fn table(design: &Design) -> Table {
    let primary_key = match design.has_unique() {
        true => Vec::new(),
        false => {
            design.declared_fields(design.main()).into_iter().map(|(field, _)| field).collect()
        }
    };
    let column = |field: &rowhouse_design::Field| {
        let is_in_a_key = design.orders().iter().any(|it| it.key_fields().contains(&field.index()));
        Column {
            name: field.name().to_owned(),
            type_oid: values::oid_of(Some(field.ty())),
            type_modifier: values::modifier_of(Some(field.ty())),
            not_null: field.is_required() || is_in_a_key && !field.is_optional(),
        }
    };
    Table {
        schema: schema(design.table().namespace()),
        name: design.table().qualifier().to_owned(),
        columns: design.fields().iter().map(column).collect(),
        primary_key,
        indexes: design.copies().iter().map(|copy| index(design, copy)).collect(),
        comment: Some(format!("key: {}", design.main().key_text())),
    }
}

fn index(design: &Design, copy: &KeyOrder) -> Index {
    let fields = 0..design.fields().len();
    let is_narrow = !fields.clone().all(|field| copy.holds(field));
    let is_included =
        |field: &usize| is_narrow && copy.holds(*field) && !copy.key_fields().contains(field);
    Index {
        name: copy.name().unwrap_or_default().to_owned(),
        columns: design.declared_fields(copy),
        included: fields.filter(is_included).collect(),
    }
}
