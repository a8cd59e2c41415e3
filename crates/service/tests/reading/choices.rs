//! The plan that is chosen, against all that could have been.
//!
//! `ROWHOUSE_SEEDS=17..18` replays one seed, and `0..1000` tries more.

use fastrand::Rng;
use rowhouse_sql::{QueryExt, Statement};

use crate::Fixture;

/// What a plan may read beyond twice the rows of the best.
const TINY_ROWS: u64 = 64;
const FIELDS: &str = "a = 'digits(6)', b = 'digits(6)', c = 'int', n = 'int', \
    time = { type = 'datetime', format = 'unix' }, note = 'text'";
const FIRST_SECOND: u64 = 1_514_764_800;
const DAYS: u64 = 56;

/// Runs every plan, and returns the rows that the chosen one reads.
fn check(table: &Fixture, sql: &str, context: &str) -> u64 {
    let query = table.0.query(&Statement::parse(sql).unwrap()).unwrap();
    let runs = query.run_every_plan().unwrap();
    let read = Vec::from_iter(runs.iter().map(|stats| stats.rows_read));
    let best = read.iter().min().unwrap();
    assert!(read[0] <= 2 * best + TINY_ROWS, "the first of {read:?} was chosen\n{sql}\n{context}");
    // A plan that can stop early counts only so far.
    let agree = runs.iter().all(|run| run.rows_returned == runs[0].rows_returned);
    assert!(agree || sql.contains("LIMIT") || sql.contains("max("), "{sql}\n{context}");
    read[0]
}

/// How the values of `a`, `b` or `c` are spread.
#[derive(Clone, Copy, Debug)]
struct Spread {
    values: u64,
    /// Above 1, low values are the more common.
    skew: i32,
    rises_with_time: bool,
}

impl Spread {
    fn new(rng: &mut Rng) -> Spread {
        Spread {
            values: pick(rng, &[2, 7, 40, 300, 5000]),
            skew: pick(rng, &[1, 1, 2, 5]),
            rises_with_time: rng.u8(..5) == 0,
        }
    }

