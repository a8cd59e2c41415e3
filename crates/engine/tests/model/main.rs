//! Seeded random programs, run on the engine with tiny blocks and on a plain model of HBase, through
//! flushes, compactions, splits, snapshots and power cuts.
//!
//! `ROWHOUSE_SEEDS=5..6` replays one seed, and `0..10000` tries more.

mod draw;
mod oracle;
mod writes;

use draw::Draw;
use oracle::{Stored, Table};
use rowhouse_engine::OpenExt;
use rowhouse_model::*;
use rowhouse_simulator::{Machine, seeds};
use writes::Tables;

const STEPS: usize = 250;

#[test]
fn the_engine_answers_as_the_model_does() {
    let mut crashes = 0;
    let mut dropped = 0;
    for seed in seeds(0..40) {
        let mut world = World::new(seed);
        (0..STEPS).for_each(|_| world.step());
        crashes += world.machine.crashes;
        dropped += world.dropped;
    }
    assert!(crashes > 0 && dropped > 0, "the programs never crashed, or never compacted");
}

struct World {
    draw: Draw,
    machine: Machine,
    tables: Tables,
    snapshot: Option<Table>,
    /// Major compactions run by the clock too.
    periodic: bool,
    scan: Option<OpenScan>,
    dropped: usize,
}

