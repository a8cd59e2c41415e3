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

#[test]
fn advice_for_a_table_with_no_design_can_be_tried_and_keeps_its_cells() {
    let place = Place::new();
    let put = |n: u64| {
        let (key, time) = (format!("{}_u{}", 1_700_000_000_000 + 1000 * n, n % 31), 1000 * n + 1);
        let cells = [("js", format!("{}", n as f64 / 2.0)), ("java", r"\x3F\xC0\x00\x00".into())];
        String::from_iter(
            cells.map(|(name, value)| {
                format!("put 't', '{key}', 'f:{name}', \"{value}\", {time}\n")
            }),
        )
    };
    place.write("fill", format!("create 't', 'f'\n{}", String::from_iter((0..600).map(put))));
    place.write("scan", "scan 't'").ok(&["shell", "fill"]);
    let cells = || {
        let rows = place.ok(&["shell", "scan"]).out;
        let mut cells = Vec::from_iter(
            rows.lines().filter_map(|it| Some(it.split_once("column=f:j")?.1.to_owned())),
        );
        cells.sort();
        cells
    };
    let before = cells();
    let query = "SELECT * FROM t WHERE part1 = 'u7' ORDER BY time DESC LIMIT 5";
    let advice = place.ok(&["advise", "--table", "t", "--query", query, "--out", "t.toml"]).out;
    assert!(advice.ends_with("To apply it: rowhouse rekey t.toml --yes\n"), "{advice}");

    let renamed = std::fs::read_to_string(place.path("t.toml")).unwrap().replace("part1", "who");
    place.write("renamed.toml", renamed).fails(
        1,
        &["rekey", "renamed.toml", "--yes"],
        &["--rename part1=who"],
    );
    place.fails(1, &["rekey", "t.toml"], &["--dry-run", "--yes"]);
    assert!(place.ok(&["rekey", "t.toml", "--dry-run"]).err.contains("Nothing was changed"));
    assert!(place.ok(&["describe", "t"]).out.starts_with("# Proved"));

    place.ok(&["rekey", "t.toml", "--yes"]);
    assert!(before.len() == 1200 && cells() == before);
}
