//! A new design. The clones stand for the snapshots of [a folder](crate::online): the successors always
//! hold what the clones do, and how a clone's row changes says how they must.

use std::sync::Arc;

use rowhouse_model::{Bytes, TableDescriptor, TableName};

use super::{CLONE, Change, Pair, RekeyOptions, Successors, beside};
use crate::cluster::swap;
use crate::online::records::RecordFollower;
use crate::online::{Mirror, Staging};
use crate::{Catalog, Result, Table, Watch, WriteLock};

/// The clones of a designed table's own rows.
pub(in super::super) struct Twins<'a> {
    catalog: &'a Catalog,
    table: TableDescriptor,
    pairs: Vec<Pair<'a>>,
    pub staging: Arc<Staging>,
}

impl<'a> Twins<'a> {
    /// The table has a log, and `descriptor`. From here on the fronts write again.
    pub(in super::super) fn make(
        catalog: &'a Catalog,
        table: &Table,
        descriptor: TableDescriptor,
        lock: &WriteLock<'_>,
    ) -> Result<Self> {
        let store = catalog.store();
        lock.let_in_fronts()?;
        let clone = |main| {
            let clone = beside(&descriptor.name, CLONE, main);
            store.snapshot(&swap::snapshot_of(&clone), main, None)?;
            store.clone_snapshot(&swap::snapshot_of(&clone), &clone)?;
            store.drop_snapshot(&swap::snapshot_of(&clone))?;
            let mut twin = store.table(&clone)?.descriptor;
            if twin.attributes.is_true("READONLY") {
                twin.attributes.remove("READONLY");
                store.alter_table(&twin)?;
            }
            Pair::of(catalog, main, &clone)
        };
        let pairs = table.mains().map(clone).collect::<Result<_>>()?;
        Ok(Self { catalog, table: descriptor, pairs, staging: Staging::new(store.clone()) })
    }

    /// That of the table or of one of its periods.
    pub(in super::super) fn of(&self, main: &TableName) -> TableName {
        beside(&self.table.name, CLONE, main)
    }

    /// The successors have been filled with so many `records`. `check` may still refuse the swap.
    pub(in super::super) fn finish<'f>(
        self,
        follower: &mut RecordFollower<'f>,
        (lock, records): (&WriteLock<'_>, u64),
        options: &RekeyOptions,
        watch: Watch<'_>,
        check: &dyn Fn(&RecordFollower<'f>) -> Result<()>,
    ) -> Result<()> {
        let Self { catalog, table, pairs, staging } = self;
        let mut rewritten = Rewritten { follower, mirror: Mirror::new(staging), check };
        Change { catalog, table, pairs, lock, watch }.finish(&mut rewritten, options, records)
    }
}

struct Rewritten<'a, 'f> {
    follower: &'a mut RecordFollower<'f>,
    mirror: Mirror<'f>,
    check: &'a dyn Fn(&RecordFollower<'f>) -> Result<()>,
}

impl Successors for Rewritten<'_, '_> {
    fn follow(&mut self, pair: &Pair<'_>, rows: &[Bytes]) -> Result<()> {
        let [_, clone] = pair.names();
        let before = self.follower.read_all(clone, rows)?;
        pair.mirror(rows, clone)?;
        let after = self.follower.read_all(clone, rows)?;
        self.follower.follow_all(rows, &before, &after, &mut self.mirror)
    }

    /// Only now are the rows all of one moment, so that two records with one key really collide.
    fn complete(&mut self) -> Result<()> {
        self.follower.place_waiting(&mut self.mirror)?;
        self.mirror.write()?;
        (self.check)(self.follower)?;
        Ok(self.mirror.staging.bring_up_to_date()?)
    }
}
