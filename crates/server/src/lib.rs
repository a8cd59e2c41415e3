//! Serves a folder or a cluster to HBase's clients: as the ZooKeeper in which they find it, as their master
//! and as their one region server, and as its Thrift and REST gateways. It serves the designed tables to
//! PostgreSQL's clients too. Each protocol only turns messages into calls of [`rowhouse_service`], and results back.
//!
//! A connection's thread answers short calls in place: on few cores a hand-off costs more than a
//! cached get does. Calls that may take long go to a pool.

mod config;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod gateway;
mod http;
mod net;
mod node;
mod postgres;
mod relay;
mod rest;
mod rpc;
mod sweeper;
mod thrift;
mod tls;
mod zookeeper;

use std::net::SocketAddr;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

pub use config::Config;
use http::{Handler, Request, Response};
use net::{Authenticator, Connection, Connections, Listener, Open, Scheduler, Serve, Watcher};
use node::Node;
pub use relay::Relay;
use rowhouse_console::Console;
pub use rowhouse_front::{Front, Source};
pub use rowhouse_service::Users;
use socket2::Socket;
use sweeper::Sweeper;
pub use tls::Acceptor as Tls;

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
    pub fn start(source: impl Into<Source>, config: &Config) -> io::Result<Self> {
        let source: Source = source.into();
        config.check()?;
        let mut bound = Vec::new();
        for (name, port) in [
            ("zookeeper", config.zookeeper_port),
            ("rpc", config.rpc_port),
            ("thrift", config.thrift_port),
            ("thrift2", config.thrift2_port),
            ("rest", config.rest_port),
            ("console", config.console_port),
            (postgres::NAME, config.pg_port),
            ("master", config.rpc_port.and(config.master_port)),
        ] {
            let is_optional = (name == postgres::NAME && config.pg_port_is_optional)
                || (name == "master" && config.master_port_is_optional);
            match port.map(|port| net::bind(name, (config.bind, port).into())) {
                Some(Err(error)) if is_optional && error.kind() == io::ErrorKind::AddrInUse => {
                    tracing::warn!("going on without one port: {error}")
                }
                socket => bound.extend(socket.transpose()?.map(|socket| (name, socket))),
            }
        }
        let rpc_port =
            bound.iter().find(|it| it.0 == "rpc").map(|(_, (address, _))| address.port());
        let node =
            Node::new(source.clone(), config.advertised_port.or(rpc_port).unwrap_or(0), config);
        let service = node.service.clone();
        let authenticator = Arc::new(Authenticator::new(config, service.budget.clone()));
        let console =
            Arc::new(Console::new(source, service, config.console_writes, config.samples_heat));
        let (scheduler, watcher) = Scheduler::start(config.threads())?;
        let listen = |(name, (address, socket))| {
            let node = node.clone();
            let console = console.clone();
            let authenticator = match name {
                postgres::NAME => Arc::new(authenticator.after(postgres::negotiate)),
                _ => authenticator.clone(),
            };
            let scheduler = scheduler.clone();
            let take = move |socket: Socket, span, connections: &_| {
                let (serve, timeout) = protocol(name, node.clone(), &console);
                socket.set_read_timeout(timeout)?;
                let tcp = socket.into();
                scheduler.park(Connection::new(
                    authenticator.clone(),
                    tcp,
                    serve,
                    span,
                    connections,
                )?)
            };
            Listener::start(name, socket, take).map(|listener| (name, address, listener))
        };
        let listeners: Vec<_> = bound.into_iter().map(listen).collect::<io::Result<_>>()?;
        let ports = listeners.iter().map(|(_, _, listener)| listener.connections()).collect();
        Ok(Self {
            _sweeper: Sweeper::start(node.clone(), console, scheduler, ports)?,
            _watcher: watcher,
            relay: config.folder.as_deref().map(|path| relay(node.clone(), path)).transpose()?,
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
fn protocol(name: &str, node: Arc<Node>, console: &Arc<Console>) -> (Serve, Option<Duration>) {
    match name {
        "zookeeper" => (zookeeper::protocol(node), Some(GREETING_TIMEOUT)),
        "rpc" | "master" => (rpc::protocol(node), Some(GREETING_TIMEOUT)),
        "thrift" => (thrift::protocol_1(node), None),
        "thrift2" => (thrift::protocol_2(node), None),
        postgres::NAME => (postgres::protocol(node), Some(GREETING_TIMEOUT)),
        "rest" => (rest::protocol(node), Some(http::TIMEOUT)),
        _ => (console_protocol(node, console.clone()), Some(http::TIMEOUT)),
    }
}

fn console_protocol(node: Arc<Node>, console: Arc<Console>) -> Serve {
    Box::new(move |stream, caller| {
        let public = &|request: &Request| console.answer_anyone(&request.head).map(Response::from);
        let answer = &|request: Request, user| console.answer(&request.head, user).into();
        Handler { origins: &node.origins, caller, public, answer }.serve(stream)
    })
}

fn relay(node: Arc<Node>, folder: &Path) -> io::Result<(PathBuf, Listener)> {
    let (socket, path) = relay::listen(folder).map_err(|error| {
        let why = format!("cannot make a socket in {}: {error}", folder.display());
        io::Error::new(error.kind(), why)
    })?;
    let take = move |socket: Socket, span: tracing::Span, connections: &Arc<Connections>| {
        let node = node.clone();
        let stream = Arc::new(UnixStream::from(socket));
        let entry =
            connections.add(Open { socket: stream.clone(), session: None, span: span.clone() })?;
        let serve = move || {
            span.in_scope(|| net::log_end(relay::serve(&node, &stream)));
            drop((node, entry));
        };
        thread::Builder::new().name("folder".into()).spawn(serve).map(drop)
    };
    Ok((path, Listener::start("folder", socket.into(), take)?))
}

impl Drop for Server {
    fn drop(&mut self) {
        self.node.service.jobs.close();
        self.node.service.sql.close();
        self.listeners.clear();
        if let Some((path, _listener)) = self.relay.take() {
            // One that is left behind refuses connections, which does no harm.
            drop(std::fs::remove_file(path));
        }
        self.node.wait_until_idle();
    }
}
