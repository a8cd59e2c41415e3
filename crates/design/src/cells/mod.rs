//! Records as rows and cells.
//!
//! A record is one row, or under a key with a bar a run of columns in a row. Each field that the
//! key does not hold in full is one cell, whose qualifier is the key's parts after the bar, if any,
//! and then the field's name. Each family also has a *marker*: an empty cell with no name, which
//! keeps the record in sight when a read asks only for columns that it lacks.

mod check;
mod decoder;
mod error;
mod form;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use decoder::{ColumnLayout, Decoded, Decoder};
pub use error::{DecodeError, RecordError};
use rowhouse_model::{Bytes, FamilyDescriptor, MAX_ROW_BYTES, TableName};
use rowhouse_types::Value;

use crate::field::Field;
use crate::key::{Key, Presplit, Segment, Term};
use crate::record::Unique;

/// Where a record is within a table.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RecordKey {
    /// The row key.
    pub row: Vec<u8>,
    /// What every qualifier of the record starts with. It is empty unless rows are wide.
    pub column: Vec<u8>,
}

/// A design's records under one key: the table itself, or one of its copies.
#[derive(Clone, Debug)]
pub struct KeyOrder {
    pub(crate) name: Option<String>,
    pub(crate) table: TableName,
    pub(crate) key_text: String,
    pub(crate) fields: Arc<[Field]>,
    pub(crate) key_fields: Vec<usize>,
    /// The key's fields that may not be missing.
    pub(crate) required: Vec<usize>,
    pub(crate) held: Vec<bool>,
    pub(crate) row: Key,
    pub(crate) column: Key,
    pub(crate) columns: Vec<Column>,
    pub(crate) cell_times: Vec<CellTime>,
    pub(crate) families: Vec<FamilyDescriptor>,
    /// The families in which every record has a marker.
    pub(crate) marked: Vec<String>,
    pub(crate) ignores_misfits: bool,
    pub(crate) presplit: Presplit,
}

/// A column that records may have: a field's, a marker's, or both at once.
#[derive(Clone, Debug)]
pub struct Column {
    pub(crate) family: Bytes,
    pub(crate) qualifier: Bytes,
    pub(crate) field: Option<Field>,
    pub(crate) presence: Presence,
}

/// When a record has a cell in a column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Presence {
    /// When its field has a value.
    WithValue,
    /// Always; the cell is empty if there is no value.
    Always,
    /// With a value, and also when all of these fields are missing, so that the row exists.
    WhenAlone(Vec<usize>),
}

/// A field that shows the time of one column's cell, or else of a record's newest.
#[derive(Clone, Debug)]
pub(crate) struct CellTime {
    pub field: usize,
    pub column: Option<(Bytes, Bytes)>,
}

impl KeyOrder {
    /// The name of the copy; `None` for the table itself.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The physical table, or under `table_per` the stem of each period table's name.
    pub fn table(&self) -> &TableName {
        &self.table
    }

    /// The key in its usual spelling, with any parts that were appended to a copy's.
    pub fn key_text(&self) -> &str {
        &self.key_text
    }

    /// The row key.
    pub fn row_key(&self) -> &Key {
        &self.row
    }

    /// The parts after the bar. There are none unless rows are wide.
    pub fn column_key(&self) -> &Key {
        &self.column
    }

    /// Every part, before the bar and after it.
    pub fn segments(&self) -> impl Iterator<Item = &Segment> {
        self.row.segments().iter().chain(self.column.segments())
    }

    /// Whether a row holds many records.
    #[inline]
    pub fn is_wide(&self) -> bool {
        !self.column.segments().is_empty()
    }

    /// Whether the key has a `unique()` part.
    pub fn has_unique(&self) -> bool {
        self.segments().any(|segment| matches!(segment.term, Term::Unique { .. }))
    }

    /// The fields that the key names, in the order declared.
    pub fn key_fields(&self) -> &[usize] {
        &self.key_fields
    }

