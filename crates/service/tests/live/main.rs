//! Designs under raw reads and writes, and changes of design beside those.

mod changes;
mod copies;
mod rules;
mod twins;

use std::sync::Arc;
use std::time::Duration;

use rowhouse_design::{Design, DesignClients, DesignExt, RecordKey};
use rowhouse_engine::{Engine, ManualClock, Options, OptionsExt};
use rowhouse_model::{Batch, ErrorKind, Mutation, Outcome, TableName, Terms};
use rowhouse_service::Database;
use rowhouse_sql::Statement;
use rowhouse_table::{Consent, RekeyOptions, Resources};
use rowhouse_types::{DAY_MS, Value};

/// 2018-06-12T00:00:00Z
const NOW: i64 = 17_694 * DAY_MS;

/// A database with tiny files, and a clock that stands still.
struct Rig {
    db: Database,
    engine: Arc<Engine>,
    clock: Arc<ManualClock>,
}

impl Rig {
    fn new() -> Self {
        Self::with(Arc::new(ManualClock::new(NOW)), Options::default().tiny())
    }

    fn with(clock: Arc<ManualClock>, options: Options) -> Self {
        let engine = Arc::new(
            Engine::in_memory(options.without_threads().with_clock(clock.clone())).unwrap(),
        );
        let mut resources = Resources::default();
        resources.threads = 1;
        Self { db: Database::new(engine.clone()).with_resources(resources), engine, clock }
    }

    fn of(settings: &str) -> (Self, Design) {
        let rig = Self::new();
        let design = design(settings);
        rig.db.apply(&design).unwrap();
        (rig, design)
    }

    /// `None` if a change holds up writers just now. It is for the thread that makes that change.
    fn try_write(&self, batch: &Batch) -> Option<rowhouse_model::Result<Outcome>> {
        let store = self.db.store();
        match store.submit(batch, &Terms { patience: Some(Duration::ZERO), ..Terms::default() }) {
            Err(error) if error.kind() == ErrorKind::Busy => None,
            submitted => {
                Some(submitted.and_then(|(outcome, ticket)| store.wait(ticket).map(|()| outcome)))
            }
        }
    }

    fn mutate(&self, mutation: Mutation) -> rowhouse_model::Result<()> {
        self.db.store().mutate(&t(), mutation).map(drop)
    }

    #[track_caller]
    fn execute(&self, sql: &str) {
        self.db.execute(&Statement::parse(sql).unwrap()).unwrap();
    }

    /// The rows of a query, sorted, with commas between the values.
    #[track_caller]
    fn select(&self, sql: &str) -> Vec<String> {
        let query = self.db.query(&Statement::parse(sql).unwrap()).unwrap();
        let spell = |value: &Value<'_>| match value {
            Value::Missing => String::new(),
            Value::Int(number) => number.to_string(),
            Value::Date(days) => days.to_string(),
            other => String::from_utf8_lossy(other.as_bytes().unwrap()).into_owned(),
        };
        let line = |row: &Vec<Value<'_>>| Vec::from_iter(row.iter().map(spell)).join(",");
        let mut lines = Vec::from_iter(query.rows().unwrap().iter().map(line));
        lines.sort();
        lines
    }

    #[track_caller]
    fn assert_whole(&self) {
        let verified = self.db.verify_copies("t", false, &|_| {}).unwrap();
        assert!(verified.agree() && verified.misfits.count == 0, "{verified:?}");
    }
}

fn t() -> TableName {
    "t".parse().unwrap()
}

fn design(settings: &str) -> Design {
    Design::parse(&format!("table = 't'\n{settings}")).unwrap()
}

fn consenting() -> RekeyOptions {
    let mut options = RekeyOptions::default();
    options.consent = Consent::Given;
    options
}

/// Where a client puts a record.
fn key_of(design: &Design, values: &[Value<'_>]) -> RecordKey {
    let mut key = RecordKey::default();
    design.main().encode_key(values, design.unique(values, &mut Vec::new()), &mut key).unwrap();
    key.row.drain(..design.salt().map_or(0, |salt| salt.width()));
    key
}

/// Puts the values that are not missing, as a program that knows nothing of markers does.
fn put(design: &Design, values: &[Value<'_>]) -> Mutation {
    let key = key_of(design, values);
    let mut put = Mutation::new(key.row);
    for column in design.main().columns() {
        let mut value = Vec::new();
        if column.field().is_some() && column.encode(values, &mut value).unwrap() {
            put = put.put(
                column.family().clone(),
                [&key.column[..], column.qualifier()].concat(),
                value,
            );
        }
    }
    put
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, impl std::fmt::Display>, pieces: &[&str]) {
    let message = result.map_err(|error| error.to_string()).unwrap_err();
    assert!(pieces.iter().all(|piece| message.contains(piece)), "{message}");
}
