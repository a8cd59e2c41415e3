//! `check` and `advise`.

use crate::Place;

const QUERY: &str = "SELECT * FROM orders WHERE customer = 1007 ORDER BY time DESC LIMIT 10";

fn with_orders() -> Place {
    let place = Place::new();
    let orders = place.ok(&["demo", "--data", "orders"]).out;
    place.write("orders.csv", orders.lines().take(4000).collect::<Vec<_>>().join("\n"));
    place
}

#[test]
fn errors_fail_a_check_and_warnings_fail_a_strict_one() {
    let place = with_orders();
    let check = |key: &str, flags: &[&str]| {
        place.write("d.toml", format!("table = 'orders'\nkey = '{key}'\nttl = '10d'\nfields = {{ time = 'datetime', item = 'text' }}"));
        let outcome =
            place.run(&[&["check", "d.toml", "orders.csv", "--format", "jsonl"], flags].concat());
        (outcome.status.unwrap(), outcome.out)
    };
    let (status, out) = check("time, unique()", &[]);
    assert!(status == 0 && out.contains(r#"{"rule":"hot-spot","level":"warning""#), "{out}");
    assert_eq!(check("time, unique()", &["--strict"]).0, 1);
    assert_eq!(check("unique()", &["--strict"]).0, 0);
    for (key, rule) in
        [("item", "not-unique"), ("cycle(11, day(time)), unique()", "cycle-too-short")]
    {
        let (status, out) = check(key, &[]);
        assert!(
            status == 1 && out.starts_with(&format!(r#"{{"rule":"{rule}","level":"error""#)),
            "{out}"
        );
    }
}

#[test]
fn advice_loads_as_it_is_and_never_overwrites_its_input() {
    let place = with_orders();
    let out = place
        .ok(&["advise", "orders.csv", "--query", QUERY, "--servers", "4", "--out", "d.toml"])
        .out;
    assert!(
        out.contains("in the order of `time`")
            && out.contains("Time first: time")
            && out.contains('█'),
        "{out}"
    );
    place.ok(&["load", "orders.csv", "--design", "d.toml"]);
    assert_eq!(place.csv("SELECT count(*) AS n FROM orders"), "n\n3999\n");
    place.ok(&["check", "--table", "orders", "--servers", "4", "--strict"]);
    assert_eq!(
        place.run(&["advise", "orders.csv", "--query", QUERY, "--out", "./orders.csv"]).status,
        Some(2)
    );
}
