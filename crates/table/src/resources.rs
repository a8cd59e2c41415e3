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
    /// On a server, what the statement or job has of the memory that all share.
    #[doc(hidden)]
    pub allowance: Option<Arc<dyn Allowance>>,
}

/// What one statement or job has of a server.
pub trait Allowance: std::fmt::Debug + Send + Sync {
    /// Returns once the memory may be used. A wait for it ends when `stop` is set.
    fn hold(&self, demand: Demand, stop: &AtomicBool) -> rowhouse_model::Result<()>;

    /// Lets other threads go first, if this is long work and keyed calls are coming.
    fn give_way(&self);
}

/// The bytes that are about to be used in all for one purpose.
#[derive(Clone, Copy, Debug)]
pub enum Demand {
    /// By operators and sorts, which keep to [`Resources::sort_bytes`].
    Work(usize),
    /// By what cannot spill, and is kept until the statement or job ends.
    Rows(usize),
    /// By a transaction, until it ends.
    Changes(usize),
}

impl Resources {
    /// Fails once [`stop`](Self::stop) is set.
    #[inline]
    pub fn check_stop(&self) -> Result<()> {
        self.give_way();
        if self.stop.load(Ordering::Relaxed) { Err(Error::Stopped) } else { Ok(()) }
    }

    /// Comes before memory is used. On a server it may wait, or fail.
    #[doc(hidden)]
    #[inline]
    pub fn hold(&self, demand: Demand) -> Result<()> {
        let held = self.allowance.as_ref().map_or(Ok(()), |it| it.hold(demand, &self.stop));
        held.or_else(|error| self.check_stop().and(Err(error.into())))
    }

    /// Long work calls this every few dozen microseconds.
    #[doc(hidden)]
    #[inline]
    pub fn give_way(&self) {
        self.allowance.iter().for_each(|allowance| allowance.give_way());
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
            allowance: None,
        }
    }
}
