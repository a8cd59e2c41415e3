//! `Scan`: one call opens, continues, renews or closes a scan of one region.
//!
//! Two flags steer the client. `more_in_region` false sends it on to the next region, and `more`
//! false ends the whole scan. A reply with no rows that is no heartbeat also reads as the region's
//! end, so one is never sent otherwise.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rowhouse_hbase_proto::exception::{ACCESS_DENIED, OUT_OF_ORDER, UNKNOWN_SCANNER};
use rowhouse_hbase_proto::proto::{ScanRequest, ScanResponse};
use rowhouse_hbase_proto::{Exception, Message, Result, convert, proto};
use rowhouse_model::{Budget, Bytes, Progress, ReadStats, Scan, Scanner, Store};
use rowhouse_service::{Lease, ScannerError};

use super::in_region;
use super::results::{COPIES, Results};
use crate::node::layout::ServedRegion;
use crate::rpc::{Call, busy};

/// For a scan that names no size, and the most that one may name.
const DEFAULT_REPLY_BYTES: u64 = 2 << 20;
const MAX_REPLY_BYTES: u64 = 100 << 20;
/// The clock is looked at after this many rows and cells.
const STEPS_A_SLICE: u64 = 20_000;
const SHORT_SCAN_ROWS: u32 = 500;
/// A scan that looked short and takes longer sends a heartbeat. Its next call goes to the pool.
const SHORT_SCAN_TIME: Duration = Duration::from_millis(10);
const SMALL_REPLY_BYTES: u64 = 16 << 10;

/// A reply may end so far past its size without asking for memory, since a refusal ends its scanner.
const SLACK_BYTES: u64 = 256 << 10;

const LEASE: Duration = Lease::Short.term();

struct OpenScan {
    scanner: Box<dyn Scanner>,
    region: Arc<ServedRegion>,
    /// As the client asked for it.
    scan: proto::Scan,
    next_call: u64,
    reported: ReadStats,
}

impl rowhouse_service::OpenScan for OpenScan {}

/// Whether the call can only close a scan or read a few rows.
pub(crate) fn is_short_scan(message: &Bytes) -> bool {
    let Ok(request) = ScanRequest::decode(message.clone()) else { return true };
    max_results(&request) == 0 || request.scan.as_ref().is_some_and(|scan| is_short(&request, scan))
}

/// Whether the call leaves every open scan as it is.
pub(crate) fn is_new_scan(message: &Bytes) -> bool {
    ScanRequest::decode(message.clone()).is_ok_and(|request| {
        request.scanner_id.is_none() && request.scan.is_some_and(|scan| scan.read_point() == 0)
    })
}

fn is_short(request: &ScanRequest, scan: &proto::Scan) -> bool {
    let rows =
        max_results(request).min(request.max_rows.filter(|&rows| rows > 0).unwrap_or(u32::MAX));
    rows <= SHORT_SCAN_ROWS
        && scan.filter.as_ref().is_none_or(|filter| filter.name.ends_with(b".PageFilter"))
}

fn max_results(request: &ScanRequest) -> u32 {
    request.max_results.unwrap_or((!request.close()).into())
}

pub(super) fn scan(call: &mut Call<'_>, mut request: ScanRequest) -> Result<ScanResponse> {
    let scanners = &call.node.service.scanners;
    let Some(id) = request.scanner_id else {
        let mut open = open(call, &mut request)?;
        let max_bytes = reserve(call, &request, &open)?;
        let (response, is_over) = advance(call, &request, &mut open, max_bytes)?;
        let id = if is_over {
            scanners.finish(None, open.next_call)
        } else {
            let kept =
                scanners.keep(open, Lease::Short, call.node.user(), call.permit.request_bytes());
            kept.map_err(busy)?
        };
        let lease_ms = Some(LEASE.as_millis() as u32);
        let id = Some(id);
        return Ok(ScanResponse { scanner_id: id, lease_ms, read_point: id, ..response });
    };
    let open = match scanners.find::<OpenScan>(id, call.node.user()) {
        Ok(open) => open,
        // A call after the last reply gets an empty one.
        Err(ScannerError::Finished(next_call)) => {
            return check_order(&request, next_call).map(|()| ScanResponse::default());
        }
        Err(ScannerError::Denied(why)) => return Err(ACCESS_DENIED.because(why)),
        Err(ScannerError::Unknown) => {
            return Err(UNKNOWN_SCANNER.because(format!(
                "Unknown scanner '{id}': it was not called for {LEASE:?}, or the server was restarted"
            )));
        }
    };
    let mut open = open.lock();
    if max_results(&request) > 0 || !request.close() {
        // The scan is left open, so that the client's next one can go on from the same moment.
        call.layout().online(&open.region.name)?;
    }
    check_order(&request, open.next_call)?;
    let max_bytes = reserve(call, &request, &open)?;
    let (response, is_over) =
        advance(call, &request, &mut open, max_bytes).inspect_err(|_| scanners.close(id))?;
    if is_over {
        scanners.finish(Some(id), open.next_call);
    }
    Ok(ScanResponse { scanner_id: Some(id), ..response })
}

