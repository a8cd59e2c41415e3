//! Makes records of the staged tables read as they should, version for version.
//!
//! A version that is no longer wanted gets a tombstone for its timestamp alone, which hides no other
//! write. Should that version be wanted again, it is stamped just after the tombstone.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rowhouse_design::{KeyOrder, RecordKey};
use rowhouse_model::{
    Batch, Bytes, Cell, CellKind, Change, Durability, Mutation, Op, OwnedCell, Result, RowSink,
    TableName, Timestamp,
};

use super::Staging;
use crate::history::{Version, versions};
use crate::raw::filter::column_prefix;
use crate::scan::all_versions;

pub(crate) struct Mirror<'a> {
    pub staging: Arc<Staging>,
    /// The records that are still to be written.
    wanted: BTreeMap<(TableName, RecordKey), Wanted<'a>>,
    /// The last write, which does no harm when it is made again.
    last: Option<(TableName, Mutation)>,
    /// What some tall rows hold until the next write: as a read gives them, and raw.
    fetched: BTreeMap<(TableName, Vec<u8>), [Expiring; 2]>,
}

/// Cells, each with when it expires.
type Expiring = Vec<(OwnedCell, Timestamp)>;

/// A record's key order and packed cells. With no order, it is a whole row.
type Wanted<'a> = (Option<&'a KeyOrder>, Vec<u8>);

/// Cells of any kind, each with the last moment at which its own TTL lets it be read.
#[derive(Default)]
pub(crate) struct RawCells(Vec<(OwnedCell, Timestamp)>);

impl RowSink for RawCells {
    fn cell(&mut self, cell: &Cell<'_>) {
        self.0.push(((*cell).into(), Timestamp::MAX));
    }

    fn expiring_cell(&mut self, cell: &Cell<'_>, ttl_ms: u64) {
        self.0.push(((*cell).into(), cell.timestamp.saturating_add_unsigned(ttl_ms)));
    }

    fn end_row(&mut self, _: &[u8]) {}
}

/// The same of many rows.
#[derive(Default)]
pub struct RawRows {
    rows: BTreeMap<Vec<u8>, RawCells>,
    last: RawCells,
}

impl RawRows {
    /// Takes out those of one row.
    pub fn take(&mut self, row: &[u8]) -> Vec<(OwnedCell, Timestamp)> {
        self.rows.remove(row).unwrap_or_default().0
    }

    /// Adds them to a batch that writes them as they are, but for those that are `known`.
    pub fn write_to(&self, batch: &mut Batch, table: &TableName, known: Option<&Self>) {
        for (row, RawCells(cells)) in &self.rows {
            let known = known.and_then(|it| it.rows.get(row)).map_or(&[][..], |it| &it.0);
            let known = BTreeMap::from_iter(known.iter().rev().map(|it| (place(&it.0), it)));
            let row = Bytes::copy_from_slice(row);
            // Of two cells in one place, the first is the later.
            for same in cells.chunk_by(|a, b| place(&a.0) == place(&b.0)) {
                let (cell, expiry) = &same[0];
                if known.get(&place(cell)) != Some(&&same[0]) {
                    push(batch, table, &row, cell.clone(), *expiry);
                }
            }
        }
    }
}

fn place(cell: &OwnedCell) -> (&Bytes, &Bytes, Timestamp, u8) {
    (&cell.family, &cell.qualifier, cell.timestamp, cell.kind as u8)
}

impl RowSink for RawRows {
    fn cell(&mut self, cell: &Cell<'_>) {
        self.last.cell(cell);
    }

    fn expiring_cell(&mut self, cell: &Cell<'_>, ttl_ms: u64) {
        self.last.expiring_cell(cell, ttl_ms);
    }

    fn end_row(&mut self, row: &[u8]) {
        self.rows.insert(row.to_vec(), std::mem::take(&mut self.last));
    }
}

impl<'a> Mirror<'a> {
    pub(crate) fn new(staging: Arc<Staging>) -> Self {
        Self { staging, wanted: BTreeMap::new(), last: None, fetched: BTreeMap::new() }
    }

    /// Reads tall rows beforehand, where each read would be a call.
    pub(super) fn fetch(&mut self, table: &TableName, rows: BTreeSet<Vec<u8>>) -> Result<()> {
        let keys = Vec::from_iter(rows.iter().map(Vec::as_slice));
        let mut found = [(); 2].map(|()| RawRows::default());
        for (selection, found) in [all_versions(), all_versions().raw()].iter().zip(&mut found) {
            self.staging.store.read_rows(&self.staging.name_of(table), &keys, selection, found)?;
        }
        for row in rows {
            let cells = found.each_mut().map(|found| found.take(&row));
            self.fetched.insert((table.clone(), row), cells);
        }
        Ok(())
    }

