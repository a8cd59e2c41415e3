//! What a cluster, its scanners and its loads share.

pub(crate) mod locate;
pub(crate) mod meta;

use rowhouse_model::TableName;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use locate::RegionCache;
use parking_lot::Mutex;
use rowhouse_hbase_proto::Message;
use rowhouse_hbase_proto::proto;
use rowhouse_model::Result;
use rowhouse_model::{Error, ErrorKind};

use crate::Options;
use crate::address::Address;
use crate::fault::Try;
use crate::kerberos::Kerberos;
use crate::registry::{Office, Registry};
use crate::retry::Retry;
use crate::rpc::{Pool, Service};
use crate::site::Site;

/// Is asked each time that a table's regions have been looked up, before they are used. It says whether
/// they may be, or else are to be looked up again. An error fails the call.
pub type Fence = Arc<dyn Fn(&TableName) -> Result<bool> + Send + Sync>;

pub(crate) struct Session {
    pub pool: Arc<Pool>,
    pub registry: Arc<Registry>,
    pub patience: Duration,
    pub fence: Option<Fence>,
    pub regions: RegionCache,
    /// With a nonce, it names one operation among those of all clients.
    pub nonce_group: u64,
    last_nonce: AtomicU64,
    /// How many rows a request may have. A quota that refuses one halves it, and each reply doubles it.
    pub most_actions: AtomicUsize,
    is_first_version: AtomicBool,
    /// The master's major and minor version, as last asked.
    version: Mutex<[u32; 2]>,
}

impl Session {
    pub(crate) fn new(address: &str, options: Options) -> Result<Self> {
        let site = Site::read(options.conf_dir.as_deref())?;
        let registry = Registry::new(Address::parse(address, &site)?);
        Ok(Self::over(Pool::new(options, Kerberos::of(&site)?).into(), registry.into()))
    }

    /// One that has learnt nothing yet, on connections that may be shared.
    pub(crate) fn over(pool: Arc<Pool>, registry: Arc<Registry>) -> Self {
        Self {
            patience: pool.options.patience,
            fence: None,
            pool,
            registry,
            most_actions: AtomicUsize::new(usize::MAX),
            is_first_version: AtomicBool::new(false),
            version: Mutex::default(),
            regions: RegionCache::default(),
            // The seeds of the standard library's hashers come from the system.
            nonce_group: std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ())
                .max(1),
            last_nonce: AtomicU64::new(0),
        }
    }

    /// Whether the cluster runs HBase 1. That is known once it has been asked about any table.
    pub(crate) fn is_first_version(&self) -> bool {
        self.is_first_version.load(Ordering::Relaxed)
    }

    /// Refuses what a cluster before this version would pass over in silence.
    pub(crate) fn require(&self, version: [u32; 2], what: &str) -> Result<()> {
        if *self.version.lock() >= version {
            return Ok(());
        }
        let request = proto::ClusterStatusRequest::default();
        let proto::ClusterStatusResponse { status } =
            self.call_master("GetClusterStatus", &request)?;
        let text = status.version.map(|version| version.value).unwrap_or_default();
        let mut numbers = text.split(['.', '-']).map(|number| number.parse().unwrap_or(0));
        let found = [(); 2].map(|()| numbers.next().unwrap_or(0));
        *self.version.lock() = found;
        let [major, minor] = version;
        let message = format!("{what} needs HBase {major}.{minor}, and the cluster runs {text}");
        (found >= version).then_some(()).ok_or_else(|| Error::new(ErrorKind::Unsupported, message))
    }

    pub(crate) fn nonce(&self) -> u64 {
        self.last_nonce.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub(crate) fn retry(&self) -> Retry {
        Retry::new(self.patience)
    }

    pub(crate) fn call_master<M: Message + Default>(
        &self,
        method: &'static str,
        request: &impl Message,
    ) -> Result<M> {
        self.retry().run(|| self.try_master(method, request))
    }

    pub(crate) fn try_master<M: Message + Default>(
        &self,
        method: &'static str,
        request: &impl Message,
    ) -> Try<M> {
        self.registry.with(&self.pool, Office::Master, |master| {
            self.pool.call(
                (master, Service::Master),
                method,
                request,
                self.pool.options.call_timeout,
            )
        })
    }
}
