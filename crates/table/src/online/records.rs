//! Follows written records into the staged tables of a new design: all of them in a rewrite, or else
//! its new copies.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rowhouse_design::{
    Decoded, Decoder, Design, DesignExpiry, DesignExt, KeyOrder, Presplit, Record, RecordKey,
};
use rowhouse_model::{Batch, Bytes, Escaped, ReadView, TableName, Timestamp};

use super::{Follower, Mirror, Moments, Staging};
use crate::descriptor::SPARSE;
use crate::history::{self, Histories, History, HistorySink, versions};
use crate::life::{Families, Life, lacks_key_value};
use crate::raw::periods::table_name;
use crate::rekey::{Mapping, Tally};
use crate::scan::all_versions;
use crate::write::{Stamp, describe, packed_cells};
use crate::{Catalog, Error, Plan, Result, TableErrorExt};

/// By row.
pub(crate) type RowHistories = BTreeMap<Vec<u8>, Histories>;

pub(crate) struct RecordFollower<'a> {
    catalog: &'a Catalog,
    plan: &'a Plan,
    /// The design under which the rows are read.
    source: &'a Design,
    /// Only in a rewrite.
    mapping: Option<&'a Mapping<'a>>,
    /// By which records have expired. It stays as the snapshot had it, so all rounds agree on that.
    now: Timestamp,
    decoder: Decoder,
    /// The records whose keys were taken when they came. The holder may leave later in the round.
    waiting: Vec<Placed>,
    /// By `unique()` digest, the highest number that has been given up, so that a search goes past it.
    freed: HashMap<u64, u32>,
    /// What the records that were written meanwhile lose.
    pub tally: Tally,
    /// Tombstones for the table itself, which its new copies need.
    pub hidings: Batch,
}

/// A record under the new design.
struct Placed {
    values: Record,
    written: Timestamp,
    /// Its packed cells in the table itself.
    cells: Vec<u8>,
    period: Option<i64>,
    key: RecordKey,
    /// The row that it comes from.
    origin: Vec<u8>,
}

impl<'a> RecordFollower<'a> {
    pub(crate) fn new(
        catalog: &'a Catalog,
        plan: &'a Plan,
        mapping: Option<&'a Mapping<'a>>,
        now: Timestamp,
    ) -> Self {
        let source = mapping.map_or(&plan.design, |mapping| mapping.old);
        Self {
            catalog,
            plan,
            source,
            mapping,
            now,
            decoder: source.main().strict_decoder(),
            waiting: Vec::new(),
            freed: HashMap::new(),
            tally: Tally::default(),
            hidings: Batch::default(),
        }
    }

