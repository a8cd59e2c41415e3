//! Keeping a database safe: backing it up, finding damage, and saving what damage has left.

mod backup;
mod salvage;
mod verify;

pub use backup::Copied;
pub(crate) use backup::MARKER as BACKUP_MARKER;
use rowhouse_model::{Error, Result};
pub use verify::Verified;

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
    pub(crate) fn survive(&mut self, name: &str, error: Error) {
        self.found.push((name.to_owned(), error));
    }

    /// Notes damage that has cost data, or fails with it.
    pub(crate) fn suffer(&mut self, name: &str, error: Error) -> Result<()> {
        if !self.are_tolerated {
            return Err(error);
        }
        self.survive(name, error);
        Ok(())
    }
}
