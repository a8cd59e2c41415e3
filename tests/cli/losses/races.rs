//! Writers and readers beside jobs.

use std::io::Write;
use std::ops::ControlFlow;
use std::process::{Child, Command};
use std::sync::{Arc, Once};
use std::thread;
use std::time::{Duration, Instant};

use rowhouse::store::{FamilyDescriptor, Mutation};
use rowhouse::{Design, Input, LoadOptions, Stage, Statement, Target, Value};
use rowhouse_design::DesignStorage;

use super::{BY_V, PLAIN, beside, design};
use crate::Place;
use crate::protocols::{Client, Rest};
use crate::serving::Server;

/// Runs a command beside a loop of REST puts, and returns how many were acknowledged.
fn puts_beside(place: &Place, server: &Server, command: &[&str]) -> usize {
    let mut rest = Rest(server.address("rest").to_owned());
    rest.put("t", "new-0", Some("y")).unwrap();
    let work = || drop(place.ok(command));
    let replies = beside(work, |n| rest.put("t", &format!("new-{}", n + 1), Some("y")));
    1 + replies.iter().flatten().count()
}

#[test]
fn a_put_beside_a_rekey_is_kept_or_refused() {
    let place = Place::with_records(50_000);
    let server = Server::start(&place);
    let acknowledged = puts_beside(&place, &server, &["rekey", "salted.toml", "--yes"]);
    assert_eq!(place.count("t WHERE user = 'new'"), acknowledged);
    assert_eq!(place.count("t"), 50_000 + acknowledged);
}

#[test]
fn the_key_of_a_table_in_use_changes_only_with_consent_and_its_salt_without() {
    let place = Place::with_records(1);
    let server = Server::start(&place);
    let mut rest = Rest(server.address("rest").to_owned());
    assert_eq!(rest.read("t", "old-0"), Ok(Some("x".to_owned())));
    let refused = place.pipe("", &["rekey", "salted.toml"]);
    assert!(refused.status == Some(1) && refused.err.contains("--yes"), "{refused:?}");
    place.ok(&["rekey", "--table", "t", "--salt", "4"]);
    assert_eq!(rest.read("t", "old-0"), Ok(Some("x".to_owned())));
    assert!(place.ok(&["tables", "--design", "t"]).out.contains("client_key = \"user, n\""));
}

#[test]
fn a_delete_under_the_key_from_before_a_rekey_is_not_acknowledged() {
    let place = Place::with_records(1);
    let server = Server::start(&place);
    place.ok(&["rekey", "salted.toml"]);
    let deleted = Rest(server.address("rest").to_owned()).put("t", "old-0", None);
    assert_eq!(place.count("t"), usize::from(deleted.is_err()));
}

#[test]
fn a_put_beside_the_filling_of_a_copy_is_in_the_copy() {
    let place = Place::with_records(50_000);
    let server = Server::start(&place);
    let acknowledged = puts_beside(&place, &server, &["apply", "copied.toml"]);
    assert_eq!(place.count("t WHERE v = 'y'"), acknowledged);
    assert_eq!(place.count("t WHERE user = 'new'"), acknowledged);
}

#[test]
fn a_query_beside_rekeys_is_always_right() {
    let db = rowhouse::in_memory().unwrap();
    let designs = [PLAIN, super::SALTED].map(|key| Design::parse(&design(key, "")).unwrap());
    db.apply(&designs[0]).unwrap();
    db.execute(&Statement::parse("INSERT INTO t VALUES ('a', 1, 'x'), ('a', 2, 'y')").unwrap())
        .unwrap();
    let rekeys = || {
        for design in designs.iter().cycle().take(400) {
            db.rekey(design, &Default::default(), &|_| {}).unwrap();
        }
    };
    let count = Statement::parse("SELECT count(*) FROM t WHERE user = 'a'").unwrap();
    beside(rekeys, |_| assert_eq!(db.query(&count).unwrap().rows().unwrap(), [[Value::from(2)]]));
}

#[test]
fn gets_look_ups_and_periods_of_one_query_see_one_moment() {
    let narrow_copy = "key = 'n'\ncopies.by_time = { key = 'time', fields = [] }";
    let every_n = (0..6000).map(|n| n.to_string()).collect::<Vec<_>>().join(",");
    for (settings, condition) in [
        ("key = 'n'", format!("n IN ({every_n})")),
        (narrow_copy, "time >= '2020-01-01' ORDER BY time".to_owned()),
        ("key = 'time, n'\ntable_per = 'year(time)'", "n >= 0".to_owned()),
    ] {
        let fields = "fields = { n = 'int', time = 'date', v = 'int' }";
        let design = Design::parse(&format!("table = 't'\n{settings}\n{fields}")).unwrap();
        let db = rowhouse::in_memory().unwrap();
        let load = |v: i64| {
            let records: String =
                (0..6000).map(|n| format!("{n},{}-01-01,{v}\n", 2020 + n / 2000)).collect();
            let input =
                Input::from_bytes("t.csv", format!("n,time,v\n{records}"), Default::default());
            db.load(Target::Design(&design), &input, &LoadOptions::default()).unwrap();
        };
        load(1);
        let select = Statement::parse(&format!("SELECT v FROM t WHERE {condition}")).unwrap();
        let change = Once::new();
        let mut old = 0;
        let read = |row: &[Value<'_>]| {
            change.call_once(|| load(2));
            old += usize::from(row == [Value::from(1)]);
            ControlFlow::Continue(())
        };
        db.query(&select).unwrap().run(read).unwrap();
        assert_eq!(old, 6000, "{settings}");
    }
}

