//! The short way through a row that needs no merging.

use std::collections::BTreeSet;

use rowhouse_model::Bytes;

use crate::entry::Entry;
use crate::memtable::chunk;
use crate::sstable::block::BlockCursor;

/// A row that lies in one piece in one source, and has only puts, one to a column. Most rows are
/// like that, and need no merging and no care for tombstones or versions.
pub(crate) enum PlainRow<'a> {
    Grid(&'a mut BlockCursor),
    Chunk(&'a [u8]),
}

impl PlainRow<'_> {
    #[inline(always)]
    pub(crate) fn key(&self) -> &[u8] {
        match self {
            Self::Grid(cursor) => cursor.row(),
            Self::Chunk(bytes) => chunk::row(bytes),
        }
    }

    /// Visits the key with each entry, or each of `qualifiers`, which one merge must never change.
    #[inline(always)]
    pub(crate) fn visit(
        &mut self,
        qualifiers: Option<&BTreeSet<Bytes>>,
        mut visit: impl FnMut(&[u8], Entry<'_>),
    ) {
        match self {
            Self::Grid(cursor) => cursor.visit_grid_row(qualifiers, visit),
            Self::Chunk(bytes) => {
                let key = chunk::row(bytes);
                for entry in chunk::entries(bytes) {
                    if qualifiers.is_none_or(|named| named.contains(entry.qualifier)) {
                        visit(key, entry);
                    }
                }
            }
        }
    }
}
