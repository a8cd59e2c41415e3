//! The `hot-spot` rule on the traffic that a live table has taken.

use std::collections::HashSet;

use fastrand::Rng;
use rowhouse_design::Presplit;
use rowhouse_model::{KeyRange, SampledRow, SampledRows, TableName, Timestamp};
use rowhouse_table::{Catalog, Result};
use rowhouse_types::clipped;

use super::live::split_points;
use super::{Finding, Level, Review, Subject, raw, spread};
use crate::cluster::{Cluster, beyond_chance};
use crate::forecast::Spread;
use crate::keyed::Keyed;
use crate::labels::KeyLabels;
use crate::sample::Timeline;
use crate::traffic::{Flow, HotRow, Traffic};
use crate::words::percent;

/// With fewer regions no server could take much over twice its share, so such a table is judged as
/// if it had grown.
const FEWEST_REGIONS: usize = 4;
/// A client's batch comes in region by region, which is no hot spot. So the times of writes are
/// blurred by an eighth of the whole time, within these limits.
const BLUR_MS: (Timestamp, Timestamp) = (50, 1000);
/// The reads of a smaller table are not judged, since any scan reads each row often.
const FEWEST_ROWS_READ: f64 = 20.0;
/// A range is hot if it holds at most this share of the rows, and each is read this many times.
const NARROW: f64 = 0.05;
const REREADS: f64 = 5.0;

/// `None` if there is too little traffic to judge.
pub(crate) fn of_traffic(
    db: &Catalog,
    table: &TableName,
    labels: &KeyLabels,
    rows: &SampledRows,
    hottest: [(Flow, Option<HotRow>); 2],
) -> Result<Option<Vec<Finding>>> {
    let mut cluster = Cluster::default();
    let mut review = Review::default();
    let tells = |rows: &[SampledRow]| {
        rows.len() >= cluster.fewest_records()
            && span(rows) >= 4 * BLUR_MS.0
            && are_told_apart(rows)
    };
    let judges_writes = tells(&rows.writes);
    let judges_reads = tells(&rows.reads);
    if !judges_writes && !judges_reads {
        return Ok(None);
    }
    let [written, read] = hottest.map(|(flow, row)| hot_row(flow, &row?, &cluster));
    let presplit = match split_points(db, table)? {
        Presplit::At(points) if points.len() + 1 >= FEWEST_REGIONS => {
            cluster.servers = cluster.servers.min(points.len() + 1);
            Presplit::At(points)
        }
        _ => Presplit::Quantiles(cluster.servers as u32),
    };
    // One hot row makes its server hot too, but no other key would mend that.
    let in_range =
        || judges_writes.then(|| hot_range(table, &rows.writes, labels, &presplit, &cluster))?;
    review.add(table, written.or_else(in_range));
    let stored = if judges_reads { rows_in(db, table, KeyRange::all())? } else { 0.0 };
    if stored >= FEWEST_ROWS_READ {
        let finding = match read {
            Some(finding) => Some(finding),
            None => hot_reads(db, table, labels, &rows.reads, stored)?,
        };
        review.add(table, finding);
    }
    // Even reads say nothing of writes that are too few to judge.
    Ok(Some(review.findings)
        .filter(|found| judges_writes || rows.writes.is_empty() || !found.is_empty()))
}

fn span(rows: &[SampledRow]) -> Timestamp {
    rows.first().zip(rows.last()).map_or(0, |(first, last)| last.time - first.time)
}

/// Whether few keys look alike only because the sample has cut them short.
fn are_told_apart(rows: &[SampledRow]) -> bool {
    let mut seen = HashSet::new();
    let cut = rows.iter().filter(|row| row.key.len() >= SampledRow::MAX_KEY_BYTES);
    cut.filter(|row| !seen.insert(&row.key)).count() < rows.len() / 10
}

fn rows_in(db: &Catalog, table: &TableName, range: KeyRange) -> Result<f64> {
    Ok(db.store().estimate_rows(table, &[range])?.unwrap_or(0) as f64)
}

