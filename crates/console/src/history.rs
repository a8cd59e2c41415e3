//! The request rates of the last few minutes.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use rowhouse_advisor::traffic::Rate;
use rowhouse_engine::Engine;
use rowhouse_model::{Region, TableName};

pub(crate) const STEP: Duration = Duration::from_secs(2);
pub(crate) const STEPS: usize = 90;

pub(crate) struct History {
    taken: Instant,
    tables: BTreeMap<TableName, TableHistory>,
}

#[derive(Clone, Default)]
pub(crate) struct TableHistory {
    /// The whole table's rate in each step, oldest first.
    pub steps: VecDeque<Rate>,
    /// The regions at the last step, and the rate of each during it.
    regions: Vec<Region>,
    rates: Vec<Rate>,
}

impl History {
    pub(crate) fn new(engine: &Engine) -> Self {
        let table = |regions| TableHistory { regions, ..TableHistory::default() };
        let tables =
            engine.outline().into_iter().map(|own| (own.info.descriptor.name, table(own.regions)));
        Self { taken: Instant::now(), tables: tables.collect() }
    }

    pub(crate) fn step(&mut self, engine: &Engine) {
        let elapsed = std::mem::replace(&mut self.taken, Instant::now()).elapsed();
        let mut before = std::mem::take(&mut self.tables);
        for outline in engine.outline() {
            let name = outline.info.descriptor.name;
            let mut table = before.remove(&name).unwrap_or_default();
            table.rates = Rate::between(&table.regions, &outline.regions, elapsed);
            table.regions = outline.regions;
            table.steps.push_back(table.rates.iter().copied().sum());
            table.steps.drain(..table.steps.len().saturating_sub(STEPS));
            self.tables.insert(name, table);
        }
    }

    pub(crate) fn of(&self, table: &TableName) -> TableHistory {
        self.tables.get(table).cloned().unwrap_or_default()
    }
}

impl TableHistory {
    pub(crate) fn rate(&self) -> Rate {
        self.steps.back().copied().unwrap_or_default()
    }

    pub(crate) fn rate_of(&self, region: &Region) -> Rate {
        let place = self.regions.binary_search_by(|own| own.range.start.cmp(&region.range.start));
        place.ok().and_then(|place| self.rates.get(place)).copied().unwrap_or_default()
    }
}
