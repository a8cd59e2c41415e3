//! Changes the salt of a table with no design on a cluster, while fronts read and write it.
//!
//! 1. The fronts start to keep a [log](RowLog) of the rows that they write.
//! 2. The table is copied, and then compared with its successor. A row that differs and is not in the
//!    log was written around the fronts, which ends the change.
//! 3. In rounds, the rows in the log are made the same in both.
//! 4. The table is frozen for one more round, and [swapped](swap). The fronts' calls wait meanwhile.
//!
//! A program may also write around the fronts between steps 2 and 4. A small table is compared again
//! while it is frozen. For a large one that would hold up the writers for too long, so its snapshot is
//! compared after the swap, and what differs is carried over then.

use std::time::Instant;

use rowhouse_design::Salt;
use rowhouse_model::{
    Batch, Bytes, Durability, Error as StoreError, ErrorKind, KeyRange, Live, Row, Rows, Scan,
    Selection, Store, TableDescriptor, TableName, Terms,
};

use super::RekeyOptions;
use super::salt::{Resalting, selection};
use crate::cluster::RowLog;
use crate::cluster::swap::{self, Swap};
use crate::descriptor::drop_tables;
use crate::history::HistorySink;
use crate::online::{RawRows, mirror};
use crate::raw::{client_scan, plain_salt};
use crate::scan::all_versions;
use crate::{Catalog, Error, Progress, Result, Stage, TableErrorExt, Watch, WriteLock};

const ROWS_A_STEP: usize = 1000;
/// Rounds end once one is a single step, or after so many.
const MOST_ROUNDS: usize = 8;

impl Resalting<'_> {
    /// Returns how many rows it has copied.
    pub(super) fn run_on_cluster(
        &self,
        lock: &WriteLock<'_>,
        options: &RekeyOptions,
        watch: Watch<'_>,
    ) -> Result<u64> {
        let (catalog, table) = (self.catalog, self.table);
        let store = &**catalog.store();
        let descriptor = store.table(table)?.descriptor;
        if descriptor
            .families()
            .iter()
            .any(|it| it.attributes.get("REPLICATION_SCOPE").is_some_and(|scope| scope != b"0"))
        {
            return Err(Error::refused(
                format!(
                    "`{table}` is replicated, and the other cluster would get keys that its table does not have"
                ),
                "set REPLICATION_SCOPE to 0, salt the table on both clusters, and set it back",
            ));
        }
        for name in [swap::staged(table), former(table)] {
            if catalog.descriptor(&name)?.is_some() {
                return Err(Error::refused(
                    format!("`rekey` needs the name `{name}`, and a table has it"),
                    "rename or drop that table",
                ));
            }
        }
        let log = RowLog::start(store, table)?;
        let outcome = self.swap(&log, lock, options, watch);
        // After a lost lease, whoever has it now clears up.
        lock.hold()?;
        let cleared = catalog.clear_up(table);
        outcome.and_then(|rows| cleared.map(|_| rows))
    }

    fn swap(
        &self,
        log: &RowLog,
        lock: &WriteLock<'_>,
        options: &RekeyOptions,
        watch: Watch<'_>,
    ) -> Result<u64> {
        let (catalog, table) = (self.catalog, self.table);
        let store = &**catalog.store();
        let load = Swap::adding_to(store, table, 0)?;
        let rows = self.fill(catalog.view(), &load, watch)?;
        let descriptor = store.table(table)?.descriptor;
        rowhouse_model::Load::alter_table(&load, &self.successor(descriptor.clone())?)?;
        let staged = swap::staged(table);
        let pair = Pair::of(catalog, table, &staged)?;

        let started = Instant::now();
        pair.check_all_is_logged(log, rows, watch)?;
        let is_small = started.elapsed() < catalog.resources().lease / 4;
        for _ in 0..MOST_ROUNDS {
            store.flush(&staged, None)?;
            if pair.follow(log, watch)? <= ROWS_A_STEP as u64 {
                break;
            }
        }
        if store.table(table)?.descriptor != descriptor {
            return Err(Error::refused(
                format!("`{table}` was altered meanwhile, so it stays as it is"),
                "run `rekey` again",
            ));
        }

        lock.hold()?;
        swap::freeze(store, table)?;
        pair.follow(log, watch)?;
        if is_small {
            pair.for_each_difference(&|_| {}, |rows| pair.refuse_any(rows))?;
        }
        swap::prepare(store, table)?;
        lock.hold()?;
        store.disable_table(table)?;
        if !is_small || options.keep_old {
            swap::thaw(store, table)?;
            options.keep_old(catalog, table)?;
        }
        if !is_small {
            store.snapshot(&swap::snapshot_of(&former(table)), table, None)?;
        }
        lock.hold()?;
        swap::replace(store, table)?;
        Ok(rows)
    }
}

impl Catalog {
    /// Undoes or finishes a `rekey` on a cluster that was interrupted, once it has the table's lease.
    pub fn resume_rekey(&self, table: &TableName) -> Result<()> {
        let _lock = self.lock_named(table, rowhouse_model::Purpose::Change, None)?;
        self.clear_up(table).map(drop)
    }

