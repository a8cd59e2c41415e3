//! Rowhouse's storage engine: a [`Store`](rowhouse_model::Store) in one folder.
//!
//! Each family of each table is a log-structured merge tree that knows about rows. Regions are only
//! key ranges over the trees, and all trees share one log.
//!
//! ```
//! use rowhouse_engine::{Engine, Options};
//! use rowhouse_model::{Admin, FamilyDescriptor, Mutation, Selection, Store, TableDescriptor};
//!
//! let engine = Engine::in_memory(Options::default())?;
//! let users = TableDescriptor::new("users".parse()?).with_family(FamilyDescriptor::new("d"));
//! engine.create_table(&users, &[])?;
//! engine.mutate(&users.name, Mutation::new("alice").put("d", "city", "Oslo"))?;
//!
//! let alice = engine.get(&users.name, b"alice", &Selection::all())?.unwrap();
//! assert_eq!(alice.value("d", "city"), Some(&b"Oslo"[..]));
//! # Ok::<(), rowhouse_model::Error>(())
//! ```

mod activity;
mod codec;
mod compaction;
mod counter;
mod db;
mod engine;
mod entry;
pub mod env;
mod faults;
mod hash;
mod manifest;
mod measure;
mod memtable;
mod options;
mod read;
mod sstable;
mod wal;
mod write;

pub use db::scheduler::Maintenance;
pub use engine::backup::{BackupExt, Copied};
pub use engine::salvage::SalvageExt;
pub use engine::status::{Counters, EngineExt, TableOutline};
pub use engine::verify::Verified;
pub use engine::{Engine, OpenExt};
pub use env::ManualClock;
pub use options::{Options, OptionsExt, SyncMode};
