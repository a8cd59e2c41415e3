//! Follows a plan for a limited number of records, to see what it costs.

use std::sync::atomic::AtomicU64;

use rowhouse_design::Design;
use rowhouse_table::Catalog;

use super::plan::Plan;
use super::reader::Reader;
use super::{Enough, QueryStats};
use crate::statement::Select;

pub(super) enum Outcome {
    /// The query was answered.
    Ended(QueryStats),
    /// The budget ran out first.
    Cut(QueryStats),
    /// The error is left for the run to report, since another plan may not meet it.
    Failed,
}

pub(super) fn try_plan(
    snapshot: &Catalog,
    design: &Design,
    select: &Select,
    plan: &Plan,
    records: u64,
) -> Outcome {
    let resources = snapshot.resources();
    let mut reader = Reader::new(snapshot.view(), design, select, plan);
    reader.gate.stop = Some(&resources.stop);
    reader.records_left = Some(AtomicU64::new(records));
    let mut enough = Enough::new(select, plan, None);
    let answered =
        reader.read(&mut enough).map(|stats| QueryStats { rows_returned: enough.counted, ..stats });
    match (answered, reader.records_left.map(AtomicU64::into_inner)) {
        (Ok(stats), Some(0)) => Outcome::Cut(stats),
        (Ok(stats), _) => Outcome::Ended(stats),
        (Err(_), _) => Outcome::Failed,
    }
}
