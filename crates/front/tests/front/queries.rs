//! Queries beside writes see each commit whole or not at all.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rowhouse_design::Design;
use rowhouse_service::Database;
use rowhouse_sql::Statement;
use rowhouse_table::Result;
use rowhouse_types::Value;

use crate::Lab;

const FIELDS: &str =
    "fields = { id = 'int', club = 'text', rank = 'int', balance = 'int', note = 'text' }";

/// Records 0 to `count`, each with a rank of ten times its id, and a balance of 100.
fn ranked(lab: &Lab, table: &str, copy: &str, count: i64) {
    let design =
        format!("table = '{table}'\nkey = 'salt(4), id'\ncopies.by_rank = {copy}\n{FIELDS}");
    lab.bare().apply(&Design::parse(&design).unwrap()).unwrap();
    let values = Vec::from_iter((0..count).map(|id| format!("({id}, 'a', {}, 100)", 10 * id)));
    let insert =
        format!("INSERT INTO {table} (id, club, rank, balance) VALUES {}", values.join(", "));
    lab.bare().execute(&Statement::parse(&insert).unwrap()).unwrap();
}

pub(crate) fn commit(front: &Database, statements: &[String]) -> Result<()> {
    let transaction = front.as_ref().begin(&[], 1 << 20)?;
    for sql in statements {
        rowhouse_sql::execute(transaction.catalog(), &Statement::parse(sql).unwrap())?;
    }
    transaction.commit()
}

/// Calls `meanwhile` after the first row.
fn numbers(db: &Database, sql: &str, meanwhile: impl FnOnce()) -> Result<Vec<Vec<i64>>> {
    let (mut rows, mut meanwhile) = (Vec::new(), Some(meanwhile));
    let number = |value: &Value<'_>| match value {
        Value::Int(number) => *number,
        other => panic!("{other:?}"),
    };
    db.query(&Statement::parse(sql).unwrap())?.run(|row| {
        rows.push(row.iter().map(number).collect());
        meanwhile.take().into_iter().for_each(|run| run());
        ControlFlow::Continue(())
    })?;
    Ok(rows)
}

const COPIES: [(&str, &str); 4] = [
    ("tall", "'club, rank, id'"),
    ("salted", "'salt(2), club, rank, id'"),
    ("wide", "'club | rank, id'"),
    ("narrow", "{ key = 'club, rank, id', fields = [] }"),
];

#[test]
fn a_record_that_moves_past_a_query_of_a_copy_comes_once_and_in_its_old_place() {
    let lab = Lab::new();
    let (front, count) = (lab.front(), 10_000);
    for (name, copy) in COPIES {
        let table = format!("moves_{name}");
        ranked(&lab, &table, copy, count);
        for direction in ["ASC", "DESC"] {
            let sql = format!(
                "SELECT id, rank, balance FROM {table} WHERE club = 'a' ORDER BY rank {direction}"
            );
            let before = numbers(&front, &sql, || {}).unwrap();
            let set = |at: usize, rank: i64| {
                let id = before[at][0];
                commit(&front, &[format!("UPDATE {table} SET rank = {rank} WHERE id = {id}")])
                    .unwrap();
                // This one is in no entry, and adds a column.
                commit(&front, &[format!("UPDATE {table} SET note = '{rank}' WHERE id = {id}")])
                    .unwrap();
            };
            let last = count as usize - 1;
            let found = numbers(&front, &sql, || {
                set(0, before[last - 5][1] + 1);
                set(last, before[2][1] + 1);
                set(last - 1, before[3][1] + 1);
                set(last - 1, before[last - 9][1] + 1);
                set(last - 2, before[last][1]);
                let (id, rank) = (before[1][0], before[last - 20][1] + 1);
                commit(&front, &[format!("DELETE FROM {table} WHERE id = {id}")]).unwrap();
                commit(&front, &[format!("INSERT INTO {table} (id, club, rank, balance) VALUES ({id}, 'a', {rank}, 0)")]).unwrap();
            });
            assert!(found.unwrap() == before, "{table} {direction}");
            assert!(numbers(&front, &sql, || {}).unwrap() != before);
        }
    }
}

