//! A server's settings.

use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::time::Duration;

use rowhouse_service::Users;

use crate::tls::Acceptor;

/// Where a server listens. A port of 0 is any free one, and `None` turns that protocol off.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The address to listen on. By default, loopback.
    pub bind: IpAddr,
    /// With this, every port speaks only TLS.
    pub tls: Option<Acceptor>,
    /// Those who are let in. By default, all whose certificates `tls` trusts, and with every right.
    pub users: Option<Users>,
    /// Whether the server may be reached from other machines although it asks no one who they are.
    pub insecure: bool,
    /// By default 2181.
    pub zookeeper_port: Option<u16>,
    /// By default 16020.
    pub rpc_port: Option<u16>,
    /// RPC again, where 3.x clients look for it. By default 16000. It is off if `rpc_port` is.
    pub master_port: Option<u16>,
    /// Whether the server goes on without that port if it is taken, as it does by default.
    pub master_port_is_optional: bool,
    /// By default 9090.
    pub thrift_port: Option<u16>,
    /// By default 9091.
    pub thrift2_port: Option<u16>,
    /// By default 8080.
    pub rest_port: Option<u16>,
    /// For PostgreSQL's protocol. By default 16432.
    pub pg_port: Option<u16>,
    /// Whether the server goes on without that port if it is taken, as it does by default.
    pub pg_port_is_optional: bool,
    /// For the console, `/metrics` and `/healthz`. By default 16010.
    pub console_port: Option<u16>,
    /// Whether the console takes writes and rekeys. By default it only reads.
    pub console_writes: bool,
    /// The buckets of the salt that each table gets which a client creates. By default none.
    pub salt: u32,
    /// Whether rows are sampled for heat maps, as they are by default.
    pub samples_heat: bool,
    /// The only folder from which a client's bulk load may read. By default none.
    pub import_dir: Option<PathBuf>,
    /// The bytes that the server has in all. By default, 512 MiB.
    pub memory: u64,
    /// Those that its calls, scanners, transactions, queries and jobs may hold. By default, 256 MiB. While
    /// they hold over a quarter of it, the engine's cache does without the other three. It also sets
    /// the number of threads, each of which keeps some megabytes of the allocator's.
    pub work_memory: usize,
    /// How much a query or a job holds before it spills. By default, 40 MiB.
    pub sort_memory: usize,
    /// Is told when calls and queries begin to hold much memory, and when they have stopped.
    #[doc(hidden)]
    pub on_pressure: fn(bool),
    /// How long a client's statement may take. By default, as long as it likes.
    pub statement_timeout: Option<Duration>,
    /// For all ports together. Each has a limit of its own too.
    pub max_connections: usize,
    /// A call that takes this long is logged. By default, half a second.
    pub slow_call: Duration,
    /// The names by which HTTP may reach the server, beside `localhost` and the advertised one.
    pub allowed_hosts: Vec<String>,
    /// The host that clients are told to call. By default, the address listened on.
    pub advertised_host: Option<String>,
    /// The port that they are told to call. By default, the one listened on.
    pub advertised_port: Option<u16>,
    /// The engine's folder, if other commands are to reach it through the server.
    pub folder: Option<PathBuf>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            bind: Ipv4Addr::LOCALHOST.into(),
            tls: None,
            users: None,
            insecure: false,
            zookeeper_port: Some(2181),
            rpc_port: Some(16020),
            master_port: Some(16000),
            master_port_is_optional: true,
            thrift_port: Some(9090),
            thrift2_port: Some(9091),
            rest_port: Some(8080),
            pg_port: Some(16432),
            pg_port_is_optional: true,
            console_port: Some(16010),
            console_writes: false,
            salt: 0,
            samples_heat: true,
            import_dir: None,
            memory: 512 << 20,
            work_memory: 256 << 20,
            sort_memory: 40 << 20,
            on_pressure: drop,
            statement_timeout: None,
            max_connections: usize::MAX,
            slow_call: Duration::from_millis(500),
            allowed_hosts: Vec::new(),
            advertised_host: None,
            advertised_port: None,
            folder: None,
        }
    }
}

impl Config {
    /// The defaults, but with any free port for each protocol.
    pub fn on_free_ports() -> Self {
        Self {
            zookeeper_port: Some(0),
            rpc_port: Some(0),
            master_port: Some(0),
            thrift_port: Some(0),
            thrift2_port: Some(0),
            rest_port: Some(0),
            pg_port: Some(0),
            console_port: Some(0),
            ..Self::default()
        }
    }

    /// Refuses settings that do not go together, as [`Server::start`](crate::Server::start) will.
    pub fn check(&self) -> io::Result<()> {
        let only_tokens = self.users.as_ref().filter(|_| !self.takes_certificates());
        let is_open = self.users.is_none() && !self.takes_certificates();
        let fault = if is_open && !self.bind.is_loopback() && !self.insecure {
            "the address to bind is not loopback, and the server would let anyone in: give \
             --tls-cert and --tls-ca, or add --insecure if only trusted clients can reach it"
        } else if self.users.is_some() && self.tls.is_none() {
            "users can show who they are only over TLS: give --tls-cert"
        } else if only_tokens.is_some_and(|users| !users.have_tokens()) {
            "no user has a token, and no certificate is trusted: give --tls-ca"
        } else if only_tokens.is_some() && self.rpc_port.is_some() {
            "RPC takes certificates and no tokens: give --tls-ca, or --rpc-port off \
             --zookeeper-port off"
        } else if self.zookeeper_port.is_some() && self.rpc_port.is_none() {
            "ZooKeeper only points clients to the RPC port: turn both off, or neither"
        } else if self.master_port.is_some()
            && !self.master_port_is_optional
            && self.rpc_port.is_none()
        {
            "the master's port only points clients to the RPC port: turn both off, or neither"
        } else if let Some(path) = self.import_dir.as_ref().filter(|path| !path.is_dir()) {
            &format!("{} is not a folder: give one to --import-dir", path.display())
        } else if self.bind.is_unspecified() && self.advertised_host.is_none() {
            "clients cannot call the address of all interfaces: give the host to --advertise"
        } else if self.rpc_port.is_some()
            && self.tls.as_ref().is_some_and(|tls| !tls.is_for(&self.host()))
        {
            &format!(
                "clients are told to call {}, which is not among the subjectAltNames of the server's \
                 certificate: give one of those to --advertise",
                self.host()
            )
        } else {
            return Ok(());
        };
        Err(io::Error::new(io::ErrorKind::InvalidInput, fault))
    }

    pub(crate) fn host(&self) -> String {
        self.advertised_host.as_ref().map_or(self.bind.to_string(), |host| host.to_lowercase())
    }

    /// How many threads many connections share. Twice as many take long calls.
    pub(crate) fn threads(&self) -> usize {
        (self.work_memory >> 24).clamp(8, 64)
    }

    pub(crate) fn takes_certificates(&self) -> bool {
        self.tls.as_ref().is_some_and(Acceptor::takes_certificates)
    }
}
