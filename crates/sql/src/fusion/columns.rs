//! Values in Arrow's arrays.
//!
//! A plain statement has two kinds of value that Arrow lacks. Each is packed into a decimal of a scale
//! that nothing else has, so that it sorts as it should: [`NUMBER`] and [`NANOS`].

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, Decimal128Array, Float64Array, Int64Array,
    StringViewArray,
};
use datafusion::arrow::buffer::{NullBuffer, ScalarBuffer};
use datafusion::arrow::compute::{CastOptions, cast_with_options, max, min};
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{Result, ScalarValue, exec_err};
use rowhouse_types::{Decimal, FineTime, Type, TypeExt, Value, Zone};

use super::Rules;
use super::builder::Builder;

/// An integer or a float, as each row decides.
pub(super) const NUMBER: DataType = DataType::Decimal128(38, -1);
/// A `datetime(9)` of any year. Arrow's nanoseconds end in 2262.
const NANOS: DataType = DataType::Decimal128(38, -9);

const UNITS: [(u8, TimeUnit); 3] =
    [(3, TimeUnit::Millisecond), (6, TimeUnit::Microsecond), (9, TimeUnit::Nanosecond)];

pub(super) fn data_type(ty: Type, zone: &Zone, rules: Rules) -> DataType {
    match ty {
        Type::Bytes => DataType::BinaryView,
        Type::Float => DataType::Float64,
        Type::Decimal(scale) => DataType::Decimal128(38, scale as i8),
        Type::Bool => DataType::Boolean,
        Type::Date => DataType::Date32,
        Type::FineDateTime(9) if rules == Rules::Plain => NANOS,
        _ if ty.is_integer() => DataType::Int64,
        _ => match UNITS.iter().find(|(digits, _)| Some(*digits) == ty.second_digits()) {
            Some((_, unit)) => DataType::Timestamp(*unit, Some(zone_name(zone))),
            None => DataType::Utf8View,
        },
    }
}

pub(super) fn zone_name(zone: &Zone) -> Arc<str> {
    if *zone == Zone::UTC { "+00:00".into() } else { zone.to_string().into() }
}

pub(super) fn zone_of(ty: &DataType) -> Zone {
    let DataType::Timestamp(_, Some(name)) = ty else { return Zone::UTC };
    Zone::named(name).unwrap_or_default()
}

/// The type that holds such values, if they are of a kind that fields have.
pub(super) fn field_type(ty: &DataType) -> Option<Type> {
    use DataType::*;
    Some(match ty {
        Boolean => Type::Bool,
        Utf8 | LargeUtf8 | Utf8View => Type::Text,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Type::Bytes,
        Date32 | Date64 => Type::Date,
        Timestamp(TimeUnit::Second | TimeUnit::Millisecond, _) => Type::DateTime,
        Timestamp(TimeUnit::Microsecond, _) => Type::FineDateTime(6),
        Timestamp(TimeUnit::Nanosecond, _) => Type::FineDateTime(9),
        _ if *ty == NANOS => Type::FineDateTime(9),
        Decimal32(_, scale @ 0..)
        | Decimal64(_, scale @ 0..)
        | Decimal128(_, scale @ 0..)
        | Decimal256(_, scale @ 0..) => Type::Decimal((*scale as u8).min(Decimal::MAX_DIGITS)),
        _ if ty.is_integer() => Type::Int,
        _ if ty.is_floating() => Type::Float,
        Dictionary(_, values) => return field_type(values),
        _ => return None,
    })
}

/// The one type that is used here for such values.
pub(super) fn usual(ty: &DataType) -> DataType {
    match field_type(ty) {
        Some(own) if *ty != NANOS => data_type(own, &zone_of(ty), Rules::General),
        _ => ty.clone(),
    }
}

/// Whether its values are of a kind that no field has, such as intervals.
pub(super) fn is_foreign(ty: &DataType) -> bool {
    Form::of(&usual(ty)).is_none()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    Null,
    Bool,
    Int,
    Float,
    Date,
    /// With the digits after the second.
    Time(u8),
    Decimal(u8),
    Number,
    Nanos,
    Text,
    Bytes,
}

impl Form {
    pub(super) fn of(usual: &DataType) -> Option<Form> {
        Some(match field_type(usual) {
            _ if *usual == NUMBER => Form::Number,
            _ if *usual == NANOS => Form::Nanos,
            _ if *usual == DataType::Null => Form::Null,
            Some(Type::Bool) => Form::Bool,
            Some(Type::Int) => Form::Int,
            Some(Type::Float) => Form::Float,
            Some(Type::Date) => Form::Date,
            Some(Type::Decimal(scale)) => Form::Decimal(scale),
            Some(Type::Text) => Form::Text,
            Some(Type::Bytes) => Form::Bytes,
            other => Form::Time(other?.second_digits()?),
        })
    }

    pub(super) fn is_wide(self) -> bool {
        matches!(self, Form::Decimal(_) | Form::Number | Form::Nanos | Form::Text | Form::Bytes)
    }

