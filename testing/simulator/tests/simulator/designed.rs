//! Raw puts, loads, `INSERT`, `DELETE`, `apply`, `rekey`, `compact` and `drop`, on a designed table with
//! copies and periods whose records expire.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use jiff::Timestamp;
use rowhouse_design::{Decoded, Design, DesignClients, DesignExt, RecordKey, Salt};
use rowhouse_engine::{Engine, OpenExt};
use rowhouse_formats::Input;
use rowhouse_ingest::{LoadOptions, Target};
use rowhouse_model::{Admin, Batch, Mutation, Result, Scan, Store};
use rowhouse_service::Database;
use rowhouse_simulator::Machine;
use rowhouse_sql::Statement;
use rowhouse_table::{Consent, Duplicates, Error, RekeyOptions, Resources, TableExt};
use rowhouse_types::DAY_MS;

use crate::world::Model;

const TTL_MS: i64 = 75 * DAY_MS;
const FIELDS: &str = "fields = { id = 'int', day = 'date', word = 'text', size = 'int' }
    time_field = 'day'
    ttl = '75d'";

/// What only a rekey can change.
const SHAPES: [&str; 5] = [
    "key = 'id, day'\nregions = 3",
    "key = 'salt(3), day, id'\nclient_key = 'day, id'\ntable_per = 'month(day)'",
    "key = 'id | day'\ntable_per = 'month(day)'",
    "key = 'desc(day), md5(id)'\nfamilies.x.fields = ['size']",
    "key = 'day, pad(2, id)'\nlayout = 'text'\nseparator = '/'",
];
const COPIES: [&str; 2] = ["copies.by_word = 'word'\n", "copies.wide = 'month(day), word | day'\n"];

/// By day and id.
type Records = BTreeMap<(String, u8), String>;

#[derive(Clone)]
pub(crate) struct Designed {
    /// With its shape. `None` if there is no table.
    design: Option<(Design, &'static str)>,
    records: Records,
}

impl Model for Designed {
    const STEPS: usize = 60;

    /// The design, and the records in each of its key orders.
    type View = Option<(String, Vec<Vec<String>>)>;

    fn start(_: &Machine, _: &mut Rng) -> Self {
        Self { design: None, records: Records::new() }
    }

    fn act(&mut self, machine: &Machine, rng: &mut Rng) -> Result<()> {
        let outcome = self.call(machine, &database(&machine.engine), rng);
        outcome.map_err(from_store)
    }

    fn view(&self) -> Self::View {
        let (design, _) = self.design.as_ref()?;
        let mut lines = Vec::from_iter(self.records.iter().map(line));
        lines.sort();
        Some((design.draft().to_toml(), vec![lines; design.orders().len()]))
    }

    fn read(engine: &Arc<Engine>) -> Result<Self::View> {
        let mut left =
            BTreeSet::from_iter(engine.tables()?.into_iter().map(|it| it.descriptor.name));
        if left.is_empty() {
            return Ok(None);
        }
        let table = database(engine).table("t").map_err(from_store)?;
        let design = table.design();
        let mut orders = Vec::new();
        left.remove(design.table());
        for (place, order) in design.orders().iter().enumerate() {
            let mut decoder = order.decoder();
            let mut lines = Vec::new();
            let mut keep = |found: Decoded<'_>| {
                let values = design.fields().iter().zip(found.record.iter());
                let values = values.map(|(field, value)| field.display(value).to_string());
                lines.push(Vec::from_iter(values).join(","));
            };
            for physical in table.physical(place) {
                left.remove(&physical.name);
                for row in engine.scan_all(&physical.name, Scan::default())? {
                    for cell in &row.cells {
                        decoder.cell(&cell.in_row(&row.key), &mut keep).unwrap();
                    }
                    decoder.end_row(&row.key, &mut keep).unwrap();
                }
            }
            lines.retain(|line| is_live(line.split(',').nth(1).unwrap(), engine.now()));
            lines.sort();
            orders.push(lines);
        }
        assert!(left.is_empty(), "{left:?} belong to no design");
        Ok(Some((design.draft().to_toml(), orders)))
    }
}

