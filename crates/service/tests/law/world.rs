//! One design, with the same records in Rowhouse and in SQLite.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use fastrand::Rng;
use rowhouse_design::{Design, DesignExpiry, DesignExt, FieldExt, RecordKey};
use rowhouse_engine::{Engine, ManualClock, Options, OptionsExt};
use rowhouse_formats::Input;
use rowhouse_hbase_client::Cluster;
use rowhouse_ingest::{LoadOptions, Target};
use rowhouse_model::Store;
use rowhouse_service::Database;
use rowhouse_sql::{Prepared, Statement};
use rowhouse_table::{Catalog, Counts, Duplicates, Savepoint, Transaction};
use rowhouse_types::{DAY_MS, Value};
use rusqlite::Connection;

use crate::fields::{Field, millis, pick};
use crate::oracle;
use crate::oracle::Row;
use crate::queries::{Author, Sql};

/// The records' times lie around this one.
const START: &str = "2018-11-04T12:00:00Z";

/// A record as input text; `None` is missing.
type Texts = Vec<Option<&'static str>>;

pub(crate) struct World {
    seed: u64,
    rng: Rng,
    design: Design,
    fields: Vec<Field>,
    /// A cluster keeps its own.
    clock: Option<Arc<ManualClock>>,
    db: Database,
    /// Statements go through it while it is open.
    transaction: Option<(Transaction, Option<Savepoint>)>,
    sqlite: Connection,
    /// The design and the plans that were run.
    seen: BTreeSet<String>,
}

impl World {
    pub(crate) fn new(seed: u64) -> World {
        let clock = Some(Arc::new(ManualClock::new(millis(START))));
        World::of(seed, engine(&clock), "r", clock)
    }

    pub(crate) fn on(cluster: &Cluster, seed: u64) -> World {
        World::of(seed, Arc::new(cluster.clone()), &format!("r{seed}_{}", cluster.now()), None)
    }

    fn of(seed: u64, store: Arc<dyn Store>, table: &str, clock: Option<Arc<ManualClock>>) -> World {
        let mut rng = Rng::with_seed(seed);
        let late_days = (store.now() - millis(START)) / DAY_MS;
        let (design, fields) = crate::designs::draw(&mut rng, table, late_days);
        let db = Database::new(store);
        let seen = BTreeSet::from([design.draft().to_toml()]);
        db.apply(&design).unwrap();
        World {
            seed,
            rng,
            sqlite: oracle::open(&fields),
            design,
            fields,
            clock,
            db,
            transaction: None,
            seen,
        }
    }

    /// At the end the table moves to another database, and must go on there. Returns what was seen.
    pub(crate) fn run(mut self) -> BTreeSet<String> {
        self.load(120);
        (0..60).for_each(|_| self.step());
        let table = self.design.table().to_string();
        let other = Database::new(engine(&self.clock));
        match self.db.verify_copies(&table, false, &|_| {}) {
            Ok(found) if found.agree() => {}
            other => self.fail("verify", format!("{other:?}")),
        }
        self.db
            .copy_to(&table, &other, &Default::default(), &|_| {})
            .unwrap_or_else(|error| self.fail("copy", error));
        self.db = other;
        (0..10).for_each(|_| self.step());
        self.seen
    }

    /// The same steps within transactions, of which some are rolled back whole or in part.
    pub(crate) fn run_in_transactions(mut self) {
        self.load(120);
        for _ in 0..8 {
            self.step();
            self.expire();
            self.transaction = Some((self.db.as_ref().begin(&[], usize::MAX).unwrap(), None));
            self.sqlite.execute_batch("BEGIN").unwrap();
            (0..self.rng.u8(..24)).for_each(|_| self.step_in_transaction());
            let (transaction, _) = self.transaction.take().unwrap();
            let commits = self.rng.u8(..4) > 0;
            if commits {
                transaction.commit().unwrap_or_else(|error| self.fail("commit", error));
            }
            self.sqlite.execute_batch(if commits { "COMMIT" } else { "ROLLBACK" }).unwrap();
            (0..3).for_each(|_| self.query());
            self.prepared();
        }
        let found = self.db.verify_copies(self.design.table().as_str(), false, &|_| {}).unwrap();
        assert!(found.agree(), "seed {}: {found:?}", self.seed);
    }

    fn step_in_transaction(&mut self) {
        let (transaction, savepoint) = self.transaction.as_mut().unwrap();
        match (self.rng.u8(..20), *savepoint) {
            (0, _) => {
                *savepoint = Some(transaction.savepoint());
                self.sqlite.execute_batch("SAVEPOINT s").unwrap();
            }
            (1, Some(savepoint)) => {
                transaction.roll_back_to(savepoint);
                self.sqlite.execute_batch("ROLLBACK TO s").unwrap();
            }
            (2..10, _) => self.insert(),
            (10 | 11, _) => self.delete(),
            (12, _) => self.prepared(),
            _ => self.query(),
        }
    }

