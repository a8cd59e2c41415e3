//! Turns a stream of cells back into records.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use rowhouse_model::short::same;
use rowhouse_model::{Bytes, Cell, Escaped, OwnedCell, Selection};
use rowhouse_types::{Clock, Type, TypeExt, Value};

use super::check::misread;
use super::{CellTime, Column, DecodeError, KeyOrder};
use crate::FieldExt;
use crate::field::{Field, Stored};
use crate::key::{Codec, End, Key, LastNumber, Scalar, Segment, Term};
use crate::record::Record;

/// A record that was read, borrowed from its decoder.
#[derive(Clone, Copy, Debug)]
pub struct Decoded<'a> {
    /// The row key.
    pub row: &'a [u8],
    /// What the record's qualifiers start with; empty unless rows are wide.
    pub column: &'a [u8],
    /// The values. Those that were not asked for are missing.
    pub record: &'a Record,
    /// The timestamp of the newest cell that was read.
    pub written: i64,
}

/// Where a decoder finds its fields in a table with a record to a row.
#[derive(Clone, Debug)]
pub struct ColumnLayout {
    /// The places of those that come from the row key.
    pub in_key: Vec<usize>,
    /// The others, each with its qualifier and whether the key must be asked if it has no cell.
    pub in_cells: Vec<(Field, Bytes, bool)>,
}

/// Reads chosen fields from the cells of a key order, newest versions only, in a scan's order.
#[derive(Clone, Debug)]
pub struct Decoder {
    reading: Arc<Reading>,
    /// The slots before this one are settled for the current record.
    next_slot: usize,
    written: i64,
    /// In a wide row, the column key of the record being read.
    open: Option<Vec<u8>>,
    spare: Vec<u8>,
    /// A wide row's cells, when they come from several families and must be sorted by record.
    pending: Option<Vec<OwnedCell>>,
    record: Record,
    scratch: Vec<u8>,
    /// The record being read, or in a wide row the row's key, does not fit and is passed over.
    is_misfit: bool,
    is_row_misfit: bool,
}

/// What a decoder reads. Clones share it, since a merge has a decoder for each stream.
#[derive(Debug)]
struct Reading {
    order: KeyOrder,
    /// Which segments of the row key, and of the column key, hold something wanted.
    row_wanted: Vec<bool>,
    column_wanted: Vec<bool>,
    /// The wanted fields that are in cells, in the cells' order.
    slots: Vec<Slot>,
    /// Those of them that the key names.
    in_key: Vec<usize>,
    cell_times: Vec<CellTime>,
    selection: Selection,
    skips_misfits: bool,
}

#[derive(Clone, Debug)]
struct Slot {
    family: Bytes,
    qualifier: Bytes,
    field: Field,
}

impl KeyOrder {
    /// A decoder of every field that this order holds.
    pub fn decoder(&self) -> Decoder {
        self.decoder_of(|_| true)
    }

    /// A decoder of the fields whose places are `wanted`. Under `other_rows = "ignore"` it reads them
    /// all, since any of them can show that a row is no record.
    pub fn decoder_of(&self, wanted: impl Fn(usize) -> bool) -> Decoder {
        self.new_decoder(|field| self.ignores_misfits || wanted(field), self.ignores_misfits)
    }

    /// A decoder of every field that fails at a row that does not fit, whatever `other_rows` says.
    pub fn strict_decoder(&self) -> Decoder {
        self.new_decoder(|_| true, false)
    }

