use crate::{PEOPLE, Place};

#[test]
fn load_then_query_in_each_format() {
    let place = Place::with_people();
    let sql = "SELECT name, id FROM people ORDER BY id";
    assert_eq!(place.ok(&["query", sql]).out, "name  id\n----  --\nAnn    1\nBob    2\n");
    assert_eq!(place.csv(sql), "name,id\nAnn,1\nBob,2\n");
    let lines = place.ok(&["query", sql, "--format", "jsonl"]).out;
    assert_eq!(lines, "{\"name\":\"Ann\",\"id\":1}\n{\"name\":\"Bob\",\"id\":2}\n");
    let stats = place.ok(&["query", "SELECT * FROM people WHERE id = 2", "--stats"]).err;
    assert!(stats.starts_with("rows_read=1 rows_returned=1 ranges=1 files_read=1"), "{stats}");
}

#[test]
fn the_summary_counts_and_lists() {
    let place = Place::with_people();
    let csv = "id,name,extra\n1,Ann,x\n2,Rob,x\n3,Cy,x\n3,Cy,x\nfour,Di,x\n";
    let load = ["load", "-", "--table", "people", "--duplicates", "last", "--rejects", "bad.csv"];
    let outcome = place.pipe(csv, &load);
    assert_eq!((outcome.status, &*outcome.out), (Some(0), ""));
    let pieces = [
        "CSV, UTF-8",
        "names: extra",
        "1 added, 1 replaced, 1 unchanged, 1 duplicate dropped, 1 rejected",
    ];
    assert!(pieces.iter().all(|piece| outcome.err.contains(piece)), "{}", outcome.err);
    assert!(
        std::fs::read_to_string(place.path("bad.csv"))
            .unwrap()
            .contains("four,Di,standard input line 6")
    );
    place.fails(
        2,
        &["load", "bad.csv", "--table", "people", "--rejects", "bad.csv"],
        &["of the input"],
    );
}

#[test]
fn a_key_alone_names_the_table_after_the_file() {
    let place = Place::new();
    place.write("web-log.tsv", "host\tbytes\na\t1\na\t2\n");
    assert!(
        place
            .ok(&["load", "web-log.tsv", "--key", "host, unique()"])
            .err
            .contains("host text, bytes int")
    );
    assert_eq!(place.csv("SELECT sum(bytes) AS n FROM web_log"), "n\n3\n");
    place.write("again.toml", place.ok(&["tables", "--design", "web_log"]).out);
    assert!(place.ok(&["apply", "again.toml"]).err.contains("has this design already"));
}

#[test]
fn the_database_is_named_before_or_after_the_command_or_in_the_environment() {
    let place = Place::new();
    place.write("people.toml", PEOPLE).ok(&["--db", "here", "apply", "people.toml"]);
    let listed = place.ok(&["tables", "--db", "here", "--format", "csv"]).out;
    assert_eq!(listed, "table,regions,bytes,part_of,key\npeople,4,0,,\"salt(4), id\"\n");
    assert!(
        place
            .command(&["regions", "people"])
            .env("ROWHOUSE_DB", "here")
            .output()
            .unwrap()
            .status
            .success()
    );
    place.fails(
        1,
        &["regions", "people"],
        &["no database in rowhouse-data", "no table called `people`"],
    );
    assert!(!place.path("rowhouse-data").exists());
}

