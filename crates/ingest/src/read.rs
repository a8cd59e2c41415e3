//! One pass over the input, which turns its records into claims.

use parking_lot::Mutex;
use rowhouse_design::{Design, Field, FieldExt};
use rowhouse_formats::{
    Batch, Input, InputExt, Malformed, Part, Place, Reader, Record, Survey, Surveyor,
};
use rowhouse_table::{
    Catalog, Error, Intake, Origins, Progress, Result, Stage, TableErrorExt, Unfit,
};
use rowhouse_types::Value;

use crate::LoadOptions;
use crate::binding::{Binding, is_unused};
use crate::convert::{Converted, Converter, Stop};
use crate::rejects::{Rejects, RejectsTo};

const REJECTS_HELP: &str =
    "to load the other records and set the bad ones aside, give --rejects FILE";

pub(crate) struct Reading<'a> {
    db: &'a Catalog,
    design: &'a Design,
    reader: Reader<'a>,
    input: &'a Input,
    survey: Option<&'a Survey>,
    size: Option<u64>,
    converter: Converter<'a>,
    options: &'a LoadOptions,
    rejects: Option<Rejects>,
    /// The fields that are known to have no stored value.
    unused: Mutex<Vec<usize>>,
}

/// An intake, the binding for the file with this number, and a share of a survey that is made on the way.
type Worker<'a> = (&'a mut Intake, Option<(u32, Binding)>, Option<Surveyor>);

/// A record's place as the number that sorts it: 24 bits of file, and 40 of line.
fn origin(place: Place) -> u64 {
    u64::from(place.file) << 40 | place.number
}

impl<'a> Reading<'a> {
    pub(crate) fn new(
        db: &'a Catalog,
        design: &'a Design,
        input: &'a Input,
        survey: Option<&'a Survey>,
        options: &'a LoadOptions,
        rejects: Option<&RejectsTo>,
    ) -> Self {
        Self {
            db,
            design,
            reader: input.reader(),
            input,
            survey,
            size: input.size(),
            converter: Converter::new(design),
            options,
            rejects: rejects.map(|to| Rejects::new(to, db.resources())),
            unused: Mutex::default(),
        }
    }

    /// Returns the input's survey, if it `surveys` that on the way.
    pub(crate) fn run(
        &self,
        intakes: &mut [Intake],
        surveys: bool,
    ) -> Result<Option<Survey>, Stop> {
        let mut workers: Vec<Worker<'_>> = intakes
            .iter_mut()
            .map(|intake| (intake, None, surveys.then(Surveyor::default)))
            .collect();
        self.reader.share_out(&mut workers, |worker, batch| self.read_batch(worker, batch))?;
        // A file with a header and no records gave no batch, but its columns must fit too.
        for part in self.reader.parts().iter().filter(|part| !part.columns().is_empty()) {
            self.bind(part)?;
        }
        let shares = Option::from_iter(workers.into_iter().map(|(.., share)| share));
        Ok(shares.map(|shares| Survey::gathered(self.input, &self.reader, shares)))
    }

    fn bind(&self, part: &Part) -> Result<Binding> {
        Binding::new(self.design, part, (self.input.options(), self.survey), &|field: &Field| {
            let mut unused = self.unused.lock();
            if !unused.contains(&field.index()) && is_unused(self.db, self.design, field)? {
                unused.push(field.index());
            }
            Ok(unused.contains(&field.index()))
        })
    }

    fn read_batch(
        &self,
        (intake, bound, surveyor): &mut Worker<'_>,
        batch: &Batch,
    ) -> Result<(), Stop> {
        let part = batch.part();
        let (_, binding) = match bound.take().filter(|(file, _)| *file == part.file()) {
            Some(known) => bound.insert(known),
            None => bound.insert((part.file(), self.bind(part)?)),
        };
        let mut observe = surveyor.as_mut().map(|it| it.of_part(self.input, part));
        self.converter.for_each(batch, binding, |converted| {
            let (record, outcome) = match converted {
                Converted::Values(record, values) => {
                    let outcome = intake.put(values, origin(record.place()))?;
                    (record, outcome)
                }
                Converted::Unfit(record, unfit) => (record, Err(unfit)),
                Converted::Malformed(malformed) => return self.refuse_malformed(&malformed),
            };
            observe.iter_mut().for_each(|observe| observe(&record));
            outcome.or_else(|unfit| self.refuse(&record, binding, &unfit))
        })?;
        let done = self.reader.bytes_read();
        self.options.report(Progress::new(Stage::Reading, done, self.size));
        Ok(self.db.resources().check_stop()?)
    }

