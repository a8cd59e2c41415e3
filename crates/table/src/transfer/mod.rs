//! Copies a table, with its copies and periods, from one database to another.
//!
//! The work is a comparison: both sides are read in step, and what differs is written. So a second
//! run goes on where the first ended with no note of its progress, and the same comparison with
//! nothing written is the check. Until that has passed, the new table is marked as incoming and has
//! no design, so nothing queries it.

mod compare;
mod rows;
mod target;

use std::sync::atomic::{AtomicU64, Ordering};

use compare::{Comparison, Mode, Tally};
use rowhouse_model::{
    Escaped, FamilyDescriptorExt, KeepDeleted, Store, TableDescriptor, TableName,
};
use target::taken;

use crate::catalog::Incoming;
use crate::lock::interrupted;
use crate::{Catalog, Error, Progress, Result, Role, RoleExt, Stage, Table, Watch, parallel, scan};

/// A folder keeps each piece once it is whole, so this is the most that an interruption wastes.
const PIECE_BYTES: u64 = 64 << 20;

/// How a table is copied.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CopyOptions {
    /// A name for the source, such as its address. A copy goes on only from the one that it began with.
    pub source: String,
    /// Sends what is there now, and leaves the check to a later run, so that writers need not stop yet.
    pub keep_open: bool,
}

/// What a copy did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Copied {
    /// The tables of the store that were copied: the one that was named, its copies and its periods.
    pub tables: Vec<TableName>,
    /// The rows that they all hold, and that were compared.
    pub rows: u64,
    /// The cells of those rows, with every version.
    pub cells: u64,
    /// The cells and tombstones that were written. The others were there from an earlier run.
    pub written: u64,
    /// What could not be kept as it was, which the user should see.
    pub notes: Vec<String>,
}

impl Catalog {
    /// Copies a table to `target`, with every version, timestamp and split point, and its design. Then
    /// compares the two. If this was interrupted, it goes on from there.
    ///
    /// `watch` is told of the progress, by any thread.
    pub fn copy_to(
        &self,
        table: &str,
        target: &Catalog,
        options: &CopyOptions,
        watch: &(dyn Fn(Progress) + Sync),
    ) -> Result<Copied> {
        let main = self.existing(table)?;
        let _lock = target.lock_locally(&main.name, rowhouse_model::Purpose::Change)?;
        let designed = match Role::of(&main)? {
            Role::Plain => None,
            _ => Some(self.table(table)?),
        };
        let parts = self.parts(main, designed.as_ref())?;
        if let Some(designed) = designed.as_ref().filter(|_| !options.keep_open)
            && self.copies_may_be_stale(designed.design())?
        {
            return Err(interrupted(table));
        }
        let descriptors: Vec<_> = parts.iter().collect();
        let name = &descriptors[0].name;
        let tables = descriptors.iter().map(|descriptor| descriptor.name.clone()).collect();
        let mut copied = Copied { tables, ..Copied::default() };
        let is_whole = target.descriptor(name)?.is_some_and(|there| Incoming::of(&there).is_none());
        if is_whole && options.keep_open {
            return Err(taken(name));
        } else if is_whole {
            target.expect_same(&descriptors)?;
        } else {
            target.refuse_swapped(name)?;
            let mark = Incoming::new(&options.source, descriptors[0]);
            target.receive(self, &descriptors, &mark, &mut copied.notes)?;
            let history = parts.iter().filter(|part| keeps_history(part));
            copied.written += self.compare(history, target, Mode::AddHistory, watch)?.differences;
            copied.written += self.compare(parts.iter(), target, Mode::Write, watch)?.differences;
        }
        if options.keep_open {
            return Ok(copied);
        }
        let checked = self.compare(parts.iter(), target, Mode::Check, watch)?;
        match checked.first_difference {
            Some(_) if is_whole => return Err(taken(name)),
            Some((table, row)) => {
                return Err(Error::Unfinished(format!(
                    "after the copy {} cells still differ, as in the row {} of `{table}`. Most \
                     likely the table is being written to: stop its writers and run the copy \
                     again, which sends only what differs. If that fails too, drop the table in the \
                     target and begin anew",
                    checked.differences,
                    Escaped(&row)
                )));
            }
            None => (copied.rows, copied.cells) = (checked.rows, checked.cells),
        }
        if !is_whole {
            target.release(&descriptors)?;
        }
        Ok(copied)
    }

    /// The table that was named comes first.
    fn parts(&self, main: TableDescriptor, table: Option<&Table>) -> Result<Vec<TableDescriptor>> {
        let mut parts = vec![main];
        for physical in table.iter().flat_map(|table| table.all_physical()) {
            if physical.name != parts[0].name {
                parts.push(self.store().table(&physical.name)?.descriptor);
            }
        }
        Ok(parts)
    }

    fn compare<'a>(
        &self,
        parts: impl Iterator<Item = &'a TableDescriptor>,
        target: &Catalog,
        mode: Mode,
        watch: Watch<'_>,
    ) -> Result<Tally> {
        let threads = self.resources.threads;
        let mut pieces = Vec::new();
        let stores: [&dyn Store; 2] = [&**self.store(), &**target.store()];
        for descriptor in parts {
            let table = &descriptor.name;
            let count = (self.size(table)? / PIECE_BYTES) as usize + 4 * threads;
            let comparison = Comparison { stores, descriptor, mode };
            pieces.extend(
                scan::ranges(stores[0], table, count)?.into_iter().map(|r| (comparison, r)),
            );
        }
        let stage = if mode == Mode::Check { Stage::Comparing } else { Stage::Transferring };
        let mut tallies = vec![Tally::default(); threads];
        let done = AtomicU64::new(0);
        parallel::share_out(&mut tallies, &pieces, |tally, (comparison, range)| {
            comparison.run(range, tally)?;
            let done = done.fetch_add(1, Ordering::Relaxed) + 1;
            watch(Progress { stage, done, total: Some(pieces.len() as u64) });
            Ok(())
        })?;
        Ok(tallies.into_iter().fold(Tally::default(), Tally::add))
    }
}

/// Whether deleted cells can still be read. Where tombstones act by the order of writes, a copy of them
/// would act otherwise.
fn keeps_history(table: &TableDescriptor) -> bool {
    let settings: Vec<_> = table.families().iter().filter_map(|f| f.settings().ok()).collect();
    settings.iter().any(|family| family.keep_deleted != KeepDeleted::No)
        && settings.iter().all(|family| !family.new_version_behavior)
}
