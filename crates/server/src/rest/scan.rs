//! Scans: in one request, or through a scanner that stays open.

use rowhouse_hbase_proto::Exception;
use rowhouse_hbase_proto::exception::{SCANNER_RESET, TABLE_NOT_ENABLED};
use rowhouse_hbase_proto::proto::rest;
use rowhouse_model::{Bytes, KeyRange, Scan, ScanExt, TableName};

use super::cell_set::{CellSet, FORMATS, RAW_FIRST};
use super::media::Format;
use super::read::filter_parameter;
use super::row_path::selection;
use super::tree::Tree;
use super::{Answer, Exchange, Refusal, Result, cell_set, filter};
use crate::gateway::arguments::limit;
use crate::gateway::cursor::{Cursor, OpenScan};
use crate::gateway::fault::Fault;
use crate::http::Response;

pub(super) fn at_once(exchange: &Exchange<'_>, table: &TableName, prefix: Vec<u8>) -> Answer {
    #[rustfmt::skip]
    exchange.takes(&[
        "startrow", "endrow", "column", "starttime", "endtime", "maxversions", "batchsize", "limit",
        "reversed", "filter", "filter_b64", "e",
    ])?;
    let media = exchange.choose(&FORMATS)?;
    let columns = exchange.all("column").map(|column| exchange.key(column.trim_ascii().to_vec()));
    let columns = columns.collect::<Result<Vec<_>>>()?.into_iter();
    let times = [exchange.parameter("starttime")?, exchange.parameter("endtime")?];
    let mut selection = selection(columns, times, exchange.parameter("maxversions")?.unwrap_or(1))?;
    selection.filter = filter_parameter(exchange)?;
    let key = |name| exchange.key(exchange.request.parameter(name).unwrap_or_default());
    let reversed = exchange.parameter("reversed")? == Some(true);
    let mut scan = Scan::between(key("startrow")?, key("endrow")?, reversed, selection);
    scan.range = scan.range.intersect(&KeyRange::prefix(&exchange.key(prefix)?));
    // As in HBase, the limit counts the pieces that `batchsize` cuts.
    let mut pieces = 0..exchange.parameter::<i64>("limit")?.unwrap_or(i64::MAX);
    let batch = limit(exchange.parameter("batchsize")?);
    exchange.context.before_scanning()?;
    let mut cursor = Cursor::open(exchange.context.node, table, scan, pieces.end as usize, batch);
    CellSet::new(media, true).reply(None, move |set| match pieces.next() {
        Some(_) => cursor.next(usize::MAX)?.map_or(Ok(false), |row| set.add(row).map(|()| true)),
        None => Ok(false),
    })
}

fn translate(scanner: &mut Tree) -> Result<rest::Scanner> {
    // These two only tune HBase's gateway and cache.
    let _: (Option<i32>, Option<bool>) =
        (scanner.parsed("caching")?, scanner.parsed("cacheBlocks")?);
    let labels = [scanner.texts("labels")?, scanner.texts("label")?].concat();
    Ok(rest::Scanner {
        start: scanner.bytes("startRow")?,
        stop: scanner.bytes("endRow")?,
        columns: scanner.all_bytes("column")?,
        batch: scanner.parsed("batch")?,
        from: scanner.parsed("startTime")?,
        to: scanner.parsed("endTime")?,
        max_versions: scanner.parsed("maxVersions")?,
        filter: scanner.text("filter")?,
        limit: scanner.parsed("limit")?,
        include_start: scanner.parsed("includeStartRow")?,
        include_stop: scanner.parsed("includeStopRow")?,
        labels,
    })
}

pub(super) fn open(exchange: &Exchange<'_>, table: &TableName) -> Answer {
    exchange.takes(&[])?;
    let asked = exchange.message("Scanner", translate)?;
    if !asked.labels.is_empty() {
        return Err(Exception::unsupported("visibility labels").into());
    }
    let versions = asked.max_versions.unwrap_or(i32::MAX);
    let mut selection = selection(asked.columns.into_iter(), [asked.from, asked.to], versions)?;
    let model = asked.filter.filter(|model| !model.is_empty());
    selection.filter = model.as_deref().map(filter::from_json).transpose()?;
    let key = |key: Option<Bytes>, after: bool| match key.unwrap_or_default() {
        key if after && !key.is_empty() => KeyRange::key_after(&key),
        key => key,
    };
    let start = key(asked.start, asked.include_start == Some(false));
    let stop = key(asked.stop, asked.include_stop == Some(true));
    let scan = Scan::between(start, stop, false, selection);
    let cursor = Cursor::open(exchange.context.node, table, scan, limit(asked.limit), usize::MAX);
    let open = OpenScan { cells_per_reply: limit(asked.batch), ..cursor.into() };
    Ok(exchange.created(&format!("/{}", exchange.context.keep_scanner(open)?)))
}

pub(super) fn serve_open(exchange: &Exchange<'_>, id: &str) -> Answer {
    let context = exchange.context;
    let method = exchange.request.method();
    let not_found = |fault| match fault {
        Fault::Illegal(why) => Refusal::new(404, why),
        other => other.into(),
    };
    let id = id.parse().map_err(|_| Refusal::new(404, format!("{id:?} is not a scanner's id")))?;
    if method == "DELETE" {
        return context.close_scanner(id).map(|()| Response::empty(200)).map_err(not_found);
    }
    exchange.takes(&["n", "c"])?;
    let scan = context.scanner(id).map_err(not_found)?;
    let media = exchange.choose(&RAW_FIRST)?;
    context.before_scanning()?;
    if media.0 == Format::Raw {
        let mut scan = scan.lock();
        return Ok(scan.cursor.next(1).map_err(gone)?.map_or(Response::empty(204), cell_set::raw));
    }
    let mut rows = limit(exchange.parameter("n")?);
    let mut cells = match limit(exchange.parameter("c")?) {
        usize::MAX => scan.lock().cells_per_reply,
        cells => cells,
    };
    CellSet::new(media, false).reply(Some(Ok(Response::empty(204))), move |set| {
        let mut scan = scan.lock();
        let Some(row) = scan.cursor.next(cells).map_err(gone)? else { return Ok(false) };
        rows -= 1;
        cells -= row.cells().len();
        set.add(row).map(|()| rows > 0 && cells > 0)
    })
}

fn gone(fault: Fault) -> Refusal {
    match fault {
        Fault::Failed(why) if matches!(why.class(), TABLE_NOT_ENABLED | SCANNER_RESET) => {
            Refusal::new(410, why)
        }
        other => other.into(),
    }
}
