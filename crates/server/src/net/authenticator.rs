//! The way from a socket to a caller, which is the same on every port.

use std::io;
use std::net::TcpStream;
use std::sync::Arc;

use parking_lot::RwLock;
use rowhouse_hbase_client::tls::Stream;
use rowhouse_service::{Caller, MemoryBudget, Policy, Session, block_in_place};

use super::socket::ClientSocket;
use crate::Config;
use crate::node::Node;
use crate::tls::Acceptor;

/// What a protocol says in the clear before TLS. It is told whether the server has that.
type Prelude = fn(&TcpStream, bool) -> io::Result<()>;

#[derive(Clone)]
pub(crate) struct Authenticator {
    prelude: Option<Prelude>,
    tls: Option<Arc<RwLock<Acceptor>>>,
    policy: Policy,
    budget: Arc<MemoryBudget>,
}

impl Authenticator {
    pub(crate) fn new(config: &Config, node: &Node) -> Self {
        let policy = match &node.users {
            Some(users) => Policy::Listed(users.clone()),
            None if config.takes_certificates() => Policy::Certified,
            None if config.tls.is_some() => Policy::Encrypted,
            None => Policy::Open,
        };
        match policy {
            Policy::Open => {}
            Policy::Encrypted => tracing::warn!("TLS is on, but anyone may read and write"),
            Policy::Certified => {
                tracing::info!("TLS is on: any trusted certificate may read and write")
            }
            Policy::Listed(_) => tracing::info!("TLS is on: only the listed users get in"),
        }
        let tls = config.tls.clone().map(|tls| RwLock::new(tls).into());
        Self { prelude: None, tls, policy, budget: node.service.budget.clone() }
    }

    /// For the handshakes from now on. Says whether all earlier ones would still succeed.
    pub(crate) fn replace_tls(&self, tls: &Acceptor) -> bool {
        let replace = |own: &Arc<RwLock<_>>| std::mem::replace(&mut *own.write(), tls.clone());
        self.tls.as_ref().map(replace).is_none_or(|earlier| tls.trusts_all_of(&earlier))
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
        let stream = match self.tls.as_ref().map(|tls| tls.read().clone()) {
            Some(tls) => tls.accept(socket.clone())?,
            None => Stream::plain(socket.clone()),
        };
        let is_encrypted = stream.is_encrypted();
        let name = crate::tls::peer_name(&stream);
        tracing::Span::current().record("certificate", name.as_deref());
        Ok((stream, Caller::new(socket.session.clone(), self.policy.clone(), is_encrypted, name)))
    }
}
