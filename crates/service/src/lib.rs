//! Every operation on a database, once. The library, the commands and each protocol end here.
//!
//! A [`Database`] has the operations. With the feature `serving`, a `Service` adds what all the
//! clients of one server share: rights, limits, scanners, metrics and running jobs.

#[cfg(feature = "serving")]
mod admission;
mod database;
mod guard;
pub mod jobs;
#[cfg(feature = "serving")]
mod rights;
#[cfg(feature = "serving")]
mod serving;

#[cfg(feature = "serving")]
pub use admission::*;
pub use database::Database;
#[cfg(feature = "serving")]
pub use rights::{AccessControl, Grants, UserStore};
#[cfg(feature = "serving")]
pub use serving::*;
