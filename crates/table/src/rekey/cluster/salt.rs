//! A new salt for a table with no design, whose twin is its successor.

use rowhouse_model::{Bytes, Load};

use super::super::salt::Resalting;
use super::{Change, Pair, RekeyOptions, Successors};
use crate::cluster::RowLog;
use crate::cluster::swap::{self, Swap};
use crate::{Result, Watch, WriteLock};

impl Resalting<'_> {
    /// Returns how many rows it has copied.
    pub(in super::super) fn run_on_cluster(
        &self,
        lock: &WriteLock<'_>,
        options: &RekeyOptions,
        watch: Watch<'_>,
    ) -> Result<u64> {
        let (catalog, name) = (self.catalog, self.table);
        let table = catalog.start_row_log(name)?;
        let run = || {
            // Their writes take no claims, so they learn of the log only with time.
            std::thread::sleep(RowLog::NOTICE + RowLog::NOTICE / 8);
            let load = Swap::adding_to(&**catalog.store(), name, 0)?;
            let rows = self.fill(catalog.view(), &load, watch)?;
            load.alter_table(&self.successor(table.clone())?)?;
            let pairs = vec![Pair::of(catalog, name, &swap::staged(name))?];
            Change { catalog, table, pairs, lock, watch }
                .finish(&mut Salted, options, rows)
                .map(|()| rows)
        };
        catalog.end_row_log(name, lock, run())
    }
}

struct Salted;

impl Successors for Salted {
    fn follow(&mut self, pair: &Pair<'_>, rows: &[Bytes]) -> Result<()> {
        pair.mirror(rows, pair.names()[1])
    }

    fn complete(&mut self) -> Result<()> {
        Ok(())
    }
}
