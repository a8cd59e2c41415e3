//! Seeded raw writes and statements, beside changes of design. The copies must always hold what a read
//! of the table gives, and the table what a twin does that has neither copies nor changes.

use std::sync::Mutex;

use fastrand::Rng;
use rowhouse_design::{Design, DesignExt};
use rowhouse_engine::OpenExt;
use rowhouse_model::{Batch, Condition, Mutation, MutationExt, Op};
use rowhouse_table::Consent;
use rowhouse_types::{DAY_MS, Value};

use crate::{NOW, Rig, consenting, design, key_of, put, t};

const FIELDS: &str =
    "fields = { id = 'int', day = 'date', word = 'text?', size = 'int?', note = 'text' }";
const SHAPES: [&str; 8] = [
    "key = 'id, day'",
    "key = 'salt(3), id, day'\nclient_key = 'id, day'",
    "key = 'bucket(2, id), id | day'\nclient_key = 'id | day'",
    "key = 'salt(3), day, id'\ntable_per = 'month(day)'",
    "key = 'id | day'\ntable_per = 'month(day)'\nfamilies.x.fields = ['size']",
    "key = 'desc(day), id'\nfamilies.x.fields = ['size', 'note']",
    "key = 'id, day'\nfamilies.d.versions = 3",
    "key = 'salt(2), day, id'\nclient_key = 'day, id'\ntable_per = 'month(day)'",
];
const COPIES: [&str; 3] = [
    "copies.by_word = 'word'\n",
    "copies.wide = 'month(day), word | size'\n",
    "copies.narrow = { key = 'salt(2), desc(size)', fields = [] }\n",
];
const LIFETIMES: [&str; 3] = ["", "ttl = '50d'\ntime_field = 'day'", "ttl = '9d'"];
const WORDS: [&str; 3] = ["ash", "birch", "cedar"];

struct World {
    rig: Rig,
    /// Only where no write depends on when versions and tombstones are dropped.
    twin: Option<(Rig, Design)>,
    lifetime: &'static str,
    design: Mutex<Design>,
    rng: Mutex<Rng>,
}

#[test]
fn copies_hold_what_a_read_of_the_table_gives() {
    for seed in rowhouse_simulator::seeds(0..18) {
        let mut rng = Rng::with_seed(seed);
        let rig = Rig::new();
        let lifetime = LIFETIMES[seed as usize / 2 % 3];
        let mut shape = rng.choice(SHAPES).unwrap();
        let first = draw_design(shape, lifetime, &mut rng);
        rig.db.apply(&first).unwrap();
        // A rewrite gives the cells that move into it the time of the record's last write.
        let twin = (seed % 2 == 0 && !lifetime.ends_with("'9d'")).then(|| {
            let twin = Rig::with(rig.clock.clone(), Default::default());
            let plain = design(&format!("key = 'id, day'\n{lifetime}\n{FIELDS}"));
            twin.db.apply(&plain).unwrap();
            (twin, plain)
        });
        let world =
            World { rig, twin, lifetime, design: Mutex::new(first), rng: Mutex::new(rng.fork()) };
        let mut records = 0;
        for _ in 0..150 {
            let meanwhile = |_| (0..3).for_each(|_| world.write());
            match rng.u8(..40) {
                0 | 1 => {
                    shape = rng.choice(SHAPES).unwrap();
                    let next = draw_design(shape, world.lifetime, &mut rng);
                    world.change(
                        &next,
                        world.rig.db.rekey(&next, &consenting(), &meanwhile).map(drop),
                    );
                    shape = SHAPES
                        .into_iter()
                        .find(|it| is_of(&world.design.lock().unwrap(), it))
                        .unwrap();
                }
                2 | 3 => {
                    let next = draw_design(shape, world.lifetime, &mut rng);
                    world.change(
                        &next,
                        world.rig.db.apply_with(&next, Consent::Given, &meanwhile).map(drop),
                    );
                }
                4 => world.rig.engine.run_maintenance().unwrap(),
                5 => drop(world.rig.db.compact("t").unwrap()),
                6..10 => {
                    world.rig.clock.advance(rng.choice([500, 2000, DAY_MS, 3 * DAY_MS]).unwrap())
                }
                10..14 => world.execute(&mut rng),
                _ => world.write(),
            }
            records += world.check();
        }
        assert!(records > 150, "the table stayed all but empty");
    }
}

fn draw_design(shape: &str, lifetime: &str, rng: &mut Rng) -> Design {
    let copies: String = COPIES.into_iter().filter(|_| rng.u8(..3) > 0).collect();
    design(&format!("{shape}\n{lifetime}\n{FIELDS}\n{copies}"))
}

fn is_of(design: &Design, shape: &str) -> bool {
    let bare = crate::design(&format!("{shape}\n{FIELDS}"));
    let traits = |it: &Design| {
        (it.draft().key.clone(), it.draft().table_per.clone(), it.draft().families.clone())
    };
    traits(design) == traits(&bare)
}

/// The one thing that copies cannot follow.
fn is_excused(error: &impl ToString) -> bool {
    error.to_string().contains("expires before an older version")
}

impl World {
    fn change(&self, next: &Design, outcome: rowhouse_table::Result<()>) {
        println!("{outcome:?} for\n{}", next.draft().to_toml());
        match outcome {
            Ok(()) => *self.design.lock().unwrap() = next.clone(),
            Err(error) => assert!(self.twin.is_none() && is_excused(&error), "{error}"),
        }
    }

