//! Counts of the values of one kind, with examples for messages.

use crate::Place;

/// The most different words that are kept of a column.
pub(super) const WORDS_KEPT: usize = 5;
const EXAMPLE_CHARS: usize = 80;

#[derive(Clone)]
pub(super) struct Example {
    pub place: Place,
    pub text: String,
}

impl Example {
    fn new(text: &str, place: Place) -> Self {
        Self { place, text: text.chars().take(EXAMPLE_CHARS).collect() }
    }
}

/// How many values are of some kind, and the first of them.
#[derive(Clone, Default)]
pub(super) struct Cases {
    pub count: u64,
    pub first: Option<Box<Example>>,
}

impl Cases {
    #[inline]
    pub(super) fn note(&mut self, text: &str, place: Place) {
        self.count += 1;
        // A thread meets its records in the order of the input.
        self.first.get_or_insert_with(|| Box::new(Example::new(text, place)));
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.count += other.count;
        let examples = self.first.take().into_iter().chain(other.first.clone());
        self.first = examples.min_by_key(|example| example.place);
    }
}

/// How many values are words, and the first few different ones.
#[derive(Clone, Default)]
pub(super) struct Words {
    pub count: u64,
    pub examples: Vec<Example>,
}

impl Words {
    pub(super) fn note(&mut self, text: &str, place: Place) {
        self.count += 1;
        if self.has_room_for(text) {
            self.examples.push(Example::new(text, place));
        }
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.count += other.count;
        let mut all = std::mem::take(&mut self.examples);
        all.extend_from_slice(&other.examples);
        all.sort_by_key(|example| example.place);
        for example in all {
            if self.has_room_for(&example.text) {
                self.examples.push(example);
            }
        }
    }

    fn has_room_for(&self, text: &str) -> bool {
        self.examples.len() < WORDS_KEPT && self.examples.iter().all(|known| known.text != text)
    }
}
