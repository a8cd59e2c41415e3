//! A map that forgets, in bounded memory.

use std::collections::HashMap;
use std::hash::Hash;

/// Remembers an entry for at least one period, or until `capacity` more have come.
pub(crate) struct Recent<K, V> {
    newer: HashMap<K, V>,
    older: HashMap<K, V>,
    capacity: usize,
}

impl<K: Hash + Eq, V> Recent<K, V> {
    pub(crate) fn new(capacity: usize) -> Self {
        Self { newer: HashMap::new(), older: HashMap::new(), capacity }
    }

    pub(crate) fn get(&self, key: &K) -> Option<&V> {
        self.newer.get(key).or_else(|| self.older.get(key))
    }

    pub(crate) fn insert(&mut self, key: K, value: V) {
        if self.newer.len() >= self.capacity {
            self.end_period();
        }
        self.newer.insert(key, value);
    }

    pub(crate) fn end_period(&mut self) {
        self.older = std::mem::take(&mut self.newer);
    }
}
