//! Lists, compacts and drops tables, designed or not.

use std::collections::BTreeSet;
use std::time::Duration;

use rowhouse_design::{Design, DesignExpiry, DesignExt};
use rowhouse_model::{
    Budget, Cell, Filter, KeyRange, Purpose, RowSink, Scan, Selection, TableDescriptor, TableName,
};
use serde::{Deserialize, Serialize};

use crate::cluster::journal::is_journal;
use crate::cluster::swap;
use crate::descriptor::{drop_tables, owner};
use crate::lock::interrupted;
use crate::raw::periods::table_name;
use crate::raw::{RawTable, plain_salt};
use crate::{
    Catalog, Error, Result, Role, RoleExt, Table, TableErrorExt, TableExt, WriteLock, parallel,
    scan,
};

/// A table of the store.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TableSummary {
    /// Its name.
    pub name: TableName,
    /// What it is to the designs.
    pub role: Role,
    /// The key of its rows, if a design or a salt gives one.
    pub key: Option<String>,
    /// How many regions it has.
    pub regions: usize,
    /// An estimate of its size.
    pub bytes: u64,
}

/// A region, with its rows counted.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RegionSummary {
    /// The physical table that it is a part of.
    pub table: TableName,
    /// Its keys.
    pub range: KeyRange,
    /// Its rows. A wide row counts once.
    pub rows: u64,
    /// An estimate of its size.
    pub bytes: u64,
}

/// What a compaction did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Compacted {
    /// The size of the tables before.
    pub bytes_before: u64,
    /// Their size now.
    pub bytes_after: u64,
    /// The period tables that had expired.
    pub dropped: Vec<TableName>,
}

/// A block counts in the region where it ends, which says little of regions of a few blocks. Those
/// share their bytes with the next by their rows.
fn share_blocks(regions: &mut [RegionSummary]) {
    const FEW_BLOCKS: u64 = 256 << 10;
    for sharers in regions.chunk_by_mut(|a, b| a.bytes < FEW_BLOCKS && a.table == b.table) {
        let mut rows: u64 = sharers.iter().map(|region| region.rows).sum();
        let mut bytes: u64 = sharers.iter().map(|region| region.bytes).sum();
        if rows == 0 {
            continue;
        }
        for region in sharers {
            region.bytes = (bytes as f64 * region.rows as f64 / rows.max(1) as f64) as u64;
            bytes = bytes.saturating_sub(region.bytes);
            rows -= region.rows;
        }
    }
}

fn salt_in_words(table: &TableDescriptor) -> Result<Option<String>> {
    Ok(plain_salt(table)?.map(|salt| format!("salt({}), the clients' key", salt.prefixes().len())))
}

impl Catalog {
    /// Every table of the store, by name, copies and periods among them.
    pub fn tables(&self) -> Result<Vec<TableSummary>> {
        let mut tables: Vec<TableSummary> = Vec::new();
        for table in self.store().tables()?.into_iter().filter(|t| !is_journal(&t.descriptor.name))
        {
            let role = Role::of(&table.descriptor)?;
            let name = table.descriptor.name.clone();
            // An owner's name is the start of its parts' names, so it has been listed.
            let holder = match &role {
                Role::PartOf(owner) => tables.iter().find(|t| t.name == *owner).map(|t| &t.role),
                own => Some(own),
            };
            let key = match holder {
                Some(Role::Designed(design)) => key_of(design, &name),
                _ => salt_in_words(&table.descriptor)?,
            };
            let regions = self.store().regions(&name)?.len();
            let bytes = self.size(&name)?;
            tables.push(TableSummary { name, role, key, regions, bytes });
        }
        Ok(tables)
    }

    /// The key of a table that has a salt and no design, in words.
    pub fn salt_without_design(&self, table: &TableName) -> Result<Option<String>> {
        salt_in_words(&self.store().table(table)?.descriptor)
    }

    /// The regions of a table in key order, or of each of its periods. This reads all its keys.
    pub fn regions(&self, name: &str) -> Result<Vec<RegionSummary>> {
        let names = match self.designed(name)? {
            Ok(table) => table.mains().cloned().collect(),
            Err(name) => vec![name],
        };
        let mut regions = Vec::new();
        for table in names {
            for region in self.store().regions(&table)? {
                let bytes = region.file_bytes + region.memory_bytes;
                let summary =
                    RegionSummary { table: table.clone(), range: region.range, rows: 0, bytes };
                regions.push(parking_lot::Mutex::new(summary));
            }
        }
        parallel::share_out(&mut vec![(); self.resources.threads], &regions, |(), region| {
            self.count_rows(&mut region.lock())
        })?;
        let mut regions: Vec<_> = regions.into_iter().map(|region| region.into_inner()).collect();
        share_blocks(&mut regions);
        Ok(regions)
    }

