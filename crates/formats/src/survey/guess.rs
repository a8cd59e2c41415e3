//! Picks the narrowest type that loses nothing of a column.

use super::tally::{Cases, Numbers};
use super::{ColumnSurvey, FileColumn};
use crate::spelling::DecimalMark;
use crate::{Declared, Result};

/// The most digits in a decimal.
const DECIMAL_DIGITS: u32 = 38;

/// The type that holds all of a column's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guess {
    /// Anything, kept as written.
    Text,
    /// Raw bytes.
    Bytes,
    /// Whole numbers of 64 bits.
    Int,
    /// Numbers that a double holds to the last digit written.
    Float,
    /// Exact numbers with this many decimals.
    Decimal(u8),
    /// `true` and `false`.
    Bool,
    /// Days.
    Date,
    /// Instants, to the millisecond.
    DateTime,
    /// Always this many digits, at times with leading zeros.
    Digits(u8),
}

impl ColumnSurvey {
    /// The column's type. Fails where its numbers or dates have two readings.
    pub fn guess(&self) -> Result<Guess> {
        let tally = &self.tally;
        let all = |count: u64| count == tally.present;
        Ok(match self.declared {
            Some(Declared::Binary) if tally.any_binary => Guess::Bytes,
            Some(Declared::Text | Declared::Binary) => Guess::Text,
            Some(Declared::Float) if all(tally.with_point.count) => Guess::Float,
            Some(Declared::Decimal(scale))
                if tally.with_point.most_whole_digits + u32::from(scale) <= DECIMAL_DIGITS =>
            {
                Guess::Decimal(scale)
            }
            _ if tally.present == 0 => Guess::Text,
            _ if all(tally.truths) => Guess::Bool,
            _ if all(tally.times) && tally.too_fine_times.count == 0 => {
                self.files.iter().try_for_each(|file| file.date_order().map(drop))?;
                if tally.any_time_of_day { Guess::DateTime } else { Guess::Date }
            }
            _ if all(tally.compact_times) && names_a_time(&self.name) => {
                if tally.digit_lengths == 1 << 8 { Guess::Date } else { Guess::DateTime }
            }
            _ if tally.any_code => match tally.digit_lengths.trailing_zeros() as u8 {
                length @ ..=18 if all(tally.all_digits) && tally.digit_lengths == 1 << length => {
                    Guess::Digits(length)
                }
                _ => Guess::Text,
            },
            _ if self.holds_codes() => Guess::Text,
            _ if self.files.iter().all(FileColumn::holds_numbers) => self.guess_number()?,
            _ => Guess::Text,
        })
    }

    /// Programs write a power of ten as `1e5`, `1E+05` or `1.0E5`, so among plain digits `1E5` is a code.
    fn holds_codes(&self) -> bool {
        let Cases { count, first } = &self.tally.bare_exponents;
        first.as_ref().is_some_and(|example| example.text.contains('E'))
            && count + self.tally.all_digits == self.tally.present
    }

    fn guess_number(&self) -> Result<Guess> {
        let mut numbers = Numbers::default();
        for file in &self.files {
            numbers.add(match file.decimal_mark(false)? {
                DecimalMark::Point => &file.tally.with_point,
                DecimalMark::Comma => &file.tally.with_comma,
            });
        }
        let fits_decimal = numbers.most_whole_digits + numbers.most_decimals <= DECIMAL_DIGITS;
        let long_ids = numbers.any_too_large && self.tally.all_digits == self.tally.present;
        Ok(match numbers {
            _ if numbers.count < self.tally.present || long_ids => Guess::Text,
            _ if !numbers.any_fraction && !numbers.any_too_large => Guess::Int,
            _ if !numbers.any_too_fine => Guess::Float,
            _ if fits_decimal => Guess::Decimal(numbers.most_decimals as u8),
            _ => Guess::Text,
        })
    }

    /// Whether some record has no value here, if the column is read as `guess`.
    pub fn has_missing(&self, guess: Guess) -> bool {
        match guess {
            Guess::Text | Guess::Bytes => self.tally.non_empty < self.records,
            _ => self.tally.present < self.records,
        }
    }

    /// What the user should know of why the column's type is `guess`.
    pub fn note(&self, guess: Guess) -> Option<String> {
        let tally = &self.tally;
        let (cases, remark) = match guess {
            _ if self.declared.is_some() => return None,
            Guess::Text if tally.times == tally.present => (
                &tally.too_fine_times,
                "makes it text, since a datetime holds nothing finer than a millisecond",
            ),
            Guess::Text if self.holds_codes() => (
                &tally.bare_exponents,
                "makes it text, since it looks more like a code than a number",
            ),
            Guess::Text if 2 * tally.words.count < tally.present => {
                (&tally.words, "makes it text, though most of its values are not")
            }
            Guess::Int | Guess::Float | Guess::Decimal(_) => (
                &tally.bare_exponents,
                "is read as a number; if it is a code, declare the field as text in a design",
            ),
            _ => return None,
        };
        let example = cases.first.as_ref()?;
        let file = self.files.iter().find(|file| file.part.file == example.place.file)?;
        Some(file.remark(example, remark))
    }
}

impl FileColumn {
    fn holds_numbers(&self) -> bool {
        self.tally.with_point.count.max(self.tally.with_comma.count) == self.tally.present
    }
}

/// Whether digits such as `20180612` in a column of this name are a time rather than an id.
fn names_a_time(name: &str) -> bool {
    let name = name.to_lowercase();
    let mut words = name.split(|c: char| !c.is_alphanumeric());
    ["时间", "時間", "日期", "日付"].iter().any(|word| name.contains(word))
        || ["time", "date", "stamp"].iter().any(|word| name.ends_with(word))
        || words.any(|word| matches!(word, "time" | "date" | "day" | "dt" | "ts" | "at"))
}
