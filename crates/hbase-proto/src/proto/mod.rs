//! The protobuf messages, with the fields that are used here.
//!
//! HBase's are proto2, where presence matters. An `Option` is optional, a `Vec` is repeated, and
//! anything else is required and always sent. Enumerations are `i32`. Messages of one shape share
//! a struct, since names are not on the wire.
#![allow(missing_docs, reason = "a field means what HBase's protocol says")]

/// Declares messages as `Name { tag field: Type, … }`.
macro_rules! messages {
    ($($(#[$doc:meta])* $name:ident { $($fields:tt)* })*) => {
        $(message! { [$(#[$doc])* $name] [] $($fields)* })*
    };
}

/// Turns the first of the remaining fields into prost's form, and goes on with the rest.
macro_rules! message {
    ([$(#[$doc:meta])* $name:ident] [$($done:tt)*]) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, prost::Message)]
        pub struct $name { $($done)* }
    };
    ($head:tt $done:tt $tag:tt $field:ident: Option<$of:ident>, $($rest:tt)*) => {
        message! { @type $of, $head $done [$tag optional $field Option<$of>] $($rest)* }
    };
    ($head:tt $done:tt $tag:tt $field:ident: Vec<$of:ident>, $($rest:tt)*) => {
        message! { @type $of, $head $done [$tag repeated $field Vec<$of>] $($rest)* }
    };
    ($head:tt $done:tt $tag:tt $field:ident: $of:ident, $($rest:tt)*) => {
        message! { @type $of, $head $done [$tag required $field $of] $($rest)* }
    };
    (@type Bytes, $($rest:tt)*) => { message! { @field [bytes = "bytes"] $($rest)* } };
    (@type String, $($rest:tt)*) => { message! { @field [string] $($rest)* } };
    (@type bool, $($rest:tt)*) => { message! { @field [bool] $($rest)* } };
    (@type f32, $($rest:tt)*) => { message! { @field [float] $($rest)* } };
    (@type f64, $($rest:tt)*) => { message! { @field [double] $($rest)* } };
    (@type i32, $($rest:tt)*) => { message! { @field [int32] $($rest)* } };
    (@type i64, $($rest:tt)*) => { message! { @field [int64] $($rest)* } };
    (@type u32, $($rest:tt)*) => { message! { @field [uint32] $($rest)* } };
    (@type u64, $($rest:tt)*) => { message! { @field [uint64] $($rest)* } };
    (@type $other:ident, $($rest:tt)*) => { message! { @field [message] $($rest)* } };
    (@field [$($kind:tt)*] $head:tt [$($done:tt)*] [$tag:tt $label:ident $field:ident $($type:tt)*] $($rest:tt)*) => {
        message! { $head [$($done)* #[prost($($kind)*, $label, tag = $tag)] pub $field: $($type)*,] $($rest)* }
    };
}

mod admin;
mod cluster;
mod common;
mod data;
mod files;
pub mod filter;
pub mod rest;
mod rights;

pub use admin::*;
pub use cluster::*;
pub use common::*;
pub use data::*;
pub use files::*;
pub use rights::*;
