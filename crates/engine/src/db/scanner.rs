//! Scans.
//!
//! Between calls a scanner holds only its read point, its place and its filter's state. Each call
//! seeks again.

use std::sync::Arc;

use rowhouse_model::filter::{Evaluator, RowVerdict};
use rowhouse_model::{
    Budget, Bytes, Error, ErrorKind, Escaped, Filter, FilterExt, Grid, KeyRange, Progress,
    ReadStats, Result, RowSink, Scan, Scanner, ScannerBackend, TableName,
};
use smallvec::SmallVec;

use super::Database;
use super::read_points::ReadPoint;
use super::usage::Usage;
use crate::entry::{KeyBuf, OwnedPlace};
use crate::manifest::{Catalog, Table, TreeId};
use crate::read::family::FamilyRead;
use crate::read::output::Output;
use crate::read::row::{RowEnd, RowReader};
use crate::read::{Merge, View, family};
use crate::sstable::Tally;

/// Where runs take turns more often than this, rows cost less one by one than as grids.
const SHORT_STRETCH: usize = 8;

pub(crate) struct TableScanner {
    point: Arc<ReadPoint>,
    /// Its range shrinks to what is left.
    scan: Scan,
    trees: SmallVec<[TreeId; 2]>,
    tally: Tally,
    place: Place,
    /// How the scan ended. After an error its place is unknown, so it stays failed.
    end: Option<Result<Progress>>,
}

/// What changes as rows go by.
struct Place {
    view: View,
    row: KeyBuf,
    reader: RowReader,
    /// The region of the last row, as it was when the scan entered it.
    region: Option<KeyRange>,
    region_gave_rows: bool,
    stats: ReadStats,
}

impl TableScanner {
    pub(crate) fn open(database: &Arc<Database>, table: &TableName, scan: Scan) -> Result<Self> {
        let mut points = database.read_points.lock();
        let point = points.hold(database, table, database.present().1, None);
        drop(points);
        Self::at(point, scan)
    }

    pub(crate) fn at(point: Arc<ReadPoint>, scan: Scan) -> Result<Self> {
        let table = point.table(point.database.catalog())?;
        let families = family::plan(&table, &scan.selection, point.view())?;
        let trees = families.into_iter().map(|family| family.rules.tree.id).collect();
        Ok(Self::new(point, scan, trees, Tally::for_scan()))
    }

    fn new(point: Arc<ReadPoint>, scan: Scan, trees: SmallVec<[TreeId; 2]>, tally: Tally) -> Self {
        let place = Place {
            view: point.view(),
            row: KeyBuf::new(),
            reader: RowReader::default(),
            region: None,
            region_gave_rows: false,
            stats: ReadStats::default(),
        };
        Self { point, scan, trees, tally, place, end: None }
    }

    /// As in HBase, a scan of its own ends with its table.
    fn check_table_remains(&self, catalog: &Catalog) -> Result<()> {
        let table = catalog.enabled_table(self.point.name())?;
        if self.trees.iter().all(|id| table.trees.iter().any(|tree| tree.id == *id)) {
            return Ok(());
        }
        let name = table.name();
        let message =
            format!("table {name} was replaced or lost a family during the scan: scan again");
        Err(Error::new(ErrorKind::ScannerReset, message))
    }

    fn read(&mut self, budget: Budget, sink: &mut dyn RowSink) -> Result<Progress> {
        let database = &self.point.database;
        let catalog = database.catalog();
        if !self.point.outlives_its_table(&catalog) {
            self.check_table_remains(&catalog)?;
        }
        let table = &*self.point.table(catalog)?;
        let scan = &self.scan;
        if scan.range.is_empty() {
            return Ok(Progress::Finished);
        }
        let mut families = family::plan(table, &scan.selection, self.place.view)?;
        families.retain(|family| self.trees.contains(&family.rules.tree.id));
        for FamilyRead { rules, merge } in &mut families {
            let access = rules.access(&scan.range, &self.tally);
            *merge = Merge::over(rules.tree.memtables(), &rules.tree.runs, access, scan.reversed)?;
        }
        let hold_rows = scan.selection.filter.as_ref().is_some_and(Filter::judges_whole_rows);
        let out = &mut Output::new(sink, budget, hold_rows);
        self.place.run(database, table, scan, &mut families, out)
    }