    /// Whether the field can be read from this order, which only a narrow copy denies.
    pub fn holds(&self, field: usize) -> bool {
        self.held[field]
    }

    /// Whether every record has a marker cell.
    pub fn has_markers(&self) -> bool {
        !self.marked.is_empty()
    }

    /// Whether the field's value can be read back from the key.
    pub fn holds_in_key(&self, field: usize) -> bool {
        self.row.holds_whole(field) || self.column.holds_whole(field)
    }

    /// The families, by name, with the design's settings for each. The TTL is not among them.
    pub fn families(&self) -> &[FamilyDescriptor] {
        &self.families
    }

    /// The columns, by family and qualifier.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// How a new table is cut into regions.
    pub fn presplit(&self) -> &Presplit {
        &self.presplit
    }

    /// Replaces `key` with that of a record: one value for each field of the design, each from
    /// [`Field::parse`] or [`Field::convert`].
    ///
    /// # Errors
    /// If a key field is missing, or a value has no place in the key.
    #[inline]
    pub fn encode_key(
        &self,
        values: &[Value<'_>],
        unique: Unique,
        key: &mut RecordKey,
    ) -> Result<(), RecordError> {
        if let Some(field) = self.required.iter().find(|field| values[**field].is_missing()) {
            return Err(RecordError::missing(self, &self.fields[*field]));
        }
        let unfit = |(segment, unfit)| RecordError::unfit(self, segment, unfit);
        self.row.encode(values, unique, &mut key.row).map_err(unfit)?;
        self.column.encode(values, unique, &mut key.column).map_err(unfit)?;
        match key.row.len() {
            1..=MAX_ROW_BYTES => Ok(()),
            length => Err(RecordError::length(self, values, length)),
        }
    }

    /// Changes the number of a key's `unique()` part in place. No other byte depends on it.
    pub fn renumber(&self, row: &mut [u8], column: &mut [u8], number: u32) {
        self.row.renumber(row, number);
        self.column.renumber(column, number);
    }

    /// Cuts a qualifier into a record's [`column`](RecordKey::column) and the name after it.
    /// `None` if it does not fit the key.
    #[inline]
    pub fn split_qualifier<'a>(&self, qualifier: &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
        let step = |at: usize, segment: &Segment| {
            Some(at + segment.measure(&qualifier[at..])? + segment.trailer.len())
        };
        Some(qualifier.split_at(self.column.segments().iter().try_fold(0, step)?))
    }
}

impl Column {
    /// The family.
    pub fn family(&self) -> &Bytes {
        &self.family
    }

    /// The qualifier, which in a wide row follows the record's [`column`](RecordKey::column).
    pub fn qualifier(&self) -> &Bytes {
        &self.qualifier
    }

    /// The field whose value the column holds; `None` for a plain marker.
    pub fn field(&self) -> Option<&Field> {
        self.field.as_ref()
    }

    /// When a record has a cell here.
    pub fn presence(&self) -> &Presence {
        &self.presence
    }

    /// The value in a cell of this column; `None` if it holds none of its field.
    pub fn decode<'a>(&self, bytes: &'a [u8]) -> Option<Value<'a>> {
        self.field.as_ref()?.read_cell(bytes)
    }

    /// Appends a record's value for this column to `out`, and says whether it has a cell here.
    ///
    /// # Errors
    /// If the field is stored in a `format` that would lose part of the value.
    #[inline(always)]
    pub fn encode(&self, values: &[Value<'_>], out: &mut Vec<u8>) -> Result<bool, RecordError> {
        if let Some(field) = &self.field
            && !values[field.index()].is_missing()
        {
            field
                .write_cell(&values[field.index()], out)
                .map_err(|error| RecordError::value(field, &error))?;
            return Ok(true);
        }
        Ok(match &self.presence {
            Presence::WithValue => false,
            Presence::Always => true,
            Presence::WhenAlone(fields) => fields.iter().all(|field| values[*field].is_missing()),
        })
    }
}
