//! A client's socket, which tells its session whenever the client keeps it waiting.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use rowhouse_service::{Direction, Session};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags};

/// A write that blocks returns only when all of it is sent, so its pace shows only in such steps.
const STEP_BYTES: usize = 64 << 10;

pub(super) struct ClientSocket {
    pub(super) tcp: TcpStream,
    pub(super) session: Arc<Session>,
}

impl rowhouse_hbase_client::tls::Socket for ClientSocket {
    fn tcp(&self) -> &TcpStream {
        &self.tcp
    }

    fn receive(&self, bytes: &mut [u8]) -> io::Result<usize> {
        if self.session.begin_read() {
            return (&self.tcp).read(bytes);
        }
        match rustix::net::recv(&self.tcp, &mut *bytes, RecvFlags::DONTWAIT) {
            Err(Errno::AGAIN) => {
                self.session.wait_for_client(Direction::In, || (&self.tcp).read(bytes))
            }
            received => Ok(received?.0),
        }
    }

    fn send(&self, bytes: &[u8]) -> io::Result<usize> {
        match rustix::net::send(&self.tcp, bytes, SendFlags::DONTWAIT) {
            Err(Errno::AGAIN) => self.session.wait_for_client(Direction::Out, || {
                (&self.tcp).write(&bytes[..bytes.len().min(STEP_BYTES)])
            }),
            sent => Ok(sent?),
        }
    }
}

impl AsFd for ClientSocket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.tcp.as_fd()
    }
}
