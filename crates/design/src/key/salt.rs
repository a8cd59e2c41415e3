//! The first part of a stored row key, which HBase's clients do not see.

use std::sync::Arc;

use rowhouse_model::Bytes;

use super::{Compiler, Key, KeySyntax, Presplit, Scalar, Segment, Term, bucket};
use crate::field::Layout;
use crate::record::{Record, Unique};

/// Turns the row keys of a table's clients into the stored ones, by a bucket in front.
#[derive(Clone, Debug)]
pub struct Salt {
    /// The bytes of each bucket. All have one length.
    prefixes: Arc<[Bytes]>,
    /// The stored key and the number of its design's fields, unless the bucket is a hash of the
    /// client's bytes as they are.
    key: Option<Arc<(Key, usize)>>,
}

impl Salt {
    /// `salt(buckets)` in the binary layout, for a table with no design. `None` if it cannot have
    /// that many buckets.
    pub fn plain(buckets: u32) -> Option<Salt> {
        let compiler = Compiler { fields: &[], layout: Layout::Binary, separator: &[] };
        let syntax = KeySyntax::parse(&format!("salt({buckets})")).ok()?;
        Some(Salt { prefixes: prefixes(&compiler.part(&syntax.row[0]).ok()?), key: None })
    }

    pub(crate) fn of(key: &Key, fields: usize) -> Salt {
        let first = &key.segments[0];
        let needs_parts = matches!(first.term, Term::Bucket(..))
            || key.segments.iter().any(|part| matches!(part.term, Term::Unique { .. }));
        Salt { prefixes: prefixes(first), key: needs_parts.then(|| (key.clone(), fields).into()) }
    }

    /// The bytes in front of each bucket's rows.
    pub fn prefixes(&self) -> &[Bytes] {
        &self.prefixes
    }

    /// The length of a prefix.
    #[inline]
    pub fn width(&self) -> usize {
        self.prefixes[0].len()
    }

    /// Where a table is cut into regions of whole buckets.
    pub fn splits(&self) -> Vec<Bytes> {
        let regions = Presplit::default_regions(self.prefixes.len() as u32) as usize;
        (1..regions).map(|at| self.prefixes[at * self.prefixes.len() / regions].clone()).collect()
    }

    /// The bucket of a client's row. One that does not fit the design is hashed whole.
    #[inline]
    pub fn bucket_of(&self, row: &[u8]) -> usize {
        let by_parts = self.key.as_ref().and_then(|key| self.bucket_by_parts(key, row));
        by_parts.unwrap_or_else(|| bucket(row, self.prefixes.len() as u32) as usize)
    }

    /// The prefix of a client's row.
    #[inline]
    pub fn prefix_of(&self, row: &[u8]) -> &Bytes {
        &self.prefixes[self.bucket_of(row)]
    }

    fn bucket_by_parts(&self, (key, fields): &(Key, usize), row: &[u8]) -> Option<usize> {
        let mut stored = [&self.prefixes[0], row].concat();
        let first = &key.segments[0].term;
        if let Term::Salt(count) = *first {
            key.renumber(&mut stored, 0);
            return Some(bucket(&stored[self.width()..], count) as usize);
        }
        let mut record = Record::new(*fields);
        key.read_with_periods(&stored, &mut record)?;
        match first.eval(&record, Unique::default(), &mut stored).ok()? {
            Scalar::Number(bucket) => Some(bucket as usize),
            _ => None,
        }
    }
}

fn prefixes(first: &Segment) -> Arc<[Bytes]> {
    let buckets = first.term.outputs().into_iter().flatten();
    buckets.filter_map(|bucket| first.bytes_of_output(bucket)).map(Bytes::from).collect()
}
