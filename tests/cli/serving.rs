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
        Self::of(place.command(&ANY_PORTS).args(flags))
    }

    fn of(command: &mut Command) -> Self {
        let mut server = Self(command.spawn().unwrap(), Vec::new());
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

/// The binary under one of the shell's `ulimit`s.
fn limited(place: &Place, limit: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new("sh");
    command.args([
        "-c",
        &format!("ulimit {limit}; exec \"$0\" \"$@\""),
        env!("CARGO_BIN_EXE_rowhouse"),
    ]);
    command
        .args(arguments)
        .current_dir(place.path(""))
        .env_remove("ROWHOUSE_DB")
        .stdout(Stdio::piped());
    command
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

#[test]
fn a_server_that_cannot_listen_leaves_no_database() {
    let place = Place::new();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    place.fails(1, &[&ANY_PORTS[..], &["--rest-port", &port]].concat(), &["--rest-port"]);
    assert!(!place.path("rowhouse-data").exists());
}

#[test]
fn idle_connections_leave_the_engine_its_files_and_one_too_many_is_told_so() {
    let place = Place::with_people();
    let server = Server::of(limited(&place, "-n 200", &ANY_PORTS).stderr(Stdio::null()));
    let connect = |_| std::net::TcpStream::connect(server.address("rest")).unwrap();
    let idle = Vec::from_iter((0..250).map(connect));
    let said = std::io::read_to_string(&idle[249]).unwrap();
    assert!(said.contains(" 503 ") && said.contains("takes no more"), "{said}");
    place.ok(&["query", "INSERT INTO people (id, name) VALUES (3, 'Cy')"]);
    place.ok(&["compact", "people"]);
    assert_eq!(names(&place), "name\nAnn\nBob\nCy\n");
}

#[test]
fn a_limit_on_the_size_of_files_is_a_full_disk() {
    let place = Place::with_people();
    let rows = String::from_iter((3..50_000).map(|id| format!("{id},{:x}\n", fastrand::u128(..))));
    place.write("more.csv", format!("id,name\n{rows}"));
    let output =
        limited(&place, "-f 100", &["load", "more.csv", "--table", "people"]).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && said.contains("File too large"), "{output:?}");
    assert_eq!(names(&place), "name\nAnn\nBob\n");
}

#[test]
fn a_command_whose_server_dies_says_so() {
    let place = Place::with_people();
    let server = Server::start(&place);
    let mut endless = place.command(&[
        "query",
        "--format=csv",
        "SELECT id FROM people, generate_series(1, 100000000000)",
    ]);
    let mut query = endless.spawn().unwrap();
    let mut lines = BufReader::new(query.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "id");
    drop(server);
    lines.for_each(drop);
    let said = String::from_utf8(query.wait_with_output().unwrap().stderr).unwrap();
    assert!(said.contains("has stopped"), "{said}");
}
