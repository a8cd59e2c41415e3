//! The columns of a result, and its rows as messages.

use std::ops::ControlFlow;
use std::sync::Arc;

use pgwire::messages::data::{FieldDescription, RowDescription};
use rowhouse_sql::{ResultColumn, Template};
use rowhouse_types::{Value, Zone};

use super::copy::Layout;
use super::failure::CHANGED_RESULT;
use super::values::{self, FLOAT8, INT8, NUMERIC, TEXT, TIMESTAMP, TIMESTAMPTZ};
use super::{Failure, Result, Wire};

pub(super) type Columns = Arc<[Column]>;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Column {
    pub name: String,
    pub oid: u32,
    modifier: i32,
    pub zone: Zone,
    /// Its values are the bytes that are to be sent.
    pub is_encoded: bool,
}

impl Column {
    pub(super) fn text(name: &str) -> Self {
        Self { name: name.to_owned(), oid: TEXT, modifier: -1, zone: Zone::UTC, is_encoded: false }
    }

    pub(super) fn encoded((name, oid): (String, u32)) -> Self {
        Self { name, oid, modifier: -1, zone: Zone::UTC, is_encoded: true }
    }

    pub(super) fn all_of(template: &Template, columns: &[ResultColumn]) -> Columns {
        let of = |(it, is_wall_clock): (&ResultColumn, bool)| Self {
            oid: Some(values::oid_of(it.ty))
                .filter(|&oid| oid != TIMESTAMPTZ || !is_wall_clock)
                .unwrap_or(TIMESTAMP),
            modifier: values::modifier_of(it.ty),
            zone: it.zone.clone(),
            ..Self::text(&it.name)
        };
        columns.iter().zip(template.wall_clocks(columns.len())).map(of).collect()
    }

    /// The columns to send these in, to a client that counts on the `promised` ones. Their types may
    /// differ a little with the values of parameters.
    pub(super) fn as_promised(actual: &[ResultColumn], promised: &Columns) -> Result<Columns> {
        let fits = |(actual, promised): (&ResultColumn, &Column)| {
            let oid = values::oid_of(actual.ty);
            let is_number = oid == FLOAT8 || oid == NUMERIC || values::is_integer(oid);
            let holds_numbers = [FLOAT8, NUMERIC, INT8].contains(&promised.oid);
            actual.name == promised.name
                && (actual.ty.is_none()
                    || [oid, TEXT].contains(&promised.oid)
                    || is_number && holds_numbers
                    || [oid, promised.oid] == [TIMESTAMPTZ, TIMESTAMP])
        };
        match actual.len() == promised.len() && actual.iter().zip(promised.iter()).all(fits) {
            // A zone may be a parameter too.
            true if actual.iter().zip(promised.iter()).all(|(a, b)| a.zone == b.zone) => {
                Ok(promised.clone())
            }
            true => {
                let zoned =
                    |(a, b): (&ResultColumn, &Column)| Column { zone: a.zone.clone(), ..b.clone() };
                Ok(actual.iter().zip(promised.iter()).map(zoned).collect())
            }
            false => Err(Failure::new("0A000", CHANGED_RESULT)
                .hint("a table has changed: prepare the statement again")),
        }
    }
}

/// Whether values are binary: none for text throughout, one for all, or one each.
#[derive(Clone, Default)]
pub(super) struct Formats(Vec<bool>);

impl Formats {
    pub(super) fn new(codes: &[i16]) -> Result<Self> {
        let is_binary = |&code| match code {
            0 | 1 => Ok(code == 1),
            _ => Err(Failure::new("22023", format!("there is no format {code}"))),
        };
        codes.iter().map(is_binary).collect::<Result<_>>().map(Self)
    }

    pub(super) fn check(&self, values: usize) -> Result {
        let why = || {
            Failure::violation(format!("{} formats are given for {values} values", self.0.len()))
        };
        (self.0.len() <= 1 || self.0.len() == values).then_some(()).ok_or_else(why)
    }

    #[inline]
    pub(super) fn is_binary(&self, place: usize) -> bool {
        self.0.get(place).or(self.0.first()).is_some_and(|&it| it)
    }
}

pub(super) fn description(columns: &[Column], formats: &Formats) -> Result<RowDescription> {
    formats.check(columns.len())?;
    if columns.len() > i16::MAX as usize {
        return Err(Failure::new("54011", "a result has at most 32,767 columns"));
    }
    let field = |(at, column): (usize, &Column)| {
        let name = column.name.replace('\0', "");
        FieldDescription::new(
            name,
            0,
            0,
            column.oid,
            values::size_of_type(column.oid),
            column.modifier,
            formats.is_binary(at).into(),
        )
    };
    Ok(RowDescription::new(columns.iter().enumerate().map(field).collect()))
}

/// Sends the rows of one result.
pub(super) struct Rows<'a, 'w> {
    pub wire: &'a mut Wire<'w>,
    pub columns: Columns,
    pub formats: Formats,
    /// In the place of each column's own.
    pub zone: Option<Zone>,
    /// If they go as a `COPY`.
    pub copy: Option<&'a Layout>,
    pub sent: u64,
    body: Vec<u8>,
    /// The memory that the largest row so far has been given.
    held: usize,
    failure: Option<Failure>,
}

impl<'a, 'w> Rows<'a, 'w> {
    pub(super) fn new(wire: &'a mut Wire<'w>, formats: Formats, zone: Option<Zone>) -> Self {
        Self {
            wire,
            columns: Columns::default(),
            formats,
            zone,
            copy: None,
            sent: 0,
            body: Vec::new(),
            held: 0,
            failure: None,
        }
    }

    pub(super) fn send(&mut self, row: &[Value<'_>]) -> Result {
        // As text it may be twice as long, and it is copied once more.
        let needed = 4 * super::portal::bytes_of(row);
        if needed > self.held {
            self.wire.caller.permit().add_reply(needed - self.held)?;
            self.held = needed;
        }
        let Self { columns, formats, zone, body, .. } = self;
        body.clear();
        body.extend((row.len() as i16).to_be_bytes());
        for (at, (value, column)) in row.iter().zip(columns.iter()).enumerate() {
            body.extend((-1i32).to_be_bytes());
            let start = body.len();
            match value {
                Value::Missing => continue,
                Value::Bytes(bytes) if column.is_encoded => body.extend_from_slice(bytes),
                _ if formats.is_binary(at) => {
                    values::encode_binary(column.oid, value, &column.zone, body)?
                }
                _ => values::encode_text(
                    column.oid,
                    value,
                    zone.as_ref().filter(|_| column.oid != TIMESTAMP).unwrap_or(&column.zone),
                    body,
                )?,
            }
            let length = (body.len() - start) as i32;
            body[start - 4..start].copy_from_slice(&length.to_be_bytes());
        }
        self.sent += 1;
        match self.copy {
            Some(layout) => layout.send_row(self.wire, body),
            None => self.wire.send_body(b'D', body),
        }
    }

    /// As [`send`](Self::send) for a query's sink. A failure waits for [`finish`](Self::finish).
    pub(super) fn take(&mut self, row: &[Value<'_>]) -> ControlFlow<()> {
        let outcome = self.send(row);
        self.note(outcome)
    }

    pub(super) fn note(&mut self, outcome: Result) -> ControlFlow<()> {
        self.failure = self.failure.take().or(outcome.err());
        if self.failure.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    pub(super) fn finish(&mut self) -> Result<u64> {
        self.failure.take().map_or(Ok(self.sent), Err)
    }
}
