//! What stands between the engine and its folder in memory: one refused call, and planted bugs.

use std::io;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};

use rowhouse_engine::env::{Folder, MemoryFolder, ReadFile, WriteFile};

/// A mistake that the engine might make. The disk drops a call or its error, which comes to the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bug {
    /// The files whose names end so are never synced.
    NoFileSync(&'static str),
    /// The folder is not synced after such a file has got its name.
    NoFolderSync(&'static str),
    /// A failed sync passes for a good one.
    SyncErrorIgnored,
    /// So does a write to a full disk.
    WriteErrorIgnored,
    /// A file is removed before another takes its name.
    RemoveBeforeRename,
}

#[derive(Debug)]
pub(crate) struct Disk {
    pub(crate) folder: MemoryFolder,
    bug: Option<Bug>,
    /// Counts down to the one call on the folder that fails, and is negative after it.
    calls_left: AtomicI64,
    last_named: Mutex<String>,
}

impl Disk {
    pub(crate) fn new(folder: MemoryFolder, bug: Option<Bug>) -> Arc<Self> {
        Arc::new(Self { folder, bug, calls_left: i64::MAX.into(), last_named: Mutex::default() })
    }

    /// Lets this many more creations, renames, removals and syncs of the folder work, and not the next.
    pub(crate) fn refuse_after(&self, calls: u64) {
        if !self.has_refused() {
            self.calls_left.store(calls as i64, Ordering::SeqCst);
        }
    }

    pub(crate) fn has_refused(&self) -> bool {
        self.calls_left.load(Ordering::SeqCst) < 0
    }

    fn spend(&self, naming: &str) -> io::Result<()> {
        naming.clone_into(&mut self.last_named.lock().unwrap());
        match self.calls_left.fetch_sub(1, Ordering::SeqCst) {
            0 => Err(io::Error::other("the disk refused the call")),
            _ => Ok(()),
        }
    }
}

impl Folder for Disk {
    fn lock(&self, shared: bool) -> io::Result<Box<dyn Send + Sync>> {
        self.folder.lock(shared)
    }

    fn list(&self) -> io::Result<Vec<String>> {
        self.folder.list()
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn WriteFile>> {
        self.spend(name)?;
        let bug = self.bug.filter(|bug| !matches!(bug, Bug::NoFileSync(of) if !name.ends_with(of)));
        Ok(Box::new(Written { file: self.folder.create(name)?, bug, folder: self.folder.clone() }))
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn ReadFile>> {
        self.folder.open(name)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.spend(to)?;
        if self.bug == Some(Bug::RemoveBeforeRename) {
            drop(self.folder.remove(to));
        }
        self.folder.rename(from, to)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.spend("").and_then(|()| self.folder.remove(name))
    }

    fn sync(&self) -> io::Result<()> {
        match self.bug {
            Some(Bug::NoFolderSync(of)) if self.last_named.lock().unwrap().ends_with(of) => Ok(()),
            _ => self.spend("").and_then(|()| self.folder.sync()),
        }
    }

    fn path(&self, name: &str) -> String {
        self.folder.path(name)
    }
}

struct Written {
    file: Box<dyn WriteFile>,
    bug: Option<Bug>,
    folder: MemoryFolder,
}

impl Written {
    /// A machine without power does not go on, whatever it ignores.
    fn ignoring(&self, bug: Bug, outcome: io::Result<()>) -> io::Result<()> {
        if self.bug == Some(bug) && !self.folder.has_lost_power() { Ok(()) } else { outcome }
    }
}

impl WriteFile for Written {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let outcome = self.file.append(bytes);
        self.ignoring(Bug::WriteErrorIgnored, outcome)
    }

    fn sync(&mut self) -> io::Result<()> {
        if matches!(self.bug, Some(Bug::NoFileSync(_))) {
            return Ok(());
        }
        let outcome = self.file.sync();
        self.ignoring(Bug::SyncErrorIgnored, outcome)
    }
}
