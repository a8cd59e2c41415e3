//! What all the clients of one server share.

mod metrics;
mod nonces;
mod running;
mod scanners;
mod sql_session;
mod sql_sessions;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

pub use metrics::{CallKind, Calls, Latencies, SlowCall};
pub use nonces::Nonces;
use rowhouse_model::Rights;
use rowhouse_table::Resources;
pub use running::{Listed, RunningJob, RunningJobs};
pub use scanners::{Lease, OpenScan, ScannerError, Scanners};

pub use sql_session::{SqlSession, Status};
pub use sql_sessions::SqlSessions;

use crate::{AccessControl, Database, MemoryBudget, Share, UserStore};

/// How long a statement waits for memory.
const PATIENCE: Duration = Duration::from_secs(30);
/// A job may wait with a table's lock in hand, for which those that hold the memory wait. So it gives up too.
const JOB_PATIENCE: Duration = Duration::from_secs(120);

/// A database that is being served.
pub struct Service {
    /// For the server's own work, and for commands on its folder.
    pub db: Database,
    /// Gives clients their way to it.
    pub access: Arc<AccessControl>,
    /// For all but the engine.
    pub budget: Arc<MemoryBudget>,
    /// The open scans of every protocol.
    pub scanners: Scanners,
    /// The increments and appends that have been applied.
    pub nonces: Nonces<()>,
    /// The latencies of calls.
    pub calls: Calls,
    /// Those of commands and of the console.
    pub jobs: RunningJobs,
    /// The connections that speak SQL.
    pub sql: Arc<SqlSessions>,
}

impl Service {
    /// The database for one user's statement, which has its own share of the server.
    pub fn database(&self, user: &UserStore) -> Database {
        self.db.clone().with_resources(self.resources_apart().0).for_user(user.clone())
    }

    /// The same for a job, which waits longer for memory.
    pub fn database_for_job(&self, user: UserStore) -> Database {
        let (resources, _) = self.resources(Arc::default(), JOB_PATIENCE);
        self.db.clone().with_resources(resources).for_user(user)
    }

    /// The jobs and statements that a user may see and cancel, oldest first: their own, or with every right all.
    pub fn running_for(&self, user: &UserStore) -> Vec<Arc<RunningJob>> {
        let user = user.user();
        let mut all = [self.jobs.all(), self.sql.running()].concat();
        all.retain(|job| user.rights() == Rights::ALL || job.user.name() == user.name());
        all.sort_by_key(|job| job.started);
        all
    }

    fn resources(&self, stop: Arc<AtomicBool>, patience: Duration) -> (Resources, Arc<Share>) {
        let mut resources = self.db.resources().clone();
        let keyed = self.calls.has_keyed.clone();
        let share = Arc::new(Share::new(&self.budget, resources.sort_bytes, patience, keyed));
        resources.stop = stop;
        resources.allowance = Some(share.clone());
        (resources, share)
    }

    /// Those of a query that goes on beside its session.
    pub fn resources_apart(&self) -> (Resources, Arc<Share>) {
        self.resources(Arc::default(), PATIENCE)
    }
}
