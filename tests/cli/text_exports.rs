//! The text that databases and data frames export keeps its meaning.

use crate::Place;
use crate::serving::Server;

impl Place {
    /// Loads `text` into the table `t`, keyed by `id`, and returns the summary.
    #[track_caller]
    fn infer(&self, text: &str, flags: &[&str]) -> String {
        self.write("t.txt", text).ok(&[&["load", "t.txt", "--key", "id"], flags].concat()).err
    }

    #[track_caller]
    fn refuses(&self, text: &str, flags: &[&str], pieces: &[&str]) {
        self.write("t.txt", text);
        self.fails(1, &[&["load", "t.txt", "--key", "id"], flags].concat(), pieces);
    }

    /// The values of the field `v` as JSON, in the order of `id`.
    #[track_caller]
    fn values(&self) -> String {
        let out = self.ok(&["query", "SELECT v FROM t ORDER BY id", "--format", "jsonl"]).out;
        let values = out.lines().map(|line| &line[r#"{"v":"#.len()..line.len() - 1]);
        values.collect::<Vec<_>>().join(" ")
    }
}

/// The field `v` of `text` gets the type `ty`, and these values.
#[track_caller]
fn assert_infers(text: &str, flags: &[&str], ty: &str, values: &str) {
    let place = Place::new();
    let summary = place.infer(text, flags);
    let fields = summary.lines().find_map(|line| line.strip_prefix("Fields: ")).unwrap();
    assert!(fields.split(", ").any(|field| field == format!("v {ty}")), "{summary}");
    assert_eq!(place.values(), values, "{summary}");
}

fn csv(values: &[&str]) -> String {
    let rows = values.iter().zip(1..).map(|(value, id)| format!("{id},\"{value}\"\n"));
    format!("id,v\n{}", rows.collect::<String>())
}

fn json(values: &[&str]) -> String {
    values.iter().zip(1..).map(|(value, id)| format!("{{\"id\":{id},\"v\":{value}}}\n")).collect()
}

const ID_V: [&str; 2] = ["--columns", "id,v"];

#[test]
fn letters_for_truth_and_words_for_no_number() {
    assert_infers(&csv(&["t", "f", ""]), &[], "bool", "true false null");
    assert_infers(&csv(&["t", "f", "m"]), &[], "text", r#""t" "f" "m""#);
    let floats = csv(&["9", "NaN", "Infinity", "-inf", "nan"]);
    assert_infers(&floats, &[], "float", r#"9.0 null "Inf" "-Inf" null"#);
    assert_infers(&csv(&["Ann", "Nan"]), &[], "text", r#""Ann" "Nan""#);
}

#[test]
fn a_zero_date_is_missing() {
    let times = csv(&["2023-07-01 08:30:00", "0000-00-00 00:00:00.000000"]);
    assert_infers(&times, &[], "datetime", r#""2023-07-01T08:30:00Z" null"#);
    assert_infers(&csv(&["0000-00-00", "2023-07-01"]), &[], "date", r#"null "2023-07-01""#);
}

#[test]
fn fine_times_keep_their_digits() {
    let micros = csv(&["2023-07-01 08:30:00.000125+00", "1900-01-01 00:19:32+00:19:32"]);
    let printed = r#""2023-07-01T08:30:00.000125Z" "1900-01-01T00:00:00Z""#;
    assert_infers(&micros, &[], "datetime(6)", printed);
    let nanos = csv(&["7/31/2023 8:30:00.000000125 PM"]);
    assert_infers(&nanos, &[], "datetime(9)", r#""2023-07-31T20:30:00.000000125Z""#);
}

#[test]
fn amounts_of_one_currency_are_numbers() {
    let dollars = csv(&["$2,500.75", "-$8.00", "($0.25)", "3"]);
    assert_infers(&dollars, &[], "float", "2500.75 -8.0 -0.25 3.0");
    assert_infers(&csv(&["2.500,75 €", "8,10 €"]), &[], "float", "2500.75 8.1");
    let place = Place::new();
    place.refuses(&csv(&["$1", "$2", "€3", "$4"]), &[], &["line 4", "\"€3\""]);
    place.infer(&csv(&["$1.50"]), &[]);
    place.write("more", csv(&["$2.50", "$4.25"])).ok(&["load", "more", "--table", "t"]);
    assert_eq!(place.values(), "2.5 4.25");
    place.write("more", csv(&["$2.50", "£4.25"]));
    place.fails(1, &["load", "more", "--table", "t", "--decimal", "point"], &["\"£4.25\""]);
}

#[test]
fn json_gives_its_types() {
    let versions = json(&["\"2.50\"", "\"2.5\""]);
    assert_infers(&versions, &[], "text", r#""2.50" "2.5""#);
    assert_infers(&versions, &["--type", "v=float"], "float", "2.5 2.5");
    assert_infers(&json(&["\"true\""]), &[], "text", "\"true\"");
    assert_infers(&json(&["\"2023-07-01\""]), &[], "date", "\"2023-07-01\"");
    assert_infers(&json(&["2.0", "3.0"]), &[], "float", "2.0 3.0");
    let unsigned = ["18446744073709551615", "7"];
    assert_infers(&json(&unsigned), &[], "decimal(0)", &unsigned.join(" "));
    let bare = json(&["0.5", "NaN", "-Infinity", "\"Infinity\""]);
    assert_infers(&bare, &[], "float", r#"0.5 null "-Inf" "Inf""#);
    let inside = json(&[r#""a \" NaN""#, "[NaN]"]);
    assert_infers(&inside, &[], "text", r#""a \" NaN" "[null]""#);
}

#[test]
fn a_few_words_among_numbers_or_times_stop_the_load() {
    let place = Place::new();
    let text = csv(&["1", "2", "?", "4", "5", "n.a.", "7", "8"]);
    let pieces = ["line 4", "\"?\"", "\"n.a.\" (t.txt line 7)", "--missing '?'", "--type v=text"];
    place.refuses(&text, &[], &pieces);
    assert_infers(&text, &["--missing", "?", "--missing", "n.a."], "int", "1 2 null 4 5 null 7 8");
    assert_infers(&text, &["--type", "v=int", "--rejects", "bad"], "int", "1 2 4 5 7 8");
    place.refuses(&csv(&["2023-07-01", "infinity"]), &[], &["not a time", "--missing infinity"]);
    place.refuses(&csv(&["0.12345678901234567891", "1e30"]), &[], &["--type v=float"]);
    let summary = place.infer(&csv(&["1", "2", "x"]), &[]);
    assert!(summary.contains("\"x\" (t.txt line 4) makes it text"), "{summary}");
}

#[test]
fn a_given_type_takes_the_place_of_the_inferred_one() {
    let place = Place::new();
    let text = "id,Seen At\n007,86400\n";
    place.refuses(text, &["--type", "di=int"], &["\"di\"", "not one of the columns"]);
    place.refuses(text, &["--type", "id=integer(4)"], &["--type id=integer(4)", "not a type"]);
    place.refuses(text, &["--type", "id"], &["FIELD=TYPE"]);
    let _server = Server::start(&place);
    let time = "v={ type = 'datetime', format = 'unix', from = 'Seen At' }";
    for _ in 0..2 {
        place.infer(text, &["--type", "id=int", "--type", time]);
        assert_eq!(place.csv("SELECT * FROM t"), "id,v\n7,1970-01-02T00:00:00Z\n");
    }
    place.fails(1, &["load", "t.txt", "--table", "t", "--type", "id=text"], &["give --key"]);
}

#[test]
fn a_dump_needs_no_flag() {
    let postgres = "1\tD:\\\\new\n2\ta\\tb\\r\\nc\n3\t\\N\n4\t\\\\N\n5\t\"so\", a, b\n\\.\n";
    let values = r#""D:\\new" "a\tb\r\nc" null "\\N" "\"so\", a, b""#;
    assert_infers(postgres, &ID_V, "text", values);
    assert_infers(&format!("id\tv\n{postgres}"), &[], "text", values);
    let mysql = "1\tup\r\\\ndown\n2\ta\\\tb\\0\n";
    assert_infers(mysql, &ID_V, "text", r#""up\r\ndown" "a\tb\u0000""#);
    let enclosed = "1,\"a,\\\"b\\\"\"\n2,\\N\n";
    assert_infers(enclosed, &["--escapes", "--columns", "id,v"], "text", r#""a,\"b\"" null"#);

    assert_infers("{}\t1\n{\"a\": 1}\t2\n", &["--columns", "v,id"], "text", r#""{}" "{\"a\": 1}""#);

    let place = Place::new();
    place.write("one", "a\n\\N\n").ok(&["load", "one", "--key", "unique()", "--columns", "v"]);
    assert_eq!(place.csv("SELECT count(*) AS n, count(v) AS m FROM one"), "n,m\n2,1\n");
    place.write("t", "5\tx, y, z\n6\tu, v, w\n").ok(&["load", "t", "--key", "column1"]);
    assert_eq!(place.csv("SELECT column2 AS c FROM t"), "c\n\"x, y, z\"\n\"u, v, w\"\n");
}

#[test]
fn a_long_dump_is_told_by_its_last_line_and_cut_between_records() {
    let place = Place::new();
    let plain: String = (0..60_000).map(|id| format!("{id}\tplain\n")).collect();
    let broken: String = (60_000..120_000).map(|id| format!("{id}\ta\\\nb\\\\\n")).collect();
    place.infer(&format!("{plain}{broken}120000\t\\N\n"), &ID_V);
    let counts = "SELECT v, count(*) AS n FROM t GROUP BY v ORDER BY v";
    assert_eq!(place.csv(counts), "v,n\n,1\n\"a\nb\\\",60000\nplain,60000\n");
}

#[test]
fn windows_paths_stay_as_they_are() {
    for path in [r"C:\new\table", r"\\nas\backup\today", r"docs\old", r"D:\"] {
        let printed = format!("{path:?}");
        assert_infers(&format!("1\t{path}\n"), &ID_V, "text", &printed);
        assert_infers(&format!("id\tv\n1\t{path}\n"), &[], "text", &printed);
    }
    assert_infers("id\tv\n1\tsrc\\new\n", &[], "text", r#""src\\new""#);
    assert_infers("id\tv\n1\tsrc\\new\n", &["--escapes"], "text", r#""src\new""#);
    assert_infers("id\tv\n1\t\\N\n", &["--escapes=false"], "text", r#""\\N""#);
}

#[test]
fn doubtful_backslashes_and_quotes_get_the_likelier_reading_and_a_note() {
    for (text, values, flag) in [
        ("1\tC:\\temp\\new\n2\t\\N\n", r#""C:\\temp\\new" "\\N""#, "give --escapes"),
        ("1\t\\\\d+\n2\ta\\nb\n", r#""\\d+" "a\nb""#, "give --escapes=false"),
        ("1\t\"a\"\n2\t\\N\n", r#""a" null"#, "give --quotes none"),
    ] {
        let place = Place::new();
        let summary = place.infer(text, &ID_V);
        assert_eq!((&*place.values(), summary.contains(flag)), (values, true), "{summary}");
    }
}

#[test]
fn our_own_tsv_never_passes_for_a_dump() {
    for value in [r"\N", r"C:\\dir", r"\\x00", r"a\nb"] {
        let place = Place::new();
        place.infer(&format!("id,v\n1,{value}\n2,\"say \"\"hi\"\"\"\n"), &[]);
        let stored = place.values();
        place.ok(&["query", "SELECT * FROM t", "--output", "out.tsv"]);
        place.ok(&["load", "out.tsv", "--table", "t"]);
        assert_eq!(place.values(), stored);
    }
}

#[test]
fn a_design_may_ask_for_escapes_and_still_reads_its_own_exports() {
    let place = Place::new();
    let fields = "fields = { id = 'int', v = 'text' }";
    place.write("t.toml", format!("table = 't'\nkey = 'id'\n{fields}\ninput.escapes = true"));
    place.write("in", "id|v\n1|a\\|b\\\\n\n").ok(&["load", "in", "--design", "t.toml"]);
    assert_eq!(place.values(), r#""a|b\\n""#);
    place.write("out", place.csv("SELECT * FROM t")).ok(&["load", "out", "--table", "t"]);
    assert_eq!(place.values(), r#""a|b\\n""#);
}

#[test]
fn bytea_is_bytes() {
    let values = r#""\\x0012" "Hi""#;
    assert_infers("1\t\\\\x003132\n2\t\\\\x4869\n", &ID_V, "bytes", values);
    let place = Place::new();
    place.infer(&csv(&["\\x003132"]), &[]);
    let exported = place.csv("SELECT * FROM t");
    place.write("more", csv(&["\\x003132", "\\x4869"])).ok(&["load", "more", "--table", "t"]);
    assert_eq!(place.values(), values);
    // Alone, `\x0012` may be two bytes or three.
    place.write("more", exported).fails(1, &["load", "more", "--table", "t"], &["--escapes=false"]);
    place.ok(&["load", "more", "--table", "t", "--escapes=false"]);
    assert_eq!(place.values(), values);
}

#[test]
fn a_data_frame_in_one_object_is_refused() {
    for frame in [
        r#"{"id":{"0":7,"1":8},"v":{"0":NaN,"1":0.5}}"#,
        r#"{"0":{"id":7},"1":{"id":8}}"#,
        "{\n \"id\": {\"a\": 7, \"b\": 8},\n \"v\": {\"a\": 1, \"b\": 2}\n}",
        r#"{"columns":["id"],"index":[0],"data":[[7]]}"#,
    ] {
        Place::new().refuses(frame, &[], &["orient=\"records\""]);
    }
    assert_infers(r#"{"id":1,"v":2,"w":{"0":3}}"#, &[], "int", "2");
}

#[test]
fn deep_json_is_refused() {
    let deep = format!("{{\"id\":1,\"v\":{}1{}}}", "{\"a\":".repeat(9999), "}".repeat(9999));
    let text = format!("{{\"id\":0}}\n{deep}\n");
    Place::new().refuses(&text, &[], &["line 2", "nest more than 64 deep"]);
}

#[test]
fn advice_takes_given_types_and_no_row_number_for_an_identity() {
    let export = |index: &str, from: u32| {
        let row = |n: u32| format!("{},{},{}\n", n - from, 9000 + n, n % 41);
        format!("{index},ticket,desk\n{}", (from..500).map(row).collect::<String>())
    };
    for index in ["", "Unnamed: 0"] {
        let place = Place::new();
        place.write("all", export(index, 0)).write("late", export(index, 200));
        let query = "SELECT * FROM t WHERE desk = '3'";
        place.ok(&["advise", "all", "--query", query, "--type", "desk=text", "--out", "t.toml"]);
        assert!(place.ok(&["load", "all", "--design", "t.toml"]).err.contains("500 added"));
        place.ok(&["load", "late", "--design", "t.toml"]);
        assert_eq!(place.csv("SELECT count(*) AS n, max(desk) AS top FROM t"), "n,top\n500,9\n");
        let checked = place.run(&["check", "t.toml", "all", "--type", "ticket=bool", "--strict"]);
        assert!(
            checked.out.contains("refuse 500 records") && checked.status == Some(1),
            "{checked:?}"
        );
    }
}

#[test]
fn any_share_of_failed_formulas_stops_the_load() {
    let ratios = csv(&["1.5", "#DIV/0!", "#DIV/0!", "#REF!"]);
    Place::new().refuses(&ratios, &[], &["--missing '#DIV/0!' --missing '#REF!'"]);
}
