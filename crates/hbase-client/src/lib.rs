//! A synchronous client for Apache HBase, over its native RPC.
//!
//! A [`Cluster`] is a [`Store`](rowhouse_model::Store) and an [`Admin`](rowhouse_model::Admin). Share
//! one among all threads.
//!
//! ```no_run
//! use rowhouse_hbase_client::Cluster;
//! use rowhouse_hbase_client::model::{KeyRange, Mutation, Scan, Selection, Store};
//!
//! let cluster = Cluster::connect("hbase://zk1:2181,zk2:2181/hbase")?;
//! let users = "users".parse()?;
//! cluster.mutate(&users, Mutation::new("ann").put("d", "city", "Oslo").increment("d", "moves", 1))?;
//! for row in cluster.scan_all(&users, Scan::new(KeyRange::prefix(b"a"), Selection::all()))? {
//!     println!("{:?} lives in {:?}", row.key, row.value("d", "city"));
//! }
//! # Ok::<(), rowhouse_hbase_client::model::Error>(())
//! ```
//!
//! What it promises:
//! - The mutations of one row in a batch are atomic. Those of different rows are not.
//! - Calls are tried again while regions move, split or recover, for [`Options::patience`].
//! - Increments and appends carry nonces, by which a server knows a repeat. A conditional write, or a
//!   delete of the newest version, is never repeated: if its reply is lost, that is an error.
//! - A scan returns each row once and in order, whatever happens to its regions. It sees each
//!   region as that was when the scan got there.

mod address;
mod admin;
mod cluster;
mod fault;
mod kerberos;
mod multi;
mod options;
mod pipeline;
mod registry;
mod retry;
mod rpc;
mod scan;
mod session;
mod site;
pub mod tls;
mod write;
mod zookeeper;

pub use admin::regions::ClusterExt;
pub use cluster::Cluster;
pub use options::Options;
pub use pipeline::{Call, Pipeline, Rows};
pub use rowhouse_model as model;
pub use session::Fence;
pub use tls::{Connector as Tls, ConnectorExt};
