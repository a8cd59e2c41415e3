//! One moment of a statement's tables.

use rowhouse_design::Design;
use rowhouse_model::{Rights, TableName};
use rowhouse_table::{Catalog, Result, Table};

use crate::statement::{Statement, is_table_of};

pub(crate) struct Moment {
    pub snapshot: Catalog,
    /// On a cluster, where `snapshot` costs calls that the read of one row can do without.
    pub live: Option<Catalog>,
    /// The design to read its table through, if not the stored one.
    through: Option<Design>,
    names: Vec<TableName>,
    /// The tables whose copies were stale just before.
    stale: Vec<TableName>,
}

impl Moment {
    pub(crate) fn take(
        catalog: &Catalog,
        statement: &Statement,
        through: Option<&Design>,
    ) -> Result<Moment> {
        let name = |table: &str| match through.filter(|design| is_table_of(design, table)) {
            Some(design) => Some(design.table().clone()),
            None => TableName::new(table).ok(),
        };
        let names = Vec::from_iter(statement.tables.iter().filter_map(|table| name(&table.text)));
        // A writer that takes the folder's server for a cluster may begin or end meanwhile.
        let had_journal = catalog.store().is_local() && catalog.has_journal(&names);
        names.iter().try_for_each(|name| catalog.store().await_swap(name).map(drop))?;
        let mut stale = Vec::new();
        for name in names.iter().filter(|_| had_journal) {
            if catalog
                .stored_design(name)?
                .map_or(Ok(false), |it| catalog.copies_may_be_stale(&it))?
            {
                stale.push(name.clone());
            }
        }
        Ok(Moment {
            snapshot: catalog.for_query(&names),
            live: catalog.store().is_remote().then(|| catalog.clone()),
            through: through.cloned(),
            stale,
            names,
        })
    }

    /// Whether a write to a table's copies has not finished, so that they must not be read.
    pub(crate) fn has_stale_copies(&self, design: &Design) -> Result<bool> {
        let may_tell = !self.snapshot.store().is_local() || self.snapshot.has_journal(&self.names);
        Ok(self.stale.contains(design.table())
            || may_tell && self.snapshot.copies_may_be_stale(design)?)
    }

    pub(crate) fn table(&self, name: &str) -> Result<Table> {
        self.snapshot.authorize(name, Rights::READ)?;
        match self.through.as_ref().filter(|design| is_table_of(design, name)) {
            Some(design) => self.snapshot.table_as(design),
            None => self.snapshot.table(name),
        }
    }
}
