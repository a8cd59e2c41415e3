//! Rewrites a table under a changed design.
//!
//! The new tables are staged in one load that also drops the old ones. Until its commit the old
//! table answers and writes to it wait, and a process that is killed leaves it as it was. A cluster
//! has no such commit, and swaps the tables instead.

mod carry;
mod fields;

use std::collections::BTreeSet;
use std::time::Instant;

use carry::{Carrier, Mapping};
pub use fields::RekeyOptions;
use rowhouse_design::{Design, DesignChanges, DesignExt};
use rowhouse_model::{Budget, Scan, Selection};

use crate::cluster::swap;
use crate::descriptor::family_changes;
use crate::write::{Intakes, Job, Policy, Stock};
use crate::{Applied, Catalog, Consent, Counts, Duplicates, Plan, Preview, Result, Watch};

impl Catalog {
    /// Rewrites the design's table under it.
    pub fn rekey(
        &self,
        design: &Design,
        options: &RekeyOptions,
        watch: Watch<'_>,
    ) -> Result<Preview> {
        let started = Instant::now();
        let name = design.table();
        let store = &**self.store();
        let mut lock = self.lock_for(design, options.consent)?;
        let mut resumed = false;
        if options.consent != Consent::DryRun && swap::is_under_way(store, name)? {
            resumed = swap::resume(store, name)?;
            drop(lock);
            lock = self.lock_for(design, options.consent)?;
        }
        let table = self.table(name.as_str())?;
        let old = table.design();
        if resumed && design.changes_from(old).is_empty() {
            let applied =
                Applied::Changed(vec!["finished the rewrite that was interrupted".to_owned()]);
            return Ok(Preview {
                applied,
                counts: Counts::default(),
                losses: Vec::new(),
                bytes: 0,
                time: started.elapsed(),
            });
        }

        let mut plan = Plan::replacing(self, &table, design)?;
        options.describe_renames(&mut plan.applied);
        let mapping = Mapping::new(old, design, options, &plan.new_descriptor(self, 0, name))?;
        for (from, to) in &options.renamed {
            let added = plan.added_fields.remove(from);
            plan.added_fields.extend(added.map(|when| (to.clone(), when)));
        }
        plan.note_added_fields(|field| mapping.has_source(field), store.now());
        let mut intakes = Intakes::new(self, &plan, self.resources.threads);
        let mut job = Job::new(self, plan, lock, options.consent).of(&intakes);
        job.lock_all_rows()?;

        let carrier = |intake| Carrier::new(&mapping, intake, job.now);
        let mut carriers: Vec<_> = intakes.shares.iter_mut().map(carrier).collect();
        job.share_out(&table, &mut carriers, watch, |carrier, name, range| {
            let mut scanner =
                store.scan(name, Scan::new(range, Selection::all().versions(u32::MAX)))?;
            loop {
                let progress = scanner.next(Budget::rows(4096), carrier)?;
                carrier.check()?;
                if progress.is_finished() {
                    return Ok(());
                }
            }
        })?;
        let records = carriers.iter().map(|carrier| carrier.records).sum();
        let lost_versions = carriers.iter().map(|carrier| carrier.lost_versions).sum();
        let unnamed: BTreeSet<_> =
            carriers.into_iter().flat_map(|carrier| carrier.unnamed_families).collect();
        let expiring = intakes.shares.iter().map(|intake| intake.expired).sum();
        let mut losses = job.plan.describe_record_losses(&table, records, expiring);
        losses.extend(job.plan.describe_versions(lost_versions));
        options.consent.check(design, &losses)?;

        let actual = store.table(table.mains().last().unwrap_or(name))?.descriptor;
        let mut template = job.plan.template.take().expect("a rewrite has one");
        for family in &unnamed {
            let holders = table.mains().filter_map(|name| store.table(name).ok());
            let found =
                holders.filter_map(|holder| holder.descriptor.family(family).cloned()).next();
            if let Some(found) = found.filter(|_| template.family(family).is_none()) {
                template = template.with_family(found);
            }
        }
        job.plan.note_changes(family_changes(&actual, &template));
        job.plan.template = Some(template);

        let bytes = table.mains().map(|name| self.size(name)).sum::<Result<u64>>()?
            * design.orders().len() as u64;
        let counts =
            job.stage(intakes, &Policy::new(Duplicates::Refuse, &Stock, watch))?.commit()?;
        Ok(Preview { applied: job.plan.applied, counts, losses, bytes, time: started.elapsed() })
    }
}