    /// A query by the first fields of a key answers the same from its kept plan as from a new one.
    fn prepared(&mut self) {
        let author = self.author();
        let count = author.rng.usize(1..=author.keyed.len().max(1));
        let names = Vec::from_iter(author.keyed.iter().take(count).map(|field| field.name));
        let tests = Vec::from_iter(names.iter().map(|name| format!("{name} = ?")));
        let sql = format!("SELECT * FROM r WHERE {}", tests.join(" AND "));
        let keys =
            Prepared::new(self.catalog(), &format!("SELECT {} FROM r LIMIT 8", names.join(", ")));
        let Ok(keys) = keys else { return };
        let prepared = Prepared::new(self.catalog(), &sql).unwrap();
        let sorted = |rows: Vec<Vec<Value<'_>>>| {
            BTreeSet::from_iter(rows.iter().map(|row| format!("{row:?}")))
        };
        for key in keys.rows(&[]).unwrap() {
            let anew = prepared.with(&key).and_then(|query| query.rows()).map(sorted);
            let kept = prepared.rows(&key).map(sorted);
            if anew.as_ref().ok() != kept.as_ref().ok() {
                self.fail(&sql, format!("{key:?} gives {kept:?}, not {anew:?}"));
            }
        }
    }

    fn catalog(&self) -> &Catalog {
        self.transaction.as_ref().map_or(self.db.as_ref(), |(open, _)| open.catalog())
    }

    fn execute(&self, sql: &str) -> rowhouse_table::Result<Counts> {
        rowhouse_sql::execute(self.catalog(), &self.statement(sql)).map(|written| written.counts)
    }

    /// Statements are written for a table `r`.
    fn statement(&self, sql: &str) -> Statement {
        let table = self.design.table();
        let named = sql.replacen("FROM r", &format!("FROM {table}"), 1).replacen(
            "INTO r",
            &format!("INTO {table}"),
            1,
        );
        Statement::parse(&named).unwrap_or_else(|error| self.fail(sql, error))
    }

    fn step(&mut self) {
        self.expire();
        match self.rng.u8(..40) {
            0..6 => self.insert(),
            6 | 7 => self.delete(),
            // Loading a record again leaves it alone under unique(), where the oracle would add it.
            8 if !self.design.has_unique() => self.load(20),
            9 => self.clock.iter().for_each(|clock| clock.advance(self.rng.i64(0..12 * DAY_MS))),
            10 => drop(
                self.db
                    .compact(self.design.table().as_str())
                    .unwrap_or_else(|error| self.fail("compact", error)),
            ),
            _ => self.query(),
        }
    }

    fn fail(&self, what: &str, why: impl std::fmt::Display) -> ! {
        panic!("seed {}\n{}\n{what}\n{why}", self.seed, self.design.draft().to_toml())
    }

    fn record(&mut self) -> Texts {
        let required = |name| {
            self.design
                .orders()
                .iter()
                .flat_map(|order| order.key_fields())
                .any(|key| self.fields[*key].name == name)
        };
        let value = |field: &Field| {
            let missing = (field.optional || !required(field.name)) && self.rng.u8(..5) == 0;
            (!missing).then(|| pick(&mut self.rng, &field.values))
        };
        self.fields.iter().map(value).collect()
    }

    fn is_expired(&self, texts: &Texts) -> bool {
        self.design
            .ttl_ms()
            .zip(texts[0])
            .is_some_and(|(ttl, time)| millis(time) + ttl <= self.db.store().now())
    }

    /// A record with no time of its own counts from its write, which the oracle does not track.
    fn is_modelled(&self, texts: &Texts) -> bool {
        self.design.ttl_ms().is_none() || texts[0].is_some() && !self.is_expired(texts)
    }

    fn expire(&self) {
        if let Some(ttl) = self.design.ttl_ms() {
            self.sqlite
                .execute("DELETE FROM r WHERE t + ?1 <= ?2", [ttl, self.db.store().now()])
                .unwrap();
        }
    }

    /// Stores a record in SQLite, unless Rowhouse must refuse it: when it has no key, or another
    /// identity has that key.
    fn model(&self, texts: &Texts) -> bool {
        let parse = |(field, text): (&rowhouse_design::Field, &Option<&'static str>)| {
            field.parse(text.unwrap_or("")).unwrap()
        };
        let values: Vec<Value<'_>> = self.design.fields().iter().zip(texts).map(parse).collect();
        let unique = self.design.unique(&values, &mut Vec::new());
        let mut key = RecordKey::default();
        if self
            .design
            .orders()
            .iter()
            .rev()
            .any(|order| order.encode_key(&values, unique, &mut key).is_err())
        {
            return false;
        }
        let place =
            format!("{:?} {key:?}", self.design.table_per().map(|per| per.period_of(&values)));
        let identity = format!(
            "{:?}",
            self.design.main().key_fields().iter().map(|field| texts[*field]).collect::<Vec<_>>()
        );
        let taken = "SELECT count(*) FROM r WHERE place = ?1 AND identity <> ?2";
        if self.sqlite.query_row(taken, [&place, &identity], |row| row.get::<_, i64>(0)).unwrap()
            > 0
        {
            return false;
        }
        if !self.design.has_unique() {
            self.sqlite.execute("DELETE FROM r WHERE identity = ?1", [&identity]).unwrap();
        }
        let insert =
            format!("INSERT INTO r VALUES ({}, ?1, ?2)", self.literals(texts, Field::theirs));
        self.sqlite.execute(&insert, [&place, &identity]).unwrap();
        true
    }

    fn literals(&self, texts: &Texts, spell: fn(&Field, &str) -> String) -> String {
        let literal = |(field, text): (&Field, &Option<&str>)| {
            text.map_or("NULL".to_owned(), |text| spell(field, text))
        };
        self.fields.iter().zip(texts).map(literal).collect::<Vec<_>>().join(", ")
    }

    fn load(&mut self, records: usize) {
        let mut csv =
            self.fields.iter().map(|field| field.name).collect::<Vec<_>>().join(",") + "\n";
        for _ in 0..records {
            let texts = self.record();
            if self.is_modelled(&texts) && texts.iter().any(Option::is_some) && self.model(&texts) {
                csv += &(texts.iter().map(|text| text.unwrap_or("")).collect::<Vec<_>>().join(",")
                    + "\n");
            }
        }
        let mut options = LoadOptions::default();
        options.duplicates = Duplicates::Last;
        let input = Input::from_bytes("r.csv", csv.clone(), Default::default());
        self.db
            .load(Target::Design(&self.design), &input, &options)
            .unwrap_or_else(|error| self.fail(&csv, error));
    }

    fn insert(&mut self) {
        let texts = self.record();
        if !self.is_modelled(&texts) {
            return;
        }
        let sql = format!("INSERT INTO r VALUES ({})", self.literals(&texts, Field::ours));
        let outcome = self.execute(&sql);
        if outcome.is_ok() != self.model(&texts) {
            self.fail(&sql, format!("{outcome:?}"));
        }
    }

    fn author(&mut self) -> Author<'_> {
        let order = &self.design.orders()[self.rng.usize(..self.design.orders().len())];
        let mut keyed: Vec<&Field> = Vec::new();
        for field in order.segments().flat_map(|segment| segment.term.fields()) {
            keyed.extend(
                Some(&self.fields[field])
                    .filter(|field| keyed.iter().all(|other| other.name != field.name)),
            );
        }
        Author { rng: &mut self.rng, fields: &self.fields, keyed }
    }

    fn delete(&mut self) {
        let mut author = self.author();
        let sql =
            Sql::fill("DELETE FROM r WHERE @ AND @", &[&author.condition(0), &author.condition(1)]);
        let counts = self.execute(&sql.ours).unwrap_or_else(|error| self.fail(&sql.ours, error));
        let expected = self.sqlite.execute(&sql.theirs, []).unwrap();
        if counts.deleted != expected as u64 {
            self.fail(&sql.ours, format!("{counts:?}, and SQLite deleted {expected}"));
        }
    }

    fn query(&mut self) {
        let select = self.author().select();
        let sql = select.unlimited.ours.clone() + &select.limit;
        let statement = self.statement(&sql);
        let catalog = self.catalog().clone();
        let query = rowhouse_sql::prepare(&catalog, &statement, None)
            .unwrap_or_else(|error| self.fail(&sql, error));
        let plan = query.explain().unwrap();
        let mut ours: Vec<Row> = Vec::new();
        let outcome = query.run(|row| {
            ours.push(row.iter().map(oracle::cell).collect());
            ControlFlow::Continue(())
        });
        outcome.unwrap_or_else(|error| self.fail(&sql, error));
        let all = oracle::rows(&self.sqlite, &select.unlimited.theirs);
        let theirs = oracle::rows(&self.sqlite, &(select.unlimited.theirs + &select.limit));
        if !agree(&ours, &theirs, all, select.sort_keys) {
            self.fail(
                &format!("{sql}\n{plan}"),
                format!("Rowhouse: {ours:?}\nSQLite:   {theirs:?}"),
            );
        }
        if !ours.is_empty() {
            self.seen.extend([plan.access.name().to_owned(), plan.table.to_string()]);
            self.seen.extend(plan.notes.into_iter().filter(|note| !note.contains("would cost")));
        }
    }
}

fn engine(clock: &Option<Arc<ManualClock>>) -> Arc<dyn Store> {
    let options = Options::default().tiny().without_threads();
    let options = clock.iter().fold(options, |options, clock| options.with_clock(clock.clone()));
    Arc::new(Engine::in_memory(options).unwrap())
}

/// The sort keys must be the same, row for row. Among ties a `LIMIT` may pick any of `all`.
fn agree(ours: &[Row], theirs: &[Row], mut all: Vec<Row>, sort_keys: usize) -> bool {
    let mut take = |row: &Row| {
        all.iter().position(|other| other == row).map(|place| all.swap_remove(place)).is_some()
    };
    ours.len() == theirs.len()
        && ours.iter().zip(theirs).all(|(a, b)| a[..sort_keys] == b[..sort_keys] && take(a))
}
