//! Loads HBase's own files: a snapshot as a new table, or HFiles into any table.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use rowhouse_design::{DesignExt, DesignStorage};
use rowhouse_hfile::{Labels, Part, Source, Tally};
use rowhouse_model::{
    Batch, Bytes, Change, Commit, Effects, ErrorKind, Escaped, FamilyDescriptor, Load, LoadCell,
    LoadStream, Mutation, Op, Purpose, Sealed, Store, TableDescriptor, TableDescriptorExt,
    TableName, Terms, Trigger,
};
use serde::{Deserialize, Serialize};

use crate::catalog::{Incoming, arrived};
use crate::descriptor::{DESIGN, OWNER, ensure_namespace};
use crate::raw::periods::claimant;
use crate::raw::{RawTable, check_creatable};
use crate::{
    Catalog, Consent, Error, Progress, Result, Role, RoleExt, Stage, TableErrorExt, Watch, parallel,
};

/// A batch holds up all other commits while its copies are worked out.
const BATCH_CELLS: usize = 2048;
const BATCH_BYTES: usize = 1 << 20;

/// What an import did.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Imported {
    /// The table that has the cells.
    pub table: TableName,
    /// The rows, those with only tombstones among them.
    pub rows: u64,
    /// Their cells, with every version and tombstone.
    pub cells: u64,
    /// What could not be kept as it was, which the user should see.
    pub notes: Vec<String>,
}

impl Catalog {
    /// Reads an exported snapshot or a folder of HFiles. `clients` is the store as clients see it.
    pub fn import(
        &self,
        clients: &dyn Store,
        path: &Path,
        table: Option<&str>,
        consent: Consent,
        watch: Watch<'_>,
    ) -> Result<Imported> {
        let source = Source::open(path)?;
        let own = source.descriptor.as_ref().map(|descriptor| descriptor.name.clone());
        let table = table.map(TableName::new).transpose()?.or(own).ok_or_else(|| {
            Error::refused("these HFiles are no snapshot, so they name no table", "give --table")
        })?;
        let labels = if consent == Consent::Given { Labels::Drop } else { Labels::Refuse };
        let import = Import { catalog: self, source: &source, table: &table, labels, watch };
        let from = path.to_string_lossy();
        let is_unfinished =
            |there: &TableDescriptor| Incoming::of(there).is_some_and(|it| it.source == from);
        if self.descriptor(&table)?.is_some_and(|there| is_unfinished(&there)) {
            self.drop_table(table.as_str())?;
        }
        let mut notes = Vec::new();
        let Tally { rows, cells, untagged } = match (&source.descriptor, self.descriptor(&table)?) {
            (Some(_), Some(_)) => {
                let why = format!("there is a table `{table}` already");
                return Err(Error::refused(
                    why,
                    "give the snapshot another name with --table, or drop that table",
                ));
            }
            (Some(descriptor), None) => import.into_new(supported(descriptor, &mut notes), &from),
            (None, Some(_)) => import.into_existing(clients),
            (None, None) => {
                let family = |name| FamilyDescriptor::new(name).with_versions(u32::MAX);
                let families = source.families().into_iter().map(family);
                let descriptor = families
                    .fold(TableDescriptor::new(table.clone()), TableDescriptor::with_family);
                import.into_new(descriptor, &from)
            }
        }?;
        if untagged > 0 {
            notes.push(format!("{untagged} of the cells lost tags, of which only a TTL is kept"));
        }
        Ok(Imported { table, rows, cells, notes })
    }

    /// A client's bulk load.
    pub fn bulk_load(&self, clients: &dyn Store, table: &TableName, source: &Source) -> Result<()> {
        let import =
            Import { catalog: self, source, table, labels: Labels::Refuse, watch: &|_| {} };
        import.into_existing(clients).map(drop)
    }
}

