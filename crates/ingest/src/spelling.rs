//! Reads a field's text as people spell it, where the field itself takes only the plain spelling.

use rowhouse_design::{Field, FieldExt};
use rowhouse_formats::spelling::{Currency, DateOrder, DecimalMark};
use rowhouse_formats::{FileColumn, Options, Part, spelling};
use rowhouse_table::Result;
use rowhouse_types::{Type, Value, ValueError, bytea_digits};

/// How a field's column in one file spells what has two readings.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Spelling {
    /// Not known without a survey, but what reads as it stands is right.
    Unsettled,
    /// Not known without a survey, and even `1.234` may have grouped thousands.
    Doubtful,
    /// Only as the field itself reads it.
    Plain,
    /// Plain, and a time is ISO 8601 whatever the field's `format`.
    Printed,
    /// The user gave the mark. Whether amounts are of one currency is not known without a survey.
    Stated(DecimalMark),
    Number(DecimalMark, Option<Currency>),
    /// Not known without a survey: `\x0012` is two bytes to PostgreSQL, and three to HBase.
    DoubtfulBytes,
    /// Bytes as PostgreSQL writes them.
    Bytea,
    Time(DateOrder),
}

impl Spelling {
    /// For the values that a file holds as text. `is_own` says that Rowhouse wrote them.
    pub(crate) fn of_text(
        field: &Field,
        (part, is_own): (&Part, bool),
        options: &Options,
        surveyed: Option<&FileColumn>,
    ) -> Result<Self> {
        Ok(match (surveyed, options.decimal_mark, options.date_order) {
            _ if is_number(field) && is_own => Self::Plain,
            (None, Some(mark), _) if is_number(field) => Self::Stated(mark),
            (_, _, Some(order)) if is_free_time(field) => Self::Time(order),
            (Some(column), ..) if is_number(field) => {
                Self::Number(column.decimal_mark(field.ty().is_integer())?, column.currency())
            }
            (Some(column), ..) if is_free_time(field) => Self::Time(column.date_order()?),
            (Some(column), ..) if field.ty() == Type::Bytes && column.holds_bytea(options)? => {
                Self::Bytea
            }
            (None, ..) if field.ty() == Type::Bytes => Self::DoubtfulBytes,
            _ if is_number(field) && !part.is_separated_by(b',') => Self::Doubtful,
            _ => Self::Unsettled,
        })
    }

    /// For the values that a file holds as numbers or times.
    pub(crate) fn of_typed(field: &Field) -> Self {
        match field.ty().is_time() && field.may_misread_printed() {
            true => Self::Printed,
            false => Self::Plain,
        }
    }

    /// What the survey assumed to come to this spelling.
    pub(crate) fn note(self, field: &Field, surveyed: &FileColumn) -> Option<String> {
        match self {
            Self::Number(..) => surveyed.number_note(field.ty().is_integer()),
            Self::Time(_) => surveyed.date_note(),
            _ => None,
        }
    }
}

pub(crate) fn is_number(field: &Field) -> bool {
    field.ty().is_integer() || matches!(field.ty(), Type::Float | Type::Decimal(_))
}

/// A time with a `format` has been told how it is spelled.
fn is_free_time(field: &Field) -> bool {
    field.ty().is_time() && field.time_format().pattern.is_none()
}

pub(crate) enum Failure {
    /// The text has a reading that depends on the rest of its column.
    NeedsSurvey,
    Refused(ValueError),
}

#[inline]
pub(crate) fn read<'a>(
    field: &Field,
    spelling: Spelling,
    text: &'a str,
    scratch: &mut String,
) -> Result<Value<'a>, Failure> {
    let stands = match spelling {
        Spelling::Number(DecimalMark::Comma, _)
        | Spelling::Stated(DecimalMark::Comma)
        | Spelling::Printed
        | Spelling::Bytea => false,
        Spelling::DoubtfulBytes => bytea_digits(text).is_none_or(|digits| digits.len() == 2),
        Spelling::Doubtful => text.trim_ascii_end().bytes().nth_back(3) != Some(b'.'),
        _ => true,
    };
    match field.parse(text) {
        Ok(value) if stands => Ok(value),
        plain => read_respelt(field, spelling, text, plain, scratch),
    }
}

#[cold]
fn read_respelt<'a>(
    field: &Field,
    spelling: Spelling,
    text: &'a str,
    plain: Result<Value<'a>, ValueError>,
    scratch: &mut String,
) -> Result<Value<'a>, Failure> {
    match plain {
        Ok(Value::Missing) => plain,
        _ if spelling == Spelling::Printed => field.parse_printed(text),
        _ if spelling == Spelling::DoubtfulBytes => return Err(Failure::NeedsSurvey),
        _ if spelling == Spelling::Bytea => match bytea_digits(text).map(hex::decode) {
            Some(Ok(bytes)) => field.convert(Value::Bytes(bytes.into())),
            _ => plain,
        },
        _ if respell(field, spelling, text, scratch)? => {
            field.parse(scratch).map(Value::into_owned)
        }
        // Under a decimal comma `1.5` is no number, though `Inf` still is.
        Ok(_) if text.contains('.') => field.parse(&text.replace('.', ",")).map(Value::into_owned),
        plain => plain,
    }
    .map_err(Failure::Refused)
}

/// Whether `text` is a number or a time, as the field wants. If so, `out` is its plain spelling.
pub(crate) fn respell(
    field: &Field,
    spelling: Spelling,
    text: &str,
    out: &mut String,
) -> Result<bool, Failure> {
    match spelling {
        _ if is_free_time(field) => respell_time(field, spelling, text, out),
        Spelling::Number(mark, currency) => {
            let amount = spelling::split_currency(text).filter(|(sign, _)| Some(*sign) == currency);
            Ok(spelling::read_number(amount.as_ref().map_or(text, |(_, number)| number), mark, out))
        }
        Spelling::Unsettled | Spelling::Doubtful | Spelling::Stated(_)
            if is_number(field) && spelling::split_currency(text).is_some() =>
        {
            Err(Failure::NeedsSurvey)
        }
        Spelling::Stated(mark) => Ok(spelling::read_number(text, mark, out)),
        Spelling::Unsettled | Spelling::Doubtful if is_number(field) => {
            let marked = text.contains([',', '.', '，', '．']);
            if marked && spelling::read_number(text, DecimalMark::Comma, out) {
                return Err(Failure::NeedsSurvey);
            }
            Ok(spelling::read_number(text, DecimalMark::Point, out))
        }
        _ => Ok(false),
    }
}

fn respell_time(
    field: &Field,
    spelling: Spelling,
    text: &str,
    out: &mut String,
) -> Result<bool, Failure> {
    let moment = match spelling {
        Spelling::Time(order) => spelling::read_time(text, order),
        _ => {
            let by_day = spelling::read_time(text, DateOrder::DayFirst);
            let differs = by_day != spelling::read_time(text, DateOrder::MonthFirst);
            if differs && spelling == Spelling::Unsettled {
                return Err(Failure::NeedsSurvey);
            }
            by_day.filter(|_| !differs)
        }
    };
    let Some(moment) = moment.or_else(|| spelling::read_compact_time(text)) else {
        return Ok(false);
    };
    let moment = if field.ty() == Type::Date { moment.without_midnight() } else { moment };
    *out = moment.to_string();
    Ok(true)
}
