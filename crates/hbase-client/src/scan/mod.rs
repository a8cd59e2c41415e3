//! Scans. [`fetch`] walks the regions, [`position`] knows how far it has got, and this module hands
//! the rows out as budgets allow.

mod fetch;
mod position;

use std::collections::VecDeque;
use std::sync::Arc;

use fetch::Fetcher;
use position::Piece;
use rowhouse_hbase_proto::cells;
use rowhouse_hbase_proto::convert::request;
use rowhouse_model::{
    Budget, KeyRange, Progress, ReadStats, Result, RowSink, Scan, Scanner, TableName,
};

use crate::session::Session;

/// Whoever asks for this many rows at a time is taken to want the next ones too.
const READ_AHEAD_ROWS: u64 = 1000;

pub(crate) struct ClusterScanner {
    fetcher: Fetcher,
    /// Fetched, and not handed out yet.
    pieces: VecDeque<Piece>,
    is_in_row: bool,
}

impl ClusterScanner {
    pub(crate) fn new(session: Arc<Session>, table: &TableName, scan: Scan) -> Result<Self> {
        let message = Arc::new(request::scan(&scan.selection, scan.reversed)?);
        Ok(Self::of(Fetcher::new(session, table.clone(), message, scan.range)))
    }

    fn of(fetcher: Fetcher) -> Self {
        Self { fetcher, pieces: VecDeque::new(), is_in_row: false }
    }

    fn must_pause(&self, left: &Budget) -> bool {
        let is_spent = left.rows == 0 || left.cells == 0 || left.bytes == 0;
        is_spent && (left.split_rows || !self.is_in_row)
    }

    /// Hands out the first piece, or as much of it as the budget allows.
    fn hand_out(&mut self, mut piece: Piece, left: &mut Budget, sink: &mut dyn RowSink) {
        let mut rest = &piece.cells[..];
        while !rest.is_empty() && !self.must_pause(left) {
            let cell =
                cells::deliver(&mut rest, sink).expect("a piece's cells have been decoded before");
            self.is_in_row = true;
            left.cells = left.cells.saturating_sub(1);
            left.bytes = left.bytes.saturating_sub(cell.weight());
        }
        if !rest.is_empty() {
            piece.cells = piece.cells.slice_ref(rest);
            self.pieces.push_front(piece);
        } else if piece.ends_row {
            sink.end_row(&piece.row);
            self.is_in_row = false;
            left.rows = left.rows.saturating_sub(1);
        }
    }
}

impl rowhouse_model::ScannerBackend for ClusterScanner {
    fn prefetch(&mut self, budget: Budget) {
        if self.pieces.is_empty() {
            self.fetcher.prefetch(rows_of(&budget));
        }
    }
}

impl Scanner for ClusterScanner {
    fn next(&mut self, budget: Budget, sink: &mut dyn RowSink) -> Result<Progress> {
        let mut left = budget;
        let mut has_fetched = false;
        loop {
            if let Some(ending) = self.fetcher.ending().filter(|_| self.pieces.is_empty()) {
                return Ok(ending);
            }
            // A server bounds the time of each reply, so one reply stands for any number of steps.
            let is_out_of_steps = budget.steps != u64::MAX && has_fetched && self.pieces.is_empty();
            if self.must_pause(&left) || is_out_of_steps && !self.is_in_row {
                return Ok(if self.is_in_row { Progress::PausedInRow } else { Progress::Paused });
            }
            if let Some(piece) = self.pieces.pop_front() {
                self.hand_out(piece, &mut left, sink);
                continue;
            }
            let reads_ahead = rows_of(&budget) >= READ_AHEAD_ROWS;
            self.fetcher
                .fetch(rows_of(if reads_ahead { &budget } else { &left }), &mut self.pieces)?;
            if reads_ahead {
                self.fetcher.prefetch(rows_of(&budget));
            }
            has_fetched = true;
        }
    }

    fn fork(&self, range: KeyRange) -> Result<Box<dyn Scanner>> {
        Ok(Box::new(Self::of(self.fetcher.over(range))))
    }

    fn stats(&self) -> ReadStats {
        self.fetcher.stats
    }
}

/// The most rows that a budget could take.
fn rows_of(budget: &Budget) -> u64 {
    budget.rows.min(budget.cells).max(1)
}
