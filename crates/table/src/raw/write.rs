//! A client's batch, as it is to be stored.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use rowhouse_design::DesignExt;
use rowhouse_model::{
    Batch, Bytes, CellKind, Commit, Condition, Effects, Error, ErrorKind, Escaped, Mutation,
    Outcome, Result, Store, TableDescriptor, TableName, TableVersion, Terms, Test, Ticket, Trigger,
    check_row,
};
use smallvec::SmallVec;

use super::filter::behind;
use super::trigger::RowChange;
use super::{Designed, RawTable};
use crate::descriptor::SPARSE;

/// What a write needs of the one who looks its tables up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// Only to know the table.
    Read,
    /// That it takes writes.
    Write,
    /// The same, and that it is made if it is the table of a period and not there.
    Create,
}

type LookUp<'a> = &'a dyn Fn(&TableName, Need) -> Result<Arc<RawTable>>;

/// A batch under its stored tables and keys, which has passed the rules that need no read.
pub struct RawWrite<'a> {
    asked: &'a Batch,
    batch: Cow<'a, Batch>,
    tables: SmallVec<[Arc<RawTable>; 1]>,
    /// The places of the tables and the mutations whose records must be followed.
    followed: SmallVec<[(usize, usize); 1]>,
    /// The place of a table, and of its copy that must be marked as sparse first.
    turns_sparse: Cell<Option<(usize, usize)>>,
}

impl<'a> RawWrite<'a> {
    /// Routes and judges a batch.
    #[inline]
    pub fn new(store: &Arc<dyn Store>, asked: &'a Batch, look_up: LookUp<'_>) -> Result<Self> {
        let mut write = Self {
            asked,
            batch: Cow::Borrowed(asked),
            tables: SmallVec::new(),
            followed: SmallVec::new(),
            turns_sparse: Cell::default(),
        };
        let Err(refusal) = write.judge(store, look_up) else { return Ok(write) };
        // It may be by a design that is no longer the table's.
        write.tables.iter().try_for_each(|raw| raw.check_current(&**store))?;
        Err(refusal)
    }

    #[inline]
    fn judge(&mut self, store: &Arc<dyn Store>, look_up: LookUp<'_>) -> Result<()> {
        let Batch { conditions, mutations, .. } = self.asked;
        for (table, mutation) in mutations {
            self.place_of(table, need_of(mutation), look_up)?;
        }
        for (table, _) in conditions {
            self.place_of(table, Need::Read, look_up)?;
        }
        if !self.tables.iter().all(|raw| raw.is_direct()) {
            self.batch = Cow::Owned(self.route(store, look_up)?);
        }
        if self.tables.iter().all(|raw| raw.designed.is_none()) {
            return Ok(());
        }
        for (at, (table, mutation)) in self.batch.mutations.iter().enumerate() {
            let place = self.tables.iter().rposition(|raw| raw.descriptor.name == *table);
            let place = place.expect("each was looked up");
            if self.tables[place].judge(mutation)? && (store.is_local() || store.is_front()) {
                self.followed.push((place, at));
            }
        }
        Ok(())
    }

    #[inline]
    fn place_of(&mut self, table: &TableName, need: Need, look_up: LookUp<'_>) -> Result<usize> {
        if let Some(known) = self.tables.iter().rposition(|raw| raw.descriptor.name == *table) {
            return Ok(known);
        }
        self.tables.push(look_up(table, need)?);
        Ok(self.tables.len() - 1)
    }

    fn route(&mut self, store: &Arc<dyn Store>, look_up: LookUp<'_>) -> Result<Batch> {
        let mut batch = Batch::default();
        for (table, mutation) in &self.asked.mutations {
            let place = self.place_of(table, Need::Read, look_up)?;
            let raw = self.tables[place].clone();
            let mut mutation = mutation.clone();
            mutation.row = raw.stored_key(&mutation.row)?;
            let Some(stem) = raw.stem() else {
                batch.mutations.push((table.clone(), mutation));
                continue;
            };
            raw.check_enabled()?;
            // No table is made for a write that is wrong in itself.
            raw.judge(&mutation)?;
            for (period, part) in stem.share_out(store, mutation, &batch)? {
                let table = stem.table_of(period);
                let is_void = stem.is_over(period, store.now()) && !is_computed(&part);
                let need = if is_void { Need::Write } else { need_of(&part) };
                match self.place_of(&table, need, look_up) {
                    Err(error)
                        if error.kind() == ErrorKind::TableNotFound && need == Need::Write => {}
                    found => found.map(|_| batch.mutations.push((table, part)))?,
                }
            }
        }
        for (table, condition) in &self.asked.conditions {
            let place = self.place_of(table, Need::Read, look_up)?;
            batch.conditions.push(self.tables[place].clone().stored_condition(
                store,
                condition,
                &mut self.tables,
                look_up,
            )?);
        }
        Ok(batch)
    }

