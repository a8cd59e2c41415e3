//! Loads files into a designed table.
//!
//! A clean file is read once. The first value whose meaning depends on its column, such as `1,234`
//! or `01/02/2024`, ends that pass; the whole input is then surveyed, and read again.
//!
//! Fields that are to be inferred are guessed from the first records, and the survey is made on the way.
//! The load goes on only if that bears the guess out.

mod binding;
mod convert;
mod declared;
mod header;
mod infer;
mod options;
mod read;
mod records;
mod rejects;
mod spelling;

use convert::Stop;
pub use declared::retyped;
pub use header::export_name;
pub use options::LoadOptions;
use read::Reading;
pub use records::{Records, Skipped};
pub use rejects::RejectsTo;
use rowhouse_design::{Design, DesignExpiry, DesignExt, FieldExt, Presplit};
use rowhouse_formats::{Input, InputExt, Survey};
use rowhouse_model::Purpose;
use rowhouse_table::{
    Applied, Catalog, Consent, Counts, Duplicates, Intakes, Job, Plan, Policy, Progress, Result,
    Stage, TableErrorExt,
};

const GUESSED_FROM_RECORDS: u64 = 20_000;

/// The table that a load goes to.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Target<'a> {
    /// The design's table. The design is applied in the same step.
    Design(&'a Design),
    /// The designed table of this name.
    Table(&'a str),
    /// A table with this key, whose fields are inferred from the input.
    Key {
        /// The table's name.
        table: &'a str,
        /// Its key, as in a design.
        key: &'a str,
    },
}

/// What a load did.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct LoadSummary {
    /// The design that the table has now.
    pub design: Design,
    /// What became of that design.
    pub applied: Applied,
    /// What became of the records.
    pub counts: Counts,
    /// The kinds of file that were read, such as `CSV, UTF-8, gzip`.
    pub formats: Vec<String>,
    /// The input's columns that no field names.
    pub left_out: Vec<String>,
    /// What was skipped or assumed, which the user should see.
    pub notes: Vec<String>,
}

impl LoadOptions {
    fn report(&self, progress: Progress) {
        self.watch.iter().for_each(|watch| watch(progress));
    }
}

/// Whether a sample would decide where the design's regions are cut.
pub fn takes_sample(design: &Design) -> bool {
    let by_quantiles =
        design.orders().iter().any(|order| matches!(order.presplit(), Presplit::Quantiles(_)));
    by_quantiles && design.table_per().is_none()
}

/// Applies a design, with regions cut at the quantiles of `sample`. None of its records is stored.
pub fn apply_with_sample(
    catalog: &Catalog,
    design: &Design,
    sample: &Input,
    consent: Consent,
) -> Result<Applied> {
    let options = LoadOptions { duplicates: Duplicates::Last, consent, ..LoadOptions::default() };
    Loader { is_sample: true, ..Loader::new(catalog, Target::Design(design), sample, &options) }
        .run()
        .map(|summary| summary.applied)
}

/// Loads all of `input`, or nothing.
pub fn load(
    catalog: &Catalog,
    target: Target<'_>,
    input: &Input,
    options: &LoadOptions,
    rejects: Option<&RejectsTo>,
) -> Result<LoadSummary> {
    Loader { rejects, ..Loader::new(catalog, target, input, options) }.run()
}

struct Loader<'a> {
    catalog: &'a Catalog,
    target: Target<'a>,
    input: Input,
    options: &'a LoadOptions,
    rejects: Option<&'a RejectsTo>,
    is_sample: bool,
}

impl<'a> Loader<'a> {
    fn new(
        catalog: &'a Catalog,
        target: Target<'a>,
        input: &Input,
        options: &'a LoadOptions,
    ) -> Self {
        let mut input = input.clone();
        input
            .options_mut()
            .spill_folder
            .get_or_insert_with(|| catalog.resources().spill_folder.clone());
        Self { catalog, target, input, options, rejects: None, is_sample: false }
    }

    fn run(&self) -> Result<LoadSummary> {
        if self.options.consent == Consent::DryRun {
            return Err(rowhouse_table::Error::refused(
                "a load has no dry run",
                "rehearse the design with `apply`",
            ));
        }
        let rowhouse_formats::Options { types, missing, .. } = self.input.options();
        if !matches!(self.target, Target::Key { .. }) && types.len() + missing.len() > 0 {
            return Err(rowhouse_table::Error::refused(
                "--type and --missing are for inferred fields, and a design has its own",
                "give --key, or change the design",
            ));
        }
        let mut may_guess = true;
        loop {
            if let Some(summary) = self.try_once(std::mem::take(&mut may_guess))? {
                return Ok(summary);
            }
        }
    }

