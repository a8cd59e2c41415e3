//! Hands the records of a `COPY … FROM STDIN` to their table, on all cores.

use std::io::BufRead;

use parking_lot::Mutex;
use rowhouse_design::{Field, FieldExt};
use rowhouse_sql::{CopyIn, CopyShare};
use rowhouse_table::Resources;
use rowhouse_types::{TimeFormat, Value, parse_digits};

use super::layout::Layout;
use super::reader::{Batch, Reader};
use crate::postgres::{Failure, Result, values};

/// A failure, with its line and the place of its column.
type Fault = Box<(u64, Option<usize>, Failure)>;

/// Returns the number of records.
pub(super) fn read(
    input: impl BufRead + Send,
    layout: &Layout,
    (table, fields): (&str, &[Field]),
    resources: &Resources,
    target: &mut CopyIn<'_>,
) -> Result<u64> {
    let reader = Mutex::new(Reader::new(input, layout, fields.len())?);
    let types = Vec::from_iter(
        fields.iter().map(|it| (values::oid_of(Some(it.ty())), it.time_format().clone())),
    );
    let work = |mut share: CopyShare<'_>| {
        let mut batch = Batch::default();
        let mut take_next = || {
            let cut = resources
                .check_stop()
                .map_err(|it| (0, it.into()))
                .and_then(|()| reader.lock().fill(&mut batch));
            add(&batch, &types, layout.is_binary(), &mut share)?;
            cut.map(|()| !batch.lines.is_empty())
                .map_err(|(line, failure)| Fault::new((line, None, failure)))
        };
        let fault =
            std::iter::repeat_with(&mut take_next).find(|it| !matches!(it, Ok(true)))?.err();
        fault.inspect(|_| reader.lock().has_ended = true)
    };
    let first_fault = std::thread::scope(|scope| {
        let threads =
            Vec::from_iter(target.shares().into_iter().map(|share| scope.spawn(|| work(share))));
        let faults = threads
            .into_iter()
            .filter_map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        faults.min_by_key(|fault: &Fault| fault.0)
    });
    let Some((line, column, mut failure)) = first_fault.map(|fault| *fault) else {
        return Ok(reader.into_inner().records);
    };
    let column = column.map_or(String::new(), |at| format!(", column {}", fields[at].name()));
    failure.context = (line > 0).then(|| format!("COPY {table}, line {line}{column}"));
    Err(failure)
}

fn add(
    batch: &Batch,
    types: &[(u32, TimeFormat)],
    is_binary: bool,
    share: &mut CopyShare<'_>,
) -> std::result::Result<(), Fault> {
    let mut record = share.blank();
    let records = batch.fields.chunks(types.len().max(1)).zip(&batch.lines);
    for ((ranges, &line), number) in records.zip(batch.before + 1..) {
        for (at, (range, (oid, format))) in ranges.iter().zip(types).enumerate() {
            let fault = |failure| (line, Some(at), failure);
            let value = match range.clone().map(|range| &batch.bytes[range]) {
                None => Value::Missing,
                Some(bytes) if is_binary => values::decode_binary(*oid, bytes).map_err(fault)?,
                Some(digits)
                    if values::is_integer(*oid)
                        && digits.len() <= 18
                        && let Some(n) = parse_digits(digits) =>
                {
                    Value::Int(n as i64)
                }
                Some(bytes) => values::utf8(bytes)
                    .and_then(|it| values::decode_text(*oid, format, it))
                    .map_err(fault)?,
            };
            share.set(&mut record, at, value).map_err(|error| fault(error.into()))?;
        }
        share.add(number, &record).map_err(|error| (line, None, error.into()))?;
    }
    Ok(())
}
