use rowhouse_design::DesignExt;
use rowhouse_formats::spelling::DateOrder;
use rowhouse_formats::{Input, Options};
use rowhouse_ingest::{LoadOptions, Records, Target};
use rowhouse_table::Result;

use crate::{Fixture, assert_refused, design};

/// The values as they are stored in a field of this type.
fn stored(ty: &str, values: &[&str]) -> Result<Vec<String>> {
    let rows = values.iter().enumerate().map(|(id, value)| format!("{id};{value}\n"));
    let f = Fixture::new();
    f.load(
        &design("id", &format!("id = 'int', v = '{ty}'"), ""),
        &format!("id;v\n{}", rows.collect::<String>()),
    )?;
    Ok(f.records().iter().map(|record| record[2..].to_owned()).collect())
}

#[test]
fn numbers_follow_their_whole_column() {
    assert_eq!(
        stored("float", &["1.234", "2,5", "1.000,5", "n/a"]).unwrap(),
        ["1234.0", "2.5", "1000.5", ""]
    );
    assert_eq!(stored("decimal(2)", &["1,234", "2.5"]).unwrap(), ["1234.00", "2.50"]);
    assert_eq!(
        stored("int", &["1,234", "17850.0", "1e3", "１２", "1 234"]).unwrap(),
        ["1234", "17850", "1000", "12", "1234"]
    );
    assert_eq!(stored("int", &["1.000", "1.234.567"]).unwrap(), ["1000", "1234567"]);
    assert_refused(stored("float", &["1,234"]), &["line 2", "--decimal"]);
    assert_refused(stored("float", &["1.5", "2.5", "3,5"]), &["line 4", "\"3,5\""]);
    assert_refused(stored("float", &["1,5", "2,5", "3.5"]), &["line 4", "\"3.5\""]);
    assert_refused(stored("int", &["1.25"]), &["line 2", "whole number"]);
    assert_eq!(stored("float", &["NaN", "-inf"]).unwrap(), ["", "-Inf"]);
}

#[test]
fn a_point_may_group_thousands_outside_comma_separated_files() {
    assert_eq!(stored("int", &["17.000", "2.000", "500"]).unwrap(), ["17000", "2000", "500"]);
    assert_eq!(stored("int", &["17.000", "1.250"]).unwrap(), ["17000", "1250"]);
    assert_eq!(stored("int", &["17.000", "1500"]).unwrap(), ["17", "1500"]);
    assert_eq!(stored("float", &["1.234", "0.125"]).unwrap(), ["1.234", "0.125"]);
    assert_refused(stored("int", &["17.000", "2.000"]), &["line 2", "--decimal"]);
    assert_refused(stored("float", &["1.234", "950"]), &["line 2", "--decimal"]);
    let load = |text| {
        let f = Fixture::new();
        f.load(&design("id", "id = 'int', p = 'float'", ""), text).map(|_| f.records())
    };
    assert_eq!(load("id;p;x\n1;1.234;2,5\n2;950;3,75\n").unwrap(), ["1,1234.0", "2,950.0"]);
    assert_eq!(load("id\tp\n1\t1.234\n2\t950\n").unwrap(), ["1,1.234", "2,950.0"]);
    assert_eq!(load("id,p\n1,17.000\n2,500\n").unwrap(), ["1,17.0", "2,500.0"]);
    assert_refused(load("id\tp\n1\t17.000\n2\t500\n"), &["--decimal"]);
    assert_refused(load("{\"id\":1,\"p\":\"17.000\"}\n{\"id\":2,\"p\":\"500\"}"), &["--decimal"]);
}

#[test]
fn a_design_may_state_the_spellings() {
    let settings = "input = { decimal = 'comma', date_order = 'mdy', quotes = 'none' }";
    let f = Fixture::new();
    let fields = "n = 'int', d = 'date', s = 'text'";
    f.load(&design("n", fields, settings), "n\td\ts\n17.000\t01/02/2024\t\"a\"\n").unwrap();
    assert_eq!(f.records(), ["17000,2024-01-02,\"a\""]);
}

