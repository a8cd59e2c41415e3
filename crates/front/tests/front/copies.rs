//! Writes to designed tables, by claims in the journal.

use std::sync::Arc;

use rowhouse_design::Design;
use rowhouse_engine::{Engine, Options};
use rowhouse_model::{
    Batch, Bytes, Condition, ErrorKind, KeyRange, Mutation, Op, Row, Scan, Selection, Store,
    TableName,
};
use rowhouse_service::Database;
use rowhouse_sql::Statement;
use rowhouse_table::cluster::{Claim, Entry, Slot};
use rowhouse_types::Value;

use crate::Lab;

fn people(db: &Database, table: &str, more: &str) -> TableName {
    let design = format!(
        "table = '{table}'\nkey = 'salt(4), id'\nclient_key = 'id'\n{more}\n\
         fields = {{ id = 'text', city = 'text', note = 'text' }}\n[copies]\nby_city = 'city'"
    );
    db.apply(&Design::parse(&design).unwrap()).unwrap();
    table.parse().unwrap()
}

pub(crate) fn texts(db: &Database, sql: &str) -> Vec<String> {
    let rows = db.query(&Statement::parse(sql).unwrap()).unwrap().rows().unwrap();
    let text =
        |value: &Value<'_>| String::from_utf8_lossy(value.as_bytes().unwrap_or(b"-")).into_owned();
    rows.iter().map(|row| Vec::from_iter(row.iter().map(text)).join(" ")).collect()
}

pub(crate) fn assert_copies_agree(db: &Database, table: &TableName) {
    let verified = db.verify_copies(table.as_str(), false, &|_| {}).unwrap();
    assert!(verified.agree() && !verified.copies.is_empty(), "{verified:?}");
}

/// Any kind of write to one of a few rows. Some leave no record that fits.
fn draw(random: &mut fastrand::Rng, table: &TableName) -> Batch {
    let row = format!("p{}", random.u8(..6));
    let city = format!("c{}", random.u8(..3));
    let mutation = Mutation::new(row.clone());
    let mutation = match random.u8(..9) {
        0..3 => mutation.put("d", "city", city),
        3 => mutation.put("d", "city", city).put("d", "note", random.u8(..).to_string()),
        4 => mutation.append("d", "note", "+"),
        5 => mutation.delete_row(),
        6 => mutation.delete_column("d", if random.bool() { "note" } else { "city" }),
        7 => mutation.change("d", "note", Op::DeleteColumn).put("d", "city", city),
        _ => {
            let batch = Batch::default().check(table, Condition::equals(row, "d", "city", city));
            return batch.mutate(table, mutation.put("d", "city", "moved"));
        }
    };
    Batch::default().mutate(table, mutation)
}

#[test]
fn writes_by_turns_through_two_fronts_leave_what_they_leave_in_a_folder() {
    let lab = Lab::new();
    let folder = Database::new(Arc::new(Engine::in_memory(Options::default()).unwrap()));
    let [table, _] = [&lab.bare(), &folder].map(|db| people(db, "turns", ""));
    let fronts = [lab.front(), lab.front()];
    let values = |rows: Vec<Row>| {
        Vec::from_iter(rows.into_iter().flat_map(|row| {
            row.cells.into_iter().map(move |it| (row.key.clone(), it.qualifier, it.value))
        }))
    };
    let mut random = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for step in 0..300 {
        let batch = draw(&mut random, &table);
        let [found, expected] = [&fronts[random.usize(..2)], &folder].map(|db| {
            db.store().write(&batch).map(|it| (it.applied, values(it.rows))).map_err(|it| it.kind())
        });
        assert_eq!(found, expected, "{step}: {batch:?}");
        refused += usize::from(found.is_err());
        for table in ["turns", "turns__by_city"].map(|name| name.parse().unwrap()) {
            let [found, expected] = [&fronts[step % 2], &folder]
                .map(|db| values(db.store().scan_all(&table, Scan::default()).unwrap()));
            assert_eq!(found, expected, "{step}: {table} after {batch:?}");
        }
    }
    assert!((1..150).contains(&refused), "{refused}");
}

