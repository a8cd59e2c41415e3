//! Holds the emitted Java and Python to Rowhouse's own keys, cells and ranges.
//!
//! A driver reads one request a line, and prints one answer a line:
//!
//! ```text
//! put DESIGN COPY NUMBER VALUE…   the table, the row, the cells, and the values read back from them
//! scan DESIGN VALUE…              the ranges for the fields whose value is not `?`
//! ```

mod designs;
mod records;

use rowhouse_design::DesignExpiry;
use rowhouse_design::DesignExt;
use std::fs;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use fastrand::Rng;
use records::{equality, hex, random_value, word};
use rowhouse::{Database, Design, Statement, Value};
use rowhouse_design::parts::Term;
use rowhouse_design::{KeyOrder, RecordKey, Unique, emit};

const RECORDS_A_DESIGN: usize = 200;
const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/interop/emitted");

struct Case {
    request: String,
    answer: String,
}

fn words(values: &[Value<'_>], shown: impl Fn(usize) -> bool, otherwise: &str) -> String {
    let each = values
        .iter()
        .enumerate()
        .map(|(at, v)| if shown(at) { word(v) } else { otherwise.to_owned() });
    each.collect::<Vec<_>>().join(" ")
}

fn put(design: &Design, order: &KeyOrder, values: &[Value<'_>], number: u32) -> String {
    let unique = Unique { number, ..design.unique(values, &mut Vec::new()) };
    let mut key = RecordKey::default();
    if order.encode_key(values, unique, &mut key).is_err() {
        return "refused".to_owned();
    }
    let per = design.table_per();
    let table =
        per.map_or(order.table().clone(), |per| per.table(order, per.period_of(values).unwrap()));
    let mut answer = format!("{table} {}", hex(&key.row));
    for column in order.columns() {
        let mut value = Vec::new();
        if column.encode(values, &mut value).unwrap() {
            let qualifier = hex(&key.column) + &hex(column.qualifier());
            answer += &format!(" {}:{qualifier}={}", hex(column.family()), hex(&value));
        }
    }
    format!("{answer} {}", words(values, |field| order.holds(field), "-"))
}

/// The planner's ranges when the fields of the key's first parts are given.
fn scan(db: &Database, design: &Design, values: &[Value<'_>], known: &[usize]) -> String {
    let conditions: Vec<_> =
        known.iter().map(|&at| equality(&design.fields()[at], &values[at])).collect();
    let statement =
        Statement::parse(&format!("SELECT * FROM t WHERE {}", conditions.join(" AND "))).unwrap();
    let ranges = db.query(&statement).unwrap().explain().unwrap().ranges;
    ranges
        .iter()
        .map(|(_, range)| format!("{}..{}", hex(&range.start), hex(&range.stop)))
        .collect::<Vec<_>>()
        .join(" ")
}

/// Fields that give some first parts of the row key, and no part after them. Past such a prefix
/// the planner would seek, and in front of it skip, which the emitted code leaves to its caller.
fn leading_fields(design: &Design, random: &mut Rng) -> Option<Vec<usize>> {
    let parts = design.main().row_key().segments();
    let (lead, rest) = parts.split_at(random.usize(1..=parts.len()));
    let mut known: Vec<_> = lead.iter().flat_map(|part| part.term.fields()).collect();
    known.sort_unstable();
    known.dedup();
    let touches = |term: &Term| term.fields().any(|field| known.contains(&field));
    let is_open = |term: &Term| matches!(term, Term::Unique { .. });
    let fits = !known.is_empty()
        && !rest.iter().any(|part| touches(&part.term))
        && !lead.iter().any(|part| is_open(&part.term));
    fits.then_some(known)
}

fn cases(index: usize, design: &Design) -> Vec<Case> {
    let random = &mut Rng::with_seed(index as u64);
    let db = rowhouse::in_memory().unwrap();
    let mut cases = Vec::new();
    db.apply(design).unwrap();
    let is_plain = design.copies().is_empty() && design.ttl_ms().is_none();
    for _ in 0..RECORDS_A_DESIGN {
        let values: Vec<_> =
            design.fields().iter().map(|field| random_value(field, random)).collect();
        let number = random.u32(..3);
        for order in design.orders() {
            let request = format!(
                "put {index} {} {number} {}",
                order.name().unwrap_or("-"),
                words(&values, |_| true, "")
            );
            cases.push(Case { request, answer: put(design, order, &values, number) });
        }
        let is_stored = cases.last().is_some_and(|case| case.answer != "refused");
        if let Some(known) = leading_fields(design, random).filter(|_| is_plain && is_stored) {
            let request = format!("scan {index} {}", words(&values, |at| known.contains(&at), "?"));
            cases.push(Case { request, answer: scan(&db, design, &values, &known) });
        }
    }
    let stored =
        cases.iter().filter(|case| case.request.starts_with("put") && case.answer != "refused");
    assert!(stored.count() > RECORDS_A_DESIGN / 4, "{}", design.main().key_text());
    cases
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Returns the first wrong answer for each design and kind of request.
fn check(driver: &mut Command, folder: &Path, cases: &[Case]) -> Vec<String> {
    let answers =
        run(driver.current_dir(folder).stdin(File::open(folder.join("requests")).unwrap()));
    assert_eq!(answers.lines().count(), cases.len());
    let mut wrong = std::collections::BTreeMap::new();
    for (case, answer) in
        cases.iter().zip(answers.lines()).filter(|(case, answer)| case.answer != *answer)
    {
        let kind: Vec<_> = case.request.split(' ').take(2).collect();
        let name = driver.get_program().display();
        wrong.entry(kind).or_insert_with(|| {
            format!("{}\n  {name}: {answer}\n  Rowhouse: {}", case.request, case.answer)
        });
    }
    wrong.into_values().collect()
}

#[test]
fn emitted_sources_agree_with_rowhouse() {
    let folder =
        PathBuf::from(std::env::var_os("EMITTED_FOLDER").expect("run interop/emitted/run"));
    fs::create_dir_all(&folder).unwrap();
    let mut all = Vec::new();
    let mut javac = Command::new("javac");
    javac
        .args(["--release", "8", "-Xlint:all,-options", "-Werror", "-d", "."])
        .arg(format!("{HERE}/Driver.java"));
    for (index, design) in designs::all().iter().enumerate() {
        let class = format!("Design{index}");
        fs::write(folder.join(format!("{class}.java")), emit::java(design, &class).unwrap())
            .unwrap();
        fs::write(folder.join(format!("design{index}.py")), emit::python(design).unwrap()).unwrap();
        javac.arg(format!("{class}.java"));
        all.extend(cases(index, design));
    }
    fs::write(
        folder.join("requests"),
        all.iter().map(|case| format!("{}\n", case.request)).collect::<String>(),
    )
    .unwrap();
    run(javac.current_dir(&folder));
    let mut wrong = check(Command::new("java").args(["-cp", ".", "Driver"]), &folder, &all);
    wrong.extend(check(
        Command::new("python3").arg(format!("{HERE}/driver.py")).env("PYTHONPATH", &folder),
        &folder,
        &all,
    ));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(all.iter().filter(|case| case.request.starts_with("scan")).count() > 1000);
}
