//! Calls as requests, in the forms that HBase's own client sends.
//!
//! A scan takes a request for each region that it reaches, and a batch one for each server.

use std::sync::Arc;

use rowhouse_hbase_proto::convert::request::Mutations;
use rowhouse_hbase_proto::proto::{
    Action, GetRequest, GetResponse, MultiRequest, MultiResponse, MutateRequest, RegionActions,
    ScanRequest, ScanResponse,
};
use rowhouse_hbase_proto::rpc::Response;
use rowhouse_hbase_proto::{Message, cells, proto};
use rowhouse_model::{Bytes, Error, KeyRange, Mutation, Op, TableName};

use crate::address::Endpoint;
use crate::fault::{Fault, Try};
use crate::multi::{as_block, cells_of};
use crate::session::Session;
use crate::session::locate::Located;
use crate::session::meta::{Spot, specifier};

/// What a [`Pipeline`](crate::pipeline::Pipeline) can ask. Reads return the newest version of every column.
#[derive(Debug)]
pub enum Call {
    /// Reads a row.
    Get(Bytes),
    /// Reads this many rows from a key on.
    Scan(Bytes, u32),
    /// Writes rows. Any change but a put is refused, since it may not be safe to repeat.
    Put(Vec<Mutation>),
}

/// A call under way.
pub(super) struct Job<T> {
    pub tag: T,
    /// What is left of it.
    call: Call,
    /// Those of its last request.
    pub regions: Vec<Arc<Located>>,
    /// How many mutations, from the first on, that request holds.
    sent: usize,
    /// A cell block for each, whose cells all decode.
    pub rows: Vec<Bytes>,
}

pub(super) struct Request {
    pub server: Endpoint,
    pub method: &'static str,
    pub message: Vec<u8>,
    pub cells: Vec<u8>,
}

impl Request {
    fn new(to: &Located, method: &'static str, message: &impl Message, cells: Vec<u8>) -> Self {
        let message = message.encode_length_delimited_to_vec();
        Self { server: to.server.clone(), method, message, cells }
    }
}

impl<T> Job<T> {
    pub(super) fn new(call: Call, tag: T) -> Self {
        Self { tag, call, regions: Vec::new(), sent: 0, rows: Vec::new() }
    }

    pub(super) fn request(&mut self, session: &Session, table: &TableName) -> Try<Request> {
        self.regions.clear();
        let first = match &mut self.call {
            Call::Get(row) | Call::Scan(row, _) => row,
            Call::Put(puts) => {
                puts.sort_by(|a, b| a.row.cmp(&b.row));
                &puts.first().ok_or_else(|| Error::invalid("a batch must have a row"))?.row
            }
        };
        self.regions.push(session.locate(table, Spot::At(first))?);
        let to = &self.regions[0];
        let region = specifier(&to.name);
        Ok(match &self.call {
            Call::Get(row) => {
                let get = proto::Get { row: row.clone(), ..Default::default() };
                Request::new(to, "Get", &GetRequest { region, get }, Vec::new())
            }
            &Call::Scan(ref start, rows) => {
                let scan = ScanRequest {
                    region: Some(region),
                    scan: Some(proto::Scan { start: start.clone(), ..Default::default() }),
                    max_results: Some(rows),
                    max_rows: Some(rows),
                    close: Some(true),
                    ..Default::default()
                };
                Request::new(to, "Scan", &scan, Vec::new())
            }
            Call::Put(puts) if puts.len() == 1 => {
                let mut encoded = Mutations::default();
                let mutation = encode(&puts[0], &mut encoded)?;
                self.sent = 1;
                let mutate = MutateRequest { region, mutation, ..Default::default() };
                Request::new(to, "Mutate", &mutate, encoded.block)
            }
            Call::Put(puts) => {
                let mut multi = MultiRequest::default();
                let mut encoded = Mutations::default();
                let mut rest = &puts[..];
                while let Some(to) = self.regions.last() {
                    let count = rest.partition_point(|put| to.range.ends_after(&put.row));
                    let mut all =
                        RegionActions { region: specifier(&to.name), ..Default::default() };
                    for (index, put) in (0..).zip(&rest[..count]) {
                        let mutation = Some(encode(put, &mut encoded)?);
                        all.actions.push(Action { index, mutation, get: None, call: None });
                    }
                    multi.regions.push(all);
                    rest = &rest[count..];
                    let next = rest.first().map(|put| session.locate(table, Spot::At(&put.row)));
                    match next.transpose()?.filter(|next| next.server == to.server) {
                        Some(next) => self.regions.push(next),
                        None => break,
                    }
                }
                self.sent = puts.len() - rest.len();
                Request::new(&self.regions[0], "Multi", &multi, encoded.block)
            }
        })
    }

    /// Takes the reply to the last request, and says whether the call is done.
    pub(super) fn take(&mut self, Response { message, mut cells, .. }: Response) -> Try<bool> {
        let Located { server, range, .. } = &*self.regions[0];
        let undecoded = || Fault::malformed(server, "a message or a cell does not decode");
        match &mut self.call {
            Call::Get(_) => {
                let result = GetResponse::decode(message).map_err(|_| undecoded())?.result;
                self.rows.push(as_block(&result, &mut cells).ok_or_else(undecoded)?);
                Ok(true)
            }
            Call::Scan(start, left) => {
                let reply = ScanResponse::decode(message).map_err(|_| undecoded())?;
                for &count in &reply.cell_counts {
                    self.rows
                        .push(cells::split(&mut cells, count as usize).map_err(|_| undecoded())?);
                }
                *left = left.saturating_sub(reply.cell_counts.len() as u32);
                match self.rows.last().and_then(|row| cells_of(row).next()) {
                    _ if *left == 0 => return Ok(true),
                    _ if !reply.more_in_region() => start.clone_from(&range.stop),
                    Some(last) if !reply.cell_counts.is_empty() => {
                        *start = KeyRange::key_after(last.row);
                    }
                    _ => return Err(Fault::malformed(server, "a scan makes no progress")),
                }
                Ok(start.is_empty())
            }
            Call::Put(puts) => {
                if puts.len() > 1 {
                    let reply = MultiResponse::decode(message).map_err(|_| undecoded())?;
                    check(server, &reply, self.sent)?;
                }
                puts.drain(..self.sent);
                Ok(puts.is_empty())
            }
        }
    }
}

/// Adds a put's cells to the block, and returns its message.
fn encode(put: &Mutation, encoded: &mut Mutations) -> Try<proto::Mutation> {
    encoded.add(put, 0)?;
    let only_puts = put.changes.iter().all(|change| matches!(change.op, Op::Put(_)));
    let message = encoded.messages.pop().filter(|_| only_puts);
    Ok(message
        .ok_or_else(|| Error::invalid("a pipeline writes only puts, of at least one cell"))?)
}

/// If one row failed, the whole request is sent again.
fn check(server: &Endpoint, reply: &MultiResponse, sent: usize) -> Try<()> {
    let results = || reply.regions.iter().flat_map(|region| &region.results);
    let of_regions = reply.regions.iter().filter_map(|region| region.exception.as_ref());
    match of_regions.chain(results().filter_map(|result| result.exception.as_ref())).next() {
        Some(exception) => Err(Fault::of_action(server, exception)),
        None if results().count() == sent => Ok(()),
        None => Err(Fault::malformed(server, "the results do not match the actions")),
    }
}
