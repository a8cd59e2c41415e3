use rowhouse_ingest::{LoadOptions, Target};
use rowhouse_table::Duplicates;
use rowhouse_types::DAY_MS;

use crate::{Fixture, NOW, assert_refused, design, numbered};

const FIELDS: &str = "id = 'int', v = 'text', n = 'int16'";

fn keeping(duplicates: Duplicates) -> LoadOptions {
    let mut options = LoadOptions::default();
    options.duplicates = duplicates;
    options
}

#[test]
fn a_record_is_replaced_whole_and_a_reload_changes_nothing() {
    let f = Fixture::new();
    let design = design("id", FIELDS, "");
    f.load(&design, "id,v,n\n2,b,20\n1,a,10\n").unwrap();
    let second = "id,v,n\n1,,11\n2,b,20\n3,c,\n";
    let counts = f.load(&design, second).unwrap().counts;
    assert_eq!((counts.added, counts.replaced, counts.unchanged), (1, 1, 1));
    assert_eq!(f.records(), ["1,,11", "2,b,20", "3,c,"]);
    let before = f.raw("t");
    f.clock.advance(5);
    assert_eq!(f.load(&design, second).unwrap().counts.unchanged, 3);
    assert_eq!(f.raw("t"), before);
}

#[test]
fn a_bad_record_leaves_no_table_and_no_change() {
    let f = Fixture::new();
    let design = design("id", FIELDS, "copies = { by_n = 'md5(id)' }");
    let bad = numbered("id,v,n", 90_000, |n| format!("{n},x,{}", if n < 70_000 { 1 } else { n }));
    let pieces =
        ["f.csv line 70002", "column \"n\"", "found \"70000\"", "-32768 to 32767", "--rejects"];
    assert_refused(f.load(&design, &bad), &pieces);
    assert!(f.table_names().is_empty());
    f.load(&design, "id,v,n\n1,a,1\n").unwrap();
    assert_refused(f.load(&design, "id,v,n\n1,b,1\n2,b,1\n2,b,1\n"), &["same key"]);
    assert_eq!([f.records(), f.records_of(1)], [["1,a,1"], ["1,a,1"]]);
}

#[test]
fn numbers_sort_as_numbers_and_digits_keep_their_width() {
    let f = Fixture::new();
    f.load(&design("n", "n = 'int'", ""), "n\n7\n70\n8\n100\n-300\n").unwrap();
    assert_eq!(f.records(), ["-300", "7", "8", "70", "100"]);
    let digits = design("n", "n = 'digits(3)'", "");
    assert_refused(Fixture::new().load(&digits, "n\n007\n1000\n"), &["line 3", "exactly 3 digits"]);
}

#[test]
fn duplicates_name_both_lines_and_a_key_that_parts_them() {
    let f = Fixture::new();
    let design = design("id", FIELDS, "");
    let csv = "id,v,n\n9,a,1\n1,a,1\n9,b,2\n1,a,2\n9,a,3\n";
    let pieces = ["f.csv line 2 and f.csv line 4", "id = 9", "3 records in all", "`id, n`"];
    assert_refused(f.load(&design, csv), &pieces);
    assert_refused(f.load(&design, "id,v,n\n1,a,1\n1,a,1\n"), &["`id, unique()`"]);
    for (keep, records) in
        [(Duplicates::First, ["1,a,1", "9,a,1"]), (Duplicates::Last, ["1,a,2", "9,a,3"])]
    {
        assert_eq!(
            f.load_with(Target::Design(&design), csv, &keeping(keep)).unwrap().counts.duplicates,
            3
        );
        assert_eq!(f.records(), records);
    }
}

#[test]
fn first_and_last_follow_the_input_across_threads_and_spills() {
    let csv = numbered("id,v,n", 200_000, |n| format!("{},v{},", n % 50_000, n / 50_000));
    for (keep, value) in [(Duplicates::First, "v0"), (Duplicates::Last, "v3")] {
        let f = Fixture::new();
        f.load_with(Target::Design(&design("id", FIELDS, "")), &csv, &keeping(keep)).unwrap();
        assert!(f.records().into_iter().eq((0..50_000).map(|id| format!("{id},{value},"))));
    }
}

#[test]
fn another_identity_never_takes_a_key() {
    let f = Fixture::new();
    let design = design("day(at)", "at = 'datetime', v = 'int'", "");
    let last = keeping(Duplicates::Last);
    let load = |csv| f.load_with(Target::Design(&design), csv, &last);
    assert_refused(
        load("at,v\n2018-06-12 01:00,1\n2018-06-12 02:00,2\n"),
        &["line 3: this record", "line 2"],
    );
    load("at,v\n2018-06-12 01:00,1\n").unwrap();
    assert_refused(
        load("at,v\n2018-06-12 02:00,2\n"),
        &["line 2", "a stored record (at = 2018-06-12T01:00:00Z)"],
    );
    assert_eq!(f.records(), ["2018-06-12T01:00:00Z,1"]);
}

