//! One connection to each service of each server, made when it is first needed.

use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rowhouse_hbase_proto::Message;

use super::connection::{Connection, greet};
use super::{Pending, Service, dial};
use crate::Options;
use crate::address::Endpoint;
use crate::fault::{Cause, Fault, Try};
use crate::kerberos::Kerberos;
use crate::tls::Stream;

/// Locked while its connection is made, so that a slow server holds up no calls to others.
type Slot = Arc<Mutex<Option<Arc<Connection>>>>;

pub(crate) struct Pool {
    pub options: Options,
    pub kerberos: Option<Kerberos>,
    slots: Mutex<HashMap<(Endpoint, Service), Slot>>,
    /// The hosts that have been reached.
    known: Mutex<HashSet<Arc<str>>>,
}

impl Pool {
    pub(crate) fn new(options: Options, kerberos: Option<Kerberos>) -> Self {
        Self { options, kerberos, slots: Mutex::default(), known: Mutex::default() }
    }

    /// Sends a call, and leaves the waiting to the caller.
    pub(crate) fn send(
        &self,
        (server, service): (&Endpoint, Service),
        method: &'static str,
        message: &impl Message,
        cells: &[u8],
    ) -> Try<Pending> {
        self.connection(server, service)?.send(method, message, cells, self.options.call_timeout)
    }

    /// Makes a call that has no cells.
    pub(crate) fn call<M: Message + Default>(
        &self,
        (server, service): (&Endpoint, Service),
        method: &'static str,
        message: &impl Message,
        timeout: Duration,
    ) -> Try<M> {
        let pending = self.connection(server, service)?.send(method, message, &[], timeout)?;
        Ok(pending.wait()?.message)
    }

    /// Sends a call whose outcome does not matter, if a connection is there for it.
    pub(crate) fn notify(&self, server: &Endpoint, method: &'static str, message: &impl Message) {
        let connection =
            self.slot(server, Service::Client).try_lock().and_then(|slot| slot.clone());
        drop(connection.map(|open| open.send(method, message, &[], self.options.call_timeout)));
    }

    fn slot(&self, server: &Endpoint, service: Service) -> Slot {
        self.slots.lock().entry((server.clone(), service)).or_default().clone()
    }

    fn connection(&self, server: &Endpoint, service: Service) -> Try<Arc<Connection>> {
        let slot = self.slot(server, service);
        let mut slot = slot.lock();
        if let Some(connection) = slot.as_ref().filter(|connection| !connection.is_broken()) {
            return Ok(connection.clone());
        }
        let connection = Connection::start(self.open(server, service, None)?, server)
            .map_err(|error| self.unreachable(server, &error))?;
        Ok(slot.insert(Arc::new(connection)).clone())
    }

    /// A stream outside the pool, for a caller that reads its own replies.
    pub(crate) fn private_stream(&self, server: &Endpoint) -> Try<Stream> {
        self.open(server, Service::Client, Some(self.options.call_timeout))
    }

    /// Connects and greets.
    fn open(&self, server: &Endpoint, service: Service, silence: Option<Duration>) -> Try<Stream> {
        let connect = || {
            let stream = dial(server, self.options.tls.as_ref(), self.options.connect_timeout)?;
            stream.socket().set_write_timeout(Some(self.options.call_timeout))?;
            stream.socket().set_read_timeout(Some(self.options.connect_timeout))?;
            let stream = greet(stream, &server.host, service, self)?;
            stream.socket().set_read_timeout(silence).map(|()| stream)
        };
        let stream = connect().map_err(|error| self.unreachable(server, &error))?;
        self.known.lock().insert(server.host.clone());
        Ok(stream)
    }

    /// A name that resolved before may be of a container that is being restarted.
    fn unreachable(&self, server: &Endpoint, error: &io::Error) -> Fault {
        let message = match error.kind() {
            ErrorKind::WouldBlock => format!("{server} did not answer in time"),
            _ => format!("cannot reach the server {server}: {error}"),
        };
        match error.kind() {
            ErrorKind::PermissionDenied => Cause::Final.because(message),
            ErrorKind::NotFound if !self.known.lock().contains(&server.host) => Cause::Final.because(format!(
                "{message}. Servers are called by the names that the cluster gives them, so add \
                 it to the DNS or to /etc/hosts"
            )),
            _ => Cause::Unreachable.because(message),
        }
    }
}
