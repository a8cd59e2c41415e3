//! What a command asks of a database, as values that can be sent to the server that holds it.

use std::ops::{ControlFlow, Range};
use std::path::PathBuf;
use std::sync::Arc;

use rowhouse_design::Design;
use rowhouse_formats::Input;
use rowhouse_ingest::{LoadOptions, LoadSummary, RejectsTo, Target};
use rowhouse_model::TableName;
use rowhouse_sql::{Cost, ExplanationExt, Query, ResultColumn, Statement};
use rowhouse_table::{
    Applied, Compacted, Consent, CopiesVerified, Counts, Duplicates, Error, Imported, Preview,
    Progress, RegionSummary, RekeyOptions, Result, TableErrorExt,
};
use rowhouse_types::Value;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Database;

/// One piece of work on a database.
pub trait Job: Serialize + DeserializeOwned {
    /// Tells it from the other kinds.
    const NAME: &str;
    /// What it returns.
    type Output: Serialize + DeserializeOwned;

    /// What a list of running jobs says of it.
    fn subject(&self) -> Subject;

    /// Does the work.
    fn run(&self, db: &Database, requester: &mut Requester<'_>) -> Result<Self::Output>;
}

/// What a job does, and to which table.
#[derive(Clone, Default)]
pub struct Subject {
    /// Empty if that is not known.
    pub table: String,
    /// A command or a statement, on one short line.
    pub what: String,
}

impl Subject {
    /// Cuts `what` short.
    pub fn new(table: impl ToString, what: &str) -> Self {
        let what = rowhouse_types::clipped(&what[..what.floor_char_boundary(1000)], 200);
        Self { table: table.to_string(), what }
    }

    fn command(verb: &str, table: impl std::fmt::Display) -> Self {
        Self::new(&table, &format!("{verb} {table}"))
    }

    fn statement(sql: &str) -> Self {
        Self::new(Statement::parse(sql).as_ref().map_or("", Statement::table), sql)
    }
}

/// What a job has of whoever asked for it. It holds no lock while it waits for any of this, but
/// for `watch`, which must not wait.
#[derive(Default)]
pub struct Requester<'a> {
    /// Is told of the progress, by any thread.
    pub watch: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
    /// The files to load, or the sample.
    pub input: Option<Input>,
    /// Where a load's bad records go.
    pub rejects: Option<RejectsTo>,
    /// Takes a query's result.
    pub results: Option<&'a mut dyn Results>,
}

/// Takes the result of a query.
pub trait Results {
    /// Comes before the rows.
    fn columns(&mut self, design: &Design, columns: &[ResultColumn]) -> ControlFlow<()>;

    /// Takes a row.
    fn row(&mut self, row: &[Value<'_>]) -> ControlFlow<()>;
}

impl Requester<'_> {
    fn watch(&self) -> impl Fn(Progress) + Sync + use<> {
        let watch = self.watch.clone();
        move |progress| watch.iter().for_each(|watch| watch(progress))
    }
}

/// Why a job failed, as it is shown.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    /// What is wrong.
    pub message: String,
    /// How to mend it.
    pub help: Option<String>,
    /// A design or a statement, and the bytes of it that are at fault.
    pub source: Option<(String, Range<usize>)>,
}

impl From<Error> for Report {
    fn from(error: Error) -> Self {
        let (message, help, source) = match &error {
            Error::Design(error) => {
                (error.message(), error.help(), Some(error.text()).zip(error.span()))
            }
            Error::Sql(error) => {
                (error.message(), error.help(), Some(error.text()).zip(error.span()))
            }
            Error::Refused(refusal) => (refusal.message(), Some(refusal.help()), None),
            other => return Self { message: other.to_string(), help: None, source: None },
        };
        let source = source.map(|(text, span)| (text.to_owned(), span));
        Self { message: message.to_owned(), help: help.map(str::to_owned), source }
    }
}

/// Declares each job's arguments and what it does, and [`run_named`].
macro_rules! jobs {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $ty:ty),* } -> $output:ty, $subject:expr, |$db:ident, $requester:pat_param| $work:expr;)*) => {
        $(
            $(#[$doc])*
            #[derive(Serialize, Deserialize)]
            #[expect(missing_docs, reason = "the fields are the arguments of the call that it makes")]
            pub struct $name { $(pub $field: $ty),* }

            impl Job for $name {
                const NAME: &str = stringify!($name);
                type Output = $output;

                #[allow(unused_variables, reason = "few of the fields tell what it does")]
                fn subject(&self) -> Subject {
                    let Self { $($field),* } = self;
                    $subject
                }

                fn run(&self, $db: &Database, $requester: &mut Requester<'_>) -> Result<$output> {
                    let Self { $($field),* } = self;
                    $work
                }
            }
        )*

        /// Has `runner` run a job of the kind that has this [name](Job::NAME), if one has.
        pub fn run_named<R: Runner>(name: &str, runner: R) -> Option<R::Output> {
            match name {
                $(stringify!($name) => Some(runner.run::<$name>()),)*
                _ => None,
            }
        }
    };
}

/// Runs a job whose kind is known only by its name.
pub trait Runner {
    /// What comes of that.
    type Output;

    /// Reads a job of this kind, and runs it.
    fn run<J: Job>(self) -> Self::Output;
}

