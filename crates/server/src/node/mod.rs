//! The one server that HBase's clients take for a cluster: what all their connections share.

pub(crate) mod layout;
pub(crate) mod master;
pub(crate) mod system;
mod tables;

use std::path::PathBuf;
use std::sync::Arc;

use layout::Layout;
use master::Master;
use parking_lot::RwLock;
use rowhouse_engine::{Engine, EngineExt};
use rowhouse_front::Source;
use rowhouse_hbase_proto::proto::ServerName;
use rowhouse_model::{Error, ErrorKind};
use rowhouse_service::{
    Calls, Database, MemoryBudget, Nonces, Pool, Scanners, Service, SqlSessions,
};

use crate::Config;
use crate::http::OriginCheck;

/// What HBase's clients are told.
pub(crate) const VERSION: &str = concat!("2.6.4-rowhouse-", env!("CARGO_PKG_VERSION"));

const MAX_WAITING_CALLS: usize = 1024;
/// One sync serves all the writes before it, so few threads need wait.
const SYNC_THREADS: usize = 4;
/// A front's threads mostly wait for the cluster.
const FRONT_THREADS: usize = 256;
const KEPT_NONCES: usize = 900_000;

pub(crate) struct Node {
    /// For the server's own state. Clients' rows go through `service`.
    pub(crate) source: Source,
    pub(crate) service: Arc<Service>,
    /// What clients are told to call.
    pub(crate) name: ServerName,
    /// For calls that may take long.
    pub(crate) pool: Pool,
    /// For replies that wait for the log.
    pub(crate) syncers: Pool,
    pub(crate) master: Master,
    /// Judges every request that comes over HTTP.
    pub(crate) origins: OriginCheck,
    pub(crate) import_dir: Option<PathBuf>,
    pub(crate) memory: u64,
    /// For HBase's clients, and for those that keep designs themselves.
    layouts: [RwLock<Option<Arc<Layout>>>; 2],
}

impl Node {
    pub(crate) fn new(source: Source, port: u16, config: &Config) -> Arc<Self> {
        let start_code = source.now() as u64;
        let db = Database::salting_new_tables(source.shared(), config.salt);
        let mut resources = db.resources().clone();
        resources.sort_bytes = config.sort_memory;
        resources.spill_folder = config.folder.clone().unwrap_or(resources.spill_folder);
        // A client that heard nothing from the last server on this folder tries this one.
        let applied =
            source.engine().into_iter().flat_map(Engine::receipts).map(|nonce| (nonce, ()));
        let service = Service {
            db: db.with_resources(resources),
            budget: MemoryBudget::new(config.call_memory).into(),
            scanners: Scanners::new(start_code),
            nonces: Nonces::new(KEPT_NONCES, applied),
            calls: Calls::new(
                &["rpc", "thrift", "thrift2", "rest", crate::postgres::NAME],
                config.slow_call,
            ),
            jobs: Default::default(),
            sql: SqlSessions::new(2 * config.call_memory).into(),
        };
        source.engine().inspect(|engine| engine.sample_rows(config.samples_heat));
        let threads = if source.is_front() { FRONT_THREADS } else { 2 * config.threads() };
        Arc::new(Self {
            service: service.into(),
            name: ServerName { host: config.host(), port: port.into(), start_code },
            pool: Pool::new("call", threads, MAX_WAITING_CALLS),
            syncers: Pool::new("sync", SYNC_THREADS, usize::MAX),
            master: Master::new(start_code),
            origins: OriginCheck::new(config.allowed_hosts.iter().cloned().chain([config.host()])),
            import_dir: config.import_dir.clone(),
            memory: config.memory,
            layouts: Default::default(),
            source,
        })
    }

    /// For a call that a front does not pass on.
    pub(crate) fn engine(&self) -> Result<&Engine, Error> {
        let refusal = || {
            Error::new(
                ErrorKind::Unsupported,
                "a front does not pass this call on: make it on the cluster itself",
            )
        };
        self.source.engine().ok_or_else(refusal)
    }

    /// Comes before clients are told of tables. While the master is away, they are told what is known.
    pub(crate) fn refresh(&self) {
        drop(self.source.refresh());
    }

    pub(crate) fn wait_until_idle(&self) {
        self.pool.wait_until_idle();
        self.syncers.wait_until_idle();
    }

    /// The tables and regions as HBase's clients now see them.
    pub(crate) fn layout(&self) -> Arc<Layout> {
        self.layout_for(false)
    }

    /// The same, or as they are stored.
    pub(crate) fn layout_for(&self, keeps_designs: bool) -> Arc<Layout> {
        let version = self.source.catalog_version();
        let cached = &self.layouts[usize::from(keeps_designs)];
        let current =
            |cached: &Option<Arc<Layout>>| cached.clone().filter(|it| it.version >= version);
        if let Some(layout) = current(&cached.read()) {
            return layout;
        }
        let mut cached = cached.write();
        current(&cached).unwrap_or_else(|| {
            cached.insert(Layout::of(&self.source, keeps_designs).into()).clone()
        })
    }

    /// Makes the tables of periods that clients will soon need. Returns false if it must be tried again.
    pub(crate) fn prepare_periods(&self) -> bool {
        let prepared = self.service.db.as_ref().prepare_periods();
        prepared.inspect_err(|error| tracing::debug!("a period has no table yet: {error}")).is_ok()
    }

    /// The database's id, in the form of a UUID. A front has none that lasts.
    pub(crate) fn cluster_id(&self) -> String {
        let hex = format!(
            "{:032x}",
            self.source.engine().map_or(self.name.start_code.into(), Engine::id)
        );
        [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
    }
}
