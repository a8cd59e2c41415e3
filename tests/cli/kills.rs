//! `kill -9` of a server while clients write, and memtables are flushed and compacted.
//! `ROWHOUSE_KILLS=200` sets how many there are in each sync mode.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{fs, thread};

use rowhouse::store::*;
use rowhouse_server::Relay;

use crate::Place;
use crate::serving::Server;

/// A writer's rows are used again after this many writes, which it never makes between two checks.
const ROWS: u64 = 2000;

/// Makes writes that are numbered from 1. Each goes to two families of every one of its tables.
struct Writer {
    tables: Vec<TableName>,
    acknowledged: AtomicU64,
}

#[test]
fn no_acknowledged_write_is_lost_and_none_is_half_there() {
    let kills = std::env::var("ROWHOUSE_KILLS").map_or(5, |kills| kills.parse().unwrap());
    for sync in ["disk", "os"] {
        let place = Place::new();
        let mut rng = fastrand::Rng::with_seed(9);
        let folder = place.path("rowhouse-data");
        // Over RPC only a row is atomic. Over the folder's socket a batch is, across tables.
        let writers = [&["one"][..], &["two"], &["left", "right"]].map(Writer::new);
        let engine = Engine::open(&folder, Options::default()).unwrap();
        writers.iter().flat_map(|writer| &writer.tables).for_each(|name| create(&engine, name));
        drop(engine);

        let mut amid_maintenance = 0;
        for round in 0..=kills {
            let server = Server::with(&place, &["--sync", sync]);
            let relay = Relay::connect(&folder).unwrap().unwrap();
            writers.iter().for_each(|writer| writer.check(&relay));
            if round == kills {
                break;
            }
            let mut options = ClusterOptions::default();
            options.patience = Duration::ZERO;
            let address = format!("hbase://{}", server.address("zookeeper"));
            let cluster = Cluster::connect_with(&address, options).unwrap();
            let stores: [&dyn Store; _] = [&cluster, &cluster, &relay];
            let goal = total(&writers) + rng.u64(100..600);
            thread::scope(|scope| {
                let threads =
                    writers.iter().zip(stores).map(|(w, to)| scope.spawn(move || w.run(to)));
                let threads = Vec::from_iter(threads);
                while total(&writers) < goal && !threads.iter().all(|thread| thread.is_finished()) {
                    thread::sleep(Duration::from_micros(rng.u64(..2000)));
                }
                drop(server);
            });
            assert!(total(&writers) >= goal, "the writers failed before the kill");
            amid_maintenance += u32::from(has_unlisted_files(&folder));
        }
        place.ok(&["verify"]);
        let writes = total(&writers);
        println!(
            "--sync {sync}: {kills} kills, {amid_maintenance} amid maintenance, {writes} writes"
        );
    }
}

fn create(engine: &Engine, name: &TableName) {
    let table = TableDescriptor::new(name.clone()).with("hbase.table.sanity.checks", false);
    let table = table.with("MEMSTORE_FLUSHSIZE", 16 << 10).with_family(FamilyDescriptor::new("a"));
    engine.create_table(&table.with_family(FamilyDescriptor::new("b")), &[]).unwrap();
}

fn total(writers: &[Writer]) -> u64 {
    writers.iter().map(|writer| writer.acknowledged.load(Ordering::SeqCst)).sum()
}

/// As a flush or a compaction leaves them when it is cut off.
fn has_unlisted_files(folder: &std::path::Path) -> bool {
    let listed = Engine::open(folder, Options::default().read_only()).unwrap().verify().unwrap();
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension() == Some("data".as_ref())).count() as u64 > listed.files
}

/// A write's row, and its value in each family. These differ in size, so the families flush apart.
fn cells(number: u64) -> (Bytes, [Bytes; 2]) {
    let value = |times| format!("{number:08}").repeat(times).into();
    (format!("{:04}", number * 7 % ROWS).into(), [value(1), value(30)])
}

impl Writer {
    fn new(tables: &[&str]) -> Self {
        let tables = tables.iter().map(|name| name.parse().unwrap()).collect();
        Self { tables, acknowledged: AtomicU64::new(0) }
    }

    /// Until a write fails.
    fn run(&self, store: &dyn Store) {
        let first = self.acknowledged.load(Ordering::SeqCst) + 1;
        for number in first..first + ROWS - 1 {
            let (row, [a, b]) = cells(number);
            let put = Mutation::new(row).put("a", "", a).put("b", "", b);
            let add = |batch: Batch, table| batch.mutate(table, put.clone());
            if store.write(&self.tables.iter().fold(Batch::default(), add)).is_err() {
                return;
            }
            self.acknowledged.store(number, Ordering::SeqCst);
        }
    }

    /// The write that was in flight may be there too.
    fn check(&self, store: &dyn Store) {
        let read = |table| {
            let rows = store.scan_all(table, Scan::default()).unwrap().into_iter();
            let values = |row: Row| Vec::from_iter(row.cells.into_iter().map(|cell| cell.value));
            BTreeMap::from_iter(rows.map(|row| (row.key.clone(), values(row))))
        };
        let after = |last: u64| {
            let writes = (last.saturating_sub(ROWS) + 1..=last).map(cells);
            vec![
                BTreeMap::from_iter(writes.map(|(row, values)| (row, values.to_vec())));
                self.tables.len()
            ]
        };
        let found = Vec::from_iter(self.tables.iter().map(read));
        let last = self.acknowledged.load(Ordering::SeqCst);
        assert!(found == after(last) || found == after(last + 1), "{:?} at {last}", self.tables);
    }
}
