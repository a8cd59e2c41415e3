//! What a load or a query may use.

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use crate::{Error, Result};

/// What a load or a query may use.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Resources {
    /// How many threads work at once. By default, one a core.
    pub threads: usize,
    /// How much memory a load's sort, or a query's sorts, groups and joins, hold before they spill.
    /// By default, 384 MiB.
    pub sort_bytes: usize,
    /// If this is set, a query never spills, and fails once its sorts, groups and joins hold about
    /// this much.
    pub group_bytes: usize,
    /// Where sorts spill. By default, the system's folder for temporary files.
    pub spill_folder: PathBuf,
    /// On a cluster, how long others wait for a writer that has gone silent. By default, 10 seconds.
    pub lease: Duration,
    /// Once this is set, a query fails at its next batch of rows or test of a condition. So does a
    /// write to a folder, which then changes nothing.
    pub stop: Arc<AtomicBool>,
}

impl Resources {
    /// Fails once [`stop`](Self::stop) is set.
    #[inline]
    pub fn check_stop(&self) -> Result<()> {
        if self.stop.load(Ordering::Relaxed) { Err(Error::Stopped) } else { Ok(()) }
    }
}

impl Default for Resources {
    fn default() -> Self {
        // Asking takes some twenty system calls.
        static CORES: LazyLock<usize> =
            LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));
        Self {
            threads: *CORES,
            sort_bytes: 384 << 20,
            group_bytes: usize::MAX,
            spill_folder: std::env::temp_dir(),
            lease: Duration::from_secs(10),
            stop: Arc::default(),
        }
    }
}
