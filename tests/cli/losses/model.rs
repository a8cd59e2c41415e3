//! Writers and readers on every protocol, beside seeded changes of their table and kills of the
//! server. Every answer is checked against the [`History`].
//!
//! The seed picks the operations, and the machine their timing. `ROWHOUSE_SEEDS=0..100` runs more.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, RwLock};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use rowhouse::store::{Admin, Batch, Condition, Durability, Mutation, Store};
use rowhouse::{Design, Value};
use rowhouse_design::{DesignExt, RecordKey};

use super::history::{Effect, History, Key};
use super::{BY_V, PLAIN, SALTED, SetOnDrop, design};
use crate::Place;
use crate::protocols::{Client, Reply, Rest, Thrift, rpc};
use crate::serving::Server;

const CHANGES: usize = 24;

/// Each writes the records of the user with its name.
const PROTOCOLS: [&str; 7] = ["zookeeper", "thrift", "thrift2", "rest", "shell", "sql", "load"];

struct World {
    place: Place,
    server: Mutex<Option<Server>>,
    /// Commands hold it for reading, since one that finds no server takes the folder for itself.
    folder: RwLock<()>,
    /// As the last change left it.
    design: Mutex<Arc<Design>>,
    /// Both are odd while one is under way.
    changes: AtomicU64,
    kills: AtomicU64,
    is_over: AtomicBool,
    history: History,
    counters: History,
}

#[test]
fn every_answer_is_one_that_the_acknowledged_writes_allow() {
    let mut totals = (0, 0);
    for seed in rowhouse_simulator::seeds(0..2) {
        let world = &World::new();
        let mut rng = Rng::with_seed(seed);
        thread::scope(|scope| {
            let _over = SetOnDrop(&world.is_over);
            for protocol in PROTOCOLS {
                let rng = rng.fork();
                scope.spawn(move || world.use_table(protocol, rng));
            }
            scope.spawn(|| world.repeat(|| drop(world.count_and_put())));
            scope.spawn(|| world.repeat(|| drop(world.select("t"))));
            scope.spawn(|| world.repeat(|| drop(world.select("t WHERE v >= 'v'"))));
            // Under a design that is out of date, a full scan fails, but key ranges come back empty.
            let by_key = format!("t WHERE user IN ('{}')", PROTOCOLS.join("', '"));
            scope.spawn(move || world.repeat(|| drop(world.select(&by_key))));
            world.change_table(rng);
        });
        world.select("t").unwrap();
        world.place.ok(&["verify"]);
        for history in [&world.history, &world.counters] {
            let (writes, reads) = history.check();
            assert!(writes > 0 && reads > 0);
            totals = (totals.0 + writes, totals.1 + reads);
        }
    }
    println!("{} writes, {} reads", totals.0, totals.1);
}

impl World {
    fn new() -> Self {
        let place = Place::with_records(0);
        assert_eq!(place.pipe("create 'c', 'd'", &["shell"]).status, Some(0));
        Self {
            server: Mutex::new(Some(Server::start(&place))),
            place,
            folder: RwLock::default(),
            design: Mutex::new(Design::parse(&design(PLAIN, "")).unwrap().into()),
            changes: AtomicU64::new(0),
            kills: AtomicU64::new(0),
            is_over: AtomicBool::new(false),
            history: History::default(),
            counters: History::default(),
        }
    }

    fn repeat(&self, mut step: impl FnMut()) {
        while !self.is_over.load(SeqCst) {
            step();
            thread::sleep(Duration::from_millis(2));
        }
    }

    fn address(&self, protocol: &str) -> Reply<String> {
        let server = self.server.lock().unwrap();
        Ok(server.as_ref().ok_or("no server")?.address(protocol).to_owned())
    }

    fn command(&self, input: &str, arguments: &[&str]) -> Reply<String> {
        let _folder = self.folder.read().unwrap();
        let outcome = self.place.pipe(input, arguments);
        assert!(!outcome.err.contains("panicked"), "{outcome:?}");
        if outcome.status == Some(0) { Ok(outcome.out) } else { Err(outcome.err) }
    }

    /// A write that fails has not happened, unless the server was killed meanwhile.
    fn write(
        &self,
        history: &History,
        effect: Effect,
        write: impl FnOnce() -> Reply<()>,
    ) -> Reply<()> {
        let kills = self.kills.load(SeqCst);
        let start = history.now();
        let reply = write();
        if reply.is_ok() {
            history.acknowledged(start, effect);
        } else if !is_unmoved(&self.kills, kills) {
            history.unknown(start, effect);
        }
        reply
    }

