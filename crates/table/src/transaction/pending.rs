//! What a transaction has done to one table.

use std::collections::BTreeMap;
use std::sync::Arc;

use rowhouse_design::{Decoded, Design, DesignExpiry, DesignExt, Record, RecordKey, Unique};
use rowhouse_model::{KeyRange, ReadView, Rights, Timestamp};
use rowhouse_types::Value;

use crate::write::Lookup;
use crate::{Result, Table};

/// About what a map and the allocator add to each change.
const OVERHEAD_BYTES: usize = 256;

/// What a transaction has done to one table.
#[derive(Clone, Debug)]
pub struct Pending {
    /// The design that the snapshot has.
    pub(crate) base: Option<Design>,
    /// The design that the commit leaves. `None` if it drops the table.
    pub(crate) design: Option<Design>,
    /// What is read meanwhile, which lacks the copies that are still to be filled.
    pub(crate) table: Option<Table>,
    /// No stored record belongs to it.
    pub(crate) is_new: bool,
    /// It is new, but takes the settings of the stored table.
    pub(crate) is_truncated: bool,
    pub(crate) changes: BTreeMap<Place, Arc<Change>>,
}

/// Where a record belongs under its design's own key.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub key: RecordKey,
    pub period: Option<i64>,
}

#[derive(Clone, Debug)]
pub(crate) struct Change {
    /// The record that the snapshot has in the place.
    pub before: Option<Record>,
    pub after: Option<Record>,
    /// If not, the transaction only rests on the record's staying as it is.
    pub is_written: bool,
}

impl Place {
    /// `None` if the values have no key.
    pub(crate) fn of(design: &Design, values: &[Value<'_>], unique: Unique) -> Option<Self> {
        let mut key = RecordKey::default();
        design.main().encode_key(values, unique, &mut key).ok()?;
        Some(Self { key, period: design.table_per().and_then(|per| per.period_of(values)) })
    }
}

impl Change {
    pub(crate) fn bytes(&self, place: &Place) -> usize {
        let values = self.before.iter().chain(&self.after).flat_map(|record| record.iter());
        let bytes = values.map(|it| size_of_val(it) + it.as_bytes().map_or(0, <[u8]>::len));
        bytes.sum::<usize>() + place.key.row.len() + place.key.column.len() + OVERHEAD_BYTES
    }

    /// Whether anything must be stored for it. A write renews a record whose TTL counts from it.
    pub(crate) fn needs_write(&self, design: &Design) -> bool {
        self.is_written && (self.before != self.after || design.ttl_ms().is_some())
    }

    /// Takes out the record with the identity of `values`, if that is the one in the place.
    pub(crate) fn erase(&mut self, design: &Design, values: &[Value<'_>]) {
        self.is_written |= self.after.take_if(|it| design.same_identity(it, values)).is_some();
    }

    pub(crate) fn record(&self) -> Option<&Record> {
        self.before.as_ref().or(self.after.as_ref())
    }
}

impl Pending {
    /// That of a table, which is empty if the transaction has not touched it.
    pub(super) fn of(table: &Table) -> Arc<Self> {
        table.pending.clone().unwrap_or_else(|| {
            let design = Some(table.design().clone());
            let table = Some(table.clone());
            let changes = BTreeMap::new();
            Arc::new(Self {
                base: design.clone(),
                design,
                table,
                is_new: false,
                is_truncated: false,
                changes,
            })
        })
    }

    /// An empty table, or none, in the place of any that is stored.
    pub(super) fn anew(base: Option<Design>, design: Option<Design>) -> Self {
        let table = design.clone().map(Table::unstored);
        Self { base, design, table, is_new: true, is_truncated: false, changes: BTreeMap::new() }
    }

    /// The same under a design with the same key, and perhaps more fields at the end.
    pub(super) fn altered(
        &self,
        snapshot: &dyn ReadView,
        design: Design,
        table: Table,
    ) -> Result<Self> {
        let mut changes = BTreeMap::new();
        for (place, change) in &self.changes {
            // A new field may name a column that HBase's clients have filled.
            let stored = || Lookup::live_record(snapshot, table.design(), place, snapshot.now());
            let before = if change.before.is_some() { stored()? } else { None };
            let widened = |old: &Record| {
                let mut new = before.clone().unwrap_or_else(|| Record::new(design.fields().len()));
                old.iter().enumerate().for_each(|(field, value)| new.set(field, value.as_ref()));
                new.unique = old.unique;
                new
            };
            let after = change.after.as_ref().map(widened);
            changes.insert(place.clone(), Arc::new(Change { before, after, ..**change }));
        }
        Ok(Self {
            base: self.base.clone(),
            design: Some(design),
            table: Some(table),
            changes,
            ..*self
        })
    }

    /// Whether a copy is dropped, and another is made under its name.
    pub(super) fn replaces_copy(&self) -> bool {
        let [old, new] = [&self.base, &self.design]
            .map(|it| it.as_ref().map_or(&[][..], |it| &it.draft().copies));
        new.iter().any(|copy| old.iter().any(|other| other.name == copy.name && other != copy))
    }

    /// Whether the commit makes a table that is no successor of a stored one.
    pub(super) fn is_created(&self) -> bool {
        self.is_new && !self.is_truncated && self.design.is_some()
    }

    /// Those that the commit takes on the stored table.
    pub(super) fn rights_needed(&self) -> Rights {
        let of = |is_needed, rights| if is_needed { rights } else { Rights::NONE };
        let writes = self.is_truncated || !self.is_new && !self.changes.is_empty();
        let alters =
            self.base.as_ref().map(Design::draft) != self.design.as_ref().map(Design::draft);
        of(writes, Rights::WRITE)
            | of(self.base.is_some() && (alters || self.is_created()), Rights::SCHEMA)
    }

    pub(super) fn changes_design(&self) -> bool {
        self.is_new
            || self.base.as_ref().map(Design::draft) != self.design.as_ref().map(Design::draft)
    }

    /// Whether the transaction has made the table, so that nothing is stored for it.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// Whether a stored record, of which the key's fields are known, has been changed or deleted.
    pub fn hides(&self, design: &Design, record: &Record) -> bool {
        let change = Place::of(design, record, record.unique).and_then(|it| self.changes.get(&it));
        change.is_some_and(|change| change.is_written)
    }

    /// The records that have been written in a range of the design's own key.
    pub fn records(&self, range: &KeyRange, now: Timestamp) -> impl Iterator<Item = Decoded<'_>> {
        let key = RecordKey { row: range.start.to_vec(), column: Vec::new() };
        let onwards = self.changes.range(Place { key, period: None }..);
        onwards.take_while(|(place, _)| range.contains(&place.key.row)).filter_map(
            move |(Place { key, .. }, change)| {
                let record = change.after.as_ref().filter(|_| change.is_written)?;
                Some(Decoded { row: &key.row, column: &key.column, record, written: now })
            },
        )
    }
}
