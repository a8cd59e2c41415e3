//! Replays a sample's writes on a simulated cluster.
//!
//! Each server gets equally many regions, and they are neighbours. A sample shows only long stretches
//! of time, in which a hot spot that moves from region to region would otherwise pass for an even load.
//!
//! Time passes in *windows* of equally many writes.
//! Between windows, records expire, a region that has outgrown its size splits in place, and its
//! server hands its coldest region to the server that has the fewest.

use crate::keyed::{Cut, Keyed};
use crate::sample::Timeline;

/// How many standard deviations a count must be from its mean not to be chance. Thousands of counts
/// are tested, so this is high.
const SIGMAS: f64 = 3.5;
/// A window gives each server about this many writes, within these limits on their number.
const WRITES_A_SERVER: usize = 40;
const WINDOWS: (usize, usize) = (8, 160);
/// Figures that must be steady are taken over this many stretches of the whole time.
const STRETCHES: usize = 16;
/// A region is not split finer than the sample can show.
const FEWEST_TO_SPLIT: usize = 16;
/// The days that a sample without times is taken to cover.
const ASSUMED_DAYS: f64 = 30.0;

/// The records a day, 100 a second, that one region takes with ease even if its peaks are tenfold.
pub(crate) const CALM_ROWS_A_DAY: f64 = 8_640_000.0;

/// The cluster that is simulated.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Cluster {
    /// How many region servers there are; 10 by default.
    pub servers: usize,
    /// How many records are written in a day. By default, as many as in the sample.
    pub rows_per_day: Option<f64>,
    /// The size at which a region splits; 10 GiB by default, as in HBase.
    pub region_bytes: u64,
    /// Each server's memory for writes; 4 GiB by default.
    pub write_memory: u64,
    /// The size at which a region's writes are flushed; 128 MiB by default.
    pub flush_bytes: u64,
}

impl Default for Cluster {
    fn default() -> Cluster {
        Cluster {
            servers: 10,
            rows_per_day: None,
            region_bytes: 10 << 30,
            write_memory: 4 << 30,
            flush_bytes: 128 << 20,
        }
    }
}

impl Cluster {
    /// The regions, and the buckets, that a remedy asks for.
    pub fn enough_regions(&self) -> usize {
        2 * self.servers
    }

    /// Whether so little is written that it does not matter how that spreads. A sample's own rate does not
    /// tell, since it may be any part of the whole.
    pub(crate) fn is_calm(&self) -> bool {
        self.rows_per_day.is_some_and(|rows| rows < CALM_ROWS_A_DAY)
    }

    /// How many records each of a sample stands for at this rate.
    pub(crate) fn weight(&self, timeline: &Timeline) -> f64 {
        let days = timeline.days().unwrap_or(ASSUMED_DAYS);
        self.rows_per_day.map_or(timeline.weight, |rows| rows * days / timeline.len() as f64)
    }

    /// The fewest records from which the spread of writes can be judged.
    pub(crate) fn fewest_records(&self) -> usize {
        (20 * self.servers).max(100)
    }
}

/// A server that takes over twice its fair share of the writes, beyond what chance explains.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct HotSpot {
    /// Its share of the writes at the worst time.
    pub share: f64,
    /// The share of the time for which some server is that hot.
    pub how_often: f64,
}

/// How the writes to one table fall on the servers.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Writes {
    /// Each server's share of the writes in the busiest stretch of time.
    pub busiest: Vec<f64>,
    /// The hot spot, if there is one.
    pub hot_spot: Option<HotSpot>,
    /// The most regions that a server writes to in a stretch of time, as the median over time.
    pub active_regions: usize,
    /// How many regions there are in the end.
    pub regions: usize,
    /// The bytes of all that is written, before compression.
    pub bytes: f64,
    /// How many regions have lost all their records to the TTL.
    pub dead_regions: usize,
    /// The highest multiple of a fair share that chance does not explain, at least 1.
    pub(crate) pressure: f64,
}

impl Writes {
    /// The busiest server's load, as a multiple of its fair share.
    pub fn peak(&self) -> f64 {
        self.busiest.iter().copied().fold(0.0, f64::max) * self.busiest.len() as f64
    }

