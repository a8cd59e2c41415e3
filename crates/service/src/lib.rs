//! Every operation on a database, once. The library, the commands and each protocol end here.

mod database;
mod guard;
pub mod jobs;
mod nonces;

pub use database::Database;
pub use nonces::{Nonces, Recent};
