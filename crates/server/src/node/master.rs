//! What HBase's master would remember between calls.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::atomic::AtomicBool;

use parking_lot::{Condvar, Mutex};
use rowhouse_hbase_proto::Result;
use rowhouse_hbase_proto::proto::{self, Number};
use rowhouse_model::{Bytes, TableName};
use rowhouse_service::Nonces;

const PROCEDURE_UNKNOWN: i32 = 0;

const PROCEDURE_FINISHED: i32 = 2;

pub(crate) struct Master {
    /// The ids of procedures.
    nonces: Nonces<i64>,
    finished: Mutex<Range<i64>>,
    pub(crate) switches: Switches,
    pub(crate) compactions: Compactions,
}

impl Master {
    pub(crate) fn new(start_ms: u64) -> Self {
        let first_id = (start_ms << 16) as i64;
        Self {
            nonces: Nonces::new(10_000, []),
            finished: Mutex::new(first_id..first_id),
            switches: Switches::default(),
            compactions: Compactions::default(),
        }
    }

    /// Runs `work` and returns its id, unless the nonce shows that this is a retry.
    pub(crate) fn procedure(
        &self,
        (group, nonce): (u64, u64),
        work: impl FnOnce() -> Result<()>,
    ) -> Result<Number> {
        let first = || {
            work()?;
            let mut finished = self.finished.lock();
            finished.end += 1;
            Ok((finished.end - 1, Some(finished.end - 1)))
        };
        let nonce = (nonce != 0).then_some(u128::from(group) << 64 | u128::from(nonce));
        self.nonces.once(nonce, first, Ok).map(|value| Number { value })
    }

    pub(crate) fn result(&self, id: i64) -> proto::ProcedureResult {
        let is_finished = self.finished.lock().contains(&id);
        let state = if is_finished { PROCEDURE_FINISHED } else { PROCEDURE_UNKNOWN };
        proto::ProcedureResult { state, failure: None }
    }
}

/// One server has nothing to balance, normalise or tidy, so these three only hold their positions.
pub(crate) struct Switches {
    pub(crate) balancer: AtomicBool,
    pub(crate) normalizer: AtomicBool,
    pub(crate) janitor: AtomicBool,
}

impl Default for Switches {
    fn default() -> Self {
        Self { balancer: true.into(), normalizer: true.into(), janitor: true.into() }
    }
}

/// The compactions that clients have asked for and that are not done: table, family and whether major.
#[derive(Default)]
pub(crate) struct Compactions {
    pub(crate) running: Mutex<HashSet<(TableName, Option<Bytes>, bool)>>,
    pub(crate) ended: Condvar,
}

impl Compactions {
    /// Bit 0 for a minor one, and bit 1 for a major one.
    pub(crate) fn state(&self, table: &TableName) -> i32 {
        let running = self.running.lock();
        let of_table = running.iter().filter(|(name, ..)| name == table);
        of_table.fold(0, |state, &(.., major)| state | 1 << u8::from(major))
    }
}
