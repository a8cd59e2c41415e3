//! Refuses to make text of a column that is nearly all numbers or times.
//!
//! As text it would sort and compare wrongly, and only the user knows what the other values mean.

use super::cases::{Cases, Example, WORDS_KEPT};
use super::{ColumnSurvey, FileColumn};
use crate::error::excerpt;
use crate::spelling::DecimalMark;
use crate::{Error, Result};

/// What a spreadsheet shows for a formula that failed.
const SHEET_ERRORS: [&str; 7] =
    ["#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"];

/// A column's commonest kind of value, and what else it has.
pub(super) struct Mixture<'a> {
    /// The type that holds that kind.
    ty: &'static str,
    pub fitting: u64,
    /// Examples of the rest, in the order of the input.
    pub others: Vec<&'a Example>,
}

impl ColumnSurvey {
    /// How many values are numbers, by one decimal mark in each file and in one currency.
    pub(super) fn readable_numbers(&self) -> u64 {
        let numbers: u64 = self.files.iter().map(FileColumn::readable_numbers).sum();
        numbers.saturating_sub(self.foreign_amounts().map(|cases| cases.count).sum())
    }

    fn foreign_amounts(&self) -> impl Iterator<Item = &Cases> {
        self.tally.ranked_currencies().into_iter().skip(1).map(|(_, cases)| cases)
    }

    pub(super) fn mixture(&self) -> Option<Mixture<'_>> {
        let tally = &self.tally;
        let most = tally.numbers.count.max(tally.times.count).max(tally.truths.count);
        let (ty, fitting, others) = if most == 0 {
            return None;
        } else if most == tally.times.count {
            let ty = match tally.fine_digits {
                0 if tally.any_time_of_day => "datetime",
                0 => "date",
                6 => "datetime(6)",
                _ => "datetime(9)",
            };
            (ty, most, vec![&tally.numbers, &tally.infinities, &tally.truths])
        } else if most == tally.numbers.count {
            let is_whole = !tally.with_point.any_fraction && !tally.with_comma.any_fraction;
            let mut others = vec![&tally.times, &tally.truths];
            others.extend(self.files.iter().map(FileColumn::with_other_mark));
            others.extend(self.foreign_amounts());
            (if is_whole { "int" } else { "float" }, self.readable_numbers(), others)
        } else {
            ("bool", most, vec![&tally.numbers, &tally.infinities, &tally.times])
        };
        let others = others.into_iter().filter_map(|cases| cases.first.as_deref());
        let mut others: Vec<_> = others.chain(&tally.words.examples).collect();
        others.sort_by_key(|example| example.place);
        others.truncate(WORDS_KEPT);
        Some(Mixture { ty, fitting, others })
    }

    /// Fails if the other values are a tenth at most, or a quarter and of one or two spellings, or
    /// a spreadsheet's errors.
    pub(super) fn refuse_mixture(&self) -> Result<()> {
        let tally = &self.tally;
        let Some(Mixture { ty, fitting, others }) = self.mixture() else { return Ok(()) };
        let rest = tally.present - fitting;
        let is_few = rest * if others.len() <= 2 { 4 } else { 10 } <= tally.present;
        let is_time = ty.starts_with("date");
        let is_endless = is_time && rest == tally.infinities.count;
        let is_failed = others.iter().all(|other| SHEET_ERRORS.contains(&&*other.text));
        let stops = ty != "bool" && (is_few || is_endless || is_failed);
        let Some(first) = others.first().filter(|_| stops) else {
            return Ok(());
        };
        let mut problem =
            format!("is not a {}", if is_time { "time" } else { "number like the rest" });
        for other in &others[1..] {
            let place = self.file_of(other).locate(other);
            problem += &format!(", nor is {} ({place})", excerpt(&other.text));
        }
        problem += &format!(", though {fitting} of the column's {} values are. ", tally.present);
        // A number cannot stand for a missing value.
        let is_word = |text: &&str| !text.parse().is_ok_and(f64::is_finite);
        let words = others.iter().map(|other| &*other.text).filter(is_word);
        let flags: String = words.map(|word| format!(" --missing {}", shell_word(word))).collect();
        if !flags.is_empty() {
            problem += &format!("If no value is meant, give{flags} (`missing` in a design). ");
        }
        problem += &format!(
            "To keep the column as text, give {}. To set such records aside, give {} --rejects FILE",
            self.type_flag("text"),
            self.type_flag(ty),
        );
        Err(self.file_of(first).blame(first, &problem))
    }

    /// The refusal of numbers that neither a float nor a decimal holds.
    pub(super) fn too_many_digits(&self) -> Error {
        let example = self.tally.too_fine.first.as_ref().expect("a value was found too fine");
        let problem = format!(
            "has more digits than a float keeps, and no decimal holds all of the column. To round \
             it, give {}. To keep it as text, give {}",
            self.type_flag("float"),
            self.type_flag("text"),
        );
        self.file_of(example).blame(example, &problem)
    }

    fn type_flag(&self, ty: &str) -> String {
        format!("--type {}", shell_word(&format!("{}={ty}", self.name)))
    }

    pub(super) fn file_of(&self, example: &Example) -> &FileColumn {
        let file = self.files.iter().find(|file| file.part.file == example.place.file);
        file.expect("an example is from one of the column's files")
    }
}

impl FileColumn {
    fn readable_numbers(&self) -> u64 {
        match self.stated.mark {
            Some(DecimalMark::Point) => self.tally.with_point.count,
            Some(DecimalMark::Comma) => self.tally.with_comma.count,
            None => self.tally.readable_numbers(),
        }
    }

    fn with_other_mark(&self) -> &Cases {
        match self.stated.mark.or(self.tally.mark()) {
            Some(DecimalMark::Comma) => &self.tally.only_point,
            _ => &self.tally.only_comma,
        }
    }
}

/// `text` as one argument of a command.
fn shell_word(text: &str) -> String {
    match text.chars().all(|c| c.is_alphanumeric() || "=_-./".contains(c)) {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', "'\\''")),
    }
}
