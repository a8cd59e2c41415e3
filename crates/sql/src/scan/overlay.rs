//! Puts the records that a transaction has written in the place of those that its snapshot has.

use std::collections::VecDeque;
use std::sync::Arc;

use rowhouse_design::ranges::Sorted;
use rowhouse_design::{Decoded, Design, DesignExt};
use rowhouse_model::{KeyRange, TableName};
use rowhouse_table::Pending;

use super::Result;
use super::plan::Plan;
use super::reader::{Consumer, Gate, Reader};

/// What a plan needs of a transaction's changes.
#[derive(Clone, Debug)]
pub(crate) struct Own {
    pending: Arc<Pending>,
    /// Of the design's own key. All of its records that can match are within them.
    ranges: Vec<KeyRange>,
}

impl Plan {
    pub(super) fn with_changes(mut self, design: &Design, pending: &Arc<Pending>) -> Plan {
        design.main().key_fields().iter().for_each(|&field| self.fields[field] = true);
        let ranges = match self.order == 0 && design.table_per().is_none() {
            true => self.ranges(design).into_values().flatten().collect(),
            false => vec![KeyRange::all()],
        };
        if pending.is_new() {
            self.route.stages.clear();
        }
        Plan { own: Some(Own { pending: pending.clone(), ranges }), ..self }
    }
}

/// Passes on the stored records that still stand, with the transaction's own in their order among them.
pub(super) struct Overlay<'a, 'c> {
    design: &'a Design,
    pending: &'a Pending,
    sorted: Option<&'a Sorted>,
    waiting: VecDeque<Decoded<'a>>,
    consumer: &'c mut dyn Consumer,
}

impl<'a, 'c> Overlay<'a, 'c> {
    /// One that only hides.
    pub(super) fn new(reader: &Reader<'a>, own: &'a Own, consumer: &'c mut dyn Consumer) -> Self {
        let (design, sorted) = (reader.design, reader.route().sorted.as_ref());
        Self { design, pending: &own.pending, sorted, waiting: VecDeque::new(), consumer }
    }

    /// One that adds too.
    pub(super) fn adding(
        reader: &Reader<'a>,
        own: &'a Own,
        consumer: &'c mut dyn Consumer,
    ) -> Result<Self> {
        let gate = Gate { filter: reader.select.filter.clone(), ..reader.gate };
        let mut records = Vec::new();
        for found in own.ranges.iter().flat_map(|range| own.pending.records(range, gate.now)) {
            records.extend(gate.admits(found)?.then_some(found));
        }
        if let Some(sorted) = &reader.route().sorted {
            records.sort_by(|a, b| sorted.compare(a.record, b.record));
        }
        Ok(Self { waiting: records.into(), ..Self::new(reader, own, consumer) })
    }

    /// Passes on the own records that are left.
    pub(super) fn finish(mut self) -> Result<()> {
        self.pass_while(|_| true)
    }

    fn pass_while(&mut self, is_due: impl Fn(&mut Decoded<'a>) -> bool) -> Result<()> {
        while self.consumer.wanted() > 0
            && let Some(own) = self.waiting.pop_front_if(&is_due)
        {
            self.consumer.take(self.design.table(), own)?;
        }
        Ok(())
    }
}

impl Consumer for Overlay<'_, '_> {
    fn take(&mut self, table: &TableName, found: Decoded<'_>) -> Result<()> {
        if self.pending.hides(self.design, found.record) {
            return Ok(());
        }
        let sorted = self.sorted;
        self.pass_while(|own| {
            sorted.is_some_and(|it| it.compare(own.record, found.record).is_le())
        })?;
        if self.consumer.wanted() > 0 { self.consumer.take(table, found) } else { Ok(()) }
    }

    fn wanted(&self) -> u64 {
        self.consumer.wanted()
    }
}
