//! The end of a query: result columns, `DISTINCT`, `ORDER BY`, `OFFSET` and `LIMIT`.

use std::cmp::Ordering;
use std::ops::ControlFlow;

use foldhash::{HashSet, HashSetExt};
use rowhouse_design::ranges::Sorted;
use rowhouse_design::{Decoded, Record};
use rowhouse_model::TableName;
use rowhouse_types::Value;

use super::groups::push_key;
use super::reader::Consumer;
use super::{Allowance, Result};
use crate::statement::{Expr, OrderTerm, Select};

type RowSink<'a> = &'a mut dyn FnMut(&[Value<'_>]) -> ControlFlow<()>;

pub(super) struct Output<'a> {
    select: &'a Select,
    /// The order in which records come, if they must still be sorted within its runs.
    runs: Option<&'a Sorted>,
    /// The first record of the current run.
    run_head: Option<Record>,
    /// Whether rows must be held and sorted.
    sorts: bool,
    /// Whether the result's columns are the input's, as with `SELECT *`.
    passes_through: bool,
    /// The result columns of the row in hand, and then if it is to be sorted its sort keys.
    row: Record,
    held: Vec<Box<[Value<'static>]>>,
    /// Whether the first `needed` held rows are sorted, so that the last of them is the one to beat.
    pruned: bool,
    seen: HashSet<Box<[u8]>>,
    allowance: Allowance,
    key: Vec<u8>,
    gate: Limit<'a>,
}

/// Applies `OFFSET` and `LIMIT` to rows in their final order.
struct Limit<'a> {
    sink: RowSink<'a>,
    skip: u64,
    left: u64,
    returned: u64,
}

impl Limit<'_> {
    fn needed(&self) -> u64 {
        if self.left == 0 { 0 } else { self.left.saturating_add(self.skip) }
    }

    #[inline]
    fn emit(&mut self, row: &[Value<'_>]) {
        if self.skip > 0 {
            self.skip -= 1;
        } else if self.left > 0 {
            self.returned += 1;
            self.left = if (self.sink)(row).is_break() {
                0
            } else {
                self.left - u64::from(self.left != u64::MAX)
            };
        }
    }
}

impl<'a> Output<'a> {
    pub(super) fn new(
        select: &'a Select,
        sorted: Option<&'a Sorted>,
        allowance: Allowance,
        sink: RowSink<'a>,
    ) -> Self {
        let sorts = !select.order.is_empty() && !sorted.is_some_and(|sorted| sorted.complete);
        let in_place =
            select.outputs.iter().enumerate().all(|(index, expr)| *expr == Expr::Column(index));
        Output {
            select,
            runs: sorted.filter(|_| sorts),
            run_head: None,
            sorts,
            passes_through: in_place && !sorts && !select.distinct,
            row: Record::new(select.outputs.len() + if sorts { select.order.len() } else { 0 }),
            held: Vec::new(),
            pruned: false,
            seen: HashSet::new(),
            allowance,
            key: Vec::new(),
            gate: Limit {
                sink,
                skip: select.offset,
                left: select.limit.unwrap_or(u64::MAX),
                returned: 0,
            },
        }
    }

    /// Takes a record, or the row of a group.
    #[inline]
    pub(super) fn push(&mut self, input: &[Value<'_>]) -> Result<()> {
        let width = self.select.outputs.len();
        if self.gate.needed() == 0 {
            return Ok(());
        }
        if self.passes_through {
            self.gate.emit(&input[..width]);
            return Ok(());
        }
        let sort_keys = self.select.order.iter().map(|term| &term.expr);
        for (index, expr) in
            self.select.outputs.iter().chain(sort_keys).take(self.row.len()).enumerate()
        {
            self.row.set(index, expr.eval(input)?);
        }
        match self.select.distinct && self.is_repeat()? {
            true => {}
            false if self.sorts => self.hold(),
            false => self.gate.emit(&self.row),
        }
        Ok(())
    }

    fn is_repeat(&mut self) -> Result<bool> {
        self.key.clear();
        self.row[..self.select.outputs.len()]
            .iter()
            .for_each(|value| push_key(value, &mut self.key));
        if self.seen.contains(&self.key[..]) {
            return Ok(true);
        }
        self.seen.insert(self.key[..].into());
        self.allowance.spend(self.key.len()).map(|()| false)
    }

    /// Under a `LIMIT`, at most twice the rows that are needed are held.
    fn hold(&mut self) {
        let needed = usize::try_from(self.gate.needed()).unwrap_or(usize::MAX);
        if self.pruned && compare(self.select, &self.row, &self.held[needed - 1]).is_ge() {
            return;
        }
        self.held.push(self.row[..].into());
        if self.held.len() / 2 >= needed {
            self.sort();
            self.held.truncate(needed);
            self.pruned = true;
        }
    }

    fn sort(&mut self) {
        self.held.sort_by(|a, b| compare(self.select, a, b));
    }

    fn release(&mut self) {
        self.sort();
        self.pruned = false;
        for row in self.held.drain(..) {
            self.gate.emit(&row[..self.select.outputs.len()]);
        }
    }

    /// Hands over the rows that are still held, and says how many there were in all.
    pub(super) fn finish(mut self) -> u64 {
        self.release();
        self.gate.returned
    }
}

impl Consumer for Output<'_> {
    fn take(&mut self, _: &TableName, found: Decoded<'_>) -> Result<()> {
        if let Some(runs) = self.runs
            && self.run_head.as_ref().is_none_or(|head| runs.compare(head, found.record).is_ne())
        {
            self.release();
            self.run_head.get_or_insert_default().copy_from(found.record);
        }
        self.push(found.record)
    }

    fn wanted(&self) -> u64 {
        match self.gate.needed() {
            needed @ (0 | u64::MAX) => needed,
            // Only the first record of the next run shows that this one has ended.
            needed if self.runs.is_some() => needed.saturating_sub(self.held.len() as u64) + 1,
            _ if self.sorts => u64::MAX,
            needed => needed,
        }
    }
}

fn compare(select: &Select, a: &[Value<'_>], b: &[Value<'_>]) -> Ordering {
    let by = |(term, (a, b)): (&OrderTerm, (&Value<'_>, &Value<'_>))| {
        let by_presence = a.is_missing() != b.is_missing();
        let ascending = if by_presence { term.missing_first } else { !term.descending };
        if ascending { a.compare(b) } else { b.compare(a) }
    };
    let keys = a.iter().zip(b).skip(select.outputs.len());
    select.order.iter().zip(keys).map(by).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}
