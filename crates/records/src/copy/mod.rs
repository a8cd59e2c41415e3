//! Copies a table, with its copies and periods, from one database to another.
//!
//! The work is a comparison: both sides are read in step, and what differs is written. So a second
//! run goes on where the first ended with no note of its progress, and the same comparison with
//! nothing written is the check. Until that has passed, the new table is marked as incoming and has
//! no design, so nothing queries it.

mod compare;
mod expiry;
mod rows;

use std::sync::atomic::{AtomicU64, Ordering};

use rowhouse_keys::KeyOrder;
use rowhouse_model::{ErrorKind, Escaped, KeepDeleted, Store, TableDescriptor, TableName};

use crate::catalog::{arrived, belongs_to, ensure_namespace, incoming, is_incoming};
use crate::write::{Watch, copies_in_doubt, interrupted};
use crate::{Database, Error, Progress, Result, Role, Stage, Table, parallel, scan};
use compare::{Comparison, Mode, Tally};
use expiry::Expiry;

/// A folder keeps each piece once it is whole, so this is the most that an interruption wastes.
const PIECE_BYTES: u64 = 64 << 20;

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
    /// The cells and markers that were written. The others were there from an earlier run.
    pub written: u64,
    /// What could not be kept as it was, which the user should see.
    pub notes: Vec<String>,
}

/// One table of the store.
struct Part<'a> {
    descriptor: TableDescriptor,
    expiry: Expiry<'a>,
}

impl Database {
    /// Copies a table to `target`, with every version, timestamp and split point, and its design. Then
    /// compares the two. If this was interrupted, it goes on from there.
    ///
    /// `watch` is told of the progress, by any thread.
    pub fn copy_to(
        &self,
        table: &str,
        target: &Database,
        watch: &(dyn Fn(Progress) + Sync),
    ) -> Result<Copied> {
        let _turn = target.write_turn.lock();
        let main = self.existing(table)?;
        let designed = match Role::of(&main)? {
            Role::Plain => None,
            _ => Some(self.table(table)?),
        };
        let parts = self.parts(main, designed.as_ref())?;
        let name = &parts[0].descriptor.name;
        let tables = parts.iter().map(|part| part.descriptor.name.clone()).collect();
        let mut copied = Copied { tables, ..Copied::default() };
        let there = target.descriptor(name)?;
        let is_whole = there.as_ref().is_some_and(|there| !is_incoming(there));
        if is_whole {
            expect_same_tables(&parts, target)?;
        } else {
            target.refuse_swapped(name)?;
            self.receive(&parts, target, &mut copied.notes)?;
            let history = parts.iter().filter(|part| keeps_history(&part.descriptor));
            copied.written += self.compare(history, target, Mode::AddHistory, watch)?.differences;
            copied.written += self.compare(parts.iter(), target, Mode::Write, watch)?.differences;
        }
        let checked = self.compare(parts.iter(), target, Mode::Check, watch)?;
        match checked.first_difference {
            Some(_) if is_whole => return Err(taken(name)),
            Some((table, row)) => {
                return Err(Error::Unfinished(format!(
                    "after the copy {} cells still differ, as in the row {} of `{table}`. Most \
                     likely the table is being written to: stop its writers and run the copy \
                     again, which sends only what differs",
                    checked.differences,
                    Escaped(&row)
                )));
            }
            None => (copied.rows, copied.cells) = (checked.rows, checked.cells),
        }
        for Part { descriptor, .. } in parts.iter().rev().filter(|_| !is_whole) {
            let there = target.store().table(&descriptor.name)?.descriptor;
            let finished = arrived(there.clone(), descriptor);
            if finished != there {
                target.store().alter_table(&finished)?;
            }
        }
        Ok(copied)
    }

