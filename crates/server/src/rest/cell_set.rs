//! Rows of cells in a body, in both directions.

use std::io::{self, Write};

use prost::encoding::{encode_varint, encoded_len_varint};
use rowhouse_hbase_proto::proto::rest;
use rowhouse_model::Cell;

use super::media::{Format, Media, to_base64};
use super::tree::Tree;
use super::{Answer, Exchange, Refusal, Result, xml};
use crate::gateway::cells::{Cells, Piece};
use crate::http::Response;

/// The formats that can hold more than one cell.
pub(super) const FORMATS: [Format; 3] = [Format::Xml, Format::Json, Format::Protobuf];
pub(super) const RAW_FIRST: [Format; 4] =
    [Format::Raw, Format::Xml, Format::Json, Format::Protobuf];
/// A reply is streamed once it is longer than this.
const BUFFERED_BYTES: usize = 256 << 10;

pub(super) fn sent(exchange: &Exchange<'_>) -> Result<Vec<rest::Row>> {
    let cell = |cell: &mut Tree| {
        let column = cell.bytes("column")?;
        let timestamp = cell.parsed("timestamp")?;
        Ok(rest::Cell { row: None, column, timestamp, value: cell.bytes("$")? })
    };
    let row = move |row: &mut Tree| {
        let key = row.bytes("key")?.unwrap_or_default();
        Ok(rest::Row { key, cells: row.children("Cell", cell)? })
    };
    let set =
        exchange.message("CellSet", |set| Ok(rest::CellSet { rows: set.children("Row", row)? }))?;
    Ok(set.rows)
}

pub(super) struct CellSet {
    media: Media,
    /// In protobuf, a scan that has no scanner is a series of sets, each after two bytes of length.
    in_series: bool,
    bytes: Vec<u8>,
    rows: usize,
}

impl CellSet {
    pub(super) fn new(media: Media, in_series: bool) -> Self {
        let start = match media.0 {
            Format::Xml => format!("{}<CellSet>", xml::DECLARATION),
            Format::Json => r#"{"Row":["#.to_owned(),
            _ => String::new(),
        };
        Self { media, in_series, bytes: start.into_bytes(), rows: 0 }
    }

    pub(super) fn add(&mut self, row: Piece<'_>) -> Result<()> {
        self.rows += 1;
        match self.media.0 {
            Format::Protobuf if self.in_series => return add_to_series(&mut self.bytes, row),
            Format::Protobuf => write_message(&mut self.bytes, row.row(), row.cells()),
            format => write_text(&mut self.bytes, row, format == Format::Xml, self.rows == 1),
        }
        Ok(())
    }

    /// Replies with the rows that `more` adds, one or none a call, until it says that it is done.
    /// With none at all, the reply is `otherwise` if that is given.
    pub(super) fn reply(
        mut self,
        otherwise: Option<Answer>,
        mut more: impl FnMut(&mut Self) -> Result<bool> + 'static,
    ) -> Result<Response> {
        let content_type = self.media.1;
        let mut fill = move |set: &mut Self| {
            while set.bytes.len() < BUFFERED_BYTES {
                if !more(set)? {
                    set.end();
                    return Ok(false);
                }
            }
            Result::Ok(true)
        };
        if !fill(&mut self)? {
            let whole = Response::new(200, content_type, self.bytes);
            return otherwise.filter(|_| self.rows == 0).unwrap_or(Ok(whole));
        }
        let first = std::mem::take(&mut self.bytes);
        let mut goes_on = true;
        let rest = std::iter::from_fn(move || {
            let filled = goes_on.then(|| fill(&mut self))?;
            goes_on = matches!(filled, Ok(true));
            let piece = filled.map(|_| std::mem::take(&mut self.bytes));
            Some(piece.map_err(|refusal| io::Error::other(refusal.why)))
        });
        Ok(Response::streamed(content_type, std::iter::once(Ok(first)).chain(rest)))
    }

