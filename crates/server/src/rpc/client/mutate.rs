//! Mutations, with their conditions and nonces.

use std::time::Duration;

use rowhouse_hbase_proto::{Exception, Result, convert, proto};
use rowhouse_model::{
    Batch, Bytes, Change, Error, ErrorKind, Mutation, Outcome, Row, RowSink, Selection, Store,
};

use super::in_region;
use super::results::Results;
use crate::node::layout::ServedRegion;
use crate::rpc::Call;

/// How long a write waits for a job that has locked its row. The connection's other calls wait too,
/// and clients try again by themselves.
const PATIENCE: Duration = Duration::from_millis(200);

/// Mutations that are to be applied in one step.
#[derive(Default)]
pub(super) struct Step {
    mutations: Vec<(Mutation, bool)>,
    conditions: Vec<rowhouse_model::Condition>,
    /// 0 is none.
    nonce: u64,
    /// The first thing that was wrong with it.
    failure: Option<Exception>,
}

impl Step {
    pub(super) fn with_nonce(nonce: u64) -> Self {
        Self { nonce, ..Self::default() }
    }

    pub(super) fn first_row(&self) -> Option<&Bytes> {
        self.mutations.first().map(|(mutation, _)| &mutation.row)
    }

    /// Takes the mutation's cells off the call's block even if something is wrong.
    pub(super) fn add(&mut self, call: &mut Call<'_>, message: proto::Mutation) {
        let wants_results = convert::wants_results(&message);
        self.nonce = if self.nonce == 0 { message.nonce() } else { self.nonce };
        match convert::mutation(message, &mut call.cells_in) {
            Ok(mutation) => self.mutations.push((mutation, wants_results)),
            Err(exception) => self.fail(exception),
        }
    }

    pub(super) fn check(&mut self, condition: &proto::Condition) {
        match convert::condition(condition) {
            Ok(condition) => self.conditions.push(condition),
            Err(exception) => self.fail(exception),
        }
    }

    pub(super) fn fail(&mut self, exception: Exception) {
        self.failure.get_or_insert(exception);
    }

    /// Whether it reads what it changes.
    pub(super) fn is_relative(&self) -> bool {
        self.mutations.iter().any(|(mutation, _)| is_relative(mutation))
    }

    /// Applies a step that is all in one row, and returns whether it was, and the cells to report.
    pub(super) fn apply_to_row(
        mut self,
        call: &mut Call<'_>,
        region: &ServedRegion,
        group: u64,
    ) -> Result<(bool, Vec<Row>)> {
        let checked = self.conditions.iter().map(|condition| &condition.row);
        let mut rows = checked.chain(self.mutations.iter().map(|(mutation, _)| &mutation.row));
        if rows.next().is_some_and(|first| rows.any(|row| row != first)) {
            let why = "the condition and the mutations of one step must be of one row";
            self.fail(Exception::invalid(why));
        }
        self.apply(call, region, group)
    }

    /// Applies steps that only put or delete as one, so that they get one timestamp as in HBase. If
    /// anything is wrong with any of them, it applies none and returns false.
    pub(super) fn apply_together(
        steps: &mut [Self],
        call: &mut Call<'_>,
        region: &ServedRegion,
    ) -> bool {
        let is_sound = |step: &Self| {
            step.failure.is_none()
                && step.mutations.iter().all(|(it, _)| region.range.contains(&it.row))
        };
        if !steps.iter().all(is_sound) {
            return false;
        }
        let Ok(mut batch) = Self::default().into_batch(region) else { return false };
        let mutations = steps.iter_mut().filter_map(|step| step.mutations.pop());
        batch.mutations.extend(mutations.map(|(it, _)| (region.table.name().clone(), it)));
        let Err(error) = submit(call, &batch, None) else { return true };
        for (step, (_, mutation)) in steps.iter_mut().zip(batch.mutations) {
            step.mutations.push((mutation, false));
            // Each would only wait again.
            if error.kind() == ErrorKind::Busy {
                step.fail(error.clone().into());
            }
        }
        false
    }

