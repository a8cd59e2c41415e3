//! The moments that open scanners see. Flushes and compactions keep what those need, so a scanner
//! pins no memtable and no file.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use rowhouse_model::TableName;

use super::View;
use crate::database::Database;

/// How many scanners of each table have each view.
#[derive(Default)]
pub(crate) struct ReadPoints(Mutex<BTreeMap<(TableName, View), usize>>);

impl Database {
    /// Keeps a view of `table` readable until it is released: the present, or one that is held.
    pub(super) fn hold_view(&self, table: &TableName, view: Option<View>) -> View {
        let mut held = self.read_points.0.lock();
        let view =
            view.unwrap_or_else(|| View { read_point: self.pipeline.visible(), now: self.now() });
        *held.entry((table.clone(), view)).or_default() += 1;
        view
    }

    pub(super) fn release_view(&self, table: &TableName, view: View) {
        let (mut held, key) = (self.read_points.0.lock(), (table.clone(), view));
        match held.get_mut(&key) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(held.remove(&key)),
        }
    }

    /// The earliest moment that any reader of `table` sees, now or later.
    pub(crate) fn horizon(&self, table: &TableName) -> View {
        let held = self.read_points.0.lock();
        let first = held.range((table.clone(), View { read_point: 0, now: 0 })..).next();
        match first {
            Some(((name, view), _)) if name == table => *view,
            _ => View { read_point: self.pipeline.visible(), now: self.now() },
        }
    }
}
