//! Files with two readings get the right one, or a message that names the cause.

use std::fs;

use crate::Place;

impl Place {
    /// Writes `t.toml`, a design of the table `t`.
    fn design(&self, key: &str, fields: &str, settings: &str) -> &Self {
        self.write(
            "t.toml",
            format!("table = 't'\nkey = '{key}'\nfields = {{ {fields} }}\n{settings}"),
        )
    }

    fn mend(&self, file: &str, from: &str, to: &str) -> &Self {
        self.write(file, fs::read_to_string(self.path(file)).unwrap().replacen(from, to, 1))
    }
}

#[test]
fn each_file_has_its_own_spelling() {
    let place = Place::new();
    place.write("de", "id;v;d\n1;2,5;13/02/2024\n").write("de2", "id;v;d\n3;7;01/02/2024\n");
    place.write("us", "id,v,d\n2,1.234,02/13/2024\n");
    let summary = place.ok(&["load", "de", "us", "de2", "--key", "id"]).err;
    assert!(summary.contains("(de2 line 2) is read with the day first"), "{summary}");
    let records = "id,v,d\n1,2.5,2024-02-13\n2,1.234,2024-02-13\n3,7.0,2024-02-01\n";
    assert_eq!(place.csv("SELECT * FROM de"), records);
    place.write("open", "id;v;d\n4;1.234;\n");
    place.fails(1, &["load", "de", "open", "--table", "de"], &["open line 2", "--decimal"]);
    place.write("open", "id,v,d\n4,1,01/02/2024\n");
    place.fails(1, &["load", "de", "open", "--table", "de"], &["open line 2", "--date-order"]);
}

#[test]
fn mended_rejects_keep_their_reading() {
    let csv = "id;n;p;d\n1;1;2,5;13/02/2024\n2;x;1,250;01/02/2024\n3;y;1.250;02/01/2024\n";
    for settings in ["", "input = { delimiter = ';', decimal = 'comma', quotes = 'none' }"] {
        let place = Place::new();
        place.design("id", "id = 'int', n = 'int', p = 'float', d = 'date'", settings);
        place.write("f", csv).ok(&["load", "f", "--design", "t.toml", "--rejects", "bad"]);
        place.mend("bad", ",x,", ",2,").mend("bad", ",y,", ",3,");
        place.ok(&["load", "bad", "--table", "t", "--decimal", "comma"]);
        let records = "2,1.25,2024-02-01\n3,1250.0,2024-01-02\n";
        assert_eq!(place.csv("SELECT n, p, d FROM t WHERE id > 1"), format!("n,p,d\n{records}"));
    }
}

#[test]
fn a_rejected_line_that_was_not_mended_is_rejected_again() {
    let place = Place::new();
    place.design("unique()", "id = 'int', v = 'int'", "").write("f", "id,v\n1,5,9\n2,6\n");
    place.ok(&["load", "f", "--design", "t.toml", "--rejects", "bad"]);
    place.fails(1, &["load", "bad", "--table", "t"], &["bad line 2", "only `rejected_text`"]);
    place.mend("bad", "\n,,", "\n1,5,").ok(&["load", "bad", "--table", "t"]);
    assert_eq!(place.csv("SELECT * FROM t ORDER BY id"), "id,v\n1,5\n2,6\n");
}

#[test]
fn a_decimal_comma_is_for_text_alone() {
    let place = Place::new();
    place.write("j", "{\"id\":1,\"v\":1.234}\n{\"id\":2,\"v\":\"2,5\"}\n");
    place.ok(&["load", "j", "--key", "id", "--decimal", "comma"]);
    for file in ["a.parquet", "b.xlsx", "c.jsonl"] {
        place.ok(&["query", "SELECT * FROM j", "--output", file]);
        place.ok(&["load", file, "--key", "id", "--decimal", "comma"]);
        assert_eq!(place.csv(&format!("SELECT v * 2 AS w FROM {}", &file[..1])), "w\n2.468\n5.0\n");
    }
}

