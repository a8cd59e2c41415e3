//! Shows a trigger the rows around a batch that is resolved and not yet applied, and adds what it asks for.

use std::collections::BTreeMap;
use std::sync::Arc;

use rowhouse_model::{
    CellKind, Commit, Durability, Effects, Expiry, Result, RowSink, Selection, Side, TableName,
    Timestamp,
};
use smallvec::SmallVec;

use super::resolve::{Resolved, Resolver};
use crate::entry::Seq;
use crate::manifest::{Catalog, TreeId};
use crate::memtable::Memtable;
use crate::read::{View, read_pending};

pub(crate) struct Pending<'a> {
    catalog: &'a Catalog,
    now: Timestamp,
    /// The batch's cells in memtables of their own, so that a read merges them like any others.
    cells: SmallVec<[(TreeId, Arc<Memtable>); 2]>,
}

impl<'a> Pending<'a> {
    pub(crate) fn new(
        catalog: &'a Catalog,
        now: Timestamp,
        batch: &[Resolved<'_>],
        first_seq: Seq,
        scratch: &mut Vec<u8>,
    ) -> Self {
        let mut cells = SmallVec::<[(TreeId, Arc<Memtable>); 2]>::new();
        for (resolved, seq) in batch.iter().zip(first_seq..) {
            resolved.encode(seq, scratch, |tree, entries, chunk| {
                let at = cells.iter().position(|(id, _)| *id == tree.id).unwrap_or_else(|| {
                    cells.push((tree.id, Memtable::new(&catalog.memtable_bytes)));
                    cells.len() - 1
                });
                cells[at].1.insert(resolved.row, entries, chunk, now);
            });
        }
        Self { catalog, now, cells }
    }
}

impl Commit for Pending<'_> {
    fn now(&self) -> Timestamp {
        self.now
    }

    fn read(
        &self,
        side: Side,
        table: &TableName,
        row: &[u8],
        selection: &Selection,
        sink: &mut dyn RowSink,
    ) -> Result<()> {
        let pending = if side == Side::After { &self.cells[..] } else { &[] };
        let view = View { read_point: Seq::MAX, now: self.now };
        read_pending(self.catalog.enabled_table(table)?, pending, row, selection, view, sink)
    }
}

/// A value that a later one of the batch overwrites would show when that expires, and no trigger could
/// have seen it. So it expires no later.
pub(crate) fn end_overwritten_values(batch: &mut [Resolved<'_>]) {
    let mut ttls = BTreeMap::new();
    let [_, _, ..] = batch else { return };
    for Resolved { row, cells, .. } in batch.iter_mut().rev() {
        for cell in cells.iter_mut().filter(|cell| cell.kind == CellKind::Put) {
            let place = (cell.tree.id, *row, cell.qualifier.clone(), cell.timestamp);
            cell.ttl_ms = cell.ttl_ms.into_iter().chain(ttls.get(&place).copied()).min();
            ttls.extend(cell.ttl_ms.map(|ttl| (place, ttl)));
        }
    }
}

pub(crate) fn add_effects<'a>(
    Effects { expiries, writes }: &'a Effects,
    resolver: &mut Resolver<'a>,
    batch: &mut SmallVec<[Resolved<'a>; 1]>,
) -> Result<()> {
    let mut expiries = Vec::from_iter(expiries);
    expiries.sort_unstable_by_key(|expiry| &expiry.row);
    for resolved in batch.iter_mut() {
        let Resolved { table: own_table, row: own_row, .. } = *resolved;
        let first = expiries.partition_point(|expiry| expiry.row < own_row);
        let of_row = expiries[first..].iter().take_while(|expiry| expiry.row == own_row);
        for Expiry { prefix, until, .. } in of_row.filter(|it| it.table == *own_table.name()) {
            resolved.expire(prefix, *until);
        }
        // Trees are flushed apart, so only the log keeps them in step through a crash.
        if !writes.is_empty() {
            resolved.durability = resolved.durability.max(Durability::Async);
        }
    }
    batch.reserve_exact(writes.len());
    writes.iter().try_for_each(|derived| resolver.resolve_derived(derived).map(|it| batch.push(it)))
}
