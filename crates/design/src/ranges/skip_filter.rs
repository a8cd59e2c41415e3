//! Skip scans: for a key that a scan has reached, the next one that can matter.

use rowhouse_model::{Bytes, KeyRange};

use super::spans::behind;
use crate::key::{End, Key};

/// The spans that each part of a key may have; `None` for any.
pub(super) type Mesh = Vec<Option<Vec<KeyRange>>>;

/// Judges row keys part by part, without decoding them.
#[derive(Clone, Debug)]
pub struct SkipFilter {
    key: Key,
    /// One for each case of the condition.
    meshes: Vec<Mesh>,
}

/// What a skip filter says of a row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The row may hold records that the query wants, and so may every other row in this range.
    Keep(KeyRange),
    /// It does not, and nor does any before this border: the start of what is left to read going
    /// forwards, or its stop going backwards.
    Seek(Bytes),
    /// Neither it nor any later row does.
    Done,
}

impl SkipFilter {
    pub(super) fn new(key: Key, meshes: Vec<Mesh>) -> SkipFilter {
        SkipFilter { key, meshes }
    }

    /// Judges a row that a scan in the given direction has reached.
    pub fn judge(&self, row: &[u8], reversed: bool) -> Verdict {
        let mut nearest = Verdict::Done;
        for mesh in &self.meshes {
            nearest = match (self.judge_by(mesh, row, reversed), nearest) {
                (keep @ Verdict::Keep(_), _) => return keep,
                (Verdict::Seek(a), Verdict::Seek(b)) => {
                    Verdict::Seek(if reversed { a.max(b) } else { a.min(b) })
                }
                (Verdict::Done, other) | (other, _) => other,
            };
        }
        nearest
    }

    fn judge_by(&self, mesh: &Mesh, row: &[u8], reversed: bool) -> Verdict {
        let mut around = KeyRange::all();
        for ((segment, place), spans) in self.key.cut(row).zip(mesh) {
            let (prefix, rest) = row.split_at(place.start);
            if let Some(spans) = spans {
                let next = spans.partition_point(|span| !span.ends_after(rest));
                if !spans.get(next).is_some_and(|span| span.contains(rest)) {
                    let span = if reversed {
                        next.checked_sub(1).map(|i| &spans[i])
                    } else {
                        spans.get(next)
                    };
                    return seek(prefix, span, reversed);
                }
                around = behind(prefix, &spans[next]);
            }
            // What follows such a part does not sort by itself.
            if matches!(segment.end, End::Before(_)) {
                break;
            }
        }
        Verdict::Keep(around)
    }
}

/// To the next span behind `prefix`, or with none past all that has the prefix.
fn seek(prefix: &[u8], span: Option<&KeyRange>, reversed: bool) -> Verdict {
    let border = match (span, reversed) {
        (Some(span), false) => behind(prefix, span).start,
        (Some(span), true) => behind(prefix, span).stop,
        (None, false) => KeyRange::prefix(prefix).stop,
        (None, true) => Bytes::copy_from_slice(prefix),
    };
    if border.is_empty() { Verdict::Done } else { Verdict::Seek(border) }
}
