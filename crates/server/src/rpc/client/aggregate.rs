//! `AggregateImplementation`: one region's share of what an `AggregationClient` asks.

use std::time::Instant;

use bigdecimal::{BigDecimal, RoundingMode};
use rowhouse_hbase_proto::proto::{AggregateRequest, AggregateResponse};
use rowhouse_hbase_proto::{Exception, Message, Result, convert, proto};
use rowhouse_model::filter::big_decimal;
use rowhouse_model::{Budget, Bytes, Cell, Filter, RowSink, Scan, Selection, Store};

use super::in_region;
use crate::node::layout::ServedRegion;
use crate::rpc::Call;

/// The clock is looked at after this many rows and cells.
const STEPS_A_SLICE: u64 = 2000;
/// Rounding a decimal takes memory by its exponent.
const MAX_SCALE: i64 = 10_000;

pub(super) fn aggregate(
    call: &Call<'_>,
    region: &ServedRegion,
    method: &str,
    request: &AggregateRequest,
) -> Result<AggregateResponse> {
    let mut selection = convert::scan_selection(&request.scan)?;
    let interpreter =
        request.interpreter.strip_prefix("org.apache.hadoop.hbase.client.coprocessor.");
    let read =
        |selection, sink: &mut dyn RowSink| scan(call, region, &request.scan, selection, sink);
    match interpreter {
        _ if method == "GetRowNum" => {
            // HBase takes the first column out of this scan, so a lone one stands for its family.
            let first =
                selection.columns.values_mut().next().and_then(|columns| columns.pop_first());
            if first.is_none() {
                selection.filter.get_or_insert(Filter::FirstKeyOnly);
            }
            let mut totals = Totals::<i128>::default();
            read(selection, &mut totals)?;
            Ok(AggregateResponse { values: vec![totals.row_count()], rows: None })
        }
        Some("LongColumnInterpreter") => totals::<i128>(method, selection, read),
        Some("DoubleColumnInterpreter") => totals::<f64>(method, selection, read),
        Some("BigDecimalColumnInterpreter") => totals::<BigDecimal>(method, selection, read),
        _ => Err(Exception::unsupported(format_args!(
            "the interpreter {:?}: it runs no Java, so only HBase's built-in ones work",
            request.interpreter
        ))),
    }
}

fn scan(
    call: &Call<'_>,
    region: &ServedRegion,
    asked: &proto::Scan,
    selection: Selection,
    sink: &mut dyn RowSink,
) -> Result<()> {
    if region.table.is_system {
        return Err(Exception::unsupported("aggregates of a system table"));
    }
    let rows = convert::scan_bounds(asked).into_range().intersect(&region.range);
    let scan = Scan::new(rows, selection).reversed(asked.reversed());
    let mut scanner = call.store().scan(region.table.name(), scan).map_err(in_region)?;
    let mut budget = Budget::UNLIMITED;
    budget.steps = STEPS_A_SLICE;
    let started = Instant::now();
    while !scanner.next(budget, sink).map_err(in_region)?.is_finished() {
        call.node.service.calls.give_way();
        if call.timeout.is_some_and(|timeout| started.elapsed() > timeout) {
            return Err(Exception::invalid(
                "the aggregate takes longer than the call may: raise hbase.rpc.timeout",
            ));
        }
    }
    Ok(())
}

fn totals<N: Number>(
    method: &str,
    selection: Selection,
    read: impl FnOnce(Selection, &mut dyn RowSink) -> Result<()>,
) -> Result<AggregateResponse> {
    let columns =
        selection.columns.values().next().filter(|it| it.len() > 1 && method == "GetMedian");
    let weighted = columns.and_then(|it| it.first().cloned().zip(it.last().cloned()));
    let mut totals = Totals::<N> { weighted, ..Totals::default() };
    read(selection, &mut totals)?;
    totals.failure.take().map_or(Ok(()), Err)?;
    let rows = totals.row_count();
    let has_values = totals.max.is_some();
    let (values, rows) = match method {
        "GetMedian" => (vec![totals.sum, totals.weights], None),
        "GetMax" => (Vec::from_iter(totals.max), None),
        "GetMin" => (Vec::from_iter(totals.min), None),
        "GetSum" | "GetAvg" | "GetStd" if !has_values => (Vec::new(), None),
        "GetSum" => (vec![totals.sum], None),
        "GetAvg" => (vec![totals.sum], Some(rows)),
        "GetStd" => (vec![totals.sum, totals.squares], Some(rows)),
        _ => return Err(Exception::unsupported(format_args!("the aggregate {method:?}"))),
    };
    Ok(AggregateResponse { values: values.iter().map(N::message).collect::<Result<_>>()?, rows })
}

