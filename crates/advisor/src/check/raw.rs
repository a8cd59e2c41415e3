//! Checks a table that has no design, from its keys, timestamps and cells.

use rowhouse_design::Presplit;
use rowhouse_model::{
    Budget, Cell, FamilyDescriptorExt, KeyRange, RowSink, Scan, Selection, TableDescriptor,
    TableName,
};
use rowhouse_table::{Catalog, Result};

use super::live::split_points;
use super::{Finding, Level, Review, keys, shape, spread};
use crate::cluster::Cluster;
use crate::forecast::{HBASE_CELL_BYTES, Spread, region_sizes};
use crate::keyed::{Cut, Keyed};
use crate::labels::KeyLabels;
use crate::sample::{Reservoir, Timeline, are_many};
use crate::words::{counted, utc, whole};

/// Samples the rows of a table that has no design.
struct Rows {
    /// Each row's key and newest timestamp.
    kept: Reservoir<(Vec<u8>, i64)>,
    family_bytes: Vec<(String, f64)>,
    key_bytes: f64,
    /// The cells and the newest timestamp of the current row.
    current: (u64, i64),
    widest: u64,
}

impl RowSink for Rows {
    fn cell(&mut self, cell: &Cell<'_>) {
        let own = self.family_bytes.iter_mut().find(|(name, _)| name.as_bytes() == cell.family);
        if let Some((_, bytes)) = own {
            let key = cell.row.len() + cell.family.len() + cell.qualifier.len();
            *bytes += (key + cell.value.len() + HBASE_CELL_BYTES) as f64;
        }
        self.key_bytes += cell.row.len() as f64;
        self.current = (self.current.0 + 1, self.current.1.max(cell.timestamp));
    }

    fn end_row(&mut self, row: &[u8]) {
        let (cells, newest) = std::mem::take(&mut self.current);
        self.widest = self.widest.max(cells);
        self.kept.offer(|| (row.to_vec(), newest));
    }
}

pub(super) fn review(
    db: &Catalog,
    descriptor: &TableDescriptor,
    cluster: &Cluster,
) -> Result<Review> {
    let name = &descriptor.name;
    let family_bytes = shape::empty_sizes(descriptor.families());
    let mut rows =
        Rows { kept: Reservoir::new(1), family_bytes, key_bytes: 0.0, current: (0, 0), widest: 0 };
    let mut scanner = db.store().scan(name, Scan::new(KeyRange::all(), Selection::all()))?;
    while !scanner.next(Budget::rows(4096), &mut rows)?.is_finished() {
        db.resources().check_stop()?;
    }

    let mut review = Review::default();
    let total = rows.kept.seen;
    let bytes = rows.family_bytes.iter().map(|(_, bytes)| bytes).sum::<f64>();
    let (keys, times): (Vec<Vec<u8>>, Vec<i64>) = rows.kept.finish().into_iter().unzip();
    let keyed = Keyed::of_rows(keys);
    review.add(name, shape::many_families(&rows.family_bytes));
    if rows.widest as f64 >= shape::WIDE_ROW {
        let cells = counted(rows.widest as f64, "cell");
        let message = format!("the widest row holds {cells}, and a row is never split");
        let remedy = "move a period, or the start of the qualifier, into the row key";
        review.add(name, [Finding::new("wide-row", Level::Warning, message, remedy)]);
    }
    if total > 0 {
        let lengths = keys::extremes(&keyed);
        let remedy = "store numbers in binary, and text of over 16 bytes as a digest".to_owned();
        let share = Some(rows.key_bytes / bytes);
        review.add(name, keys::length(lengths, lengths.0 != lengths.1, share, remedy));
    }
    if keyed.len() < cluster.fewest_records() {
        review.add(name, [crate::check::too_small(total, cluster)]);
        return Ok(review);
    }
    let timeline = Timeline::new(times, true, total);
    let spread = Spread { keyed: &keyed, timeline: &timeline, cluster };
    raw_spread(&spread, descriptor, &split_points(db, name)?, bytes / total as f64, &mut review);
    Ok(review.at_the_rate_of(cluster))
}

fn raw_spread(
    spread: &Spread<'_>,
    descriptor: &TableDescriptor,
    presplit: &Presplit,
    row_bytes: f64,
    review: &mut Review,
) {
    let name = &descriptor.name;
    let cluster = spread.cluster;
    let timeline = spread.timeline;
    let (writes, mut heat) = spread.of(presplit, true, None, row_bytes, &KeyLabels::default());
    heat.times = (utc(timeline.at(0)), utc(timeline.last()));
    let sizes: Vec<usize> = region_sizes(&spread.keyed.cuts(presplit), spread.keyed).collect();
    review.add(name, spread::hot_spot(&writes, "", cure(spread, name)));
    if sizes.len() == 1 && cluster.servers > 1 && writes.hot_spot.is_none() {
        review.add(name, [spread::one_region(cluster, cure(spread, name))]);
    }
    let remedy = "merge the empty regions, and split the largest".to_owned();
    review.add(name, spread::lopsided(&sizes, remedy));
    let families = descriptor.families();
    let active =
        spread::active_regions(writes.active_regions, families.len(), cluster, cure(spread, name));
    review.add(name, active.filter(|_| sizes.len() > 1));
    let expires = families.iter().all(|it| it.settings().is_ok_and(|it| it.ttl_ms.is_some()));
    let dead = sizes.iter().take_while(|rows| **rows == 0).count();
    review.add(name, (expires && dead > 0 && writes.hot_spot.is_some()).then(|| {
        let message = format!("the first {} of {} regions are empty, and under a TTL a rising key never refills them", whole(dead as f64), sizes.len());
        Finding::new("dead-regions", Level::Warning, message, "start the key with the day modulo a cycle, or keep a table for each period")
    }));
    review.spread = Some((writes, heat));
    if are_many(&timeline.times) {
        review.notes.push("Rows are replayed in the order of their timestamps.".to_owned());
    } else {
        let remedy = "describe the table in a design that names its time, and `apply` that";
        review.add(name, [crate::check::unknown_order(remedy)]);
    }
}

/// Keys that spread well already, such as those behind a digest, need only regions.
pub(super) fn cure(spread: &Spread<'_>, table: &TableName) -> String {
    let Spread { keyed, cluster, .. } = spread;
    let even = Presplit::Quantiles(cluster.servers as u32);
    let salt = format!("`rowhouse rekey --table {table} --salt {}`", cluster.enough_regions());
    if spread.of(&even, false, None, 1.0, &KeyLabels::default()).0.hot_spot.is_some() {
        return format!("run {salt}, which its programs do not notice");
    }
    let split = |cut: &Cut| {
        let shared =
            keyed.row(cut.rank - 1).iter().zip(&cut.key).take_while(|(a, b)| a == b).count();
        let point = cut.key.iter().take(shared + 1).map(|&byte| {
            if byte.is_ascii_alphanumeric() {
                char::from(byte).into()
            } else {
                format!("\\x{byte:02X}")
            }
        });
        format!("split '{table}', \"{}\"", String::from_iter(point))
    };
    let splits = Vec::from_iter(keyed.cuts(&even).iter().filter(|cut| cut.rank > 0).map(split));
    let splits = format!("in `rowhouse shell`, run `{}`", splits.join("; "));
    match are_many(&spread.timeline.times) {
        true => format!("its keys spread well, so it needs no salt but a pre-split: {splits}"),
        false => format!(
            "if `rowhouse describe {table}` shows a time or a serial number in front, run {salt}; if it shows a hash, pre-split it: {splits}"
        ),
    }
}
