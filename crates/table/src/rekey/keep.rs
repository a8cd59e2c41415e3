//! `--keep-old`: the old table as snapshots.

use rowhouse_model::TableName;

use super::RekeyOptions;
use crate::{Catalog, Error, Result, TableErrorExt};

impl RekeyOptions {
    /// The snapshots to take: of the table, and of each of its periods. Copies can be made again.
    fn snapshots(&self, catalog: &Catalog, table: &TableName) -> Result<Vec<(String, TableName)>> {
        let mut tables = vec![table.clone()];
        if let Some(design) = catalog.stored_design(table)? {
            tables
                .extend(catalog.resolve(design, true)?.mains().filter(|it| *it != table).cloned());
        }
        let named = |table: TableName| {
            (format!("{}_before_rekey", table.as_str().replace(':', "_")), table)
        };
        Ok(tables.into_iter().filter(|_| self.keep_old).map(named).collect())
    }

    /// The snapshots' names. Fails before any work is done if one is taken.
    pub(super) fn check_keep_old(
        &self,
        catalog: &Catalog,
        table: &TableName,
    ) -> Result<Vec<String>> {
        let names: Vec<_> = self.snapshots(catalog, table)?.into_iter().map(|it| it.0).collect();
        for name in &names {
            if catalog.store().snapshots()?.iter().any(|snapshot| snapshot.name == *name) {
                return Err(Error::refused(
                    format!("there is a snapshot `{name}` already"),
                    format!(
                        "remove it with `delete_snapshot '{name}'` in `rowhouse shell`, or leave out --keep-old"
                    ),
                ));
            }
        }
        Ok(names)
    }

    /// Takes them, while no one writes.
    pub(super) fn keep_old(&self, catalog: &Catalog, table: &TableName) -> Result<()> {
        let snapshots = if self.keep_old { self.snapshots(catalog, table)? } else { Vec::new() };
        Ok(snapshots
            .iter()
            .try_for_each(|(name, table)| catalog.store().snapshot(name, table, None))?)
    }
}