    /// Submits it on these terms, and on those that it was judged by.
    #[inline]
    pub fn submit(&self, store: &dyn Store, terms: &Terms<'_>) -> Result<(Outcome, Ticket)> {
        let expected: Cow<'_, [(TableName, Option<TableVersion>)]> = match &self.tables[..] {
            [only] if terms.expected.is_empty() => Cow::Borrowed(&only.expected),
            all => {
                all.iter().flat_map(|raw| &raw.expected).chain(terms.expected).cloned().collect()
            }
        };
        let both = terms.trigger.map(|later| Both(self, later));
        let own = (!self.followed.is_empty()).then_some(self as &dyn Trigger);
        let trigger = both.as_ref().map(|both| both as &dyn Trigger).or(own);
        let (mut outcome, ticket) =
            store.submit(&self.batch, &Terms { expected: &expected, trigger, ..*terms })?;
        if let Cow::Owned(_) = self.batch {
            let computed =
                self.asked.mutations.iter().filter(|(_, mutation)| is_computed(mutation));
            outcome
                .rows
                .iter_mut()
                .zip(computed)
                .for_each(|(row, (_, asked))| row.key = asked.row.clone());
        }
        Ok((outcome, ticket))
    }

    /// After `TableChanged`: a table, and a descriptor that must be in place before the next try.
    pub fn alteration(&self) -> Option<(&RawTable, TableDescriptor)> {
        let (table, copy) = self.turns_sparse.get()?;
        let raw = &self.tables[table];
        Some((raw, raw.designed.as_ref()?.copies[copy].1.clone().with(SPARSE, true)))
    }
}

impl Trigger for RawWrite<'_> {
    fn fire(&self, commit: &dyn Commit) -> Result<Effects> {
        let mutation = |at: usize| &self.batch.mutations[at].1;
        let mut followed = self.followed.clone();
        followed.sort_by_key(|&(table, at)| (table, &mutation(at).row));
        let mut effects = Effects::default();
        for same in followed.chunk_by(|a, b| a.0 == b.0 && mutation(a.1).row == mutation(b.1).row) {
            let (table, first) = same[0];
            let changes = same.iter().flat_map(|&(_, at)| &mutation(at).changes);
            let change =
                RowChange::new(&self.tables[table], commit, &mutation(first).row, &mut effects);
            if let Some(copy) = change.follow(changes)? {
                self.turns_sparse.set(Some((table, copy)));
                return Err(Error::new(ErrorKind::TableChanged, "a copy turns sparse"));
            }
        }
        Ok(effects)
    }

    fn reads(&self) -> Vec<(TableName, Bytes)> {
        let rows = |&(table, at): &(usize, usize)| {
            let (name, Mutation { row, .. }) = &self.batch.mutations[at];
            let designed = self.tables[table].designed.iter();
            let rows = designed.flat_map(|it| it.order().row_key().placements(row));
            rows.map(|row| (name.clone(), row.into()))
        };
        self.followed.iter().flat_map(rows).collect()
    }
}

/// Two triggers, one after the other.
struct Both<'a>(&'a dyn Trigger, &'a dyn Trigger);

impl Trigger for Both<'_> {
    fn fire(&self, commit: &dyn Commit) -> Result<Effects> {
        let mut effects = self.0.fire(commit)?;
        let later = self.1.fire(commit)?;
        effects.expiries.extend(later.expiries);
        effects.writes.extend(later.writes);
        Ok(effects)
    }

    fn reads(&self) -> Vec<(TableName, Bytes)> {
        [self.0.reads(), self.1.reads()].concat()
    }
}

