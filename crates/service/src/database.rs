//! The library's handle to a database.

use std::path::Path;
use std::sync::Arc;

use rowhouse_design::Design;
use rowhouse_formats::Input;
use rowhouse_ingest::{LoadOptions, LoadSummary, RejectsTo, Target};
use rowhouse_model::{Store, TableName};
use rowhouse_sql::{Prepared, Query, Statement, Written};
use rowhouse_table::{
    Applied, Catalog, Compacted, Consent, Copied, CopiesVerified, CopyOptions, Counts, Imported,
    Preview, Progress, RegionSummary, RekeyOptions, Resources, Result, Table, TableSummary, Writer,
};
use rowhouse_table::{Error, TableErrorExt};

use crate::guard::GuardedStore;

/// The designed tables of a store. Clones share the store.
///
/// Queries run side by side, and so do writes to different tables.
#[derive(Clone)]
pub struct Database {
    catalog: Catalog,
    store: Arc<dyn Store>,
    /// The same as `store`, unless that guards designs itself.
    guard: Option<Arc<GuardedStore>>,
}

impl std::fmt::Debug for Database {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Database").field("resources", self.resources()).finish_non_exhaustive()
    }
}

impl AsRef<Catalog> for Database {
    fn as_ref(&self) -> &Catalog {
        &self.catalog
    }
}

