//! Picks the narrowest type that loses nothing of a column.

use rowhouse_types::Type;

use super::ColumnSurvey;
use super::cases::{Cases, Example};
use super::tally::Numbers;
use crate::spelling::DecimalMark;
use crate::{Declared, Result};

/// The most digits in a decimal.
const DECIMAL_DIGITS: u32 = 38;

impl ColumnSurvey {
    /// The column's type. Fails where its numbers or dates have two readings, and where a few
    /// values would make text of them.
    pub fn guess(&self) -> Result<Type> {
        let tally = &self.tally;
        let all = |count: u64| count == tally.present;
        Ok(match self.declared {
            Some(Declared::Binary) if tally.any_binary => Type::Bytes,
            Some(Declared::Text | Declared::Binary) => Type::Text,
            Some(Declared::Float) => Type::Float,
            Some(Declared::Int) => Type::Int,
            Some(Declared::Bool) => Type::Bool,
            Some(Declared::Date) => Type::Date,
            Some(Declared::DateTime(3)) => Type::DateTime,
            Some(Declared::DateTime(digits)) => Type::FineDateTime(digits),
            Some(Declared::Decimal(scale))
                if tally.with_point.most_whole_digits + u32::from(scale) <= DECIMAL_DIGITS =>
            {
                Type::Decimal(scale)
            }
            _ if tally.present == 0 && tally.any_zero_date => Type::DateTime,
            _ if tally.present == 0 && tally.any_nan => Type::Float,
            _ if tally.present == 0 => Type::Text,
            _ if all(tally.bytea) => Type::Bytes,
            _ if all(tally.truths.count) && !self.is_quoted() => Type::Bool,
            _ if all(tally.times.count) => {
                self.files.iter().try_for_each(|file| file.date_order().map(drop))?;
                match tally.fine_digits {
                    0 if tally.any_time_of_day => Type::DateTime,
                    0 => Type::Date,
                    digits => Type::FineDateTime(digits),
                }
            }
            _ if all(tally.compact_times) && names_a_time(&self.name) => {
                if tally.digit_lengths == 1 << 8 { Type::Date } else { Type::DateTime }
            }
            _ if self.is_quoted() => Type::Text,
            _ if tally.codes.count > 0 && tally.times.count <= tally.numbers.count => {
                match tally.digit_lengths.trailing_zeros() as u8 {
                    length @ ..=18
                        if all(tally.all_digits) && tally.digit_lengths == 1 << length =>
                    {
                        Type::Digits(length)
                    }
                    _ => Type::Text,
                }
            }
            _ if self.holds_codes() => Type::Text,
            _ if all(self.readable_numbers()) => self.guess_number()?,
            _ => self.refuse_mixture().map(|()| Type::Text)?,
        })
    }

    /// Whether the file says of most of what looks like numbers or truth values that it is text.
    fn is_quoted(&self) -> bool {
        let tally = &self.tally;
        let lookalikes = tally.numbers.count + tally.truths.count;
        2 * tally.quoted.count > lookalikes && lookalikes >= tally.times.count
    }

    /// Programs write a power of ten as `1e5`, `1E+05` or `1.0E5`, so among plain digits `1E5` is a code.
    fn holds_codes(&self) -> bool {
        let Cases { count, first } = &self.tally.bare_exponents;
        first.as_ref().is_some_and(|example| example.text.contains('E'))
            && count + self.tally.all_digits == self.tally.present
    }

    fn guess_number(&self) -> Result<Type> {
        let mut numbers = Numbers::default();
        for file in &self.files {
            numbers.add(match file.decimal_mark(false)? {
                DecimalMark::Point => &file.tally.with_point,
                DecimalMark::Comma => &file.tally.with_comma,
            });
        }
        let tally = &self.tally;
        let is_finite = tally.infinities.count == 0;
        let fits_decimal =
            is_finite && numbers.most_whole_digits + numbers.most_decimals <= DECIMAL_DIGITS;
        let is_whole = is_finite && !numbers.any_fraction && !tally.any_typed_float;
        let is_typed = self.files.iter().all(|file| file.part.has_types());
        let long_ids = numbers.any_past_unsigned
            && tally.all_digits == tally.present
            && !(is_typed && fits_decimal);
        Ok(match numbers {
            _ if long_ids => Type::Text,
            _ if numbers.count < tally.present => self.refuse_mixture().map(|()| Type::Text)?,
            _ if is_whole && !numbers.any_too_large => Type::Int,
            _ if is_whole && !numbers.any_exponent && fits_decimal => Type::Decimal(0),
            _ if !numbers.any_too_fine => Type::Float,
            _ if fits_decimal => Type::Decimal(numbers.most_decimals as u8),
            _ => return Err(self.too_many_digits()),
        })
    }

    /// Whether some record has no value here. In text, the likes of `NA` are values.
    pub fn has_missing(&self, as_text: bool) -> bool {
        let is_literal = as_text || self.declared == Some(Declared::Binary);
        self.records > if is_literal { self.tally.non_empty } else { self.tally.present }
    }

    /// What the user should know of why the column's type is `guess`.
    pub fn note(&self, guess: Type) -> Option<String> {
        let tally = &self.tally;
        let is_mostly = |count: u64| 2 * count >= tally.present;
        let (example, remark) = match guess {
            _ if self.declared.is_some() => return None,
            Type::Text if self.is_quoted() && is_mostly(tally.quoted.count) => (
                first(&tally.quoted)?,
                "is text in the file, and stays text; --type makes it another",
            ),
            Type::Text if self.holds_codes() => (
                first(&tally.bare_exponents)?,
                "makes it text, since it looks more like a code than a number",
            ),
            Type::Text if tally.codes.count > 0 && tally.numbers.count == tally.present => (
                first(&tally.codes).filter(|_| tally.codes.count < tally.present)?,
                "makes it text, since it looks more like a code than a number",
            ),
            Type::Text if tally.all_digits == tally.present && tally.currencies.is_empty() => (
                first(&tally.too_fine).or(first(&tally.numbers))?,
                "is text, since the column has numbers past 64 bits, which look like ids",
            ),
            Type::Text => {
                let mixture = self.mixture()?;
                let is_notable =
                    2 * mixture.fitting > tally.present || is_mostly(tally.numbers.count);
                (
                    *mixture.others.first().filter(|_| is_notable)?,
                    "makes it text, though most of its values are not",
                )
            }
            Type::Int | Type::Float | Type::Decimal(_) => match tally.currencies.first() {
                Some((_, amounts)) => {
                    (first(amounts)?, "is read as a number, without its sign of currency")
                }
                None => (
                    first(&tally.bare_exponents)?,
                    "is read as a number; if it is a code, make the field text with --type",
                ),
            },
            _ => return None,
        };
        Some(self.file_of(example).remark(example, remark))
    }
}

fn first(cases: &Cases) -> Option<&Example> {
    cases.first.as_deref()
}

/// Whether digits such as `20180612` in a column of this name are a time rather than an id.
fn names_a_time(name: &str) -> bool {
    let name = name.to_lowercase();
    let mut words = name.split(|c: char| !c.is_alphanumeric());
    ["时间", "時間", "日期", "日付"].iter().any(|word| name.contains(word))
        || ["time", "date", "stamp"].iter().any(|word| name.ends_with(word))
        || words.any(|word| matches!(word, "time" | "date" | "day" | "dt" | "ts" | "at"))
}
