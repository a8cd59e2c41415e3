//! Shows a trigger the rows around a batch that is resolved, and not yet applied.

use std::sync::Arc;

use rowhouse_model::{Commit, Result, RowSink, Selection, Side, TableName, Timestamp};
use smallvec::SmallVec;

use super::resolve::Resolved;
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
