//! `sum` and `avg`. DataFusion's own let integers wrap round, and floats drift with the order of the rows.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Decimal128Array, Float64Array, Int64Array,
};
use datafusion::arrow::compute::sort;
use datafusion::arrow::datatypes::{
    DataType, Decimal128Type, Field, FieldRef, Float64Type, Int64Type,
};
use datafusion::common::{Result, ScalarValue};
use datafusion::functions_aggregate::array_agg::DistinctArrayAggAccumulator;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility,
};
use rowhouse_types::{Decimal, Value};

use super::builder::Builder;
use super::columns::{NUMBER, Values};
use super::term::Term;
use super::{Rules, error};
use crate::statement::{Overflow, summand};

/// The function, and its argument as one of the types that it takes.
pub(super) fn of(is_mean: bool, argument: Term, rules: Rules) -> (Arc<AggregateUDF>, Term) {
    let argument = match argument.ty {
        DataType::Utf8View => {
            let ty = if rules == Rules::Plain { NUMBER } else { DataType::Float64 };
            argument.mapped(("number", ()), (ty, false), |text| Ok(summand(text)))
        }
        DataType::Boolean | DataType::Null => argument.cast(DataType::Int64),
        _ => argument,
    };
    (
        Arc::new(Sum { is_mean, signature: Signature::any(1, Volatility::Immutable) }.into()),
        argument,
    )
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Sum {
    is_mean: bool,
    signature: Signature,
}

impl Sum {
    fn totals(&self, call: &AccumulatorArgs<'_>) -> Totals {
        Totals {
            is_mean: self.is_mean,
            ty: call.expr_fields[0].data_type().clone(),
            all: Vec::new(),
        }
    }
}

impl AggregateUDFImpl for Sum {
    fn name(&self) -> &str {
        // The optimiser takes whatever is called `sum` for its own.
        if self.is_mean { "avg#" } else { "sum#" }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(if self.is_mean { DataType::Float64 } else { arguments[0].clone() })
    }

    fn accumulator(&self, call: AccumulatorArgs<'_>) -> Result<Box<dyn Accumulator>> {
        let totals = Totals { all: vec![Total::default()], ..self.totals(&call) };
        if !call.is_distinct {
            return Ok(Box::new(totals));
        }
        let values = DistinctArrayAggAccumulator::try_new(&totals.ty, None, true)?;
        Ok(Box::new(Distinct { values, totals }))
    }

    fn state_fields(&self, call: StateFieldsArgs<'_>) -> Result<Vec<FieldRef>> {
        let types = match call.is_distinct {
            true => vec![DataType::new_list(call.input_fields[0].data_type().clone(), true)],
            false => vec![DataType::Int64, EXACT, DataType::Float64, DataType::Float64],
        };
        let field = |(at, ty)| Field::new(format!("{}[{at}]", call.name), ty, true).into();
        Ok(types.into_iter().enumerate().map(field).collect())
    }

    fn groups_accumulator_supported(&self, call: AccumulatorArgs<'_>) -> bool {
        !call.is_distinct
    }

    fn create_groups_accumulator(
        &self,
        call: AccumulatorArgs<'_>,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(self.totals(&call)))
    }

    fn create_sliding_accumulator(
        &self,
        call: AccumulatorArgs<'_>,
    ) -> Result<Box<dyn Accumulator>> {
        let totals = Totals { all: vec![Total::default()], ..self.totals(&call) };
        Ok(Box::new(Sliding { totals, window: Default::default() }))
    }
}

/// Holds any `i128`, since nothing checks the precision of a state.
const EXACT: DataType = DataType::Decimal128(38, 0);

/// Integers and decimals add up exactly. Floats carry the error of each addition along.
#[derive(Clone, Copy, Debug, Default)]
struct Total {
    exact: i128,
    count: i64,
    /// Their sum and its error, if there were any.
    floats: Option<(f64, f64)>,
}

impl Total {
    #[inline]
    fn add_exact(&mut self, units: i128) {
        // Once it has overflowed, it stays beyond what a decimal holds.
        self.exact = if self.exact == i128::MAX {
            i128::MAX
        } else {
            self.exact.checked_add(units).unwrap_or(i128::MAX)
        };
    }

    #[inline]
    fn add_float(&mut self, x: f64) {
        let (sum, error) = self.floats.get_or_insert_default();
        let total = *sum + x;
        *error += if sum.abs() > x.abs() { (*sum - total) + x } else { (x - total) + *sum };
        *sum = total;
    }

    fn merge(&mut self, other: Total) {
        self.count += other.count;
        self.add_exact(other.exact);
        if let Some((sum, error)) = other.floats {
            self.add_float(sum);
            self.add_float(if error.is_finite() { error } else { 0.0 });
        }
    }
}

#[derive(Debug)]
struct Totals {
    is_mean: bool,
    /// Of the argument.
    ty: DataType,
    all: Vec<Total>,
}

impl Totals {
    #[inline]
    fn add(
        &mut self,
        values: &ArrayRef,
        filter: Option<&BooleanArray>,
        group: impl Fn(usize) -> usize,
    ) -> Result<()> {
        #[inline]
        fn each(values: &ArrayRef, filter: Option<&BooleanArray>, mut add: impl FnMut(usize)) {
            let passes = |row: &usize| filter.is_none_or(|it| it.is_valid(*row) && it.value(*row));
            match values.nulls() {
                Some(nulls) => nulls.valid_indices().filter(passes).for_each(add),
                None => (0..values.len()).filter(passes).for_each(&mut add),
            }
        }
        let all = &mut self.all[..];
        let mut counted = |row: usize, add: &dyn Fn(&mut Total)| {
            let total = &mut all[group(row)];
            total.count += 1;
            add(total);
        };
        if let Some(integers) = values.as_primitive_opt::<Int64Type>() {
            let integers = &integers.values()[..];
            each(values, filter, |row| {
                counted(row, &|total| total.exact += i128::from(integers[row]))
            });
        } else if let Some(floats) = values.as_primitive_opt::<Float64Type>() {
            each(values, filter, |row| counted(row, &|total| total.add_float(floats.value(row))));
        } else if let Some(units) =
            values.as_primitive_opt::<Decimal128Type>().filter(|_| self.ty != NUMBER)
        {
            each(values, filter, |row| counted(row, &|total| total.add_exact(units.value(row))));
        } else {
            let numbers = Values::of(values)?;
            each(values, filter, |row| match numbers.get(row) {
                Value::Int(n) => counted(row, &|total| total.exact += i128::from(n)),
                Value::Float(x) => counted(row, &|total| total.add_float(x)),
                _ => {}
            });
        }
        Ok(())
    }

    fn merge(&mut self, states: &[ArrayRef], group: impl Fn(usize) -> usize) {
        let counts = states[0].as_primitive::<Int64Type>();
        let exact = states[1].as_primitive::<Decimal128Type>();
        let [sums, errors] = [2, 3].map(|at| states[at].as_primitive::<Float64Type>());
        for row in 0..counts.len() {
            let floats = sums.is_valid(row).then(|| (sums.value(row), errors.value(row)));
            self.all[group(row)].merge(Total {
                exact: exact.value(row),
                count: counts.value(row),
                floats,
            });
        }
    }

    fn results(&self, totals: &[Total]) -> Result<ArrayRef> {
        let mut out = Builder::new(if self.is_mean { &DataType::Float64 } else { &self.ty });
        for &Total { exact, count, floats } in totals {
            let decimal =
                |scale| Decimal::new(exact, scale as u8).ok_or_else(|| error::of(Overflow.into()));
            let (sum, error) = floats.unwrap_or_default();
            let float = |exact: f64| {
                let total = sum + exact + if error.is_finite() { error } else { 0.0 };
                let result = if self.is_mean { total / count as f64 } else { total };
                if result.is_nan() { Value::Missing } else { Value::Float(result) }
            };
            out.push(&match self.ty {
                _ if count == 0 => Value::Missing,
                DataType::Decimal128(_, scale @ 0..) if self.is_mean => float(decimal(scale)?.to_f64()),
                DataType::Decimal128(_, scale @ 0..) => Value::Decimal(decimal(scale)?),
                _ if self.is_mean || floats.is_some() => float(exact as f64),
                _ => Value::Int(exact.try_into().map_err(|_| {
                    error::compute("integer overflow: a sum needs more than 64 bits; sum(x * 1.0) gives it as a float")
                })?),
            });
        }
        out.finish()
    }
}

fn states(totals: &[Total]) -> Vec<ArrayRef> {
    let floats = |pick: fn((f64, f64)) -> f64| {
        Float64Array::from_iter(totals.iter().map(|it| it.floats.map(pick)))
    };
    vec![
        Arc::new(Int64Array::from_iter_values(totals.iter().map(|total| total.count))),
        Arc::new(
            Decimal128Array::from_iter_values(totals.iter().map(|total| total.exact))
                .with_data_type(EXACT),
        ),
        Arc::new(floats(|(sum, _)| sum)),
        Arc::new(floats(|(_, error)| error)),
    ]
}

impl GroupsAccumulator for Totals {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.all.resize(count, Total::default());
        self.add(&values[0], filter, |row| groups[row])
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.all.resize(count, Total::default());
        self.merge(states, |row| groups[row]);
        Ok(())
    }

    fn evaluate(&mut self, emitted: EmitTo) -> Result<ArrayRef> {
        let totals = emitted.take_needed(&mut self.all);
        self.results(&totals)
    }

    fn state(&mut self, emitted: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(states(&emitted.take_needed(&mut self.all)))
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let all = vec![Total::default(); values[0].len()];
        let mut each = Totals { is_mean: self.is_mean, ty: self.ty.clone(), all };
        each.add(&values[0], filter, |row| row).map(|()| states(&each.all))
    }

    fn size(&self) -> usize {
        self.all.capacity() * size_of::<Total>()
    }
}

