//! A field of a design: its type, how its input is spelled, and how it is stored.

use easy_ext::ext;
use rowhouse_types::ValueExt;
use rowhouse_types::{TypeExt, is_usual_missing, means_missing};
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use rowhouse_types::{
    Ambiguous, DAY_MS, Period, Printed, TimeFormat, Type, Value, ValueError, Zone, did_you_mean,
    parse_as,
};

use crate::draft::{Draft, FieldDraft};
use crate::error::{Problem, choice};
use crate::foreign::Foreign;

/// How a field's value is kept in a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stored {
    /// As Java's `Bytes.toBytes` gives it.
    Java,
    /// As `query` prints it.
    Text,
    /// As text in the field's `format`.
    Formatted,
    /// Not at all: it is the time of a cell, and cannot be written.
    Timestamp,
    /// As Apache Phoenix or `OrderedBytes` writes it.
    Foreign(Foreign),
}

/// A field of a design.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    index: usize,
    name: String,
    ty: Type,
    optional: bool,
    required: bool,
    from: Option<String>,
    time: TimeFormat,
    precision: Option<Period>,
    /// In order, and without repeats.
    values: Option<Vec<Value<'static>>>,
    stored: Stored,
    missing: Vec<String>,
}

impl Field {
    /// The field's place among its design's fields, and so in a record.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its type.
    pub fn ty(&self) -> Type {
        self.ty
    }

    /// Whether its type ends in `?`. A field that no key names may be missing regardless.
    pub fn is_optional(&self) -> bool {
        self.optional
    }

    /// Whether every record must have a value for it, even if no key names it.
    pub fn is_required(&self) -> bool {
        self.required
    }

    /// The zone in which its times print.
    pub fn zone(&self) -> &Zone {
        &self.time.zone
    }

    /// A value's text, as `query` prints it.
    pub fn display<'a>(&'a self, value: &'a Value<'a>) -> Printed<'a> {
        value.display(self.zone())
    }

    #[cold]
    fn is_rarer_missing(&self, text: &str) -> bool {
        means_missing(text) || self.missing.iter().any(|word| word == text)
    }

    #[inline]
    fn admit<'a>(&self, value: Value<'a>) -> Result<Value<'a>, ValueError> {
        match &self.values {
            _ if self.stored == Stored::Timestamp => Err(ValueError::new(
                "no value: the field shows the time of a cell, and cannot be written",
            )),
            Some(values) if values.binary_search_by(|listed| listed.compare(&value)).is_err() => {
                Err(self.not_listed(values))
            }
            _ => Ok(value),
        }
    }

    #[cold]
    fn not_listed(&self, values: &[Value<'_>]) -> ValueError {
        let listed: Vec<_> =
            values.iter().take(20).map(|value| self.display(value).to_string()).collect();
        let more = if values.len() > listed.len() { ", …" } else { "" };
        ValueError::new(format!("one of the field's `values` ({}{more})", listed.join(", ")))
    }

    pub(crate) fn source(&self) -> Source {
        Source { index: self.index, ty: self.ty, precision: self.precision }
    }

    pub(crate) fn find<'a>(fields: &'a [Field], name: &str) -> Result<&'a Field, Problem> {
        fields.iter().find(|field| field.name == name).ok_or_else(|| {
            let help = did_you_mean(name, fields.iter().map(Field::name), "fields");
            Problem::new(format!("there is no field called `{name}`")).help(help)
        })
    }

    pub(crate) fn build(index: usize, design: &Draft, layout: Layout) -> Result<Field, Problem> {
        let draft = &design.fields[index];
        let spelled = draft.ty.trim();
        let ty = spelled.strip_suffix('?').unwrap_or(spelled).parse().map_err(|help: String| {
            Problem::new(format!("`{spelled}` is not a type")).help(help).under("type")
        })?;
        let mut field = Field {
            index,
            name: draft.name.clone(),
            ty,
            optional: spelled.ends_with('?'),
            required: draft.required == Some(true),
            from: draft.from.clone(),
            time: time_format(draft, ty)?,
            precision: precision(draft).map_err(|problem| problem.under("precision"))?,
            values: None,
            stored: Stored::Java,
            missing: design.missing.clone(),
        };
        let values = draft.values.as_deref().map(|values| field.closed_list(values));
        field.values = values.transpose().map_err(|problem| problem.under("values"))?;
        field.stored = stored(draft, ty, layout).map_err(|problem| problem.under("stored"))?;
        if field.required && (field.optional || field.stored == Stored::Timestamp) {
            let problem = Problem::new("a field that may be missing cannot be required");
            return Err(problem.help("remove this, or the `?` of the type").under("required"));
        }
        Ok(field)
    }

    fn closed_list(&self, texts: &[String]) -> Result<Vec<Value<'static>>, Problem> {
        let read = |(i, text): (usize, &String)| match self.parse(text) {
            Ok(Value::Missing) => Err(Problem::new("this stands for a missing value")
                .help("leave it out, and end the type in `?`")
                .under(i)),
            Ok(value) => Ok(value.into_owned()),
            Err(error) => {
                Err(Problem::new(format!("`{text}` does not fit the field: {error}")).under(i))
            }
        };
        let mut values = texts.iter().enumerate().map(read).collect::<Result<Vec<_>, _>>()?;
        values.sort_by(|a, b| a.compare(b));
        values.dedup();
        if values.is_empty() {
            return Err(
                Problem::new("`values` is empty").help("list the values, or remove the option")
            );
        }
        Ok(values)
    }
}

