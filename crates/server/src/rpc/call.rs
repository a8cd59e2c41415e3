//! One call, from its request to its reply.

use std::time::Duration;

use rowhouse_engine::env::unless_cold;
use rowhouse_hbase_proto::compression::Compressor;
use rowhouse_hbase_proto::exception::{
    ACCESS_DENIED, DO_NOT_RETRY, NOT_SERVING_REGION, QUEUE_FULL, ROW_TOO_BIG, UNKNOWN_PROTOCOL,
};
use rowhouse_hbase_proto::rpc::Request;
use rowhouse_hbase_proto::{Exception, Message, Result, cells, count_parts, proto};
use rowhouse_model::{Bytes, Error, Escaped, Ticket};
use rowhouse_service::{NoMemory, Permit, UserStore};

use super::handshake::{Peer, Service};
use super::{KEPT_BUFFER_BYTES, client, master};
use crate::node::View;

/// A larger request takes long enough to be worth another thread.
const SHORT_REQUEST_BYTES: usize = 64 << 10;

/// About what each of these takes once it is decoded and answered.
const ACTION_BYTES: usize = 640;
const PART_BYTES: usize = 128;
const CELL_BYTES: usize = 160;

/// What a handler works with.
pub(crate) struct Call<'a> {
    pub(crate) node: &'a View,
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

pub(crate) fn busy(why: NoMemory) -> Exception {
    Error::from(why).into()
}

pub(crate) fn no_room_for_reply(why: NoMemory) -> Exception {
    match why {
        NoMemory::Now => busy(why),
        NoMemory::Ever(_) => {
            ROW_TOO_BIG.because(format!("{why}. A scan with a batch size reads a row in parts"))
        }
    }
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
        self.node.layout()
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
    pub(crate) fn store(&self) -> &'a UserStore {
        self.node.store()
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
    fn can_be_repeated(request: &Request) -> bool {
        match &request.header.method[..] {
            b"Get" => true,
            b"Scan" => client::is_new_scan(&request.message),
            b"Multi" => request.cells.is_empty() && client::has_only_gets(&request.message),
            _ => false,
        }
    }

    /// Answers a short call, or gives the permit back if the call is a read that must wait for the disk.
    pub(super) fn answer_at_once<'b>(
        peer: &Peer,
        request: &Request,
        permit: Permit,
        buffers: &'b mut Buffers,
    ) -> std::result::Result<Reply<'b>, Permit> {
        let mut call = Call::new(peer, request, permit, buffers);
        let mut run = || call.run(&request.header.method);
        let outcome = if Self::can_be_repeated(request) { unless_cold(run) } else { Some(run()) };
        let Call { ticket, mut permit, .. } = call;
        let Some(outcome) = outcome else {
            permit.resize(0);
            return Err(permit);
        };
        Ok(Reply::new(request, outcome, ticket, permit, buffers))
    }

    pub(super) fn answer<'b>(
        peer: &Peer,
        request: Request,
        permit: Permit,
        buffers: &'b mut Buffers,
    ) -> Reply<'b> {
        let mut call = Call::new(peer, &request, permit, buffers);
        let outcome = call.run(&request.header.method);
        let Call { ticket, permit, .. } = call;
        Reply::new(&request, outcome, ticket, permit, buffers)
    }

    fn new(
        peer: &'a Peer,
        Request { header, message, cells }: &Request,
        permit: Permit,
        buffers: &'a mut Buffers,
    ) -> Self {
        let Buffers { message: message_out, cells: cells_out } = buffers;
        let timeout =
            header.timeout_ms.filter(|&ms| ms > 0).map(|ms| Duration::from_millis(ms.into()));
        Self {
            node: &peer.view,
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
        let name = if self.peer.service.methods().contains(&name) { name } else { "" };
        if let Some(compressor) = self.peer.compressor.filter(|_| !self.cells_in.is_empty()) {
            self.cells_in = self.expanded(compressor)?;
        }
        if self.permit.request_bytes() > SHORT_REQUEST_BYTES {
            self.hold_parts(name)?;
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

    /// A part can take a hundred times more memory than it has bytes. Cells' values are not looked into.
    fn hold_parts(&mut self, method: &str) -> Result<()> {
        let (actions, depth) = match method {
            "Multi" => (count_parts(&self.message_in, 1), 4),
            "Mutate" => (0, 2),
            _ => (0, 8),
        };
        let parts = actions * ACTION_BYTES + count_parts(&self.message_in, depth) * PART_BYTES;
        self.permit.hold_write(parts + cells::count(&self.cells_in) * CELL_BYTES).map_err(busy)
    }

    /// A block does not say what it expands to, so ever more memory is tried.
    fn expanded(&mut self, compressor: Compressor) -> Result<Bytes> {
        let packed = self.permit.request_bytes();
        let largest = self.node.service.budget.largest_request();
        let mut limit = self.cells_in.len();
        while limit < largest {
            limit = (8 * limit).min(largest);
            self.permit.hold_unpacked(packed + limit).map_err(busy)?;
            let cells = compressor.decompress(&self.cells_in, limit).map_err(uncompressible)?;
            if let Some(cells) = cells {
                return self.permit.hold_request(cells.len()).map(|()| cells.into()).map_err(busy);
            }
        }
        Err(busy(NoMemory::Ever(largest)))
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
        handler: impl FnOnce(&View, In) -> Result<Out>,
    ) -> Result<()> {
        self.with(|call, request| handler(call.node, request))
    }

    /// Answers a call whose request says nothing that matters.
    pub(crate) fn reply(&mut self, response: impl Message) -> Result<()> {
        self.with(|_, _: proto::Empty| Ok(response))
    }
}
