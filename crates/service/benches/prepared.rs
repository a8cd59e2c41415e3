//! A prepared `SELECT` by key, beside SQLite's. Both read a file that fits in their caches.

use std::hint::black_box;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use rowhouse_engine::{Engine, Options};
use rowhouse_service::Database;
use rowhouse_sql::Statement;
use rowhouse_types::Value;

const RECORDS: i64 = 200_000;
const READS: u32 = 500_000;
const CREATE: &str = "CREATE TABLE t (id bigint PRIMARY KEY, n bigint, note text)";
const SELECT: &str = "SELECT n, note FROM t WHERE id = ?";

/// Nanoseconds a read. `read` gives the `n` of an id.
fn time(mut read: impl FnMut(i64) -> i64) -> u128 {
    let mut random = fastrand::Rng::with_seed(1);
    let started = Instant::now();
    for id in (0..READS).map(|_| random.i64(1..=RECORDS)) {
        assert_eq!(read(id), 7 * id);
    }
    (started.elapsed() / READS).as_nanos()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let fill = format!(
        "INSERT INTO t SELECT * FROM (WITH RECURSIVE ids (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < 1000) \
         SELECT a.id + 1000 * (b.id - 1) AS id, 7 * (a.id + 1000 * (b.id - 1)), 'order number ' || a.id \
         FROM ids a, ids b WHERE b.id <= {})",
        RECORDS / 1000
    );
    let db =
        Database::new(Arc::new(Engine::open(folder.path().join("rowhouse"), Options::default())?));
    let sqlite = rusqlite::Connection::open(folder.path().join("sqlite"))?;
    sqlite.execute_batch(&format!(
        "PRAGMA journal_mode = WAL; PRAGMA cache_size = -262144; {CREATE} WITHOUT ROWID; {fill}"
    ))?;
    for sql in [CREATE, &fill] {
        db.execute(&Statement::parse(sql)?)?;
    }

    let ours = db.prepare(SELECT)?;
    let mut theirs = sqlite.prepare(SELECT)?;
    for round in 1..=5 {
        let rowhouse = time(|id| {
            let mut found = 0;
            let keep = |row: &[Value<'_>]| {
                if let [Value::Int(n), _] = black_box(row) {
                    found = *n;
                }
                ControlFlow::Continue(())
            };
            ours.run(&[Value::Int(id)], keep).expect("the table is there");
            found
        });
        let sqlite = time(|id| {
            let keep = |row: &rusqlite::Row<'_>| black_box(row.get_ref(1)).and_then(|_| row.get(0));
            theirs.query_row([id], keep).expect("the record is there")
        });
        println!(
            "round {round}: Rowhouse {rowhouse} ns a read, SQLite {} {sqlite} ns",
            rusqlite::version()
        );
    }
    Ok(())
}
