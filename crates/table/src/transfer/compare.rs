//! Reads one range of a table in two stores, and finds or repairs what differs.

use std::cmp::{Ordering, Reverse};

use rowhouse_model::{
    Bytes, CellKind, FamilyDescriptorExt, KeyRange, LoadCell, LoadStream, OwnedCell, Result, Row,
    Scan, Selection, Store, TableDescriptor, TableName,
};

use super::rows::Rows;

/// A cell this close to its end may be gone from one store, by its clock, and not from the other.
const CLOCK_SLACK_MS: i64 = 60_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    /// Writes the tombstones and hidden cells too, and takes nothing away.
    AddHistory,
    /// Makes the target show what the source shows.
    Write,
    Check,
}

#[derive(Clone, Default)]
pub(super) struct Tally {
    /// Of the source.
    pub rows: u64,
    pub cells: u64,
    pub differences: u64,
    pub first_difference: Option<(TableName, Bytes)>,
}

impl Tally {
    pub(super) fn add(self, other: Self) -> Self {
        Self {
            rows: self.rows + other.rows,
            cells: self.cells + other.cells,
            differences: self.differences + other.differences,
            first_difference: self.first_difference.or(other.first_difference),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Comparison<'a> {
    /// The source and the target.
    pub stores: [&'a dyn Store; 2],
    pub descriptor: &'a TableDescriptor,
    pub mode: Mode,
}

impl Comparison<'_> {
    pub(super) fn run(&self, range: &KeyRange, tally: &mut Tally) -> Result<()> {
        if self.mode == Mode::Check {
            return self.walk(range, tally, None);
        }
        let load = self.stores[1].load()?;
        let mut stream = load.stream(&self.descriptor.name)?;
        self.walk(range, tally, Some(&mut *stream))?;
        stream.finish()?;
        load.commit()
    }

    fn walk(
        &self,
        range: &KeyRange,
        tally: &mut Tally,
        mut out: Option<&mut dyn LoadStream>,
    ) -> Result<()> {
        let mut selection = Selection::all().versions(u32::MAX);
        selection.raw = self.mode == Mode::AddHistory;
        let rows = |store: &dyn Store| {
            store
                .scan(&self.descriptor.name, Scan::new(range.clone(), selection.clone()))
                .map(Rows::new)
        };
        let mut source = rows(self.stores[0])?;
        let mut target = rows(self.stores[1])?;
        while let Some(order) = first_of(source.next_key()?, target.next_key()?) {
            let mut ours = source.take(order.is_le());
            let mut theirs = target.take(order.is_ge());
            tally.rows += u64::from(order.is_le());
            tally.cells += ours.cells.len() as u64;
            if ours == theirs {
                continue;
            }
            if selection.raw {
                [&mut ours, &mut theirs].into_iter().for_each(|row| {
                    row.cells.sort_by(|a, b| place(a).cmp(&place(b)));
                    row.cells.dedup_by(|a, b| place(a) == place(b));
                });
            }
            let key = if order.is_le() { &ours.key } else { &theirs.key };
            let edits = self.edits([&ours, &theirs], [&source, &target]);
            if edits.is_empty() {
                continue;
            }
            tally.differences += edits.len() as u64;
            tally
                .first_difference
                .get_or_insert_with(|| (self.descriptor.name.clone(), key.clone()));
            if let Some(out) = &mut out {
                out.row(key)?;
                edits.iter().try_for_each(|cell| out.cell(cell))?;
            }
        }
        Ok(())
    }

    fn family_expiry(&self, cell: &OwnedCell) -> Option<i64> {
        let ttl_ms = self.descriptor.family(&cell.family)?.settings().ok()?.ttl_ms?;
        Some(cell.timestamp.saturating_add(ttl_ms))
    }

    /// What would make the target's row the same as the source's.
    fn edits<'r>(&self, rows: [&'r Row; 2], scans: [&Rows; 2]) -> Vec<LoadCell<'r>> {
        let now = self.stores[1].now();
        let mut edits = Vec::new();
        let [mut ours, mut theirs] = rows.map(|row| row.cells.iter().peekable());
        while let Some(order) =
            first_of(ours.peek().map(|c| place(c)), theirs.peek().map(|c| place(c)))
        {
            let pair = (ours.next_if(|_| order.is_le()), theirs.next_if(|_| order.is_ge()));
            let (cell, side) = match pair {
                (Some(ours), theirs) if Some(ours) != theirs => (ours, 0),
                (None, Some(theirs)) if self.mode != Mode::AddHistory => (theirs, 1),
                _ => continue,
            };
            let expiry = scans[side].expiry(rows[side], cell);
            let is_over = match self.mode {
                Mode::Check => [expiry, self.family_expiry(cell)]
                    .iter()
                    .flatten()
                    .any(|&at| at <= now + CLOCK_SLACK_MS),
                _ => expiry.is_some_and(|at| at <= now),
            };
            let &OwnedCell { ref family, ref qualifier, timestamp, kind, ref value } = cell;
            let ttl_ms = expiry.map(|at| (at - timestamp).max(1) as u64);
            let wanted = LoadCell { family, qualifier, timestamp, kind, ttl_ms, value };
            let unwanted =
                LoadCell { kind: CellKind::DeleteVersion, ttl_ms: None, value: b"", ..wanted };
            edits.extend((!is_over).then_some(if side == 0 { wanted } else { unwanted }));
        }
        edits
    }
}

/// Which of two ascending sequences has the next item, if any has one.
fn first_of<T: Ord>(a: Option<T>, b: Option<T>) -> Option<Ordering> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.cmp(&b)),
        (a, b) => a.map(|_| Ordering::Less).or(b.map(|_| Ordering::Greater)),
    }
}

/// The order in which a load takes cells.
fn place(cell: &OwnedCell) -> impl Ord + '_ {
    (
        &cell.family,
        !cell.kind.covers_family(),
        &cell.qualifier,
        Reverse((cell.timestamp, cell.kind)),
    )
}