impl Accumulator for Totals {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let Some(integers) = values[0].as_primitive_opt::<Int64Type>() else {
            return self.add(&values[0], None, |_| 0);
        };
        // In halves, which cannot overflow in a batch, the loop is one of vectors.
        let sum = |(start, end): (usize, usize)| {
            let halves =
                |(high, low): (i64, u64), &n: &i64| (high + (n >> 32), low + u64::from(n as u32));
            let (high, low) = integers.values()[start..end].iter().fold((0, 0), halves);
            (i128::from(high) << 32) + i128::from(low)
        };
        self.all[0].count += (integers.len() - integers.null_count()) as i64;
        self.all[0].exact += match integers.nulls() {
            Some(nulls) => nulls.valid_slices().map(sum).sum(),
            None => sum((0, integers.len())),
        };
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.merge(states, |_| 0);
        Ok(())
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        ScalarValue::try_from_array(&self.results(&self.all)?, 0)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        states(&self.all).iter().map(|state| ScalarValue::try_from_array(state, 0)).collect()
    }

    fn size(&self) -> usize {
        size_of::<Self>() + size_of::<Total>()
    }
}

/// Adds up the different values in their order.
#[derive(Debug)]
struct Distinct {
    values: DistinctArrayAggAccumulator,
    totals: Totals,
}

