//! Turns conditions and mutations into the cells to write, by HBase's rules.
//!
//! This runs under the writer lock and reads every commit so far, durable or not.

use std::borrow::Cow;

use rowhouse_model::filter::CompareOp;
use rowhouse_model::short::compare;
use rowhouse_model::{
    Bytes, Cell, CellKind, Change, Condition, Derived, Durability, Error, Escaped, Mutation, Op,
    OwnedCell, Result, Row, Selection, TableName, Test, Timestamp, check_row,
};
use smallvec::SmallVec;

use super::timestamps::{Timestamps, given_time};
use crate::entry::{Entry, Place, Seq, Stamp};
use crate::manifest::{Catalog, Table, Tree};
use crate::memtable::chunk;
use crate::read::{Found, View, cells_of, newest_cell};

/// What HBase counts for a cell beyond its row, family, qualifier and value.
const CELL_OVERHEAD_BYTES: usize = 24;
/// Offsets within blocks and chunks have 32 bits.
const HARD_MAX_CELL_BYTES: u64 = 1 << 30;

/// A mutation that has been checked, and can no longer fail.
pub(crate) struct Resolved<'a> {
    pub(crate) table: &'a Table,
    pub(crate) row: &'a Bytes,
    pub(crate) durability: Durability,
    /// In the order in which they are stored, with no two in one place.
    pub(crate) cells: Vec<NewCell<'a>>,
}

pub(crate) struct NewCell<'a> {
    pub(crate) tree: &'a Tree,
    pub(crate) qualifier: Cow<'a, [u8]>,
    pub(crate) kind: CellKind,
    pub(crate) timestamp: Timestamp,
    pub(crate) ttl_ms: Option<u64>,
    /// Owned if it was computed from the stored value.
    pub(crate) value: Cow<'a, [u8]>,
}

pub(crate) struct Resolver<'a> {
    catalog: &'a Catalog,
    view: View,
    timestamps: Timestamps<'a>,
    is_trusted: bool,
}

impl<'a> Resolver<'a> {
    pub(crate) fn new(catalog: &'a Catalog, now: Timestamp, is_trusted: bool) -> Self {
        let view = View { read_point: Seq::MAX, now };
        Self { catalog, view, timestamps: Timestamps::new(now), is_trusted }
    }

    pub(crate) fn holds(&self, conditions: &[(TableName, Condition)]) -> Result<bool> {
        let mut all_hold = true;
        for (table, Condition { row, test, time_range, .. }) in conditions {
            let table = self.catalog.writable_table(table)?;
            check_row(row)?;
            all_hold &= match test {
                Test::Value { family, qualifier, op, expected } => {
                    let found = newest_cell(table, row, family, qualifier, *time_range, self.view)?;
                    value_holds(expected, *op, found.as_ref().map(|found| &found.value[..]))
                }
                Test::Filter(filter) => {
                    let selection = Selection::all().during(*time_range).filtered(filter.clone());
                    !cells_of(table, row, &selection, 1, self.view)?.is_empty()
                }
            };
        }
        Ok(all_hold)
    }

