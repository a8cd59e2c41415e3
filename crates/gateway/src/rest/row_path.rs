//! What follows the table in a path: `ROWS[/COLUMN,…[/[FROM,]TO]]`.

use rowhouse_http::percent_decode;
use rowhouse_model::{Bytes, Selection, TimeRange, Timestamp};

use super::media::from_base64;
use super::{Exchange, Refusal, Result, parse};
use crate::context::version_count;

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

impl RowPath {
    pub(super) fn parse(exchange: &Exchange<'_>, path: &str) -> Result<Self> {
        let asked = exchange.request.header("encoding").map(|name| name.as_bytes().to_vec());
        let in_base64 = match asked.or_else(|| exchange.request.parameter("e")).as_deref() {
            None => false,
            Some(b"b64" | b"base64" | b"b64url" | b"base64url" | b"b64basic" | b"base64basic") => {
                true
            }
            Some(_) => return Err(Refusal::bad("the only encoding of keys is b64")),
        };
        let key = |text: &str| match in_base64 {
            true => from_base64("a key", &percent_decode(&text.replace('+', "%2B"))),
            false => Ok(percent_decode(text).into()),
        };
        let mut parts = path.trim_start_matches('/').split('/');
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

    /// The cells that a read asks for. One timestamp is the first that is too new.
    pub(super) fn selection(&self, exchange: &Exchange<'_>) -> Result<Selection> {
        let range = TimeRange::new(self.from.unwrap_or(0), self.to.unwrap_or(Timestamp::MAX));
        let versions = version_count(exchange.parameter("v")?.unwrap_or(1))?;
        let all = Selection::all().during(range.map_err(Refusal::bad)?).versions(versions);
        Ok(self.columns.iter().cloned().fold(all, Selection::named))
    }

    /// The row, where a range will not do.
    pub(super) fn row(&self) -> Result<Bytes> {
        match &self.rows {
            Rows::One(row) => Ok(row.clone()),
            _ => Err(Refusal::bad(
                "this takes one row and not a range: write , as %2C and * as %2A in a key",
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
