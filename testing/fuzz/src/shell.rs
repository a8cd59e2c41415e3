//! The shell's language, its commands, and the SQL that it passes on. An input is a script.

use std::ops::ControlFlow;

use rowhouse_model::TableName;
use rowhouse_service::Database;
use rowhouse_shell::{Front, KeyReader, Source};
use rowhouse_sql::{Kind, Statement};
use rowhouse_table::Result;

use crate::{Target, paragraphs, sample};

pub(crate) const TARGET: Target =
    Target { name: "shell", seeds: || paragraphs(include_str!("../seeds/shell.txt")), run };

fn run(input: &[u8]) {
    // These wait, and read the machine's files.
    if ["sleep", "FILE"].iter().any(|word| String::from_utf8_lossy(input).contains(word)) {
        return;
    }
    let db = sample::designed();
    rowhouse_shell::run(&db, &Sql(&db), Source::Script(input.into()), false).unwrap();
}

struct Sql<'a>(&'a Database);

impl Sql<'_> {
    fn run(&self, text: &str) -> Result<()> {
        let statement = Statement::parse(text)?;
        if statement.is_explain() {
            self.0.query(&statement)?.explain()?;
        } else if statement.kind() == Kind::Select {
            self.0.query(&statement)?.run(|_| ControlFlow::Continue(()))?;
        } else {
            self.0.execute(&statement)?;
        }
        Ok(())
    }
}

impl Front for Sql<'_> {
    fn sql(&self, script: &str) -> Result<(), String> {
        let mut statements = Statement::split(script).into_iter();
        statements.try_for_each(|text| self.run(text)).map_err(|error| error.to_string())
    }

    fn key_reader(&self, _: &TableName) -> Result<Option<KeyReader>, String> {
        Ok(None)
    }

    fn inert(&self, text: &str) -> String {
        text.to_owned()
    }
}
