//! Reads a cluster's tables with what the [undo log](super::undo) has since a statement began put back.

use std::cmp::Ordering;
use std::ops::RangeBounds;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Instant;

use parking_lot::Mutex;
use rowhouse_model::{
    Budget, Bytes, Cell, Error, ErrorKind, Filter, KeyRange, Live, OwnedCell, Progress, ReadStats,
    ReadView, Result, RowSink, Scan, Scanner, ScannerBackend, Selection, Store, TableDescriptor,
    TableName, TableVersion, Timestamp,
};

use super::undo::{Cut, Former};
use super::{Lineage, lineage};
use crate::raw::buffer::Buffer;

/// The view of one statement.
pub(crate) struct Rewound {
    live: Live,
    designed: Vec<Arc<Designed>>,
}

/// A table with its copies and periods.
struct Designed {
    name: TableName,
    store: Arc<dyn Store>,
    /// On a front, that of the table for which the statement is planned. A command looks afterwards.
    lineage: Option<Lineage>,
    /// Taken when it is first needed.
    cut: OnceLock<Result<Option<Mutex<Cut>>>>,
    /// The scans that have asked ahead. One look at the journal serves them all.
    asking: Mutex<Vec<Weak<Mutex<Source>>>>,
}

impl Rewound {
    pub(crate) fn new(store: &Arc<dyn Store>, tables: &[TableName]) -> Self {
        let designed = |name: &TableName| {
            let (cut, asking) = Default::default();
            let lineage = store.is_front().then(|| lineage_of(&**store, name)).flatten();
            Arc::new(Designed { name: name.clone(), store: store.clone(), lineage, cut, asking })
        };
        Self { live: Live(store.clone()), designed: tables.iter().map(designed).collect() }
    }

    /// Whether a write to the table's copies had not finished at its cut.
    pub(crate) fn has_stale_copies(&self, table: &TableName) -> Result<bool> {
        Ok(self.cut_of(table)?.is_some_and(|(_, cut)| cut.lock().has_stale_copies))
    }

    /// Fails if a table has been swapped for one with other keys.
    pub(crate) fn check_lineages(&self) -> Result<()> {
        self.designed.iter().try_for_each(|designed| designed.check_lineage())
    }

    fn cut_of(&self, table: &TableName) -> Result<Option<(&Arc<Designed>, &Mutex<Cut>)>> {
        let holders = self.designed.iter().filter(|it| table.is_within(&it.name));
        let Some(designed) = holders.max_by_key(|it| it.name.as_str().len()) else {
            return Ok(None);
        };
        Ok(designed.cut()?.map(|cut| (designed, cut)))
    }
}

fn lineage_of(store: &dyn Store, table: &TableName) -> Option<Lineage> {
    store.version(table).and_then(|_| store.table(table).ok()).map(|it| lineage(&it.descriptor))
}

impl Designed {
    fn check_lineage(&self) -> Result<()> {
        if self.lineage.is_none() || self.lineage == lineage_of(&*self.store, &self.name) {
            return Ok(());
        }
        let message =
            format!("the table `{}` was rewritten during the query: run it again", self.name);
        Err(Error::new(ErrorKind::TableChanged, message))
    }
    fn cut(&self) -> Result<Option<&Mutex<Cut>>> {
        let take = || Ok(Cut::take(&*self.store, &self.name)?.map(Mutex::new));
        self.cut.get_or_init(take).as_ref().map(Option::as_ref).map_err(Clone::clone)
    }

    /// The cut, once it knows of all that a read which ended at `read` may have met.
    fn cut_after(&self, read: Instant) -> Result<parking_lot::MutexGuard<'_, Cut>> {
        let mut cut = self.cut()?.expect("a table with no cut is read as it is").lock();
        if cut.asked <= read {
            let asking = std::mem::take(&mut *self.asking.lock());
            for source in asking.iter().filter_map(Weak::upgrade) {
                source.try_lock().iter_mut().for_each(|source| source.collect());
            }
            self.check_lineage()?;
            cut.catch_up(&*self.store, &self.name)?;
        }
        Ok(cut)
    }
}

