//! Follows a plan, and hands the records that match to a consumer.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::atomic::{AtomicBool, AtomicU64};

use rowhouse_design::ranges::{Access, Route};
use rowhouse_design::{Decoded, Decoder, Design, DesignExpiry, DesignExt, KeyOrder};
use rowhouse_model::{Filter, Grid, KeyRange, ReadView, Scan, Scanner, Selection, TableName};

use super::cursor::Cursor;
use super::lookup::Lookup;
use super::overlay::Overlay;
use super::plan::{Plan, table_of};
use super::{QueryStats, Result, check_stop, merge, pushdown};
use crate::statement::{Expr, Select};

/// The most rows that one call asks a store for.
pub(crate) const MAX_BATCH: u64 = 4096;
const PIECES_A_THREAD: usize = 4;

/// Takes the records that match a query.
pub(crate) trait Consumer {
    fn take(&mut self, table: &TableName, found: Decoded<'_>) -> Result<()>;

    /// How many more records are likely to be enough: 0 when no more are of use.
    fn wanted(&self) -> u64;

    fn takes_grids(&self) -> bool {
        false
    }

    /// Takes rows that have passed no [`Gate`], and says whether it has. If not, they come as records.
    fn take_grid(&mut self, _grid: &dyn Grid) -> Result<bool> {
        Ok(false)
    }
}

/// What a record must pass: its expiry, and a condition.
pub(crate) struct Gate<'a> {
    pub design: &'a Design,
    pub filter: Option<Expr>,
    pub now: i64,
    pub stop: Option<&'a AtomicBool>,
}

impl Gate<'_> {
    #[inline]
    pub(crate) fn admits(&self, found: Decoded<'_>) -> Result<bool> {
        if self
            .design
            .expires_at(found.record, found.written)
            .is_some_and(|expiry| expiry <= self.now)
        {
            return Ok(false);
        }
        let Some(filter) = &self.filter else { return Ok(true) };
        // A condition can be so costly that a batch takes minutes.
        self.stop.map_or(Ok(()), check_stop)?;
        Ok(filter.test(found.record)? == Some(true))
    }
}

pub(crate) struct Reader<'a> {
    pub store: &'a dyn ReadView,
    pub design: &'a Design,
    pub select: &'a Select,
    pub plan: &'a Plan,
    pub order: &'a KeyOrder,
    pub decoder: Decoder,
    pub selection: Selection,
    /// Whether the store tests a part of the condition.
    pub is_filtered: bool,
    pub gate: Gate<'a>,
    /// In a trial, how many more records may be read. The cursors end when none may.
    pub records_left: Option<AtomicU64>,
}

/// A scanner of each table that is never advanced. Its forks share its read point.
pub(crate) type Roots = BTreeMap<TableName, Box<dyn Scanner>>;

pub(crate) type Piece = (TableName, Vec<KeyRange>);

impl<'a> Reader<'a> {
    pub(crate) fn new(
        store: &'a dyn ReadView,
        design: &'a Design,
        select: &'a Select,
        plan: &'a Plan,
    ) -> Self {
        let order = &design.orders()[plan.order];
        let leads_back = |field| plan.looks_up && design.main().key_fields().contains(&field);
        let decoder = order.decoder_of(|field| plan.fields[field] || leads_back(field));
        let mut selection = within(decoder.selection().clone(), plan.route.qualifiers.as_deref());
        let filter = select.filter.as_ref().map(|filter| answerable(filter, order));
        // A skip scan steers by the rows that it sees.
        let scans_rows = !order.is_wide()
            && plan.route.access != Access::Get
            && plan.route.skip_filter.is_none();
        let pushed = filter.as_ref().filter(|_| scans_rows && store.is_remote());
        let pushed = pushed.and_then(|condition| pushdown::filter(design, order, condition));
        let is_filtered = pushed.is_some();
        selection.filter = pushed.or(selection.filter);
        Reader {
            is_filtered,
            store,
            design,
            select,
            plan,
            order,
            decoder,
            selection,
            gate: Gate { design, filter, now: plan.now, stop: None },
            records_left: None,
        }
    }