    /// Whether the least and the greatest of some words stand for values.
    pub(super) fn holds(self, ends: [i64; 2]) -> bool {
        let ty = match self {
            Form::Date => Type::Date,
            Form::Time(3) => Type::DateTime,
            Form::Time(digits) => Type::FineDateTime(digits),
            _ => return true,
        };
        ends.iter().all(|&end| ty.value_at(end.into()).is_some())
    }
}

/// The bits of the nearest float in their order, by how much an integer differs from that, and a flag.
#[inline]
pub(super) fn packed(nearest: f64, integer: Option<i64>) -> i128 {
    let bits = nearest.to_bits() as i64;
    let rest = integer
        .filter(|n| n.unsigned_abs() > 1 << 53)
        .map_or(0, |n| i128::from(n) - nearest as i128);
    i128::from(bits ^ (bits >> 63 & i64::MAX)) << 16
        | (rest + 2048) << 1
        | i128::from(integer.is_none())
}

#[inline]
fn unpacked(number: i128) -> Value<'static> {
    let bits = (number >> 16) as i64;
    let nearest = f64::from_bits((bits ^ (bits >> 63 & i64::MAX)) as u64);
    match (number & 1, (number >> 1 & 0x7FFF) as i64 - 2048) {
        (0, 0) => Value::Int(nearest as i64),
        (0, rest) => Value::Int((nearest as i128 + i128::from(rest)) as i64),
        _ => Value::Float(nearest),
    }
}

/// Reads one array.
pub(super) struct Values {
    form: Form,
    nulls: Option<NullBuffer>,
    data: Data,
}

enum Data {
    Words(ScalarBuffer<i64>),
    Floats(Float64Array),
    Wide(ScalarBuffer<i128>),
    Text(StringViewArray),
    Bytes(BinaryViewArray),
}

impl Values {
    /// Values of a foreign type come as text.
    pub(super) fn of(array: &ArrayRef) -> Result<Values> {
        let cast = |array: &dyn Array, ty: &DataType| {
            cast_with_options(array, ty, &CastOptions { safe: false, ..CastOptions::default() })
        };
        let ty = usual(array.data_type());
        let Some(form) = Form::of(&ty) else {
            return Values::of(&super::intervals::as_text(array)?);
        };
        let array = cast(array, &ty)?;
        let data = match form {
            Form::Float => Data::Floats(array.as_primitive().clone()),
            Form::Text => Data::Text(array.as_string_view().clone()),
            Form::Bytes => Data::Bytes(array.as_binary_view().clone()),
            _ if form.is_wide() => {
                Data::Wide(Decimal128Array::from(array.to_data()).values().clone())
            }
            _ => {
                let words = Int64Array::from(cast(&array, &DataType::Int64)?.to_data());
                let ends = || [min(&words), max(&words)].map(Option::unwrap_or_default);
                if matches!(form, Form::Date | Form::Time(_)) && !form.holds(ends()) {
                    return exec_err!("a date or time is outside the years 1 to 9999");
                }
                Data::Words(words.values().clone())
            }
        };
        if let (Form::Decimal(_), Data::Wide(_)) = (form, &data)
            && Decimal128Array::from(array.to_data()).validate_decimal_precision(38).is_err()
        {
            return Err(super::error::of(crate::statement::Overflow.into()));
        }
        Ok(Values { form, nulls: array.logical_nulls(), data })
    }

    #[inline]
    pub(super) fn get(&self, row: usize) -> Value<'_> {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return Value::Missing;
        }
        let fine = |nanos, digits| {
            FineTime::new(nanos, digits).map_or(Value::Missing, Value::FineDateTime)
        };
        match (&self.data, self.form) {
            (Data::Words(words), Form::Int) => Value::Int(words[row]),
            (Data::Words(words), Form::Bool) => Value::Bool(words[row] != 0),
            (Data::Words(words), Form::Date) => Value::Date(words[row] as i32),
            (Data::Words(words), Form::Time(digits @ 4..)) => {
                fine(i128::from(words[row]) * 10i128.pow(9 - u32::from(digits)), digits)
            }
            (Data::Words(words), _) => Value::DateTime(words[row]),
            (Data::Floats(floats), _) => Value::Float(floats.value(row) + 0.0),
            (Data::Wide(wide), Form::Decimal(scale)) => {
                Decimal::new(wide[row], scale).map_or(Value::Missing, Value::Decimal)
            }
            (Data::Wide(wide), Form::Number) => unpacked(wide[row]),
            (Data::Wide(wide), _) => fine(wide[row], 9),
            (Data::Text(texts), _) => texts.value(row).into(),
            (Data::Bytes(bytes), _) => Value::Bytes(bytes.value(row).into()),
        }
    }
}

/// A value as one of a [`usual`] type, if that holds it exactly.
pub(super) fn scalar(value: &Value<'_>, ty: &DataType) -> Option<ScalarValue> {
    let mut builder = Builder::new(ty);
    let array = builder.push(value).then(|| builder.finish().ok())??;
    ScalarValue::try_from_array(&array, 0).ok()
}

/// `None` if it is of a foreign type.
pub(super) fn value_of(scalar: &ScalarValue) -> Option<Value<'static>> {
    let array = scalar.to_array().ok().filter(|array| !is_foreign(array.data_type()))?;
    Some(Values::of(&array).ok()?.get(0).into_owned())
}
