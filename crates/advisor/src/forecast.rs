//! Everything that a sample foretells of one design.

use rowhouse_design::{Design, DesignExpiry, DesignExt, KeyOrder, Presplit};
use rowhouse_formats::Input;
use rowhouse_ingest::{Records, Skipped};
use rowhouse_table::Result;

use crate::aging::Aging;
use crate::cluster::{Cluster, Table, Writes, replay};
use crate::cost::{QueryCost, Stage};
use crate::heat::HeatMap;
use crate::keyed::{Cut, Keyed};
use crate::labels::KeyLabels;
use crate::sample::{Row, Sample, Sampler, Timeline};
use crate::workload::{Demand, Draw, draws};

/// How many queries of each shape a full forecast plays.
pub(crate) const DRAWS: usize = 48;
/// How many records are enough to tell the mean size of their cells.
const RECORDS_MEASURED: usize = 512;
/// What HBase stores with each cell besides its row, family, qualifier and value.
pub(crate) const HBASE_CELL_BYTES: usize = 20;

/// What a design would do with the records of a sample, and with its own `[[queries]]`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Forecast {
    /// The table, and then each copy.
    pub tables: Vec<TableForecast>,
    /// For each query, its cost in the cheapest of them.
    pub queries: Vec<QueryCost>,
    /// For each query, the statements that were drawn like it.
    pub drawn: Vec<Vec<String>>,
    /// Whether so little is written that a hot spot does no harm.
    pub is_calm: bool,
}

/// What would become of the table or of one copy.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TableForecast {
    /// The records in each region of a first load of the whole input.
    pub region_rows: Vec<f64>,
    /// How its writes fall on the servers.
    pub writes: Writes,
    /// Where they fall in the key space.
    pub heat: HeatMap,
    /// The mean length of a row key.
    pub key_bytes: f64,
    /// The mean bytes of a record's keys and values, before compression.
    pub record_bytes: f64,
    /// The records of its widest row.
    pub widest_row: f64,
    /// The cost of each query if this table is read.
    pub(crate) queries: Vec<QueryCost>,
    /// The share of its bytes that row keys take in HBase, which repeats them in every cell.
    pub(crate) key_share: f64,
}

impl Forecast {
    /// The load of the busiest server in the worst of the tables, as a multiple of its fair share.
    pub fn peak(&self) -> f64 {
        self.tables.iter().map(|table| table.writes.peak()).fold(0.0, f64::max)
    }

    /// Whether the table or any copy has a hot spot.
    pub fn has_hot_spot(&self) -> bool {
        self.tables.iter().any(|table| table.writes.hot_spot.is_some())
    }

    /// The mean bytes of a record in the table and all copies, before compression.
    pub fn record_bytes(&self) -> f64 {
        self.tables.iter().map(|table| table.record_bytes).sum()
    }
}

impl TableForecast {
    /// The share of the records that the largest region holds.
    pub fn largest_region(&self) -> f64 {
        self.region_rows.iter().copied().fold(0.0, f64::max)
            / self.region_rows.iter().sum::<f64>().max(1.0)
    }
}

/// Forecasts what `design` would do with the records of `input`.
///
/// # Errors
/// If the input cannot be read, or one of the design's queries is wrong.
pub fn forecast(design: &Design, input: &Input, cluster: &Cluster) -> Result<Forecast> {
    let demands = Demand::all(&design.draft().queries, design)?;
    let (sample, _) = read_sample(&Records::under(design, input, threads())?, None, |_| {})?;
    Ok(Bench::new(&sample, cluster, &demands, design.ttl_ms(), usize::MAX, DRAWS).forecast(design))
}

pub(crate) fn threads() -> usize {
    rowhouse_table::Resources::default().threads
}