    fn select(&self, from: &str) -> Reply<()> {
        let start = self.history.now();
        let select = format!("SELECT user, n, v FROM {from}");
        let mut found = BTreeMap::new();
        for line in self.command("", &["query", &select, "--format", "csv"])?.lines().skip(1) {
            let [user, n, v] = line.split(',').collect::<Vec<_>>()[..] else { panic!("{line}") };
            let twin = found.insert((user.to_owned(), n.parse().unwrap()), v.to_owned());
            assert_eq!(twin, None, "{select} gave {line} twice");
        }
        self.history.read(&select, start, None, found);
        Ok(())
    }

    fn connect(&self, protocol: &'static str) -> Reply<Box<dyn Client + '_>> {
        Ok(match protocol {
            "zookeeper" => Box::new(rpc(&self.address(protocol)?)?),
            "thrift" | "thrift2" => {
                Box::new(Thrift::connect(&self.address(protocol)?, protocol == "thrift2")?)
            }
            "rest" => Box::new(Rest(self.address(protocol)?)),
            _ => Box::new(Commands { world: self, kind: protocol }),
        })
    }

    /// Writes and reads the records of one user, under the design that it last heard of.
    fn use_table(&self, protocol: &'static str, mut rng: Rng) {
        let mut client = None;
        let mut written = 0;
        let mut step = |client: &mut dyn Client| {
            written += 1;
            let n = if rng.bool() { written } else { written - rng.u32(..written.min(8)) };
            let key = (protocol.to_owned(), n);
            let changes = self.changes.load(SeqCst);
            let row = self.row_key(&key);
            if rng.u8(..3) > 0 {
                let value = (rng.u8(..8) > 0).then(|| format!("v{written}"));
                let effect = Effect::Set(key, value.clone());
                return self
                    .write(&self.history, effect, || client.put("t", &row, value.as_deref()));
            }
            let start = self.history.now();
            let found = client.read("t", &row)?.map(|value| (key.clone(), value));
            // Under another design, the record has another key.
            if is_unmoved(&self.changes, changes) {
                self.history.read(protocol, start, Some(key), found.into_iter().collect());
            }
            Ok(())
        };
        self.repeat(|| {
            client = client.take().or_else(|| self.connect(protocol).ok());
            client.take_if(|client| step(&mut **client).is_err());
        });
    }

    fn row_key(&self, (user, n): &Key) -> String {
        let record = [Value::from(user.as_str()), Value::from(i64::from(*n)), Value::Missing];
        let mut key = RecordKey::default();
        self.design
            .lock()
            .unwrap()
            .main()
            .encode_key(&record, Default::default(), &mut key)
            .unwrap();
        String::from_utf8(key.row).unwrap()
    }

    /// Increments a counter faster than the clock, and then writes beside it, with and without a condition.
    fn count_and_put(&self) -> Reply<()> {
        let mut cluster = rpc(&self.address("zookeeper")?)?;
        let table = "c".parse().unwrap();
        let key = ("counter".to_owned(), 0);
        let once = Mutation::new("r").increment("d", "n", 1).with_durability(Durability::Async);
        let mut count = Vec::new();
        for _ in 0..100 {
            let sum = cluster.mutate(&table, once.clone()).map_err(|error| error.to_string())?;
            count = sum.unwrap().value("d", "n").unwrap().to_vec();
        }

        let first = format!("a{}", self.counters.now());
        let conditional = Batch::default()
            .check(&table, Condition::equals("r", "d", "n", count))
            .mutate(&table, Mutation::new("r").put("d", "v", first.clone()));
        self.write(&self.counters, Effect::Set(key.clone(), Some(first)), || {
            let outcome = cluster.write(&conditional).map_err(|error| error.to_string())?;
            outcome.applied.then_some(()).ok_or("the counter has moved".to_owned())
        })?;
        let second = format!("b{}", self.counters.now());
        self.write(&self.counters, Effect::Set(key.clone(), Some(second.clone())), || {
            cluster.put("c", "r", Some(&second))
        })?;
        let start = self.counters.now();
        let found = cluster.read("c", "r")?.map(|value| (key.clone(), value));
        self.counters.read("a get", start, Some(key), found.into_iter().collect());
        Ok(())
    }

    fn change_table(&self, mut rng: Rng) {
        let mut is_salted = false;
        let mut has_copy = false;
        for number in 0..CHANGES {
            thread::sleep(Duration::from_millis(rng.u64(20..200)));
            let change = rng.u8(..10);
            is_salted ^= change < 4;
            // Raw writes are refused while there is a copy, so it never stays long.
            let had_copy = std::mem::replace(&mut has_copy, matches!(change, 4 | 5));
            let text =
                design(if is_salted { SALTED } else { PLAIN }, if has_copy { BY_V } else { "" });
            self.place.write("next.toml", &text);
            let run = |arguments: &[&str]| self.command("", arguments).map(drop);
            let clear =
                |clear: &dyn Fn() -> Reply<()>| self.write(&self.history, Effect::Clear, clear);
            if had_copy && change >= 4 {
                run(&["apply", "next.toml", "--yes"]).unwrap();
            }
            self.changes.fetch_add(1, SeqCst);
            match change {
                0..4 => run(&["rekey", "next.toml", "--yes"]),
                4 | 5 => run(&["apply", "next.toml"]),
                6 => clear(&|| run(&["drop", "t"])).and_then(|()| run(&["apply", "next.toml"])),
                7 => clear(&|| self.command("truncate_preserve 't'", &["shell"]).map(drop)),
                8 => self.snapshot_and_restore(&format!("s{number}")),
                _ => {
                    self.restart();
                    Ok(())
                }
            }
            .unwrap();
            *self.design.lock().unwrap() = Design::parse(&text).unwrap().into();
            self.changes.fetch_add(1, SeqCst);
        }
    }

    fn snapshot_and_restore(&self, name: &str) -> Reply<()> {
        let cluster = rpc(&self.address("zookeeper")?)?;
        let table = "t".parse().unwrap();
        let start = self.history.now();
        cluster.snapshot(name, &table, None).unwrap();
        let effect = Effect::Restore(start..self.history.now());
        thread::sleep(Duration::from_millis(50));
        cluster.disable_table(&table).unwrap();
        self.write(&self.history, effect, || {
            cluster.restore_snapshot(name).map_err(|e| e.to_string())
        })?;
        cluster.enable_table(&table).map_err(|error| error.to_string())
    }

    fn restart(&self) {
        self.kills.fetch_add(1, SeqCst);
        drop(self.server.lock().unwrap().take());
        let _folder = self.folder.write().unwrap();
        let server = Server::start(&self.place);
        *self.server.lock().unwrap() = Some(server);
        self.kills.fetch_add(1, SeqCst);
    }
}

/// Whether nothing that `counter` counts has been under way since it read `before`.
fn is_unmoved(counter: &AtomicU64, before: u64) -> bool {
    before.is_multiple_of(2) && counter.load(SeqCst) == before
}

/// A process for each call.
struct Commands<'a> {
    world: &'a World,
    kind: &'static str,
}

