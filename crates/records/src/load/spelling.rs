//! Reads a field's text as people spell it, where the field itself takes only the plain spelling.

use rowhouse_input::spelling::{self, DateOrder, DecimalMark};
use rowhouse_input::{Guess, Survey};
use rowhouse_keys::{Design, Field, Type, Value, ValueError};

use super::Target;
use crate::Result;

/// How a field's column spells what has two readings.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Spelling {
    /// Not known without a survey.
    Unsettled,
    /// It makes no difference.
    Plain,
    Number(DecimalMark),
    Time(DateOrder),
}

/// By field.
#[derive(Clone)]
pub(super) struct Spellings(pub Vec<Spelling>);

impl Spellings {
    pub(super) fn unsettled(design: &Design) -> Self {
        Self(vec![Spelling::Unsettled; design.fields().len()])
    }

    pub(super) fn of(design: &Design, survey: &Survey) -> Result<Self> {
        let spelling = |field: &Field| {
            let column = survey.column(field.input_column()).or(survey.column(field.name()));
            Ok(match column {
                Some(column) if is_number(field) => {
                    Spelling::Number(column.decimal_mark(field.ty().is_integer())?)
                }
                Some(column) if is_free_time(field) => Spelling::Time(column.date_order()?),
                _ => Spelling::Plain,
            })
        };
        design.fields().iter().map(spelling).collect::<Result<_>>().map(Self)
    }
}

fn is_number(field: &Field) -> bool {
    field.ty().is_integer() || matches!(field.ty(), Type::Float | Type::Decimal(_))
}

/// A time with a `format` has been told how it is spelled.
fn is_free_time(field: &Field) -> bool {
    field.ty().is_time() && field.time_format().pattern.is_none()
}

pub(super) enum Failure {
    /// The text has a reading that depends on the rest of its column.
    NeedsSurvey,
    Refused(ValueError),
}

#[inline]
pub(super) fn read<'a>(
    field: &Field,
    spelling: Spelling,
    text: &'a str,
    scratch: &mut String,
) -> Result<Value<'a>, Failure> {
    match field.parse(text) {
        Ok(value) if spelling != Spelling::Number(DecimalMark::Comma) => Ok(value),
        plain => respell(field, spelling, text, plain, scratch),
    }
}

#[cold]
fn respell<'a>(
    field: &Field,
    spelling: Spelling,
    text: &'a str,
    plain: Result<Value<'a>, ValueError>,
    scratch: &mut String,
) -> Result<Value<'a>, Failure> {
    let respelt = match spelling {
        _ if field.ty() != Type::Text && spelling::is_missing(text) => return Ok(Value::Missing),
        _ if is_number(field) => respell_number(spelling, text, scratch)?,
        _ if is_free_time(field) => respell_time(field, spelling, text, scratch)?,
        _ => false,
    };
    match plain {
        _ if respelt => field.parse(scratch).map(Value::into_owned),
        // Under a decimal comma `1.5` is no number, though `Inf` still is.
        Ok(_) if text.contains('.') => field.parse(&text.replace('.', ",")).map(Value::into_owned),
        plain => plain,
    }
    .map_err(Failure::Refused)
}

fn respell_number(spelling: Spelling, text: &str, out: &mut String) -> Result<bool, Failure> {
    if let Spelling::Number(mark) = spelling {
        return Ok(spelling::read_number(text, mark, out));
    }
    let marked = text.contains([',', '.', '，', '．']);
    if marked
        && spelling::read_number(text, DecimalMark::Comma, out)
        && spelling == Spelling::Unsettled
    {
        return Err(Failure::NeedsSurvey);
    }
    Ok(spelling::read_number(text, DecimalMark::Point, out))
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
    let moment =
        if field.ty() == Type::Date { moment.without_midnight() } else { moment.with_time() };
    *out = moment.to_string();
    Ok(true)
}

/// What the survey assumed for the fields' columns.
pub(super) fn notes(design: &Design, survey: &Survey, target: Target<'_>) -> Vec<String> {
    let note = |field: &Field| {
        let guess = match field.ty() {
            ty if ty.is_integer() => Guess::Int,
            Type::Text if matches!(target, Target::Key { .. }) => Guess::Text,
            _ => is_number(field).then_some(Guess::Float)?,
        };
        survey.column(field.input_column())?.note(guess)
    };
    design.fields().iter().filter_map(note).collect()
}
