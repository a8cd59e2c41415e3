//! Rewrites a table on a cluster, while fronts read and write it.
//!
//! 1. The fronts start to keep a [log](RowLog) of the rows that they write.
//! 2. Each table with rows gets a *twin*. Under [a new salt](salt) that is its successor. Under
//!    [a new design](records) it is a clone, from which the successors are filled.
//! 3. The two are compared. A row that differs and is not in the log was written around the fronts,
//!    which ends the change.
//! 4. In rounds, the rows in the log are made the same in both, and so reach the successors.
//! 5. The table is frozen for one more round, and [swapped](swap). The fronts' calls wait meanwhile.
//!
//! A program may also write around the fronts between steps 3 and 5. A small table is compared again
//! while it is frozen. For a large one that would hold up the writers for too long, so its snapshot is
//! [compared after the swap](clear).

mod clear;
mod pair;
mod records;
mod salt;

use std::time::Instant;

use pair::Pair;
pub(super) use records::Twins;
use rowhouse_model::{Bytes, KeyRange, Scan, Selection, TableDescriptor, TableName};

use super::RekeyOptions;
use crate::cluster::journal::is_journal;
use crate::cluster::{RowLog, swap};
use crate::{
    Catalog, Error, Progress, Result, Role, RoleExt, Stage, TableErrorExt, Watch, WriteLock,
};

const ROWS_A_STEP: usize = 1000;
/// Rounds end once one is a single step, or after so many.
const MOST_ROUNDS: usize = 8;
/// What follows a table's name in those of its clones, and of its snapshots from the swap.
const CLONE: &str = ".rekey_base";
const FORMER: &str = ".rekey_old";

/// Brings rows of a table to its twin and its successors.
trait Successors {
    fn follow(&mut self, pair: &Pair<'_>, rows: &[Bytes]) -> Result<()>;

    /// The table stands still, and every row has been followed.
    fn complete(&mut self) -> Result<()>;
}

/// Steps 3 to 5.
struct Change<'a> {
    catalog: &'a Catalog,
    /// As the change found it.
    table: TableDescriptor,
    /// The table or its periods, each with its twin.
    pairs: Vec<Pair<'a>>,
    lock: &'a WriteLock<'a>,
    watch: Watch<'a>,
}

impl Change<'_> {
    /// `rows` is about how many there are.
    fn finish(
        mut self,
        successors: &mut dyn Successors,
        options: &RekeyOptions,
        rows: u64,
    ) -> Result<()> {
        let Self { catalog, lock, watch, .. } = self;
        let (store, table) = (&**catalog.store(), &self.table.name.clone());
        let log = RowLog::of(table);
        let started = Instant::now();
        self.pairs.iter().try_for_each(|pair| pair.check_all_is_logged(&log, rows, watch))?;
        let is_small = started.elapsed() < catalog.resources().lease / 4;
        for _ in 0..MOST_ROUNDS {
            swap::tables_of(store, table, true)?.iter().try_for_each(|it| store.flush(it, None))?;
            if self.round(&log, successors)? <= ROWS_A_STEP as u64 {
                break;
            }
        }
        if store.table(table)?.descriptor != self.table {
            return Err(Error::refused(
                format!("`{table}` was altered meanwhile, so it stays as it is"),
                "run `rekey` again",
            ));
        }

        lock.shut_out_fronts()?;
        self.add_new_periods()?;
        self.pairs.iter().try_for_each(|pair| swap::freeze(store, pair.names()[0]))?;
        self.round(&log, successors)?;
        successors.complete()?;
        let pairs = &self.pairs;
        for pair in pairs.iter().filter(|_| is_small) {
            pair.for_each_difference(&|_| {}, |rows| pair.refuse_any(rows))?;
        }
        swap::prepare(store, table)?;
        swap::disable(store, table, || lock.hold())?;
        if !is_small || options.keep_old {
            swap::thaw(store, table)?;
            options.keep_old(catalog, table)?;
        }
        for [name, _] in pairs.iter().filter(|_| !is_small).map(Pair::names) {
            store.snapshot(&swap::snapshot_of(&beside(table, FORMER, name)), name, None)?;
        }
        lock.hold()?;
        Ok(swap::replace(store, table)?)
    }

    /// A write makes its period before it is in the log, and an empty twin then does.
    fn add_new_periods(&mut self) -> Result<()> {
        let (catalog, table) = (self.catalog, &self.table.name);
        let Role::Designed(design) = Role::of(&self.table)? else { return Ok(()) };
        for period in catalog.resolve(design, true)?.mains() {
            if self.pairs.iter().all(|pair| pair.names()[0] != period) {
                let mut twin = catalog.store().table(period)?.descriptor;
                twin.name = beside(table, CLONE, period);
                catalog.store().create_table(&twin, &[])?;
                self.pairs.push(Pair::of(catalog, period, &twin.name)?);
            }
        }
        Ok(())
    }

    /// Returns how many rows it has followed.
    fn round(&mut self, log: &RowLog, successors: &mut dyn Successors) -> Result<u64> {
        let store = &**self.catalog.store();
        let mut logged = store.rows(log.name(), Scan::new(KeyRange::all(), Selection::all()))?;
        let mut done = 0;
        loop {
            self.catalog.resources().check_stop()?;
            let step = logged.by_ref().take(ROWS_A_STEP).collect::<Result<Vec<_>, _>>()?;
            if step.is_empty() {
                return Ok(done);
            }
            self.add_new_periods()?;
            self.pairs.iter().try_for_each(|pair| successors.follow(pair, &pair.rows_of(&step)))?;
            done += step.len() as u64;
            log.forget(store, step)?;
            (self.watch)(Progress::new(Stage::CatchingUp, done, None));
        }
    }
}

impl Catalog {
    /// Takes step 1, and returns the table's descriptor.
    pub(super) fn start_row_log(&self, table: &TableName) -> Result<TableDescriptor> {
        let store = &**self.store();
        let descriptor = store.table(table)?.descriptor;
        if is_journal(table) {
            return Err(Error::refused(
                format!("`{table}` is Rowhouse's own"),
                "name another table",
            ));
        }
        let mut scopes =
            descriptor.families().iter().filter_map(|it| it.attributes.get("REPLICATION_SCOPE"));
        if scopes.any(|scope| scope != b"0") {
            return Err(Error::refused(
                format!(
                    "`{table}` is replicated, and the other cluster would get keys that its table does not have"
                ),
                "set REPLICATION_SCOPE to 0, run `rekey` on both clusters, and set it back",
            ));
        }
        for name in [swap::staged(table), beside(table, CLONE, table), beside(table, FORMER, table)]
        {
            if self.descriptor(&name)?.is_some() {
                return Err(Error::refused(
                    format!("`rekey` needs the name `{name}`, and a table has it"),
                    "rename or drop that table",
                ));
            }
        }
        RowLog::of(table).create(store, table)?;
        Ok(descriptor)
    }

    /// Ends a change that had a log, however it went.
    pub(super) fn end_row_log<T>(
        &self,
        table: &TableName,
        lock: &WriteLock<'_>,
        outcome: Result<T>,
    ) -> Result<T> {
        // After a lost lease, whoever has it now clears up.
        lock.hold()?;
        let cleared = self.clear_up(table, lock);
        outcome.and_then(|done| cleared.map(|_| done))
    }
}

/// The name of `part`, which is `table` or one of its periods, with `suffix` after that of `table`.
fn beside(table: &TableName, suffix: &str, part: &TableName) -> TableName {
    let period = &part.as_str()[table.as_str().len()..];
    format!("{table}{suffix}{period}").parse().expect("the suffix leaves a name valid")
}
