//! The read of one row by its key, which needs no snapshot.

use std::ops::ControlFlow;

use rowhouse_design::{Decoded, Decoder, Design, DesignExpiry, DesignExt};
use rowhouse_model::{Cell, ErrorKind, RowSink, Selection, TableName, TableVersion, Terms};
use rowhouse_table::{Catalog, Result};
use rowhouse_types::Value;

use super::direct::Direct;
use crate::scan::{Consumer, Plan, QueryError, QueryStats};
use crate::statement::{ResultColumn, Select};

type Version = (TableName, Option<TableVersion>);

pub(super) struct Get {
    design: Design,
    version: Version,
    decoder: Decoder,
    selection: Selection,
}

impl Get {
    /// `None` unless a row's key says that its record matches.
    pub(super) fn new(design: &Design, plan: &Plan, versions: &[Version]) -> Option<Get> {
        let version = versions.iter().find(|(name, _)| name == design.table())?.clone();
        let decoder = design.main().decoder_of(|field| plan.fields[field]);
        let selection = decoder.selection().clone();
        design.main().has_plain_key().then(|| Get {
            design: design.clone(),
            version,
            decoder,
            selection,
        })
    }

    /// `None` if the table has changed.
    pub(super) fn run(
        &mut self,
        catalog: &Catalog,
        select: &Select,
        row: &[u8],
        begin: impl FnOnce(&[ResultColumn]) -> ControlFlow<()>,
        sink: super::RowSink<'_>,
    ) -> Result<Option<QueryStats>> {
        let Get { design, version, decoder, selection } = self;
        let store = catalog.store();
        let now = design.ttl_ms().map_or(0, |_| store.now());
        // Only the read tells whether the table is still the one that these columns are of.
        let mut begin = Some(begin);
        let mut begin = || begin.take().map_or(ControlFlow::Continue(()), |it| it(&select.columns));
        let sink = &mut |row: &[Value<'_>]| {
            begin()?;
            sink(row)
        };
        let direct = Direct::new(select, sink);
        let mut found = Found { decoder, design, now, direct, rows: 0, outcome: Ok(()) };
        let terms = Terms { expected: std::slice::from_ref(version), ..Terms::default() };
        let read = match store.read_rows_on(&terms, design.table(), &[row], selection, &mut found) {
            Err(error) if error.kind() == ErrorKind::TableChanged => return Ok(None),
            read => read?,
        };
        found.outcome?;
        let (rows_read, rows_returned) = (found.rows, found.direct.returned);
        let mut stats = QueryStats { rows_read, rows_returned, ranges: 1, ..Default::default() };
        stats += read;
        let _ = begin();
        Ok(Some(stats))
    }
}

struct Found<'a> {
    decoder: &'a mut Decoder,
    design: &'a Design,
    now: i64,
    direct: Direct<'a>,
    rows: u64,
    outcome: Result<(), QueryError>,
}

impl RowSink for Found<'_> {
    fn cell(&mut self, cell: &Cell<'_>) {
        if self.outcome.is_ok() {
            self.outcome = self.decoder.cell(cell, drop_record).map_err(Into::into);
        }
    }

    fn end_row(&mut self, row: &[u8]) {
        let Found { decoder, design, now, direct, rows, outcome } = self;
        let Ok(()) = outcome else { return };
        let decoded = decoder.end_row(row, |found| {
            *rows += 1;
            if design.expires_at(found.record, found.written).is_none_or(|expiry| expiry > *now) {
                *outcome = direct.take(design.table(), found);
            }
        });
        *outcome = std::mem::replace(outcome, Ok(())).and(decoded.map_err(Into::into));
    }
}

/// Only a wide row has records that end before it does.
fn drop_record(_: Decoded<'_>) {}
