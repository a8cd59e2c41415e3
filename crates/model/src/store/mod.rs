//! The seam between a database and everything built on one.

pub(crate) mod admin;
pub(crate) mod backend;
pub(crate) mod load;
pub(crate) mod lock;
pub(crate) mod rows;
pub(crate) mod trigger;
pub(crate) mod view;

use crate::{
    Admin, Batch, Budget, Bytes, ErrorKind, KeyRange, Load, Mutation, Outcome, Progress, ReadStats,
    Result, Row, RowSink, Rows, Scan, ScannerBackend, Selection, TableDescriptor, TableName, Terms,
    Timestamp,
};

/// What a store does in one step, beyond changing one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Guarantees {
    /// A [`Batch`] is atomic across rows and tables.
    pub atomic_batches: bool,
    /// A [`Load`] is all or nothing.
    pub atomic_loads: bool,
}

impl Guarantees {
    /// Those of a folder.
    pub const ALL: Self = Self { atomic_batches: true, atomic_loads: true };
    /// Those of a cluster.
    pub const NONE: Self = Self { atomic_batches: false, atomic_loads: false };
}

/// A database with HBase's data model. Only Rowhouse implements it.
pub trait Store: Admin + Send + Sync {
    /// What this store does atomically.
    fn guarantees(&self) -> Guarantees;

    /// The timestamp that a write would get now.
    fn now(&self) -> Timestamp;

    /// Reads some rows, in the order given. Those with no selected cell do not reach the sink.
    fn read_rows(
        &self,
        table: &TableName,
        rows: &[&[u8]],
        selection: &Selection,
        sink: &mut dyn RowSink,
    ) -> Result<ReadStats>;

    /// Starts a scan, which sees the table as it is now however long it takes.
    fn scan(&self, table: &TableName, scan: Scan) -> Result<Box<dyn Scanner>>;

    /// Applies a batch if its conditions hold. After an error, nothing of it has been applied, unless
    /// that is [`OutcomeUnknown`](crate::ErrorKind::OutcomeUnknown) or the store is a cluster.
    fn write(&self, batch: &Batch) -> Result<Outcome> {
        let (outcome, ticket) = self.submit(batch, &Terms::default())?;
        self.wait(ticket).map(|()| outcome)
    }

    /// Starts a bulk load.
    fn load(&self) -> Result<Box<dyn Load + '_>>;

    /// About how many rows lie in some ranges that do not overlap, if the store can tell cheaply.
    fn estimate_rows(&self, _table: &TableName, _ranges: &[KeyRange]) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Ascending keys within `range` that cut it into at most `pieces` of like size.
    fn cut_points(&self, table: &TableName, range: &KeyRange, pieces: usize) -> Result<Vec<Bytes>> {
        let mut starts: Vec<_> =
            self.regions(table)?.into_iter().map(|region| region.range.start).collect();
        starts.retain(|start| range.contains(start) && *start != range.start);
        let step = (starts.len() + 1).div_ceil(pieces.max(1));
        Ok(starts.into_iter().skip(step - 1).step_by(step).collect())
    }

    /// Replaces a table's descriptor with what `edit` makes of it. In a folder, no change that
    /// another made meanwhile is lost: `edit` is then called again.
    fn edit_table(
        &self,
        table: &TableName,
        edit: &dyn Fn(TableDescriptor) -> Result<TableDescriptor>,
    ) -> Result<()> {
        loop {
            let expected = [(table.clone(), self.version(table))];
            let load = self.load()?;
            load.alter_table(&edit(self.table(table)?.descriptor)?)?;
            match load.commit_on(&Terms { expected: &expected, ..Terms::default() }) {
                Err(error) if error.kind() == ErrorKind::TableChanged => {}
                done => return done,
            }
        }
    }

    /// Changes one row, and returns the new cells of its increments and appends.
    fn mutate(&self, table: &TableName, mutation: Mutation) -> Result<Option<Row>> {
        Ok(self.write(&Batch::default().mutate(table, mutation))?.rows.pop())
    }

    /// Reads one row into memory.
    fn get(&self, table: &TableName, row: &[u8], selection: &Selection) -> Result<Option<Row>> {
        let mut rows = Vec::new();
        self.read_rows(table, &[row], selection, &mut rows)?;
        Ok(rows.pop())
    }

    /// Whether a row has any selected cell.
    fn exists(&self, table: &TableName, row: &[u8], selection: &Selection) -> Result<bool> {
        self.scan(table, Scan::new(KeyRange::single(row), selection.clone()))?.finds_any()
    }

    /// Scans row by row, in bounded memory. Each row is copied, which [`scan`](Self::scan) avoids.
    fn rows(&self, table: &TableName, scan: Scan) -> Result<Rows> {
        self.scan(table, scan).map(Rows::new)
    }

    /// Reads a whole scan into memory.
    fn scan_all(&self, table: &TableName, scan: Scan) -> Result<Vec<Row>> {
        let mut scanner = self.scan(table, scan)?;
        let mut rows = Vec::new();
        while !scanner.next(Budget::UNLIMITED, &mut rows)?.is_finished() {}
        Ok(rows)
    }
}

/// A scan in progress. Each call starts with a seek, so ask for as many rows as you can use.
pub trait Scanner: ScannerBackend + Send {
    /// Pushes the next cells into `sink`, until the budget or the scan ends.
    fn next(&mut self, budget: Budget, sink: &mut dyn RowSink) -> Result<Progress>;

    /// Reads up to the next cell, and says whether there was one.
    fn finds_any(&mut self) -> Result<bool> {
        let first_cell = Budget { cells: 1, split_rows: true, ..Budget::UNLIMITED };
        let mut rows = Vec::new();
        while rows.is_empty() && !self.next(first_cell, &mut rows)?.is_finished() {}
        Ok(!rows.is_empty())
    }

    /// Starts the same scan over another range. In a folder it sees the same moment.
    fn fork(&self, range: KeyRange) -> Result<Box<dyn Scanner>>;

    /// What the scan has cost so far. A file counts only for the first of its forks to read it.
    fn stats(&self) -> ReadStats;
}
