//! Field types, their values, and the text of both. This crate does no I/O.

mod array;
mod clock;
mod decimal;
mod error;
mod fine_time;
mod java;
mod serialize;
mod suggest;
mod time;
mod value;

pub use array::array_elements;
pub use clock::Clock;
pub use decimal::Decimal;
pub use error::{InputError, ValueError};
pub use fine_time::FineTime;
pub use java::{push_java, read_java};
pub use suggest::{clipped, did_you_mean, nearest};
pub use time::{
    Ambiguous, DAY_MS, FIRST_MS, HOUR_MS, LAST_MS, MINUTE_MS, Period, TimeFormat, Zone,
    format_duration, from_label, label, parse_duration,
};
pub use value::print::ValueExt;
pub use value::types::TypeExt;
pub use value::{
    Printed, Type, Value, bytea_digits, is_usual_missing, means_missing, parse_as, parse_digits,
    push_padded,
};
