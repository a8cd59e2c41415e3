//! What a front knows of the cluster's tables.
//!
//! A [`Listing`] may be out of date, so nothing rests on time alone. Each table is called through a handle
//! that is fenced: whenever that looks regions up, a new listing must show that they are not those of
//! a successor. A successor's regions have other names, so no call reaches it by a location found earlier.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};
use rowhouse_design::Design;
use rowhouse_engine::TableOutline;
use rowhouse_hbase_client::{Cluster, ClusterExt, Fence};
use rowhouse_model::{
    Admin, DESIGN_ATTRIBUTE, Error, ErrorKind, KeyRange, Namespace, OWNER_ATTRIBUTE, Region,
    Result, SYSTEM_NAMESPACE, TableDescriptor, TableDescriptorExt, TableInfo, TableName,
    TableVersion,
};
use rowhouse_table::cluster::{Lineage, RowLog, is_under_way, lineage, original_of};
use rowhouse_table::{Role, RoleExt};

/// For calls that are made again soon anyway.
const SHORT_PATIENCE: Duration = Duration::from_secs(3);
const SWAP_PATIENCE: Duration = Duration::from_secs(60);
pub(crate) const PAUSE: Duration = Duration::from_millis(50);

pub(crate) struct Tables {
    /// With no fence.
    pub cluster: Cluster,
    pub impatient: Cluster,
    listing: RwLock<Arc<Listing>>,
    /// When the last refresh began, and how it ended. Locked while one runs.
    refreshing: Mutex<(Instant, Result<()>)>,
    /// Why the last refresh failed.
    failure: Mutex<Option<Error>>,
    /// Rises whenever a table, a region or a namespace comes, changes or goes.
    version: AtomicU64,
    this: Weak<Self>,
}

/// The tables at one moment.
pub(crate) struct Listing {
    /// It shows every change that ended before this.
    pub asked: Instant,
    pub tables: BTreeMap<TableName, Arc<Known>>,
    /// The tables that a swap has disabled or dropped, each as it was before, if that is known.
    pub away: BTreeMap<TableName, Option<Arc<Known>>>,
    /// Those that have a log, and whether it is to be kept.
    pub logged: BTreeMap<TableName, bool>,
    pub namespaces: Vec<Namespace>,
    /// For HBase's own tables.
    unfenced: Cluster,
}

/// One version of a table.
pub(crate) struct Known {
    pub info: TableInfo,
    version: TableVersion,
    lineage: Lineage,
    /// The table with its design, if it is under one.
    pub holder: Option<TableName>,
    design: OnceLock<Result<Design>>,
    cluster: Cluster,
    regions: Mutex<Vec<Region>>,
    is_used: AtomicBool,
}

impl Known {
    /// That of a holder.
    pub(crate) fn design(&self) -> Result<&Design> {
        let descriptor = &self.info.descriptor;
        let parse = || match Role::of(descriptor) {
            Ok(Role::Designed(design)) => Ok(design),
            _ => Err(changed(&descriptor.name)),
        };
        self.design.get_or_init(parse).as_ref().map_err(Clone::clone)
    }
}

impl Tables {
    pub(crate) fn of(cluster: &Cluster) -> Result<Arc<Self>> {
        let asked = Instant::now();
        let (tables, away, logged, namespaces) = Default::default();
        let unfenced = cluster.beside(None, None);
        let tables = Arc::new_cyclic(|this| Self {
            cluster: unfenced.clone(),
            impatient: cluster.beside(Some(SHORT_PATIENCE), None),
            listing: Arc::new(Listing { asked, tables, away, logged, namespaces, unfenced }).into(),
            refreshing: Mutex::new((asked, Ok(()))),
            failure: Mutex::default(),
            version: AtomicU64::default(),
            this: this.clone(),
        });
        tables.refresh().map(|_| tables)
    }

    pub(crate) fn listing(&self) -> Arc<Listing> {
        self.listing.read().clone()
    }

