//! Connections to servers.

mod connection;
mod pool;
mod socket;

pub(crate) use connection::{LARGEST_REPLY, Pending, Reply, lost, read_reply};
pub(crate) use pool::Pool;
pub(crate) use socket::dial;

/// A connection carries one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Service {
    Client,
    Master,
    RegionAdmin,
    Registry,
}

impl Service {
    fn name(self) -> &'static str {
        match self {
            Self::Client => "ClientService",
            Self::Master => "MasterService",
            Self::RegionAdmin => "AdminService",
            Self::Registry => "ClientMetaService",
        }
    }
}
