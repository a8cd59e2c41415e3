//! Work on designed tables that is cut off at each of its calls in turn. Whatever is left must give
//! no wrong answer, and a second run or a repair must finish it.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use rowhouse_design::Design;
use rowhouse_engine::Engine;
use rowhouse_formats::Input;
use rowhouse_hbase_client::Options;
use rowhouse_ingest::Target;
use rowhouse_model::{Admin, Backend, Mutation, Store};
use rowhouse_service::Database;
use rowhouse_sql::Statement;
use rowhouse_table::{Resources, Result};

use crate::Served;
use crate::proxy::Fate;

const FIELDS: &str = "fields = { id = 'int', city = 'text', n = 'int', day = 'date' }";
const BY_CITY: &str = "SELECT id, n FROM t WHERE city IN ('a', 'b', 'c') ORDER BY id";
/// The same rows, from the table itself.
const BY_ID: &str = "SELECT id, n FROM t ORDER BY id";

fn design(settings: &str) -> Design {
    Design::parse(&format!("table = 't'\n{FIELDS}\n{settings}")).unwrap()
}

fn with_copy(settings: &str) -> Design {
    design(&format!("{settings}\ncopies.by_city = 'city'"))
}

/// Each version moves every record in the copy, and brings new ones.
fn load(db: &Database, design: &Design, version: usize) -> Result<()> {
    let line = |id| {
        format!("{id},{},{version},2024-0{}-01\n", ["a", "b", "c"][(id + version) % 3], 1 + id / 10)
    };
    let csv = format!("id,city,n,day\n{}", String::from_iter((0..10 * version).map(line)));
    let input = Input::from_bytes("t.csv", csv, Default::default());
    db.load(Target::Design(design), &input, &Default::default()).map(drop)
}

fn rows(db: &Database, sql: &str) -> Result<Vec<String>> {
    let mut rows = Vec::new();
    db.query(&Statement::parse(sql)?)?.run(|row| {
        rows.push(format!("{row:?}"));
        ControlFlow::Continue(())
    })?;
    Ok(rows)
}

fn uses_copy(db: &Database) -> bool {
    let query = db.query(&Statement::parse("SELECT id FROM t WHERE city = 'a'").unwrap()).unwrap();
    query.explain().unwrap().table.as_str().contains("by_city")
}

fn database(served: &Served, lease: Duration) -> Database {
    let mut options = Options::default();
    let mut resources = Resources::default();
    options.patience = Duration::ZERO;
    options.keeps_designs = true;
    resources.lease = lease;
    Database::new(Arc::new(served.connect_with(options))).with_resources(resources)
}

/// Runs `work` after `prepare`, cut off after 0, 1, 2… calls that change something, and then `judge`.
fn cut_off_everywhere(
    prepare: impl Fn(&Database),
    work: impl Fn(&Database) -> Result<()>,
    mut judge: impl FnMut(&Database, usize),
) {
    for calls in 0.. {
        let served = Served::new();
        let connect = || database(&served, Duration::from_secs(600));
        prepare(&connect());
        let db = connect();
        let mut left = Some(calls);
        served.proxy.judge(move |method| {
            let only_reads =
                ["Scan", "Get", "get", "List"].iter().any(|verb| method.starts_with(verb));
            left = left.and_then(|left: usize| left.checked_sub((!only_reads).into()));
            if left.is_some() { Fate::Answered } else { Fate::Dropped }
        });
        let outcome = work(&db);
        served.proxy.judge(|_| Fate::Answered);
        // This spares the wait for the lease to lapse. There may be no journal yet.
        let lapse = Mutation::new("t").put("j", "lease", "");
        drop(served.engine.mutate(&"rowhouse_journal".parse().unwrap(), lapse));
        judge(&connect(), calls);
        if outcome.is_ok() {
            return assert!(calls > 2);
        }
    }
}

fn assert_whole(db: &Database, expected: &[String]) {
    assert!(uses_copy(db));
    assert_eq!(rows(db, BY_CITY).unwrap(), expected);
    assert!(db.verify_copies("t", false, &|_| {}).unwrap().agree());
}

fn folder() -> Database {
    Database::new(Arc::new(Engine::in_memory(Default::default()).unwrap()))
}

fn rows_of_version(version: usize) -> Vec<String> {
    let db = folder();
    load(&db, &design("key = 'id'"), version).unwrap();
    rows(&db, BY_ID).unwrap()
}

#[test]
fn a_load_is_finished_by_a_second_run_or_made_whole_by_a_repair() {
    let expected = rows_of_version(2);
    let mut stale = 0;
    for settings in ["key = 'id'", "key = 'id, day'\ntable_per = 'month(day)'"] {
        let design = with_copy(settings);
        for repairs in [false, true] {
            let judge = |db: &Database, _| {
                let stored = rows(db, BY_ID).unwrap();
                assert_eq!(rows(db, BY_CITY).unwrap(), stored);
                let found = db.verify_copies("t", repairs, &|_| {}).unwrap();
                stale += found.copies.iter().filter(|copy| !copy.agrees()).count();
                if !repairs {
                    load(db, &design, 2).unwrap();
                }
                assert_whole(db, if repairs { &stored } else { &expected });
            };
            cut_off_everywhere(
                |db| load(db, &design, 1).unwrap(),
                |db| load(db, &design, 2),
                judge,
            );
        }
    }
    assert!(stale > 0, "no cut fell between a table and its copy");
}