/// For Rowhouse's own crates.
#[ext(FieldExt)]
pub impl Field {
    /// The input column that it is read from.
    fn input_column(&self) -> &str {
        self.from.as_deref().unwrap_or(&self.name)
    }

    /// How its times are spelled.
    fn time_format(&self) -> &TimeFormat {
        &self.time
    }

    /// The closed list of its values, in order.
    fn values(&self) -> Option<&[Value<'static>]> {
        self.values.as_deref()
    }

    /// How its cells hold it.
    fn stored(&self) -> Stored {
        self.stored
    }

    /// Reads a value from input text. Only a `bytes` field allocates.
    ///
    /// # Errors
    /// If the text is neither a spelling of a missing value nor one that the field holds exactly.
    #[inline]
    fn parse<'a>(&self, text: &'a str) -> Result<Value<'a>, ValueError> {
        let (text, missing) = match self.ty {
            Type::Text => (text, text.is_empty() || self.missing.iter().any(|word| word == text)),
            Type::Bytes => (text, is_usual_missing(text)),
            _ => (text.trim_ascii(), is_usual_missing(text.trim_ascii())),
        };
        if missing {
            return Ok(Value::Missing);
        }
        match parse_as(self.ty, &self.time, text) {
            Err(_) if self.is_rarer_missing(text) => Ok(Value::Missing),
            parsed => self.admit(parsed?),
        }
    }

    /// Reads a value as it prints, so that a time is ISO 8601 whatever the `format`.
    ///
    /// # Errors
    /// As for [`Field::parse`].
    fn parse_printed<'a>(&self, text: &'a str) -> Result<Value<'a>, ValueError> {
        parse_as(self.ty, &self.time.iso(), text)
            .map_or_else(|_| self.parse(text), |v| self.admit(v))
    }

    /// A value as it prints, or in another standard form if [`Field::parse`] would take that for
    /// another value.
    fn spell(&self, value: &Value<'_>) -> String {
        let printed = self.display(value).to_string();
        match value {
            _ if self.parse(&printed).is_ok_and(|read| read == *value) => printed,
            Value::Date(_) => printed + "T00:00:00",
            Value::DateTime(_) | Value::FineDateTime(_) => printed.replace('T', " "),
            Value::Bytes(bytes) => bytes.iter().map(|byte| format!("\\x{byte:02X}")).collect(),
            _ => printed,
        }
    }

    /// Whether only [`Field::spell`] gives text that is sure to be read back as the same value.
    fn may_misread_printed(&self) -> bool {
        let after_year = self.time.pattern.as_deref().and_then(|format| format.strip_prefix("%Y-"));
        self.ty == Type::Bytes || after_year.is_some_and(|rest| !rest.starts_with("%m"))
    }

    /// Converts a value of any type, if nothing is lost. Text is read as by [`Field::parse`].
    ///
    /// # Errors
    /// If the field cannot hold the value exactly.
    #[inline]
    fn convert<'a>(&self, value: Value<'a>) -> Result<Value<'a>, ValueError> {
        let converted = match (self.ty, value) {
            (_, Value::Missing) => return Ok(Value::Missing),
            (_, Value::Text(Cow::Borrowed(text))) => return self.parse(text),
            (_, Value::Text(Cow::Owned(text))) => return self.parse(&text).map(Value::into_owned),
            (_, Value::Bytes(bytes)) if bytes.is_empty() => return Ok(Value::Missing),
            (Type::Bytes, same @ Value::Bytes(_)) | (Type::Int, same @ Value::Int(_)) => Some(same),
            (_, Value::Bytes(bytes)) => {
                let text = str::from_utf8(&bytes).map_err(|_| self.ty.refusal())?;
                return self.parse(text).map(Value::into_owned);
            }
            (_, Value::Float(x)) if x.is_nan() => {
                return Err(ValueError::new("a number, which NaN is not"));
            }
            (Type::Date, Value::Date(days)) => self.ty.value_at(days.into()),
            (Type::DateTime, Value::DateTime(ms)) => self.ty.value_at(ms.into()),
            (Type::DateTime | Type::FineDateTime(_), Value::Date(days)) => {
                return self
                    .convert(Value::DateTime(self.zone().first_showing(i64::from(days) * DAY_MS)));
            }
            (Type::DateTime | Type::FineDateTime(_), time) if let Some(nanos) = time.nanos() => {
                Some(self.ty.time_at(nanos)?)
            }
            (
                Type::Text | Type::Bytes | Type::Date | Type::DateTime | Type::FineDateTime(_),
                other,
            ) => {
                return self.convert(self.display(&other).to_string().into());
            }
            (ty, number) => ty.convert_number(&number),
        };
        self.admit(converted.ok_or_else(|| self.ty.refusal())?)
    }
}