#[test]
fn the_librarys_store_does_not_get_round_a_copy() {
    let db = rowhouse::in_memory().unwrap();
    db.apply(&Design::parse(&design(PLAIN, BY_V)).unwrap()).unwrap();
    let put = db.store().mutate(&"t".parse().unwrap(), Mutation::new("a-1").put("d", "v", "x"));
    let by_v = Statement::parse("SELECT n FROM t WHERE v = 'x'").unwrap();
    assert_eq!(db.query(&by_v).unwrap().rows().unwrap().len(), usize::from(put.is_ok()));
}

#[test]
fn a_load_that_changes_the_design_keeps_a_family_that_is_added_meanwhile() {
    let db = rowhouse::in_memory().unwrap();
    let table: rowhouse::store::TableName = "t".parse().unwrap();
    db.apply(&Design::parse(&design(PLAIN, "")).unwrap()).unwrap();

    let adding = Arc::new(std::sync::Mutex::new(None));
    let add_family = {
        let store = db.store().clone();
        let table = table.clone();
        move || {
            let descriptor = store.table(&table).unwrap().descriptor;
            store.alter_table(&descriptor.with_family(FamilyDescriptor::new("extra")))
        }
    };
    let mut options = LoadOptions::default();
    let started = adding.clone();
    options.watch = Some(Arc::new(move |progress| {
        let mut started = started.lock().unwrap();
        if progress.stage != Stage::Surveying && started.is_none() {
            *started = Some(thread::spawn(add_family.clone()));
            thread::sleep(Duration::from_millis(100));
        }
    }));
    let changed = Design::parse(&design(PLAIN, "missing = ['none']")).unwrap();
    let input = Input::from_bytes("t.csv", "user,n,v\na,1,x\n", Default::default());
    db.load(Target::Design(&changed), &input, &options).unwrap();

    let added = adding.lock().unwrap().take().unwrap().join().unwrap();
    let has_family = db.store().table(&table).unwrap().descriptor.family("extra").is_some();
    assert_eq!(has_family, added.is_ok());
    assert_eq!(db.table("t").unwrap().design().to_stored(), changed.to_stored());
}

#[test]
fn shells_that_alter_one_table_at_once_keep_each_others_families() {
    let place = Place::new();
    let _server = Server::start(&place);
    place.pipe("create 'raw', 'd'", &["shell"]);
    thread::scope(|scope| {
        for shell in 0..4 {
            let commands: String =
                (0..20).map(|n| format!("alter 'raw', 'f{shell}_{n}'\n")).collect();
            scope.spawn(|| assert_eq!(place.pipe(commands, &["shell"]).status, Some(0)));
        }
    });
    assert_eq!(place.pipe("describe 'raw'", &["shell"]).out.matches("NAME => 'f").count(), 80);
}

#[test]
fn loads_through_the_folder_and_through_rpc_keep_a_copy_in_step() {
    let place = Place::with_records(5000);
    place.ok(&["apply", "copied.toml"]);
    let server = Server::start(&place);
    let load = |file: &str, round: usize, db: &str| {
        let records: String = (0..5000).map(|n| format!("old,{n},{file}{round}\n")).collect();
        place.write(file, format!("user,n,v\n{records}"));
        let outcome = place.run(&["load", file, "--table", "t", "--db", db]);
        assert!(
            outcome.status == Some(0) || outcome.err.contains("nothing was written"),
            "{outcome:?}"
        );
    };
    for _ in 0..3 {
        let by_rpc = || (0..2).for_each(|round| load("rpc", round, &server.as_cluster()));
        beside(by_rpc, |round| load("folder", round, "rowhouse-data"));
        place.ok(&["verify", "t"]);
    }
}

/// Killed when dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

/// The deadline only keeps a failure from being a hang.
fn assert_ends(place: &Place, command: &[&str]) {
    let mut running = Running(place.command(command).spawn().unwrap());
    let deadline = Instant::now() + Duration::from_secs(25);
    while running.0.try_wait().unwrap().is_none() {
        assert!(Instant::now() < deadline, "{command:?} is held up");
        thread::sleep(Duration::from_millis(10));
    }
    assert!(running.0.wait().unwrap().success());
}

#[test]
fn a_load_that_waits_for_its_input_or_is_stopped_holds_up_no_one() {
    for is_stopped in [false, true] {
        let place = Place::with_records(1);
        let _server = Server::start(&place);
        let mut load = Running(place.command(&["load", "-", "--table", "t"]).spawn().unwrap());
        // More than a pipe holds, so the load has begun once this is written.
        let records: String = (0..30_000).map(|n| format!("piped,{n},x\n")).collect();
        let mut input = load.0.stdin.take().unwrap();
        write!(input, "user,n,v\n{records}").unwrap();
        let signal = |name| {
            let kill = format!("kill -{name} {}", load.0.id());
            assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        };
        let input = if is_stopped {
            drop(input);
            thread::sleep(Duration::from_millis(20));
            signal("STOP");
            None
        } else {
            Some(input)
        };
        assert_ends(&place, &["query", "INSERT INTO t VALUES ('other', 1, 'x')"]);
        assert_ends(&place, &["load", "t.csv", "--table", "u", "--key", "n"]);
        signal("CONT");
        drop(input);
        assert!(load.0.wait().unwrap().success());
        assert_eq!(place.count("t"), 30_002);
    }
}
