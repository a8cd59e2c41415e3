//! Reads whole records, for the writes and checks that need all that is stored.

use rowhouse_design::{Decoded, Decoder, KeyOrder};
use rowhouse_model::{
    Budget, Bytes, KeyRange, ReadView, Scan, Selection, Store, TableDescriptor, TableName,
};

use crate::Result;
use crate::history::{History, HistorySink};

/// Hands `visit` every record in a range of one of `order`'s tables, expired or not.
pub fn for_each_record(
    view: &dyn ReadView,
    table: &TableName,
    order: &KeyOrder,
    range: KeyRange,
    mut visit: impl FnMut(Decoded<'_>) -> Result<()>,
) -> Result<()> {
    let mut decoder = order.strict_decoder();
    for_each_history(view, table, order, Scan::new(range, Selection::all()), |history| {
        fitting(order, &history, &mut decoder)?.map_or(Ok(()), &mut visit)
    })
}

/// The record that a query would find in these cells, by a strict decoder. If they fit none, that is
/// an error unless the design ignores such rows.
#[inline]
pub(crate) fn fitting<'a>(
    order: &KeyOrder,
    history: &History<'a>,
    decoder: &'a mut Decoder,
) -> Result<Option<Decoded<'a>>> {
    match history.decode(decoder) {
        _ if !history.is_in_sight(order) => Ok(None),
        found if order.ignores_misfits() => {
            Ok(found.ok().filter(|it| order.check_record(it).is_ok()))
        }
        found => Ok(Some(found?)),
    }
}

/// Hands `visit` the cells of each record that a scan finds, until it fails.
pub(crate) fn for_each_history(
    view: &dyn ReadView,
    table: &TableName,
    order: &KeyOrder,
    scan: Scan,
    visit: impl FnMut(History<'_>) -> Result<()>,
) -> Result<()> {
    let mut scanner = view.scan(table, scan)?;
    let mut sink = HistorySink::new(Some(order), &*descriptor(view, table)?, visit);
    loop {
        let progress = scanner.next(Budget::rows(4096), &mut sink)?;
        sink.check()?;
        if progress.is_finished() {
            return Ok(());
        }
    }
}

/// Every version that its family keeps, of every column.
pub(crate) fn all_versions() -> Selection {
    Selection::all().versions(u32::MAX)
}

/// The descriptor of a table that must be there.
pub(crate) fn descriptor(
    view: &dyn ReadView,
    table: &TableName,
) -> rowhouse_model::Result<std::sync::Arc<TableDescriptor>> {
    let missing = || format!("there is no table {table}");
    view.descriptor(table)?.ok_or_else(|| {
        rowhouse_model::Error::new(rowhouse_model::ErrorKind::TableNotFound, missing())
    })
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
