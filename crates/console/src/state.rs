//! What the console's pages are made from.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rowhouse_advisor::TableSample;
use rowhouse_engine::TableOutline;
use rowhouse_front::Source;
use rowhouse_service::{Service, UserStore};
use rowhouse_table::{Error, Result, TableErrorExt};

use crate::history::History;

pub(crate) struct State {
    pub(crate) source: Source,
    pub(crate) service: Arc<Service>,
    pub(crate) takes_writes: bool,
    pub(crate) has_heat: bool,
    pub(crate) history: Mutex<History>,
    pub(crate) last_sample: Mutex<Option<KeptSample>>,
}

impl State {
    pub(crate) fn check_takes_writes(&self) -> Result<()> {
        let help = "start the server with `--console-writes`, or use the command line";
        self.takes_writes
            .then_some(())
            .ok_or_else(|| Error::refused("the console only reads", help))
    }
    /// The tables that a user may read.
    pub(crate) fn outline_for(&self, user: &UserStore) -> Vec<TableOutline> {
        let mut tables = self.source.outline(true);
        tables.retain(|table| user.may_read(&table.info.descriptor.name));
        tables
    }
}

const SAMPLE_LIFE: Duration = Duration::from_secs(5 * 60);

/// The sample of the last table, so that each edit need not read it again.
#[derive(Clone)]
pub(crate) struct KeptSample {
    /// The visit to the page for which it was taken, and its time field.
    pub(crate) visit: String,
    pub(crate) taken: Instant,
    pub(crate) sample: Arc<TableSample>,
}

impl KeptSample {
    pub(crate) fn is_stale(&self) -> bool {
        self.taken.elapsed() > SAMPLE_LIFE
    }
}
