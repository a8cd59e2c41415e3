//! Table and family descriptors.
//!
//! As in HBase, a descriptor is a map of attributes, and those that no one here understands are
//! kept. `settings()` reads the ones that a store acts on.

mod attributes;
mod family;
mod split_rule;
mod table;

pub use attributes::Attributes;
pub use family::{BloomType, Compression, FamilyDescriptor, FamilySettings, KeepDeleted};
pub use table::{TableDescriptor, TableSettings};
