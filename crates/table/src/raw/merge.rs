//! One scan over many buckets or periods, in the order of the clients' keys.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use rowhouse_design::Salt;
use rowhouse_model::filter::{Evaluator, RowVerdict};
use rowhouse_model::{
    Budget, Bytes, Cell, Filter, FilterExt, KeyRange, Progress, ReadStats, Result, RowSink, Scan,
    Scanner, ScannerBackend,
};

use super::buffer::Buffer;
use super::filter::{Sieve, range_behind};

/// What all sources together read ahead.
const BUFFERED_BYTES: u64 = 2 << 20;
const LEAST_BYTES_A_SOURCE: u64 = 2 << 10;
const MOST_ROWS_A_FETCH: u64 = 4096;

/// One bucket of one table.
struct Source {
    scanner: Box<dyn Scanner>,
    prefix: Bytes,
    buffer: Buffer,
    /// The next cell of the buffer.
    at: usize,
    /// Where the scanner is.
    progress: Progress,
    /// How many rows it was last asked for.
    rows: u64,
}

impl Source {
    #[inline]
    fn head(&self) -> Option<(Cell<'_>, Option<u64>)> {
        self.buffer.get(self.at)
    }

    /// Fills an empty buffer. Its reads grow, so that a short scan pays for little more than it takes.
    fn fetch(&mut self, sources: u64, budget: &mut Budget) -> Result<()> {
        let share = budget.rows.min(budget.cells).min(MOST_ROWS_A_FETCH) / sources;
        self.rows = (2 * self.rows).max(share + share.isqrt() + 1).min(MOST_ROWS_A_FETCH);
        let mut own = Budget::rows(self.rows);
        own.bytes = (BUFFERED_BYTES / sources).max(LEAST_BYTES_A_SOURCE);
        own.steps = budget.steps.max(1);
        own.split_rows = true;
        self.buffer.clear();
        self.at = 0;
        self.progress = self.scanner.next(own, &mut self.buffer)?;
        if self.head().is_none() && !self.progress.is_finished() && budget.steps != u64::MAX {
            budget.steps = 0;
        }
        Ok(())
    }
}

/// A source's next row. The greatest comes first.
#[derive(PartialEq, Eq)]
struct Next {
    row: Vec<u8>,
    source: usize,
    reversed: bool,
}

impl Ord for Next {
    fn cmp(&self, other: &Self) -> Ordering {
        let order = (&self.row, self.source).cmp(&(&other.row, other.source));
        if self.reversed { order } else { order.reverse() }
    }
}

impl PartialOrd for Next {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

pub(super) struct MergedScanner {
    /// One for each table. They are never advanced, and their forks see the same moment.
    roots: Vec<Box<dyn Scanner>>,
    salt: Option<Salt>,
    scan: Scan,
    /// The roots leave the filter, the offset and the limit to this.
    sifts: bool,
    filter: Option<Evaluator>,
    seed: u64,
    sources: Vec<Source>,
    /// Each source that has not ended is in one of these three: its next row is not known, is known,
    /// or is the one being read.
    unknown: Vec<usize>,
    waiting: BinaryHeap<Next>,
    reading: Vec<usize>,
    row: Option<RowState>,
    /// The row's cells, for a filter that judges whole rows.
    held: Option<Buffer>,
    stats: ReadStats,
    end: Option<Result<Progress>>,
}

struct RowState {
    key: Vec<u8>,
    is_refused: bool,
    has_cells: bool,
    sieve: Sieve,
}

impl MergedScanner {
    pub(super) fn new(
        roots: Vec<Box<dyn Scanner>>,
        salt: Option<Salt>,
        scan: Scan,
        sifts: bool,
        seed: u64,
    ) -> Result<Self> {
        let range = &scan.range;
        let prefixes = match &salt {
            _ if range.is_empty() => &[],
            Some(salt) if *range == KeyRange::single(&range.start) => {
                std::slice::from_ref(salt.prefix_of(&range.start))
            }
            Some(salt) => salt.prefixes(),
            None => &[Bytes::new()],
        };
        let mut sources = Vec::new();
        for root in &roots {
            for prefix in prefixes {
                sources.push(Source {
                    scanner: root.fork(range_behind(prefix, range))?,
                    prefix: prefix.clone(),
                    buffer: Buffer::hiding(prefix.len()),
                    at: 0,
                    progress: Progress::Paused,
                    rows: 0,
                });
            }
        }
        let filter = scan.selection.filter.as_ref().filter(|_| sifts);
        Ok(Self {
            held: filter.is_some_and(Filter::judges_whole_rows).then(Buffer::default),
            filter: filter.map(|filter| Evaluator::new(filter, scan.reversed, seed)),
            unknown: (0..sources.len()).collect(),
            roots,
            salt,
            scan,
            sifts,
            seed,
            sources,
            waiting: BinaryHeap::new(),
            reading: Vec::new(),
            row: None,
            stats: ReadStats::default(),
            end: None,
        })
    }

