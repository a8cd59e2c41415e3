//! Lets other processes use the folder that a server holds.
//!
//! The server listens on a Unix socket in the folder. A [`Relay`] sends it jobs. For the shell's
//! commands and `copy`, which deal in cells, it is also a `Store`.
//! The protocol is private, and both ends must be the same version of Rowhouse.

mod admin;
mod client;
mod host;
mod job;
mod protocol;
mod socket;

pub use client::Relay;
pub(crate) use host::serve;
pub(crate) use socket::listen;
