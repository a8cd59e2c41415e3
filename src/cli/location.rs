//! `--db`, and opening what it names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use rowhouse::store::{Engine, Options};
use rowhouse::{Database, Resources};

use super::failure::{Failure, Result};
use super::folder::Folder;
use super::terminal::tell;

#[derive(Args)]
pub(super) struct Location {
    /// The database: a folder, or hbase://HOST:PORT[,HOST:PORT][/ZNODE] for a cluster's ZooKeeper
    #[arg(
        long,
        global = true,
        env = "ROWHOUSE_DB",
        default_value = "rowhouse-data",
        display_order = 100
    )]
    db: PathBuf,
}

/// What a command does to the database.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    /// Nothing, so other readers may have it open too.
    Read,
    /// It changes tables that exist.
    Change,
    /// It may be the first, and make the folder.
    Create,
}

impl Location {
    /// The address of the cluster, if this is one.
    pub(super) fn cluster(&self) -> Option<&str> {
        self.db.to_str().filter(|name| name.contains("://"))
    }

    /// For the commands that work on files.
    pub(super) fn folder(&self) -> Result<&Path> {
        match self.cluster() {
            Some(address) => Err(Failure::new(format!("this needs a folder, not {address}"))
                .help("give one with --db; `rowhouse copy` brings tables from a cluster and back")),
            None => Ok(&self.db),
        }
    }

    /// Runs `work` on the database and closes it, or if a server holds it runs it through that.
    pub(super) fn with<T>(
        &self,
        access: Access,
        work: impl FnOnce(&Database) -> Result<T>,
    ) -> Result<T> {
        if let Some(address) = self.cluster() {
            return work(&rowhouse::connect(address)?);
        }
        let folder = self.folder()?;
        if Folder::is_absent(folder) && access != Access::Create {
            tell(format_args!("note: there is no database in {} yet", folder.display()));
            return work(&rowhouse::in_memory()?);
        }
        let options = if access == Access::Read {
            Options::default().read_only()
        } else {
            Options::default()
        };
        let mut resources = Resources::default();
        if access != Access::Read {
            // The folder for temporary files may be in memory.
            resources.spill_folder = folder.to_owned();
        }
        let engine = match Folder::open(folder, options, access != Access::Read)? {
            Folder::Served(server) => {
                return work(&Database::new(Arc::new(server)).with_resources(resources));
            }
            Folder::Here(engine) => Arc::new(engine),
        };
        let result = work(&Database::new(engine.clone()).with_resources(resources))?;
        Arc::into_inner(engine).map_or(Ok(()), Engine::close)?;
        Ok(result)
    }
}
