//! `hbase:meta` and `hbase:namespace`.
//!
//! Their rows are made from the catalog and put into an engine in memory, so that reads of them
//! follow the same rules as any other. Only their order is kept here, since meta's is not byte order.

use std::ops::Bound;
use std::sync::Arc;

use rowhouse_engine::{Engine, Options, OptionsExt};
use rowhouse_hbase_proto::convert::Bounds;
use rowhouse_hbase_proto::region::compare_meta_rows;
use rowhouse_hbase_proto::zookeeper::with_magic;
use rowhouse_hbase_proto::{Message, Result, convert, proto};
use rowhouse_model::{
    Admin, Batch, Budget, Bytes, Error, ErrorKind, FamilyDescriptor, KeyRange, Mutation, Progress,
    ReadStats, Region, RowSink, Scan, Scanner, Selection, Store, TableDescriptor, TableName,
};

use super::View;
use super::layout::{Layout, Served};

pub(crate) struct SystemTables {
    pub(crate) engine: Arc<Engine>,
    /// Each table's rows, in its order.
    rows: [(TableName, Arc<[Bytes]>); 2],
}

pub(crate) fn descriptors() -> [TableDescriptor; 2] {
    let table = |name: &str, families: &[&str]| {
        let table = TableDescriptor::new(name.parse().expect("a valid name"));
        families.iter().map(FamilyDescriptor::new).fold(table, TableDescriptor::with_family)
    };
    [
        table("hbase:meta", &["info", "rep_barrier", "table"]).with("IS_META", true),
        table("hbase:namespace", &["info"]),
    ]
}

pub(crate) fn only_region() -> Region {
    Region::new(Default::default(), 1)
}

/// The name under which the engine in memory has a system table.
pub(crate) fn stored_name(table: &TableName) -> TableName {
    table.qualifier().parse().expect("part of a valid name")
}

impl Layout {
    pub(crate) fn system_tables(&self, node: &View) -> Result<&SystemTables> {
        self.system.get_or_init(|| SystemTables::new(self, node)).as_ref().map_err(Clone::clone)
    }
}

impl SystemTables {
    fn new(layout: &Layout, node: &View) -> Result<Self> {
        let engine = Engine::in_memory(Options::default().with_memory(64 << 20).without_threads())?;
        let [meta, namespace] = descriptors();
        let described = layout.tables.values().filter(|served| *served.table.name() != meta.name);
        let meta_rows = described.flat_map(|served| meta_rows(served, &node.name)).collect();
        let namespace_rows = node.store().namespaces()?.into_iter().map(|namespace| {
            let message = convert::namespace_message(&namespace).encode_to_vec();
            Mutation::new(namespace.name).put("info", "d", message)
        });
        let fill = |mut descriptor: TableDescriptor, mut rows: Vec<Mutation>| {
            // Clients ask for what was written before their own present, which is earlier than now.
            rows.iter_mut()
                .flat_map(|row| &mut row.changes)
                .for_each(|change| change.timestamp = Some(node.name.start_code as i64));
            let name = descriptor.name.clone();
            let mut batch = Batch::default();
            let mut keys: Vec<_> = rows.iter().map(|row| row.row.clone()).collect();
            keys.sort_by(|a, b| compare_meta_rows(a, b));
            descriptor.name = stored_name(&name);
            engine.create_table(&descriptor, &[])?;
            batch.mutations.extend(rows.into_iter().map(|row| (descriptor.name.clone(), row)));
            engine.write(&batch).map(|_| (name, keys.into()))
        };
        let rows = [fill(meta, meta_rows)?, fill(namespace, namespace_rows.collect())?];
        Ok(Self { engine: engine.into(), rows })
    }

    pub(crate) fn scan(
        &self,
        table: &TableName,
        Bounds(low, high): Bounds,
        reversed: bool,
        selection: Selection,
    ) -> Result<Box<dyn Scanner>> {
        let (_, keys) = &self.rows[usize::from(*table != self.rows[0].0)];
        let before = |bound: &Bytes, or_at| {
            keys.partition_point(|key| {
                compare_meta_rows(key, bound).is_lt() || (or_at && key == bound)
            })
        };
        let start = match &low {
            Bound::Unbounded => 0,
            Bound::Included(row) => before(row, false),
            Bound::Excluded(row) => before(row, true),
        };
        let stop = match &high {
            Bound::Unbounded => keys.len(),
            Bound::Included(row) => before(row, true),
            Bound::Excluded(row) => before(row, false),
        };
        let none =
            self.engine.scan(&stored_name(table), Scan::new(KeyRange::single(b""), selection))?;
        Ok(Box::new(SystemScanner {
            row: none,
            keys: keys.clone(),
            left: start..stop,
            reversed,
            stats: ReadStats::default(),
        }))
    }
}

/// A table's state, and where each of its regions is.
fn meta_rows(served: &Served, server: &proto::ServerName) -> Vec<Mutation> {
    let proto::ServerName { host, port, start_code } = server;
    let enabled = served.table.enabled;
    let state = proto::TableState { state: i32::from(!enabled) }.encode_to_vec();
    let regions = served.regions.iter().map(|region| {
        Mutation::new(region.name.clone())
            .put("info", "regioninfo", with_magic(&region.message()))
            .put("info", "seqnumDuringOpen", 1u64.to_be_bytes().to_vec())
            .put("info", "server", format!("{host}:{port}"))
            .put("info", "serverstartcode", start_code.to_be_bytes().to_vec())
            .put("info", "sn", format!("{host},{port},{start_code}"))
            .put("info", "state", if enabled { "OPEN" } else { "CLOSED" })
    });
    let own = Mutation::new(served.table.name().to_string()).put("table", "state", state);
    regions.chain([own]).collect()
}

/// Scans one row after another, each with a fresh filter.
struct SystemScanner {
    row: Box<dyn Scanner>,
    keys: Arc<[Bytes]>,
    left: std::ops::Range<usize>,
    reversed: bool,
    /// Of the rows before this one.
    stats: ReadStats,
}

impl rowhouse_model::ScannerBackend for SystemScanner {}

impl Scanner for SystemScanner {
    fn next(&mut self, budget: Budget, sink: &mut dyn RowSink) -> rowhouse_model::Result<Progress> {
        let progress = self.row.next(budget, sink)?;
        if !progress.is_finished() {
            return Ok(progress);
        }
        let next = if self.reversed { self.left.next_back() } else { self.left.next() };
        let Some(next) = next else { return Ok(Progress::Finished) };
        self.stats += self.row.stats();
        self.row = self.row.fork(KeyRange::single(&self.keys[next]))?;
        Ok(Progress::Paused)
    }

    fn fork(&self, _: KeyRange) -> rowhouse_model::Result<Box<dyn Scanner>> {
        Err(Error::new(ErrorKind::Unsupported, "a scan of a system table cannot be forked"))
    }

    fn stats(&self) -> ReadStats {
        let mut stats = self.stats;
        stats += self.row.stats();
        stats
    }
}
