//! The write path.
//!
//! Under one short lock a commit checks its conditions, fires its trigger, takes its sequence numbers and timestamp,
//! adds its cells to the memtables and buffers its log record. Later commits see it at once.
//! Readers see it when the [`Pipeline`] has made it as durable as it asked and raised the watermark.

use std::sync::atomic::Ordering;

use rowhouse_model::{
    Change, Condition, Durability, Mutation, Outcome, Result, TableName, Terms, Test, Ticket,
    Timestamp,
};
use smallvec::SmallVec;

use super::Database;
use crate::read::warm_row;
use crate::wal::Writer;
use crate::write::pending::{Pending, add_effects, end_overwritten_values};
use crate::write::resolve::{Resolved, Resolver};
use crate::{SyncMode, wal};

const KEPT_SCRATCH_BYTES: usize = 1 << 20;

impl Database {
    /// The outcome must not be told to anyone until the ticket has been waited for: even a failed
    /// condition may rest on a write that is not yet durable.
    pub(crate) fn submit<'a>(
        &self,
        conditions: &[(TableName, Condition)],
        mutations: impl Iterator<Item = (&'a TableName, &'a Mutation)> + Clone,
        terms: &Terms<'_>,
        is_trusted: bool,
    ) -> Result<(Outcome, Ticket)> {
        self.check_writable()?;
        self.replace_suspect_log()?;
        self.begin_log()?;
        self.pipeline.check_room()?;
        self.wait_for_room()?;
        self.read_ahead(conditions, mutations.clone(), terms.trigger.is_some());

        let rows = mutations.clone().map(|(table, mutation)| (table, Some(&mutation.row[..])));
        let permit = self.locks.admit(rows, terms)?;
        let mut writer = self.pipeline.writer();
        let catalog = self.catalog();
        let now = self.now();
        terms.check(|table| catalog.version_of(table))?;
        let effects;
        let mut resolver = Resolver::new(&catalog, now, is_trusted);
        let applied = resolver.holds(conditions)?;
        let mut batch = SmallVec::<[Resolved<'_>; 1]>::new();
        for (table, mutation) in mutations {
            batch.push(resolver.resolve(table, mutation, applied)?);
        }
        if !applied {
            return Ok((Outcome::default(), writer.ticket()));
        }
        let first_seq = writer.last_seq + 1;
        if let Some(trigger) = terms.trigger {
            end_overwritten_values(&mut batch);
            let pending = Pending::new(&catalog, now, &batch, first_seq, &mut writer.scratch);
            effects = trigger.fire(&pending)?;
            add_effects(&effects, &mut resolver, &mut batch)?;
        }
        drop(resolver);

        // Nothing fails from here on, so the batch is applied whole.
        let bytes = batch.iter().map(|resolved| apply(&mut writer, resolved, now)).sum();
        writer.scratch.clear();
        writer.scratch.shrink_to(KEPT_SCRATCH_BYTES);
        let durability =
            batch.iter().map(|resolved| resolved.durability).max().unwrap_or(Durability::SkipLog);
        if let Some(receipt) = terms.nonce.filter(|_| durability != Durability::SkipLog) {
            writer.group.add(wal::RECEIPT, &receipt.to_le_bytes());
            writer.keep_receipt(receipt);
        }
        let ticket = self.pipeline.admit(&mut writer, first_seq, self.effective(durability));
        drop(writer);
        drop(permit);

        batch.iter().for_each(|each| self.activity.writes.note(each.table, each.row, now));
        let filled_memtable = batch
            .iter()
            .any(|resolved| resolved.trees().any(|tree| self.is_full(resolved.table, tree)));
        let outcome =
            Outcome::new(applied, batch.drain(..).filter_map(Resolved::into_computed).collect());
        drop(batch);
        drop(catalog);
        self.after_write(bytes, filled_memtable);
        Ok((outcome, ticket))
    }

    /// Brings the rows that the commit will read into the cache, so that it seldom goes to the disk
    /// while it holds the lock. Whatever fails here will fail there again.
    fn read_ahead<'a>(
        &self,
        conditions: &[(TableName, Condition)],
        mutations: impl Iterator<Item = (&'a TableName, &'a Mutation)>,
        has_trigger: bool,
    ) {
        let warm = |table, row: &[u8], family: Option<&[u8]>| {
            drop(self.catalog().table(table).and_then(|table| warm_row(table, row, family)));
        };
        for (table, Condition { row, test, .. }) in conditions {
            match test {
                Test::Value { family, .. } => warm(table, row, Some(family)),
                Test::Filter(_) => warm(table, row, None),
            }
        }
        for (table, mutation) in mutations {
            if has_trigger {
                warm(table, &mutation.row, None);
                continue;
            }
            let mut warmed = None;
            for Change { family, .. } in mutation.changes.iter().filter(|it| it.op.is_computed()) {
                if warmed.replace(family) != Some(family) {
                    warm(table, &mutation.row, Some(family));
                }
            }
        }
    }

    fn effective(&self, durability: Durability) -> Durability {
        match (durability, self.options.sync) {
            (Durability::Sync, SyncMode::Disk) => Durability::Fsync,
            _ => durability,
        }
    }
}

/// Gives a mutation the next sequence number, and returns how many bytes it wrote.
fn apply(writer: &mut Writer, resolved: &Resolved<'_>, now: Timestamp) -> u64 {
    writer.last_seq += 1;
    let row = resolved.row;
    let mut bytes = 0;
    resolved.encode(writer.last_seq, &mut writer.scratch, |tree, entries, chunk| {
        tree.active.insert(row, entries, chunk, now);
        match resolved.durability {
            Durability::SkipLog => writer.skipped_log = true,
            _ => writer.group.add(tree.id, chunk),
        }
        bytes += chunk.len() as u64;
    });
    resolved.table.regions.holding(row).writes.fetch_add(1, Ordering::Relaxed);
    bytes
}
