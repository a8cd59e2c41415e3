//! How bytes and times are shown.

use bigdecimal::num_bigint::BigInt;
use jiff::tz::TimeZone;
use rowhouse_model::{Escaped, Timestamp};
use rowhouse_types::{did_you_mean, nearest};

use crate::error::{Result, Stop};
use crate::value::Value;

/// One of the methods of Java's `Bytes`, by its name. It gives `None` for bytes of another length.
#[derive(Clone, Copy)]
pub(crate) struct Formatter(&'static str, fn(&[u8]) -> Option<String>);

/// As in Java, a number is read from the first bytes of a longer value.
const FORMATTERS: [Formatter; 10] = [
    Formatter("toStringBinary", |bytes| Some(Escaped(bytes).to_string())),
    Formatter("toString", |bytes| Some(String::from_utf8_lossy(bytes).into_owned())),
    Formatter("toHex", |bytes| Some(hex::encode(bytes))),
    Formatter("toShort", |bytes| Some(i16::from_be_bytes(*bytes.first_chunk()?).to_string())),
    Formatter("toInt", |bytes| Some(i32::from_be_bytes(*bytes.first_chunk()?).to_string())),
    Formatter("toLong", |bytes| Some(i64::from_be_bytes(*bytes.first_chunk()?).to_string())),
    Formatter("toFloat", |bytes| {
        Some(Value::Float(f32::from_be_bytes(*bytes.first_chunk()?).into()).to_string())
    }),
    Formatter("toDouble", |bytes| {
        Some(Value::Float(f64::from_be_bytes(*bytes.first_chunk()?)).to_string())
    }),
    Formatter("toBoolean", |bytes| (bytes.len() == 1).then(|| (bytes != [0]).to_string())),
    Formatter("toBigDecimal", big_decimal),
];

impl Default for Formatter {
    fn default() -> Self {
        FORMATTERS[0]
    }
}

impl Formatter {
    /// `toLong`, or `c(org.apache.hadoop.hbase.util.Bytes).toLong`.
    pub(crate) fn named(name: &str) -> Result<Self> {
        let method = match name.strip_prefix("c(").and_then(|rest| rest.split_once(").")) {
            Some((class, method)) => check_class(class).map(|()| method)?,
            None => name,
        };
        FORMATTERS.into_iter().find(|formatter| formatter.0 == method).ok_or_else(|| {
            let help = did_you_mean(method, FORMATTERS.map(|formatter| formatter.0), "formatters");
            Stop::usage(format!("there is no formatter {method}: {help}"))
        })
    }

    /// Takes a formatter off the end of `family:qualifier:formatter`. Any other colon belongs to
    /// the qualifier.
    pub(crate) fn split_off(column: &[u8]) -> Result<(&[u8], Option<Self>)> {
        let last_colon = (0..column.len()).filter(|&at| column[at] == b':').skip(1).last();
        let Some(at) = last_colon else { return Ok((column, None)) };
        let name = String::from_utf8_lossy(&column[at + 1..]);
        let known = FORMATTERS.map(|it| it.0);
        // A formatter's name or a slip of it, which is then reported.
        let is_near = name.len() > 4
            && name.starts_with("to")
            && nearest(&name, known).is_some_and(|near| near.len().abs_diff(name.len()) < 2);
        match is_near || name.starts_with("c(") {
            true => Ok((&column[..at], Some(Self::named(&name)?))),
            false => Ok((column, None)),
        }
    }

    pub(crate) fn value(self, bytes: &[u8]) -> Result<String, String> {
        self.1(bytes)
            .ok_or_else(|| format!("{} cannot read a value of {} bytes", self.0, bytes.len()))
    }

    /// For a key or a column's name, which is shown plainly if it cannot be read.
    pub(crate) fn name(self, bytes: &[u8]) -> String {
        self.1(bytes).unwrap_or_else(|| Escaped(bytes).to_string())
    }
}

pub(crate) fn check_class(class: &str) -> Result<()> {
    match class {
        "Bytes" | "org.apache.hadoop.hbase.util.Bytes" => Ok(()),
        _ => Err(Stop::ruby(format_args!("Formatting with the Java class {class}"))),
    }
}

/// As Java's `BigDecimal.toString`.
fn big_decimal(bytes: &[u8]) -> Option<String> {
    let (scale, digits) = bytes.split_first_chunk().filter(|(_, digits)| !digits.is_empty())?;
    let scale = i64::from(i32::from_be_bytes(*scale));
    let text = BigInt::from_signed_bytes_be(digits).to_string();
    let (sign, digits) = text.split_at(usize::from(text.starts_with('-')));
    let power = digits.len() as i64 - 1 - scale;
    let is_plain = scale >= 0 && power >= -6;
    let digits =
        if is_plain { "0".repeat((-power).max(0) as usize) + digits } else { digits.into() };
    let suffix = if is_plain { String::new() } else { format!("E{power:+}") };
    let (whole, fraction) = digits.split_at(if is_plain { power.max(0) as usize + 1 } else { 1 });
    Some(format!("{sign}{whole}{}{fraction}{suffix}", if fraction.is_empty() { "" } else { "." }))
}

/// As Java's `LocalDateTime.toString`, which leaves out the parts at the end that are zero. A
/// timestamp beyond the calendar stays a number.
pub(crate) fn local_time(timestamp: Timestamp, zone: &TimeZone) -> String {
    let Ok(time) = jiff::Timestamp::from_millisecond(timestamp) else {
        return timestamp.to_string();
    };
    let time = zone.to_datetime(time);
    let format = match (time.second(), time.millisecond()) {
        (0, 0) => "%Y-%m-%dT%H:%M",
        (_, 0) => "%Y-%m-%dT%H:%M:%S",
        _ => "%Y-%m-%dT%H:%M:%S%.3f",
    };
    time.strftime(format).to_string()
}
