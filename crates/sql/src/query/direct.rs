//! The answer to a plain query that needs no operator: its records come from the key as they are wanted.

use rowhouse_design::{Decoded, Record};
use rowhouse_model::TableName;

use super::RowSink;
use crate::scan::{Consumer, Plan, QueryError};
use crate::statement::{Expr, Select};

pub(super) fn suffices(select: &Select, plan: &Plan) -> bool {
    let is_sorted =
        select.order.is_empty() || plan.route.sorted.as_ref().is_some_and(|it| it.complete);
    is_sorted && select.grouping.is_none() && !select.distinct
}

pub(super) struct Direct<'a> {
    outputs: &'a [Expr],
    /// `None` if the result's columns are the record's own, as with `SELECT *`.
    row: Option<Record>,
    sink: RowSink<'a>,
    skip: u64,
    left: u64,
    pub returned: u64,
}

impl<'a> Direct<'a> {
    pub(super) fn new(select: &'a Select, sink: RowSink<'a>) -> Self {
        let outputs = &select.outputs;
        let are_in_place = outputs.iter().enumerate().all(|(at, expr)| *expr == Expr::Column(at));
        let row = (!are_in_place).then(|| Record::new(outputs.len()));
        Direct {
            outputs,
            row,
            sink,
            skip: select.offset,
            left: select.limit.unwrap_or(u64::MAX),
            returned: 0,
        }
    }
}

impl Consumer for Direct<'_> {
    #[inline]
    fn take(&mut self, _: &TableName, found: Decoded<'_>) -> Result<(), QueryError> {
        if self.skip > 0 || self.left == 0 {
            self.skip = self.skip.saturating_sub(1);
            return Ok(());
        }
        let row = match &mut self.row {
            Some(row) => {
                for (at, expr) in self.outputs.iter().enumerate() {
                    row.set(at, expr.eval(found.record)?);
                }
                &row[..]
            }
            None => &found.record[..self.outputs.len()],
        };
        self.returned += 1;
        self.left = if (self.sink)(row).is_break() {
            0
        } else {
            self.left - u64::from(self.left != u64::MAX)
        };
        Ok(())
    }

    fn wanted(&self) -> u64 {
        if self.left == 0 { 0 } else { self.left.saturating_add(self.skip) }
    }
}
