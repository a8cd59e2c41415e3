//! Designed tables, and the physical tables behind them.
//!
//! The table of the design's own name holds the design in its descriptor. It holds the records too,
//! unless they are in period tables. Copies and period tables name it as their owner. Nothing else
//! is kept anywhere, so a design travels with its tables.

mod adopt;
mod cache;
mod incoming;
mod losses;
mod plan;

use std::collections::BTreeMap;
use std::sync::Arc;

use easy_ext::ext;
pub(crate) use incoming::{Incoming, arrived};
pub use losses::Consent;
pub(crate) use plan::with_copies_of;
pub use plan::{Applied, Plan};
use rowhouse_design::{Change, Design, DesignChanges, DesignExt, DesignStorage};
use rowhouse_model::{
    Live, ReadView, Rights, Store, TableDescriptor, TableDescriptorExt, TableLocks, TableName,
    Timestamp,
};
use rowhouse_types::did_you_mean;

use crate::cluster::rewound::Rewound;
use crate::cluster::{journal, swap};
use crate::descriptor::created;
use crate::grants::Authority;
use crate::seen::Seen;
use crate::transaction::{Pending, Workspace};
use crate::{Error, Reason, Resources, Result, Role, RoleExt, TableErrorExt, descriptor};

/// The designed tables of a store. Clones share the store.
#[derive(Clone)]
pub struct Catalog {
    /// May change designed tables.
    store: Arc<dyn Store>,
    /// The handle that closes the store when it is dropped.
    _opened: Arc<dyn Store>,
    /// Through which descriptors are read.
    pub(crate) view: Arc<dyn ReadView>,
    /// The same view, if this is the catalog of a query on a cluster.
    rewound: Option<Arc<Rewound>>,
    pub(crate) cache: Arc<cache::Cache>,
    /// Takes all changes, if this is the catalog of a transaction.
    pub(crate) workspace: Option<Arc<Workspace>>,
    pub(crate) locks: Arc<TableLocks>,
    pub(crate) resources: Arc<Resources>,
    /// Hides tables from the user, if this is the catalog of one.
    pub(crate) authority: Option<Arc<dyn Authority>>,
    seen: Arc<Seen>,
}

/// A design, and the physical tables that held its records when it was looked up.
#[derive(Clone, Debug)]
pub struct Table {
    design: Design,
    /// For each key order, by period.
    physical: Vec<Vec<Physical>>,
    /// For each key order.
    sparse: Vec<bool>,
    /// When Rowhouse made or last rewrote it, if that was looked up.
    created: Option<Timestamp>,
    /// What the transaction that looked it up has done to it.
    pub(crate) pending: Option<Arc<Pending>>,
}

/// A table of the store that holds one key order of a design, or one period of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Physical {
    /// Its name in the store.
    pub name: TableName,
    /// Its period, under `table_per`.
    pub period: Option<i64>,
}

impl Table {
    /// One that is not stored yet.
    pub(crate) fn unstored(design: Design) -> Self {
        let orders = design.orders().len();
        let (physical, sparse) = (vec![Vec::new(); orders], vec![false; orders]);
        Self { design, physical, sparse, created: None, pending: None }
    }

    /// The design.
    pub fn design(&self) -> &Design {
        &self.design
    }

    /// Whether the key order at this place has a table for all that the design's own key has. One
    /// that lacks any is not read, and the next write makes it anew.
    pub fn is_whole(&self, order: usize) -> bool {
        let periods = |order: usize| self.physical[order].iter().map(|table| table.period);
        periods(order).eq(periods(0))
    }

    /// The tables under the design's own key.
    pub(crate) fn mains(&self) -> impl Iterator<Item = &TableName> {
        self.physical[0].iter().map(|table| &table.name)
    }

    /// Forgets the physical tables that are not `wanted`.
    pub(crate) fn retain(&mut self, wanted: impl Fn(&TableName) -> bool) {
        self.physical.iter_mut().for_each(|tables| tables.retain(|table| wanted(&table.name)));
    }

    pub(crate) fn all_physical(&self) -> impl Iterator<Item = &Physical> {
        self.physical.iter().flatten()
    }

    /// The names of all its tables, the one with the design among them.
    pub(crate) fn names(&self) -> Vec<TableName> {
        let stem = self.design.table_per().map(|_| self.design.table());
        stem.into_iter().chain(self.all_physical().map(|table| &table.name)).cloned().collect()
    }
}

/// For Rowhouse's own crates.
#[ext(TableExt)]
pub impl Table {
    /// The tables of the design's key order at this place, oldest period first.
    fn physical(&self, order: usize) -> &[Physical] {
        &self.physical[order]
    }

