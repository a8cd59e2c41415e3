use std::fs;

use crate::Place;

const EVERY_TYPE: &str = r#"
table = "t"
key = "id"

[fields]
id = "int"
text = { type = "text", from = "Some Words" }
bytes = "bytes"
small = "int16"
float = "float"
exact = "decimal(2)"
flag = "bool"
day = "date"
time = { type = "datetime", format = "%d.%m.%Y %H:%M", zone = "Asia/Kolkata" }
code = "digits(4)"
"#;

const RECORDS: &str = "\
id,Some Words,bytes,small,float,exact,flag,day,time,code
-9223372036854775808,\" a,\"\"b\"\"\r\n=c\u{1B} \",\\x00\\xFF\\x5C,-7,1e-7,-0.05,true,1969-12-31,12.06.2018 15:02,0007
1,NA,a,1,1.234,123456789012345678901234567890123456.78,false,9999-12-31,2018-06-12T15:02:00.123Z,1234
2,,,,,,,,,
3,_x0041_ 東😀,\\x2D,,-Inf,,,,,
";

#[test]
fn whatever_a_query_writes_loads_back() {
    let place = Place::new();
    place
        .write("t.toml", EVERY_TYPE)
        .write("t.csv", RECORDS)
        .ok(&["load", "t.csv", "--design", "t.toml"]);
    let records = place.csv("SELECT * FROM t");
    for file in ["out.csv", "out.jsonl", "out.parquet", "out.xlsx"] {
        place.ok(&["query", "SELECT * FROM t", "--output", file]);
        let db = format!("db-{file}");
        place.ok(&["--db", &db, "load", file, "--design", "t.toml"]);
        assert_eq!(
            place.ok(&["--db", &db, "query", "SELECT * FROM t", "--format", "csv"]).out,
            records,
            "{file}"
        );
    }
}

#[test]
fn parquet_keeps_its_types_and_may_come_through_a_pipe() {
    let place = Place::new();
    place
        .write("t.toml", EVERY_TYPE)
        .write("t.csv", RECORDS)
        .ok(&["load", "t.csv", "--design", "t.toml"]);
    place.ok(&["query", "SELECT * FROM t WHERE id < 3", "--output", "out.parquet"]);
    let outcome = place.pipe(
        fs::read(place.path("out.parquet")).unwrap(),
        &["load", "-", "--key", "id", "--table", "u"],
    );
    let fields = "id int, text text, bytes bytes, small int, float float, exact decimal(2), flag bool, \
                  day date, time datetime, code text";
    assert!(outcome.err.contains(fields), "{}", outcome.err);
}

#[test]
fn a_damaged_binary_file_is_refused_without_a_crash() {
    let place = Place::with_people();
    for file in ["out.parquet", "out.xlsx"] {
        place.ok(&["query", "SELECT * FROM people", "--output", file]);
        let whole = fs::read(place.path(file)).unwrap();
        let load = ["load", "bad", "--table", "people"];
        place.write("bad", &whole[..whole.len() / 2]).fails(1, &load, &["bad: "]);
        for at in (4..whole.len()).step_by(whole.len() / 20) {
            let mut damaged = whole.clone();
            damaged[at] ^= 0x55;
            let outcome = place.write("bad", damaged).run(&load);
            assert!(
                matches!(outcome.status, Some(0 | 1)) && !outcome.err.contains("panicked"),
                "{outcome:?}"
            );
        }
    }
}

#[test]
fn text_does_not_act_on_terminals_or_spreadsheets() {
    let place = Place::with_people();
    place.pipe("id,name\n-1,=1+1\n-2,\u{1B}[2J\u{9B}\n", &["load", "-", "--table", "people"]);
    let sql = "SELECT * FROM people WHERE id < 0 ORDER BY id";
    assert!(place.ok(&["query", sql]).out.contains("\\x1B[2J\\u009B"));
    assert!(place.ok(&["query", sql, "--format", "jsonl"]).out.contains("\\u001b[2J\\u009b"));
    assert!(place.ok(&["query", sql, "--spreadsheet"]).out.ends_with("\n-1,'=1+1\n"));
    assert!(place.csv(sql).ends_with("\n-1,=1+1\n"));
    let message =
        place.pipe("id,name,\u{1B}c\n\u{1B}c,x,y\n", &["load", "-", "--table", "people"]).err;
    assert!(message.contains("line 2") && !message.contains('\u{1B}'), "{message}");
}

#[test]
fn a_failed_query_leaves_the_output_file_as_it_was() {
    let place = Place::with_people();
    let overflow = "SELECT sum(id * 0 + 9223372036854775807) FROM people";
    place.write("out.csv", "precious").fails(1, &["query", overflow, "--output", "out.csv"], &[]);
    assert_eq!(fs::read_to_string(place.path("out.csv")).unwrap(), "precious");
}

#[test]
fn an_output_file_holds_what_its_name_says() {
    let place = Place::with_people();
    let export = |file| ["query", "SELECT * FROM people ORDER BY id", "--output", file];
    place.ok(&export("o.tsv"));
    assert_eq!(fs::read_to_string(place.path("o.tsv")).unwrap(), "id\tname\n1\tAnn\n2\tBob\n");
    for (file, kind) in
        [("o.csv.gz", "CSV, UTF-8, gzip"), ("o.JSONL.zst", "JSON Lines, UTF-8, zstd")]
    {
        place.ok(&export(file));
        let summary = place.ok(&["load", file, "--table", "people"]).err;
        assert!(summary.contains(kind) && summary.contains("2 unchanged"), "{summary}");
    }
    for file in ["o.xls", "o.csv.bz2"] {
        place.fails(2, &export(file), &["no format is written as", "--format"]);
        assert!(!place.path(file).exists());
    }
}
