//! Rewrites a table under another salt. Its rows are carried as they are, so they need fit no design,
//! and in their clients' order, so they need no sort.

use rowhouse_design::{Design, DesignClients, DesignExt, DesignStorage, Presplit, RecordKey, Salt};
use rowhouse_model::{
    Budget, Bytes, Cell, FamilyDescriptorExt, KeepDeleted, KeyRange, Load, LoadCell, LoadStream,
    ReadView, RowSink, Scan, Selection, TableDescriptor, TableName,
};

use super::RekeyOptions;
use crate::descriptor::{CLIENT_REGIONS, DESIGN, SALT, rewritten_at};
use crate::online::{Follower, Mirror, Moments, Online, RawCells, Staging};
use crate::raw::regions::with_regions;
use crate::raw::salted::SaltedStream;
use crate::raw::{RawTable, client_scan};
use crate::scan::all_versions;
use crate::write::Batched;
use crate::{
    Catalog, Consent, Error, Progress, Result, Stage, TableErrorExt, Watch, WriteLock, history,
};

/// Each bucket that is being filled holds a file open, with its buffers. More take another pass.
const BUCKETS_A_PASS: usize = 128;

/// A change of the salt of a table, or of all its periods.
pub(super) struct Resalting<'a> {
    pub catalog: &'a Catalog,
    pub table: &'a TableName,
    /// The new design, if the table has one.
    pub design: Option<&'a Design>,
    pub old: Option<Salt>,
    pub new: Option<Salt>,
}

