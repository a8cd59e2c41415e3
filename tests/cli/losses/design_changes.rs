//! A change of design deletes nothing unasked, and brings nothing back.

use std::thread;
use std::time::Duration;

use rowhouse::store::{
    Admin, Engine, FamilyDescriptor, Mutation, Options, Scan, Selection, Store, TableDescriptor,
};

use super::{PLAIN, SALTED, design};
use crate::Place;
use crate::protocols::{Rest, rpc};
use crate::serving::Server;

fn open(place: &Place, folder: &str) -> Engine {
    Engine::open(place.path(folder), Options::default()).unwrap()
}

#[test]
fn an_older_design_file_drops_no_copy_unasked() {
    let place = Place::with_records(3);
    place.ok(&["apply", "copied.toml"]);
    let load = ["load", "t.csv", "--design", "plain.toml"];
    for command in [&load[..], &["apply", "plain.toml"], &["rekey", "salted.toml"]] {
        place.fails(1, command, &["the copy `by_v` of its 3 records", "--yes"]);
    }
    let rehearsal = place.ok(&["apply", "plain.toml", "--dry-run"]).err;
    assert!(rehearsal.contains("It would delete the copy `by_v`"), "{rehearsal}");
    assert!(place.ok(&["tables"]).out.contains("t__by_v"));
    place.ok(&[&load[..], &["--yes"]].concat());
    assert!(!place.ok(&["tables"]).out.contains("t__by_v"));
}

#[test]
fn a_shorter_ttl_deletes_no_record_unasked() {
    let place = Place::new();
    let now = jiff::Timestamp::now().as_second();
    let records: String = (0..100).map(|n| format!("{n},{}\n", now - n * 86_400)).collect();
    place.write("t.csv", format!("n,time\n{records}"));
    for ttl in ["365d", "36d"] {
        let design = format!(
            "table = 't'\nkey = 'n'\nttl = '{ttl}'\ntime_field = 'time'\n\
             fields = {{ n = 'int', time = {{ type = 'datetime', format = 'unix' }} }}"
        );
        place.write(ttl, design);
    }
    place.ok(&["load", "t.csv", "--design", "365d"]);
    let load = ["load", "t.csv", "--design", "36d"];
    for command in [&load[..], &["apply", "36d"], &["rekey", "36d"]] {
        place.fails(1, command, &["64 of its 100 records", "--yes"]);
    }
    assert_eq!(place.count("t"), 100);
    place.ok(&["apply", "36d", "--yes"]);
    assert_eq!(place.count("t"), 36);
}

#[test]
fn a_longer_ttl_brings_nothing_back() {
    let place = Place::new();
    place.write("1s", design(PLAIN, "ttl = '1s'")).ok(&["apply", "1s"]);
    place.ok(&["query", "INSERT INTO t VALUES ('gone', 1, 'x')"]);
    thread::sleep(Duration::from_millis(1100));
    for longer in ["ttl = '1d'", ""] {
        place.write("longer", design(PLAIN, longer)).ok(&["apply", "longer"]);
        place.ok(&["query", "INSERT INTO t VALUES ('kept', 1, 'x')"]);
        assert_eq!(place.csv("SELECT user FROM t"), "user\nkept\n");
    }
}

#[test]
fn rekey_carries_versions_over_and_names_every_change() {
    let place = Place::new();
    let family =
        |name, versions| format!("families.{name} = {{ fields = ['v'], versions = {versions} }}");
    place.write("old", design(PLAIN, &family("a", 3))).ok(&["apply", "old"]);
    for v in ["x", "y", "z"] {
        place.ok(&["query", &format!("INSERT INTO t VALUES ('u', 1, '{v}')")]);
    }
    let versions = |family: &str| {
        let scan = Scan::new(Default::default(), Selection::all().column(family, "v").versions(9));
        let rows = open(&place, "rowhouse-data").scan_all(&"t".parse().unwrap(), scan).unwrap();
        rows[0].cells.iter().map(|cell| (cell.timestamp, cell.value.clone())).collect::<Vec<_>>()
    };
    let before = versions("a");
    assert_eq!(before.len(), 3);

    let told = place.write("new", design(SALTED, &family("b", 5))).ok(&["rekey", "new"]).err;
    assert_eq!(versions("b"), before);
    assert!(told.contains("a:v") && told.contains("b:v") && told.contains("VERSIONS 5"), "{told}");

    place.write("fewer", design(PLAIN, &family("b", 1)));
    place.fails(1, &["rekey", "fewer"], &["2 older versions", "--yes"]);
}

