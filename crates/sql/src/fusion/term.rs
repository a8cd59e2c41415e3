//! DataFusion's expressions with their types, and functions that are worked out row by row.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Datum, Int64Array, Scalar};
use datafusion::arrow::compute::cast;
use datafusion::arrow::compute::kernels::numeric;
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type, TimeUnit};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::{
    self as df, ColumnarValue, ExprSchemable, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature, Volatility,
};
use rowhouse_types::{DAY_MS, FIRST_MS, LAST_MS, Type, Value, Zone};

use super::builder::{Builder, is_usual};
use super::columns::{Values, data_type, scalar, usual};
use super::{Rules, error};
use crate::scan::QueryError;
use crate::statement::{Expr, Operator, Overflow};

#[derive(Clone, Debug)]
pub(super) struct Term {
    pub expr: df::Expr,
    pub ty: DataType,
    /// It is a date that stands for the number of its day, which spares a comparison that step.
    pub is_day_number: bool,
}

impl Term {
    pub(super) fn new(expr: df::Expr, ty: DataType) -> Term {
        Term { expr, ty, is_day_number: false }
    }

    pub(super) fn truth(expr: df::Expr) -> Term {
        Term::new(expr, DataType::Boolean)
    }

    /// Of the [`usual`] type for its values.
    pub(super) fn typed(expr: df::Expr, schema: &DFSchema) -> Result<Term> {
        let ty = expr.get_type(schema)?;
        Ok(Term::new(expr, ty.clone()).cast(usual(&ty)))
    }

    pub(super) fn literal(value: &Value<'_>, zone: &Zone, rules: Rules) -> Term {
        let ty = match value {
            Value::Missing if rules == Rules::General => None,
            Value::Bool(_) => Some(Type::Bool),
            Value::Float(_) => Some(Type::Float),
            Value::Decimal(exact) => Some(Type::Decimal(exact.scale())),
            Value::Date(_) => Some(Type::Date),
            Value::DateTime(_) => Some(Type::DateTime),
            Value::FineDateTime(time) => Some(Type::FineDateTime(time.digits())),
            Value::Text(_) => Some(Type::Text),
            Value::Bytes(_) => Some(Type::Bytes),
            _ => Some(Type::Int),
        };
        let ty = ty.map_or(DataType::Null, |ty| data_type(ty, zone, rules));
        match scalar(value, &ty) {
            Some(own) => Term::new(df::lit(own), ty),
            None => Term::literal(value, zone, Rules::Plain),
        }
    }

    pub(super) fn cast(self, ty: DataType) -> Term {
        match self.ty == ty {
            true => self,
            false => Term::new(df::cast(self.expr, ty.clone()), ty),
        }
    }

    /// With the values that our own expressions take it to have.
    pub(super) fn numbered(self) -> Term {
        if self.is_day_number { self.cast(DataType::Int64) } else { self }
    }

    /// Works out `expr`, whose columns are the arguments.
    pub(super) fn evaluating(label: &str, expr: Expr, arguments: Vec<Term>, ty: DataType) -> Term {
        let identity = format!("{expr:?}");
        RowFunction::call(label, &identity, Body::Expr(expr), arguments, ty)
    }

