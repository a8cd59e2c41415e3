//! A pass over the whole input that settles each column's type and spelling.
//!
//! Every value counts, so a late row widens a type as an early one does, and the order of day and
//! month is never decided row by row. A column has one type, and a spelling in each file.

mod cases;
mod guess;
mod habits;
mod mixture;
mod tally;

use std::collections::HashMap;
use std::sync::Arc;

pub use habits::FileColumn;
use habits::{Habits, unanimous};
use tally::{Held, Tally, trimmed};

use crate::read::input::InputExt;
use crate::read::names::NameIndex;
use crate::spelling::DecimalMark;
use crate::{Batch, Declared, Input, Part, Reader, Record, Result};

/// What the values of an input's columns look like.
pub struct Survey {
    parts: Vec<Arc<Part>>,
    columns: Vec<ColumnSurvey>,
    names: NameIndex,
    /// By file and column, its place among `columns` and among that one's files.
    places: HashMap<u32, Vec<(usize, usize)>>,
    records: u64,
}

/// What one column's values look like, in all files together.
pub struct ColumnSurvey {
    name: String,
    declared: Option<Declared>,
    tally: Tally,
    /// The records of the whole input, some of which may be from files without this column.
    records: u64,
    files: Vec<FileColumn>,
    is_in_every_file: bool,
}

/// One thread's share of a survey.
#[derive(Default)]
pub struct Surveyor {
    /// By file and column.
    tallies: HashMap<u32, Vec<Tally>>,
    records: u64,
    scratch: [String; 2],
}

impl Surveyor {
    /// Returns what is to be called with each record of a file's batch.
    #[inline]
    pub fn of_part<'a>(
        &'a mut self,
        input: &'a Input,
        part: &'a Part,
    ) -> impl FnMut(&Record<'_>) + 'a {
        let tallies = self.tallies.entry(part.file).or_default();
        tallies.resize_with(part.columns.len(), Tally::default);
        let typed_columns = if part.has_types() { part.width() } else { 0 };
        let (records, scratch, missing) =
            (&mut self.records, &mut self.scratch, &input.options.missing);
        move |record| {
            *records += 1;
            for (column, tally) in tallies.iter_mut().enumerate() {
                let held = match part.columns[column].declared {
                    Some(Declared::Binary) => Held::Binary,
                    _ if record.is_typed(column) => Held::Typed,
                    _ if column < typed_columns => Held::Quoted,
                    _ => Held::Text,
                };
                let text = record.get(column);
                if missing.iter().all(|word| word != trimmed(text)) {
                    tally.observe(text, held, record.place(), scratch);
                }
            }
        }
    }

    fn observe(&mut self, input: &Input, batch: &Batch) -> Result<()> {
        let mut observe = self.of_part(input, batch.part());
        // Whoever reads the input in earnest reports the malformed records.
        batch.for_each(|record| {
            record.iter().for_each(&mut observe);
            Ok(())
        })
    }
}

impl Survey {
    /// Reads all of `input` on `threads` threads. `watch` is called after every batch.
    pub fn of(input: &Input, threads: usize, watch: &(dyn Fn(&Reader<'_>) + Sync)) -> Result<Self> {
        let reader = input.reader();
        let mut workers: Vec<_> = (0..threads.max(1)).map(|_| Surveyor::default()).collect();
        reader.share_out(&mut workers, |worker, batch| {
            worker.observe(input, batch).map(|()| watch(&reader))
        })?;
        Ok(Self::gathered(input, &reader, workers))
    }

    /// That of the first so many records or a few more, and whether they are all.
    pub fn of_start(input: &Input, records: u64) -> Result<(Self, bool)> {
        let (reader, mut surveyor) = (input.reader(), Surveyor::default());
        let is_whole = loop {
            match reader.next_batch()? {
                Some(batch) if surveyor.records < records => surveyor.observe(input, &batch)?,
                rest => break rest.is_none(),
            }
        };
        Ok((Self::gathered(input, &reader, vec![surveyor]), is_whole))
    }

    /// That of what some threads have seen of a reader's records.
    pub fn gathered(input: &Input, reader: &Reader<'_>, mut workers: Vec<Surveyor>) -> Self {
        let records = workers.iter().map(|worker| worker.records).sum();
        let mut survey = Self {
            parts: reader.parts(),
            columns: Vec::new(),
            names: NameIndex::default(),
            places: HashMap::new(),
            records,
        };
        let stated = Habits { mark: input.options.decimal_mark, order: input.options.date_order };
        for part in reader.parts() {
            let mut tallies = vec![Tally::default(); part.columns.len()];
            for share in workers.iter_mut().filter_map(|worker| worker.tallies.remove(&part.file)) {
                tallies.iter_mut().zip(&share).for_each(|(tally, share)| tally.add(share));
            }
            survey.add_file(&part, tallies, stated);
        }
        for column in &mut survey.columns {
            column.is_in_every_file = column.files.len() >= survey.parts.len();
            column.compare_files();
        }
        survey
    }

    fn add_file(&mut self, part: &Arc<Part>, tallies: Vec<Tally>, stated: Habits) {
        let known = self.columns.len();
        let neighbours = Habits::shown_by(&tallies);
        for (index, (column, tally)) in part.columns.iter().zip(tallies).enumerate() {
            let at = self.names.first(&column.name).unwrap_or_else(|| {
                self.columns.push(ColumnSurvey::new(column, self.records));
                self.columns.len() - 1
            });
            let merged = &mut self.columns[at];
            merged.declared = merged.declared.filter(|_| merged.declared == column.declared);
            merged.tally.add(&tally);
            self.places.entry(part.file).or_default().push((at, merged.files.len()));
            merged.files.push(FileColumn {
                part: part.clone(),
                column: index,
                tally,
                stated,
                neighbours,
                comma_elsewhere: false,
                order_elsewhere: None,
                currency: None,
            });
        }
        for (at, column) in self.columns.iter().enumerate().skip(known) {
            self.names.add(&column.name, at);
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
        self.names.first(name).map(|at| &self.columns[at])
    }

    /// The column at this place of a file.
    pub fn in_file(&self, part: &Part, column: usize) -> Option<&FileColumn> {
        let &(merged, file) = self.places.get(&part.file)?.get(column)?;
        Some(&self.columns[merged].files[file])
    }
}

impl ColumnSurvey {
    fn new(column: &crate::Column, records: u64) -> Self {
        Self {
            name: column.name.clone(),
            declared: column.declared,
            tally: Tally::default(),
            records,
            files: Vec::new(),
            is_in_every_file: false,
        }
    }

    /// The column's name, as the first file that has it spells it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether no file lacks it.
    pub fn is_in_every_file(&self) -> bool {
        self.is_in_every_file
    }

    /// A file of one day's records cannot show the order of day and month, but its fellows can.
    fn compare_files(&mut self) {
        let any_comma = self.files.iter().any(|file| file.tally.mark() == Some(DecimalMark::Comma));
        let mut orders: HashMap<String, Vec<_>> = HashMap::new();
        for file in &self.files {
            orders.entry(file.part.kind()).or_default().extend(file.tally.order());
        }
        let orders: HashMap<_, _> =
            orders.into_iter().map(|(kind, votes)| (kind, unanimous(votes.into_iter()))).collect();
        let currency = self.tally.ranked_currencies().first().map(|(currency, _)| *currency);
        for file in &mut self.files {
            file.currency = currency;
            file.comma_elsewhere = any_comma;
            file.order_elsewhere = orders[&file.part.kind()];
        }
    }
}