    /// The table that was named comes first.
    fn parts<'a>(&self, main: TableDescriptor, table: Option<&'a Table>) -> Result<Vec<Part<'a>>> {
        let part = |descriptor, order: Option<&'a KeyOrder>| {
            let expiry = Expiry::new(&descriptor, table.map(Table::design).zip(order));
            Part { descriptor, expiry }
        };
        let mut parts = vec![part(main, table.map(|table| table.design().main()))];
        let Some(table) = table else { return Ok(parts) };
        let design = table.design();
        if copies_in_doubt(&**self.store(), design)? {
            return Err(interrupted(design.table().as_str()));
        }
        for (at, order) in design.orders().iter().enumerate() {
            for physical in table.physical(at).iter().filter(|found| found.name != *design.table())
            {
                parts.push(part(self.store().table(&physical.name)?.descriptor, Some(order)));
            }
        }
        Ok(parts)
    }

    /// Makes the tables that `target` lacks, cut where they are cut here.
    fn receive(
        &self,
        parts: &[Part<'_>],
        target: &Database,
        notes: &mut Vec<String>,
    ) -> Result<()> {
        let (store, main) = (&**target.store(), &parts[0].descriptor.name);
        let (is_resumed, mut lacking) = (target.descriptor(main)?.is_some(), Vec::new());
        for Part { descriptor, .. } in parts {
            match target.descriptor(&descriptor.name)? {
                None => lacking.push(descriptor),
                Some(there) if is_resumed && (there.name == *main || belongs_to(&there, main)) => {
                    let new =
                        descriptor.families().iter().filter(|f| there.family(&f.name).is_none());
                    let widened = new.cloned().fold(there.clone(), TableDescriptor::with_family);
                    if widened != there {
                        create_or_alter(&widened, notes, |widened| store.alter_table(widened))?;
                    }
                }
                Some(there) => return Err(taken(&there.name)),
            }
        }
        ensure_namespace(store, main)?;
        for descriptor in lacking {
            let regions = self.store().regions(&descriptor.name)?;
            let splits: Vec<_> =
                regions.into_iter().skip(1).map(|region| region.range.start).collect();
            let descriptor = incoming(descriptor.clone(), descriptor.name == *main);
            create_or_alter(&descriptor, notes, |new| store.create_table(new, &splits))?;
        }
        Ok(())
    }

    fn compare<'a>(
        &self,
        parts: impl Iterator<Item = &'a Part<'a>>,
        target: &Database,
        mode: Mode,
        watch: Watch<'_>,
    ) -> Result<Tally> {
        let (threads, mut pieces) = (self.resources.threads, Vec::new());
        let stores: [&dyn Store; 2] = [&**self.store(), &**target.store()];
        for Part { descriptor, expiry } in parts {
            let table = &descriptor.name;
            let count = (self.size(table)? / PIECE_BYTES) as usize + 4 * threads;
            let comparison = Comparison { stores, table, expiry, mode };
            pieces.extend(
                scan::ranges(stores[0], table, count)?.into_iter().map(|r| (comparison, r)),
            );
        }
        let stage = if mode == Mode::Check { Stage::Comparing } else { Stage::Transferring };
        let (mut tallies, done) = (vec![Tally::default(); threads], AtomicU64::new(0));
        parallel::share_out(&mut tallies, &pieces, |tally, (comparison, range)| {
            comparison.run(range, tally)?;
            let done = done.fetch_add(1, Ordering::Relaxed) + 1;
            watch(Progress { stage, done, total: Some(pieces.len() as u64) });
            Ok(())
        })?;
        Ok(tallies.into_iter().fold(Tally::default(), Tally::add))
    }
}

/// Stores differ in their codecs, and a table is the same without one.
fn create_or_alter(
    descriptor: &TableDescriptor,
    notes: &mut Vec<String>,
    put: impl Fn(&TableDescriptor) -> rowhouse_model::Result<()>,
) -> Result<()> {
    let Err(refusal) = put(descriptor) else { return Ok(()) };
    let (mut plain, mut codec) = (descriptor.clone(), None);
    for mut family in descriptor.families().iter().cloned() {
        codec =
            family.attributes.get("COMPRESSION").map(|name| Escaped(name).to_string()).or(codec);
        family.attributes.remove("COMPRESSION");
        plain = plain.with_family(family);
    }
    let is_refused = matches!(refusal.kind(), ErrorKind::Unsupported | ErrorKind::Invalid);
    let codec = codec.filter(|_| is_refused && put(&plain).is_ok()).ok_or(refusal)?;
    notes.push(format!("{} is not compressed there, since the target lacks {codec}", plain.name));
    Ok(())
}

/// A table that is there whole is left alone, and passes only if it is the same.
fn expect_same_tables(parts: &[Part<'_>], target: &Database) -> Result<()> {
    let families =
        |table: &TableDescriptor| Vec::from_iter(table.families().iter().map(|f| f.name.clone()));
    for Part { descriptor, .. } in parts {
        let is_same = |there: &TableDescriptor| {
            families(there) == families(descriptor) && arrived(there.clone(), descriptor) == *there
        };
        if !target.descriptor(&descriptor.name)?.as_ref().is_some_and(is_same) {
            return Err(taken(&parts[0].descriptor.name));
        }
    }
    Ok(())
}

/// Whether deleted cells can still be read. Where markers act by the order of writes, a copy of them
/// would act otherwise.
fn keeps_history(table: &TableDescriptor) -> bool {
    let settings: Vec<_> = table.families().iter().filter_map(|f| f.settings().ok()).collect();
    settings.iter().any(|family| family.keep_deleted != KeepDeleted::No)
        && settings.iter().all(|family| !family.new_version_behavior)
}

fn taken(table: &TableName) -> Error {
    Error::refused(
        format!("the target has a table `{table}` already, which differs from this one"),
        "a copy overwrites nothing: drop that table first, with `rowhouse drop`",
    )
}