/// Samples the records in one pass, in which `also` sees each.
pub(crate) fn read_sample(
    records: &Records,
    time_field: Option<&str>,
    mut also: impl FnMut(&[rowhouse_types::Value<'_>]),
) -> Result<(Sample, Skipped)> {
    let mut sampler = Sampler::new(records.design());
    let skipped = records.for_each(|record| {
        sampler.add(record, None);
        also(record);
    })?;
    Ok((sampler.finish(time_field)?, skipped))
}

/// Some of a sample and queries drawn from it, on which designs are tried.
pub(crate) struct Bench<'a> {
    pub sample: &'a Sample,
    pub cluster: &'a Cluster,
    pub records: &'a [Row],
    pub timeline: Timeline,
    pub draws: Vec<Vec<Draw>>,
}

impl<'a> Bench<'a> {
    pub(crate) fn new(
        sample: &'a Sample,
        cluster: &'a Cluster,
        demands: &[Demand],
        ttl_ms: Option<i64>,
        records: usize,
        count: usize,
    ) -> Self {
        let timeline = sample.timeline(records);
        let draws =
            demands.iter().map(|demand| draws(demand, sample, &timeline, ttl_ms, count)).collect();
        Bench { sample, cluster, records: &sample.records[..timeline.len()], timeline, draws }
    }

    pub(crate) fn forecast(&self, design: &Design) -> Forecast {
        let tables: Vec<TableForecast> =
            (0..design.orders().len()).map(|order| self.trial(design, order)).collect();
        let texts = |draws: &Vec<Draw>| draws.iter().map(|draw| draw.sql.clone()).collect();
        let drawn = self.draws.iter().map(texts).collect();
        let is_calm = self.cluster.is_calm();
        Forecast {
            queries: cheapest(tables.iter().map(|table| &table.queries[..])),
            tables,
            drawn,
            is_calm,
        }
    }

    pub(crate) fn trial(&self, design: &Design, order: usize) -> TableForecast {
        let keyed = Keyed::new(design, &design.orders()[order], self.records);
        self.trial_of(design, order, &keyed, design.orders()[order].presplit())
    }

    pub(crate) fn trial_of(
        &self,
        design: &Design,
        order: usize,
        keyed: &Keyed,
        presplit: &Presplit,
    ) -> TableForecast {
        let own = &design.orders()[order];
        let (key_bytes, record_bytes, key_share) = sizes(own, keyed, self.records);
        let cuts = keyed.cuts(presplit);
        let spread = Spread { keyed, timeline: &self.timeline, cluster: self.cluster };
        let labels = KeyLabels::under(design, order);
        let (mut writes, mut heat) =
            spread.of(presplit, design.auto_split(), design.ttl_ms(), record_bytes, &labels);
        let aging = Aging { design, sample: Some(self.sample) };
        writes.note_stream(aging.largest_stream(own, keyed), keyed.len());
        let label = |time| self.sample.time_label(time);
        heat.times = (label(self.timeline.at(0)), label(self.timeline.last()));
        let stage = Stage { design, order, keyed, records: self.records, timeline: &self.timeline };
        let queries = self.draws.iter().map(|draws| stage.cost(draws)).collect();
        let region_rows =
            region_sizes(&cuts, keyed).map(|rows| rows as f64 * self.timeline.weight).collect();
        let widest = keyed.rows().map(<[_]>::len).max().filter(|_| own.is_wide());
        let widest_row =
            widest.map_or(1.0, |records| records as f64 * self.cluster.weight(&self.timeline));
        TableForecast {
            widest_row,
            region_rows,
            writes,
            heat,
            key_bytes,
            record_bytes,
            queries,
            key_share,
        }
    }
}

/// For each query, its cost when the planner chooses among some tables.
pub(crate) fn cheapest<'a>(
    tables: impl Iterator<Item = &'a [QueryCost]> + Clone,
) -> Vec<QueryCost> {
    let queries = tables.clone().next().map_or(0, <[_]>::len);
    let of_query = |query: usize| tables.clone().map(move |costs| &costs[query]);
    (0..queries).filter_map(|query| QueryCost::planned(of_query(query))).collect()
}

pub(crate) fn region_sizes(cuts: &[Cut], keyed: &Keyed) -> impl Iterator<Item = usize> {
    let ends = cuts.iter().skip(1).map(|cut| cut.rank).chain([keyed.len()]);
    cuts.iter().zip(ends).map(|(cut, end)| end - cut.rank)
}

/// Keys with their times, to be written to a cluster.
pub(crate) struct Spread<'a> {
    pub keyed: &'a Keyed,
    pub timeline: &'a Timeline,
    pub cluster: &'a Cluster,
}

impl Spread<'_> {
    /// One region says nothing of a key, so such a table is judged as if it had grown into one
    /// region for each server.
    pub(crate) fn of(
        &self,
        presplit: &Presplit,
        splits: bool,
        ttl_ms: Option<i64>,
        record_bytes: f64,
        labels: &KeyLabels,
    ) -> (Writes, HeatMap) {
        let grown = Presplit::Quantiles(self.cluster.servers as u32);
        let presplit =
            if splits && *presplit == Presplit::At(Vec::new()) { &grown } else { presplit };
        let cuts = self.keyed.cuts(presplit);
        let table = Table { cuts: &cuts, splits, ttl_ms, record_bytes };
        let writes = replay(self.cluster, self.keyed, self.timeline, table);
        (writes, HeatMap::new(self.keyed, self.timeline, &cuts, labels))
    }
}

/// The mean bytes of a row key and of a record, and the keys' share of the bytes in HBase.
fn sizes(order: &KeyOrder, keyed: &Keyed, records: &[Row]) -> (f64, f64, f64) {
    let mut own = 0;
    let mut in_hbase = 0;
    let mut keys_in_hbase = 0;
    let mut measured = 0;
    let mut value = Vec::new();
    for rank in keyed.ranks.iter().take(RECORDS_MEASURED).flatten() {
        let entry = &keyed.entries[*rank as usize];
        measured += 1;
        for column in order.columns() {
            value.clear();
            if column.encode(&records[entry.record as usize], &mut value) == Ok(true) {
                let bytes = entry.key.column.len() + value.len();
                own += bytes;
                keys_in_hbase += entry.key.row.len();
                let column_bytes = column.family().len() + column.qualifier().len();
                in_hbase += bytes + entry.key.row.len() + column_bytes + HBASE_CELL_BYTES;
            }
        }
    }
    let (rows, row_bytes) =
        keyed.rows().fold((0, 0), |(rows, bytes), row| (rows + 1, bytes + row[0].key.row.len()));
    let ratio = |a: usize, b: usize| a as f64 / b.max(1) as f64;
    let record_bytes = ratio(row_bytes, keyed.len()) + ratio(own, measured);
    (ratio(row_bytes, rows), record_bytes, ratio(keys_in_hbase, in_hbase))
}
