//! What all the clients of one server share.

mod interactive;
mod metrics;
mod nonces;
mod scanners;
mod sql_session;
mod sql_sessions;

use std::sync::Arc;
use std::time::Duration;

pub use interactive::InteractiveJobs;
pub use metrics::{CallKind, Calls, SlowCall};
pub use nonces::Nonces;
use rowhouse_model::{Batch, ErrorKind, Outcome, Result, Store, Terms, Ticket};
pub use scanners::{Lease, OpenScan, ScannerError, Scanners};

pub use sql_session::{SqlSession, Status};
pub use sql_sessions::{Reservation, SqlSessions};

use crate::{Database, MemoryBudget, block_in_place};

/// A database that is being served.
pub struct Service {
    /// Every change goes through it.
    pub db: Database,
    /// For the requests and replies in progress.
    pub budget: Arc<MemoryBudget>,
    /// The open scans of every protocol.
    pub scanners: Scanners,
    /// The increments and appends that have been applied.
    pub nonces: Nonces<()>,
    /// The latencies of calls.
    pub calls: Calls,
    /// The queries that someone is waiting for in a browser.
    pub jobs: InteractiveJobs,
    /// The connections that speak SQL.
    pub sql: Arc<SqlSessions>,
}

impl Service {
    /// The store for a client. Only Rowhouse's own keeps designs itself, and sees tables as they are stored.
    pub fn store(&self, keeps_designs: bool) -> &dyn Store {
        if keeps_designs { &**self.db.as_ref().store() } else { &**self.db.store() }
    }

    /// Submits a client's write. While it waits for a job that has locked its rows, it keeps no
    /// thread from others.
    pub fn submit(
        &self,
        keeps_designs: bool,
        batch: &Batch,
        nonce: Option<u128>,
        patience: Duration,
    ) -> Result<(Outcome, Ticket)> {
        let store = self.store(keeps_designs);
        let terms = |patience| Terms { patience: Some(patience), nonce, ..Terms::default() };
        match store.submit(batch, &terms(Duration::ZERO)) {
            Err(error) if error.kind() == ErrorKind::Busy => {
                block_in_place(|| store.submit(batch, &terms(patience)))
            }
            submitted => submitted,
        }
    }
}