impl Accumulator for Distinct {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.values.update_batch(values)
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.values.merge_batch(states)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.totals.all[0] = Total::default();
        let list = self.values.evaluate()?.to_array()?;
        self.totals.add(&sort(list.as_list::<i32>().values(), None)?, None, |_| 0)?;
        Accumulator::evaluate(&mut self.totals)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.values.state()
    }

    fn size(&self) -> usize {
        self.values.size()
    }
}

/// A window's frame as two stacks, so that a value leaves without being subtracted, which would round.
#[derive(Debug)]
struct Sliding {
    /// Its one total is that of the newer values.
    totals: Totals,
    window: Window,
}

#[derive(Debug, Default)]
struct Window {
    newer: Vec<Total>,
    /// For each of the older values, the total of it and those after it. The oldest is last.
    older: Vec<Total>,
}

impl Accumulator for Sliding {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let mut each = Totals {
            is_mean: false,
            ty: self.totals.ty.clone(),
            all: vec![Total::default(); values[0].len()],
        };
        each.add(&values[0], None, |row| row)?;
        each.all.iter().for_each(|total| self.totals.all[0].merge(*total));
        self.window.newer.append(&mut each.all);
        Ok(())
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let Window { newer, older } = &mut self.window;
        for _ in 0..values[0].len() {
            if older.is_empty() {
                let mut total = Total::default();
                older.extend(newer.drain(..).rev().map(|own| (total.merge(own), total).1));
                self.totals.all[0] = Total::default();
            }
            older.pop();
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let mut total = self.window.older.last().copied().unwrap_or_default();
        total.merge(self.totals.all[0]);
        ScalarValue::try_from_array(&self.totals.results(&[total])?, 0)
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        datafusion::common::internal_err!("a window has no partial states")
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        datafusion::common::internal_err!("a window has no partial states")
    }

    fn size(&self) -> usize {
        (self.window.newer.capacity() + self.window.older.capacity()) * size_of::<Total>()
    }
}
