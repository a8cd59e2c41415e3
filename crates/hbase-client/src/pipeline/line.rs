//! A connection that one thread both writes and reads.

use std::collections::VecDeque;
use std::io::{self, BufReader, Write};

use rowhouse_hbase_proto::proto::RequestHeader;
use rowhouse_hbase_proto::rpc::{self, Response};

use super::call::Request;
use crate::address::Endpoint;
use crate::fault::{Fault, Try};
use crate::rpc::{Pool, lost, read_reply};
use crate::tls::Stream;

pub(super) struct Line<J> {
    pub server: Endpoint,
    stream: BufReader<Stream>,
    unsent: Vec<u8>,
    write_error: Option<io::Error>,
    last_id: u32,
    /// Oldest first, which is nearly the order of the replies.
    waiting: VecDeque<(u32, J)>,
}

impl<J> Line<J> {
    pub(super) fn open(pool: &Pool, server: &Endpoint) -> Try<Self> {
        Ok(Self {
            server: server.clone(),
            stream: BufReader::with_capacity(64 << 10, pool.private_stream(server)?),
            unsent: Vec::new(),
            write_error: None,
            last_id: 0,
            waiting: VecDeque::new(),
        })
    }

    pub(super) fn is_idle(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Whether the start of a reply has been read already.
    pub(super) fn has_reply(&self) -> bool {
        !self.stream.buffer().is_empty()
    }

    pub(super) fn queue(&mut self, request: &Request, job: J) {
        self.last_id = self.last_id % i32::MAX as u32 + 1;
        let call_id = self.last_id;
        let method = request.method.into();
        let header = RequestHeader { call_id, method, ..RequestHeader::default() };
        rpc::put_request(&mut self.unsent, header, &request.message, &request.cells);
        self.waiting.push_back((call_id, job));
    }

    /// A failure waits for [`receive`](Self::receive).
    pub(super) fn flush(&mut self) {
        if let Err(error) = self.stream.get_mut().write_all(&self.unsent) {
            self.write_error = Some(error);
        }
        self.unsent.clear();
    }

    /// The outer failure is that of the whole line.
    pub(super) fn receive(&mut self) -> Try<(J, Try<Response>)> {
        if let Some(error) = &self.write_error {
            return Err(lost(&self.server, error));
        }
        let (id, reply) = read_reply(&mut self.stream, &self.server)?;
        let place = self.waiting.iter().position(|(sent, _)| *sent == id);
        let (_, job) = place
            .and_then(|place| self.waiting.remove(place))
            .ok_or_else(|| Fault::malformed(&self.server, "it answers no call"))?;
        Ok((job, reply))
    }

    pub(super) fn abandon(self) -> impl Iterator<Item = J> {
        self.waiting.into_iter().map(|(_, job)| job)
    }
}
