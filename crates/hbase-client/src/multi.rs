//! Gets and mutations of many rows of one table.
//!
//! Each round sends one request to every server that has some of the rows, and only then waits for
//! the replies. What failed in a way that may pass goes into the next round. So does what a quota
//! has no room for.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rowhouse_hbase_proto::proto::{Action, MultiRequest, MultiResponse, RegionActions};
use rowhouse_hbase_proto::{cells, proto};
use rowhouse_model::{Bytes, Cell, CellKind, Error, Escaped, Result, TableName};

use crate::address::Endpoint;
use crate::fault::{Cause, Fault, Try};
use crate::rpc::{Pending, Reply, Service};
use crate::session::Session;
use crate::session::locate::Located;
use crate::session::meta::{Spot, specifier};

/// What is to be done to one row.
pub(crate) struct Task {
    pub row: Bytes,
    pub work: Work,
}

pub(crate) enum Work {
    Get(Arc<proto::Get>),
    /// In one atomic step.
    Write {
        mutations: Vec<proto::Mutation>,
        cells: Bytes,
        condition: Option<Box<proto::Condition>>,
        /// Whether doing it twice is as good as once.
        is_repeatable: bool,
    },
}

#[derive(Clone, Default)]
pub(crate) struct Answer {
    /// A cell block, whose cells all decode.
    pub cells: Bytes,
    /// A write's condition did not hold.
    pub declined: bool,
}

pub(crate) struct Multi<'a> {
    session: &'a Session,
    table: TableName,
    tasks: Vec<Task>,
    answers: Vec<Answer>,
    flights: Vec<(Endpoint, Vec<Group>, Pending)>,
    /// The tasks for the next round, and why the last of them failed.
    left: Vec<usize>,
    fault: Option<Fault>,
    /// How many tasks the last round had.
    round: usize,
}

/// Tasks of one region that share a `RegionActions`. An atomic one has its own.
struct Group {
    region: Arc<Located>,
    tasks: Vec<usize>,
    is_atomic: bool,
}

impl<'a> Multi<'a> {
    /// Sends the first round.
    pub(crate) fn start(session: &'a Session, table: &TableName, tasks: Vec<Task>) -> Self {
        let answers = vec![Answer::default(); tasks.len()];
        let left = (0..tasks.len()).collect();
        let table = table.clone();
        let flights = Vec::new();
        let mut multi =
            Self { session, table, tasks, answers, flights, left, fault: None, round: 0 };
        multi.send();
        multi
    }

    /// Returns an answer for each task.
    pub(crate) fn finish(mut self) -> Result<Vec<Answer>> {
        let mut retry = self.session.retry();
        let mut undone = self.tasks.len();
        loop {
            for (server, groups, pending) in std::mem::take(&mut self.flights) {
                if let Err(fault) = pending.wait().and_then(|r| self.receive(&server, &groups, r)) {
                    groups.iter().for_each(|group| self.fail(&group.region, &group.tasks, &fault));
                }
            }
            if std::mem::replace(&mut undone, self.left.len()) > undone {
                retry = self.session.retry();
            }
            let most = &self.session.most_actions;
            match self.fault.take() {
                Some(fault) => {
                    if fault.cause == Cause::Throttled {
                        most.store(self.round.div_ceil(2), Ordering::Relaxed);
                    }
                    retry.wait(fault)?;
                }
                None => {
                    most.store(most.load(Ordering::Relaxed).saturating_mul(2), Ordering::Relaxed)
                }
            }
            if self.left.is_empty() {
                return Ok(self.answers);
            }
            self.send();
        }
    }

    fn send(&mut self) {
        for (server, groups) in self.group() {
            let mut block = Vec::new();
            let mut regions =
                Vec::from_iter(groups.iter().map(|group| self.actions(group, &mut block)));
            let condition = condition_for_all(&mut regions);
            let request =
                MultiRequest { regions, nonce_group: Some(self.session.nonce_group), condition };
            match self.session.pool.send((&server, Service::Client), "Multi", &request, &block) {
                Ok(pending) => self.flights.push((server, groups, pending)),
                Err(fault) => groups.iter().for_each(|g| self.fail(&g.region, &g.tasks, &fault)),
            }
        }
    }

    /// Sorts the tasks that are left by server and region.
    fn group(&mut self) -> HashMap<Endpoint, Vec<Group>> {
        let mut left = std::mem::take(&mut self.left);
        left.sort_unstable_by_key(|&task| (&self.tasks[task].row, task));
        self.round = left.len().min(self.session.most_actions.load(Ordering::Relaxed).max(1));
        self.left = left.split_off(self.round);
        let mut servers = HashMap::<_, Vec<Group>>::new();
        let mut rest = &left[..];
        while let Some(&first) = rest.first() {
            let region = match self.session.locate(&self.table, Spot::At(&self.tasks[first].row)) {
                Ok(region) => region,
                Err(fault) => {
                    self.left.extend(rest);
                    self.note(fault);
                    break;
                }
            };
            let count =
                rest.partition_point(|&task| region.range.ends_after(&self.tasks[task].row));
            let (atomic, plain): (Vec<_>, Vec<_>) =
                rest[..count].iter().partition(|&&task| self.tasks[task].work.is_atomic());
            rest = &rest[count..];
            let group = |tasks, is_atomic| Group { region: region.clone(), tasks, is_atomic };
            let groups = servers.entry(region.server.clone()).or_default();
            groups.extend(atomic.into_iter().map(|task| group(vec![task], true)));
            groups.extend((!plain.is_empty()).then(|| group(plain, false)));
        }
        servers
    }

