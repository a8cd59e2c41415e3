use rowhouse_formats::{Error, InputExt, Quotes, limits};

use crate::{dump, expecting, input, read, refusal};

const CLEAN: [&str; 3] = ["id|name|score", "1|Ann|2.5", "2|Bob|3"];

#[test]
fn every_shape_gives_the_same_records() {
    for text in [
        "id,name,score\n1,Ann,2.5\n2,Bob,3\n",
        "id,name,score\r\n1,Ann,2.5\r\n2,Bob,3",
        "id,name,score\r1,Ann,2.5\r2,Bob,3\r",
        "id,name,score\r\r\n1,Ann,2.5\n2,Bob,3\r\n\x1A",
        "\u{FEFF}id;name;score\n1;Ann;2.5\n2;Bob;3\n",
        "id\tname\tscore\n1\tAnn\t2.5\n2\tBob\t3\n",
        "id|name|score\n1|Ann|2.5\n2|Bob|3\n",
        "id\x01name\x01score\n1\x01Ann\x012.5\n2\x01Bob\x013\n",
        " id  name  score\n  1  Ann     2.5 \n  2  Bob       3\n",
        "id, name, score\n1, Ann, 2.5\n2, \"Bob\", 3\n",
        "\"id\",\"name\",\"score\"\n\"1\",\"Ann\",\"2.5\"\n\"2\",\"Bob\",\"3\"\n",
        "```csv\nid,name,score\n1,Ann,2.5\n2,Bob,3\n```\n",
        "id，name，score\n1，Ann，2.5\n2，Bob，3\n",
        "sep=;\nid;name;score\n1;Ann;2.5\n2;Bob;3\n",
        "Scores, 2018\n\nid;name;score\n1;Ann;2.5\n2;Bob;3\n",
        "Scores,,\n,,\nid,name,score\n1,Ann,2.5\n,,\n  \n2,Bob,3\n,,\n",
        "Exported,2018-06-12\nBy,Cy\nid,name,score\n1,Ann,2.5\n2,Bob,3\n",
        "id,name,score,\n1,Ann,2.5,\n2,Bob,3,\n",
        "id,name,score\n1,Ann,2.5,\n2,Bob,3,\n",
        "id , name,score \n1,Ann,2.5\n2,Bob,3\n",
        "id,name,score\n1,Ann,2.5\nid,name,score\n2,Bob,3\n",
    ] {
        assert_eq!(read(text), CLEAN, "{text:?}");
        assert_eq!(dump(&expecting(&["id", "name"], text)).unwrap(), CLEAN, "{text:?}");
    }
}

#[test]
fn the_header_settles_the_delimiter() {
    assert_eq!(read("a;b\n1,5;2,5\n3,5;4,5\n"), ["a|b", "1,5|2,5", "3,5|4,5"]);
    assert_eq!(read("a,b\nx;y;z,1\nu;v;w,2\n"), ["a|b", "x;y;z|1", "u;v;w|2"]);
    assert_eq!(read("town\nNew York\nUlm\n"), ["town", "New York", "Ulm"]);
    let one_column = expecting(&["tags"], "tags\na;b\nc;d\ne;f\n");
    assert_eq!(dump(&one_column).unwrap(), ["tags", "a;b", "c;d", "e;f"]);
}

#[test]
fn text_is_never_trimmed() {
    assert_eq!(read("a,b\n x , y\n"), ["a|b", " x | y"]);
}

#[test]
fn a_record_of_missing_values_is_told_from_an_empty_row() {
    assert_eq!(read("a,b\n1,2\n,\n\"\",\"\"\n\"\",\n"), ["a|b", "1|2", "|"]);
}

#[test]
fn quotes() {
    assert_eq!(read("a,b\n\"x \"\"y\"\"\r\nz\",5\" nail\n"), ["a|b", "x \"y\"\r\nz|5\" nail"]);
    assert_eq!(read("a,b\n\"say \\\"hi\\\"\",1\n"), ["a|b", "say \"hi\"|1"]);
    assert_eq!(read("a,b\n\"C:\\\",1\n"), ["a|b", "C:\\|1"]);
    assert_eq!(read("a\tb\n\"Al\" Lee\t1\n\"open\t2\n"), ["a|b", "\"Al\" Lee|1", "\"open|2"]);
}

#[test]
fn a_malformed_record_names_its_line_and_spares_the_others() {
    let lines = read("a,b\n\"x\ny\",1\n2\n3,4,5\n\"6\"7,8\n9,10\n11,\"open\n12,13\n");
    assert_eq!((&*lines[1], &*lines[5], lines.len()), ("x\ny|1", "9|10", 7));
    assert!(lines[2].starts_with("!f line 4: 1 field where 2 were expected"), "{lines:?}");
    assert!(lines[3].starts_with("!f line 5: 3 fields where 2 were expected"), "{lines:?}");
    assert!(lines[4].starts_with("!f line 6: text follows the closing quote"), "{lines:?}");
    assert!(lines[6].starts_with("!f line 8: the quote at"), "{lines:?}");
}

#[test]
fn an_unquoted_comma_is_not_taken_for_a_trailing_one() {
    let lines = read("id,name,note\n1,Ann,\n2,Bob,x\n3,Lee, Cy,\n");
    assert!(lines[3].starts_with("!f line 4: 4 fields"), "{lines:?}");
}

