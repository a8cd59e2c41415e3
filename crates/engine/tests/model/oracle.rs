//! HBase's data model in the plainest terms: a list of cells, and what a read makes of it.
//!
//! In HBase some answers depend on when flushes and compactions ran: a surplus version shows again
//! after a delete only if it is still there. So the oracle is told which cells the engine has
//! dropped, checks that each was its to drop, and is then exact.

use std::collections::BTreeMap;
use std::ops::RangeBounds;

use rowhouse_model::filter::PageStart;
use rowhouse_model::*;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stored {
    pub(crate) row: Bytes,
    pub(crate) cell: OwnedCell,
    pub(crate) ttl_ms: Option<u64>,
    pub(crate) order: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Table {
    pub(crate) descriptor: TableDescriptor,
    /// Under `NEW_VERSION_BEHAVIOR`, only the live ones.
    pub(crate) cells: Vec<Stored>,
    /// Written again at the same timestamp. One can still be in an older file.
    overwritten: Vec<Stored>,
    writes: u64,
}

impl Stored {
    fn is_put(&self) -> bool {
        self.cell.kind == CellKind::Put
    }

    fn shares_column(&self, other: &Self) -> bool {
        (&self.row, &self.cell.family, &self.cell.qualifier)
            == (&other.row, &other.cell.family, &other.cell.qualifier)
    }

    fn place(&self) -> impl Ord {
        let Self { row, cell, .. } = self;
        (
            row,
            &cell.family,
            !cell.kind.covers_family(),
            &cell.qualifier,
            std::cmp::Reverse((cell.timestamp, cell.kind)),
        )
    }

    fn shares_place(&self, other: &Self) -> bool {
        self.cell.timestamp == other.cell.timestamp && self.place() == other.place()
    }

    fn hides(&self, put: &Self) -> bool {
        let tombstone = &self.cell;
        let at = put.cell.timestamp;
        let in_scope = self.shares_column(put)
            || (tombstone.kind.covers_family()
                && self.row == put.row
                && tombstone.family == put.cell.family);
        in_scope
            && put.is_put()
            && match tombstone.kind {
                CellKind::Put => false,
                CellKind::DeleteVersion | CellKind::DeleteFamilyVersion => {
                    at == tombstone.timestamp
                }
                CellKind::DeleteColumn | CellKind::DeleteFamily => at <= tombstone.timestamp,
            }
    }

    pub(crate) fn outlived_own_ttl(&self, now: Timestamp) -> bool {
        self.ttl_ms.is_some_and(|ttl| self.cell.timestamp + (ttl as i64) < now)
    }

    fn outlived(&self, family: &FamilySettings, now: Timestamp) -> bool {
        family.ttl_ms.is_some_and(|ttl| self.cell.timestamp < now - ttl)
    }
}

impl Table {
    pub(crate) fn new(descriptor: TableDescriptor) -> Self {
        Self { descriptor, cells: Vec::new(), overwritten: Vec::new(), writes: 0 }
    }

    pub(crate) fn settings(&self, family: &[u8]) -> FamilySettings {
        self.descriptor.family(family).unwrap().settings().unwrap()
    }

    pub(crate) fn write(&mut self, row: &Bytes, cell: OwnedCell, ttl_ms: Option<u64>) {
        self.writes += 1;
        let family = self.settings(&cell.family);
        let new = Stored { row: row.clone(), cell, ttl_ms, order: self.writes };

        self.overwritten.extend(self.cells.extract_if(.., |old| old.shares_place(&new)));
        self.cells.retain(|old| !(family.new_version_behavior && new.hides(old)));
        if family.new_version_behavior && !new.is_put() {
            return;
        }
        self.cells.insert(self.cells.partition_point(|old| old.place() < new.place()), new.clone());
        let mut versions = 0;
        self.cells.retain(|old| {
            versions += u32::from(old.shares_column(&new));
            !(family.new_version_behavior
                && old.shares_column(&new)
                && versions > family.max_versions)
        });
    }

    /// Puts an overwritten cell back in the place of the one that overwrote it, and returns that.
    pub(crate) fn uncover(
        &mut self,
        row: &[u8],
        cell: &OwnedCell,
        now: Timestamp,
    ) -> Option<Stored> {
        let old = self.overwritten.iter().rfind(|old| old.row == row && old.cell == *cell)?;
        let place = self.cells.iter().position(|new| {
            new.shares_place(old) && new.cell != old.cell && self.may_drop(new, &[], false, now)
        })?;
        Some(std::mem::replace(&mut self.cells[place], old.clone()))
    }

    /// Whether a flush or a compaction may drop a cell, given what is left after it.
    pub(crate) fn may_drop(
        &self,
        cell: &Stored,
        left: &[Stored],
        major: bool,
        now: Timestamp,
    ) -> bool {
        let family = self.settings(&cell.cell.family);
        if cell.outlived_own_ttl(now) || (cell.outlived(&family, now) && family.min_versions == 0) {
            return true;
        }
        let erases = |tombstone: &Stored| match family.keep_deleted {
            KeepDeleted::No => true,
            KeepDeleted::UntilTtl => tombstone.outlived(&family, now),
            KeepDeleted::Yes => false,
        };
        if !cell.is_put() {
            return major
                && !left.iter().any(|put| {
                    put.order < cell.order && cell.hides(put) && !put.outlived_own_ttl(now)
                });
        }
        let is_newer = |put: &&Stored| {
            put.is_put() && put.shares_column(cell) && put.cell.timestamp > cell.cell.timestamp
        };
        let room =
            if cell.outlived(&family, now) { family.min_versions } else { family.max_versions };
        self.cells.iter().filter(is_newer).count() >= room as usize
            || self.cells.iter().any(|tombstone| tombstone.hides(cell) && erases(tombstone))
    }

    pub(crate) fn scan(&self, scan: &Scan, now: Timestamp) -> Vec<Row> {
        let rows = self
            .cells
            .chunk_by(|a, b| a.row == b.row)
            .filter(|cells| scan.range.contains(&cells[0].row));
        let mut rows: Vec<_> =
            rows.filter_map(|cells| self.read_row(cells, &scan.selection, now)).collect();
        if scan.reversed {
            rows.reverse();
        }
        rows
    }

    pub(crate) fn get(&self, row: &[u8], selection: &Selection, now: Timestamp) -> Option<Row> {
        self.scan(&Scan::new(KeyRange::single(row), selection.clone()), now).pop()
    }

    fn read_row(&self, stored: &[Stored], selection: &Selection, now: Timestamp) -> Option<Row> {
        let key = stored[0].row.clone();
        let families = stored.chunk_by(|a, b| a.cell.family == b.cell.family);
        let mut cells: Vec<_> =
            families.flat_map(|family| self.versions(family, selection, now)).collect();
        if let Some(filter) = &selection.filter {
            cells = apply(filter, &key, cells);
        }
        // Raw reads are drawn with no limit on versions.
        let mut seen = BTreeMap::new();
        let mut nth = |family: &Bytes, qualifier: Option<&Bytes>| {
            *seen.entry((family.clone(), qualifier.cloned())).and_modify(|n| *n += 1).or_insert(0)
        };
        cells.retain(|cell| nth(&cell.family, Some(&cell.qualifier)) < selection.max_versions);
        let page =
            selection.offset..selection.limit.map_or(u32::MAX, |limit| selection.offset + limit);
        cells.retain(|cell| page.contains(&nth(&cell.family, None)));
        (!cells.is_empty()).then_some(Row { key, cells })
    }

    /// The cells of one family that reach the filter.
    fn versions(&self, stored: &[Stored], selection: &Selection, now: Timestamp) -> Vec<OwnedCell> {
        let name = &stored[0].cell.family;
        let family = self.settings(name);
        let range = selection.family_time_ranges.get(name).unwrap_or(&selection.time_range);
        let is_selected = |cell: &OwnedCell| match selection.columns.get(name) {
            Some(qualifiers) => qualifiers.is_empty() || qualifiers.contains(&cell.qualifier),
            None => selection.columns.is_empty(),
        };
        let applies = |tombstone: &Stored| {
            family.keep_deleted == KeepDeleted::No || range.contains(tombstone.cell.timestamp)
        };
        let mut cells: Vec<_> = stored
            .iter()
            .filter(|s| {
                !s.outlived_own_ttl(now) && range.contains(s.cell.timestamp) && is_selected(&s.cell)
            })
            .collect();
        if !selection.raw {
            cells.retain(|put| {
                put.is_put()
                    && !stored.iter().any(|tombstone| tombstone.hides(put) && applies(tombstone))
            });
            let room = |put: &Stored| {
                if put.outlived(&family, now) { family.min_versions } else { family.max_versions }
            };
            let columns = cells.chunk_by(|a, b| a.shares_column(b));
            cells = columns
                .flat_map(|column| {
                    column.iter().zip(0..).filter(|(put, n)| *n < room(put)).map(|(put, _)| *put)
                })
                .collect();
        }
        cells.into_iter().map(|stored| stored.cell.clone()).collect()
    }
}

fn apply(filter: &Filter, row: &[u8], mut cells: Vec<OwnedCell>) -> Vec<OwnedCell> {
    match filter {
        Filter::FirstKeyOnly => cells.truncate(1),
        Filter::KeyOnly { .. } => cells
            .iter_mut()
            .for_each(|cell| cell.value = (cell.value.len() as u32).to_be_bytes().to_vec().into()),
        Filter::ColumnPage { limit, start: PageStart::Offset(offset) } => {
            cells.dedup_by(|a, b| (&a.family, &a.qualifier) == (&b.family, &b.qualifier));
            cells = cells.into_iter().skip(*offset as usize).take(*limit as usize).collect();
        }
        Filter::SingleColumnValue { column, comparison, filter_if_missing, .. } => {
            let newest = cells
                .iter()
                .find(|cell| cell.family == column.family && cell.qualifier == column.qualifier);
            if newest.map_or(*filter_if_missing, |cell| !comparison.holds(&cell.value).unwrap()) {
                cells.clear();
            }
        }
        _ => cells.retain(|cell| passes(filter, row, cell)),
    }
    cells
}

fn passes(filter: &Filter, row: &[u8], cell: &OwnedCell) -> bool {
    match filter {
        Filter::All(filters) => filters.iter().all(|filter| passes(filter, row, cell)),
        Filter::Any(filters) => filters.iter().any(|filter| passes(filter, row, cell)),
        Filter::Prefix(prefix) => row.starts_with(prefix),
        Filter::RowRanges(ranges) => ranges.iter().any(|range| range.contains(row)),
        Filter::Row(comparison) => comparison.holds(row).unwrap(),
        Filter::Family(comparison) => comparison.holds(&cell.family).unwrap(),
        Filter::Qualifier(comparison) => comparison.holds(&cell.qualifier).unwrap(),
        Filter::Value(comparison) => comparison.holds(&cell.value).unwrap(),
        Filter::ColumnPrefixes(prefixes) => {
            prefixes.iter().any(|prefix| cell.qualifier.starts_with(prefix))
        }
        Filter::ColumnRange(low, high) => (low.clone(), high.clone()).contains(&cell.qualifier),
        Filter::Timestamps(timestamps) => timestamps.contains(&cell.timestamp),
        other => unreachable!("{other:?} is not drawn"),
    }
}
