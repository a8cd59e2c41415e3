use rowhouse_formats::Input;
use rowhouse_model::{Escaped, FamilyDescriptor, Mutation, TableDescriptor};
use rowhouse_sql::Statement;
use rowhouse_table::{Applied, Consent};
use rowhouse_types::DAY_MS;

use crate::{Fixture, assert_refused, design, numbered};

const FIELDS: &str = "id = 'int', v = 'text'";

impl Fixture {
    fn region_rows(&self, table: &str) -> Vec<u64> {
        self.db.regions(table).unwrap().iter().map(|region| region.rows).collect()
    }

    /// A table whose keys are `Math.abs(user.hashCode()) % 4` in a byte, and then the user.
    fn build_by_hand(&self) {
        let family = FamilyDescriptor::new("cf").with("VERSIONS", 5);
        let table = TableDescriptor::new("t".parse().unwrap()).with_family(family);
        self.db.store().create_table(&table, &[]).unwrap();
        for user in b'a'..=b'h' {
            let put = Mutation::new(vec![user % 4, user]).put("cf", "n", format!("{user}"));
            self.db.store().mutate(&table.name, put).unwrap();
        }
    }
}

const HAND_BUILT: &str = "user = 'text', n = { type = 'int', column = 'cf:n', stored = 'text' }";

#[test]
fn a_changed_bucket_count_is_refused_until_rekeyed() {
    let f = Fixture::new();
    f.load(
        &design("salt(4), id", FIELDS, "copies = { old = 'v' }"),
        &numbered("id,v", 20, |n| format!("{n},x")),
    )
    .unwrap();
    let eight = design("salt(8), id", "v = 'text', id = 'int32'", "copies = { new = 'desc(id)' }");
    assert_refused(f.db.apply(&eight), &["`salt(4), id` to `salt(8), id`", "rekey"]);
    assert_refused(f.load(&eight, "id,v\n1,x\n"), &["rekey"]);
    assert_eq!(f.rekey(&eight).added, 20);
    assert_eq!((f.records().len(), &*f.records_of(1)[0]), (20, "x,19"));
    assert_eq!(
        (f.table_names(), f.region_rows("t").len()),
        (vec!["t".to_owned(), "t__new".to_owned()], 8)
    );
    assert_eq!(f.db.apply(&eight).unwrap(), Applied::Unchanged);
}

#[test]
fn a_rekey_that_would_lose_something_changes_nothing() {
    let f = Fixture::new();
    let old = design("id", FIELDS, "");
    f.load(&old, "id,v\n1,x\n70000,x\n").unwrap();
    let rekey = |key, fields| f.db.rekey(&design(key, fields, ""), &Default::default(), &|_| {});
    assert_refused(rekey("v", FIELDS), &["the same key: v = \"x\"", "`v, id`"]);
    assert_refused(rekey("id", "id = 'int16', v = 'text'"), &["id = 70000", "-32768 to 32767"]);
    assert_eq!(f.records(), ["1,x", "70000,x"]);
}

#[test]
fn a_rekey_keeps_columns_that_no_field_names() {
    let f = Fixture::new();
    let old = design("id", FIELDS, "");
    f.load(&old, "id,v\n1,x\n2,x\n").unwrap();
    let extra = Mutation::new(f.raw("t")[0].key.clone()).put("d", "extra", "1");
    f.db.store().mutate(old.table(), extra).unwrap();
    f.rekey(&design("desc(id)", FIELDS, ""));
    assert_eq!(f.raw("t")[1].value("d", "extra"), Some(&b"1"[..]));
}

#[test]
fn no_change_of_the_ttl_brings_an_expired_record_back() {
    let f = Fixture::new();
    f.load(&design("id", FIELDS, "ttl = '2s'"), "id,v\n1,x\n").unwrap();
    f.clock.advance(5000);
    for ttl in ["ttl = '1s'", "ttl = '1d'", ""] {
        f.db.apply(&design("id", FIELDS, ttl)).unwrap();
        assert_eq!(f.records(), [""; 0]);
    }
}