#[test]
fn a_first_load_and_a_new_copy_are_finished_by_a_second_run() {
    let copied = with_copy("key = 'id'");
    let expected = rows_of_version(1);
    for exists in [false, true] {
        let prepare = |db: &Database| {
            if exists {
                load(db, &design("key = 'id'"), 1).unwrap();
            }
        };
        cut_off_everywhere(
            prepare,
            |db| load(db, &copied, 1),
            |db, _| {
                assert_eq!(rows(db, BY_CITY).ok(), rows(db, BY_ID).ok());
                load(db, &copied, 1).unwrap();
                assert_whole(db, &expected);
            },
        );
    }
}

#[test]
fn a_record_that_another_program_put_in_a_random_bucket_is_never_there_twice() {
    let random = design("key = 'random(4), id'");
    let move_every_record = |db: &Database| {
        load(db, &random, 1).unwrap();
        for row in db.store().scan_all(random.table(), Default::default()).unwrap() {
            let moved = Mutation::new([&[(row.key[0] + 1) % 4], &row.key[1..]].concat());
            let moved = row
                .cells
                .into_iter()
                .fold(moved, |moved, cell| moved.put(cell.family, cell.qualifier, cell.value));
            db.store().mutate(random.table(), moved).unwrap();
            db.store().mutate(random.table(), Mutation::new(row.key).delete_row()).unwrap();
        }
    };
    cut_off_everywhere(
        move_every_record,
        |db| load(db, &random, 2),
        |db, _| assert_eq!(rows(db, "SELECT id FROM t WHERE id < 10").unwrap().len(), 10),
    );
}

#[test]
fn any_later_write_mends_what_a_delete_left() {
    let run = |db: &Database, sql| db.execute(&Statement::parse(sql)?).map(drop);
    cut_off_everywhere(
        |db| load(db, &with_copy("key = 'id'"), 1).unwrap(),
        |db| run(db, "DELETE FROM t WHERE id < 5"),
        |db, _| {
            assert_eq!(rows(db, BY_CITY).unwrap(), rows(db, BY_ID).unwrap());
            run(db, "INSERT INTO t VALUES (99, 'a', 1, NULL)").unwrap();
            assert_whole(db, &rows(db, BY_ID).unwrap());
        },
    );
}

#[test]
fn a_rekey_leaves_the_old_table_or_the_new_one_or_says_how_to_get_it() {
    let new = with_copy("key = 'salt(4), id, day'\ntable_per = 'month(day)'");
    let expected = rows_of_version(2);
    let mut gaps = 0;
    let rekey = |db: &Database| db.rekey(&new, &Default::default(), &|_| {}).map(drop);
    cut_off_everywhere(
        |db| load(db, &with_copy("key = 'id'"), 2).unwrap(),
        rekey,
        |db, calls| {
            for sql in [BY_ID, BY_CITY] {
                match rows(db, sql).map_err(|error| error.to_string()) {
                    Ok(rows) => assert_eq!(rows, expected, "after {calls} calls"),
                    Err(error) if error.contains("run it again") => {
                        assert!(load(db, &new, 1).is_err());
                        gaps += 1;
                    }
                    Err(error) => assert!(error.contains("disabled"), "{error}"),
                }
            }
            rekey(db).unwrap();
            assert_whole(db, &expected);
            let mut names =
                Vec::from_iter(db.tables().unwrap().iter().map(|table| table.name.to_string()));
            // The server may have made this month's and the next.
            names.retain(|name| {
                !name.contains("__2") || name.contains("2024") || name.contains(".rekey")
            });
            assert_eq!(
                names,
                ["t", "t__202401", "t__202402", "t__by_city__202401", "t__by_city__202402"]
            );
            assert_eq!(db.store().snapshots().unwrap(), []);
        },
    );
    assert!(gaps > 0);
}

#[test]
fn a_rekey_does_not_lose_what_others_write_meanwhile() {
    let served = Served::new();
    let db = database(&served, Duration::from_secs(10));
    load(&db, &design("key = 'id'"), 1).unwrap();
    let engine = served.engine.trusted().unwrap();
    let t = "t".parse().unwrap();
    served.proxy.judge(move |method| {
        if method == "RestoreSnapshot" {
            engine.mutate(&t, Mutation::new(&b"\x80\0\0\0\0\0\0\x01"[..]).delete_row()).unwrap();
            std::thread::sleep(Duration::from_millis(2));
        }
        Fate::Answered
    });
    let error = db.rekey(&design("key = 'desc(id)'"), &Default::default(), &|_| {}).unwrap_err();
    assert!(error.to_string().contains("stop its writers"), "{error}");
    assert_eq!(rows(&db, BY_ID).unwrap().len(), 9);
    assert!(served.engine.snapshots().unwrap().is_empty());
}

