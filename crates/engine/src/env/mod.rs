//! The world outside the engine: files, time and randomness.
//!
//! The engine assumes of a disk only that what `sync` has returned for is kept, and that `rename`
//! is atomic. After a power cut, any part of the rest may be there or not.

mod clock;
mod disk;
mod memory;
mod patience;

use std::fmt::Debug;
use std::io;
use std::sync::Arc;

pub use clock::{Clock, ManualClock};
pub(crate) use clock::{SystemClock, random_seed};
pub(crate) use disk::DiskFolder;
pub use memory::MemoryFolder;
pub use patience::unless_cold;
use rowhouse_model::{Error, ErrorExt, ErrorKind, Result};

/// One folder of files.
pub trait Folder: Debug + Send + Sync {
    /// Takes the folder's lock until the guard is dropped, or fails with
    /// [`WouldBlock`](io::ErrorKind::WouldBlock). Any number may hold it `shared`.
    fn lock(&self, shared: bool) -> io::Result<Box<dyn Send + Sync>>;

    /// The names of the files.
    fn list(&self) -> io::Result<Vec<String>>;

    /// Makes an empty file, in place of any of that name.
    fn create(&self, name: &str) -> io::Result<Box<dyn WriteFile>>;

    /// Opens a file for reading.
    fn open(&self, name: &str) -> io::Result<Arc<dyn ReadFile>>;

    /// Gives a file a new name, in place of any of that name.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;

    /// Removes a file.
    fn remove(&self, name: &str) -> io::Result<()>;

    /// Makes the files' names durable.
    fn sync(&self) -> io::Result<()>;

    /// How messages should name a file, or with an empty name the folder.
    fn path(&self, name: &str) -> String;
}

/// A file that grows at its end.
pub trait WriteFile: Send {
    /// Hands bytes to the operating system. After a failure, the next call starts where that one did.
    fn append(&mut self, bytes: &[u8]) -> io::Result<()>;

    /// Makes the file's contents durable.
    fn sync(&mut self) -> io::Result<()>;

    /// May fill the file with zeros up to this length, which later appends overwrite. A sync then need
    /// not record a new length, and takes half as long. The zeros go when the handle is dropped.
    fn pad_to(&mut self, _length: u64) {}
}

/// A file that many threads read.
pub trait ReadFile: Send + Sync {
    /// The file's length.
    fn size(&self) -> io::Result<u64>;

    /// Fills `buffer` from `offset` on.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// The same, but it may fail with [`WouldBlock`](io::ErrorKind::WouldBlock) rather than wait for the disk.
    fn read_cached(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.read_at(offset, buffer)
    }

    /// Makes durable what an earlier process wrote to the file.
    fn sync(&self) -> io::Result<()>;
}

/// The same on every Unix.
const EIO: i32 = 5;

pub(crate) fn is_bad_sector(error: &io::Error) -> bool {
    error.raw_os_error() == Some(EIO)
}

impl dyn Folder {
    pub(crate) fn locked(&self, shared: bool) -> Result<Box<dyn Send + Sync>> {
        self.lock(shared).map_err(|error| match error.kind() {
            io::ErrorKind::WouldBlock => {
                let message =
                    format!("{} is in use by another process, or by an engine or a scan of this one: end that first", self.path(""));
                Error::new(ErrorKind::Locked, message)
            }
            _ => self.failed("open", "", &error),
        })
    }

    pub(crate) fn names(&self) -> Result<Vec<String>> {
        self.list().map_err(|error| self.failed("list", "", &error))
    }

    pub(crate) fn delete(&self, name: &str) -> Result<()> {
        self.remove(name).map_err(|error| self.failed("remove", name, &error))
    }

    pub(crate) fn sync_names(&self) -> Result<()> {
        self.sync().map_err(|error| self.failed("sync", "", &error))
    }

    pub(crate) fn read_all(&self, name: &str) -> Result<Vec<u8>> {
        let read = || {
            let file = self.open(name)?;
            let mut bytes = vec![0; file.size()? as usize];
            file.read_at(0, &mut bytes).map(|()| bytes)
        };
        read().map_err(|error| self.failed("read", name, &error))
    }

    /// Pages that the disk cannot read become zeros.
    pub(crate) fn read_around_bad_sectors(&self, name: &str) -> Result<Vec<u8>> {
        const PAGE_BYTES: usize = 4096;
        let read = || {
            let file = self.open(name)?;
            let mut bytes = vec![0; file.size()? as usize];
            for (offset, page) in (0..).step_by(PAGE_BYTES).zip(bytes.chunks_mut(PAGE_BYTES)) {
                match file.read_at(offset, page) {
                    Err(error) if is_bad_sector(&error) => page.fill(0),
                    read => read?,
                }
            }
            Ok(bytes)
        };
        read().map_err(|error| self.failed("read", name, &error))
    }

    /// Copies a file, if it is there, to its name with `.damaged` after it, and returns its bytes.
    pub(crate) fn set_aside(&self, name: &str) -> Result<Vec<u8>> {
        if !self.names()?.iter().any(|present| present == name) {
            return Ok(Vec::new());
        }
        let bytes = self.read_around_bad_sectors(name)?;
        let copy = format!("{name}.damaged");
        let write = || {
            let mut file = self.create(&copy)?;
            file.append(&bytes).and_then(|()| file.sync())
        };
        write().map_err(|error| self.failed("write", &copy, &error)).map(|()| bytes)
    }

    /// The error for a call that the operating system refused.
    pub(crate) fn failed(&self, verb: &str, name: &str, error: &io::Error) -> Error {
        Error::new(ErrorKind::Io, format!("cannot {verb} {}: {error}", self.path(name)))
    }

    /// The error for a file that a later version wrote, which no salvage may take for damage.
    pub(crate) fn too_new(&self, name: &str, version: u64) -> Error {
        let path = self.path(name);
        let message =
            format!("{path} is in format {version}, which is too new: use a newer Rowhouse");
        Error::new(ErrorKind::Unsupported, message)
    }

    /// The error for bytes that cannot be right.
    pub(crate) fn damaged(&self, name: &str, what: impl std::fmt::Display) -> Error {
        Error::new(ErrorKind::Corrupt, format!("{} is damaged: {what}", self.path(name)))
            .with_remedy("Restore a backup, or save the rest with `rowhouse verify --salvage`")
    }
}