    /// Has a record be these packed cells. With none, it is gone.
    pub(crate) fn set(
        &mut self,
        table: &TableName,
        order: Option<&'a KeyOrder>,
        key: RecordKey,
        cells: Vec<u8>,
    ) {
        self.wanted.insert((table.clone(), key), (order, cells));
    }

    /// The timestamp of a record's newest cell, if it is there.
    pub(crate) fn written(
        &self,
        table: &TableName,
        order: &KeyOrder,
        key: &RecordKey,
    ) -> Result<Option<Timestamp>> {
        if let Some((_, cells)) = self.wanted.get(&(table.clone(), key.clone())) {
            return Ok(versions(cells).map(|cell| cell.timestamp).max());
        }
        Ok(self.read(table, Some(order), key, false)?.iter().map(|(cell, _)| cell.timestamp).max())
    }

    /// Packed cells with the timestamps that they would get.
    pub(crate) fn as_stamped(
        &self,
        table: &TableName,
        order: &KeyOrder,
        key: &RecordKey,
        cells: &[u8],
    ) -> Result<Vec<u8>> {
        Ok(difference(self.read(table, Some(order), key, true)?, &key.column, cells, |_, _| {}))
    }

    /// Writes cells and tombstones as they are, at once.
    pub(crate) fn add(&mut self, table: &TableName, row: &[u8], cells: RawCells) -> Result<()> {
        let row = Bytes::copy_from_slice(row);
        let (mut batch, staged) = (Batch::default(), self.staging.name_of(table));
        cells
            .0
            .into_iter()
            .for_each(|(cell, expiry)| push(&mut batch, &staged, &row, cell, expiry));
        self.submit(batch)
    }

    /// Writes what has been [set](Self::set).
    pub(crate) fn write(&mut self) -> Result<()> {
        let mut batch = Batch::default();
        for ((table, key), (order, cells)) in std::mem::take(&mut self.wanted) {
            let stored = self.read(&table, order, &key, true)?;
            let staged = self.staging.name_of(&table);
            let row = Bytes::from(key.row);
            difference(stored, &key.column, &cells, |cell, expiry| {
                push(&mut batch, &staged, &row, cell, expiry)
            });
        }
        self.submit(batch)
    }

    /// Puts the log on the disk, so that little of it is left for the commit that holds up writers.
    pub(super) fn sync(&mut self) -> Result<()> {
        let last = self.last.take().map(|(table, last)| {
            self.staging.store.mutate(&table, last.with_durability(Durability::Fsync))
        });
        last.transpose().map(drop)
    }

    fn submit(&mut self, mut batch: Batch) -> Result<()> {
        self.fetched.clear();
        // No crash of a cluster's server undoes the change, as it does in a folder.
        if !self.staging.store.is_local() {
            batch.mutations.iter_mut().for_each(|(_, it)| it.durability = Durability::Default);
        }
        if !batch.mutations.is_empty() {
            self.staging.store.write(&batch)?;
            self.last = batch.mutations.pop();
        }
        Ok(())
    }

    fn read(
        &self,
        table: &TableName,
        order: Option<&KeyOrder>,
        key: &RecordKey,
        is_raw: bool,
    ) -> Result<Vec<(OwnedCell, Timestamp)>> {
        if !self.fetched.is_empty()
            && let Some(cells) = self.fetched.get(&(table.clone(), key.row.clone()))
        {
            return Ok(cells[usize::from(is_raw)].clone());
        }
        let mut selection = all_versions();
        selection.raw = is_raw;
        let wide = order.filter(|order| order.is_wide());
        selection.filter = wide.map(|_| column_prefix(&key.column));
        let mut cells = RawCells::default();
        self.staging.store.read_rows(
            &self.staging.name_of(table),
            &[&key.row],
            &selection,
            &mut cells,
        )?;
        let is_its = |order: &KeyOrder, cell: &OwnedCell| {
            order.split_qualifier(&cell.qualifier).is_some_and(|(column, _)| column == key.column)
        };
        cells.0.retain(|(cell, _)| wide.is_none_or(|order| is_its(order, cell)));
        Ok(cells.0)
    }
}