fn is_computed(mutation: &Mutation) -> bool {
    mutation.changes.iter().any(|change| change.op.is_computed())
}

fn need_of(mutation: &Mutation) -> Need {
    let puts = mutation.changes.iter().any(|change| change.op.kind() == CellKind::Put);
    if puts { Need::Create } else { Need::Write }
}

impl RawTable {
    fn stored_key(&self, row: &Bytes) -> Result<Bytes> {
        check_row(row)?;
        Ok(self
            .salt
            .as_ref()
            .map_or_else(|| row.clone(), |salt| [&salt.prefix_of(row)[..], row].concat().into()))
    }

    /// A period that has no table is as empty as the table of the design's own name.
    fn stored_condition(
        &self,
        store: &Arc<dyn Store>,
        asked: &Condition,
        tables: &mut SmallVec<[Arc<RawTable>; 1]>,
        look_up: LookUp<'_>,
    ) -> Result<(TableName, Condition)> {
        let mut condition = asked.clone();
        condition.row = self.stored_key(&asked.row)?;
        if let Test::Filter(filter) = &mut condition.test {
            *filter = behind(self.prefix_of(&asked.row), &asked.row, filter)?;
        }
        let Some(stem) = self.stem() else { return Ok((self.descriptor.name.clone(), condition)) };
        let qualifier = match &condition.test {
            Test::Value { qualifier, .. } => Some(&qualifier[..]),
            Test::Filter(_) => None,
        };
        // Where the key does not tell, a record that is not there yet will be where this batch puts it.
        let written = || tables.iter().rev().find_map(|raw| raw.designed.as_ref()?.period);
        let period = match stem.periods_of(store, &condition.row, qualifier, &Batch::default())?[..]
        {
            [] => written(),
            [period] => Some(period),
            _ => return Err(stem.spans_periods("a condition with a filter", &asked.row)),
        };
        let table = period.map(|period| stem.table_of(period));
        match table.as_ref().map(|table| look_up(table, Need::Read)).transpose() {
            Ok(Some(raw)) => {
                tables.push(raw.clone());
                Ok((raw.descriptor.name.clone(), condition))
            }
            Err(error) if error.kind() != ErrorKind::TableNotFound => Err(error),
            _ => Ok((stem.design.main().table().clone(), condition)),
        }
    }
}

impl Designed {
    /// The parts of a mutation of a stored row, by the period that each goes to. It comes after those
    /// of `earlier`.
    fn share_out(
        &self,
        store: &Arc<dyn Store>,
        mut mutation: Mutation,
        earlier: &Batch,
    ) -> Result<BTreeMap<i64, Mutation>> {
        let changes = std::mem::take(&mut mutation.changes);
        let mut parts = BTreeMap::<i64, Mutation>::new();
        let mut known = BTreeMap::new();
        for change in &changes {
            let qualifier =
                Some(&change.qualifier[..]).filter(|_| !change.op.kind().covers_family());
            let column = qualifier
                .map(|it| self.order().split_qualifier(it).map_or(it, |(column, _)| column));
            let periods = match known.entry(column) {
                Entry::Occupied(periods) => periods.into_mut(),
                Entry::Vacant(unknown) => {
                    unknown.insert(self.periods_of(store, &mutation.row, qualifier, earlier)?)
                }
            };
            if periods.is_empty() && change.op.kind() == CellKind::Put {
                periods.extend(self.period_of_values(
                    &mutation.row,
                    column.unwrap_or_default(),
                    &changes,
                )?);
            }
            for period in periods {
                parts
                    .entry(*period)
                    .or_insert_with(|| mutation.clone())
                    .changes
                    .push(change.clone());
            }
        }
        match parts.values().filter(|part| is_computed(part)).count() {
            0 | 1 => Ok(parts),
            _ => Err(self.spans_periods("one increment or append", &mutation.row)),
        }
    }

    fn spans_periods(&self, what: &str, row: &[u8]) -> Error {
        let table = self.design.table();
        let row = Escaped(row);
        let message = format!(
            "{what} cannot span periods, and the row {row} of {table} does: name the columns of one"
        );
        Error::new(ErrorKind::Unsupported, message)
    }
}
