//! One row of a memtable: a chunk, or for a large row a tree of them.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use rowhouse_model::CellKind;
use rowhouse_model::short::same;
use smallvec::SmallVec;

use super::chunk;
use crate::entry::{Entry, OwnedPlace};

/// A chunk that outgrows either limit is cut into pieces of half that.
const MAX_CHUNK_ENTRIES: usize = 32;
const MAX_CHUNK_BYTES: usize = 8 << 10;
/// What a chunk after the first costs in its row's tree.
const CHUNK_OVERHEAD_BYTES: u64 = 140;

pub(super) type Chunk = Arc<[u8]>;

#[derive(Default)]
pub(super) struct MemoryRow {
    first: Chunk,
    /// The other chunks, by their first entries.
    rest: BTreeMap<OwnedPlace, Chunk>,
    shape: Shape,
    /// The newest put of each column, for a row of puts that has outgrown one chunk by its versions.
    /// A read of a hot row then need not seek past them.
    newest: Option<Chunk>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Shape {
    /// One chunk of puts, one to a column.
    #[default]
    Plain,
    Puts,
    Mixed,
}

/// A row's first chunk, and whether more follow.
pub(super) struct Head {
    pub(super) chunk: Chunk,
    pub(super) has_more: bool,
    pub(super) shape: Shape,
    pub(super) newest: Option<Chunk>,
}

impl MemoryRow {
    pub(super) fn key(&self) -> &[u8] {
        chunk::row(&self.first)
    }

    pub(super) fn head(&self) -> Head {
        let (chunk, newest) = (self.first.clone(), self.newest.clone());
        Head { chunk, has_more: !self.rest.is_empty(), shape: self.shape, newest }
    }

    pub(super) fn bytes(&self) -> u64 {
        self.rest.values().chain([&self.first]).map(|chunk| chunk.len() as u64).sum()
    }

    /// The chunk in which `place` falls, and the one after it.
    pub(super) fn chunks_at(&self, place: &OwnedPlace) -> (Chunk, Option<Chunk>) {
        let holder = self.rest.range(..=place).next_back().map_or(&self.first, |(_, chunk)| chunk);
        (holder.clone(), self.after(place).map(|(_, chunk)| chunk.clone()))
    }

    fn after(&self, place: &OwnedPlace) -> Option<(&OwnedPlace, &Chunk)> {
        self.rest.range((Bound::Excluded(place), Bound::Unbounded)).next()
    }

    /// Returns how much memory that took.
    pub(super) fn insert(&mut self, row: &[u8], mut entries: &[Entry<'_>], encoded: &[u8]) -> u64 {
        if self.first.is_empty()
            && entries.len() <= MAX_CHUNK_ENTRIES
            && encoded.len() <= MAX_CHUNK_BYTES
        {
            self.first = encoded.into();
            self.shape = shape_of(entries);
            return encoded.len() as u64;
        }
        let (all, mut added) = (entries, 0);
        let before =
            if self.rest.is_empty() { Some(self.first.clone()) } else { self.newest.take() };
        let counted = before.as_ref().filter(|_| !self.rest.is_empty()).map_or(0, |it| it.len());
        while let Some(entry) = entries.first() {
            let place = entry.place().owned();
            let count = match self.after(&place) {
                Some((next, _)) => entries.partition_point(|entry| entry.place() < next.borrowed()),
                None => entries.len(),
            };
            added += self.merge(row, &place, &entries[..count]);
            entries = &entries[count..];
        }
        if !self.rest.is_empty() && self.shape != Shape::Mixed {
            self.shape = Shape::Puts;
            self.newest = before.and_then(|before| newest_of(row, &before, all));
            added += self.newest.as_ref().map_or(0, |it| it.len().saturating_sub(counted)) as u64;
        }
        added
    }

    /// Merges entries into the one chunk that they all fall in.
    fn merge(&mut self, row: &[u8], place: &OwnedPlace, new: &[Entry<'_>]) -> u64 {
        let holder =
            self.rest.range_mut(..=place).next_back().map_or(&mut self.first, |(_, chunk)| chunk);
        let old = std::mem::take(holder);
        let merged = merged(&old, new);

        let mut buffer = Vec::with_capacity(old.len() + 256);
        let mut pieces = pieces(&merged).map(|piece| {
            buffer.clear();
            chunk::encode(row, piece, &mut buffer);
            (&piece[0], Chunk::from(&buffer[..]))
        });
        *holder = pieces.next().map(|(_, chunk)| chunk).unwrap_or_default();
        let mut bytes = holder.len() as u64;
        for (first, chunk) in pieces {
            bytes += chunk.len() as u64 + CHUNK_OVERHEAD_BYTES;
            self.rest.insert(first.place().owned(), chunk);
        }
        self.shape = self.shape.max(shape_of(&merged));
        bytes.saturating_sub(old.len() as u64)
    }
}

fn merged<'a>(old: &'a [u8], new: &[Entry<'a>]) -> SmallVec<[Entry<'a>; MAX_CHUNK_ENTRIES + 8]> {
    let mut merged = SmallVec::new();
    let mut new = new.iter().copied().peekable();
    for entry in chunk::entries(old) {
        merged.extend(std::iter::from_fn(|| new.next_if(|new| new.place() < entry.place())));
        merged.push(entry);
    }
    merged.extend(new);
    merged
}

/// `None` if that is more than a chunk.
fn newest_of(row: &[u8], old: &[u8], new: &[Entry<'_>]) -> Option<Chunk> {
    let mut newest = merged(old, new);
    newest.dedup_by(|older, newer| same(older.qualifier, newer.qualifier));
    fits_chunk(&newest).then(|| {
        let mut buffer = Vec::with_capacity(old.len() + 256);
        chunk::encode(row, &newest, &mut buffer);
        buffer.into()
    })
}

fn shape_of(entries: &[Entry<'_>]) -> Shape {
    if entries.iter().any(|entry| entry.kind != CellKind::Put) {
        Shape::Mixed
    } else if entries.windows(2).any(|pair| same(pair[0].qualifier, pair[1].qualifier)) {
        Shape::Puts
    } else {
        Shape::Plain
    }
}

fn size(entry: &Entry<'_>) -> usize {
    entry.qualifier.len() + entry.value.len()
}

fn fits_chunk(entries: &[Entry<'_>]) -> bool {
    entries.len() <= MAX_CHUNK_ENTRIES && entries.iter().map(size).sum::<usize>() <= MAX_CHUNK_BYTES
}

fn pieces<'e, 'a>(mut entries: &'e [Entry<'a>]) -> impl Iterator<Item = &'e [Entry<'a>]> {
    let fits = fits_chunk(entries);
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let half = entries.iter().take(MAX_CHUNK_ENTRIES / 2).take_while(|entry| {
            bytes += size(entry);
            bytes <= MAX_CHUNK_BYTES / 2
        });
        let count = if fits { entries.len() } else { half.count() };
        entries.split_off(..count.max(1))
    })
}
