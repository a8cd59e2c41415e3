//! Loads: streams of puts, with a few requests under way while the next is filled.
//!
//! Nothing waits for the commit. Tables change at once, and each row shows as soon as it is written.

use std::collections::VecDeque;
use std::ops::Range;

use rowhouse_hbase_proto::cells;
use rowhouse_hbase_proto::convert::request::stamped_cells;
use rowhouse_model::{
    Admin, Bytes, Cell, CellKind, Load, LoadCell, LoadStream, Result, TableDescriptor, TableName,
    check_next_row, check_row,
};

use crate::Cluster;
use crate::multi::{Multi, Task, Work};
use crate::session::Session;
use crate::write::{BYTES_A_REQUEST, ROWS_A_REQUEST};

const REQUESTS_UNDER_WAY: usize = 3;
/// A row is written in one atomic step unless it is larger than this.
const LARGEST_STEP_BYTES: usize = 64 << 20;

pub(crate) struct ClusterLoad<'a>(pub &'a Cluster);

impl rowhouse_model::LoadBackend for ClusterLoad<'_> {
    fn commit_on(self: Box<Self>, _: &rowhouse_model::Terms<'_>) -> Result<()> {
        Ok(())
    }
}

impl Load for ClusterLoad<'_> {
    fn create_table(&self, descriptor: &TableDescriptor, splits: &[Bytes]) -> Result<()> {
        self.0.create_table(descriptor, splits)
    }

    fn alter_table(&self, descriptor: &TableDescriptor) -> Result<()> {
        self.0.alter_table(descriptor)
    }

    fn drop_table(&self, table: &TableName) -> Result<()> {
        if self.0.table(table)?.enabled {
            self.0.disable_table(table)?;
        }
        self.0.drop_table(table)
    }

    fn stream(&self, table: &TableName) -> Result<Box<dyn LoadStream + '_>> {
        let (row, block, runs, under_way) = Default::default();
        let session = &*self.0.session;
        let table = table.clone();
        Ok(Box::new(Stream { session, table, row, row_start: 0, block, runs, under_way }))
    }
}

struct Stream<'a> {
    session: &'a Session,
    table: TableName,
    row: Bytes,
    /// Where the row's cells start in the block.
    row_start: usize,
    block: Vec<u8>,
    runs: Vec<Run>,
    under_way: VecDeque<Multi<'a>>,
}

/// Cells of one row and one TTL, which one put can hold.
struct Run {
    row: Bytes,
    ttl_ms: Option<u64>,
    count: i32,
    bytes: Range<usize>,
}

impl Stream<'_> {
    fn send(&mut self) -> Result<()> {
        let capacity = self.block.len().min(2 * BYTES_A_REQUEST);
        let block = Bytes::from(std::mem::replace(&mut self.block, Vec::with_capacity(capacity)));
        let task = |runs: &[Run]| {
            let mutations =
                runs.iter().map(|run| stamped_cells(run.row.clone(), run.count, run.ttl_ms));
            let cells = block.slice(runs[0].bytes.start..runs[runs.len() - 1].bytes.end);
            let mutations = mutations.collect();
            let work = Work::Write { mutations, cells, condition: None, is_repeatable: true };
            Task { row: runs[0].row.clone(), work }
        };
        let tasks = self.runs.chunk_by(|a, b| a.row == b.row).map(task).collect();
        self.runs.clear();
        self.row_start = 0;
        if self.under_way.len() == REQUESTS_UNDER_WAY {
            self.under_way.pop_front().map(Multi::finish).transpose()?;
        }
        self.under_way.push_back(Multi::start(self.session, &self.table, tasks));
        Ok(())
    }
}

impl rowhouse_model::Sealed for Stream<'_> {}

impl LoadStream for Stream<'_> {
    fn row(&mut self, key: &[u8]) -> Result<()> {
        check_next_row(&self.row, key)?;
        if self.block.len() >= BYTES_A_REQUEST || self.runs.len() >= ROWS_A_REQUEST {
            self.send()?;
        }
        self.row = Bytes::copy_from_slice(key);
        self.row_start = self.block.len();
        Ok(())
    }

    fn cell(&mut self, cell: &LoadCell<'_>) -> Result<()> {
        check_row(&self.row)?;
        if self.block.len() - self.row_start > LARGEST_STEP_BYTES {
            self.send()?;
        }
        let &LoadCell { family, qualifier, timestamp, kind, ttl_ms, value } = cell;
        let start = self.block.len();
        // A tombstone that expired would show what it hid.
        let ttl_ms = ttl_ms.filter(|_| kind == CellKind::Put);
        let cell = Cell { row: &self.row, family, qualifier, timestamp, kind, value };
        cells::encode(&cell, &mut self.block);
        let end = self.block.len();
        match self.runs.last_mut() {
            Some(run) if start > self.row_start && run.ttl_ms == ttl_ms => {
                run.count += 1;
                run.bytes.end = end;
            }
            _ => self.runs.push(Run { row: self.row.clone(), ttl_ms, count: 1, bytes: start..end }),
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.send()?;
        self.under_way.into_iter().try_for_each(|multi| multi.finish().map(drop))
    }
}
