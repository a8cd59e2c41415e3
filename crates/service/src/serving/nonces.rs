//! Makes a call that a client repeats take effect once.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use parking_lot::Mutex;
use rowhouse_model::{Error, ErrorKind};

/// The results of the calls that were applied, by the numbers that their clients gave them.
pub struct Nonces<V>(Mutex<State<V>>);

struct State<V> {
    applied: Recent<u128, V>,
    running: HashSet<u128>,
}

impl<V: Clone> Nonces<V> {
    /// Remembers at least `capacity`, or those of one period.
    pub fn new(capacity: usize, known: impl IntoIterator<Item = (u128, V)>) -> Self {
        let mut applied = Recent::new(capacity);
        known.into_iter().for_each(|(nonce, value)| applied.insert(nonce, value));
        Self(Mutex::new(State { applied, running: HashSet::new() }))
    }

    /// Calls `repeat` with what was kept of the nonce's call, or else `first`, which says what to
    /// keep if it was applied. No lock is held meanwhile: a repeat that overtakes is told to try again.
    pub fn once<T, E: From<Error>>(
        &self,
        nonce: Option<u128>,
        first: impl FnOnce() -> Result<(T, Option<V>), E>,
        repeat: impl FnOnce(V) -> Result<T, E>,
    ) -> Result<T, E> {
        let Some(nonce) = nonce else { return first().map(|(result, _)| result) };
        let mut state = self.0.lock();
        if let Some(kept) = state.applied.get(&nonce).cloned() {
            drop(state);
            return repeat(kept);
        }
        if !state.running.insert(nonce) {
            return Err(Error::new(
                ErrorKind::Busy,
                "the first try of this call is still under way: try again",
            )
            .into());
        }
        drop(state);
        let outcome = first();
        let mut state = self.0.lock();
        state.running.remove(&nonce);
        let (result, kept) = outcome?;
        kept.into_iter().for_each(|kept| state.applied.insert(nonce, kept));
        Ok(result)
    }

    /// Forgets those from before the last call of this.
    pub fn end_period(&self) {
        self.0.lock().applied.end_period();
    }
}

/// Remembers an entry for at least one period, or until `capacity` more have come.
pub(super) struct Recent<K, V> {
    newer: HashMap<K, V>,
    older: HashMap<K, V>,
    capacity: usize,
}

impl<K: Hash + Eq, V> Recent<K, V> {
    pub(super) fn new(capacity: usize) -> Self {
        Self { newer: HashMap::new(), older: HashMap::new(), capacity }
    }

    pub(super) fn get(&self, key: &K) -> Option<&V> {
        self.newer.get(key).or_else(|| self.older.get(key))
    }

    pub(super) fn insert(&mut self, key: K, value: V) {
        if self.newer.len() >= self.capacity {
            self.end_period();
        }
        self.newer.insert(key, value);
    }

    fn end_period(&mut self) {
        self.older = std::mem::take(&mut self.newer);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_call_holds_up_only_its_own_repeat() {
        let nonces = Nonces::new(10, []);
        let quick =
            |nonce| nonces.once(Some(nonce), || Ok::<_, Error>(("first", Some("kept"))), Ok);
        let slow = || {
            assert_eq!((quick(2), quick(1).unwrap_err().kind()), (Ok("first"), ErrorKind::Busy));
            Ok::<_, Error>(("first", Some("kept")))
        };
        assert_eq!(nonces.once(Some(1), slow, Ok), Ok("first"));
        assert_eq!(quick(1), Ok("kept"));
    }
}