    /// What the transaction that looked it up has done to it, if anything.
    fn pending(&self) -> Option<&Arc<Pending>> {
        self.pending.as_ref()
    }

    /// Whether it has only ever taken rows that fit.
    fn has_only_records(&self) -> bool {
        self.created.is_some() || self.design.main().has_markers()
    }

    /// Whether the copy at this place may lack records that have no value in a field of its key.
    fn is_sparse(&self, order: usize) -> bool {
        self.sparse[order]
    }
}

impl Catalog {
    /// The designed tables in `store`.
    pub fn new(store: Arc<dyn Store>) -> Self {
        let trusted = store.trusted().unwrap_or_else(|| store.clone());
        Self {
            view: Arc::new(Live(trusted.clone())),
            locks: store.locks(),
            store: trusted,
            _opened: store,
            resources: Arc::default(),
            cache: Arc::default(),
            workspace: None,
            rewound: None,
            authority: None,
            seen: Arc::default(),
        }
    }

    /// The same with other resources.
    #[must_use]
    pub fn with_resources(self, resources: Resources) -> Self {
        let threads = resources.threads.max(1);
        Self { resources: Arc::new(Resources { threads, ..resources }), ..self }
    }

    /// What a load or a query may use.
    pub fn resources(&self) -> &Resources {
        &self.resources
    }

    /// The reads that this catalog and its clones have served.
    pub fn seen(&self) -> &Seen {
        &self.seen
    }

