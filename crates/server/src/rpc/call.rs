//! One call, from its request to its reply.

use std::sync::Arc;
use std::time::Duration;

use rowhouse_engine::env::unless_cold;
use rowhouse_hbase_proto::compression::Compressor;
use rowhouse_hbase_proto::exception::{
    ACCESS_DENIED, DO_NOT_RETRY, NOT_SERVING_REGION, QUEUE_FULL, UNKNOWN_PROTOCOL,
};
use rowhouse_hbase_proto::rpc::{MAX_REQUEST_BYTES, Request};
use rowhouse_hbase_proto::{Exception, Message, Result, proto};
use rowhouse_model::{Bytes, Escaped, Store, Ticket};
use rowhouse_service::{Busy, Permit};

use super::handshake::{Peer, Service};
use super::rights::only_reads;
use super::{KEPT_BUFFER_BYTES, client, master};
use crate::node::Node;

/// A larger request takes long enough to be worth another thread.
const SHORT_REQUEST_BYTES: usize = 64 << 10;

/// The most actions in a batch, and about what each takes once it is decoded and answered.
const MAX_ACTIONS: usize = 500_000;
const ACTION_BYTES: usize = 1 << 10;

/// What a handler works with.
pub(crate) struct Call<'a> {
    pub(crate) node: &'a Arc<Node>,
    pub(crate) peer: &'a Peer,
    pub(crate) timeout: Option<Duration>,
    /// What is left of the request's cell block.
    pub(crate) cells_in: Bytes,
    pub(crate) cells_out: &'a mut Vec<u8>,
    /// The reply waits for this.
    pub(crate) ticket: Option<Ticket>,
    pub(crate) permit: Permit,
    message_in: Bytes,
    message_out: &'a mut Vec<u8>,
}

/// Kept from call to call.
#[derive(Default)]
pub(super) struct Buffers {
    message: Vec<u8>,
    cells: Vec<u8>,
}

impl Buffers {
    pub(super) fn clear(&mut self) {
        for buffer in [&mut self.message, &mut self.cells] {
            buffer.clear();
            buffer.shrink_to(KEPT_BUFFER_BYTES);
        }
    }
}

pub(crate) fn busy(why: Busy) -> Exception {
    QUEUE_FULL.because(why.to_string())
}

fn uncompressible(error: std::io::Error) -> Exception {
    Exception::invalid(format!("a compressed cell block cannot be handled: {error}"))
}

pub(super) struct Reply<'a> {
    pub(super) permit: Permit,
    pub(super) call_id: u32,
    /// The message and the cell block.
    pub(super) body: Result<(&'a [u8], &'a [u8])>,
    pub(super) ticket: Option<Ticket>,
}

impl<'a> Reply<'a> {
    fn new(
        request: &Request,
        outcome: Result<()>,
        ticket: Option<Ticket>,
        mut permit: Permit,
        Buffers { message, cells }: &'a Buffers,
    ) -> Self {
        let outcome = outcome.inspect_err(|exception| {
            let method = Escaped(&request.header.method);
            match exception.class() {
                DO_NOT_RETRY | UNKNOWN_PROTOCOL => {
                    tracing::warn!("refused {method}: {:?}", exception.to_string())
                }
                // This was logged where it was decided.
                ACCESS_DENIED => {}
                // Clients meet these whenever a region has changed or the server is busy.
                NOT_SERVING_REGION | QUEUE_FULL => tracing::debug!("refused {method}: {exception}"),
                _ => tracing::info!("refused {method}: {:?}", exception.to_string()),
            }
        });
        permit.resize(if outcome.is_ok() { message.len() + cells.len() } else { 0 });
        let body = outcome.map(|()| (&message[..], &cells[..]));
        Self { call_id: request.header.call_id, ticket, permit, body }
    }
    pub(super) fn wrote(&self) -> bool {
        self.ticket.is_some()
    }
}

impl<'a> Call<'a> {
    /// The tables and regions as the caller sees them.
    pub(crate) fn layout(&self) -> std::sync::Arc<crate::node::layout::Layout> {
        self.node.layout_for(self.peer.keeps_designs)
    }

    /// The same for a read of a region. One of `hbase:meta` must find every table.
    pub(crate) fn layout_to_read(
        &self,
        region: &[u8],
    ) -> std::sync::Arc<crate::node::layout::Layout> {
        if self.node.source.is_front()
            && self.layout().known(region).is_ok_and(|it| it.table.is_system)
        {
            self.node.refresh();
        }
        self.layout()
    }

