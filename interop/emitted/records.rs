//! Random records, and the tagged words in which the drivers read and print values.

use fastrand::Rng;
use rowhouse::{Decimal, Field, FineTime, Type, Value};
use rowhouse_design::FieldExt;

const DAY_MS: i64 = 86_400_000;

/// Times lie in 1990 to 2022, on which every version of the time zone database agrees.
const DAYS: std::ops::Range<i64> = 7305..19_000;

/// 2018-11-04T04:00:00Z, two hours before New York's clocks went back.
const CLOCK_CHANGE_MS: i64 = 1_541_304_000_000;

pub(crate) fn random_value(field: &Field, random: &mut Rng) -> Value<'static> {
    let signed = |random: &mut Rng, bits: u32| random.i64(..) >> random.u32(64 - bits..64);
    match field.ty() {
        _ if field.is_optional() && random.u8(..4) == 0 => Value::Missing,
        Type::Text => {
            let pieces = ["a", "Z", "7", " ", "\0", "\u{1}", "é", "東", "😀", "\\", "'", "-"];
            (0..random.usize(1..7))
                .map(|_| pieces[random.usize(..pieces.len())])
                .collect::<String>()
                .into()
        }
        Type::Bytes => {
            let byte = |random: &mut Rng| [0, 1, 0xFF, b'\\', random.u8(..)][random.usize(..5)];
            Value::Bytes((0..random.usize(1..6)).map(|_| byte(random)).collect())
        }
        Type::Int => Value::Int(signed(random, 64)),
        Type::Int32 => Value::Int(signed(random, 32)),
        Type::Int16 => Value::Int(signed(random, 16)),
        Type::Float => {
            let any = Some(f64::from_bits(random.u64(..))).filter(|x| !x.is_nan()).unwrap_or(0.0);
            let round = signed(random, 20) as f64 * 10_f64.powi(random.i32(-9..18));
            Value::Float([any, round, round, f64::NEG_INFINITY][random.usize(..4)] + 0.0)
        }
        Type::Decimal(scale) => {
            Value::Decimal(Decimal::new(random.i128(..) >> random.u32(2..128), scale).unwrap())
        }
        Type::Bool => Value::Bool(random.bool()),
        Type::Date => Value::Date(random.i64(DAYS) as i32),
        Type::DateTime => {
            let anywhen = random.i64(DAYS) * DAY_MS + random.i64(0..DAY_MS);
            let ms =
                if random.bool() { anywhen } else { CLOCK_CHANGE_MS + random.i64(0..DAY_MS / 6) };
            Value::DateTime(if field.name() == "fmt" || random.bool() {
                ms - ms % 1000
            } else {
                ms
            })
        }
        Type::FineDateTime(digits) => {
            let end = if digits == 6 {
                "9999-12-31 23:59:59.999999"
            } else {
                "0001-01-01 00:00:00.000000001"
            };
            if field.name() != "nt" && random.u8(..8) == 0 {
                return field.parse(end).unwrap().into_owned();
            }
            let second = (random.i64(DAYS) * DAY_MS + random.i64(0..DAY_MS)) / 1000;
            let step = 10_i128.pow([9, 6, 9 - u32::from(digits)][random.usize(..3)]);
            let nanos = i128::from(second) * 1_000_000_000 + random.i128(0..1_000_000_000);
            Value::FineDateTime(FineTime::new(nanos - nanos % step, digits).unwrap())
        }
        Type::Digits(width) => {
            let zeros = random.u8(..width);
            (0..width)
                .map(|at| if at < zeros { '0' } else { random.digit(10) })
                .collect::<String>()
                .into()
        }
        other => panic!("no values for {other}"),
    }
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(crate) fn word(value: &Value<'_>) -> String {
    match value {
        Value::Text(text) => format!("s{}", hex(text.as_bytes())),
        Value::Bytes(bytes) => format!("x{}", hex(bytes)),
        Value::Int(number) => format!("i{number}"),
        Value::Float(number) => format!("f{}", number.to_bits() as i64),
        Value::Decimal(number) => format!("m{number}"),
        Value::Bool(flag) => format!("y{flag}"),
        Value::Date(days) => format!("d{days}"),
        Value::DateTime(ms) => format!("t{}", i128::from(*ms) * 1_000_000),
        Value::FineDateTime(time) => format!("t{}", time.nanos()),
        _ => "-".to_owned(),
    }
}

/// The SQL that holds `field` to `value`.
pub(crate) fn equality(field: &Field, value: &Value<'_>) -> String {
    let name = field.name().replace('"', "\"\"");
    match value {
        Value::Missing => format!("\"{name}\" IS NULL"),
        Value::Bytes(bytes) => format!("\"{name}\" = X'{}'", hex(bytes)),
        Value::Float(number) if number.is_infinite() => format!("\"{name}\" = -9e999"),
        Value::Int(_) | Value::Float(_) | Value::Decimal(_) | Value::Bool(_) => {
            format!("\"{name}\" = {}", field.display(value))
        }
        _ => format!("\"{name}\" = '{}'", field.display(value).to_string().replace('\'', "''")),
    }
}
