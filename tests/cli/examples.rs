use crate::Place;

pub(crate) fn file(example: &str, name: &str) -> String {
    format!("{}/examples/{example}/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// The number after `name=` in a line of statistics.
fn figure(stats: &str, name: &str) -> u64 {
    stats
        .split(' ')
        .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
        .unwrap()
}

#[test]
fn every_example_loads_and_its_queries_read_a_small_part() {
    for example in ["calls", "cdn", "ranking", "orders", "sensors"] {
        let place = Place::new();
        let data = place.ok(&["demo", "--data", example]).out;
        let loaded = place.pipe(&data, &["load", "-", "--design", &file(example, "design.toml")]);
        assert_eq!(loaded.status, Some(0), "{loaded:?}");
        let records = data.lines().count() as u64 - 1;
        assert_eq!(
            place.csv(&format!("SELECT count(*) AS n FROM {example}")),
            format!("n\n{records}\n")
        );
        let stats = place.ok(&["query", "--stats", "--file", &file(example, "queries.sql")]).err;
        assert!(stats.lines().count() >= 2, "{example}: {stats}");
        for line in stats.lines() {
            assert!(
                figure(line, "rows_returned") > 0 && figure(line, "rows_read") < records / 10,
                "{example}: {line}"
            );
        }
    }
}

#[test]
fn the_demo_shows_the_hot_spot_and_its_cure() {
    let place = Place::new();
    let out = place.ok(&["demo"]).out;
    let (naive, designed) = out.split_once("A designed key").unwrap();
    assert!(naive.contains("100% █") && !designed.contains("100%"), "{out}");
    assert!(
        designed.contains("Read calls: 1 range") && designed.contains("calls__by_callee"),
        "{out}"
    );
    assert_eq!(place.path("").read_dir().unwrap().count(), 0);
}
