//! Batches, loads, maintenance, snapshots and changes to tables, on the engine itself.
//!
//! Each write goes to every enabled table in one step, so half of one would show.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use rowhouse_engine::{Engine, OpenExt};
use rowhouse_model::*;
use rowhouse_simulator::Machine;

use crate::world::Model;

/// The table that comes and goes. The other two stay.
const GUEST: &str = "guest";

type Rows = BTreeMap<Bytes, Bytes>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Table {
    rows: Rows,
    is_enabled: bool,
    has_second_family: bool,
}

#[derive(Clone)]
pub(crate) struct Raw {
    tables: BTreeMap<TableName, Table>,
    snapshot: Option<(TableName, Table)>,
}

const EMPTY: Table = Table { rows: Rows::new(), is_enabled: true, has_second_family: false };

fn descriptor(name: &TableName, table: &Table) -> TableDescriptor {
    let families = ["f"].into_iter().chain(table.has_second_family.then_some("g"));
    families
        .map(FamilyDescriptor::new)
        .fold(TableDescriptor::new(name.clone()), |all, one| all.with_family(one))
}

impl Model for Raw {
    const STEPS: usize = 200;

    /// The rows of a disabled table show when it is enabled, and a snapshot's when it is used.
    type View = (BTreeMap<TableName, Table>, Option<TableName>);

    fn start(machine: &Machine, _: &mut Rng) -> Self {
        let tables = BTreeMap::from(["one", "two"].map(|name| (name.parse().unwrap(), EMPTY)));
        for (name, table) in &tables {
            machine.engine.create_table(&descriptor(name, table), &[]).unwrap();
        }
        Self { tables, snapshot: None }
    }

    fn act(&mut self, machine: &Machine, rng: &mut Rng) -> Result<()> {
        let engine = &*machine.engine;
        let enabled = Vec::from_iter(self.enabled().map(|(name, _)| name.clone()));
        let table = rng.choice(&enabled).unwrap();
        match rng.u8(..40) {
            0..20 => self.write(engine, rng),
            20..23 => self.load(engine, rng),
            23..26 => engine.flush(table, None),
            26 | 27 => engine.compact(table, None, Compaction::Major),
            28 => engine.run_maintenance(),
            29 => engine.split_region(table, b"").map(drop),
            30 if engine.regions(table)?.len() > 1 => {
                engine.merge_regions(table, &[b"", &engine.regions(table)?[1].range.start])
            }
            30..33 => match self.snapshot.take() {
                Some(_) => engine.drop_snapshot("s"),
                None => {
                    self.snapshot = Some((table.clone(), self.tables[table].clone()));
                    engine.snapshot("s", table, None)
                }
            },
            _ => self.change_guest(engine, rng),
        }
    }

    fn view(&self) -> Self::View {
        let mut tables = self.tables.clone();
        tables.values_mut().filter(|table| !table.is_enabled).for_each(|table| table.rows.clear());
        (tables, self.snapshot.as_ref().map(|(name, _)| name.clone()))
    }

    fn read(engine: &Arc<Engine>) -> Result<Self::View> {
        let mut tables = BTreeMap::new();
        for TableInfo { descriptor, enabled, .. } in engine.tables()? {
            let rows = enabled.then(|| engine.scan_all(&descriptor.name, Scan::default()));
            let rows = rows.transpose()?.into_iter().flatten();
            let rows = rows.map(|row| (row.key, row.cells[0].value.clone())).collect();
            let has_second_family = descriptor.family("g").is_some();
            tables.insert(descriptor.name, Table { rows, is_enabled: enabled, has_second_family });
        }
        Ok((tables, engine.snapshots()?.pop().map(|snapshot| snapshot.table)))
    }
}

impl Raw {
    fn enabled(&mut self) -> impl Iterator<Item = (&TableName, &mut Table)> {
        self.tables.iter_mut().filter(|(_, table)| table.is_enabled)
    }

    fn write(&mut self, engine: &Engine, rng: &mut Rng) -> Result<()> {
        let mut batch = Batch::default();
        for (row, value) in draw_rows(rng) {
            let empty = Mutation::new(row.clone());
            let deletes = rng.u8(..4) == 0;
            let mutation =
                if deletes { empty.delete_row() } else { empty.put("f", "q", value.clone()) };
            for (name, table) in self.enabled() {
                batch = batch.mutate(name, mutation.clone());
                table.rows.remove(&row);
                table.rows.extend((!deletes).then(|| (row.clone(), value.clone())));
            }
        }
        engine.write(&batch).map(drop)
    }

    fn load(&mut self, engine: &Engine, rng: &mut Rng) -> Result<()> {
        let rows = draw_rows(rng);
        self.enabled().for_each(|(_, table)| table.rows.extend(rows.clone()));
        let load = engine.load()?;
        for (name, _) in self.enabled() {
            let mut stream = load.stream(name)?;
            for (row, value) in &rows {
                stream.row(row)?;
                stream.cell(&LoadCell::put(b"f", b"q", engine.now(), value))?;
            }
            stream.finish()?;
        }
        load.commit()
    }

    fn change_guest(&mut self, engine: &Engine, rng: &mut Rng) -> Result<()> {
        let name: TableName = GUEST.parse().unwrap();
        let Some(table) = self.tables.get_mut(&name) else {
            let source = self.snapshot.as_ref().map(|(_, table)| table);
            self.tables.insert(name.clone(), source.cloned().unwrap_or(EMPTY));
            return match source {
                Some(_) => engine.clone_snapshot("s", &name),
                None => engine.create_table(&descriptor(&name, &EMPTY), &["row20".into()]),
            };
        };
        match (rng.u8(..6), table.is_enabled, &self.snapshot) {
            (0, ..) => {
                self.tables.remove(&name);
                engine.load().and_then(|load| load.drop_table(&name).and_then(|()| load.commit()))
            }
            (1 | 2, true, _) => table.alter(engine, &name),
            (_, true, _) => {
                table.is_enabled = false;
                engine.disable_table(&name)
            }
            (1, false, _) => {
                table.rows = Rows::new();
                table.is_enabled = true;
                engine.truncate_table(&name, rng.bool())
            }
            (2..5, false, Some((of, kept))) if *of == name => {
                // Only the families of a disabled table can show whether a restore took place.
                if kept.has_second_family == table.has_second_family {
                    return table.alter(engine, &name);
                }
                *table = Table { is_enabled: false, ..kept.clone() };
                engine.restore_snapshot("s")
            }
            (2, false, _) => {
                self.tables.remove(&name);
                engine.drop_table(&name)
            }
            _ => {
                table.is_enabled = true;
                engine.enable_table(&name)
            }
        }
    }
}

impl Table {
    fn alter(&mut self, engine: &Engine, name: &TableName) -> Result<()> {
        self.has_second_family ^= true;
        engine.alter_table(&descriptor(name, self))
    }
}

fn draw_rows(rng: &mut Rng) -> Rows {
    let count = rng.u8(1..6);
    let row = |_| {
        let mut value = vec![0; rng.usize(1..150)];
        rng.fill(&mut value);
        (format!("row{:02}", rng.u8(..40)).into(), value.into())
    };
    (0..count).map(row).collect()
}