    /// Calls `work` for each row. Two calls with the same label, identity and types must be the same.
    pub(super) fn calling(
        (label, identity): (&str, impl std::fmt::Debug),
        arguments: Vec<Term>,
        ty: DataType,
        work: impl Fn(&[Value<'_>]) -> Result<Value<'static>, String> + Send + Sync + 'static,
    ) -> Term {
        RowFunction::call(
            label,
            &format!("{identity:?}"),
            Body::Call(Arc::new(work), false),
            arguments,
            ty,
        )
    }

    /// The same for each of its times, where a later one gives no less. `work` may keep what it has
    /// found out, from one row to the next.
    pub(super) fn rising<S: Default>(
        self,
        (label, identity): (&str, impl std::fmt::Debug),
        work: impl Fn(i64, &mut S) -> i64 + Send + Sync + 'static,
    ) -> Term {
        let ty = self.ty.clone();
        let work = move |arrays: &[ArrayRef]| {
            // Arrow's units in a millisecond, and milliseconds in its unit.
            let (finer, coarser) = match arrays[0].data_type() {
                DataType::Timestamp(TimeUnit::Nanosecond, _) => (1_000_000, 1),
                DataType::Timestamp(TimeUnit::Microsecond, _) => (1000, 1),
                DataType::Date32 => (1, DAY_MS),
                _ => (1, 1),
            };
            let (counts, mut kept) = (cast(&arrays[0], &DataType::Int64)?, S::default());
            let counts = counts.as_primitive::<Int64Type>();
            let mut each = |ms: i64| work(ms.clamp(FIRST_MS - DAY_MS, LAST_MS + DAY_MS), &mut kept);
            let results = match (finer, coarser) {
                (1, 1) => counts.values().iter().map(|&count| each(count)).collect(),
                _ => {
                    let in_ms =
                        counts.values().iter().map(|count| count.div_euclid(finer) * coarser);
                    in_ms.map(|ms| each(ms).div_euclid(coarser).saturating_mul(finer)).collect()
                }
            };
            Ok(cast(&Int64Array::new(results, counts.nulls().cloned()), arrays[0].data_type())?)
        };
        RowFunction::call(
            label,
            &format!("{identity:?}"),
            Body::Arrays(Arc::new(work), true),
            vec![self],
            ty,
        )
    }

    /// The same for whole columns, which may be of any type.
    pub(super) fn on_arrays(
        (label, identity): (&str, impl std::fmt::Debug),
        arguments: Vec<df::Expr>,
        ty: DataType,
        work: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Term {
        let arguments = arguments.into_iter().map(|it| Term::new(it, DataType::Null)).collect();
        RowFunction::call(
            label,
            &format!("{identity:?}"),
            Body::Arrays(Arc::new(work), false),
            arguments,
            ty,
        )
    }

    /// Calls `work` for each of its values that is present. With `never_falls`, a later time gives no less.
    pub(super) fn mapped(
        self,
        (label, identity): (&str, impl std::fmt::Debug),
        (ty, never_falls): (DataType, bool),
        work: impl Fn(&Value<'_>) -> Result<Value<'static>, String> + Send + Sync + 'static,
    ) -> Term {
        let work = move |row: &[Value<'_>]| {
            if row[0].is_missing() { Ok(Value::Missing) } else { work(&row[0]) }
        };
        RowFunction::call(
            label,
            &format!("{identity:?}"),
            Body::Call(Arc::new(work), never_falls),
            vec![self],
            ty,
        )
    }
}

type Work = dyn Fn(&[Value<'_>]) -> Result<Value<'static>, String> + Send + Sync;

type ArrayWork = dyn Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync;

pub(super) enum Body {
    Expr(Expr),
    /// These two are with whether it never falls as its one argument rises.
    Call(Arc<Work>, bool),
    Arrays(Arc<ArrayWork>, bool),
}

impl Body {
    /// Its value for a time of this type, if it never falls.
    pub(super) fn if_rising(&self, time: Value<'_>, ty: &DataType) -> Option<Value<'static>> {
        match self {
            Body::Call(work, true) => work(&[time]).ok(),
            Body::Arrays(work, true) => {
                let result = work(&[scalar(&time, ty)?.to_array().ok()?]).ok()?;
                Some(Values::of(&result).ok()?.get(0).into_owned())
            }
            _ => None,
        }
    }
}

pub(super) struct RowFunction {
    /// Tells it from all others.
    name: String,
    pub body: Body,
    returns: DataType,
    signature: Signature,
}

impl RowFunction {
    fn call(
        label: &str,
        identity: &str,
        body: Body,
        arguments: Vec<Term>,
        returns: DataType,
    ) -> Term {
        let mut hasher = DefaultHasher::new();
        (identity, &returns).hash(&mut hasher);
        let name = format!("{label}#{}", hasher.finish());
        let signature = Signature::variadic_any(Volatility::Immutable);
        let function =
            ScalarUDF::from(RowFunction { name, body, returns: returns.clone(), signature });
        let mut arguments = Vec::from_iter(arguments.into_iter().map(|term| term.numbered().expr));
        arguments.resize(arguments.len().max(1), df::lit(ScalarValue::Null));
        Term::new(function.call(arguments), returns)
    }

    /// Arrow's own arithmetic, unless a row overflows or needs a rule of ours.
    fn by_kernel(&self, expr: &Expr, arrays: &[ArrayRef]) -> Option<ArrayRef> {
        let Expr::Arithmetic(operator, sides) = expr else { return None };
        let kernel = match operator {
            Operator::Add => numeric::add,
            Operator::Subtract => numeric::sub,
            Operator::Multiply => numeric::mul,
            _ => return None,
        };
        let operand = |side: &Expr| {
            let array = match side {
                Expr::Column(place) => arrays[*place].clone(),
                Expr::Constant(value) => Term::literal(value, &Zone::UTC, Rules::General)
                    .expr
                    .as_literal()?
                    .to_array()
                    .ok()?,
                _ => return None,
            };
            let ty = match (array.data_type(), &self.returns) {
                (DataType::Int64, DataType::Decimal128(_, 0..)) => &DataType::Decimal128(38, 0),
                (own @ DataType::Decimal128(_, 0..), DataType::Decimal128(_, 0..)) => own,
                (DataType::Int64, ty @ DataType::Int64) => ty,
                (DataType::Int64 | DataType::Float64, ty @ DataType::Float64) => ty,
                _ => return None,
            };
            let array = cast(&array, ty).ok()?;
            let is_constant = matches!(side, Expr::Constant(_));
            Some(if is_constant {
                Box::new(Scalar::new(array)) as Box<dyn Datum>
            } else {
                Box::new(array)
            })
        };
        let result = kernel(&*operand(&sides[0])?, &*operand(&sides[1])?).ok()?;
        let are_usual = match result.data_type() {
            DataType::Float64 => {
                result.as_primitive::<Float64Type>().values().iter().all(|&x| is_usual(x))
            }
            DataType::Int64 => true,
            _ => result.as_primitive::<Decimal128Type>().validate_decimal_precision(38).is_ok(),
        };
        Some(result).filter(|it| {
            are_usual && *it.data_type() == self.returns && it.len() == arrays[0].len()
        })
    }

    fn row_by_row(&self, arrays: &[ArrayRef]) -> Result<ArrayRef> {
        let columns = arrays.iter().map(Values::of).collect::<Result<Vec<_>>>()?;
        let mut out = Builder::new(&self.returns);
        let mut row = vec![Value::Missing; columns.len()];
        for place in 0..arrays[0].len() {
            row.iter_mut().zip(&columns).for_each(|(value, column)| *value = column.get(place));
            let value = match &self.body {
                Body::Expr(expr) => expr.eval(&row).map_err(|it| error::of(it.into()))?,
                Body::Call(work, _) => work(&row).map_err(error::compute)?,
                Body::Arrays(..) => Value::Missing,
            };
            // An integer that has overflowed may have become a float that is one again.
            let has_overflowed =
                self.returns == DataType::Int64 && matches!(value, Value::Float(_));
            if has_overflowed || !out.push(&value) {
                return Err(self.unfit(&value));
            }
        }
        out.finish()
    }

    #[cold]
    fn unfit(&self, value: &Value<'_>) -> datafusion::common::DataFusionError {
        match self.returns {
            DataType::Int64 => error::compute(
                "integer overflow: a result needs more than 64 bits; CAST an operand AS numeric or float",
            ),
            DataType::Decimal128(..) => error::of(QueryError::from(Overflow)),
            _ => error::compute(format!("`{}` is out of range", value.display(&Zone::UTC))),
        }
    }
}

impl ScalarUDFImpl for RowFunction {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.returns.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let arrays = ColumnarValue::values_to_arrays(&call.args)?;
        let array = match &self.body {
            Body::Arrays(work, _) => work(&arrays)?,
            Body::Expr(expr) if let Some(array) = self.by_kernel(expr, &arrays) => array,
            _ => self.row_by_row(&arrays)?,
        };
        match call.args.iter().all(|argument| matches!(argument, ColumnarValue::Scalar(_))) {
            true => ScalarValue::try_from_array(&array, 0).map(ColumnarValue::Scalar),
            false => Ok(ColumnarValue::Array(array)),
        }
    }
}

impl std::fmt::Debug for RowFunction {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.name)
    }
}

impl PartialEq for RowFunction {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for RowFunction {}

impl Hash for RowFunction {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.name.hash(hasher);
    }
}
