//! Writers and readers on every protocol, beside seeded changes of their table and kills of the
//! server. Every answer is checked against the [`History`]. No call may fail beside a `rekey` or an
//! `apply` that leaves the clients' key alone.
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
use rowhouse_design::{DesignClients, DesignExt, RecordKey, Salt};

use super::SetOnDrop;
use super::history::{Effect, History, Key};
use crate::Place;
use crate::protocols::{Client, Reply, Rest, Thrift, patient_rpc, rpc};
use crate::serving::Server;

const CHANGES: usize = 24;

/// Each writes the records of the user with its name.
const PROTOCOLS: [&str; 7] = ["zookeeper", "thrift", "thrift2", "rest", "shell", "sql", "load"];

/// The design of the table `t`.
#[derive(Clone, Copy, Default)]
struct Shape {
    /// The clients build this salt themselves.
    has_own_salt: bool,
    hidden_buckets: u8,
    has_periods: bool,
    has_copy: bool,
}

impl Shape {
    fn text(self) -> String {
        let key = match self {
            Self { has_own_salt: true, .. } => "key = 'salt(4), day, user, n'".to_owned(),
            Self { hidden_buckets: 0, .. } => "key = 'day, user, n'".to_owned(),
            _ => format!(
                "key = 'salt({}), day, user, n'\nclient_key = 'day, user, n'",
                self.hidden_buckets
            ),
        };
        let periods = if self.has_periods { "table_per = 'month(day)'" } else { "" };
        let copy = if self.has_copy { "copies.by_v = 'v'" } else { "" };
        let fields = "fields = { user = 'text', n = 'int', v = 'text', day = 'date' }";
        format!("table = 't'\nlayout = 'text'\n{key}\n{periods}\n{fields}\n{copy}")
    }
}

/// The day of the records with this number, as days since 1970 and as text.
fn day_of(n: u32) -> (i32, &'static str) {
    [(17_532, "2018-01-01"), (17_563, "2018-02-01"), (17_591, "2018-03-01")][n as usize / 20 % 3]
}

struct World {
    place: Place,
    server: Mutex<Option<Server>>,
    /// Commands hold it for reading, since one that finds no server takes the folder for itself.
    folder: RwLock<()>,
    /// As the last change left it.
    design: Mutex<Arc<Design>>,
    /// Both are odd while one is under way. A disruption takes the table away, or changes the clients' key.
    disruptions: AtomicU64,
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
            scope.spawn(|| world.repeat(|| drop(world.excused(|| world.select("t")))));
            scope.spawn(|| {
                world.repeat(|| drop(world.excused(|| world.select("t WHERE v >= 'v'"))))
            });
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
        let place = Place::new();
        place.write("next.toml", Shape::default().text());
        place.ok(&["apply", "next.toml"]);
        assert_eq!(place.pipe("create 'c', 'd'", &["shell"]).status, Some(0));
        Self {
            server: Mutex::new(Some(Server::start(&place))),
            place,
            folder: RwLock::default(),
            design: Mutex::new(Design::parse(&Shape::default().text()).unwrap().into()),
            disruptions: AtomicU64::new(0),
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

    /// Fails the test if a call fails with no kill or disruption beside it.
    fn excused(&self, call: impl FnOnce() -> Reply<()>) -> Reply<()> {
        let counters = [&self.kills, &self.disruptions];
        let before = counters.map(|counter| counter.load(SeqCst));
        let is_calm = || counters.iter().zip(before).all(|(it, before)| is_unmoved(it, before));
        call().inspect_err(|refusal| assert!(!is_calm(), "{refusal}"))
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
            "zookeeper" => Box::new(patient_rpc(&self.address(protocol)?, Duration::from_secs(5))?),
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
            let disruptions = self.disruptions.load(SeqCst);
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
            if is_unmoved(&self.disruptions, disruptions) {
                self.history.read(protocol, start, Some(key), found.into_iter().collect());
            }
            Ok(())
        };
        self.repeat(|| {
            // A connection is good for one server.
            let call = || {
                let server = self.kills.load(SeqCst);
                let kept = client.take().filter(|(of, _)| *of == server).map(|(_, client)| client);
                let mut connected = kept.map_or_else(|| self.connect(protocol), Ok)?;
                step(&mut *connected).map(|()| client = Some((server, connected)))
            };
            drop(self.excused(call));
        });
    }

    fn row_key(&self, (user, n): &Key) -> String {
        let record =
            [user.as_str().into(), i64::from(*n).into(), Value::Missing, Value::Date(day_of(*n).0)];
        let design = self.design.lock().unwrap().clone();
        let mut key = RecordKey::default();
        design.main().encode_key(&record, Default::default(), &mut key).unwrap();
        String::from_utf8(key.row.split_off(design.salt().map_or(0, Salt::width))).unwrap()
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
        let mut shape = Shape::default();
        let run = |arguments: &[&str]| self.command("", arguments).map(drop);
        let change_to = |command: &str, shape: Shape| {
            self.place.write("next.toml", shape.text());
            run(&[command, "next.toml", "--yes"]).unwrap();
            *self.design.lock().unwrap() = Design::parse(&shape.text()).unwrap().into();
        };
        let disrupt = |work: &dyn Fn() -> Reply<()>| {
            self.disruptions.fetch_add(1, SeqCst);
            work().unwrap();
            self.disruptions.fetch_add(1, SeqCst);
        };
        let clear = |clear: &dyn Fn() -> Reply<()>| self.write(&self.history, Effect::Clear, clear);
        for number in 0..CHANGES {
            thread::sleep(Duration::from_millis(rng.u64(20..200)));
            let change = rng.u8(..14);
            // Only a table of one piece can be truncated or restored.
            if matches!(change, 11 | 12) {
                shape = Shape { has_periods: false, has_copy: false, ..shape };
                change_to("rekey", shape);
            }
            match change {
                0..3 if !shape.has_own_salt => {
                    shape.hidden_buckets = rng.choice([0, 3, 16]).unwrap();
                    run(&["rekey", "--table", "t", "--salt", &shape.hidden_buckets.to_string()])
                        .unwrap();
                    change_to("apply", shape);
                }
                0..4 => {
                    shape.has_own_salt ^= true;
                    disrupt(&|| {
                        change_to("rekey", shape);
                        Ok(())
                    });
                }
                4..7 => {
                    shape.has_periods ^= true;
                    change_to("rekey", shape);
                }
                7..10 => {
                    shape.has_copy ^= true;
                    change_to("apply", shape);
                }
                10 => {
                    disrupt(&|| clear(&|| run(&["drop", "t"])).map(|()| change_to("apply", shape)))
                }
                11 => disrupt(&|| {
                    clear(&|| self.command("truncate_preserve 't'", &["shell"]).map(drop))
                }),
                12 => disrupt(&|| self.snapshot_and_restore(&format!("s{number}"))),
                _ => self.restart(),
            }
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
        let (_, day) = day_of(n.parse().unwrap());
        let query = |sql: String| self.world.command("", &["query", &sql]);
        let shell = |line: String| self.world.command(&line, &["shell"]);
        let reply = match (self.kind, value) {
            ("shell", Some(v)) => shell(format!("put '{table}', '{row}', 'd:v', '{v}'")),
            ("shell", None) => shell(format!("deleteall '{table}', '{row}'")),
            ("sql", Some(v)) => {
                query(format!("INSERT INTO {table} VALUES ('{user}', {n}, '{v}', '{day}')"))
            }
            (_, Some(v)) => self.world.command(
                &format!("user,n,v,day\n{user},{n},{v},{day}\n"),
                &["load", "-", "--table", table],
            ),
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