#[test]
fn rejects_are_in_order_with_reasons_and_can_be_mended() {
    let folder = tempfile::tempdir().unwrap();
    let f = Fixture::new();
    let design = design("slice(v, 0, 1)", FIELDS, "");
    f.load(&design, "id,v,n\n0,ab,0\n").unwrap();
    let mut options = LoadOptions::default();
    let path = options.rejects.insert(folder.path().join("bad.csv")).clone();
    let csv = "id,v,n\n1,ax,1\n2,ab,2\nthree,c,3\n4,,4\n5,e\n6,f,6\n7,\"g,7\n8,h,8\n";
    assert_eq!(f.load_with(Target::Design(&design), csv, &options).unwrap().counts.rejected, 5);
    assert_eq!(f.records(), ["2,ab,2", "6,f,6"]);
    let rejects = std::fs::read_to_string(path).unwrap();
    let starts = [
        "id,v,n,rejected_at",
        "1,ax,1,f.csv line 2",
        "three,c,3,f.csv line 4",
        "4,,4,",
        ",,,f.csv line 6",
    ];
    assert!(rejects.lines().zip(starts).all(|(line, start)| line.starts_with(start)), "{rejects}");
    assert!(rejects.contains("never closed") && rejects.ends_with("8,h,8\n\"\n"), "{rejects}");
    let mended: Vec<_> = rejects.lines().step_by(2).take(2).collect();
    assert_eq!(
        f.load(&design, &mended.join("\n").replace("\nthree", "\n3")).unwrap().counts.added,
        1
    );
}

#[test]
fn unique_keeps_identical_records_and_reloads_them_unchanged() {
    for key in ["salt(4), id, unique()", "id | unique()", "unique(), id"] {
        let f = Fixture::new();
        let csv = "id,v,n\n1,a,\n1,a,\n1,b,\n1,a,\n";
        assert_eq!(
            f.load(&design(key, FIELDS, "copies = { c = 'desc(id)' }"), csv).unwrap().counts.added,
            4
        );
        let wider = design(key, &format!("new = 'int', {FIELDS}"), "copies = { c = 'desc(id)' }");
        assert_eq!(f.load(&wider, csv).unwrap().counts.unchanged, 4);
        assert_eq!((f.records().len(), f.records_of(1).len()), (4, 4));
    }
}

#[test]
fn unique_does_not_double_a_table_when_a_field_is_added() {
    let f = Fixture::new();
    let csv = numbered("id,v,n", 5000, |n| format!("{n},x,7"));
    f.load(&design("unique()", "id = 'int', v = 'text'", ""), &csv).unwrap();
    let wider = design("unique()", FIELDS, "");
    assert_eq!(f.load(&wider, &csv).unwrap().counts.replaced, 5000);
    assert_eq!(f.load(&wider, &csv).unwrap().counts.unchanged, 5000);
    assert!(f.records().len() == 5000 && f.records().iter().all(|line| line.ends_with(",7")));

    let f = Fixture::new();
    let alike = "id,v,n\n1,x,\n1,x,7\n";
    f.load(&wider, alike).unwrap();
    assert_eq!(f.load(&wider, alike).unwrap().counts.unchanged, 2);
}

#[test]
fn seconds_read_as_milliseconds_are_pointed_out() {
    let fields = "id = 'int', at = { type = 'datetime', format = 'unix_ms' }";
    let f = Fixture::new();
    let design = design("id", fields, "time_field = 'at'\nttl = '1d'");
    let summary = f.load(&design, "id,at\n1,1700000000\n").unwrap();
    assert_eq!((summary.counts.added, summary.counts.expired), (0, 1));
    assert!(
        summary.notes[0].contains("had already expired") && summary.notes[0].contains("\"unix\"")
    );
}

#[test]
fn an_expired_record_holds_no_key() {
    let settings = "time_field = 'at'\nttl = '10d'\nmajor_compaction = '1d'\ncopies = { c = 'id' }";
    let fields = "id = 'int', at = { type = 'datetime', format = 'unix_ms' }";
    let f = Fixture::new();
    let design = design("cycle(12, day(at)), id", fields, settings);
    let lap = |laps: i64| format!("1,{}\n", NOW + laps * 12 * DAY_MS);
    let counts = f.load(&design, &format!("id,at\n{}{}", lap(-1), lap(0))).unwrap().counts;
    assert_eq!((counts.added, counts.expired), (1, 1));
    assert_refused(f.load(&design, &format!("id,at\n{}", lap(1))), &["a stored record"]);
    f.clock.advance(10 * DAY_MS);
    assert_eq!(f.load(&design, &format!("id,at\n{}", lap(1))).unwrap().counts.added, 1);
    assert_eq!([f.records(), f.records_of(1)], [["1,2018-06-24T00:00:00Z"]; 2]);
}

#[test]
fn columns_are_matched_loosely_and_a_lacking_one_is_refused() {
    let f = Fixture::new();
    let design = design("id", "id = 'int', unit_price = 'float', note = 'text?'", "");
    let summary = f.load(&design, "Extra,Unit Price,ID\nx,2.5,1\n").unwrap();
    assert_eq!(
        (f.records(), summary.left_out),
        (vec!["1,2.5,".to_owned()], vec!["Extra".to_owned()])
    );
    assert_eq!(summary.notes, ["f.csv: it has no column \"note\", so that field is missing"]);
    assert_refused(
        f.load(&design, "id,unit_prize\n1,2\n"),
        &["no column \"unit_price\"", "from = \"unit_prize\""],
    );
    assert_refused(f.load(&design, "1,2.5,a\n2,3.5,b\n"), &["no header", "--columns"]);
}

#[test]
fn a_separator_in_a_value_is_refused_with_its_line() {
    let design = design("v, id", FIELDS, "layout = 'text'");
    assert_refused(
        Fixture::new().load(&design, "id,v,n\n1,a-b,\n"),
        &["line 2", "\"a-b\"", "`separator`"],
    );
}

#[test]
fn a_file_may_lack_only_a_field_that_has_no_stored_value() {
    let f = Fixture::new();
    let design = design("id", FIELDS, "");
    assert_refused(f.load(&design, "id,v\n1,a\n"), &["no column \"n\""]);
    f.load(&design, "id,v,n\n1,a,\n").unwrap();
    assert_eq!(f.load(&design, "id,v\n2,b\n").unwrap().notes.len(), 1);
    assert_refused(f.load(&design, "id,n\n1,5\n"), &["no column \"v\""]);
}
