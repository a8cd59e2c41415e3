//! `backup`, `restore` and `verify`.

use std::fs;

use super::Place;
use super::serving::Server;

const NAMES: &str = "SELECT name FROM people ORDER BY id";

#[test]
fn a_backup_is_taken_and_updated_beside_a_server_and_restored_only_where_asked() {
    let place = Place::with_people();
    let server = Server::start(&place);
    assert!(place.ok(&["backup", "safe"]).err.contains("kept 0"));
    place.ok(&["query", "INSERT INTO people (id, name) VALUES (3, 'Cy')"]);
    assert!(place.ok(&["backup", "safe"]).err.contains("copied 1 data file "));
    place.ok(&["query", "DELETE FROM people"]);
    place.ok(&["verify"]);
    place.fails(1, &["restore", "safe", "--replace"], &["in use by another process"]);
    drop(server);

    place.ok(&["verify", "--db", "safe"]);
    place.fails(1, &["query", "--db", "safe", "DELETE FROM people"], &["is a backup"]);
    place.fails(1, &["restore", "safe"], &["holds a database already", "--replace"]);
    place.fails(1, &["restore", "rowhouse-data", "--db", "new"], &["is not a backup"]);
    place.fails(1, &["backup", "safe", "--db", "typo"], &["there is no database in typo"]);
    assert_eq!(place.csv(NAMES), "name\n");
    place.ok(&["restore", "safe", "--replace"]);
    assert_eq!(place.csv(NAMES), "name\nAnn\nBob\nCy\n");
}

#[test]
fn verify_names_a_damaged_file_and_salvage_keeps_the_rest() {
    let place = Place::with_people();
    place.ok(&["compact", "people"]);
    place.ok(&["query", "INSERT INTO people (id, name) VALUES (3, 'Cy')"]);
    let files = fs::read_dir(place.path("rowhouse-data")).unwrap().map(|it| it.unwrap().path());
    let file = files.filter(|path| path.extension().is_some_and(|it| it == "data")).min().unwrap();
    let mut bytes = fs::read(&file).unwrap();
    bytes[3] ^= 4;
    fs::write(&file, bytes).unwrap();

    let name = file.file_name().unwrap().to_str().unwrap();
    place.fails(1, &["query", NAMES], &[name, "verify --salvage"]);
    place.fails(1, &["verify"], &[name, "table people"]);
    assert!(place.ok(&["verify", "--salvage"]).err.contains("is lost"));
    assert_eq!(place.csv(NAMES), "name\nCy\n");
}
