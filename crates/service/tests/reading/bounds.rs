//! Queries within a limit on memory, and queries that are stopped.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering;

use rowhouse_sql::Statement;
use rowhouse_table::Resources;

use crate::Fixture;

const RECORDS: u64 = 100_000;

#[test]
fn sorts_groups_and_joins_spill() {
    let lines = (0..RECORDS).map(|n| format!("{n},visitor number {}", n * 7919 % RECORDS));
    let table = Fixture::new("id", "id = 'int', visitor = 'text'", "", lines);
    let with = |group_bytes| {
        let mut resources = Resources::default();
        (resources.threads, resources.sort_bytes, resources.group_bytes) =
            (2, 4 << 20, group_bytes);
        Fixture(table.0.clone().with_resources(resources))
    };
    for sql in [
        "SELECT visitor, id FROM t ORDER BY visitor",
        "SELECT visitor, sum(id) FROM t GROUP BY visitor",
        "SELECT a.visitor, b.id FROM t a JOIN t b USING (visitor) ORDER BY 1",
    ] {
        assert!(with(usize::MAX).rows(sql) == table.rows(sql), "{sql}");
        let without_files = with(4 << 20).try_run(sql).unwrap_err();
        assert!(without_files.to_string().contains("more memory"), "{sql}");
    }
}

#[test]
fn long_text_is_sorted_in_a_small_part_of_its_size() {
    let lines = (0..4 * RECORDS).map(|n| format!("{n},{:080}", n * 7919 % (4 * RECORDS)));
    let table = Fixture::new("salt(4), id", "id = 'int', note = 'text'", "", lines);
    let mut resources = Resources::default();
    (resources.threads, resources.sort_bytes) = (2, 6 << 20);
    let small = Fixture(table.0.clone().with_resources(resources));
    for sql in [
        "SELECT note, id FROM t ORDER BY note",
        "SELECT note, id FROM t ORDER BY note LIMIT 90000 OFFSET 5",
    ] {
        assert!(small.rows(sql) == table.rows(sql), "{sql}");
    }
}

#[test]
fn an_endless_query_can_be_stopped() {
    let endless =
        "WITH RECURSIVE r (n) AS (SELECT 0 UNION ALL SELECT n FROM r) SELECT count(*) FROM r";
    for sql in [endless.to_owned(), format!("SELECT 1 + ({endless})")] {
        let resources = Resources::default();
        let stop = resources.stop.clone();
        let db = Fixture::empty().0.with_resources(resources);
        let query = db.query(&Statement::parse(&sql).unwrap()).unwrap();
        std::thread::scope(|threads| {
            let running = threads.spawn(|| query.run(|_| ControlFlow::Continue(())));
            std::thread::sleep(std::time::Duration::from_millis(100));
            stop.store(true, Ordering::Relaxed);
            assert!(running.join().unwrap().unwrap_err().to_string().contains("stopped"), "{sql}");
        });
    }
}
