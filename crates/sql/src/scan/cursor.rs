//! Reads one stream of ranges, a batch at a time.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use rowhouse_design::{Decoded, Decoder};
use rowhouse_model::{Budget, Cell, Grid, KeyRange, RowSink, Scanner, TableName};

use super::merge::Held;
use super::reader::{Consumer, Gate, Reader, Roots};
use super::skipping::{Skipping, Step};
use super::{QueryError, QueryStats, Result, check_stop};

/// How many further ranges a cluster is asked for while one is being read.
const MOST_AHEAD: usize = 16;

pub(super) struct Cursor<'a> {
    reader: &'a Reader<'a>,
    roots: &'a Roots,
    pub table: TableName,
    /// Those that are not yet begun.
    ranges: &'a [KeyRange],
    scanner: Option<Box<dyn Scanner>>,
    /// The scans of the next ranges, which are under way.
    ahead: VecDeque<Box<dyn Scanner>>,
    /// How many of those there are to be next time, if any ever.
    window: Option<usize>,
    skipping: Option<Skipping<'a>>,
    decoder: Decoder,
    stats: QueryStats,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(
        reader: &'a Reader<'a>,
        roots: &'a Roots,
        table: TableName,
        ranges: &'a [KeyRange],
    ) -> Self {
        let skipping = reader
            .route()
            .skip_filter
            .as_ref()
            .map(|skip_filter| Skipping::new(skip_filter, reader.reversed()));
        Cursor {
            reader,
            roots,
            table,
            ranges,
            scanner: None,
            ahead: VecDeque::new(),
            window: None,
            skipping,
            decoder: reader.decoder.clone(),
            stats: QueryStats::default(),
        }
    }

    /// Lets a cluster work on several ranges at once: the more, the more have been needed so far.
    pub(super) fn looking_ahead(self) -> Self {
        Self {
            window: (self.reader.store.is_remote() && self.skipping.is_none()).then_some(1),
            ..self
        }
    }

    /// Lets a cluster start on the next `records`, while other streams are served.
    pub(super) fn prefetch(&mut self, records: u64) -> Result<()> {
        let is_of_use = self.reader.store.is_remote() && !self.reader.gets();
        if is_of_use && (self.scanner.is_some() || self.open_next(records)?) {
            let budget = self.budget(records);
            self.scanner.iter_mut().for_each(|scanner| scanner.prefetch(budget));
        }
        Ok(())
    }

    pub(super) fn rows_read(&self) -> u64 {
        self.stats.rows_read
    }

    pub(super) fn finish(mut self) -> QueryStats {
        self.close();
        self.stats
    }

    /// Reads about `records` more, and hands those that match to `consumer`. Says whether there may
    /// be more.
    pub(super) fn advance(&mut self, records: u64, consumer: &mut dyn Consumer) -> Result<bool> {
        self.reader.gate.stop.map_or(Ok(()), check_stop)?;
        let Some(records_left) = &self.reader.records_left else {
            return self.read(records, consumer);
        };
        let left = records_left.load(Relaxed);
        let before = self.stats.rows_read;
        let has_more = left > 0 && self.read(records.min(left), consumer)?;
        records_left.store(left.saturating_sub(self.stats.rows_read - before), Relaxed);
        Ok(has_more)
    }

    fn read(&mut self, records: u64, consumer: &mut dyn Consumer) -> Result<bool> {
        if self.reader.gets() {
            return self.get(records, consumer);
        }
        if self.scanner.is_none() && !self.open_next(records)? {
            return Ok(false);
        }
        let budget = self.budget(records);
        let Some(scanner) = &mut self.scanner else { return Ok(false) };
        let mut sink = Sink::new(&mut self.decoder, &self.reader.gate, &self.table, consumer);
        sink.backwards = (self.reader.reversed() && self.reader.order.is_wide()).then(Vec::new);
        sink.skipping = self.skipping.as_mut();
        let progress = scanner.next(budget, &mut sink)?;
        self.stats.rows_read += sink.finish()?;
        if progress.is_finished()
            || self.skipping.as_mut().is_some_and(|skipping| skipping.steer() == Step::Leave)
        {
            self.close();
        }
        Ok(true)
    }

    fn get(&mut self, records: u64, consumer: &mut dyn Consumer) -> Result<bool> {
        let rows: Vec<&[u8]> = std::iter::from_fn(|| self.next_range())
            .take(records as usize)
            .map(|range| &range.start[..])
            .collect();
        if rows.is_empty() {
            return Ok(false);
        }
        let mut sink = Sink::new(&mut self.decoder, &self.reader.gate, &self.table, consumer);
        self.stats +=
            self.reader.store.read_rows(&self.table, &rows, &self.reader.selection, &mut sink)?;
        self.stats.rows_read += sink.finish()?;
        Ok(true)
    }

    fn next_range(&mut self) -> Option<&'a KeyRange> {
        if self.reader.reversed() {
            self.ranges.split_off_last()
        } else {
            self.ranges.split_off_first()
        }
    }

    fn open_next(&mut self, records: u64) -> Result<bool> {
        if let Some(window) = self.window {
            while let Some(range) =
                (self.ahead.len() <= window).then(|| self.next_range()).flatten()
            {
                let mut scanner = self.roots[&self.table].fork(range.clone())?;
                scanner.prefetch(self.budget(records));
                self.ahead.push_back(scanner);
            }
            self.scanner = self.ahead.pop_front();
            self.window = Some(MOST_AHEAD.min(2 * window));
            return Ok(self.scanner.is_some());
        }
        let range = match self.skipping.as_mut().and_then(Skipping::next_piece) {
            Some(piece) => piece,
            None => {
                let Some(range) = self.next_range() else { return Ok(false) };
                self.skipping.iter_mut().for_each(|skipping| skipping.enter(range.clone()));
                range.clone()
            }
        };
        self.scanner = Some(self.roots[&self.table].fork(range)?);
        Ok(true)
    }

    fn close(&mut self) {
        if let Some(scanner) = self.scanner.take() {
            let stats = scanner.stats();
            self.stats += stats;
            self.stats.rows_read += if self.reader.is_filtered { stats.rows_filtered } else { 0 };
        }
    }

    /// A wide row can be left half read only where its records come whole and in the wanted order.
    fn budget(&self, records: u64) -> Budget {
        let records = self.skipping.as_ref().map_or(records, |skipping| skipping.batch(records));
        let mut budget = Budget::rows(records);
        if self.reader.order.is_wide() {
            let families = &self.reader.selection.columns;
            let columns = self
                .reader
                .order
                .columns()
                .iter()
                .filter(|column| families.contains_key(column.family()));
            // A record is known to be whole at the first cell of the next.
            budget.cells = records * columns.count() as u64 + 1;
            budget.split_rows =
                families.len() == 1 && !self.reader.reversed() && self.skipping.is_none();
        }
        budget
    }
}

