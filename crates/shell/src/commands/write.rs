//! Puts, deletes, increments and appends.

use rowhouse_hbase_proto::convert::empty_mutation;
use rowhouse_model::{
    Batch, Budget, Bytes, Escaped, Filter, KeyRange, Mutation, MutationExt, Op, Row, Scan,
    Selection, TableName, Timestamp, split_column,
};

use super::read::{attributes, report_counter};
use super::{Command, command};
use crate::arguments::{Arguments, Options};
use crate::error::{Result, Stop};
use crate::shell::Shell;
use crate::value::Value;

pub(super) const COMMANDS: &[Command] = &[
    command("put", 4..=6, put).help(r#"'TABLE', 'ROW', 'FAMILY:QUALIFIER', VALUE[, TIMESTAMP][, {TTL => MILLISECONDS}]
Writes a cell. A number is written as its digits, and Bytes.toBytes(42) as eight bytes.

  put 't', 'ann', 'f:city', 'Oslo'
  put 't', "\x00\xFF", 'f:q', 'old', 1000"#),
    command("delete", 3..=5, |shell, arguments| delete(shell, arguments, false)).help("'TABLE', 'ROW', 'COLUMN'[, TIMESTAMP]\nDeletes one version: the newest, or that of the timestamp."),
    command("deleteall", 2..=5, |shell, arguments| delete(shell, arguments, true)).help("'TABLE', 'ROW'[, 'COLUMN'[, TIMESTAMP]]
Deletes every version up to the timestamp, of a column, a family or a whole row.

  deleteall 't', 'ann'
  deleteall 't', {ROWPREFIXFILTER => 'a', CACHE => 1000}, 'f:city'"),
    command("incr", 3..=5, increment).help("'TABLE', 'ROW', 'COLUMN'[, AMOUNT]\nAdds to a counter of eight bytes, 1 unless told otherwise."),
    command("append", 4..=5, append).help("'TABLE', 'ROW', 'COLUMN', VALUE\nAdds to the end of a value."),
];

fn empty(row: Bytes, mut options: Options) -> Result<Mutation> {
    let mut mutation = empty_mutation(row, &attributes(&mut options)?)?;
    mutation.ttl_ms = options.get("TTL")?.or(mutation.ttl_ms);
    options.finish().map(|()| mutation)
}

/// The table, the row, the family and the qualifier.
fn place(arguments: &mut Arguments) -> Result<(TableName, Bytes, Bytes, Bytes)> {
    let table = arguments.table()?;
    let row = arguments.need("the row")?;
    let (family, qualifier) = split_column(arguments.need("the column")?);
    Ok((table, row, family, qualifier.unwrap_or_default()))
}

fn timestamp(arguments: &mut Arguments) -> Result<Timestamp> {
    Ok(arguments.maybe::<u64>("the timestamp")?.map_or(Timestamp::MAX, |time| time as Timestamp))
}

/// Returns the new cells of an increment or an append.
fn write(
    shell: &Shell<'_>,
    table: &TableName,
    mutations: impl IntoIterator<Item = Mutation>,
) -> Result<Option<Row>> {
    let batch = mutations.into_iter().fold(Batch::default(), |batch, one| batch.mutate(table, one));
    let mut outcome = shell.store.write(&batch)?;
    // HBase takes two writes in one millisecond for one, and its own shell is never that quick.
    if shell.store.is_remote() {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    Ok(outcome.rows.pop())
}

fn put(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let (table, row, family, qualifier) = place(&mut arguments)?;
    let value = arguments.need::<Bytes>("the value")?;
    let timestamp = timestamp(&mut arguments)?;
    let put = empty(row, arguments.options()?)?.put(family, qualifier, value);
    write(shell, &table, [put.at(timestamp)])?;
    Ok(Value::Nil)
}

fn delete(shell: &mut Shell<'_>, mut arguments: Arguments, all_versions: bool) -> Result<Value> {
    let table = arguments.table()?;
    let row: Option<Bytes> = arguments.maybe("the row")?;
    let rows = row.is_none().then(|| arguments.need::<Options>("the row")).transpose()?;
    let column = arguments.maybe::<Bytes>("the column")?.filter(|column| !column.is_empty());
    let timestamp = timestamp(&mut arguments)?;
    let mutation = empty(row.unwrap_or_default(), arguments.options()?)?;
    let mutation = match column {
        None => mutation.delete_row(),
        Some(column) if all_versions => mutation.delete_named(column),
        Some(column) => match split_column(column) {
            (family, Some(qualifier)) => mutation.change(family, qualifier, Op::DeleteVersion),
            (family, None) => mutation.change(family, Bytes::new(), Op::DeleteFamilyVersion),
        },
    };
    match rows {
        Some(rows) => delete_by_prefix(shell, &table, rows, &mutation.at(timestamp))?,
        None => drop(write(shell, &table, [mutation.at(timestamp)])?),
    }
    Ok(Value::Nil)
}

fn delete_by_prefix(
    shell: &Shell<'_>,
    table: &TableName,
    mut options: Options,
    like: &Mutation,
) -> Result<()> {
    let prefix = options.get::<Bytes>("ROWPREFIXFILTER")?;
    let rows_a_batch = options.get("CACHE")?;
    options.finish()?;
    let prefix =
        prefix.ok_or_else(|| Stop::usage("give a row, or {ROWPREFIXFILTER => 'PREFIX'}"))?;
    let keys = Filter::All(vec![Filter::FirstKeyOnly, Filter::KeyOnly { length_as_value: false }]);
    let scan = Scan::new(KeyRange::prefix(&prefix), Selection::all().filtered(keys));
    let mut scanner = shell.store.scan(table, scan)?;
    loop {
        let mut rows: Vec<Row> = Vec::new();
        let progress =
            scanner.next(Budget::rows(rows_a_batch.unwrap_or(1000).max(1)), &mut rows)?;
        let mutations = rows.into_iter().map(|row| {
            let mut mutation = like.clone();
            mutation.row = row.key;
            mutation
        });
        write(shell, table, mutations)?;
        if progress.is_finished() {
            return Ok(());
        }
        shell.check_stop()?;
    }
}

fn increment(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let (table, row, family, qualifier) = place(&mut arguments)?;
    let amount = arguments.maybe("the amount")?.unwrap_or(1);
    let increment = empty(row, arguments.options()?)?.increment(family, qualifier, amount);
    report_counter(shell, write(shell, &table, [increment])?)
}

fn append(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let (table, row, family, qualifier) = place(&mut arguments)?;
    let value: Bytes = arguments.need("the value")?;
    let row =
        write(shell, &table, [empty(row, arguments.options()?)?.append(family, qualifier, value)])?;
    for cell in row.unwrap_or_default().cells {
        shell.out.line(format_args!("CURRENT VALUE = {}", Escaped(&cell.value)))?;
    }
    Ok(Value::Nil)
}
