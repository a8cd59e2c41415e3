//! What must happen to a store's tables for them to follow a design.

use std::collections::BTreeMap;

use rowhouse_keys::{Change, Design, Presplit};
use rowhouse_model::{Bytes, TableDescriptor, TableName};

use super::descriptor::{defaults, new_descriptor, updated};
use super::{Physical, Role, Table, adopt};
use crate::{Database, Error, Result};

/// Cells carry no expiry of their own unless a time field gives it, here as in HBase.
const REVIVAL: &str = "records that had expired come back, unless a compaction has removed them \
                       (to be rid of them, restore the old `ttl` and run `rowhouse compact` first)";

/// What became of a design.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Applied {
    /// Its table is new.
    Created,
    /// The table had no design, and this one gave the keys of this many sampled records.
    Adopted(u64),
    /// It replaced one that differed in these ways.
    Changed(Vec<String>),
    /// The table had it already.
    Unchanged,
}

/// The changes to existing tables. New tables are made by the write that carries the plan out,
/// which alone knows their periods and quantiles.
pub(crate) struct Plan {
    pub design: Design,
    pub applied: Applied,
    /// The tables that stay, as they will be.
    pub kept: BTreeMap<TableName, TableDescriptor>,
    pub altered: Vec<TableName>,
    pub dropped: Vec<TableName>,
    /// Where tables that stay are to be split.
    pub splits: Vec<(TableName, Bytes)>,
    /// A table that a copy should have is not there: it was dropped, or a write was interrupted.
    pub lacks_copy: bool,
    /// The stored records, and the places of the new copies that must be filled with them.
    pub backfill: Option<(Table, Vec<usize>)>,
}

impl Plan {
    fn new(design: Design, applied: Applied) -> Self {
        let (kept, altered, dropped, splits) = Default::default();
        Self { design, applied, kept, altered, dropped, splits, lacks_copy: false, backfill: None }
    }

    /// Brings the design's table into being, or into line with it.
    pub(crate) fn applying(db: &Database, design: &Design) -> Result<Self> {
        let descriptor = db.whole(design.table())?;
        match descriptor.as_ref().map(Role::of).transpose()? {
            Some(Role::Designed(stored)) => Self::changing(db, design, stored),
            Some(Role::PartOf(owner)) => Err(Error::refused(
                format!("`{}` is a part of the table `{owner}`", design.table()),
                "choose another name",
            )),
            Some(Role::Plain) if design.table_per().is_some() => Err(Error::refused(
                format!("the table `{}` exists, and has no periods", design.table()),
                "apply the design without `table_per` first, and then `rekey` to this one",
            )),
            None if design.table_per().is_none() => Ok(Self::new(design.clone(), Applied::Created)),
            _ => Self::adopting(db, design),
        }
    }

    /// Leaves a designed table as it is.
    pub(crate) fn keeping(db: &Database, table: &Table) -> Result<Self> {
        let mut plan = Self::new(table.design.clone(), Applied::Unchanged);
        for name in table.names() {
            let descriptor = db.descriptor(&name)?;
            plan.lacks_copy |= descriptor.is_none();
            plan.kept.extend(descriptor.map(|descriptor| (name, descriptor)));
        }
        Ok(plan)
    }

    /// Drops a designed table, for `design` to make it anew.
    pub(crate) fn replacing(table: &Table, design: &Design) -> Self {
        let changes = design.changes_from(&table.design).iter().map(Change::to_string).collect();
        Self { dropped: table.names(), ..Self::new(design.clone(), Applied::Changed(changes)) }
    }

