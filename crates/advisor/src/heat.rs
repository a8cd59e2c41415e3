//! Where writes fall in the key space as time passes.

use std::fmt;

use rowhouse_types::clipped;

use crate::keyed::{Cut, Keyed};
use crate::labels::KeyLabels;
use crate::sample::Timeline;

const MAX_BANDS: usize = 20;
const MAX_COLUMNS: usize = 48;
/// A column holds at least this many writes for each band, so that chance does not look like heat.
const WRITES_A_CELL: usize = 25;
const LABEL_CHARACTERS: usize = 40;
/// A band is no hotter for being narrow: its heat is judged as if it were at least this share of
/// the table, which is what one of ten servers holds.
const NARROWEST: f64 = 0.1;

/// A heat map of key range against time. It displays as text, with darker blocks for more writes.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct HeatMap {
    /// For each band of keys, in key order, what its first key holds.
    pub labels: Vec<String>,
    /// For each band, its share of the traffic in each stretch of time.
    pub shares: Vec<Vec<f64>>,
    /// The first and the last time.
    pub times: (String, String),
}

impl HeatMap {
    pub(crate) fn new(
        keyed: &Keyed,
        timeline: &Timeline,
        cuts: &[Cut],
        labels: &KeyLabels,
    ) -> HeatMap {
        let bands: Vec<&Cut> = cuts.iter().step_by(cuts.len().div_ceil(MAX_BANDS).max(1)).collect();
        let columns = (timeline.len() / (WRITES_A_CELL * bands.len()).max(1)).clamp(8, MAX_COLUMNS);
        let one_write = columns as f64 / keyed.len() as f64;
        let mut shares = vec![vec![0.0; columns]; bands.len()];
        for (place, record) in timeline.order.iter().enumerate() {
            if let Some(rank) = keyed.ranks[*record as usize] {
                shares[bands.partition_point(|band| band.rank <= rank as usize) - 1]
                    [place * columns / timeline.len()] += one_write;
            }
        }
        let ends = bands.iter().skip(1).map(|next| next.rank).chain([keyed.len()]);
        let first_keys = bands.iter().zip(ends).map(|(band, end)| match band.rank < end {
            true => keyed.row(band.rank),
            false => &band.key[..],
        });
        HeatMap::of(shares, &first_keys.collect::<Vec<_>>(), labels)
    }

    pub(crate) fn of(shares: Vec<Vec<f64>>, first_keys: &[&[u8]], labels: &KeyLabels) -> HeatMap {
        let labels = labels.places(first_keys);
        let labels = labels.iter().map(|label| clipped(label, LABEL_CHARACTERS)).collect();
        HeatMap { labels, shares, times: Default::default() }
    }

    pub(crate) fn shade(&self, share: f64) -> Shade {
        let even = 1.0 / self.shares.len() as f64;
        Shade::of(share, even, even.max(NARROWEST))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shade {
    None,
    Few,
    Even,
    More,
    Busy,
    Hot,
}

impl Shade {
    /// For a part that takes `share` of the traffic. `fair` is a server's share, at least `even`.
    pub(crate) fn of(share: f64, even: f64, fair: f64) -> Shade {
        match share {
            _ if share > 2.0 * fair => Shade::Hot,
            _ if share > 1.5 * fair => Shade::Busy,
            _ if share > 1.2 * even => Shade::More,
            _ if share > 0.6 * even => Shade::Even,
            _ if share > 0.0 => Shade::Few,
            _ => Shade::None,
        }
    }

    fn block(self) -> &'static str {
        match self {
            Shade::None => " ",
            Shade::Few => "░",
            Shade::Even | Shade::More => "▒",
            Shade::Busy => "▓",
            Shade::Hot => "█",
        }
    }
}

impl fmt::Display for HeatMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = self.shares.first().map_or(0, Vec::len);
        let wide = (MAX_COLUMNS / columns.max(1)).max(1);
        for (label, band) in self.labels.iter().zip(&self.shares) {
            let blocks: String =
                band.iter().map(|share| self.shade(*share).block().repeat(wide)).collect();
            writeln!(f, "  │{blocks}│ {label}")?;
        }
        let (first, last) = &self.times;
        let width = (wide * columns).saturating_sub(first.chars().count()).max(last.len() + 1);
        writeln!(f, "   {first}{last:>width$}")?;
        writeln!(f, "   time runs to the right, keys run down; ░ few  ▒ even  ▓ busy  █ hot")
    }
}