#[test]
fn a_script_writes_and_reads() {
    let place = Place::with_people();
    let script = "\u{FEFF}-- Saved on Windows\r\nDELETE FROM people WHERE id = 1;\r\n\
                  INSERT INTO people VALUES (3, 'Cy');\r\nSELECT name FROM people ORDER BY id;\r\n";
    place.write("q.sql", script.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let outcome = place.ok(&["query", "--file", "q.sql", "--format", "csv"]);
    assert_eq!(outcome.out, "name\nBob\nCy\n");
    assert_eq!(
        outcome.err,
        "Deleted 1 record from people\nInserted into people: 1 added, 0 replaced\n"
    );
    place.ok(&["compact", "people"]);
    place.fails(1, &["query", "DELETE FROM people", "--design", "people.toml"], &["only reads"]);
    place.fails(1, &["query", "DELETE FROM people; SELEC 1"], &[]);
    place.ok(&["query", "EXPLAIN DELETE FROM people"]);
    assert_eq!(place.csv("SELECT count(*) AS n FROM people"), "n\n2\n");
}

#[test]
fn a_key_is_printed_and_read_back() {
    let place = Place::new();
    let cdn = crate::examples::file("cdn", "design.toml");
    let calls = crate::examples::file("calls", "design.toml");
    let key =
        place.ok(&["key", &cdn, "time=2010-10-05", "protocol=http", "cp=cp001", "url=/a=b"]).out;
    assert_eq!(key, "201010-http-cp001-/a=b\n");
    let record = ["caller=13800000007", "callee=13900000042", "time=201806121502"];
    let hex = place.ok(&[&["key", &calls, "--hex"], &record[..]].concat()).out;
    assert_eq!(hex.trim().len(), 2 * 16);
    let decoded =
        place.ok(&["key", &calls, "--hex", "--decode", hex.trim(), "--format", "csv"]).out;
    assert!(decoded.ends_with(",13800000007,2018-06-12T15:02,13900000042\n"), "{decoded}");
    place.fails(1, &["key", &calls, "caler=1"], &["`caller`"]);
    place.fails(1, &["key", &calls, "--decode", "short"], &["does not fit"]);
}

#[test]
fn a_plan_is_json_on_request() {
    let place = Place::with_people();
    let key = place.ok(&["key", "people.toml", "id=2"]).out;
    let plan = place.ok(&["explain", "SELECT * FROM people WHERE id = 2", "--format", "json"]).out;
    let start = format!("\"start\":\"{}\"", key.trim().replace('\\', "\\\\"));
    assert!(plan.contains("\"access\":\"get\"") && plan.contains(&start), "{plan}");
}

#[test]
fn a_rekey_loses_a_field_only_when_told_to() {
    let place = Place::with_people();
    place.write("new.toml", crate::PEOPLE.replace("name =", "label ="));
    place.fails(1, &["rekey", "new.toml"], &["values of `name`", "--rename name=label", "--drop"]);
    place.fails(1, &["rekey", "new.toml", "--rename", "nmae=label"], &["did you mean `name`?"]);
    place.fails(1, &["rekey", "new.toml", "--drop", "id"], &["keeps its values"]);
    let summary = place.ok(&["rekey", "new.toml", "--rename", "name=label"]).err;
    assert!(summary.contains("`name` is now `label`") && !summary.contains("removed"), "{summary}");
    assert_eq!(place.csv("SELECT * FROM people ORDER BY id"), "id,label\n1,Ann\n2,Bob\n");
    place.ok(&["rekey", "people.toml", "--drop", "label"]);
    assert_eq!(place.csv("SELECT * FROM people ORDER BY id"), "id,name\n1,\n2,\n");
    // A field with no values can go unasked.
    place.ok(&["rekey", "new.toml"]);
}

#[test]
fn a_table_is_dropped_with_its_copies_and_periods() {
    let place = Place::with_people();
    let design =
        "table = 't'\nkey = 'd'\ntable_per = 'year(d)'\nfields.d = 'date'\ncopies.c = 'desc(d)'";
    place.write("t.toml", design).write("f", "d\n2018-06-12\n2019-06-12\n");
    place.ok(&["load", "f", "--design", "t.toml"]);
    place.fails(1, &["drop", "t__2018"], &["a part of the table `t`"]);
    assert_eq!(place.ok(&["drop", "t"]).err.lines().count(), 5);
    assert_eq!(place.ok(&["tables", "--format", "csv"]).out.lines().count(), 2);
    place.fails(1, &["drop", "t"], &["no table called `t`"]);
}

#[test]
fn the_estimate_of_wide_rows_and_of_a_skip_scan_is_near_what_is_read() {
    let place = Place::new();
    let rows = String::from_iter((0..40_000).map(|n| format!("{},{},1\n", n / 10, n % 10)));
    place.write("t.csv", format!("a,b,v\n{rows}"));
    for (table, key) in [("wide", "a | b"), ("tall", "a, b")] {
        place.ok(&["load", "t.csv", "--table", table, "--key", key]);
        for condition in ["a >= 0", "a < 100", "b = 3", "b > 0"] {
            let sql = format!("SELECT sum(v) FROM {table} WHERE {condition}");
            let number = |text: String, name| -> f64 {
                let digits = text
                    .split_once(name)
                    .unwrap()
                    .1
                    .trim_start()
                    .chars()
                    .take_while(char::is_ascii_digit);
                String::from_iter(digits).parse().unwrap()
            };
            let estimate =
                number(place.ok(&["explain", "--format=json", &sql]).out, "\"estimated_rows\":");
            let read = number(place.ok(&["query", "--stats", &sql]).err, "rows_read=");
            assert!((0.5..2.0).contains(&(estimate / read)), "{sql}: {estimate} for {read}");
        }
    }
}
