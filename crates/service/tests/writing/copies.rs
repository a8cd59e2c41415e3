//! The check that a table's copies agree with it, and their repair.

use rowhouse_formats::Input;
use rowhouse_model::{Mutation, TableName};

use crate::{Fixture, design, numbered};

const FIELDS: &str = "id = 'int', city = 'text', note = 'text'";

fn records() -> String {
    numbered("id,city,note", 50, |id| format!("{id},c{},n{id}", id % 5))
}

/// Missing, different, surplus and unreadable.
fn faults(f: &Fixture, repair: bool) -> [u64; 4] {
    let copy = f.db.verify_copies("t", repair, &|_| {}).unwrap().copies.remove(0);
    [copy.missing, copy.different, copy.surplus, copy.unreadable]
}

#[test]
fn every_kind_of_fault_is_counted_and_repaired() {
    let f = Fixture::new();
    f.load(&design("id", FIELDS, "copies.c = 'city'"), &records()).unwrap();
    assert_eq!(f.db.verify_copies("t", false, &|_| {}).unwrap().copies[0].same, 50);
    let whole = f.records_of(1);
    let [main, copy] = ["t", "t__c"].map(|name| name.parse::<TableName>().unwrap());
    let rows = f.raw("t__c");
    let store = f.db.store().trusted().unwrap();
    f.clock.advance(1000);
    store.mutate(&copy, Mutation::new(rows[10].key.clone()).delete_row()).unwrap();
    store.mutate(&copy, Mutation::new(rows[11].key.clone()).put("d", "note", "other")).unwrap();
    store.mutate(&copy, Mutation::new("junk").put("d", "note", "x")).unwrap();
    store
        .mutate(&copy, Mutation::new(rows[12].key.clone()).put("d", "note", &b"\xff"[..]))
        .unwrap();
    store.mutate(&main, Mutation::new(f.raw("t")[0].key.clone()).delete_row()).unwrap();
    f.clock.advance(1000);
    let before = f.raw("t__c");
    assert_eq!(faults(&f, false), [2, 1, 1, 2]);
    assert_eq!(f.raw("t__c"), before);
    assert_eq!(faults(&f, true), [2, 1, 1, 2]);
    assert_eq!(faults(&f, false), [0; 4]);
    assert_eq!(f.records_of(1), whole[1..]);
}

#[test]
fn a_copy_whose_table_was_dropped_is_made_anew() {
    let f = Fixture::new();
    f.load(&design("id", FIELDS, "copies.c = 'city | id'"), &records()).unwrap();
    let whole = f.records_of(1);
    let copy = "t__c".parse().unwrap();
    let store = f.db.store().trusted().unwrap();
    store.disable_table(&copy).and_then(|()| store.drop_table(&copy)).unwrap();
    // An ordinary write must not make it anew with only its own records.
    f.load(&design("id", FIELDS, "copies.c = 'city | id'"), "id,city,note\n1,c1,n1\n").unwrap();
    assert_eq!(faults(&f, false), [0; 4]);
    store.disable_table(&copy).and_then(|()| store.drop_table(&copy)).unwrap();
    assert_eq!(faults(&f, true), [50, 0, 0, 0]);
    assert_eq!(f.records_of(1), whole);
}

#[test]
fn a_copy_that_is_added_with_a_sample_is_filled_from_the_table() {
    let f = Fixture::new();
    f.load(&design("id", FIELDS, "regions = 2"), &records()).unwrap();
    let sample = Input::from_bytes("s.csv", "id,city,note\n77,x,y\n78,z,y\n", Default::default());
    f.db.apply_with_sample(&design("id", FIELDS, "regions = 2\ncopies.c = 'city'"), &sample)
        .unwrap();
    assert_eq!((f.records_of(1).len(), faults(&f, false)), (50, [0; 4]));
}