#[test]
fn a_file_that_is_loaded_again_with_a_new_field_is_there_once() {
    let place = Place::new();
    let design = |fields| format!("table = 't'\nkey = 'a, unique()'\nfields = {{ {fields} }}");
    place.write("narrow", design("a = 'int', b = 'int'"));
    place.write("wide", design("a = 'int', b = 'int', c = 'int'"));
    place.write("t.csv", "a,b,c\n1,1,1\n1,1,2\n1,2,3\n1,2,3\n2,2,\n");
    place.ok(&["load", "t.csv", "--design", "narrow"]);
    place.ok(&["apply", "wide"]);
    for _ in 0..2 {
        place.ok(&["load", "t.csv", "--table", "t"]);
        let all = place.csv("SELECT * FROM t ORDER BY a, b, c");
        assert_eq!(all, "a,b,c\n1,1,1\n1,1,2\n1,2,3\n1,2,3\n2,2,\n");
    }
}

#[test]
fn a_schema_that_a_client_sends_leaves_the_design() {
    let place = Place::with_records(3);
    let server = Server::start(&place);
    let schema = r#"{"ColumnSchema": [{"name": "d"}, {"name": "extra"}]}"#;
    let rest = Rest(server.address("rest").to_owned());
    assert_eq!(rest.call("PUT /t/schema", "application/json", schema).unwrap().0, 201);
    assert_eq!(place.count("t"), 3);
}

#[test]
fn a_table_that_is_dropped_and_made_again_has_no_stale_copy() {
    let place = Place::with_records(3);
    place.ok(&["apply", "copied.toml"]);
    let server = Server::start(&place);
    let cluster = rpc(server.address("zookeeper")).unwrap();
    let descriptor = cluster.table(&"t".parse().unwrap()).unwrap().descriptor;
    cluster.disable_table(&descriptor.name).unwrap();
    cluster.drop_table(&descriptor.name).unwrap();
    cluster.create_table(&descriptor, &[]).unwrap();
    assert_eq!(place.count("t WHERE v = 'x'"), 0);
    place.ok(&["query", "INSERT INTO t VALUES ('new', 1, 'x')"]);
    assert_eq!(place.count("t WHERE v = 'x'"), 1);
}

#[test]
fn a_cell_that_is_copied_from_a_server_keeps_its_ttl() {
    let place = Place::new();
    let table = TableDescriptor::new("t".parse().unwrap()).with_family(FamilyDescriptor::new("d"));
    let server = Server::start(&place);
    let cluster = rpc(server.address("zookeeper")).unwrap();
    cluster.create_table(&table, &[]).unwrap();
    cluster.mutate(&table.name, Mutation::new("kept").put("d", "v", "x")).unwrap();
    cluster
        .mutate(&table.name, Mutation::new("brief").put("d", "v", "x").with_ttl_ms(3000))
        .unwrap();
    place.ok(&["copy", "t", "--db", &server.as_cluster(), "--to", "copied"]);
    thread::sleep(Duration::from_secs(3));
    let rows = open(&place, "copied").scan_all(&table.name, Scan::default()).unwrap();
    assert_eq!(rows.iter().map(|row| &row.key[..]).collect::<Vec<_>>(), [b"kept"]);
}

#[test]
fn a_value_that_only_the_key_holds_is_given_or_refused() {
    let place = Place::new();
    let table = TableDescriptor::new("t".parse().unwrap()).with_family(FamilyDescriptor::new("d"));
    let engine = open(&place, "rowhouse-data");
    engine.create_table(&table, &[]).unwrap();
    engine.mutate(&table.name, Mutation::new("20240501090002-web").put("d", "v", "x")).unwrap();
    drop(engine);
    let design = |key, first| {
        format!(
            "table = 't'\nkey = '{key}, host'\nlayout = 'text'\nfields = {{ {first}, host = 'text', v = 'text' }}"
        )
    };
    place.write("period", design("second(time)", "time = 'datetime'"));
    let select = "SELECT time FROM t WHERE time >= '2024-05-01 09:00'";
    let found = place.ok(&["query", select, "--design", "period", "--format", "csv"]).out;
    assert!(found.starts_with("time\n2024-05-01") && found.contains("09:00:02"), "{found}");

    place.write("slice", design("slice(metric, 0, 14)", "metric = 'text'"));
    place.fails(1, &["query", "SELECT metric FROM t", "--design", "slice"], &["metric"]);
}
