//! How good a table with its copies is, in one number.
//!
//! The score is a sum of logarithms of ratios to the ideal, so 0 is perfect and 0.05 is about 5%
//! worse. Its terms are the queries, the writes, the storage and the key's intricacy.

use rowhouse_design::ranges::Access;

use super::sketch::{Form, Reuse, Sketch, Spread};
use crate::check::WIDE_ROW;
use crate::cluster::Cluster;
use crate::cost::QueryCost;
use crate::forecast::TableForecast;

/// For a hot spot, or an oversized region or row, which no saving makes up for.
const DISQUALIFIED: f64 = 20.0;
/// For a query that reads over twice what it needs, in proportion to its weight.
const UNSERVED: f64 = 1.5;
const DEAD_REGIONS: f64 = 0.7;
/// For the writes and the maintenance of a copy, besides its bytes.
const COPY: f64 = 0.15;
const STORAGE_WEIGHT: f64 = 0.5;
/// For each technique that a key uses, which settles near ties in favour of the simpler.
const TECHNIQUE: f64 = 0.01;
/// The most that a region may hold, in servers' shares, with room for the error of a sample.
const LARGEST_REGION: f64 = 1.4;

/// A sketch that has been tried.
pub(crate) struct Trial {
    pub sketch: Sketch,
    pub table: TableForecast,
    /// The terms of its score that do not depend on other tables.
    pub(super) own: f64,
    /// Whether the whole sample was used.
    pub(super) thorough: bool,
}

impl Trial {
    pub(super) fn new(
        sketch: Sketch,
        table: TableForecast,
        cluster: &Cluster,
        dies: bool,
        thorough: bool,
    ) -> Trial {
        let is_uneven = table.writes.hot_spot.is_some()
            || table.largest_region() * cluster.servers as f64 > LARGEST_REGION;
        let unfit = is_uneven && !cluster.is_calm() || table.widest_row >= WIDE_ROW;
        // Pressure hurts more as it nears a hot spot, so that advice keeps clear of the border.
        let pressure = if cluster.is_calm() { 1.0 } else { table.writes.pressure };
        let writes = 0.5 * pressure.ln() + 2.0 * (pressure - 1.5).max(0.0);
        let own = writes
            + DISQUALIFIED * f64::from(unfit)
            + DEAD_REGIONS * f64::from(dies)
            + TECHNIQUE
                * (intricacy(&sketch, cluster.is_calm()) + (table.key_bytes / 16.0).max(1.0).ln());
        Trial { sketch, table, own, thorough }
    }

    pub(crate) fn is_fit(&self) -> bool {
        self.own < DISQUALIFIED
    }
}

fn intricacy(sketch: &Sketch, is_calm: bool) -> f64 {
    let form = |(_, form): &(usize, Form)| match form {
        Form::Plain => 0.2,
        Form::Descending => 0.3,
        _ => 2.5,
    };
    // Without a hash in front, regions are only as even as the first load was typical. Few buckets
    // leave no room for more servers.
    let spread = match sketch.spread {
        Spread::None if is_calm => 0.0,
        Spread::Bucket(4, _) => 1.0,
        Spread::Bucket(..) | Spread::Salt(_) => 2.0,
        Spread::None | Spread::BucketByDay(..) => 3.0,
    };
    sketch.parts.iter().map(form).sum::<f64>()
        + spread
        + 5.0 * f64::from(sketch.wide)
        + 2.0 * f64::from(sketch.reuse != Reuse::None)
}

/// What trials are measured against.
pub(super) struct Scale {
    /// The weight of each query; 0 leaves it out.
    pub weights: Vec<f64>,
    /// Whether each has a condition. It is then not served by a full scan, though that is all that the sample needs.
    pub are_narrow: Vec<bool>,
    /// The bytes of a record under a plain key.
    pub record_bytes: f64,
}

impl Scale {
    /// Scores a table and its copies. Lower is better.
    ///
    /// Queries count half by the mean of their logarithms, which lets a cheap one matter beside a
    /// dear one, and half by the logarithm of their mean, in which a rare full scan still shows.
    pub(super) fn score(&self, trials: &[&Trial]) -> f64 {
        let mut logs = 0.0;
        let mut work = 0.0;
        let mut least = 0.0;
        for (query, weight) in self.weights.iter().enumerate() {
            let costs = trials.iter().map(|trial| &trial.table.queries[query]);
            let Some(cost) = QueryCost::planned(costs) else {
                continue;
            };
            logs += weight
                * (0.5 * (cost.work / cost.least_work()).max(1.0).ln()
                    + UNSERVED
                        * f64::from(
                            !cost.is_served()
                                || self.are_narrow[query] && cost.access == Access::Full,
                        ));
            work += weight * cost.work;
            least += weight * cost.least_work();
        }
        let queries = logs / self.weights.iter().sum::<f64>() + 0.5 * (work / least).max(1.0).ln();
        let bytes: f64 = trials.iter().map(|trial| trial.table.record_bytes).sum();
        let tables: f64 = trials.iter().map(|trial| trial.own + COPY).sum::<f64>() - COPY;
        queries + tables + STORAGE_WEIGHT * (bytes / self.record_bytes).ln()
    }
}
