//! A wide-column database whose row keys are declared designs.
//!
//! [`open`] gives a [`Database`] of typed records, each table under a [`Design`]:
//!
//! ```
//! use std::ops::ControlFlow;
//!
//! use rowhouse::{Design, Input, Statement, Target};
//!
//! let db = rowhouse::in_memory()?;
//! let design = Design::parse(r#"
//!     table = "visits"
//!     key = "bucket(8, user), user, desc(time)"
//!     fields = { user = "text", time = "datetime", page = "text" }
//! "#)?;
//! let csv = "user,time,page\nann,2024-05-01 09:00,/\nann,2024-05-01 09:02,/cart\n";
//! let input = Input::from_bytes("visits.csv", csv, Default::default());
//! let summary = db.load(Target::Design(&design), &input, &Default::default())?;
//! assert_eq!(summary.counts.added, 2);
//!
//! let latest = "SELECT page FROM visits WHERE user = 'ann' ORDER BY time DESC LIMIT 1";
//! let mut pages = Vec::new();
//! db.query(&Statement::parse(latest)?)?.run(|row| {
//!     pages.push(row[0].clone().into_owned());
//!     ControlFlow::Continue(())
//! })?;
//! assert_eq!(pages, ["/cart".into()]);
//! # Ok::<(), rowhouse::Error>(())
//! ```
//!
//! Beneath the records are HBase's rows, families, versions and TTLs. The module [`store`] has them.

use std::path::Path;
use std::sync::Arc;

pub use rowhouse_advisor as advisor;
pub use rowhouse_input::Input;
pub use rowhouse_keys::{Decimal, Design, DesignError, Field, Type, Unique, Value, Zone};
pub use rowhouse_records::query::{Explanation, Query, QueryError, QueryStats};
pub use rowhouse_records::sql::{SqlError, Statement};
pub use rowhouse_records::{
    Applied, Copied, CopiesVerified, CopyOptions, CopyVerified, Counts, Database, Duplicates,
    Error, LoadOptions, LoadSummary, Progress, RekeyOptions, Resources, Result, Stage, Table,
    Target, Writer, emit,
};

/// How input files are read.
pub mod input {
    pub use rowhouse_input::spelling::{DateOrder, DecimalMark};
    pub use rowhouse_input::{Error, Options, Quotes, decode_text};
}

/// Raw cells: the [`Store`](store::Store) and [`Admin`](store::Admin) traits, and the engine that
/// implements them in a folder.
///
/// ```
/// use rowhouse::store::{FamilyDescriptor, Mutation, Selection, TableDescriptor};
///
/// let db = rowhouse::in_memory()?;
/// let family = FamilyDescriptor::new("d").with("VERSIONS", 3);
/// let users = TableDescriptor::new("users".parse()?).with_family(family);
/// db.store().create_table(&users, &[])?;
/// db.store().mutate(&users.name, Mutation::new("ann").put("d", "city", "Oslo"))?;
///
/// let ann = db.store().get(&users.name, b"ann", &Selection::all())?;
/// assert_eq!(ann.unwrap().value("d", "city"), Some(&b"Oslo"[..]));
/// # Ok::<(), rowhouse::Error>(())
/// ```
pub mod store {
    #[cfg(feature = "cluster")]
    pub use rowhouse_client::{Cluster, Options as ClusterOptions};
    pub use rowhouse_engine::{Copied, Engine, Options, SyncMode, Verified};
    pub use rowhouse_model::*;
}

/// Opens the database in a folder, and makes both if they are not there. The folder is locked until
/// the last clone of the database is dropped.
///
/// For other settings, open a [`store::Engine`] and give it to [`Database::new`].
pub fn open(folder: impl AsRef<Path>) -> Result<Database> {
    let engine = store::Engine::open(&folder, store::Options::default())?;
    let mut resources = Resources::default();
    resources.spill_folder = folder.as_ref().to_owned();
    Ok(Database::new(Arc::new(engine)).with_resources(resources))
}

/// Connects to an Apache HBase cluster at `hbase://HOST:PORT[,HOST:PORT][/ZNODE]`.
///
/// For other settings, connect a [`store::Cluster`] and give it to [`Database::new`].
#[cfg(feature = "cluster")]
pub fn connect(address: &str) -> Result<Database> {
    let mut options = store::ClusterOptions::default();
    options.keeps_designs = true;
    Ok(Database::new(Arc::new(store::Cluster::connect_with(address, options)?)))
}

/// Makes a database of which nothing is kept.
pub fn in_memory() -> Result<Database> {
    Ok(Database::new(Arc::new(store::Engine::in_memory(store::Options::default())?)))
}
