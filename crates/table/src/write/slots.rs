//! Numbers the physical tables of a job, so that their candidates can share one sort.
//!
//! A slot is `group * orders + order`. A group is one period's tables, in the order met; a design
//! without periods has just one.

use std::collections::HashMap;

use parking_lot::Mutex;
use rowhouse_design::{Design, DesignExt};
use rowhouse_model::TableName;

use crate::raw::periods::table_name;
use crate::{Error, Result, TableErrorExt};

/// More periods in one write are a sign of misread times.
const MOST_PERIODS: usize = 10_000;

pub(super) struct Slots {
    design: Design,
    groups: Mutex<Groups>,
}

#[derive(Default)]
struct Groups {
    periods: Vec<Option<i64>>,
    /// The place of each in `periods`.
    places: HashMap<Option<i64>, usize>,
}

impl Slots {
    pub(super) fn new(design: &Design) -> Self {
        let groups = match design.table_per() {
            Some(_) => Groups::default(),
            None => Groups { periods: vec![None], places: [(None, 0)].into() },
        };
        Self { design: design.clone(), groups: Mutex::new(groups) }
    }

    /// The slot of a period's table under the design's own key. Those of its copies follow it.
    pub(super) fn main(&self, period: Option<i64>) -> Result<u16> {
        let Groups { periods, places } = &mut *self.groups.lock();
        let orders = self.design.orders().len();
        let group = places.get(&period).copied().unwrap_or(periods.len());
        let most = MOST_PERIODS.min(usize::from(u16::MAX) / orders);
        if group == most {
            return Err(Error::refused(
                format!("the records fall into more than {most} period tables"),
                "check the times, or choose a longer period for `table_per`",
            ));
        }
        if group == periods.len() {
            periods.push(period);
            places.insert(period, group);
        }
        Ok((group * orders) as u16)
    }

    /// Every slot that has been given out.
    pub(super) fn all(&self) -> std::ops::Range<u16> {
        0..(self.groups.lock().periods.len() * self.design.orders().len()) as u16
    }

    /// Those of the tables under the design's own key.
    pub(super) fn of_mains(&self) -> Vec<u16> {
        self.all().filter(|&slot| self.order(slot) == 0).collect()
    }

    /// All the others.
    pub(super) fn of_copies(&self) -> Vec<u16> {
        self.all().filter(|&slot| self.order(slot) != 0).collect()
    }

    /// The place of a slot's key order in the design.
    pub(super) fn order(&self, slot: u16) -> usize {
        usize::from(slot) % self.design.orders().len()
    }

    pub(super) fn name(&self, slot: u16) -> TableName {
        let period = self.groups.lock().periods[usize::from(slot) / self.design.orders().len()];
        table_name(&self.design, self.order(slot), period)
    }
}