    fn run(&mut self, mut budget: Budget, sink: &mut dyn RowSink) -> Result<Progress> {
        budget.split_rows &=
            !self.scan.selection.filter.as_ref().is_some_and(Filter::judges_whole_rows);
        loop {
            if self.row.is_none()
                && let Some(progress) = self.start_row(&mut budget)?
            {
                return Ok(progress);
            }
            if self.row.is_some() && !self.read_row(&mut budget, sink)? {
                return Ok(Progress::PausedInRow);
            }
        }
    }

    /// Finds the next row and shows it to the filter, unless the call ends.
    fn start_row(&mut self, budget: &mut Budget) -> Result<Option<Progress>> {
        if self.filter.as_ref().is_some_and(Evaluator::is_done) {
            return Ok(Some(Progress::FilterFinished));
        }
        let count = self.sources.len() as u64;
        while let Some(&at) = self.unknown.last() {
            let source = &mut self.sources[at];
            match source.head() {
                Some((cell, _)) => self.waiting.push(Next {
                    row: cell.row.to_vec(),
                    source: at,
                    reversed: self.scan.reversed,
                }),
                None if source.progress.is_finished() => {}
                None if budget.steps == 0 => return Ok(Some(Progress::Paused)),
                None => {
                    source.fetch(count, budget)?;
                    continue;
                }
            }
            self.unknown.pop();
        }
        if self.waiting.is_empty() || budget.is_spent() {
            return Ok(Some(if self.waiting.is_empty() {
                Progress::Finished
            } else {
                Progress::Paused
            }));
        }
        let Next { row: key, source, .. } = self.waiting.pop().expect("it is not empty");
        self.reading.push(source);
        while self.waiting.peek().is_some_and(|next| next.row == key) {
            self.reading.extend(self.waiting.pop().map(|next| next.source));
        }
        budget.steps -= u64::from(budget.steps != u64::MAX);
        let verdict =
            self.filter.as_mut().map_or(Ok(RowVerdict::Enter), |it| it.start_row(&key))?;
        let is_refused = verdict != RowVerdict::Enter;
        let is_done = is_refused && self.filter.as_ref().is_some_and(Evaluator::is_done);
        self.stats.rows_scanned += u64::from(!is_done);
        match verdict {
            _ if is_done => return Ok(Some(Progress::FilterFinished)),
            RowVerdict::Seek(target) => self.seek(&target)?,
            _ => {
                self.row =
                    Some(RowState { key, is_refused, has_cells: false, sieve: Sieve::default() })
            }
        }
        Ok(None)
    }

    /// Goes on at or above `target`, or in reverse below it.
    fn seek(&mut self, target: &Bytes) -> Result<()> {
        self.stats.rows_filtered += 1;
        let reversed = self.scan.reversed;
        let is_passed = |row: &[u8]| (row < &target[..]) != reversed;
        while self.waiting.peek().is_some_and(|next| is_passed(&next.row)) {
            self.reading.extend(self.waiting.pop().map(|next| next.source));
        }
        let rest = match reversed {
            true => KeyRange::new(Bytes::new(), target.clone()),
            false => KeyRange::new(target.clone(), Bytes::new()),
        };
        for at in self.reading.drain(..) {
            let source = &mut self.sources[at];
            while source.head().is_some_and(|(cell, _)| is_passed(cell.row)) {
                source.at += 1;
            }
            if source.head().is_none() && !source.progress.is_finished() {
                let range = range_behind(&source.prefix, &rest.intersect(&self.scan.range));
                source.scanner = source.scanner.fork(range)?;
                source.progress = Progress::Paused;
                source.rows = 0;
            }
            self.unknown.push(at);
        }
        Ok(())
    }