    /// The same for the holder of the lease. Says whether it has finished a swap.
    pub(super) fn clear_up(&self, table: &TableName) -> Result<bool> {
        let store = &**self.store();
        let has_finished = swap::resume(store, table)?;
        let log = RowLog::of(table);
        if !log.exists(store)? {
            return Ok(swap::clear_staging(store, table).map(|()| has_finished)?);
        }
        if store.table(log.name())?.enabled {
            store.disable_table(log.name())?;
        }
        let late = self.carry_late_writes(table)?;
        swap::clear_staging(store, table)?;
        store.drop_table(log.name())?;
        late.map_or(Ok(has_finished), Err)
    }

    /// Compares the table as it was dropped with its successor as it was cloned, if that is due.
    /// Returns what the user must be told of a difference.
    fn carry_late_writes(&self, table: &TableName) -> Result<Option<Error>> {
        let store = &**self.store();
        let (former, staged) = (former(table), swap::staged(table));
        let mut late = 0;
        let kept = format!("{}_before_rekey_{}", table.as_str().replace(':', "_"), store.now());
        if swap::has_snapshot(store, &former)? {
            let salt = |name| store.table(name).map(|it| crate::cluster::lineage(&it.descriptor));
            if salt(table)? == salt(&staged)? {
                match store.clone_snapshot(&swap::snapshot_of(&former), &former) {
                    Err(error) if error.kind() == ErrorKind::TableExists => {}
                    cloned => cloned?,
                }
                let pair = Pair::of(self, &former, &staged)?;
                pair.for_each_difference(&|_| {}, |mut rows| {
                    pair.retain_differing(&mut rows)?;
                    late += rows.len();
                    pair.mirror(&rows, table)
                })?;
            }
            if late > 0 {
                store.snapshot(&kept, &former, None)?;
            }
            store.drop_snapshot(&swap::snapshot_of(&former))?;
        }
        drop_tables(
            store,
            self.descriptor(&former)?.map(|it| it.name).as_slice(),
            &Terms::default(),
        )?;
        Ok((late > 0).then(|| {
            Error::Unfinished(format!(
                "`{table}` has its new salt, but a program wrote {late} of its rows around the fronts at the \
                 last moment. They have been carried over, and the snapshot `{kept}` has the old table. \
                 Point that program at `rowhouse serve` now, since it knows nothing of the salt"
            ))
        }))
    }
}

/// The name under which the old table is read after the swap.
fn former(table: &TableName) -> TableName {
    format!("{table}.rekey_old").parse().expect("the suffix leaves a name valid")
}

/// A table and its successor. Rows are named by their clients' keys.
struct Pair<'a> {
    catalog: &'a Catalog,
    old: Side,
    new: Side,
}

struct Side {
    descriptor: TableDescriptor,
    salt: Option<Salt>,
}

impl Side {
    fn stored(&self, row: &[u8]) -> Vec<u8> {
        [self.salt.as_ref().map_or(&[][..], |salt| salt.prefix_of(row)), row].concat()
    }

    fn client_key(&self, stored: &[u8]) -> Bytes {
        Bytes::copy_from_slice(
            stored.get(self.salt.as_ref().map_or(0, Salt::width)..).unwrap_or_default(),
        )
    }

    /// Reads from `table` under this side's keys.
    fn read(
        &self,
        (store, table): (&dyn Store, &TableName),
        rows: &[Bytes],
        selection: &Selection,
        sink: &mut dyn rowhouse_model::RowSink,
    ) -> Result<(), StoreError> {
        let stored = Vec::from_iter(rows.iter().map(|row| self.stored(row)));
        store
            .read_rows(table, &Vec::from_iter(stored.iter().map(Vec::as_slice)), selection, sink)
            .map(drop)
    }

    /// The packed versions of each row that has any.
    fn histories(
        &self,
        store: &dyn Store,
        rows: &[Bytes],
    ) -> Result<std::collections::HashMap<Bytes, Vec<u8>>> {
        let mut found = std::collections::HashMap::new();
        let mut sink = HistorySink::new(None, &self.descriptor, |history| {
            found.insert(self.client_key(history.row), history.cells.to_vec());
            Ok(())
        });
        self.read((store, &self.descriptor.name), rows, &all_versions(), &mut sink)?;
        drop(sink);
        Ok(found)
    }
}

impl<'a> Pair<'a> {
    fn of(catalog: &'a Catalog, old: &TableName, new: &TableName) -> Result<Self> {
        let side = |name| -> Result<_> {
            let descriptor = catalog.store().table(name)?.descriptor;
            Ok(Side { salt: plain_salt(&descriptor)?, descriptor })
        };
        Ok(Self { catalog, old: side(old)?, new: side(new)? })
    }