    fn count_rows(&self, region: &mut RegionSummary) -> Result<()> {
        struct Counter<'a>(&'a mut u64);
        impl RowSink for Counter<'_> {
            fn cell(&mut self, _: &Cell<'_>) {}
            fn end_row(&mut self, _: &[u8]) {
                *self.0 += 1;
            }
        }
        let keys = Scan::new(region.range.clone(), Selection::all().filtered(Filter::FirstKeyOnly));
        let mut scanner = self.store().scan(&region.table, keys)?;
        while !scanner.next(Budget::rows(65_536), &mut Counter(&mut region.rows))?.is_finished() {}
        Ok(())
    }

    /// Drops a table's expired periods, and flushes and major-compacts the rest, copies included.
    pub fn compact(&self, name: &str) -> Result<Compacted> {
        let mut compacted = Compacted::default();
        let mut names = {
            let lock = self.lock(name, Purpose::Change)?;
            let table = self.designed(name)?;
            if lock.finds_stale_copies() {
                return Err(interrupted(name));
            }
            let names = table.as_ref().map_or_else(|name| vec![name.clone()], Table::names);
            compacted.bytes_before = names.iter().map(|name| self.size(name)).sum::<Result<_>>()?;
            if let Ok(table) = &table {
                compacted.dropped = self.drop_expired_periods(table, &lock)?;
            }
            names
        };
        let dropped = BTreeSet::from_iter(&compacted.dropped);
        names.retain(|name| !dropped.contains(name));
        self.store().flush_and_compact(&names)?;
        compacted.bytes_after = names.iter().map(|name| self.size(name)).sum::<Result<_>>()?;
        Ok(compacted)
    }

    /// Makes the tables of the current and the next period for each design that has periods, so
    /// that clients find them. It fails with `Busy` if a job is in the way of any.
    pub fn prepare_periods(&self) -> Result<()> {
        let store = &**self.store();
        let mut outcome = Ok(());
        let is_scrap = |table: &TableName| table.as_str().contains(swap::SUFFIX);
        for table in
            store.tables()?.into_iter().filter(|it| it.enabled && !is_scrap(&it.descriptor.name))
        {
            let Ok(Role::Designed(design)) = Role::of(&table.descriptor) else { continue };
            let Some(current) = design.table_per().map(|per| per.period_at(store.now())) else {
                continue;
            };
            for name in [current, current + 1].map(|period| table_name(&design, 0, Some(period))) {
                if store.version(&name).is_none() {
                    let lock =
                        |table: &TableName| self.locks.lock(table, Purpose::Write, Duration::ZERO);
                    outcome = outcome.and(RawTable::create_period(store, &name, lock).map(drop));
                }
            }
        }
        Ok(outcome?)
    }

    /// Drops a table with its copies and periods, and returns their names, its own last.
    pub fn drop_table(&self, name: &str) -> Result<Vec<TableName>> {
        if let Some(workspace) = &self.workspace {
            return workspace.drop_table(self, name);
        }
        let lock = self.lock(name, Purpose::Change)?;
        // A table that `copy` has not finished can be dropped too.
        let found = TableName::new(name).ok().map(|name| self.descriptor(&name)).transpose()?;
        let descriptor = found.flatten().map_or_else(|| self.existing(name), Ok)?;
        if let Some(owner) = owner(&descriptor)
            && let Some(holder) = self.descriptor(&owner)?
            // A table that was restored from a snapshot has disowned its copies.
            && !matches!(Role::of(&holder), Ok(Role::Designed(it)) if it.order_in(&descriptor.name).is_none())
        {
            return Err(Error::refused(
                format!("`{name}` is a part of the table `{owner}`"),
                format!("drop `{owner}`, or take the copy out of its design and `apply` that"),
            ));
        }
        self.clear_up(&descriptor.name, &lock)?;
        // Where this is not one step, a drop that was interrupted can be run again.
        let mut names = self.parts_of(&descriptor.name)?;
        names.push(descriptor.name);
        lock.begin()?;
        drop_tables(&**self.store(), &names, &lock.terms())?;
        lock.finish().map(|()| names)
    }

    fn drop_expired_periods(&self, table: &Table, lock: &WriteLock<'_>) -> Result<Vec<TableName>> {
        let design = table.design();
        let store = &**self.store();
        let (Some(per), Some(ttl_ms)) = (design.table_per(), design.ttl_ms()) else {
            return Ok(Vec::new());
        };
        let by_period = design.time_field().is_some_and(|field| field.index() == per.field());
        // A table that is found empty must not be written to before it is dropped.
        lock.lock_rows(move |_, _| !by_period)?;
        let mut over = BTreeSet::new();
        for main in table.physical(0) {
            let is_over = match main.period.filter(|_| by_period) {
                Some(period) => per.last_time(period).saturating_add(ttl_ms) <= store.now(),
                None => {
                    main.period < Some(per.period_at(store.now()))
                        && scan::is_empty(store, &main.name, Selection::all())?
                }
            };
            over.extend(is_over.then_some(main.period));
        }
        let mut parts = Vec::from_iter(table.all_physical().filter(|it| over.contains(&it.period)));
        parts.sort_by_key(|part| part.period);
        let expired: Vec<_> = parts.into_iter().map(|part| part.name.clone()).collect();
        if !expired.is_empty() {
            // The copies go first, so that an interruption leaves the period to be found again.
            drop_tables(store, &Vec::from_iter(expired.iter().rev().cloned()), &lock.terms())?;
        }
        Ok(expired)
    }

    /// The designed table of this name, or else the name of the plain table or part.
    fn designed(&self, name: &str) -> Result<Result<Table, TableName>> {
        let descriptor = self.existing(name)?;
        Ok(match Role::of(&descriptor)? {
            Role::Designed(design) => Ok(self.resolve(design, true)?),
            _ => Err(descriptor.name),
        })
    }
}

fn key_of(design: &Design, name: &TableName) -> Option<String> {
    let is_period = |order| design.table_per().and_then(|per| per.period_of_table(order, name));
    let mut orders = design.orders().iter();
    let order = orders.find(|order| order.table() == name || is_period(order).is_some())?;
    Some(order.key_text().to_owned())
}
