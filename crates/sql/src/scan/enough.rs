//! Ends a read once it has the records that a `LIMIT`, or a lone `min` or `max`, can need.

use rowhouse_design::ranges::Sorted;
use rowhouse_design::{Decoded, Record};
use rowhouse_model::TableName;
use rowhouse_types::Value;

use super::Result;
use super::plan::Plan;
use super::reader::Consumer;
use crate::statement::Select;

/// With more, it takes longer to look for a row among those seen than to read on.
const MAX_DISTINCT: u64 = 10_000;

pub(crate) struct Enough<'a> {
    select: &'a Select,
    /// The order in which records come, if they must still be sorted within its runs.
    runs: Option<&'a Sorted>,
    limit: u64,
    /// The records so far that count towards the limit.
    pub counted: u64,
    /// The record that met the limit. The rest of its run may sort before it.
    last: Option<Record>,
    is_done: bool,
    /// Under `DISTINCT`, the rows so far, in order.
    seen: Vec<Vec<Value<'static>>>,
    consumer: Option<&'a mut dyn Consumer>,
}

impl<'a> Enough<'a> {
    /// After how many records a read can end, if any.
    pub(crate) fn limit(select: &Select, plan: &Plan) -> Option<u64> {
        plan.enough.filter(|&rows| !select.distinct || rows <= MAX_DISTINCT)
    }

    pub(crate) fn new(
        select: &'a Select,
        plan: &'a Plan,
        consumer: Option<&'a mut dyn Consumer>,
    ) -> Self {
        let runs = plan.route.sorted.as_ref().filter(|sorted| !sorted.complete);
        let limit = Self::limit(select, plan).unwrap_or(u64::MAX);
        Enough {
            select,
            runs,
            limit,
            counted: 0,
            last: None,
            is_done: limit == 0,
            seen: Vec::new(),
            consumer,
        }
    }

    fn counts(&mut self, record: &Record) -> Result<bool> {
        if let Some(grouping) = &self.select.grouping {
            let argument = grouping.aggregates.first().and_then(|it| it.argument.as_ref());
            return Ok(
                argument.map_or(Ok(true), |it| it.peek(record, |value| !value.is_missing()))?
            );
        }
        if !self.select.distinct || self.limit == u64::MAX {
            return Ok(true);
        }
        let row = self.select.outputs.iter().map(|expr| expr.eval(record).map(Value::into_owned));
        let row = row.collect::<Result<Vec<_>, _>>()?;
        let order = |seen: &Vec<Value<'_>>| {
            seen.iter()
                .zip(&row)
                .map(|(a, b)| a.compare(b))
                .find(|it| it.is_ne())
                .unwrap_or(std::cmp::Ordering::Equal)
        };
        Ok(self
            .seen
            .binary_search_by(order)
            .map_err(|place| self.seen.insert(place, row.clone()))
            .is_err())
    }
}

impl Consumer for Enough<'_> {
    fn take(&mut self, table: &TableName, found: Decoded<'_>) -> Result<()> {
        if let Some((runs, last)) = self.runs.zip(self.last.as_ref()) {
            self.is_done |= runs.compare(last, found.record).is_ne();
        }
        if self.is_done {
            return Ok(());
        }
        if self.last.is_none() && self.counts(found.record)? {
            self.counted += 1;
            if self.counted == self.limit {
                self.last = Some(found.record.clone());
                self.is_done = self.runs.is_none();
            }
        }
        self.consumer.as_mut().map_or(Ok(()), |consumer| consumer.take(table, found))
    }

    fn wanted(&self) -> u64 {
        let own = match self.limit {
            _ if self.is_done => 0,
            u64::MAX => u64::MAX,
            // Only the first record of the next run shows that this one has ended.
            limit => limit - self.counted + u64::from(self.runs.is_some()),
        };
        own.min(self.consumer.as_ref().map_or(u64::MAX, |consumer| consumer.wanted()))
    }
}
