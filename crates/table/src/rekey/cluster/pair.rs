//! A table and a twin that has the same rows, perhaps behind another salt. Rows go by their clients' keys.

use rowhouse_design::Salt;
use rowhouse_model::{
    Batch, Bytes, Durability, Error as StoreError, Live, Row, Rows, Selection, Store,
    TableDescriptor, TableName,
};

use super::super::salt::selection;
use super::ROWS_A_STEP;
use crate::cluster::RowLog;
use crate::cluster::swap::written_meanwhile;
use crate::history::HistorySink;
use crate::online::{RawRows, mirror};
use crate::raw::{client_scan, plain_salt};
use crate::scan::all_versions;
use crate::{Catalog, Progress, Result, Stage, Watch};

pub(super) struct Pair<'a> {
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
    pub(super) fn of(catalog: &'a Catalog, old: &TableName, new: &TableName) -> Result<Self> {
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
    pub(super) fn for_each_difference(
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
    pub(super) fn retain_differing(&self, rows: &mut Vec<Bytes>) -> Result<()> {
        for _ in 0..2 {
            let (old, new) =
                (self.old.histories(self.store(), rows)?, self.new.histories(self.store(), rows)?);
            rows.retain(|row| old.get(row) != new.get(row));
        }
        Ok(())
    }

    pub(super) fn refuse_any(&self, mut rows: Vec<Bytes>) -> Result<()> {
        self.retain_differing(&mut rows)?;
        rows.first().map_or(Ok(()), |row| {
            let error = written_meanwhile(&self.old.descriptor.name);
            Err(error.at(format_args!("row {}", rowhouse_model::Escaped(row))).into())
        })
    }

    /// A write is in the log before it is in the table, so the log is read last.
    pub(super) fn check_all_is_logged(
        &self,
        log: &RowLog,
        total: u64,
        watch: Watch<'_>,
    ) -> Result<()> {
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

    pub(super) fn names(&self) -> [&TableName; 2] {
        [&self.old, &self.new].map(|side| &side.descriptor.name)
    }

    /// The rows that these of the log stand for.
    pub(super) fn rows_of(&self, logged: &[Row]) -> Vec<Bytes> {
        logged.iter().map(|row| self.old.client_key(&row.key)).collect()
    }

    /// Writes to `target` what would make these rows of the twin read as the table's do.
    pub(super) fn mirror(&self, rows: &[Bytes], target: &TableName) -> Result<()> {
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