#[test]
fn writers_of_the_same_rows_and_jobs_beside_them_lose_nothing() {
    let lab = Lab::new();
    let table = &people(&lab.bare(), "races", "");
    let fronts = [lab.front(), lab.front()];
    fronts[0].store().mutate(table, Mutation::new("tally").put("d", "city", "c0")).unwrap();
    std::thread::scope(|scope| {
        for seed in 0..8 {
            let store = fronts[seed % 2].store();
            scope.spawn(move || {
                let mut random = fastrand::Rng::with_seed(seed as u64);
                for _ in 0..40 {
                    let outcome = store.write(&draw(&mut random, table));
                    assert!(
                        outcome.as_ref().err().is_none_or(|it| it.kind() == ErrorKind::Invalid),
                        "{outcome:?}"
                    );
                    store.mutate(table, Mutation::new("tally").append("d", "note", "+")).unwrap();
                }
            });
        }
        for city in ["c0", "c1", "c2"] {
            let update = format!("UPDATE races SET city = 'far' WHERE city = '{city}'");
            lab.bare().execute(&Statement::parse(&update).unwrap()).unwrap();
        }
    });
    assert_eq!(texts(&fronts[1], "SELECT note FROM races WHERE id = 'tally'"), ["+".repeat(320)]);
    assert_copies_agree(&lab.bare(), table);
}

#[test]
fn a_write_finds_the_copy_and_the_period_that_others_have_just_made() {
    let lab = Lab::new();
    let design = "table = 'visits'\nkey = 'day, id'\ntable_per = 'month(day)'\nfields = { day = 'date', id = 'text', city = 'text' }";
    let fronts = [lab.front(), lab.front()];
    let insert = |front: &Database, values: &str| {
        let transaction = front.as_ref().begin(&[], 1 << 20).unwrap();
        let insert = Statement::parse(&format!("INSERT INTO visits VALUES {values}")).unwrap();
        rowhouse_sql::execute(transaction.catalog(), &insert).unwrap();
        transaction.commit().unwrap();
    };
    lab.bare().apply(&Design::parse(design).unwrap()).unwrap();
    insert(&fronts[0], "('2020-01-01', 'a', 'Oslo'), ('2020-02-01', 'b', 'Oslo')");
    lab.bare()
        .apply(&Design::parse(&format!("{design}\ncopies.by_city = 'city'")).unwrap())
        .unwrap();
    let stored = lab.cluster.scan_all(&"visits__202001".parse().unwrap(), Scan::default()).unwrap();
    let moved = Mutation::new(stored[0].key.clone()).put("d", "city", "Rome");
    fronts[0].store().mutate(&"visits".parse().unwrap(), moved).unwrap();
    insert(&fronts[0], "('2020-03-01', 'c', 'Rome'), ('2020-02-02', 'd', 'Rome')");
    assert_eq!(
        texts(&fronts[1], "SELECT id FROM visits WHERE city = 'Rome' ORDER BY id"),
        ["a", "c", "d"]
    );
    assert_copies_agree(&lab.bare(), &"visits".parse().unwrap());
}

/// The slot of a front that has claimed the table's one row, and the cells that would move it to Rome.
fn stalled_writer(lab: &Lab, name: &str) -> (TableName, Slot, Batch) {
    let table = people(&lab.bare(), name, "");
    let front = lab.front();
    let put =
        |city| front.store().mutate(&table, Mutation::new("ann").put("d", "city", city)).unwrap();
    let stored = |name: &TableName| {
        lab.cluster.scan_all(name, Scan::new(KeyRange::all(), Selection::all())).unwrap().remove(0)
    };
    let copy = format!("{name}__by_city").parse().unwrap();
    put("Rome");
    let [in_table, in_copy] = [&table, &copy].map(stored);
    put("Oslo");
    let stamp = Entry::of(&table).state(&lab.cluster).unwrap().clock + 1;
    let again = |Row { key, cells }| {
        cells
            .into_iter()
            .fold(Mutation::new(key), |all: Mutation, it: rowhouse_model::OwnedCell| {
                all.put(it.family, it.qualifier, it.value)
            })
            .at(stamp)
    };
    let mut slot = Slot::fresh();
    slot.claim = Claim::new(0, [&in_table.key].into_iter());
    let redo = Batch::default().mutate(&table, again(in_table)).mutate(&copy, again(in_copy));
    let redo = redo.mutate(&copy, Mutation::new(stored(&copy).key).delete_row().at(stamp));
    Entry::of(&table).claim(&lab.cluster, &mut slot).unwrap();
    (table, slot, redo)
}