#[test]
fn a_year_of_two_digits_is_not_taken_for_one_of_four() {
    let load = |format: &str, text: &str| {
        let f = Fixture::new();
        let fields = format!("d = {{ type = 'date', format = '{format}' }}");
        f.load(&design("d", &fields, ""), &format!("d\n{text}\n")).map(|_| f.records())
    };
    assert_refused(load("%d/%m/%Y", "12/06/18"), &["line 2", "for two, write %d/%m/%y"]);
    assert_refused(load("%F", "18-06-12"), &["%y-%m-%d"]);
    assert_eq!(load("%d/%m/%y", "12/06/18").unwrap(), ["2018-06-12"]);
    assert_eq!(load("%d/%m/%Y", "12/06/0018").unwrap(), ["0018-06-12"]);
}

#[test]
fn dates_follow_their_whole_column() {
    let spellings =
        ["2018/6/12", "2018年6月12日", "12.06.2018", "20180612", "12 Jun 2018", "2018/6/12 0:00"];
    assert_eq!(stored("date", &spellings).unwrap(), ["2018-06-12"; 6]);
    let times = ["201806121502", "12/Jun/2018:17:02:00 +0200", "6/12/2018 3:02 PM", "6/13/2018"];
    assert_eq!(stored("datetime", &times).unwrap()[..3], ["2018-06-12T15:02:00Z"; 3]);
    assert_refused(stored("date", &["01/02/2024"]), &["line 2", "--date-order"]);
    assert_refused(stored("date", &["2018/6/12 15:02"]), &["no time of day"]);
    assert_refused(stored("date", &["43263"]), &["line 2", "spreadsheet"]);
}

#[test]
fn a_stated_order_settles_dates() {
    let mut options = Options::default();
    options.date_order = Some(DateOrder::MonthFirst);
    let (f, input) = (Fixture::new(), Input::from_bytes("f", "d\n01/02/2024\n", options));
    f.db.load(Target::Design(&design("d", "d = 'date'", "")), &input, &LoadOptions::default())
        .unwrap();
    assert_eq!(f.records(), ["2024-01-02"]);
}

#[test]
fn a_key_alone_infers_the_fields() {
    let f = Fixture::new();
    let target = Target::Key { table: "t", key: "bucket(2, who), who, desc(at)" };
    let csv = "Report\n\nWho,at,zip,price,code\n17850.0,2018/6/12 15:02,01234,2.5,7\n,2018/6/13,20095,3,C7\n";
    let summary = f.load_with(target, csv, &LoadOptions::default()).unwrap();
    let types: Vec<_> = summary.design.draft().fields.iter().map(|field| &*field.ty).collect();
    assert_eq!(types, ["int?", "datetime", "digits(5)", "float", "text"]);
    let more = "Who,at,zip,price,code,new\n1,2018-06-14,99999,4,8,x\n";
    assert_eq!(f.load_with(target, more, &LoadOptions::default()).unwrap().counts.added, 1);
    assert!(f.records().contains(&"17850,2018-06-12T15:02:00Z,01234,2.5,7,".to_owned()));
    assert!(f.records().contains(&"1,2018-06-14T00:00:00Z,99999,4.0,8,x".to_owned()));
}

#[test]
fn records_are_read_without_a_store_as_a_load_reads_them() {
    let input = Input::from_bytes("f", "a;b\n1,5;x\n2;\n3\n", Options::default());
    let inferred = Records::inferred("t", &input, 2).unwrap();
    let mut seen = Vec::new();
    let skipped = inferred.for_each(|values| seen.push(format!("{values:?}"))).unwrap();
    assert_eq!(seen, ["[Float(1.5), Text(\"x\")]", "[Float(2.0), Missing]"]);
    assert_eq!((skipped.count, inferred.design().fields()[1].is_optional()), (1, true));
    let whole = Records::under(&design("a", "a = 'int'", ""), &input, 2).unwrap();
    let skipped = whole.for_each(|_| {}).unwrap();
    assert!(skipped.count == 2 && skipped.first.unwrap().starts_with("f line 2, column \"a\""));
}
