//! Creates a design's table, or makes the changes to it that need no rewrite.

use std::time::{Duration, Instant};

use rowhouse_design::Design;
use serde::{Deserialize, Serialize};

use crate::write::{Intakes, Job, Policy, Stock};
use crate::{Applied, Catalog, Consent, Counts, Duplicates, Plan, Result, Watch};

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
    /// About how much room the new tables take beside the old.
    pub bytes: u64,
    /// How long it took. A dry run does all but the writing of files.
    pub time: Duration,
}

impl Catalog {
    /// Applies a design.
    pub fn apply(&self, design: &Design, consent: Consent, watch: Watch<'_>) -> Result<Preview> {
        let started = Instant::now();
        let lock = self.lock_for(design, consent)?;
        let plan = Plan::applying(self, design)?;
        let losses = plan.losses(self)?;
        consent.check(design, &losses)?;
        let sizes = plan.stored.iter().flat_map(|table| table.mains()).map(|name| self.size(name));
        let bytes = sizes.sum::<Result<u64>>()? * plan.new_copies.len() as u64;

        let intakes = Intakes::new(self, &plan, 0);
        let job = Job::new(self, plan, lock, consent).of(&intakes);
        let counts =
            job.stage(intakes, &Policy::new(Duplicates::Refuse, &Stock, watch))?.commit()?;
        Ok(Preview { applied: job.plan.applied, counts, losses, bytes, time: started.elapsed() })
    }

    /// A dry run may have no right to write, even to the journal.
    pub(crate) fn lock_for(
        &self,
        design: &Design,
        consent: Consent,
    ) -> Result<crate::WriteLock<'_>> {
        match consent {
            Consent::DryRun => self.lock_locally(design.table()),
            _ => self.lock_to_change(design.table(), Some(design)),
        }
    }
}
