//! A folder on the operating system's file system.
#![expect(clippy::disallowed_types, clippy::disallowed_methods, reason = "this is their one home")]

use std::fs::{DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use super::{Folder, ReadFile, WriteFile};

#[derive(Debug)]
pub(crate) struct DiskFolder {
    path: PathBuf,
    /// Kept open, so that a sync cannot fail for want of a descriptor.
    handle: OnceLock<File>,
}

impl DiskFolder {
    pub(crate) fn at(path: &Path) -> Self {
        Self { path: path.to_owned(), handle: OnceLock::new() }
    }

    fn handle(&self) -> io::Result<&File> {
        match self.handle.get() {
            Some(handle) => Ok(handle),
            None => File::open(&self.path).map(|handle| self.handle.get_or_init(|| handle)),
        }
    }

    /// Makes the folder if it is not there, durably and for its owner alone.
    pub(crate) fn made(path: &Path) -> rowhouse_model::Result<Arc<dyn Folder>> {
        let folder = Self::at(path);
        let made = folder.make();
        let folder: Arc<dyn Folder> = Arc::new(folder);
        made.map_err(|error| folder.failed("make the folder", "", &error)).map(|()| folder)
    }

    fn make(&self) -> io::Result<()> {
        let path = std::path::absolute(&self.path)?;
        let missing: Vec<&Path> = path.ancestors().take_while(|path| !path.exists()).collect();
        DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
        let mut parents = missing.iter().filter_map(|path| path.parent());
        parents.try_for_each(|parent| File::open(parent)?.sync_all())
    }
}

impl Folder for DiskFolder {
    fn lock(&self, shared: bool) -> io::Result<Box<dyn Send + Sync>> {
        // The folder itself is locked, so a reader writes nothing and no lock file can go astray.
        let folder = self.handle().and_then(|_| File::open(&self.path))?;
        if shared { folder.try_lock_shared() } else { folder.try_lock() }?;
        Ok(Box::new(folder))
    }

    fn list(&self) -> io::Result<Vec<String>> {
        let entries = fs::read_dir(&self.path)?;
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn WriteFile>> {
        let path = self.path.join(name);
        let file =
            File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?;
        Ok(Box::new(Appender { file, length: 0, padded: 0 }))
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn ReadFile>> {
        Ok(Arc::new(File::open(self.path.join(name))?))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path.join(from), self.path.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.path.join(name))
    }

    fn sync(&self) -> io::Result<()> {
        self.handle()?.sync_all()
    }

    fn path(&self, name: &str) -> String {
        if name.is_empty() { self.path.clone() } else { self.path.join(name) }.display().to_string()
    }
}

struct Appender {
    file: File,
    length: u64,
    padded: u64,
}

impl WriteFile for Appender {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all_at(bytes, self.length).map(|()| self.length += bytes.len() as u64)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.file.sync_data()
    }

    fn pad_to(&mut self, length: u64) {
        let start = self.padded.max(self.length);
        if start < length {
            // On a full disk the appends will say so.
            drop(self.file.write_all_at(&vec![0; (length - start) as usize], start));
            self.padded = length;
        }
    }
}

impl Drop for Appender {
    fn drop(&mut self) {
        if self.padded > self.length {
            // Readers take the zeros for nothing.
            drop(self.file.set_len(self.length));
        }
    }
}

impl ReadFile for File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.read_exact_at(buffer, offset)
    }

    #[cfg(target_os = "linux")]
    fn read_cached(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        use rustix::io::{Errno, ReadWriteFlags, preadv2};
        match preadv2(self, &mut [io::IoSliceMut::new(buffer)], offset, ReadWriteFlags::NOWAIT) {
            Ok(read) if read == buffer.len() => Ok(()),
            Ok(_) | Err(Errno::AGAIN) => Err(io::ErrorKind::WouldBlock.into()),
            // Not every file system can tell.
            Err(_) => self.read_exact_at(buffer, offset),
        }
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
}
