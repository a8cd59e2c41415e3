//! Turns the records of a batch into a design's values.

use rowhouse_design::{Design, DesignExt, Field, FieldExt};
use rowhouse_formats::{Batch, Format, Malformed, Record};
use rowhouse_model::unescape;
use rowhouse_table::{Error, Unfit};
use rowhouse_types::{Type, Value};

use crate::binding::Binding;
use crate::spelling;
use crate::spelling::{Failure, Spelling};

/// Why a pass over the input ended early.
pub(crate) enum Stop {
    NeedsSurvey,
    Failed(Error),
}

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// What a record of the input came to.
pub(crate) enum Converted<'a> {
    Values(Record<'a>, &'a [Value<'a>]),
    Unfit(Record<'a>, Unfit),
    Malformed(Malformed),
}

pub(crate) struct Converter<'a> {
    design: &'a Design,
    shortcuts: Vec<Shortcut<'a>>,
}

impl<'a> Converter<'a> {
    pub(crate) fn new(design: &'a Design) -> Self {
        let shortcuts = design.fields().iter().map(|field| Shortcut::of(design, field)).collect();
        Self { design, shortcuts }
    }

    #[inline]
    pub(crate) fn for_each(
        &self,
        batch: &Batch,
        binding: &Binding,
        mut visit: impl FnMut(Converted<'_>) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let mut spare = Vec::new();
        let mut scratch = String::new();
        batch.for_each(|record| {
            let record = match record {
                Ok(record) => record,
                Err(malformed) => return visit(Converted::Malformed(malformed)),
            };
            if let Some(malformed) = binding.uncut.and_then(|at| still_uncut(&record, binding, at))
            {
                return visit(Converted::Malformed(malformed));
            }
            let mut values = recycle(std::mem::take(&mut spare));
            values.resize_with(self.shortcuts.len(), Value::default);
            visit(match self.fill(&record, binding, &mut values, &mut scratch)? {
                None => Converted::Values(record, &values),
                Some(unfit) => Converted::Unfit(record, unfit),
            })?;
            spare = recycle(values);
            Ok(())
        })
    }

    #[inline]
    fn fill<'r>(
        &self,
        record: &Record<'r>,
        binding: &Binding,
        values: &mut [Value<'r>],
        scratch: &mut String,
    ) -> Result<Option<Unfit>, Stop> {
        let sources = binding.columns.iter().zip(&binding.binary).zip(&self.shortcuts);
        for (at, (value, ((column, &binary), shortcut))) in
            values.iter_mut().zip(sources).enumerate()
        {
            let text = column.map_or("", |column| record.get(column));
            if !binary && shortcut.read(text, value) {
                continue;
            }
            match read(&self.design.fields()[at], text, record, binding, scratch) {
                Ok(read) => *value = read,
                Err(Failure::NeedsSurvey) => return Err(Stop::NeedsSurvey),
                Err(Failure::Refused(error)) => {
                    return Ok(Some(Unfit { field: Some(at), problem: error.to_string() }));
                }
            }
        }
        Ok(None)
    }

    /// A bad record's texts, spelled so that they mean the same in a file of their own.
    #[cold]
    pub(crate) fn settled(
        &self,
        record: &Record<'_>,
        binding: &Binding,
    ) -> Result<Vec<String>, Stop> {
        let settle = |field: &Field| {
            let text = binding.columns[field.index()].map_or("", |column| record.get(column));
            let mut plain = String::new();
            if let Ok(value) = read(field, text, record, binding, &mut plain) {
                return Ok(field.spell(&value));
            }
            match spelling::respell(field, spelling_of(field, record, binding), text, &mut plain) {
                Ok(true) => Ok(plain),
                Ok(false) | Err(Failure::Refused(_)) => Ok(text.to_owned()),
                Err(Failure::NeedsSurvey) => Err(Stop::NeedsSurvey),
            }
        };
        self.design.fields().iter().map(settle).collect()
    }

    /// The column, the value and what was expected.
    #[cold]
    pub(crate) fn explain(&self, record: &Record<'_>, binding: &Binding, unfit: &Unfit) -> String {
        let Some(at) = unfit.field else { return unfit.problem.clone() };
        let field = &self.design.fields()[at];
        let column = binding.columns[at];
        let name =
            column.map_or(field.input_column(), |column| &record.part().columns()[column].name);
        let found = describe(column.map_or("", |column| record.get(column)), field);
        format!("column {name:?}: found {found}, {}", unfit.problem)
    }
}

#[inline]
fn read<'r>(
    field: &Field,
    text: &'r str,
    record: &Record<'r>,
    binding: &Binding,
    scratch: &mut String,
) -> Result<Value<'r>, Failure> {
    match binding.binary[field.index()] {
        false => spelling::read(field, spelling_of(field, record, binding), text, scratch)
            .or_else(|failure| read_as_shown(field, record, binding).ok_or(failure)),
        true => field.convert(Value::Bytes(unescape(text).into())).map_err(Failure::Refused),
    }
}