impl Client for Commands<'_> {
    fn put(&mut self, table: &str, row: &str, value: Option<&str>) -> Reply<()> {
        let user = self.kind;
        let n = row.rsplit('-').next().unwrap();
        let query = |sql: String| self.world.command("", &["query", &sql]);
        let shell = |line: String| self.world.command(&line, &["shell"]);
        let reply = match (self.kind, value) {
            ("shell", Some(v)) => shell(format!("put '{table}', '{row}', 'd:v', '{v}'")),
            ("shell", None) => shell(format!("deleteall '{table}', '{row}'")),
            ("sql", Some(v)) => query(format!("INSERT INTO {table} VALUES ('{user}', {n}, '{v}')")),
            (_, Some(v)) => self
                .world
                .command(&format!("user,n,v\n{user},{n},{v}\n"), &["load", "-", "--table", table]),
            (_, None) => query(format!("DELETE FROM {table} WHERE user = '{user}' AND n = {n}")),
        };
        reply.map(drop)
    }

    fn read(&mut self, table: &str, row: &str) -> Reply<Option<String>> {
        if self.kind == "shell" {
            let shown =
                self.world.command(&format!("get '{table}', '{row}', 'd:v'"), &["shell"])?;
            let value =
                shown.split_once("value=").and_then(|(_, rest)| rest.split_whitespace().next());
            return Ok(value.map(str::to_owned));
        }
        let n = row.rsplit('-').next().unwrap();
        let select = format!("SELECT v FROM {table} WHERE user = '{}' AND n = {n}", self.kind);
        let csv = self.world.command("", &["query", &select, "--format", "csv"])?;
        Ok(csv.lines().nth(1).map(str::to_owned))
    }
}
