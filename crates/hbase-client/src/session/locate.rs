//! Finds the region and the server of a key, and remembers them until a call to them fails.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;
use std::sync::Arc;

use parking_lot::RwLock;
use rowhouse_hbase_proto::region::META_NAME;
use rowhouse_model::{Bytes, Error, ErrorKind, KeyRange, TableName};

use super::Session;
use super::meta::{Listed, Spot};
use crate::address::Endpoint;
use crate::fault::{Cause, Fault, Try};
use crate::registry::Office;

/// A region, and the server that is thought to have it.
#[derive(Debug)]
pub(crate) struct Located {
    pub name: Bytes,
    pub range: KeyRange,
    pub server: Endpoint,
}

/// By table and start key. No two overlap.
#[derive(Default)]
pub(crate) struct RegionCache(RwLock<HashMap<TableName, BTreeMap<Bytes, Arc<Located>>>>);

impl RegionCache {
    fn find(&self, table: &TableName, spot: Spot<'_>) -> Option<Arc<Located>> {
        let end = match spot {
            Spot::At(key) => Bound::Included(key),
            Spot::Before([]) => Bound::Unbounded,
            Spot::Before(key) => Bound::Excluded(key),
        };
        let tables = self.0.read();
        let (_, region) =
            tables.get(table)?.range::<[u8], _>((Bound::Unbounded, end)).next_back()?;
        holds(&region.range, spot).then(|| region.clone())
    }

    fn insert(&self, table: &TableName, region: Arc<Located>) {
        let mut tables = self.0.write();
        let regions = tables.entry(table.clone()).or_default();
        let KeyRange { start, stop } = &region.range;
        let end = if stop.is_empty() { Bound::Unbounded } else { Bound::Excluded(&stop[..]) };
        let below = regions.range::<[u8], _>((Bound::Unbounded, end)).rev();
        let overlapped = below.take_while(|(_, old)| old.range.ends_after(start));
        for start in Vec::from_iter(overlapped.map(|(start, _)| start.clone())) {
            regions.remove(&start);
        }
        regions.insert(start.clone(), region.clone());
    }

    pub(crate) fn forget_table(&self, table: &TableName) {
        self.0.write().remove(table);
    }
}

/// For a range that starts at or below the spot.
fn holds(range: &KeyRange, spot: Spot<'_>) -> bool {
    match spot {
        Spot::At(key) => range.ends_after(key),
        Spot::Before(key) => range.stop.is_empty() || !key.is_empty() && *key <= *range.stop,
    }
}

impl Session {
    pub(crate) fn locate(&self, table: &TableName, spot: Spot<'_>) -> Try<Arc<Located>> {
        if table.as_str() == "hbase:meta" {
            let server = self.registry.holder(&self.pool, Office::Meta)?;
            return Ok(Arc::new(Located {
                name: META_NAME.into(),
                range: KeyRange::all(),
                server,
            }));
        }
        if let Some(region) = self.regions.find(table, spot) {
            return Ok(region);
        }
        let listed = self.expect_enabled(table).and_then(|()| self.regions_up_to(table, spot));
        if !self.fence.as_ref().map_or(Ok(true), |fence| fence(table))? {
            return Err(Cause::Elsewhere
                .because(format!("{table} is being replaced, or the master does not answer")));
        }
        let mut found = None;
        for Listed { name, range, server, .. } in listed? {
            let Some(server) = server else { continue };
            let region = Arc::new(Located { name, range, server });
            found = found.or_else(|| holds(&region.range, spot).then(|| region.clone()));
            self.regions.insert(table, region);
        }
        found.ok_or_else(|| Cause::Elsewhere.because(format!("a region of {table} has no server")))
    }

    /// Forgets what a failed call to a region may have shown to be out of date.
    pub(crate) fn invalidate(&self, table: &TableName, region: &Located, fault: &Fault) {
        if region.name == META_NAME {
            return self.registry.invalidate(Office::Meta, fault);
        }
        let mut tables = self.regions.0.write();
        let Some(regions) = tables.get_mut(table) else { return };
        match fault.cause {
            Cause::Unreachable => regions.retain(|_, other| other.server != region.server),
            cause if cause.invalidates_location() => drop(regions.remove(&region.range.start)),
            _ => {}
        }
    }

    pub(crate) fn expect_enabled(&self, table: &TableName) -> Try<()> {
        let disabled =
            || Error::new(ErrorKind::TableNotEnabled, format!("the table {table} is disabled"));
        if self.state(table)? { Ok(()) } else { Err(disabled().into()) }
    }

    /// Whether a table, which must exist, is enabled.
    pub(crate) fn state(&self, table: &TableName) -> Try<bool> {
        Ok(self.is_enabled(table)?.ok_or_else(|| no_table(table))?)
    }
}

pub(crate) fn no_table(table: &TableName) -> Error {
    Error::new(ErrorKind::TableNotFound, format!("there is no table {table}"))
}