/// A spreadsheet shows 15 digits of a number, so its `=1.1*3` is 3.3 to a field that is exact.
#[cold]
fn read_as_shown(field: &Field, record: &Record<'_>, binding: &Binding) -> Option<Value<'static>> {
    let column = binding.columns[field.index()]?;
    let is_cell = record.part().format() == Format::Xlsx && record.is_typed(column);
    if !is_cell || !spelling::is_number(field) {
        return None;
    }
    // In a larger number the digits past the fifteenth are cents or units, and no noise.
    let number = record.get(column).parse().ok().filter(|number: &f64| number.abs() < 1e13)?;
    let shown = format!("{number:.14e}").parse().ok()?;
    field.convert(Value::Float(shown)).ok()
}

#[inline]
fn spelling_of(field: &Field, record: &Record<'_>, binding: &Binding) -> Spelling {
    match binding.columns[field.index()] {
        Some(column) if record.is_typed(column) => Spelling::of_typed(field),
        _ => binding.spellings[field.index()],
    }
}

/// A row of rejects that has no values yet, but only the text of a line in the column `uncut`.
#[cold]
fn still_uncut(record: &Record<'_>, binding: &Binding, uncut: usize) -> Option<Malformed> {
    let is_bare = binding.columns.iter().flatten().all(|&column| record.get(column).is_empty());
    let problem = "it has only `rejected_text`; put its values in their columns, or remove the row";
    let text = record.get(uncut);
    (is_bare && !text.is_empty())
        .then(|| Malformed::new(record.part(), record.place().number, problem.to_owned(), text))
}

fn describe(text: &str, field: &Field) -> String {
    /// The years 1954 to 2064 as spreadsheets count days.
    const DAY_NUMBERS: std::ops::Range<f64> = 20_000.0..60_000.0;
    match text.char_indices().nth(80) {
        _ if text.is_empty() => "nothing".to_owned(),
        Some(_) if matches!(field.ty(), Type::Text | Type::Bytes) => {
            format!("{} bytes", text.len())
        }
        Some((cut, _)) => format!("{:?}…", &text[..cut]),
        None if field.ty().is_time()
            && text.parse().is_ok_and(|days| DAY_NUMBERS.contains(&days)) =>
        {
            format!("{text:?} (a spreadsheet's number for a day? format the column as dates there)")
        }
        None => format!("{text:?}"),
    }
}

/// Empties a vector for values that borrow from another record. It keeps its allocation.
#[inline]
fn recycle<'b>(mut values: Vec<Value<'_>>) -> Vec<Value<'b>> {
    values.clear();
    values.into_iter().map(|_| Value::Missing).collect()
}

/// Reads the commonest values straight into their place in a record. Moving each through the
/// results of [`spelling::read`] would take a fifth of a load's time.
#[derive(Clone, Copy)]
enum Shortcut<'a> {
    None,
    /// For at most this many digits, which always fit the field.
    Integer(usize),
    /// For text other than these spellings of a missing value.
    Text(&'a [String]),
}

impl<'a> Shortcut<'a> {
    fn of(design: &'a Design, field: &Field) -> Self {
        match field.ty() {
            _ if field.values().is_some() => Self::None,
            Type::Int => Self::Integer(18),
            Type::Int32 => Self::Integer(9),
            Type::Int16 => Self::Integer(4),
            Type::Text => Self::Text(&design.draft().missing),
            _ => Self::None,
        }
    }

    /// Returns false if `text` must take the long way.
    #[inline]
    fn read<'t>(self, text: &'t str, value: &mut Value<'t>) -> bool {
        match self {
            Self::Integer(most) => {
                let negative = text.starts_with('-');
                let digits = &text.as_bytes()[usize::from(negative)..];
                if digits.is_empty() || digits.len() > most {
                    return false;
                }
                let mut number = 0_i64;
                let mut all_digits = true;
                for digit in digits.iter().map(|byte| byte.wrapping_sub(b'0')) {
                    all_digits &= digit < 10;
                    number = number.wrapping_mul(10).wrapping_add(digit.into());
                }
                *value = Value::Int(if negative { number.wrapping_neg() } else { number });
                all_digits
            }
            Self::Text(missing) if !text.is_empty() && missing.iter().all(|word| word != text) => {
                *value = text.into();
                true
            }
            _ => false,
        }
    }
}
