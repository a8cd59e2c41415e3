//! Turns a batch into one atomic step for each of its rows.

use std::collections::BTreeMap;

use rowhouse_hbase_proto::convert::request::{self, Mutations};
use rowhouse_model::{
    Batch, Bytes, Change, Condition, Error, ErrorKind, Mutation, Op, Outcome, Result, Row,
    TableName, Test, TimeRange,
};

use crate::multi::{Answer, Multi, Task, Work, cells_of};
use crate::session::Session;

/// HBase logs a warning for a request of over 5,000 rows.
pub(crate) const ROWS_A_REQUEST: usize = 4096;
pub(crate) const BYTES_A_REQUEST: usize = 2 << 20;

type Place<'a> = (&'a TableName, &'a Bytes);

pub(crate) fn write(session: &Session, batch: &Batch) -> Result<Outcome> {
    let mut rows: BTreeMap<Place<'_>, Vec<&Mutation>> = BTreeMap::new();
    for (table, mutation) in &batch.mutations {
        if mutation.changes.is_empty() {
            return Err(Error::invalid("a mutation must change something"));
        }
        rows.entry((table, &mutation.row)).or_default().push(mutation);
    }
    let condition = match &batch.conditions[..] {
        [] => None,
        [(table, condition)] if rows.keys().eq([&(table, &condition.row)]) => Some(condition),
        _ => {
            let message = "on a cluster a batch can have one condition, and must then change that \
                           condition's row and no other";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
    };
    if condition.is_some_and(|it| matches!(it.test, Test::Filter(_))) {
        session.require([2, 4], "a filter as a condition")?;
    }
    if condition.is_some_and(|it| it.time_range != TimeRange::ALL) {
        session.require([2, 1], "a time range in a condition")?;
    }
    let mut requests = Vec::<(&TableName, Vec<Task>)>::new();
    let mut bytes = 0;
    for ((table, row), mutations) in &rows {
        let (work, size) = work(session, mutations, condition)?;
        let has_room = |(last, tasks): &mut (&TableName, Vec<Task>)| {
            last == table && tasks.len() < ROWS_A_REQUEST && bytes < BYTES_A_REQUEST
        };
        let (_, mut tasks) = requests.pop_if(has_room).unwrap_or((table, Vec::new()));
        bytes = if tasks.is_empty() { size } else { bytes + size };
        tasks.push(Task { row: (*row).clone(), work });
        requests.push((table, tasks));
    }
    let mut answers = Vec::new();
    for (table, tasks) in requests {
        answers.extend(Multi::start(session, table, tasks).finish()?);
    }
    let applied = answers.iter().all(|answer| !answer.declined);
    let answers: BTreeMap<_, _> = rows.into_keys().zip(answers).collect();
    let new_cells = |(table, mutation): &(TableName, Mutation)| {
        new_cells(mutation, &answers[&(table, &mutation.row)])
    };
    Ok(Outcome::new(applied, batch.mutations.iter().filter_map(new_cells).collect()))
}

fn work(
    session: &Session,
    mutations: &[&Mutation],
    condition: Option<&Condition>,
) -> Result<(Work, usize)> {
    let mut all = Mutations::default();
    let nonce = session.nonce();
    mutations.iter().try_for_each(|mutation| all.add(mutation, nonce))?;
    let takes_newest =
        |change: &Change| change.op == Op::DeleteVersion && change.timestamp.is_none();
    let mut changes = mutations.iter().flat_map(|mutation| &mutation.changes);
    let is_step = condition.is_some() || all.messages.len() > 1;
    if is_step && changes.clone().any(|change| change.op.is_computed()) {
        session.require([2, 4], "an increment or append with a condition or other changes")?;
    }
    let size = all.block.len();
    let work = Work::Write {
        is_repeatable: condition.is_none() && !changes.any(takes_newest),
        mutations: all.messages,
        cells: all.block.into(),
        condition: condition.map(request::condition).transpose()?.map(Box::new),
    };
    Ok((work, size))
}

/// A server returns the new cells of all the mutations of a row together.
fn new_cells(mutation: &Mutation, answer: &Answer) -> Option<Row> {
    let is_its_own = |family: &[u8], qualifier: &[u8]| {
        let mut changes = mutation.changes.iter();
        changes.any(|change| {
            change.op.is_computed() && (&*change.family, &*change.qualifier) == (family, qualifier)
        })
    };
    let mut cells: Vec<_> =
        cells_of(&answer.cells).filter(|cell| is_its_own(cell.family, cell.qualifier)).collect();
    cells.sort_by_key(|cell| (cell.family, cell.qualifier));
    let cells: Vec<_> = cells.into_iter().map(Into::into).collect();
    (!cells.is_empty()).then(|| Row { key: mutation.row.clone(), cells })
}
