//! The undo log, by which a query on a cluster sees each commit of the fronts whole or not at all.
//!
//! A commit that changes a copy, or that has a batch of several rows, also puts in
//! the [journal](super::journal) what its rows held before. So that is there before any row changes. A
//! query takes a [`Cut`] when it begins, asks for the later entries after each read, and
//! [puts](super::rewound) their cells in the place of those that it has read.
//!
//! An entry is a version of the column `u:undo.WRITER`, in postcard's format, with the commit's timestamp.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use rowhouse_design::{Design, DesignExt, KeyOrder};
use rowhouse_model::{
    Batch, Bytes, CellKind, Change, Error, ErrorKind, KeyRange, Op, OwnedCell, Result, Row,
    Selection, Store, TableName, Timestamp,
};
use serde::{Deserialize, Serialize};

use super::claims::Phase;
use super::journal::{Entry, State};
use crate::raw::filter::column_range;

/// The TTL of the entries. A query trusts half of it, since the clocks of the machines differ.
pub(super) const KEPT: Duration = Duration::from_secs(600);
/// What one query holds of one table's entries.
const MOST_BYTES: usize = 256 << 20;
/// HBase takes no cell of over 10 MiB by default.
const LARGEST_BYTES: u64 = 6 << 20;

/// One entry.
#[derive(Serialize, Deserialize)]
pub struct Undo {
    images: Vec<Image>,
    /// The tables, with their parts, that are about to change with no images kept.
    lost: Vec<TableName>,
}

/// What a record's place held: a tall row, or some qualifiers of a wide one.
#[derive(Serialize, Deserialize)]
struct Image {
    table: TableName,
    row: Bytes,
    qualifiers: KeyRange,
    cells: Vec<OwnedCell>,
}

impl Undo {
    /// Reads what `redo` is about to change, if a query could see that in part. Its rows must have been
    /// claimed. `store_of` gives no store for a table in which they are known to be new.
    pub fn of<'a>(
        design: &Design,
        redo: &Batch,
        joins_rows: bool,
        store_of: impl Fn(&TableName) -> Result<Option<&'a dyn Store>>,
    ) -> Result<Option<Self>> {
        let copy_of =
            |table: &TableName| design.copies().iter().find(|it| table.is_within(it.table()));
        let erases = |changes: &[Change]| changes.iter().any(|it| it.op.kind() != CellKind::Put);
        // A narrow copy leads to the table, which must then be as it was too.
        let needs_all = joins_rows
            || redo
                .mutations
                .iter()
                .any(|(table, it)| erases(&it.changes) && copy_of(table).is_some());
        let mut places = BTreeMap::<_, BTreeSet<_>>::new();
        for (table, mutation) in &redo.mutations {
            let copy = copy_of(table);
            for change in mutation.changes.iter().filter(|_| needs_all || copy.is_some()) {
                let KeyRange { start, stop } = qualifiers(copy.unwrap_or(design.main()), change);
                places.entry((table, start, stop)).or_default().insert(&mutation.row);
            }
        }
        let mut images = Vec::new();
        for ((table, start, stop), rows) in places {
            let qualifiers = KeyRange::new(start, stop);
            let mut selection = Selection::all();
            selection.filter = (qualifiers != KeyRange::all()).then(|| column_range(&qualifiers));
            let mut found = Vec::<Row>::new();
            let keys = Vec::from_iter(rows.iter().map(|row| &row[..]));
            store_of(table)?
                .map(|store| store.read_rows(table, &keys, &selection, &mut found))
                .transpose()?;
            let mut found = BTreeMap::from_iter(found.into_iter().map(|it| (it.key, it.cells)));
            images.extend(rows.into_iter().map(|row| Image {
                table: table.clone(),
                row: row.clone(),
                qualifiers: qualifiers.clone(),
                cells: found.remove(row).unwrap_or_default(),
            }));
        }
        let cells =
            images.iter().flat_map(|image| image.cells.iter().map(|cell| cell.in_row(&image.row)));
        let bytes = cells.map(|cell| cell.weight()).sum::<u64>()
            + images.iter().map(|it| it.row.len() as u64 + 64).sum::<u64>();
        Ok(match bytes {
            0 => None,
            1..LARGEST_BYTES => Some(Self { images, lost: Vec::new() }),
            _ => Some(Self { images: Vec::new(), lost: vec![design.table().clone()] }),
        })
    }

    /// That of a job which replaces or deletes records.
    pub(crate) fn of_job(design: &Design) -> Self {
        let lost = design.copies().iter().map(|copy| copy.table().clone()).collect();
        Self { images: Vec::new(), lost }
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("memory takes anything")
    }
}

/// Those of the record that a change belongs to.
fn qualifiers(order: &KeyOrder, change: &Change) -> KeyRange {
    let is_of_column = !matches!(change.op, Op::DeleteFamily | Op::DeleteFamilyVersion);
    match order.split_qualifier(&change.qualifier) {
        _ if !order.is_wide() || !is_of_column => KeyRange::all(),
        Some((record, name)) if !name.is_empty() => KeyRange::prefix(record),
        _ => KeyRange::single(&change.qualifier),
    }
}

/// What a row held in the places that have changed since a cut.
#[derive(Clone, Default)]
pub(super) struct Former {
    places: Vec<KeyRange>,
    /// In a row's order.
    pub cells: Vec<OwnedCell>,
}