impl Resalting<'_> {
    /// Returns how many rows the snapshot had.
    pub(super) fn run(
        &mut self,
        mut lock: WriteLock<'_>,
        options: &RekeyOptions,
        watch: Watch<'_>,
    ) -> Result<u64> {
        let catalog = self.catalog;
        if options.consent == Consent::DryRun {
            lock.release();
            return self.fill(
                catalog.snapshot(self.table.as_str()).view(),
                &Batched::nowhere(),
                watch,
            );
        }
        if !catalog.store().is_local() {
            return self.run_on_cluster(&lock, options, watch);
        }
        let (online, base) = Online::begin(catalog, self.table, &mut lock)?;
        let staging = online.staging.clone();
        let load = staging.load()?;
        let rows = self.fill(base.view(), &*load, watch)?;
        load.commit()?;
        online.finish(base, self, watch, |this, load, _| this.complete(&staging, load, options))?;
        Ok(rows)
    }

    /// The tables that hold its rows.
    fn tables(&self, view: &dyn ReadView) -> Result<Vec<TableDescriptor>> {
        let all = view.descriptors()?.into_iter().filter(|table| self.follows(&table.name));
        Ok(all.map(std::sync::Arc::unwrap_or_clone).collect())
    }

    /// Where a new table is cut: as its design says, or between buckets, or where its clients know it to be.
    fn splits(&self, table: &TableName) -> Result<Vec<Bytes>> {
        Ok(match (self.design.map(|design| design.main().presplit()), &self.new) {
            (Some(Presplit::At(points)), _) if !points.is_empty() => points.clone(),
            (_, Some(salt)) => salt.splits(),
            _ => {
                self.regions(table)?.into_iter().skip(1).map(|region| region.range.start).collect()
            }
        })
    }

    fn regions(&self, table: &TableName) -> Result<Vec<rowhouse_model::Region>> {
        let store = &**self.catalog.store();
        Ok(RawTable::read(store, table)?.regions(store)?)
    }

    pub(super) fn fill(
        &self,
        view: &dyn ReadView,
        load: &dyn Load,
        watch: Watch<'_>,
    ) -> Result<u64> {
        let tables = self.tables(view)?;
        let buckets = self.new.as_ref().map_or(1, |salt| salt.prefixes().len());
        let estimates =
            tables.iter().map(|table| view.estimate_rows(&table.name, &[KeyRange::all()]));
        let total = estimates.sum::<Result<Option<u64>, _>>()?;
        let mut rows = 0;
        for table in &tables {
            self.check_all_in_buckets(view, &table.name)?;
            self.catalog.resources.hold(crate::Demand::Work(self.catalog.resources.sort_bytes))?;
            load.create_table(table, &self.splits(&table.name)?)?;
            for first in (0..buckets).step_by(BUCKETS_A_PASS) {
                let stream = match &self.new {
                    Some(salt) => Box::new(SaltedStream::new(load, &table.name, salt)),
                    None => load.stream(&table.name)?,
                };
                let is_due = |row: &[u8]| {
                    let salt = self.new.as_ref().filter(|_| buckets > BUCKETS_A_PASS);
                    salt.is_none_or(|salt| {
                        (first..first + BUCKETS_A_PASS).contains(&salt.bucket_of(row))
                    })
                };
                let mut sink =
                    Carrier { stream, is_due, takes_row: None, rows: &mut rows, outcome: Ok(()) };
                let mut scanner =
                    client_scan(view, &table.name, self.old.as_ref(), selection(table)?)?;
                let mut budget = Budget::rows(256);
                budget.bytes = 4 << 20;
                budget.split_rows = true;
                while !scanner.next(budget, &mut sink)?.is_finished() && sink.outcome.is_ok() {
                    self.catalog.resources.check_stop()?;
                    watch(Progress::new(
                        Stage::Writing,
                        *sink.rows,
                        total.map(|total| total.max(*sink.rows)),
                    ));
                }
                sink.outcome.and_then(|()| sink.stream.finish())?;
            }
        }
        Ok(rows)
    }

    /// A table that was built by hand may have rows that no client sees.
    fn check_all_in_buckets(&self, view: &dyn ReadView, table: &TableName) -> Result<()> {
        let Some(salt) = &self.old else { return Ok(()) };
        let stops = salt.prefixes().iter().cloned().chain([Bytes::new()]);
        let starts = salt
            .prefixes()
            .iter()
            .map(|prefix| KeyRange::prefix(prefix).stop)
            .filter(|it| !it.is_empty());
        for (start, stop) in [Bytes::new()].into_iter().chain(starts).zip(stops) {
            if view
                .scan(table, Scan::new(KeyRange::new(start, stop), Selection::all()))?
                .finds_any()?
            {
                let message = format!("`{table}` has rows that are in none of its buckets");
                let help = "they were written around its salt; delete them, or with a design run \
                            `rowhouse verify --repair`";
                return Err(Error::refused(message, help));
            }
        }
        Ok(())
    }

    /// The descriptors are taken as they are now, since a write may have altered them.
    fn complete(&self, staging: &Staging, load: &dyn Load, options: &RekeyOptions) -> Result<()> {
        options.keep_old(self.catalog, self.table)?;
        let now = self.catalog.snapshot(self.table.as_str());
        let mut holder = now.existing(self.table.as_str())?;
        match self.design.zip(now.stored_design(self.table)?) {
            Some((design, stored)) => {
                holder.attributes.set(DESIGN, design.succeeding(&stored).to_stored());
                holder = rewritten_at(holder, self.catalog.store().now());
            }
            None => holder = self.with_new_salt(holder),
        }
        let tables = self.tables(now.view())?;
        for table in &tables {
            self.ensure(staging, table)?;
            let next = self.for_clients(if table.name == holder.name {
                holder.clone()
            } else {
                table.clone()
            })?;
            staging.edit(&table.name, |_| next);
        }
        if !self.follows(self.table) {
            load.alter_table(&self.for_clients(holder)?)?;
        }
        Ok(staging.publish(load, &[])?)
    }

    fn with_new_salt(&self, mut table: TableDescriptor) -> TableDescriptor {
        table.attributes.remove(SALT);
        self.new.iter().fold(table, |table, salt| table.with(SALT, salt.prefixes().len()))
    }

    fn for_clients(&self, mut table: TableDescriptor) -> Result<TableDescriptor> {
        let regions = self.regions(&table.name)?;
        table.attributes.remove(CLIENT_REGIONS);
        Ok(if self.new.is_some() { with_regions(table, &regions) } else { table })
    }

    /// What becomes of the descriptor of a table with no design.
    pub(super) fn successor(&self, table: TableDescriptor) -> Result<TableDescriptor> {
        self.for_clients(self.with_new_salt(table))
    }

    fn ensure(&self, staging: &Staging, table: &TableDescriptor) -> Result<()> {
        if staging.descriptor(&table.name).is_none() {
            let splits = self.splits(&table.name)?;
            staging.ensure(&table.name, || (table.clone(), splits))?;
        }
        Ok(())
    }
}

