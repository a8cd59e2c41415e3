//! Rowhouse's designs, and all that follows from one without touching a store: typed values, the
//! bytes of keys and cells, split points, and the key ranges that answer a condition.
//!
//! Start at [`Design`]. This crate does no I/O.

mod cells;
mod design;
mod key;
pub mod ranges;
mod serialize;
mod suggest;
mod time;
mod value;

pub use cells::{
    Column, DecodeError, Decoded, Decoder, KeyOrder, Presence, RecordError, RecordKey,
};
pub use design::{
    Change, CopyDraft, Design, DesignError, Draft, ENCODING, FamilyDraft, Field, FieldDraft,
    InputSettings, Layout, Split, Stored, TablePer, WeightedQuery, is_usual_missing, means_missing,
    toml_string,
};
pub use key::{Key, MAX_BUCKETS, Presplit, fields_in_key, quote_name};
pub use suggest::{did_you_mean, nearest};
pub use time::{Ambiguous, DAY_MS, Period, TimeFormat, Zone, format_duration, parse_duration};
pub use value::{Decimal, Printed, Record, Type, Unique, Value, ValueError};

/// A compiled key, piece by piece, for programs that describe or reproduce its bytes.
pub mod parts {
    pub use crate::key::{
        Absence, Codec, End, JavaHash, Md5Form, Numbering, Segment, Source, Term,
    };
    pub use crate::time::Clock;
}
