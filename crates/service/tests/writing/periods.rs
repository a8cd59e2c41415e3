//! The work on a table grows with its periods, and no faster.
//!
//! The manifest lists every table. A step that wrote it once for each would fill these disks.

use std::fmt::Write;

use rowhouse_engine::env::MemoryFolder;
use rowhouse_engine::{EngineExt, OpenExt};
use rowhouse_sql::Statement;

use super::*;

const PERIODS: u64 = 300;
/// Enough that a load writes files, and not the log.
const RECORDS_A_PERIOD: u64 = 20;
/// What one step may write for each table, its records included.
const BYTES_A_TABLE: u64 = 8 << 10;

fn hourly(key: &str, copies: &str) -> Design {
    let fields = "id = 'int', host = 'int', time = { type = 'datetime', format = 'unix' }";
    design(key, fields, &format!("table_per = 'hour(time)'\n{copies}"))
}

fn records(load: u64) -> String {
    let mut csv = "id,host,time\n".to_owned();
    for number in 0..PERIODS * RECORDS_A_PERIOD {
        let time = 1_500_000_000 + number % PERIODS * 3600;
        writeln!(csv, "{},{},{time}", load * 1_000_000 + number, number % 7).unwrap();
    }
    csv
}

#[test]
fn each_step_writes_a_few_kilobytes_for_each_period() {
    for (copies, tables) in [("", PERIODS), ("copies.by_host = 'host, id, time'", 2 * PERIODS)] {
        let folder = MemoryFolder::default();
        let clock = Arc::new(ManualClock::new(NOW));
        let options = Options::default().without_threads().with_clock(clock.clone());
        let engine = Arc::new(Engine::open_in(Arc::new(folder.clone()), options).unwrap());
        let f = Fixture { db: Database::new(engine.clone()), clock };
        let step = |name: &str, files: u64, run: &dyn Fn()| {
            folder.leave_room(tables * BYTES_A_TABLE);
            run();
            let found = folder.sizes().keys().filter(|name| name.ends_with(".data")).count();
            assert_eq!(found as u64, files, "after {name}");
        };
        let load = |number| drop(f.load(&hourly("id, time", copies), &records(number)).unwrap());
        let insert = "INSERT INTO t (id, host, time) VALUES (-1, 0, '2017-07-14T03:00:00Z')";

        (1..4).for_each(|number| step("a load", number * tables, &|| load(number)));
        step("the load that makes a compaction due in every table", tables, &|| load(4));
        assert_eq!(engine.counters().compactions, tables);
        step("an INSERT", tables, &|| {
            assert_eq!(f.db.execute(&Statement::parse(insert).unwrap()).unwrap().added, 1);
        });
        step("compact", tables, &|| drop(f.db.compact("t").unwrap()));
        assert_eq!(engine.counters().compactions, 2 * tables);
        step("rekey", tables, &|| assert!(f.rekey(&hourly("time, id", copies)).added > 0));
        assert_eq!(f.records().len() as u64, 4 * PERIODS * RECORDS_A_PERIOD + 1);
        step("drop", 0, &|| drop(f.db.drop_table("t").unwrap()));
    }
}
