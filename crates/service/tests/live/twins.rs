//! A table behind a salt, or in periods, answers every call as its plain twin does.

use std::sync::{Arc, Mutex};

use rowhouse_conformance::Draw;
use rowhouse_engine::{ManualClock, Options};
use rowhouse_model::*;
use rowhouse_table::Stage;

use crate::{NOW, Rig, consenting, design, t};

struct Twins {
    ours: Rig,
    plain: Rig,
    draw: Mutex<Draw>,
}

impl Twins {
    fn new(seed: u64) -> Self {
        let clock = Arc::new(ManualClock::new(NOW));
        // A flush would drop surplus versions, which a delete can otherwise uncover.
        let [ours, plain] = [(); 2].map(|()| Rig::with(clock.clone(), Options::default()));
        Self { ours, plain, draw: Mutex::new(Draw(fastrand::Rng::with_seed(seed))) }
    }

    fn stores(&self) -> [&dyn Store; 2] {
        [&**self.ours.db.store(), &**self.plain.db.store()]
    }

    fn write(&self, batch: &Batch) {
        self.ours.clock.advance(1);
        match self.ours.try_write(batch) {
            Some(Err(error)) if error.to_string().contains("cannot span periods") => {}
            Some(ours) => {
                let plain = self.plain.db.store().write(batch);
                assert_eq!(
                    ours.map_err(|it| it.kind()),
                    plain.map_err(|it| it.kind()),
                    "{batch:?}"
                );
            }
            None => {}
        }
    }

    /// Returns how many rows it compared.
    fn read(&self, key: impl Fn(&mut Draw, Bytes) -> Bytes) -> usize {
        let draw = &mut *self.draw.lock().unwrap();
        let mut selection = draw.selection();
        selection.raw = draw.0.u8(..20) == 0 && self.stores()[0].tables().unwrap().len() == 1;
        let rows = Vec::from_iter((0..draw.pick(&[1, 3])).map(|_| {
            let row = draw.row();
            key(draw, row)
        }));
        let rows = Vec::from_iter(rows.iter().map(|row| &row[..]));
        let [ours, plain] = self.stores().map(|store| {
            let mut found = Vec::new();
            store
                .read_rows(&t(), &rows, &selection, &mut found)
                .map(|_| found)
                .map_err(|it| it.kind())
        });
        assert_eq!(ours, plain, "{rows:?} {selection:?}");

        let KeyRange { start, stop } = draw.range();
        let [start, stop] =
            [start, stop].map(|end| if end.is_empty() { end } else { key(draw, end) });
        let scan = Scan::new(KeyRange::new(start, stop), selection).reversed(draw.0.bool());
        let mut budget = Budget::rows(draw.pick(&[1, 3, u64::MAX]));
        budget.cells = draw.pick(&[1, 2, u64::MAX]);
        budget.steps = draw.pick(&[1, 5, u64::MAX]);
        budget.split_rows = draw.0.bool();
        let [ours, plain] = self.stores().map(|store| {
            let mut scanner = store.scan(&t(), scan.clone())?;
            let mut found = Vec::new();
            while !scanner.next(budget, &mut found)?.is_finished() {}
            Ok::<_, Error>(found)
        });
        assert_eq!(
            ours.as_ref().map_err(Error::kind),
            plain.as_ref().map_err(Error::kind),
            "{scan:?} {budget:?}"
        );
        ours.map_or(0, |rows| rows.len())
    }

    fn compact(&self) {
        for store in self.stores() {
            store
                .flush(&t(), None)
                .and_then(|()| store.compact(&t(), None, Compaction::Major))
                .unwrap();
        }
    }
}

fn by_the_clock(mut batch: Batch) -> Batch {
    for change in batch.mutations.iter_mut().flat_map(|(_, mutation)| &mut mutation.changes) {
        change.timestamp = None;
        change.op = match change.op.clone() {
            Op::DeleteVersion => Op::DeleteColumn,
            Op::DeleteFamilyVersion => Op::DeleteFamily,
            other => other,
        };
    }
    batch
}