impl ReadView for Rewound {
    fn read_rows(
        &self,
        table: &TableName,
        rows: &[&[u8]],
        selection: &Selection,
        sink: &mut dyn RowSink,
    ) -> Result<ReadStats> {
        let Some((designed, _)) = self.cut_of(table)? else {
            return self.live.read_rows(table, rows, selection, sink);
        };
        let mut buffer = Buffer::default();
        let stats = self.live.read_rows(table, rows, selection, &mut buffer)?;
        let cut = designed.cut_after(Instant::now())?;
        let changed = rows.iter().map(|row| cut.changed(table, &KeyRange::single(row)));
        let changed = changed.collect::<Result<Vec<_>>>()?;
        drop(cut);
        let mut stored = buffer.cells().peekable();
        for (row, changed) in rows.iter().zip(&changed) {
            let stored = std::iter::from_fn(|| stored.next_if(|cell| cell.row == *row));
            let former = former_cells(changed, selection);
            let mut cells = merge(stored, former, changed, false).peekable();
            if cells.peek().is_some() {
                cells.for_each(|cell| sink.cell(&cell));
                sink.end_row(row);
            }
        }
        Ok(stats)
    }

    fn scan(&self, table: &TableName, scan: Scan) -> Result<Box<dyn Scanner>> {
        let Some((designed, _)) = self.cut_of(table)? else { return self.live.scan(table, scan) };
        let scanner = self.live.scan(table, scan.clone())?;
        Ok(RewoundScanner::over(designed.clone(), table.clone(), scan, scanner))
    }

    fn now(&self) -> Timestamp {
        self.live.now()
    }

    fn is_remote(&self) -> bool {
        self.live.is_remote()
    }

    fn descriptor(&self, table: &TableName) -> Result<Option<Arc<TableDescriptor>>> {
        self.live.descriptor(table)
    }

    fn descriptors(&self) -> Result<Vec<Arc<TableDescriptor>>> {
        self.live.descriptors()
    }

    fn versions(&self) -> Option<Vec<(TableName, Option<TableVersion>)>> {
        None
    }

    fn estimate_rows(&self, table: &TableName, ranges: &[KeyRange]) -> Result<Option<u64>> {
        self.live.estimate_rows(table, ranges)
    }

    fn cut_points(&self, table: &TableName, range: &KeyRange, pieces: usize) -> Result<Vec<Bytes>> {
        self.live.cut_points(table, range, pieces)
    }
}

/// The cells of a scan as they are stored.
struct Source {
    scanner: Box<dyn Scanner>,
    /// What it has asked for ahead.
    budget: Option<Budget>,
    buffer: Buffer,
    /// When the buffer was filled, and how that ended.
    filled: Option<(Instant, Result<Progress>)>,
}

impl Source {
    /// Waits for what it has asked for.
    fn collect(&mut self) {
        if let Some(budget) = self.budget.take().filter(|_| self.filled.is_none()) {
            self.buffer.clear();
            let progress = self.scanner.next(budget, &mut self.buffer);
            self.filled = Some((Instant::now(), progress));
        }
    }
}

struct RewoundScanner {
    designed: Arc<Designed>,
    table: TableName,
    /// Its range is what is left.
    scan: Scan,
    source: Arc<Mutex<Source>>,
    /// The last cell that was read of a row that has not ended.
    read_to: Option<(Bytes, OwnedCell)>,
    /// The row that the sink has had cells of, and not the end.
    open: Vec<u8>,
}

impl RewoundScanner {
    fn over(
        designed: Arc<Designed>,
        table: TableName,
        scan: Scan,
        scanner: Box<dyn Scanner>,
    ) -> Box<dyn Scanner> {
        let source = Source { scanner, budget: None, buffer: Buffer::default(), filled: None };
        let source = Arc::new(Mutex::new(source));
        Box::new(Self { designed, table, scan, source, read_to: None, open: Vec::new() })
    }

    /// Takes the rows up to `last` off the range, and returns them. A row that has not ended stays too.
    fn pass(&mut self, last: Option<&[u8]>, progress: Progress) -> KeyRange {
        let Scan { range, reversed, .. } = &mut self.scan;
        let nothing = KeyRange::new("0", "0");
        let row = match last {
            _ if progress.is_finished() => return std::mem::replace(range, nothing),
            Some(row) => Bytes::copy_from_slice(row),
            None => return nothing,
        };
        let (after, stays) = (KeyRange::key_after(&row), progress == Progress::PausedInRow);
        if *reversed {
            let left = if stays { after } else { row.clone() };
            KeyRange::new(row, std::mem::replace(&mut range.stop, left))
        } else {
            let left = if stays { row } else { after.clone() };
            KeyRange::new(std::mem::replace(&mut range.start, left), after)
        }
    }
}

impl ScannerBackend for RewoundScanner {
    fn prefetch(&mut self, budget: Budget) {
        let mut source = self.source.lock();
        if source.filled.is_none() && source.budget.replace(budget).is_none() {
            source.scanner.prefetch(budget);
            self.designed.asking.lock().push(Arc::downgrade(&self.source));
        }
    }
}

