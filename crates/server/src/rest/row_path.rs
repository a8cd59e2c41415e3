//! What follows the table in a path: `ROWS[/COLUMN,…[/[FROM,]TO]]`.

use rowhouse_model::{Bytes, Selection, SelectionExt, TimeRange, Timestamp};

use super::media::from_base64;
use super::{Exchange, Refusal, Result, parse};
use crate::gateway::arguments::version_count;
use crate::http::percent_decode;

pub(super) enum Rows {
    One(Bytes),
    /// `START,STOP`
    Between(Bytes, Bytes),
    /// `PREFIX*`
    Prefix(Bytes),
}

pub(super) struct RowPath {
    pub(super) rows: Rows,
    pub(super) columns: Vec<Bytes>,
    from: Option<Timestamp>,
    to: Option<Timestamp>,
}

impl Exchange<'_> {
    /// A key or a column of the URL, whose escapes have been undone.
    pub(super) fn key(&self, sent: Vec<u8>) -> Result<Bytes> {
        let asked = self.request.header("encoding").map(|name| name.as_bytes().to_vec());
        match asked.or_else(|| self.request.parameter("e")).as_deref() {
            None => Ok(sent.into()),
            Some(b"b64" | b"base64" | b"b64url" | b"base64url" | b"b64basic" | b"base64basic") => {
                // A `+` has been taken for a space.
                let restored = sent.into_iter().map(|byte| if byte == b' ' { b'+' } else { byte });
                from_base64("a key", &restored.collect::<Vec<_>>())
            }
            Some(_) => Err(Refusal::bad("the only encoding of keys is b64")),
        }
    }
}

/// The cells that a read asks for. `to` is the first timestamp that is too new.
pub(super) fn selection(
    columns: impl Iterator<Item = Bytes>,
    [from, to]: [Option<Timestamp>; 2],
    versions: i32,
) -> Result<Selection> {
    let range = TimeRange::new(from.unwrap_or(0), to.unwrap_or(Timestamp::MAX));
    let all = Selection::all().during(range.map_err(Refusal::bad)?);
    Ok(columns.fold(all.versions(version_count(versions)?), Selection::named))
}

impl RowPath {
    pub(super) fn parse(exchange: &Exchange<'_>, path: &str) -> Result<Self> {
        let key = |text: &str| exchange.key(percent_decode(text));
        let mut parts = path.split('/');
        let [rows, columns, times] = [(); 3].map(|()| parts.next().unwrap_or_default());
        if parts.any(|extra| !extra.is_empty()) {
            return Err(Refusal::bad(
                "a path is /TABLE/ROW/COLUMNS/TIMESTAMP: write a / in a key as %2F",
            ));
        }
        let rows = match (rows.split_once(','), rows.strip_suffix('*')) {
            (Some((start, stop)), _) => Rows::Between(key(start)?, key(stop)?),
            (None, Some(prefix)) => Rows::Prefix(key(prefix)?),
            (None, None) => Rows::One(key(rows)?),
        };
        let columns = columns.split(',').filter(|column| !column.is_empty()).map(key);
        let time = |text: &str| parse("the timestamp", &percent_decode(text)).map(Some);
        let (from, to) = match times.split_once(',') {
            Some((from, to)) => (time(from)?, time(to)?),
            None if times.is_empty() => (None, None),
            None => (None, time(times)?),
        };
        Ok(Self { rows, columns: columns.collect::<Result<_>>()?, from, to })
    }

    pub(super) fn selection(&self, exchange: &Exchange<'_>) -> Result<Selection> {
        let versions = exchange.parameter("v")?.unwrap_or(1);
        selection(self.columns.iter().cloned(), [self.from, self.to], versions)
    }

    /// The row, where a range will not do.
    pub(super) fn row(&self) -> Result<Bytes> {
        match &self.rows {
            Rows::One(row) => Ok(row.clone()),
            _ => Err(Refusal::bad(
                "this takes one row and not a range. In a key, write , as %2C and * as %2A, or in \
                 multiget as %252C and %252A",
            )),
        }
    }

    /// The timestamp of a write, or the highest.
    pub(super) fn timestamp(&self) -> Result<Timestamp> {
        match self.from {
            None | Some(0) => Ok(self.to.unwrap_or(Timestamp::MAX)),
            Some(_) => Err(Refusal::bad("a write has one timestamp, and not a range")),
        }
    }
}
