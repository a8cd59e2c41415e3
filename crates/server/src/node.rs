//! What all connections share.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use rowhouse_admission::{Pool, Room, aside};
use rowhouse_console::{Calls, Console};
use rowhouse_engine::Engine;
use rowhouse_gateway::Gateways;
use rowhouse_http::Guard;
use rowhouse_model::{Batch, ErrorKind, Outcome, Store, Terms, Ticket};
use rowhouse_service::{Database, Nonces};
use rowhouse_wire::proto::ServerName;

use crate::Config;
use crate::admin::Master;
use crate::data::Scanners;
use crate::layout::Layout;
use crate::net::Door;

const MAX_WAITING_CALLS: usize = 1024;
/// One sync serves all the writes before it, so few threads need wait.
const SYNC_THREADS: usize = 4;

const KEPT_NONCES: usize = 900_000;

pub(crate) struct Node {
    /// For reads and the server's own state. Every change goes through `db`.
    pub(crate) engine: Arc<Engine>,
    pub(crate) db: Database,
    /// What clients are told to call.
    pub(crate) name: ServerName,
    pub(crate) door: Door,
    pub(crate) room: Arc<Room>,
    /// For calls that may take long.
    pub(crate) pool: Pool,
    /// For replies that wait for the log.
    pub(crate) syncers: Pool,
    pub(crate) scanners: Scanners,
    /// The increments and appends that have been applied.
    pub(crate) nonces: Nonces<()>,
    pub(crate) master: Master,
    pub(crate) gateways: Gateways,
    /// Judges every request that comes over HTTP.
    pub(crate) guard: Guard,
    pub(crate) calls: Arc<Calls>,
    /// Serves the other commands on the engine's folder.
    pub(crate) relay: Arc<rowhouse_relay::Host>,
    /// `None` if its port is off.
    pub(crate) console: Option<Console>,
    layout: RwLock<Arc<Layout>>,
}

impl Node {
    pub(crate) fn start(
        engine: Arc<Engine>,
        host: String,
        port: u16,
        config: &Config,
    ) -> io::Result<Arc<Self>> {
        let start_code = engine.now() as u64;
        let guard = Guard::new(config.allowed_hosts.iter().chain([&host]).cloned());
        let calls = Arc::new(Calls::new(&["rpc", "thrift", "thrift2", "rest"], config.slow_call));
        let db = Database::new(engine.clone());
        let mut resources = db.resources().clone();
        resources.sort_bytes = config.sort_memory;
        resources.spill_folder = config.folder.clone().unwrap_or(resources.spill_folder);
        let db = db.with_resources(resources);
        let relay = Arc::new(rowhouse_relay::Host::new(engine.clone(), db.clone()));
        let room = Arc::new(Room::new(config.call_memory));
        let console = config.console_port.map(|_| {
            Console::start(
                engine.clone(),
                db.clone(),
                calls.clone(),
                room.clone(),
                config.console_writes,
                config.samples_heat,
            )
        });
        engine.sample_rows(config.samples_heat);
        Ok(Arc::new(Self {
            calls,
            relay,
            console: console.transpose()?,
            name: ServerName { host, port: port.into(), start_code },
            room,
            pool: Pool::new("call", 2 * config.threads(), MAX_WAITING_CALLS),
            syncers: Pool::new("sync", SYNC_THREADS, usize::MAX),
            scanners: Scanners::new(start_code),
            // A client that heard nothing from the last server on this folder tries this one.
            nonces: Nonces::new(
                KEPT_NONCES,
                engine.receipts().into_iter().map(|nonce| (nonce, ())),
            ),
            db,
            master: Master::new(start_code),
            gateways: Gateways::new(start_code),
            guard,
            layout: RwLock::new(Layout::of(&engine).into()),
            door: Door::new(config),
            engine,
        }))
    }

    /// The store for a client's changes. Only Rowhouse's own client keeps designs itself.
    pub(crate) fn store(&self, keeps_designs: bool) -> &dyn Store {
        if keeps_designs { &**self.db.as_ref().store() } else { &**self.db.store() }
    }

    /// Submits a write. While it waits for a job that has locked its rows, it keeps no thread from others.
    pub(crate) fn submit(
        store: &dyn Store,
        batch: &Batch,
        nonce: Option<u128>,
        patience: Duration,
    ) -> rowhouse_model::Result<(Outcome, Ticket)> {
        let terms = |patience| Terms { patience: Some(patience), nonce, ..Terms::default() };
        match store.submit(batch, &terms(Duration::ZERO)) {
            Err(error) if error.kind() == ErrorKind::Busy => {
                aside(|| store.submit(batch, &terms(patience)))
            }
            submitted => submitted,
        }
    }

    pub(crate) fn wait_until_idle(&self) {
        self.pool.wait_until_idle();
        self.syncers.wait_until_idle();
    }

    /// The tables and regions as they are now.
    pub(crate) fn layout(&self) -> Arc<Layout> {
        let (version, cached) = (self.engine.catalog_version(), self.layout.read().clone());
        if cached.version >= version {
            return cached;
        }
        let mut cached = self.layout.write();
        if cached.version < version {
            *cached = Layout::of(&self.engine).into();
        }
        cached.clone()
    }

    /// The database's id, in the form of a UUID.
    pub(crate) fn cluster_id(&self) -> String {
        let hex = format!("{:032x}", self.engine.id());
        [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
    }
}