#[test]
fn a_front_that_dies_after_its_commit_leaves_no_wrong_answer() {
    let lab = Lab::new();
    let (table, mut slot, mut redo) = stalled_writer(&lab, "halfway");
    assert!(Entry::of(&table).commit(&lab.cluster, &mut slot, &redo, None, 0).unwrap());
    redo.mutations.truncate(1);
    lab.cluster.write(&redo).unwrap();
    // With no front to finish it, a query does.
    let cities = |db: &Database| {
        ["Oslo", "Rome"]
            .map(|city| texts(db, &format!("SELECT id FROM halfway WHERE city = '{city}'")))
    };
    assert_eq!(texts(&lab.bare(), "SELECT id FROM halfway WHERE city = 'Rome'"), ["ann"]);
    assert_eq!(cities(&lab.front()), [vec![], vec!["ann"]]);
    lab.front().store().mutate(&table, Mutation::new("ann").put("d", "note", "back")).unwrap();
    assert_copies_agree(&lab.bare(), &table);
}

#[test]
fn a_front_that_stalls_holds_up_only_its_rows_and_then_cannot_commit() {
    let lab = Lab::new();
    let (table, mut slot, redo) = stalled_writer(&lab, "stalled");
    let front = lab.front();
    for row in ["bob", "ann"] {
        front
            .store()
            .mutate(&table, Mutation::new(Bytes::from(row)).put("d", "city", "Bern"))
            .unwrap();
    }
    assert!(!Entry::of(&table).commit(&lab.cluster, &mut slot, &redo, None, 0).unwrap());
    assert_eq!(texts(&front, "SELECT id, city FROM stalled ORDER BY id"), ["ann Bern", "bob Bern"]);
    assert_copies_agree(&lab.bare(), &table);
}

#[test]
fn a_copy_follows_cells_that_are_stamped_in_the_future_and_rows_of_any_size() {
    let lab = Lab::new();
    let plain = "table = 'odd'\nkey = 'id'\nfields = { id = 'text', city = 'text', note = 'text' }";
    lab.bare().apply(&Design::parse(plain).unwrap()).unwrap();
    let (front, table) = (lab.front(), &"odd".parse().unwrap());
    let write = |mutation: Mutation| front.store().mutate(table, mutation).map(drop).unwrap();
    let microseconds = 1000 * lab.cluster.now();
    write(Mutation::new("ann").put("d", "city", "Oslo").at(microseconds));
    lab.bare()
        .apply(&Design::parse(&format!("{plain}\ncopies.by_city = 'city'")).unwrap())
        .unwrap();
    write(Mutation::new("ann").put("d", "city", "Rome").at(microseconds + 1));
    write(Mutation::new("ann").delete_row());
    write(Mutation::new("ann").put("d", "city", "Oslo"));
    for column in ["a", "b", "c"] {
        write(Mutation::new("bob").put("d", "city", "Bern").put("d", column, vec![7; 3 << 20]));
    }
    write(Mutation::new("bob").delete_row());
    assert_eq!(
        texts(&front, "SELECT id, city FROM odd WHERE city IN ('Bern', 'Oslo', 'Rome')"),
        ["ann Oslo"]
    );
    assert_copies_agree(&lab.bare(), table);
}
