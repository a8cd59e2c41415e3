//! Seeded programs on a disk that fails: power cuts and kills at any call, in recovery too, torn and
//! reordered writes, failed syncs, a full disk and flipped bits.
//!
//! After each fault, what was acknowledged must be there, and what was not must be there whole or
//! not at all. Every row is written to two tables in one step, so half a batch would show.
//! `ROWHOUSE_SEEDS=5..6` replays one seed, and `0..10000` tries more.

use std::collections::BTreeMap;

use super::*;

const STEPS: usize = 200;

#[test]
fn nothing_acknowledged_is_lost_and_nothing_is_half_applied() {
    let seeds = std::env::var("ROWHOUSE_SEEDS").unwrap_or("0..100".to_owned());
    let (from, to) = seeds.split_once("..").expect("a range such as 0..100");
    let mut crashes = 0;
    for seed in from.parse().unwrap()..to.parse().unwrap() {
        println!("seed {seed}");
        let mut world = World::new(seed);
        (0..STEPS).for_each(|_| world.step());
        crashes += world.crashes;
    }
    println!("{crashes} crashes");
    assert!(crashes > 0);
}

type Rows = BTreeMap<Bytes, Bytes>;

#[derive(Clone, Debug, Default, PartialEq)]
struct State {
    /// Of the table and of its twin.
    rows: [Rows; 2],
    snapshot: Option<Rows>,
    /// Of a table that comes and goes.
    clone: Option<Rows>,
}

struct World {
    rng: fastrand::Rng,
    clock: Arc<ManualClock>,
    folder: MemoryFolder,
    engine: Engine,
    state: State,
    crashes: u64,
}

fn name(name: &str) -> TableName {
    name.parse().unwrap()
}

fn twins() -> [TableName; 2] {
    ["one", "two"].map(name)
}

fn open(folder: &MemoryFolder, clock: &Arc<ManualClock>, options: Options) -> Result<Engine> {
    let options =
        options.tiny().without_threads().with_region_bytes(3000).with_clock(clock.clone());
    Engine::open_in(Arc::new(folder.clone()), options)
}

fn read(engine: &Engine, table: &TableName) -> Result<Rows> {
    let rows = engine.scan_all(table, Scan::default())?;
    Ok(rows.into_iter().map(|row| (row.key, row.cells[0].value.clone())).collect())
}

impl World {
    fn new(seed: u64) -> Self {
        let (folder, clock) = (MemoryFolder::default(), Arc::new(ManualClock::new(1_000_000)));
        let engine = open(&folder, &clock, Options::default()).unwrap();
        twins().iter().for_each(|name| drop(create(&engine, table(name.as_str(), &["f"]))));
        let rng = fastrand::Rng::with_seed(seed);
        Self { rng, clock, folder, engine, state: State::default(), crashes: 0 }
    }

    fn step(&mut self) {
        self.clock.advance(2);
        // Upkeep may have met the cut, and told no one.
        match if self.folder.has_lost_power() { 7 } else { self.rng.u8(..40) } {
            0..4 => self.folder.cut_power_after(self.rng.u64(..16)),
            4 => self.folder.fail_sync_after(self.rng.u64(..4)),
            5 => self.folder.leave_room(self.rng.u64(..3000)),
            6 => return self.flip_a_bit(),
            7 => {
                self.crash();
                assert_eq!(self.observe().0, self.state.rows);
            }
            _ => {}
        }
        let mut next = self.state.clone();
        let Err(error) = self.act(&mut next) else {
            self.state = next;
            return;
        };
        assert_eq!(error.kind(), ErrorKind::Io, "{error}");
        // A database that only lacked room has to go on by itself.
        self.folder.leave_room(u64::MAX);
        let goes_on = self.engine.write(&Batch::default()).is_ok();
        assert!(goes_on || self.folder.has_lost_power() || self.folder.has_failed_sync());
        if !goes_on || self.rng.bool() {
            self.crash();
        }
        let found = self.observe();
        // A snapshot's rows show only when it is cloned.
        let is = |state: &State| {
            (&state.rows, &state.clone, state.snapshot.is_some()) == (&found.0, &found.1, found.2)
        };
        if !is(&self.state) {
            assert!(is(&next), "after {error}: {found:?}, and not {:?} or {next:?}", self.state);
            self.state = next;
        }
    }

