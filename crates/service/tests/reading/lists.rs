//! Conditions that are too large for a range for each value still get the right answer.

use crate::Fixture;

const RECORDS: u64 = 6000;

/// The fields `a`, `b` and `c`.
fn record(n: u64) -> [u64; 3] {
    [n * 7919 % 60_000, n % 601, n % 499]
}

#[test]
fn large_conditions_find_every_record() {
    let list = |step, end| Vec::from_iter((0..end).step_by(step).map(|n| n.to_string())).join(",");
    let thirds = list(3, 60_000);
    let evens = list(2, 1000);
    let pairs = Vec::from_iter((0..600).map(|n| format!("(b = {n} AND c = {n})"))).join(" OR ");
    type Test = fn([u64; 3]) -> bool;
    let filters: [(String, Test); 5] = [
        (format!("a IN ({thirds})"), |[a, ..]| a % 3 == 0),
        (format!("a NOT IN ({thirds}) AND a > 99"), |[a, ..]| a % 3 != 0 && a > 99),
        (format!("b IN ({evens}) AND c IN ({evens})"), |[_, b, c]| b % 2 == 0 && c % 2 == 0),
        (format!("a IN ({thirds}) AND b IN ({evens})"), |[a, b, _]| a % 3 == 0 && b % 2 == 0),
        (format!("a IN ({thirds}) AND ({pairs})"), |[a, b, c]| a % 3 == 0 && b == c),
    ];
    for (key, settings) in [
        ("bucket(500, a, day(time)), a, desc(minute(time)), b", ""),
        ("salt(16), reverse(a), b, unique()", ""),
        ("b, desc(c), a, time", "table_per = 'day(time)'"),
        ("b | a", ""),
    ] {
        let fields =
            "a = 'digits(5)', b = 'int', c = 'int', time = { type = 'datetime', format = 'unix' }";
        let line = |n| {
            let [a, b, c] = record(n);
            format!("{a:05},{b},{c},{}", 1_514_764_800 + n * 200)
        };
        let table = Fixture::new(key, fields, settings, (0..RECORDS).map(line));
        for (place, (filter, passes)) in filters.iter().enumerate() {
            let mut expected = Vec::from_iter((0..RECORDS).map(record).filter(|it| passes(*it)));
            expected.sort_unstable();
            let expected = Vec::from_iter(expected.iter().map(|[a, ..]| format!("{a:05}")));
            let found = table.rows(&format!("SELECT a FROM t WHERE {filter} ORDER BY a"));
            assert!(found == expected, "{key}: condition {place}");
        }
    }
}