#[test]
fn an_export_loads_back_whatever_the_design_expects_of_other_files() {
    let swapped = "a = { type = 'text', from = 'b' }, b = { type = 'text', from = 'a' }";
    let chained = "a = { type = 'text', from = 'b' }, b = { type = 'text', from = 'c' }";
    let day_first = "d = { type = 'date', format = '%Y-%d-%m' }, \
                     e = { type = 'datetime', format = '%Y-%d-%mT%H:%M:%SZ' }";
    let unix = "d = { type = 'date', format = 'unix', zone = '+08:00' }";
    for (fields, input, file) in [
        (swapped, "", "id,a,b\n1,x,y\n"),
        (chained, "", "id,b,c\n1,x,y\n"),
        (day_first, "", "id,d,e\n1,2020-02-01,2020-02-01T03:04:05Z\n"),
        (unix, "", "id,d\n1,57600\n"),
        ("v = 'float'", "decimal = 'comma'", "id;v\n1;1,234\n"),
        ("v = 'text'", "quotes = 'none'", "id\tv\n1\t\"x\"\n"),
        ("a = 'text', b = 'text'", "delimiter = ';', columns = ['id', 'b', 'a']", "1;x;y\n"),
    ] {
        let place = Place::new();
        place.design("id", &format!("id = 'int', {fields}"), &format!("input = {{ {input} }}"));
        place.write("f", file).ok(&["load", "f", "--design", "t.toml"]);
        for out in ["o.csv", "o.tsv", "o.jsonl", "o.parquet", "o.xlsx"] {
            place.ok(&["query", "SELECT * FROM t", "--output", out]);
            let summary = place.ok(&["load", out, "--table", "t"]).err;
            assert!(
                summary.contains("0 added, 0 replaced, 1 unchanged"),
                "{fields} {out}: {summary}"
            );
        }
    }
}

#[test]
fn inference_says_what_it_assumes() {
    let place = Place::new();
    for (table, file, note) in [
        ("a", "id,code\n1,1E5\n2,123\n", "\"1E5\" (f line 2) makes it text"),
        ("b", "id,code\n1,1e5\n2,123\n", "\"1e5\" (f line 2) is read as a number"),
        ("c", "ann,a\nbob,b\n", "if it is a record, name the columns with --columns"),
        ("d", "ann\x01a\nbob\x01b\n", "Loaded 2 records"),
        ("e", "full name\nAnn Lee\n", "--delimiter spaces"),
        (
            "g",
            "id,t\n1,2018-06-12 10:00:00\n2,2018-06-13\n3,soon\n",
            "\"soon\" (f line 4) makes it text",
        ),
    ] {
        let load = ["load", "f", "--key", "unique()", "--table", table];
        let summary = place.write("f", file).ok(&load).err;
        assert!(summary.contains(note), "{summary}");
    }
    let pieces = ["needs `t` to be a datetime", "\"soon\" (f line 4)", "--type"];
    place.fails(1, &["load", "f", "--key", "day(t), id"], &pieces);
    place.fails(1, &["load", "f", "--key", "id, bucket(0, t)"], &["--key:1:", "1 │ id, bucket"]);
    place.ok(&["load", "f", "--key", "slice(t, 0, 10), id"]);
}

#[test]
fn the_last_record_of_a_long_file_counts_for_its_types_as_the_first_does() {
    let clean = String::from_iter((0..150_000).map(|id| format!("{id},7,a,1\n")));
    for (odd, expected) in [
        ("-1,7,a,1", "id int, n int, t text, k int"),
        ("-1,7.25,a,1", "n float"),
        ("-1,007,a,1", "n text"),
        ("-1,7,a,", "k int?"),
        ("-1,\"1,234\",a,1", "n int"),
    ] {
        let outcomes = [format!("{odd}\n{clean}"), format!("{clean}{odd}\n")].map(|records| {
            let place = Place::new();
            let told = place
                .write("t.csv", format!("id,n,t,k\n{records}"))
                .ok(&["load", "t.csv", "--key", "k, id"])
                .err;
            let fields = told.lines().find(|line| line.starts_with("Fields")).unwrap().to_owned();
            (fields, place.csv("SELECT count(*), min(n), max(n) FROM t"))
        });
        assert!(outcomes[0] == outcomes[1] && outcomes[0].0.contains(expected), "{outcomes:?}");
    }
}
