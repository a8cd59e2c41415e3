//! What the engine promises beyond right answers: costs, durability, and behaviour under threads.

mod care;
mod costs;
mod durability;
mod forgeries;
mod hot_rows;
mod many_tables;
mod regions;
mod threads;
mod timestamps;
mod versions;

use std::sync::Arc;

use rowhouse_engine::env::MemoryFolder;
use rowhouse_engine::{Engine, ManualClock, OpenExt, Options, OptionsExt};
use rowhouse_model::*;

/// An engine with no threads, on a folder and a clock that the test can reach.
struct Rig {
    engine: Engine,
    folder: MemoryFolder,
    clock: Arc<ManualClock>,
}

impl Rig {
    fn new(options: Options) -> Self {
        Self::on(MemoryFolder::default(), options).unwrap()
    }

    fn on(folder: MemoryFolder, options: Options) -> Result<Self> {
        let clock = Arc::new(ManualClock::new(1_700_000_000_000));
        let engine = Engine::open_in(
            Arc::new(folder.clone()),
            options.without_threads().with_clock(clock.clone()),
        )?;
        Ok(Self { engine, folder, clock })
    }

    fn data_files(&self) -> Vec<(String, u64)> {
        self.folder.sizes().into_iter().filter(|(name, _)| name.ends_with(".data")).collect()
    }
}

fn table(name: &str, families: &[&str]) -> TableDescriptor {
    let descriptor = TableDescriptor::new(name.parse().unwrap());
    families.iter().fold(descriptor, |descriptor, family| {
        descriptor.with_family(FamilyDescriptor::new(family))
    })
}

fn create(engine: &Engine, descriptor: TableDescriptor) -> TableName {
    engine.create_table(&descriptor, &[]).unwrap();
    descriptor.name
}

fn key(number: u64) -> String {
    format!("row{number:08}")
}

/// Bytes that do not compress.
fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

fn rows(engine: &Engine, table: &TableName) -> Vec<Row> {
    engine.scan_all(table, Scan::default()).unwrap()
}

fn put_cell<'a>(family: &'a str, qualifier: &'a [u8], value: &'a [u8]) -> LoadCell<'a> {
    LoadCell {
        family: family.as_bytes(),
        qualifier,
        timestamp: 1,
        kind: CellKind::Put,
        ttl_ms: None,
        value,
    }
}
