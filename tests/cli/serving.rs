//! `serve`, and the other commands while it holds their folder.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use super::Place;

const ANY_PORTS: [&str; 2] = ["serve", "--free-ports"];

/// With the lines that say where it listens. Killed when dropped.
pub(super) struct Server(Child, Vec<String>);

impl Server {
    pub(super) fn start(place: &Place) -> Self {
        Self::with(place, &[])
    }

    pub(super) fn with(place: &Place, flags: &[&str]) -> Self {
        let mut server = Self(place.command(&ANY_PORTS).args(flags).spawn().unwrap(), Vec::new());
        let lines = BufReader::new(server.0.stdout.take().unwrap()).lines().map(Result::unwrap);
        server.1 = lines.take_while(|line| line != "ready").collect();
        assert!(server.address("rpc").starts_with("127.0.0.1:"));
        server
    }

    pub(super) fn pid(&self) -> u32 {
        self.0.id()
    }

    /// As `--db` takes it.
    pub(super) fn as_cluster(&self) -> String {
        format!("hbase://{}", self.address("zookeeper"))
    }

    pub(super) fn address(&self, protocol: &str) -> &str {
        self.1.iter().find_map(|line| line.strip_prefix(protocol)?.strip_prefix(' ')).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

fn names(place: &Place) -> String {
    place.ok(&["query", "--format", "csv", "SELECT name FROM people ORDER BY id"]).out
}

#[test]
fn commands_go_through_the_server_and_their_work_survives_its_being_killed() {
    let place = Place::with_people();
    let server = Server::start(&place);
    place
        .write("more.csv", "id,name\n2,Bea\n3,Cy\n")
        .ok(&["load", "more.csv", "--table", "people"]);
    place.ok(&["query", "DELETE FROM people WHERE id = 1"]);
    place
        .write("wider.toml", super::PEOPLE.replace("salt(4)", "salt(8)"))
        .ok(&["rekey", "wider.toml"]);
    place.ok(&["compact", "people"]);
    place.ok(&["query", "INSERT INTO people (id, name) VALUES (4, 'Di')"]);
    assert_eq!(names(&place), "name\nBea\nCy\nDi\n");
    assert!(place.run(&ANY_PORTS).err.contains("is in use by another process"));
    drop(server);
    assert_eq!(names(&place), "name\nBea\nCy\nDi\n");
}

#[test]
fn rejects_of_a_load_through_the_server_can_go_to_a_pipe() {
    let place = Place::with_people();
    let _server = Server::start(&place);
    place.write("more.csv", "id,name\n3,Cy\nfour,Di\n");
    let outcome = place.ok(&["load", "more.csv", "--table", "people", "--rejects", "/dev/stdout"]);
    assert!(outcome.out.contains("four,Di"), "{outcome:?}");
}

#[test]
fn an_idle_shell_holds_up_no_other_command() {
    let place = Place::with_people();
    let _server = Server::start(&place);
    let mut shell = place.command(&["shell"]).stdin(Stdio::piped()).spawn().unwrap();
    let mut input = shell.stdin.take().unwrap();
    writeln!(input, "DELETE FROM people WHERE id = 1;\nDELETE FROM people WHERE id = 2;").unwrap();
    let mut told = BufReader::new(shell.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(told.by_ref().take(2).all(|line| line.starts_with("Deleted 1")));

    let mut insert = place.command(&["query", "INSERT INTO people VALUES (4, 'Di')"]);
    assert!(insert.output().unwrap().status.success());
    assert_eq!(names(&place), "name\nDi\n");
    drop(input);
    assert!(shell.wait().unwrap().success());
}

#[test]
fn sigterm_stops_the_server_cleanly() {
    let place = Place::with_people();
    let mut server = Server::start(&place);
    assert!(place.path("rowhouse-data/rowhouse.sock").exists());
    let kill = format!("kill -TERM {}", server.0.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    assert!(server.0.wait().unwrap().success());
    assert!(!place.path("rowhouse-data/rowhouse.sock").exists());
}

#[test]
fn what_cannot_be_served_is_refused_before_anything_listens() {
    let place = Place::new();
    for (flags, status, message) in [
        (["--bind", "192.0.2.1"], 1, "add --insecure"),
        (["--thrift-port", "none"], 2, "up to 65535, or off"),
        (["--memory", "lots"], 2, "such as 256MiB"),
        (["--advertise", "host:port"], 2, "with or without a port"),
    ] {
        let outcome = place.run(&[&ANY_PORTS[..], &flags].concat());
        assert!(outcome.status == Some(status) && outcome.err.contains(message), "{outcome:?}");
    }
}