    fn draw_record(rng: &mut Rng) -> Vec<Value<'static>> {
        let day = (NOW / DAY_MS) as i32 + rng.choice([-40, -3, 25]).unwrap();
        let [word, note] = [(); 2].map(|()| Value::from(rng.choice(WORDS).unwrap()));
        vec![rng.i64(0..4).into(), Value::Date(day), word, rng.i64(0..3).into(), note]
    }

    fn execute(&self, rng: &mut Rng) {
        let day = rng.choice(["2018-05-03", "2018-06-09", "2018-07-07"]).unwrap();
        let word = rng.choice(["'ash'", "'birch'", "NULL"]).unwrap();
        let sql = match rng.u8(..3) {
            0 => format!("DELETE FROM t WHERE word = {word} AND id = {}", rng.u8(..4)),
            _ => format!("INSERT INTO t VALUES ({}, '{day}', {word}, 1, 'ash')", rng.u8(..4)),
        };
        println!("{sql}");
        self.rig.execute(&sql);
        self.twin.iter().for_each(|(twin, _)| twin.execute(&sql));
    }

    fn write(&self) {
        let rng = self.rng.lock().unwrap().fork();
        self.rig.clock.advance(rng.clone().i64(0..2));
        let batch = self.draw_batch(&self.design.lock().unwrap(), rng.clone());
        println!("at {}: {:?}", self.rig.db.store().now() - NOW, batch.mutations);
        match self.rig.try_write(&batch) {
            Some(Ok(outcome)) => {
                if let Some((twin, plain)) = &self.twin {
                    assert_eq!(
                        twin.db.store().write(&self.draw_batch(plain, rng)).unwrap().applied,
                        outcome.applied
                    );
                }
            }
            Some(Err(error)) => {
                assert!(self.twin.is_none() && is_excused(&error), "{error} for {batch:?}")
            }
            None => {}
        }
    }

    /// The same draws give the same batch under any design.
    fn draw_batch(&self, design: &Design, mut rng: Rng) -> Batch {
        let mut batch = Batch::default();
        let column = |name: &str, record: &[Value<'_>]| {
            let is_it = |column: &&rowhouse_design::Column| {
                column.field().is_some_and(|it| it.name() == name)
            };
            let column = design.main().columns().iter().find(is_it).unwrap();
            (
                column.family().clone(),
                [&key_of(design, record).column[..], column.qualifier()].concat(),
            )
        };
        for number in 0..rng.choice([1, 1, 3]).unwrap() {
            let mut record = Self::draw_record(&mut rng);
            let row = Mutation::new(key_of(design, &record).row);
            let name = rng.choice(["word", "size", "note"]).unwrap();
            let (family, qualifier) = column(name, &record);
            let is_wild = self.twin.is_none();
            let mut mutation = match rng.u8(..16) {
                0 if design.main().is_wide() => {
                    let key = key_of(design, &record).column;
                    let delete = |all: Mutation, it: &rowhouse_design::Column| {
                        all.delete_column(it.family().clone(), [&key[..], it.qualifier()].concat())
                    };
                    let markers = design.main().families().iter();
                    let all = markers.fold(row, |all, family| {
                        all.delete_column(family.name.clone(), key.clone())
                    });
                    design.main().columns().iter().fold(all, delete)
                }
                0 => row.delete_row(),
                1 if is_wild => row.delete_row(),
                2 if is_wild => row.delete_family(family),
                3 | 4 if is_wild => row.change(family, qualifier, Op::DeleteVersion),
                5 if is_wild => row.delete_column(family, qualifier),
                6 if number == 0 => {
                    let (family, qualifier) = column("size", &record);
                    row.increment(family, qualifier, 1)
                }
                7 if number == 0 => {
                    let (family, qualifier) = column("word", &record);
                    row.append(family, qualifier, "s")
                }
                8 => {
                    let (word_family, word) = column("word", &record);
                    batch = batch
                        .check(&t(), Condition::equals(row.row.clone(), word_family, word, "ash"));
                    put(design, &record)
                }
                9 if name != "size" => row.put(family, qualifier, ""),
                10..13 => {
                    let others = design.fields()[2..].iter().filter(|field| field.name() != name);
                    others.for_each(|field| record[field.index()] = Value::Missing);
                    put(design, &record)
                }
                _ => put(design, &record),
            };
            if is_wild && rng.u8(..4) == 0 {
                mutation.ttl_ms = rng.choice([1000, 2 * DAY_MS as u64]);
            }
            if is_wild && rng.u8(..6) == 0 {
                let ago = rng.choice([-50, 1, 700, DAY_MS]).unwrap();
                mutation = mutation.last_at(self.rig.db.store().now() - ago);
            }
            batch = batch.mutate(&t(), mutation);
        }
        batch
    }

    /// Returns how many records there are.
    fn check(&self) -> usize {
        self.rig.assert_whole();
        // No copy can narrow this, and the table itself wins a tie.
        let all = self.rig.select("SELECT word, size, id, day, note FROM t");
        let those = |is_it: &dyn Fn(&[&str]) -> bool| {
            Vec::from_iter(
                all.iter().filter(|line| is_it(&Vec::from_iter(line.split(',')))).cloned(),
            )
        };
        let select = |rest: &str| {
            self.rig.select(&format!("SELECT word, size, id, day, note FROM t {rest}"))
        };
        assert_eq!(select("WHERE word = 'ash'"), those(&|it| it[0] == "ash"));
        assert_eq!(select("WHERE word IS NULL"), those(&|it| it[0].is_empty()));
        assert_eq!(select("WHERE size = 1"), those(&|it| it[1] == "1"));
        assert_eq!(select("ORDER BY word LIMIT 99"), all);
        if let Some((twin, _)) = &self.twin {
            assert_eq!(twin.select("SELECT word, size, id, day, note FROM t"), all);
        }
        all.len()
    }
}
