use std::io::Read;
use std::time::Instant;

use crate::{PEOPLE, Place};

const RECORDS: u64 = 100_000;
const TOTALS: &str = "SELECT count(*) AS n, sum(id) AS ids FROM people";

fn with_many_people() -> Place {
    let place = Place::new();
    let lines: String = (1..=RECORDS).map(|id| format!("{id},name-{id}\n")).collect();
    place.write("people.toml", PEOPLE).write("people.csv", format!("id,name\n{lines}"));
    place.ok(&["load", "people.csv", "--design", "people.toml"]);
    place
}

#[test]
fn a_reader_that_stops_early_is_no_failure() {
    let place = with_many_people();
    for format in ["table", "csv", "jsonl", "parquet", "xlsx"] {
        let mut child =
            place.command(&["query", "SELECT * FROM people", "--format", format]).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 4]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(
            (output.status.code(), String::from_utf8_lossy(&output.stderr)),
            (Some(0), "".into()),
            "{format}"
        );
    }
}

/// The kills are spread over the time that a whole rekey takes, wherever in it they then fall.
#[test]
fn a_killed_rekey_leaves_the_old_table_or_the_new() {
    let place = with_many_people();
    let totals = place.csv(TOTALS);
    let rekey = |buckets: u32| {
        let design =
            PEOPLE.replace("salt(4)", &format!("salt({buckets})")) + "[copies]\nby_name = 'name'";
        place.write("new.toml", design).command(&["rekey", "new.toml"]).spawn().unwrap()
    };
    let started = Instant::now();
    assert!(rekey(5).wait().unwrap().success());
    let whole = started.elapsed();
    for step in 1..=6 {
        let mut child = rekey(5 + step);
        std::thread::sleep(whole * step / 6);
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(place.csv(TOTALS), totals);
        assert_eq!(place.csv("SELECT id FROM people WHERE name = 'name-777'"), "id\n777\n");
    }
    assert!(rekey(16).wait().unwrap().success());
    assert_eq!(
        (place.csv(TOTALS), place.ok(&["regions", "people"]).out.lines().count()),
        (totals, 2 + 16)
    );
}
