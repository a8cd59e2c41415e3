//! Finds a column by its name, however many there are.

use std::collections::HashMap;

use super::part::loose;

#[derive(Debug, Default)]
pub(crate) struct NameIndex {
    exact: HashMap<String, Vec<usize>>,
    loose: HashMap<String, Vec<usize>>,
}

impl NameIndex {
    pub(crate) fn add(&mut self, name: &str, column: usize) {
        self.exact.entry(name.to_owned()).or_default().push(column);
        self.loose.entry(loose(name)).or_default().push(column);
    }

    /// The columns called `name`, or else those that differ only in case, spacing or punctuation.
    pub(crate) fn all(&self, name: &str) -> &[usize] {
        self.exact.get(name).or_else(|| self.loose.get(&loose(name))).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn first(&self, name: &str) -> Option<usize> {
        self.all(name).first().copied()
    }
}
