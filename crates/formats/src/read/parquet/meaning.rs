//! What a column's physical values stand for, and their text.

use std::fmt::{Display, Write};

use jiff::civil::{DateTime, date};
use jiff::{SignedDuration, Span};
use num_bigint::BigInt;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::data_type::Int96;
use parquet::schema::types::ColumnDescriptor;

use crate::Declared;
use crate::read::decoder_thread::Decoding;

#[derive(Clone, Copy)]
pub(super) enum Meaning {
    Plain,
    Unsigned,
    Float,
    HalfFloat,
    Text,
    Binary,
    Uuid,
    Decimal { scale: i32 },
    Date,
    Clock { unit_ns: i64 },
    Timestamp { unit_ns: i64, utc: bool },
}

pub(super) const MILLISECOND_NS: i64 = 1_000_000;
pub(super) const MICROSECOND_NS: i64 = 1_000;

impl Meaning {
    pub(super) fn of(column: &ColumnDescriptor) -> Self {
        use ConvertedType as C;
        let unit_ns = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => MILLISECOND_NS,
            TimeUnit::MICROS => MICROSECOND_NS,
            TimeUnit::NANOS => 1,
        };
        match (column.logical_type_ref(), column.converted_type(), column.physical_type()) {
            (Some(LogicalType::Timestamp(t)), ..) => {
                Self::Timestamp { unit_ns: unit_ns(&t.unit), utc: t.is_adjusted_to_u_t_c }
            }
            (Some(LogicalType::Time(t)), ..) => Self::Clock { unit_ns: unit_ns(&t.unit) },
            (Some(LogicalType::Uuid), ..) => Self::Uuid,
            (Some(LogicalType::Float16), ..) => Self::HalfFloat,
            (_, C::TIMESTAMP_MILLIS, _) => Self::Timestamp { unit_ns: MILLISECOND_NS, utc: true },
            (_, C::TIMESTAMP_MICROS, _) => Self::Timestamp { unit_ns: MICROSECOND_NS, utc: true },
            (_, C::TIME_MILLIS, _) => Self::Clock { unit_ns: MILLISECOND_NS },
            (_, C::TIME_MICROS, _) => Self::Clock { unit_ns: MICROSECOND_NS },
            (_, C::DATE, _) => Self::Date,
            (_, C::DECIMAL, _) => Self::Decimal { scale: column.type_scale() },
            (_, C::UINT_8 | C::UINT_16 | C::UINT_32 | C::UINT_64, _) => Self::Unsigned,
            (_, C::UTF8 | C::ENUM | C::JSON, _) => Self::Text,
            (.., Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY) => Self::Binary,
            (.., Physical::FLOAT | Physical::DOUBLE) => Self::Float,
            _ => Self::Plain,
        }
    }

    pub(super) fn declared(self) -> Option<Declared> {
        match self {
            Self::Float | Self::HalfFloat => Some(Declared::Float),
            Self::Text | Self::Uuid | Self::Clock { .. } => Some(Declared::Text),
            Self::Binary => Some(Declared::Binary),
            Self::Decimal { scale } => u8::try_from(scale).ok().map(Declared::Decimal),
            _ => None,
        }
    }

    pub(super) fn write_integer(self, value: i64, out: &mut String) -> Decoding {
        let nanos = |unit_ns| i128::from(value) * i128::from(unit_ns);
        match self {
            Self::Unsigned => push(out, value as u64),
            Self::Decimal { scale } => write_decimal(&value.to_string(), scale, out),
            Self::Date => {
                let days = Span::new().try_days(value);
                let day = days.and_then(|days| date(1970, 1, 1).checked_add(days));
                push(out, day.map_err(|_| OUT_OF_RANGE)?)
            }
            Self::Clock { unit_ns } => push(out, after_epoch(nanos(unit_ns))?.time()),
            Self::Timestamp { unit_ns, utc } => {
                let zone = if utc { "Z" } else { "" };
                push(out, format_args!("{}{zone}", after_epoch(nanos(unit_ns))?))
            }
            _ => push(out, value),
        }
    }

    /// The timestamp of Impala and old Spark: nanoseconds of the day, then the Julian day, in UTC.
    pub(super) fn write_int96(value: &Int96, out: &mut String) -> Decoding {
        const EPOCH_JULIAN_DAY: i128 = 2_440_588;
        let &[low, high, day] = value.data() else { return Err(OUT_OF_RANGE.to_owned()) };
        let days = i128::from(day as i32) - EPOCH_JULIAN_DAY;
        let nanos = days * 86_400_000_000_000 + (i128::from(high as i32) << 32 | i128::from(low));
        push(out, format_args!("{}Z", after_epoch(nanos)?))
    }

    pub(super) fn write_bytes(self, bytes: &[u8], out: &mut String) -> Decoding {
        match (self, bytes) {
            (Self::Text, _) => {
                push(out, str::from_utf8(bytes).map_err(|_| "a text column is not UTF-8")?)
            }
            (Self::Decimal { scale }, _) => {
                write_decimal(&BigInt::from_signed_bytes_be(bytes).to_string(), scale, out)
            }
            (Self::HalfFloat, &[low, high]) => {
                push(out, format_args!("{:?}", half_float(u16::from_le_bytes([low, high]))))
            }
            (Self::Uuid, _) => bytes.iter().enumerate().try_for_each(|(at, byte)| {
                let dash = if matches!(at, 4 | 6 | 8 | 10) { "-" } else { "" };
                push(out, format_args!("{dash}{byte:02x}"))
            }),
            _ => bytes.iter().try_for_each(|&byte| match byte {
                b' '..=b'~' if byte != b'\\' => push(out, char::from(byte)),
                _ => push(out, format_args!("\\x{byte:02X}")),
            }),
        }
    }
}

const OUT_OF_RANGE: &str = "a date lies outside the years -9999 to 9999";

fn after_epoch(nanos: i128) -> Result<DateTime, &'static str> {
    let seconds = i64::try_from(nanos / 1_000_000_000).map_err(|_| OUT_OF_RANGE)?;
    let elapsed = SignedDuration::new(seconds, (nanos % 1_000_000_000) as i32);
    date(1970, 1, 1).at(0, 0, 0, 0).checked_add(elapsed).map_err(|_| OUT_OF_RANGE)
}

fn write_decimal(unscaled: &str, scale: i32, out: &mut String) -> Decoding {
    let scale = usize::from(u8::try_from(scale).map_err(|_| "a decimal has an impossible scale")?);
    let (sign, digits) = unscaled.split_at(usize::from(unscaled.starts_with('-')));
    let digits = format!("{digits:0>width$}", width = scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    push(out, format_args!("{sign}{whole}{}{fraction}", if scale > 0 { "." } else { "" }))
}

fn half_float(bits: u16) -> f64 {
    let exponent = i32::from(bits >> 10 & 0x1F);
    let fraction = f64::from(bits & 0x3FF);
    let magnitude = match exponent {
        0 => fraction * 2f64.powi(-24),
        0x1F if fraction == 0.0 => f64::INFINITY,
        0x1F => f64::NAN,
        _ => (1024.0 + fraction) * 2f64.powi(exponent - 25),
    };
    if bits >> 15 == 1 { -magnitude } else { magnitude }
}

pub(super) fn push(out: &mut String, value: impl Display) -> Decoding {
    write!(out, "{value}").map_err(|error| error.to_string())
}