    fn new_decoder(&self, wanted: impl Fn(usize) -> bool, skips_misfits: bool) -> Decoder {
        let mut unread: BTreeSet<usize> =
            (0..self.fields.len()).filter(|field| wanted(*field)).collect();
        let mut wanted_of = |key: &Key| -> Vec<bool> {
            let wants = |segment: &Segment| match segment.term.whole_field() {
                Some(field) => unread.remove(&field),
                None => matches!(segment.term, Term::Unique { .. }),
            };
            key.segments().iter().map(wants).collect()
        };
        let row_wanted = wanted_of(&self.row);
        let column_wanted = wanted_of(&self.column);
        let slot = |column: &Column| {
            let field =
                column.field.as_ref().filter(|field| unread.contains(&field.index()))?.clone();
            Some(Slot { family: column.family.clone(), qualifier: column.qualifier.clone(), field })
        };
        let slots: Vec<Slot> = self.columns.iter().filter_map(slot).collect();
        let in_cells = slots.iter().map(|slot| slot.field.index());
        let in_key = in_cells.filter(|field| self.key_fields.contains(field)).collect();
        let cell_times: Vec<CellTime> =
            self.cell_times.iter().filter(|time| wanted(time.field)).cloned().collect();
        let selection = self.selection(&slots, !cell_times.is_empty() || skips_misfits);
        Decoder {
            pending: (self.is_wide() && selection.columns.len() > 1).then(Vec::new),
            reading: Arc::new(Reading {
                order: self.clone(),
                row_wanted,
                column_wanted,
                slots,
                in_key,
                cell_times,
                selection,
                skips_misfits,
            }),
            is_misfit: false,
            is_row_misfit: false,
            next_slot: 0,
            written: 0,
            open: None,
            spare: Vec::new(),
            record: Record::new(self.fields.len()),
            scratch: Vec::new(),
        }
    }

    /// The fewest columns that show every record and the wanted fields.
    fn selection(&self, slots: &[Slot], whole_records: bool) -> Selection {
        if self.marked.is_empty() || whole_records {
            let known = self.families.iter().filter(|_| self.is_wide());
            return known
                .fold(Selection::all(), |selection, family| selection.family(family.name.clone()));
        }
        let read_anyway =
            self.marked.iter().find(|family| slots.iter().any(|slot| slot.family == **family));
        let marker = (Bytes::from(read_anyway.unwrap_or(&self.marked[0]).clone()), Bytes::new());
        let columns =
            slots.iter().map(|slot| (slot.family.clone(), slot.qualifier.clone())).chain([marker]);
        columns.fold(Selection::all(), |selection, (family, qualifier)| match self.is_wide() {
            true => selection.family(family),
            false => selection.column(family, qualifier),
        })
    }

    /// Reads the fields that a row key holds in full. The others are missing.
    ///
    /// # Errors
    /// If the key does not fit the design.
    pub fn decode_row_key(&self, row: &[u8]) -> Result<Record, DecodeError> {
        self.strict_decoder().row_key(row).map(|found| found.record.clone())
    }
}

impl Decoder {
    /// What to ask the store for. Further cells do no harm.
    pub fn selection(&self) -> &Selection {
        &self.reading.selection
    }

    /// Reads only the fields that a row key holds in full.
    ///
    /// # Errors
    /// If the key does not fit the design.
    pub fn row_key<'a>(&'a mut self, row: &'a [u8]) -> Result<Decoded<'a>, DecodeError> {
        self.read_row_key(row)?;
        Ok(Decoded { row, column: &[], record: &self.record, written: 0 })
    }

    /// Where the wanted fields are, if each row is a record that can be read column by column.
    pub fn columns(&self) -> Option<ColumnLayout> {
        let Reading { order, row_wanted, slots, in_key, cell_times, skips_misfits, .. } =
            &*self.reading;
        let wanted = order.row.segments().iter().zip(row_wanted).filter(|(_, wanted)| **wanted);
        let cell = |Slot { qualifier, field, .. }: &Slot| {
            (field.clone(), qualifier.clone(), in_key.contains(&field.index()))
        };
        (!order.is_wide() && cell_times.is_empty() && !skips_misfits).then(|| ColumnLayout {
            in_key: wanted.filter_map(|(segment, _)| segment.term.whole_field()).collect(),
            in_cells: slots.iter().map(cell).collect(),
        })
    }

