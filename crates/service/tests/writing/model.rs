//! Random loads, inserts, deletes and rekeys against a map, with every copy compared after each.

use std::collections::BTreeMap;

use fastrand::Rng;
use rowhouse_design::{Design, DesignExt};
use rowhouse_ingest::{LoadOptions, Target};
use rowhouse_table::Duplicates;
use rowhouse_types::Value;

use crate::{Fixture, design};

fn random_design(random: &mut Rng) -> Design {
    let keys = [
        "a, at",
        "random(3), desc(a), at",
        "salt(5), at, a",
        "a | at",
        "month(at) | md5(a), desc(at)",
    ];
    let settings = [
        "layout = 'text'\nseparator = '/'",
        "table_per = 'month(at)'",
        "time_field = 'at'\nttl = '999d'",
        "regions = 3",
        "copies = { by_v = 'v', wide = 'month(at), n | at' }",
        "families.x = { fields = ['n'], versions = 2 }",
    ];
    let chosen: Vec<_> = settings.into_iter().filter(|_| random.bool()).collect();
    let fields = "a = 'int', at = 'date', v = 'text?', n = 'int?'";
    design(keys[random.usize(..keys.len())], fields, &chosen.join("\n"))
}

/// The identity and the other values of a record, as they print.
fn random_record(random: &mut Rng) -> (String, String) {
    let identity = format!("{},2018-0{}-0{}", random.i8(-2..3), random.u8(5..8), random.u8(1..3));
    let v = ["", "x", "xy"][random.usize(..3)];
    let n = ["", "1", "-7"][random.usize(..3)];
    (identity, format!("{v},{n}"))
}

fn values(line: &str) -> Vec<Value<'_>> {
    line.split(',').map(Value::from).collect()
}

fn step(f: &Fixture, model: &mut BTreeMap<String, String>, random: &mut Rng) {
    let records: Vec<_> = (0..random.usize(..12)).map(|_| random_record(random)).collect();
    match random.u8(..10) {
        0 => _ = f.rekey(&random_design(random)),
        1 => drop(f.db.compact("t").unwrap()),
        2 => f.clock.advance(1),
        3..6 => {
            let lines: String =
                records.iter().map(|(key, rest)| format!("{key},{rest}\n")).collect();
            let mut options = LoadOptions::default();
            options.duplicates = Duplicates::Last;
            let summary =
                f.load_with(Target::Table("t"), &format!("a,at,v,n\n{lines}"), &options).unwrap();
            let before = model.len();
            model.extend(records);
            assert_eq!(summary.counts.added as usize, model.len() - before);
        }
        _ => {
            let mut writer = f.db.writer("t").unwrap();
            for (identity, rest) in records {
                let line = format!("{identity},{rest}");
                if random.bool() {
                    writer.insert(&values(&line)).unwrap();
                    model.insert(identity, rest);
                } else {
                    writer.delete(&values(&line)).unwrap();
                    model.remove(&identity);
                }
            }
            writer.commit().unwrap();
        }
    }
}

#[test]
fn every_key_order_holds_what_the_model_does() {
    for seed in 0..60 {
        let f = Fixture::new();
        let mut model = BTreeMap::new();
        let random = &mut Rng::with_seed(seed);
        f.db.apply(&random_design(random)).unwrap();
        for _ in 0..25 {
            step(&f, &mut model, random);
            let expected: Vec<_> =
                model.iter().map(|(key, rest)| format!("{key},{rest}")).collect();
            for order in 0..f.db.table("t").unwrap().design().orders().len() {
                let mut found = f.records_of(order);
                found.sort();
                assert_eq!(found, expected, "seed {seed}, order {order}");
            }
        }
    }
}
