//! What a column's physical values stand for, and their text.

use std::fmt::{Debug, Display, Write};

use jiff::civil::date;
use jiff::{SignedDuration, Span};
use num_bigint::BigInt;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::schema::types::Type;

use crate::Declared;
use crate::read::decoder_thread::Decoding;

#[derive(Clone, Copy)]
pub(super) enum Meaning {
    /// A column that has only nulls, and so no type.
    Unknown,
    Bool,
    Int,
    Unsigned32,
    Unsigned64,
    Float,
    HalfFloat,
    Text,
    Binary,
    Uuid,
    Interval,
    Decimal {
        scale: i32,
    },
    Date,
    Clock {
        unit_ns: i64,
    },
    Timestamp {
        unit_ns: i64,
        utc: bool,
    },
}

const SECOND_NS: i64 = 1_000_000_000;
const MILLISECOND_NS: i64 = 1_000_000;
const MICROSECOND_NS: i64 = 1_000;

impl Meaning {
    /// `leaf` is a primitive type.
    pub(super) fn of(leaf: &Type, int96_is_utc: bool) -> Self {
        use ConvertedType as C;
        let unit_ns = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => MILLISECOND_NS,
            TimeUnit::MICROS => MICROSECOND_NS,
            TimeUnit::NANOS => 1,
        };
        let info = leaf.get_basic_info();
        match (info.logical_type_ref(), info.converted_type(), leaf.get_physical_type()) {
            (Some(LogicalType::Unknown), ..) => Self::Unknown,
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
            (_, C::DECIMAL, _) => Self::Decimal { scale: leaf.get_scale() },
            (_, C::INTERVAL, _) => Self::Interval,
            (_, C::UINT_32, _) => Self::Unsigned32,
            (_, C::UINT_64, _) => Self::Unsigned64,
            (_, C::UTF8 | C::ENUM | C::JSON, _) => Self::Text,
            (.., Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY) => Self::Binary,
            (.., Physical::FLOAT | Physical::DOUBLE) => Self::Float,
            (.., Physical::INT96) => Self::Timestamp { unit_ns: 1, utc: int96_is_utc },
            (.., Physical::INT32 | Physical::INT64) => Self::Int,
            (.., Physical::BOOLEAN) => Self::Bool,
        }
    }

    pub(super) fn declared(self) -> Option<Declared> {
        match self {
            Self::Unknown => None,
            Self::Bool => Some(Declared::Bool),
            Self::Int | Self::Unsigned32 => Some(Declared::Int),
            Self::Unsigned64 => Some(Declared::Decimal(0)),
            Self::Float | Self::HalfFloat => Some(Declared::Float),
            Self::Text | Self::Uuid | Self::Interval | Self::Clock { .. } => Some(Declared::Text),
            Self::Binary => Some(Declared::Binary),
            Self::Decimal { scale } => u8::try_from(scale).ok().map(Declared::Decimal),
            Self::Date => Some(Declared::Date),
            Self::Timestamp { unit_ns, .. } => Some(Declared::DateTime(9 - unit_ns.ilog10() as u8)),
        }
    }

    pub(super) fn write_integer(self, value: i64, out: &mut String) -> Decoding {
        let nanos = |unit_ns| i128::from(value) * i128::from(unit_ns);
        match self {
            Self::Unsigned32 => push(out, value as u32),
            Self::Unsigned64 => push(out, value as u64),
            Self::Decimal { scale } => write_decimal(&value.to_string(), scale, out),
            Self::Date => {
                let days = Span::new().try_days(value);
                let day = days.and_then(|days| date(1970, 1, 1).checked_add(days));
                push(out, day.map_err(|_| OUT_OF_RANGE)?)
            }
            Self::Clock { unit_ns } => write_clock(nanos(unit_ns), out),
            Self::Timestamp { unit_ns, utc } => write_timestamp(nanos(unit_ns), utc, out),
            _ => push(out, value),
        }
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
                write_float(half_float(u16::from_le_bytes([low, high])), out)
            }
            // INT96: the nanoseconds of the day, then the Julian day.
            (Self::Timestamp { utc, .. }, _) => {
                const EPOCH_JULIAN_DAY: i128 = 2_440_588;
                let [low, high, day] = words(bytes)?;
                let days = i128::from(day as i32) - EPOCH_JULIAN_DAY;
                let of_day = i128::from(high as i32) << 32 | i128::from(low);
                write_timestamp(days * 86_400 * i128::from(SECOND_NS) + of_day, utc, out)
            }
            (Self::Interval, _) => write_interval(words(bytes)?, out),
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

/// The fewest digits that tell `value` from its neighbours of the same width, so that a FLOAT of
/// 19.99 is 19.99. NaN is missing.
pub(super) fn write_float(value: impl Into<f64> + Debug + Copy, out: &mut String) -> Decoding {
    if value.into().is_nan() { Ok(()) } else { push(out, format_args!("{value:?}")) }
}

const OUT_OF_RANGE: &str =
    "a date is infinite, or outside the years -9999 to 9999; export it as null or as a real date";

fn words(bytes: &[u8]) -> Result<[u32; 3], &'static str> {
    match bytes.as_chunks() {
        (&[a, b, c], []) => Ok([a, b, c].map(u32::from_le_bytes)),
        _ => Err("a value is not 12 bytes long; export the file again"),
    }
}

fn write_timestamp(nanos: i128, utc: bool, out: &mut String) -> Decoding {
    let elapsed = SignedDuration::try_from_nanos_i128(nanos).ok_or(OUT_OF_RANGE)?;
    let time = date(1970, 1, 1).at(0, 0, 0, 0).checked_add(elapsed).map_err(|_| OUT_OF_RANGE)?;
    push(out, format_args!("{time}{}", if utc { "Z" } else { "" }))
}

/// The hours do not wrap: a day may end at `24:00:00`.
fn write_clock(nanos: i128, out: &mut String) -> Decoding {
    let nanos = i64::try_from(nanos).ok().filter(|&nanos| nanos >= 0);
    let nanos = nanos.ok_or("a time of day is out of range; export the file again")?;
    let seconds = nanos / SECOND_NS;
    push(out, format_args!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60))?;
    push(out, format!(".{:09}", nanos % SECOND_NS).trim_end_matches('0').trim_end_matches('.'))
}

/// As in DuckDB's text: `1 year 2 months 3 days 04:05:06.789`.
fn write_interval([months, days, millis]: [u32; 3], out: &mut String) -> Decoding {
    let start = out.len();
    for (count, unit) in [(months / 12, "year"), (months % 12, "month"), (days, "day")] {
        if count > 0 {
            push(out, format_args!("{count} {unit}{} ", if count > 1 { "s" } else { "" }))?;
        }
    }
    if millis == 0 && out.len() > start {
        out.pop();
        return Ok(());
    }
    write_clock(i128::from(millis) * i128::from(MILLISECOND_NS), out)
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