/// Every cell that is read counts as a value, whatever its column.
#[derive(Default)]
struct Totals<N> {
    /// For a weighted median, the columns of the values and of the weights.
    weighted: Option<(Bytes, Bytes)>,
    rows: u64,
    min: Option<N>,
    max: Option<N>,
    sum: N,
    /// Of the sums of rows.
    squares: N,
    weights: N,
    in_row: N,
    failure: Option<Exception>,
}

impl<N> Totals<N> {
    fn row_count(&self) -> Bytes {
        Bytes::copy_from_slice(&self.rows.to_be_bytes())
    }
}

impl<N: Number> RowSink for Totals<N> {
    fn cell(&mut self, cell: &Cell<'_>) {
        let number = match N::of(cell.value) {
            Ok(Some(number)) => number,
            Ok(None) => return,
            Err(failure) => return self.failure = Some(failure),
        };
        match &self.weighted {
            Some((_, weights)) if weights == cell.qualifier => return self.weights.add(&number),
            Some((values, _)) if values != cell.qualifier => return,
            _ => self.in_row.add(&number),
        }
        if self.min.as_ref().is_none_or(|min| number.is_below(min)) {
            self.min = Some(number.clone());
        }
        if self.max.as_ref().is_none_or(|max| max.is_below(&number)) {
            self.max = Some(number);
        }
    }

    fn end_row(&mut self, _: &[u8]) {
        let in_row = std::mem::take(&mut self.in_row);
        self.rows += 1;
        self.squares.add(&in_row.squared());
        self.sum.add(&in_row);
    }
}

/// What one of HBase's `ColumnInterpreter`s reckons in.
trait Number: Clone + Default {
    /// `None` for a value that is passed over.
    fn of(value: &[u8]) -> Result<Option<Self>>;
    fn add(&mut self, other: &Self);
    fn squared(&self) -> Self;
    fn is_below(&self, other: &Self) -> bool;
    fn message(&self) -> Result<Bytes>;
}

/// A `long`, with room to notice where Java's would wrap.
impl Number for i128 {
    fn of(value: &[u8]) -> Result<Option<Self>> {
        Ok(value.try_into().ok().map(|bytes| i64::from_be_bytes(bytes).into()))
    }

    fn add(&mut self, other: &Self) {
        *self = self.saturating_add(*other);
    }

    fn squared(&self) -> Self {
        self.saturating_mul(*self)
    }

    fn is_below(&self, other: &Self) -> bool {
        self < other
    }

    fn message(&self) -> Result<Bytes> {
        let too_large = |_| {
            Exception::invalid("the aggregate does not fit a long: narrow the scan, or use SQL")
        };
        Ok(proto::Number { value: (*self).try_into().map_err(too_large)? }.encode_to_vec().into())
    }
}

impl Number for f64 {
    fn of(value: &[u8]) -> Result<Option<Self>> {
        Ok(value.try_into().ok().map(f64::from_be_bytes))
    }

    fn add(&mut self, other: &Self) {
        *self += other;
    }

    fn squared(&self) -> Self {
        self * self
    }

    /// In Java, NaN is the greatest whatever its sign.
    fn is_below(&self, other: &Self) -> bool {
        !self.is_nan() && (other.is_nan() || self.total_cmp(other).is_lt())
    }

    fn message(&self) -> Result<Bytes> {
        Ok(proto::Double { value: *self }.encode_to_vec().into())
    }
}

/// HBase rounds each to two places.
impl Number for BigDecimal {
    fn of(value: &[u8]) -> Result<Option<Self>> {
        let number =
            big_decimal(value).ok().filter(|it| it.fractional_digit_count().abs() <= MAX_SCALE);
        let number = number.ok_or_else(|| {
            Exception::invalid("a value is no BigDecimal: narrow the scan to columns of that type")
        })?;
        Ok(Some(number.with_scale_round(2, RoundingMode::HalfEven)))
    }

    fn add(&mut self, other: &Self) {
        *self += other;
    }

    fn squared(&self) -> Self {
        self.square().with_scale_round(2, RoundingMode::HalfEven)
    }

    fn is_below(&self, other: &Self) -> bool {
        self < other
    }

    fn message(&self) -> Result<Bytes> {
        let (digits, _) = self.with_scale(2).into_bigint_and_scale();
        let bytes = [&2i32.to_be_bytes()[..], &digits.to_signed_bytes_be()].concat();
        Ok(proto::filter::Operand { bytes: Some(bytes.into()) }.encode_to_vec().into())
    }
}