    /// Reads on in the row, and says whether it has ended.
    fn read_row(&mut self, budget: &mut Budget, sink: &mut dyn RowSink) -> Result<bool> {
        let Self { sources, reading, filter, held, scan, .. } = self;
        let row = self.row.as_mut().expect("a row was started");
        let count = sources.len() as u64;
        loop {
            for &at in &*reading {
                let source = &mut sources[at];
                while source.head().is_none() && source.progress == Progress::PausedInRow {
                    source.fetch(count, &mut { Budget::rows(1) })?;
                }
            }
            let heads = reading.iter().filter_map(|&at| Some((at, sources[at].head()?)));
            let in_row = heads.filter(|(_, (cell, _))| cell.row == row.key);
            let first = in_row.min_by_key(|(_, (cell, _))| {
                (cell.family, cell.qualifier, Reverse(cell.timestamp))
            });
            let Some((at, (cell, ttl_ms))) = first else { break };
            if budget.split_rows && budget.is_spent() {
                return Ok(false);
            }
            let verdict = match self.sifts {
                _ if row.is_refused => None,
                true => row.sieve.judge(&cell, &scan.selection, filter.as_mut())?,
                false => Some(None),
            };
            if let Some(key_only) = verdict {
                let length = (cell.value.len() as u32).to_be_bytes();
                let value = key_only
                    .map_or(cell.value, |has_length| if has_length { &length } else { &[] });
                match held {
                    Some(held) => held.push(&Cell { value, ..cell }, ttl_ms),
                    None => row.deliver(&Cell { value, ..cell }, ttl_ms, budget, sink),
                }
            }
            sources[at].at += 1;
        }
        if let (Some(held), Some(filter)) = (held, filter) {
            let cells = || (0..).map_while(|at| held.get(at));
            if cells().any(|(cell, _)| filter.retains(&cell)) && !filter.refuses_row() {
                let retained = cells().filter(|(cell, _)| filter.retains(cell));
                retained.for_each(|(cell, ttl_ms)| row.deliver(&cell, ttl_ms, budget, sink));
            }
            held.clear();
        }
        if row.has_cells {
            budget.rows = budget.rows.saturating_sub(1);
            sink.end_row(&row.key);
        }
        self.stats.rows_filtered += u64::from(!row.has_cells);
        self.unknown.append(reading);
        self.row = None;
        Ok(true)
    }
}

impl RowState {
    #[inline]
    fn deliver(
        &mut self,
        cell: &Cell<'_>,
        ttl_ms: Option<u64>,
        budget: &mut Budget,
        sink: &mut dyn RowSink,
    ) {
        self.has_cells = true;
        budget.cells = budget.cells.saturating_sub(1);
        budget.bytes = budget.bytes.saturating_sub(cell.weight());
        match ttl_ms {
            None => sink.cell(cell),
            Some(ttl_ms) => sink.expiring_cell(cell, ttl_ms),
        }
    }
}

impl ScannerBackend for MergedScanner {
    fn next_row(&self) -> Option<&[u8]> {
        let next = || self.waiting.peek().filter(|_| self.unknown.is_empty()).map(|next| &next.row);
        self.row.as_ref().map(|row| &row.key).or_else(next).map(Vec::as_slice)
    }
}

impl Scanner for MergedScanner {
    fn next(&mut self, budget: Budget, sink: &mut dyn RowSink) -> Result<Progress> {
        if let Some(end) = &self.end {
            return end.clone();
        }
        let progress = self.run(budget, sink);
        if !matches!(progress, Ok(Progress::Paused | Progress::PausedInRow)) {
            self.end = Some(progress.clone());
        }
        progress
    }

    fn fork(&self, range: KeyRange) -> Result<Box<dyn Scanner>> {
        let roots =
            self.roots.iter().map(|root| root.fork(KeyRange::all())).collect::<Result<_>>()?;
        let scan = Scan::new(range, self.scan.selection.clone()).reversed(self.scan.reversed);
        Ok(Box::new(Self::new(roots, self.salt.clone(), scan, self.sifts, self.seed)?))
    }

    /// The rows that were only read ahead do not count.
    fn stats(&self) -> ReadStats {
        let mut stats = self.stats;
        for mut own in self.sources.iter().map(|source| source.scanner.stats()) {
            own.rows_scanned = own.rows_filtered;
            stats += own;
        }
        stats
    }
}
