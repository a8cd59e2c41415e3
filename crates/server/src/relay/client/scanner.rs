//! A scan that the server runs.

use std::sync::Arc;

use rowhouse_model::{Budget, Bytes, KeyRange, Progress, ReadStats, Result, RowSink, Scanner};

use super::{Link, deliver};
use crate::relay::protocol::Request;

/// A larger budget is spent in several calls.
const BYTES_A_CALL: u64 = 2 << 20;

struct RemoteScanner {
    link: Arc<Link>,
    id: u64,
    stats: ReadStats,
}

pub(super) fn open(link: &Arc<Link>, request: Request) -> Result<Box<dyn Scanner>> {
    let id = link.call(request)?;
    Ok(Box::new(RemoteScanner { id, link: link.clone(), stats: ReadStats::default() }))
}

impl rowhouse_model::ScannerBackend for RemoteScanner {}

impl Scanner for RemoteScanner {
    fn next(&mut self, mut budget: Budget, sink: &mut dyn RowSink) -> Result<Progress> {
        loop {
            let mut share = budget;
            let before = budget.bytes;
            share.bytes = budget.bytes.min(BYTES_A_CALL);
            let (progress, stats, cells): (Progress, _, Bytes) =
                self.link.call(Request::Next(self.id, share))?;
            self.stats = stats;
            deliver(&cells, &mut budget, sink)?;
            let only_share_is_spent = before - budget.bytes >= share.bytes
                && budget.rows.min(budget.cells).min(budget.bytes) > 0;
            if progress.is_finished() || !only_share_is_spent {
                return Ok(progress);
            }
        }
    }

    fn fork(&self, range: KeyRange) -> Result<Box<dyn Scanner>> {
        open(&self.link, Request::Fork(self.id, range))
    }

    fn stats(&self) -> ReadStats {
        self.stats
    }
}

impl Drop for RemoteScanner {
    fn drop(&mut self) {
        // If the server has gone, so has the scan.
        drop(self.link.call::<bool>(Request::Close(self.id)));
    }
}
