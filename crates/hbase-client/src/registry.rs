//! Finds the two servers from which all else is learnt, and remembers them.

use parking_lot::Mutex;
use rowhouse_hbase_proto::proto::{Empty, Locations, OneServer, ServerName, TableState};
use rowhouse_hbase_proto::zookeeper::client::stored_message;
use rowhouse_model::TableName;

use crate::address::{Address, Endpoint};
use crate::fault::{Cause, Fault, Try};
use crate::rpc::{Pool, Service};
use crate::zookeeper;

#[derive(Clone, Copy)]
pub(crate) enum Office {
    Master,
    /// The region server that has `hbase:meta`.
    Meta,
}

pub(crate) struct Registry {
    address: Address,
    holders: [Mutex<Option<Endpoint>>; 2],
}

impl Registry {
    pub(crate) fn new(address: Address) -> Self {
        Self { address, holders: Default::default() }
    }

    /// Runs `call` on the holder of an office, and forgets who that is if it seems to have changed.
    pub(crate) fn with<T>(
        &self,
        pool: &Pool,
        office: Office,
        call: impl FnOnce(&Endpoint) -> Try<T>,
    ) -> Try<T> {
        call(&self.holder(pool, office)?).inspect_err(|fault| self.invalidate(office, fault))
    }

    pub(crate) fn invalidate(&self, office: Office, fault: &Fault) {
        if fault.cause.invalidates_location() {
            *self.holders[office as usize].lock() = None;
        }
    }

    /// HBase 1 keeps the states of tables in ZooKeeper.
    pub(crate) fn table_state(&self, pool: &Pool, table: &TableName) -> Try<Option<TableState>> {
        let Address::ZooKeeper { quorum, znode } = &self.address else {
            return Err(
                Cause::Final.because("this is HBase 1: give its ZooKeeper, as hbase://HOST:PORT")
            );
        };
        let data = zookeeper::read(quorum, &format!("{znode}/table/{table}"), pool)?;
        Ok(data.filter(|data| !data.is_empty()).and_then(|data| stored_message(&data)))
    }

    pub(crate) fn holder(&self, pool: &Pool, office: Office) -> Try<Endpoint> {
        let mut known = self.holders[office as usize].lock();
        if let Some(server) = &*known {
            return Ok(server.clone());
        }
        let name = match &self.address {
            Address::ZooKeeper { quorum, znode } => from_zookeeper(pool, quorum, znode, office)?,
            Address::Rpc(servers) => from_servers(pool, servers, office)?,
        };
        let server = name.as_ref().and_then(Endpoint::of).ok_or_else(|| {
            Cause::Elsewhere.because(match office {
                Office::Master => "the cluster has no active master",
                Office::Meta => "no server of the cluster has hbase:meta",
            })
        })?;
        Ok(known.insert(server).clone())
    }
}

fn from_zookeeper(
    pool: &Pool,
    quorum: &[Endpoint],
    znode: &str,
    office: Office,
) -> Try<Option<ServerName>> {
    let read = |name| zookeeper::read(quorum, &format!("{znode}/{name}"), pool);
    let data = read(match office {
        Office::Master => "master",
        Office::Meta => "meta-region-server",
    })?;
    if data.is_none() && read("hbaseid")?.is_none() {
        return Err(Cause::Final.because(format!(
            "ZooKeeper has no HBase cluster under the znode {znode}. End the address with the \
             cluster's zookeeper.znode.parent, such as /hbase or /hbase-unsecure"
        )));
    }
    Ok(data.and_then(|data| stored_message::<OneServer>(&data)).map(|node| node.server))
}

fn from_servers(pool: &Pool, servers: &[Endpoint], office: Office) -> Try<Option<ServerName>> {
    let timeout = pool.options.connect_timeout;
    let mut failures = Vec::new();
    for server in servers {
        let to = (server, Service::Registry);
        let answer = match office {
            Office::Master => pool
                .call(to, "GetActiveMaster", &Empty {}, timeout)
                .map(|master: OneServer| Some(master.server)),
            Office::Meta => {
                pool.call(to, "GetMetaRegionLocations", &Empty {}, timeout).map(|all: Locations| {
                    let mut locations = all.locations.into_iter();
                    locations.find(|at| at.region.replica == 0).map(|at| at.server)
                })
            }
        };
        match answer {
            Ok(name) => return Ok(name),
            Err(fault) => failures.push(fault),
        }
    }
    let is_final = failures.iter().all(|fault| fault.cause == Cause::Final);
    let messages: Vec<_> = failures.iter().map(|fault| fault.error.to_string()).collect();
    Err(if is_final { Cause::Final } else { Cause::Unreachable }.because(messages.join("; ")))
}
