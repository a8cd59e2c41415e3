//! The loop that reads, runs and reports.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::sync::atomic::Ordering;
use std::time::Instant;

use rowhouse_model::{Error, ErrorKind, SYSTEM_NAMESPACE};
use rowhouse_service::Database;
use rowhouse_types::nearest;

use crate::arguments::Arguments;
use crate::commands::Command;
use crate::completion::Completion;
use crate::error::{Result, Stop};
use crate::input::{Entry, Input};
use crate::output::Output;
use crate::shell::Shell;
use crate::value::Value;
use crate::{Ending, Front, Source, ruby};

/// Runs commands until `exit` or the end of the input, and prints to standard output. With
/// `decode_keys`, scans show the keys of designed tables decoded unless they say otherwise.
///
/// Setting the database's [`stop`](rowhouse_table::Resources::stop) ends the command at hand.
pub fn run(
    db: &Database,
    front: &dyn Front,
    source: Source,
    decode_keys: bool,
) -> io::Result<Ending> {
    let input = RefCell::new(Input::new(source, Completion(db.store().clone()))?);
    let answer = &|| input.borrow_mut().answer();
    let out = Output::new(front);
    Shell { store: &**db.store(), front, out, variables: HashMap::new(), decode_keys, db, answer }
        .run(&input)
}

impl Shell<'_> {
    fn run(mut self, input: &RefCell<Input>) -> io::Result<Ending> {
        let mut ending = Ending::default();
        if input.borrow().is_terminal() {
            self.out
                .line("Rowhouse takes HBase's shell commands and SQL. Type `help`, or `exit`.")?;
        }
        loop {
            self.out.flush()?;
            let entry = input.borrow_mut().entry();
            let (line, entry) = match entry {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Ok(None) => return Ok(ending),
                Ok(Some(entry)) => entry,
                Err(error) => return Err(error),
            };
            self.out.width = input.borrow_mut().width();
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
            if !input.borrow().is_terminal() {
                ending.failures += 1;
                let first_line = why.lines().next().unwrap_or_default();
                ending.first_failure.get_or_insert((line, first_line.to_owned()));
            }
            if input.borrow().is_script() || (was_guard && !input.borrow().is_terminal()) {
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
        let started = Instant::now();
        let given = arguments.len();
        let takes = &command.arguments;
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
}
