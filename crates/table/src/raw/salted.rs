//! Loads rows in their clients' order into a salted table.

use rowhouse_design::Salt;
use rowhouse_model::{Load, LoadCell, LoadStream, Result, Sealed, TableName, check_next_row};

/// Deals the rows out to a stream for each bucket, in which they still ascend.
pub(crate) struct SaltedStream<'a> {
    load: &'a dyn Load,
    table: TableName,
    salt: Salt,
    streams: Vec<Option<Box<dyn LoadStream + 'a>>>,
    bucket: usize,
    /// The last row, behind its prefix.
    row: Vec<u8>,
}

impl<'a> SaltedStream<'a> {
    pub(crate) fn new(load: &'a dyn Load, table: &TableName, salt: &Salt) -> Self {
        let streams = salt.prefixes().iter().map(|_| None).collect();
        let row = vec![0; salt.width()];
        Self { load, table: table.clone(), salt: salt.clone(), streams, bucket: 0, row }
    }

    fn stream(&mut self) -> Result<(&mut (dyn LoadStream + 'a), &[u8])> {
        let stream = match &mut self.streams[self.bucket] {
            Some(stream) => stream,
            none => none.insert(self.load.stream(&self.table)?),
        };
        Ok((&mut **stream, &self.row))
    }
}

impl Sealed for SaltedStream<'_> {}

impl LoadStream for SaltedStream<'_> {
    fn row(&mut self, key: &[u8]) -> Result<()> {
        check_next_row(&self.row[self.salt.width()..], key)?;
        self.bucket = self.salt.bucket_of(key);
        self.row.clear();
        self.row.extend_from_slice(&self.salt.prefixes()[self.bucket]);
        self.row.extend_from_slice(key);
        self.stream().and_then(|(stream, row)| stream.row(row))
    }

    fn cell(&mut self, cell: &LoadCell<'_>) -> Result<()> {
        self.stream()?.0.cell(cell)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.streams.into_iter().flatten().try_for_each(LoadStream::finish)
    }
}
