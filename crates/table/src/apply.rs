//! Creates a design's table, or makes the changes to it that need no rewrite.

use std::time::{Duration, Instant};

use rowhouse_design::{Design, DesignExt};
use rowhouse_model::{EXPIRED_BEFORE_ATTRIBUTE, Load, TableDescriptor, Terms};
use serde::{Deserialize, Serialize};

use crate::online::records::RecordFollower;
use crate::online::{Online, Staging};
use crate::raw::periods::table_name;
use crate::write::{Intakes, Job, Policy, Stock};
use crate::{
    Applied, Catalog, Consent, Counts, Duplicates, Error, Physical, Plan, RekeyOptions, Result,
    TableExt, Watch, WriteLock,
};

/// What a change of design did, or in a dry run would do.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Preview {
    /// What became of the design.
    pub applied: Applied,
    /// What became of the records.
    pub counts: Counts,
    /// What was deleted, each as a phrase with its count.
    pub losses: Vec<String>,
    /// HBase clients use the table, and must change the keys or columns that they write.
    pub breaks_clients: bool,
    /// The snapshots that have the old table: its own, and then one for each period.
    pub snapshots: Vec<String>,
    /// About how much room the new tables take beside the old.
    pub bytes: u64,
    /// How long it took. A dry run does all but the writing of files.
    pub time: Duration,
}

impl Preview {
    /// Of a change that touched no record.
    pub(crate) fn of(applied: Applied, started: Instant) -> Self {
        Self {
            applied,
            counts: Counts::default(),
            losses: Vec::new(),
            breaks_clients: false,
            snapshots: Vec::new(),
            bytes: 0,
            time: started.elapsed(),
        }
    }
}

impl Catalog {
    /// Applies a design.
    pub fn apply(&self, design: &Design, consent: Consent, watch: Watch<'_>) -> Result<Preview> {
        self.apply_under(
            self.lock_for(design.table(), Some(design), consent)?,
            design,
            consent,
            watch,
        )
    }

    /// Creates a design's table. If there is one of its name, that is left unchanged.
    pub fn create(&self, design: &Design) -> Result<Applied> {
        if let Some(workspace) = &self.workspace {
            return workspace.create(self, design);
        }
        let lock = self.lock_for(design.table(), Some(design), Consent::Withheld)?;
        match self.descriptor(design.table())? {
            Some(_) => Ok(Applied::Unchanged),
            None => Ok(self.apply_under(lock, design, Consent::Withheld, &|_| {})?.applied),
        }
    }

    /// Applies what `edit` makes of a table's design, with no other change in between.
    pub fn edit_design(
        &self,
        table: &str,
        consent: Consent,
        edit: &dyn Fn(&Design) -> Result<Design>,
    ) -> Result<()> {
        if let Some(workspace) = &self.workspace {
            return workspace.alter(self, table, edit);
        }
        let expected = edit(self.table(table)?.design())?;
        let lock = self.lock_for(expected.table(), Some(&expected), consent)?;
        self.apply_under(lock, &edit(self.table(table)?.design())?, consent, &|_| {}).map(drop)
    }

    fn apply_under(
        &self,
        mut lock: WriteLock<'_>,
        design: &Design,
        consent: Consent,
        watch: Watch<'_>,
    ) -> Result<Preview> {
        let started = Instant::now();
        let name = design.table();
        let mut plan = Plan::applying(self, design)?;
        let is_long = plan.stored.is_some() && !plan.lacks_copy && !lock.finds_stale_copies();
        let (online, base) = match is_long {
            true => Online::if_possible(self, name, &mut lock, consent)?,
            false => (None, self.clone()),
        };
        if online.is_some() {
            // A write may have made a period since.
            plan = Plan::applying(&base, design)?;
        }
        let losses = plan.losses(&base)?;
        consent.check(design, &losses)?;
        let sizes = plan.stored.iter().flat_map(|table| table.mains()).map(|name| self.size(name));
        let bytes = sizes.sum::<Result<u64>>()? * plan.new_copies.len() as u64;

        let intakes = Intakes::new(self, &plan, 0);
        let mut job = Job::new(&base, plan, lock, consent).of(&intakes);
        job.staging = online.as_ref().map(|online| online.staging.clone());
        let counts =
            job.stage(intakes, &Policy::new(Duplicates::Refuse, &Stock, watch))?.commit()?;
        let now = job.now;
        let plan = job.into_plan();
        if let Some(online) = online {
            let staging = online.staging.clone();
            let mut follower = RecordFollower::new(self, &plan, None, now);
            online.finish(base, &mut follower, watch, |follower, load, terms| {
                self.complete_apply(design, follower, &staging, load, terms)
            })?;
        }
        if consent != Consent::DryRun {
            self.stamp_expiries(&plan, watch)?;
        }
        Ok(Preview { counts, losses, bytes, ..Preview::of(plan.applied, started) })
    }

    /// Plans again, since writes may have altered descriptors and made periods.
    fn complete_apply(
        &self,
        design: &Design,
        follower: &RecordFollower<'_>,
        staging: &Staging,
        load: &dyn Load,
        terms: &Terms<'_>,
    ) -> Result<()> {
        let store = self.store();
        let plan = Plan::applying(&self.snapshot(design.table().as_str()), design)?;
        for Physical { name, period } in plan.stored.iter().flat_map(|table| table.physical(0)) {
            follower.ensure(staging, *period)?;
            // What has expired in the table since its copies were filled must stay so in them.
            let main = plan.altered_descriptor(name, store.now());
            for &at in &plan.new_copies {
                staging.edit(&table_name(design, at, *period), |copy| with_expired_of(&main, copy));
            }
        }
        if !follower.hidings.mutations.is_empty() {
            store.wait(store.submit(&follower.hidings, terms)?.1)?;
        }
        staging.publish(load, &plan.dropped)?;
        Ok(plan
            .altered
            .iter()
            .try_for_each(|name| load.alter_table(&plan.altered_descriptor(name, store.now())))?)
    }

    /// Under `time_field` each cell carries its record's expiry, by which HBase's clients see it go. So
    /// once a plan has brought that forward, the table is rewritten.
    pub fn stamp_expiries(&self, plan: &Plan, watch: Watch<'_>) -> Result<()> {
        if !plan.hastens_expiry || !self.store().is_local() {
            return Ok(());
        }
        let design = plan.design.draft().build()?;
        self.rekey(&design, &RekeyOptions::default(), watch).map(drop).map_err(|error| {
            Error::Unfinished(format!(
                "`{}` has the new design, but HBase's clients will see its old records beyond their \
                 `ttl` until `rekey` has rewritten them, which failed: {error}",
                design.table()
            ))
        })
    }
}

fn with_expired_of(main: &TableDescriptor, copy: TableDescriptor) -> TableDescriptor {
    main.families().iter().fold(copy, |copy, family| {
        let expired = family.attributes.parsed::<i64>(EXPIRED_BEFORE_ATTRIBUTE);
        match copy.family(&family.name).cloned().zip(expired) {
            Some((own, expired)) => copy.with_family(own.with(EXPIRED_BEFORE_ATTRIBUTE, expired)),
            None => copy,
        }
    })
}
