//! What a query asks of a key order, and the way through it that it gets.

use rowhouse_model::KeyRange;

use super::{Condition, SkipFilter, SortKey, Sorted};

/// What a query wants.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// Which records.
    pub condition: &'a Condition,
    /// In which order; empty for any.
    pub sort: &'a [SortKey],
    /// Under `table_per`, the periods whose tables exist.
    pub periods: &'a [i64],
    /// The instant by which records have expired.
    pub now: i64,
}

/// What to read of one key order to answer a request.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Route {
    /// How the rows are reached.
    pub access: Access,
    /// Stages follow one another. The streams of one stage must be merged to keep `sorted`.
    pub stages: Vec<Vec<Stream>>,
    /// The order of the records, if it is of use to the request.
    pub sorted: Option<Sorted>,
    /// What to seek by within the ranges.
    pub skip_filter: Option<SkipFilter>,
    /// The ranges of qualifiers to read of a wide row; `None` for all.
    pub qualifiers: Option<Vec<KeyRange>>,
    /// What is done about each of [`KeyOrder::segments`](crate::KeyOrder::segments).
    pub handling: Vec<Handling>,
}

impl Route {
    /// Every stream, stage by stage.
    pub fn streams(&self) -> impl Iterator<Item = &Stream> {
        self.stages.iter().flatten()
    }

    /// How many ranges there are in all.
    pub fn range_count(&self) -> usize {
        self.streams().map(|stream| stream.ranges.len()).sum()
    }
}

/// Ranges of one table that are read one after another.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stream {
    /// Which period table, under `table_per`.
    pub period: Option<i64>,
    /// In key order.
    pub ranges: Vec<KeyRange>,
}

/// How a route reaches its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// By their whole keys.
    Get,
    /// By scanning ranges.
    Ranges,
    /// By seeking over a leading part that the query leaves open.
    Skip,
    /// By reading them all.
    Full,
}

impl Access {
    /// `get`, `ranges`, `skip` or `full`.
    pub fn name(self) -> &'static str {
        ["get", "ranges", "skip", "full"][self as usize]
    }
}

/// What a route does about one part of the key. Later variants read more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Handling {
    /// The query fixes it to at most this many values at a time.
    Fixed(usize),
    /// The query leaves it open, but it has at most this many values, and each is tried.
    Enumerated(usize),
    /// The query limits it to some ranges.
    Bounded,
    /// The scan seeks to the ranges that the query limits it to, since parts before it are open or
    /// the ranges are too many to list.
    Sought,
    /// It is open, and the scan seeks from each of its values to the next.
    Skipped,
    /// It is open, and narrows nothing.
    Open,
}
