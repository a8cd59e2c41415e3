//! The loop that reads, runs and reports.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::Ordering;
use std::time::Instant;

use rowhouse_keys::nearest;
use rowhouse_model::{Error, ErrorKind, SYSTEM_NAMESPACE, Store};
use rowhouse_service::Database;

use crate::arguments::Arguments;
use crate::commands::Command;
use crate::completion::Completion;
use crate::error::{Result, Stop};
use crate::input::{Entry, Input};
use crate::output::Output;
use crate::value::Value;
use crate::{Ending, Front, Source, ruby};

pub(crate) struct Shell<'a> {
    pub(crate) store: &'a dyn Store,
    pub(crate) front: &'a dyn Front,
    pub(crate) out: Output<'a>,
    pub(crate) variables: HashMap<String, Value>,
    pub(crate) decode_keys: bool,
    db: &'a Database,
    input: Input,
}

impl<'a> Shell<'a> {
    pub(crate) fn new(
        db: &'a Database,
        front: &'a dyn Front,
        source: Source,
        decode_keys: bool,
    ) -> io::Result<Self> {
        let (input, out) =
            (Input::new(source, Completion(db.store().clone()))?, Output::new(front));
        let variables = HashMap::new();
        Ok(Self { store: &**db.store(), front, out, variables, decode_keys, db, input })
    }

    pub(crate) fn run(mut self) -> io::Result<Ending> {
        let mut ending = Ending::default();
        if self.input.is_terminal() {
            self.out
                .line("Rowhouse takes HBase's shell commands and SQL. Type `help`, or `exit`.")?;
        }
        loop {
            self.out.flush()?;
            let (line, entry) = match self.input.entry() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Ok(None) => return Ok(ending),
                Ok(Some(entry)) => entry,
                Err(error) => return Err(error),
            };
            self.out.width = self.input.width();
            self.db.resources().stop.store(false, Ordering::Relaxed);
            // What follows a guard such as `exit if …` must not run because the guard could not.
            let was_guard = matches!(&entry, Entry::Ruby(text) if ruby::mentions_exit(text));
            let why = match self.run_entry(entry) {
                Ok(()) => continue,
                Err(Stop::Io(error)) => return Err(error),
                Err(Stop::Exit(status)) => {
                    return self.out.flush().map(|()| Ending { status, ..ending });
                }
                Err(Stop::Usage(why) | Stop::Failed(why)) => why,
                Err(Stop::Store(error)) => error.to_string(),
            };
            self.out.lines(&format!("\nERROR: {why}\n"))?;
            if !self.input.is_terminal() {
                ending.failures += 1;
                ending
                    .first_failure
                    .get_or_insert((line, why.lines().next().unwrap_or_default().to_owned()));
            }
            if self.input.is_script() || (was_guard && !self.input.is_terminal()) {
                return self.out.flush().map(|()| ending);
            }
        }
    }

    fn run_entry(&mut self, entry: Entry) -> Result<()> {
        let text = match entry {
            Entry::Ruby(text) => text,
            Entry::Sql(text) => return Ok(self.front.sql(&text)?),
            Entry::Unfinished(why) => return Err(why.to_owned().into()),
        };
        let mut last = Value::Nil;
        for statement in ruby::parse(&text)? {
            last = self.evaluate(&statement)?;
        }
        if last != Value::Nil {
            self.out.line(format_args!("=> {last}"))?;
        }
        Ok(())
    }

    pub(crate) fn run_command(
        &mut self,
        command: &Command,
        arguments: Vec<Value>,
    ) -> Result<Value> {
        let (started, given, takes) = (Instant::now(), arguments.len(), &command.arguments);
        let outcome = match takes.contains(&given) {
            true => (command.run)(self, Arguments(arguments.iter().cloned().collect())),
            false => Err(Stop::usage(format!(
                "wrong number of arguments: {given}, in `{}`",
                command.usage()
            ))),
        };
        match outcome {
            Ok(_) if command.is_timed => {
                self.out
                    .line(format_args!("Took {:.4} seconds", started.elapsed().as_secs_f64()))?;
                outcome
            }
            Err(Stop::Usage(why)) => {
                Err(format!("{why}\n\nFor usage try 'help \"{}\"'", command.name).into())
            }
            Err(Stop::Store(error)) => Err(self.in_hbases_words(&error, &arguments).into()),
            other => other,
        }
    }

    /// Scripts look for these words, so they come before any others.
    fn in_hbases_words(&self, error: &Error, arguments: &[Value]) -> String {
        let names = arguments.iter().filter_map(|argument| match argument {
            Value::Table(name) => Some(name.to_string()),
            Value::Text(name) => Some(String::from_utf8_lossy(name).into_owned()),
            _ => None,
        });
        let message = error.to_string();
        let is_meant = |name: &String| {
            message.split([' ', ',', '"', '`']).any(|word| word.trim_end_matches(':') == name)
        };
        let Some(name) = names.take(2).find(is_meant) else { return message };
        match error.kind() {
            ErrorKind::TableNotFound if name.split(':').next() == Some(SYSTEM_NAMESPACE) => {
                format!(
                    "Unknown table {name}! A folder has no system tables: try `list_regions`, or --db hbase://…"
                )
            }
            ErrorKind::TableNotFound => {
                let tables = self.store.tables().unwrap_or_default();
                let near =
                    nearest(&name, tables.iter().map(|table| table.descriptor.name.as_str()));
                let hint = near.map(|near| format!(" Did you mean '{near}'?")).unwrap_or_default();
                format!("Unknown table {name}!{hint}")
            }
            ErrorKind::TableExists => format!("Table already exists: {name}!"),
            ErrorKind::TableNotEnabled => format!("Table {name} is disabled! Enable it first."),
            ErrorKind::TableNotDisabled => format!("Table {name} is enabled. Disable it first."),
            ErrorKind::NamespaceNotFound => format!("Unknown namespace {name}!"),
            ErrorKind::SnapshotNotFound => format!("Unknown snapshot {name}!"),
            _ => message,
        }
    }

    /// Fails after Ctrl-C.
    pub(crate) fn check_stop(&self) -> Result<()> {
        self.db.resources().check_stop().map_err(|_| Stop::Failed("interrupted".to_owned()))
    }

    pub(crate) fn confirm(&mut self, question: std::fmt::Arguments<'_>) -> Result<bool> {
        self.out.lines(&format!("\n{question} (y/n)?"))?;
        self.out.flush()?;
        match self.input.answer() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Ok(false),
            answer => answer?
                .ok_or_else(|| Stop::Failed("no answer came: put y on the next line".to_owned())),
        }
    }
}
