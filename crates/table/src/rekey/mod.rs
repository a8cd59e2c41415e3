//! Rewrites a table under a changed design, or another salt.
//!
//! In a folder that is done [online](crate::online). A [cluster] has no snapshots to read, and no commit
//! that could publish the new tables, so it has a way of its own.

mod carry;
mod cluster;
mod fields;
mod keep;
mod salt;

use std::time::Instant;

pub(crate) use carry::{Mapping, Tally};
use cluster::Twins;
pub use fields::RekeyOptions;
use rowhouse_design::{
    Change, Design, DesignChanges, DesignClients, DesignExt, DesignStorage, MAX_BUCKETS, Salt,
};
use rowhouse_model::{Purpose, Scan, TableName};
use salt::{Resalting, is_resalting};

use crate::cluster::swap;
use crate::descriptor::{family_changes, rewritten_at};
use crate::online::Online;
use crate::online::records::RecordFollower;
use crate::raw::regions::with_regions;
use crate::raw::{RawTable, plain_salt};
use crate::write::{Intakes, Job, Policy, Stock};
use crate::{
    Applied, Catalog, Consent, Counts, Duplicates, Error, Plan, Preview, Result, Role, RoleExt,
    Table, TableErrorExt, Watch, WriteLock, scan,
};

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
        let mut lock = self.lock_for(name, Some(design), options.consent)?;
        let may_have_left = !store.is_local() || swap::is_under_way(store, name)?;
        let resumed =
            options.consent != Consent::DryRun && may_have_left && self.clear_up(name, &lock)?;
        if resumed {
            drop(lock);
            lock = self.lock_for(name, Some(design), options.consent)?;
        }
        let table = match options.described.as_ref().filter(|_| options.consent == Consent::DryRun)
        {
            Some(described) => self.resolve(described.without_markers(), false)?,
            None => self.table(name.as_str())?,
        };
        if resumed && design.changes_from(table.design()).is_empty() {
            let applied =
                Applied::Changed(vec!["finished the rewrite that was interrupted".to_owned()]);
            return Ok(Preview::of(applied, started));
        }
        let preview = self.rewrite(&table, design, lock, options, watch)?;
        Ok(Preview { time: started.elapsed(), ..preview })
    }

    /// Puts a salt of so many buckets in front of a table's stored keys, in the place of any that
    /// its clients do not see. With 0 it has none.
    pub fn salt(
        &self,
        table: &str,
        buckets: u32,
        options: &RekeyOptions,
        watch: Watch<'_>,
    ) -> Result<Preview> {
        let started = Instant::now();
        let is_swapped = |name: &_| swap::is_under_way(&**self.store(), name).unwrap_or(false);
        let name = match TableName::new(table).ok().filter(is_swapped) {
            Some(name) => name,
            None => self.existing(table)?.name,
        };
        let lock = self.lock_for(&name, None, options.consent)?;
        if options.consent != Consent::DryRun && !self.store().is_local() {
            self.clear_up(&name, &lock)?;
        }
        let descriptor = self.existing(table)?;
        let new = Salt::plain(buckets);
        if new.is_none() && buckets > 0 {
            let help = format!("give a number up to {MAX_BUCKETS}, or 0 to take the salt away");
            return Err(Error::refused(format!("a salt cannot have {buckets} buckets"), help));
        }
        if !matches!(Role::of(&descriptor)?, Role::Plain) {
            let table = self.table(table)?;
            let design = table.design().salted(buckets).map_err(|error| {
                let message = format!(
                    "`{}` cannot be salted: {}",
                    table.design().client_key_text(),
                    error.message()
                );
                Error::refused(
                    message,
                    "change the key in its design file, and give that to `rekey`",
                )
            })?;
            return match design.main().key_text() == table.design().main().key_text() {
                true => Ok(Preview::of(Applied::Unchanged, started)),
                false => self.rewrite(&table, &design, lock, options, watch),
            };
        }
        let old = plain_salt(&descriptor)?;
        let spell = |salt: &Option<Salt>| {
            salt.as_ref().map_or("none".to_owned(), |it| format!("salt({})", it.prefixes().len()))
        };
        if spell(&old) == spell(&new) {
            return Ok(Preview::of(Applied::Unchanged, started));
        }
        let change = format!("the salt changes from `{}` to `{}`", spell(&old), spell(&new));
        let snapshots = options.check_keep_old(self, &name)?;
        let bytes = self.size(&name)?;
        let added = Resalting { catalog: self, table: &name, design: None, old, new }
            .run(lock, options, watch)?;
        let counts = Counts { added, ..Counts::default() };
        Ok(Preview {
            counts,
            snapshots,
            bytes,
            ..Preview::of(Applied::Changed(vec![change]), started)
        })
    }

    fn rewrite(
        &self,
        table: &Table,
        design: &Design,
        lock: WriteLock<'_>,
        options: &RekeyOptions,
        watch: Watch<'_>,
    ) -> Result<Preview> {
        let started = Instant::now();
        let old = table.design();
        let name = design.table();
        design.check_writable()?;
        let snapshots = options.check_keep_old(self, name)?;
        let breaks_clients = options.has_clients && options.moves_rows_or_cells(old, design)?;
        if breaks_clients && options.consent == Consent::Withheld {
            return Err(Error::refused(
                format!(
                    "HBase clients have used `{name}` since the server started, and the keys or \
                     columns that they must write would change"
                ),
                format!(
                    "give --yes once they have stopped or changed, since a write of the old kind that \
                     happens to fit is read as a new one; for a salt alone they need not change: use \
                     `rekey --table {name} --salt 16`"
                ),
            ));
        }
        let bytes = table.mains().map(|name| self.size(name)).sum::<Result<u64>>()?;
        let is_plain = options.renamed.is_empty() && options.dropped.is_empty();
        if self.store().is_local() && is_plain && is_resalting(design, old) {
            let [old_salt, new] = [old, design].map(|design| design.salt().cloned());
            let added =
                Resalting { catalog: self, table: name, design: Some(design), old: old_salt, new }
                    .run(lock, options, watch)?;
            let changes = design.changes_from(old).iter().map(Change::to_string).collect();
            let counts = Counts { added, ..Counts::default() };
            return Ok(Preview {
                counts,
                snapshots,
                bytes,
                ..Preview::of(Applied::Changed(changes), started)
            });
        }
        let preview = self.rewrite_records(table, design, lock, options, watch)?;
        Ok(Preview {
            bytes: bytes * design.orders().len() as u64,
            breaks_clients,
            snapshots,
            ..preview
        })
    }

    fn rewrite_records(
        &self,
        table: &Table,
        design: &Design,
        mut lock: WriteLock<'_>,
        options: &RekeyOptions,
        watch: Watch<'_>,
    ) -> Result<Preview> {
        let started = Instant::now();
        let store = &**self.store();
        let old = table.design();
        let name = design.table();
        // Clients that go on as they are must find no new cells in their rows.
        let keeps_clients = !design.moves_clients_of(old);
        let design = &if keeps_clients && !old.main().has_markers() {
            design.without_markers()
        } else {
            design.clone()
        };
        let mut plan = Plan::replacing(self, table, design, keeps_clients)?;
        options.describe_renames(&mut plan.applied);
        let mapping = Mapping::new(old, design, options, &plan.new_descriptor(self, 0, name))?;
        for (from, to) in &options.renamed {
            let added = plan.added_fields.remove(from);
            plan.added_fields.extend(added.map(|when| (to.clone(), when)));
        }
        plan.note_added_fields(|field| mapping.has_source(field), store.now());

        let (online, base) = Online::if_possible(self, name, &mut lock, options.consent)?;
        let table = &base.resolve(old.clone(), true)?;
        let mut intakes = Intakes::new(self, &plan, self.resources.threads);
        let now = intakes.now;
        let mut job = Job::new(&base, plan, lock, options.consent).of(&intakes);
        job.lock_all_rows()?;
        let fill = |job: &mut Job<'_>, twins: Option<&Twins<'_>>| -> Result<_> {
            let mut carriers: Vec<_> =
                intakes.shares.iter_mut().map(|intake| (intake, Tally::default())).collect();
            job.share_out(table, &mut carriers, watch, |(intake, tally), name, range| {
                let mut decoder = old.main().strict_decoder();
                scan::for_each_history(
                    base.view(),
                    &twins.map_or(name.clone(), |twins| twins.of(name)),
                    old.main(),
                    Scan::new(range, scan::all_versions()),
                    |stored| {
                        mapping.carry(stored, &mut decoder, now, tally, |values, written, cells| {
                            intake.put_stored(values, written, cells)
                        })
                    },
                )
            })?;
            let tallies = carriers
                .into_iter()
                .map(|(intake, tally)| Tally { expiring: intake.expired, ..tally });
            let tally = tallies.fold(Tally::default(), Tally::add);
            let losses = job.plan.describe_rewrite_losses(table, &tally);
            options.consent.check(design, &losses)?;

            let actual = store.table(table.mains().last().unwrap_or(name))?.descriptor;
            let mut template = job.plan.template.take().expect("a rewrite has one");
            for family in &tally.unnamed_families {
                let holders = table.mains().filter_map(|name| store.table(name).ok());
                let found =
                    holders.filter_map(|holder| holder.descriptor.family(family).cloned()).next();
                if let Some(found) = found.filter(|_| template.family(family).is_none()) {
                    template = template.with_family(found);
                }
            }
            job.plan.note_changes(family_changes(&actual, &template));
            job.plan.template = Some(template);

            let staged = job.stage(intakes, &Policy::new(Duplicates::Refuse, &Stock, watch))?;
            Ok((staged.commit()?, losses))
        };

        if online.is_none() && options.consent != Consent::DryRun {
            let descriptor = self.start_row_log(name)?;
            let outcome = Twins::make(self, table, descriptor, &job.lock).and_then(|twins| {
                job.staging = Some(twins.staging.clone());
                let (counts, losses) = fill(&mut job, Some(&twins))?;
                let mut follower = RecordFollower::new(self, &job.plan, Some(&mapping), now);
                twins.finish(
                    &mut follower,
                    (&job.lock, counts.added),
                    options,
                    watch,
                    &|follower| {
                        options.consent.check(
                            design,
                            &job.plan.describe_rewrite_losses(table, &follower.tally),
                        )
                    },
                )?;
                job.lock.finish().map(|()| (counts, losses))
            });
            let (counts, losses) = self.end_row_log(name, &job.lock, outcome)?;
            return Ok(Preview { counts, losses, ..Preview::of(job.into_plan().applied, started) });
        }
        job.staging = online.as_ref().map(|online| online.staging.clone());
        let (counts, losses) = fill(&mut job, None)?;
        let plan = job.into_plan();
        if let Some(online) = online {
            let staging = online.staging.clone();
            let mut follower = RecordFollower::new(self, &plan, Some(&mapping), now);
            online.finish(base, &mut follower, watch, |follower, load, _| {
                let table = self.snapshot(name.as_str()).table(name.as_str())?;
                options
                    .consent
                    .check(design, &plan.describe_rewrite_losses(&table, &follower.tally))?;
                if keeps_clients && design.salt().is_some() {
                    let regions = RawTable::read(store, name)?.regions(store)?;
                    staging.edit(name, |descriptor| with_regions(descriptor, &regions));
                }
                options.keep_old(self, name)?;
                staging.edit(name, |holder| rewritten_at(holder, store.now()));
                Ok(staging.publish(load, &table.names())?)
            })?;
        }
        Ok(Preview { counts, losses, ..Preview::of(plan.applied, started) })
    }

    /// A dry run may have no right to write, even to the journal.
    pub(crate) fn lock_for(
        &self,
        table: &TableName,
        design: Option<&Design>,
        consent: Consent,
    ) -> Result<WriteLock<'_>> {
        match consent {
            Consent::DryRun => self.lock_locally(table, Purpose::Write),
            _ => self.lock_named(table, Purpose::Change, design),
        }
    }
}
