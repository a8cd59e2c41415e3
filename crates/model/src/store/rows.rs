//! A scan, taken one row at a time.

use crate::{Budget, Result, Row, Scanner};

const MOST_ROWS: u64 = 1024;
const MOST_BYTES: u64 = 8 << 20;

/// The rows of a scan, from [`Store::rows`](crate::Store::rows). It ends after an error.
pub struct Rows {
    /// Until it is finished.
    scanner: Option<Box<dyn Scanner>>,
    read: std::vec::IntoIter<Row>,
    /// It grows, so that whoever takes only the first few rows pays for little more.
    budget: Budget,
}

impl Rows {
    /// The rows that a scanner has left.
    pub fn new(scanner: Box<dyn Scanner>) -> Self {
        let budget = Budget { bytes: MOST_BYTES, ..Budget::rows(16) };
        Self { scanner: Some(scanner), read: Vec::new().into_iter(), budget }
    }
}

impl std::fmt::Debug for Rows {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Rows").finish_non_exhaustive()
    }
}

impl Iterator for Rows {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Result<Row>> {
        while self.read.len() == 0 {
            let mut scanner = self.scanner.take()?;
            let mut rows = Vec::new();
            match scanner.next(self.budget, &mut rows) {
                Ok(progress) => self.scanner = (!progress.is_finished()).then_some(scanner),
                Err(error) => return Some(Err(error)),
            }
            self.budget.rows = MOST_ROWS.min(self.budget.rows * 4);
            self.read = rows.into_iter();
        }
        self.read.next().map(Ok)
    }
}
