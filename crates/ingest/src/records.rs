//! An input's records as a load would read them, for tools that store nothing.

use rowhouse_design::{Design, Draft};
use rowhouse_formats::{Input, InputExt, OptionsExt, Part, Survey};
use rowhouse_table::Result;
use rowhouse_types::Value;

use crate::binding::Binding;
use crate::convert::{Converted, Converter, Stop};
use crate::{binding, infer};

/// An input with a design for it, and its spellings settled.
pub struct Records {
    design: Design,
    input: Input,
    survey: Survey,
}

/// The records that were malformed, or had a value that its field cannot hold.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skipped {
    /// How many.
    pub count: u64,
    /// Where the first is, and what is wrong with it.
    pub first: Option<String>,
}

impl Records {
    /// Surveys `input` on `threads` threads, to read it under `design`.
    pub fn under(design: &Design, input: &Input, threads: usize) -> Result<Self> {
        let mut input = input.clone();
        binding::prepare(&mut input, design);
        Self::new(design.clone(), Survey::of(&input, threads, &|_| {})?, input)
    }

    /// The same under inferred fields, each with a `?` if it has missing values, and the key `unique()`.
    pub fn inferred(table: &str, input: &Input, threads: usize) -> Result<Self> {
        let mut input = input.clone();
        *input.options_mut().all_columns() = true;
        let survey = Survey::of(&input, threads, &|_| {})?;
        let mut draft = Draft::new(table, "unique()");
        infer::check_columns(&input, &survey)?;
        infer::add_fields(&mut draft, &input, &survey, &Default::default(), true)?;
        Self::new(draft.build()?, survey, input)
    }

    fn new(design: Design, survey: Survey, input: Input) -> Result<Self> {
        let records = Self { design, input, survey };
        let mut parts = records.survey.parts().iter().filter(|part| !part.columns().is_empty());
        parts.try_for_each(|part| records.bind(part).map(drop))?;
        Ok(records)
    }

    fn bind(&self, part: &Part) -> Result<Binding> {
        Binding::new(&self.design, part, (self.input.options(), Some(&self.survey)), &|_| Ok(false))
    }

    /// The design whose fields the values are of.
    pub fn design(&self) -> &Design {
        &self.design
    }

    /// What the user should know of the types that were inferred.
    pub fn notes(&self) -> Vec<String> {
        infer::notes(&self.design, &self.input, &self.survey)
    }

    /// Reads the input, and hands each record's values to `visit` in order.
    pub fn for_each(&self, mut visit: impl FnMut(&[Value<'_>])) -> Result<Skipped> {
        let reader = self.input.reader();
        let converter = Converter::new(&self.design);
        let mut skipped = Skipped::default();
        let mut skip = |message: &dyn Fn() -> String| {
            skipped.count += 1;
            skipped.first.get_or_insert_with(message);
        };
        while let Some(batch) = reader.next_batch()? {
            let binding = self.bind(batch.part())?;
            let outcome = converter.for_each(&batch, &binding, |converted| {
                match converted {
                    Converted::Values(_, values) => visit(values),
                    Converted::Malformed(malformed) => skip(&|| malformed.to_string()),
                    Converted::Unfit(record, unfit) => skip(&|| {
                        let reason = converter.explain(&record, &binding, &unfit);
                        format!("{}, {reason}", reader.locate(record.place()))
                    }),
                }
                Ok(())
            });
            match outcome {
                Ok(()) => {}
                Err(Stop::Failed(error)) => return Err(error),
                Err(Stop::NeedsSurvey) => unreachable!("the spellings are settled"),
            }
        }
        Ok(skipped)
    }
}
