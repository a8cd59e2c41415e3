//! Rowhouse's data model, which is HBase's: cells, mutations, reads, filters and descriptors, and
//! the [`Store`] and [`Admin`] traits through which every layer above reaches a database.
//!
//! This crate does no I/O.

mod batch;
mod cell;
mod descriptor;
mod error;
mod escape;
pub mod filter;
mod grid;
mod into_bytes;
mod mutation;
mod name;
mod range;
mod read;
mod rights;
mod sample;
#[cfg(feature = "serde")]
mod serialize;
pub mod short;
pub mod splits;
mod store;

pub use batch::{Batch, Condition, Outcome, Test};
pub use bytes::Bytes;
pub use cell::{Cell, CellKind, MAX_ROW_BYTES, OwnedCell, Row, Timestamp, check_row};
pub use descriptor::family::FamilyDescriptorExt;
pub use descriptor::table::TableDescriptorExt;
pub use descriptor::{
    Attributes, BloomType, Compression, DESIGN_ATTRIBUTE, EXPIRED_BEFORE_ATTRIBUTE,
    FamilyDescriptor, FamilySettings, KeepDeleted, OWNER_ATTRIBUTE, SALT_ATTRIBUTE,
    TableDescriptor, TableSettings,
};
pub use error::{Error, ErrorExt, ErrorKind, Result};
pub use escape::{Escaped, unescape};
pub use filter::language::FilterLanguage;
pub use filter::pattern::PatternExt;
pub use filter::{Filter, FilterExt};
pub use grid::Grid;
pub use into_bytes::IntoBytes;
pub use mutation::{Change, Durability, Mutation, MutationExt, Op};
pub use name::{
    DEFAULT_NAMESPACE, NamePattern, SYSTEM_NAMESPACE, TableName, check_snapshot_name, split_column,
};
pub use range::{KeyRange, TimeRange};
pub use read::{Budget, Progress, ReadStats, RowSink, Scan, ScanExt, Selection, SelectionExt};
pub use rights::{GRANTS_ATTRIBUTE, Grant, GrantMode, Rights, Scope};
pub use sample::{SampledRow, SampledRows};
pub use store::admin::{Admin, Compaction, Namespace, Region, Servers, SnapshotInfo, TableInfo};
pub use store::backend::{
    Backend, LoadBackend, ScannerBackend, Sealed, TableVersion, Terms, Ticket,
};
pub use store::load::{Load, LoadCell, LoadStream, check_next_row};
pub use store::lock::{CommitPermit, Purpose, TableLock, TableLocks, Tracker, Written};
pub use store::rows::Rows;
pub use store::trigger::{Commit, Derived, Effects, Expiry, Side, Trigger};
pub use store::view::{Live, ReadView};
pub use store::{Guarantees, Scanner, Store};
