//! The tables and regions as clients know them: by HBase's names, with its two system tables.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use rowhouse_front::Source;
use rowhouse_hbase_proto::exception::{
    CONSTRAINT, NOT_SERVING_REGION, TABLE_NOT_FOUND, UNKNOWN_REGION, WRONG_REGION,
};
use rowhouse_hbase_proto::{Exception, Result, convert, proto, region};
use rowhouse_model::{
    Bytes, Escaped, KeyRange, Region, Rights, TableDescriptor, TableName, Timestamp,
};
use rowhouse_service::UserStore;
use rowhouse_table::grants::Authority;

use rowhouse_table::raw::{ClientTables, shown};

use super::system::{self, SystemTables};

pub(crate) struct Layout {
    /// The catalog's version, or an earlier one.
    pub(crate) version: u64,
    pub(crate) tables: BTreeMap<TableName, Served>,
    /// By encoded name.
    regions: HashMap<Bytes, Arc<ServedRegion>>,
    /// Their rows are made when they are first read.
    pub(crate) system: OnceLock<Result<SystemTables>>,
}

pub(crate) struct Served {
    pub(crate) table: Arc<ServedTable>,
    pub(crate) regions: Vec<Arc<ServedRegion>>,
}

#[derive(Clone)]
pub(crate) struct ServedTable {
    pub(crate) descriptor: TableDescriptor,
    pub(crate) enabled: bool,
    /// `hbase:meta` or `hbase:namespace`, which the engine knows nothing of.
    pub(crate) is_system: bool,
    /// Its name stands for all periods of a copy, or the user may only write to it.
    pub(crate) is_unlisted: bool,
    pub(crate) runs: usize,
    pub(crate) last_major_compaction: Option<Timestamp>,
}

pub(crate) struct ServedRegion {
    pub(crate) table: Arc<ServedTable>,
    pub(crate) name: Bytes,
    pub(crate) range: KeyRange,
    pub(crate) id: u64,
}

impl Layout {
    pub(crate) fn of(source: &Source, keeps_designs: bool) -> Self {
        let mut layout = Self::empty(source.catalog_version());
        for descriptor in system::descriptors() {
            let table = ServedTable { is_system: true, ..ServedTable::new(descriptor, true) };
            layout.add(table, vec![system::only_region()]);
        }
        let mut outlines = source.outline(!keeps_designs);
        if !keeps_designs {
            let tables = Vec::from_iter(outlines.iter().map(|outline| &outline.info.descriptor));
            let ClientTables { regions, stems_of_copies } = ClientTables::of(&tables);
            for (outline, regions) in outlines.iter_mut().zip(regions) {
                outline.info.descriptor = shown(outline.info.descriptor.clone());
                regions.into_iter().for_each(|regions| outline.regions = regions);
            }
            for stem in stems_of_copies {
                let table = ServedTable { is_unlisted: true, ..ServedTable::new(stem, true) };
                layout.add(table, vec![system::only_region()]);
            }
        }
        for outline in outlines {
            let runs = outline.runs;
            let last_major_compaction = outline.last_major_compaction;
            let table = ServedTable::new(outline.info.descriptor, outline.info.enabled);
            layout.add(ServedTable { runs, last_major_compaction, ..table }, outline.regions);
        }
        layout
    }

    fn empty(version: u64) -> Self {
        Self { version, tables: BTreeMap::new(), regions: HashMap::new(), system: OnceLock::new() }
    }

    /// The part that a user may know of. Where regions start is made of keys, so a table that they may
    /// not read has a single one.
    pub(crate) fn seen_by(&self, user: &UserStore) -> Self {
        let mut layout = Self::empty(self.version);
        for Served { table, regions } in self.tables.values() {
            let mut table = ServedTable::clone(table);
            let rights = user.rights_on(table.name());
            rowhouse_table::grants::conceal(&mut table.descriptor, rights);
            if table.is_system || user.may_read(table.name()) {
                layout.add(
                    table,
                    regions.iter().map(|it| Region::new(it.range.clone(), it.id)).collect(),
                );
            } else if rights != Rights::NONE {
                table.is_unlisted |= !user.lists(table.name());
                layout.add(table, vec![system::only_region()]);
            }
        }
        layout
    }

    pub(crate) fn listed(&self) -> impl Iterator<Item = &Served> {
        self.tables.values().filter(|served| !served.table.is_unlisted)
    }

    fn add(&mut self, table: ServedTable, regions: Vec<Region>) {
        let table = Arc::new(table);
        let serve = |Region { range, id, .. }| {
            let name = region::name(table.name(), &range.start, id);
            Arc::new(ServedRegion { name, table: table.clone(), range, id })
        };
        let regions: Vec<_> = regions.into_iter().map(serve).collect();
        let by_name = |served: &Arc<ServedRegion>| {
            (Bytes::copy_from_slice(region::encoded_name(&served.name)), served.clone())
        };
        self.regions.extend(regions.iter().map(by_name));
        self.tables.insert(table.name().clone(), Served { table, regions });
    }

    pub(crate) fn table(&self, name: &TableName) -> Result<&Served> {
        self.tables.get(name).ok_or_else(|| TABLE_NOT_FOUND.because(name.to_string()))
    }

    /// A region that takes reads and writes. Told otherwise, a client looks again in `hbase:meta`.
    pub(crate) fn online(&self, name: &[u8]) -> Result<&Arc<ServedRegion>> {
        let region =
            self.regions.get(region::encoded_name(name)).filter(|region| region.table.enabled);
        region.ok_or_else(|| NOT_SERVING_REGION.because(format!("{} is not online", Escaped(name))))
    }

    /// A region that the master is asked about.
    pub(crate) fn known(&self, name: &[u8]) -> Result<&Arc<ServedRegion>> {
        let region = self.regions.get(region::encoded_name(name));
        region.ok_or_else(|| UNKNOWN_REGION.because(Escaped(name).to_string()))
    }

    pub(crate) fn online_tables(&self) -> impl Iterator<Item = &Served> {
        self.listed().filter(|served| served.table.enabled)
    }
}

impl ServedTable {
    fn new(descriptor: TableDescriptor, enabled: bool) -> Self {
        Self {
            descriptor,
            enabled,
            is_system: false,
            is_unlisted: false,
            runs: 0,
            last_major_compaction: None,
        }
    }

    pub(crate) fn name(&self) -> &TableName {
        &self.descriptor.name
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        let why = || format!("{} is made from the catalog, and cannot be written", self.name());
        if self.is_system { Err(Exception::invalid(why())) } else { Ok(()) }
    }

    /// Refuses a system table.
    pub(crate) fn check_changeable(&self) -> Result<()> {
        let why = || format!("{} is a system table, and cannot be changed", self.name());
        if self.is_system { Err(CONSTRAINT.because(why())) } else { Ok(()) }
    }
}

impl ServedRegion {
    pub(crate) fn message(&self) -> proto::RegionInfo {
        convert::region_message(self.table.name(), &self.range, self.id)
    }

    pub(crate) fn check_holds(&self, row: &[u8]) -> Result<()> {
        rowhouse_model::check_row(row)?;
        if !self.range.contains(row) {
            let row = Escaped(row);
            let why = format!("Requested row {row} is out of range for {}", Escaped(&self.name));
            return Err(WRONG_REGION.because(why));
        }
        Ok(())
    }
}