    /// Without `compute`, only checks what can be checked with no read.
    pub(crate) fn resolve(
        &mut self,
        table: &TableName,
        mutation: &'a Mutation,
        compute: bool,
    ) -> Result<Resolved<'a>> {
        let table = self.catalog.writable_table(table)?;
        table.check_trust(self.is_trusted)?;
        check_row(&mutation.row)?;
        if mutation.changes.is_empty() {
            return Err(Error::invalid(format!(
                "the mutation of row {:?} has no columns",
                Escaped(&mutation.row)
            )));
        }
        table.trees.iter().try_for_each(|tree| self.timestamps.look_up(tree, mutation))?;
        let mut cells = Vec::with_capacity(mutation.changes.len());
        let mut newest_deleted = SmallVec::<[&Change; 2]>::new();
        for change in &mutation.changes {
            if change.op == Op::DeleteRow {
                for tree in &table.trees {
                    self.delete_family(tree, change, mutation, &mut cells);
                }
                continue;
            }
            let tree = table.tree(&change.family)?;
            if change.op == Op::DeleteFamily {
                self.delete_family(tree, change, mutation, &mut cells);
                continue;
            }
            let mut cell = self.plain_cell(tree, change, mutation);
            match &change.op {
                op if compute && op.is_computed() => {
                    self.combine(table, mutation, change, &mut cell)?
                }
                Op::DeleteVersion if compute && change.timestamp.is_none() => {
                    // The n-th such delete of a column removes its n-th newest version.
                    newest_deleted.push(change);
                    let n = newest_deleted.iter().filter(|earlier| **earlier == change).count();
                    let selection = Selection::all()
                        .column(change.family.clone(), change.qualifier.clone())
                        .versions(n as u32);
                    let versions = cells_of(table, &mutation.row, &selection, n, self.view)?;
                    cell.timestamp =
                        versions.get(n - 1).map_or(cell.timestamp, |found| found.timestamp);
                }
                _ => {}
            }
            self.add(mutation, cell, &mut cells);
        }
        cells.iter().try_for_each(|cell| {
            check_cell(table.settings.max_cell_bytes, &cell.in_row(&mutation.row))
        })?;
        sort(&mut cells);
        let durability = [mutation.durability, table.settings.durability]
            .into_iter()
            .find(|&d| d != Durability::Default);
        Ok(Resolved {
            table,
            row: &mutation.row,
            durability: durability.unwrap_or(Durability::Sync),
            cells,
        })
    }

    pub(crate) fn resolve_derived(&mut self, derived: &'a Derived) -> Result<Resolved<'a>> {
        let mut resolved = self.resolve(&derived.table, &derived.mutation, true)?;
        for cell in resolved.cells.iter_mut().filter(|cell| cell.kind == CellKind::Put) {
            cell.timestamp = cell.timestamp.max(derived.not_before);
        }
        resolved.expire(&[], derived.until);
        resolved.durability = Durability::Async;
        Ok(resolved)
    }

    #[inline]
    fn add(&mut self, mutation: &'a Mutation, cell: NewCell<'a>, cells: &mut Vec<NewCell<'a>>) {
        let place = (cell.tree.id, &mutation.row[..]);
        self.timestamps.note(place, &cell.qualifier, cell.kind, cell.timestamp);
        cells.push(cell);
    }

    fn delete_family(
        &mut self,
        tree: &'a Tree,
        change: &'a Change,
        mutation: &'a Mutation,
        cells: &mut Vec<NewCell<'a>>,
    ) {
        self.add(mutation, self.plain_cell(tree, change, mutation), cells);
        if given_time(change).is_some() {
            return;
        }
        for (qualifier, timestamp) in self.timestamps.columns_ahead(tree, &mutation.row) {
            let tombstone = NewCell {
                qualifier: qualifier.to_vec().into(),
                kind: CellKind::DeleteColumn,
                timestamp,
                ..self.plain_cell(tree, change, mutation)
            };
            self.add(mutation, tombstone, cells);
        }
    }

    #[inline]
    fn plain_cell(
        &self,
        tree: &'a Tree,
        change: &'a Change,
        mutation: &'a Mutation,
    ) -> NewCell<'a> {
        let kind = change.op.kind();
        NewCell {
            tree,
            qualifier: Cow::Borrowed(if kind.covers_family() { &[] } else { &change.qualifier }),
            kind,
            timestamp: given_time(change)
                .unwrap_or_else(|| self.timestamps.of(tree, &mutation.row, change)),
            ttl_ms: mutation.ttl_ms.filter(|_| kind == CellKind::Put),
            value: Cow::Borrowed(if let Op::Put(value) = &change.op { value } else { &[] }),
        }
    }

    /// Makes `cell` the result of an increment or an append.
    fn combine(
        &self,
        table: &Table,
        mutation: &'a Mutation,
        change: &Change,
        cell: &mut NewCell<'_>,
    ) -> Result<()> {
        let range = mutation.time_range;
        let old =
            newest_cell(table, &mutation.row, &change.family, &change.qualifier, range, self.view)?;
        if let Some(old) = &old {
            cell.timestamp = self.timestamps.of(cell.tree, &mutation.row, change);
            cell.ttl_ms = cell.ttl_ms.or(old.ttl_ms);
        }
        let old = old.map(|Found { value, .. }| value);
        cell.value = Cow::Owned(match &change.op {
            Op::Increment(by) => {
                let count = old.map_or(Ok([0; 8]), <[u8; 8]>::try_from).map_err(|value| {
                    Error::invalid(format!(
                        "Field is not a long, it's {} bytes wide: {}:{} of row {:?} cannot be incremented",
                        value.len(),
                        Escaped(&change.family),
                        Escaped(&change.qualifier),
                        Escaped(&mutation.row),
                    ))
                })?;
                i64::from_be_bytes(count).wrapping_add(*by).to_be_bytes().to_vec()
            }
            Op::Append(suffix) => [old.as_deref().unwrap_or_default(), suffix].concat(),
            _ => return Ok(()),
        });
        Ok(())
    }
}

/// `expected OP stored`, where an empty value and a missing one are the same.
fn value_holds(expected: &[u8], op: CompareOp, stored: Option<&[u8]>) -> bool {
    match stored {
        _ if expected.is_empty() => {
            stored.is_none_or(<[u8]>::is_empty) == (op != CompareOp::NotEqual)
        }
        Some(stored) => op.holds(expected.cmp(stored)),
        None => false,
    }
}

