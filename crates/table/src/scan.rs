//! Reads whole records, for the writes and checks that need all that is stored.

use rowhouse_design::{Decoded, Decoder, KeyOrder};
use rowhouse_model::{Budget, Bytes, Cell, KeyRange, RowSink, Scan, Selection, Store, TableName};

use crate::Result;

/// Decodes cells, and hands the records to `visit` until something fails.
pub(crate) struct RecordSink<F> {
    decoder: Decoder,
    visit: F,
    outcome: Result<()>,
    /// Where rows that do not decode are passed over: a new decoder, and those rows.
    tolerance: Option<(Decoder, Vec<Bytes>)>,
}

impl<F: FnMut(Decoded<'_>) -> Result<()>> RecordSink<F> {
    pub(crate) fn new(order: &KeyOrder, visit: F) -> Self {
        Self { decoder: order.decoder(), visit, outcome: Ok(()), tolerance: None }
    }

    /// Sets whether a row that does not decode is passed over, instead of being a failure.
    pub(crate) fn tolerant(self, is_tolerant: bool) -> Self {
        Self { tolerance: is_tolerant.then(|| (self.decoder.clone(), Vec::new())), ..self }
    }

    /// The rows that were passed over.
    pub(crate) fn unreadable(self) -> impl Iterator<Item = Bytes> {
        self.tolerance.into_iter().flat_map(|(_, rows)| rows)
    }

    /// The first failure since the last call.
    pub(crate) fn check(&mut self) -> Result<()> {
        std::mem::replace(&mut self.outcome, Ok(()))
    }

    fn step(&mut self, cell: Option<&Cell<'_>>, row: &[u8]) {
        let Self { decoder, visit, outcome, tolerance } = self;
        let last_unreadable = tolerance.as_ref().and_then(|(_, rows)| rows.last());
        if outcome.is_err() || last_unreadable.is_some_and(|last| last == row) {
            return;
        }
        let found = |record: Decoded<'_>| {
            if outcome.is_ok() {
                *outcome = visit(record);
            }
        };
        let decoded = match cell {
            Some(cell) => decoder.cell(cell, found),
            None => decoder.end_row(row, found),
        };
        match (decoded, tolerance) {
            (Err(_), Some((new, rows))) => {
                decoder.clone_from(new);
                rows.push(Bytes::copy_from_slice(row));
            }
            (Err(error), None) if outcome.is_ok() => *outcome = Err(error.into()),
            _ => {}
        }
    }
}

impl<F: FnMut(Decoded<'_>) -> Result<()>> RowSink for RecordSink<F> {
    fn cell(&mut self, cell: &Cell<'_>) {
        self.step(Some(cell), cell.row);
    }

    fn end_row(&mut self, row: &[u8]) {
        self.step(None, row);
    }
}

/// Hands `visit` every record in a range of one of `order`'s tables, expired or not.
pub fn for_each_record(
    store: &dyn Store,
    table: &TableName,
    order: &KeyOrder,
    range: KeyRange,
    visit: impl FnMut(Decoded<'_>) -> Result<()>,
) -> Result<()> {
    feed(store, table, range, &mut RecordSink::new(order, visit))
}

/// Hands `sink` every row in a range, until it fails.
pub(crate) fn feed(
    store: &dyn Store,
    table: &TableName,
    range: KeyRange,
    sink: &mut RecordSink<impl FnMut(Decoded<'_>) -> Result<()>>,
) -> Result<()> {
    let mut scanner = store.scan(table, Scan::new(range, Selection::all()))?;
    loop {
        let progress = scanner.next(Budget::rows(4096), sink)?;
        sink.check()?;
        if progress.is_finished() {
            return Ok(());
        }
    }
}

/// Cuts tables into enough ranges to keep `threads` busy, and their progress moving.
pub(crate) fn pieces<'a>(
    store: &dyn Store,
    tables: impl Iterator<Item = &'a TableName>,
    threads: usize,
) -> Result<Vec<(TableName, KeyRange)>> {
    let mut pieces = Vec::new();
    for table in tables {
        let ranges = ranges(store, table, 8 * threads)?;
        pieces.extend(ranges.into_iter().map(|range| (table.clone(), range)));
    }
    Ok(pieces)
}

/// Cuts a table's keys into at most `count` ranges of like size.
pub(crate) fn ranges(store: &dyn Store, table: &TableName, count: usize) -> Result<Vec<KeyRange>> {
    let cuts = store.cut_points(table, &KeyRange::all(), count)?;
    let borders = [&[Bytes::new()], &cuts[..], &[Bytes::new()]].concat();
    Ok(borders.windows(2).map(|ends| KeyRange::new(ends[0].clone(), ends[1].clone())).collect())
}

/// Whether a table has no cell that `selection` would return.
pub(crate) fn is_empty(
    store: &dyn Store,
    table: &TableName,
    selection: Selection,
) -> rowhouse_model::Result<bool> {
    Ok(!store.scan(table, Scan::new(KeyRange::all(), selection))?.finds_any()?)
}
