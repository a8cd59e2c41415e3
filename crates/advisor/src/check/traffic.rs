//! The `hot-spot` rule on the traffic that a live table has taken.

use fastrand::Rng;
use rowhouse_keys::Presplit;
use rowhouse_model::{SampledRow, SampledRows, TableName, Timestamp};
use rowhouse_records::{Database, Result};

use super::live::split_points;
use super::{Finding, Level, Review, Subject, raw, spread};
use crate::cluster::{Cluster, beyond_chance};
use crate::forecast::Spread;
use crate::keyed::Keyed;
use crate::labels::KeyLabels;
use crate::sample::Timeline;
use crate::traffic::{Flow, HotRow};
use crate::words::{clipped, percent};

/// With fewer regions no server could take much over twice its share, so such a table is judged as
/// if it had grown.
const FEWEST_REGIONS: usize = 4;
/// A client's batch comes in region by region, which is no hot spot. So the times of writes are
/// blurred by an eighth of the whole time, within these limits.
const BLUR_MS: (Timestamp, Timestamp) = (50, 1000);

/// `None` if there is too little traffic to judge.
pub(crate) fn of_traffic(
    db: &Database,
    table: &TableName,
    labels: &KeyLabels,
    rows: &SampledRows,
    hottest: [(Flow, Option<HotRow>); 2],
) -> Result<Option<Vec<Finding>>> {
    let (mut cluster, mut review) = (Cluster::default(), Review::default());
    let tells =
        |rows: &[SampledRow]| rows.len() >= cluster.fewest_records() && span(rows) >= 4 * BLUR_MS.0;
    let judges_writes = tells(&rows.writes);
    if !judges_writes && !tells(&rows.reads) {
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
    review.add(
        table,
        written.or_else(|| {
            judges_writes.then(|| hot_range(&rows.writes, labels, &presplit, &cluster))?
        }),
    );
    review.add(table, read);
    Ok(Some(review.findings))
}

fn span(rows: &[SampledRow]) -> Timestamp {
    rows.first().zip(rows.last()).map_or(0, |(first, last)| last.time - first.time)
}

fn hot_row(flow: Flow, row: &HotRow, cluster: &Cluster) -> Option<Finding> {
    let (limit, (samples, all)) = (2.0 / cluster.servers as f64, row.evidence);
    // A key that the sample has cut short may be the start of many.
    let is_whole = row.key.len() < SampledRow::MAX_KEY_BYTES;
    if !is_whole
        || all < cluster.fewest_records()
        || row.share <= limit
        || !beyond_chance(samples, all, limit)
    {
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
    writes: &[SampledRow],
    labels: &KeyLabels,
    presplit: &Presplit,
    cluster: &Cluster,
) -> Option<Finding> {
    // A replay takes rows of equal weight, so lighter ones are thinned to that of the heaviest.
    let (heaviest, mut owed) = (writes.iter().map(|row| row.weight).max()?, 0);
    let is_kept = |row: &&SampledRow| {
        owed = owed % heaviest + row.weight;
        owed >= heaviest
    };
    let (mut rng, blur) = (Rng::with_seed(3), (span(writes) / 8).clamp(BLUR_MS.0, BLUR_MS.1));
    let blurred = |row: &SampledRow| (row.key.to_vec(), row.time + rng.i64(0..blur));
    let mut rows: Vec<_> = writes.iter().filter(is_kept).map(blurred).collect();
    rng.shuffle(&mut rows);
    let (keys, times): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    if keys.len() < cluster.fewest_records() {
        return None;
    }
    let total = keys.len() as u64 * heaviest;
    let (keyed, timeline) = (Keyed::of_rows(keys), Timeline::new(times, true, total));
    let spread = Spread { keyed: &keyed, timeline: &timeline, cluster };
    let (writes, _) = spread.of(presplit, false, None, 1.0, labels);
    match labels.order() {
        Some((design, order)) => {
            let subject = Subject { design, order, cluster, presplit, sample: None, tried: None };
            spread::hot(&subject, Some(&writes))
        }
        None => spread::hot_spot(&writes, "", raw::salt_by_hand(cluster)),
    }
}