/// The descriptor without what only HBase can do.
fn supported(original: &TableDescriptor, notes: &mut Vec<String>) -> TableDescriptor {
    let mut kept = original.clone();
    for (name, value) in original.attributes.iter() {
        let mut alone =
            TableDescriptor::new(original.name.clone()).with_family(FamilyDescriptor::new("f"));
        alone.attributes.set(name, value);
        if alone
            .check_supported()
            .and(alone.settings())
            .is_err_and(|it| it.kind() == ErrorKind::Unsupported)
        {
            kept.attributes.remove(name);
            notes.push(format!("the table goes without {} = {}", Escaped(name), Escaped(value)));
        }
    }
    kept
}

struct Import<'a> {
    catalog: &'a Catalog,
    source: &'a Source,
    table: &'a TableName,
    labels: Labels,
    watch: Watch<'a>,
}

impl Import<'_> {
    /// The cells are stored as they are. The table gets its design only once it has them all.
    fn into_new(self, descriptor: TableDescriptor, from: &str) -> Result<Tally> {
        let store = &**self.catalog.store();
        let descriptor = self.renamed(descriptor)?;
        let group = check_creatable(store, &descriptor)?.group().clone();
        let lock = self.catalog.lock_locally(&group, Purpose::Change)?;
        self.check_files_first(store)?;
        ensure_namespace(store, self.table)?;
        let load = store.load()?;
        let marked = Incoming::new(from, &descriptor).on(descriptor.clone(), true);
        load.create_table(&marked, &self.source.splits())?;
        let tally = self.stream_to(&*load)?;
        load.commit_on(&lock.terms())?;
        store.edit_table(self.table, &|there| Ok(arrived(there, &descriptor)))?;
        drop(lock);
        if let Some(design) = RawTable::read(store, self.table)?.lacking_copies() {
            self.catalog.apply(design, Consent::Withheld, self.watch)?;
        }
        Ok(tally)
    }

    /// A design knows its table's name, and a period that of its design's.
    fn renamed(&self, mut descriptor: TableDescriptor) -> Result<TableDescriptor> {
        let role = Role::of(&descriptor)?;
        let original = std::mem::replace(&mut descriptor.name, self.table.clone());
        Ok(match role {
            Role::Plain => descriptor,
            Role::Designed(design) => {
                let mut draft = design.draft().clone();
                draft.table = self.table.to_string();
                descriptor.with(DESIGN, draft.build()?.succeeding(&design).to_stored())
            }
            Role::PartOf(owner) => match claimant(&**self.catalog.store(), self.table)? {
                Some((design, 0, Some(_))) => descriptor.with(OWNER, design.table()),
                _ => {
                    return Err(Error::refused(
                        format!("`{original}` is a copy or a period of `{owner}`"),
                        format!(
                            "import `{owner}` first, which builds its copies; then import its periods, under names that start with its own"
                        ),
                    ));
                }
            },
        })
    }

    /// The cells are a client's, so the table's design holds for them.
    fn into_existing(self, clients: &dyn Store) -> Result<Tally> {
        let store = &**self.catalog.store();
        self.check_files_first(store)?;
        if RawTable::read(store, self.table)?.takes_streams() {
            let load = clients.load()?;
            let tally = self.stream_to(&*load)?;
            load.commit()?;
            return Ok(tally);
        }
        if store.is_local() {
            self.write_batches(Stage::Surveying, &|batch| match clients
                .submit(batch, &Terms { trigger: Some(&Trial), ..Terms::default() })
            {
                Err(error) if error == Trial::passed() => Ok(()),
                outcome => outcome.map(drop),
            })?;
        }
        let tally = self.write_batches(Stage::Reading, &|batch| clients.write(batch).map(drop));
        tally.map_err(|error| {
            Error::Unfinished(format!(
                "{error}. Some rows may be in `{}`: load the files again to finish",
                self.table
            ))
        })
    }

    /// Where a load is not one step, a damaged file must be found before it starts.
    fn check_files_first(&self, store: &dyn Store) -> Result<()> {
        if !store.guarantees().atomic_loads {
            self.write_batches(Stage::Surveying, &|_| Ok(()))?;
        }
        Ok(())
    }

    fn stream_to(&self, load: &dyn Load) -> Result<Tally> {
        self.read(Stage::Reading, &|| load.stream(self.table))
    }

    fn write_batches(&self, stage: Stage, write: Write<'_>) -> Result<Tally> {
        let batches = || Batches {
            table: self.table,
            write,
            batch: Batch::default(),
            row: Bytes::new(),
            cells: 0,
            bytes: 0,
        };
        self.read(stage, &|| Ok(Box::new(batches())))
    }

    fn read<'s>(
        &self,
        stage: Stage,
        open: &(dyn Fn() -> Stored<Box<dyn LoadStream + 's>> + Sync),
    ) -> Result<Tally> {
        let resources = self.catalog.resources();
        let total = Some(self.source.parts.iter().map(Part::bytes).sum());
        let done = AtomicU64::new(0);
        let has_read = |bytes| {
            (self.watch)(Progress::new(
                stage,
                done.fetch_add(bytes, Ordering::Relaxed) + bytes,
                total,
            ));
            resources
                .check_stop()
                .map_err(|_| rowhouse_model::Error::invalid("the load was stopped"))
        };
        let mut tallies = vec![Vec::new(); resources.threads];
        parallel::share_out(&mut tallies, &self.source.parts, |tallies, part| {
            let mut stream = open()?;
            tallies.push(part.read(&mut *stream, self.labels, &has_read)?);
            Ok(stream.finish()?)
        })?;
        Ok(tallies.concat().into_iter().fold(Tally::default(), |sum, it| Tally {
            rows: sum.rows + it.rows,
            cells: sum.cells + it.cells,
            untagged: sum.untagged + it.untagged,
        }))
    }
}