/// Of two cells in one place, the later stays.
fn sort(cells: &mut Vec<NewCell<'_>>) {
    let are_columns_in_order = |a: &NewCell<'_>, b: &NewCell<'_>| {
        a.tree.id == b.tree.id && compare(&a.qualifier, &b.qualifier).is_lt()
    };
    if !cells.is_sorted_by(|a, b| are_columns_in_order(a, b) || a.order() < b.order()) {
        cells.reverse();
        cells.sort_by(|a, b| a.order().cmp(&b.order()));
        cells.dedup_by(|a, b| a.order() == b.order());
    }
}

/// Refuses a cell that no table may hold, or one over a table's limit.
#[inline]
pub(crate) fn check_cell(max_cell_bytes: Option<u64>, cell: &Cell<'_>) -> Result<()> {
    let bytes = CELL_OVERHEAD_BYTES
        + cell.row.len()
        + cell.family.len()
        + cell.qualifier.len()
        + cell.value.len();
    let limit = max_cell_bytes.map_or(HARD_MAX_CELL_BYTES, |limit| limit.min(HARD_MAX_CELL_BYTES));
    if bytes as u64 <= limit && (0..Timestamp::MAX).contains(&cell.timestamp) {
        return Ok(());
    }
    Err(bad_cell(*cell, bytes, limit))
}

#[cold]
fn bad_cell(cell: Cell<'_>, bytes: usize, limit: u64) -> Error {
    let start = |bytes| Escaped(<[u8]>::get(bytes, ..100).unwrap_or(bytes));
    let place = format!(
        "Cell {}:{} of row {:?}",
        start(cell.family),
        start(cell.qualifier),
        start(cell.row)
    );
    Error::invalid(if bytes as u64 > limit {
        format!(
            "{place} with size {bytes} exceeds limit of {limit} bytes: raise the table's hbase.server.keyvalue.maxsize"
        )
    } else {
        format!(
            "{place} has the timestamp {}, and must have one from 0 to 2^63 - 2",
            cell.timestamp
        )
    })
}

impl NewCell<'_> {
    fn order(&self) -> (&[u8], Place<&[u8]>) {
        (&self.tree.family, Place::new(&self.qualifier, self.kind, self.timestamp, 0))
    }

    fn in_row<'a>(&'a self, row: &'a [u8]) -> Cell<'a> {
        let Self { tree, qualifier, kind, timestamp, value, .. } = self;
        Cell { row, family: &tree.family, qualifier, timestamp: *timestamp, kind: *kind, value }
    }
}

impl<'a> Resolved<'a> {
    /// Lets the values whose qualifiers start with `prefix` live no longer than `until`.
    pub(crate) fn expire(&mut self, prefix: &[u8], until: Timestamp) {
        let values = self.cells.iter_mut().filter(|cell| cell.kind == CellKind::Put);
        for cell in values.filter(|it| until != Timestamp::MAX && it.qualifier.starts_with(prefix))
        {
            let ttl_ms = until.saturating_sub(cell.timestamp).max(0) as u64;
            cell.ttl_ms = Some(cell.ttl_ms.map_or(ttl_ms, |own| own.min(ttl_ms)));
        }
    }

    /// Hands `take` the cells of each tree under a sequence number, as entries and as a chunk.
    #[inline]
    pub(crate) fn encode(
        &self,
        seq: Seq,
        scratch: &mut Vec<u8>,
        mut take: impl FnMut(&Tree, &[Entry<'_>], &[u8]),
    ) {
        let mut entries = SmallVec::<[Entry<'_>; 20]>::new();
        for cells in self.cells.chunk_by(|a, b| a.tree.id == b.tree.id) {
            entries.clear();
            entries.extend(cells.iter().map(|cell| Entry {
                qualifier: &cell.qualifier,
                kind: cell.kind,
                stamp: Stamp::new(cell.timestamp, seq, cell.ttl_ms),
                value: &cell.value,
            }));
            scratch.clear();
            chunk::encode(self.row, &entries, scratch);
            take(cells[0].tree, &entries, scratch);
        }
    }
    pub(crate) fn trees(&self) -> impl Iterator<Item = &'a Tree> {
        self.cells.chunk_by(|a, b| a.tree.id == b.tree.id).map(|cells| cells[0].tree)
    }

    /// The results of the increments and appends, if there were any.
    pub(crate) fn into_computed(self) -> Option<Row> {
        let computed = self.cells.iter().filter(|cell| matches!(cell.value, Cow::Owned(_)));
        let cells: Vec<OwnedCell> = computed.map(|cell| cell.in_row(self.row).into()).collect();
        (!cells.is_empty()).then(|| Row { key: self.row.clone(), cells })
    }
}
