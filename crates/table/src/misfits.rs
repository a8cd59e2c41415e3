//! Finds the rows of a designed table that are no records, and moves them aside.

use rowhouse_design::DesignExt;
use rowhouse_model::{Batch, Bytes, Mutation, MutationExt, Scan, TableDescriptor, TableName};
use serde::{Deserialize, Serialize};

use crate::descriptor::{CREATED, created};
use crate::history::{History, newest, versions};
use crate::raw::periods::place_in;
use crate::{Job, Result, Table, Watch, scan};

const MOST_EXAMPLES: usize = 20;
const MOVES_A_BATCH: usize = 1000;

/// The rows of a table that do not fit its design. Each record's place in a wide row counts as one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Misfits {
    /// How many there were.
    pub count: u64,
    /// The first of them, each as a sentence.
    pub examples: Vec<String>,
    /// Whether Rowhouse made the table, so that a repair moves them.
    pub are_movable: bool,
    /// Whether the design says that they are no records.
    pub are_ignored: bool,
    /// The tables that they were moved to.
    pub moved_to: Vec<TableName>,
}

impl Job<'_> {
    /// To move them, all rows must be locked.
    pub(crate) fn find_misfits(
        &self,
        table: &Table,
        repair: bool,
        watch: Watch<'_>,
    ) -> Result<Misfits> {
        let design = table.design();
        let main = design.main();
        let are_ignored = main.ignores_misfits();
        let are_movable = !are_ignored && self.db.has_made(table)?;
        let mut shares = vec![Misfits::default(); self.db.resources.threads];
        let aside = parking_lot::Mutex::new(Vec::new());
        self.share_out(table, &mut shares, watch, |found, name, range| {
            let period = place_in(design, name).and_then(|(_, period)| period);
            let mut decoder = main.strict_decoder();
            let mut moves = Batch::default();
            scan::for_each_history(
                self.db.view(),
                name,
                main,
                Scan::new(range, scan::all_versions()),
                |history| {
                    let checked = history
                        .decode(&mut decoder)
                        .and_then(|it| design.check_record(&it, period));
                    let Some(error) = checked.err().filter(|_| history.is_in_sight(main)) else {
                        return Ok(());
                    };
                    found.count += 1;
                    found
                        .examples
                        .extend((found.examples.len() < MOST_EXAMPLES).then(|| error.to_string()));
                    if repair && are_movable {
                        self.move_aside(
                            name,
                            &self.table_aside(name, &mut aside.lock())?,
                            history,
                            &mut moves,
                        )?;
                    }
                    Ok(())
                },
            )?;
            self.submit(&mut moves)
        })?;
        let mut examples: Vec<_> = shares.iter().flat_map(|share| share.examples.clone()).collect();
        examples.sort();
        examples.truncate(MOST_EXAMPLES);
        let count = shares.iter().map(|share| share.count).sum();
        Ok(Misfits { count, examples, are_movable, are_ignored, moved_to: aside.into_inner() })
    }

    /// Has a table that the first release made refuse misfits from now on.
    pub(crate) fn note_made_here(&self) -> Result<()> {
        let name = self.design().table();
        let holder = self.db.store().table(name)?.descriptor;
        if created(&holder).is_some() || self.design().main().has_markers() {
            return Ok(());
        }
        Ok(self.db.store().alter_table(&holder.with(CREATED, 0))?)
    }

    /// The table for the misfits of `name`, which is made if it is not there.
    fn table_aside(&self, name: &TableName, made: &mut Vec<TableName>) -> Result<TableName> {
        let aside = TableName::new(&format!("{name}_misfits"))?;
        if made.contains(&aside) {
            return Ok(aside);
        }
        let store = self.db.store();
        let existing = self.db.descriptor(&aside)?;
        let mut descriptor =
            existing.clone().unwrap_or_else(|| TableDescriptor::new(aside.clone()));
        for family in self.plan.kept[name].families() {
            if descriptor.family(&family.name).is_none() {
                descriptor = descriptor.with_family(family.clone());
            }
        }
        match existing {
            Some(_) => store.alter_table(&descriptor)?,
            None => store.create_table(&descriptor, &[])?,
        }
        made.push(aside.clone());
        Ok(aside)
    }

    /// The puts come before the delete, so that a cluster that fails in between loses nothing.
    fn move_aside(
        &self,
        from: &TableName,
        to: &TableName,
        history: History<'_>,
        moves: &mut Batch,
    ) -> Result<()> {
        let row = Bytes::copy_from_slice(history.row);
        let qualifier = |name: &[u8]| [history.column, name].concat();
        for cell in versions(history.cells) {
            let mut put = Mutation::new(row.clone()).put(
                cell.family.to_vec(),
                qualifier(cell.name),
                cell.value.to_vec(),
            );
            put.ttl_ms = cell.ttl_ms();
            moves.mutations.push((to.clone(), put.last_at(cell.timestamp)));
        }
        let delete = newest(history.cells).fold(Mutation::new(row), |delete, cell| {
            delete.delete_column(cell.family.to_vec(), qualifier(cell.name)).last_at(cell.timestamp)
        });
        moves.mutations.push((from.clone(), delete));
        if moves.mutations.len() >= MOVES_A_BATCH { self.submit(moves) } else { Ok(()) }
    }

    fn submit(&self, moves: &mut Batch) -> Result<()> {
        let store = self.db.store();
        let mut batch = std::mem::take(moves);
        let mut parts = vec![];
        if !store.guarantees().atomic_batches {
            let mut puts = Batch::default();
            puts.mutations.extend(
                batch.mutations.extract_if(.., |(table, _)| !self.plan.kept.contains_key(table)),
            );
            parts.push(puts);
        }
        parts.push(batch);
        for part in parts.iter().filter(|part| !part.mutations.is_empty()) {
            store.wait(store.submit(part, &self.lock.terms())?.1)?;
        }
        Ok(())
    }
}
