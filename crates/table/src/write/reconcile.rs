//! Decides, key by key, which candidate stands and what must be written for it.

use std::collections::BTreeSet;

use rowhouse_design::{
    Decoded, Design, DesignExpiry, DesignExt, FieldExt, KeyOrder, Record, RecordKey, Stored,
};
use rowhouse_types::Value;

use super::candidate::{Candidate, Intent, pack};
use super::cells::{CellWriter, Stamp, packed_cells};
use super::conflict::{Conflicts, Origins, describe};
use super::lookup::{Existing, Found};
use super::{Counts, Duplicates, Policy};
use crate::life::{Families, Life, lacks_key_value};
use crate::sort::{Entry, Sorter};
use crate::{Error, Plan, Result, TableErrorExt};

/// The origins of the candidates that follow from others. Of those for one key, the highest stands.
const RECHECKED: u64 = 0;
pub(super) const BACKFILLED: u64 = 1;
const VACATED: u64 = 2;
const OCCUPIED: u64 = 3;

/// With more duplicates of one key than this, no field is tried as a remedy.
const DUPLICATES_COMPARED: usize = 64;

/// What a thread gathers over the ranges that it reconciles.
pub(super) struct PassOutput {
    pub counts: Counts,
    pub conflicts: Conflicts,
    pub followers: Followers,
}

/// The candidates for the copies, and for rows in other `random` buckets.
pub(super) struct Followers {
    pub sorter: Sorter,
    /// The slots of the copies that get a record which will leave them early.
    pub turn_sparse: BTreeSet<u16>,
    /// A stored value may be hiding an older one that will outlive it.
    pub needs_compaction: bool,
    key: RecordKey,
    payload: Vec<u8>,
}

impl Followers {
    pub(super) fn new(sorter: Sorter) -> Self {
        let key = RecordKey::default();
        Self {
            sorter,
            turn_sparse: BTreeSet::new(),
            needs_compaction: false,
            key,
            payload: Vec::new(),
        }
    }

    /// Proposes a record for its key in the copy at place `at`, of the table with the slot `main`.
    pub(super) fn candidate(
        &mut self,
        (plan, main, at): (&Plan, u16, usize),
        origin: u64,
        intent: Intent,
        values: &[Value<'_>],
        life: &Life,
    ) -> Result<()> {
        let order = &plan.design.orders()[at];
        let table = main + at as u16;
        match order.encode_key(values, intent.unique, &mut self.key) {
            Ok(()) if intent.erase => self.push(table, origin, intent, &[], &[]),
            Ok(()) => {
                if !life.0.is_empty() && life.in_copy(order) < life.record() {
                    self.turn_sparse.insert(table);
                }
                self.push(table, origin, intent, &life.0, values)
            }
            Err(_)
                if intent.erase
                    || (plan.is_sparse(at) && lacks_key_value(&plan.design, order, values)) =>
            {
                Ok(())
            }
            Err(error) => {
                let message = format!("a stored record has no key in `{}`", order.table());
                Err(Error::refused(message, error.to_string()))
            }
        }
    }

    /// How a stored record with these packed cells lives, as its copies must.
    pub(super) fn life_of(
        &mut self,
        design: &Design,
        families: &Families,
        found: &Decoded<'_>,
        cells: &[u8],
    ) -> Result<Life> {
        let life = Life::if_unusual(design, families, found, cells);
        if !life.0.is_empty() {
            let hiding =
                families.hide_outliving(design, found, cells, |_| true).map_err(|why| {
                    Error::refused(
                        format!(
                            "the row {} cannot have a copy",
                            rowhouse_model::Escaped(found.row)
                        ),
                        why,
                    )
                })?;
            self.needs_compaction |= !hiding.changes.is_empty();
        }
        Ok(life)
    }

    /// Proposes that a record of a copy is gone, which stands only if its key has no other candidate.
    pub(super) fn recheck(&mut self, table: u16, found: &Decoded<'_>) -> Result<()> {
        found.row.clone_into(&mut self.key.row);
        found.column.clone_into(&mut self.key.column);
        self.push(table, RECHECKED, Intent { erase: true, ..Intent::default() }, &[], &[])
    }

    fn push(
        &mut self,
        table: u16,
        origin: u64,
        intent: Intent,
        life: &[i64],
        values: &[Value<'_>],
    ) -> Result<()> {
        pack(intent, &[], life, values, &mut self.payload);
        let RecordKey { row, column } = &self.key;
        let entry = Entry { table, row, column, origin, payload: &self.payload };
        self.sorter.push(&entry).map_err(Error::spill)
    }
}

/// How the candidates of one table are judged.
#[derive(Clone, Copy)]
pub(super) struct Rules<'a> {
    pub plan: &'a Plan,
    pub design: &'a Design,
    pub order: &'a KeyOrder,
    pub families: &'a Families,
    pub is_sparse: bool,
    pub slot: u16,
    pub now: i64,
    /// `None` for candidates that follow from others, which have been judged already.
    pub judged: Option<&'a Policy<'a>>,
}

/// Takes the candidates of one range in order.
pub(super) struct Reconciler<'a> {
    rules: Rules<'a>,
    out: CellWriter<'a>,
    output: &'a mut PassOutput,
    key: RecordKey,
    existing: Existing,
    /// The candidate for `key` that stands so far, if `stands`.
    standing: Candidate,
    stands: bool,
    incoming: Candidate,
    /// The records of `key`, once there is a duplicate to report.
    repeats: Vec<Record>,
}