    fn changing(db: &Database, design: &Design, stored: Design) -> Result<Self> {
        let changes = design.changes_from(&stored);
        refuse_rewrites(design, &changes)?;
        let table = db.resolve(stored.clone(), true)?;
        if changes.is_empty() {
            return Self::keeping(db, &table);
        }
        let applied = Applied::Changed(changes.iter().map(Change::to_string).collect());
        let mut plan = Self::new(design.succeeding(&stored), applied);
        let (design, codec) = (plan.design.clone(), db.store().preferred_compression());
        for (index, old) in stored.orders().iter().enumerate() {
            let stem = (index == 0 && stored.table_per().is_some()).then(|| stored.table());
            for name in table.physical(index).iter().map(|table| &table.name).chain(stem) {
                match design.orders().iter().find(|new| new.name() == old.name()) {
                    Some(new) => {
                        let before = new_descriptor(&stored, old, name, codec);
                        plan.keep(db, &before, &new_descriptor(&design, new, name, codec))?;
                    }
                    None => plan.dropped.extend(db.descriptor(name)?.map(|found| found.name)),
                }
            }
        }
        plan.follow_presplit(db, &table)?;
        let is_longer =
            stored.ttl_ms().is_some_and(|old| design.ttl_ms().is_none_or(|new| new > old));
        if is_longer && let Applied::Changed(changes) = &mut plan.applied {
            changes.push(REVIVAL.to_owned());
        }
        plan.fill_copies(table);
        Ok(plan)
    }

    /// Splits at the points that a changed pre-split adds, and says what it leaves undone.
    fn follow_presplit(&mut self, db: &Database, table: &Table) -> Result<()> {
        for (index, old) in table.design.orders().iter().enumerate() {
            let new = self.design.orders().iter().find(|new| new.name() == old.name());
            let Some(new) = new.filter(|new| new.presplit() != old.presplit()) else { continue };
            let mut done = "keeps its regions";
            if let Presplit::At(points) = new.presplit() {
                done = "is split at the new points, but no regions merge";
                for Physical { name, .. } in table.physical(index) {
                    let regions = db.store().regions(name)?;
                    let is_new = |point: &&Bytes| {
                        regions.binary_search_by(|r| r.range.start.cmp(point)).is_err()
                    };
                    self.splits.extend(
                        points.iter().filter(is_new).map(|point| (name.clone(), point.clone())),
                    );
                }
            }
            if let Applied::Changed(changes) = &mut self.applied {
                changes.push(format!("{} {done} until a `rekey`", new.table()));
            }
        }
        Ok(())
    }

    fn adopting(db: &Database, design: &Design) -> Result<Self> {
        let mut bare = design.draft().clone();
        bare.copies.clear();
        let table = db.resolve(bare.build()?.without_markers(), false)?;
        if table.physical(0).is_empty() {
            return Ok(Self::new(design.clone(), Applied::Created));
        }
        let mut plan = Self::new(design.without_markers(), Applied::Unchanged);
        let (design, mut sampled) = (plan.design.clone(), 0);
        for physical in table.physical(0) {
            sampled += adopt::prove(&**db.store(), &design, physical)?;
            let codec = db.store().preferred_compression();
            let wanted = new_descriptor(&design, design.main(), &physical.name, codec);
            plan.keep(db, &defaults(&design, &wanted), &wanted)?;
        }
        plan.applied = Applied::Adopted(sampled);
        plan.fill_copies(table);
        Ok(plan)
    }

    fn keep(
        &mut self,
        db: &Database,
        before: &TableDescriptor,
        after: &TableDescriptor,
    ) -> Result<()> {
        let Some(actual) = db.descriptor(&after.name)? else {
            self.lacks_copy = true;
            return Ok(());
        };
        let descriptor = updated(&actual, before, after);
        if descriptor != actual {
            self.altered.push(actual.name.clone());
        }
        self.kept.insert(actual.name, descriptor);
        Ok(())
    }

    /// Has the copies that `table` lacks filled from it.
    fn fill_copies(&mut self, table: Table) {
        let orders = self.design.orders();
        let is_new =
            |&at: &usize| table.design.orders().iter().all(|old| old.name() != orders[at].name());
        let copies: Vec<usize> = (1..orders.len()).filter(is_new).collect();
        self.backfill = (!copies.is_empty()).then_some((table, copies));
    }
}

pub(super) fn refuse_rewrites(design: &Design, changes: &[Change]) -> Result<()> {
    let rewrites = changes.iter().filter(|change| change.needs_rewrite());
    let rewrites: Vec<_> = rewrites.map(Change::to_string).collect();
    if rewrites.is_empty() {
        return Ok(());
    }
    Err(Error::refused(
        format!(
            "the table `{}` is stored under another design: {}",
            design.table(),
            rewrites.join("; ")
        ),
        "to rewrite the table under this one, run `rowhouse rekey` with it",
    ))
}
