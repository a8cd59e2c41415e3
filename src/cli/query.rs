use std::collections::HashSet;
use std::ops::ControlFlow;

use clap::Args;
use rowhouse::{Design, ResultColumn, Statement, StatementKind as Kind, Type, Value};
use rowhouse_design::FieldExt;
use rowhouse_formats::write::{Column, RowWriter};
use rowhouse_ingest::export_name;
use rowhouse_service::jobs;
use rowhouse_service::jobs::{Requester, Results};

use super::explain::print_plan;
use super::failure::{Failure, Result};
use super::location::{Access, Location, Opened};
use super::output::{Format, OutputArgs};
use super::script::Script;
use super::summary::{counted, grouped, outcome};
use super::terminal::tell;

/// Run SQL
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct QueryCommand {
    #[command(flatten)]
    script: Script,
    /// Add a line on standard error with what was read
    #[arg(long)]
    stats: bool,
    /// What sorts, groups and joins may hold before they spill to disk [default: 384MiB]
    #[arg(long, value_name = "SIZE", value_parser = super::serve::memory)]
    memory: Option<u64>,
    #[command(flatten)]
    output: OutputArgs,
}

const EXAMPLES: &str = "\
Examples:
  rowhouse query \"SELECT * FROM calls WHERE caller = '13800000007' ORDER BY time DESC LIMIT 5\"
  rowhouse query 'SELECT * FROM calls' --output calls.parquet
  rowhouse query --stats --file queries.sql";

fn writes(statement: &Statement) -> bool {
    statement.kind() != Kind::Select && !statement.is_explain()
}

impl QueryCommand {
    pub(super) fn run(self, location: &Location) -> Result {
        let Self { script, stats, memory, output } = self;
        let (statements, design) = script.read()?;
        let results = statements.iter().filter(|it| !writes(it) || it.returns_rows()).count();
        let access = match statements
            .iter()
            .filter(|it| writes(it))
            .map(Statement::kind)
            .collect::<Vec<_>>()[..]
        {
            [] => Access::Read,
            ref kinds if kinds.contains(&Kind::Define) => Access::Create,
            _ => Access::Change,
        };
        if design.is_some() && access != Access::Read {
            return Err(Failure::new("--design only reads")
                .help("`apply` the design, and then write without it"));
        }
        output.check_results(results)?;
        location.open(access, |db| {
            let db = &db.with_memory(memory)?;
            run_all(db, &statements, design.as_ref(), &output, stats)
        })
    }
}

pub(super) fn run_all(
    db: &Opened,
    statements: &[Statement],
    design: Option<&Design>,
    output: &OutputArgs,
    stats: bool,
) -> Result {
    let mut printed = false;
    for statement in statements {
        if (!writes(statement) || statement.returns_rows()) && std::mem::replace(&mut printed, true)
        {
            output.separate_results()?;
        }
        match statement.is_explain() {
            _ if writes(statement) => write(db, statement, output)?,
            true => print_plan(db, statement, design, output.format() == Format::Jsonl)?,
            false => select(db, statement, design, output, stats)?,
        }
    }
    Ok(())
}

fn write(db: &Opened, statement: &Statement, output: &OutputArgs) -> Result {
    let counts = printing(db, &jobs::Execute { sql: statement.text().to_owned() }, output)?;
    let table = statement.table();
    match statement.kind() {
        Kind::Delete => {
            tell(format_args!("Deleted {} from {table}", counted(counts.deleted, "record")))
        }
        Kind::Update => {
            let same = (counts.unchanged > 0)
                .then(|| format!(", and {} had those values already", grouped(counts.unchanged)));
            tell(format_args!(
                "Updated {} in {table}{}",
                counted(counts.replaced, "record"),
                same.unwrap_or_default()
            ))
        }
        Kind::Define => tell("Done"),
        _ => tell(format_args!("Inserted into {table}: {}", outcome(&counts))),
    }
    Ok(())
}

/// A result that has every field is written so that it loads back as it was.
fn columns(design: &Design, results: &[ResultColumn], output: &OutputArgs) -> Vec<Column> {
    let names: HashSet<_> = results.iter().map(|result| result.name.as_str()).collect();
    let is_data = output.format() != Format::Table;
    let is_whole = design.fields().iter().all(|field| names.contains(field.name()));
    let column = |result: &ResultColumn| {
        let field = design.field(&result.name).filter(|f| is_data && result.ty == Some(f.ty()));
        let exported = field.filter(|_| is_whole).map(|field| export_name(design, field));
        // Whatever their column is called, bytes that spell `NA` must not pass for missing.
        let bytes = || {
            design.fields().iter().find(|f| f.ty() == Type::Bytes && result.ty == Some(Type::Bytes))
        };
        Column {
            name: exported.unwrap_or_else(|| result.name.clone()),
            ty: result.ty,
            zone: result.zone.clone(),
            field: field.filter(|field| field.may_misread_printed()).or_else(bytes).cloned(),
        }
    };
    results.iter().map(column).collect()
}

/// Writes a result, until that fails.
struct Printer<'a> {
    output: &'a OutputArgs,
    writer: Result<Option<Box<dyn RowWriter>>>,
}

impl Printer<'_> {
    fn flow(&self) -> ControlFlow<()> {
        if self.writer.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}

impl Results for Printer<'_> {
    fn columns(&mut self, design: &Design, results: &[ResultColumn]) -> ControlFlow<()> {
        self.writer = self.output.open(columns(design, results, self.output)).map(Some);
        self.flow()
    }

    fn row(&mut self, row: &[Value<'_>]) -> ControlFlow<()> {
        if let Ok(Some(writer)) = &mut self.writer
            && let Err(error) = writer.row(row)
        {
            self.writer = Err(error.into());
        }
        self.flow()
    }
}

/// Runs a job, and writes any result that it has.
fn printing<J: jobs::Job>(db: &Opened, job: &J, output: &OutputArgs) -> Result<J::Output> {
    let mut printer = Printer { output, writer: Ok(None) };
    let done = db.run(job, &mut Requester { results: Some(&mut printer), ..Requester::default() });
    let writer = printer.writer?;
    let done = done?;
    writer.map(|writer| writer.finish()).transpose()?;
    Ok(done)
}

fn select(
    db: &Opened,
    statement: &Statement,
    design: Option<&Design>,
    output: &OutputArgs,
    stats: bool,
) -> Result {
    let job = jobs::Select { sql: statement.text().to_owned(), design: design.cloned() };
    let cost = printing(db, &job, output)?;
    if stats {
        tell(cost);
    }
    Ok(())
}