/// A scan that goes on between other steps, and the table as it was when it began.
struct OpenScan {
    scanner: Box<dyn Scanner>,
    scan: Scan,
    table: Table,
    now: Timestamp,
    rows: Vec<Row>,
    /// Rows whose answer was changed by a drop that HBase would allow too.
    unsettled: Vec<Bytes>,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut draw = Draw {
            rng: fastrand::Rng::with_seed(seed),
            now: 1_000_000,
            tidy: seed.is_multiple_of(3),
        };
        let machine = Machine::new(seed, draw.now, None);
        let periodic = draw.one_in(3);
        let mut tables = Tables::new();
        for (name, families) in [("one", &["f"][..]), ("two", &["f", "g"])] {
            let descriptor = TableDescriptor::new(name.parse().unwrap())
                .with("hbase.hregion.majorcompaction", if periodic { 900 } else { 0 });
            let descriptor = families
                .iter()
                .fold(descriptor, |table, family| table.with_family(draw.family(family)));
            machine.engine.create_table(&descriptor, &["k".into()]).unwrap();
            tables.insert(descriptor.name.clone(), Table::new(descriptor));
        }
        Self { draw, machine, tables, snapshot: None, periodic, scan: None, dropped: 0 }
    }

    fn step(&mut self) {
        let ms = 2 * self.draw.pick(&[3, 3, 5, 30]);
        self.machine.clock.advance(ms);
        self.draw.now += ms;
        let name: TableName = self.draw.pick(&["one", "two"]).parse().unwrap();
        if self.draw.one_in(40) {
            self.machine.plan_power_cut();
        }
        let before = self.tables.clone();
        let action = self.draw.rng.u8(..100);
        let result = match action {
            0..66 => self.write(&name),
            66..70 => self.load(&name),
            70..78 => self.machine.engine.flush(&name, self.draw.pick(&[None, Some(b"f")])),
            78..82 => self.machine.engine.compact(&name, None, Compaction::Major),
            82..84 => self.machine.engine.compact(&name, None, Compaction::Minor),
            84..92 => self.machine.engine.run_maintenance(),
            92..96 => self.move_borders(&name),
            _ => self.administer(&name),
        };
        let mut candidates = vec![self.tables.clone()];
        if self.machine.folder().has_lost_power() || self.draw.one_in(60) {
            candidates.extend(result.is_err().then_some(before));
            self.crash();
        } else {
            result.unwrap();
        }
        // What was not acknowledged is there whole, or not at all.
        let major = self.periodic || (78..82).contains(&action);
        let outcomes: Vec<_> =
            candidates.into_iter().map(|tables| self.observe(tables, major)).collect();
        let Some((tables, dropped)) =
            outcomes.iter().flatten().min_by_key(|(_, dropped)| dropped.len()).cloned()
        else {
            panic!("after action {action}: {outcomes:#?}");
        };
        self.dropped += dropped.len();
        self.tables = tables;
        self.continue_scan(&dropped);
        self.check_reads(&name);
    }

    fn write(&mut self, name: &TableName) -> Result<()> {
        let mut batch = Batch::default().mutate(name, self.draw.mutation(&self.tables[name]));
        if let Some((other, table)) =
            self.tables.iter().find(|(other, _)| *other != name).filter(|_| self.draw.one_in(3))
        {
            batch = batch.mutate(other, self.draw.mutation(table));
        }
        if self.draw.one_in(5) {
            batch = batch.check(name, self.draw.condition(&self.tables[name]));
        }
        match (
            self.machine.engine.write(&batch),
            writes::apply(&mut self.tables, &batch, self.draw.now),
        ) {
            (Err(error), _)
                if matches!(error.kind(), ErrorKind::Io | ErrorKind::OutcomeUnknown) =>
            {
                return Err(error);
            }
            (outcome, expected) => assert_eq!(
                outcome.map_err(|error| error.kind()),
                expected.ok_or(ErrorKind::Invalid),
                "{batch:?}"
            ),
        }
        Ok(())
    }

    /// Loads the cells of a few mutations that depend on nothing stored.
    fn load(&mut self, name: &TableName) -> Result<()> {
        let table = self.tables.get_mut(name).unwrap();
        let every_cell = |descriptor: TableDescriptor, family: &FamilyDescriptor| {
            descriptor.with_family(FamilyDescriptor::new(&family.name))
        };
        let plain =
            table.descriptor.families().iter().fold(TableDescriptor::new(name.clone()), every_cell);
        let mut staged = Tables::from([(name.clone(), Table::new(plain))]);
        let mut mutations: Vec<_> = (0..12).map(|_| self.draw.mutation(table)).collect();
        mutations.sort_by_key(|mutation| mutation.row.clone());
        mutations.dedup_by_key(|mutation| mutation.row.clone());
        for mutation in mutations {
            writes::apply(&mut staged, &Batch::default().mutate(name, mutation), self.draw.now);
        }
        let cells = &staged[name].cells;
        let load = self.machine.engine.load()?;
        cells
            .iter()
            .for_each(|stored| table.write(&stored.row, stored.cell.clone(), stored.ttl_ms));
        let mut streams = [load.stream(name)?, load.stream(name)?];
        for row in cells.chunk_by(|a, b| a.row == b.row) {
            let stream = &mut streams[self.draw.rng.usize(..2)];
            stream.row(&row[0].row)?;
            for Stored {
                cell: OwnedCell { family, qualifier, timestamp, kind, value },
                ttl_ms,
                ..
            } in row
            {
                stream.cell(&LoadCell {
                    family,
                    qualifier,
                    timestamp: *timestamp,
                    kind: *kind,
                    ttl_ms: *ttl_ms,
                    value,
                })?;
            }
        }
        streams.into_iter().try_for_each(LoadStream::finish)?;
        load.commit()
    }

    fn move_borders(&mut self, name: &TableName) -> Result<()> {
        let starts: Vec<_> = self
            .machine
            .engine
            .regions(name)?
            .into_iter()
            .map(|region| region.range.start)
            .collect();
        let row = self.draw.row();
        let index = self.draw.rng.usize(..starts.len());
        match self.draw.rng.u8(..3) {
            0 if !starts.contains(&row) => self.machine.engine.split_at(name, &row),
            1 if index > 0 => {
                self.machine.engine.merge_regions(name, &[&starts[index], &starts[index - 1]])
            }
            _ => self.machine.engine.split_region(name, &starts[index]).map(drop),
        }
    }

    fn administer(&mut self, name: &TableName) -> Result<()> {
        self.scan = None;
        let engine = &self.machine.engine;
        let table = self.tables.get_mut(name).unwrap();
        match (self.draw.rng.u8(..6), self.snapshot.take()) {
            (0, _) => {
                table.cells.clear();
                engine.disable_table(name)?;
                engine.truncate_table(name, self.draw.rng.bool())
            }
            (1, _) => {
                table.descriptor = match table.descriptor.family("h") {
                    Some(_) => table.descriptor.clone().without_family("h"),
                    None => table.descriptor.clone().with_family(self.draw.family("h")),
                };
                table.cells.retain(|stored| stored.cell.family != "h");
                engine.alter_table(&table.descriptor)
            }
            (_, Some(snapshot)) if snapshot.descriptor.name == *name => {
                *table = snapshot;
                engine.disable_table(name)?;
                engine.restore_snapshot("s")?;
                engine.enable_table(name)
            }
            _ => {
                engine
                    .snapshots()?
                    .iter()
                    .try_for_each(|snapshot| engine.drop_snapshot(&snapshot.name))?;
                engine.snapshot("s", name, None)?;
                self.snapshot = Some(table.clone());
                Ok(())
            }
        }
    }

    fn crash(&mut self) {
        self.scan = None;
        self.machine.restart();
        for table in self.machine.engine.tables().unwrap().iter().filter(|table| !table.enabled) {
            self.machine.engine.enable_table(&table.descriptor.name).unwrap();
        }
    }

    /// Takes from the model the cells that the engine has dropped, or says why they cannot agree.
    fn observe(&self, mut tables: Tables, major: bool) -> Result<(Tables, Vec<Stored>), String> {
        let now = self.draw.now;
        let mut all_dropped = Vec::new();
        for (name, table) in &mut tables {
            if self.machine.engine.table(name).unwrap().descriptor != table.descriptor {
                return Err(format!("{name} has another descriptor"));
            }
            let everything = Scan::new(KeyRange::all(), Selection::all().versions(u32::MAX));
            let raw = Scan::new(KeyRange::all(), everything.selection.clone().raw());
            let rows = self.machine.engine.scan_all(name, raw).unwrap();
            let mut cells: Vec<_> =
                rows.iter().flat_map(|row| row.cells.iter().map(|cell| (&row.key, cell))).collect();
            cells.retain(|(_, cell)| !table.settings(&cell.family).new_version_behavior);
            all_dropped
                .extend(cells.iter().filter_map(|(row, cell)| table.uncover(row, cell, now)));
            let mut cells = cells.into_iter().peekable();
            // No read shows these, so they stay: an open scan may keep them, counting as versions.
            let is_left = |stored: &Stored| {
                stored.outlived_own_ttl(now)
                    || table.settings(&stored.cell.family).new_version_behavior
                    || cells.next_if(|cell| *cell == (&stored.row, &stored.cell)).is_some()
            };
            let (left, dropped): (Vec<_>, Vec<_>) = table.cells.iter().cloned().partition(is_left);
            if let Some(cell) = cells.next() {
                return Err(format!("{name} has {cell:?}"));
            }
            if let Some(cell) = dropped.iter().find(|cell| !table.may_drop(cell, &left, major, now))
            {
                let row: Vec<_> =
                    table.cells.iter().filter(|other| other.row == cell.row).collect();
                return Err(format!(
                    "{name} lost {cell:?} at {now}, under {:?}, of {row:?}",
                    table.settings(&cell.cell.family)
                ));
            }
            table.cells = left;
            let rows = self.machine.engine.scan_all(name, everything.clone()).unwrap();
            let expected = table.scan(&everything, now);
            if rows != expected {
                return Err(format!(
                    "{name} reads {:?}",
                    rows.iter().zip(&expected).find(|(a, b)| a != b)
                ));
            }
            all_dropped.extend(dropped);
        }
        Ok((tables, all_dropped))
    }

    fn continue_scan(&mut self, dropped: &[Stored]) {
        let Some(mut open) = self.scan.take() else { return };
        let left: Vec<_> =
            open.table.cells.iter().filter(|cell| !dropped.contains(cell)).cloned().collect();
        let was_droppable = |cell: &&Stored| {
            open.table.cells.contains(cell) && open.table.may_drop(cell, &left, true, open.now)
        };
        let allowed = dropped.iter().filter(was_droppable).collect::<Vec<_>>();
        let mut thinned = open.table.clone();
        thinned.cells.retain(|cell| !allowed.contains(&cell));
        let answer = |table: &Table, row: &[u8]| table.get(row, &open.scan.selection, open.now);
        open.unsettled.extend(
            allowed
                .iter()
                .map(|cell| cell.row.clone())
                .filter(|row| answer(&thinned, row) != answer(&open.table, row)),
        );
        open.table = thinned;
        if !open.scanner.next(self.draw.budget(), &mut open.rows).unwrap().is_finished() {
            self.scan = Some(open);
            return;
        }
        let mut expected = open.table.scan(&open.scan, open.now);
        [&mut open.rows, &mut expected]
            .into_iter()
            .for_each(|rows| rows.retain(|row| !open.unsettled.contains(&row.key)));
        assert_eq!(open.rows, expected, "{:?}", open.scan);
    }

    fn check_reads(&mut self, name: &TableName) {
        let table = &self.tables[name];
        let now = self.draw.now;
        let scan = self.draw.scan(table);
        let row = self.draw.row();
        let expected = table.get(&row, &scan.selection, now);
        assert_eq!(
            self.machine.engine.exists(name, &row, &scan.selection).unwrap(),
            expected.is_some(),
            "{row:?} {scan:?}"
        );
        assert_eq!(
            self.machine.engine.get(name, &row, &scan.selection).unwrap(),
            expected,
            "{row:?} {scan:?}"
        );

        let mut scanner = self.machine.engine.scan(name, scan.clone()).unwrap();
        let mut rows = Vec::new();
        while !scanner.next(self.draw.budget(), &mut rows).unwrap().is_finished() {}
        assert_eq!(rows, table.scan(&scan, now), "{scan:?}");
        if self.scan.is_none() && self.draw.one_in(10) {
            let scanner = scanner.fork(scan.range.clone()).unwrap();
            self.scan = Some(OpenScan {
                scanner,
                scan,
                table: table.clone(),
                now,
                rows: Vec::new(),
                unsettled: Vec::new(),
            });
        }
    }
}
