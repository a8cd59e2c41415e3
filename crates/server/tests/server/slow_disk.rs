//! A disk on which flushes and reads can be held up.

use std::io;
use std::sync::{Arc, RwLock};

use rowhouse_engine::env::{Folder, MemoryFolder, ReadFile, WriteFile};

#[derive(Debug, Default)]
pub(crate) struct SlowDisk {
    folder: MemoryFolder,
    /// No data file is made or read while this is locked for writing.
    pub(crate) gate: Arc<RwLock<()>>,
}

/// One of which the system has cached nothing.
struct ColdFile(Arc<dyn ReadFile>, Arc<RwLock<()>>);

impl ReadFile for ColdFile {
    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let _open = self.1.read();
        self.0.read_at(offset, buffer)
    }

    fn read_cached(&self, _: u64, _: &mut [u8]) -> io::Result<()> {
        Err(io::ErrorKind::WouldBlock.into())
    }

    fn sync(&self) -> io::Result<()> {
        self.0.sync()
    }
}

impl Folder for SlowDisk {
    fn create(&self, name: &str) -> io::Result<Box<dyn WriteFile>> {
        let _open = name.ends_with(".data").then(|| self.gate.read());
        self.folder.create(name)
    }

    fn lock(&self, shared: bool) -> io::Result<Box<dyn Send + Sync>> {
        self.folder.lock(shared)
    }

    fn list(&self) -> io::Result<Vec<String>> {
        self.folder.list()
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn ReadFile>> {
        let file = self.folder.open(name)?;
        Ok(if name.ends_with(".data") { Arc::new(ColdFile(file, self.gate.clone())) } else { file })
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.folder.rename(from, to)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.folder.remove(name)
    }

    fn sync(&self) -> io::Result<()> {
        self.folder.sync()
    }

    fn path(&self, name: &str) -> String {
        self.folder.path(name)
    }
}