    /// Takes into account that `count` of all `total` writes always go to one place.
    pub(crate) fn note_stream(&mut self, count: usize, total: usize) {
        let servers = self.busiest.len();
        let share = count as f64 / total.max(1) as f64;
        let is_worse = self.hot_spot.is_none_or(|spot| spot.share < share);
        if is_worse && beyond_chance(count, total, 2.0 / servers as f64) {
            self.busiest.fill((1.0 - share) / (servers - 1) as f64);
            self.busiest[servers - 1] = share;
            self.hot_spot = Some(HotSpot { share, how_often: 1.0 });
            self.pressure = self.pressure.max(share * servers as f64);
        }
    }
}

/// Whether `count` of `total` is more than a share of `share` would give by chance.
pub(crate) fn beyond_chance(count: usize, total: usize, share: f64) -> bool {
    let mean = total as f64 * share;
    count as f64 > mean + SIGMAS * (mean * (1.0 - share).max(0.0)).sqrt() + 0.5
}

/// What a replay needs to know of a table besides its keys.
#[derive(Clone, Copy)]
pub(crate) struct Table<'a> {
    pub cuts: &'a [Cut],
    pub splits: bool,
    pub ttl_ms: Option<i64>,
    pub record_bytes: f64,
}

#[derive(Clone, Copy, Default)]
struct Region {
    start: usize,
    server: usize,
    alive: usize,
    was_written: bool,
    /// Its writes in the current stretch.
    recent: usize,
}

struct Replay<'a> {
    cluster: &'a Cluster,
    keyed: &'a Keyed,
    regions: Vec<Region>,
    /// By rank.
    alive: Vec<bool>,
}

pub(crate) fn replay(
    cluster: &Cluster,
    keyed: &Keyed,
    timeline: &Timeline,
    table: Table<'_>,
) -> Writes {
    let mut replay = Replay::new(cluster, keyed, table);
    let count = (timeline.len() / (WRITES_A_SERVER * cluster.servers)).clamp(WINDOWS.0, WINDOWS.1);
    let weight = cluster.weight(timeline);
    let largest = ((cluster.region_bytes as f64 / (weight * table.record_bytes)) as usize)
        .max(FEWEST_TO_SPLIT);
    let ranks = |places: std::ops::Range<usize>| {
        timeline.order[places].iter().filter_map(|record| keyed.ranks[*record as usize])
    };
    let mut windows = Vec::new();
    let mut active = Vec::new();
    let mut oldest = 0;
    for window in 0..count {
        let end = (window + 1) * timeline.len() / count;
        let mut writes = vec![0; cluster.servers];
        ranks(window * timeline.len() / count..end)
            .for_each(|rank| writes[replay.write(rank as usize)] += 1);
        windows.push(writes);
        if let Some(ttl_ms) = table.ttl_ms.filter(|_| timeline.is_clock && end > 0) {
            let expired = (oldest..end)
                .take_while(|place| timeline.at(*place) <= timeline.at(end - 1) - ttl_ms)
                .count();
            ranks(oldest..oldest + expired).for_each(|rank| replay.expire(rank as usize));
            oldest += expired;
        }
        if table.splits {
            replay.split(largest);
        }
        if (window + 1) % count.div_ceil(STRETCHES) == 0 {
            active.push(replay.end_stretch());
        }
    }
    active.sort_unstable();
    let is_dead = |region: &&Region| region.was_written && region.alive == 0;
    Writes {
        active_regions: active[active.len() / 2],
        regions: replay.regions.len(),
        bytes: weight * table.record_bytes * timeline.len() as f64,
        dead_regions: replay.regions.iter().filter(is_dead).count(),
        ..judge(&windows)
    }
}

impl<'a> Replay<'a> {
    fn new(cluster: &'a Cluster, keyed: &'a Keyed, table: Table<'_>) -> Self {
        let mut regions: Vec<Region> =
            table.cuts.iter().map(|cut| Region { start: cut.rank, ..Region::default() }).collect();
        // An empty region takes no writes, and would crowd the others onto fewer servers.
        let ends = table.cuts.iter().skip(1).map(|cut| cut.rank).chain([keyed.len()]);
        let filled = regions.iter_mut().zip(ends).filter(|(region, end)| region.start < *end);
        let mut used: Vec<_> = filled.map(|(region, _)| region).collect();
        let period = |region: &Region| keyed.entries[region.start].period;
        for of_table in used.chunk_by_mut(|a, b| period(a) == period(b)) {
            let count = of_table.len();
            for (index, region) in of_table.iter_mut().enumerate() {
                region.server = index * cluster.servers / count;
            }
        }
        Replay { cluster, keyed, regions, alive: vec![false; keyed.len()] }
    }