#[test]
fn a_rekey_keeps_the_time_of_each_write() {
    let f = Fixture::new();
    f.load(&design("id", FIELDS, "ttl = '10d'"), "id,v\n1,x\n").unwrap();
    f.clock.advance(6 * DAY_MS);
    f.db.rekey(&design("desc(id)", FIELDS, "ttl = '10d'"), &Default::default(), &|_| {}).unwrap();
    assert_eq!(f.records(), ["1,x"]);
    f.clock.advance(6 * DAY_MS);
    assert_eq!(f.records(), [""; 0]);
}

#[test]
fn new_fields_and_copies_just_apply() {
    let f = Fixture::new();
    f.load(&design("id", FIELDS, ""), "id,v\n1,b\n2,a\n3,c\n").unwrap();
    let fields = "n = 'int?', id = 'int', v = 'text'";
    f.load(&design("id", fields, "copies = { by_v = 'v' }"), "id,v,n\n3,0,7\n4,d,\n").unwrap();
    assert_eq!(f.records_of(1), ["7,3,0", ",2,a", ",1,b", ",4,d"]);
    f.db.apply_with(&design("id", fields, ""), Consent::Given, &|_| {}).unwrap();
    assert_eq!(f.table_names(), ["t"]);
}

#[test]
fn regions_are_cut_at_the_quantiles_of_the_first_load_or_a_sample() {
    let design = design("id", FIELDS, "regions = 4");
    let csv = numbered("id,v", 400, |n| format!("{},", n * n));
    for before in ["nothing", "apply", "sample"] {
        let f = Fixture::new();
        let sample = Input::from_bytes("sample", csv.clone(), Default::default());
        match before {
            "apply" => drop(f.db.apply(&design).unwrap()),
            "sample" => {
                f.db.apply_with_sample(&design, &sample).unwrap();
                assert_eq!(f.region_rows("t"), [0; 4]);
            }
            _ => {}
        }
        f.load(&design, &csv).unwrap();
        assert_eq!(f.region_rows("t"), [100; 4], "{before}");
    }
}

#[test]
fn text_buckets_are_padded_and_split_at_their_borders() {
    let f = Fixture::new();
    f.db.apply(&design("bucket(500, id), id", FIELDS, "layout = 'text'\nregions = 10")).unwrap();
    let regions = f.db.regions("t").unwrap();
    let starts = regions[1..].iter().map(|region| Escaped(&region.range.start).to_string());
    assert!(starts.eq((1..10).map(|n| format!("{:03}", 50 * n))));
}

#[test]
fn periods_have_tables_that_are_dropped_once_expired() {
    let settings =
        "table_per = 'month(at)'\ntime_field = 'at'\nttl = '30d'\ncopies = { c = 'desc(at)' }";
    let f = Fixture::new();
    let design = design("at", "at = 'date'", settings);
    f.load(&design, "at\n2018-06-01\n2018-05-31\n2018-04-01\n").unwrap();
    assert_eq!(f.table_names(), ["t", "t__201805", "t__201806", "t__c__201805", "t__c__201806"]);
    assert_refused(f.db.table("t__201805"), &["a part of the table `t`"]);
    f.clock.advance(17 * DAY_MS);
    assert!(f.db.compact("t").unwrap().dropped.is_empty());
    f.clock.advance(DAY_MS);
    assert_eq!(f.db.compact("t").unwrap().dropped.len(), 2);
    assert_eq!((f.records(), f.table_names().len()), (vec!["2018-06-01".to_owned()], 3));
}