#[test]
fn a_copy_is_not_queried_until_a_second_run_has_finished_it() {
    let source = folder();
    let expected = rows_of_version(2);
    let mut spared = 0;
    load(&source, &with_copy("key = 'id, day'\ntable_per = 'month(day)'"), 2).unwrap();
    let copy = |db: &Database| source.copy_to("t", db, &Default::default(), &|_| {});
    cut_off_everywhere(
        |_| {},
        |db| copy(db).map(drop),
        |db, _| {
            assert!(rows(db, BY_CITY).ok().is_none_or(|rows| rows == expected));
            let copied = copy(db).unwrap();
            spared += usize::from((1..copied.cells).contains(&copied.written));
            assert_whole(db, &expected);
        },
    );
    assert!(spared > 0, "no second run went on from the first");
}

#[test]
fn the_folder_behind_a_server_knows_of_an_interrupted_write_too() {
    let served = Served::new();
    let design = with_copy("key = 'id'");
    let remote = database(&served, Duration::from_millis(100));
    let local = Database::new(served.engine.clone());
    load(&remote, &design, 1).unwrap();
    let engine = served.engine.clone();
    let t = "t".parse().unwrap();
    served.proxy.judge(move |_| match engine.scan_all(&t, Default::default()).unwrap().len() {
        10 => Fate::Answered,
        _ => Fate::Dropped,
    });
    load(&remote, &design, 2).unwrap_err();
    assert!(!uses_copy(&local));
    assert!(local.verify_copies("t", false, &|_| {}).unwrap().was_interrupted);
    local.verify_copies("t", true, &|_| {}).unwrap();
    assert_whole(&local, &rows_of_version(2));
}

#[test]
fn a_writer_that_was_overtaken_leaves_the_copies_in_doubt() {
    let served = Served::new();
    let design = with_copy("key = 'id'");
    let db = database(&served, Duration::from_secs(10));
    load(&db, &design, 1).unwrap();
    let engine = served.engine.clone();
    let mut has_struck = false;
    served.proxy.judge(move |_| {
        // Another writer has taken the lease for lapsed, and has come and gone.
        if !has_struck
            && engine.scan_all(&"t".parse().unwrap(), Default::default()).unwrap().len() > 10
        {
            let finished = Mutation::new("t").put("j", "writer", "");
            has_struck = engine.mutate(&"rowhouse_journal".parse().unwrap(), finished).is_ok();
        }
        Fate::Answered
    });
    assert!(load(&db, &design, 2).unwrap_err().to_string().contains("took over"));
    assert!(!uses_copy(&db));
}

#[test]
fn a_load_that_stalls_through_a_rekey_writes_no_old_keys() {
    let served = Served::new();
    let old = design("key = 'salt(4), id'");
    let stalled = database(&served, Duration::from_millis(100));
    load(&stalled, &old, 1).unwrap();
    let mut writer = stalled.writer("t").unwrap();
    writer.insert(&[77.into(), "a".into(), 1.into(), rowhouse_types::Value::Missing]).unwrap();
    served.proxy.judge(|_| Fate::Dropped);
    let other = Database::new(served.engine.clone());
    other.rekey(&design("key = 'salt(8), id'"), &Default::default(), &|_| {}).unwrap();
    served.proxy.judge(|_| Fate::Answered);
    writer.commit().unwrap_err();
    assert_eq!(rows(&other, BY_ID).unwrap(), rows_of_version(1));
}

#[test]
fn a_drop_takes_along_what_a_rekey_left() {
    let rekey = |db: &Database| {
        db.rekey(&design("key = 'desc(id)'"), &Default::default(), &|_| {}).map(drop)
    };
    cut_off_everywhere(
        |db| load(db, &design("key = 'id'"), 1).unwrap(),
        rekey,
        |db, _| {
            if db.drop_table("t").is_ok() {
                assert!(
                    db.tables().unwrap().is_empty() && db.store().snapshots().unwrap().is_empty()
                );
            }
        },
    );
}

#[test]
fn writers_in_several_processes_keep_the_copies_in_step() {
    let served = Served::new();
    let connect = || database(&served, Duration::from_secs(10));
    connect().apply(&with_copy("key = 'id'")).unwrap();
    std::thread::scope(|scope| {
        for city in ["a", "b", "c"] {
            let db = connect();
            scope.spawn(move || {
                for n in 0..15 {
                    let sql = format!("INSERT INTO t VALUES ({}, '{city}', {n}, NULL)", n % 2);
                    db.execute(&Statement::parse(&sql).unwrap()).unwrap();
                }
            });
        }
    });
    let db = connect();
    assert_whole(&db, &rows(&db, BY_ID).unwrap());
}
