//! Puts, deletes, increments and appends. A delete covers its timestamp and all before it.

use rowhouse_hbase_proto::convert::empty_mutation;
use rowhouse_hbase_proto::proto::Pair;
use rowhouse_model::{
    Bytes, Condition, Durability, Mutation, MutationExt, TableDescriptorExt, TableName, Timestamp,
    split_column,
};

use super::read::reply_cells;
use super::timestamp;
use crate::gateway::arguments::{one_column, table_name};
use crate::gateway::cells::Piece;
use crate::gateway::fault::{Fault, Result};
use crate::thrift::{Call, Map, Thrown, structs};

structs! {
    TMutation { 1 is_delete: Option<bool>, 2 column: Bytes, 3 value: Option<Bytes>, 4 is_logged: Option<bool>, }
    BatchMutation { 1 row: Bytes, 2 mutations: Vec<TMutation>, }
    TIncrement { 1 table: Bytes, 2 row: Bytes, 3 column: Bytes, 4 amount: i64, }
    TAppend { 1 table: Bytes, 2 row: Bytes, 3 columns: Vec<Bytes>, 4 values: Vec<Bytes>, }
}

pub(super) fn serve(call: &mut Call<'_>, method: &str) -> Option<Result<(), Thrown>> {
    let outcome = match method {
        "mutateRows" | "mutateRowsTs" => mutate_rows(call, method),
        "mutateRow" | "mutateRowTs" => {
            return Some(mutate_row(call, method).map_err(Thrown::declared));
        }
        "checkAndPut" => return Some(check_and_put(call).map_err(Thrown::declared)),
        "deleteAll" | "deleteAllTs" | "deleteAllRow" | "deleteAllRowTs" => delete(call, method),
        "atomicIncrement" => add_to_counter(call),
        "increment" => call.next().and_then(|one| increment(call, vec![one])),
        "incrementRows" => call.next().and_then(|all| increment(call, all)),
        "append" => append(call),
        _ => return None,
    };
    Some(outcome.map_err(Thrown::from))
}

/// The puts and the deletes of one row, where there are any.
fn sort_out(
    BatchMutation { row, mutations }: BatchMutation,
    timestamp: Timestamp,
    attributes: &[Pair],
) -> Result<[Option<Mutation>; 2]> {
    let mut puts = empty_mutation(row, attributes)?;
    let mut deletes = puts.clone();
    puts.changes.reserve(mutations.len());
    for TMutation { is_delete, column, value, is_logged } in mutations {
        let durability =
            if is_logged == Some(false) { Durability::SkipLog } else { Durability::Sync };
        if is_delete == Some(true) {
            deletes = deletes.delete_named(column).last_at(timestamp);
            deletes.durability = deletes.durability.max(durability);
        } else {
            let (family, qualifier) = one_column(column)?;
            puts = puts.put(family, qualifier, value.unwrap_or_default()).last_at(timestamp);
            puts.durability = puts.durability.max(durability);
        }
    }
    Ok([puts, deletes].map(|mutation| Some(mutation).filter(|it| !it.changes.is_empty())))
}

/// As in HBase, the deletes come last, and so hide the puts of the same call.
fn mutate_rows(call: &mut Call<'_>, method: &str) -> Result {
    let table = call.table()?;
    let rows: Vec<BatchMutation> = call.next()?;
    let timestamp = timestamp(call, method)?;
    let attributes = Map::pairs(call.next()?);
    let mut mutations = Vec::with_capacity(rows.len());
    for row in rows {
        mutations.extend(sort_out(row, timestamp, &attributes)?.into_iter().flatten());
    }
    call.context.write(&table, None, mutations).map(drop)
}

/// As in HBase, the deletes come first, in a step of their own.
fn mutate_row(call: &mut Call<'_>, method: &str) -> Result {
    let table = call.table()?;
    let row = BatchMutation { row: call.next()?, mutations: call.next()? };
    let [puts, deletes] = sort_out(row, timestamp(call, method)?, &Map::pairs(call.next()?))?;
    if let (Some(puts), Some(_)) = (&puts, &deletes) {
        check_families(call, &table, puts)?;
    }
    let mut steps = [deletes, puts].into_iter().flatten();
    steps.try_for_each(|mutation| call.context.write(&table, None, [mutation]).map(drop))
}

/// So that a misspelt family does not leave a row with its deletes and without its puts.
fn check_families(call: &Call<'_>, table: &TableName, mutation: &Mutation) -> Result {
    let table = call.context.node.table(table)?.descriptor;
    Ok(mutation.changes.iter().try_for_each(|it| table.family_index(&it.family).map(drop))?)
}

fn check_and_put(call: &mut Call<'_>) -> Result {
    let table = call.table()?;
    let row: Bytes = call.next()?;
    let (family, qualifier) = one_column(call.next()?)?;
    let _no_fourth_argument: Option<Bytes> = call.next()?;
    let expected: Option<Bytes> = call.next()?;
    let condition = Condition::equals(row.clone(), family, qualifier, expected.unwrap_or_default());
    let one = BatchMutation { row, mutations: vec![call.next()?] };
    let [Some(put), _] = sort_out(one, Timestamp::MAX, &Map::pairs(call.next()?))? else {
        return Err(Fault::illegal("checkAndPut cannot delete: Thrift 2 has checkAndDelete"));
    };
    call.reply(call.context.write(&table, Some(condition), [put])?.applied)
}

fn delete(call: &mut Call<'_>, method: &str) -> Result {
    let table = call.table()?;
    let row = call.next()?;
    let column = if method.contains("Row") { None } else { Some(call.next()?) };
    let timestamp = timestamp(call, method)?;
    let empty = empty_mutation(row, &Map::pairs(call.next()?))?;
    let delete = match column {
        Some(column) => empty.delete_named(column),
        None => empty.delete_row(),
    };
    call.context.write(&table, None, [delete.last_at(timestamp)]).map(drop)
}

fn add_to_counter(call: &mut Call<'_>) -> Result {
    let table = call.table()?;
    let row: Bytes = call.next()?;
    let (family, qualifier) = split_column(call.next()?);
    let mutation =
        Mutation::new(row).increment(family, qualifier.unwrap_or_default(), call.next()?);
    let cells = call.context.update(&table, mutation)?;
    let sum = cells.rows().flat_map(Piece::cells).find_map(|(_, cell)| cell.value.try_into().ok());
    call.reply(sum.map(i64::from_be_bytes).expect("an increment returns its eight bytes"))
}

/// One after another, since two of one column must both count.
fn increment(call: &mut Call<'_>, increments: Vec<TIncrement>) -> Result {
    increments.into_iter().try_for_each(|TIncrement { table, row, column, amount }| {
        let (family, qualifier) = one_column(column)?;
        let mutation = Mutation::new(row).increment(family, qualifier, amount);
        call.context.write(&table_name(&table)?, None, [mutation]).map(drop)
    })
}

fn append(call: &mut Call<'_>) -> Result {
    let TAppend { table, row, columns, values } = call.next()?;
    if columns.len() != values.len() {
        let why = format!("there are {} columns and {} values", columns.len(), values.len());
        return Err(Fault::illegal(why));
    }
    let mut mutation = Mutation::new(row);
    for (column, value) in columns.into_iter().zip(values) {
        let (family, qualifier) = one_column(column)?;
        mutation = mutation.append(family, qualifier, value);
    }
    let cells = call.context.update(&table_name(&table)?, mutation)?;
    reply_cells(call, &cells)
}
