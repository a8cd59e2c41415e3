//! A scan, taken one row at a time.

use rowhouse_model::{Budget, Result, Row, Scanner};

const ROWS_AT_A_TIME: u64 = 1024;
const BYTES_AT_A_TIME: u64 = 8 << 20;

pub(super) struct Rows {
    /// Until it is finished.
    scanner: Option<Box<dyn Scanner>>,
    /// The next one last.
    read: Vec<Row>,
}

impl Rows {
    pub(super) fn new(scanner: Box<dyn Scanner>) -> Self {
        Self { scanner: Some(scanner), read: Vec::new() }
    }

    pub(super) fn next_key(&mut self) -> Result<Option<&[u8]>> {
        let mut budget = Budget::rows(ROWS_AT_A_TIME);
        budget.bytes = BYTES_AT_A_TIME;
        while let Some(scanner) = self.scanner.as_mut().filter(|_| self.read.is_empty()) {
            if scanner.next(budget, &mut self.read)?.is_finished() {
                self.scanner = None;
            }
            self.read.reverse();
        }
        Ok(self.read.last().map(|row| &row.key[..]))
    }

    /// The row of [`next_key`](Self::next_key) if it is `wanted`, or else one with no cells.
    pub(super) fn take(&mut self, wanted: bool) -> Row {
        self.read.pop_if(|_| wanted).unwrap_or_default()
    }
}