impl<'a> Reconciler<'a> {
    pub(super) fn new(rules: Rules<'a>, out: CellWriter<'a>, output: &'a mut PassOutput) -> Self {
        let candidate = || Candidate::new(rules.design.fields().len());
        Self {
            rules,
            out,
            output,
            key: RecordKey::default(),
            existing: Existing::default(),
            standing: candidate(),
            stands: false,
            incoming: candidate(),
            repeats: Vec::new(),
        }
    }

    /// `number` replaces that of `unique()`. `existing` is asked once for each key.
    #[inline]
    pub(super) fn take(
        &mut self,
        entry: &Entry<'_>,
        number: Option<u32>,
        existing: impl FnOnce() -> Existing,
    ) -> Result<()> {
        if self.key.row != entry.row || self.key.column != entry.column {
            self.reconcile()?;
            entry.row.clone_into(&mut self.key.row);
            entry.column.clone_into(&mut self.key.column);
            self.existing = existing();
        }
        self.incoming.unpack(entry.origin, entry.payload);
        if let Some(number) = number {
            self.incoming.intent.unique.number = number;
        }
        let prevails = match self.rules.judged {
            Some(policy) => self.judge(policy)?,
            None => true,
        };
        if prevails {
            std::mem::swap(&mut self.standing, &mut self.incoming);
            self.stands = true;
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<()> {
        self.reconcile()?;
        self.out.finish()
    }

    /// Whether the incoming candidate takes the place of the standing one.
    #[inline]
    fn judge(&mut self, policy: &Policy<'_>) -> Result<bool> {
        let Policy { duplicates, origins, still_matches, .. } = *policy;
        if self.incoming.intent.erase && !self.stands {
            let is_meant = |found: &Found| {
                self.incoming.intent.supersedes.is_none_or(|added| found.written <= added)
                    && still_matches.is_none_or(|matches| matches(&found.values))
            };
            if !self.live().all(is_meant) {
                return Ok(false);
            }
        }
        let design = self.rules.design;
        let incoming = &self.incoming;
        let differs = |holder: &&Record| !design.same_identity(holder, &incoming.values);
        let holds_record = self.stands && !self.standing.intent.erase;
        let rival = match self.stands {
            true => Some(&self.standing.values).filter(|_| holds_record).filter(differs),
            false => self.live().map(|found| &found.values).find(differs),
        };
        match rival {
            Some(_) if incoming.intent.erase => Ok(false),
            Some(rival) => {
                let reason = self.explain_collision(rival, origins);
                match origins.set_aside(incoming.origin, &reason, &incoming.values)? {
                    true => self.output.counts.rejected += 1,
                    false => self.output.conflicts.collision(incoming.origin, reason),
                }
                Ok(false)
            }
            None if !holds_record || incoming.intent.erase => Ok(true),
            None => {
                self.output.counts.duplicates += 1;
                if duplicates == Duplicates::Refuse {
                    self.report_duplicate();
                }
                Ok(duplicates == Duplicates::Last)
            }
        }
    }

    /// The stored records of the key that have not expired.
    fn live(&self) -> impl Iterator<Item = &Found> {
        let Rules { design, now, .. } = self.rules;
        let lives = move |found: &&Found| {
            design.expires_at(&found.values, found.written).is_none_or(|at| at > now)
        };
        self.existing.records.iter().filter(lives)
    }

    #[cold]
    fn explain_collision(&self, rival: &Record, origins: &dyn Origins) -> String {
        let design = self.rules.design;
        let values = &self.incoming.values;
        let mut fields = self.rules.order.key_fields().to_vec();
        fields.retain(|&field| rival[field] != values[field]);
        let holder = match self.stands {
            true => origins.locate(self.standing.origin),
            false => "a stored record".to_owned(),
        };
        let mine = describe(design, &fields, values);
        let theirs = describe(design, &fields, rival);
        format!(
            "this record ({mine}) comes to the same key as {holder} ({theirs}), and would overwrite it"
        )
    }

    #[cold]
    fn report_duplicate(&mut self) {
        if self.repeats.is_empty() {
            self.repeats.push(self.standing.values.clone());
        }
        let earlier = Some(&self.repeats[..]).filter(|all| all.len() < DUPLICATES_COMPARED);
        let origins = (self.incoming.origin, self.standing.origin);
        let values = &self.incoming.values;
        self.output.conflicts.duplicate(self.rules.design, origins, values, earlier);
        if earlier.is_some() {
            self.repeats.push(values.clone());
        }
    }

    /// Carries out the standing candidate. After a conflict the job will fail, and only looks for more.
    #[inline]
    fn reconcile(&mut self) -> Result<()> {
        self.repeats.clear();
        if !std::mem::take(&mut self.stands) || !self.output.conflicts.is_empty() {
            return Ok(());
        }
        let intent = self.standing.intent;
        let timestamp = intent.written.unwrap_or(self.rules.now).max(self.existing.free_from);
        if !self.count() {
            return Ok(());
        }
        let at_home = self.existing.records.iter().find(|found| found.elsewhere.is_none());
        let mut life = Life::default();
        if !intent.erase {
            let Rules { design, order, families, .. } = self.rules;
            let stamp = self.stamp(timestamp, at_home);
            let old = at_home.map(|found| &found.values[..]);
            let Candidate { values, history, life: own_life, .. } = &self.standing;
            if !history.is_empty() {
                let cells = packed_cells(order, values, history, stamp, &life);
                self.out.put_packed(&self.key, cells.as_ref())?;
                if let Some(cells) = cells.ok().filter(|_| !design.copies().is_empty()) {
                    let found = Decoded {
                        row: &self.key.row,
                        column: &self.key.column,
                        record: values,
                        written: timestamp,
                    };
                    life = self.output.followers.life_of(design, families, &found, &cells)?;
                }
            } else if at_home.is_some() || self.existing.records.is_empty() {
                self.out.put(&self.key, values, old, stamp, own_life)?;
            }
        } else if let Some(found) = at_home {
            self.out.erase(&self.key, &found.cells, timestamp)?;
        }
        if self.rules.judged.is_some() { self.lead_followers(timestamp, &life) } else { Ok(()) }
    }

    /// Counts what the standing candidate comes to, and says whether anything must be written for it.
    #[inline]
    fn count(&mut self) -> bool {
        let Rules { design, order, is_sparse, .. } = self.rules;
        let Candidate { intent, values, life, .. } = &self.standing;
        let leads = self.rules.judged.is_some();
        // Such a record is renewed by being written, and its copies must then be so too.
        let renews = || design.ttl_ms().is_some() && design.record_time(values).is_none();
        let same = |found: &Found| {
            let held = design.fields().iter().filter(|field| order.holds(field.index()));
            held.filter(|field| field.stored() != Stored::Timestamp)
                .all(|field| found.values[field.index()] == values[field.index()])
                && (leads
                    || !renews()
                    || !life.0.is_empty()
                    || Some(found.written) >= intent.written)
                && (found.whole_until == i64::MAX || {
                    let expiry = design.expires_at(values, intent.written.unwrap_or(found.written));
                    life.0.iter().copied().fold(expiry.map_or(i64::MAX, |at| at - 1), i64::min)
                        <= found.whole_until
                })
        };
        let is_same = self.live().next().map(same);
        let counts = &mut self.output.counts;
        match (self.standing.intent.erase, is_same) {
            (true, live) => counts.deleted += u64::from(live.is_some()),
            // A value of its key may have expired, and the record then left the copy.
            (false, None) if is_sparse && lacks_key_value(design, order, values) => return false,
            (false, None) => counts.added += 1,
            (false, Some(true)) if self.existing.records.len() == 1 => {
                counts.unchanged += 1;
                return leads && renews();
            }
            (false, Some(_)) => counts.replaced += 1,
        }
        true
    }

    #[inline]
    fn stamp(&self, timestamp: i64, old: Option<&Found>) -> Stamp {
        let design = self.rules.design;
        let stamp = Stamp::of(design, &self.standing.values, timestamp);
        let outlives =
            |old: &Found| Stamp::of(design, &old.values, old.written).until > stamp.until;
        Stamp { hides_older: stamp.until != i64::MAX && old.is_some_and(outlives), ..stamp }
    }

    /// A record that is only in another `random` bucket is replaced there: to move it would take two
    /// steps on a cluster, between which it would be there twice.
    fn lead_followers(&mut self, timestamp: i64, life: &Life) -> Result<()> {
        let followers = &mut self.output.followers;
        let slot = self.rules.slot;
        let copies = || (1..self.rules.design.orders().len()).map(|at| (self.rules.plan, slot, at));
        let Candidate { intent, values, .. } = &self.standing;
        let put = Intent { written: Some(timestamp), ..*intent };
        let records = &self.existing.records;
        let mut needs_row = !put.erase && records.iter().all(|old| old.elsewhere.is_some());
        for old in records {
            let erase = Intent { erase: true, unique: old.values.unique, ..Intent::default() };
            copies().try_for_each(|copy| {
                followers.candidate(copy, VACATED, erase, &old.values, life)
            })?;
            if let Some(row) = &old.elsewhere {
                followers.key = RecordKey { row: row.clone(), column: self.key.column.clone() };
                match std::mem::take(&mut needs_row) {
                    true => followers.push(slot, OCCUPIED, put, &[], values)?,
                    false => followers.push(slot, VACATED, erase, &[], &[])?,
                }
            }
        }
        copies()
            .filter(|_| !put.erase)
            .try_for_each(|copy| followers.candidate(copy, OCCUPIED, put, values, life))
    }
}
