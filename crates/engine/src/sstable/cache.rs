//! The memory that data files are read into. Their three parts share one budget.
//!
//! A Bloom filter stays from its first use until its file goes, because every get asks one in each
//! run. Filters may take half of the budget; one that does not fit is not read, and gets cost more.
//! Indexes come and go in what the filters leave of three quarters. Blocks have all the rest.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use rowhouse_model::Result;

use super::FileId;
use super::block::Block;
use super::bloom::Bloom;
use super::index::Index;
use crate::counter::Counter;

/// A file, and the number of a block in it.
type BlockKey = (FileId, usize);

pub(super) type SharedIndex = Arc<Charged<Index>>;

pub(crate) struct FileCache {
    indexes: Cache<FileId, SharedIndex, Weight>,
    budget: Arc<Budget>,
    pub(crate) hits: Counter,
    pub(crate) misses: Counter,
}

/// The blocks, and the charges that they make room for.
struct Budget {
    bytes: AtomicU64,
    blocks: Cache<BlockKey, Arc<Block>, Weight>,
    charged_bytes: Mutex<u64>,
    /// The filters' part of that.
    filter_bytes: AtomicU64,
}

/// Counts against the budget until it is dropped, which for an evicted index is when its last
/// reader lets go.
pub(super) struct Charged<T> {
    part: T,
    budget: Arc<Budget>,
    bytes: u64,
    is_filter: bool,
}

#[derive(Clone)]
struct Weight;

impl Weighter<BlockKey, Arc<Block>> for Weight {
    fn weight(&self, _: &BlockKey, block: &Arc<Block>) -> u64 {
        block.weight() as u64
    }
}

impl Weighter<FileId, SharedIndex> for Weight {
    fn weight(&self, _: &FileId, index: &SharedIndex) -> u64 {
        index.bytes
    }
}

impl FileCache {
    pub(super) fn new(bytes: u64) -> Self {
        // A cache makes a shard for every 32 items that it expects, and keeps nothing larger than one.
        let expected = |item_bytes: u64| (bytes / item_bytes).max(32) as usize;
        let blocks = Cache::with_weighter(expected(16 << 10), bytes, Weight);
        Self {
            indexes: Cache::with_weighter(expected(2 << 20), bytes, Weight),
            budget: Arc::new(Budget {
                bytes: bytes.into(),
                blocks,
                charged_bytes: Mutex::new(0),
                filter_bytes: AtomicU64::new(0),
            }),
            hits: Counter::default(),
            misses: Counter::default(),
        }
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.budget.blocks.weight() + *self.budget.charged_bytes.lock()
    }

    /// To shrink, it drops all its blocks. Any that stayed would keep the allocator's pages from others.
    pub(crate) fn resize(&self, bytes: u64) {
        if self.budget.bytes.swap(bytes, Ordering::Relaxed) > bytes && self.bytes() > bytes {
            self.budget.blocks.clear();
        }
        self.fit_indexes();
        self.budget.recharge(|charged| charged);
    }

    /// A use that is not `counted` does not help the block to stay.
    #[inline]
    pub(super) fn block(&self, key: BlockKey, counted: bool) -> Option<Arc<Block>> {
        let blocks = &self.budget.blocks;
        let block = if counted { blocks.get(&key) } else { blocks.peek(&key) };
        if block.is_some() { &self.hits } else { &self.misses }.add(1);
        block
    }

    pub(super) fn add_block(&self, key: BlockKey, block: Arc<Block>) {
        self.budget.blocks.insert(key, block);
    }

    /// Of the threads that miss at once, one reads.
    #[inline]
    pub(super) fn index(
        &self,
        file: FileId,
        read: impl FnOnce() -> Result<Index>,
    ) -> Result<SharedIndex> {
        self.indexes.get_or_insert_with(&file, || {
            let index = read()?;
            self.fit_indexes();
            Ok(Arc::new(self.charge(index.weight(), false, index)))
        })
    }

    /// A filter must leave as much room as it takes, so that those of new and small files, which
    /// spare gets the most, still fit.
    pub(super) fn has_room_for_filter(&self, bytes: u64) -> bool {
        self.budget.filter_bytes.load(Ordering::Relaxed) + 2 * bytes <= self.budget.bytes() / 2
    }

    pub(super) fn add_filter(&self, filter: Bloom, bytes: u64) -> Charged<Bloom> {
        self.budget.filter_bytes.fetch_add(bytes, Ordering::Relaxed);
        self.fit_indexes();
        self.charge(bytes, true, filter)
    }

    pub(super) fn forget(&self, file: FileId, blocks: usize) {
        self.indexes.remove(&file);
        (0..blocks).for_each(|block| drop(self.budget.blocks.remove(&(file, block))));
    }

    fn fit_indexes(&self) {
        let filter_bytes = self.budget.filter_bytes.load(Ordering::Relaxed);
        self.indexes.set_capacity((self.budget.bytes() / 4 * 3).saturating_sub(filter_bytes));
    }

    fn charge<T>(&self, bytes: u64, is_filter: bool, part: T) -> Charged<T> {
        self.budget.recharge(|charged| charged + bytes);
        Charged { part, budget: self.budget.clone(), bytes, is_filter }
    }
}

impl Budget {
    fn bytes(&self) -> u64 {
        self.bytes.load(Ordering::Relaxed)
    }
    fn recharge(&self, change: impl FnOnce(u64) -> u64) {
        let mut charged = self.charged_bytes.lock();
        *charged = change(*charged);
        self.blocks.set_capacity(self.bytes().saturating_sub(*charged).max(self.bytes() / 4));
    }
}

impl<T> Deref for Charged<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.part
    }
}

impl<T> Drop for Charged<T> {
    fn drop(&mut self) {
        if self.is_filter {
            self.budget.filter_bytes.fetch_sub(self.bytes, Ordering::Relaxed);
        }
        self.budget.recharge(|charged| charged - self.bytes);
    }
}