    /// One that has the table, if the cluster has.
    pub(crate) fn listing_with(&self, table: &TableName) -> Result<Arc<Listing>> {
        let listing = self.listing();
        if listing.tables.contains_key(table) { Ok(listing) } else { self.refresh() }
    }

    /// One that is asked for from now on. Those who call at once share it.
    pub(crate) fn refresh(&self) -> Result<Arc<Listing>> {
        let called = Instant::now();
        let mut last = self.refreshing.lock();
        if last.0 <= called {
            let asked = Instant::now();
            *last = (asked, self.list(asked));
            *self.failure.lock() = last.1.clone().err();
        }
        last.1.clone().map(|()| self.listing())
    }

    fn list(&self, asked: Instant) -> Result<()> {
        let old = self.listing();
        let infos =
            self.impatient.tables()?.into_iter().map(|info| (info.descriptor.name.clone(), info));
        let infos = BTreeMap::from_iter(infos);
        let is_enabled = |table: &TableName| infos.get(table).is_some_and(|info| info.enabled);
        let mut away = BTreeMap::new();
        for table in infos.keys().filter_map(original_of).filter(|table| !is_enabled(table)) {
            // The swap may have ended since the tables were listed. The next listing will tell.
            let was_there = old.tables.get(&table).filter(|known| known.info.enabled);
            if was_there.is_some()
                || is_under_way(&self.impatient, &table)?
                || old.away.contains_key(&table) && self.is_back(&table)
            {
                let before = was_there.cloned().or_else(|| old.away.get(&table)?.clone());
                away.insert(table, before);
            }
        }
        let logged =
            infos.values().filter_map(|it| Some((RowLog::subject_of(&it.descriptor)?, it.enabled)));
        let logged = logged.collect();
        let version = self.version.load(Relaxed) + 1;
        let lineage_of = |info: &TableInfo| {
            let owner = info.descriptor.attributes.parsed::<TableName>(OWNER_ATTRIBUTE);
            lineage(&owner.and_then(|owner| infos.get(&owner)).unwrap_or(info).descriptor)
        };
        let known = |info: &TableInfo| match old.tables.get(&info.descriptor.name) {
            Some(known) if (&known.info, &known.lineage) == (info, &lineage_of(info)) => {
                known.clone()
            }
            _ => self.learn(info.clone(), lineage_of(info), TableVersion(version)).into(),
        };
        let tables =
            BTreeMap::from_iter(infos.iter().map(|(name, info)| (name.clone(), known(info))));
        let namespaces = self.impatient.namespaces()?;
        let versions =
            |tables: &BTreeMap<_, Arc<Known>>| Vec::from_iter(tables.values().map(|it| it.version));
        let is_same = versions(&tables) == versions(&old.tables)
            && tables.keys().eq(old.tables.keys())
            && away.keys().eq(old.away.keys())
            && namespaces == old.namespaces;
        *self.listing.write() =
            Listing { asked, tables, away, logged, namespaces, unfenced: self.cluster.clone() }
                .into();
        self.version.fetch_add(u64::from(!is_same), Relaxed);
        Ok(())
    }

    fn is_back(&self, table: &TableName) -> bool {
        self.impatient.table(table).is_ok_and(|info| info.enabled)
    }

    fn learn(&self, info: TableInfo, lineage: Lineage, version: TableVersion) -> Known {
        let TableDescriptor { name, attributes, .. } = &info.descriptor;
        let own = attributes.get(DESIGN_ATTRIBUTE).map(|_| name.clone());
        let holder = own.or_else(|| attributes.parsed(OWNER_ATTRIBUTE));
        let this = self.this.clone();
        let own = lineage.clone();
        let fence: Fence = Arc::new(move |table| {
            let Some(listing) = this.upgrade().and_then(|tables| tables.refresh().ok()) else {
                return Ok(false);
            };
            match listing.tables.get(table) {
                _ if listing.is_away(table) => Ok(false),
                Some(now) if now.lineage != own => Err(changed(table)),
                _ => Ok(true),
            }
        });
        let regions =
            self.impatient.listed_regions(name).unwrap_or(vec![Region::new(KeyRange::all(), 1)]);
        let cluster = self.cluster.beside(None, Some(fence));
        let (design, is_used) = Default::default();
        Known { info, version, lineage, holder, design, cluster, regions: regions.into(), is_used }
    }

