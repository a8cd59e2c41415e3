use rowhouse_model::{Mutation, TableName};
use rowhouse_table::{Counts, Result};
use rowhouse_types::{DAY_MS, Value};

use crate::{Fixture, NOW, assert_refused, design, numbered};

const FIELDS: &str = "id = 'int', v = 'text'";

impl Fixture {
    fn insert(&self, values: &[&str]) -> Result<Counts> {
        let mut writer = self.db.writer("t")?;
        writer.insert(&values.iter().map(|&text| text.into()).collect::<Vec<_>>())?;
        writer.commit()
    }

    fn delete(&self, id: i64) -> Counts {
        let mut writer = self.db.writer("t").unwrap();
        writer.delete(&[id.into(), Value::Missing]).unwrap();
        writer.commit().unwrap()
    }
}

#[test]
fn an_insert_and_a_load_build_the_same_key() {
    let f = Fixture::new();
    let design = design("salt(8), id", FIELDS, "");
    f.db.apply(&design).unwrap();
    f.insert(&["7", "a"]).unwrap();
    assert_eq!(f.load(&design, "id,v\n7.0,a\n").unwrap().counts.unchanged, 1);
    assert_eq!(f.raw("t").len(), 1);
    assert_refused(f.insert(&["x", "a"]), &["record 1 cannot have id = \"x\"", "whole number"]);
}

#[test]
fn a_delete_never_hides_the_next_write() {
    for key in ["id", "'all' | id"] {
        let f = Fixture::new();
        let design = design(key, "id = 'int', v = 'text?'", "copies = { c = 'v' }");
        f.db.apply(&design).unwrap();
        // A small load goes through the log, and a large one into files.
        for records in [1, 10_000] {
            f.insert(&["1", "a"]).unwrap();
            assert_eq!(f.delete(1).deleted, 1);
            assert_eq!([f.records(), f.records_of(1)], [[""; 0]; 2]);
            f.load(&design, &numbered("id,v", records, |id| format!("{},a", id + 1))).unwrap();
            assert_eq!([&f.records()[0], &f.records_of(1)[0]], ["1,a"; 2]);
        }
    }
}

#[test]
fn a_write_comes_after_cells_from_the_future() {
    let f = Fixture::new();
    let design = design("v", FIELDS, "");
    f.db.apply(&design).unwrap();
    let tombstone = Mutation::new("a").delete_row().at(NOW + DAY_MS);
    f.db.store().mutate(&TableName::new("t").unwrap(), tombstone).unwrap();
    f.insert(&["1", "a"]).unwrap();
    assert_eq!(f.records(), ["1,a"]);
}

#[test]
fn a_copy_follows_replacements() {
    let f = Fixture::new();
    let design = design("id", FIELDS, "copies = { by_v = 'v' }");
    f.load(&design, "id,v\n1,a\n2,b\n").unwrap();
    f.load(&design, "id,v\n1,b\n2,a\n").unwrap();
    assert_eq!(f.records_of(1), ["2,a", "1,b"]);
    assert_refused(f.insert(&["1", ""]), &["the key of the copy `by_v`"]);
}

#[test]
fn an_insert_takes_the_next_free_number() {
    let f = Fixture::new();
    let design = design("random(4), id, unique()", FIELDS, "");
    f.load(&design, "id,v\n1,a\n1,a\n1,a\n").unwrap();
    let values = [Value::Int(1), "a".into()];
    let mut writer = f.db.writer("t").unwrap();
    assert_refused(writer.delete(&values), &["DELETE"]);
    drop(writer);
    let second = f.raw("t").into_iter().find(|row| row.key.ends_with(&[1])).unwrap();
    f.db.store().mutate(design.table(), Mutation::new(second.key).delete_row()).unwrap();
    let mut writer = f.db.writer("t").unwrap();
    (0..2).for_each(|_| writer.insert(&values).unwrap());
    assert_eq!(writer.commit().unwrap().added, 2);
    assert_eq!(
        f.raw("t").iter().map(|row| row.key[row.key.len() - 1]).collect::<Vec<_>>(),
        [0, 1, 2, 3]
    );
}

#[test]
fn a_row_is_found_in_whichever_random_bucket_it_is() {
    for records in [1, 2000] {
        let f = Fixture::new();
        let design = design("random(100), v", FIELDS, "");
        f.db.apply(&design).unwrap();
        for bucket in [3_u8, 77] {
            let foreign =
                Mutation::new(vec![bucket, b'0']).put("d", "id", 5_i64.to_be_bytes().to_vec());
            f.db.store().mutate(design.table(), foreign).unwrap();
        }
        let counts =
            f.load(&design, &numbered("id,v", records, |n| format!("9,{n}"))).unwrap().counts;
        assert_eq!((counts.replaced, f.records().len()), (1, records));
        assert!(f.records().contains(&"9,0".to_owned()));
    }
}

#[test]
fn a_replaced_record_does_not_return_when_its_successor_expires() {
    let settings = "time_field = 'at'\nttl = '10d'\nfamilies.d = { fields = ['at'], versions = 3 }";
    let f = Fixture::new();
    f.db.apply(&design("id", "id = 'int', at = 'date'", settings)).unwrap();
    f.insert(&["1", "2018-06-12"]).unwrap();
    f.insert(&["1", "2018-06-03"]).unwrap();
    assert_eq!(f.records(), ["1,2018-06-03"]);
    f.clock.advance(2 * DAY_MS);
    assert_eq!(f.records(), [""; 0]);
}

#[test]
fn writing_a_record_again_renews_a_ttl_that_counts_from_the_write() {
    let f = Fixture::new();
    let design = design("id", FIELDS, "ttl = '10d'\ncopies = { c = 'v' }");
    f.load(&design, "id,v\n1,a\n2,b\n").unwrap();
    f.clock.advance(6 * DAY_MS);
    f.load(&design, "id,v\n2,b\n").unwrap();
    f.clock.advance(6 * DAY_MS);
    assert_eq!([f.records(), f.records_of(1)], [["2,b"]; 2]);
}