/// What a column has, tombstones included.
#[derive(Default)]
struct Column<'a> {
    stored: Vec<(OwnedCell, Timestamp)>,
    /// Newest first.
    wanted: Vec<Version<'a>>,
}

/// Hands `write` the cells and tombstones after which a read of `stored` gives `wanted`.
/// Returns what that read gives.
pub(crate) fn difference(
    stored: Vec<(OwnedCell, Timestamp)>,
    prefix: &[u8],
    wanted: &[u8],
    mut write: impl FnMut(OwnedCell, Timestamp),
) -> Vec<u8> {
    let mut stamped = Vec::with_capacity(wanted.len());
    let (of_families, stored): (Vec<_>, Vec<_>) =
        stored.into_iter().partition(|(cell, _)| cell.kind.covers_family());
    let mut columns = BTreeMap::<(Bytes, Bytes), Column<'_>>::new();
    for (cell, expiry) in stored {
        columns
            .entry((cell.family.clone(), cell.qualifier.clone()))
            .or_default()
            .stored
            .push((cell, expiry));
    }
    for cell in versions(wanted) {
        let place = (Bytes::copy_from_slice(cell.family), [prefix, cell.name].concat().into());
        columns.entry(place).or_default().wanted.push(cell);
    }
    for ((family, qualifier), Column { stored, mut wanted }) in columns {
        let cell = |timestamp, kind, value: &[u8]| {
            let value = Bytes::copy_from_slice(value);
            OwnedCell {
                family: family.clone(),
                qualifier: qualifier.clone(),
                timestamp,
                kind,
                value,
            }
        };
        let all = stored.iter().chain(&of_families).map(|(cell, _)| cell);
        let tombstones = all.filter(|it| it.kind != CellKind::Put && it.family == family);
        let mut tombstones: Vec<_> = tombstones.map(|it| (it.timestamp, it.kind)).collect();
        let cover = |tombstones: &[(Timestamp, CellKind)], version: Timestamp| {
            let covers = |&&(at, kind): &&(Timestamp, CellKind)| {
                at == version
                    || (at > version
                        && matches!(kind, CellKind::DeleteColumn | CellKind::DeleteFamily))
            };
            tombstones.iter().find(covers).map(|(at, _)| *at)
        };
        let puts = || stored.iter().filter(|(cell, _)| cell.kind == CellKind::Put);
        for (put, expiry) in puts() {
            // A version can take the place of one that does not outlive it.
            let is_wanted =
                wanted.iter().any(|it| it.timestamp == put.timestamp && it.expiry >= *expiry);
            if !is_wanted && cover(&tombstones, put.timestamp).is_none() {
                tombstones.push((put.timestamp, CellKind::DeleteVersion));
                write(cell(put.timestamp, CellKind::DeleteVersion, &[]), Timestamp::MAX);
            }
        }
        let mut floor = 0;
        for version in wanted.iter_mut().rev() {
            let mut timestamp = version.timestamp.max(floor);
            while let Some(at) = cover(&tombstones, timestamp) {
                timestamp = at + 1;
            }
            floor = timestamp + 1;
            version.timestamp = timestamp;
            let is_it = |(put, expiry): &(OwnedCell, Timestamp)| {
                (put.timestamp, &put.value[..], *expiry)
                    == (timestamp, version.value, version.expiry)
            };
            if !puts().any(is_it) {
                write(cell(timestamp, CellKind::Put, version.value), version.expiry);
            }
        }
        wanted.iter().for_each(|version| version.pack(&mut stamped));
    }
    stamped
}

/// Adds a cell to a batch. A mutation has one TTL for all its cells.
pub(crate) fn push(
    batch: &mut Batch,
    table: &TableName,
    row: &Bytes,
    cell: OwnedCell,
    expiry: Timestamp,
) {
    let OwnedCell { family, qualifier, timestamp, kind, value } = cell;
    let ttl_ms = (expiry != Timestamp::MAX).then(|| (expiry - timestamp).max(0) as u64);
    let fits = |(last_table, last): &(TableName, Mutation)| {
        last.row == row && last.ttl_ms == ttl_ms && last_table == table
    };
    if !batch.mutations.last().is_some_and(fits) {
        let mut mutation = Mutation::new(row.clone()).with_durability(Durability::Async);
        mutation.ttl_ms = ttl_ms;
        batch.mutations.push((table.clone(), mutation));
    }
    let (_, mutation) = batch.mutations.last_mut().expect("there is one");
    mutation.changes.push(Change {
        family,
        qualifier,
        timestamp: Some(timestamp),
        op: Op::of(kind, value),
    });
}