    /// The store as the caller sees it.
    pub(crate) fn store(&self) -> &'a dyn Store {
        self.node.service.store(self.peer.keeps_designs)
    }
    /// Whether the call should be answered on the connection's own thread.
    pub(super) fn is_short(peer: &Peer, request: &Request) -> bool {
        match (peer.service, &request.header.method[..]) {
            (Service::Client, b"Scan") => client::is_short_scan(&request.message),
            (Service::Client, b"BulkLoadHFile") => false,
            (Service::Client, b"ExecService") if client::is_aggregate(&request.message) => false,
            (Service::Client, _) => {
                request.message.len() + request.cells.len() <= SHORT_REQUEST_BYTES
            }
            _ => false,
        }
    }

    /// Whether a short call can be given up halfway, and made again.
    fn can_be_repeated(peer: &Peer, request: &Request) -> bool {
        match &request.header.method[..] {
            b"Get" => true,
            b"Scan" => client::is_new_scan(&request.message),
            b"Multi" => {
                request.cells.is_empty() && only_reads(peer.service, "Multi", &request.message)
            }
            _ => false,
        }
    }

    /// Answers a short call, or gives the permit back if the call is a read that must wait for the disk.
    pub(super) fn answer_at_once<'b>(
        node: &Arc<Node>,
        peer: &Peer,
        request: &Request,
        permit: Permit,
        buffers: &'b mut Buffers,
    ) -> std::result::Result<Reply<'b>, Permit> {
        let mut call = Call::new(node, peer, request, permit, buffers);
        let mut run = || call.run(&request.header.method);
        let outcome =
            if Self::can_be_repeated(peer, request) { unless_cold(run) } else { Some(run()) };
        let Call { ticket, mut permit, .. } = call;
        let Some(outcome) = outcome else {
            permit.resize(0);
            return Err(permit);
        };
        Ok(Reply::new(request, outcome, ticket, permit, buffers))
    }

    pub(super) fn answer<'b>(
        node: &Arc<Node>,
        peer: &Peer,
        request: Request,
        permit: Permit,
        buffers: &'b mut Buffers,
    ) -> Reply<'b> {
        let mut call = Call::new(node, peer, &request, permit, buffers);
        let outcome = call.run(&request.header.method);
        let Call { ticket, permit, .. } = call;
        Reply::new(&request, outcome, ticket, permit, buffers)
    }

    fn new(
        node: &'a Arc<Node>,
        peer: &'a Peer,
        Request { header, message, cells }: &Request,
        permit: Permit,
        buffers: &'a mut Buffers,
    ) -> Self {
        let Buffers { message: message_out, cells: cells_out } = buffers;
        let timeout =
            header.timeout_ms.filter(|&ms| ms > 0).map(|ms| Duration::from_millis(ms.into()));
        Self {
            node,
            peer,
            timeout,
            cells_in: cells.clone(),
            cells_out,
            ticket: None,
            permit,
            message_in: message.clone(),
            message_out,
        }
    }

    fn run(&mut self, method: &[u8]) -> Result<()> {
        let name = str::from_utf8(method).unwrap_or_default();
        if name == "Multi" && self.message_in.len() > SHORT_REQUEST_BYTES {
            self.hold_actions()?;
        }
        let only_reads = || only_reads(self.peer.service, name, &self.message_in);
        let allowed = self.peer.user.authorize(Escaped(method), only_reads);
        allowed.map_err(|why| ACCESS_DENIED.because(why))?;
        if let Some(compressor) = self.peer.compressor.filter(|_| !self.cells_in.is_empty()) {
            self.cells_in = self.expanded(compressor)?;
        }
        if self.peer.service == Service::Master && name != "IsMasterRunning" {
            self.node.refresh();
        }
        let served = match self.peer.service {
            Service::Client => client::serve(self, name),
            Service::Master => master::serve_master(self, name),
            Service::RegionAdmin => master::serve_region_admin(self, name),
            Service::Registry => master::serve_registry(self, name),
        };
        served.unwrap_or_else(|| {
            Err(Exception::unsupported(format_args!("the call {}", Escaped(method))))
        })?;
        if let Some(compressor) = self.peer.compressor.filter(|_| !self.cells_out.is_empty()) {
            *self.cells_out = compressor.compress(self.cells_out).map_err(uncompressible)?;
        }
        Ok(())
    }

    /// An action can take a hundred times more memory than it has bytes.
    fn hold_actions(&mut self) -> Result<()> {
        let regions = proto::MultiOutline::decode(self.message_in.clone())?.regions;
        let count: usize = regions.iter().map(|region| region.actions.len().max(1)).sum();
        if count > MAX_ACTIONS {
            let why =
                format!("the batch has {count} actions: send at most {MAX_ACTIONS} at a time");
            return Err(Exception::invalid(why));
        }
        self.permit.hold_unpacked(self.permit.request_bytes() + count * ACTION_BYTES).map_err(busy)
    }

    /// A block does not say what it expands to, so ever more memory is tried.
    fn expanded(&mut self, compressor: Compressor) -> Result<Bytes> {
        let packed = self.permit.request_bytes();
        let mut limit = self.cells_in.len();
        while limit < MAX_REQUEST_BYTES {
            limit = (8 * limit).min(MAX_REQUEST_BYTES);
            self.permit.hold_unpacked(packed + limit).map_err(busy)?;
            let cells = compressor.decompress(&self.cells_in, limit).map_err(uncompressible)?;
            if let Some(cells) = cells {
                return Ok(cells.into());
            }
        }
        Err(Exception::invalid(format!("the cell block expands to over {MAX_REQUEST_BYTES} bytes")))
    }

    /// Decodes the request's message for `handler`, and encodes what it returns.
    pub(crate) fn with<In: Message + Default, Out: Message>(
        &mut self,
        handler: impl FnOnce(&mut Self, In) -> Result<Out>,
    ) -> Result<()> {
        let request = In::decode(std::mem::take(&mut self.message_in))?;
        handler(self, request)?
            .encode_length_delimited(self.message_out)
            .expect("a Vec has room for anything");
        Ok(())
    }

    /// The same for a handler that needs only the server.
    pub(crate) fn on_node<In: Message + Default, Out: Message>(
        &mut self,
        handler: impl FnOnce(&Arc<Node>, In) -> Result<Out>,
    ) -> Result<()> {
        self.with(|call, request| handler(call.node, request))
    }

    /// Answers a call whose request says nothing that matters.
    pub(crate) fn reply(&mut self, response: impl Message) -> Result<()> {
        self.with(|_, _: proto::Empty| Ok(response))
    }
}
