//! Builds a table's successors while reads and writes go on.
//!
//! 1. The change notes from now on which rows are written, and takes a snapshot.
//! 2. From that it fills [staged](rowhouse_model::TableName::staged) tables, which no one else sees.
//! 3. In rounds, it takes a new snapshot, and carries over how the noted rows differ from the last.
//! 4. Once a round is short, it holds up the writers for one more, and publishes the staged tables in
//!    one commit.
//!
//! Until that commit the tables are untouched, so a failure, a stop or a crash only leaves them as they were.

pub(crate) mod mirror;
pub(crate) mod records;
mod staging;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

pub use mirror::RawRows;
pub(crate) use mirror::{Mirror, RawCells};
use rowhouse_model::{
    Filter, KeyRange, Load, Purpose, ReadView, Rows, Scan, Selection, TableName, Terms, Tracker,
    Written,
};
pub(crate) use staging::Staging;

use crate::{Catalog, Consent, Progress, Result, Stage, Watch, WriteLock};

/// A round of no more rows is short.
const SHORT_ROUND: u64 = 1000;
/// After so many rounds that were not half as long as the one before, the writers are slowed.
const MOST_SLOW_ROUNDS: u32 = 4;
const ROWS_A_STEP: u64 = 256;

/// A table and its parts at the two ends of a round.
#[derive(Clone, Copy)]
pub(crate) struct Moments<'a> {
    pub before: &'a dyn ReadView,
    pub after: &'a dyn ReadView,
}

/// Knows where a table's rows go in the staged tables.
pub(crate) trait Follower<'a> {
    /// Whether it follows the rows of this table.
    fn follows(&self, table: &TableName) -> bool;

    /// Carries over how a row differs between the moments.
    fn follow(
        &mut self,
        moments: Moments<'_>,
        table: &TableName,
        row: &[u8],
        mirror: &mut Mirror<'a>,
    ) -> Result<()>;

    /// Every row of the round has been followed.
    fn end_round(&mut self, _mirror: &mut Mirror<'a>) -> Result<()> {
        Ok(())
    }
}

/// A change under way.
pub(crate) struct Online<'a> {
    catalog: &'a Catalog,
    table: TableName,
    /// Dropped before the tracker, which keeps the next change from meeting these tables.
    pub staging: Arc<Staging>,
    tracker: Tracker,
}

impl<'a> Online<'a> {
    /// Takes step 1, and returns the snapshot too. The lock is of no more use.
    pub(crate) fn begin(
        catalog: &'a Catalog,
        table: &TableName,
        lock: &mut WriteLock<'_>,
    ) -> Result<(Self, Catalog)> {
        let tracker = lock.trade_for_tracker();
        catalog.store().wait_for_all()?;
        let staging = Staging::new(catalog.store().clone());
        Ok((
            Self { catalog, table: table.clone(), staging, tracker },
            catalog.snapshot(table.as_str()),
        ))
    }

    /// The same in a folder. Elsewhere the lock stays, and the catalog is read as it is. A dry run
    /// needs only the snapshot.
    pub(crate) fn if_possible(
        catalog: &'a Catalog,
        table: &TableName,
        lock: &mut WriteLock<'_>,
        consent: Consent,
    ) -> Result<(Option<Self>, Catalog)> {
        if !catalog.store().is_local() {
            return Ok((None, catalog.clone()));
        }
        if consent != Consent::DryRun {
            return Self::begin(catalog, table, lock).map(|(online, base)| (Some(online), base));
        }
        let base = catalog.snapshot(table.as_str());
        lock.release();
        Ok((None, base))
    }

