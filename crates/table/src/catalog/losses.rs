//! Counts what a change of design would delete.

use rowhouse_design::{Design, DesignExpiry, DesignExt};
use rowhouse_model::{
    Budget, Cell, FamilyDescriptorExt, FamilySettings, KeyRange, RowSink, Scan, Selection,
    TableDescriptor,
};
use serde::{Deserialize, Serialize};

use super::{Applied, Catalog, Plan, Table};
use crate::rekey::Tally;
use crate::{Error, Result, TableErrorExt, scan};

/// `1 record`, `2 records`
fn counted(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Whether a change of design may delete records, versions or copies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Consent {
    /// It is refused if it would, with the count of what would go.
    #[default]
    Withheld,
    /// It may.
    Given,
    /// Nothing is changed at all: the work is only rehearsed.
    DryRun,
}

impl Consent {
    /// Refuses losses that have not been agreed to.
    pub fn check(self, design: &Design, losses: &[String]) -> Result<()> {
        if losses.is_empty() || self != Self::Withheld {
            return Ok(());
        }
        let table = design.table();
        Err(Error::refused(
            format!("this design would delete from `{table}` {}", losses.join(", and ")),
            format!(
                "if that is meant, give --yes; `rowhouse tables --design {table}` prints the stored design"
            ),
        ))
    }
}

impl Plan {
    /// What carrying it out would delete, each as a phrase with its count.
    pub fn losses(&self, catalog: &Catalog) -> Result<Vec<String>> {
        let Some(table) = &self.stored else { return Ok(Vec::new()) };
        let lives_shorter = self.design.ttl_ms().unwrap_or(i64::MAX)
            < self.stored_ttl_ms(table).unwrap_or(i64::MAX);
        let mut losses = Vec::new();
        let mut expiring = 0;
        if lives_shorter || self.removed_copies(table).next().is_some() {
            let records;
            (records, expiring) = self.count_records(catalog, table)?;
            losses.extend(self.describe_record_losses(table, records, expiring));
        }
        let mut cells = LostCells::default();
        for name in table.mains().filter(|name| self.altered.contains(name)) {
            cells.count(catalog, &catalog.store().table(name)?.descriptor, &self.kept[name])?;
        }
        losses.extend(self.describe_versions(cells.surplus));
        if cells.expiring > 0 && expiring == 0 {
            losses
                .push(format!("{} that are older than its `ttl`", counted(cells.expiring, "cell")));
        }
        Ok(losses)
    }

    /// A table that was built by hand is read through the new design, and had none.
    fn stored_ttl_ms(&self, table: &Table) -> Option<i64> {
        table.design().ttl_ms().filter(|_| !matches!(self.applied, Applied::Adopted(_)))
    }

    fn removed_copies<'a>(&'a self, table: &'a Table) -> impl Iterator<Item = &'a str> {
        let names = table.design().copies().iter().filter_map(|copy| copy.name());
        names.filter(|name| self.design.copies().iter().all(|copy| copy.name() != Some(name)))
    }

    pub(crate) fn describe_rewrite_losses(&self, table: &Table, tally: &Tally) -> Vec<String> {
        let mut losses = self.describe_record_losses(table, tally.records, tally.expiring);
        losses.extend(self.describe_versions(tally.lost_versions));
        losses.extend(
            (tally.misfits > 0)
                .then(|| format!("{} that `other_rows` ignores", counted(tally.misfits, "row"))),
        );
        losses
    }

    /// For a table of so many records, of which so many expire under the new design.
    fn describe_record_losses(&self, table: &Table, records: u64, expiring: u64) -> Vec<String> {
        let records = counted(records, "record");
        let copies =
            self.removed_copies(table).map(|name| format!("the copy `{name}` of its {records}"));
        let expiring = (expiring > 0)
            .then(|| format!("{expiring} of its {records}, which are older than the new `ttl`"));
        expiring.into_iter().chain(copies).collect()
    }

    fn describe_versions(&self, versions: u64) -> Option<String> {
        (versions > 0).then(|| format!("{} of cells", counted(versions, "older version")))
    }

    /// The records that live, and those of them that would not.
    fn count_records(&self, catalog: &Catalog, table: &Table) -> Result<(u64, u64)> {
        let now = catalog.store().now();
        let old_ttl_ms = self.stored_ttl_ms(table);
        let mut records = 0;
        let mut expiring = 0;
        for name in table.mains() {
            scan::for_each_record(
                catalog.view(),
                name,
                self.design.main(),
                KeyRange::all(),
                |found| {
                    let expiry = self.design.expires_at(found.record, found.written);
                    // Where both have a `ttl`, they count it from the same time.
                    let since = self.design.record_time(found.record).unwrap_or(found.written);
                    if old_ttl_ms.is_none_or(|ttl| since.saturating_add(ttl) > now) {
                        records += 1;
                        expiring += u64::from(expiry.is_some_and(|at| at <= now));
                    }
                    catalog.resources.check_stop()
                },
            )?;
        }
        Ok((records, expiring))
    }
}

/// The cells that a family's new settings would drop.
#[derive(Default)]
struct LostCells {
    max_versions: u32,
    oldest_live: i64,
    qualifier: Option<Vec<u8>>,
    versions: u32,
    surplus: u64,
    expiring: u64,
}

impl LostCells {
    fn count(
        &mut self,
        catalog: &Catalog,
        old: &TableDescriptor,
        new: &TableDescriptor,
    ) -> Result<()> {
        let store = catalog.store();
        let ttl = |settings: &FamilySettings| settings.ttl_ms.unwrap_or(i64::MAX);
        for family in old.families() {
            let before = family.settings()?;
            let after = new.family(&family.name).unwrap_or(family).settings()?;
            if after.max_versions >= before.max_versions && ttl(&after) >= ttl(&before) {
                continue;
            }
            self.max_versions = after.max_versions;
            self.oldest_live = store.now() - ttl(&after);
            let all = Selection::all().family(family.name.clone()).versions(u32::MAX);
            let mut scanner = store.scan(&old.name, Scan::new(KeyRange::all(), all))?;
            while !scanner.next(Budget::rows(4096), self)?.is_finished() {
                catalog.resources.check_stop()?;
            }
        }
        Ok(())
    }
}

impl RowSink for LostCells {
    fn cell(&mut self, cell: &Cell<'_>) {
        if self.qualifier.as_deref() != Some(cell.qualifier) {
            self.qualifier = Some(cell.qualifier.to_vec());
            self.versions = 0;
        }
        self.versions += 1;
        // An empty cell only shows that a record is there.
        if cell.value.is_empty() {
            return;
        }
        self.surplus += u64::from(self.versions > self.max_versions);
        self.expiring += u64::from(cell.timestamp < self.oldest_live);
    }

    fn end_row(&mut self, _: &[u8]) {
        self.qualifier = None;
    }
}