    /// Makes one call that changes the database, after making its change to `next`.
    fn act(&mut self, next: &mut State) -> Result<()> {
        let (engine, rng, clone) = (&self.engine, &mut self.rng, name("clone"));
        let table = &twins()[rng.usize(..2)];
        let changes: BTreeMap<Bytes, Bytes> = (0..rng.u8(1..6))
            .map(|_| (key(rng.u64(..40)).into(), noise(rng.u64(..), rng.usize(1..150)).into()))
            .collect();
        match rng.u8(..40) {
            0..26 => {
                let mut batch = Batch::default();
                for (row, value) in changes {
                    let (mutation, deletes) = (Mutation::new(row.clone()), rng.u8(..4) == 0);
                    let mutation = if deletes {
                        mutation.delete_row()
                    } else {
                        mutation.put("f", "q", value.clone())
                    };
                    for (table, rows) in twins().iter().zip(&mut next.rows) {
                        batch = batch.mutate(table, mutation.clone());
                        rows.remove(&row);
                        rows.extend((!deletes).then(|| (row.clone(), value.clone())));
                    }
                }
                engine.write(&batch).map(drop)
            }
            26..29 => {
                next.rows.iter_mut().for_each(|rows| rows.extend(changes.clone()));
                let load = engine.load()?;
                for table in twins() {
                    let mut stream = load.stream(&table)?;
                    for (row, value) in &changes {
                        stream.row(row)?;
                        stream.cell(&LoadCell {
                            timestamp: engine.now(),
                            ..put_cell("f", b"q", value)
                        })?;
                    }
                    stream.finish()?;
                }
                load.commit()
            }
            29..32 => engine.flush(table, None),
            32 | 33 => engine.compact(table, None, Compaction::Major),
            34 => engine.run_upkeep(),
            35 => engine.split_region(table, b"").map(drop),
            36 | 37 => match next.snapshot.take() {
                Some(_) => engine.drop_snapshot("s"),
                None => {
                    next.snapshot = Some(next.rows[0].clone());
                    engine.snapshot("s", &twins()[0], None)
                }
            },
            _ => match (next.clone.take(), &next.snapshot) {
                (Some(_), _) => engine
                    .load()
                    .and_then(|load| load.drop_table(&clone).and_then(|()| load.commit())),
                (None, Some(rows)) => {
                    next.clone = Some(rows.clone());
                    engine.clone_snapshot("s", &clone)
                }
                (None, None) => Ok(()),
            },
        }
    }

    fn observe(&self) -> ([Rows; 2], Option<Rows>, bool) {
        let (engine, clone) = (&self.engine, name("clone"));
        let rows = twins().map(|table| read(engine, &table).unwrap());
        let clone = engine.table(&clone).is_ok().then(|| read(engine, &clone).unwrap());
        (rows, clone, !engine.snapshots().unwrap().is_empty())
    }

    /// Kills the process or cuts the power, maybe again during recovery, and opens the database.
    fn crash(&mut self) {
        self.engine = loop {
            self.crashes += 1;
            let is_killed = self.rng.u8(..3) == 0;
            self.folder = if is_killed {
                self.folder.after_kill()
            } else {
                self.folder.after_power_cut(self.rng.u64(..))
            };
            if self.rng.u8(..3) == 0 {
                self.folder.cut_power_after(self.rng.u64(..20));
            }
            match open(&self.folder, &self.clock, Options::default()) {
                Ok(engine) if !self.folder.has_lost_power() => break engine,
                other => assert!(self.folder.has_lost_power(), "{:?}", other.err()),
            }
        };
        self.folder.cut_power_after(u64::MAX);
    }

    /// In a database that was closed, a flipped bit gives the right answer or an error that names the file.
    fn flip_a_bit(&mut self) {
        self.crash();
        let (file, bytes) = self.rng.choice(self.folder.sizes()).unwrap();
        let Some(bit) = self.rng.u64(..).checked_rem(bytes * 8) else { return };
        self.folder.flip_bit(&file, bit);
        let damaged = self.folder.after_power_cut(0);
        let answers =
            open(&damaged, &self.clock, Options::default().read_only()).and_then(|engine| {
                twins().iter().map(|table| read(&engine, table)).collect::<Result<Vec<_>>>()
            });
        match answers {
            Ok(rows) => assert_eq!(rows, self.state.rows),
            Err(error) => assert!(
                error.kind() == ErrorKind::Corrupt && error.to_string().contains(&file),
                "{error}"
            ),
        }
        self.folder.flip_bit(&file, bit);
        self.crash();
        assert_eq!(self.observe().0, self.state.rows);
    }
}
