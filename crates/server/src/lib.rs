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
mod ports;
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
use node::{Node, View};
pub use ports::Ports;
pub use relay::Relay;
use rowhouse_console::Console;
pub use rowhouse_front::{Front, Source};
pub use rowhouse_service::Users;
use rowhouse_service::{Credential, Session, User};
use socket2::Socket;
use sweeper::Sweeper;
pub use tls::Acceptor as Tls;

const GREETING_TIMEOUT: Duration = Duration::from_secs(30);

/// A running server. Dropping it lets the calls in progress end, and closes every connection.
pub struct Server {
    listeners: Vec<(&'static str, SocketAddr, Listener)>,
    relay: Option<(PathBuf, Listener)>,
    node: Arc<Node>,
    authenticator: Arc<Authenticator>,
    _sweeper: Sweeper,
    _watcher: Watcher,
}

impl Server {
    /// Listens, and returns once clients can connect.
    pub fn start(source: impl Into<Source>, config: &Config) -> io::Result<Self> {
        Self::start_on(Ports::bind(config)?, source.into(), config)
    }

    /// The same on ports that have been bound for these settings.
    pub fn start_on(Ports(bound): Ports, source: Source, config: &Config) -> io::Result<Self> {
        let rpc_port =
            bound.iter().find(|it| it.0 == "rpc").map(|(_, (address, _))| address.port());
        let node =
            Node::new(source.clone(), config.advertised_port.or(rpc_port).unwrap_or(0), config);
        let service = node.service.clone();
        let authenticator = Arc::new(Authenticator::new(config, &node));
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
                    |why| farewell(name, why),
                    span,
                    connections,
                )?)
            };
            Listener::start(name, socket, config.max_connections, take)
                .map(|listener| (name, address, listener))
        };
        let listeners: Vec<_> = bound.into_iter().map(listen).collect::<io::Result<_>>()?;
        let ports = listeners.iter().map(|(_, _, listener)| listener.connections()).collect();
        Ok(Self {
            _sweeper: Sweeper::start(node.clone(), console, scheduler, ports)?,
            _watcher: watcher,
            relay: config.folder.as_deref().map(|path| relay(node.clone(), path)).transpose()?,
            listeners,
            node,
            authenticator,
        })
    }

    /// Takes the users and certificates of these settings in the place of its own. Whoever they would not
    /// let in as before loses their connections, and with those their statements and transactions, and
    /// their scanners.
    pub fn reload(&self, config: &Config) -> io::Result<()> {
        config.check()?;
        let trusts_all = config.tls.as_ref().is_none_or(|tls| self.authenticator.replace_tls(tls));
        if let Some((own, users)) = self.node.users.as_ref().zip(config.users.as_ref()) {
            *own.write() = users.clone();
            let is_gone =
                |user: &User| !user.name().is_empty() && users.named(user.name()) != Some(user);
            self.node.service.jobs.stop_of(is_gone);
            self.node.service.scanners.close_of(is_gone);
        }
        let distrust = |session: &Session| {
            let may_be_certified =
                session.is_unauthenticated() || session.has_shown(Credential::is_certificate);
            (!trusts_all && may_be_certified).then_some("an authority is no longer trusted")
        };
        let reason = |session: &Session| distrust(session).or_else(|| self.node.dismissal(session));
        self.node.service.sql.stop_of(|session| reason(session).is_some());
        for (.., listener) in &self.listeners {
            listener.connections().evict(reason);
        }
        Ok(())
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

/// What a client is told that is not let in, if its protocol has words for that.
fn farewell(name: &str, why: &io::Error) -> Vec<u8> {
    match name {
        "rpc" | "master" => rpc::farewell(why),
        postgres::NAME => postgres::farewell(why),
        "rest" | "console" => http::farewell(why),
        _ => Vec::new(),
    }
}

/// Every operation that there is, after its protocol. No other is answered, so a test can try them all.
pub fn operations() -> Vec<(&'static str, String)> {
    let named = |protocol, names: &[&str]| {
        Vec::from_iter(names.iter().map(|name| (protocol, name.to_string())))
    };
    let rpc = rpc::operations().map(|name| ("rpc", name)).collect();
    let rest = rest::operations().map(|name| ("rest", name)).collect();
    let thrift = thrift::SERVICES.map(|service| named(service.protocol, service.methods)).concat();
    let sql = named(postgres::NAME, &[&rowhouse_sql::STATEMENTS[..], postgres::VERBS].concat());
    [rpc, thrift, rest, sql, named("console", Console::ROUTES)].concat()
}

fn console_protocol(node: Arc<Node>, console: Arc<Console>) -> Serve {
    Box::new(move |stream, caller| {
        let public = &|request: &Request| console.answer_anyone(&request.head).map(Response::from);
        let answer = &|request: Request, user| {
            console
                .answer(&request.head, &request.body, View::new(&node, user, false).store())
                .into()
        };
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
    Ok((path, Listener::start("folder", socket.into(), usize::MAX, take)?))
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
