//! A pass over the whole input that settles each column's type and spelling.
//!
//! Every value counts, so a late row widens a type as an early one does, and the order of day and
//! month is never decided row by row.

mod guess;
mod tally;

use std::collections::HashMap;
use std::sync::Arc;

pub use guess::Guess;

use crate::error::excerpt;
use crate::part::loose;
use crate::spelling::{DateOrder, DecimalMark};
use crate::{Batch, Declared, Error, Input, Part, Reader, Result};
use tally::{Example, Tally};

/// What the values of an input's columns look like.
pub struct Survey {
    parts: Arc<[Arc<Part>]>,
    columns: Vec<ColumnSurvey>,
    records: u64,
}

/// What one column's values look like, in all files together.
pub struct ColumnSurvey {
    name: String,
    declared: Option<Declared>,
    tally: Tally,
    /// The records of the whole input, some of which may be from files without this column.
    records: u64,
    /// How many files have it.
    files: usize,
    /// What the user or the other columns say of the decimal mark.
    stated_mark: Option<DecimalMark>,
    neighbours_mark: Option<DecimalMark>,
    favours_point: bool,
    stated_order: Option<DateOrder>,
    neighbours_order: Option<DateOrder>,
    parts: Arc<[Arc<Part>]>,
}

#[derive(Default)]
struct Worker {
    /// The file being read, and a tally for each of its columns.
    current: Option<(Arc<Part>, Vec<Tally>)>,
    /// The tallies of the files before it, by the name of the column.
    totals: HashMap<String, Tally>,
    records: u64,
    scratch: [String; 2],
}

impl Worker {
    fn end_file(&mut self) {
        let Some((part, tallies)) = self.current.take() else { return };
        for (column, tally) in part.columns.iter().zip(tallies) {
            self.totals.entry(column.name.clone()).or_default().add(&tally);
        }
    }

    fn observe(&mut self, batch: &Batch) -> Result<()> {
        let part = batch.part();
        if self.current.as_ref().is_some_and(|(current, _)| current.file != part.file) {
            self.end_file();
        }
        let new = || (part.clone(), vec![Tally::default(); part.columns.len()]);
        let (_, tallies) = self.current.get_or_insert_with(new);
        batch.for_each(|record| {
            // Whoever reads the input in earnest reports the malformed records.
            if let Ok(record) = record {
                self.records += 1;
                for (column, tally) in tallies.iter_mut().enumerate() {
                    let binary = part.columns[column].declared == Some(Declared::Binary);
                    tally.observe(record.get(column), binary, record.place(), &mut self.scratch);
                }
            }
            Ok(())
        })
    }
}

