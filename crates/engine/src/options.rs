//! How a database is opened.

use std::sync::Arc;

use easy_ext::ext;
use rowhouse_model::FamilySettings;

use crate::env::{Clock, SystemClock};

/// Where an ordinary write has got when it is acknowledged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SyncMode {
    /// To the disk. It survives a power cut.
    #[default]
    Disk,
    /// To the operating system. It survives a killed process.
    Os,
}

/// Settings for one opening of a database. None of them is stored.
#[derive(Clone, Debug)]
pub struct Options {
    pub(crate) sync: SyncMode,
    pub(crate) read_only: bool,
    pub(crate) despite_damage: bool,
    pub(crate) background: bool,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) sizes: Sizes,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Sizes {
    pub(crate) cache_bytes: u64,
    /// For all memtables together.
    pub(crate) memtables_bytes: u64,
    /// For one memtable, unless its table says otherwise.
    pub(crate) flush_bytes: u64,
    /// The log is cut back when it is longer.
    pub(crate) log_bytes: u64,
    pub(crate) file_bytes: u64,
    /// Unless the table says otherwise.
    pub(crate) region_bytes: u64,
    block_divisor: u32,
}

impl Sizes {
    /// A block holds about four times the cells of an HBase block of its size, so HBase's default
    /// `BLOCKSIZE` of 64 KiB gives 16.
    pub(crate) fn block_bytes(&self, family: &FamilySettings) -> usize {
        (family.block_bytes / self.block_divisor).max(16) as usize
    }
}

impl Default for Options {
    fn default() -> Self {
        let sizes = Sizes {
            cache_bytes: 256 << 20,
            memtables_bytes: 256 << 20,
            flush_bytes: 128 << 20,
            log_bytes: 512 << 20,
            file_bytes: 64 << 20,
            region_bytes: 10 << 30,
            block_divisor: 4,
        };
        Self {
            sync: SyncMode::Disk,
            read_only: false,
            despite_damage: false,
            background: true,
            clock: Arc::new(SystemClock),
            sizes,
        }
    }
}

impl Options {
    /// Sets when writes are acknowledged. By default, once they are on the disk.
    #[must_use]
    pub fn with_sync(mut self, sync: SyncMode) -> Self {
        self.sync = sync;
        self
    }

    /// Sets the budget for the block cache and the memtables together. By default, 512 MiB.
    #[must_use]
    pub fn with_memory(mut self, bytes: u64) -> Self {
        self.sizes.memtables_bytes = (bytes / 2).clamp(1 << 20, 1 << 30);
        self.sizes.cache_bytes = bytes.saturating_sub(self.sizes.memtables_bytes);
        self
    }

    /// Refuses every change, and shares the folder with other readers.
    #[must_use]
    pub fn read_only(mut self) -> Self {
        self.read_only = true;
        self
    }

    /// Like [`read_only`](Self::read_only), and opens a folder even if files are missing or writes in
    /// its log are damaged. Reads may then lack those writes.
    #[must_use]
    pub fn despite_damage(mut self) -> Self {
        self.despite_damage = true;
        self.read_only()
    }
}

/// For Rowhouse's own crates.
#[ext(OptionsExt)]
pub impl Options {
    /// Sets the size at which regions split, in tables with no `MAX_FILESIZE`. By default, 10 GiB.
    fn with_region_bytes(mut self, bytes: u64) -> Self {
        self.sizes.region_bytes = bytes;
        self
    }

    /// Sets the clock. By default, the system's.
    fn with_clock(mut self, clock: Arc<impl Clock + 'static>) -> Self {
        self.clock = clock;
        self
    }

    /// Starts no threads. Maintenance then runs in the write that fills a memtable, and in
    /// [`Engine::run_maintenance`](crate::Engine::run_maintenance), so the same calls give the same files.
    fn without_threads(mut self) -> Self {
        self.background = false;
        self
    }

    /// Makes blocks, memtables and files so small that a test of a few rows takes every path.
    fn tiny(mut self) -> Self {
        self.sizes = Sizes {
            cache_bytes: 64 << 10,
            memtables_bytes: 64 << 10,
            flush_bytes: 4 << 10,
            log_bytes: 16 << 10,
            file_bytes: 1 << 10,
            block_divisor: 512,
            ..self.sizes
        };
        self
    }
}
