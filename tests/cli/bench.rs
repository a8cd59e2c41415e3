//! The load generator.

use rowhouse::store::{Admin, Mutation, Op, Scan, Store};

use crate::Place;
use crate::clusters::cluster;

const BRIEF: [&str; 4] = ["bench", "--seconds=0.1", "--warm-up=0", "--format=csv"];

/// Returns each workload's name and operations.
fn bench(place: &Place, arguments: &[&str]) -> Vec<(String, usize)> {
    let out = place.ok(&[&BRIEF, arguments].concat()).out;
    let (header, rows) = out.split_once('\n').unwrap();
    assert_eq!(
        header,
        "workload,operations,seconds,per_second,p50_us,p99_us,max_us,retried,failed,p999_us"
    );
    let figures = |row: &str| {
        let fields = Vec::from_iter(row.split(','));
        assert_eq!(fields[8], "0", "{row}");
        (fields[0].to_owned(), fields[1].parse().unwrap())
    };
    rows.lines().map(figures).collect()
}

#[test]
fn every_workload_runs_on_a_folder_and_on_a_server() {
    let place = Place::new();
    let (_server, engine, address) = cluster();
    for db in ["folder", &address] {
        let done = bench(&place, &["--rows=300", "--db", db]);
        assert_eq!(String::from_iter(done.iter().map(|row| &*row.0)), "loadabcfde");
        assert_eq!(done[0].1, 300);
    }
    for (batch, connections) in [("1", "40"), ("7", "3")] {
        let flags = ["--clients=40", "--batch", batch, "--connections", connections];
        let done =
            bench(&place, &[&["series", "--db", &address, "--rate=2000"][..], &flags].concat());
        let stored = engine.scan_all(&"rowhouse_bench_series".parse().unwrap(), Scan::default());
        assert_eq!(stored.unwrap().len(), done[0].1);
        assert!(done[0].1 <= 200, "{done:?}");
    }
}

#[test]
fn a_wrong_answer_fails_it() {
    let place = Place::new();
    let (_server, engine, db) = cluster();
    let table = "rowhouse_bench".parse().unwrap();
    let spoilers = [
        (Op::Put("other".into()), "in field3 that was never written"),
        (Op::DeleteColumn, "other columns"),
        (Op::DeleteFamily, "is missing"),
    ];
    for (op, told) in spoilers {
        bench(&place, &["load", "--rows=300", "--db", &db]);
        for row in &engine.scan_all(&table, Scan::default()).unwrap()[1..] {
            engine
                .mutate(&table, Mutation::new(row.key.clone()).change("f", "field3", op.clone()))
                .unwrap();
        }
        for workload in ["c", "e"] {
            place.fails(1, &["bench", workload, "--db", &db], &["wrong answer", told]);
        }
    }
}

#[test]
fn calls_follow_regions_that_split() {
    let place = Place::new();
    let (_server, engine, db) = cluster();
    bench(&place, &["load", "--rows=300", "--db", &db]);
    let table = "rowhouse_bench".parse().unwrap();
    let flags = ["bench", "a", "e", "--seconds=0.4", "--warm-up=0", "--format=jsonl", "--db", &db];
    let mut number = 0;
    // On a busy machine a short run may meet no split.
    let has_retried = |_| {
        let mut run = place.command(&flags).spawn().unwrap();
        while run.try_wait().unwrap().is_none() {
            number += 1;
            engine.split_at(&table, format!("user{}-{number}", number % 9).as_bytes()).unwrap();
            std::thread::sleep(std::time::Duration::from_millis(40));
        }
        let output = run.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8_lossy(&output.stdout).lines().any(|it| !it.contains(r#""retried":0,"#))
    };
    assert!((0..10).any(has_retried));
}

#[test]
fn it_keeps_off_a_users_table_and_refuses_what_cannot_be() {
    let place = Place::new();
    place.pipe("id\n7\n", &["load", "-", "--key", "id", "--table", "rowhouse_bench"]);
    for workload in ["load", "a"] {
        place.fails(1, &["bench", workload], &["was not made by"]);
    }
    assert_eq!(place.csv("SELECT * FROM rowhouse_bench"), "id\n7\n");
    place.fails(1, &["bench", "c", "--db", "new"], &["rowhouse bench load c"]);
    assert!(!place.path("new").exists());
    place.fails(2, &["bench", "--connections=2"], &["for a server"]);
    place.fails(2, &["bench", "--seconds=0"], &["more than 0"]);
    place.fails(2, &["bench", "series", "--rows=5"], &["--rows is for `load`"]);
    place.fails(2, &["bench", "a", "--batch=5"], &["--batch is for"]);
    place.fails(2, &["bench", "series", "--rate=10", "--seconds=2"], &["allow 20 operations"]);
}
