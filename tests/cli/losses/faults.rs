//! Missing files, damaged files, and a process that can open none.

use std::fs;
use std::path::PathBuf;

use crate::Place;
use crate::serving::Server;

/// Returns the log, which alone holds 60 records.
fn killed_server() -> (Place, PathBuf) {
    let place = Place::with_records(1);
    let server = Server::start(&place);
    let inserts: String =
        (0..60).map(|n| format!("INSERT INTO t VALUES ('u', {n}, 'x');")).collect();
    place.ok(&["query", &inserts]);
    drop(server);
    let files = fs::read_dir(place.path("rowhouse-data")).unwrap().map(|file| file.unwrap().path());
    let log = files.filter(|file| file.extension().is_some_and(|it| it == "log")).max().unwrap();
    (place, log)
}

#[test]
fn a_log_that_is_gone_empty_or_zeroed_stops_every_command_and_is_left_as_it_is() {
    for damage in ["gone", "empty", "zeroed"] {
        let (place, log) = killed_server();
        let whole = fs::read(&log).unwrap();
        match damage {
            "gone" => fs::remove_file(&log).unwrap(),
            "empty" => fs::write(&log, "").unwrap(),
            _ => fs::write(&log, vec![0; whole.len()]).unwrap(),
        }
        let damaged = fs::read(&log).ok();
        let name = log.file_name().unwrap().to_str().unwrap();
        place.fails(1, &["query", "SELECT count(*) FROM t"], &[name]);
        place.fails(1, &["query", "INSERT INTO t VALUES ('w', 1, 'x')"], &[name]);
        place.fails(1, &["verify"], &[name]);
        assert_eq!(fs::read(&log).ok(), damaged);

        fs::write(&log, whole).unwrap();
        assert_eq!(place.count("t"), 61);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_put_that_is_refused_for_want_of_file_descriptors_never_happens() {
    use rlimit::{Resource, prlimit};

    use crate::protocols::{Client, rpc};

    let place = Place::new();
    assert_eq!(place.pipe("create 't', 'd'", &["shell"]).status, Some(0));
    let server = Server::start(&place);
    let mut cluster = rpc(server.address("zookeeper")).unwrap();
    assert_eq!(cluster.read("t", "early"), Ok(None));

    let pid = server.pid().cast_signed();
    let mut soft = 0;
    let mut hard = 0;
    prlimit(pid, Resource::NOFILE, None, Some((&mut soft, &mut hard))).unwrap();
    prlimit(pid, Resource::NOFILE, Some((0, hard)), None).unwrap();
    let early = cluster.put("t", "early", Some("x"));
    prlimit(pid, Resource::NOFILE, Some((soft, hard)), None).unwrap();
    while cluster.put("t", "late", Some("x")).is_err() {
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    assert_eq!(cluster.read("t", "early").unwrap().is_some(), early.is_ok(), "{early:?}");
}