    fn region_of(&mut self, rank: usize) -> &mut Region {
        let index = self.regions.partition_point(|region| region.start <= rank) - 1;
        &mut self.regions[index]
    }

    /// Returns the server that takes the write.
    fn write(&mut self, rank: usize) -> usize {
        self.alive[rank] = true;
        let region = self.region_of(rank);
        region.alive += 1;
        region.recent += 1;
        region.was_written = true;
        region.server
    }

    fn expire(&mut self, rank: usize) {
        self.alive[rank] = false;
        self.region_of(rank).alive -= 1;
    }

    fn split(&mut self, largest: usize) {
        let mut index = 0;
        while let Some(&region) = self.regions.get(index) {
            let Some((start, below)) =
                (region.alive > largest).then(|| self.middle(region)).flatten()
            else {
                index += 1;
                continue;
            };
            self.regions[index].alive = below;
            self.regions.insert(index + 1, Region { start, alive: region.alive - below, ..region });
            self.balance(region.server);
        }
    }

    /// The start of the row that halves a region, and the live records below it. A row is never cut.
    fn middle(&self, region: Region) -> Option<(usize, usize)> {
        let middle = (region.start..self.alive.len())
            .filter(|rank| self.alive[*rank])
            .nth(region.alive / 2)?;
        let start = self.keyed.rank_at(self.keyed.entries[middle].period, self.keyed.row(middle));
        let below = self.alive[region.start..start].iter().filter(|alive| **alive).count();
        (below > 0).then_some((start, below))
    }

    fn balance(&mut self, grown: usize) {
        let mut held = vec![0; self.cluster.servers];
        self.regions.iter().for_each(|region| held[region.server] += 1);
        let emptiest = (0..held.len()).min_by_key(|server| held[*server]).unwrap_or(grown);
        let own = self.regions.iter_mut().filter(|region| region.server == grown);
        let coldest = own.min_by_key(|region| region.recent);
        if let Some(region) = coldest.filter(|_| held[grown] > held[emptiest] + 1) {
            region.server = emptiest;
        }
    }

    /// The most regions that one server wrote to.
    fn end_stretch(&mut self) -> usize {
        let mut active = vec![0; self.cluster.servers];
        self.regions.iter_mut().for_each(|region| {
            active[region.server] += usize::from(std::mem::take(&mut region.recent) > 0)
        });
        active.into_iter().max().unwrap_or(0)
    }
}

/// Looks at single windows, where a burst shows, and at runs of them, where a mild skew does.
fn judge(windows: &[Vec<usize>]) -> Writes {
    let servers = windows[0].len();
    let fair = 1.0 / servers as f64;
    let mut writes = Writes { pressure: 1.0, ..Writes::default() };
    let top = |counts: &Vec<usize>| {
        (counts.iter().copied().max().unwrap_or(0), counts.iter().sum::<usize>().max(1))
    };
    let top_share = |counts: &Vec<usize>| top(counts).0 as f64 / top(counts).1 as f64;
    let stretch = windows.len().div_ceil(STRETCHES);
    for length in [1, stretch, 4 * stretch, windows.len()] {
        let sum = |run: &[Vec<usize>]| {
            (0..servers).map(|server| run.iter().map(|window| window[server]).sum()).collect()
        };
        let runs: Vec<Vec<usize>> = windows.chunks_exact(length).map(sum).collect();
        let hot: Vec<&Vec<usize>> =
            runs.iter().filter(|run| beyond_chance(top(run).0, top(run).1, 2.0 * fair)).collect();
        for (count, total) in runs.iter().map(top) {
            let mean = total as f64 * fair;
            writes.pressure = writes.pressure.max((count as f64 - SIGMAS * mean.sqrt()) / mean);
        }
        let shown = if !hot.is_empty() {
            hot.clone()
        } else if length == stretch {
            runs.iter().collect()
        } else {
            Vec::new()
        };
        let worst = shown.into_iter().max_by(|a, b| top_share(a).total_cmp(&top_share(b)));
        if let Some(worst) = worst.filter(|_| writes.hot_spot.is_none()) {
            writes.busiest =
                worst.iter().map(|count| *count as f64 / top(worst).1 as f64).collect();
            let how_often = hot.len() as f64 / runs.len() as f64;
            writes.hot_spot =
                (!hot.is_empty()).then(|| HotSpot { share: top_share(worst), how_often });
        }
    }
    writes
}
