//! The settings of a load.

use std::path::PathBuf;
use std::sync::Arc;

use rowhouse_table::{Consent, Duplicates, Progress};

/// How a load treats its input.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct LoadOptions {
    /// What to do with records that have the same identity.
    pub duplicates: Duplicates,
    /// Where bad records go, as CSV with their reasons. Without this the first one fails the load.
    pub rejects: Option<PathBuf>,
    /// Whether a change of the design may delete records, versions or copies. A load has no dry run.
    pub consent: Consent,
    /// Is told of the progress, by any thread.
    pub watch: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
}

impl std::fmt::Debug for LoadOptions {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("LoadOptions")
            .field("duplicates", &self.duplicates)
            .field("rejects", &self.rejects)
            .finish_non_exhaustive()
    }
}
