//! Settles how one file spells the values of a column that have two readings.
//!
//! One program wrote a file, so its other columns count as evidence. Another file may be from
//! another country, so it never decides what a number means.

use std::sync::Arc;

use super::cases::Example;
use super::tally::Tally;
use crate::error::{ErrorExt, excerpt};
use crate::spelling::{Currency, DateOrder, DecimalMark};
use crate::{Error, Format, Options, Part, Result};

/// What one column's values look like in one file.
pub struct FileColumn {
    pub(super) part: Arc<Part>,
    pub(super) column: usize,
    pub(super) tally: Tally,
    /// What the user says.
    pub(super) stated: Habits,
    /// What the file's other columns show, where they agree.
    pub(super) neighbours: Habits,
    /// Whether some file has a decimal comma in this column.
    pub(super) comma_elsewhere: bool,
    /// The order that the column has in the files of the same kind, where they agree.
    pub(super) order_elsewhere: Option<DateOrder>,
    /// The commonest currency sign that the column has in all files.
    pub(super) currency: Option<Currency>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Habits {
    pub mark: Option<DecimalMark>,
    pub order: Option<DateOrder>,
}

impl Habits {
    pub(super) fn shown_by(tallies: &[Tally]) -> Self {
        Self {
            mark: unanimous(tallies.iter().filter(|t| t.is_numeric()).filter_map(Tally::mark)),
            order: unanimous(tallies.iter().filter(|t| t.is_temporal()).filter_map(Tally::order)),
        }
    }
}

pub(super) fn unanimous<T: PartialEq>(mut votes: impl Iterator<Item = T>) -> Option<T> {
    let first = votes.next()?;
    votes.all(|vote| vote == first).then_some(first)
}

impl FileColumn {
    /// The currency sign that the column's amounts may have.
    pub fn currency(&self) -> Option<Currency> {
        self.currency
    }

    /// Whether its values are bytes as PostgreSQL writes them. Fails if they may as well be in
    /// HBase's notation, unless `options` say so or the column's type was inferred.
    pub fn holds_bytea(&self, options: &Options) -> Result<bool> {
        let tally = &self.tally;
        let is_sure = tally.any_sure_bytea || self.part.has_escapes() || options.all_columns;
        match &tally.either_bytes.first {
            _ if tally.bytea < tally.present => Ok(false),
            Some(example) if !is_sure && options.escapes.is_none() => Err(self.blame(
                example,
                "may be PostgreSQL's hex, or one escaped byte and then text. For hex, load with \
                 --key or from the text form of COPY; otherwise give --escapes=false",
            )),
            _ => Ok(is_sure),
        }
    }

    /// The decimal mark of the numbers that are text. `whole` says that they are known to be
    /// integers. Fails if the file leaves open what a value such as `1,234` means.
    pub fn decimal_mark(&self, whole: bool) -> Result<DecimalMark> {
        let tally = &self.tally;
        let settled = |mark: Option<DecimalMark>, example| {
            let problem = "may have decimals or grouped thousands; say which mark is the decimal \
                           one, with --decimal comma or --decimal point";
            mark.ok_or_else(|| self.blame(example, problem))
        };
        let with_point = tally.either_with_point.first.as_deref();
        let with_comma = tally.either_with_comma.first.as_deref();
        match (self.stated.mark, tally.mark(), with_point, with_comma) {
            (Some(mark), ..) => Ok(mark),
            (_, Some(DecimalMark::Comma), Some(example), _) if tally.only_point.count > 0 => {
                settled(None, example)
            }
            (_, Some(mark), ..) => Ok(mark),
            (_, _, Some(_), Some(example)) => settled(None, example),
            (_, _, Some(example), None) => settled(self.mark_despite_points(whole), example),
            (_, _, None, Some(example)) => settled(self.mark_despite_commas(whole), example),
            (_, _, None, None) => Ok(DecimalMark::Point),
        }
    }

    /// For a column whose only marks are as in `1,234`.
    fn mark_despite_commas(&self, whole: bool) -> Option<DecimalMark> {
        let favours_point =
            self.part.is_separated_by(b',') || self.part.format != Format::Delimited;
        match self.neighbours.mark {
            Some(DecimalMark::Comma) if whole => None,
            Some(mark) => Some(mark),
            None => {
                (!self.comma_elsewhere && (whole || favours_point)).then_some(DecimalMark::Point)
            }
        }
    }