fn precision(draft: &FieldDraft) -> Result<Option<Period>, Problem> {
    let periods =
        [Period::Year, Period::Month, Period::Day, Period::Hour, Period::Minute, Period::Second];
    choice(&draft.precision, &periods.map(|period| (period.name(), period)))
}

fn time_format(draft: &FieldDraft, ty: Type) -> Result<TimeFormat, Problem> {
    let options = [
        ("format", &draft.format),
        ("zone", &draft.zone),
        ("ambiguous", &draft.ambiguous),
        ("precision", &draft.precision),
    ];
    if let Some((option, _)) = options.iter().find(|(_, value)| value.is_some() && !ty.is_time()) {
        let message = format!("`{option}` is for dates and times, and this field's type is {ty}");
        return Err(Problem::new(message)
            .help("remove it, or change the type")
            .on_name()
            .under(option));
    }
    let zone = draft.zone.as_deref().map(|name| {
        Zone::named(name).map_err(|help| {
            Problem::new(format!("there is no zone called `{name}`")).help(help).under("zone")
        })
    });
    let sides = [("earlier", Ambiguous::Earlier), ("later", Ambiguous::Later)];
    let ambiguous =
        choice(&draft.ambiguous, &sides).map_err(|problem| problem.under("ambiguous"))?;
    let time = TimeFormat {
        pattern: draft.format.clone(),
        zone: zone.transpose()?.unwrap_or_default(),
        ambiguous,
    };
    if time.pattern.is_some() && !time.pattern_works() {
        let help = "write `unix`, `unix_ms`, `unix_us`, `unix_ns`, or a strftime pattern with at least a year and month, such as %Y-%m-%d %H:%M:%S";
        return Err(Problem::new("no date can be read in this format").help(help).under("format"));
    }
    Ok(time)
}

fn stored(draft: &FieldDraft, ty: Type, layout: Layout) -> Result<Stored, Problem> {
    let forms = [("text", Stored::Text), ("java", Stored::Java), ("timestamp", Stored::Timestamp)];
    let stored = draft.stored.as_deref();
    if layout.is_foreign() && forms.iter().all(|(name, _)| stored != Some(name)) {
        return Foreign::new(layout == Layout::Phoenix, ty, stored).map(Stored::Foreign);
    }
    match choice(&draft.stored, &forms)? {
        Some(Stored::Timestamp) if ty != Type::DateTime && ty != Type::Int => {
            Err(Problem::new(format!("the time of a cell is no {ty}"))
                .help("make the field a datetime or an int"))
        }
        Some(Stored::Timestamp) => Ok(Stored::Timestamp),
        // These have one form, so a change of layout is no change to them.
        _ if matches!(ty, Type::Text | Type::Bytes | Type::Digits(_)) => Ok(Stored::Java),
        Some(Stored::Text) if draft.format.is_some() => Ok(Stored::Formatted),
        Some(stored) => Ok(stored),
        None => Ok(if layout == Layout::Text { Stored::Text } else { Stored::Java }),
    }
}

/// Whether keys and values are compact or readable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Compact, with values as Java's `Bytes.toBytes` gives them.
    Binary,
    /// Readable, with a separator between the parts of a key.
    Text,
    /// That of Apache Phoenix, which is only read.
    Phoenix,
    /// That of HBase's `OrderedBytes`, which is only read.
    Ordered,
}

impl Layout {
    pub(crate) fn is_foreign(self) -> bool {
        matches!(self, Self::Phoenix | Self::Ordered)
    }
}

/// The field that a term reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source {
    /// Its place among the design's fields.
    pub index: usize,
    /// Its type.
    pub ty: Type,
    /// The period at whose start all its times are, if there is one.
    pub precision: Option<Period>,
}