#[test]
fn files_with_no_header() {
    assert_eq!(read("1,Ann\n2,Bob\n"), ["column1|column2", "1|Ann", "2|Bob"]);
    for text in ["Ann\x01\\N\nBob\x01x\n", "Name,Note\nAnn,\nBob,x\n"] {
        let mut named = input(text);
        named.options_mut().columns = Some(vec!["name".into(), "remark".into()]);
        assert_eq!(dump(&named).unwrap(), ["name|remark", "Ann|", "Bob|x"]);
    }
}

#[test]
fn names_match_loosely_but_never_two_columns() {
    let input = input("Customer ID,a,A,b c,b_c\n1,2,3,4,5\n");
    let reader = input.reader();
    let batch = reader.next_batch().unwrap().unwrap();
    assert_eq!(batch.part().find("customer_id").unwrap(), Some(0));
    assert_eq!(batch.part().find("A").unwrap(), Some(2));
    assert_eq!(batch.part().find("x").unwrap(), None);
    assert!(batch.part().find("bc").unwrap_err().to_string().contains("columns 4 and 5"));
}

#[test]
fn an_unclosed_quote_atop_a_huge_file_is_refused() {
    let text = format!("a,b\n1,2\n3,\"4\n{}", "5,6\n".repeat(limits::RECORD_BYTES / 4 + 10));
    assert!(refusal(text).starts_with("f line 3: the record is longer than 32 MiB, so a quote"));
}

#[test]
fn too_many_columns_are_refused() {
    let header: Vec<_> = (0..=limits::COLUMNS).map(|n| format!("c{n}")).collect();
    assert_eq!(refusal(header.join(",")), "f: it has more than 16384 columns");
}

/// Megabytes of awkward fields, so that batches are cut next to every kind of them.
#[test]
fn batches_are_cut_between_records_and_keep_line_numbers() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut text = String::from("n,a\n");
    let mut expected = Vec::new();
    let mut line = 2;
    for n in 0..150_000 {
        let pieces = ["x", "\"", ",", "\n", "\r\n", "é", " "];
        let value: String = (0..random.usize(..9)).map(|_| pieces[random.usize(..7)]).collect();
        let field = match value.contains([',', '\n']) || value.starts_with('"') {
            true => format!("\"{}\"", value.replace('"', "\"\"")),
            false => value.clone(),
        };
        text += &format!("{n},{field}{}", ["\n", "\r\n", "\r"][random.usize(..3)]);
        let lines = 1 + value.matches('\n').count() as u64;
        expected.push((line, value));
        line += lines;
    }
    let input = input(text);
    let mut workers = vec![Vec::new(); 3];
    let collect = |found: &mut Vec<_>, batch: &rowhouse_formats::Batch| {
        batch.for_each(|record| {
            let record = record?;
            found.push((record.place().number, record.get(1).to_owned()));
            Ok::<_, Error>(())
        })
    };
    input.reader().share_out(&mut workers, collect).unwrap();
    let mut found = workers.concat();
    found.sort();
    assert!(found == expected);
}

#[test]
fn random_bytes_never_panic_or_hang() {
    let mut random = fastrand::Rng::with_seed(11);
    let alphabet = b"\"\",,;\t \n\n\r\\{}[]:a1\x01\xC3\xA9\xFF\0";
    let mut records = 0;
    for _ in 0..5000 {
        let pick = |_| alphabet[random.usize(..alphabet.len())];
        let bytes: Vec<u8> = (0..40).map(pick).collect();
        records += dump(&input(bytes)).map_or(0, |lines| lines.len() - 1);
    }
    assert!(records > 1000);
}

#[test]
fn stray_quotes_never_swallow_records_unasked() {
    let filler = "0\tx\n".repeat(200_000);
    for before in ["", &filler] {
        let mut tsv = input(format!("id\ta\n{before}1\t\"big\n2\tfoo\n3\t5 inch\"\n4\tx\n"));
        let after = |tsv: &_| dump(tsv).unwrap().split_off(1 + before.len() / 4);
        assert!(after(&tsv)[0].contains("quotes join 3 lines that may each be a record"));
        tsv.options_mut().quotes = Some(Quotes::None);
        assert_eq!(after(&tsv), ["1|\"big", "2|foo", "3|5 inch\"", "4|x"]);
        tsv.options_mut().quotes = Some(Quotes::Double);
        assert_eq!(after(&tsv), ["1|big\n2\tfoo\n3\t5 inch", "4|x"]);
    }
    assert_eq!(read("id\ta\n1\t\"two\nlines\"\n"), ["id|a", "1|two\nlines"]);
}

#[test]
fn single_spaces_separate_columns_only_if_one_holds_values() {
    assert_eq!(read("full name\nAnn Lee\nBob Ray\n"), ["full name", "Ann Lee", "Bob Ray"]);
    assert_eq!(read("start time\n2018-06-12 15:02\n"), ["start time", "2018-06-12 15:02"]);
    assert_eq!(read("name age\nAnn 31\n"), ["name|age", "Ann|31"]);
}

#[test]
fn a_hive_file_has_a_header_only_if_something_shows_it() {
    assert_eq!(read("Lee, A\x01a\nRay, B\x01b\n"), ["column1|column2", "Lee, A|a", "Ray, B|b"]);
    assert_eq!(dump(&expecting(&["who"], "who\x01x\nann\x01a\n")).unwrap(), ["who|x", "ann|a"]);
}
