//! Mutations, with and without a check.

use rowhouse_hbase_proto::Exception;
use rowhouse_hbase_proto::convert::{compare_op, durability, empty_mutation};
use rowhouse_model::filter::CompareOp;
use rowhouse_model::{Bytes, Condition, Escaped, Mutation, MutationExt, Op, Test, Timestamp};

use super::{TColumn, write_result};
use crate::gateway::fault::{Fault, Result};
use crate::thrift::{Call, Kind, Map, Thrown, Value, structs};

structs! {
    TColumnValue { 1 family: Bytes, 2 qualifier: Bytes, 3 value: Bytes, 4 timestamp: Option<i64>, }
    TColumnIncrement { 1 family: Bytes, 2 qualifier: Bytes, 3 amount: Option<i64>, }
    TCellVisibility { 1 expression: Option<String>, }
    TPut {
        1 row: Bytes, 2 values: Vec<TColumnValue>, 3 timestamp: Option<i64>, 5 attributes: Option<Map>,
        6 durability: Option<i32>, 7 visibility: Option<TCellVisibility>,
    }
    TDelete {
        1 row: Bytes, 2 columns: Option<Vec<TColumn>>, 3 timestamp: Option<i64>, 4 kind: Option<i32>,
        6 attributes: Option<Map>, 7 durability: Option<i32>,
    }
    TIncrement {
        1 row: Bytes, 2 columns: Vec<TColumnIncrement>, 4 attributes: Option<Map>, 5 durability: Option<i32>,
        6 visibility: Option<TCellVisibility>, 7 wants_results: Option<bool>,
    }
    TAppend {
        1 row: Bytes, 2 columns: Vec<TColumnValue>, 3 attributes: Option<Map>, 4 durability: Option<i32>,
        5 visibility: Option<TCellVisibility>, 6 wants_results: Option<bool>,
    }
    TMutation { 1 put: Option<TPut>, 2 delete: Option<TDelete>, }
    TRowMutations { 1 row: Bytes, 2 mutations: Vec<TMutation>, }
}

pub(super) fn serve(call: &mut Call<'_>, method: &str) -> Option<Result<(), Thrown>> {
    let outcome = match method {
        "put" => write(call, |one| put(one).map(|one| [one])),
        "putMultiple" => write(call, |all| each(all, put)),
        "deleteSingle" => write(call, |one| delete(one).map(|one| [one])),
        // It returns those that failed, and all fail or none does.
        "deleteMultiple" => {
            write(call, |all| each(all, delete)).and_then(|()| call.reply(Vec::<TDelete>::new()))
        }
        "mutateRow" => write(call, of_one_row),
        "checkAndPut" => check_and(call, false, |one| put(one).map(|one| vec![one])),
        "checkAndDelete" => check_and(call, false, |one| delete(one).map(|one| vec![one])),
        "checkAndMutate" => check_and(call, true, of_one_row),
        "increment" => update(call, increment),
        "append" => update(call, append),
        _ => return None,
    };
    Some(outcome.map_err(Thrown::from))
}

fn each<T>(all: Vec<T>, translate: fn(T) -> Result<Mutation>) -> Result<Vec<Mutation>> {
    all.into_iter().map(translate).collect()
}

fn write<T: Value, M: IntoIterator<Item = Mutation>>(
    call: &mut Call<'_>,
    translate: fn(T) -> Result<M>,
) -> Result {
    let table = call.table()?;
    let mutations = translate(call.next()?)?;
    call.context.write(&table, None, mutations).map(drop)
}

fn check_and<T: Value>(
    call: &mut Call<'_>,
    takes_op: bool,
    translate: fn(T) -> Result<Vec<Mutation>>,
) -> Result {
    let table = call.table()?;
    let row = call.next::<Bytes>()?;
    let family = call.next()?;
    let qualifier = call.next()?;
    let op = if takes_op { compare_op(call.next()?)? } else { CompareOp::Equal };
    let expected = call.next::<Option<Bytes>>()?.unwrap_or_default();
    let mutations = translate(call.next()?)?;
    check_rows(&row, &mutations)?;
    let condition = Condition::new(row, Test::Value { family, qualifier, op, expected });
    call.reply(call.context.write(&table, Some(condition), mutations)?.applied)
}

