//! A server's ports, before it has anything to serve.

use std::io;
use std::net::SocketAddr;

use socket2::Socket;

use crate::{Config, net, postgres};

/// They are bound first, so that a server which cannot have them makes no database.
pub struct Ports(pub(crate) Vec<(&'static str, (SocketAddr, Socket))>);

impl Ports {
    /// Checks the settings, and binds the ports that are on.
    pub fn bind(config: &Config) -> io::Result<Self> {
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
        Ok(Self(bound))
    }
}
