//! HBase's native RPC and the part of ZooKeeper that its clients use: messages, framing, and what
//! the messages mean in [`rowhouse_model`]. This crate opens no socket.

pub mod cells;
pub mod compression;
pub mod convert;
pub mod exception;
pub mod frame;
mod parts;
pub mod proto;
pub mod region;
pub mod rpc;
pub mod zookeeper;

pub use exception::{Exception, Result};
pub use parts::{count_parts, part_at};
pub use prost::Message;
