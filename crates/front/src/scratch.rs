//! Works out what batches do to some rows of a cluster, by running them on an engine in memory that has
//! just those rows. So conditions, increments, timestamps and triggers follow the rules of a folder.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rowhouse_design::{Design, DesignExt};
use rowhouse_engine::{Engine, ManualClock, Options, OptionsExt};
use rowhouse_model::{
    Admin, Backend, Batch, Budget, Bytes, Durability, Error, ErrorKind, FamilyDescriptor, KeyRange,
    Mutation, Namespace, Op, Outcome, Result, Row, Scan, Selection, Store, TableDescriptor,
    TableName, Terms, Timestamp,
};
use rowhouse_table::RawRows;

use crate::tables::Listing;

/// The attributes of a family that decide what a read gives.
const RULES: [&str; 5] =
    ["VERSIONS", "MIN_VERSIONS", "TTL", "KEEP_DELETED_CELLS", "NEW_VERSION_BEHAVIOR"];
/// A cell that is stamped further ahead stands for one in the table that is, and does not move the clock.
const LARGEST_LEAD_MS: Timestamp = 1000;

/// How much of a row must be known.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Depth {
    /// It is only written.
    Nothing,
    Values,
    /// Its tombstones too, which may hide a cell that brings its own timestamp.
    Raw,
}

/// What some batches touch.
#[derive(Default)]
pub(crate) struct Needs {
    tables: BTreeSet<TableName>,
    rows: BTreeMap<(TableName, Bytes), Depth>,
    durability: Durability,
    /// Whether any changes several rows.
    pub joins_rows: bool,
    pub bytes: usize,
}

impl Needs {
    pub(crate) fn of(batch: &Batch, terms: &Terms<'_>) -> Self {
        let joins_rows = batch
            .mutations
            .windows(2)
            .any(|pair| (&pair[0].0, &pair[0].1.row) != (&pair[1].0, &pair[1].1.row));
        let mut needs = Self { joins_rows, ..Self::default() };
        needs.tables.extend(terms.expected.iter().map(|(table, _)| table.clone()));
        for (table, mutation) in &batch.mutations {
            needs.durability = needs.durability.max(mutation.durability);
            for change in &mutation.changes {
                let value = if let Op::Put(value) | Op::Append(value) = &change.op {
                    value.len()
                } else {
                    0
                };
                needs.bytes += mutation.row.len() + change.qualifier.len() + value;
            }
            let is_stamped = mutation.changes.iter().any(|it| it.timestamp.is_some());
            let reads =
                mutation.changes.iter().any(|it| it.op.is_computed() || it.op == Op::DeleteVersion);
            let depth = if is_stamped {
                Depth::Raw
            } else if reads {
                Depth::Values
            } else {
                Depth::Nothing
            };
            needs.need((table.clone(), mutation.row.clone()), depth);
        }
        let checked = batch.conditions.iter().map(|(table, it)| (table.clone(), it.row.clone()));
        for row in checked.chain(terms.trigger.iter().flat_map(|trigger| trigger.reads())) {
            needs.need(row, Depth::Values);
        }
        needs
    }

    fn need(&mut self, row: (TableName, Bytes), depth: Depth) {
        let known = self.rows.entry(row).or_insert(depth);
        *known = depth.max(*known);
    }

    pub(crate) fn add(&mut self, more: Self) {
        self.tables.extend(more.tables);
        more.rows.into_iter().for_each(|(row, depth)| self.need(row, depth));
        self.durability = self.durability.max(more.durability);
        self.joins_rows |= more.joins_rows;
        self.bytes += more.bytes;
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = &Bytes> {
        self.rows.keys().map(|(_, row)| row)
    }
}

pub(crate) struct Scratch {
    /// The tables as they were when the rows were read.
    pub listing: Arc<Listing>,
    engine: Engine,
    /// What each table had before any batch.
    before: BTreeMap<TableName, RawRows>,
    now: Timestamp,
    /// Whether the copies may have cells or tombstones that are stamped later.
    has_future: bool,
    /// Whether all the rows have been read, and none was there.
    pub are_new: bool,
    durability: Durability,
}

impl Scratch {
    /// The rows must have been claimed. `is_ahead` if a commit has stamped a cell later than `now`.
    pub(crate) fn fill(
        listing: Arc<Listing>,
        needs: &Needs,
        now: Timestamp,
        is_ahead: bool,
    ) -> Result<Self> {
        let clock = Arc::new(ManualClock::new(now));
        let engine = Engine::in_memory(
            Options::default().with_memory(256 << 20).with_clock(clock).without_threads(),
        )?;
        let mut before = BTreeMap::new();
        let mut seed = Batch::default();
        for known in needs.tables.iter().filter_map(|name| listing.tables.get(name)) {
            let table = &known.info.descriptor.name;
            if engine.namespace(table.namespace()).is_err() {
                engine.create_namespace(&Namespace::new(table.namespace())?)?;
            }
            engine.create_table(&bare(&known.info.descriptor), &[])?;
            let mut rows = RawRows::default();
            for (depth, selection) in [
                (Depth::Values, if is_ahead { Selection::all().raw() } else { Selection::all() }),
                (Depth::Raw, Selection::all().raw()),
            ] {
                let keys = needs
                    .rows
                    .iter()
                    .filter(|((own, _), wanted)| own == table && **wanted == depth);
                let keys = Vec::from_iter(
                    keys.map(|((_, row), _)| &row[..])
                        .filter(|row| rowhouse_model::check_row(row).is_ok()),
                );
                if known.info.enabled {
                    listing.cluster(table)?.read_rows(
                        table,
                        &keys,
                        &selection.versions(u32::MAX),
                        &mut rows,
                    )?;
                }
            }
            rows.write_to(&mut seed, table, None);
            before.insert(table.clone(), rows);
        }
        engine.write(&seed)?;
        let durability = if needs.durability == Durability::Fsync {
            Durability::Fsync
        } else {
            Durability::Default
        };
        let has_future = is_ahead || stamps(&seed).any(|stamp| stamp >= now);
        let are_new =
            seed.mutations.is_empty() && needs.rows.values().all(|depth| *depth > Depth::Nothing);
        Ok(Self { listing, engine, before, now, has_future, are_new, durability })
    }

