//! Rowhouse's engine, with a family as it comes.

use std::path::Path;

use rowhouse_engine::Engine;
use rowhouse_engine::Options;
use rowhouse_engine::SyncMode;
use rowhouse_model::Admin;
use rowhouse_model::Budget;
use rowhouse_model::Bytes;
use rowhouse_model::Cell;
use rowhouse_model::FamilyDescriptor;
use rowhouse_model::KeyRange;
use rowhouse_model::Mutation;
use rowhouse_model::RowSink;
use rowhouse_model::Scan;
use rowhouse_model::Selection;
use rowhouse_model::Store;
use rowhouse_model::TableDescriptor;
use rowhouse_model::TableName;

use crate::Peer;
use crate::Result;
use crate::Sizes;
use crate::rows::COLUMNS;
use crate::rows::Digest;
use crate::rows::Key;
use crate::rows::Values;

struct Rowhouse {
    engine: Engine,
    table: TableName,
}

pub fn open(folder: &Path, Sizes { cache_bytes, .. }: Sizes) -> Result<Box<dyn Peer>> {
    let options = Options::default().with_sync(SyncMode::Os).with_memory(2 * cache_bytes as u64);
    let engine = Engine::open(folder, options)?;
    let table = TableDescriptor::new("rows".parse()?).with_family(FamilyDescriptor::new("d"));
    engine.create_table(&table, &[])?;
    Ok(Box::new(Rowhouse { engine, table: table.name }))
}

impl Peer for Rowhouse {
    fn put(&self, key: &Key, values: Values) -> Result {
        let mut row = Mutation::new(key.to_vec());
        row.changes.reserve(COLUMNS.len());
        let cells = COLUMNS.into_iter().zip(values);
        let row = cells.fold(row, |row, (column, value)| {
            let [family, column, value] = [b"d", column, value].map(Bytes::from_static);
            row.put(family, column, value)
        });
        self.engine.mutate(&self.table, row)?;
        Ok(())
    }

    fn settle(&self) -> Result {
        self.engine.flush(&self.table, None)?;
        Ok(self.engine.run_upkeep()?)
    }

    fn get(&self, key: &Key, digest: &mut Digest) -> Result {
        self.engine.read_rows(&self.table, &[key], &Selection::all(), digest)?;
        Ok(())
    }

    fn scan(&self, from: &Key, rows: usize, digest: &mut Digest) -> Result {
        let range = KeyRange::new(from.to_vec(), Bytes::new());
        let mut scanner = self.engine.scan(&self.table, Scan::new(range, Selection::all()))?;
        scanner.next(Budget::rows(rows as u64), digest)?;
        Ok(())
    }
}

impl RowSink for Digest {
    fn cell(&mut self, cell: &Cell<'_>) {
        self.add(cell.row, cell.qualifier, cell.value);
    }

    fn end_row(&mut self, _row: &[u8]) {}
}