    /// The store, whose writes go around designs.
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.store
    }

    /// A catalog in which one table stays as it is now, if the store can keep a moment.
    #[must_use]
    pub fn snapshot(&self, table: &str) -> Self {
        self.snapshot_of(TableName::new(table).ok().as_slice())
    }

    /// The same for several tables, at one moment.
    #[must_use]
    pub fn snapshot_of(&self, tables: &[TableName]) -> Self {
        let is_needed = !tables.is_empty() && self.workspace.is_none();
        let view = is_needed.then(|| self.store.view(tables)).flatten();
        Self { view: view.unwrap_or_else(|| self.view.clone()), ..self.clone() }
    }

    /// The same for a query. On a cluster it sees each commit of the fronts whole or not at all.
    #[must_use]
    pub fn for_query(&self, tables: &[TableName]) -> Self {
        if !self.store.is_remote() {
            return self.snapshot_of(tables);
        }
        let rewound = Arc::new(Rewound::new(&self.store, tables));
        Self { view: rewound.clone(), rewound: Some(rewound), ..self.clone() }
    }

    /// For the catalog of a query on a front: fails if one of its tables has been rewritten since it began.
    pub fn check_unswapped(&self) -> Result<()> {
        Ok(self.rewound.as_ref().map_or(Ok(()), |rewound| rewound.check_lineages())?)
    }

    /// What its tables are read through.
    pub fn view(&self) -> &dyn ReadView {
        &*self.view
    }

    /// Whether a write on a cluster is under way or was interrupted, so that the copies may be stale.
    pub fn copies_may_be_stale(&self, design: &Design) -> Result<bool> {
        Ok(match &self.rewound {
            _ if design.copies().is_empty() => false,
            Some(rewound) => rewound.has_stale_copies(design.table())?,
            None => journal::copies_may_be_stale(&*self.store, design.table())?,
        })
    }

    /// Whether a folder has been written as a cluster is, in a namespace of these tables.
    pub fn has_journal(&self, tables: &[TableName]) -> bool {
        tables.iter().any(|table| self.store.version(journal::Entry::of(table).journal()).is_some())
    }

    /// The designed table of this name.
    pub fn table(&self, name: &str) -> Result<Table> {
        if let Some(pending) = self.pending(name) {
            let table = pending.table.clone().ok_or_else(|| self.unknown_table(name))?;
            return Ok(Table { pending: Some(pending), ..table });
        }
        let descriptor = self.shared_descriptor(name)?;
        match self.cache.role(&descriptor)? {
            Role::Designed(design) => {
                Ok(Table { created: created(&descriptor), ..self.resolve(design, true)? })
            }
            Role::PartOf(owner) => Err(Error::refused(
                format!("`{name}` is a part of the table `{owner}`"),
                format!("name `{owner}`: its copies and periods are chosen for you"),
            )),
            Role::Plain if descriptor.is_hidden() => Err(hidden(&descriptor.name)),
            Role::Plain => Err(Error::refused(
                format!("the table `{name}` has no design"),
                "describe it in a design file, and `apply` that or give it with --design",
            )),
        }
    }

    /// The design of every table that has one, in the order of their names.
    pub fn designs(&self) -> Result<Vec<Design>> {
        let mut designs = BTreeMap::new();
        for descriptor in self.view.descriptors()?.into_iter().filter(|it| self.lists(&it.name)) {
            if let (Role::Designed(design), None) =
                (self.cache.role(&descriptor)?, Incoming::of(&descriptor))
            {
                designs.insert(descriptor.name.clone(), Some(design));
            }
        }
        designs.extend(self.workspace.iter().flat_map(|workspace| workspace.designs()));
        Ok(designs.into_values().flatten().collect())
    }

    /// The names of the namespaces.
    pub fn namespaces(&self) -> Result<Vec<String>> {
        let stored = self.store.namespaces()?.into_iter().map(|namespace| namespace.name);
        Ok(stored
            .filter(|name| self.authority().is_none_or(|it| it.sees_namespace(name)))
            .chain(self.workspace.iter().flat_map(|workspace| workspace.namespaces()))
            .collect())
    }

    /// Whether there is a table of this name, designed or not.
    pub fn has_table(&self, name: &TableName) -> Result<bool> {
        Ok(match self.pending(name.as_str()) {
            Some(pending) => pending.table.is_some(),
            None => !self.hides(name) && self.view.descriptor(name)?.is_some(),
        })
    }

    /// A table as `design` reads it. Nothing is altered, and the table need have no design stored.
    pub fn table_as(&self, design: &Design) -> Result<Table> {
        let name = design.table();
        let descriptor = match design.table_per() {
            Some(_) => self.whole(name)?.map(Arc::unwrap_or_clone),
            None => Some(self.existing(name.as_str())?),
        };
        let mut draft = design.draft().clone();
        if let Some(Role::Designed(stored)) = descriptor.as_ref().map(Role::of).transpose()? {
            let changes = design.changes_from(&stored);
            plan::refuse_rewrites(design, &changes)?;
            draft.copies.retain(|copy| !changes.contains(&Change::CopyAdded(copy.name.clone())));
            let table = self.resolve(draft.build()?.succeeding(&stored), true)?;
            return Ok(Table { created: descriptor.as_ref().and_then(created), ..table });
        }
        descriptor.iter().try_for_each(|descriptor| adopt::check_salt(design, descriptor))?;
        // Nobody has kept copies of a hand-built table in step.
        draft.copies.clear();
        let table = self.resolve(draft.build()?.without_markers(), false)?;
        if descriptor.is_none() && table.physical(0).is_empty() {
            return Err(self.unknown_table(name.as_str()));
        }
        Ok(table)
    }

    /// Whether Rowhouse made a table. The first release left no note of that once a client had written,
    /// so its tables are known by their families, which have just the settings that Rowhouse gives.
    pub(crate) fn has_made(&self, table: &Table) -> Result<bool> {
        let design = &table.design;
        let holder = self.existing(design.table().as_str())?;
        let codec = self.store.preferred_compression();
        let own = descriptor::new_descriptor(design, design.main(), design.table(), codec);
        Ok(created(&holder).is_some()
            || design.main().has_markers()
            || (codec.is_some() && holder.families() == own.families()))
    }

    /// Whether a table has been neither dropped nor rewritten since it was looked up.
    pub fn still_has(&self, table: &Table) -> Result<bool> {
        let now = self.descriptor(table.design.table())?.as_ref().and_then(created);
        Ok(now.unwrap_or(0) == table.created.unwrap_or(0))
    }

    /// Finds a design's physical tables. With `owned`, only those that name it as their owner count.
    pub(crate) fn resolve(&self, design: Design, owned: bool) -> Result<Table> {
        let Some(per) = design.table_per() else {
            let mut physical = vec![vec![Physical { name: design.table().clone(), period: None }]];
            let mut sparse = vec![false];
            for name in design.copies().iter().map(|copy| copy.table()) {
                let found = self.view.descriptor(name)?;
                let found =
                    found.filter(|it| descriptor::owner(it).as_ref() == Some(design.table()));
                sparse.push(found.as_deref().is_some_and(descriptor::is_sparse));
                physical.push(Vec::from_iter(
                    found.map(|_| Physical { name: name.clone(), period: None }),
                ));
            }
            return Ok(Table { design, physical, sparse, created: None, pending: None });
        };
        let mut tables = self.view.descriptors()?;
        let is_period =
            |name| design.orders().iter().any(|it| per.period_of_table(it, name).is_some());
        if let Some(unknown) =
            tables.iter().find(|it| owned && it.is_hidden() && is_period(&it.name))
        {
            return Err(hidden(&unknown.name));
        }
        tables.retain(|table| descriptor::owner(table).as_ref() == owned.then(|| design.table()));
        let periods = |order| {
            let names = tables.iter().map(|table| &table.name);
            let period = |name: &TableName| {
                let period = Some(per.period_of_table(order, name)?);
                Some(Physical { name: name.clone(), period })
            };
            names.filter_map(period).collect()
        };
        let physical = design.orders().iter().map(periods).collect();
        tables.retain(|table| descriptor::is_sparse(table));
        let is_sparse =
            |order| tables.iter().any(|it| per.period_of_table(order, &it.name).is_some());
        let sparse = design.orders().iter().map(is_sparse).collect();
        Ok(Table { design, physical, sparse, created: None, pending: None })
    }

    /// The descriptor of a table, if it exists.
    pub fn descriptor(&self, name: &TableName) -> Result<Option<TableDescriptor>> {
        Ok(self.view.descriptor(name)?.map(Arc::unwrap_or_clone))
    }

    /// The design that a table holds, if it exists and holds one.
    pub fn stored_design(&self, name: &TableName) -> Result<Option<Design>> {
        Ok(match self.view.descriptor(name)?.map(|it| self.cache.role(&it)).transpose()? {
            Some(Role::Designed(stored)) => Some(stored),
            _ => None,
        })
    }

    /// The tables that name `table` as their owner.
    pub(crate) fn parts_of(&self, table: &TableName) -> Result<Vec<TableName>> {
        let tables = self.view.descriptors()?.into_iter();
        let parts = tables.filter(|part| descriptor::owner(part).as_ref() == Some(table));
        Ok(parts.map(|part| part.name.clone()).collect())
    }

    pub(crate) fn size(&self, name: &TableName) -> Result<u64> {
        let regions = self.store.regions(name)?;
        Ok(regions.iter().map(|region| region.file_bytes + region.memory_bytes).sum())
    }

    /// For a table that is not there: fails if that is only because it is being swapped.
    pub(crate) fn refuse_swapped(&self, table: &TableName) -> Result<()> {
        match swap::is_under_way(&*self.store, table)? {
            true => Err(Error::refused(
                format!("`{table}` is in the last step of a `rekey`"),
                "wait for that, or if it was interrupted run it again; no record is lost",
            )),
            false => Ok(()),
        }
    }

    /// The descriptor of any table, designed or not. A wrong name is answered with the likely ones.
    pub fn existing(&self, name: &str) -> Result<TableDescriptor> {
        self.shared_descriptor(name).map(Arc::unwrap_or_clone)
    }

    fn shared_descriptor(&self, name: &str) -> Result<Arc<TableDescriptor>> {
        let found = TableName::new(name).ok().map(|name| self.whole(&name)).transpose()?;
        found.flatten().ok_or_else(|| self.unknown_table(name))
    }

    /// As [`descriptor`](Self::descriptor), but refuses a table that a command has left half made.
    fn whole(&self, name: &TableName) -> Result<Option<Arc<TableDescriptor>>> {
        match self.view.descriptor(name)? {
            _ if self.hides(name) => Ok(None),
            None => self.refuse_swapped(name).map(|()| None),
            Some(descriptor) if Incoming::of(&descriptor).is_some() => Err(Error::refused(
                format!("`{name}` is still being copied here"),
                "wait for `rowhouse copy` or `import`, or if it was interrupted run it again",
            )),
            whole => Ok(whole),
        }
    }

    pub(crate) fn unknown_table(&self, name: &str) -> Error {
        let mut tables = self.store().tables().unwrap_or_default();
        tables.retain(|table| self.lists(&table.descriptor.name));
        let whole = tables.iter().map(|table| &table.descriptor).filter(|table| {
            descriptor::owner(table).is_none() && !journal::is_journal(&table.name)
        });
        let is_later =
            tables.iter().any(|it| it.descriptor.name.as_str() == name) && self.workspace.is_some();
        let help = match tables.is_empty() {
            _ if is_later => {
                "this transaction has dropped it, or began before it was made".to_owned()
            }
            true if self.authority().is_some_and(|it| it.rights_on_everything() != Rights::ALL) => {
                "there is none that you may read".to_owned()
            }
            true => "the database has no tables yet: `load` makes one".to_owned(),
            false => did_you_mean(name, whole.map(|table| table.name.as_str()), "tables"),
        };
        Error::refused(format!("there is no table called `{name}`"), help).because(Reason::NoTable)
    }
}

fn hidden(table: &TableName) -> Error {
    Error::refused(
        format!("the cluster does not show you the descriptor of `{table}`, which has its design"),
        "that takes the right CREATE on it; to query it with READ alone, give the design file with --design",
    )
}
