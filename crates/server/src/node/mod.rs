//! The one server that HBase's clients take for a cluster: what all their connections share.

pub(crate) mod layout;
mod layouts;
pub(crate) mod master;
pub(crate) mod system;
mod view;

use std::path::PathBuf;
use std::sync::Arc;

use layouts::Layouts;
use master::Master;
use parking_lot::RwLock;
use rowhouse_engine::{Engine, EngineExt};
use rowhouse_front::Source;
use rowhouse_hbase_proto::proto::ServerName;
use rowhouse_model::{Error, ErrorKind};
use rowhouse_service::{
    AccessControl, Calls, Database, MemoryBudget, Nonces, Pool, RunningJobs, Scanners, Service,
    Session, SqlSessions, Users,
};
pub(crate) use view::View;

use crate::Config;
use crate::http::OriginCheck;

/// What HBase's clients are told.
pub(crate) const VERSION: &str = concat!("2.6.4-rowhouse-", env!("CARGO_PKG_VERSION"));

const MAX_WAITING_CALLS: usize = 1024;
/// One sync serves all the writes before it, so few threads need wait.
const SYNC_THREADS: usize = 4;
/// A front's threads mostly wait for the cluster.
const FRONT_THREADS: usize = 256;
/// A nonce is remembered for each so many bytes of the server's memory. It takes a thirtieth of that.
const BYTES_A_NONCE: u64 = 2 << 10;
const MOST_NONCES: u64 = 900_000;

pub(crate) struct Node {
    /// For the server's own state. Clients' calls go through a [`View`].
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
    /// Those who are let in, if they are listed.
    pub(crate) users: Option<Arc<RwLock<Users>>>,
    layouts: Layouts,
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
        let budget = Arc::new(MemoryBudget::new(config.work_memory));
        let engine =
            if let Source::Engine(it) = &source { Arc::downgrade(it) } else { Default::default() };
        // In calm times the engine uses three quarters of `work_memory`. Under pressure it gives that back,
        // and makes room for the allocator's waste and for the one write by which memtables may overshoot.
        let lent = (budget.limit() + budget.largest_request()) as u64;
        let on_pressure = config.on_pressure;
        budget.on_pressure(move |is_pressed| {
            on_pressure(is_pressed);
            engine.upgrade().inspect(|it| it.lend_memory(if is_pressed { lent } else { 0 }));
        });
        let nonces = (config.memory / BYTES_A_NONCE).clamp(10_000, MOST_NONCES) as usize;
        let service = Service {
            access: AccessControl::new(&db),
            db: db.with_resources(resources),
            scanners: Scanners::new(start_code, budget.clone()),
            budget,
            nonces: Nonces::new(nonces, applied),
            calls: Calls::new(
                &["rpc", "thrift", "thrift2", "rest", crate::postgres::NAME, "command"],
                config.slow_call,
            ),
            jobs: RunningJobs::new(config.statement_timeout),
            sql: SqlSessions::new(config.statement_timeout).into(),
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
            users: config.users.clone().map(|users| RwLock::new(users).into()),
            layouts: Layouts::default(),
            source,
        })
    }

    /// Why a connection must be closed, if the users' list has changed under it.
    pub(crate) fn dismissal(&self, session: &Session) -> Option<&'static str> {
        let users = self.users.as_ref()?.read();
        session.has_shown(|it| !users.admit(it)).then_some("its user has been removed or changed")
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
