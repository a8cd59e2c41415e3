//! Finds what is stored under some keys, many at a time.

use std::collections::HashMap;

use rowhouse_design::{Design, DesignExpiry, DesignExt, KeyOrder, Record, RecordKey};
use rowhouse_model::{Cell, Filter, ReadView, RowSink, Selection, TableDescriptor, TimeRange};

use crate::Result;
use crate::history::{HistorySink, newest};
use crate::raw::periods::table_name;
use crate::scan::fitting;
use crate::transaction::Place;

/// What the store has for one key.
#[derive(Default)]
pub(super) struct Existing {
    /// More than one only if other programs wrote the record to several `random` buckets.
    pub records: Vec<Found>,
    /// The earliest timestamp that no cell or tombstone of the key covers. 0 if that is past.
    pub free_from: i64,
}

pub(super) struct Found {
    /// Its row, unless that is the key's own.
    pub elsewhere: Option<Vec<u8>>,
    pub values: Record,
    pub written: i64,
    /// The last moment at which the TTLs of its cells let all of them be read.
    pub whole_until: i64,
    /// In a wide row, its packed cells, which may be more than the design names.
    pub cells: Vec<u8>,
}

pub(crate) struct Lookup<'a> {
    pub view: &'a dyn ReadView,
    pub table: &'a TableDescriptor,
    pub order: &'a KeyOrder,
    /// Whether to look in every `random` bucket.
    pub everywhere: bool,
    pub now: i64,
    /// The table is a copy that may hold anything, and records go there with their old timestamps.
    pub repairs: bool,
}

impl Lookup<'_> {
    /// The records in a place, expired or not.
    pub(super) fn records_at(
        view: &dyn ReadView,
        design: &Design,
        place: &Place,
    ) -> Result<Vec<Found>> {
        let Some(table) = &view.descriptor(&table_name(design, 0, place.period))? else {
            return Ok(Vec::new());
        };
        let order = design.main();
        let everywhere = super::random_buckets(order).is_some();
        let lookup = Lookup { view, table, order, everywhere, now: 0, repairs: false };
        Ok(lookup.records(std::slice::from_ref(&place.key))?.remove(0).records)
    }

    /// The record in a place, unless it has expired.
    pub(crate) fn live_record(
        view: &dyn ReadView,
        design: &Design,
        place: &Place,
        now: i64,
    ) -> Result<Option<Record>> {
        let lives =
            |it: &Found| design.expires_at(&it.values, it.written).is_none_or(|at| at > now);
        Ok(Self::records_at(view, design, place)?.into_iter().find(lives).map(|it| it.values))
    }

    /// What is stored for each of `keys`, which are in order and distinct.
    pub(super) fn find(&self, keys: &[RecordKey]) -> Result<Vec<Existing>> {
        let mut existing = self.records(keys)?;
        self.read_future(keys, &mut existing).map(|()| existing)
    }

    fn records(&self, keys: &[RecordKey]) -> Result<Vec<Existing>> {
        let mut existing: Vec<_> = keys.iter().map(|_| Existing::default()).collect();
        if self.order.is_wide() {
            let mut rest = &mut existing[..];
            for keys in keys.chunk_by(|a, b| a.row == b.row) {
                let of_row = rest.split_off_mut(..keys.len()).expect("there is one for each key");
                let records = Filter::ColumnPrefixes(
                    keys.iter().map(|key| key.column.clone().into()).collect(),
                );
                self.read(keys, &for_write().filtered(records), of_row)?;
            }
        } else {
            self.read(keys, &for_write(), &mut existing)?;
        }
        Ok(existing)
    }

    fn read(&self, keys: &[RecordKey], selection: &Selection, out: &mut [Existing]) -> Result<()> {
        let mut rows = distinct_rows(keys);
        let mut homes: HashMap<Vec<u8>, &[u8]> = HashMap::new();
        if self.everywhere {
            for home in std::mem::take(&mut rows) {
                let placements = self.order.row_key().placements(home);
                homes.extend(placements.into_iter().map(|row| (row, home)));
            }
            rows = homes.keys().map(Vec::as_slice).collect();
            rows.sort_unstable();
        }
        let mut decoder = self.order.strict_decoder();
        let mut sink = HistorySink::new(Some(self.order), self.table, |history| {
            let found = match fitting(self.order, &history, &mut decoder) {
                Ok(Some(found)) => found,
                Err(error) if !self.repairs => return Err(error),
                _ => return Ok(()),
            };
            let home = homes.get(found.row).copied().unwrap_or(found.row);
            let by_key =
                |key: &RecordKey| (&key.row[..], &key.column[..]).cmp(&(home, found.column));
            if let Ok(at) = keys.binary_search_by(by_key) {
                let elsewhere = (home != found.row).then(|| found.row.to_vec());
                out[at].records.push(Found {
                    elsewhere,
                    values: found.record.clone(),
                    written: found.written,
                    cells: if self.order.is_wide() { history.cells.to_vec() } else { Vec::new() },
                    whole_until: newest(history.cells)
                        .map(|cell| cell.expiry)
                        .min()
                        .unwrap_or(i64::MAX),
                });
            }
            Ok(())
        });
        self.view.read_rows(&self.table.name, &rows, selection, &mut sink)?;
        sink.check()
    }

    /// Looks for cells and tombstones that a write stamped now would not come after. There seldom are
    /// any, and a store can tell that from its files' time ranges.
    fn read_future(&self, keys: &[RecordKey], out: &mut [Existing]) -> Result<()> {
        let future = TimeRange { from: if self.repairs { 0 } else { self.now }, ..TimeRange::ALL };
        let selection = for_write().raw().versions(u32::MAX).during(future);
        let mut sink = NewestSink { order: self.order, keys, out, newest: 0 };
        self.view.read_rows(&self.table.name, &distinct_rows(keys), &selection, &mut sink)?;
        Ok(())
    }
}

fn for_write() -> Selection {
    let mut selection = Selection::all();
    selection.is_part_of_write = true;
    selection
}

fn distinct_rows(keys: &[RecordKey]) -> Vec<&[u8]> {
    keys.chunk_by(|a, b| a.row == b.row).map(|same| &same[0].row[..]).collect()
}

struct NewestSink<'a> {
    order: &'a KeyOrder,
    keys: &'a [RecordKey],
    out: &'a mut [Existing],
    newest: i64,
}

impl RowSink for NewestSink<'_> {
    fn cell(&mut self, cell: &Cell<'_>) {
        let is_of_one_record = self.order.is_wide() && !cell.kind.covers_family();
        let Some((column, _)) =
            is_of_one_record.then(|| self.order.split_qualifier(cell.qualifier)).flatten()
        else {
            self.newest = self.newest.max(cell.timestamp);
            return;
        };
        let by_key = |key: &RecordKey| (&key.row[..], &key.column[..]).cmp(&(cell.row, column));
        if let Ok(at) = self.keys.binary_search_by(by_key) {
            self.out[at].free_from = self.out[at].free_from.max(cell.timestamp.saturating_add(1));
        }
    }

    fn end_row(&mut self, row: &[u8]) {
        let free_from = std::mem::take(&mut self.newest).saturating_add(1);
        let first = self.keys.partition_point(|key| &key.row[..] < row);
        let last = self.keys.partition_point(|key| &key.row[..] <= row);
        self.out[first..last]
            .iter_mut()
            .for_each(|existing| existing.free_from = existing.free_from.max(free_from));
    }
}
