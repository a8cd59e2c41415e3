//! A scan, read ahead and handed out in pieces of the size that a client asks for.

use rowhouse_hbase_proto::convert::check_batch;
use rowhouse_hbase_proto::exception::{QUEUE_FULL, SCANNER_RESET};
use rowhouse_model::{Budget, Scan, Scanner, TableName};
use rowhouse_service::{Loan, NoMemory, Use};

use super::cells::{Cells, Piece};
use super::fault::{Fault, Result};
use crate::node::View;

/// The weight of the cells read ahead at once.
const READ_AHEAD_BYTES: u64 = 256 << 10;
/// What a row takes beyond this is drawn from the budget. The rest is limited by the scanners' own rules.
const FREE_BYTES: usize = 2 << 20;

/// A scan that stays open between calls.
pub(crate) struct OpenScan {
    pub(crate) cursor: Cursor,
    /// Thrift 1's `sortColumns`.
    pub(crate) sort_columns: bool,
    /// REST's `batch`.
    pub(crate) cells_per_reply: usize,
}

impl From<Cursor> for OpenScan {
    fn from(cursor: Cursor) -> Self {
        Self { cursor, sort_columns: false, cells_per_reply: usize::MAX }
    }
}

impl rowhouse_service::OpenScan for OpenScan {
    fn shed(&mut self) -> usize {
        let Cursor { ahead, next, loan, .. } = &mut self.cursor;
        if *next == ahead.len() {
            *ahead = Cells::default();
            *next = 0;
            loan.release();
        }
        ahead.memory_bytes()
    }
}

pub(crate) struct Cursor {
    /// `None` at the end. A failure stays, so that no later call takes the scan for finished.
    scanner: Result<Option<Box<dyn Scanner>>>,
    ahead: Cells,
    loan: Loan,
    next: usize,
    /// Rises with each read, so that a short scan stays cheap.
    rows_per_read: u64,
    rows_left: usize,
    batch: usize,
}

impl Cursor {
    /// A scan of at most `rows` rows, cut into pieces of at most `batch` cells. As in HBase, what
    /// is wrong with it shows at its first read.
    pub(crate) fn open(
        node: &View,
        table: &TableName,
        scan: Scan,
        rows: usize,
        batch: usize,
    ) -> Self {
        let checked = if batch == usize::MAX { Ok(()) } else { check_batch(&scan.selection) };
        let scanner = checked.and_then(|()| node.scan(table, scan)).map(Some).map_err(Into::into);
        let loan = Loan::new(&node.service.budget, Use::Calls);
        Self {
            scanner,
            ahead: Cells::default(),
            loan,
            next: 0,
            rows_per_read: 1,
            rows_left: rows,
            batch,
        }
    }

    /// The next cells of one row, and at most `cells` of them.
    pub(crate) fn next(&mut self, cells: usize) -> Result<Option<Piece<'_>>> {
        let most = cells.min(self.batch);
        let count = loop {
            let buffered = self.ahead.len() - self.next;
            match self.ahead.rest_of_row(self.next, most) {
                _ if self.rows_left == 0 => break 0,
                Some(count) => break count,
                // With a cell to spare, since only then is it known that the row goes on.
                None if buffered > most => break most,
                None if !self.read_ahead(most < usize::MAX)? => break buffered,
                None => {}
            }
        };
        if count == 0 {
            self.stop(Ok(None));
            return Ok(None);
        }
        self.next += count;
        let piece = self.ahead.piece(self.next - count..self.next);
        self.rows_left -= usize::from(piece.ends_row());
        Ok(Some(piece))
    }

    /// After rows that it handed out were lost. It must not go on as if they had been sent.
    pub(crate) fn spoil(&mut self, why: impl std::fmt::Display) -> Fault {
        let fault = Fault::from(SCANNER_RESET.because(format!("{why} with a new scanner")));
        self.stop(Err(fault.clone()));
        self.rows_left = usize::MAX;
        fault
    }

    fn stop(&mut self, end: Result<Option<Box<dyn Scanner>>>) {
        self.scanner = end;
        self.ahead = Cells::default();
        self.next = 0;
        self.loan.release();
    }

    /// Says whether there was anything left to read.
    fn read_ahead(&mut self, split_rows: bool) -> Result<bool> {
        let Some(scanner) = self.scanner.as_mut().map_err(|fault| fault.clone())? else {
            return Ok(false);
        };
        self.ahead.keep_from(std::mem::take(&mut self.next));
        let mut budget = Budget::rows(self.rows_per_read.min(self.rows_left as u64));
        budget.bytes = READ_AHEAD_BYTES;
        budget.split_rows = split_rows;
        self.rows_per_read = self.rows_per_read.saturating_mul(4);
        let mut bytes = 0;
        let hold = |more| {
            bytes += more;
            match bytes > self.loan.bytes().max(FREE_BYTES) {
                true => self.loan.grow_as_reply(bytes.next_multiple_of(FREE_BYTES)),
                false => Ok(()),
            }
        };
        match self.ahead.fill(hold, |sink| scanner.next(budget, sink)) {
            Ok(progress) if progress.is_finished() => self.scanner = Ok(None),
            Ok(_) => {}
            Err(Fault::Failed(why)) if why.class() == QUEUE_FULL => drop(self.spoil(NoMemory::Now)),
            Err(fault) => self.stop(Err(fault)),
        }
        Ok(true)
    }
}
