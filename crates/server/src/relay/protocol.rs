//! What the two ends say. Each frame is a little-endian `u64` length and a postcard value.
//!
//! A connection starts with the command's version. Then each [`Request`] gets an [`Answer`] of what
//! the call of that name returns. After `StartLoad` it takes only [`LoadRequest`]s, and after `Job`
//! it is [that job's](crate::relay::job).

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use rowhouse_hbase_proto::cells;
use rowhouse_model::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(crate) type Answer<T> = std::result::Result<T, (ErrorKind, String)>;

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    ReadRows(TableName, Vec<Bytes>, Selection),
    Scan(TableName, Scan),
    Next(u64, Budget),
    Fork(u64, KeyRange),
    Close(u64),
    /// From now on, this connection reads tables as they are stored.
    ReadStored,
    Write(Batch),
    EstimateRows(TableName, Vec<KeyRange>),
    CutPoints(TableName, KeyRange, usize),
    SampledRows(TableName),
    /// Alters a table to the second descriptor, if it still has the first.
    ReplaceTable(TableDescriptor, TableDescriptor),
    StartLoad,
    Job(crate::relay::job::Order),
    Admin(String, Bytes),
    Verify,
    BackUp(PathBuf),
    Grant(Grant, GrantMode),
    Grants(Scope),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum LoadRequest {
    CreateTable(TableDescriptor, Vec<Bytes>),
    AlterTable(TableDescriptor),
    DropTable(TableName),
    OpenStream(TableName),
    Cells(usize, Bytes),
    /// Hands the stream's rows to the load, or else drops them.
    EndStream(usize, bool),
    Commit,
}

pub(super) fn encode(value: &impl Serialize) -> Bytes {
    postcard::to_allocvec(value).expect("a vector takes every value").into()
}

pub(super) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> io::Result<T> {
    postcard::from_bytes(bytes).map_err(crate::net::malformed)
}

pub(super) fn answer<T: Serialize>(stream: &UnixStream, result: Result<T>) -> io::Result<()> {
    let answer: Answer<T> = result.map_err(|error| (error.kind(), error.to_string()));
    send(stream, &answer)
}

pub(crate) fn send(mut stream: &UnixStream, value: &impl Serialize) -> io::Result<()> {
    let mut frame = postcard::to_extend(value, vec![0; 8]).map_err(io::Error::other)?;
    let length = frame.len() as u64 - 8;
    frame[..8].copy_from_slice(&length.to_le_bytes());
    stream.write_all(&frame)
}

pub(crate) fn receive<T: DeserializeOwned>(mut stream: &UnixStream) -> io::Result<T> {
    let mut length = [0; 8];
    stream.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    let mut frame = Vec::with_capacity(length.min(8 << 20) as usize);
    if (stream.take(length).read_to_end(&mut frame)? as u64) < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    decode(&frame)
}

/// Cells in bulk, for reads and for loads. Each is a tag, a TTL if the tag says so, and a cell as
/// HBase's blocks have it. A row's end or start is sent as a cell too.
#[derive(Default)]
pub(crate) struct Cells(pub(crate) Vec<u8>);

pub(crate) enum Event<'a> {
    Row(&'a [u8]),
    Cell(Cell<'a>, Option<u64>),
}

const ROW: u8 = 0;
const CELL: u8 = 1;
const CELL_WITH_TTL: u8 = 2;

impl Cells {
    pub(crate) fn push(&mut self, event: Event<'_>) {
        let cell = match event {
            Event::Row(row) => {
                self.0.push(ROW);
                Cell {
                    row: &[],
                    family: &[],
                    qualifier: &[],
                    timestamp: 0,
                    kind: CellKind::Put,
                    value: row,
                }
            }
            Event::Cell(cell, ttl_ms) => {
                self.0.push(if ttl_ms.is_some() { CELL_WITH_TTL } else { CELL });
                self.0.extend(ttl_ms.iter().flat_map(|ttl| ttl.to_le_bytes()));
                cell
            }
        };
        cells::encode(&cell, &mut self.0);
    }

    pub(crate) fn replay(
        mut rest: &[u8],
        mut visit: impl FnMut(Event<'_>) -> Result<()>,
    ) -> Result<()> {
        while let Some(&tag) = rest.split_off_first() {
            let ttl = rest.split_off(..if tag == CELL_WITH_TTL { 8 } else { 0 });
            let ttl_ms = ttl.and_then(|ttl| ttl.try_into().ok()).map(u64::from_le_bytes);
            let cell =
                cells::decode(&mut rest).map_err(|error| Error::invalid(error.to_string()))?;
            visit(if tag == ROW { Event::Row(cell.value) } else { Event::Cell(cell, ttl_ms) })?;
        }
        Ok(())
    }
}

impl RowSink for Cells {
    fn cell(&mut self, cell: &Cell<'_>) {
        self.push(Event::Cell(*cell, None));
    }

    fn expiring_cell(&mut self, cell: &Cell<'_>, ttl_ms: u64) {
        self.push(Event::Cell(*cell, Some(ttl_ms)));
    }

    fn end_row(&mut self, row: &[u8]) {
        self.push(Event::Row(row));
    }
}
