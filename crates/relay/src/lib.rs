//! Lets other processes use the folder that a server holds.
//!
//! The server listens on a Unix socket in the folder. A [`Relay`] sends it jobs, and is a `Store`
//! whose every call is made there. The protocol is private, and both ends must be the same version of Rowhouse.

mod client;
mod host;
mod job;
mod protocol;
mod socket;

pub use client::Relay;
pub use host::Host;
pub use socket::listen;
