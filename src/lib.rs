//! A wide-column database to embed: versions, TTLs and ordered scans, in a folder.
//!
//! ```
//! use rowhouse::store::{Admin, Engine, FamilyDescriptor, KeyRange, Mutation, Options};
//! use rowhouse::store::{Scan, Selection, Store, TableDescriptor};
//!
//! # let folder = tempfile::tempdir()?;
//! let store = Engine::open(&folder, Options::default())?;
//! let users = TableDescriptor::new("users".parse()?).with_family(FamilyDescriptor::new("d"));
//! store.create_table(&users, &[])?;
//! store.mutate(&users.name, Mutation::new("ann").put("d", "city", "Oslo"))?;
//!
//! let mut rows = store.rows(&users.name, Scan::new(KeyRange::prefix(b"a"), Selection::all()))?;
//! assert_eq!(rows.next().unwrap()?.value("d", "city"), Some(&b"Oslo"[..]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | Feature | Adds |
//! |---|---|
//! | None | The module [`store`]: rows and cells, as in HBase |
//! | `records` | `Database`, from `open`: typed records under declared row keys, SQL, and loading from text files |
//! | `parquet`, `xlsx` | Loading those formats |
//! | `cluster` | The same on Apache HBase: `store::Cluster`, and with `records`, `connect` |
//! | `cli` (default) | The `rowhouse` command. Turn it off with `default-features = false` |
//!
//! What these pages show is kept compatible. The `rowhouse-*` crates behind them, with their
//! extension traits, and implementations of serde's traits may change in any release. [`store::Bytes`]
//! stays that of `bytes` 1.

#[cfg(feature = "records")]
mod records;
pub mod store;

#[cfg(feature = "records")]
pub use records::*;

#[cfg(all(doctest, feature = "records", feature = "cluster"))]
#[doc = include_str!("../docs/library.md")]
struct Manual;