/// A call out of turn is the retry of one whose reply was lost, and its rows with it.
fn check_order(request: &ScanRequest, expected: u64) -> Result<()> {
    match request.call_number {
        Some(number) if number != expected => {
            Err(OUT_OF_ORDER.because(format!("Expected nextCallSeq: {expected}, and got {number}")))
        }
        _ => Ok(()),
    }
}

fn open(call: &Call<'_>, request: &mut ScanRequest) -> Result<OpenScan> {
    let node = call.node;
    let (Some(region), Some(scan)) = (&request.region, request.scan.take()) else {
        return Err(Exception::invalid("a scan call needs a scanner id, or a region and a scan"));
    };
    let layout = call.layout_to_read(&region.name);
    let region = layout.online(&region.name)?.clone();
    let selection = convert::scan_selection(&scan)?;
    if scan.batch() > 0 {
        convert::check_batch(&selection)?;
    }
    let table = region.table.name();
    let bounds = convert::scan_bounds(&scan);
    let scanner = if region.table.is_system {
        layout.system_tables(node)?.scan(table, bounds, scan.reversed(), selection)?
    } else {
        let rows = Scan::new(bounds.into_range().intersect(&region.range), selection)
            .reversed(scan.reversed());
        resume(call, &scan, table, &rows)
            .unwrap_or_else(|| call.store().scan(table, rows))
            .map_err(in_region)?
    };
    Ok(OpenScan { scanner, region, scan, next_call: 0, reported: Default::default() })
}

/// When a region has split or merged under a scan, the client opens another and hands back the read
/// point that it was given. That is the first scan's id, and the new one sees the same moment.
fn resume(
    call @ Call { node, .. }: &Call<'_>,
    scan: &proto::Scan,
    table: &rowhouse_model::TableName,
    rows: &Scan,
) -> Option<rowhouse_model::Result<Box<dyn Scanner>>> {
    let id = scan.read_point.filter(|&id| id > 0)?;
    let earlier = node.service.scanners.find::<OpenScan>(id, node.user()).ok()?;
    let earlier = earlier.try_lock()?;
    let is_same = earlier.region.table.name() == table
        && earlier.scan.reversed() == rows.reversed
        && convert::scan_selection(&earlier.scan).as_ref() == Ok(&rows.selection);
    (is_same && call.layout().online(&earlier.region.name).is_err()).then(|| {
        node.service.scanners.close(id);
        earlier.scanner.fork(rows.range.clone())
    })
}

/// The size at which the reply is full. It is smaller on a busy server, which costs only more calls.
fn reserve(call: &mut Call<'_>, request: &ScanRequest, open: &OpenScan) -> Result<u64> {
    let wanted = match open.scan.max_result_bytes() {
        _ if max_results(request) == 0 => return Ok(0),
        0 => DEFAULT_REPLY_BYTES,
        named => named.min(MAX_REPLY_BYTES),
    };
    Ok(call.permit.reserve_reply((COPIES * wanted) as usize).map_err(busy)? as u64 / COPIES)
}

