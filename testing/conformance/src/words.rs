//! The arguments of commands. A script is part of the tests, so a wrong one panics.

use rowhouse_model::filter::CompareOp;
use rowhouse_model::*;

/// A command's words, and its filter, which may hold spaces.
pub(crate) fn split(command: &str) -> Result<(Vec<&str>, Option<Filter>)> {
    let (words, filter) = command
        .split_once(" filter=")
        .map_or((command, None), |(words, filter)| (words, Some(filter)));
    Ok((words.split(' ').collect(), filter.map(|text| Filter::parse(&unescape(text))).transpose()?))
}

pub(crate) fn bytes(word: &str) -> Bytes {
    match word.split_once('*') {
        _ if word == "-" => Bytes::new(),
        Some((letter, count)) => letter.repeat(number(count)).into(),
        None => unescape(word).into(),
    }
}

fn number<T: std::str::FromStr>(word: &str) -> T {
    word.parse().unwrap_or_else(|_| panic!("{word:?} is not a number"))
}

fn column(word: &str) -> (Bytes, Option<Bytes>) {
    word.split_once(':')
        .map_or((bytes(word), None), |(family, qualifier)| (bytes(family), Some(bytes(qualifier))))
}

fn time_range(word: &str) -> TimeRange {
    let (from, to) = word.split_once("..").expect("FROM..TO");
    TimeRange { from: number(from), to: number(to) }
}

pub(crate) fn descriptor(table: &str, words: &[&str]) -> Result<(TableDescriptor, Vec<Bytes>)> {
    let mut descriptor = TableDescriptor::new(table.parse()?);
    let mut splits = Vec::new();
    for word in words {
        if let Some(rows) = word.strip_prefix("splits=") {
            splits = rows.split(',').map(bytes).collect();
            continue;
        }
        let mut family = FamilyDescriptor::new(word.split(',').next().unwrap_or_default());
        family.attributes = word.split(',').filter_map(|setting| setting.split_once('=')).collect();
        descriptor = descriptor.with_family(family);
    }
    Ok((descriptor, splits))
}

pub(crate) fn mutation(verb: &str, row: &str, words: &[&str], now: Timestamp) -> Mutation {
    let mut mutation = Mutation::new(bytes(row));
    for word in if words.is_empty() && verb == "delete" { &[""] } else { words } {
        if let Some(ttl) = word.strip_prefix("ttl=") {
            mutation.ttl_ms = Some(number(ttl));
            continue;
        }
        let (word, time) =
            word.split_once('@').map_or((*word, None), |(word, time)| (word, Some(time)));
        let timestamp = time.map(|time| {
            time.strip_prefix("now-").map_or_else(|| number(time), |ago| now - number::<i64>(ago))
        });
        let (name, value) = word.split_once('=').unwrap_or((word, ""));
        let (family, qualifier) = column(name);
        let op = match (verb, &qualifier) {
            ("put", _) => Op::Put(bytes(value)),
            ("increment", _) => Op::Increment(number(value)),
            ("append", _) => Op::Append(bytes(value)),
            ("delete", None) if family.is_empty() => Op::DeleteRow,
            ("delete", None) => Op::DeleteFamily,
            ("delete", Some(_)) => Op::DeleteColumn,
            ("delete-version", None) => Op::DeleteFamilyVersion,
            ("delete-version", Some(_)) => Op::DeleteVersion,
            _ => panic!("{verb:?} is not a command"),
        };
        mutation.changes.push(Change {
            family,
            qualifier: qualifier.unwrap_or_default(),
            timestamp,
            op,
        });
    }
    mutation
}

pub(crate) fn test(words: &[&str], filter: Option<Filter>) -> Test {
    use CompareOp::*;
    let &[name, op, expected] = words else {
        return Test::Filter(filter.expect("a column or a filter"));
    };
    let ops = [
        ("<", Less),
        ("<=", LessOrEqual),
        ("=", Equal),
        ("!=", NotEqual),
        (">=", GreaterOrEqual),
        (">", Greater),
    ];
    let op = ops.iter().find(|(symbol, _)| *symbol == op).expect("a comparison").1;
    let (family, qualifier) = column(name);
    Test::Value { family, qualifier: qualifier.unwrap_or_default(), op, expected: bytes(expected) }
}

pub(crate) fn scan(words: &[&str], filter: Option<Filter>) -> Scan {
    let mut scan = Scan::default();
    let selection = &mut scan.selection;
    selection.filter = filter;
    for word in words {
        match word.split_once('=').unwrap_or((word, "")) {
            ("raw", _) => selection.raw = true,
            ("reversed", _) => scan.reversed = true,
            ("from", row) => scan.range.start = bytes(row),
            ("to", row) => scan.range.stop = bytes(row),
            ("versions", count) => selection.max_versions = number(count),
            ("offset", count) => selection.offset = number(count),
            ("limit", count) => selection.limit = Some(number(count)),
            ("time", range) => selection.time_range = time_range(range),
            (name, range) if name.starts_with("time.") => {
                selection.family_time_ranges.extend([(bytes(&name[5..]), time_range(range))])
            }
            _ => {
                let (family, qualifier) = column(word);
                selection.columns.entry(family).or_default().extend(qualifier);
            }
        }
    }
    scan
}
