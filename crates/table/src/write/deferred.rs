//! The changes of one statement of a transaction, until the statement ends.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use parking_lot::Mutex;
use rowhouse_design::{DesignExpiry, DesignExt, FieldExt, Record, Stored, Unique};
use rowhouse_types::Value;

use super::{Counts, Lookup, describe};
use crate::transaction::{Change, Place, Workspace, conflict};
use crate::{Catalog, Error, Reason, Result, Table, TableErrorExt};

pub(super) struct Deferred<'a> {
    catalog: &'a Catalog,
    workspace: &'a Workspace,
    /// What each place held before the statement, and what it is to hold.
    edits: BTreeMap<Place, Change>,
    /// With no snapshot, what it has found in each place, so that it finds the same again.
    found: Option<Mutex<BTreeMap<Place, Option<Record>>>>,
    bytes: usize,
    counts: Counts,
}

impl<'a> Deferred<'a> {
    pub(super) fn new(catalog: &'a Catalog, workspace: &'a Workspace) -> Self {
        let found = catalog.store().is_front().then(Mutex::default);
        Self {
            catalog,
            workspace,
            edits: BTreeMap::new(),
            found,
            bytes: 0,
            counts: Counts::default(),
        }
    }

    /// The record in a place, as the statement found it.
    pub(super) fn record_at(&self, table: &Table, place: &Place) -> Result<Option<Record>> {
        let view = self.catalog.view();
        match table.pending.as_ref().map(|it| (it.changes.get(place), it.is_new)) {
            Some((Some(change), _)) => Ok(change.after.clone()),
            Some((None, true)) => Ok(None),
            _ => {
                let mut found = self.found.as_ref().map(Mutex::lock);
                if let Some(record) = found.as_ref().and_then(|found| found.get(place)) {
                    return Ok(record.clone());
                }
                let record = Lookup::live_record(view, table.design(), place, view.now())?;
                found.as_mut().map(|found| found.insert(place.clone(), record.clone()));
                Ok(record)
            }
        }
    }

    fn edit(&mut self, table: &Table, place: Place, more: &[Value<'_>]) -> Result<&mut Change> {
        let before = match self.edits.contains_key(&place) {
            true => None,
            false => self.record_at(table, &place)?,
        };
        let untouched = Change { after: before.clone(), before, is_written: false };
        self.bytes += untouched.bytes(&place) + size_of_val(more);
        self.bytes += more.iter().filter_map(Value::as_bytes).map(<[u8]>::len).sum::<usize>();
        self.catalog.resources.check_stop()?;
        self.workspace.check_room(self.bytes, &self.catalog.resources)?;
        Ok(match self.edits.entry(place) {
            Entry::Occupied(edit) => edit.into_mut(),
            Entry::Vacant(free) => free.insert(untouched),
        })
    }

    /// Makes the commit depend on a record's staying as a search has `seen` it.
    pub(super) fn keep(&mut self, table: &Table, place: Place, seen: &[Value<'_>]) -> Result<()> {
        let design = table.design();
        let may_differ = self.found.is_some();
        let before = &self.edit(table, place, &[])?.before;
        // A copy has timestamps of its own.
        let fields = || design.fields().iter().filter(|it| it.stored() != Stored::Timestamp);
        let is_same = |found: &Record| fields().all(|it| found[it.index()] == seen[it.index()]);
        match may_differ && !before.as_ref().is_some_and(is_same) {
            true => Err(conflict(design, before.as_ref())),
            false => Ok(()),
        }
    }

    /// Takes back the deletes of records that have changed since a search, and no longer match.
    pub(super) fn spare_unless(&mut self, matches: impl Fn(&[Value<'_>]) -> bool) {
        if self.found.is_some() {
            self.edits.retain(|_, edit| edit.before.as_ref().is_none_or(|it| matches(it)));
        }
    }

    /// A record that the statement has put there stays.
    pub(super) fn erase(
        &mut self,
        table: &Table,
        place: Place,
        values: &[Value<'_>],
    ) -> Result<()> {
        let edit = self.edit(table, place, &[])?;
        if !edit.is_written {
            edit.erase(table.design(), values);
        }
        Ok(())
    }

    pub(super) fn put(
        &mut self,
        table: &Table,
        place: Place,
        values: &[Value<'_>],
        unique: Unique,
    ) -> Result<()> {
        let design = table.design();
        let now = self.catalog.view().now();
        if design.expires_at(values, now).is_some_and(|at| at <= now) {
            self.counts.expired += 1;
            return self.edit(table, place, &[]).map(|edit| edit.erase(design, values));
        }
        let edit = self.edit(table, place, values)?;
        if let Some(rival) = edit.after.as_ref().filter(|it| !design.same_identity(it, values)) {
            let [mine, theirs] =
                [values, rival].map(|it| describe(design, design.main().key_fields(), it));
            return Err(Error::refused(
                format!("this record ({mine}) comes to the same key as another ({theirs}), and would overwrite it"),
                format!("the key `{}` keeps only a part of what tells them apart", design.main().key_text()),
            )
            .because(Reason::DuplicateKey));
        }
        let mut record = Record::new(values.len());
        values.iter().enumerate().for_each(|(field, value)| record.set(field, value.as_ref()));
        record.unique = unique;
        let is_repeat = edit.after.replace(record).is_some() && edit.is_written;
        edit.is_written = true;
        self.counts.duplicates += u64::from(is_repeat);
        Ok(())
    }

    /// Hands them to the transaction if `check` passes what they come to.
    pub(super) fn finish(
        self,
        table: Table,
        check: impl FnOnce(&Counts) -> Result<()>,
    ) -> Result<Counts> {
        let Self { workspace, mut edits, mut counts, .. } = self;
        for (place, edit) in &mut edits {
            match (&edit.before, &edit.after) {
                _ if !edit.is_written => {}
                (None, None) => {}
                (None, _) => counts.added += 1,
                (Some(_), None) => counts.deleted += 1,
                (old, new) if old == new => counts.unchanged += 1,
                _ => counts.replaced += 1,
            }
            if let Some(earlier) = table.pending.as_ref().and_then(|it| it.changes.get(place)) {
                edit.before.clone_from(&earlier.before);
                edit.is_written |= earlier.is_written;
            }
        }
        check(&counts)?;
        if !edits.is_empty() {
            workspace.add(table, edits);
        }
        Ok(counts)
    }
}
