//! The request rates of the last few minutes.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use rowhouse_advisor::traffic::Rate;
use rowhouse_front::Source;
use rowhouse_model::{Region, TableName};

pub(crate) const STEP: Duration = Duration::from_secs(2);
pub(crate) const STEPS: usize = 90;
/// A rate that is shown is that of so many steps, so that a slow one does not flicker.
const STEPS_A_RATE: usize = 5;

pub(crate) struct History {
    taken: Instant,
    tables: BTreeMap<TableName, TableHistory>,
}

#[derive(Clone, Default)]
pub(crate) struct TableHistory {
    /// The whole table's rate in each step, oldest first.
    pub steps: VecDeque<Rate>,
    /// The regions at the last step.
    regions: Vec<Region>,
    /// The rate of each in the last few steps, oldest first, since they have been the same.
    rates: VecDeque<Vec<Rate>>,
    /// The rows read and written up to that step, in regions that are gone too.
    totals: [u64; 2],
}

impl History {
    pub(crate) fn new(source: &Source) -> Self {
        let table = |regions| TableHistory { regions, ..TableHistory::default() };
        let tables = source
            .outline(true)
            .into_iter()
            .map(|own| (own.info.descriptor.name, table(own.regions)));
        Self { taken: Instant::now(), tables: tables.collect() }
    }

    pub(crate) fn step(&mut self, source: &Source) {
        let elapsed = std::mem::replace(&mut self.taken, Instant::now()).elapsed();
        let mut before = std::mem::take(&mut self.tables);
        for outline in source.outline(true) {
            let name = outline.info.descriptor.name;
            let mut table = before.remove(&name).unwrap_or_default();
            let rates = Rate::between(&table.regions, &outline.regions, elapsed);
            let ids = |regions: &[Region]| Vec::from_iter(regions.iter().map(|region| region.id));
            let kept =
                if ids(&table.regions) == ids(&outline.regions) { STEPS_A_RATE - 1 } else { 0 };
            table.rates.drain(..table.rates.len().saturating_sub(kept));
            table.totals = table.totals_at(&outline.regions);
            table.regions = outline.regions;
            table.steps.push_back(rates.iter().copied().sum());
            table.rates.push_back(rates);
            table.steps.drain(..table.steps.len().saturating_sub(STEPS));
            self.tables.insert(name, table);
        }
    }

    pub(crate) fn has(&self, table: &[u8]) -> bool {
        let name = str::from_utf8(table).ok().and_then(|name| TableName::new(name).ok());
        name.is_some_and(|name| self.tables.contains_key(&name))
    }

    pub(crate) fn of(&self, table: &TableName) -> TableHistory {
        self.tables.get(table).cloned().unwrap_or_default()
    }
}

impl TableHistory {
    /// The rows read and written so far, given the regions as they are now. Unlike the sums of the
    /// regions' own counters, these do not start again at a split.
    pub(crate) fn totals_at(&self, regions: &[Region]) -> [u64; 2] {
        let since: Rate =
            Rate::between(&self.regions, regions, Duration::from_secs(1)).into_iter().sum();
        [self.totals[0] + since.reads as u64, self.totals[1] + since.writes as u64]
    }

    pub(crate) fn rate(&self) -> Rate {
        mean(self.steps.iter().rev().take(STEPS_A_RATE).copied())
    }

    pub(crate) fn rate_of(&self, region: &Region) -> Rate {
        let place = self.regions.binary_search_by(|own| own.range.start.cmp(&region.range.start));
        place.map(|place| mean(self.rates.iter().map(|step| step[place]))).unwrap_or_default()
    }
}

fn mean(steps: impl ExactSizeIterator<Item = Rate>) -> Rate {
    let count = steps.len().max(1) as f64;
    let sum: Rate = steps.sum();
    Rate { reads: sum.reads / count, writes: sum.writes / count }
}

#[cfg(test)]
mod tests {
    use rowhouse_engine::{Engine, Options};
    use rowhouse_model::{FamilyDescriptor, Mutation, TableDescriptor};

    use super::*;

    #[test]
    fn a_split_does_not_lower_the_totals() {
        let engine = Source::from(Engine::in_memory(Options::default()).unwrap());
        let table =
            TableDescriptor::new("t".parse().unwrap()).with_family(FamilyDescriptor::new("d"));
        engine.create_table(&table, &[]).unwrap();
        let put = |row: &'static str| {
            engine.mutate(&table.name, Mutation::new(row).put("d", "q", "v")).unwrap()
        };
        let mut history = History::new(&engine);
        put("a");
        history.step(&engine);
        engine.split_at(&table.name, b"m").unwrap();
        put("z");
        assert_eq!(history.of(&table.name).totals_at(&engine.outline(true)[0].regions), [0, 2]);
    }
}
