use crate::{PEOPLE, Place};

/// The text that a message underlines.
fn underlined(message: &str) -> String {
    let lines: Vec<_> = message.lines().collect();
    let marks = lines.iter().position(|line| line.contains('·')).unwrap();
    lines[marks - 1]
        .chars()
        .zip(lines[marks].chars())
        .filter(|(_, mark)| *mark == '─')
        .map(|(c, _)| c)
        .collect()
}

#[test]
fn a_wrong_design_is_underlined_however_it_was_saved() {
    let place = Place::new();
    let wrong = PEOPLE.replace("salt(4), id", "salt(4), idd");
    for text in [
        wrong.clone(),
        format!("\u{FEFF}{}", wrong.replace('\n', "\r\n")),
        wrong.replace('\n', "\r"),
    ] {
        let message = place.write("d.toml", text).fails(
            1,
            &["apply", "d.toml"],
            &["d.toml:3:", "3 │ key = \"salt(4), idd\"\n", "did you mean `id`?"],
        );
        assert_eq!(underlined(&message), "idd", "{message}");
    }
}

#[test]
fn a_wrong_query_is_underlined() {
    let place = Place::with_people();
    let message = place.fails(
        1,
        &["query", "SELECT id,\n\tnmae FROM people"],
        &["nmae FROM people", "did you mean `name`?"],
    );
    assert_eq!(underlined(&message), "nmae", "{message}");
    place.fails(1, &["query", "SELECT * FROM peple"], &["did you mean `people`?"]);
    place.fails(1, &["query", " "], &[]);
}

#[test]
fn wrong_usage_exits_with_two() {
    let place = Place::with_people();
    place.fails(2, &["load", "people.csv"], &["--design"]);
    place.fails(2, &["load", "people.csv", "--design", "people.toml", "--key", "id"], &[]);
    place.fails(2, &["load", "-", "--key", "id"], &["--table"]);
    place.fails(2, &["query", "SELECT * FROM people", "--format", "yaml"], &["jsonl"]);
    place.fails(2, &["emit", "people.toml", "--as", "python", "--class", "A"], &["java"]);
}

#[test]
fn a_missing_or_empty_file_is_named() {
    let place = Place::with_people();
    place.fails(1, &["load", "nowhere.csv", "--table", "people"], &["cannot read nowhere.csv"]);
    place.write("empty.csv", "").fails(
        1,
        &["load", "empty.csv", "--table", "people"],
        &["empty.csv: the file is empty"],
    );
    place.fails(1, &["apply", "nowhere.toml"], &["cannot read nowhere.toml"]);
}

#[test]
fn a_key_that_the_file_does_not_fit_is_blamed_on_the_cause() {
    let place = Place::new();
    for (content, pieces) in [
        ("idd,v\n1,a\n", ["f has no column \"id\"", "\"idd\""]),
        ("1,a\n2,b\n", ["no header", "--columns"]),
        ("id,v,v\n1,a,b\n", ["columns 2 and 3", "--columns"]),
        ("{\"data\":[{\"id\":1}]}", ["\"data\"", "inside one object"]),
        ("[[1,2]]", ["f record 1", "not a JSON object"]),
    ] {
        place.write("f", content).fails(1, &["load", "f", "--key", "id"], &pieces);
    }
}

#[test]
fn a_newcomers_slips_are_answered_with_what_was_meant() {
    let place = Place::with_people();
    place.fails(1, &["key", "people.toml", "name=Ann"], &["add id=VALUE"]);
    place.fails(1, &["check", "people"], &["write --table"]);
    place.write("q.sql", "").fails(
        2,
        &["advise", "people.csv", "--query", "q.sql"],
        &["--queries"],
    );
    for (key, help) in
        [("id desc", "write desc(FIELD)"), ("bucket(id, 4), id", "count comes first")]
    {
        place.write("d.toml", PEOPLE.replace("salt(4), id", key));
        let message = place.fails(1, &["check", "d.toml"], &[help]);
        assert!(!message.contains("literal"), "{message}");
    }
}
