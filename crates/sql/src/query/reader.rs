//! Follows a plan, and hands the records that match to a consumer.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::atomic::AtomicBool;

use rowhouse_design::ranges::{Access, Route};
use rowhouse_design::{Decoded, Decoder, Design, DesignExpiry, DesignExt, KeyOrder};
use rowhouse_model::{Filter, KeyRange, ReadView, Scan, Scanner, Selection, TableName};

use super::cursor::Cursor;
use super::lookup::Lookup;
use super::plan::{Plan, table_of};
use super::{QueryStats, Result, check_stop, merge, pushdown};
use crate::statement::{Expr, Select};

/// The most rows that one call asks a store for.
pub(super) const MAX_BATCH: u64 = 4096;
/// With fewer rows than this, starting threads costs more than it saves.
const PARALLEL_ROWS: u64 = 20_000;

/// Takes the records that match a query.
pub(super) trait Consumer {
    fn take(&mut self, table: &TableName, found: Decoded<'_>) -> Result<()>;

    /// How many more records are likely to be enough: 0 when no more are of use.
    fn wanted(&self) -> u64;
}

/// What a record must pass: its expiry, and a condition.
pub(super) struct Gate<'a> {
    pub design: &'a Design,
    pub filter: Option<Expr>,
    pub now: i64,
    pub stop: Option<&'a AtomicBool>,
}

impl Gate<'_> {
    #[inline]
    pub(super) fn admits(&self, found: Decoded<'_>) -> Result<bool> {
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

pub(super) struct Reader<'a> {
    pub store: &'a dyn ReadView,
    design: &'a Design,
    select: &'a Select,
    pub plan: &'a Plan,
    pub order: &'a KeyOrder,
    pub decoder: Decoder,
    pub selection: Selection,
    /// Whether the store tests a part of the condition.
    pub is_filtered: bool,
    pub gate: Gate<'a>,
}

/// A scanner of each table that is never advanced. Its forks share its read point.
pub(super) type Roots = BTreeMap<TableName, Box<dyn Scanner>>;

/// What one thread reads.
type Share = Vec<(TableName, Vec<KeyRange>)>;

impl<'a> Reader<'a> {
    pub(super) fn new(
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
        }
    }

    pub(super) fn route(&self) -> &'a Route {
        &self.plan.route
    }

    pub(super) fn reversed(&self) -> bool {
        self.route().sorted.as_ref().is_some_and(|sorted| sorted.reversed)
    }

    /// Whether rows are fetched by their keys instead of scanned.
    pub(super) fn gets(&self) -> bool {
        self.route().access == Access::Get && !self.order.is_wide()
    }

    /// Reads on one thread, in the route's order.
    pub(super) fn read(&self, consumer: &mut impl Consumer) -> Result<QueryStats> {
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

    /// Reads in no order, on several threads if that pays, each into a consumer of its own.
    pub(super) fn read_in_parallel<C: Consumer + Send>(
        &self,
        threads: usize,
        new: impl Fn() -> C + Sync,
    ) -> Result<(Vec<C>, QueryStats)> {
        let rows = self.plan.rows_in_ranges(self.store, self.design)?;
        if threads == 1
            || rows.map_or(self.route().access != Access::Full, |rows| rows < PARALLEL_ROWS)
        {
            let mut consumer = new();
            return self.read(&mut consumer).map(|stats| (vec![consumer], stats));
        }
        let roots = self.roots()?;
        let work = |share: Share, roots: Roots| {
            let mut consumer = new();
            let cursors = share
                .iter()
                .map(|(table, ranges)| Cursor::new(self, &roots, table.clone(), ranges));
            self.looking_up(&mut consumer, |consumer| drain(cursors, consumer))
                .map(|stats| (consumer, stats))
        };
        std::thread::scope(|scope| {
            let mut workers = Vec::new();
            for share in self.shares(threads)? {
                let forks = roots
                    .iter()
                    .map(|(table, root)| Ok((table.clone(), root.fork(KeyRange::all())?)));
                let roots = forks.collect::<Result<Roots>>()?;
                workers.push(scope.spawn(|| work(share, roots)));
            }
            let mut all = (
                Vec::new(),
                QueryStats { ranges: self.route().range_count() as u64, ..QueryStats::default() },
            );
            for worker in workers {
                let (consumer, stats) =
                    worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
                all.0.push(consumer);
                all.1 += stats;
            }
            Ok(all)
        })
    }

    /// Deals the ranges out in turn, after cutting them up if they are few. The same data is always
    /// dealt the same way, so a sum of floats comes out the same each time.
    fn shares(&self, threads: usize) -> Result<Vec<Share>> {
        let mut shares = vec![Vec::new(); threads];
        let few = self.route().range_count() < 8 * threads && !self.gets();
        for (table, ranges) in self.plan.ranges(self.design) {
            let mut pieces = Vec::new();
            for mut range in ranges {
                for cut in
                    if few { self.store.cut_points(&table, &range, threads)? } else { Vec::new() }
                {
                    pieces
                        .push(KeyRange::new(std::mem::replace(&mut range.start, cut.clone()), cut));
                }
                pieces.push(range);
            }
            for (turn, share) in shares.iter_mut().enumerate() {
                share.push((
                    table.clone(),
                    pieces.iter().skip(turn).step_by(threads).cloned().collect(),
                ));
            }
            shares.rotate_left(pieces.len() % threads);
        }
        Ok(shares)
    }

    fn roots(&self) -> Result<Roots> {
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
pub(super) fn within(selection: Selection, qualifiers: Option<&[KeyRange]>) -> Selection {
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
