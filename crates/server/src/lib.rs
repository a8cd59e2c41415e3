//! Serves an [`Engine`] to HBase's clients: as the ZooKeeper in which they find it, as their master
//! and as their one region server, and as its Thrift and REST gateways.
//!
//! A connection's thread answers short calls in place: on few cores a hand-off costs more than a
//! cached get does. Calls that may take long go to a pool.

mod admin;
mod config;
mod data;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod gateways;
mod layout;
mod net;
mod node;
mod rpc;
mod sweeper;
mod system;
mod zookeeper;

use std::io;
use std::net::SocketAddr;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

pub use config::Config;
use net::{Connections, Conversation, Listener, Open, Scheduler, Serve, Watcher};
use node::Node;
use rowhouse_admission::Stop;
pub use rowhouse_admission::Users;
use rowhouse_engine::Engine;
pub use rowhouse_tls::Acceptor as Tls;
use socket2::Socket;
use sweeper::Sweeper;

const GREETING_TIMEOUT: Duration = Duration::from_secs(30);

/// A running server. Dropping it lets the calls in progress end, and closes every connection.
pub struct Server {
    listeners: Vec<(&'static str, SocketAddr, Listener)>,
    relay: Option<(PathBuf, Listener)>,
    node: Arc<Node>,
    _sweeper: Sweeper,
    _watcher: Watcher,
}

impl Server {
    /// Listens, and returns once clients can connect.
    pub fn start(engine: Arc<Engine>, config: &Config) -> io::Result<Self> {
        config.check()?;
        let (greeting, http) = (Some(GREETING_TIMEOUT), Some(rowhouse_http::TIMEOUT));
        let protocols: [(_, _, Protocol); _] = [
            ("zookeeper", config.zookeeper_port, (zookeeper::protocol, greeting)),
            ("rpc", config.rpc_port, (rpc::protocol, greeting)),
            ("thrift", config.thrift_port, (gateways::thrift, None)),
            ("thrift2", config.thrift2_port, (gateways::thrift2, None)),
            ("rest", config.rest_port, (gateways::rest, http)),
            ("console", config.console_port, (console, http)),
        ];
        let mut bound = Vec::new();
        for (name, port, protocol) in protocols {
            if let Some(port) = port {
                bound.push((name, net::bind(name, (config.bind, port).into())?, protocol));
            }
        }
        let rpc_port =
            bound.iter().find(|it| it.0 == "rpc").map(|(_, (address, _), _)| address.port());
        let node = Node::start(
            engine,
            config.host(),
            config.advertised_port.or(rpc_port).unwrap_or(0),
            config,
        )?;
        let (scheduler, watcher) = Scheduler::start(config.threads())?;
        let listen = |(name, (address, socket), (protocol, timeout)): (_, _, Protocol)| {
            let (node, scheduler) = (node.clone(), scheduler.clone());
            let take = move |socket: Socket, span, connections: &_| {
                socket.set_read_timeout(timeout)?;
                let (node, tcp) = (node.clone(), socket.into());
                scheduler.park(Conversation::new(node, tcp, protocol(), span, connections)?)
            };
            Listener::start(name, socket, take).map(|listener| (name, address, listener))
        };
        let listeners: Vec<_> = bound.into_iter().map(listen).collect::<io::Result<_>>()?;
        let ports = listeners.iter().map(|(_, _, listener)| listener.connections()).collect();
        Ok(Self {
            _sweeper: Sweeper::start(node.clone(), scheduler.clone(), ports)?,
            _watcher: watcher,
            relay: config.folder.as_deref().map(|folder| relay(&node, folder)).transpose()?,
            listeners,
            node,
        })
    }

    /// Each protocol that is on, by the name in its port's setting, and where it is spoken.
    pub fn addresses(&self) -> impl Iterator<Item = (&'static str, SocketAddr)> {
        self.listeners.iter().map(|(name, address, _)| (*name, *address))
    }

    /// Where a protocol is spoken, such as `rpc`, if it is on.
    pub fn address(&self, protocol: &str) -> Option<SocketAddr> {
        self.addresses().find(|(name, _)| *name == protocol).map(|(_, address)| address)
    }
}

/// What serves a new connection, and how long that may be silent until this says otherwise.
type Protocol = (fn() -> Serve, Option<Duration>);

fn console() -> Serve {
    Box::new(|node, stream, caller| match &node.console {
        Some(console) => console.serve(stream, &node.guard, caller),
        None => Ok(Stop::Ended),
    })
}

fn relay(node: &Node, folder: &Path) -> io::Result<(PathBuf, Listener)> {
    let (socket, path) = rowhouse_relay::listen(folder).map_err(|error| {
        io::Error::new(
            error.kind(),
            format!("cannot make a socket in {}: {error}", folder.display()),
        )
    })?;
    let host = node.relay.clone();
    let take = move |socket: Socket, span: tracing::Span, connections: &Arc<Connections>| {
        let (host, stream) = (host.clone(), Arc::new(UnixStream::from(socket)));
        let entry =
            connections.add(Open { socket: stream.clone(), seat: None, span: span.clone() })?;
        let serve = move || {
            span.in_scope(|| net::log_end(host.serve(&stream)));
            drop((host, entry));
        };
        thread::Builder::new().name("folder".into()).spawn(serve).map(drop)
    };
    Ok((path, Listener::start("folder", socket.into(), take)?))
}

impl Drop for Server {
    fn drop(&mut self) {
        self.node.console.iter().for_each(|console| console.close());
        self.listeners.clear();
        if let Some((path, _listener)) = self.relay.take() {
            // One that is left behind refuses connections, which does no harm.
            drop(std::fs::remove_file(path));
        }
        self.node.wait_until_idle();
    }
}
