//! Designed tables on any [`Store`](rowhouse_model::Store): the catalog, record reads and writes,
//! copies, periods and rekeying.
//!
//! Start at [`Catalog`].

mod apply;
mod catalog;
pub mod cluster;
mod descriptor;
mod error;
pub mod grants;
mod hbase_shell;
mod history;
mod import;
mod life;
mod lock;
mod maintenance;
mod misfits;
mod online;
mod parallel;
mod progress;
pub mod raw;
mod rekey;
mod resources;
pub mod scan;
pub mod seen;
pub mod sort;
mod transaction;
mod transfer;
mod write;

pub use apply::Preview;
pub use catalog::{Applied, Catalog, Consent, Physical, Plan, Table, TableExt};
pub use descriptor::{Role, RoleExt};
pub use error::{Error, Reason, Refusal, Result, SqlError, TableErrorExt};
pub use hbase_shell::hbase_shell;
pub use import::Imported;
pub use lock::WriteLock;
pub use maintenance::{Compacted, RegionSummary, TableSummary};
pub use misfits::Misfits;
pub use online::RawRows;
pub use progress::{Progress, Stage, Watch};
pub use rekey::RekeyOptions;
pub use resources::{Allowance, Demand, Resources};
pub use transaction::{Pending, Savepoint, Transaction};
pub use transfer::{Copied, CopyOptions};
pub use write::{
    CopiesVerified, CopyVerified, Counts, Duplicates, Intake, Intakes, Job, Origins, Policy, Share,
    Unfit, Writer, WriterExt,
};
