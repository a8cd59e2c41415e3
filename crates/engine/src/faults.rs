//! The damage that is met while a folder is read.

use rowhouse_model::{Error, Result};

/// The damage that is met while a folder is read.
#[derive(Default)]
pub(crate) struct Faults {
    /// Whether to go on past damage that has cost data.
    pub(crate) are_tolerated: bool,
    /// With the name of the file.
    pub(crate) found: Vec<(String, Error)>,
}

impl Faults {
    pub(crate) fn tolerated() -> Self {
        Self { are_tolerated: true, ..Self::default() }
    }

    /// Notes damage that no answer depends on.
    pub(crate) fn note_harmless(&mut self, name: &str, error: Error) {
        self.found.push((name.to_owned(), error));
    }

    /// Notes damage that has cost data, or fails with it.
    pub(crate) fn note_loss(&mut self, name: &str, error: Error) -> Result<()> {
        if !self.are_tolerated {
            return Err(error);
        }
        self.note_harmless(name, error);
        Ok(())
    }
}