/// Whether half of the reads keep coming back to a narrow range of the `stored` rows.
fn hot_reads(
    db: &Catalog,
    table: &TableName,
    labels: &KeyLabels,
    reads: &[SampledRow],
    stored: f64,
) -> Result<Option<Finding>> {
    let mut sorted: Vec<&SampledRow> = reads.iter().collect();
    sorted.sort_unstable_by(|a, b| a.key.cmp(&b.key));
    let total: u64 = reads.iter().map(|row| row.weight).sum();
    let quartile = |number: u64| {
        let mut before = 0;
        let is_reached = |row: &&&SampledRow| {
            before += row.weight;
            4 * before >= number * total
        };
        sorted.iter().find(is_reached).map(|row| row.key.clone()).unwrap_or_default()
    };
    for (first, last) in (0..=2).map(|number| (quartile(number), quartile(number + 2))) {
        let rows = rows_in(db, table, KeyRange::new(first.clone(), KeyRange::key_after(&last)))?;
        if rows > 0.0 && rows <= NARROW * stored && total as f64 / 2.0 >= REREADS * rows {
            let [first, last] = [first, last].map(|key| clipped(&labels.label(&key), 60));
            let message = format!(
                "half of the reads fall on {} of the rows, from `{first}` to `{last}`",
                percent(rows / stored)
            );
            let remedy =
                "cache those rows in the client, or put a hash in front of the key to spread them";
            return Ok(Some(Finding::new("hot-spot", Level::Warning, message, remedy)));
        }
    }
    Ok(None)
}

fn hot_row(flow: Flow, row: &HotRow, cluster: &Cluster) -> Option<Finding> {
    let limit = 2.0 / cluster.servers as f64;
    let (samples, all) = row.evidence;
    if all < cluster.fewest_records() || row.share <= limit || !beyond_chance(samples, all, limit) {
        return None;
    }
    let message = format!(
        "the row `{}` takes {} of the {}, and no split can divide one row",
        clipped(&row.label, 80),
        percent(row.share),
        flow.name()
    );
    let remedy = match flow {
        Flow::Writes => {
            "keep it as several rows that a read puts together, or gather its changes in the client"
        }
        Flow::Reads => {
            "cache it in the client, or keep it under several keys and read one of them at random"
        }
    };
    Some(Finding::new("hot-spot", Level::Warning, message, remedy))
}

fn hot_range(
    table: &TableName,
    writes: &[SampledRow],
    labels: &KeyLabels,
    presplit: &Presplit,
    cluster: &Cluster,
) -> Option<Finding> {
    // A replay takes rows of equal weight, so lighter ones are thinned to that of the heaviest.
    let heaviest = writes.iter().map(|row| row.weight).max()?;
    let mut owed = 0;
    let is_kept = |row: &&SampledRow| {
        owed = owed % heaviest + row.weight;
        owed >= heaviest
    };
    let mut rng = Rng::with_seed(3);
    let blur = (span(writes) / 8).clamp(BLUR_MS.0, BLUR_MS.1);
    let blurred = |row: &SampledRow| (row.key.to_vec(), row.time + rng.i64(0..blur));
    let mut rows: Vec<_> = writes.iter().filter(is_kept).map(blurred).collect();
    rng.shuffle(&mut rows);
    let (keys, times): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    if keys.len() < cluster.fewest_records() {
        return None;
    }
    let total = keys.len() as u64 * heaviest;
    let keyed = Keyed::of_rows(keys);
    let timeline = Timeline::new(times, true, total);
    let spread = Spread { keyed: &keyed, timeline: &timeline, cluster };
    let (writes, _) = spread.of(presplit, false, None, 1.0, labels);
    match labels.order() {
        Some((design, order)) => {
            let subject = Subject { design, order, cluster, presplit, sample: None, tried: None };
            spread::hot(&subject, Some(&writes))
        }
        None => spread::hot_spot(&writes, "", raw::cure(&spread, table)),
    }
}

impl Traffic<'_> {
    /// The hot spots that `check` finds in this traffic; `None` if there is too little to judge.
    ///
    /// # Errors
    /// If the store cannot be asked for the table's regions.
    pub fn findings(&self) -> Result<Option<Vec<Finding>>> {
        let hottest = Flow::ALL.map(|flow| (flow, self.hottest(flow).into_iter().next()));
        of_traffic(self.db, self.table, &self.labels, &self.rows, hottest)
    }
}
