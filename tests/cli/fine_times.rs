//! Times of every precision compare exactly, under every key and to the ends of the calendar.

use crate::Place;

/// In order, as New York's clocks show them.
const TIMES: [&str; 10] = [
    "0001-01-01 00:00:00",
    "1969-12-31 18:59:59.999999999",
    "1969-12-31 19:00:00",
    "2024-05-01 23:59:59.999",
    "2024-05-01 23:59:59.999001",
    "2024-05-01 23:59:59.999999",
    "2024-05-01 23:59:59.999999001",
    "2024-05-02 00:00:00",
    "9999-12-31 23:59:59",
    "9999-12-31 23:59:59.999999999",
];

fn load(settings: &str, field: &str, rows: &str) -> Place {
    let place = Place::new();
    let design = format!("table = 't'\n{settings}\n[fields]\nid = 'int'\nat = {field}");
    place.write("t.toml", design).write("t.csv", format!("id,at\n{rows}"));
    place.ok(&["load", "t.csv", "--design", "t.toml"]);
    place
}

fn ids(place: &Place, condition: &str) -> Vec<usize> {
    let found = place.csv(&format!("SELECT id FROM t WHERE {condition} ORDER BY at"));
    found.lines().skip(1).map(|id| id.parse().unwrap()).collect()
}

#[test]
fn literals_of_any_precision_compare_exactly() {
    for (digits, settings) in [
        (3, "key = 'id'"),
        (6, "key = 'at'"),
        (6, "key = 'day(at), desc(at)'\nlayout = 'text'"),
        (6, "key = 'minute(at) | max_minus(at)'"),
        (9, "key = 'salt(3), desc(at)'"),
        (9, "key = 'at'\nlayout = 'text'\ntable_per = 'year(at)'"),
    ] {
        let fits = |id: &usize| TIMES[*id].len() <= "0001-01-01 00:00:00.".len() + digits;
        let held = || (0..TIMES.len()).filter(fits);
        // Java's `Long.MAX_VALUE - t` overflows before 1970.
        let held = || held().filter(|id| *id >= 2 || !settings.contains("max_minus"));
        let rows: String = held().map(|id| format!("{id},{}\n", TIMES[id])).collect();
        let field = format!("{{ type = 'datetime({digits})', zone = 'America/New_York' }}");
        let place = load(settings, &field, &rows);
        let check = |condition: String, holds: &dyn Fn(&usize) -> bool| {
            let expected: Vec<_> = held().filter(holds).collect();
            assert_eq!(ids(&place, &condition), expected, "{condition} in {digits}, {settings}");
        };
        for (place, time) in TIMES.iter().enumerate() {
            check(format!("at = '{time}'"), &|id| *id == place);
            check(format!("at <= '{time}'"), &|id| *id <= place);
            check(format!("at >= '{time}'"), &|id| *id >= place);
            check(format!("at > '{time}'"), &|id| *id > place);
        }
        check("day(at) = '2024-05-01'".into(), &|id| (3..=6).contains(id));
        check("year(at) = '9999'".into(), &|id| *id >= 8);
        let day = "at BETWEEN '2024-05-01' AND '2024-05-01 23:59:59.999999'";
        check(day.into(), &|id| (3..=5).contains(id));
    }
}

#[test]
fn a_bare_date_is_the_first_instant_of_a_day_with_no_midnight() {
    for date in ["2018-11-04", "4 Nov 2018"] {
        let field = "{ type = 'datetime(6)', zone = 'America/Sao_Paulo' }";
        let place = load("key = 'at'", field, &format!("1,{date}\n"));
        let found = place.csv("SELECT at FROM t WHERE at = '2018-11-04'");
        assert_eq!(found.lines().nth(1), Some("2018-11-04T01:00:00-02:00"));
    }
}

#[test]
fn a_fine_time_expires_its_record() {
    let settings = "key = 'at'\nttl = '1d'\ntime_field = 'at'";
    let rows = "1,2001-01-01 00:00:00.000000001\n2,2200-01-01 00:00:00.000000001\n";
    assert_eq!(ids(&load(settings, "'datetime(9)'", rows), "id > 0"), [2]);
}

#[test]
fn a_number_is_not_compared_with_a_time_or_a_word() {
    let place = load("key = 'id'", "'int'", "1,1714600000\n");
    let query = |condition| format!("SELECT id FROM t WHERE {condition}");
    place.fails(1, &["query", &query("at < '2024-05-02'")], &["2024-05-02", "format = \"unix\""]);
    place.fails(1, &["query", &query("'soon' > at")], &["soon", "declare it as text"]);
    place.fails(1, &["query", &query("at IN (1, '2024-05-02')")], &["cannot be compared"]);
    assert_eq!(ids(&place, "at = '1714600000'"), [1]);
}