    /// Each call seeks to where the last one paused. If a file's cells were out of order, that could
    /// go on for ever. Before the first pause, `row` is empty.
    fn check_has_passed(&self, row: &[u8], entry: Option<(usize, OwnedPlace)>) -> Result<()> {
        let by_row = self.place.row[..].cmp(row);
        let by_row = if self.scan.reversed && !row.is_empty() { by_row.reverse() } else { by_row };
        let order = by_row.then_with(|| self.place.reader.paused_at().cmp(&entry));
        if order.is_gt() && !self.place.row.is_empty() {
            return Ok(());
        }
        let table = self.point.name();
        let row = Escaped(row);
        let message =
            format!("a file of table {table} is damaged: near {row:?} it is out of order");
        Err(Error::new(ErrorKind::Corrupt, message))
    }
}

impl ScannerBackend for TableScanner {
    fn next_row(&self) -> Option<&[u8]> {
        Some(&self.place.row[..]).filter(|row| !row.is_empty() && self.end.is_none())
    }
}

impl Scanner for TableScanner {
    fn next(&mut self, budget: Budget, sink: &mut dyn RowSink) -> Result<Progress> {
        if let Some(end) = &self.end {
            return end.clone();
        }
        let row = self.place.row.clone();
        let entry = self.place.reader.paused_at();
        let progress = self.read(budget, sink).and_then(|progress| {
            if !progress.is_finished() && !budget.is_spent() {
                self.check_has_passed(&row, entry)?;
            }
            Ok(progress)
        });
        match progress {
            Ok(Progress::Paused | Progress::PausedInRow) if self.scan.reversed => {
                self.scan.range.stop = KeyRange::key_after(&self.place.row);
            }
            Ok(Progress::Paused | Progress::PausedInRow) => {
                self.scan.range.start = Bytes::copy_from_slice(&self.place.row)
            }
            _ => self.end = Some(progress.clone()),
        }
        progress
    }

    fn fork(&self, range: KeyRange) -> Result<Box<dyn Scanner>> {
        let scan = Scan::new(range, self.scan.selection.clone()).reversed(self.scan.reversed);
        Ok(Box::new(Self::new(self.point.clone(), scan, self.trees.clone(), self.tally.fork())))
    }

    fn stats(&self) -> ReadStats {
        self.tally.added_to(self.place.stats)
    }
}