    fn design(&self) -> &'a Design {
        &self.plan.design
    }

    /// The places of the key orders that are staged.
    fn orders(&self) -> Vec<usize> {
        match self.mapping {
            Some(_) => (0..self.design().orders().len()).collect(),
            None => self.plan.new_copies.clone(),
        }
    }

    /// Stages the tables of a period that are not yet.
    pub(crate) fn ensure(&self, staging: &Staging, period: Option<i64>) -> Result<()> {
        for at in self.orders() {
            let name = table_name(self.design(), at, period);
            let splits = || match self.design().orders()[at].presplit() {
                Presplit::At(points) => points.clone(),
                Presplit::Quantiles(_) => Vec::new(),
            };
            staging
                .ensure(&name, || (self.plan.new_descriptor(self.catalog, at, &name), splits()))?;
        }
        Ok(())
    }

    fn read(&self, view: &dyn ReadView, table: &TableName, row: &[u8]) -> Result<Histories> {
        let Some(descriptor) = view.descriptor(table)? else { return Ok(Histories::new()) };
        let read = |sink: &mut dyn rowhouse_model::RowSink| {
            view.read_rows(table, &[row], &all_versions(), sink).map(drop)
        };
        Ok(history::of_row(Some(self.source.main()), &descriptor, read)?)
    }

    /// Those of these rows that have any cells.
    pub(crate) fn read_all(&self, table: &TableName, rows: &[Bytes]) -> Result<RowHistories> {
        let store = self.catalog.store();
        let (descriptor, mut found) = (store.table(table)?.descriptor, RowHistories::new());
        let mut sink = HistorySink::new(Some(self.source.main()), &descriptor, |history| {
            let record = (history.column.to_vec(), history.cells.to_vec());
            found.entry(history.row.to_vec()).or_default().push(record);
            Ok(())
        });
        let rows = Vec::from_iter(rows.iter().map(|row| &row[..]));
        store.read_rows(table, &rows, &all_versions(), &mut sink)?;
        drop(sink);
        found.values_mut().for_each(|records| records.sort());
        Ok(found)
    }

    /// Carries over how some rows differ between two readings, in a few calls of the store.
    pub(crate) fn follow_all(
        &mut self,
        rows: &[Bytes],
        before: &RowHistories,
        after: &RowHistories,
        mirror: &mut Mirror<'a>,
    ) -> Result<()> {
        let mut places = BTreeMap::<_, BTreeSet<_>>::new();
        for (row, records) in before.iter().chain(after) {
            for (column, cells) in records {
                let history = History { row, column, cells };
                let Some(record) = self.place(history, &mut Tally::default())? else { continue };
                self.ensure(&mirror.staging, record.period)?;
                for (at, order) in self.design().orders().iter().enumerate() {
                    let key = key_in(order, &record).ok().filter(|_| !order.is_wide());
                    let table = table_name(self.design(), at, record.period);
                    places.entry(table).or_default().extend(key.map(|key| key.row));
                }
            }
        }
        places.into_iter().try_for_each(|(table, rows)| mirror.fetch(&table, rows))?;
        for row in rows {
            let [before, after] =
                [before, after].map(|all| all.get(&row[..]).unwrap_or(const { &Vec::new() }));
            self.carry(row, before, after, mirror)?;
        }
        Ok(mirror.write()?)
    }

    fn carry(
        &mut self,
        row: &[u8],
        before: &Histories,
        after: &Histories,
        mirror: &mut Mirror<'a>,
    ) -> Result<()> {
        for (column, old, new) in history::pairs(before, after).filter(|(_, old, new)| old != new) {
            if let Some(old) =
                self.place(History { row, column, cells: old }, &mut Tally::default())?
            {
                self.leave(old, mirror)?;
            }
            let mut tally = std::mem::take(&mut self.tally);
            let new = self.place(History { row, column, cells: new }, &mut tally);
            self.tally = tally;
            let refused = new?.map(|new| self.arrive(new, mirror)).transpose()?;
            self.waiting.extend(refused.flatten());
        }
        Ok(())
    }

    /// Fails if the key of a record that waits is still taken.
    pub(crate) fn place_waiting(&mut self, mirror: &mut Mirror<'a>) -> Result<()> {
        for record in std::mem::take(&mut self.waiting) {
            if let Some(Placed { values, origin, .. }) = self.arrive(record, mirror)? {
                let main = self.design().main();
                let identity = describe(self.design(), main.key_fields(), &values);
                let why = format!(
                    "its key under `{}` is that of another record: {identity}",
                    main.key_text()
                );
                return Err(stops(&origin, why));
            }
        }
        Ok(())
    }

    /// `None` if there is no record, or it has expired.
    fn place(&mut self, history: History<'_>, tally: &mut Tally) -> Result<Option<Placed>> {
        if history.cells.is_empty() {
            return Ok(None);
        }
        let design = &self.plan.design;
        let mut placed = None;
        let mut keep = |values: Record, written, cells: Vec<u8>| {
            let mut key = RecordKey::default();
            design.main().encode_key(&values, values.unique, &mut key)?;
            let period = design.table_per().and_then(|per| per.period_of(&values));
            let lives = design.expires_at(&values, written).is_none_or(|at| at > self.now);
            placed = Some((
                lives,
                Placed { values, written, cells, period, key, origin: history.row.to_vec() },
            ));
            Ok(())
        };
        match self.mapping {
            Some(mapping) => mapping.carry(
                history,
                &mut self.decoder,
                self.now,
                tally,
                |values, written, cells| {
                    let mut record = Record::new(values.len());
                    values
                        .iter()
                        .enumerate()
                        .for_each(|(field, value)| record.set(field, value.as_ref()));
                    record.unique = design.unique(values, &mut Vec::new());
                    let stamp = Stamp::of(design, values, written);
                    let cells = packed_cells(design.main(), values, cells, stamp, &Life::default());
                    Ok(cells.and_then(|cells| keep(record, written, cells)).map_err(Into::into))
                },
            )?,
            None => {
                if let Some(found) = self.plan.record_in(&history, &mut self.decoder)? {
                    keep(found.record.clone(), found.written, history.cells.to_vec())
                        .map_err(|error: rowhouse_design::RecordError| stops(history.row, error))?;
                }
            }
        }
        tally.expiring += u64::from(placed.as_ref().is_some_and(|(lives, _)| !lives));
        Ok(placed.filter(|(lives, _)| *lives).map(|(_, placed)| placed))
    }

    /// Looks at the keys that records with the same digest have, from number 0 on, until `is_it` says so.
    fn number(
        &self,
        record: &mut Placed,
        mirror: &Mirror<'a>,
        is_it: impl Fn(Option<Timestamp>) -> bool,
    ) -> Result<bool> {
        let main = self.design().main();
        let table = table_name(self.design(), 0, record.period);
        let freed = self.freed.get(&record.values.unique.digest).copied();
        for number in 0.. {
            record.values.unique.number = number;
            main.renumber(&mut record.key.row, &mut record.key.column, number);
            let written = mirror.written(&table, main, &record.key)?;
            if is_it(written) {
                return Ok(true);
            }
            if !main.has_unique() || (written.is_none() && Some(number) > freed) {
                break;
            }
        }
        Ok(false)
    }

    fn leave(&mut self, mut record: Placed, mirror: &mut Mirror<'a>) -> Result<()> {
        let is_it = |it: &Placed| (&it.origin, &it.values) == (&record.origin, &record.values);
        if let Some(at) = self.waiting.iter().position(is_it) {
            self.waiting.swap_remove(at);
            return Ok(());
        }
        self.ensure(&mirror.staging, record.period)?;
        if self.mapping.is_some() && self.design().has_unique() {
            // Identical records differ only in their age.
            let written = record.written;
            if !self.number(&mut record, mirror, |found| found == Some(written))?
                && !self.number(&mut record, mirror, |found| found.is_some())?
            {
                return Ok(());
            }
            let freed = self.freed.entry(record.values.unique.digest).or_default();
            *freed = record.values.unique.number.max(*freed);
        }
        for at in self.orders() {
            let order = &self.design().orders()[at];
            if let Ok(key) = key_in(order, &record) {
                mirror.set(
                    &table_name(self.design(), at, record.period),
                    Some(order),
                    key,
                    Vec::new(),
                );
            }
        }
        Ok(())
    }

    /// Gives the record back if its key is taken.
    fn arrive(&mut self, mut record: Placed, mirror: &mut Mirror<'a>) -> Result<Option<Placed>> {
        let design = self.design();
        self.ensure(&mirror.staging, record.period)?;
        if self.mapping.is_some() && !self.number(&mut record, mirror, |found| found.is_none())? {
            return Ok(Some(record));
        }
        let main = table_name(design, 0, record.period);
        if self.mapping.is_some() && !design.copies().is_empty() {
            record.cells = mirror.as_stamped(&main, design.main(), &record.key, &record.cells)?;
            record.written =
                versions(&record.cells).map(|cell| cell.timestamp).max().unwrap_or(record.written);
        }
        let Placed { values, written, cells, period, key, origin } = &record;
        let found = Decoded { row: origin, column: &key.column, record: values, written: *written };
        let mut life = Life::default();
        if !design.copies().is_empty() {
            let planned = || {
                self.plan
                    .kept
                    .get(&main)
                    .cloned()
                    .unwrap_or_else(|| self.plan.new_descriptor(self.catalog, 0, &main))
            };
            let families = Families::of(&planned())?;
            life = Life::if_unusual(design, &families, &found, cells);
            let hiding = families
                .hide_outliving(design, &found, cells, |_| true)
                .map_err(|why| stops(origin, why))?;
            if self.mapping.is_none() && !hiding.changes.is_empty() {
                self.hidings.mutations.push((main, hiding));
            }
        }
        for at in self.orders() {
            let order = &design.orders()[at];
            let table = table_name(design, at, *period);
            let key = match key_in(order, &record) {
                Err(_) if self.plan.is_sparse(at) && lacks_key_value(design, order, values) => {
                    continue;
                }
                key => key.map_err(|error| stops(origin, error))?,
            };
            let cells = match at {
                0 => cells.clone(),
                _ => packed_cells(order, values, &[], Stamp::of(design, values, *written), &life)
                    .map_err(|error| stops(origin, error))?,
            };
            if at > 0 && life.in_copy(order) < life.record() {
                mirror.staging.edit(&table, |copy| copy.with(SPARSE, true));
            }
            mirror.set(&table, Some(order), key, cells);
        }
        Ok(None)
    }
}

