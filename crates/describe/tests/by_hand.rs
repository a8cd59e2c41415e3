//! Tables as programs build them by hand, with code that shares nothing with Rowhouse's codecs.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use md5::{Digest, Md5};
use rowhouse_describe::{Description, describe};
use rowhouse_design::DesignExt;
use rowhouse_engine::{Engine, Options};
use rowhouse_model::{Admin, Batch, FamilyDescriptor, Mutation, Store, TableDescriptor};
use rowhouse_service::Database;
use rowhouse_sql::Statement;
use rowhouse_types::Value;

/// 2023-11-01, a Wednesday in UTC.
const START: i64 = 1_698_796_800_000;
const DAY: i64 = 86_400_000;

/// A value's bytes, and what it is: text, a number, or a time as its milliseconds.
type Made = (Vec<u8>, String);
type Maker = fn(&mut Rng) -> Made;

fn text(text: String) -> Made {
    (text.clone().into_bytes(), text)
}

fn word(random: &mut Rng) -> String {
    (0..random.usize(3..9)).map(|_| random.lowercase()).collect()
}

fn time(random: &mut Rng, step: i64) -> i64 {
    START + random.i64(..28 * DAY).rem_euclid(28 * DAY) / step * step
}

fn calendar(time: i64) -> String {
    let seconds = (time - START) / 1000;
    format!(
        "202311{:02}{:02}{:02}{:02}",
        1 + seconds / 86_400,
        seconds / 3600 % 24,
        seconds / 60 % 60,
        seconds % 60
    )
}

fn of<B: Into<Vec<u8>>>(number: i64, bytes: impl Fn(i64) -> B) -> Made {
    (bytes(number).into(), number.to_string())
}

fn backwards(text: String) -> String {
    text.chars().rev().collect()
}

