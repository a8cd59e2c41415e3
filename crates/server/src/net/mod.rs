//! Sockets and threads.

mod authenticator;
mod connection;
mod connections;
mod listener;
mod scheduler;
mod socket;

use std::io;
use std::io::ErrorKind::{self, InvalidData, PermissionDenied};
use std::net::{SocketAddr, TcpListener};

pub(crate) use authenticator::Authenticator;
pub(crate) use connection::{Connection, Serve, Stop};
pub(crate) use connections::{Connections, Open};
pub(crate) use listener::Listener;
pub(crate) use scheduler::{Scheduler, Watcher};
use socket2::Socket;

/// With the standard library's 128, some of many clients that start at once wait a second.
const BACKLOG: i32 = 1024;

pub(crate) fn bind(what: &str, address: SocketAddr) -> io::Result<(SocketAddr, Socket)> {
    let socket = TcpListener::bind(address).map_err(|error| {
        let mut why = format!("cannot listen for {what} on {address}: {error}");
        if error.kind() == ErrorKind::AddrInUse {
            let flag = if what == crate::postgres::NAME { "pg" } else { what };
            why += &format!(". Give --{flag}-port another port, 0 for any free one, or off");
        }
        io::Error::new(error.kind(), why)
    })?;
    let address = socket.local_addr()?;
    let socket = Socket::from(socket);
    socket.listen(BACKLOG).map(|()| (address, socket))
}

pub(crate) fn log_end(outcome: io::Result<()>) {
    match outcome {
        Err(error) if matches!(error.kind(), InvalidData | PermissionDenied) => {
            tracing::warn!("closed: {error}")
        }
        Err(error) => tracing::debug!("lost: {error}"),
        Ok(()) => tracing::debug!("closed"),
    }
}

pub(crate) fn malformed(what: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what.to_string())
}