    pub(super) fn of(media: Media, cells: &Cells) -> Answer {
        let mut set = Self::new(media, false);
        cells.rows().try_for_each(|row| set.add(row))?;
        set.end();
        Ok(Response::new(200, media.1, set.bytes))
    }

    fn end(&mut self) {
        self.bytes.extend_from_slice(match self.media.0 {
            Format::Xml => b"</CellSet>",
            Format::Json => b"]}",
            _ => b"",
        });
    }
}

/// The first cell's value as the whole body.
pub(super) fn raw(row: Piece<'_>) -> Response {
    let (column, cell) = row.cells().next().expect("a piece has a cell");
    Response::new(200, "application/octet-stream", cell.value)
        .header("X-Row", to_base64(cell.row))
        .header("X-Column", to_base64(column))
        .header("X-Timestamp", cell.timestamp)
}

fn write_text(out: &mut Vec<u8>, row: Piece<'_>, is_xml: bool, is_first: bool) {
    let key = to_base64(row.row());
    let comma = |is_first| if is_first { "" } else { "," };
    let _ = match is_xml {
        true => write!(out, r#"<Row key="{key}">"#),
        false => write!(out, r#"{}{{"key":"{key}","Cell":["#, comma(is_first)),
    };
    for (index, (column, Cell { timestamp, value, .. })) in row.cells().enumerate() {
        let column = to_base64(column);
        let value = to_base64(value);
        let comma = comma(index == 0);
        let _ = match is_xml {
            true => {
                write!(out, r#"<Cell column="{column}" timestamp="{timestamp}">{value}</Cell>"#)
            }
            false => write!(
                out,
                r#"{comma}{{"column":"{column}","timestamp":{timestamp},"$":"{value}"}}"#
            ),
        };
    }
    out.extend_from_slice(if is_xml { b"</Row>" } else { b"]}" });
}

/// A `CellSet` of one row. Several of these in a row are a set too.
fn write_message<'a>(
    out: &mut Vec<u8>,
    key: &[u8],
    cells: impl Iterator<Item = (&'a [u8], Cell<'a>)> + Clone,
) {
    let begin = |out: &mut Vec<u8>, tag: u8, length: usize| {
        out.push(tag << 3 | 2);
        encode_varint(length as u64, out);
    };
    let field = |out: &mut Vec<u8>, tag, bytes: &[u8]| {
        begin(out, tag, bytes.len());
        out.extend_from_slice(bytes);
    };
    let cell_bytes = cells.clone().map(|(column, cell)| field_bytes(content_bytes(column, &cell)));
    begin(out, 1, field_bytes(key.len()) + cell_bytes.sum::<usize>());
    field(out, 1, key);
    for (column, cell) in cells {
        begin(out, 2, content_bytes(column, &cell));
        field(out, 2, column);
        prost::encoding::int64::encode(3, &cell.timestamp, out);
        field(out, 4, cell.value);
    }
}

fn field_bytes(length: usize) -> usize {
    1 + encoded_len_varint(length as u64) + length
}

fn content_bytes(column: &[u8], cell: &Cell<'_>) -> usize {
    let timestamp = prost::encoding::int64::encoded_len(3, &cell.timestamp);
    field_bytes(column.len()) + timestamp + field_bytes(cell.value.len())
}

/// Java reads the length as a signed number, so a row too long for that goes a cell at a time.
fn add_to_series(out: &mut Vec<u8>, row: Piece<'_>) -> Result<()> {
    let mut set = Vec::new();
    let mut send = |set: &mut Vec<u8>| {
        let why = "a cell is too large for this scan in protobuf: use a scanner, JSON or XML";
        out.extend(u16::try_from(set.len()).map_err(|_| Refusal::new(406, why))?.to_be_bytes());
        out.append(set);
        Ok(())
    };
    write_message(&mut set, row.row(), row.cells());
    if i16::try_from(set.len()).is_ok() {
        return send(&mut set);
    }
    set.clear();
    row.cells().try_for_each(|cell| {
        write_message(&mut set, row.row(), std::iter::once(cell));
        send(&mut set)
    })
}
