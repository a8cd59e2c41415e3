//! Serves an [`Engine`] to HBase's clients: as the ZooKeeper in which they find it, as their master
//! and as their one region server.
//!
//! Each connection has a thread, which answers short calls in place: on few cores a hand-off costs
//! more than a cached get does. Calls that may take long go to a pool.

mod admin;
mod data;
mod layout;
mod net;
mod node;
mod recent;
mod rpc;
mod system;
mod zookeeper;

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use net::Listener;
use node::Node;
use rowhouse_engine::Engine;

/// Where a server listens. A port of 0 is any free one, and `None` turns that protocol off.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The address to listen on. By default, loopback.
    pub bind: IpAddr,
    /// By default 2181.
    pub zookeeper_port: Option<u16>,
    /// By default 16020.
    pub rpc_port: Option<u16>,
    /// The host that clients are told to call. By default, the address listened on.
    pub advertised_host: Option<String>,
    /// The port that they are told to call. By default, the one listened on.
    pub advertised_port: Option<u16>,
    /// The engine's folder, if other commands are to reach it through the server.
    pub folder: Option<PathBuf>,
}

impl Default for Config {
    fn default() -> Self {
        let bind = Ipv4Addr::LOCALHOST.into();
        Self {
            bind,
            zookeeper_port: Some(2181),
            rpc_port: Some(16020),
            advertised_host: None,
            advertised_port: None,
            folder: None,
        }
    }
}

/// A running server. Dropping it lets the calls in progress end, and closes every connection.
pub struct Server {
    zookeeper: Option<(SocketAddr, Listener)>,
    rpc: Option<(SocketAddr, Listener)>,
    relay: Option<(PathBuf, Listener)>,
    node: Arc<Node>,
}

impl Server {
    /// Listens, and returns once clients can connect.
    pub fn start(engine: Arc<Engine>, config: &Config) -> io::Result<Self> {
        let invalid = |message| Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        if config.zookeeper_port.is_some() && config.rpc_port.is_none() {
            return invalid(
                "ZooKeeper only points clients to the RPC port: turn both off, or neither",
            );
        }
        let host = match &config.advertised_host {
            Some(host) => host.to_lowercase(),
            None if config.bind.is_unspecified() => {
                return invalid(
                    "clients cannot call the address of all interfaces: give the host to advertise",
                );
            }
            None => config.bind.to_string(),
        };
        let bind = |what, port: Option<u16>| {
            port.map(|port| net::bind(what, (config.bind, port).into())).transpose()
        };
        let (zookeeper, rpc) =
            (bind("ZooKeeper", config.zookeeper_port)?, bind("RPC", config.rpc_port)?);
        let port = config.advertised_port.or(rpc.as_ref().map(|(address, _)| address.port()));
        let node = Node::start(engine, host, port.unwrap_or(0))?;
        let listen = |name, bound: Option<(SocketAddr, _)>, serve: fn(&Arc<Node>, _) -> _| {
            let node = node.clone();
            let start = |(address, socket)| {
                Ok((address, Listener::start(name, socket, move |stream| serve(&node, stream))?))
            };
            bound.map(start).transpose() as io::Result<_>
        };
        Ok(Self {
            relay: config.folder.as_deref().map(|folder| relay(&node, folder)).transpose()?,
            zookeeper: listen("zookeeper", zookeeper, zookeeper::serve)?,
            rpc: listen("rpc", rpc, rpc::serve)?,
            node,
        })
    }

    /// Where it answers as ZooKeeper.
    pub fn zookeeper_address(&self) -> Option<SocketAddr> {
        self.zookeeper.as_ref().map(|(address, _)| *address)
    }

    /// Where it takes HBase's RPC.
    pub fn rpc_address(&self) -> Option<SocketAddr> {
        self.rpc.as_ref().map(|(address, _)| *address)
    }
}

fn relay(node: &Node, folder: &Path) -> io::Result<(PathBuf, Listener)> {
    let (socket, path) = rowhouse_relay::listen(folder).map_err(|error| {
        io::Error::new(
            error.kind(),
            format!("cannot make a socket in {}: {error}", folder.display()),
        )
    })?;
    let host = rowhouse_relay::Host::new(node.engine.clone());
    Ok((path, Listener::start("folder", socket, move |stream| host.serve(&stream))?))
}

impl Drop for Server {
    fn drop(&mut self) {
        (self.zookeeper, self.rpc) = (None, None);
        if let Some((path, _listener)) = self.relay.take() {
            // One that is left behind refuses connections, which does no harm.
            drop(std::fs::remove_file(path));
        }
        self.node.stop();
    }
}