    pub(crate) fn route(&self) -> &'a Route {
        &self.plan.route
    }

    pub(crate) fn reversed(&self) -> bool {
        self.route().sorted.as_ref().is_some_and(|sorted| sorted.reversed)
    }

    /// Whether rows are fetched by their keys instead of scanned.
    pub(crate) fn gets(&self) -> bool {
        self.route().access == Access::Get && !self.order.is_wide()
    }

    /// Reads on one thread, in the route's order.
    pub(crate) fn read(&self, consumer: &mut impl Consumer) -> Result<QueryStats> {
        let Some(own) = &self.plan.own else { return self.read_stored(consumer) };
        let mut overlay = Overlay::adding(self, own, consumer)?;
        let stats = self.read_stored(&mut overlay)?;
        overlay.finish().map(|()| stats)
    }

    /// The records that a transaction has written, which are in no [piece](Self::pieces).
    pub(crate) fn read_own(&self, consumer: &mut impl Consumer) -> Result<()> {
        self.plan.own.as_ref().map_or(Ok(()), |own| Overlay::adding(self, own, consumer)?.finish())
    }

    fn read_stored(&self, consumer: &mut impl Consumer) -> Result<QueryStats> {
        let roots = self.roots()?;
        let stats = self.looking_up(consumer, |consumer| {
            let mut stats = QueryStats::default();
            for stage in &self.route().stages {
                let cursors = stage.iter().map(|stream| {
                    Cursor::new(
                        self,
                        &roots,
                        table_of(self.design, self.order, stream.period),
                        &stream.ranges,
                    )
                });
                stats += match &self.route().sorted {
                    Some(sorted) if stage.len() > 1 => {
                        merge::merge(cursors.collect(), sorted, consumer)?
                    }
                    _ => drain(cursors, consumer)?,
                };
            }
            Ok(stats)
        })?;
        Ok(QueryStats { ranges: self.route().range_count() as u64, ..stats })
    }

    /// The route's ranges in its order, in pieces for so many threads to take in turn.
    pub(crate) fn pieces(&self, threads: usize) -> Result<Vec<Piece>> {
        let wanted = if threads == 1 { 1 } else { PIECES_A_THREAD * threads };
        let cuts = if self.gets() { 1 } else { wanted / self.route().range_count().max(1) };
        let mut pieces = Vec::new();
        for stream in self.route().streams() {
            let table = table_of(self.design, self.order, stream.period);
            let mut ranges = Vec::new();
            for mut range in stream.ranges.iter().cloned() {
                for cut in
                    if cuts > 1 { self.store.cut_points(&table, &range, cuts)? } else { Vec::new() }
                {
                    ranges
                        .push(KeyRange::new(std::mem::replace(&mut range.start, cut.clone()), cut));
                }
                ranges.push(range);
            }
            let chunks = ranges.chunks(ranges.len().div_ceil(wanted).max(1));
            pieces.extend(chunks.map(|ranges| (table.clone(), ranges.to_vec())));
        }
        Ok(pieces)
    }

    pub(crate) fn read_piece(
        &self,
        roots: &Roots,
        (table, ranges): &Piece,
        consumer: &mut impl Consumer,
    ) -> Result<QueryStats> {
        let cursor = Cursor::new(self, roots, table.clone(), ranges);
        let read = |consumer: &mut dyn Consumer| drain([cursor].into_iter(), consumer);
        match &self.plan.own {
            Some(own) => self.looking_up(&mut Overlay::new(self, own, consumer), read),
            None => self.looking_up(consumer, read),
        }
    }

    pub(crate) fn roots(&self) -> Result<Roots> {
        let mut roots = Roots::new();
        for stream in self.route().streams().filter(|_| !self.gets()) {
            let table = table_of(self.design, self.order, stream.period);
            if !roots.contains_key(&table) {
                let scan =
                    Scan::new(KeyRange::all(), self.selection.clone()).reversed(self.reversed());
                roots.insert(table.clone(), self.store.scan(&table, scan)?);
            }
        }
        Ok(roots)
    }

    /// Runs `read`, with the look-ups of a narrow copy before `consumer` if the plan has them.
    fn looking_up(
        &self,
        consumer: &mut impl Consumer,
        read: impl FnOnce(&mut dyn Consumer) -> Result<QueryStats>,
    ) -> Result<QueryStats> {
        if !self.plan.looks_up {
            return read(consumer);
        }
        let gate = Gate { filter: self.select.filter.clone(), ..self.gate };
        let mut lookup = Lookup::new(self.store, gate, &self.plan.fields, consumer);
        let mut stats = read(&mut lookup)?;
        stats += lookup.finish()?;
        Ok(stats)
    }
}

/// Reads streams one after another.
fn drain<'a>(
    cursors: impl Iterator<Item = Cursor<'a>>,
    consumer: &mut dyn Consumer,
) -> Result<QueryStats> {
    let mut stats = QueryStats::default();
    for mut cursor in cursors.map(Cursor::looking_ahead) {
        // The more records the condition has thrown away, the larger the batches grow.
        while consumer.wanted() > 0
            && cursor.advance(
                consumer.wanted().max((stats.rows_read + cursor.rows_read()) / 4).min(MAX_BATCH),
                consumer,
            )?
        {}
        stats += cursor.finish();
    }
    Ok(stats)
}

/// The parts of a condition that can be tested with the fields that `order` holds.
fn answerable(filter: &Expr, order: &KeyOrder) -> Expr {
    match filter {
        _ if !filter
            .any(&mut |part| matches!(part, Expr::Column(field) if !order.holds(*field))) =>
        {
            filter.clone()
        }
        Expr::All(parts) => Expr::All(parts.iter().map(|part| answerable(part, order)).collect()),
        _ => Expr::All(Vec::new()),
    }
}

/// Narrows a selection to some ranges of qualifiers.
pub(crate) fn within(selection: Selection, qualifiers: Option<&[KeyRange]>) -> Selection {
    let filter = |range: &KeyRange| {
        let stop = if range.stop.is_empty() {
            Bound::Unbounded
        } else {
            Bound::Excluded(range.stop.clone())
        };
        Filter::ColumnRange(Bound::Included(range.start.clone()), stop)
    };
    match qualifiers {
        None => selection,
        Some([only]) => selection.filtered(filter(only)),
        Some(several) => selection.filtered(Filter::Any(several.iter().map(filter).collect())),
    }
}
