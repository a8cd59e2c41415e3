//! Table and family descriptors.
//!
//! As in HBase, a descriptor is a map of attributes, and those that no one here understands are
//! kept. `settings()` reads the ones that a store acts on.

mod attributes;
pub(crate) mod family;
mod split_rule;
pub(crate) mod table;

pub use attributes::Attributes;
pub use family::{
    BloomType, Compression, EXPIRED_BEFORE_ATTRIBUTE, FamilyDescriptor, FamilySettings, KeepDeleted,
};
pub use table::{
    DESIGN_ATTRIBUTE, OWNER_ATTRIBUTE, SALT_ATTRIBUTE, TableDescriptor, TableSettings,
};
