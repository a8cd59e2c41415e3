//! The tables of periods, and which of them holds a client's row.

use std::sync::Arc;

use rowhouse_design::{Design, DesignExpiry, DesignExt, Presplit, TablePer};
use rowhouse_model::{
    Batch, Cell, CellKind, Change, Error, ErrorKind, Escaped, Filter, Op, ReadView, Result,
    Selection, Store, TableName, Terms,
};

use super::filter::column_prefix;
use super::{Designed, design_of, find, split_points};
use crate::descriptor::{new_descriptor, owner};

pub(crate) fn table_name(design: &Design, order: usize, period: Option<i64>) -> TableName {
    let order = &design.orders()[order];
    match design.table_per().zip(period) {
        Some((per, period)) => per.table(order, period),
        None => order.table().clone(),
    }
}

/// The key order that a table of this name holds, and its period unless it stands for all.
pub(crate) fn place_in(design: &Design, table: &TableName) -> Option<(usize, Option<i64>)> {
    design.orders().iter().enumerate().find_map(|(at, order)| match order.table() == table {
        true => Some((at, None)),
        false => Some((at, Some(design.table_per()?.period_of_table(order, table)?))),
    })
}

/// The design with periods that a table of this name would belong to, and its place there.
pub(crate) fn claimant(
    store: &dyn Store,
    table: &TableName,
) -> Result<Option<(Design, usize, Option<i64>)>> {
    let name = table.as_str();
    let cuts = (0..name.len()).filter(|&at| name.as_bytes()[at..].starts_with(b"__"));
    for stem in cuts.filter_map(|at| TableName::new(&name[..at]).ok()) {
        if let Some(info) = find(store, &stem)?
            && let Some(design) = design_of(&info.descriptor)?
            && design.table_per().is_some()
            && let Some((order, period)) = place_in(&design, table)
        {
            return Ok(Some((design, order, period)));
        }
    }
    Ok(None)
}

/// The periods of which a key order has a table, oldest first.
pub(super) fn existing(view: &dyn ReadView, designed: &Designed) -> Result<Vec<i64>> {
    let mut tables = view.descriptors()?;
    tables.retain(|table| owner(table).as_ref() == Some(designed.design.table()));
    let period = |name| designed.per().period_of_table(designed.order(), name);
    Ok(tables.iter().filter_map(|table| period(&table.name)).collect())
}

/// Makes the tables that a period lacks, if it lacks that of the design's own key. Where the design gives
/// no split points, they take those of the latest period. The table's lock must be held.
pub(crate) fn create(
    store: &dyn Store,
    design: &Design,
    period: i64,
    terms: &Terms<'_>,
) -> Result<()> {
    if find(store, &table_name(design, 0, Some(period)))?.is_some() {
        return Ok(());
    }
    let tables = store.tables()?;
    let load = store.load()?;
    // On a cluster each shows at once, and whoever finds the period's own table must find its copies.
    for (at, order) in design.orders().iter().enumerate().rev() {
        let name = table_name(design, at, Some(period));
        let is_sibling =
            |table: &&TableName| matches!(place_in(design, table), Some((of, Some(_))) if of == at);
        let latest = tables.iter().map(|table| &table.descriptor.name).rfind(is_sibling);
        let splits = match (order.presplit(), latest) {
            (Presplit::At(points), _) => points.clone(),
            (_, Some(latest)) => split_points(store, latest)?,
            _ => Vec::new(),
        };
        let descriptor = new_descriptor(design, order, &name, store.preferred_compression());
        match load.create_table(&descriptor, &splits) {
            Err(error) if error.kind() == ErrorKind::TableExists && store.is_front() => {
                store.refresh()?
            }
            created => created?,
        }
    }
    load.commit_on(terms)
}

impl Designed {
    pub(super) fn per(&self) -> &TablePer {
        self.design.table_per().expect("only a table with periods is routed")
    }

    pub(super) fn table_of(&self, period: i64) -> TableName {
        self.per().table(self.order(), period)
    }

    /// Whether every record that a period could have has expired.
    pub(super) fn is_over(&self, period: i64, now: i64) -> bool {
        let by_period = self.design.time_field().is_some_and(|it| it.index() == self.per().field());
        let ttl_ms = self.design.ttl_ms().filter(|_| by_period);
        ttl_ms.is_some_and(|ttl| self.per().last_time(period).saturating_add(ttl) <= now)
    }

    /// The periods of a stored row, or of its record with this qualifier: the one that the key tells,
    /// or else those whose tables have it or get it from `earlier`.
    pub(super) fn periods_of(
        &self,
        store: &Arc<dyn Store>,
        row: &[u8],
        qualifier: Option<&[u8]>,
        earlier: &Batch,
    ) -> Result<Vec<i64>> {
        if let Some(period) = self.per().period_in_key(self.order(), row, qualifier) {
            return Ok(vec![period]);
        }
        let column =
            qualifier.and_then(|it| self.order().split_qualifier(it)).unwrap_or_default().0;
        let selection = Selection::all()
            .filtered(Filter::All(vec![column_prefix(column), Filter::FirstKeyOnly]));
        // The same client's last write may not be visible yet.
        store.wait_for_all()?;
        let view = self.view(store);
        let mut periods = Vec::new();
        for period in existing(&*view, self)? {
            let mut found = Vec::new();
            view.read_rows(&self.table_of(period), &[row], &selection, &mut found)?;
            periods.extend(found.pop().map(|_| period));
        }
        for (table, mutation) in earlier.mutations.iter().filter(|(_, it)| it.row == row) {
            let is_its = mutation.changes.iter().any(|change| change.qualifier.starts_with(column));
            let period = self.per().period_of_table(self.order(), table);
            periods.extend(period.filter(|period| is_its && !periods.contains(period)));
        }
        Ok(periods)
    }

    /// The period of the new record that `changes` put.
    pub(super) fn period_of_values(
        &self,
        row: &[u8],
        column: &[u8],
        changes: &[Change],
    ) -> Result<Option<i64>> {
        let cell = |Change { family, qualifier, op, .. }: &'_ Change| match op {
            Op::Put(value) => Some((
                family.clone(),
                qualifier.slice_ref(qualifier.strip_prefix(column)?),
                value.clone(),
            )),
            _ => None,
        };
        let mut values: Vec<_> = changes.iter().filter_map(cell).collect();
        values.sort();
        let cells = values.iter().map(|(family, qualifier, value)| Cell {
            row,
            family,
            qualifier,
            timestamp: 0,
            kind: CellKind::Put,
            value,
        });
        let mut decoder = self.decoder.clone();
        let found = decoder.record(row, column, cells).map_err(|error| {
            let table = self.design.table();
            Error::invalid(format!(
                "no period of {table} can take the row {}: {}",
                Escaped(row),
                error.reason()
            ))
        })?;
        Ok(self.per().period_of(found.record))
    }
}
