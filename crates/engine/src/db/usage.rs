//! Counts the rows that one call of a scan returns, for their regions and for the heat map.

use std::sync::atomic::Ordering;

use rowhouse_model::Timestamp;

use super::Database;
use crate::activity::Countdown;
use crate::manifest::{RegionState, Table};

pub(crate) struct Usage<'a> {
    database: &'a Database,
    table: &'a Table,
    countdown: Countdown,
    /// Its counter is shared, so it gets the rows once instead of one by one.
    region: Option<(&'a RegionState, u64)>,
}

impl<'a> Usage<'a> {
    pub(crate) fn new(database: &'a Database, table: &'a Table, now: Timestamp) -> Self {
        Self { database, table, countdown: database.activity.reads.countdown(now), region: None }
    }

    #[inline]
    pub(crate) fn note(&mut self, row: &[u8]) {
        let Self { database, table, countdown, region } = self;
        region.get_or_insert_with(|| (table.regions.holding(row), 0)).1 += 1;
        if countdown.is_due() {
            database.activity.reads.keep(countdown, table, row, database.now());
        }
    }

    /// Notes rows of one region, which the first stands for.
    pub(crate) fn note_many(&mut self, first: &[u8], rows: u64) {
        let Self { database, table, countdown, region } = self;
        region.get_or_insert_with(|| (table.regions.holding(first), 0)).1 += rows;
        let mut rows = rows;
        while countdown.is_due_within(&mut rows) {
            database.activity.reads.keep(countdown, table, first, database.now());
        }
    }

    pub(crate) fn leave_region(&mut self) {
        if let Some((region, rows)) = self.region.take() {
            region.reads.fetch_add(rows, Ordering::Relaxed);
        }
    }
}

impl Drop for Usage<'_> {
    fn drop(&mut self) {
        self.leave_region();
    }
}
