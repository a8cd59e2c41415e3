//! Turns the outcome for each key into cells and tombstones.

use rowhouse_design::{Column, Design, DesignExpiry, KeyOrder, RecordError, RecordKey};
use rowhouse_model::{CellKind, Load, LoadCell, LoadStream, TableDescriptor};
use rowhouse_types::Value;

use crate::history::{Version, newest, versions};
use crate::life::Life;
use crate::{Error, Result, TableErrorExt};

/// When a record is written, and how it relates to the one before it.
#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    pub timestamp: i64,
    /// The last moment at which its own time lets it be read, or `i64::MAX`.
    pub until: i64,
    /// The older record would outlive this one, and must not show again when this one expires.
    pub hides_older: bool,
}

impl Stamp {
    /// For a record that replaces none.
    #[inline]
    pub(crate) fn of(design: &Design, values: &[Value<'_>], timestamp: i64) -> Self {
        let expiry = design.time_field().and(design.expires_at(values, timestamp));
        Self {
            timestamp,
            until: expiry.map_or(i64::MAX, |at| at.saturating_sub(1)),
            hides_older: false,
        }
    }
}

/// All of a record's cells, packed in order: those of its history, and with the stamp those that it
/// lacks. `life` is that of the record in the table, if this is a copy.
pub(crate) fn packed_cells(
    order: &KeyOrder,
    values: &[Value<'_>],
    history: &[u8],
    Stamp { timestamp, until, .. }: Stamp,
    life: &Life,
) -> Result<Vec<u8>, RecordError> {
    let last = versions(history).map(|cell| cell.expiry).max().unwrap_or(i64::MAX);
    let mut added = Vec::new();
    let mut value = Vec::new();
    for column in order.columns() {
        let family = column.family();
        let name = column.qualifier();
        value.clear();
        if !versions(history).any(|cell| cell.is_of(family, name))
            && column.encode(values, &mut value)?
        {
            let expiry = last.min(life.in_column(order, column));
            Version { family, name, timestamp, expiry, value: &value }.pack(&mut added);
        }
    }
    let mut cells: Vec<_> = versions(history).chain(versions(&added)).collect();
    cells.sort_by_key(|cell| (cell.family, cell.name, std::cmp::Reverse(cell.timestamp)));
    let mut packed = Vec::with_capacity(history.len() + added.len());
    cells
        .iter()
        .for_each(|cell| Version { expiry: cell.expiry.min(until), ..*cell }.pack(&mut packed));
    Ok(packed)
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
        life: &Life,
    ) -> Result<()> {
        self.start_row(&key.row)?;
        let Stamp { timestamp, until, hides_older } = stamp;
        let is_usual = life.0.is_empty();
        let hides_older = hides_older || !is_usual;
        self.values.clear();
        for column in self.order.columns() {
            let had_cell = old.is_some_and(|old| self.encode(column, old).unwrap_or(true));
            let start = self.values.len();
            let has_cell = self.encode(column, values)?;
            if has_cell {
                let until =
                    if is_usual { until } else { until.min(life.in_column(self.order, column)) };
                let ttl_ms = (until != i64::MAX).then(|| (until - timestamp).max(0) as u64);
                self.cell(
                    key,
                    (column.family(), column.qualifier()),
                    Some(start),
                    timestamp,
                    ttl_ms,
                )?;
            }
            if had_cell && (hides_older || !has_cell) {
                self.cell(
                    key,
                    (column.family(), column.qualifier()),
                    None,
                    timestamp - i64::from(has_cell),
                    None,
                )?;
            }
        }
        Ok(())
    }

    /// Stores a record as these [packed cells](packed_cells).
    pub(super) fn put_packed(
        &mut self,
        key: &RecordKey,
        cells: Result<&Vec<u8>, &RecordError>,
    ) -> Result<()> {
        self.start_row(&key.row)?;
        for version in versions(cells.map_err(|error| self.unwritable(error))?) {
            let Version { family, name, timestamp, value, .. } = version;
            let qualifier = [&key.column, name].concat();
            let cell = LoadCell {
                ttl_ms: version.ttl_ms(),
                ..LoadCell::put(family, &qualifier, timestamp, value)
            };
            self.stream.as_mut().expect(STARTED).cell(&cell)?;
        }
        Ok(())
    }

    #[cold]
    fn unwritable(&self, error: &RecordError) -> Error {
        Error::refused(
            format!("a cell of `{}` cannot be written", self.table.name),
            error.to_string(),
        )
    }

    /// Deletes a record: its row, or in a wide row the columns of these packed cells.
    pub(super) fn erase(&mut self, key: &RecordKey, cells: &[u8], timestamp: i64) -> Result<()> {
        self.start_row(&key.row)?;
        if self.order.is_wide() {
            return newest(cells)
                .try_for_each(|it| self.cell(key, (it.family, it.name), None, timestamp, None));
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
        column.encode(values, &mut self.values).map_err(|error| self.unwritable(&error))
    }

    /// Writes the last value, which starts at `value_start`, or else deletes the column.
    #[inline(always)]
    fn cell(
        &mut self,
        key: &RecordKey,
        (family, name): (&[u8], &[u8]),
        value_start: Option<usize>,
        timestamp: i64,
        ttl_ms: Option<u64>,
    ) -> Result<()> {
        let mut qualifier = name;
        if !key.column.is_empty() {
            key.column.clone_into(&mut self.qualifier);
            self.qualifier.extend_from_slice(qualifier);
            qualifier = &self.qualifier;
        }
        let (kind, value) = match value_start {
            Some(start) => (CellKind::Put, &self.values[start..]),
            None => (CellKind::DeleteColumn, &[][..]),
        };
        let cell = LoadCell { family, qualifier, timestamp, kind, ttl_ms, value };
        Ok(self.stream.as_mut().expect(STARTED).cell(&cell)?)
    }
}

const STARTED: &str = "a row is started before its cells";
