//! What was asked of a table and when, and what a read may therefore find.
//!
//! Each record is a regular register: a read finds the value of the last write that was
//! acknowledged before it began, or of one that was under way or whose outcome is unknown.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

/// A record's `user` and `n`.
pub(super) type Key = (String, u32);

/// From the call to its answer, on the history's clock.
pub(super) type Span = Range<u64>;

#[derive(Clone, Debug)]
pub(super) enum Effect {
    /// `None` deletes the record.
    Set(Key, Option<String>),
    Clear,
    /// Brings back what a snapshot saw in that span.
    Restore(Span),
}

#[derive(Debug)]
struct Write {
    effect: Effect,
    /// It has no end if its outcome is unknown.
    span: Span,
}

struct Read {
    by: String,
    /// `None` is the whole table.
    only: Option<Key>,
    found: BTreeMap<Key, String>,
    span: Span,
}

#[derive(Default)]
pub(super) struct History {
    clock: AtomicU64,
    writes: Mutex<Vec<Write>>,
    reads: Mutex<Vec<Read>>,
}

impl History {
    pub(super) fn now(&self) -> u64 {
        self.clock.fetch_add(1, Ordering::SeqCst)
    }

    pub(super) fn acknowledged(&self, start: u64, effect: Effect) {
        let span = start..self.now();
        self.writes.lock().unwrap().push(Write { effect, span });
    }

    pub(super) fn unknown(&self, start: u64, effect: Effect) {
        self.writes.lock().unwrap().push(Write { effect, span: start..u64::MAX });
    }

    pub(super) fn read(
        &self,
        by: &str,
        start: u64,
        only: Option<Key>,
        found: BTreeMap<Key, String>,
    ) {
        let span = start..self.now();
        self.reads.lock().unwrap().push(Read { by: by.to_owned(), only, found, span });
    }

    /// Panics at a read that no order of the writes explains. Returns the numbers of writes and reads.
    pub(super) fn check(&self) -> (usize, usize) {
        let writes = self.writes.lock().unwrap();
        let reads = self.reads.lock().unwrap();
        let mut of_table = Vec::new();
        let mut by_key: BTreeMap<&Key, Vec<&Write>> = BTreeMap::new();
        for write in writes.iter() {
            match &write.effect {
                Effect::Set(key, _) => by_key.entry(key).or_default().push(write),
                _ => of_table.push(write),
            }
        }
        by_key.values_mut().for_each(|own| own.extend(&of_table));
        for read in reads.iter() {
            let keys: Vec<&Key> = match &read.only {
                Some(key) => vec![key],
                None => by_key.keys().copied().chain(read.found.keys()).collect(),
            };
            for key in keys {
                let writes = by_key.get(key).unwrap_or(&of_table);
                let found = read.found.get(key);
                assert!(
                    possible(writes, &read.span).contains(&found),
                    "{} found {found:?} for {key:?} in {:?}, after {writes:?}",
                    read.by,
                    read.span
                );
            }
        }
        (writes.len(), reads.len())
    }
}

/// The values that a record may have had in a span, given all writes to it.
fn possible<'a>(writes: &[&'a Write], span: &Span) -> BTreeSet<Option<&'a String>> {
    let earlier = writes.iter().filter(|write| write.span.end < span.start);
    let Some(last_start) = earlier.map(|write| write.span.start).max() else {
        return values(writes, 0..span.end).chain([None]).collect();
    };
    values(writes, last_start..span.end).collect()
}

/// Those of the writes that overlap a span.
fn values<'a>(writes: &[&'a Write], span: Span) -> impl Iterator<Item = Option<&'a String>> {
    let overlaps =
        move |write: &&&Write| write.span.start < span.end && write.span.end > span.start;
    writes.iter().filter(overlaps).flat_map(|write| match &write.effect {
        Effect::Set(_, value) => BTreeSet::from([value.as_ref()]),
        Effect::Clear => BTreeSet::from([None]),
        Effect::Restore(snapshot) => possible(writes, snapshot),
    })
}