/// Refuses a batch that all else has let pass.
struct Trial;

impl Trial {
    fn passed() -> rowhouse_model::Error {
        rowhouse_model::Error::invalid("this was only a trial")
    }
}

impl Trigger for Trial {
    fn reads(&self) -> Vec<(TableName, rowhouse_model::Bytes)> {
        Vec::new()
    }
    fn fire(&self, _: &dyn Commit) -> Stored<Effects> {
        Err(Self::passed())
    }
}

type Stored<T> = rowhouse_model::Result<T>;
type Write<'a> = &'a (dyn Fn(&Batch) -> Stored<()> + Sync);

/// Writes a stream as batches of whole rows.
struct Batches<'a> {
    table: &'a TableName,
    write: Write<'a>,
    batch: Batch,
    row: Bytes,
    cells: usize,
    bytes: usize,
}

impl Sealed for Batches<'_> {}

impl LoadStream for Batches<'_> {
    fn row(&mut self, key: &[u8]) -> Stored<()> {
        self.row = Bytes::copy_from_slice(key);
        if self.cells >= BATCH_CELLS || self.bytes >= BATCH_BYTES {
            (self.write)(&std::mem::take(&mut self.batch))?;
            (self.cells, self.bytes) = (0, 0);
        }
        Ok(())
    }

    fn cell(&mut self, cell: &LoadCell<'_>) -> Stored<()> {
        if cell.timestamp == i64::MAX {
            return Err(rowhouse_model::Error::invalid(
                "a cell has the timestamp that stands for none: give it one",
            ));
        }
        let mutations = &mut self.batch.mutations;
        if mutations.last().is_none_or(|(_, it)| it.row != self.row || it.ttl_ms != cell.ttl_ms) {
            let mut mutation = Mutation::new(self.row.clone());
            mutation.ttl_ms = cell.ttl_ms;
            mutations.push((self.table.clone(), mutation));
        }
        let [family, qualifier, value] =
            [cell.family, cell.qualifier, cell.value].map(Bytes::copy_from_slice);
        self.cells += 1;
        self.bytes += qualifier.len() + value.len();
        let change = Change {
            family,
            qualifier,
            timestamp: Some(cell.timestamp),
            op: Op::of(cell.kind, value),
        };
        mutations.last_mut().expect("one was pushed").1.changes.push(change);
        Ok(())
    }

    fn finish(self: Box<Self>) -> Stored<()> {
        if self.cells > 0 { (self.write)(&self.batch) } else { Ok(()) }
    }
}
