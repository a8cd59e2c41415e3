//! Records with all their cells: older versions, TTLs of their own, and columns that no field names.
//!
//! The cells are packed, and these bytes never outlive the process.
//!
//! ```text
//! cell = timestamp: i64 | expiry: i64 | three lengths: u32 | family | name | value
//! ```

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rowhouse_design::{DecodeError, Decoded, Decoder, KeyOrder};
use rowhouse_model::{Cell, CellKind, RowSink, TableDescriptor, Timestamp};

use crate::Result;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Version<'a> {
    pub family: &'a [u8],
    /// The qualifier, without the record's key in a wide row.
    pub name: &'a [u8],
    pub timestamp: Timestamp,
    /// The last moment at which a TTL of its own lets it be read, or else `Timestamp::MAX`.
    pub expiry: Timestamp,
    pub value: &'a [u8],
}

impl<'a> Version<'a> {
    #[inline]
    pub(crate) fn of(cell: &Cell<'a>, name: &'a [u8], ttl_ms: Option<u64>) -> Self {
        let Cell { family, timestamp, value, .. } = *cell;
        let expiry = ttl_ms.map_or(Timestamp::MAX, |ttl| timestamp.saturating_add_unsigned(ttl));
        Self { family, name, timestamp, expiry, value }
    }

    #[inline]
    pub(crate) fn pack(&self, out: &mut Vec<u8>) {
        let parts = [self.family, self.name, self.value];
        out.extend_from_slice([self.timestamp, self.expiry].map(i64::to_le_bytes).as_flattened());
        out.extend_from_slice(parts.map(|part| (part.len() as u32).to_le_bytes()).as_flattened());
        parts.iter().for_each(|part| out.extend_from_slice(part));
    }

    #[inline]
    pub(crate) fn is_of(&self, family: &[u8], name: &[u8]) -> bool {
        self.name == name && self.family == family
    }

    /// By which a record's versions are in order.
    #[inline]
    pub(crate) fn place(&self) -> (&'a [u8], &'a [u8], Reverse<Timestamp>) {
        (self.family, self.name, Reverse(self.timestamp))
    }

    pub(crate) fn ttl_ms(&self) -> Option<u64> {
        (self.expiry != Timestamp::MAX).then(|| (self.expiry - self.timestamp).max(0) as u64)
    }
}

#[inline]
pub(crate) fn versions(mut packed: &[u8]) -> impl Iterator<Item = Version<'_>> + Clone {
    std::iter::from_fn(move || {
        let [timestamp, expiry] =
            [0, 1].map(|at| Some(i64::from_le_bytes(*packed.get(8 * at..)?.first_chunk()?)));
        let lengths = packed.split_off(..28)?[16..].as_chunks().0;
        let [family, name, value] =
            [0, 1, 2].map(|at| packed.split_off(..u32::from_le_bytes(lengths[at]) as usize));
        Some(Version {
            family: family?,
            name: name?,
            timestamp: timestamp?,
            expiry: expiry?,
            value: value?,
        })
    })
}

/// The first version of each column.
#[inline]
pub(crate) fn newest(packed: &[u8]) -> impl Iterator<Item = Version<'_>> {
    let mut last = None;
    versions(packed).filter(move |cell| {
        last.replace((cell.family, cell.name)) != Some((cell.family, cell.name))
    })
}

/// The cells in the place of one record. They may not be one.
#[derive(Clone, Copy)]
pub(crate) struct History<'a> {
    pub row: &'a [u8],
    /// What their qualifiers start with in a wide row.
    pub column: &'a [u8],
    pub cells: &'a [u8],
}

impl<'a> History<'a> {
    #[inline]
    pub(crate) fn decode(&self, decoder: &'a mut Decoder) -> Result<Decoded<'a>, DecodeError> {
        let row = self.row;
        let cell = |Version { family, name, timestamp, value, .. }| Cell {
            row,
            family,
            qualifier: name,
            timestamp,
            kind: CellKind::Put,
            value,
        };
        decoder.record(row, self.column, newest(self.cells).map(cell))
    }

    /// Whether a query would see them: in a wide row it reads only the design's families.
    pub(crate) fn is_in_sight(&self, order: &KeyOrder) -> bool {
        let is_known = |cell: Version<'_>| order.families().iter().any(|it| it.name == cell.family);
        !order.is_wide() || versions(self.cells).any(is_known)
    }
}

/// Gathers cells by record, and hands each [`History`] to `visit` until that fails.
pub(crate) struct HistorySink<'a, F> {
    /// `None` takes each row for one record.
    order: Option<&'a KeyOrder>,
    /// A record's cells come one after another, so that a wide row need not be held whole.
    is_contiguous: bool,
    column: Vec<u8>,
    cells: Vec<u8>,
    earlier: BTreeMap<Vec<u8>, Vec<u8>>,
    visit: F,
    outcome: Result<()>,
}

