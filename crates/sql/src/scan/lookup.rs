//! Leads from the records of a copy back to those of the table.

use rowhouse_design::parts::End;
use rowhouse_design::{Decoded, Decoder, DesignExt, RecordKey};
use rowhouse_model::{KeyRange, ReadView, TableName};

use super::cursor::Sink;
use super::plan::table_of;
use super::reader::{Consumer, Gate, within};
use super::{QueryError, QueryStats, Result};

/// How many records are asked of a cluster at once.
const BATCH: u64 = 512;

pub(super) struct Lookup<'a> {
    store: &'a dyn ReadView,
    gate: Gate<'a>,
    decoder: Decoder,
    consumer: &'a mut dyn Consumer,
    key: RecordKey,
    /// The rows that are still to be read, all of one table, and how many records they are for.
    waiting: Option<(TableName, Vec<Vec<u8>>, u64)>,
    stats: QueryStats,
}

impl<'a> Lookup<'a> {
    pub(super) fn new(
        store: &'a dyn ReadView,
        gate: Gate<'a>,
        fields: &[bool],
        consumer: &'a mut dyn Consumer,
    ) -> Self {
        let decoder = gate.design.main().decoder_of(|field| fields[field]);
        Lookup {
            store,
            gate,
            decoder,
            consumer,
            key: RecordKey::default(),
            waiting: None,
            stats: QueryStats::default(),
        }
    }

    pub(super) fn finish(mut self) -> Result<QueryStats> {
        self.read_waiting().map(|()| self.stats)
    }

    fn read_waiting(&mut self) -> Result<()> {
        let Some((table, rows, _)) = self.waiting.take() else { return Ok(()) };
        let rows: Vec<&[u8]> = rows.iter().map(Vec::as_slice).collect();
        let selection = within(
            self.decoder.selection().clone(),
            self.qualifiers().as_ref().map(std::slice::from_ref),
        );
        let mut sink = Sink::new(&mut self.decoder, &self.gate, &table, self.consumer);
        self.stats += self.store.read_rows(&table, &rows, &selection, &mut sink)?;
        self.stats.rows_read += sink.finish()?;
        Ok(())
    }

    /// The qualifiers of one record of a wide row.
    fn qualifiers(&self) -> Option<KeyRange> {
        let last = self.gate.design.main().column_key().segments().last()?;
        Some(if last.end == End::Before(0) {
            KeyRange::single(&self.key.column)
        } else {
            KeyRange::prefix(&self.key.column)
        })
    }
}

impl Consumer for Lookup<'_> {
    fn take(&mut self, copy: &TableName, found: Decoded<'_>) -> Result<()> {
        if self.consumer.wanted() == 0 {
            return Ok(());
        }
        let design = self.gate.design;
        let record = found.record;
        design.main().encode_key(record, record.unique, &mut self.key).map_err(|error| {
            let row = rowhouse_model::Escaped(found.row);
            QueryError::Compute(format!(
                "the row {row} of {copy} leads to no record ({error}); run `verify --repair`"
            ))
        })?;
        let table = table_of(
            design,
            design.main(),
            design.table_per().and_then(|per| per.period_of(record)),
        );
        if self.waiting.as_ref().is_some_and(|(other, ..)| *other != table) {
            self.read_waiting()?;
        }
        let (_, rows, records) = self.waiting.get_or_insert((table, Vec::new(), 0));
        rows.extend(design.main().row_key().placements(&self.key.row));
        *records += 1;
        // Each record of a wide row needs a selection of its own.
        let batch = if self.store.is_remote() && !design.main().is_wide() { BATCH } else { 1 };
        if *records >= batch.min(self.consumer.wanted()) { self.read_waiting() } else { Ok(()) }
    }

    fn wanted(&self) -> u64 {
        self.consumer.wanted()
    }
}
