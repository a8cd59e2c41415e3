//! One pass over the input, which turns its records into claims.

use rowhouse_input::{Batch, Input, Malformed, Place, Reader, Record};
use rowhouse_keys::{Design, Type, Value};
use rowhouse_model::unescape;

use super::LoadOptions;
use super::binding::Binding;
use super::convert::{self, Failure, Shortcut, Spellings};
use super::rejects::Rejects;
use crate::write::{Intake, Origins, Unfit};
use crate::{Database, Error, Progress, Result, Stage};

const REJECTS_HELP: &str =
    "to load the other records and set the bad ones aside, give --rejects FILE";

/// Why a pass ended early.
pub(super) enum Stop {
    NeedsSurvey,
    Failed(Error),
}

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

pub(super) struct Reading<'a> {
    design: &'a Design,
    reader: Reader<'a>,
    size: Option<u64>,
    spellings: Spellings,
    shortcuts: Vec<Shortcut<'a>>,
    options: &'a LoadOptions,
    rejects: Option<Rejects>,
}

struct Worker<'a> {
    intake: &'a mut Intake,
    /// For the file with this number.
    binding: Option<(u32, Binding)>,
    scratch: String,
}

/// A record's place as the number that sorts it: 24 bits of file, and 40 of line.
fn origin(place: Place) -> u64 {
    u64::from(place.file) << 40 | place.number
}

impl<'a> Reading<'a> {
    pub(super) fn new(
        db: &Database,
        design: &'a Design,
        input: &'a Input,
        spellings: Option<Spellings>,
        options: &'a LoadOptions,
    ) -> Self {
        Self {
            design,
            reader: input.reader(),
            size: input.size(),
            spellings: spellings.unwrap_or_else(|| Spellings::unsettled(design)),
            shortcuts: design.fields().iter().map(|field| Shortcut::of(design, field)).collect(),
            options,
            rejects: options.rejects.as_ref().map(|path| Rejects::new(path, db.resources())),
        }
    }

    pub(super) fn run(&self, intakes: &mut [Intake]) -> Result<(), Stop> {
        let worker = |intake| Worker { intake, binding: None, scratch: String::new() };
        let mut workers: Vec<_> = intakes.iter_mut().map(worker).collect();
        self.reader.share_out(&mut workers, |worker, batch| self.read_batch(worker, batch))?;
        // A file with a header and no records gave no batch, but its columns must fit too.
        for part in self.reader.parts().iter().filter(|part| !part.columns().is_empty()) {
            Binding::new(self.design, part)?;
        }
        Ok(())
    }

    fn read_batch(&self, worker: &mut Worker<'_>, batch: &Batch) -> Result<(), Stop> {
        let (Worker { intake, binding, scratch }, part) = (worker, batch.part());
        let (_, binding) = match binding.take().filter(|(file, _)| *file == part.file()) {
            Some(known) => binding.insert(known),
            None => binding.insert((part.file(), Binding::new(self.design, part)?)),
        };
        let mut spare = Vec::new();
        batch.for_each(|record| {
            let record = match record {
                Ok(record) => record,
                Err(malformed) => return self.refuse_malformed(&malformed),
            };
            let mut values = recycle(std::mem::take(&mut spare));
            values.resize_with(self.shortcuts.len(), Value::default);
            let outcome = match self.convert(&record, binding, &mut values, scratch)? {
                Ok(()) => intake.put(&values, origin(record.place()), None)?,
                unfit => unfit,
            };
            spare = recycle(values);
            outcome.or_else(|unfit| self.refuse(&record, binding, &unfit))
        })?;
        let done = self.reader.bytes_read();
        self.options.report(Progress { stage: Stage::Reading, done, total: self.size });
        Ok(())
    }