    /// An action's index is its place in the group.
    fn actions(&self, group: &Group, block: &mut Vec<u8>) -> RegionActions {
        let region = specifier(&group.region.name);
        let mut all = RegionActions { region, atomic: Some(group.is_atomic), ..Default::default() };
        let mut add = |get, mutation| {
            all.actions.push(Action { index: all.actions.len() as u32, get, mutation, call: None });
        };
        for Task { row, work } in group.tasks.iter().map(|&task| &self.tasks[task]) {
            match work {
                Work::Get(get) => {
                    add(Some(proto::Get { row: row.clone(), ..(**get).clone() }), None)
                }
                Work::Write { mutations, cells, condition, .. } => {
                    mutations.iter().for_each(|mutation| add(None, Some(mutation.clone())));
                    block.extend_from_slice(cells);
                    all.condition = condition.as_deref().cloned();
                }
            }
        }
        all
    }

    fn receive(
        &mut self,
        server: &Endpoint,
        groups: &[Group],
        reply: Reply<MultiResponse>,
    ) -> Try<()> {
        let Reply { message, cells: mut block } = reply;
        let miscounted = || Fault::malformed(server, "the results do not match the actions");
        if message.regions.len() != groups.len() {
            return Err(miscounted());
        }
        for (group, results) in groups.iter().zip(message.regions) {
            if let Some(exception) = &results.exception {
                self.fail(&group.region, &group.tasks, &Fault::of_action(server, exception));
                continue;
            }
            if !group.is_atomic && results.results.len() != group.tasks.len() {
                return Err(miscounted());
            }
            if let (true, Work::Write { condition: Some(_), .. }) =
                (group.is_atomic, &self.tasks[group.tasks[0]].work)
            {
                let held = results.processed.or(message.processed);
                self.answers[group.tasks[0]].declined =
                    !held.ok_or_else(|| Fault::malformed(server, "a condition has no outcome"))?;
            }
            for result in results.results {
                let place = if group.is_atomic { 0 } else { result.index as usize };
                let task = *group.tasks.get(place).ok_or_else(miscounted)?;
                if let Some(exception) = &result.exception {
                    self.fail(&group.region, &[task], &Fault::of_action(server, exception));
                } else if let Some(found) = result.result {
                    let cells = as_block(&found, &mut block)
                        .ok_or_else(|| Fault::malformed(server, "a cell does not decode"))?;
                    if !cells.is_empty() {
                        self.answers[task].cells = cells;
                    }
                }
            }
        }
        Ok(())
    }

    fn fail(&mut self, region: &Located, tasks: &[usize], fault: &Fault) {
        self.session.invalidate(&self.table, region, fault);
        self.left.extend(tasks);
        let mut tasks = tasks.iter().map(|&task| &self.tasks[task]);
        let once_only =
            |task: &&Task| matches!(task.work, Work::Write { is_repeatable: false, .. });
        self.note(match tasks.find(once_only).filter(|_| fault.is_outcome_unknown()) {
            Some(Task { row, .. }) => {
                let message = format!(
                    "{}, so the write to {} may or may not have been applied",
                    fault.error,
                    Escaped(row)
                );
                Error::new(fault.error.kind(), message).into()
            }
            None => fault.clone(),
        });
    }

    fn note(&mut self, fault: Fault) {
        if self.fault.as_ref().is_none_or(|noted| noted.cause != Cause::Final) {
            self.fault = Some(fault);
        }
    }
}

impl Work {
    fn is_atomic(&self) -> bool {
        matches!(self, Self::Write { mutations, condition, .. } if mutations.len() > 1 || condition.is_some())
    }
}

/// Before 2.4, HBase passes over a region's condition, and reads only one for the whole request. Later
/// versions give no results for that, so increments and appends keep theirs: those are not
/// sent to the earlier ones.
fn condition_for_all(regions: &mut [RegionActions]) -> Option<proto::Condition> {
    let [only] = regions else { return None };
    let has_result =
        |action: &Action| action.mutation.as_ref().is_some_and(|it| it.nonce.is_some());
    only.condition.take_if(|_| !only.actions.iter().any(has_result))
}

/// A result's cells, whether they are in it or in the reply's block.
pub(crate) fn as_block(result: &proto::Cells, block: &mut Bytes) -> Option<Bytes> {
    if result.cells.is_empty() {
        return cells::split(block, result.count_in_block().try_into().ok()?).ok();
    }
    let mut inline = Vec::new();
    for proto::Cell { row, family, qualifier, timestamp, kind, value } in &result.cells {
        let kind = CellKind::from_code((*kind).try_into().ok()?)?;
        let cell = Cell { row, family, qualifier, timestamp: *timestamp, kind, value };
        cells::encode(&cell, &mut inline);
    }
    cells::split(&mut inline.into(), result.cells.len()).ok()
}

/// The cells of a block that has been checked.
pub(crate) fn cells_of(mut block: &[u8]) -> impl Iterator<Item = Cell<'_>> {
    std::iter::from_fn(move || (!block.is_empty()).then(|| cells::decode(&mut block).ok())?)
}
