//! Clears up after a change, whether it has ended, failed or been killed.

use rowhouse_model::{ErrorKind, Purpose, TableName, Terms};

use super::{CLONE, FORMER, Pair, beside};
use crate::cluster::{RowLog, lineage, swap};
use crate::descriptor::drop_tables;
use crate::{Catalog, Error, Result, WriteLock};

impl Catalog {
    /// Undoes or finishes a `rekey` on a cluster that was interrupted, once it has the table's lease.
    pub fn resume_rekey(&self, table: &TableName) -> Result<()> {
        self.clear_up(table, &self.lock_named(table, Purpose::Change, None)?).map(drop)
    }

    /// The same for the holder of the lease. Says whether it has finished a swap.
    pub(crate) fn clear_up(&self, table: &TableName, lock: &WriteLock<'_>) -> Result<bool> {
        let store = &**self.store();
        let has_finished = swap::resume(store, table)?;
        let log = RowLog::of(table);
        if !log.exists(store)? {
            return Ok(swap::clear_staging(store, table).map(|()| has_finished)?);
        }
        if store.table(log.name())?.enabled {
            store.disable_table(log.name())?;
        }
        lock.let_in_fronts()?;
        let late = self.find_late_writes(table)?;
        let scraps = [CLONE, FORMER].map(|suffix| beside(table, suffix, table));
        let is_scrap = |name: &TableName| scraps.iter().any(|scrap| name.is_within(scrap));
        for snapshot in store.snapshots()?.iter().filter(|it| it.table.is_within(table)) {
            let is_its = |suffix| {
                snapshot.name == swap::snapshot_of(&beside(table, suffix, &snapshot.table))
            };
            if [CLONE, FORMER].into_iter().any(is_its) {
                store.drop_snapshot(&snapshot.name)?;
            }
        }
        let tables = store.tables()?.into_iter().map(|info| info.descriptor.name);
        drop_tables(store, &Vec::from_iter(tables.filter(is_scrap)), &Terms::default())?;
        swap::clear_staging(store, table)?;
        store.drop_table(log.name())?;
        lock.shut_out_fronts()?;
        late.map_or(Ok(has_finished), Err)
    }

    /// Compares each table as it was dropped with its twin, if that is due. Returns what the user must be
    /// told of a difference.
    fn find_late_writes(&self, table: &TableName) -> Result<Option<Error>> {
        let store = &**self.store();
        let staged = swap::staged(table);
        let [now, successor] = [self.descriptor(table)?, self.descriptor(&staged)?];
        if now.as_ref().map(lineage) != successor.as_ref().map(lineage) {
            return Ok(None);
        }
        let (mut late, mut kept, mut is_carried) = (0, Vec::new(), true);
        for snapshot in store.snapshots()?.iter().filter(|it| it.table.is_within(table)) {
            let [former, clone] = [FORMER, CLONE].map(|it| beside(table, it, &snapshot.table));
            if snapshot.name != swap::snapshot_of(&former) {
                continue;
            }
            match store.clone_snapshot(&snapshot.name, &former) {
                Err(error) if error.kind() == ErrorKind::TableExists => {}
                cloned => cloned?,
            }
            is_carried = self.descriptor(&clone)?.is_none();
            let pair = Pair::of(self, &former, if is_carried { &staged } else { &clone })?;
            let earlier = late;
            pair.for_each_difference(&|_| {}, |mut rows| {
                pair.retain_differing(&mut rows)?;
                late += rows.len();
                if is_carried { pair.mirror(&rows, table) } else { Ok(()) }
            })?;
            if late > earlier {
                let name = snapshot.table.as_str().replace(':', "_");
                store.snapshot(
                    kept.push_mut(format!("{name}_before_rekey_{}", store.now())),
                    &former,
                    None,
                )?;
            }
        }
        let fate = if is_carried {
            "They have been carried over"
        } else {
            "The new table lacks those writes"
        };
        Ok((late > 0).then(|| {
            Error::Unfinished(format!(
                "`{table}` has its new key, but a program wrote {late} of its rows around the fronts at the \
                 last moment. {fate}, and the snapshot `{}` has the old table. Point that program at \
                 `rowhouse serve` now, since it knows nothing of the change",
                kept.join("`, `")
            ))
        }))
    }
}