/// Deleted cells are carried where a read can still see them. Under `NEW_VERSION_BEHAVIOR` they
/// cannot be, since a load has no order of writes.
pub(super) fn selection(table: &TableDescriptor) -> Result<Selection> {
    let families =
        table.families().iter().map(|family| family.settings()).collect::<Result<Vec<_>, _>>()?;
    let mut selection = all_versions();
    selection.raw = families.iter().any(|family| family.keep_deleted != KeepDeleted::No)
        && !families.iter().any(|family| family.new_version_behavior);
    Ok(selection)
}

impl<'a> Follower<'a> for Resalting<'_> {
    fn follows(&self, table: &TableName) -> bool {
        match self.design {
            Some(design) => design.order_in(table).is_some_and(|order| order.name().is_none()),
            None => table == self.table,
        }
    }

    fn follow(
        &mut self,
        moments: Moments<'_>,
        table: &TableName,
        row: &[u8],
        mirror: &mut Mirror<'a>,
    ) -> Result<()> {
        let view = moments.after;
        let Some(descriptor) = view.descriptor(table)? else { return Ok(()) };
        self.ensure(&mirror.staging, &descriptor)?;
        let key = row.get(self.old.as_ref().map_or(0, Salt::width)..).unwrap_or_default();
        let new_row = [self.new.as_ref().map_or(&[][..], |salt| salt.prefix_of(key)), key].concat();
        let carried = selection(&descriptor)?;
        if carried.raw {
            let mut cells = RawCells::default();
            view.read_rows(table, &[row], &carried, &mut cells)?;
            mirror.add(table, &new_row, cells)?;
        }
        let read =
            |sink: &mut dyn RowSink| view.read_rows(table, &[row], &all_versions(), sink).map(drop);
        let (_, cells) = history::of_row(None, &descriptor, read)?.pop().unwrap_or_default();
        mirror.set(table, None, RecordKey { row: new_row, column: Vec::new() }, cells);
        Ok(())
    }
}

/// Passes the rows that are due on to a stream.
struct Carrier<'a, F> {
    stream: Box<dyn LoadStream + 'a>,
    is_due: F,
    /// `None` between rows.
    takes_row: Option<bool>,
    rows: &'a mut u64,
    outcome: rowhouse_model::Result<()>,
}

impl<F: Fn(&[u8]) -> bool> Carrier<'_, F> {
    #[inline]
    fn take(
        &mut self,
        &Cell { row, family, qualifier, timestamp, kind, value }: &Cell<'_>,
        ttl_ms: Option<u64>,
    ) {
        if self.takes_row.is_none()
            && *self.takes_row.insert(self.outcome.is_ok() && (self.is_due)(row))
        {
            *self.rows += 1;
            self.outcome = self.stream.row(row);
        }
        if self.takes_row == Some(true) && self.outcome.is_ok() {
            self.outcome =
                self.stream.cell(&LoadCell { family, qualifier, timestamp, kind, ttl_ms, value });
        }
    }
}

impl<F: Fn(&[u8]) -> bool> RowSink for Carrier<'_, F> {
    fn cell(&mut self, cell: &Cell<'_>) {
        self.take(cell, None);
    }

    fn expiring_cell(&mut self, cell: &Cell<'_>, ttl_ms: u64) {
        self.take(cell, Some(ttl_ms));
    }

    fn end_row(&mut self, _: &[u8]) {
        self.takes_row = None;
    }
}

/// Whether two designs differ only in what stands in front of the same clients' key, and so in the pre-split.
pub(super) fn is_resalting(new: &Design, old: &Design) -> bool {
    let rest = |design: &Design| {
        let mut draft = design.draft().clone();
        draft.key = design.client_key_text().to_owned();
        draft.client_key = None;
        draft.regions = None;
        draft.splits = None;
        (draft, Vec::from_iter(design.copies().iter().map(|copy| copy.key_text().to_owned())))
    };
    (new.salt().is_some() || old.salt().is_some())
        && new.main().key_text() != old.main().key_text()
        && rest(new) == rest(old)
}