#[test]
fn a_command_that_moves_records_under_a_query_of_a_copy_fails_that_and_one_that_adds_does_not() {
    let lab = Lab::new();
    ranked(&lab, "commanded", COPIES[0].1, 10_000);
    let beside = |write: &str| {
        let write = || _ = lab.bare().execute(&Statement::parse(write).unwrap()).unwrap();
        numbers(&lab.bare(), "SELECT id FROM commanded WHERE club = 'a' ORDER BY rank", write)
    };
    let rows = beside("INSERT INTO commanded (id, club, rank) VALUES (-1, 'b', 5)").unwrap();
    assert_eq!(rows.len(), 10_000);
    let error = beside("UPDATE commanded SET rank = -1 WHERE id = 9999").unwrap_err();
    assert!(error.to_string().contains("run the query again"), "{error}");
}

#[test]
fn queries_beside_transfers_and_moves_find_every_record_once_and_the_same_sum() {
    let lab = Lab::new();
    let fronts = [lab.front(), lab.front()];
    for (name, copy) in COPIES {
        let table = &format!("busy_{name}");
        ranked(&lab, table, copy, 12);
        let is_done = &AtomicBool::new(false);
        std::thread::scope(|scope| {
            let writers = [0, 1, 2, 3].map(|seed| {
                let front = &fronts[seed % 2];
                scope.spawn(move || {
                    let mut random = fastrand::Rng::with_seed(seed as u64);
                    let mut transfer = || {
                        let amount = random.i64(1..50);
                        [amount, -amount].map(|amount| {
                            let (id, rank) = (random.u8(..12), random.u8(..));
                            format!("UPDATE {table} SET balance = balance + {amount}, rank = {rank} WHERE id = {id}")
                        })
                    };
                    (0..25).filter(|_| commit(front, &transfer()).is_ok()).count()
                })
            });
            for db in [&fronts[0], &fronts[1]] {
                scope.spawn(move || {
                    let ways = [
                        "",
                        "WHERE club = 'a' ORDER BY rank DESC",
                        "WHERE id IN (0,1,2,3,4,5,6,7,8,9,10,11)",
                    ];
                    for way in ways.iter().cycle().take_while(|_| !is_done.load(Relaxed)) {
                        let rows =
                            numbers(db, &format!("SELECT id, balance FROM {table} {way}"), || {})
                                .unwrap();
                        let ids = BTreeSet::from_iter(rows.iter().map(|row| row[0]));
                        let sum: i64 = rows.iter().map(|row| row[1]).sum();
                        assert_eq!((rows.len(), ids.len(), sum), (12, 12, 1200), "{table} {way}");
                    }
                });
            }
            let committed = writers.map(|writer| writer.join());
            is_done.store(true, Relaxed);
            assert!(committed.into_iter().map(|count| count.unwrap()).sum::<usize>() > 10);
        });
    }
}

#[test]
fn a_query_that_spans_a_swap_fails() {
    let lab = Lab::new();
    ranked(&lab, "spanned", COPIES[0].1, 6000);
    let front = lab.front();
    let new = format!(
        "table = 'spanned'\nkey = 'salt(3), id'\ncopies.by_rank = {}\n{FIELDS}",
        COPIES[0].1
    );
    let ids = Vec::from_iter((0..6000).map(|id| id.to_string())).join(", ");
    let found = numbers(&front, &format!("SELECT id FROM spanned WHERE id IN ({ids})"), || {
        lab.bare().rekey(&Design::parse(&new).unwrap(), &Default::default(), &|_| {}).unwrap();
        front.store().tables().unwrap();
    });
    assert!(found.is_err_and(|error| error.to_string().contains("again")));
}