jobs! {
    /// `apply`
    Apply { design: Design, consent: Consent } -> Preview, Subject::command("apply", design.table()), |db, requester| {
        db.apply_with(design, *consent, &requester.watch()).inspect(|_| note(db, "apply", design.table(), *consent))
    };
    /// `apply --sample`
    ApplySample { design: Design, consent: Consent } -> Applied, Subject::command("apply", design.table()), |db, requester| {
        rowhouse_ingest::apply_with_sample(db.as_ref(), design, input(requester)?, *consent)
            .inspect(|_| note(db, "apply", design.table(), *consent))
    };
    /// `load`
    Load { target: LoadTarget, duplicates: Duplicates, consent: Consent } -> LoadSummary, Subject::command("load", target.table()), |db, requester| {
        let mut options = LoadOptions::default();
        options.duplicates = *duplicates;
        options.consent = *consent;
        options.watch = requester.watch.clone();
        let target = match target {
            LoadTarget::Design(design) => Target::Design(design),
            LoadTarget::Table(table) => Target::Table(table),
            LoadTarget::Key(table, key) => Target::Key { table, key },
        };
        rowhouse_ingest::load(db.as_ref(), target, input(requester)?, &options, requester.rejects.as_ref())
    };
    /// `import`, where the path is absolute
    Import { path: PathBuf, table: Option<String>, consent: Consent } -> Imported, Subject::command("import", table.as_deref().unwrap_or_default()), |db, requester| {
        db.import(path, table.as_deref(), *consent, &requester.watch())
    };
    /// The workload for `advise --table`
    Seen { table: TableName } -> Vec<(u64, rowhouse_table::seen::Read)>, Subject::command("advise", table), |db, _| Ok(db.as_ref().seen().of(table));
    /// `rekey`
    Rekey { design: Design, options: RekeyOptions } -> Preview, Subject::command("rekey", design.table()), |db, requester| {
        let mut options = options.clone();
        options.has_clients = db.has_clients(design.table());
        db.as_ref().rekey(design, &options, &requester.watch()).inspect(|_| note(db, "rekey", design.table(), options.consent))
    };
    /// `rekey --salt`
    Salt { table: String, buckets: u32, options: RekeyOptions } -> Preview, Subject::command("rekey", table), |db, requester| {
        db.salt(table, *buckets, options, &requester.watch()).inspect(|_| note(db, "salt", table, options.consent))
    };
    /// `drop`
    DropTable { table: String } -> Vec<TableName>, Subject::command("drop", table), |db, _| {
        db.drop_table(table).inspect(|_| note(db, "drop", table, Consent::Given))
    };
    /// `compact`
    Compact { table: String } -> Compacted, Subject::command("compact", table), |db, _| db.compact(table);
    /// `regions`
    Regions { table: String } -> Vec<RegionSummary>, Subject::command("regions", table), |db, _| db.regions(table);
    /// `verify`, for one table's rows and copies
    VerifyCopies { table: String, repair: bool } -> CopiesVerified, Subject::command("verify", table), |db, requester| {
        db.verify_copies(table, *repair, &requester.watch())
    };
    /// Any statement but a query
    Execute { sql: String } -> Counts, Subject::statement(sql), |db, requester| {
        let statement = Statement::parse(sql)?;
        let written = db.execute_returning(&statement)?;
        if let Some(results) = requester.results.as_mut().filter(|_| statement.returns_rows())
            && results.columns(db.table(statement.table())?.design(), &written.columns).is_continue()
        {
            let _ = written.rows.iter().try_for_each(|row| results.row(row));
        }
        Ok(written.counts)
    };
    /// `SELECT`
    Select { sql: String, design: Option<Design> } -> Cost, Subject::statement(sql), |db, requester| {
        let query = prepare(db, sql, design.as_ref())?;
        let Some(results) = &mut requester.results else { return query.run_with_cost(|_| ControlFlow::Continue(())) };
        match results.columns(query.design(), query.columns()) {
            ControlFlow::Continue(()) => query.run_with_cost(|row| results.row(row)),
            ControlFlow::Break(()) => Ok(Cost::default()),
        }
    };
    /// `EXPLAIN`, as words or as JSON
    Explain { sql: String, design: Option<Design>, as_json: bool } -> String, Subject::statement(sql), |db, _| {
        let plan = prepare(db, sql, design.as_ref())?.explain()?;
        Ok(if *as_json { plan.to_json().to_string() } else { plan.to_string() })
    };
}

/// A [`Target`] that owns its parts.
#[derive(Serialize, Deserialize)]
pub enum LoadTarget {
    /// [`Target::Design`]
    Design(Design),
    /// [`Target::Table`]
    Table(String),
    /// [`Target::Key`]: the table, and its key.
    Key(String, String),
}

impl LoadTarget {
    fn table(&self) -> &str {
        match self {
            Self::Design(design) => design.table().as_str(),
            Self::Table(table) | Self::Key(table, _) => table,
        }
    }
}

/// Has a server log a change of schema.
fn note(db: &Database, verb: &str, table: impl std::fmt::Display, consent: Consent) {
    let authority = db.as_ref().authority().filter(|_| consent != Consent::DryRun);
    authority.inspect(|it| it.note_change(format_args!("{verb} {table}")));
}

fn prepare<'a>(db: &'a Database, sql: &str, design: Option<&Design>) -> Result<Query<'a>> {
    rowhouse_sql::prepare(db.as_ref(), &Statement::parse(sql)?, design)
}

fn input<'a>(requester: &'a Requester<'_>) -> Result<&'a Input> {
    requester.input.as_ref().ok_or_else(|| Error::refused("the job has no input", "name a file"))
}