    /// Reads the wanted fields that a row key holds in full, and no further. Any key that starts with
    /// the bytes that it returns, if it returns some, has the same. `None` if the key does not fit.
    #[inline]
    pub fn key_start<'a>(&mut self, row: &'a [u8]) -> Option<(&Record, Option<&'a [u8]>)> {
        let Reading { order, row_wanted, .. } = &*self.reading;
        let is_field = |(segment, wanted): (&Segment, &bool)| {
            *wanted && !matches!(segment.term, Term::Unique { .. })
        };
        let parts = order.row.segments().iter().zip(row_wanted).rposition(is_field);
        let wanted = &row_wanted[..parts.map_or(0, |last| last + 1)];
        let length = order.row.decode(row, wanted, &mut self.scratch, &mut self.record).ok()?;
        let read = &order.row.segments()[..wanted.len()];
        let is_delimited = !read
            .iter()
            .any(|it| matches!(it.end, End::Before(_)) || matches!(it.codec, Codec::Foreign(_)));
        Some((&self.record, is_delimited.then(|| &row[..length])))
    }

    /// The last part that [`Decoder::key_start`] reads, if it is a plain number.
    pub fn last_number(&self) -> Option<LastNumber> {
        let Reading { order, row_wanted, .. } = &*self.reading;
        let segments = order.row.segments();
        let is_field = |(segment, wanted): (&Segment, &bool)| {
            *wanted && !matches!(segment.term, Term::Unique { .. })
        };
        let last = segments.iter().zip(row_wanted).rposition(is_field)?;
        let is_delimited = !segments[..last].iter().any(|it| matches!(it.end, End::Before(_)));
        LastNumber::of(&segments[last]).filter(|_| is_delimited)
    }

    /// The values that it has read last.
    pub fn last_record(&self) -> &Record {
        &self.record
    }

    /// Reads one record from its newest cells, in a scan's order and with `column` taken off their
    /// qualifiers.
    ///
    /// # Errors
    /// If they do not fit the design. The decoder can be used again.
    pub fn record<'a, 'c>(
        &'a mut self,
        row: &'a [u8],
        column: &'a [u8],
        cells: impl IntoIterator<Item = Cell<'c>>,
    ) -> Result<Decoded<'a>, DecodeError> {
        self.start_record();
        self.read_row_key(row)?;
        self.read_column_key(row, column)?;
        for cell in cells {
            self.take_value(&cell, cell.qualifier)?;
        }
        self.complete(row, column)?;
        Ok(Decoded { row, column, record: &self.record, written: self.written })
    }

    /// Takes the next cell. In a wide row this may complete a record, which goes to `found`.
    ///
    /// # Errors
    /// If the cell does not fit the design. The decoder must not be used again.
    #[inline]
    pub fn cell(
        &mut self,
        cell: &Cell<'_>,
        found: impl FnMut(Decoded<'_>),
    ) -> Result<(), DecodeError> {
        if !self.reading.order.is_wide() {
            return self.take_value(cell, cell.qualifier).or_else(|error| self.misfit(error));
        }
        self.take_wide(cell, found)
    }

    #[inline(never)]
    fn take_wide(
        &mut self,
        cell: &Cell<'_>,
        found: impl FnMut(Decoded<'_>),
    ) -> Result<(), DecodeError> {
        match &mut self.pending {
            _ if !self.reading.selection.columns.contains_key(cell.family) => {}
            Some(pending) => pending.push((*cell).into()),
            None => self.wide_cell(cell, found)?,
        }
        Ok(())
    }

    /// Ends a row, and hands its remaining records to `found` in the order of their qualifiers.
    ///
    /// # Errors
    /// If the row does not fit the design. The decoder must not be used again.
    #[inline]
    pub fn end_row(
        &mut self,
        row: &[u8],
        mut found: impl FnMut(Decoded<'_>),
    ) -> Result<(), DecodeError> {
        if !self.reading.order.is_wide() {
            self.read_row_key(row).or_else(|error| self.misfit(error))?;
            return self.finish(row, &[], found);
        }
        self.end_wide_row(row, &mut found)
    }

    #[inline(never)]
    fn end_wide_row(
        &mut self,
        row: &[u8],
        mut found: impl FnMut(Decoded<'_>),
    ) -> Result<(), DecodeError> {
        let mut cells = self.pending.as_mut().map(std::mem::take).unwrap_or_default();
        cells.sort_by_cached_key(|cell| {
            self.reading
                .order
                .split_qualifier(&cell.qualifier)
                .map(|(key, _)| cell.qualifier.slice_ref(key))
        });
        cells.iter().try_for_each(|cell| self.wide_cell(&cell.in_row(row), &mut found))?;
        self.close(row, found)
    }

    fn wide_cell(
        &mut self,
        cell: &Cell<'_>,
        found: impl FnMut(Decoded<'_>),
    ) -> Result<(), DecodeError> {
        let Some((key, name)) = self.reading.order.split_qualifier(cell.qualifier) else {
            let is_skipped = self.reading.skips_misfits;
            return if is_skipped { Ok(()) } else { Err(no_column_key(cell.row, cell.qualifier)) };
        };
        if self.open.as_deref() != Some(key) {
            if self.open.is_none() {
                self.read_row_key(cell.row).or_else(|error| self.misfit(error))?;
                self.is_row_misfit = self.is_misfit;
            }
            self.close(cell.row, found)?;
            self.is_misfit = self.is_row_misfit;
            self.read_column_key(cell.row, key).or_else(|error| self.misfit(error))?;
            key.clone_into(&mut self.spare);
            self.open = Some(std::mem::take(&mut self.spare));
        }
        self.take_value(cell, name).or_else(|error| self.misfit(error))
    }

    #[inline]
    fn read_column_key(&mut self, row: &[u8], key: &[u8]) -> Result<(), DecodeError> {
        let Reading { order, column_wanted, .. } = &*self.reading;
        let read = order.column.decode(key, column_wanted, &mut self.scratch, &mut self.record);
        read.map(drop).map_err(|_| no_column_key(row, key))
    }

    /// Fails, unless such records are passed over.
    #[cold]
    fn misfit(&mut self, error: DecodeError) -> Result<(), DecodeError> {
        self.is_misfit = true;
        if self.reading.skips_misfits { Ok(()) } else { Err(error) }
    }

    fn close(&mut self, row: &[u8], found: impl FnMut(Decoded<'_>)) -> Result<(), DecodeError> {
        if let Some(column) = self.open.take() {
            self.finish(row, &column, found)?;
            self.spare = column;
        }
        Ok(())
    }

    #[inline]
    fn read_row_key(&mut self, row: &[u8]) -> Result<(), DecodeError> {
        match self.reading.order.row.decode(
            row,
            &self.reading.row_wanted,
            &mut self.scratch,
            &mut self.record,
        ) {
            Ok(length) if length == row.len() => Ok(()),
            Ok(length) => Err(DecodeError::new(
                row,
                format!(
                    "its key goes on after the {length} bytes of `{}`",
                    self.reading.order.key_text
                ),
            )),
            Err(segment) => {
                Err(DecodeError::new(row, format!("its key has no valid `{}`", segment.label)))
            }
        }
    }

    /// Cells and slots come in the same order, so a slot that is passed over has no cell.
    #[inline]
    fn take_value(&mut self, cell: &Cell<'_>, name: &[u8]) -> Result<(), DecodeError> {
        self.written = self.written.max(cell.timestamp);
        if !self.reading.cell_times.is_empty() {
            self.take_time(cell, name);
        }
        let rest = &self.reading.slots[self.next_slot..];
        let Some(passed) = rest
            .iter()
            .position(|slot| same(&slot.qualifier, name) && same(&slot.family, cell.family))
        else {
            return Ok(());
        };
        for slot in &rest[..passed] {
            self.record.set(slot.field.index(), Value::Missing);
        }
        let field = &rest[passed].field;
        self.next_slot += passed + 1;
        let read = match field.stored() {
            Stored::Java if !cell.value.is_empty() => {
                self.record.set_bytes(field.source(), cell.value)
            }
            _ => field.read_cell(cell.value).map(|value| self.record.set(field.index(), value)),
        };
        read.ok_or_else(|| misread(cell, field))
    }

    #[inline(never)]
    fn take_time(&mut self, cell: &Cell<'_>, name: &[u8]) {
        for time in &self.reading.cell_times {
            let timestamp = match &time.column {
                None => self.written,
                Some((family, qualifier)) if family == cell.family && qualifier == name => {
                    cell.timestamp
                }
                Some(_) => continue,
            };
            let ty: Type = self.reading.order.fields[time.field].ty();
            self.record.set(time.field, ty.value_at(timestamp.into()).unwrap_or_default());
        }
    }

    #[inline]
    fn finish(
        &mut self,
        row: &[u8],
        column: &[u8],
        mut found: impl FnMut(Decoded<'_>),
    ) -> Result<(), DecodeError> {
        self.complete(row, column).or_else(|error| self.misfit(error))?;
        let record = Decoded { row, column, record: &self.record, written: self.written };
        let Reading { order, skips_misfits, .. } = &*self.reading;
        if !*skips_misfits || (!self.is_misfit && order.check_record(&record).is_ok()) {
            found(record);
        }
        self.start_record();
        Ok(())
    }

    #[inline]
    fn start_record(&mut self) {
        for time in &self.reading.cell_times {
            self.record.set(time.field, Value::Missing);
        }
        self.next_slot = 0;
        self.written = 0;
        self.is_misfit = false;
    }

    /// Settles the fields that had no cell.
    #[inline]
    fn complete(&mut self, row: &[u8], column: &[u8]) -> Result<(), DecodeError> {
        for slot in &self.reading.slots[self.next_slot..] {
            self.record.set(slot.field.index(), Value::Missing);
        }
        for at in 0..self.reading.in_key.len() {
            let field = self.reading.in_key[at];
            if self.record[field].is_missing() {
                self.take_from_key(field, row, column)?;
            }
        }
        Ok(())
    }

    /// Other programs write no cell for a field that the key holds a part of. Its finest period
    /// then stands for it. Any other part is not enough, and must not pass for a missing value.
    #[cold]
    fn take_from_key(
        &mut self,
        field: usize,
        row: &[u8],
        column: &[u8],
    ) -> Result<(), DecodeError> {
        let order = &self.reading.order;
        let bodies = |key: &'_ Key, bytes: &'_ [u8]| {
            let cut = key.cut(bytes).map(|(segment, at)| {
                (segment.clone(), bytes[at.start..at.end - segment.trailer.len()].to_vec())
            });
            cut.collect::<Vec<_>>()
        };
        let mut parts = [bodies(&order.row, row), bodies(&order.column, column)].concat();
        parts.retain(|(segment, _)| {
            segment.term.innermost().source().is_some_and(|it| it.index == field)
        });
        parts.sort_by_key(|(segment, _)| {
            Reverse(segment.term.innermost().clock().map(Clock::period))
        });
        let mut has_value = order.required.contains(&field);
        for (segment, body) in &parts {
            if segment.read(body, &mut self.scratch) == Some(Scalar::Missing) {
                return Ok(());
            }
            if segment.recover(body, &mut self.scratch, &mut self.record).is_some() {
                return Ok(());
            }
            has_value = true;
        }
        if !has_value {
            return Ok(());
        }
        let name = order.fields[field].name();
        let reason = format!(
            "its key holds only a part of `{name}`, and no cell holds the rest; name that cell with \
             `column`, or make the part a field of its own"
        );
        Err(DecodeError::new(row, reason))
    }
}

#[cold]
fn no_column_key(row: &[u8], qualifier: &[u8]) -> DecodeError {
    let qualifier = Escaped(qualifier);
    DecodeError::new(
        row,
        format!("the qualifier {qualifier} does not hold the parts after the bar"),
    )
}
