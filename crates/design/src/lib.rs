//! Rowhouse's designs, and all that follows from one without touching a store: typed values, the
//! bytes of keys and cells, split points, and the key ranges that answer a condition.
//!
//! Start at [`Design`]. This crate does no I/O.

mod cells;
mod design;
mod draft;
pub mod emit;
mod error;
mod field;
mod foreign;
mod key;
pub mod ranges;
mod record;
mod serialize;

pub use cells::{
    Column, ColumnLayout, DecodeError, Decoded, Decoder, KeyOrder, Presence, RecordError, RecordKey,
};
pub use design::{Change, Design, TablePer};
pub use draft::read::read_field;
pub use draft::write::quoted as toml_string;
pub use draft::{
    CopyDraft, Draft, ENCODING, FamilyDraft, FieldDraft, InputSettings, Split, WeightedQuery,
};
pub use error::DesignError;
pub use field::{Field, Layout, Stored};
pub use key::{Key, LastNumber, MAX_BUCKETS, Presplit, Salt, fields_in_key, quote_name};
pub use record::{Record, Unique};

/// A compiled key, piece by piece, for programs that describe or reproduce its bytes.
pub mod parts {
    pub use rowhouse_types::Clock;

    pub use crate::field::Source;
    pub use crate::foreign::{Foreign, OrderedValue};
    pub use crate::key::{
        Absence, Codec, Digest, End, Hashing, JavaHash, Numbering, Segment, Term,
    };
}
pub use design::DesignExt;
pub use design::changes::DesignChanges;
pub use design::client_key::DesignClients;
pub use design::expiry::DesignExpiry;
pub use design::stored::DesignStorage;
pub use error::DesignErrorExt;
pub use field::FieldExt;
pub use ranges::router::DesignRouting;
