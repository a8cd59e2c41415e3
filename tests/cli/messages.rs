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
    let (place, wrong) = (Place::new(), PEOPLE.replace("salt(4), id", "salt(4), idd"));
    for text in [
        wrong.clone(),
        format!("\u{FEFF}{}", wrong.replace('\n', "\r\n")),
        wrong.replace('\n', "\r"),
    ] {
        let message = place.write("d.toml", text).fails(
            1,
            &["apply", "d.toml"],
            &["d.toml:3:", "did you mean `id`?"],
        );
        assert_eq!(underlined(&message), "idd", "{message}");
    }
}

#[test]
fn a_wrong_query_is_underlined() {
    let place = Place::with_people();
    let message =
        place.fails(1, &["query", "SELECT id,\n\tnmae FROM people"], &["did you mean `name`?"]);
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
