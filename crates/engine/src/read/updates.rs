//! The short way through a row that has been updated, and has no tombstone.
//!
//! Such a row mostly lies whole in one old run, with a few newer cells elsewhere. Those are copied
//! out first, and then laid over the old row as it goes by.

use std::collections::BTreeSet;
use std::ops::Range;

use rowhouse_model::short::compare;
use rowhouse_model::{Bytes, CellKind};
use smallvec::SmallVec;

use super::plain::PlainRow;
use crate::entry::{Entry, Stamp};

/// The newest put of some columns, in order.
#[derive(Default)]
pub(super) struct Updates {
    bytes: SmallVec<[u8; 2048]>,
    cells: SmallVec<[Update; 16]>,
}

#[derive(Clone, Copy)]
struct Update {
    stamp: Stamp,
    /// Where its qualifier starts, where its value starts, and where that ends.
    marks: [usize; 3],
}

#[inline]
fn is_newer(a: Stamp, b: Stamp) -> bool {
    (a.timestamp, a.seq) > (b.timestamp, b.seq)
}

impl Updates {
    #[inline]
    fn entry(&self, at: usize) -> Entry<'_> {
        let Update { stamp, marks: [start, middle, end] } = self.cells[at];
        let (qualifier, value) = self.bytes[start..end].split_at(middle - start);
        Entry { qualifier, kind: CellKind::Put, stamp, value }
    }

    /// The first of some places whose column is not before `qualifier`, and whether it is that.
    #[inline]
    fn find(&self, mut places: Range<usize>, qualifier: &[u8]) -> (usize, bool) {
        let order =
            |at| Some((at, compare(self.entry(at).qualifier, qualifier))).filter(|it| it.1.is_ge());
        places.find_map(order).map_or((places.end, false), |(at, order)| (at, order.is_eq()))
    }

    #[inline]
    pub(super) fn gather(
        &mut self,
        row: &mut PlainRow<'_>,
        qualifiers: Option<&BTreeSet<Bytes>>,
        counts: impl Fn(Stamp) -> bool,
    ) {
        let mut next = 0;
        row.visit(qualifiers, |_, Entry { qualifier, stamp, value, .. }| {
            let is_there;
            (next, is_there) = self.find(next..self.cells.len(), qualifier);
            if !counts(stamp) || is_there && is_newer(self.cells[next].stamp, stamp) {
                return;
            }
            let start = self.bytes.len();
            self.bytes.extend_from_slice(qualifier);
            self.bytes.extend_from_slice(value);
            let update =
                Update { stamp, marks: [start, start + qualifier.len(), self.bytes.len()] };
            if is_there { self.cells[next] = update } else { self.cells.insert(next, update) }
        });
    }

    /// `base` must have one put to a column.
    #[inline(always)]
    pub(super) fn visit_over(
        &self,
        base: Option<PlainRow<'_>>,
        qualifiers: Option<&BTreeSet<Bytes>>,
        counts: impl Fn(Stamp) -> bool,
        mut visit: impl FnMut(Entry<'_>),
    ) {
        let mut next = 0;
        if let Some(mut base) = base {
            base.visit(qualifiers, |_, entry| {
                let (at, is_there) = self.find(next..self.cells.len(), entry.qualifier);
                (next..at).for_each(|at| visit(self.entry(at)));
                next = at;
                if counts(entry.stamp) && !(is_there && is_newer(self.cells[at].stamp, entry.stamp))
                {
                    next += usize::from(is_there);
                    visit(entry);
                }
            });
        }
        (next..self.cells.len()).for_each(|at| visit(self.entry(at)));
    }
}