#[test]
fn a_hand_built_table_takes_only_a_design_that_gives_its_keys() {
    let f = Fixture::new();
    f.build_by_hand();
    assert_refused(f.db.table("t"), &["has no design"]);
    assert_refused(
        f.db.apply(&design("bucket(4, user), user", HAND_BUILT, "")),
        &["its `bucket(4, user)` is"],
    );
    assert_refused(f.db.apply(&design("java(n), user", HAND_BUILT, "")), &["does not describe"]);
    let right = design("java_bucket(4, user), user", HAND_BUILT, "copies = { by_n = 'desc(n)' }");
    let cells = f.raw("t");
    assert_eq!(f.db.apply(&right).unwrap(), Applied::Adopted(8));
    assert_eq!((f.raw("t"), &*f.records_of(1)[0]), (cells, "h,104"));
    let descriptor = f.db.store().table(right.table()).unwrap().descriptor;
    assert_eq!(descriptor.families(), [FamilyDescriptor::new("cf").with("VERSIONS", 5)]);
    assert_eq!(f.db.apply(&right).unwrap(), Applied::Unchanged);
}

#[test]
fn a_table_that_belongs_to_another_is_never_taken() {
    let f = Fixture::new();
    let other =
        TableDescriptor::new("t__c".parse().unwrap()).with_family(FamilyDescriptor::new("d"));
    f.db.store().create_table(&other, &[]).unwrap();
    assert_refused(
        f.db.apply(&design("id", FIELDS, "copies = { c = 'v' }")),
        &["`t__c`", "another table"],
    );
    assert_eq!(f.table_names(), ["t__c"]);
    assert_refused(f.db.table("t__d"), &["no table", "`t__c`"]);
}

#[test]
fn raw_writes_never_leave_a_design_wrong() {
    let verdicts = |settings| {
        let f = Fixture::new();
        f.load(&design("at", "at = 'date', v = 'text?'", settings), "at,v\n2018-06-01,a\n")
            .unwrap();
        let verdict = |name: &String| {
            let row = f.raw(name).pop().map_or("any".into(), |row| row.key);
            let delete = Mutation::new(row).delete_row();
            f.db.store().mutate(&name.parse().unwrap(), delete).map_or("refused", |_| "taken")
        };
        f.table_names().iter().map(verdict).collect::<Vec<_>>()
    };
    assert_eq!(verdicts(""), ["taken"]);
    assert_eq!(verdicts("copies = { c = 'v' }"), ["taken", "refused"]);
    assert_eq!(verdicts("table_per = 'month(at)'"), ["taken", "taken"]);
}

#[test]
fn a_table_that_is_only_named_like_a_period_is_not_read() {
    let f = Fixture::new();
    let design = design("at", "at = 'date', v = 'text?'", "table_per = 'month(at)'");
    f.load(&design, "at,v\n2018-06-01,a\n").unwrap();
    let other = TableDescriptor::new("t__201807".parse().unwrap());
    f.db.store().create_table(&other.clone().with_family(FamilyDescriptor::new("d")), &[]).unwrap();
    f.db.store().mutate(&other.name, Mutation::new("no date").put("d", "v", "b")).unwrap();
    let query = f.db.query(&Statement::parse("SELECT v FROM t").unwrap()).unwrap();
    assert_eq!(query.rows().unwrap(), [["a".into()]]);
}

#[test]
fn small_regions_of_like_rows_have_like_sizes() {
    let f = Fixture::new();
    let csv = numbered("id,v", 1000, |n| format!("{n},value {n}"));
    f.load(&design("id", FIELDS, "regions = 4"), &csv).unwrap();
    let bytes = Vec::from_iter(f.db.regions("t").unwrap().iter().map(|region| region.bytes));
    assert!(
        bytes.len() == 4 && bytes.iter().all(|it| it.abs_diff(bytes[0]) < it / 10),
        "{bytes:?}"
    );
}

#[test]
fn a_changed_presplit_adds_regions_and_says_so() {
    let f = Fixture::new();
    f.load(&design("salt(8), id", FIELDS, "regions = 2"), "id,v\n1,a\n").unwrap();
    let applied = f.db.apply(&design("salt(8), id", FIELDS, "regions = 4")).unwrap();
    assert!(format!("{applied:?}").contains("t is split at the new points"), "{applied:?}");
    assert_eq!((f.region_rows("t").len(), f.records().len()), (4, 1));
}
