//! Fetches a scan's rows from one region after another.
//!
//! A call that fails is never repeated, since the server may have moved on. The scan is opened again
//! instead, from its [`Position`], on whichever region holds that by then.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use rowhouse_hbase_proto::convert::request::set_range;
use rowhouse_hbase_proto::proto::{ScanRequest, ScanResponse};
use rowhouse_hbase_proto::{cells, proto};
use rowhouse_model::{KeyRange, Progress, ReadStats, Result, TableName};

use super::position::{Piece, Position};
use crate::fault::{Cause, Fault, Try};
use crate::rpc::{Pending, Reply, Service};
use crate::session::Session;
use crate::session::locate::Located;
use crate::session::meta::specifier;

const REPLY_BYTES: u64 = 2 << 20;
/// How long a scan that is dropped waits to learn its id. The server ends it after a minute anyway.
const FAREWELL: Duration = Duration::from_millis(200);

pub(super) struct Fetcher {
    session: Arc<Session>,
    table: TableName,
    message: Arc<proto::Scan>,
    position: Position,
    open: Option<Open>,
    /// The moment that the last region was read at, which keeps a row that was cut consistent.
    read_point: Option<u64>,
    ending: Option<Progress>,
    pub stats: ReadStats,
}

/// The scan of one region.
struct Open {
    region: Arc<Located>,
    /// Known from the first reply on.
    id: Option<u64>,
    calls: u64,
    pending: Option<Try<Pending>>,
}

impl Fetcher {
    pub(super) fn new(
        session: Arc<Session>,
        table: TableName,
        message: Arc<proto::Scan>,
        range: KeyRange,
    ) -> Self {
        Self {
            ending: range.is_empty().then_some(Progress::Finished),
            position: Position::new(range, message.reversed()),
            session,
            table,
            message,
            open: None,
            read_point: None,
            stats: ReadStats::default(),
        }
    }

    /// The same scan of another range.
    pub(super) fn over(&self, range: KeyRange) -> Self {
        Self::new(self.session.clone(), self.table.clone(), self.message.clone(), range)
    }

    /// How the scan ended, once all of it has been fetched.
    pub(super) fn ending(&self) -> Option<Progress> {
        self.ending
    }

    /// Sends the next call, if none is under way. A failure waits for [`fetch`](Self::fetch).
    pub(super) fn prefetch(&mut self, rows: u64) {
        if self.ending.is_none() {
            drop(self.send(rows));
        }
    }

    /// Takes one reply, which may have no rows.
    pub(super) fn fetch(&mut self, rows: u64, out: &mut VecDeque<Piece>) -> Result<()> {
        self.session.retry().run(|| match self.ending {
            Some(_) => Ok(()),
            None => self.try_fetch(rows, out).inspect_err(|fault| self.abandon(fault)),
        })
    }

    fn try_fetch(&mut self, rows: u64, out: &mut VecDeque<Piece>) -> Try<()> {
        let open = self.send(rows)?;
        let reply = open.pending.take().expect("a call has just been sent")?.wait()?;
        let Reply::<ScanResponse> { message, mut cells } = reply;
        let region = open.region.clone();
        open.id = open.id.or(message.scanner_id);
        // This is how a server answers for a scan that it has closed.
        let Some(has_more) = message.more_in_region.or(message.more.filter(|more| !more)) else {
            return Err(Cause::ScannerGone.because(format!("{} ended a scan", region.server)));
        };
        if open.id.is_none() || !message.results.is_empty() {
            return Err(Fault::malformed(&region.server, "a scan has no id, or no cell block"));
        }
        self.read_point = message.read_point.or(self.read_point);
        for (index, &count) in message.cell_counts.iter().enumerate() {
            let result = cells::split(&mut cells, count as usize)
                .map_err(|error| Fault::malformed(&region.server, error))?;
            self.position.take(result, message.partial_flags.get(index) == Some(&true), out);
        }
        self.count(message.metrics.unwrap_or_default());
        if message.more == Some(false) {
            self.position.end_row(out);
            self.open = None;
            self.ending = Some(Progress::FilterFinished);
        } else if !has_more {
            let goes_on = self.position.leave(&region.range, out);
            self.open = None;
            self.ending = (!goes_on).then_some(Progress::Finished);
        }
        Ok(())
    }

    fn send(&mut self, rows: u64) -> Try<&mut Open> {
        let open = match &mut self.open {
            Some(open) => open,
            none => {
                let region = self.session.locate(&self.table, self.position.spot())?;
                none.insert(Open { region, id: None, calls: 0, pending: None })
            }
        };
        if open.pending.is_some() {
            return Ok(open);
        }
        let mut request = ScanRequest {
            scanner_id: open.id,
            max_results: Some(rows.min(i32::MAX as u64) as u32),
            takes_partials: Some(true),
            takes_heartbeats: Some(true),
            wants_metrics: Some(true),
            ..ScanRequest::default()
        };
        if open.id.is_some() {
            request.call_number = Some(open.calls);
            open.calls += 1;
        } else {
            let mut scan = proto::Scan::clone(&self.message);
            set_range(&mut scan, &self.position.left);
            scan.max_result_bytes = Some(REPLY_BYTES);
            scan.read_point = self.read_point.filter(|_| self.position.is_in_row());
            request.region = Some(specifier(&open.region.name));
            request.scan = Some(scan);
        }
        let to = (&open.region.server, Service::Client);
        open.pending = Some(self.session.pool.send(to, "Scan", &request, &[]));
        Ok(open)
    }

    fn abandon(&mut self, fault: &Fault) {
        let Some(open) = self.open.take() else { return };
        self.session.invalidate(&self.table, &open.region, fault);
        if fault.cause != Cause::ScannerGone {
            self.close(open);
        }
        self.position.settle();
        self.ending = self.position.left.is_empty().then_some(Progress::Finished);
    }

    fn close(&self, Open { region, mut id, pending, .. }: Open) {
        let reply = pending.and_then(|sent| sent.ok()?.wait_briefly::<ScanResponse>(FAREWELL));
        if let Some(reply) = reply {
            id = id.or(reply.scanner_id).filter(|_| reply.more_in_region());
        }
        if id.is_some() {
            let request = ScanRequest { scanner_id: id, close: Some(true), ..Default::default() };
            self.session.pool.notify(&region.server, "Scan", &request);
        }
    }

    fn count(&mut self, proto::Metrics { metrics }: proto::Metrics) {
        for proto::Metric { name, value } in metrics {
            let counter = match &*name {
                "ROWS_SCANNED" => &mut self.stats.rows_scanned,
                "ROWS_FILTERED" => &mut self.stats.rows_filtered,
                _ => continue,
            };
            *counter = counter.saturating_add_signed(value);
        }
    }
}

impl Drop for Fetcher {
    fn drop(&mut self) {
        if let Some(open) = self.open.take() {
            self.close(open);
        }
    }
}