impl Database {
    /// The database in `store`.
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self::salting_new_tables(store, 0)
    }

    /// The same, where a table that is created with no design gets a salt of so many buckets.
    #[doc(hidden)]
    pub fn salting_new_tables(store: Arc<dyn Store>, buckets: u32) -> Self {
        let catalog = Catalog::new(store.clone());
        let guard =
            (!store.guards_designs()).then(|| Arc::new(GuardedStore::new(&catalog, buckets)));
        Self { catalog, store: guard.clone().map_or(store, |guard| guard), guard }
    }

    /// Whether anyone has read or written the table's rows through [`store`](Self::store).
    pub(crate) fn has_clients(&self, table: &TableName) -> bool {
        self.guard.as_ref().is_some_and(|guard| guard.has_clients(table))
    }

    /// The same database with other resources.
    #[must_use]
    pub fn with_resources(self, resources: Resources) -> Self {
        Self { catalog: self.catalog.with_resources(resources), ..self }
    }

    /// The same for one user's statements. Its [`store`](Self::store) is still anyone's.
    #[cfg(feature = "serving")]
    #[doc(hidden)]
    #[must_use]
    pub fn for_user(self, user: crate::UserStore) -> Self {
        Self { catalog: self.catalog.with_authority(Arc::new(user)), ..self }
    }

    /// What a load or a query may use.
    pub fn resources(&self) -> &Resources {
        self.catalog.resources()
    }

    /// The store, for raw cells, as a server shows it to HBase's clients: writes keep a table's
    /// copies, go to its periods and behind its salt, and are refused if they do not fit its design.
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.store
    }

    /// The designed table of this name.
    pub fn table(&self, name: &str) -> Result<Table> {
        self.catalog.snapshot(name).table(name)
    }

    /// Every table of the store, by name, copies and periods among them.
    pub fn tables(&self) -> Result<Vec<TableSummary>> {
        self.catalog.tables()
    }

    /// The regions of a table in key order, or of each of its periods. This reads all its keys.
    pub fn regions(&self, name: &str) -> Result<Vec<RegionSummary>> {
        self.catalog.regions(name)
    }

    /// Creates the design's table, or makes the changes to it that need no rewrite. One that would
    /// delete records, versions or a copy is refused.
    pub fn apply(&self, design: &Design) -> Result<Applied> {
        Ok(self.apply_with(design, Consent::Withheld, &|_| {})?.applied)
    }

    /// The same, with consent to such losses or as a dry run. `watch` is told of the progress, by
    /// any thread.
    pub fn apply_with(
        &self,
        design: &Design,
        consent: Consent,
        watch: &(dyn Fn(Progress) + Sync),
    ) -> Result<Preview> {
        self.catalog.apply(design, consent, watch)
    }

    /// As [`apply`](Self::apply), with regions cut at the quantiles of `sample`. None of its records
    /// is stored.
    pub fn apply_with_sample(&self, design: &Design, sample: &Input) -> Result<Applied> {
        match rowhouse_ingest::takes_sample(design) {
            true => {
                rowhouse_ingest::apply_with_sample(&self.catalog, design, sample, Consent::Withheld)
            }
            false => self.apply(design),
        }
    }

    /// Loads all of `input`, or nothing. On a cluster a load that is interrupted leaves a part, and
    /// the same load then completes it.
    pub fn load(
        &self,
        target: Target<'_>,
        input: &Input,
        options: &LoadOptions,
    ) -> Result<LoadSummary> {
        let rejects = options.rejects.clone().map(RejectsTo::Path);
        rowhouse_ingest::load(&self.catalog, target, input, options, rejects.as_ref())
    }

    /// Rewrites the design's table under it. Fields are matched by name, and converted without loss.
    /// In a folder, reads and writes go on meanwhile.
    ///
    /// Cells keep their versions, timestamps and TTLs, and columns that no field names are kept. Two
    /// records that the new key does not tell apart fail it, and so does a value with no field to go
    /// to, unless `options` drop it. `watch` is told of the progress, by any thread.
    pub fn rekey(
        &self,
        design: &Design,
        options: &RekeyOptions,
        watch: &(dyn Fn(Progress) + Sync),
    ) -> Result<(Applied, Counts)> {
        self.catalog.rekey(design, options, watch).map(|done| (done.applied, done.counts))
    }

    /// Puts a salt of so many buckets in front of the stored keys of any table in a folder, while reads
    /// and writes go on. Its clients keep their keys. With 0 buckets the salt is taken away.
    pub fn salt(
        &self,
        table: &str,
        buckets: u32,
        options: &RekeyOptions,
        watch: &(dyn Fn(Progress) + Sync),
    ) -> Result<Preview> {
        self.catalog.salt(table, buckets, options, watch)
    }

    /// Starts a write to the designed table of this name.
    pub fn writer(&self, table: &str) -> Result<Writer<'_>> {
        self.catalog.writer(table)
    }

    /// Parses a query once, to run it with other values for its `?`s each time.
    pub fn prepare(&self, sql: &str) -> Result<Prepared<'_>> {
        Prepared::new(&self.catalog, sql)
    }

    /// Plans a query, or the search of a write, on the designed tables that it names.
    pub fn query(&self, statement: &Statement) -> Result<Query<'_>> {
        rowhouse_sql::prepare(&self.catalog, statement, None)
    }

    /// As [`query`](Self::query), but reads the table through `design`, and needs no stored one.
    pub fn query_as(&self, design: &Design, statement: &Statement) -> Result<Query<'_>> {
        rowhouse_sql::prepare(&self.catalog, statement, Some(design))
    }

    /// Carries out any statement but a query, all or nothing.
    pub fn execute(&self, statement: &Statement) -> Result<Counts> {
        if statement.returns_rows() {
            return Err(Error::refused(
                "this statement has a RETURNING",
                "call `execute_returning`",
            ));
        }
        self.execute_returning(statement).map(|written| written.counts)
    }

    /// The same, with the rows of its `RETURNING`.
    pub fn execute_returning(&self, statement: &Statement) -> Result<Written> {
        rowhouse_sql::execute(&self.catalog, statement)
    }

    /// Drops a table's expired periods, and flushes and major-compacts the rest, copies included.
    pub fn compact(&self, name: &str) -> Result<Compacted> {
        self.catalog.compact(name)
    }

    /// Drops a table with its copies and periods, and returns their names, its own last.
    pub fn drop_table(&self, name: &str) -> Result<Vec<TableName>> {
        self.catalog.drop_table(name)
    }

    /// Copies a table to `target`, with every version, timestamp and split point, and its design. Then
    /// compares the two. If this was interrupted, it goes on from there.
    ///
    /// `watch` is told of the progress, by any thread.
    pub fn copy_to(
        &self,
        table: &str,
        target: &Database,
        options: &CopyOptions,
        watch: &(dyn Fn(Progress) + Sync),
    ) -> Result<Copied> {
        self.catalog.copy_to(table, &target.catalog, options, watch)
    }

    /// Reads an exported HBase snapshot as a new table, or adds a folder of HFiles to `table`. A
    /// damaged file loads nothing. Cells with ACLs or visibility labels need `consent`.
    ///
    /// `watch` is told of the progress, by any thread.
    pub fn import(
        &self,
        path: &Path,
        table: Option<&str>,
        consent: Consent,
        watch: &(dyn Fn(Progress) + Sync),
    ) -> Result<Imported> {
        self.catalog.import(&*self.store, path, table, consent, watch)
    }

    /// Looks for rows of a table that do not fit its design, and compares each copy with the table.
    /// With `repair` it moves those rows aside if Rowhouse made the table, and makes the copies agree.
    /// Without it, what others write to a cluster meanwhile can show as a difference.
    ///
    /// `watch` is told of the progress, by any thread.
    pub fn verify_copies(
        &self,
        table: &str,
        repair: bool,
        watch: &(dyn Fn(Progress) + Sync),
    ) -> Result<CopiesVerified> {
        self.catalog.verify_copies(table, repair, watch)
    }
}
