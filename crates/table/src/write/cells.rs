//! Turns the outcome for each key into cells and tombstones.

use rowhouse_design::{Column, KeyOrder, RecordKey};
use rowhouse_model::{CellKind, Load, LoadCell, LoadStream, TableDescriptor};
use rowhouse_types::Value;

use super::history::{Version, versions};
use crate::{Error, Result, TableErrorExt};

/// When a record is written, and how it relates to the one before it.
#[derive(Clone, Copy)]
pub(super) struct Stamp {
    pub timestamp: i64,
    pub ttl_ms: Option<u64>,
    /// The older record would outlive this one, and must not show again when this one expires.
    pub hides_older: bool,
}

/// Writes records to one table in key order. It opens a stream only if there is something to write.
pub(super) struct CellWriter<'a> {
    load: &'a dyn Load,
    table: &'a TableDescriptor,
    order: &'a KeyOrder,
    stream: Option<Box<dyn LoadStream + 'a>>,
    row: Vec<u8>,
    qualifier: Vec<u8>,
    /// The values of the record so far.
    values: Vec<u8>,
}

impl<'a> CellWriter<'a> {
    pub(super) fn new(load: &'a dyn Load, table: &'a TableDescriptor, order: &'a KeyOrder) -> Self {
        let (row, qualifier, values) = Default::default();
        Self { load, table, order, stream: None, row, qualifier, values }
    }

    /// Stores `values` in the place of `old`. Columns that no field names are left alone.
    pub(super) fn put(
        &mut self,
        key: &RecordKey,
        values: &[Value<'_>],
        old: Option<&[Value<'_>]>,
        stamp: Stamp,
    ) -> Result<()> {
        self.start_row(&key.row)?;
        let Stamp { timestamp, ttl_ms, hides_older } = stamp;
        self.values.clear();
        for column in self.order.columns() {
            let had_cell = old.is_some_and(|old| self.encode(column, old).unwrap_or(true));
            let start = self.values.len();
            let has_cell = self.encode(column, values)?;
            if has_cell {
                self.cell(key, column, Some(start), timestamp, ttl_ms)?;
            }
            if had_cell && (hides_older || !has_cell) {
                self.cell(key, column, None, timestamp - i64::from(has_cell), None)?;
            }
        }
        Ok(())
    }

    /// Stores a record with the cells that it had. Those that it lacks get the stamp.
    pub(super) fn put_with_history(
        &mut self,
        key: &RecordKey,
        values: &[Value<'_>],
        history: &[u8],
        stamp: Stamp,
    ) -> Result<()> {
        self.start_row(&key.row)?;
        let timestamp = stamp.timestamp;
        let expiry = versions(history).map(|cell| cell.expiry).max().unwrap_or(i64::MAX);
        let mut added = Vec::new();
        for column in self.order.columns() {
            let family = column.family();
            let name = column.qualifier();
            self.values.clear();
            if !versions(history).any(|cell| cell.is_of(family, name))
                && self.encode(column, values)?
            {
                Version { family, name, timestamp, expiry, value: &self.values }.pack(&mut added);
            }
        }
        let mut cells: Vec<_> = versions(history).chain(versions(&added)).collect();
        cells.sort_by_key(|cell| (cell.family, cell.name, std::cmp::Reverse(cell.timestamp)));
        let record_expiry =
            stamp.ttl_ms.map_or(i64::MAX, |ttl| timestamp.saturating_add_unsigned(ttl));
        for Version { family, name, timestamp, expiry, value } in cells {
            let expiry = Some(expiry.min(record_expiry)).filter(|&at| at != i64::MAX);
            let qualifier = [&key.column, name].concat();
            let ttl_ms = expiry.map(|at| (at - timestamp).max(0) as u64);
            let cell = LoadCell { ttl_ms, ..LoadCell::put(family, &qualifier, timestamp, value) };
            self.stream.as_mut().expect(STARTED).cell(&cell)?;
        }
        Ok(())
    }

    /// Deletes a record: its row, or in a wide row its columns.
    pub(super) fn erase(&mut self, key: &RecordKey, timestamp: i64) -> Result<()> {
        self.start_row(&key.row)?;
        if self.order.is_wide() {
            let mut columns = self.order.columns().iter();
            return columns.try_for_each(|c| self.cell(key, c, None, timestamp, None));
        }
        for family in self.table.families() {
            let family = &family.name;
            let kind = CellKind::DeleteFamily;
            let tombstone =
                LoadCell { family, qualifier: b"", timestamp, kind, ttl_ms: None, value: b"" };
            self.stream.as_mut().expect(STARTED).cell(&tombstone)?;
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Result<()> {
        Ok(self.stream.map_or(Ok(()), |stream| stream.finish())?)
    }

    fn start_row(&mut self, row: &[u8]) -> Result<()> {
        let stream = match &mut self.stream {
            Some(_) if self.order.is_wide() && self.row == row => return Ok(()),
            Some(stream) => stream,
            none => none.insert(self.load.stream(&self.table.name)?),
        };
        if self.order.is_wide() {
            row.clone_into(&mut self.row);
        }
        Ok(stream.row(row)?)
    }

    #[inline(always)]
    fn encode(&mut self, column: &Column, values: &[Value<'_>]) -> Result<bool> {
        column.encode(values, &mut self.values).map_err(|error| {
            Error::refused(
                format!("a cell of `{}` cannot be written", self.table.name),
                error.to_string(),
            )
        })
    }

    /// Writes the last value, which starts at `value_start`, or else deletes the column.
    #[inline(always)]
    fn cell(
        &mut self,
        key: &RecordKey,
        column: &Column,
        value_start: Option<usize>,
        timestamp: i64,
        ttl_ms: Option<u64>,
    ) -> Result<()> {
        let mut qualifier = &column.qualifier()[..];
        if !key.column.is_empty() {
            key.column.clone_into(&mut self.qualifier);
            self.qualifier.extend_from_slice(qualifier);
            qualifier = &self.qualifier;
        }
        let (kind, value) = match value_start {
            Some(start) => (CellKind::Put, &self.values[start..]),
            None => (CellKind::DeleteColumn, &[][..]),
        };
        let cell = LoadCell { family: column.family(), qualifier, timestamp, kind, ttl_ms, value };
        Ok(self.stream.as_mut().expect(STARTED).cell(&cell)?)
    }
}

const STARTED: &str = "a row is started before its cells";