    /// What the cluster would refuse must be refused here, since nothing can be after the commit.
    pub(crate) fn run(&self, batch: &Batch, terms: &Terms<'_>) -> Result<Outcome> {
        terms.check(|table| self.listing.version_of(table))?;
        for known in terms.expected.iter().filter_map(|(table, _)| self.listing.tables.get(table)) {
            let TableDescriptor { name, attributes, .. } = &known.info.descriptor;
            if !known.info.enabled {
                return Err(Error::new(
                    ErrorKind::TableNotEnabled,
                    format!("table {name} is disabled: enable it first"),
                ));
            } else if attributes.is_true("READONLY") {
                return Err(Error::invalid(format!(
                    "table {name} is read only: set READONLY to false first"
                )));
            }
        }
        Ok(self.engine.submit(batch, &Terms { trigger: terms.trigger, ..Terms::default() })?.0)
    }

    /// The cells that the batches have added, and the latest timestamp among them.
    pub(crate) fn changes(&self, design: &Design) -> Result<(Batch, Timestamp)> {
        self.engine.wait_for_all()?;
        let mut redo = Batch::default();
        for (table, before) in &self.before {
            let mut after = RawRows::default();
            let mut scanner = self.engine.scan(
                table,
                Scan::new(KeyRange::all(), Selection::all().raw().versions(u32::MAX)),
            )?;
            while !scanner.next(Budget::UNLIMITED, &mut after)?.is_finished() {}
            after.write_to(&mut redo, table, Some(before));
        }
        redo.mutations.iter_mut().for_each(|(_, mutation)| mutation.durability = self.durability);
        for table in self.before.keys().filter(|_| self.has_future) {
            if design.copies().iter().any(|copy| table.is_within(copy.table())) {
                self.stamp_after_stored(table, &mut redo)?;
            }
        }
        let clock = stamps(&redo)
            .filter(|&stamp| stamp < self.now + LARGEST_LEAD_MS)
            .fold(self.now, Timestamp::max);
        Ok((redo, clock))
    }

    /// The engine has not seen the rows of a copy, so it stamps its changes of them by the clock alone.
    fn stamp_after_stored(&self, copy: &TableName, redo: &mut Batch) -> Result<()> {
        let mut rows = BTreeMap::<Bytes, Vec<&mut Mutation>>::new();
        for (_, mutation) in redo.mutations.iter_mut().filter(|(table, _)| table == copy) {
            rows.entry(mutation.row.clone()).or_default().push(mutation);
        }
        let mut stored = Vec::<Row>::new();
        let keys = Vec::from_iter(rows.keys().map(|row| &row[..]));
        self.listing.cluster(copy)?.read_rows(copy, &keys, &Selection::all().raw(), &mut stored)?;
        for Row { key, cells } in stored {
            let own = rows.remove(&key).unwrap_or_default();
            let earliest =
                own.iter().flat_map(|it| &it.changes).filter_map(|it| it.timestamp).min();
            let latest = cells.iter().map(|cell| cell.timestamp).max();
            let delay = latest
                .zip(earliest)
                .map_or(0, |(latest, earliest)| (latest - earliest).saturating_add(1).max(0));
            for mutation in own {
                mutation.ttl_ms = mutation.ttl_ms.map(|ttl_ms| ttl_ms.saturating_sub(delay as u64));
                mutation
                    .changes
                    .iter_mut()
                    .flat_map(|it| &mut it.timestamp)
                    .for_each(|stamp| *stamp = stamp.saturating_add(delay));
            }
        }
        Ok(())
    }
}

fn stamps(batch: &Batch) -> impl Iterator<Item = Timestamp> {
    batch.mutations.iter().flat_map(|(_, it)| &it.changes).filter_map(|it| it.timestamp)
}

fn bare(table: &TableDescriptor) -> TableDescriptor {
    let bare = |family: &FamilyDescriptor| {
        let mut bare = FamilyDescriptor::new(&family.name);
        for (name, value) in
            RULES.into_iter().filter_map(|name| Some((name, family.attributes.get(name)?)))
        {
            bare.attributes.set(name, value);
        }
        bare
    };
    table
        .families()
        .iter()
        .map(bare)
        .fold(TableDescriptor::new(table.name.clone()), TableDescriptor::with_family)
}
