//! Gets and scans.

use std::ops::Bound;

use bytes::Bytes;
use rowhouse_model::{Cell, FilterExt, KeyRange, OwnedCell, Selection};

use super::filter::filter;
use super::{attribute, check_attributes, time_range};
use crate::{Exception, Result, exception, proto};

/// The low and the high end of a scan's rows, whichever way it goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bounds(pub Bound<Bytes>, pub Bound<Bytes>);

impl Bounds {
    /// An empty key is no bound.
    pub fn new(low: Bytes, includes_low: bool, high: Bytes, includes_high: bool) -> Self {
        let bound = |key: Bytes, included| match included {
            _ if key.is_empty() => Bound::Unbounded,
            true => Bound::Included(key),
            false => Bound::Excluded(key),
        };
        Self(bound(low, includes_low), bound(high, includes_high))
    }

    /// The same rows, in byte order.
    pub fn into_range(self) -> KeyRange {
        let start = match self.0 {
            Bound::Unbounded => Bytes::new(),
            Bound::Included(key) => key,
            Bound::Excluded(key) => KeyRange::key_after(&key),
        };
        let stop = match self.1 {
            Bound::Unbounded => Bytes::new(),
            Bound::Included(key) => KeyRange::key_after(&key),
            Bound::Excluded(key) => key,
        };
        KeyRange { start, stop }
    }
}

/// The rows that a scan asks for.
pub fn scan_bounds(scan: &proto::Scan) -> Bounds {
    let start = scan.start.clone();
    let stop = scan.stop.clone();
    // Old clients ask for one row by giving it twice.
    let with_start = scan.include_start.unwrap_or(true);
    let with_stop = scan.include_stop.unwrap_or(start == stop);
    match scan.reversed() {
        true => Bounds::new(stop, with_stop, start, with_start),
        false => Bounds::new(start, with_start, stop, with_stop),
    }
}

/// The cells that a scan asks for.
pub fn scan_selection(scan: &proto::Scan) -> Result<Selection> {
    let proto::Scan { columns, time_range, family_time_ranges, attributes, .. } = scan;
    let mut selection = selection(columns, time_range.as_ref(), family_time_ranges, attributes)?;
    selection.filter = scan.filter.as_ref().map(filter).transpose()?;
    selection.max_versions = scan.max_versions.unwrap_or(1);
    selection.offset = scan.offset();
    selection.limit = scan.limit;
    Ok(selection)
}

/// Refuses to cut rows into batches under a filter that judges them whole.
pub fn check_batch(selection: &Selection) -> Result<()> {
    match selection.filter.as_ref().is_some_and(|filter| filter.judges_whole_rows()) {
        true => Err(Exception::invalid(
            "Cannot set batch on a scan using a filter that returns true for filter.hasFilterRow",
        )),
        false => Ok(()),
    }
}

/// The cells that a get asks for.
pub fn get_selection(get: &proto::Get) -> Result<Selection> {
    if get.closest_row_before() {
        return Err(exception::UNKNOWN_PROTOCOL
            .because("closest_row_before is not supported: use a reversed scan"));
    }
    let mut selection =
        selection(&get.columns, get.time_range.as_ref(), &get.family_time_ranges, &get.attributes)?;
    selection.filter = get.filter.as_ref().map(filter).transpose()?;
    selection.max_versions = get.max_versions.unwrap_or(1);
    selection.offset = get.offset();
    selection.limit = get.limit;
    Ok(selection)
}

fn selection(
    columns: &[proto::Columns],
    range: Option<&proto::TimeRange>,
    family_ranges: &[proto::FamilyTimeRange],
    attributes: &[proto::Pair],
) -> Result<Selection> {
    let mut selection = default_selection(attributes)?.during(time_range(range)?);
    for proto::Columns { family, qualifiers } in columns {
        selection.columns.entry(family.clone()).or_default().extend(qualifiers.iter().cloned());
    }
    for proto::FamilyTimeRange { family, range } in family_ranges {
        selection.family_time_ranges.insert(family.clone(), time_range(Some(range))?);
    }
    Ok(selection)
}

/// The newest version of every column, under an operation's attributes.
pub fn default_selection(attributes: &[proto::Pair]) -> Result<Selection> {
    check_attributes(attributes)?;
    let mut selection = Selection::all();
    selection.raw = attribute(attributes, "_raw_").is_some_and(|flag| flag != [0]);
    Ok(selection)
}

/// A cell for a client that takes no cell blocks.
pub fn cell(cell: &Cell<'_>) -> proto::Cell {
    let OwnedCell { family, qualifier, timestamp, kind, value } = (*cell).into();
    let row = Bytes::copy_from_slice(cell.row);
    proto::Cell { row, family, qualifier, timestamp, kind: kind as i32, value }
}
