//! The messages in which a client asks for what the data model describes.

mod filter;
mod mutation;

use bytes::Bytes;
pub use mutation::{Mutations, condition, stamped_cells};
use rowhouse_model::{KeyRange, MAX_ROW_BYTES, Result, Selection, TimeRange};

use crate::proto;

/// Java's `int`.
const LARGEST_COUNT: u32 = i32::MAX as u32;

/// A get of no row yet.
pub fn get(selection: &Selection) -> Result<proto::Get> {
    let scan = scan(selection, false)?;
    Ok(proto::Get {
        columns: scan.columns,
        attributes: scan.attributes,
        filter: scan.filter,
        time_range: scan.time_range,
        max_versions: scan.max_versions,
        limit: scan.limit,
        offset: scan.offset,
        family_time_ranges: scan.family_time_ranges,
        families_on_demand: scan.families_on_demand,
        ..Default::default()
    })
}

/// A scan of no range yet.
pub fn scan(selection: &Selection, reversed: bool) -> Result<proto::Scan> {
    let columns = selection.columns.iter().map(|(family, qualifiers)| proto::Columns {
        family: family.clone(),
        qualifiers: qualifiers.iter().cloned().collect(),
    });
    let family_time_ranges = selection.family_time_ranges.iter().map(|(family, range)| {
        proto::FamilyTimeRange { family: family.clone(), range: time_range(*range) }
    });
    let raw = proto::Pair { name: "_raw_".into(), value: Bytes::from_static(&[0xff]) };
    Ok(proto::Scan {
        columns: columns.collect(),
        attributes: Vec::from_iter(selection.raw.then_some(raw)),
        filter: selection.filter.as_ref().map(|f| filter::filter(f, reversed)).transpose()?,
        time_range: narrowed(selection.time_range),
        family_time_ranges: family_time_ranges.collect(),
        max_versions: Some(selection.max_versions.min(LARGEST_COUNT)),
        limit: selection.limit.map(|limit| limit.min(LARGEST_COUNT)),
        offset: (selection.offset > 0).then_some(selection.offset.min(LARGEST_COUNT)),
        reversed: Some(reversed),
        // Servers do this by default. They then refuse a reversed scan with a filter on one family,
        // and `SingleColumnValueExcludeFilter` passes rows that it should not.
        families_on_demand: Some(false),
        ..Default::default()
    })
}

/// Gives a scan its rows.
pub fn set_range(scan: &mut proto::Scan, KeyRange { start, stop }: &KeyRange) {
    // HBase refuses a bound that is longer than a row can be. Its head parts the rows as well.
    let head = |key: &Bytes| key.slice(..key.len().min(MAX_ROW_BYTES));
    let low = (head(start), start.len() <= MAX_ROW_BYTES);
    let high = (head(stop), stop.len() > MAX_ROW_BYTES);
    let (first, last) = if scan.reversed() { (high, low) } else { (low, high) };
    scan.include_start = Some(first.1 || first.0.is_empty());
    scan.include_stop = Some(last.1 && !last.0.is_empty());
    scan.start = first.0;
    scan.stop = last.0;
}

fn time_range(TimeRange { from, to }: TimeRange) -> proto::TimeRange {
    proto::TimeRange { from: Some(from), to: Some(to) }
}

fn narrowed(range: TimeRange) -> Option<proto::TimeRange> {
    (range != TimeRange::ALL).then(|| time_range(range))
}
