//! The catalog and the write path, on the engine.

mod catalog;
mod copies;
mod copying;
mod loading;
mod model;
mod periods;
mod spellings;
mod transactions;
mod writes;

use std::sync::Arc;

use rowhouse_design::{Decoded, Design, DesignExpiry, DesignExt};
use rowhouse_engine::{Engine, ManualClock, Options, OptionsExt};
use rowhouse_formats::Input;
use rowhouse_ingest::{LoadOptions, LoadSummary, Target};
use rowhouse_model::{Scan, Selection};
use rowhouse_service::Database;
use rowhouse_table::{Consent, Counts, RekeyOptions, Resources, Result, TableExt};
use rowhouse_types::DAY_MS;

/// 2018-06-12T00:00:00Z
const NOW: i64 = 17_694 * DAY_MS;

struct Fixture {
    db: Database,
    clock: Arc<ManualClock>,
}

impl Fixture {
    /// Its clock stands still, and its sorts spill at once.
    fn new() -> Self {
        let clock = Arc::new(ManualClock::new(NOW));
        let engine = Engine::in_memory(Options::default().with_clock(clock.clone())).unwrap();
        let mut resources = Resources::default();
        resources.threads = 3;
        resources.sort_bytes = 1 << 20;
        Self { db: Database::new(Arc::new(engine)).with_resources(resources), clock }
    }

    fn load(&self, design: &Design, csv: &str) -> Result<LoadSummary> {
        self.load_with(Target::Design(design), csv, &LoadOptions::default())
    }

    fn load_with(
        &self,
        target: Target<'_>,
        csv: &str,
        options: &LoadOptions,
    ) -> Result<LoadSummary> {
        self.db.load(target, &Input::from_bytes("f.csv", csv, Default::default()), options)
    }

    /// With consent to what that deletes.
    fn rekey(&self, design: &Design) -> Counts {
        let mut options = RekeyOptions::default();
        options.consent = Consent::Given;
        self.db.rekey(design, &options, &|_| {}).unwrap().1
    }

    /// The unexpired records of the table `t`, in key order, with commas between the values.
    fn records(&self) -> Vec<String> {
        self.records_of(0)
    }

    fn records_of(&self, order: usize) -> Vec<String> {
        let table = self.db.table("t").unwrap();
        let store = self.db.store();
        let design = table.design();
        let mut lines = Vec::new();
        let mut decoder = design.orders()[order].decoder();
        let mut keep = |found: Decoded<'_>| {
            if design.expires_at(found.record, found.written).is_none_or(|at| at > store.now()) {
                let values = design.fields().iter().zip(found.record.iter());
                lines.push(
                    values.map(|(f, v)| f.display(v).to_string()).collect::<Vec<_>>().join(","),
                );
            }
        };
        for physical in table.physical(order) {
            for row in store.scan_all(&physical.name, Scan::default()).unwrap() {
                row.cells
                    .iter()
                    .for_each(|cell| decoder.cell(&cell.in_row(&row.key), &mut keep).unwrap());
                decoder.end_row(&row.key, &mut keep).unwrap();
            }
        }
        lines
    }

    /// Every cell and tombstone of a table.
    fn raw(&self, table: &str) -> Vec<rowhouse_model::Row> {
        let scan = Scan::new(Default::default(), Selection::all().raw().versions(u32::MAX));
        self.db.store().scan_all(&table.parse().unwrap(), scan).unwrap()
    }

    fn table_names(&self) -> Vec<String> {
        self.db.tables().unwrap().iter().map(|table| table.name.to_string()).collect()
    }
}

/// A design of the table `t`.
fn design(key: &str, fields: &str, settings: &str) -> Design {
    Design::parse(&format!("table = 't'\nkey = \"{key}\"\nfields = {{ {fields} }}\n{settings}"))
        .unwrap()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, pieces: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(pieces.iter().all(|piece| message.contains(piece)), "{message}");
}

fn numbered(header: &str, count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).fold(format!("{header}\n"), |csv, n| csv + &line(n) + "\n")
}