    pub(crate) fn await_swap(&self, table: &TableName) -> Result<bool> {
        let started = Instant::now();
        let was_away = self.listing().is_away(table);
        while self.listing().is_away(table) {
            if started.elapsed() > SWAP_PATIENCE {
                return Err(busy(table));
            }
            std::thread::sleep(PAUSE);
        }
        Ok(was_away)
    }

    /// Learns the regions of the tables that are in use, with their counts.
    pub(crate) fn measure(&self) {
        for (name, known) in self.listing().tables.iter().filter(|(_, it)| it.is_used.load(Relaxed))
        {
            drop(self.impatient.regions(name).map(|regions| self.note_regions(known, regions)));
        }
    }

    pub(crate) fn note_regions(&self, known: &Known, regions: Vec<Region>) {
        let names = |regions: &[Region]| {
            Vec::from_iter(regions.iter().map(|it| (it.range.start.clone(), it.id)))
        };
        let now = names(&regions);
        let before = std::mem::replace(&mut *known.regions.lock(), regions);
        self.version.fetch_add(u64::from(names(&before) != now), Relaxed);
    }

    pub(crate) fn version(&self) -> u64 {
        self.version.load(Relaxed)
    }

    pub(crate) fn check_health(&self) -> Result<()> {
        self.failure.lock().clone().map_or(Ok(()), Err)
    }
}

impl Listing {
    pub(crate) fn version_of(&self, table: &TableName) -> Option<TableVersion> {
        self.tables.get(table).map(|known| known.version)
    }

    pub(crate) fn known(&self, table: &TableName) -> Result<&Known> {
        let missing = || Error::new(ErrorKind::TableNotFound, format!("there is no table {table}"));
        Ok(self.tables.get(table).ok_or_else(missing)?)
    }

    /// The handle by which to read and write a table as it is listed here.
    pub(crate) fn cluster(&self, table: &TableName) -> Result<&Cluster> {
        if table.namespace() == SYSTEM_NAMESPACE {
            return Ok(&self.unfenced);
        }
        let known = self.known(table)?;
        if known.info.descriptor.is_hidden() {
            return Err(Error::invalid(format!(
                "the cluster does not show this server's user the descriptor of {table}, which says how its \
                 rows are stored: grant that user CREATE on it"
            )));
        }
        if !known.is_used.load(Relaxed) {
            known.is_used.store(true, Relaxed);
        }
        Ok(&known.cluster)
    }

    fn is_away(&self, table: &TableName) -> bool {
        self.away.keys().any(|away| table.is_within(away)) && original_of(table).is_none()
    }

    /// With `hides_swaps`, a table that is away is shown as it was.
    pub(crate) fn outline(&self, hides_swaps: bool) -> Vec<TableOutline> {
        let mut tables = BTreeMap::from_iter(&self.tables);
        tables.extend(
            self.away
                .iter()
                .filter(|_| hides_swaps)
                .filter_map(|(name, it)| Some((name, it.as_ref()?))),
        );
        tables
            .values()
            .map(|it| TableOutline::new(it.info.clone(), it.regions.lock().clone()))
            .collect()
    }
}

pub(crate) fn changed(table: &TableName) -> Error {
    Error::new(ErrorKind::TableChanged, format!("table {table} was changed meanwhile: try again"))
}

pub(crate) fn busy(table: &TableName) -> Error {
    let message =
        format!("a load or a change of table {table} is under way, so nothing was done: try again");
    Error::new(ErrorKind::Busy, message)
}
