//! Records that have no row, and rows that are no record.

use rowhouse_model::{Escaped, MAX_ROW_BYTES};
use rowhouse_types::{Period, Type, Value, ValueError};

use super::KeyOrder;
use crate::field::Field;
use crate::key::{Codec, Segment, Term, Unfit};

/// A record that cannot be stored under a design. The message ends with a remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct RecordError {
    field: Option<usize>,
    message: Box<str>,
    excess_length: Option<usize>,
}

fn key_of(order: &KeyOrder) -> String {
    order.name().map_or("the key".to_owned(), |name| format!("the key of the copy `{name}`"))
}

impl RecordError {
    /// The place of the field whose value is at fault.
    pub fn field(&self) -> Option<usize> {
        self.field
    }

    /// The length of the row key, if the fault is that it is too long.
    pub fn excess_length(&self) -> Option<usize> {
        self.excess_length
    }

    #[cold]
    pub(super) fn missing(order: &KeyOrder, field: &Field) -> RecordError {
        let key = key_of(order);
        let name = field.name();
        let ty = field.ty();
        let message = format!(
            "expected a value, since {key} names `{name}`; if it may be missing, declare it as \"{ty}?\""
        );
        RecordError { field: Some(field.index()), message: message.into(), excess_length: None }
    }

    #[cold]
    pub(super) fn value(field: &Field, error: &ValueError) -> RecordError {
        RecordError {
            field: Some(field.index()),
            message: error.to_string().into(),
            excess_length: None,
        }
    }

    #[cold]
    pub(super) fn unfit(order: &KeyOrder, segment: &Segment, unfit: Unfit) -> RecordError {
        let part = format!("`{}` in {}", segment.label, key_of(order));
        let message = match unfit {
            Unfit::Missing => format!("expected a value of the field's type for {part}"),
            Unfit::OutOfRange => format!("expected {} for {part}", range_of(segment)),
            Unfit::HoldsTrailer if segment.trailer == [0] => {
                format!("expected no zero byte in {part}")
            }
            Unfit::HoldsTrailer => format!(
                "expected a value without the separator \"{}\", which ends {part}; \
                 choose another `separator`, make this the last part, or use the binary layout",
                Escaped(&segment.trailer)
            ),
        };
        RecordError {
            field: segment.term.fields().next(),
            message: message.into(),
            excess_length: None,
        }
    }

    #[cold]
    pub(super) fn length(order: &KeyOrder, values: &[Value<'_>], length: usize) -> RecordError {
        let size = |field: &usize| values[*field].as_bytes().map_or(0, <[u8]>::len);
        let remedy = if length == 0 {
            "add a 'literal' to it"
        } else {
            "put md5(…) in the place of its long part"
        };
        let message = format!(
            "expected a row key of 1 to {MAX_ROW_BYTES} bytes, and {} would have {length}; {remedy}",
            key_of(order)
        );
        RecordError {
            field: order.key_fields().iter().copied().max_by_key(size),
            message: message.into(),
            excess_length: (length > 0).then_some(length),
        }
    }
}

fn range_of(segment: &Segment) -> String {
    match (&segment.term, segment.codec) {
        (term, _) if let Some(period) = term.innermost().source().and_then(|it| it.precision) => {
            format!(
                "the start of a {} that fits there, as the field's `precision` says",
                period.name()
            )
        }
        (Term::Raw(_), Codec::Fixed(width)) => format!("exactly {width} bytes"),
        (Term::Ordinal(field), Codec::Unsigned { min: ..0, .. }) if field.ty == Type::DateTime => {
            "a time from the year 1100 on (or the type datetime(6), which takes any)".to_owned()
        }
        (Term::Period(_, clock, _), Codec::Unsigned { .. }) if clock.period() == Period::Minute => {
            "a time from the year 1840 on (or the type datetime(6), which takes any)".to_owned()
        }
        (Term::MaxMinus(_), _) | (_, Codec::Fixed(_) | Codec::Terminated | Codec::Bare) => {
            "a number that is not negative and fits".to_owned()
        }
        (_, codec) => codec
            .limits()
            .map_or_else(String::new, |(min, max)| format!("a number from {min} to {max}")),
    }
}

/// A stored row that is no record of its design.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the row {} does not fit the design: {}", Escaped(&self.0.0), self.0.1)]
pub struct DecodeError(Box<(Vec<u8>, String)>);

impl DecodeError {
    /// The row is none for this reason.
    #[cold]
    pub fn new(row: &[u8], reason: String) -> DecodeError {
        DecodeError(Box::new((row.into(), reason)))
    }

    /// Why it is no record.
    pub fn reason(&self) -> &str {
        &self.0.1
    }

    /// The row's key.
    pub fn row(&self) -> &[u8] {
        &self.0.0
    }
}