impl Designed {
    fn call(&mut self, machine: &Machine, db: &Database, rng: &mut Rng) -> Result<(), Error> {
        let now = db.store().now();
        let new_shape = rng.choice(SHAPES).unwrap();
        let Some((_, shape)) = self.design else {
            let design = self.redesign(new_shape, rng);
            return match rng.bool() {
                true => db.apply(&design).map(drop),
                false => self.load(db, Target::Design(&design), rng),
            };
        };
        match rng.u8(..30) {
            0..4 => self.put(db, rng),
            4..8 => {
                let records = self.draw_records(now, rng);
                let values = records.iter().map(|record| line(record).replace(',', "', '"));
                let values = Vec::from_iter(values).join("'), ('");
                let sql = format!("INSERT INTO t VALUES ('{values}')");
                db.execute(&Statement::parse(&sql)?).map(drop)
            }
            8..12 => {
                let id = rng.u8(..12);
                self.records.retain(|(_, other), _| *other != id && *other != id + 1);
                let sql = format!("DELETE FROM t WHERE id BETWEEN {id} AND {id} + 1");
                db.execute(&Statement::parse(&sql)?).map(drop)
            }
            12..17 => self.load(db, Target::Table("t"), rng),
            17 => {
                let design = self.redesign(shape, rng);
                self.load(db, Target::Design(&design), rng)
            }
            18..21 => db.apply_with(&self.redesign(shape, rng), Consent::Given, &|_| {}).map(drop),
            21..24 => {
                let mut options = RekeyOptions::default();
                options.consent = Consent::Given;
                db.rekey(&self.redesign(new_shape, rng), &options, &|_| {}).map(drop)
            }
            24 | 25 => db.compact("t").map(drop),
            26 => Ok(machine.engine.run_maintenance()?),
            27 | 28 => {
                machine.clock.advance(20 * DAY_MS);
                self.records.retain(|(day, _), _| is_live(day, db.store().now()));
                Ok(())
            }
            _ => {
                *self = Self::start(machine, rng);
                db.drop_table("t").map(drop)
            }
        }
    }

    /// As a client does, in one batch.
    fn put(&mut self, db: &Database, rng: &mut Rng) -> Result<(), Error> {
        let records = self.draw_records(db.store().now(), rng);
        let (design, _) = self.design.as_ref().expect("there is a table");
        let mut batch = Batch::default();
        for line in records.iter().map(line) {
            let parse = |(field, text)| rowhouse_design::FieldExt::parse(field, text).unwrap();
            let values = Vec::from_iter(design.fields().iter().zip(line.split(',')).map(parse));
            let mut key = RecordKey::default();
            design.main().encode_key(&values, Default::default(), &mut key).unwrap();
            let mut put = Mutation::new(key.row.split_off(design.salt().map_or(0, Salt::width)));
            for column in design.main().columns().iter().filter(|it| it.field().is_some()) {
                let mut value = Vec::new();
                column.encode(&values, &mut value).unwrap();
                put = put.put(
                    column.family().clone(),
                    [&key.column[..], column.qualifier()].concat(),
                    value,
                );
            }
            batch = batch.mutate(design.table(), put);
        }
        Ok(db.store().write(&batch).map(drop)?)
    }

    /// Draws the copies anew.
    fn redesign(&mut self, shape: &'static str, rng: &mut Rng) -> Design {
        let copies: String = COPIES.into_iter().filter(|_| rng.u8(..3) > 0).collect();
        let design = Design::parse(&format!("table = 't'\n{shape}\n{FIELDS}\n{copies}")).unwrap();
        self.design = Some((design.clone(), shape));
        design
    }

    fn load(&mut self, db: &Database, target: Target<'_>, rng: &mut Rng) -> Result<(), Error> {
        let records = self.draw_records(db.store().now(), rng);
        let mut csv = "id,day,word,size\n".to_owned();
        // A small load goes through the log. This record makes it large, and gives way to the next.
        if let Some((key, _)) = records.last_key_value().filter(|_| rng.u8(..3) == 0) {
            csv += &format!("{}\n", line((key, &format!("{},0", "w".repeat(20_000))))).repeat(14);
        }
        csv.extend(records.iter().map(|record| line(record) + "\n"));
        let mut options = LoadOptions::default();
        options.duplicates = Duplicates::Last;
        options.consent = Consent::Given;
        db.load(target, &Input::from_bytes("f.csv", csv, Default::default()), &options).map(drop)
    }

    /// Adds them to the model, unless they have expired already.
    fn draw_records(&mut self, now: i64, rng: &mut Rng) -> Records {
        let count = rng.u8(1..12);
        let record = |_| {
            let day = (now / DAY_MS / 10 - rng.i64(0..9)) * 10 * DAY_MS;
            let day = Timestamp::from_millisecond(day).unwrap().strftime("%F").to_string();
            let word = rng.choice(["ash", "birch", "cedar"]).unwrap();
            ((day, rng.u8(..12)), format!("{word},{}", rng.i8(..)))
        };
        let records: Records = (0..count).map(record).collect();
        self.records.extend(records.clone().into_iter().filter(|((day, _), _)| is_live(day, now)));
        records
    }
}

fn line(((day, id), rest): (&(String, u8), &String)) -> String {
    format!("{id},{day},{rest}")
}

fn is_live(day: &str, now: i64) -> bool {
    format!("{day}T00:00Z").parse::<Timestamp>().unwrap().as_millisecond() + TTL_MS > now
}

/// With one thread, the calls on the disk come in one order.
pub(crate) fn database(engine: &Arc<Engine>) -> Database {
    let mut resources = Resources::default();
    resources.threads = 1;
    Database::new(engine.clone()).with_resources(resources)
}

fn from_store(error: Error) -> rowhouse_model::Error {
    match error {
        Error::Store(error) => error,
        other => panic!("only the store may fail, and not so: {other}"),
    }
}