impl Scanner for RewoundScanner {
    fn next(&mut self, budget: Budget, sink: &mut dyn RowSink) -> Result<Progress> {
        let source = self.source.clone();
        let mut source = source.lock();
        source.budget = Some(budget);
        source.collect();
        let (read, progress) = source.filled.take().expect("it has just been filled");
        let (progress, reversed) = (progress?, self.scan.reversed);

        let from = self.read_to.take();
        let from = from.as_ref().map(|(row, cell)| cell.in_row(row));
        let last = source.buffer.last().or(from);
        let to = last.filter(|_| progress == Progress::PausedInRow);
        self.read_to = to.map(|cell| (Bytes::copy_from_slice(cell.row), cell.into()));
        let passed = self.pass(last.map(|cell| cell.row), progress);
        let mut changed = self.designed.cut_after(read)?.changed(&self.table, &passed)?;
        if reversed {
            changed.reverse();
        }

        let former = former_cells(&changed, &self.scan.selection).filter(|cell| {
            from.is_none_or(|from| order(cell, &from, reversed).is_gt())
                && to.is_none_or(|to| order(cell, &to, reversed).is_le())
        });
        for cell in merge(source.buffer.cells(), former, &changed, reversed) {
            if self.open != cell.row {
                end_row(&mut self.open, sink);
                self.open.extend_from_slice(cell.row);
            }
            sink.cell(&cell);
        }
        if to.is_none_or(|to| to.row != self.open) {
            end_row(&mut self.open, sink);
        }
        Ok(progress)
    }

    fn fork(&self, range: KeyRange) -> Result<Box<dyn Scanner>> {
        let scanner = self.source.lock().scanner.fork(range.clone())?;
        let scan = Scan::new(range, self.scan.selection.clone()).reversed(self.scan.reversed);
        Ok(Self::over(self.designed.clone(), self.table.clone(), scan, scanner))
    }

    fn stats(&self) -> ReadStats {
        self.source.lock().scanner.stats()
    }
}

fn end_row(open: &mut Vec<u8>, sink: &mut dyn RowSink) {
    if !open.is_empty() {
        sink.end_row(open);
        open.clear();
    }
}

fn row_order(a: &[u8], b: &[u8], reversed: bool) -> Ordering {
    if reversed { b.cmp(a) } else { a.cmp(b) }
}

fn order(a: &Cell<'_>, b: &Cell<'_>, reversed: bool) -> Ordering {
    row_order(a.row, b.row, reversed).then((a.family, a.qualifier).cmp(&(b.family, b.qualifier)))
}

/// The stored cells that no change has touched, with the former ones among them.
fn merge<'a>(
    stored: impl Iterator<Item = Cell<'a>>,
    former: impl Iterator<Item = Cell<'a>>,
    changed: &'a [(Bytes, Former)],
    reversed: bool,
) -> impl Iterator<Item = Cell<'a>> {
    let stands = move |cell: &Cell<'_>| {
        let at = changed.binary_search_by(|(row, _)| row_order(row, cell.row, reversed));
        !at.is_ok_and(|at| changed[at].1.covers(cell.qualifier))
    };
    let (mut stored, mut former) = (stored.filter(stands).peekable(), former.peekable());
    std::iter::from_fn(move || {
        let is_due =
            |cell: &Cell<'_>| stored.peek().is_none_or(|it| order(cell, it, reversed).is_lt());
        former.next_if(is_due).or_else(|| stored.next())
    })
}

/// Only the choice of columns matters, since a query tests each record that it gets in full.
fn former_cells<'a>(
    changed: &'a [(Bytes, Former)],
    Selection { columns, filter, .. }: &'a Selection,
) -> impl Iterator<Item = Cell<'a>> {
    fn admits(filter: &Filter, qualifier: &Bytes) -> bool {
        match filter {
            Filter::ColumnRange(from, to) => {
                RangeBounds::<Bytes>::contains(&(from.as_ref(), to.as_ref()), qualifier)
            }
            Filter::Any(filters) => filters.iter().any(|it| admits(it, qualifier)),
            _ => true,
        }
    }
    let is_selected = move |OwnedCell { family, qualifier, .. }: &&OwnedCell| {
        let is_named =
            columns.get(family).is_some_and(|it| it.is_empty() || it.contains(qualifier));
        (is_named || columns.is_empty()) && filter.iter().all(|it| admits(it, qualifier))
    };
    changed
        .iter()
        .flat_map(move |(row, it)| it.cells.iter().filter(is_selected).map(|cell| cell.in_row(row)))
}
