//! The filter language, Java's regular expressions, and the filters at work.
//!
//! An input is a filter. Or it is `/`, a byte of Java's flags, and a pattern.

use std::sync::LazyLock;

use rowhouse_engine::Engine;
use rowhouse_hbase_proto::convert;
use rowhouse_model::filter::{Comparator, CompareOp, Comparison, Pattern};
use rowhouse_model::{Budget, Filter, KeyRange, Result, Row, Scan, Selection, Store};

use crate::{Target, paragraphs, sample};

pub(crate) const TARGET: Target =
    Target { name: "filter", seeds: || paragraphs(include_str!("../seeds/filter.txt")), run };

static ENGINE: LazyLock<Engine> = LazyLock::new(sample::raw);

fn run(input: &[u8]) {
    if let [b'/', flags, source @ ..] = input {
        let charset = if source.is_ascii() { "ISO-8859-1" } else { "UTF-8" };
        let pattern = Pattern::new(&String::from_utf8_lossy(source), (*flags).into(), charset);
        let test = |pattern| Comparison(CompareOp::Equal, Comparator::Regex(pattern));
        drop(pattern.and_then(|it| rows(&Filter::Value(test(it)), false, Budget::UNLIMITED)));
    } else if let Ok(filter) = Filter::parse(input) {
        answers_alike(&filter, input.len().is_multiple_of(2));
    }
}

/// Neither pauses nor the way through HBase's messages may change an answer.
fn answers_alike(filter: &Filter, reversed: bool) {
    let Ok(whole) = rows(filter, reversed, Budget::UNLIMITED) else { return };
    let mut short = Budget::rows(1);
    short.steps = 2;
    assert_eq!(rows(filter, reversed, short).unwrap(), whole);

    let sent = convert::request::scan(&Selection::all().filtered(filter.clone()), reversed);
    if let Ok(Ok(received)) = sent.map(|scan| convert::scan_selection(&scan)) {
        assert_eq!(rows(&received.filter.unwrap(), reversed, Budget::UNLIMITED).unwrap(), whole);
    }
}

fn rows(filter: &Filter, reversed: bool, budget: Budget) -> Result<Vec<Row>> {
    let selection = Selection::all().versions(2).filtered(filter.clone());
    let scan = Scan::new(KeyRange::default(), selection).reversed(reversed);
    let mut scanner = ENGINE.scan(&sample::table(), scan)?;
    let mut rows = Vec::new();
    while !scanner.next(budget, &mut rows)?.is_finished() {}
    Ok(rows)
}
