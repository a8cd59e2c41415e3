//! Rowhouse's data model, which is HBase's: cells, mutations, reads, filters and descriptors, and
//! the [`Store`] and [`Admin`] traits through which every layer above reaches a database.
//!
//! This crate does no I/O.

mod admin;
mod backend;
mod batch;
mod cell;
mod descriptor;
mod error;
mod escape;
pub mod filter;
mod into_bytes;
mod load;
mod lock;
mod mutation;
mod name;
mod range;
mod read;
mod rows;
mod sample;
#[cfg(feature = "serde")]
mod serialize;
pub mod short;
pub mod splits;
mod store;
mod view;

pub use admin::{Admin, Compaction, Namespace, Region, Servers, SnapshotInfo, TableInfo};
pub use backend::{Backend, LoadBackend, ScannerBackend, Sealed, TableVersion, Terms, Ticket};
pub use batch::{Batch, Condition, Outcome, Test};
pub use bytes::Bytes;
pub use cell::{Cell, CellKind, MAX_ROW_BYTES, OwnedCell, Row, Timestamp, check_row};
pub use descriptor::{
    Attributes, BloomType, Compression, DESIGN_ATTRIBUTE, EXPIRED_BEFORE_ATTRIBUTE,
    FamilyDescriptor, FamilySettings, KeepDeleted, OWNER_ATTRIBUTE, TableDescriptor, TableSettings,
};
pub use error::{Error, ErrorKind, Result};
pub use escape::{Escaped, unescape};
pub use filter::Filter;
pub use into_bytes::IntoBytes;
pub use load::{Load, LoadCell, LoadStream, check_next_row};
pub use lock::{CommitPermit, TableLock, TableLocks};
pub use mutation::{Change, Durability, Mutation, Op};
pub use name::{
    DEFAULT_NAMESPACE, NamePattern, SYSTEM_NAMESPACE, TableName, check_snapshot_name, split_column,
};
pub use range::{KeyRange, TimeRange};
pub use read::{Budget, Progress, ReadStats, RowSink, Scan, Selection};
pub use rows::Rows;
pub use sample::{SampledRow, SampledRows};
pub use store::{Guarantees, Scanner, Store};
pub use view::{Live, ReadView};
