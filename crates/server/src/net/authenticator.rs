//! The way from a socket to a caller, which is the same on every port.

use std::io;
use std::net::TcpStream;
use std::sync::Arc;

use rowhouse_hbase_client::tls::Stream;
use rowhouse_service::{Caller, MemoryBudget, Policy, Session, block_in_place};

use super::socket::ClientSocket;
use crate::Config;
use crate::tls::Acceptor;

/// What a protocol says in the clear before TLS. It is told whether the server has that.
type Prelude = fn(&TcpStream, bool) -> io::Result<()>;

#[derive(Clone)]
pub(crate) struct Authenticator {
    prelude: Option<Prelude>,
    tls: Option<Acceptor>,
    policy: Policy,
    budget: Arc<MemoryBudget>,
}

impl Authenticator {
    pub(crate) fn new(config: &Config, budget: Arc<MemoryBudget>) -> Self {
        let policy = config.policy();
        match policy {
            Policy::Open => {}
            Policy::Encrypted => tracing::warn!("TLS is on, but anyone may read and write"),
            Policy::Certified => {
                tracing::info!("TLS is on: any trusted certificate may read and write")
            }
            Policy::Listed(_) => tracing::info!("TLS is on: only the listed users get in"),
        }
        Self { prelude: None, tls: config.tls.clone(), policy, budget }
    }

    pub(crate) fn after(&self, prelude: Prelude) -> Self {
        Self { prelude: Some(prelude), ..self.clone() }
    }

    pub(super) fn new_session(&self) -> Arc<Session> {
        Session::new(self.budget.clone(), self.tls.is_some()).into()
    }

    /// The protocol must then ask the caller who it is, and turn it away in its own words.
    pub(super) fn accept(&self, socket: &Arc<ClientSocket>) -> io::Result<(Stream, Caller)> {
        if let Some(prelude) = self.prelude {
            block_in_place(|| prelude(&socket.tcp, self.tls.is_some()))?;
        }
        let stream = match &self.tls {
            Some(tls) => tls.accept(socket.clone())?,
            None => Stream::plain(socket.clone()),
        };
        let is_encrypted = stream.is_encrypted();
        let name = crate::tls::peer_name(&stream);
        tracing::Span::current().record("certificate", name.as_deref());
        Ok((stream, Caller::new(socket.session.clone(), self.policy.clone(), is_encrypted, name)))
    }
}