    /// The input may take any time to come, so it is read with no lock held. Returns `None` if the
    /// design has changed by then or was guessed wrongly, so that it must be read again.
    fn try_once(&self, may_guess: bool) -> Result<Option<LoadSummary>> {
        let Self { catalog, target, options, .. } = *self;
        let mut input = self.input.clone();
        let (mut survey, mut guess) = (None, None);
        if let Target::Key { table, key } = target {
            infer::prepare(catalog, table, key, &mut input)?;
            match may_guess.then(|| Survey::of_start(&input, GUESSED_FROM_RECORDS)).transpose()? {
                Some((start, false)) => guess = Some(start),
                Some((whole, true)) => survey = Some(whole),
                None => survey = Some(self.survey(&input)?),
            }
        }
        let is_guess = guess.is_some();
        // Only to fail early: with no lock, the table may change under the count.
        let first = self.plan(&input, survey.as_ref().or(guess.as_ref())).and_then(|first| {
            options
                .consent
                .check(&first.design, &first.losses(catalog).unwrap_or_default())
                .map(|()| first)
        });
        let first = match first {
            Err(_) if is_guess => return Ok(None),
            first => first?,
        };
        let design = &first.design;
        let unbound = input.clone();
        binding::prepare(&mut input, design);
        let (reading, intakes, made_on_the_way) = loop {
            let reading =
                Reading::new(catalog, design, &input, survey.as_ref(), options, self.rejects);
            let mut intakes = Intakes::new(catalog, &first, catalog.resources().threads);
            if !self.is_sample {
                intakes.supersede_earlier_forms(catalog, &first)?;
            }
            match reading.run(&mut intakes.shares, is_guess) {
                Ok(made) => break (reading, intakes, made),
                Err(_) if is_guess => return catalog.resources().check_stop().map(|()| None),
                Err(Stop::Failed(error)) => return Err(error),
                Err(Stop::NeedsSurvey) => drop((intakes, reading)),
            }
            survey = Some(self.survey(&input)?);
        };
        let survey = survey.as_ref().or(made_on_the_way.as_ref());

        design.check_writable()?;
        let is_write = |plan: &Plan| plan.applied == Applied::Unchanged;
        let purpose = if is_write(&first) { Purpose::Write } else { Purpose::Change };
        let lock = catalog.lock_named(design.table(), purpose, Some(design))?;
        let plan = self.plan(&unbound, survey)?;
        if plan.design.draft() != design.draft() || (is_write(&first) && !is_write(&plan)) {
            return Ok(None);
        }
        options.consent.check(design, &plan.losses(catalog)?)?;
        let job = Job::new(catalog, plan, lock, options.consent).of(&intakes);
        let latest_expired = intakes.shares.iter().filter_map(|intake| intake.latest_expired).max();
        let watch = |progress| options.report(progress);
        let mut policy = Policy::new(options.duplicates, &reading, &watch);
        policy.is_sample = self.is_sample;
        let mut staged = job.stage(intakes, &policy)?;
        staged.counts.rejected = reading.write_rejects()?;
        let mut counts = staged.commit()?;
        // What a load deletes is the earlier forms of its records.
        let superseded = std::mem::take(&mut counts.deleted).min(counts.added);
        counts.added -= superseded;
        counts.replaced += superseded;
        let plan = job.into_plan();
        catalog.stamp_expiries(&plan, &watch)?;
        let Plan { design, applied, .. } = plan;

        let (formats, left_out, mut notes) = reading.findings();
        if let (Target::Key { .. }, Some(survey)) = (target, survey) {
            notes.extend(infer::notes(&design, &input, survey));
        }
        notes.extend(latest_expired.map(|time| expiry_note(&design, counts.expired, time)));
        Ok(Some(LoadSummary { design, applied, counts, formats, left_out, notes }))
    }

    fn plan(&self, input: &Input, survey: Option<&Survey>) -> Result<Plan> {
        let table = match self.target {
            Target::Design(design) => design.table().as_str(),
            Target::Table(table) | Target::Key { table, .. } => table,
        };
        let catalog = &self.catalog.snapshot(table);
        match (self.target, survey) {
            (Target::Design(design), _) => Plan::applying(catalog, design),
            (Target::Key { key, .. }, Some(survey)) => {
                Plan::applying(catalog, &infer::design(catalog, table, key, input, survey)?)
            }
            _ => Plan::keeping(catalog, &catalog.table(table)?),
        }
    }

    fn survey(&self, input: &Input) -> Result<Survey> {
        let total = input.size();
        let report = |done| self.options.report(Progress::new(Stage::Surveying, done, total));
        Ok(Survey::of(input, self.catalog.resources().threads, &|reader| {
            report(reader.bytes_read())
        })?)
    }
}

fn expiry_note(design: &Design, expired: u64, latest: i64) -> String {
    /// Seconds since 1970 that are read as milliseconds fall before this day of that year.
    const MISREAD_SECONDS: std::ops::Range<i64> = 0..100 * rowhouse_types::DAY_MS;
    let field = design.time_field().expect("only a time field expires a record before its write");
    let time = rowhouse_types::Value::DateTime(latest);
    let note = format!(
        "{expired} of the records had already expired; the latest is of {}",
        field.display(&time)
    );
    match field.time_format().pattern.as_deref() {
        Some("unix_ms") if MISREAD_SECONDS.contains(&latest) => {
            format!("{note}. If `{}` counts seconds, give it format = \"unix\"", field.name())
        }
        _ => note,
    }
}