impl Survey {
    /// Reads all of `input` on `threads` threads. `watch` is called after every batch.
    pub fn of(input: &Input, threads: usize, watch: &(dyn Fn(&Reader<'_>) + Sync)) -> Result<Self> {
        let reader = input.reader();
        let mut workers: Vec<_> = (0..threads.max(1)).map(|_| Worker::default()).collect();
        reader.share_out(&mut workers, |worker, batch| {
            worker.observe(batch).map(|()| watch(&reader))
        })?;
        workers.iter_mut().for_each(Worker::end_file);
        let records = workers.iter().map(|worker| worker.records).sum();
        let parts: Arc<[_]> = reader.parts().into();
        let mut survey = Self { parts: parts.clone(), columns: Vec::new(), records };
        for part in parts.iter() {
            let known = survey.columns.len();
            for column in &part.columns {
                let at = position(&survey.columns[..known], &column.name).unwrap_or_else(|| {
                    survey.columns.push(ColumnSurvey::new(column, records, input, &parts));
                    survey.columns.len() - 1
                });
                let merged = &mut survey.columns[at];
                merged.declared = merged.declared.filter(|_| merged.declared == column.declared);
                merged.files += 1;
                merged.favours_point &= part.favours_decimal_point();
                let tallies =
                    workers.iter_mut().filter_map(|worker| worker.totals.remove(&column.name));
                tallies.for_each(|tally| merged.tally.add(&tally));
            }
        }
        survey.compare_neighbours();
        Ok(survey)
    }

    /// One program wrote the file, so a column with no evidence of its own follows the others.
    fn compare_neighbours(&mut self) {
        let tallies = || self.columns.iter().map(|column| &column.tally);
        let mark = unanimous(tallies().filter(|t| t.is_numeric()).filter_map(Tally::mark));
        let order = unanimous(tallies().filter(|t| t.is_temporal()).filter_map(Tally::order));
        for column in &mut self.columns {
            (column.neighbours_mark, column.neighbours_order) = (mark, order);
        }
    }

    /// The number of well-formed records.
    pub fn records(&self) -> u64 {
        self.records
    }

    /// The files, but for empty ones.
    pub fn parts(&self) -> &[Arc<Part>] {
        &self.parts
    }

    /// The columns of all files, in the order first met.
    pub fn columns(&self) -> &[ColumnSurvey] {
        &self.columns
    }

    /// The column called `name`, give or take case, spacing and punctuation.
    pub fn column(&self, name: &str) -> Option<&ColumnSurvey> {
        position(&self.columns, name).map(|at| &self.columns[at])
    }
}

fn position(columns: &[ColumnSurvey], name: &str) -> Option<usize> {
    columns.iter().position(|column| column.name == name).or_else(|| {
        let name = loose(name);
        columns.iter().position(|column| loose(&column.name) == name)
    })
}

fn unanimous<T: PartialEq>(mut votes: impl Iterator<Item = T>) -> Option<T> {
    let first = votes.next()?;
    votes.all(|vote| vote == first).then_some(first)
}

impl ColumnSurvey {
    fn new(column: &crate::Column, records: u64, input: &Input, parts: &Arc<[Arc<Part>]>) -> Self {
        Self {
            name: column.name.clone(),
            declared: column.declared,
            tally: Tally::default(),
            records,
            files: 0,
            stated_mark: input.options.decimal_mark,
            neighbours_mark: None,
            favours_point: true,
            stated_order: input.options.date_order,
            neighbours_order: None,
            parts: parts.clone(),
        }
    }

    /// The column's name, as the first file that has it spells it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether no file lacks it.
    pub fn is_in_every_file(&self) -> bool {
        self.files >= self.parts.len()
    }

    /// The decimal mark of the column's numbers. `whole` says that they are known to be integers.
    /// Fails if the input leaves open what a value such as `1,234` means.
    pub fn decimal_mark(&self, whole: bool) -> Result<DecimalMark> {
        let tally = &self.tally;
        let (with_point, with_comma) =
            (&tally.either_with_point.first, &tally.either_with_comma.first);
        let open = |example| {
            let problem = "may have decimals or grouped thousands; say which mark is the decimal one, with \
                   --decimal comma or --decimal point";
            Err(self.blame(example, problem))
        };
        // A format with numbers of its own writes them with a point, whatever the text beside them has.
        let points_count = tally.only_point > 0 || self.parts.iter().any(|part| part.has_numbers());
        match (self.stated_mark, tally.mark(), with_point, with_comma) {
            (Some(mark), ..) => Ok(mark),
            (_, Some(DecimalMark::Comma), Some(example), _) if points_count => open(example),
            (_, Some(mark), ..) => Ok(mark),
            (_, _, None, Some(_)) if whole => Ok(DecimalMark::Point),
            (_, _, Some(_), None) if self.favours_point => Ok(DecimalMark::Point),
            (_, _, Some(_), Some(example)) => open(example),
            (.., Some(example)) if self.neighbours_mark.is_none() && !self.favours_point => {
                open(example)
            }
            _ => Ok(self.neighbours_mark.unwrap_or(DecimalMark::Point)),
        }
    }

    /// The order of day and month in the column's dates. Fails if it is open, or mixed.
    pub fn date_order(&self) -> Result<DateOrder> {
        const REMEDY: &str = "say which with --date-order dmy or mdy, or the field's `format`";
        let tally = &self.tally;
        if let Some(order) = self.stated_order {
            return Ok(order);
        }
        if let (Some(day), Some(month)) = (&tally.day_first.first, &tally.month_first.first) {
            let other = format!("{} ({})", excerpt(&month.text), self.locate(month));
            let problem = format!("has the day first, but {other} has the month first; {REMEDY}");
            return Err(self.blame(day, &problem));
        }
        match (tally.order().or(self.neighbours_order), &tally.either_order.first) {
            (Some(order), _) => Ok(order),
            (None, None) => Ok(DateOrder::DayFirst),
            (None, Some(example)) => {
                Err(self.blame(example, &format!("may have the day or the month first; {REMEDY}")))
            }
        }
    }

    fn blame(&self, example: &Example, problem: &str) -> Error {
        let place = format!("{}, column {:?}", self.locate(example), self.name);
        Error::content(place, format!("{} {problem}", excerpt(&example.text)))
    }

    fn locate(&self, example: &Example) -> String {
        let part = self.parts.iter().find(|part| part.file == example.place.file);
        part.map(|part| part.locate(example.place.number)).unwrap_or_default()
    }
}