/// Returns the reply, and whether the scan is over.
fn advance(
    call: &mut Call<'_>,
    request: &ScanRequest,
    open: &mut OpenScan,
    max_bytes: u64,
) -> Result<(ScanResponse, bool)> {
    open.next_call += u64::from(request.call_number.is_some());
    if request.renew() {
        return Ok((ScanResponse::default(), false));
    }
    let patience = match request.scanner_id.is_none() && !request.close() {
        true if would_outrun_client(&open.scan) => Duration::ZERO,
        true if is_short(request, &open.scan) => SHORT_SCAN_TIME,
        _ => call.timeout.map_or(LEASE, |timeout| timeout.min(LEASE)) / 2,
    };
    let deadline =
        (request.takes_heartbeats() && request.takes_partials()).then(|| Instant::now() + patience);
    let mut results = Results::new(call.peer.takes_blocks.then_some(call.cells_out))
        .with_tags(call.peer.takes_tags)
        .drawing_on(&mut call.permit, max_bytes + SLACK_BYTES);
    let (progress, timed_out) = fill(request, open, max_bytes, deadline, &mut results)?;

    let reached_limit = request.max_rows() > 0 && results.whole_rows >= request.max_rows().into();
    let more =
        !(reached_limit || (progress == Progress::FilterFinished && results.pieces.is_empty()));
    let mut response = ScanResponse {
        more: Some(more),
        more_in_region: Some(!progress.is_finished()),
        ..Default::default()
    };
    if timed_out {
        response.heartbeat = Some(true);
        let row = open.scanner.next_row().filter(|_| open.scan.wants_cursor());
        response.cursor = row.map(|row| proto::Cursor { row: Bytes::copy_from_slice(row) });
    }
    if call.peer.takes_blocks {
        let pieces = results.pieces.iter();
        (response.cell_counts, response.partial_flags) =
            pieces.map(|piece| (piece.count_in_block() as u32, piece.partial())).unzip();
    } else {
        response.results = results.pieces;
    }
    response.metrics = request.wants_metrics().then(|| metrics(open));
    Ok((response, !more || progress.is_finished() || request.close()))
}

/// Java's asynchronous scanner hangs if the reply that opens a region fills its cache and comes
/// before it has begun to wait. Small replies are that quick here, so a heartbeat goes first.
fn would_outrun_client(scan: &proto::Scan) -> bool {
    !scan.wants_cursor() && (1..=SMALL_REPLY_BYTES).contains(&scan.max_result_bytes())
}

/// Reads until the reply is full, and says whether it was the time that ran out.
fn fill(
    request: &ScanRequest,
    open: &mut OpenScan,
    max_bytes: u64,
    deadline: Option<Instant>,
    results: &mut Results<'_>,
) -> Result<(Progress, bool)> {
    let positive = |limit: u64| (limit > 0).then_some(limit);
    let batch = positive(open.scan.batch().into());
    let max_rows = positive(request.max_rows().into()).unwrap_or(u64::MAX);
    let mut progress = Progress::Paused;
    let mut timed_out = false;
    while !progress.is_finished() {
        let rows = (u64::from(max_results(request)) - results.pieces.len() as u64)
            .min(max_rows - results.whole_rows);
        let may_stop = results.cells_in_piece == 0 || request.takes_partials();
        timed_out = deadline.is_some_and(|deadline| Instant::now() >= deadline);
        if rows == 0 || (may_stop && results.weight >= max_bytes) || timed_out {
            break;
        }
        let mut budget = Budget::rows(if batch.is_some() { 1 } else { rows });
        budget.steps = STEPS_A_SLICE;
        budget.split_rows = request.takes_partials() || batch.is_some();
        budget.cells = batch.map_or(u64::MAX, |batch| batch - results.cells_in_piece);
        if request.takes_partials() || batch.is_none() {
            budget.bytes = max_bytes - results.weight;
        }
        progress = open.scanner.next(budget, results).map_err(in_region)?;
        results.check_size()?;
        if batch == Some(results.cells_in_piece) {
            results.end_piece(true);
        }
    }
    results.end_piece(true);
    Ok((progress, timed_out))
}

/// What this call has added.
fn metrics(open: &mut OpenScan) -> proto::Metrics {
    let stats = open.scanner.stats();
    let before = std::mem::replace(&mut open.reported, stats);
    let metrics = [
        ("ROWS_SCANNED", stats.rows_scanned - before.rows_scanned),
        ("ROWS_FILTERED", stats.rows_filtered - before.rows_filtered),
    ];
    let metric =
        |(name, value): (&str, u64)| proto::Metric { name: name.into(), value: value as i64 };
    proto::Metrics { metrics: metrics.map(metric).into() }
}
