//! `import`, on the snapshot in `examples`. `crates/hfile` compares its cells with HBase's.

use std::fs;
use std::process::Command;

use super::Place;
use super::serving::Server;

fn with_snapshot() -> Place {
    let place = Place::new();
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/snapshot");
    assert!(
        Command::new("cp")
            .args(["-R", example])
            .arg(place.path("snapshot"))
            .status()
            .unwrap()
            .success()
    );
    place
}

fn cells(place: &Place, table: &str) -> Vec<String> {
    let out =
        place.pipe(format!("scan '{table}', {{RAW => true, VERSIONS => 99}}"), &["shell"]).out;
    out.lines().filter(|line| line.contains("column=")).map(str::to_owned).collect()
}

#[test]
fn a_snapshot_becomes_a_new_table_and_its_files_go_into_any() {
    let place = with_snapshot();
    let region = place
        .path("snapshot/archive/data/default/sample")
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let files = region.to_str().unwrap();
    place.fails(
        1,
        &["import", ".", "--table", "all"],
        &["snapshot is an exported snapshot: name that"],
    );
    place.ok(&["import", "snapshot"]);
    let expected = cells(&place, "sample");
    assert_eq!(expected.len(), 203);
    assert_eq!(place.ok(&["regions", "sample", "--format", "csv"]).out.lines().count(), 3);
    place.fails(1, &["import", "snapshot"], &["`sample` already", "--table"]);
    place.fails(1, &["import", files], &["name no table", "--table"]);

    let _server = Server::start(&place);
    place.ok(&["import", "snapshot", "--table", "space:other"]);
    place.ok(&["import", files, "--table", "bare"]);
    assert_eq!([cells(&place, "space:other"), cells(&place, "bare")], [&expected[..]; 2]);
    place.pipe("truncate 'bare'", &["shell"]);
    place.ok(&["rekey", "--table", "bare", "--salt", "4"]);
    place.ok(&["import", files, "--table", "bare"]);
    assert_eq!(cells(&place, "bare"), expected);
    place.pipe("create 'narrow', 'f'", &["shell"]);
    place.fails(1, &["import", files, "--table", "narrow"], &["does not exist in table narrow"]);
}

#[test]
fn a_damaged_file_is_named_and_leaves_no_table() {
    let place = with_snapshot();
    let mut path = place.path("snapshot/archive");
    while path.is_dir() {
        path = path.read_dir().unwrap().map(|it| it.unwrap().path()).max().unwrap();
    }
    let mut bytes = fs::read(&path).unwrap();
    bytes[50] ^= 1;
    fs::write(&path, bytes).unwrap();
    place.fails(
        1,
        &["import", "snapshot"],
        &[path.file_name().unwrap().to_str().unwrap(), "damaged at byte 0"],
    );
    assert!(!place.ok(&["tables"]).out.contains("sample"));
}