const TEXTS: [Maker; 7] = [
    |random| text(word(random)),
    |random| text(format!("user{}", random.u32(..5000))),
    |random| text(format!("{}@{}.com", word(random), word(random))),
    |random| of(random.i64(1..90_000), |n| n.to_string()),
    |random| of(random.i64(1..9000), |n| backwards(n.to_string())),
    |random| text(format!("{}{}", word(random), ["é", "中", ""][random.usize(..3)])),
    |random| text(format!("10.0.{}.{}", random.u8(..), random.u8(..))),
];
const FIXED_TEXTS: [Maker; 6] = [
    |random| of(random.i64(..30_000).rem_euclid(30_000), |n| format!("{n:08}")),
    |random| of(random.i64(13_000_000_000..14_000_000_000), |n| n.to_string()),
    |random| of(random.i64(13_000_000_000..14_000_000_000), |n| backwards(n.to_string())),
    |random| of(random.i64(1..30_000), |n| backwards(format!("{n:010}"))),
    |random| text((0..3).map(|_| random.uppercase()).collect()),
    |random| {
        let hex = format!("{:032x}", random.u128(..));
        text([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
    },
];
const TEXT_TIMES: [Maker; 7] = [
    |random| of(time(random, 1), |t| t.to_string()),
    |random| of(time(random, 1000), |t| (t / 1000).to_string()),
    |random| of(time(random, 1), |t| (i64::MAX - t).to_string()),
    |random| of(time(random, 1000), calendar),
    |random| of(time(random, DAY), |t| calendar(t)[..8].to_owned()),
    |random| of(time(random, 3_600_000), |t| calendar(t)[..10].to_owned()),
    |random| of(time(random, DAY), |t| format!("2023-11-{}", &calendar(t)[6..8])),
];
const BINARY: [Maker; 6] = [
    |random| of(random.i64(1..200_000), i64::to_be_bytes),
    |random| of(random.i64(1..50_000), |n| (n as i32).to_be_bytes()),
    |random| of(random.i64(-500..500), |n| (n as i32).to_be_bytes()),
    |random| of(random.i64(1..900), |n| (n as i16).to_be_bytes()),
    |random| of(random.i64(1..3000), |n| n.to_be_bytes()[5..].to_vec()),
    |random| {
        let x = f64::from(random.i32(1..90_000)) / 8.0;
        (x.to_be_bytes().to_vec(), x.to_string())
    },
];
const BINARY_TIMES: [Maker; 3] = [
    |random| of(time(random, 1), i64::to_be_bytes),
    |random| of(time(random, 1), |t| (i64::MAX - t).to_be_bytes()),
    |random| of(time(random, 1000), |t| ((t / 1000) as i32).to_be_bytes()),
];
const CELLS: [Maker; 8] = [
    TEXTS[0],
    TEXTS[3],
    BINARY[0],
    BINARY[2],
    BINARY[5],
    BINARY_TIMES[0],
    TEXT_TIMES[0],
    |random| [(vec![0], "false".into()), (vec![0xFF], "true".into())][random.usize(..2)].clone(),
];

fn hash_code(bytes: &[u8], is_array: bool) -> i32 {
    let step = |hash: i32, next: i32| hash.wrapping_mul(31).wrapping_add(next);
    match is_array {
        true => bytes.iter().map(|&byte| i32::from(byte as i8)).fold(1, step),
        false => String::from_utf8_lossy(bytes).encode_utf16().map(i32::from).fold(0, step),
    }
}

fn md5_hex(bytes: &[u8]) -> String {
    Md5::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

type Salt = fn(&[u8]) -> Vec<u8>;
const TEXT_SALTS: [Salt; 6] = [
    |of| md5_hex(of)[..4].into(),
    |of| md5_hex(of).into(),
    |of| format!("{:02}", hash_code(of, false).unsigned_abs() % 20).into(),
    |of| format!("{:03}", (hash_code(of, false) & i32::MAX) % 100).into(),
    |of| (hash_code(of, false).unsigned_abs() % 16).to_string().into(),
    |of| (crc32fast::hash(of) % 10).to_string().into(),
];
const BINARY_SALTS: [Salt; 3] = [
    |of| Md5::digest(of)[..2].into(),
    |of| Md5::digest(of)[..].into(),
    |of| vec![(hash_code(of, true).unsigned_abs() % 12) as u8],
];

/// How one program builds its rows.
struct Program {
    parts: Vec<Maker>,
    separator: &'static str,
    /// With whether it is of all the parts, or of the first.
    salt: Option<(Salt, bool)>,
    cells: Vec<Maker>,
}

impl Program {
    fn draw(random: &mut Rng) -> Self {
        let style = random.u8(..10);
        let mut one = |among: &[&[Maker]]| *random.choice(among.concat().iter()).unwrap();
        let (parts, separator, salts): (_, _, &[Salt]) = match style {
            0..5 => (
                vec![
                    one(&[&TEXTS, &FIXED_TEXTS]),
                    one(&[&TEXT_TIMES]),
                    one(&[&TEXTS, &FIXED_TEXTS]),
                ],
                ["_", "|", "#", ":", "\0"][usize::from(style)],
                &TEXT_SALTS,
            ),
            5 => (
                vec![one(&[&FIXED_TEXTS]), one(&[&TEXT_TIMES[..4]]), one(&[&TEXTS[..2]])],
                "",
                &TEXT_SALTS[..4],
            ),
            6 => (
                vec![one(&[&TEXTS[..3]]), one(&[&BINARY_TIMES]), one(&[&BINARY])],
                "",
                &BINARY_SALTS,
            ),
            _ => (vec![one(&[&BINARY]), one(&[&BINARY_TIMES]), one(&[&BINARY])], "", &BINARY_SALTS),
        };
        let cells = (0..3).map(|_| one(&[&CELLS])).collect();
        let mut parts = parts;
        if separator.len() == 1 && random.bool() {
            random.shuffle(&mut parts);
        }
        parts.truncate(random.usize(1..=4));
        let salt = random.bool().then(|| (*random.choice(salts).unwrap(), random.bool()));
        Self { parts, separator, salt, cells }
    }

    /// Returns the values of each row, by its key.
    fn fill(
        &self,
        engine: &Engine,
        rows: usize,
        random: &mut Rng,
    ) -> BTreeMap<Vec<u8>, Vec<String>> {
        let table =
            TableDescriptor::new("t".parse().unwrap()).with_family(FamilyDescriptor::new("cf"));
        engine.create_table(&table, &[]).unwrap();
        let mut expected = BTreeMap::new();
        for _ in 0..rows {
            let (mut parts, mut values): (Vec<_>, Vec<_>) =
                self.parts.iter().map(|make| make(random)).unzip();
            let separator = self.separator.as_bytes();
            if let Some((salt, is_of_all)) = self.salt {
                parts.insert(
                    0,
                    salt(&if is_of_all { parts.join(separator) } else { parts[0].clone() }),
                );
            }
            let mut put = Mutation::new(parts.join(separator));
            for (at, (bytes, value)) in self.cells.iter().map(|make| make(random)).enumerate() {
                put = put.put("cf", format!("c{at}"), bytes);
                values.push(value);
            }
            expected.insert(put.row.to_vec(), values);
            engine.write(&Batch::default().mutate(&table.name, put)).unwrap();
        }
        expected
    }
}

fn answers(db: &Database, found: &Description, sql: &str) -> (Vec<Vec<String>>, u64) {
    let plain = |value: &Value<'_>| match value {
        Value::Date(days) => (i64::from(*days) * DAY).to_string(),
        Value::DateTime(n) | Value::Int(n) => n.to_string(),
        Value::Float(x) => x.to_string(),
        Value::Bool(flag) => flag.to_string(),
        Value::Text(text) => text.to_string(),
        other => format!("{other:?}"),
    };
    let mut rows = Vec::new();
    let query =
        rowhouse_sql::prepare(db.as_ref(), &Statement::parse(sql).unwrap(), Some(&found.design))
            .unwrap();
    let stats = query.run(|row| {
        rows.push(row.iter().map(plain).collect());
        std::ops::ControlFlow::Continue(())
    });
    (rows, stats.unwrap().rows_read)
}

fn described(
    program: &Program,
    rows: usize,
    random: &mut Rng,
) -> (Database, Description, Vec<Vec<String>>) {
    let engine = Engine::in_memory(Options::default()).unwrap();
    let expected = program.fill(&engine, rows, random).into_values().collect();
    let db = Database::new(Arc::new(engine));
    let found = describe(db.as_ref(), "t").unwrap();
    (db, found, expected)
}

/// A table is recovered if a query gives just the program's values. Any other must still be read whole.
#[test]
fn nine_tables_in_ten_are_recovered() {
    let seeds = std::env::var("ROWHOUSE_TABLES").map_or(120, |count| count.parse().unwrap());
    let mut missed = Vec::new();
    for seed in 0..seeds {
        let mut random = Rng::with_seed(seed);
        let program = Program::draw(&mut random);
        let (db, found, expected) = described(&program, 300, &mut random);
        let (rows, _) = answers(&db, &found, "SELECT * FROM t");
        assert_eq!(rows.len(), expected.len(), "{found}");
        if rows != expected {
            missed.push(format!(
                "{seed}: {} gives {:?} for {:?}",
                found.design.main().key_text(),
                rows[0],
                expected[0]
            ));
        }
    }
    println!("{}", missed.join("\n"));
    assert!(10 * missed.len() <= seeds as usize, "{} are missed", missed.len());
}

#[test]
fn a_large_table_is_sampled_from_all_over_and_conditions_narrow_its_scans() {
    let metric: Maker = |random| of(random.i64(1..4), |n| n.to_be_bytes()[5..].to_vec());
    let program = Program {
        parts: vec![metric, BINARY_TIMES[2], BINARY[4]],
        separator: "",
        salt: None,
        cells: vec![BINARY[0]],
    };
    let (db, found, expected) = described(&program, 40_000, &mut Rng::with_seed(1));
    assert_eq!(
        found.design.main().key_text(),
        "uint(3, part1), uint(4, unix(time)), uint(3, part2)"
    );
    assert!(!found.is_whole && found.doubts.is_empty());
    let sql = "SELECT * FROM t WHERE part1 = 2 AND time > '2023-11-03 00:00:00.5' AND time <= '2023-11-04' ORDER BY time";
    let is_asked = |row: &Vec<String>| {
        row[0] == "2"
            && (START + 2 * DAY + 501..=START + 3 * DAY).contains(&row[1].parse().unwrap())
    };
    let expected = Vec::from_iter(expected.into_iter().filter(is_asked));
    let (rows, read) = answers(&db, &found, sql);
    assert!(rows == expected && read <= rows.len() as u64 + 1 && read > 100, "{read}");
}

#[test]
fn what_no_function_gives_stays_bytes_and_is_named() {
    let unknown: Salt = |of| md5_hex(&[b"secret", of].concat())[..6].into();
    let program = Program {
        parts: vec![TEXTS[0], TEXT_TIMES[0]],
        separator: "|",
        salt: Some((unknown, false)),
        cells: vec![|random| (random.u128(..).to_be_bytes().to_vec(), String::new())],
    };
    let (_, found, _) = described(&program, 300, &mut Rng::with_seed(1));
    let types = Vec::from_iter(found.design.fields().iter().map(|field| field.ty().to_string()));
    assert_eq!(types, ["bytes", "text", "datetime", "bytes"]);
    assert_eq!(found.to_string().matches("# Not explained").count(), 2, "{found}");
}

type Numbered = fn(u32) -> Vec<u8>;

/// The description of 500 rows, each with a key and one cell.
fn of_rows(row: impl Fn(u32) -> (Vec<u8>, Vec<u8>)) -> Description {
    let engine = Engine::in_memory(Options::default()).unwrap();
    let table = TableDescriptor::new("t".parse().unwrap()).with_family(FamilyDescriptor::new("f"));
    engine.create_table(&table, &[]).unwrap();
    for (key, value) in (0..500).map(row) {
        engine.mutate(&table.name, Mutation::new(key).put("f", "v", value)).unwrap();
    }
    describe(Database::new(Arc::new(engine)).as_ref(), "t").unwrap()
}

#[test]
fn cells_that_only_look_like_numbers_are_not_taken_for_them() {
    let cases: [(Numbered, &str); 7] = [
        (|n| format!("1.{}", n % 12).into(), "text"),
        (|n| if n == 0 { "0.5".into() } else { format!("1000000000000001{n:03}").into() }, "text"),
        (|n| format!("{}", f64::from(n) / 4.0).into(), "float"),
        (
            |n| [&[0, 0, 0, 3][..], &Rng::with_seed(n.into()).u128(..).to_be_bytes()].concat(),
            "bytes",
        ),
        (|n| format!("\0\0\0\x03a{:02}", n % 100).into(), "bytes"),
        (|n| [&[0, 0, 0, 3][..], &u64::from(n).to_be_bytes()].concat(), "bytes"),
        (|n| (1_000_000_000 + n).to_be_bytes().into(), "int32"),
    ];
    for (value, ty) in cases {
        let found = of_rows(|n| (format!("k{n}").into(), value(n)));
        assert_eq!(found.design.field("v").unwrap().ty().to_string(), ty, "{found}");
    }
}

#[test]
fn keys_are_cut_where_their_program_joined_them_and_doubts_are_named() {
    let cases: [(Numbered, &str); 6] = [
        (
            |n| format!("u{}::{}::{n}", n % 13, ["click", "view"][n as usize % 2]).into(),
            "separator = \"::\"",
        ),
        (|n| format!("{} {}", 1000 + n, 5000 + 7 * n).into(), "# Proved"),
        (
            |n| format!("d{}|2023-11-14T{:02}:{:02}:00Z", n % 13, n / 60, n % 60).into(),
            "time = \"datetime\"",
        ),
        (|n| [&[(n % 10) as u8][..], &u64::from(n).to_be_bytes()].concat(), "mod(10, part1)"),
        (
            |n| [&[(n % 10) as u8][..], &u64::from(n).to_be_bytes()].concat(),
            "java_bucket(10, part1) gives the same",
        ),
        (
            |n| if n == 7 { "test".into() } else { format!("u{}#{n}", n % 13).into() },
            "1 of the keys, such as \"test\"",
        ),
    ];
    for (key, expected) in cases {
        let found = of_rows(|n| (key(n), "x".into())).to_string();
        assert!(found.contains(expected) && !found.contains("OrderedBytes"), "{found}");
    }
}