    /// Takes steps 3 and 4. `complete` adds its own changes to the last commit, while the tables stand still.
    pub(crate) fn finish<'f, F: Follower<'f>>(
        self,
        mut moment: Catalog,
        follower: &mut F,
        watch: Watch<'_>,
        complete: impl FnOnce(&mut F, &dyn Load, &Terms<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut mirror = Mirror::new(self.staging.clone());
        let mut last = u64::MAX;
        let mut slow_rounds = 0;
        // A load can make any round long, so they end too once the writers have been slowed.
        while last > SHORT_ROUND && slow_rounds < 2 * MOST_SLOW_ROUNDS {
            let rows = self.round(
                &mut moment,
                follower,
                &mut mirror,
                slow_rounds >= MOST_SLOW_ROUNDS,
                watch,
            )?;
            slow_rounds += u32::from(rows > last / 2);
            last = rows;
        }
        let lock = self.catalog.lock_named(&self.table, Purpose::Write, None)?;
        // What came while it waited for the lock need not hold up plain writes.
        self.round(&mut moment, follower, &mut mirror, false, watch)?;
        mirror.sync()?;
        self.round(&mut moment, follower, &mut mirror, false, watch)?;

        lock.lock_rows(|_, _| true)?;
        self.round(&mut moment, follower, &mut mirror, false, watch)?;
        let load = self.catalog.store().load()?;
        let terms = lock.terms();
        complete(follower, &*load, &terms)?;
        lock.hold()?;
        load.commit_on(&terms)?;
        // The snapshot goes after the lock, since to let go of it deletes the old files.
        drop(lock);
        Ok(())
    }

    /// Returns how many rows it followed.
    fn round<'f>(
        &self,
        moment: &mut Catalog,
        follower: &mut impl Follower<'f>,
        mirror: &mut Mirror<'f>,
        slows_writers: bool,
        watch: Watch<'_>,
    ) -> Result<u64> {
        let mut written = self.tracker.take();
        self.catalog.store().wait_for_all()?;
        let next = self.catalog.snapshot(self.table.as_str());
        // The snapshot may have some later writes too. Those are looked at again in the next round.
        for (table, more) in self.tracker.peek() {
            let written = written.entry(table).or_default();
            match more.rows {
                Some(rows) => rows.iter().for_each(|row| written.note(Some(row))),
                None => written.note(None),
            }
        }
        written.retain(|table, _| follower.follows(table));
        let moments = Moments { before: moment.view(), after: next.view() };
        let total = written.values().map(|it| Some(it.rows.as_ref()?.len() as u64)).sum();
        let mut done = 0;
        let mut pause = None;
        for_each_row(written, moments, |table, row| {
            follower.follow(moments, table, row, mirror)?;
            done += 1;
            if done % ROWS_A_STEP == 0 {
                mirror.write()?;
                watch(Progress::new(Stage::CatchingUp, done, total));
                self.catalog.resources.check_stop()?;
                pause = self.next_pause(pause.take(), slows_writers)?;
            }
            Ok(())
        })?;
        follower.end_round(mirror)?;
        mirror.write()?;
        watch(Progress::new(Stage::CatchingUp, done, Some(done)));
        *moment = next;
        Ok(done)
    }

    /// Writers that outrun the rounds get a short turn between two steps.
    fn next_pause(
        &self,
        last: Option<(WriteLock<'a>, Instant)>,
        is_wanted: bool,
    ) -> Result<Option<(WriteLock<'a>, Instant)>> {
        if let Some((lock, since)) = last {
            drop(lock);
            std::thread::sleep(since.elapsed() / 16);
        }
        if !is_wanted {
            return Ok(None);
        }
        let lock = self.catalog.lock_locally(&self.table, Purpose::Write)?;
        lock.lock_rows(|_, _| true)?;
        Ok(Some((lock, Instant::now())))
    }
}

/// Visits each row once, in order.
fn for_each_row(
    written: BTreeMap<TableName, Written>,
    moments: Moments<'_>,
    mut visit: impl FnMut(&TableName, &[u8]) -> Result<()>,
) -> Result<()> {
    for (table, written) in written {
        if let Some(rows) = written.rows {
            let mut rows = Vec::from_iter(rows);
            rows.sort_unstable();
            rows.iter().try_for_each(|row| visit(&table, row))?;
            continue;
        }
        let keys = |view: &dyn ReadView| -> Result<_> {
            let scan = Scan::new(KeyRange::all(), Selection::all().filtered(Filter::FirstKeyOnly));
            let scanner = view.descriptor(&table)?.map(|_| view.scan(&table, scan)).transpose()?;
            Ok(scanner.into_iter().flat_map(Rows::new).map(|row| row.map(|row| row.key)))
        };
        let mut sides = [keys(moments.before)?, keys(moments.after)?];
        let mut heads = [sides[0].next().transpose()?, sides[1].next().transpose()?];
        while let Some(row) = heads.iter().flatten().min().cloned() {
            visit(&table, &row)?;
            for (head, side) in heads.iter_mut().zip(&mut sides) {
                if head.as_ref() == Some(&row) {
                    *head = side.next().transpose()?;
                }
            }
        }
    }
    Ok(())
}