impl<'a, F: FnMut(History<'_>) -> Result<()>> HistorySink<'a, F> {
    pub(crate) fn new(order: Option<&'a KeyOrder>, table: &TableDescriptor, visit: F) -> Self {
        Self {
            order: order.filter(|order| order.is_wide()),
            is_contiguous: table.families().len() == 1,
            column: Vec::new(),
            cells: Vec::with_capacity(512),
            earlier: BTreeMap::new(),
            visit,
            outcome: Ok(()),
        }
    }

    /// The first failure since the last call.
    pub(crate) fn check(&mut self) -> Result<()> {
        std::mem::replace(&mut self.outcome, Ok(()))
    }

    #[inline]
    fn take(&mut self, cell: &Cell<'_>, ttl_ms: Option<u64>) {
        let mut name = cell.qualifier;
        if let Some(order) = self.order {
            let column;
            (column, name) = order.split_qualifier(name).unwrap_or((name, &[]));
            if column != self.column {
                self.put_aside(cell.row);
                column.clone_into(&mut self.column);
            }
        }
        Version::of(cell, name, ttl_ms).pack(&mut self.cells);
    }

    #[inline]
    fn put_aside(&mut self, row: &[u8]) {
        if self.cells.is_empty() {
        } else if self.order.is_some() && !self.is_contiguous {
            self.earlier.entry(self.column.clone()).or_default().extend_from_slice(&self.cells);
        } else if self.outcome.is_ok() {
            self.outcome = (self.visit)(History { row, column: &self.column, cells: &self.cells });
        }
        self.cells.clear();
    }
}

impl<F: FnMut(History<'_>) -> Result<()>> RowSink for HistorySink<'_, F> {
    fn cell(&mut self, cell: &Cell<'_>) {
        self.take(cell, None);
    }

    fn expiring_cell(&mut self, cell: &Cell<'_>, ttl_ms: u64) {
        self.take(cell, Some(ttl_ms));
    }

    fn end_row(&mut self, row: &[u8]) {
        self.put_aside(row);
        while let Some((column, cells)) = self.earlier.pop_first() {
            if self.outcome.is_ok() {
                self.outcome = (self.visit)(History { row, column: &column, cells: &cells });
            }
        }
    }
}

/// The packed cells of one row's records, each after what its qualifiers start with, in order.
pub(crate) type Histories = Vec<(Vec<u8>, Vec<u8>)>;

/// Gathers what `read` finds of one row.
pub(crate) fn of_row(
    order: Option<&KeyOrder>,
    table: &TableDescriptor,
    read: impl FnOnce(&mut dyn RowSink) -> rowhouse_model::Result<()>,
) -> rowhouse_model::Result<Histories> {
    let mut found = Histories::new();
    read(&mut HistorySink::new(order, table, |history| {
        found.push((history.column.to_vec(), history.cells.to_vec()));
        Ok(())
    }))?;
    found.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(found)
}

/// The records in either of two readings of a row: their column, and their cells in each.
pub(crate) fn pairs<'a>(
    before: &'a Histories,
    after: &'a Histories,
) -> impl Iterator<Item = (&'a [u8], &'a [u8], &'a [u8])> {
    let find = |among: &'a Histories, column: &[u8]| {
        let place = among.binary_search_by(|(own, _)| own[..].cmp(column));
        place.map_or(&[][..], |at| &among[at].1)
    };
    let old =
        before.iter().map(move |(column, cells)| (&column[..], &cells[..], find(after, column)));
    let new = after.iter().filter(move |(column, _)| find(before, column).is_empty());
    old.chain(new.map(|(column, cells)| (&column[..], &[][..], &cells[..])))
}
