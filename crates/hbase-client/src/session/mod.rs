//! What a cluster, its scanners and its loads share.

pub(crate) mod locate;
pub(crate) mod meta;

use std::sync::atomic::{AtomicU64, Ordering};

use locate::RegionCache;
use rowhouse_hbase_proto::Message;
use rowhouse_model::Result;

use crate::Options;
use crate::address::Address;
use crate::fault::Try;
use crate::registry::{Office, Registry};
use crate::retry::Retry;
use crate::rpc::{Pool, Service};

pub(crate) struct Session {
    pub pool: Pool,
    pub registry: Registry,
    pub regions: RegionCache,
    /// With a nonce, it names one operation among those of all clients.
    pub nonce_group: u64,
    last_nonce: AtomicU64,
}

impl Session {
    pub(crate) fn new(address: Address, options: Options) -> Self {
        Self {
            pool: Pool::new(options),
            registry: Registry::new(address),
            regions: RegionCache::default(),
            // The seeds of the standard library's hashers come from the system.
            nonce_group: std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ())
                .max(1),
            last_nonce: AtomicU64::new(0),
        }
    }

    pub(crate) fn nonce(&self) -> u64 {
        self.last_nonce.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub(crate) fn retry(&self) -> Retry {
        Retry::new(self.pool.options.patience)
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
