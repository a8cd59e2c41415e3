//! Counts the files and blocks that a read takes.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use rowhouse_model::ReadStats;
use smallvec::SmallVec;

use super::FileId;

/// A block counts once however often a scan resumes in it.
#[derive(Default)]
pub(crate) struct Tally {
    files: Cell<u64>,
    blocks: Cell<u64>,
    last_blocks: RefCell<SmallVec<[(FileId, usize); 4]>>,
    /// The files that this scan and its forks have counted.
    shared: Option<Arc<Mutex<HashSet<FileId>>>>,
}

impl Tally {
    pub(crate) fn for_scan() -> Self {
        Self { shared: Some(Arc::default()), ..Self::default() }
    }

    pub(crate) fn fork(&self) -> Self {
        Self { shared: self.shared.clone(), ..Self::default() }
    }

    pub(super) fn note(&self, file: FileId, block: usize) {
        let mut last_blocks = self.last_blocks.borrow_mut();
        match last_blocks.iter_mut().rfind(|(id, _)| *id == file) {
            Some((_, last)) if *last == block => return,
            Some((_, last)) => *last = block,
            None => {
                last_blocks.push((file, block));
                let is_new = self.shared.as_ref().is_none_or(|files| files.lock().insert(file));
                self.files.update(|files| files + u64::from(is_new));
            }
        }
        self.blocks.update(|blocks| blocks + 1);
    }

    pub(crate) fn added_to(&self, mut stats: ReadStats) -> ReadStats {
        stats.files_read += self.files.get();
        stats.blocks_read += self.blocks.get();
        stats
    }
}