/// `translate` also says whether the new cells are wanted.
fn update<T: Value>(
    call: &mut Call<'_>,
    translate: fn(T) -> Result<(Mutation, Option<bool>)>,
) -> Result {
    let table = call.table()?;
    let (mutation, wanted) = translate(call.next()?)?;
    let cells = call.context.update(&table, mutation)?;
    let row = cells.rows().next().filter(|_| wanted != Some(false));
    write_result(call.begin_reply(Kind::Struct), row);
    Ok(())
}

fn begin(
    row: Bytes,
    attributes: Option<Map>,
    durability_code: Option<i32>,
    visibility: Option<TCellVisibility>,
) -> Result<Mutation> {
    if visibility.is_some_and(|visibility| visibility.expression.is_some()) {
        return Err(Exception::unsupported("visibility labels").into());
    }
    let durability = durability(durability_code.unwrap_or(0))?;
    Ok(empty_mutation(row, &Map::pairs(attributes))?.with_durability(durability))
}

fn put(sent: TPut) -> Result<Mutation> {
    let mut mutation = begin(sent.row, sent.attributes, sent.durability, sent.visibility)?;
    mutation.changes.reserve(sent.values.len());
    for TColumnValue { family, qualifier, value, timestamp } in sent.values {
        let timestamp = timestamp.or(sent.timestamp).unwrap_or(Timestamp::MAX);
        mutation = mutation.put(family, qualifier, value).last_at(timestamp);
    }
    Ok(mutation)
}

/// As in HBase, the delete's own timestamp counts only if it names no column.
fn delete(sent: TDelete) -> Result<Mutation> {
    let mut mutation = begin(sent.row, sent.attributes, sent.durability, None)?;
    for TColumn { family, qualifier, timestamp } in sent.columns.into_iter().flatten() {
        let (op, qualifier) = match (sent.kind.unwrap_or(1), timestamp) {
            (0, _) => (Op::DeleteVersion, qualifier),
            (1, _) => (Op::DeleteColumn, qualifier),
            (2, _) => (Op::DeleteFamily, None),
            (3, Some(_)) => (Op::DeleteFamilyVersion, None),
            (3, None) => return Err(Fault::illegal("DELETE_FAMILY_VERSION needs a timestamp")),
            (other, _) => return Err(Fault::illegal(format!("{other} is not a TDeleteType"))),
        };
        let change = mutation.change(family, qualifier.unwrap_or_default(), op);
        mutation = change.last_at(timestamp.unwrap_or(Timestamp::MAX));
    }
    if mutation.changes.is_empty() {
        mutation = mutation.delete_row().last_at(sent.timestamp.unwrap_or(Timestamp::MAX));
    }
    Ok(mutation)
}

fn increment(sent: TIncrement) -> Result<(Mutation, Option<bool>)> {
    let empty = begin(sent.row, sent.attributes, sent.durability, sent.visibility)?;
    let mutation = sent.columns.into_iter().fold(empty, |mutation, column| {
        mutation.increment(column.family, column.qualifier, column.amount.unwrap_or(1))
    });
    Ok((mutation, sent.wants_results))
}

fn append(sent: TAppend) -> Result<(Mutation, Option<bool>)> {
    let empty = begin(sent.row, sent.attributes, sent.durability, sent.visibility)?;
    let mutation = sent.columns.into_iter().fold(empty, |mutation, column| {
        mutation.append(column.family, column.qualifier, column.value)
    });
    Ok((mutation, sent.wants_results))
}

fn of_one_row(sent: TRowMutations) -> Result<Vec<Mutation>> {
    let steps =
        sent.mutations.into_iter().flat_map(|step| [step.put.map(put), step.delete.map(delete)]);
    let mutations = steps.flatten().collect::<Result<Vec<_>>>()?;
    check_rows(&sent.row, &mutations).map(|()| mutations)
}

fn check_rows(row: &[u8], mutations: &[Mutation]) -> Result {
    let Some(other) = mutations.iter().find(|mutation| mutation.row != row) else { return Ok(()) };
    let why = format!(
        "the call is on row {:?}, and a mutation on {:?}",
        Escaped(row),
        Escaped(&other.row)
    );
    Err(Exception::invalid(why).into())
}