impl Place {
    /// When this pauses, `self.row` is the row to go on with.
    fn run(
        &mut self,
        database: &Database,
        table: &Table,
        scan: &Scan,
        families: &mut [FamilyRead<'_>],
        out: &mut Output<'_>,
    ) -> Result<Progress> {
        let mut usage = Usage::new(database, table, self.view.now);
        loop {
            if !self.reader.is_paused() {
                if let [family] = families {
                    self.read_plain_rows(scan, family, &mut usage, out)?;
                }
                if self.reader.filter.as_ref().is_some_and(Evaluator::is_done)
                    && !self.skip_region(scan, families)?
                {
                    return Ok(Progress::FilterFinished);
                }
                if !self.find_row(scan, families) {
                    return Ok(Progress::Finished);
                }
                if out.is_spent() {
                    return Ok(Progress::Paused);
                }
                let holds_row = |region| is_short_of_end(region, &self.row, scan.reversed);
                if !self.region.as_ref().is_some_and(holds_row) {
                    self.enter_region(table, scan);
                    usage.leave_region();
                }
                out.step();
            }
            families.iter_mut().for_each(|family| family.merge.select_row(&self.row));
            let is_paused = self.reader.is_paused();
            let verdict = match &mut self.reader.filter {
                Some(filter) if !is_paused => filter.start_row(&self.row)?,
                _ => RowVerdict::Enter,
            };
            let end = match verdict {
                RowVerdict::Enter => self.reader.read(&self.row, families, out)?,
                _ => RowEnd::Empty,
            };
            match end {
                RowEnd::Paused => return Ok(Progress::PausedInRow),
                RowEnd::Empty => self.stats.rows_filtered += 1,
                RowEnd::Returned => {
                    self.region_gave_rows = true;
                    usage.note(&self.row);
                }
            }
            let ended_by_key = verdict != RowVerdict::Enter
                && self.reader.filter.as_ref().is_some_and(Evaluator::is_done);
            self.stats.rows_scanned += u64::from(!ended_by_key);
            families.iter_mut().try_for_each(|family| match &verdict {
                RowVerdict::Seek(key) => family.merge.seek_row(key),
                _ => family.merge.leave_row(),
            })?;
        }
    }

    /// The common case, in a short loop: goes on for as long as the rows are plain and in the region.
    #[inline(never)]
    fn read_plain_rows(
        &mut self,
        scan: &Scan,
        FamilyRead { rules, merge }: &mut FamilyRead<'_>,
        usage: &mut Usage<'_>,
        out: &mut Output<'_>,
    ) -> Result<()> {
        let Some(region) = self.region.as_ref().filter(|_| rules.is_plain()) else { return Ok(()) };
        let is_wanted = |row: &[u8]| {
            is_short_of_end(region, row, scan.reversed)
                && is_short_of_end(&scan.range, row, scan.reversed)
        };
        // How many rows go one by one before a grid is offered.
        let mut singly = if out.takes_grids() && !scan.reversed { 0 } else { usize::MAX };
        while !out.is_spent() && out.has_room_for_plain_rows(1) && merge.select_next_row() {
            if singly == 0 {
                let offered = merge.offer_stretch(is_wanted, |stretch| {
                    let is_taken = rules.return_whole(stretch) && out.grid(stretch);
                    if is_taken {
                        usage.note_many(stretch.ends()[0], stretch.rows() as u64);
                    }
                    is_taken
                });
                let (rows, is_taken) = offered.unwrap_or((1, false));
                if is_taken {
                    singly = if rows < SHORT_STRETCH { SHORT_STRETCH } else { 0 };
                    self.stats.rows_scanned += rows as u64;
                    merge.leave_row()?;
                    continue;
                }
                singly = rows;
            }
            singly -= 1;
            let Some(mut row) = merge.plain_row().filter(|row| is_wanted(row.key())) else { break };
            out.step();
            rules.read_plain(&mut row, out);
            self.stats.rows_scanned += 1;
            match out.end_row(row.key()) {
                true => usage.note(row.key()),
                false => self.stats.rows_filtered += 1,
            }
            merge.leave_row()?;
        }
        Ok(())
    }

    /// Puts the next row of any family into `self.row`, if the range has one.
    #[inline]
    fn find_row(&mut self, scan: &Scan, families: &[FamilyRead<'_>]) -> bool {
        let rows = families.iter().filter_map(|family| family.merge.next_row());
        let next = if scan.reversed { rows.max() } else { rows.min() };
        let Some(row) = next.filter(|row| is_short_of_end(&scan.range, row, scan.reversed)) else {
            return false;
        };
        self.row.clear();
        self.row.extend_from_slice(row);
        true
    }

    /// As in HBase, a filter starts afresh in each region.
    fn enter_region(&mut self, table: &Table, scan: &Scan) {
        self.region = Some(table.regions.range(table.regions.index_of(&self.row)));
        self.region_gave_rows = false;
        let filter = scan.selection.filter.as_ref();
        self.reader.filter = filter
            .map(|filter| Evaluator::new(filter, scan.reversed, self.view.seed_for(&self.row)));
    }

    /// Leaves a region whose filter is done, and says whether the scan goes on. As in HBase, it
    /// does if that region gave any row.
    fn skip_region(&mut self, scan: &Scan, families: &mut [FamilyRead<'_>]) -> Result<bool> {
        let Some(region) = self.region.take().filter(|_| self.region_gave_rows) else {
            return Ok(false);
        };
        let border = if scan.reversed { &region.start } else { &region.stop };
        if border.is_empty() || *border <= scan.range.start || !scan.range.ends_after(border) {
            return Ok(false);
        }
        self.reader.filter = None;
        families.iter_mut().try_for_each(|family| family.merge.seek_row(border))?;
        Ok(true)
    }
}

/// Whether a scan that has come to `row` has yet to pass the far end of `range`.
#[inline(always)]
fn is_short_of_end(range: &KeyRange, row: &[u8], reversed: bool) -> bool {
    if reversed { *range.start <= *row } else { range.ends_after(row) }
}
