//! What a live table's reads and writes are doing, from the rows that its store has sampled.

mod key_space;
mod rates;

use std::collections::HashMap;

pub use key_space::shares_before;
pub use rates::Rate;
use rowhouse_model::{Bytes, SampledRow, SampledRows, TableName, Timestamp};
use rowhouse_table::{Catalog, Result};

use crate::heat::HeatMap;
use crate::labels::KeyLabels;
use crate::words::utc;

const COLUMNS: (usize, usize) = (16, 60);
const NARROWEST_COLUMN_MS: usize = 20;
/// A column should hold about this many sampled rows. One with fewer than the second figure is
/// drawn fainter, since chance would make it look hot.
const ROWS_IN_COLUMN: (usize, usize) = (240, 24);
/// The hottest rows are those of this much time, up to the last use.
const HOTTEST_MS: Timestamp = 60_000;
const HOTTEST_ROWS: usize = 6;
/// A row that was sampled less often, or has a smaller share, does not stand out.
const FEWEST_SAMPLES: usize = 4;
const SMALLEST_SHARE: f64 = 0.001;

/// The recent traffic of one table, copy or period.
pub struct Traffic<'a> {
    pub(crate) db: &'a Catalog,
    pub(crate) table: &'a TableName,
    pub(crate) labels: KeyLabels,
    pub(crate) rows: SampledRows,
}

/// Which half of the traffic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Puts, deletes, increments and appends.
    Writes,
    /// Gets, and the rows of scans.
    Reads,
}

impl Flow {
    /// Both.
    pub const ALL: [Flow; 2] = [Flow::Writes, Flow::Reads];

    /// `writes` or `reads`.
    pub fn name(self) -> &'static str {
        match self {
            Flow::Writes => "writes",
            Flow::Reads => "reads",
        }
    }
}

/// A row that is used more than others.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct HotRow {
    /// Its key.
    pub key: Bytes,
    /// What the key means.
    pub label: String,
    /// Its share of the table's reads, or of its writes.
    pub share: f64,
    /// How many sampled uses that rests on, and of how many.
    pub(crate) evidence: (usize, usize),
}

impl<'a> Traffic<'a> {
    /// Asks the store for its sample, which is empty if it keeps none.
    ///
    /// # Errors
    /// If there is no such table.
    pub fn of(db: &'a Catalog, table: &'a TableName) -> Result<Self> {
        let labels = KeyLabels::of(db, table)?;
        let rows = db.store().sampled_rows(table)?;
        Ok(Traffic { db, table, labels, rows })
    }

    /// What the table's keys mean.
    pub fn labels(&self) -> &KeyLabels {
        &self.labels
    }

    fn rows(&self, flow: Flow) -> &[SampledRow] {
        match flow {
            Flow::Writes => &self.rows.writes,
            Flow::Reads => &self.rows.reads,
        }
    }

    /// The rows that stand out in the last minute of that traffic, the hottest first.
    pub fn hottest(&self, flow: Flow) -> Vec<HotRow> {
        let last = self.rows(flow).iter().map(|row| row.time).max().unwrap_or(0);
        let mut uses: HashMap<&Bytes, (u64, usize)> = HashMap::new();
        let mut weight = 0;
        let mut samples = 0;
        for row in self.rows(flow).iter().filter(|row| row.time > last - HOTTEST_MS) {
            let own = uses.entry(&row.key).or_default();
            *own = (own.0 + row.weight, own.1 + 1);
            weight += row.weight;
            samples += 1;
        }
        let mut uses: Vec<_> =
            uses.into_iter().filter(|(_, own)| own.1 >= FEWEST_SAMPLES).collect();
        // A key that the sample has cut short may be the start of many.
        uses.retain(|(key, _)| key.len() < SampledRow::MAX_KEY_BYTES);
        uses.sort_unstable_by(|a, b| b.1.cmp(&a.1).then(a.0.cmp(b.0)));
        let hot = |(key, own): (&Bytes, (u64, usize))| HotRow {
            key: key.clone(),
            label: self.labels.label(key),
            share: own.0 as f64 / weight as f64,
            evidence: (own.1, samples),
        };
        uses.into_iter()
            .take(HOTTEST_ROWS)
            .map(hot)
            .filter(|row| row.share >= SMALLEST_SHARE)
            .collect()
    }

    /// A map for each of [`Flow::ALL`] that has any traffic, from its first sampled row to its last.
    /// The bands hold about equally many of the table's rows, whatever its regions.
    ///
    /// # Errors
    /// If the store cannot be asked for its estimates.
    pub fn heat_maps(&self) -> Result<[Option<HeatMap>; 2]> {
        let keys = self.rows.writes.iter().chain(&self.rows.reads).map(|row| row.key.clone());
        let bands = key_space::bands(&**self.db.store(), self.table, keys.collect())?;
        Ok(Flow::ALL.map(|flow| self.heat_map(self.rows(flow), &bands)))
    }

    fn heat_map(&self, rows: &[SampledRow], bands: &[Bytes]) -> Option<HeatMap> {
        let times = || rows.iter().map(|row| row.time);
        let first = times().min()?;
        let last = times().max()?;
        let span = (last - first + 1) as usize;
        let columns = (rows.len() / ROWS_IN_COLUMN.0)
            .clamp(COLUMNS.0, COLUMNS.1)
            .min(span.div_ceil(NARROWEST_COLUMN_MS));
        let mut shares = vec![vec![0.0; columns]; bands.len()];
        let mut totals = vec![(0.0, 0); columns];
        for row in rows {
            let band = bands.partition_point(|start| *start <= row.key).saturating_sub(1);
            let column = (row.time - first) as usize * columns / span;
            shares[band][column] += row.weight as f64;
            totals[column] = (totals[column].0 + row.weight as f64, totals[column].1 + 1);
        }
        for (share, (weight, count)) in
            shares.iter_mut().flat_map(|band| band.iter_mut().zip(&totals))
        {
            *share *= (*count as f64 / ROWS_IN_COLUMN.1 as f64).min(1.0) / weight.max(1.0);
        }
        let starts: Vec<&[u8]> = bands.iter().map(|start| &start[..]).collect();
        let time = |time: Timestamp| format!("{} UTC", utc(time - time % 1000));
        Some(HeatMap {
            times: (time(first), time(last)),
            ..HeatMap::of(shares, &starts, &self.labels)
        })
    }
}