    fn value(self, rng: &mut Rng, age: f64) -> u64 {
        let place = if self.rises_with_time { age } else { rng.f64() };
        (place.powi(self.skew) * self.values as f64) as u64
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// `n` tells records apart, so every key ends in it.
fn key(rng: &mut Rng) -> String {
    let mut fields = ["a", "b", "c", "time"];
    rng.shuffle(&mut fields);
    let mut parts = Vec::from_iter(fields[..rng.usize(1..=3)].iter().map(|field| {
        let forms: &[&str] = match *field {
            "time" => &["#", "#", "desc(#)", "day(#)", "desc(hour(#))"],
            "c" => &["#", "desc(#)"],
            _ => &["#", "#", "reverse(#)", "md5(#)"],
        };
        pick(rng, forms).replace('#', field)
    }));
    let hashed = fields[0].replace("time", "day(time)");
    match rng.u8(..8) {
        0 => return format!("{} | n", parts.join(", ")),
        1 | 2 => parts.insert(0, format!("salt({})", pick(rng, &[4, 8, 100]))),
        3 => parts.insert(0, format!("bucket({}, {hashed})", pick(rng, &[8, 100]))),
        _ => {}
    }
    format!("{}, n", parts.join(", "))
}

fn settings(rng: &mut Rng, key_of_table: &str) -> String {
    let has_periods = key_of_table.contains("time") && rng.u8(..4) == 0;
    let periods = if has_periods { "table_per = 'month(time)'\n" } else { "" };
    let copies = (0..rng.usize(1..=3)).map(|copy| {
        let fields = if rng.u8(..4) == 0 { ", fields = []" } else { "" };
        format!("copies.c{copy} = {{ key = '{}'{fields} }}\n", key(rng))
    });
    format!("{periods}{}", copies.collect::<String>())
}

fn comparison(rng: &mut Rng, spreads: [Spread; 3]) -> String {
    let field = rng.usize(..4);
    let Some(spread) = spreads.get(field) else {
        let day = format!("2018-0{}-{:02}", rng.u8(1..=2), rng.u8(1..=25));
        return match rng.u8(..3) {
            0 => format!("day(time) = '{day}'"),
            1 => format!("time BETWEEN '{day} 03:00' AND '{day} 09:00'"),
            _ => format!("time {} '{day}'", pick(rng, &["<", ">="])),
        };
    };
    let name = ["a", "b", "c"][field];
    let literal = |n: u64| if name == "c" { n.to_string() } else { format!("'{n:06}'") };
    let draw = |rng: &mut Rng| {
        let age = rng.f64();
        if rng.bool() { spread.value(rng, age) } else { rng.u64(..spread.values) }
    };
    let value = draw(rng);
    match rng.u8(..8) {
        0..4 => format!("{name} = {}", literal(value)),
        4 => format!("{name} BETWEEN {} AND {}", literal(value), literal(value + rng.u64(..30))),
        5 => format!("{name} {} {}", pick(rng, &["<", ">", "<>"]), literal(value)),
        _ => {
            let list = Vec::from_iter((0..pick(rng, &[2, 5, 90])).map(|_| literal(draw(rng))));
            format!("{name} {} ({})", pick(rng, &["IN", "IN", "IN", "NOT IN"]), list.join(", "))
        }
    }
}

fn query(rng: &mut Rng, spreads: [Spread; 3]) -> String {
    let mut filter = comparison(rng, spreads);
    for _ in 0..rng.u8(..3) {
        let joint = pick(rng, &["AND", "AND", "AND", "OR"]);
        filter = format!("({filter}) {joint} {}", comparison(rng, spreads));
    }
    let field = pick(rng, &["a", "b", "c", "time", "time"]);
    let direction = pick(rng, &["", " DESC"]);
    let limit = pick(rng, &[1, 10, 300]);
    let rest = format!("FROM t WHERE {filter}");
    match rng.u8(..10) {
        0..3 => format!("SELECT * {rest}"),
        3 => format!("SELECT count(*) {rest}"),
        4 => format!("SELECT max({field}) {rest}"),
        5 => format!("SELECT * {rest} LIMIT {limit}"),
        6 => format!("SELECT DISTINCT {field} {rest} ORDER BY {field}{direction} LIMIT {limit}"),
        _ => format!("SELECT * {rest} ORDER BY {field}{direction} LIMIT {limit}"),
    }
}

#[test]
fn the_chosen_plan_reads_at_most_twice_the_rows_of_the_best() {
    for seed in rowhouse_simulator::seeds(0..12) {
        let rng = &mut Rng::with_seed(seed);
        let key = key(rng);
        let settings = settings(rng, &key);
        let spreads = [(); 3].map(|()| Spread::new(rng));
        let records = pick(rng, &[500, 4000, 4000, 12_000, 12_000, 50_000]);
        let line = |n| {
            let [a, b, c] = spreads.map(|spread| spread.value(rng, n as f64 / records as f64));
            let time = FIRST_SECOND + n * DAYS * 86_400 / records;
            format!("{a:06},{b:06},{c},{n},{time},note {n}")
        };
        let table = Fixture::new(&key, FIELDS, &settings, (0..records).map(line));
        let context = format!("key = '{key}'\n{settings}{records} records, {spreads:?}");
        for _ in 0..25 {
            check(&table, &query(rng, spreads), &context);
        }
    }
}

#[test]
fn a_busy_pair_is_read_from_the_table_and_not_by_skipping_through_a_copy() {
    let fields = "sender = 'digits(4)', recipient = 'digits(4)', timestamp = 'int'";
    let line = |n: u64| match n % 80 {
        0 => format!("0136,0137,{n}"),
        _ => format!("{:04},{:04},{n}", n % 131, n % 127),
    };
    let table = Fixture::new(
        "salt(8), reverse(sender), reverse(recipient), unique()",
        fields,
        "copies.by_time = 'salt(8), timestamp, sender, recipient'",
        (0..24_000).map(line),
    );
    assert_eq!(check(&table, "SELECT * FROM t WHERE sender = 136 AND recipient = 137", ""), 300);
}

#[test]
fn plans_too_long_to_try_are_told_apart_by_samples() {
    let fields = "half = 'int', few = 'int', many = 'int', x = 'int', y = 'int'";
    let line = |n: u64| format!("{},{},{n},{},{}", n % 2, n % 7, n / 7 % 9, n / 63 % 9);
    let copies = "copies.dense = 'many, x'\ncopies.sparse = 'few, y, many'";
    let table = Fixture::new("half, many", fields, copies, (0..180_000).map(line));
    assert_eq!(check(&table, "SELECT * FROM t WHERE half = 1 AND x = 3", ""), 90_000);
    let read = check(&table, "SELECT * FROM t WHERE half = 1 AND x = 3 AND y = 3", "");
    assert!(read < 45_000, "{read}");
}
