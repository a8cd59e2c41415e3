//! `--db`, and opening what it names.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use rowhouse::store::{Cluster, ClusterOptions, Engine, Options};
use rowhouse::{Database, Resources};
use rowhouse_server::Relay;
use rowhouse_service::jobs::{Job, Requester};
use tracing_subscriber::filter::LevelFilter;

use super::failure::{Failure, Result};
use super::folder::Folder;
use super::terminal::tell;
use super::tls::TlsFiles;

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
    #[command(flatten)]
    pub tls: TlsFiles,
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
    /// The same, but it may only look, so it says when it makes the folder.
    Prompt,
}

/// An open database.
pub(super) struct Opened {
    pub db: Database,
    /// The server that holds it, if one does.
    server: Option<Arc<Relay>>,
}

impl Opened {
    /// With so much memory for each query, if that is given.
    pub(super) fn with_memory(&self, bytes: Option<u64>) -> Result<Self> {
        if bytes.is_some() && self.server.is_some() {
            return Err(Failure::usage("the server that has this folder runs its queries")
                .help("leave --memory out here; `serve --memory` sets it"));
        }
        let mut resources = self.db.resources().clone();
        resources.sort_bytes = bytes.map_or(resources.sort_bytes, |bytes| bytes as usize);
        Ok(Self { db: self.db.clone().with_resources(resources), server: self.server.clone() })
    }
    /// Runs a job where the data is.
    pub(super) fn run<J: Job>(&self, job: &J, requester: &mut Requester<'_>) -> Result<J::Output> {
        Ok(match &self.server {
            Some(server) => server.run(job, requester)?,
            None => job.run(&self.db, requester)?,
        })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.db.display().fmt(f)
    }
}

impl Location {
    /// Another database, reached with the same certificates.
    pub(super) fn beside(&self, db: PathBuf) -> Self {
        Self { db, tls: self.tls.clone() }
    }

    pub(super) fn connect(&self, address: &str) -> Result<Cluster> {
        let mut options = ClusterOptions::default();
        options.tls = self.tls.for_client()?;
        options.keeps_designs = true;
        Ok(Cluster::connect_with(address, options)?)
    }

    /// The same for every way of naming a folder that exists.
    pub(super) fn identity(&self) -> String {
        self.db.canonicalize().unwrap_or(self.db.clone()).display().to_string()
    }

    fn resembles_address(&self) -> bool {
        let name = self.db.to_string_lossy();
        let first = name.split('/').next().unwrap_or_default();
        let has_port = first.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        (has_port || first.starts_with("hbase") && first.contains(':')) && !self.db.exists()
    }

    /// The address of the cluster, if this is one.
    pub(super) fn cluster(&self) -> Option<&str> {
        self.db.to_str().filter(|name| name.contains("://"))
    }

    /// For the commands that work on files.
    pub(super) fn folder(&self) -> Result<&Path> {
        match self.cluster() {
            Some(address) => Err(Failure::new(format!("this needs a folder, not {address}"))
                .help("give one with --db; `rowhouse copy` brings tables from a cluster and back")),
            None if self.resembles_address() => Err(Failure::usage(format!(
                "{self} is neither a folder nor an address"
            ))
            .help(format!("for a cluster write hbase://HOST:PORT, and for a new folder ./{self}"))),
            None => Ok(&self.db),
        }
    }

    /// Opens the database for one job.
    pub(super) fn run<J: Job>(
        &self,
        access: Access,
        job: &J,
        mut requester: Requester<'_>,
    ) -> Result<J::Output> {
        self.open(access, |opened| opened.run(job, &mut requester))
    }

    /// Runs `work` on the database and closes it, or if a server holds it runs it through that.
    pub(super) fn with<T>(
        &self,
        access: Access,
        work: impl FnOnce(&Database) -> Result<T>,
    ) -> Result<T> {
        self.open(access, |opened| work(&opened.db))
    }

    /// The same, for work that runs jobs.
    pub(super) fn open<T>(
        &self,
        access: Access,
        work: impl FnOnce(&Opened) -> Result<T>,
    ) -> Result<T> {
        if let Some(address) = self.cluster() {
            // What is awaited for long is said. Another command of this process may have seen to that.
            let log = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false);
            drop(log.without_time().with_max_level(LevelFilter::WARN).try_init());
            return work(&Opened {
                db: Database::new(Arc::new(self.connect(address)?)),
                server: None,
            });
        }
        let folder = self.folder()?;
        let is_absent = Folder::is_absent(folder);
        if is_absent && !matches!(access, Access::Create | Access::Prompt) {
            tell(format_args!("note: there is no database in {} yet", folder.display()));
            return work(&Opened { db: rowhouse::in_memory()?, server: None });
        }
        if is_absent && access == Access::Prompt {
            tell(format_args!("note: starting a new database in {}", folder.display()));
        }
        let only_reads = access == Access::Read;
        let options = if only_reads { Options::default().read_only() } else { Options::default() };
        let mut resources = Resources::default();
        if !only_reads {
            // The folder for temporary files may be in memory.
            resources.spill_folder = folder.to_owned();
        }
        let engine = match Folder::open(folder, options)? {
            Folder::Served(server) => {
                let server = Arc::new(server);
                let db = Database::new(server.clone()).with_resources(resources);
                return work(&Opened { db, server: Some(server) });
            }
            Folder::Here(engine) => Arc::new(engine),
        };
        let result = work(&Opened {
            db: Database::new(engine.clone()).with_resources(resources),
            server: None,
        })?;
        Arc::into_inner(engine).map_or(Ok(()), Engine::close)?;
        Ok(result)
    }
}
