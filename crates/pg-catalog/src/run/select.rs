//! Takes the tuples of a `SELECT` through its other clauses.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use super::{Frame, Run, Tuple};
use crate::error::{Result, fail};
use crate::functions::Aggregate;
use crate::plan::{Aggregation, Expr, Select, SortKey, Window};
use crate::types::Type;
use crate::value::{Row, Value};

impl Run<'_> {
    pub(super) fn select(&self, select: &Select, outer: &Frame) -> Result<Vec<Row>> {
        let frame = &Frame { scope: select.scope, tuple: &[], outer: Some(outer) };
        let offset = self.count(&select.offset, frame)?.unwrap_or(0);
        let limit = self.count(&select.limit, frame)?.unwrap_or(usize::MAX);
        self.catalog.budget.work(select.slots)?;
        let mut tuples = self.join(&select.steps, vec![None; select.slots], frame)?;
        if let Some(keys) = &select.group_by {
            tuples = self.group(select, keys, tuples, frame)?;
        }
        for window in &select.windows {
            tuples = self.window(window, tuples, frame)?;
        }
        if !select.sets.is_empty() {
            tuples = self.expand(&select.sets, tuples, frame)?;
        }
        if !select.order_by.is_empty() {
            tuples =
                self.sort(&select.order_by, tuples, frame)?.into_iter().map(|it| it.1).collect();
        }
        if let Some(keys) = &select.distinct_on {
            let groups = self.partition(keys, tuples, frame)?.into_iter();
            tuples = groups.filter_map(|group| group.into_iter().next()).collect();
        }
        let tuples = tuples.iter().skip(offset).take(limit);
        tuples.map(|tuple| self.row(&select.outputs, &frame.at(tuple))).collect()
    }

    fn count(&self, expr: &Option<Expr>, frame: &Frame) -> Result<Option<usize>> {
        match expr.as_ref().map(|expr| self.eval(expr, frame)).transpose()? {
            Some(Value::Int(..0)) => fail!("2201W", "LIMIT and OFFSET must not be negative"),
            Some(Value::Int(count)) => Ok(Some(count as usize)),
            _ => Ok(None),
        }
    }

    /// The tuples with equal keys, in the order of the first of each.
    fn partition(
        &self,
        keys: &[Expr],
        tuples: Vec<Tuple>,
        frame: &Frame,
    ) -> Result<Vec<Vec<Tuple>>> {
        let mut positions = HashMap::new();
        let mut groups: Vec<Vec<Tuple>> = Vec::new();
        for tuple in tuples {
            let at = *positions.entry(self.row(keys, &frame.at(&tuple))?).or_insert(groups.len());
            groups.resize_with(positions.len(), Vec::new);
            groups[at].push(tuple);
        }
        Ok(groups)
    }

    /// The items in order, each with the values of its keys.
    fn sort<T: AsRef<Tuple>>(
        &self,
        keys: &[SortKey],
        items: impl IntoIterator<Item = T>,
        frame: &Frame,
    ) -> Result<Vec<(Row, T)>> {
        let values = |item: &T| self.row(keys.iter().map(|it| &it.expr), &frame.at(item.as_ref()));
        let keyed = items.into_iter().map(|item| Ok((values(&item)?, item)));
        let mut keyed = keyed.collect::<Result<Vec<_>>>()?;
        keyed.sort_by(|(a, _), (b, _)| {
            let mut orders = keys.iter().zip(a.iter().zip(b.iter())).map(|(key, (a, b))| {
                let is_reversed =
                    if a.is_null() || b.is_null() { key.nulls_first } else { key.descending };
                if is_reversed { b.cmp(a) } else { a.cmp(b) }
            });
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        });
        Ok(keyed)
    }

    /// One tuple for each group: its first, with the aggregates in their slots.
    fn group(
        &self,
        select: &Select,
        keys: &[Expr],
        tuples: Vec<Tuple>,
        frame: &Frame,
    ) -> Result<Vec<Tuple>> {
        let groups =
            if keys.is_empty() { vec![tuples] } else { self.partition(keys, tuples, frame)? };
        let mut kept = Vec::new();
        for group in groups {
            let mut tuple = group.first().cloned().unwrap_or_else(|| vec![None; select.slots]);
            for aggregation in &select.aggregates {
                tuple[aggregation.slot.index] = Some(self.aggregate(aggregation, &group, frame)?);
            }
            if self.holds(&select.having, &frame.at(&tuple))? {
                kept.push(tuple);
            }
        }
        Ok(kept)
    }

    fn aggregate(&self, aggregation: &Aggregation, group: &[Tuple], frame: &Frame) -> Result<Row> {
        let Aggregation { function, args, ty, distinct, filter, order_by, .. } = aggregation;
        let mut rows = Vec::new();
        let mut seen = HashSet::new();
        for (_, tuple) in self.sort(order_by, group, frame)? {
            if self.holds(filter, &frame.at(tuple))? {
                let row = self.row(args, &frame.at(tuple))?;
                rows.extend((!distinct || seen.insert(row.clone())).then_some(row));
            }
        }
        // PostgreSQL finds distinct values by sorting them, and queries count on that order.
        if *distinct && order_by.is_empty() {
            rows.sort();
        }
        let input = args.first().map_or(Type::UNKNOWN, |arg| arg.ty);
        self.keep([function.fold(self.catalog, &rows, input, *ty)].into_iter())
    }

    /// A tuple's frame is its partition, as far as the last tuple that sorts equal to it.
    fn window(&self, window: &Window, tuples: Vec<Tuple>, frame: &Frame) -> Result<Vec<Tuple>> {
        let Window { aggregation, partition_by, order_by } = window;
        let mut done = Vec::new();
        for partition in self.partition(partition_by, tuples, frame)? {
            let (keys, mut tuples): (Vec<_>, Vec<_>) =
                self.sort(order_by, partition, frame)?.into_iter().unzip();
            let mut start = 0;
            for (peers, dense_rank) in keys.chunk_by(|a, b| a == b).zip(1..) {
                let end = start + peers.len();
                let number = |number: usize| self.keep([Ok(number.into())].into_iter());
                let shared = match aggregation.function {
                    Aggregate::RowNumber => None,
                    Aggregate::Rank => Some(number(start + 1)?),
                    Aggregate::DenseRank => Some(number(dense_rank)?),
                    _ => Some(self.aggregate(aggregation, &tuples[..end], frame)?),
                };
                for (tuple, row_number) in tuples[start..end].iter_mut().zip(start + 1..) {
                    tuple[aggregation.slot.index] =
                        Some(shared.clone().map_or_else(|| number(row_number), Ok)?);
                }
                start = end;
            }
            done.extend(tuples);
        }
        Ok(done)
    }

    /// Set-returning functions go in step, and the shorter ones end in nulls.
    fn expand(
        &self,
        sets: &[(usize, Expr)],
        tuples: Vec<Tuple>,
        frame: &Frame,
    ) -> Result<Vec<Tuple>> {
        let mut expanded = Vec::new();
        for mut tuple in tuples {
            let results = self.evals(sets.iter().map(|it| &it.1), &frame.at(&tuple))?;
            for at in 0..results.iter().map(|it| it.elements().len()).max().unwrap_or(0) {
                for ((slot, _), result) in sets.iter().zip(&results) {
                    tuple[*slot] = result.elements().get(at).map(|it| [it.clone()].into());
                }
                expanded.push(self.copy(&tuple)?);
            }
        }
        Ok(expanded)
    }
}