    fn store(&self) -> &'a dyn Store {
        &**self.catalog.store()
    }

    /// Scans both, and hands `take` the rows that differ, a step at a time. `watch` gets the count of rows.
    fn for_each_difference(
        &self,
        watch: &dyn Fn(u64),
        mut take: impl FnMut(Vec<Bytes>) -> Result<()>,
    ) -> Result<()> {
        let view = Live(self.catalog.store().clone());
        let scan = |side: &Side| {
            client_scan(&view, &side.descriptor.name, side.salt.as_ref(), all_versions())
                .map(Rows::new)
        };
        let mut sides = [scan(&self.old)?, scan(&self.new)?];
        let mut heads = [sides[0].next().transpose()?, sides[1].next().transpose()?];
        let mut differing = Vec::new();
        for done in 0.. {
            let Some(key) = heads.iter().flatten().map(|row| row.key.clone()).min() else { break };
            differing.extend((heads[0] != heads[1]).then(|| key.clone()));
            for (head, side) in heads.iter_mut().zip(&mut sides) {
                if head.as_ref().is_some_and(|row| row.key == key) {
                    *head = side.next().transpose()?;
                }
            }
            if done % ROWS_A_STEP as u64 == 0 {
                self.catalog.resources().check_stop()?;
                watch(done);
                take(std::mem::take(&mut differing))?;
            }
        }
        take(differing)
    }

    /// A cell may have expired between the reads of the two sides, so they are read twice more.
    fn retain_differing(&self, rows: &mut Vec<Bytes>) -> Result<()> {
        for _ in 0..2 {
            let (old, new) =
                (self.old.histories(self.store(), rows)?, self.new.histories(self.store(), rows)?);
            rows.retain(|row| old.get(row) != new.get(row));
        }
        Ok(())
    }

    fn refuse_any(&self, mut rows: Vec<Bytes>) -> Result<()> {
        self.retain_differing(&mut rows)?;
        rows.first().map_or(Ok(()), |row| {
            let error = swap::written_meanwhile(&self.old.descriptor.name);
            Err(error.at(format_args!("row {}", rowhouse_model::Escaped(row))).into())
        })
    }

    /// A write is in the log before it is in the table, so the log is read last.
    fn check_all_is_logged(&self, log: &RowLog, total: u64, watch: Watch<'_>) -> Result<()> {
        let watch = |done| watch(Progress::new(Stage::Comparing, done, Some(total.max(done))));
        let retain_unlogged = |rows: &mut Vec<Bytes>| -> Result<()> {
            let mut logged = Vec::<Row>::new();
            self.old.read((self.store(), log.name()), rows, &Selection::all(), &mut logged)?;
            let logged = std::collections::HashSet::<_>::from_iter(
                logged.iter().map(|row| self.old.client_key(&row.key)),
            );
            rows.retain(|row| !logged.contains(row));
            Ok(())
        };
        self.for_each_difference(&watch, |mut rows| {
            retain_unlogged(&mut rows)?;
            self.retain_differing(&mut rows)?;
            retain_unlogged(&mut rows)?;
            self.refuse_any(rows)
        })
    }

    /// One round. Returns how many rows it has followed.
    fn follow(&self, log: &RowLog, watch: Watch<'_>) -> Result<u64> {
        let mut logged =
            self.store().rows(log.name(), Scan::new(KeyRange::all(), Selection::all()))?;
        let mut done = 0;
        loop {
            self.catalog.resources().check_stop()?;
            let step = logged.by_ref().take(ROWS_A_STEP).collect::<Result<Vec<_>, _>>()?;
            if step.is_empty() {
                return Ok(done);
            }
            let rows = Vec::from_iter(step.iter().map(|row| self.old.client_key(&row.key)));
            self.mirror(&rows, &self.new.descriptor.name)?;
            log.forget(self.store(), step)?;
            done += rows.len() as u64;
            watch(Progress::new(Stage::CatchingUp, done, None));
        }
    }

    /// Writes to `target` what would make these rows of the successor read as the old table's do.
    fn mirror(&self, rows: &[Bytes], target: &TableName) -> Result<()> {
        let store = self.store();
        let mut batch = Batch::default();
        let mut write = |row: &[u8], cell, expiry| {
            mirror::push(&mut batch, target, &self.new.stored(row).into(), cell, expiry)
        };
        let carried = selection(&self.old.descriptor)?;
        let [mut history, mut stored] = [(); 2].map(|()| RawRows::default());
        if carried.raw {
            self.old.read((store, &self.old.descriptor.name), rows, &carried, &mut history)?;
        }
        self.new.read(
            (store, &self.new.descriptor.name),
            rows,
            &all_versions().raw(),
            &mut stored,
        )?;
        let mut wanted = self.old.histories(store, rows)?;
        for row in rows {
            history
                .take(&self.old.stored(row))
                .into_iter()
                .for_each(|(cell, expiry)| write(row, cell, expiry));
            let wanted = wanted.remove(row).unwrap_or_default();
            mirror::difference(stored.take(&self.new.stored(row)), &[], &wanted, |cell, expiry| {
                write(row, cell, expiry)
            });
        }
        batch
            .mutations
            .iter_mut()
            .for_each(|(_, mutation)| mutation.durability = Durability::Default);
        Ok(store.write(&batch).map(drop)?)
    }
}
