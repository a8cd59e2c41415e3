//! Reads `hbase:meta`, which lists the regions and says which tables are enabled.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering;

use rowhouse_hbase_proto::proto::{RegionInfo, RegionSpecifier, ScanRequest, ScanResponse};
use rowhouse_hbase_proto::zookeeper::client::stored_message;
use rowhouse_hbase_proto::{Message, cells, convert, proto, region};
use rowhouse_model::{
    Bytes, ErrorKind, KeyRange, MAX_ROW_BYTES, Row, RowSink, SYSTEM_NAMESPACE, TableName,
};

use super::Session;
use crate::address::Endpoint;
use crate::fault::{Fault, Try};
use crate::registry::Office;
use crate::rpc::{Reply, Service};

/// How many regions a look-up brings besides the one that is wanted, and a listing at a time.
const NEIGHBOURS: u32 = 16;
const PAGE: u32 = 5000;

/// A region that has not been split or merged away.
#[derive(Clone, Debug)]
pub(crate) struct Listed {
    pub name: Bytes,
    pub range: KeyRange,
    pub id: u64,
    /// Where it was last opened.
    pub server: Option<Endpoint>,
}

/// A place in a table's keys.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Spot<'a> {
    At(&'a [u8]),
    /// Just below this key, or at the very end if it is empty.
    Before(&'a [u8]),
}

pub(crate) fn specifier(name: &Bytes) -> RegionSpecifier {
    RegionSpecifier { kind: 1, name: name.clone() }
}

impl Session {
    /// Whether a table is enabled, or on its way there. `None` if there is no such table.
    pub(crate) fn is_enabled(&self, table: &TableName) -> Try<Option<bool>> {
        let row = Bytes::copy_from_slice(table.as_str().as_bytes());
        if let Some(rows) = self.read_states(scan("table", row.clone(), row))? {
            return Ok(rows.first().and_then(is_enabled));
        }
        // A table that was dropped can leave its node behind.
        let state = self.registry.table_state(&self.pool, table)?;
        let exists = state.is_some()
            && (table.as_str() == "hbase:meta"
                || !self.regions_up_to(table, Spot::At(b""))?.is_empty());
        Ok(state.filter(|_| exists).map(means_enabled))
    }

    /// `None` in HBase 1, whose `hbase:meta` has no such family.
    fn read_states(&self, scan: proto::Scan) -> Try<Option<Vec<Row>>> {
        match (!self.is_first_version()).then(|| self.read_all_meta(scan)).transpose() {
            Err(fault) if fault.error.kind() == ErrorKind::NoSuchFamily => {
                self.is_first_version.store(true, Ordering::Relaxed);
                Ok(None)
            }
            rows => rows,
        }
    }

    /// The same for all tables but HBase's own, whatever rights the caller has.
    pub(crate) fn table_states(&self) -> Try<BTreeMap<TableName, bool>> {
        let name = |row: &Row| {
            let name = TableName::new(str::from_utf8(region::meta_parts(&row.key).0).ok()?).ok()?;
            (name.namespace() != SYSTEM_NAMESPACE).then_some(name)
        };
        if let Some(rows) = self.read_states(scan("table", Bytes::new(), Bytes::new()))? {
            return Ok(rows.iter().filter_map(|row| name(row).zip(is_enabled(row))).collect());
        }
        let regions = self.read_all_meta(scan("info", Bytes::new(), Bytes::new()))?;
        let mut states = BTreeMap::new();
        for table in BTreeSet::from_iter(regions.iter().filter_map(name)) {
            states.extend(self.is_enabled(&table)?.map(|enabled| (table, enabled)));
        }
        Ok(states)
    }

    /// A table's regions. While some split or merge, they may leave a gap.
    pub(crate) fn list_regions(&self, table: &TableName) -> Try<Vec<Listed>> {
        let all = scan("info", format!("{table},,").into(), format!("{table} ,,").into());
        Ok(self.read_all_meta(all)?.iter().filter_map(|row| listed(table, row)).collect())
    }

    /// The last few regions that start at or below a spot, the last first.
    pub(crate) fn regions_up_to(&self, table: &TableName, spot: Spot<'_>) -> Try<Vec<Listed>> {
        let name = table.as_str().as_bytes();
        // A region's name is a row too, so none starts at a key that would make it too long.
        let longest = MAX_ROW_BYTES.saturating_sub(name.len() + 16);
        let start = match spot {
            Spot::Before([]) => [name, b" ,,"].concat(),
            Spot::Before(key) if key.len() <= longest => [name, key, b"00000000000000"].join(&b','),
            Spot::At(key) | Spot::Before(key) => {
                [name, &key[..key.len().min(longest)], b"99999999999999"].join(&b',')
            }
        };
        let down = scan("info", start.into(), format!("{table},,").into());
        let (rows, _) =
            self.read_meta(&proto::Scan { reversed: Some(true), ..down }, NEIGHBOURS)?;
        Ok(rows.iter().filter_map(|row| listed(table, row)).collect())
    }

    fn read_all_meta(&self, mut scan: proto::Scan) -> Try<Vec<Row>> {
        let mut all = Vec::new();
        loop {
            let (rows, has_more) = self.read_meta(&scan, PAGE)?;
            let Some(last) = rows.last() else { return Ok(all) };
            scan.start = last.key.clone();
            scan.include_start = Some(false);
            all.extend(rows);
            if !has_more {
                return Ok(all);
            }
        }
    }

    /// Opens, reads and closes a scan in one call, and says whether there may be more.
    fn read_meta(&self, scan: &proto::Scan, rows: u32) -> Try<(Vec<Row>, bool)> {
        let request = ScanRequest {
            region: Some(specifier(&region::META_NAME.into())),
            scan: Some(scan.clone()),
            max_results: Some(rows),
            close: Some(true),
            ..ScanRequest::default()
        };
        self.registry.with(&self.pool, Office::Meta, |server| {
            let pending = self.pool.send((server, Service::Client), "Scan", &request, &[])?;
            let Reply::<ScanResponse> { message, cells } = pending.wait()?;
            let mut rest = &cells[..];
            let mut rows = Vec::new();
            while !rest.is_empty() {
                rows.cell(&cells::decode(&mut rest).map_err(|e| Fault::malformed(server, e))?);
            }
            Ok((rows, message.more_in_region()))
        })
    }
}

/// Both ends are included.
fn scan(family: &'static str, start: Bytes, stop: Bytes) -> proto::Scan {
    let columns = vec![proto::Columns { family: family.into(), qualifiers: Vec::new() }];
    proto::Scan { columns, include_stop: Some(!stop.is_empty()), start, stop, ..Default::default() }
}

fn is_enabled(row: &Row) -> Option<bool> {
    proto::TableState::decode(row.value("table", "state")?).ok().map(means_enabled)
}

fn means_enabled(table: proto::TableState) -> bool {
    matches!(table.state, 0 | 3)
}

fn listed(table: &TableName, row: &Row) -> Option<Listed> {
    let info: RegionInfo = stored_message(row.value("info", "regioninfo")?)?;
    let is_gone = info.split || matches!(row.value("info", "state"), Some(b"SPLIT" | b"MERGED"));
    (!is_gone && convert::table_name(&info.table).is_ok_and(|name| name == *table)).then(|| {
        Listed {
            name: row.key.clone(),
            range: KeyRange::new(info.start, info.stop),
            id: info.id,
            server: row.value("info", "server").and_then(Endpoint::from_meta),
        }
    })
}