    pub(super) fn apply(
        self,
        call: &mut Call<'_>,
        region: &ServedRegion,
        group: u64,
    ) -> Result<(bool, Vec<Row>)> {
        let nonce = Some(u128::from(group) << 64 | u128::from(self.nonce))
            .filter(|_| self.nonce != 0 && self.is_relative());
        let relative = self.mutations.iter().filter(|(mutation, _)| is_relative(mutation));
        let wanted: Vec<_> = relative.map(|(_, wanted)| *wanted).collect();
        let batch = self.into_batch(region)?;
        let node = call.node;
        let store = call.store();
        let first = || {
            let outcome = submit(call, &batch, nonce)?;
            let kept = outcome.applied.then_some(());
            Ok((outcome, kept))
        };
        let repeat = |()| read_back(store, &batch);
        let outcome = node.service.nonces.once(nonce, first, repeat).map_err(in_region)?;
        let rows = outcome.rows.into_iter().zip(wanted);
        Ok((outcome.applied, rows.filter_map(|(row, wanted)| wanted.then_some(row)).collect()))
    }

    fn into_batch(self, region: &ServedRegion) -> Result<Batch> {
        self.failure.map_or(Ok(()), Err)?;
        self.mutations.iter().try_for_each(|(mutation, _)| region.check_holds(&mutation.row))?;
        let table = region.table.name();
        let mut batch = Batch::default();
        region.table.check_writable()?;
        batch.conditions.extend(self.conditions.into_iter().map(|it| (table.clone(), it)));
        batch.mutations.extend(self.mutations.into_iter().map(|(it, _)| (table.clone(), it)));
        Ok(batch)
    }
}

fn submit(call: &mut Call<'_>, batch: &Batch, nonce: Option<u128>) -> Result<Outcome, Error> {
    let (outcome, ticket) = call.store().submit_within(batch, nonce, PATIENCE)?;
    call.ticket = call.ticket.max(Some(ticket));
    Ok(outcome)
}

fn is_relative(mutation: &Mutation) -> bool {
    mutation.changes.first().is_some_and(|change| change.op.is_computed())
}

/// Answers a retry, as HBase does, with the cells as they are now.
fn read_back(store: &dyn Store, batch: &Batch) -> rowhouse_model::Result<Outcome> {
    // An empty batch waits for all before it, and fails if the first try does.
    store.write(&Batch::default())?;
    let mut rows = Vec::new();
    for (table, mutation) in batch.mutations.iter().filter(|(_, mutation)| is_relative(mutation)) {
        let add = |all: Selection, it: &Change| all.column(it.family.clone(), it.qualifier.clone());
        let columns = mutation.changes.iter().fold(Selection::all(), add);
        rows.push(store.get(table, &mutation.row, &columns)?.unwrap_or_default());
    }
    Ok(Outcome::new(true, rows))
}

/// The cells of increments and appends of one row, as one result.
pub(super) fn report(rows: &[Row], block: Option<&mut Vec<u8>>) -> proto::Cells {
    let mut cells: Vec<_> =
        rows.iter().flat_map(|row| row.cells.iter().map(|cell| cell.in_row(&row.key))).collect();
    cells.sort_by_key(|cell| (cell.family, cell.qualifier));
    let mut results = Results::new(block);
    cells.iter().for_each(|cell| results.cell(cell));
    results.into_row()
}

pub(super) fn mutate(
    call: &mut Call<'_>,
    request: proto::MutateRequest,
) -> Result<proto::MutateResponse> {
    let layout = call.layout();
    let group = request.nonce_group();
    let mut step = Step::default();
    let region = layout.online(&request.region.name)?;
    step.add(call, request.mutation);
    request.condition.iter().for_each(|condition| step.check(condition));
    let is_relative = step.is_relative();
    let (applied, rows) = step.apply_to_row(call, region, group)?;
    let result = (is_relative && applied)
        .then(|| report(&rows, call.peer.takes_blocks.then_some(call.cells_out)));
    Ok(proto::MutateResponse { result, processed: Some(applied) })
}
