//! Runs one command on a store.

use rowhouse_model::*;

use crate::words;
use crate::words::bytes;

/// Timestamps from here on come from a clock, and differ from run to run.
const CLOCK_TIMES: Timestamp = 1_000_000_000_000;

/// Returns the lines that the command prints.
pub(crate) fn run(store: &dyn Store, line: &str) -> Result<Vec<String>> {
    // A tombstone hides puts of its own millisecond, so each command gets another.
    std::thread::sleep(std::time::Duration::from_millis(2));
    let (words, filter) = words::split(line.split(" ; ").next().unwrap_or(line))?;
    let show =
        |bytes: &[u8]| if bytes.is_empty() { "-".to_owned() } else { Escaped(bytes).to_string() };
    let one_line = |words: Vec<String>| vec![words.join(" ")];
    Ok(match words[..] {
        ["if" | "put" | "increment" | "append" | "delete" | "delete-version", ..] => {
            write(store, line)?
        }
        ["scan", table, ref rest @ ..] => {
            print(&store.scan_all(&table.parse()?, words::scan(rest, filter))?)
        }
        ["get", table, row, ref rest @ ..] => print(
            store
                .get(&table.parse()?, &bytes(row), &words::scan(rest, filter).selection)?
                .as_slice(),
        ),
        ["exists", table, row, ref rest @ ..] => {
            vec![
                store
                    .exists(&table.parse()?, &bytes(row), &words::scan(rest, filter).selection)?
                    .to_string(),
            ]
        }
        ["regions", table] => one_line(
            store
                .regions(&table.parse()?)?
                .iter()
                .map(|region| show(&region.range.start))
                .collect(),
        ),
        ["families", table] => one_line(
            store
                .table(&table.parse()?)?
                .descriptor
                .families()
                .iter()
                .map(|family| show(&family.name))
                .collect(),
        ),
        ["attribute", table, family, name] => {
            let descriptor = store.table(&table.parse()?)?.descriptor;
            vec![show(
                descriptor
                    .family(family)
                    .and_then(|family| family.attributes.get(name))
                    .unwrap_or_default(),
            )]
        }
        _ => administer(store, &words).map(|()| Vec::new())?,
    })
}

fn administer(store: &dyn Store, words: &[&str]) -> Result<()> {
    match *words {
        ["create", table, ref rest @ ..] => words::descriptor(table, rest)
            .and_then(|(descriptor, splits)| store.create_table(&descriptor, &splits)),
        ["alter", table, ref rest @ ..] => store.alter_table(&words::descriptor(table, rest)?.0),
        ["disable", table] => store.disable_table(&table.parse()?),
        ["enable", table] => store.enable_table(&table.parse()?),
        ["drop", table] => store.drop_table(&table.parse()?),
        ["truncate", table, ref rest @ ..] => {
            store.truncate_table(&table.parse()?, rest == ["keep"])
        }
        ["flush", table] => store.flush(&table.parse()?, None),
        ["major", table] => store.compact(&table.parse()?, None, Compaction::Major),
        ["split", table, row] => store.split_at(&table.parse()?, &bytes(row)),
        ["merge", table, a, b] => store.merge_regions(&table.parse()?, &[&bytes(a), &bytes(b)]),
        ["namespace", "create", name] => store.create_namespace(&Namespace::new(name)?),
        ["namespace", "drop", name] => store.drop_namespace(name),
        ["snapshot", name, table] => store.snapshot(name, &table.parse()?, None),
        ["clone", name, table] => store.clone_snapshot(name, &table.parse()?),
        ["restore", name] => store.restore_snapshot(name),
        ["drop-snapshot", name] => store.drop_snapshot(name),
        _ => panic!("{words:?} is not a command"),
    }
}

fn write(store: &dyn Store, line: &str) -> Result<Vec<String>> {
    let mut batch = Batch::default();
    for step in line.split(" ; ") {
        let (words, filter) = words::split(step)?;
        let [verb, table, row, ref rest @ ..] = words[..] else { panic!("{step:?} names no row") };
        batch = match verb {
            "if" => {
                batch.check(&table.parse()?, Condition::new(bytes(row), words::test(rest, filter)))
            }
            _ => batch.mutate(&table.parse()?, words::mutation(verb, row, rest, store.now())),
        };
    }
    let Outcome { applied, rows, .. } = store.write(&batch)?;
    let verdict = batch
        .conditions
        .first()
        .map(|_| if applied { "applied" } else { "not applied" }.to_owned());
    Ok(verdict.into_iter().chain(print(&rows)).collect())
}

fn print(rows: &[Row]) -> Vec<String> {
    let cell = |OwnedCell { family, qualifier, timestamp, kind, value }: &OwnedCell| {
        let time = if *timestamp < CLOCK_TIMES { timestamp.to_string() } else { "now".to_owned() };
        let value = if *kind == CellKind::Put {
            format!("={}", Escaped(value))
        } else {
            format!("!{kind:?}")
        };
        format!(" {}:{}{value}@{time}", Escaped(family), Escaped(qualifier))
    };
    rows.iter()
        .map(|row| {
            format!("{}{}", Escaped(&row.key), row.cells.iter().map(cell).collect::<String>())
        })
        .collect()
}
