//! Reads by the clients' names and keys. Each fails with `TableChanged`, and gives nothing, if the
//! table is no longer as it was looked up.

use std::sync::Arc;

use rowhouse_design::DesignExt;
use rowhouse_model::{
    Budget, Bytes, Cell, ErrorKind, KeyRange, Live, ReadStats, ReadView, Result, RowSink, Scan,
    Scanner, Selection, Store, TableName, Terms, check_row,
};
use smallvec::SmallVec;

use super::filter::{behind, is_blind_to_keys, range_behind};
use super::merge::MergedScanner;
use super::{Designed, RawTable, periods};

/// Takes the salt off the row keys of a read.
struct Unsalted<'a> {
    sink: &'a mut dyn RowSink,
    width: usize,
}

impl RowSink for Unsalted<'_> {
    fn cell(&mut self, cell: &Cell<'_>) {
        self.sink.cell(&Cell { row: &cell.row[self.width..], ..*cell });
    }

    fn expiring_cell(&mut self, cell: &Cell<'_>, ttl_ms: u64) {
        self.sink.expiring_cell(&Cell { row: &cell.row[self.width..], ..*cell }, ttl_ms);
    }

    fn end_row(&mut self, row: &[u8]) {
        self.sink.end_row(&row[self.width..]);
    }
}

impl Designed {
    /// One moment of all the design's tables, if the store can keep one.
    pub(super) fn view(&self, store: &Arc<dyn Store>) -> Arc<dyn ReadView> {
        let view = store.view(std::slice::from_ref(self.design.table()));
        view.unwrap_or_else(|| Arc::new(Live(store.clone())))
    }
}

impl RawTable {
    /// Fails if any table that it rests on has changed.
    pub fn check_current(&self, store: &dyn Store) -> Result<()> {
        self.terms().check(|table| store.version(table))
    }

