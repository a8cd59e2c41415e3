//! The crate as a server uses it.

mod answers;
mod binary;
mod bounds;
mod fixture;
mod statements;
