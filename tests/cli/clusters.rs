//! Commands on a cluster, for which `rowhouse serve` stands in, and `copy`.

use std::sync::Arc;

use rowhouse::store::{Engine, Mutation, Options, Scan, Store};
use rowhouse_server::{Config, Server};

use crate::{PEOPLE, Place};

const BY_NAME: &str = "SELECT id FROM people WHERE name = 'Bob'";

pub(crate) fn cluster() -> (Server, Arc<Engine>, String) {
    let engine = Arc::new(Engine::in_memory(Options::default()).unwrap());
    let server = Server::start(engine.clone(), &Config::on_free_ports()).unwrap();
    let address = format!("hbase://{}", server.address("zookeeper").unwrap());
    (server, engine, address)
}

fn with_a_copy() -> Place {
    let place = Place::with_people();
    place
        .write("people.toml", format!("{PEOPLE}[copies]\nby_name = 'name'"))
        .ok(&["apply", "people.toml"]);
    place
}

#[test]
fn a_table_goes_to_a_cluster_is_written_there_and_comes_back() {
    let place = with_a_copy();
    let (_server, _, db) = cluster();
    let copied = place.ok(&["copy", "people", "--to", &db]).err;
    assert!(copied.contains("verified 4 rows") && copied.contains("in 2 tables"), "{copied}");
    place.ok(&["query", "INSERT INTO people VALUES (3, 'Bob')", "--db", &db]);
    assert!(place.ok(&["explain", BY_NAME, "--db", &db]).out.contains("people__by_name"));
    place.ok(&["copy", "people", "--db", &db, "--to", "back"]);
    assert_eq!(place.ok(&["query", BY_NAME, "--db", "back", "--format", "csv"]).out, "id\n2\n3\n");
    let listed = |db| place.ok(&["tables", "--db", db, "--format", "csv"]).out.lines().count();
    assert_eq!([listed(&db), listed("back")], [3, 3]);
    place.fails(1, &["copy", "people", "--to", "back"], &["already", "drop that table"]);
}

#[test]
fn verify_finds_a_stale_copy_and_repairs_it() {
    let place = with_a_copy();
    let (_server, engine, db) = cluster();
    place.ok(&["copy", "people", "--to", &db]);
    assert!(place.ok(&["verify"]).err.contains("people__by_name agrees with people: 2 records"));
    let copy = "people__by_name".parse().unwrap();
    let bob = engine.scan_all(&copy, Scan::default()).unwrap().pop().unwrap().key;
    rowhouse_model::Backend::trusted(&*engine)
        .unwrap()
        .mutate(&copy, Mutation::new(bob).delete_row())
        .unwrap();
    place.fails(1, &["verify", "--db", &db], &["1 record missing", "--repair"]);
    place.ok(&["verify", "--repair", "--db", &db]);
    place.ok(&["verify", "people", "--db", &db]);
    assert_eq!(place.ok(&["query", BY_NAME, "--db", &db, "--format", "csv"]).out, "id\n2\n");
}

#[test]
fn what_cannot_be_done_is_refused_before_anything_is_made() {
    let place = Place::with_people();
    let (_server, _, db) = cluster();
    place.fails(1, &["copy", "peple", "--to", "new"], &["people"]);
    assert!(!place.path("new").exists());
    place.fails(2, &["copy", "people", "--to", "./rowhouse-data"], &["--to"]);
    for mistyped in ["127.0.0.1:2181", "hbase:/zk"] {
        place.fails(2, &["copy", "people", "--to", mistyped], &["hbase://HOST:PORT"]);
    }
    place.fails(1, &["backup", "saved", "--db", &db], &["needs a folder", "rowhouse copy"]);
    place.fails(1, &["tables", "--db", &format!("{db}/other")], &["znode /other"]);
    place.fails(1, &["tables", "--db", "s3://bucket"], &["s3://bucket", "hbase://HOST"]);
}

#[test]
fn a_shell_is_a_client_like_any_other_to_a_server_that_guards_designs() {
    let place = Place::new();
    let (_server, engine, db) = cluster();
    let shell =
        |commands: &str| place.write("script", commands).ok(&["shell", "script", "--db", &db]).out;
    let design = "table = 't'\nkey = 'id'\nttl = '1d'\ntime_field = 'day'\ncopies.by_day = 'day'\n\
                  fields = { id = 'text', day = { type = 'date', stored = 'text' } }";
    place.write("t.toml", design).ok(&["apply", "t.toml", "--db", &db]);
    shell("put 't', 'old', 'd:day', '2001-01-01'\nput 't', 'new', 'd:day', '2999-01-01'");
    let rows = |table: &str| engine.scan_all(&table.parse().unwrap(), Scan::default()).unwrap();
    assert_eq!([rows("t").len(), rows("t__by_day").len()], [1, 1]);

    shell("create 'plain', 'd'\nput 'plain', 'a', 'd:q', '1'");
    rowhouse::Database::new(engine.clone()).salt("plain", 4, &Default::default(), &|_| {}).unwrap();
    assert!(shell("put 'plain', 'b', 'd:q', '2'\nget 'plain', 'a'").contains("value=1"));
    assert!(rows("plain").iter().all(|row| row.key.len() == 2));
    place.ok(&["copy", "plain", "--db", &db, "--to", "back"]);
    let got = place.write("script", "get 'plain', 'b'").ok(&["shell", "script", "--db", "back"]);
    assert!(got.out.contains("value=2"), "{got:?}");
}