#[test]
fn clients_notice_no_salt_nor_its_coming_and_going() {
    for seed in rowhouse_simulator::seeds(0..10) {
        let twins = Twins::new(seed);
        let draw = || twins.draw.lock().unwrap();
        let descriptor = draw().descriptor(t());
        let unkept = |table: TableDescriptor, family: &FamilyDescriptor| {
            table.with_family(family.clone().with("KEEP_DELETED_CELLS", false))
        };
        let descriptor = descriptor.families().iter().fold(descriptor.clone(), unkept);
        twins.stores().iter().for_each(|store| store.create_table(&descriptor, &[]).unwrap());
        let mut compared = 0;
        for _ in 0..6 {
            // A rewrite drops what a major compaction does.
            twins.compact();
            let buckets = draw().pick(&[0, 1, 3, 16, 300]);
            let is_first_round_alone = draw().0.bool();
            let rounds = Mutex::new(0);
            let write_meanwhile = |progress: rowhouse_table::Progress| {
                *rounds.lock().unwrap() += u8::from(progress.stage == Stage::CatchingUp);
                for _ in 0..12 {
                    let batch = draw().batch(&t());
                    match is_first_round_alone {
                        true if *rounds.lock().unwrap() == 1 => twins.write(&batch),
                        true => {}
                        false => twins.write(&by_the_clock(batch)),
                    }
                }
            };
            twins.ours.db.salt("t", buckets, &consenting(), &write_meanwhile).unwrap();
            twins.compact();
            for _ in 0..150 {
                let batch = draw().batch(&t());
                twins.write(&batch);
                compared += twins.read(|_, row| row);
            }
            let [ours, plain] = twins.stores().map(|store| store.table(&t()).unwrap());
            assert_eq!(ours, plain);
        }
        assert!(compared > 500, "the reads found next to nothing");
    }
}

#[test]
fn nor_the_periods_behind_a_tables_own_name() {
    const FIELDS: &str =
        "fields = { k = 'bytes', day = 'date' }\nfamilies = { f.versions = 3, g = {} }";
    let day = |draw: &mut Draw| [0x0B, 0x3E, draw.pick(&[0x00, 0x30, 0x58, 0x59])];
    let shapes = [
        ("day, k", ""),
        ("day, k", "salt(3), "),
        ("day, k", "bucket(2, month(day)), "),
        ("k | day", ""),
        ("k | day", "salt(5), "),
    ];
    for (seed, (key, salt)) in rowhouse_simulator::seeds(0..10).zip(shapes.into_iter().cycle()) {
        let twins = Twins::new(seed);
        let client_key =
            if salt.is_empty() { String::new() } else { format!("client_key = '{key}'") };
        let ours = format!("key = '{salt}{key}'\n{client_key}\ntable_per = 'month(day)'\n{FIELDS}");
        twins.ours.db.apply(&design(&ours)).unwrap();
        twins.plain.db.apply(&design(&format!("key = '{key}'\n{FIELDS}"))).unwrap();
        let is_wide = key.contains('|');
        let mut compared = 0;
        for _ in 0..400 {
            let mut draw = twins.draw.lock().unwrap();
            let mut batch = by_the_clock(draw.batch(&t()));
            // A tombstone moves later timestamps of its millisecond on, but only in its own period.
            batch.mutations.sort_by_key(|(_, it)| it.changes[0].op.kind());
            let same = day(&mut draw);
            let dated =
                |day: [u8; 3], bytes: &mut Bytes| *bytes = [&day, &bytes[..]].concat().into();
            for (_, condition) in &mut batch.conditions {
                match &mut condition.test {
                    Test::Value { qualifier, .. } if is_wide => dated(same, qualifier),
                    _ if is_wide => {}
                    _ => dated(same, &mut condition.row),
                }
            }
            for (_, mutation) in &mut batch.mutations {
                match is_wide {
                    true => mutation
                        .changes
                        .iter_mut()
                        .for_each(|it| dated(day(&mut draw), &mut it.qualifier)),
                    false => dated(same, &mut mutation.row),
                }
            }
            drop(draw);
            twins.write(&batch);
            compared +=
                twins.read(
                    |draw, row| if is_wide { row } else { [&day(draw), &row[..]].concat().into() },
                );
        }
        assert!(compared > 200 && twins.ours.db.tables().unwrap().len() == 4);
    }
}
