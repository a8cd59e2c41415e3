//! Online changes with a client beside them, and the power cut at each of their calls on the disk in turn.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use rowhouse_design::Design;
use rowhouse_model::{Batch, ErrorKind, Mutation, Terms};
use rowhouse_service::Database;
use rowhouse_simulator::Machine;
use rowhouse_sql::Statement;
use rowhouse_table::{Consent, RekeyOptions, Result, Watch};

use crate::designed::database;

fn design(settings: &str) -> Design {
    let fields = "fields = { day = 'date', id = 'int', word = 'text' }\nlayout = 'text'";
    Design::parse(&format!("table = 't'\n{fields}\ncopies.by_word = 'word, id'\n{settings}"))
        .unwrap()
}

/// Writes the next value of one of a few records, and notes what each may be.
#[derive(Default)]
struct Client {
    writes: usize,
    /// By id: the acknowledged value, and then any whose outcome is unknown.
    values: BTreeMap<i64, Vec<Option<String>>>,
}

impl Client {
    fn write(&mut self, db: &Database) {
        self.writes += 1;
        let id = (self.writes % 7) as i64;
        let row = Mutation::new(format!("2018{:02}01-{id}", 1 + id % 2));
        let value = (!self.writes.is_multiple_of(5)).then(|| format!("w{}", self.writes));
        let mutation =
            value.clone().map_or(row.clone().delete_row(), |it| row.put("d", "word", it));
        let batch = Batch::default().mutate(&"t".parse().unwrap(), mutation);
        let store = db.store();
        let submitted =
            store.submit(&batch, &Terms { patience: Some(Duration::ZERO), ..Terms::default() });
        let values = self.values.entry(id).or_insert(vec![None]);
        match submitted.and_then(|(_, ticket)| store.wait(ticket)).map_err(|error| error.kind()) {
            Ok(()) => *values = vec![value],
            // This thread is the change's own, which holds up writers for its last step.
            Err(ErrorKind::Busy) => {}
            Err(ErrorKind::Io | ErrorKind::OutcomeUnknown) => values.push(value),
            Err(other) => panic!("{other:?}"),
        }
    }
}

fn cut_at_every_call(change: impl Fn(&Database, Watch<'_>) -> Result<()>) {
    let old = design("key = 'day, id'");
    let mut outcomes = [0, 0];
    for calls in 0.. {
        let mut machine = Machine::new(calls, 1_514_764_800_000, None);
        let db = database(&machine.engine);
        db.apply(&old).unwrap();
        let client = Mutex::new(Client::default());
        let write = |count| (0..count).for_each(|_| client.lock().unwrap().write(&db));
        write(9);
        machine.folder().cut_power_after(calls);
        let changed = change(&db, &|_| write(2));
        let was_cut = machine.folder().has_lost_power();
        drop(db);
        machine.restart();

        let db = database(&machine.engine);
        let is_new = db.tables().unwrap().len() != 2
            || db.tables().unwrap()[0].key.as_deref() != Some("day, id");
        assert!(
            is_new || changed.is_err(),
            "a change that had succeeded is gone after {calls} calls"
        );
        outcomes[usize::from(is_new)] += 1;
        let query = db.query(&Statement::parse("SELECT id, word FROM t").unwrap()).unwrap();
        let rows = query.rows().unwrap();
        for (id, allowed) in client.into_inner().unwrap().values {
            let found =
                Vec::from_iter(rows.iter().filter(|row| row[0] == id.into()).map(|row| &row[1]));
            let is_allowed = |value: &Option<String>| {
                value
                    .iter()
                    .map(|it| rowhouse_types::Value::from(it.as_str()))
                    .eq(found.iter().copied().cloned())
            };
            assert!(
                allowed.iter().any(is_allowed),
                "{id} is {found:?} after {calls} calls, not {allowed:?}"
            );
        }
        assert!(db.verify_copies("t", false, &|_| {}).unwrap().agree());
        if !was_cut {
            println!("{} cuts left the old table, and {} the new", outcomes[0], outcomes[1]);
            return assert!(changed.is_ok() && outcomes[0] > 20 && outcomes[1] > 0);
        }
    }
}

#[test]
fn a_salt_is_put_on_whole_or_not_at_all() {
    cut_at_every_call(|db, watch| db.salt("t", 3, &RekeyOptions::default(), watch).map(drop));
}

#[test]
fn so_is_a_new_key() {
    let new = design("key = 'salt(2), id, day'\ntable_per = 'month(day)'");
    cut_at_every_call(|db, watch| db.rekey(&new, &RekeyOptions::default(), watch).map(drop));
}

#[test]
fn and_a_new_copy() {
    let new = design("key = 'day, id'\ncopies.by_id = 'desc(id)'");
    cut_at_every_call(|db, watch| db.apply_with(&new, Consent::Withheld, watch).map(drop));
}
