//! What queries answer and what they read, on tables small enough to work out by hand.

mod answers;
mod bounds;
mod choices;
mod costs;
mod foreign;
mod general;
mod grids;
mod lists;
mod narrowing;
mod statements;
mod values;

use std::ops::ControlFlow;
use std::sync::Arc;

use rowhouse_design::Design;
use rowhouse_engine::{Engine, Options, OptionsExt};
use rowhouse_formats::Input;
use rowhouse_ingest::{LoadOptions, Target};
use rowhouse_service::Database;
use rowhouse_sql::{Explanation, Query, QueryStats, Statement};
use rowhouse_table::Result;

struct Fixture(Database);

fn design(key: &str, fields: &str, settings: &str) -> Design {
    Design::parse(&format!("table = 't'\nkey = \"{key}\"\nfields = {{ {fields} }}\n{settings}"))
        .unwrap()
}

/// Each row as its values with commas between.
fn run(query: &Query<'_>) -> Result<(Vec<String>, QueryStats)> {
    let mut rows = Vec::new();
    let stats = query.run(|row| {
        let texts = row
            .iter()
            .zip(query.columns())
            .map(|(value, column)| value.display(&column.zone).to_string());
        rows.push(texts.collect::<Vec<_>>().join(","));
        ControlFlow::Continue(())
    })?;
    Ok((rows, stats))
}

impl Fixture {
    fn empty() -> Fixture {
        Fixture(Database::new(Arc::new(
            Engine::in_memory(Options::default().without_threads()).unwrap(),
        )))
    }

    fn of_script(script: &str) -> Fixture {
        let fixture = Fixture::empty();
        script.split(';').for_each(|sql| fixture.execute(sql).unwrap());
        fixture
    }

    fn execute(&self, sql: &str) -> Result<()> {
        self.0.execute(&Statement::parse(sql)?).map(drop)
    }

    /// A table `t` that holds `lines` of CSV, with the fields in the order declared.
    fn new<L: ToString>(
        key: &str,
        fields: &str,
        settings: &str,
        lines: impl IntoIterator<Item = L>,
    ) -> Fixture {
        let fixture = Fixture::empty();
        let design = design(key, fields, settings);
        let header = design.fields().iter().map(|field| field.name()).collect::<Vec<_>>().join(",");
        let csv: String = std::iter::once(header)
            .chain(lines.into_iter().map(|line| line.to_string()))
            .map(|line| line + "\n")
            .collect();
        fixture
            .0
            .load(
                Target::Design(&design),
                &Input::from_bytes("t.csv", csv, Default::default()),
                &LoadOptions::default(),
            )
            .unwrap();
        fixture
    }

    fn try_run(&self, sql: &str) -> Result<(Vec<String>, QueryStats)> {
        run(&self.0.query(&Statement::parse(sql)?)?)
    }

    fn rows(&self, sql: &str) -> Vec<String> {
        self.try_run(sql).unwrap().0
    }

    /// The rows read and the rows returned.
    fn cost(&self, sql: &str) -> (u64, u64) {
        let (_, stats) = self.try_run(sql).unwrap();
        (stats.rows_read, stats.rows_returned)
    }

    fn plan(&self, sql: &str) -> Explanation {
        self.0.query(&Statement::parse(sql).unwrap()).unwrap().explain().unwrap()
    }
}