    /// For a column whose only marks are as in `1.234`.
    fn mark_despite_points(&self, whole: bool) -> Option<DecimalMark> {
        let tally = &self.tally;
        // Spreadsheets separate by semicolons where the comma is taken.
        let favours_comma = self.part.is_separated_by(b';');
        let any_unmarked = tally.all_digits > tally.zeros;
        let any_ungrouped = tally.digit_lengths >> 4 != 0;
        // What pads `17.000` with decimals pads `500` too.
        let looks_grouped = any_unmarked && tally.padded > 0
            || whole && tally.padded_whole < tally.either_with_point.count;
        match self.neighbours.mark {
            _ if self.part.is_separated_by(b',') => Some(DecimalMark::Point),
            Some(mark) => Some(mark),
            None if any_ungrouped => Some(DecimalMark::Point),
            None if looks_grouped => favours_comma.then_some(DecimalMark::Comma),
            None if whole || self.comma_elsewhere || favours_comma && any_unmarked => None,
            None => Some(DecimalMark::Point),
        }
    }

    /// The order of day and month in the column's dates. Fails if it is open, or mixed.
    pub fn date_order(&self) -> Result<DateOrder> {
        const REMEDY: &str = "say which with --date-order dmy or mdy, or the field's `format`";
        let tally = &self.tally;
        if let Some(order) = self.stated.order {
            return Ok(order);
        }
        if let (Some(day), Some(month)) = (&tally.day_first.first, &tally.month_first.first) {
            let other = format!("{} ({})", excerpt(&month.text), self.locate(month));
            let problem = format!("has the day first, but {other} has the month first; {REMEDY}");
            return Err(self.blame(day, &problem));
        }
        match (tally.order().or(self.neighbours.order), &tally.either_order.first) {
            (Some(order), _) => Ok(order),
            (None, None) => Ok(DateOrder::DayFirst),
            (None, Some(example)) => self.order_elsewhere.ok_or_else(|| {
                self.blame(example, &format!("may have the day or the month first; {REMEDY}"))
            }),
        }
    }

    /// What the user should know of how its numbers are read.
    pub fn number_note(&self, whole: bool) -> Option<String> {
        const GROUPED: &str = "is read as having grouped thousands";
        let tally = &self.tally;
        let point = &tally.either_with_point.first;
        let comma = &tally.either_with_comma.first;
        let is_assumed =
            tally.mark().or(self.neighbours.mark).is_none() && !self.part.is_separated_by(b',');
        let (example, reading) = match self.decimal_mark(whole).ok()? {
            _ if self.stated.mark.is_some() => return None,
            DecimalMark::Point if comma.is_some() => (comma, GROUPED),
            DecimalMark::Point if is_assumed => {
                (point, "is read with a decimal point; for grouped thousands give --decimal comma")
            }
            DecimalMark::Point => return None,
            DecimalMark::Comma if point.is_some() => (point, GROUPED),
            DecimalMark::Comma if comma.is_some() => (comma, "is read with a decimal comma"),
            DecimalMark::Comma => (&tally.only_comma.first, "is read with a decimal comma"),
        };
        Some(self.remark(example.as_ref()?, reading))
    }

    /// What the user should know of how its dates are read.
    pub fn date_note(&self) -> Option<String> {
        let own = self.stated.order.or(self.tally.order()).or(self.neighbours.order);
        let reading = match self.order_elsewhere.filter(|_| own.is_none())? {
            DateOrder::DayFirst => "is read with the day first, as in the other files",
            DateOrder::MonthFirst => "is read with the month first, as in the other files",
        };
        Some(self.remark(self.tally.either_order.first.as_ref()?, reading))
    }

    pub(super) fn remark(&self, example: &Example, remark: &str) -> String {
        let text = excerpt(&example.text);
        let place = self.locate(example);
        format!("column {:?}: {text} ({place}) {remark}", self.name())
    }

    pub(super) fn blame(&self, example: &Example, problem: &str) -> Error {
        let place = format!("{}, column {:?}", self.locate(example), self.name());
        Error::content(place, format!("{} {problem}", excerpt(&example.text)))
    }

    pub(super) fn locate(&self, example: &Example) -> String {
        self.part.locate(example.place.number)
    }

    fn name(&self) -> &str {
        &self.part.columns[self.column].name
    }
}
