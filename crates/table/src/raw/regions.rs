//! The tables and regions that clients are told of.
//!
//! A salted table's regions are cut by stored keys, which its clients never see. They are told of
//! regions of their own keys instead: those that the table had before, so that none notices the change.

use std::collections::BTreeMap;
use std::sync::Arc;

use rowhouse_design::{DesignClients, DesignExt};
use rowhouse_model::{
    Bytes, Error, ErrorKind, Escaped, Filter, KeyRange, Region, Result, Rows, Scan, Selection,
    Store, TableDescriptor, TableInfo, TableName,
};

use super::{RawTable, design_of, periods};
use crate::descriptor::{CLIENT_REGIONS, SALT, new_descriptor, owner};

const MOST_ROWS_COUNTED: usize = 100_000;

/// The descriptor that clients are told.
pub fn shown(mut descriptor: TableDescriptor) -> TableDescriptor {
    [SALT, CLIENT_REGIONS, rowhouse_model::GRANTS_ATTRIBUTE]
        .iter()
        .for_each(|name| descriptor.attributes.remove(name));
    descriptor
}

/// The descriptor of a new table behind a salt of so many buckets, unless Rowhouse has a say in it already.
pub fn with_salt(descriptor: TableDescriptor, buckets: u32) -> TableDescriptor {
    let is_ours = descriptor.attributes.iter().any(|(name, _)| name.starts_with(b"rowhouse."));
    if buckets == 0 || is_ours { descriptor } else { descriptor.with(SALT, buckets) }
}

/// Where clients are told of something else than a store has.
pub struct ClientTables {
    /// For each table, if it is salted.
    pub regions: Vec<Option<Vec<Region>>>,
    /// Under `table_per` a copy has no table of its own name. Clients may read by it all the same.
    pub stems_of_copies: Vec<TableDescriptor>,
}

impl ClientTables {
    /// For all of a store's tables.
    pub fn of(tables: &[&TableDescriptor]) -> Self {
        let designs =
            tables.iter().filter_map(|table| Some((&table.name, design_of(table).ok()??)));
        let designs: BTreeMap<_, _> = designs.collect();
        let is_salted = |table: &TableDescriptor| match designs
            .get(&owner(table).unwrap_or(table.name.clone()))
        {
            Some(design) => {
                design.salt().is_some()
                    && matches!(periods::place_in(design, &table.name), Some((0, _)))
            }
            None => table.attributes.get(SALT).is_some(),
        };
        let stems =
            designs.values().filter(|design| design.table_per().is_some()).flat_map(|design| {
                design.copies().iter().map(|copy| new_descriptor(design, copy, copy.table(), None))
            });
        let regions = tables.iter().map(|table| is_salted(table).then(|| read(table))).collect();
        Self { regions, stems_of_copies: stems.collect() }
    }
}

pub(super) fn stem_of_copy(store: &dyn Store, table: &TableName) -> Result<Option<TableInfo>> {
    let Some((design, order, None)) = periods::claimant(store, table)? else { return Ok(None) };
    Ok(Some(TableInfo::new(new_descriptor(&design, &design.orders()[order], table, None), true)))
}

fn read(table: &TableDescriptor) -> Vec<Region> {
    let stored = table.attributes.get(CLIENT_REGIONS);
    let starts: Vec<(Vec<u8>, u64)> =
        stored.and_then(|json| serde_json::from_slice(json).ok()).unwrap_or(vec![(Vec::new(), 1)]);
    let stops = starts.iter().skip(1).map(|(start, _)| start.clone()).chain([Vec::new()]);
    let region = |((start, id), stop): (&(Vec<u8>, u64), _)| {
        Region::new(KeyRange::new(start.clone(), stop), *id)
    };
    starts.iter().zip(stops).map(region).collect()
}

/// The descriptor of a salted table whose clients are told of these regions.
pub(crate) fn with_regions(table: TableDescriptor, regions: &[Region]) -> TableDescriptor {
    let starts: Vec<_> =
        regions.iter().map(|region| (&region.range.start[..], region.id)).collect();
    table.with(CLIENT_REGIONS, serde_json::json!(starts))
}

