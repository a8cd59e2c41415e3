//! Rows and cells, with HBase's data model.
//!
//! An [`Engine`] is a database in a folder. [`Admin`] makes its tables, and [`Store`] reads and
//! writes them. A table is sorted by row key. A row has columns in families, and a column has
//! versions, newest first.
//!
//! # Versions and TTLs
//!
//! ```
//! use rowhouse::store::*;
//! use std::time::Duration;
//!
//! let store = Engine::in_memory(Options::default())?;
//! let family = FamilyDescriptor::new("d").with_versions(2).with_ttl(Duration::from_secs(3600));
//! let table = TableDescriptor::new("prices".parse()?).with_family(family);
//! store.create_table(&table, &[])?;
//!
//! for (minutes_ago, price) in [(30, "9"), (20, "10"), (10, "11")] {
//!     let then = store.now() - minutes_ago * 60_000;
//!     store.mutate(&table.name, Mutation::new("tea").put("d", "price", price).at(then))?;
//! }
//! let tea = store.get(&table.name, b"tea", &Selection::all().versions(9))?.unwrap();
//! assert_eq!(Vec::from_iter(tea.cells.iter().map(|cell| &cell.value)), ["11", "10"]);
//!
//! let offer = Mutation::new("rum").put("d", "price", "5").at(store.now() - 2000);
//! store.mutate(&table.name, offer.with_ttl_ms(1000))?;
//! assert_eq!(store.get(&table.name, b"rum", &Selection::all())?, None);
//! # Ok::<(), Error>(())
//! ```
//!
//! # Conditions and counters
//!
//! A [`Batch`] is atomic across rows and tables, and waits for the disk once.
//!
//! ```
//! # use rowhouse::store::*;
//! # let store = Engine::in_memory(Options::default())?;
//! # let seats: TableName = "seats".parse()?;
//! # store.create_table(&TableDescriptor::new(seats.clone()).with_family(FamilyDescriptor::new("d")), &[])?;
//! let book = |name: &str| {
//!     Batch::default()
//!         .check(&seats, Condition::absent("12A", "d", "guest"))
//!         .mutate(&seats, Mutation::new("12A").put("d", "guest", name))
//!         .mutate(&seats, Mutation::new("total").increment("d", "booked", 1))
//! };
//! assert!(store.write(&book("ann"))?.applied);
//! assert!(!store.write(&book("bob"))?.applied);
//!
//! let twice = book("cy").mutate(&seats, Mutation::new("total").increment("d", "booked", 1));
//! assert_eq!(store.write(&twice).unwrap_err().kind(), ErrorKind::Invalid);
//! # Ok::<(), Error>(())
//! ```
//!
//! # Bulk loads, scans and filters
//!
//! A [`Load`] takes sorted rows, and writes them straight to files.
//!
//! ```
//! # use rowhouse::store::*;
//! # let store = Engine::in_memory(Options::default())?;
//! # let numbers: TableName = "numbers".parse()?;
//! # store.create_table(&TableDescriptor::new(numbers.clone()).with_family(FamilyDescriptor::new("d")), &[])?;
//! let load = store.load()?;
//! let mut stream = load.stream(&numbers)?;
//! for n in 0..5000 {
//!     stream.row(format!("{n:04}").as_bytes())?;
//!     let value: &[u8] = if n % 2 == 0 { b"even" } else { b"odd" };
//!     stream.cell(&LoadCell::put(b"d", b"kind", store.now(), value))?;
//! }
//! stream.finish()?;
//! load.commit()?;
//!
//! let odd = Selection::all().filtered(Filter::parse(b"ValueFilter(=, 'binary:odd')")?);
//! let scan = Scan::new(KeyRange::new("1000", "4000"), odd).reversed(true);
//! let mut rows = store.rows(&numbers, scan)?;
//! assert_eq!(rows.next().unwrap()?.key, "3999");
//! assert_eq!(rows.count(), 1499);
//! # Ok::<(), Error>(())
//! ```
//!
//! # Backups
//!
//! ```
//! # use rowhouse::store::*;
//! # let folder = tempfile::tempdir()?;
//! # let [data, backup, restored] = ["data", "backup", "restored"].map(|name| folder.path().join(name));
//! let store = Engine::open(&data, Options::default())?;
//! store.create_namespace(&Namespace::new("shop")?)?;
//! store.back_up(&backup)?;
//!
//! Engine::restore(&backup, &restored, false)?;
//! let copy = Engine::open(&restored, Options::default().read_only())?;
//! assert!(copy.verify()?.damage.is_empty());
//! assert_eq!(copy.namespaces()?, store.namespaces()?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use rowhouse_engine::{Copied, Engine, Options, SyncMode, Verified};
#[cfg(feature = "cluster")]
pub use rowhouse_hbase_client::Cluster;
#[cfg(feature = "cluster")]
pub use rowhouse_hbase_client::Options as ClusterOptions;
#[cfg(feature = "cluster")]
pub use rowhouse_hbase_client::Tls;
pub use rowhouse_model::{
    Admin, Attributes, Batch, Budget, Bytes, Cell, CellKind, Change, Compaction, Condition,
    Durability, Error, ErrorKind, Escaped, FamilyDescriptor, Filter, Guarantees, IntoBytes,
    KeyRange, Load, LoadCell, LoadStream, Mutation, Namespace, Op, Outcome, OwnedCell, Progress,
    ReadStats, Region, Result, Row, RowSink, Rows, Scan, Scanner, Selection, SnapshotInfo, Store,
    TableDescriptor, TableInfo, TableName, Test, TimeRange, Timestamp, unescape,
};

/// The parts of a [`Filter`].
///
/// ```
/// use rowhouse::store::Filter;
/// use rowhouse::store::filter::{Comparator, CompareOp, Comparison};
///
/// let odd = Filter::Value(Comparison(CompareOp::Equal, Comparator::Binary("odd".into())));
/// assert_eq!(Filter::parse(b"ValueFilter(=, 'binary:odd')"), Ok(odd));
/// ```
pub mod filter {
    pub use rowhouse_model::filter::{
        BitOp, Column, Comparator, CompareOp, Comparison, PageStart, Pattern,
    };
}
