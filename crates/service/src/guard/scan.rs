//! Reads that go on when a front's table is swapped for one with other stored keys.

use std::sync::Arc;

use rowhouse_model::{
    Budget, Cell, Error, ErrorKind, KeyRange, Progress, ReadStats, Result, RowSink, Scan, Scanner,
    ScannerBackend, Store, TableName,
};
use rowhouse_table::raw::RawTable;

/// Looks a table up, as it is when no swap has it away.
pub(super) fn read_settled(store: &dyn Store, table: &TableName) -> Result<RawTable> {
    store.await_swap(table)?;
    let raw = RawTable::read(store, table);
    if store.await_swap(table)? { RawTable::read(store, table) } else { raw }
}

/// Notes how far a read has got.
pub(super) struct Noting<'a> {
    sink: &'a mut dyn RowSink,
    /// Empty before the first.
    last_row: Vec<u8>,
    is_in_row: bool,
}

impl<'a> Noting<'a> {
    pub(super) fn new(sink: &'a mut dyn RowSink) -> Self {
        Self { sink, last_row: Vec::new(), is_in_row: false }
    }

    pub(super) fn last_row(&self) -> Option<&[u8]> {
        (!self.last_row.is_empty()).then_some(&self.last_row)
    }
}

impl RowSink for Noting<'_> {
    fn cell(&mut self, cell: &Cell<'_>) {
        self.is_in_row = true;
        self.sink.cell(cell);
    }

    fn expiring_cell(&mut self, cell: &Cell<'_>, ttl_ms: u64) {
        self.is_in_row = true;
        self.sink.expiring_cell(cell, ttl_ms);
    }

    fn end_row(&mut self, row: &[u8]) {
        self.is_in_row = false;
        row.clone_into(&mut self.last_row);
        self.sink.end_row(row);
    }
}

/// Starts again after its last row, as a client of HBase does when a region moves.
pub(super) struct Resuming {
    store: Arc<dyn Store>,
    table: TableName,
    /// What is left of it.
    scan: Scan,
    scanner: Box<dyn Scanner>,
    is_in_row: bool,
}

impl Resuming {
    pub(super) fn new(
        store: Arc<dyn Store>,
        table: TableName,
        scan: Scan,
        scanner: Box<dyn Scanner>,
    ) -> Self {
        Self { store, table, scan, scanner, is_in_row: false }
    }
}

impl ScannerBackend for Resuming {
    fn prefetch(&mut self, budget: Budget) {
        self.scanner.prefetch(budget);
    }
}

impl Scanner for Resuming {
    fn next(&mut self, budget: Budget, sink: &mut dyn RowSink) -> Result<Progress> {
        let mut sink = Noting { is_in_row: self.is_in_row, ..Noting::new(sink) };
        let progress = self.scanner.next(budget, &mut sink);
        self.is_in_row = sink.is_in_row;
        match (sink.last_row(), self.scan.reversed) {
            (None, _) => {}
            (Some(row), true) => self.scan.range.stop = row.to_vec().into(),
            (Some(row), false) => self.scan.range.start = KeyRange::key_after(row),
        }
        match progress {
            Err(error) if error.kind() != ErrorKind::TableChanged => Err(error),
            Err(error) if self.is_in_row => {
                Err(Error::new(ErrorKind::ScannerReset, error.to_string()))
            }
            Err(_) => loop {
                match read_settled(&*self.store, &self.table)?.scan(&self.store, self.scan.clone())
                {
                    Err(error) if error.kind() == ErrorKind::TableChanged => continue,
                    scanner => self.scanner = scanner?,
                }
                break Ok(Progress::Paused);
            },
            progress => progress,
        }
    }

    fn fork(&self, range: KeyRange) -> Result<Box<dyn Scanner>> {
        let mut scan = self.scan.clone();
        scan.range = range.clone();
        Ok(Box::new(Self::new(
            self.store.clone(),
            self.table.clone(),
            scan,
            self.scanner.fork(range)?,
        )))
    }

    fn stats(&self) -> ReadStats {
        self.scanner.stats()
    }
}