    #[cold]
    fn refuse(&self, record: &Record<'_>, binding: &Binding, unfit: &Unfit) -> Result<(), Stop> {
        let location = record.part().locate(record.place().number);
        let reason = self.converter.explain(record, binding, unfit);
        let Some(rejects) = &self.rejects else {
            return Err(Error::refused(format!("{location}, {reason}"), REJECTS_HELP).into());
        };
        let texts = self.converter.settled(record, binding)?;
        let texts = texts.iter().map(String::as_str);
        Ok(rejects.add(origin(record.place()), &location, &reason, "", texts)?)
    }

    #[cold]
    fn refuse_malformed(&self, malformed: &Malformed) -> Result<(), Stop> {
        let Some(rejects) = &self.rejects else {
            return Err(Error::refused(malformed.to_string(), REJECTS_HELP).into());
        };
        let Malformed { place, location, problem, text, .. } = malformed;
        let nothing = self.design.fields().iter().map(|_| "");
        Ok(rejects.add(origin(*place), location, problem, text, nothing)?)
    }

    /// Writes the file of rejects, if one was asked for, and returns how many there are.
    pub(crate) fn write_rejects(&self) -> Result<u64> {
        self.rejects.as_ref().map_or(Ok(0), |rejects| rejects.write(self.design))
    }

    /// The kinds of file that were read, the columns that were left out, and the notes on them.
    pub(crate) fn findings(&self) -> (Vec<String>, Vec<String>, Vec<String>) {
        let mut formats = Vec::new();
        let mut left_out = Vec::new();
        let mut notes = Vec::new();
        let mut spelled = vec![None; self.design.fields().len()];
        for part in self.reader.parts() {
            add_new(&mut formats, [part.to_string()]);
            let mut own = part.notes();
            if let Ok(binding) = self.bind(&part) {
                add_new(&mut left_out, binding.left_out(&part).map(str::to_owned));
                // A folder of like files gets one note for a field, and not one for each file.
                for (field, noted) in self.design.fields().iter().zip(&mut spelled) {
                    let at = field.index();
                    let spelling = binding.spellings[field.index()];
                    let surveyed = self.survey.zip(binding.columns[at]);
                    let surveyed =
                        surveyed.and_then(|(survey, column)| survey.in_file(&part, column));
                    if *noted != Some(spelling)
                        && let Some(note) = surveyed.and_then(|column| spelling.note(field, column))
                    {
                        notes.push(note);
                        *noted = Some(spelling);
                    }
                }
                let lacking = binding.lacking(self.design).map(|field| field.input_column());
                own.extend(
                    lacking
                        .map(|name| format!("it has no column {name:?}, so that field is missing")),
                );
            }
            notes.extend(own.into_iter().map(|note| format!("{}: {note}", part.name())));
        }
        (formats, left_out, notes)
    }
}

impl Origins for Reading<'_> {
    fn locate(&self, origin: u64) -> String {
        self.reader.locate(Place { file: (origin >> 40) as u32, number: origin % (1 << 40) })
    }

    fn set_aside(&self, origin: u64, reason: &str, values: &[Value<'_>]) -> Result<bool> {
        let Some(rejects) = &self.rejects else { return Ok(false) };
        let fields = self.design.fields().iter().zip(values);
        let texts: Vec<_> = fields.map(|(field, value)| field.spell(value)).collect();
        rejects.add(origin, &self.locate(origin), reason, "", texts.iter().map(String::as_str))?;
        Ok(true)
    }

    fn other_remedy(&self) -> &'static str {
        "; or keep one of each with --duplicates first or --duplicates last"
    }
}

fn add_new(list: &mut Vec<String>, items: impl IntoIterator<Item = String>) {
    let known: std::collections::HashSet<String> = list.iter().cloned().collect();
    list.extend(items.into_iter().filter(|item| !known.contains(item)));
}
