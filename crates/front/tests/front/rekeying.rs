//! A new design for a table that fronts write to.

use std::collections::BTreeMap;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use rowhouse_design::Design;
use rowhouse_model::{Mutation, Scan, Store};
use rowhouse_service::Database;
use rowhouse_sql::Statement;
use rowhouse_table::{Progress, RekeyOptions, Stage};

use crate::Lab;
use crate::copies::{assert_copies_agree, texts};
use crate::queries::commit;
use crate::salting::assert_nothing_is_left;

fn design(table: &str, key: &str, more: &str) -> Design {
    let fields = "{ id = 'text', city = 'text', day = 'date' }";
    let text = format!(
        "table = '{table}'\nkey = '{key}'\nfields = {fields}\ncopies.by_city = 'city'\n{more}"
    );
    Design::parse(&text).unwrap()
}

/// Its cities are as unique as its ids.
fn filled(lab: &Lab, design: &Design) -> Database {
    let db = lab.bare();
    db.apply(design).unwrap();
    let values =
        Vec::from_iter((0..500).map(|n| format!("('p{n}', 'c{n}', '2020-0{}-01')", 1 + n % 2)));
    let insert = format!("INSERT INTO {} VALUES {}", design.table(), values.join(", "));
    db.execute(&Statement::parse(&insert).unwrap()).unwrap();
    db
}

/// A transaction that meets the swap, or a stalled writer, is told to run again.
fn insist(front: &Database, sql: String) {
    while let Err(error) = commit(front, std::slice::from_ref(&sql)) {
        assert!(error.to_string().contains("again"), "{error}");
    }
}

#[test]
fn fronts_write_at_every_stage_and_nothing_is_lost() {
    let lab = Lab::new();
    let fronts = [lab.front(), lab.front()];
    for (name, more) in [("moving", ""), ("monthly", "table_per = 'month(day)'")] {
        let db = filled(&lab, &design(name, "day, id", more));
        let (is_done, during) = (&AtomicBool::new(false), Once::new());
        let write = |writer: usize| {
            let mut random = fastrand::Rng::with_seed(writer as u64);
            let mut cities = BTreeMap::new();
            for step in (0..).take_while(|_| !is_done.load(Relaxed)) {
                let (id, city) =
                    (format!("w{writer}-{}", random.u8(..40)), format!("t{writer}-{step}"));
                let sql = match cities.insert(id.clone(), city.clone()) {
                    None => format!("INSERT INTO {name} VALUES ('{id}', '{city}', '2020-02-02')"),
                    Some(_) if random.bool() => format!(
                        "UPDATE {name} SET city = '{city}' WHERE day = '2020-02-02' AND id = '{id}'"
                    ),
                    Some(_) => {
                        cities.remove(&id);
                        format!("DELETE FROM {name} WHERE day = '2020-02-02' AND id = '{id}'")
                    }
                };
                insist(&fronts[step % 2], sql);
            }
            cities
        };
        // It would never end if writers had to wait.
        let watch = |progress: Progress| {
            if progress.stage == Stage::Comparing {
                let moved = format!("UPDATE {name} SET city = 'moved' WHERE id = 'p7'");
                let later = format!("INSERT INTO {name} VALUES ('q', 'new', '2021-07-05')");
                during.call_once(|| {
                    [moved, later].into_iter().for_each(|sql| insist(&fronts[0], sql))
                });
            }
        };
        let (rekeyed, written) = std::thread::scope(|scope| {
            let writers = [0, 1, 2].map(|writer| scope.spawn(move || write(writer)));
            let rekeyed = ["salt(4), city, day, id", "day | id"]
                .map(|key| db.rekey(&design(name, key, ""), &RekeyOptions::default(), &watch));
            is_done.store(true, Relaxed);
            (rekeyed, writers.map(|writer| writer.join().unwrap()))
        });
        rekeyed.into_iter().for_each(|outcome| drop(outcome.unwrap()));

        let mut expected =
            BTreeMap::from_iter((0..500).map(|n| (format!("p{n}"), format!("c{n}"))));
        expected.extend(
            written
                .into_iter()
                .flatten()
                .chain([("p7".into(), "moved".into()), ("q".into(), "new".into())]),
        );
        assert_eq!(
            texts(&fronts[1], &format!("SELECT id, city FROM {name} ORDER BY id")),
            Vec::from_iter(expected.iter().map(|(id, city)| format!("{id} {city}")))
        );
        assert_copies_agree(&db, &name.parse().unwrap());
        assert_nothing_is_left(&lab, &name.parse().unwrap());
    }
}

#[test]
fn records_that_come_to_one_key_end_it_only_if_they_stay_so() {
    let lab = Lab::new();
    let front = lab.front();
    for (name, stays) in [("passing", false), ("staying", true)] {
        let db = filled(&lab, &design(name, "id", ""));
        let set = |id: &str, city: &str| {
            commit(&front, &[format!("UPDATE {name} SET city = '{city}' WHERE id = '{id}'")])
                .unwrap()
        };
        let (comes, goes) = (Once::new(), Once::new());
        let watch = |progress: Progress| match progress.stage {
            Stage::Comparing => comes.call_once(|| set("p1", "c2")),
            Stage::CatchingUp if !stays => goes.call_once(|| set("p1", "c-")),
            _ => {}
        };
        let new = format!(
            "table = '{name}'\nkey = 'city'\nfields = {{ id = 'text', city = 'text', day = 'date' }}\ncopies.by_city = 'id'"
        );
        let outcome = db.rekey(&Design::parse(&new).unwrap(), &RekeyOptions::default(), &watch);
        assert_eq!(
            outcome.as_ref().is_err_and(|it| it.to_string().contains("another record")),
            stays,
            "{outcome:?}"
        );
        let sql = format!("SELECT id, city FROM {name} WHERE id IN ('p1', 'p2') ORDER BY id");
        assert_eq!(texts(&front, &sql), [if stays { "p1 c2" } else { "p1 c-" }, "p2 c2"]);
        assert_nothing_is_left(&lab, &name.parse().unwrap());
    }
}

#[test]
fn a_write_around_the_fronts_is_noticed_and_kept() {
    let lab = Lab::new();
    for (name, lease_seconds, told) in
        [("early", 600, "stays as it is"), ("late", 8, "late_before_rekey_")]
    {
        let (db, table) = (filled(&lab, &design(name, "id", "")), name.parse().unwrap());
        let front = lab.front();
        let row = lab.cluster.scan_all(&table, Scan::default()).unwrap().remove(0).key;
        let (slow, late) = (Once::new(), Once::new());
        let watch = |progress: Progress| match progress.stage {
            Stage::Comparing => slow.call_once(|| {
                commit(&front, &[format!("DELETE FROM {name} WHERE id = 'p9'")]).unwrap();
                std::thread::sleep(Duration::from_secs(2));
            }),
            Stage::CatchingUp => late.call_once(|| {
                lab.cluster
                    .mutate(&table, Mutation::new(row.clone()).put("d", "extra", "x").at(1))
                    .unwrap();
            }),
            _ => {}
        };
        let mut resources = db.resources().clone();
        resources.lease = Duration::from_secs(lease_seconds);
        let new = design(name, "salt(2), id", "");
        let error =
            db.with_resources(resources).rekey(&new, &RekeyOptions::default(), &watch).unwrap_err();
        assert!(error.to_string().contains(told), "{error}");
        assert_eq!(texts(&front, &format!("SELECT id FROM {name}")).len(), 499);
        assert_nothing_is_left(&lab, &table);
    }
}
