//! The records of a `COPY … FROM`, which come one by one and go in one commit.

use rowhouse_design::{Design, DesignExt, Field, FieldExt};
use rowhouse_model::Rights;
use rowhouse_table::{Catalog, Error, Reason, Result, Share, TableErrorExt, Writer, WriterExt};
use rowhouse_types::Value;
use sqlparser::ast;

use super::Write;
use super::values::is_writable;
use crate::statement::Statement;

/// Adds records to a table as an `INSERT` would, in any number.
pub struct CopyIn<'a> {
    writer: Writer<'a>,
    design: Design,
    fields: Vec<usize>,
}

/// Takes records for a [`CopyIn`].
pub struct CopyShare<'a> {
    share: Share<'a>,
    design: &'a Design,
    fields: &'a [usize],
}

impl CopyShare<'_> {
    /// A record with no values, which can be filled again and again.
    pub fn blank<'v>(&self) -> Vec<Value<'v>> {
        vec![Value::Missing; self.design.fields().len()]
    }

    /// Gives a record the value for the field at this place among those that are given.
    #[inline]
    pub fn set<'v>(&self, record: &mut [Value<'v>], place: usize, value: Value<'v>) -> Result<()> {
        let field = &self.design.fields()[self.fields[place]];
        record[field.index()] = field.convert(value).map_err(|error| {
            let message = format!("`{}` cannot hold this value", field.name());
            Error::refused(message, error.to_string()).because(Reason::BadValue)
        })?;
        Ok(())
    }

    /// Takes the record that has this number among all.
    pub fn add(&mut self, number: u64, record: &[Value<'_>]) -> Result<()> {
        (self.share)(number, record)
    }
}

impl<'a> CopyIn<'a> {
    /// The fields that an `INSERT` names, or all that it would take.
    pub fn fields(catalog: &Catalog, statement: &Statement) -> Result<Vec<Field>> {
        let ast::Statement::Insert(insert) = &statement.syntax.tree else { return Ok(Vec::new()) };
        catalog.authorize(statement.table(), Rights::WRITE)?;
        let table = catalog.table(statement.table())?;
        let fields = Write { catalog, statement }.fields(table.design(), insert.columns.iter())?;
        Ok(fields.into_iter().cloned().collect())
    }

    /// For records with the values of these fields, which were looked up before.
    pub fn new(catalog: &'a Catalog, table: &str, given: &[Field]) -> Result<Self> {
        catalog.authorize(table, Rights::WRITE)?;
        let writer = catalog.writer(table)?;
        let design = writer.table().design().clone();
        let place = |old: &Field| {
            design.field(old.name()).filter(|it| it.ty() == old.ty()).map(Field::index)
        };
        let fields = given.iter().map(place).collect::<Option<_>>().ok_or_else(|| {
            Error::refused(format!("the table `{table}` was changed meanwhile"), "run this again")
                .because(Reason::Conflict)
        })?;
        if design.has_unique() {
            writer.exclude_others()?;
        }
        Ok(Self { writer, design, fields })
    }

    /// Each of these may take some of the records, on a thread of its own.
    pub fn shares(&mut self) -> Vec<CopyShare<'_>> {
        let Self { writer, design, fields } = self;
        writer.shares().into_iter().map(|share| CopyShare { share, design, fields }).collect()
    }

    /// Stored records are replaced only if the design allows it and all their fields are given.
    pub fn commit(self) -> Result<()> {
        let writable = self.design.fields().iter().filter(|it| is_writable(it)).count();
        match self.design.refuses_replacing() || self.fields.len() < writable {
            true => self.writer.commit_new().map(drop),
            false => self.writer.commit().map(drop),
        }
    }
}