    /// Fills `values`, which has a place for each field.
    #[inline]
    fn convert<'r>(
        &self,
        record: &Record<'r>,
        binding: &Binding,
        values: &mut [Value<'r>],
        scratch: &mut String,
    ) -> Result<Result<(), Unfit>, Stop> {
        let sources = binding.columns.iter().zip(&binding.binary).zip(&self.shortcuts);
        for (at, (value, ((column, &binary), shortcut))) in
            values.iter_mut().zip(sources).enumerate()
        {
            let text = column.map_or("", |column| record.get(column));
            if !binary && shortcut.read(text, value) {
                continue;
            }
            let field = &self.design.fields()[at];
            let read = match binary {
                false => convert::read(field, self.spellings.0[at], text, scratch),
                true => {
                    field.convert(Value::Bytes(unescape(text).into())).map_err(Failure::Refused)
                }
            };
            match read {
                Ok(read) => *value = read,
                Err(Failure::NeedsSurvey) => return Err(Stop::NeedsSurvey),
                Err(Failure::Refused(error)) => {
                    return Ok(Err(Unfit { field: Some(at), problem: error.to_string() }));
                }
            }
        }
        Ok(Ok(()))
    }

    #[cold]
    fn refuse(&self, record: &Record<'_>, binding: &Binding, unfit: &Unfit) -> Result<(), Stop> {
        let text = |field: usize| binding.columns[field].map_or("", |column| record.get(column));
        let location = record.part().locate(record.place().number);
        let reason = match unfit.field {
            Some(at) => {
                let field = &self.design.fields()[at];
                let column =
                    binding.columns[at].map(|column| &*record.part().columns()[column].name);
                let column = column.unwrap_or(field.input_column());
                format!(
                    "column {column:?}: found {}, {}",
                    found(text(at), field.ty()),
                    unfit.problem
                )
            }
            None => unfit.problem.clone(),
        };
        let Some(rejects) = &self.rejects else {
            return Err(Error::refused(format!("{location}, {reason}"), REJECTS_HELP).into());
        };
        let texts = (0..binding.columns.len()).map(text);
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
    pub(super) fn write_rejects(&self) -> Result<u64> {
        self.rejects.as_ref().map_or(Ok(0), |rejects| rejects.write(self.design))
    }

    /// The kinds of file that were read, the columns that were left out, and the notes on them.
    pub(super) fn findings(&self) -> (Vec<String>, Vec<String>, Vec<String>) {
        let (mut formats, mut left_out, mut notes) = (Vec::new(), Vec::new(), Vec::new());
        for part in self.reader.parts() {
            add_new(&mut formats, [part.to_string()]);
            let mut own = part.notes();
            if let Ok(binding) = Binding::new(self.design, &part) {
                add_new(&mut left_out, binding.left_out(&part).map(str::to_owned));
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
        let texts: Vec<_> = fields.map(|(field, value)| field.display(value).to_string()).collect();
        rejects.add(origin, &self.locate(origin), reason, "", texts.iter().map(String::as_str))?;
        Ok(true)
    }

    fn other_remedy(&self) -> &'static str {
        "; or keep one of each with --duplicates first or --duplicates last"
    }
}

/// The origins of a job that has no records of its own.
pub(super) struct NoInput;

impl Origins for NoInput {
    fn locate(&self, _: u64) -> String {
        "a stored record".to_owned()
    }
}

fn found(text: &str, ty: Type) -> String {
    match text.char_indices().nth(80) {
        _ if text.is_empty() => "nothing".to_owned(),
        Some(_) if matches!(ty, Type::Text | Type::Bytes) => format!("{} bytes", text.len()),
        Some((cut, _)) => format!("{:?}…", &text[..cut]),
        None => format!("{text:?}"),
    }
}

fn add_new(list: &mut Vec<String>, items: impl IntoIterator<Item = String>) {
    let known: std::collections::HashSet<String> = list.iter().cloned().collect();
    list.extend(items.into_iter().filter(|item| !known.contains(item)));
}

/// Empties a vector for values that borrow from another record. It keeps its allocation.
#[inline]
fn recycle<'b>(mut values: Vec<Value<'_>>) -> Vec<Value<'b>> {
    values.clear();
    values.into_iter().map(|_| Value::Missing).collect()
}