impl RawTable {
    /// Its regions, as its clients are told of them. Those of a salted table share its size and
    /// traffic evenly.
    pub fn regions(&self, store: &dyn Store) -> Result<Vec<Region>> {
        if self.stem().is_some_and(|stem| stem.order > 0) {
            return Ok(vec![Region::new(KeyRange::all(), 1)]);
        }
        let stored = store.regions(&self.descriptor.name)?;
        if self.salt.is_none() {
            return Ok(stored);
        }
        let mut regions = read(&self.descriptor);
        let count = regions.len() as u64;
        let share = |figure: fn(&Region) -> u64| stored.iter().map(figure).sum::<u64>() / count;
        for region in &mut regions {
            region.file_bytes = share(|it| it.file_bytes);
            region.memory_bytes = share(|it| it.memory_bytes);
            region.reads = share(|it| it.reads);
            region.writes = share(|it| it.writes);
        }
        Ok(regions)
    }

    /// The descriptor of a salted table, once its clients' region that holds `row` is split there.
    pub fn split_at(&self, row: &[u8], now: i64) -> Result<TableDescriptor> {
        self.check_enabled()?;
        rowhouse_model::check_row(row)?;
        let mut regions = read(&self.descriptor);
        let at = regions.partition_point(|region| *region.range.start <= *row) - 1;
        if regions[at].range.start == row {
            return Err(Error::invalid(format!("a region starts at {:?} already", Escaped(row))));
        }
        regions[at].id = (regions[at].id + 1).max(now as u64);
        let upper = KeyRange::new(Bytes::copy_from_slice(row), regions[at].range.stop.clone());
        regions.insert(at + 1, Region::new(upper, regions[at].id));
        Ok(with_regions(self.descriptor.clone(), &regions))
    }

    /// The same, once the regions that start at `starts` are merged.
    pub fn merge_regions(&self, starts: &[&[u8]], now: i64) -> Result<TableDescriptor> {
        let mut regions = read(&self.descriptor);
        let places = starts.iter().map(|start| self.region_at(start).map(|(at, _)| at));
        let mut places = places.collect::<Result<Vec<_>>>()?;
        places.sort_unstable();
        if places.len() < 2 || !places.is_sorted_by(|a, b| a + 1 == *b) {
            return Err(Error::invalid(
                "only two or more regions that are neighbours can be merged",
            ));
        }
        let newest = places.iter().map(|&at| regions[at].id + 1).fold(now as u64, u64::max);
        regions[places[0]].id = newest;
        regions.drain(places[0] + 1..places[0] + places.len());
        Ok(with_regions(self.descriptor.clone(), &regions))
    }

    /// Where to split the clients' region of a salted table that starts at `start`, if it has two rows.
    pub fn middle_of(&self, store: &Arc<dyn Store>, start: &[u8]) -> Result<Option<Bytes>> {
        let (_, range) = self.region_at(start)?;
        if let Some(middle) = self.cut_points(&**store, &range, 2)?.pop() {
            return Ok(Some(middle));
        }
        // A bucket has too few rows to tell.
        let keys = Scan::new(range, Selection::all().filtered(Filter::FirstKeyOnly));
        let mut rows = Rows::new(self.scan(store, keys)?)
            .take(MOST_ROWS_COUNTED)
            .collect::<Result<Vec<_>>>()?;
        Ok((rows.len() > 1).then(|| rows.swap_remove(rows.len() / 2).key))
    }

    fn region_at(&self, start: &[u8]) -> Result<(usize, KeyRange)> {
        let mut ranges = read(&self.descriptor).into_iter().map(|region| region.range).enumerate();
        let missing = || format!("no region starts at {:?}", Escaped(start));
        ranges
            .find(|(_, range)| range.start == start)
            .ok_or_else(|| Error::new(ErrorKind::RegionNotFound, missing()))
    }

    /// The descriptor and split points to store for a new or emptied table that its client wants cut
    /// at `splits`. A designed one is cut as its design says, so those are of stored keys already.
    pub fn as_stored(&self, splits: &[Bytes], now: i64) -> Result<(TableDescriptor, Vec<Bytes>)> {
        let Some(salt) =
            self.salt.as_ref().filter(|_| self.designed.is_none() || splits.is_empty())
        else {
            return Ok((self.descriptor.clone(), splits.to_vec()));
        };
        let starts = [Bytes::new()].into_iter().chain(rowhouse_model::splits::checked(splits)?);
        let region = |start| Region::new(KeyRange::new(start, Bytes::new()), now as u64);
        Ok((
            with_regions(self.descriptor.clone(), &Vec::from_iter(starts.map(region))),
            salt.splits(),
        ))
    }
}
