//! A folder on the operating system's file system.
#![expect(clippy::disallowed_types, clippy::disallowed_methods, reason = "this is their one home")]

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Folder, ReadFile, WriteFile};

#[derive(Debug)]
pub(crate) struct DiskFolder(pub(crate) PathBuf);

impl DiskFolder {
    /// Makes the folder if it is not there, durably and for its owner alone.
    pub(crate) fn made(path: &Path) -> rowhouse_model::Result<Arc<dyn Folder>> {
        let folder = Self(path.to_owned());
        let made = folder.make();
        let folder: Arc<dyn Folder> = Arc::new(folder);
        made.map_err(|error| folder.failed("make the folder", "", &error)).map(|()| folder)
    }

    fn make(&self) -> io::Result<()> {
        let path = std::path::absolute(&self.0)?;
        let missing: Vec<&Path> = path.ancestors().take_while(|path| !path.exists()).collect();
        DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
        missing
            .iter()
            .filter_map(|path| path.parent())
            .try_for_each(|parent| File::open(parent)?.sync_all())
    }
}

impl Folder for DiskFolder {
    fn lock(&self, shared: bool) -> io::Result<Box<dyn Send + Sync>> {
        // The folder itself is locked, so a reader writes nothing and no lock file can go astray.
        let folder = File::open(&self.0)?;
        if shared { folder.try_lock_shared() } else { folder.try_lock() }?;
        Ok(Box::new(folder))
    }

    fn list(&self) -> io::Result<Vec<String>> {
        let entries = fs::read_dir(&self.0)?;
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn WriteFile>> {
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(self.0.join(name))?;
        Ok(Box::new(Appender { file, length: 0 }))
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn ReadFile>> {
        Ok(Arc::new(File::open(self.0.join(name))?))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.0.join(from), self.0.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.0.join(name))
    }

    fn sync(&self) -> io::Result<()> {
        File::open(&self.0)?.sync_all()
    }

    fn path(&self, name: &str) -> String {
        if name.is_empty() { self.0.clone() } else { self.0.join(name) }.display().to_string()
    }
}

struct Appender {
    file: File,
    length: u64,
}

impl WriteFile for Appender {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all_at(bytes, self.length).map(|()| self.length += bytes.len() as u64)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.file.sync_data()
    }
}

impl ReadFile for File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.read_exact_at(buffer, offset)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
}