impl<'a> Follower<'a> for RecordFollower<'a> {
    fn follows(&self, table: &TableName) -> bool {
        self.source.order_in(table).is_some_and(|order| order.name().is_none())
            && (self.mapping.is_some() || self.plan.reads_records())
    }

    fn follow(
        &mut self,
        moments: Moments<'_>,
        table: &TableName,
        row: &[u8],
        mirror: &mut Mirror<'a>,
    ) -> Result<()> {
        let before = self.read(moments.before, table, row)?;
        let after = self.read(moments.after, table, row)?;
        self.carry(row, &before, &after, mirror)
    }

    fn end_round(&mut self, mirror: &mut Mirror<'a>) -> Result<()> {
        self.place_waiting(mirror)
    }
}

fn key_in(order: &KeyOrder, record: &Placed) -> Result<RecordKey, rowhouse_design::RecordError> {
    let mut key = RecordKey::default();
    order.encode_key(&record.values, record.values.unique, &mut key).map(|()| key)
}

fn stops(row: &[u8], why: impl std::fmt::Display) -> Error {
    Error::refused(
        format!(
            "the row {} was written meanwhile, and does not fit the new design: {why}",
            Escaped(row)
        ),
        "the table is as it was, with that write; change the design or the record, and run this again",
    )
}
