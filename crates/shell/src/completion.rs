//! What Tab offers: commands, tables, families, snapshots and options.

use std::sync::Arc;

use rowhouse_model::Store;
use rustyline::Context;
use rustyline::completion::Completer;

use crate::commands;

pub(crate) struct Completion(pub(crate) Arc<dyn Store>);

impl Completer for Completion {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        end: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let typed = &line[..end];
        let pieces: Vec<_> = typed.split(['\'', '"']).collect();
        let in_quotes = pieces.len() % 2 == 0;
        let start = match in_quotes {
            true => end - pieces[pieces.len() - 1].len(),
            false => typed.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len(),
        };
        let before = typed[..start].trim_end();
        let name = pieces[0]
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .rev()
            .find_map(commands::find);
        let names = || commands::all().map(|command| command.name.to_owned()).collect();
        let mut offers: Vec<String> = match name {
            _ if !in_quotes && (before.is_empty() || before.ends_with(['=', '.', ';'])) => names(),
            Some(command) if command.name == "help" => names(),
            Some(command) if !in_quotes && pieces.len() > 1 => {
                command.options().map(|option| format!("{option} => ")).collect()
            }
            Some(_) if !in_quotes => {
                self.tables().iter().map(|table| format!("'{table}'")).collect()
            }
            Some(command)
                if pieces.len() == 2 && command.usage().contains("_snapshot 'SNAPSHOT'") =>
            {
                self.0.snapshots().unwrap_or_default().into_iter().map(|found| found.name).collect()
            }
            _ if pieces.len() > 2 && in_quotes => self.families(pieces[1], before.contains("NAME")),
            _ => self.tables(),
        };
        offers.retain(|offer| offer.trim_start_matches('\'').starts_with(&typed[start..]));
        offers.sort();
        offers.dedup();
        if let ([only], true) = (&mut offers[..], in_quotes && end == line.len())
            && !only.ends_with(':')
        {
            only.push_str(&typed[start - 1..start]);
        }
        Ok((start, offers))
    }
}

impl Completion {
    fn tables(&self) -> Vec<String> {
        let tables = self.0.tables().unwrap_or_default();
        tables.iter().map(|table| table.descriptor.name.to_string()).collect()
    }

    fn families(&self, table: &str, is_bare: bool) -> Vec<String> {
        let Ok(table) = table.parse().and_then(|name| self.0.table(&name)) else {
            return Vec::new();
        };
        let names =
            table.descriptor.families().iter().map(|family| String::from_utf8_lossy(&family.name));
        names.map(|name| format!("{name}{}", if is_bare { "" } else { ":" })).collect()
    }
}

impl rustyline::hint::Hinter for Completion {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Completion {}

impl rustyline::validate::Validator for Completion {}

impl rustyline::Helper for Completion {}