    #[inline]
    fn terms(&self) -> Terms<'_> {
        Terms { expected: &self.expected, ..Terms::default() }
    }

    /// What stands in front of a client's row key.
    #[inline]
    pub(super) fn prefix_of(&self, row: &[u8]) -> &[u8] {
        self.salt.as_ref().map_or(&[], |salt| salt.prefix_of(row))
    }

    /// As [`Store::read_rows`].
    #[inline]
    pub fn read_rows(
        &self,
        store: &Arc<dyn Store>,
        rows: &[&[u8]],
        selection: &Selection,
        sink: &mut dyn RowSink,
    ) -> Result<ReadStats> {
        let name = &self.descriptor.name;
        match rows {
            _ if self.is_direct() => self.read_stored(&**store, name, rows, selection, sink),
            [row] => self.read_row(store, row, selection, sink),
            _ if store.is_remote() && self.stem().is_none() && selection.filter.is_none() => {
                rows.iter().try_for_each(|row| check_row(row))?;
                let stored =
                    Vec::from_iter(rows.iter().map(|row| [self.prefix_of(row), row].concat()));
                let sink = &mut Unsalted { sink, width: self.prefix_of(b"").len() };
                self.read_stored(
                    &**store,
                    name,
                    &Vec::from_iter(stored.iter().map(Vec::as_slice)),
                    selection,
                    sink,
                )
            }
            _ => self.read_many(store, rows, selection, sink),
        }
    }

    #[inline]
    fn read_stored(
        &self,
        store: &dyn Store,
        table: &TableName,
        rows: &[&[u8]],
        selection: &Selection,
        sink: &mut dyn RowSink,
    ) -> Result<ReadStats> {
        match store.is_local() || store.is_front() {
            true => store.read_rows_on(&self.terms(), table, rows, selection, sink),
            false => store.read_rows(table, rows, selection, sink),
        }
    }

    fn read_row(
        &self,
        store: &Arc<dyn Store>,
        row: &[u8],
        selection: &Selection,
        sink: &mut dyn RowSink,
    ) -> Result<ReadStats> {
        check_row(row)?;
        let prefix = self.prefix_of(row);
        let mut stored = SmallVec::<[u8; 64]>::from_slice(prefix);
        stored.extend_from_slice(row);
        let period = self.stem().map(|stem| {
            stem.per()
                .period_in_key(stem.order(), &stored, None)
                .map(|period| stem.table_of(period))
        });
        let table = match &period {
            None => &self.descriptor.name,
            Some(Some(table)) if self.enabled => table,
            Some(_) => return self.read_many(store, &[row], selection, sink),
        };
        let mut translated = None;
        if let Some(filter) = selection.filter.as_ref().filter(|filter| !is_blind_to_keys(filter)) {
            translated = Some(selection.clone().filtered(behind(prefix, row, filter)?));
        }
        let selection = translated.as_ref().unwrap_or(selection);
        let sink = &mut Unsalted { sink, width: prefix.len() };
        match self.read_stored(&**store, table, &[&stored], selection, sink) {
            Err(error) if period.is_some() && error.kind() == ErrorKind::TableNotFound => {
                Ok(ReadStats::default())
            }
            read => read,
        }
    }

    /// Forks of one scan read them all at one moment.
    fn read_many(
        &self,
        store: &Arc<dyn Store>,
        rows: &[&[u8]],
        selection: &Selection,
        sink: &mut dyn RowSink,
    ) -> Result<ReadStats> {
        rows.iter().try_for_each(|row| check_row(row))?;
        let root = self.scan(store, Scan::new(KeyRange::new("a", "a"), selection.clone()))?;
        let mut stats = ReadStats::default();
        for row in rows {
            let mut scanner = root.fork(KeyRange::single(row))?;
            while !scanner.next(Budget::UNLIMITED, sink)?.is_finished() {}
            stats += scanner.stats();
        }
        Ok(stats)
    }

    /// As [`Store::scan`].
    pub fn scan(&self, store: &Arc<dyn Store>, scan: Scan) -> Result<Box<dyn Scanner>> {
        let scanner = match self.is_direct() {
            true => store.scan(&self.descriptor.name, scan),
            false => self.merged(store, scan),
        };
        // A version never comes back, so one that is current now was so when the scan began.
        self.check_current(&**store).and(scanner)
    }

    fn merged(&self, store: &Arc<dyn Store>, scan: Scan) -> Result<Box<dyn Scanner>> {
        self.check_enabled()?;
        let Selection { filter, offset, limit, .. } = &scan.selection;
        let rows_span_tables =
            self.stem().is_some_and(|stem| !stem.per().is_in_row_key(stem.order()));
        let sifts = filter.as_ref().is_some_and(|filter| !is_blind_to_keys(filter))
            || (rows_span_tables && (filter.is_some() || *offset > 0 || limit.is_some()));
        let mut each = scan.clone();
        each.range = KeyRange::all();
        if sifts {
            each.selection.max_versions =
                each.selection.filter.take().map_or(scan.selection.max_versions, |_| u32::MAX);
            each.selection.offset = 0;
            each.selection.limit = None;
        }
        let roots = match self.stem() {
            None => vec![store.scan(&self.descriptor.name, each)?],
            Some(stem) => {
                let view = stem.view(store);
                let mut tables: Vec<_> = periods::existing(&*view, stem)?
                    .into_iter()
                    .map(|it| stem.table_of(it))
                    .collect();
                // It has no rows, but refuses a family that is not there.
                tables.extend(
                    (stem.order == 0 && tables.is_empty())
                        .then(|| stem.design.main().table().clone()),
                );
                tables.iter().map(|table| view.scan(table, each.clone())).collect::<Result<_>>()?
            }
        };
        Ok(Box::new(MergedScanner::new(roots, self.salt.clone(), scan, sifts, store.now() as u64)?))
    }

    /// As [`Store::estimate_rows`].
    pub fn estimate_rows(&self, store: &dyn Store, ranges: &[KeyRange]) -> Result<Option<u64>> {
        let name = &self.descriptor.name;
        match &self.salt {
            _ if self.stem().is_some() => Ok(None),
            Some(salt) => {
                let behind = |prefix: &Bytes| {
                    Vec::from_iter(ranges.iter().map(|it| range_behind(prefix, it)))
                };
                store.estimate_rows(name, &Vec::from_iter(salt.prefixes().iter().flat_map(behind)))
            }
            None => store.estimate_rows(name, ranges),
        }
    }

    /// As [`Store::cut_points`]. One bucket stands for all.
    pub fn cut_points(
        &self,
        store: &dyn Store,
        range: &KeyRange,
        pieces: usize,
    ) -> Result<Vec<Bytes>> {
        if self.stem().is_some() {
            return Ok(Vec::new());
        }
        let prefix = self.salt.as_ref().map_or(&[][..], |salt| &salt.prefixes()[0]);
        let cuts = store.cut_points(&self.descriptor.name, &range_behind(prefix, range), pieces)?;
        Ok(cuts
            .iter()
            .filter(|cut| cut.len() > prefix.len())
            .map(|cut| cut.slice(prefix.len()..))
            .collect())
    }
}

/// Scans all of one stored table by its clients' keys. The selection must have no filter.
pub(crate) fn client_scan(
    view: &dyn ReadView,
    table: &TableName,
    salt: Option<&rowhouse_design::Salt>,
    selection: Selection,
) -> Result<Box<dyn Scanner>> {
    let scan = Scan::new(KeyRange::all(), selection);
    let root = view.scan(table, scan.clone())?;
    match salt {
        Some(salt) => {
            Ok(Box::new(MergedScanner::new(vec![root], Some(salt.clone()), scan, false, 0)?))
        }
        None => Ok(root),
    }
}