/// Decodes cells, counts the records, and passes on those that the gate admits.
pub(super) struct Sink<'s, 'a> {
    decoder: &'s mut Decoder,
    outlet: Outlet<'s>,
    /// The records of a wide row that is being read backwards.
    backwards: Option<Vec<Held>>,
    skipping: Option<&'s mut Skipping<'a>>,
}

struct Outlet<'s> {
    gate: &'s Gate<'s>,
    table: &'s TableName,
    consumer: &'s mut dyn Consumer,
    records: u64,
    /// A store cannot be stopped within a batch, so the first error waits here.
    error: Option<QueryError>,
}

impl Outlet<'_> {
    #[inline]
    fn found(&mut self, found: Decoded<'_>, backwards: &mut Option<Vec<Held>>) {
        self.records += 1;
        let outcome = self.gate.admits(found).and_then(|admitted| match backwards {
            _ if !admitted => Ok(()),
            None => self.consumer.take(self.table, found),
            Some(held) => {
                held.push(Held::from(found));
                Ok(())
            }
        });
        self.note(outcome);
    }

    #[inline]
    fn note(&mut self, outcome: Result<(), impl Into<QueryError>>) {
        if let Err(error) = outcome {
            self.error.get_or_insert(error.into());
        }
    }
}

impl<'s> Sink<'s, '_> {
    pub(super) fn new(
        decoder: &'s mut Decoder,
        gate: &'s Gate<'s>,
        table: &'s TableName,
        consumer: &'s mut dyn Consumer,
    ) -> Self {
        Sink {
            decoder,
            outlet: Outlet { gate, table, consumer, records: 0, error: None },
            backwards: None,
            skipping: None,
        }
    }

    /// How many records were read.
    pub(super) fn finish(self) -> Result<u64> {
        self.outlet.error.map_or(Ok(self.outlet.records), Err)
    }
}

impl RowSink for Sink<'_, '_> {
    fn takes_grids(&self) -> bool {
        self.skipping.is_none() && self.outlet.consumer.takes_grids()
    }

    fn grid(&mut self, grid: &dyn Grid) -> bool {
        let taken = self.outlet.consumer.take_grid(grid);
        let is_taken = taken.unwrap_or_else(|error| (self.outlet.note(Err(error)), true).1);
        self.outlet.records += if is_taken { grid.rows() as u64 } else { 0 };
        is_taken
    }
    fn cell(&mut self, cell: &Cell<'_>) {
        if self.outlet.error.is_none() {
            let outcome =
                self.decoder.cell(cell, |found| self.outlet.found(found, &mut self.backwards));
            self.outlet.note(outcome);
        }
    }

    fn end_row(&mut self, row: &[u8]) {
        if self.outlet.error.is_some() {
            return;
        }
        let outcome =
            self.decoder.end_row(row, |found| self.outlet.found(found, &mut self.backwards));
        self.outlet.note(outcome);
        while let Some(held) = self.backwards.as_mut().and_then(Vec::pop) {
            let outcome = self.outlet.consumer.take(self.outlet.table, held.decoded());
            self.outlet.note(outcome);
        }
        if let Some(skipping) = &mut self.skipping {
            skipping.saw(row);
        }
    }
}