impl Former {
    pub(super) fn covers(&self, qualifier: &[u8]) -> bool {
        self.places.iter().any(|place| place.contains(qualifier))
    }

    /// The earliest image of a place is the one that counts.
    fn add(&mut self, Image { qualifiers, mut cells, .. }: Image) {
        cells.retain(|cell| !self.covers(&cell.qualifier));
        self.cells.append(&mut cells);
        self.cells.sort_by(|a, b| (&a.family, &a.qualifier).cmp(&(&b.family, &b.qualifier)));
        self.places.extend((!self.places.contains(&qualifiers)).then_some(qualifiers));
    }
}

/// A moment of one designed table, at which every commit has either reached all its rows or none.
pub(super) struct Cut {
    entry: Entry,
    /// No entry that is still to come has an earlier timestamp.
    floor: Timestamp,
    /// The timestamps and columns of those from there on that have been dealt with.
    seen: BTreeSet<(Timestamp, Bytes)>,
    /// When the journal was last asked.
    pub asked: Instant,
    tables: BTreeMap<TableName, BTreeMap<Bytes, Former>>,
    bytes: usize,
    /// The tables that cannot be read as they were.
    lost: Vec<TableName>,
    /// Whether that is so of all the copies, since a job had not finished.
    pub has_stale_copies: bool,
}

impl Cut {
    /// `None` if there is no journal, and so no writer that knows of designs.
    pub(super) fn take(store: &dyn Store, table: &TableName) -> Result<Option<Self>> {
        let (entry, asked) = (Entry::of(table), Instant::now());
        let mut state = match entry.state(store) {
            Err(error) if error.kind() == ErrorKind::TableNotFound => return Ok(None),
            state => state?,
        };
        let mut floor = floor_of(&state);
        // A commit that is still to come may be stamped before one that has been acknowledged.
        if floor <= state.clock {
            state = entry.state_with_undo(store, floor)?;
            floor = floor.max(floor_of(&state));
        }
        let seen = state.undo.iter().map(|it| (it.timestamp, it.qualifier.clone())).collect();
        let has_stale_copies = entry.await_commits(store, state)?;
        let (tables, bytes, lost) = Default::default();
        Ok(Some(Self { entry, floor, seen, asked, tables, bytes, lost, has_stale_copies }))
    }

    /// Learns of every commit that any read so far may have met.
    pub(super) fn catch_up(&mut self, store: &dyn Store, table: &TableName) -> Result<()> {
        let asked = Instant::now();
        let mut state = self.entry.state_with_undo(store, self.floor)?;
        if self.asked.elapsed() > KEPT / 2 && state.clock >= self.floor {
            return Err(outrun(table, "its reader paused for over 5 minutes"));
        }
        state.undo.sort_by_key(|cell| cell.timestamp);
        for cell in &state.undo {
            let name = (cell.timestamp, Bytes::copy_from_slice(&cell.qualifier));
            if !self.seen.insert(name) {
                continue;
            }
            let unreadable = |_| self.entry.unreadable();
            let Undo { images, lost } = postcard::from_bytes(&cell.value).map_err(unreadable)?;
            self.lost.extend(lost);
            self.bytes += cell.value.len() + images.len() * size_of::<(Image, Former)>();
            for image in images {
                let rows = self.tables.entry(image.table.clone()).or_default();
                rows.entry(image.row.clone()).or_default().add(image);
            }
        }
        if self.bytes > MOST_BYTES {
            return Err(outrun(table, "what they replaced is too much to keep"));
        }
        (self.floor, self.asked) = (self.floor.max(floor_of(&state)), asked);
        self.seen.retain(|(stamp, _)| *stamp >= self.floor);
        Ok(())
    }

    /// The rows within a range that have changed since, in order.
    pub(super) fn changed(
        &self,
        table: &TableName,
        range: &KeyRange,
    ) -> Result<Vec<(Bytes, Former)>> {
        if self.lost.iter().any(|copy| table.is_within(copy)) {
            return Err(outrun(table, "what they replaced has not been kept"));
        }
        let rows = self.tables.get(table).into_iter();
        let rows = rows.flat_map(|rows| rows.range(range.start.clone()..));
        let rows = rows.take_while(|(row, _)| range.contains(row));
        Ok(rows.map(|(row, former)| (row.clone(), former.clone())).collect())
    }
}

/// A writer that holds no rows yet will stamp its commit after the clock, and none before its ticket.
fn floor_of(state: &State) -> Timestamp {
    let holding = state.slots.iter().filter(|slot| slot.claim.phase == Phase::Holding);
    holding.map(|slot| slot.claim.ticket).fold(state.clock + 1, Timestamp::min)
}

fn outrun(table: &TableName, cause: &str) -> Error {
    let message = format!(
        "writes changed {table} while this query read it, and {cause}: run the query again"
    );
    Error::new(ErrorKind::TableChanged, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_keeps_its_bytes() {
        let [family, qualifier, value, row] = ["f", "q", "v", "r"].map(Bytes::from);
        let cells = vec![OwnedCell { family, qualifier, timestamp: 3, kind: CellKind::Put, value }];
        let table: TableName = "t".parse().unwrap();
        let image = Image { table: table.clone(), row, qualifiers: KeyRange::prefix("q"), cells };
        let bytes = Undo { images: vec![image], lost: vec![table] }.encode();
        assert_eq!(bytes, b"\x01\x01t\x01r\x01q\x01r\x01\x01f\x01q\x06\0\x01v\x01\x01t");
    }
}
