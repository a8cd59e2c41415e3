//! What all connections share.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use rowhouse_console::{Calls, Console};
use rowhouse_engine::Engine;
use rowhouse_gateway::Gateways;
use rowhouse_http::Guard;
use rowhouse_model::{Spacing, Store};
use rowhouse_wire::proto::ServerName;

use crate::Config;
use crate::admin::Master;
use crate::data::{Nonces, Scanners};
use crate::layout::Layout;
use crate::net::Pool;

const SWEEP: Duration = Duration::from_secs(5);
/// As in HBase, a retry is known for one at least this long.
const NONCE_LIFE: Duration = Duration::from_secs(30 * 60);

pub(crate) struct Node {
    pub(crate) engine: Arc<Engine>,
    /// What clients are told to call.
    pub(crate) name: ServerName,
    pub(crate) pool: Pool,
    pub(crate) scanners: Scanners,
    pub(crate) nonces: Nonces,
    pub(crate) spacing: Spacing,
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
    /// The thread ends when the sender is dropped.
    sweeper: Mutex<Option<(mpsc::Sender<()>, JoinHandle<()>)>>,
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
        let relay = Arc::new(rowhouse_relay::Host::new(engine.clone()));
        let writes = config.console_writes.then(|| relay.clone());
        let console = config
            .console_port
            .map(|_| Console::start(engine.clone(), calls.clone(), writes, config.samples_heat));
        engine.sample_rows(config.samples_heat);
        let node = Arc::new(Self {
            calls,
            relay,
            console: console.transpose()?,
            name: ServerName { host, port: port.into(), start_code },
            pool: Pool::default(),
            scanners: Scanners::new(start_code),
            nonces: Nonces::of(&engine),
            spacing: Spacing::default(),
            master: Master::new(start_code),
            gateways: Gateways::new(start_code),
            guard,
            layout: RwLock::new(Layout::of(&engine).into()),
            sweeper: Mutex::default(),
            engine,
        });
        let ((stop, stopped), weak) = (mpsc::channel(), Arc::downgrade(&node));
        let sweep = move || {
            for sweeps in (1u64..)
                .take_while(|_| stopped.recv_timeout(SWEEP) == Err(RecvTimeoutError::Timeout))
            {
                let Some(node) = weak.upgrade() else { return };
                node.scanners.drop_expired();
                node.gateways.drop_expired();
                if sweeps.is_multiple_of(NONCE_LIFE.as_secs() / SWEEP.as_secs()) {
                    node.nonces.end_period();
                }
            }
        };
        *node.sweeper.lock() =
            Some((stop, thread::Builder::new().name("leases".into()).spawn(sweep)?));
        Ok(node)
    }

    pub(crate) fn stop(&self) {
        self.pool.wait_until_idle();
        if let Some((stop, thread)) = self.sweeper.lock().take() {
            drop(stop);
            drop(thread.join());
        }
    }

    /// The tables and regions as they are now.
    pub(crate) fn layout(&self) -> Arc<Layout> {
        let (version, cached) = (self.engine.version(), self.layout.read().clone());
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
