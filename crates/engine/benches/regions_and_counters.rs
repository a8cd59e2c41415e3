//! What a split of a 1 GiB region costs, and whether an increment costs more as its counter ages.
//!
//! `cargo bench -p rowhouse-engine`. It needs 2 GiB in the folder for temporary files.
#![expect(clippy::disallowed_types, reason = "a benchmark reads the real clock")]

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use rowhouse_engine::{Engine, Options, SyncMode};
use rowhouse_model::*;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let engine = Engine::open(&folder, Options::default().with_sync(SyncMode::Os))?;
    split(&engine, folder.path())?;
    Ok(increments(&engine)?)
}

fn create(engine: &Engine, name: &str) -> Result<TableName> {
    let descriptor = TableDescriptor::new(name.parse()?).with_family(FamilyDescriptor::new("f"));
    engine.create_table(&descriptor, &[]).map(|()| descriptor.name)
}

fn data_files(folder: &Path) -> BTreeSet<(std::path::PathBuf, u64)> {
    let files = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter(|file| file.path().extension().is_some_and(|end| end == "data"));
    files.map(|file| (file.path(), file.metadata().map_or(0, |metadata| metadata.len()))).collect()
}

fn split(engine: &Engine, folder: &Path) -> Result<()> {
    let table = create(engine, "large")?;
    let load = engine.load()?;
    let mut stream = load.stream(&table)?;
    let mut rng = fastrand::Rng::with_seed(1);
    let mut value = [0; 1024];
    for row in 0..1u32 << 20 {
        rng.fill(&mut value);
        stream.row(&row.to_be_bytes())?;
        stream.cell(&LoadCell {
            family: b"f",
            qualifier: b"q",
            timestamp: 1,
            kind: CellKind::Put,
            ttl_ms: None,
            value: &value,
        })?;
    }
    stream.finish()?;
    load.commit()?;

    let files = data_files(folder);
    let splitting = AtomicBool::new(false);
    let done = AtomicBool::new(false);
    let write = || {
        let mut writes = 0u32;
        let mut slowest = Duration::ZERO;
        while !done.load(Ordering::Relaxed) {
            let start = Instant::now();
            engine.mutate(
                &table,
                Mutation::new(rng.u32(..1 << 20).to_be_bytes().to_vec()).put("f", "new", "value"),
            )?;
            if splitting.load(Ordering::Relaxed) {
                writes += 1;
                slowest = slowest.max(start.elapsed());
            }
        }
        Ok::<_, Error>((writes, slowest))
    };
    let (took, writes) = thread::scope(|scope| {
        let writer = scope.spawn(write);
        thread::park_timeout(Duration::from_millis(100));
        splitting.store(true, Ordering::Relaxed);
        let start = Instant::now();
        let took = engine.split_region(&table, b"").map(|_| start.elapsed());
        done.store(true, Ordering::Relaxed);
        (took, writer.join().expect("the writer does not panic"))
    });
    let took = took?;
    let (writes, slowest) = writes?;
    let halves: Vec<_> =
        engine.regions(&table)?.iter().map(|region| region.file_bytes >> 20).collect();
    // It flushes the memtable, which adds a file.
    assert!(halves.len() == 2 && files.is_subset(&data_files(folder)), "a split rewrote a file");
    println!("split into {halves:?} MiB in {took:.1?}, with no file rewritten");
    println!("  {writes} writes went on meanwhile, the slowest in {slowest:.1?}");
    Ok(())
}

fn increments(engine: &Engine) -> Result<()> {
    const STEP: u32 = 100_000;
    let table = create(engine, "counter")?;
    for step in 0..50 {
        let start = Instant::now();
        (0..STEP).try_for_each(|_| {
            engine.mutate(&table, Mutation::new("r").increment("f", "n", 1)).map(drop)
        })?;
        if [0, 1, 10, 49].contains(&step) {
            println!(
                "an increment after {:>7} others takes {:.2?}",
                step * STEP,
                start.elapsed() / STEP
            );
        }
    }
    Ok(())
}
