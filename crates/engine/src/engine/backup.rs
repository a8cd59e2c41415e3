//! Backups. One is a database folder of one moment, with no log, and with a marker that keeps it
//! from being opened for writing.
//!
//! Data files never change and their names are never reused, so a later backup copies only the
//! files that are new. It then replaces the manifest, and last removes the files that are gone: at
//! any point the folder holds the earlier backup or the later one.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use easy_ext::ext;
use rowhouse_model::{Error, ErrorKind, Result};

use crate::db::recovery::{self, BACKUP_MARKER};
use crate::env::{DiskFolder, Folder};
use crate::faults::Faults;
use crate::manifest::Catalog;
use crate::sstable::{FileId, FileMeta, Files, SsTable};
use crate::{Engine, OpenExt, Options, manifest, wal};

/// What a backup or a restore did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Copied {
    /// The data files that were copied.
    pub files: u64,
    /// Their size.
    pub bytes: u64,
    /// Those that an earlier backup had left there.
    pub kept_files: u64,
    /// Their size.
    pub kept_bytes: u64,
}

impl Engine {
    /// Copies the database as it is now, while writes go on. The folder must be new, empty, or an
    /// earlier backup of this database, which is brought up to date.
    pub fn back_up(&self, to: impl AsRef<Path>) -> Result<Copied> {
        self.back_up_in(DiskFolder::made(to.as_ref())?)
    }

    /// Makes the database in `to` from a backup. A database that is there is a
    /// [`Constraint`](ErrorKind::Constraint) error, unless it is to be `replace`d. It is then
    /// touched only once the backup has been found whole.
    pub fn restore(
        backup: impl AsRef<Path>,
        to: impl AsRef<Path>,
        replace: bool,
    ) -> Result<Copied> {
        let backup = open_backup(Arc::new(DiskFolder::at(backup.as_ref())))?;
        backup.restore_to(&*DiskFolder::made(to.as_ref())?, replace)
    }

    fn restore_to(&self, to: &(dyn Folder + 'static), replace: bool) -> Result<Copied> {
        let _lock = to.locked(false)?;
        let mut old = to.names()?;
        let is_unfinished = has(&old, BACKUP_MARKER) && !has(&old, manifest::NAME);
        old.retain(|name| {
            name == manifest::NAME
                || FileId::from_name(name).is_some()
                || wal::segment_number(name).is_some()
        });
        if !old.is_empty() && !is_unfinished {
            if !replace {
                let message = format!("{} holds a database already", to.path(""));
                return Err(Error::new(ErrorKind::Constraint, message));
            }
            self.database.catalog().distinct_files().try_for_each(SsTable::check)?;
        }
        mark(to)?;
        // The manifest goes first, so that what is left of the old database never passes for one.
        if has(&old, manifest::NAME) {
            to.delete(manifest::NAME).and_then(|()| to.sync_names())?;
        }
        old.iter().filter(|name| *name != manifest::NAME).try_for_each(|name| to.delete(name))?;
        let copied = copy(&self.database.catalog(), to, &BTreeMap::new())?;
        to.delete(BACKUP_MARKER).and_then(|()| to.sync_names()).map(|()| copied)
    }
}

/// For Rowhouse's own crates.
#[ext(BackupExt)]
pub impl Engine {
    /// Like [`back_up`](Self::back_up), into any [`Folder`].
    fn back_up_in(&self, to: Arc<dyn Folder>) -> Result<Copied> {
        let names = to.names()?;
        if !has(&names, BACKUP_MARKER) && names.iter().any(|name| name != "lost+found") {
            return Err(refusal(&*to, "is not a backup, and not empty: choose a new folder"));
        }
        let _lock = to.locked(false)?;
        let moment = self.database.checkpoint()?;
        let mut kept = BTreeMap::new();
        if has(&names, manifest::NAME) {
            let earlier =
                manifest::read(&Files::new(to.clone(), 0).into(), &mut Faults::default())?;
            kept.extend(earlier.files().map(|file| (file.meta.id, file.meta.clone())));
            // Two copies of one database give the same names to different files.
            let differs =
                |file: &Arc<SsTable>| kept.get(&file.meta.id).is_some_and(|it| *it != file.meta);
            if earlier.id != moment.id || moment.files().any(differs) {
                return Err(refusal(
                    &*to,
                    "is the backup of another database: choose a new folder",
                ));
            }
        }
        mark(&*to)?;
        copy(&moment, &*to, &kept)
    }

    /// Like [`restore`](Self::restore), between any [`Folder`]s.
    fn restore_in(backup: Arc<dyn Folder>, to: Arc<dyn Folder>, replace: bool) -> Result<Copied> {
        open_backup(backup)?.restore_to(&*to, replace)
    }
}

fn has(names: &[String], wanted: &str) -> bool {
    names.iter().any(|name| name == wanted)
}

fn refusal(folder: &dyn Folder, why: &str) -> Error {
    Error::invalid(format!("{} {why}", folder.path("")))
}

fn open_backup(folder: Arc<dyn Folder>) -> Result<Engine> {
    if !has(&folder.names()?, BACKUP_MARKER) {
        return Err(refusal(&*folder, &format!("is not a backup: it has no file {BACKUP_MARKER}")));
    }
    Engine::open_in(folder, Options::default().read_only())
}

fn mark(folder: &(dyn Folder + 'static)) -> Result<()> {
    folder.create(BACKUP_MARKER).map_err(|error| folder.failed("create", BACKUP_MARKER, &error))?;
    folder.sync_names()
}

fn copy(
    catalog: &Catalog,
    to: &(dyn Folder + 'static),
    kept: &BTreeMap<FileId, FileMeta>,
) -> Result<Copied> {
    let mut copied = Copied::default();
    for file in catalog.distinct_files() {
        let name = file.meta.id.to_string();
        let bytes = file.meta.bytes;
        let size = || to.open(&name).and_then(|file| file.size()).ok();
        if kept.contains_key(&file.meta.id) && size() == Some(bytes) {
            copied.kept_files += 1;
            copied.kept_bytes += bytes;
            continue;
        }
        let failed = |error| to.failed("write", &name, &error);
        let mut target = to.create(&name).map_err(failed)?;
        file.read_whole(|piece| target.append(piece).map_err(failed))?;
        target.sync().map_err(failed)?;
        copied.files += 1;
        copied.bytes += bytes;
    }
    manifest::prepare(to, catalog)?;
    manifest::switch(to)?;
    recovery::remove_leftovers(to, catalog, &to.names()?).map(|()| copied)
}
