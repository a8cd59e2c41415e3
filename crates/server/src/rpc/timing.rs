//! How long a call takes, and what it was if that is long.

use std::time::{Duration, Instant};

use rowhouse_hbase_proto::rpc::Request;
use rowhouse_hbase_proto::{Message, part_at, proto, region};
use rowhouse_model::{Bytes, Escaped, TableName};
use rowhouse_service::{CallKind, Calls};

/// Keeps the request, which is decoded again only to describe a slow call.
pub(super) struct Timing {
    started: Instant,
    method: Bytes,
    message: Bytes,
}

impl Timing {
    pub(super) fn start(request: &Request) -> Self {
        let method = request.header.method.clone();
        let message = request.message.clone();
        Self { started: Instant::now(), method, message }
    }

    pub(super) fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub(super) fn end(self, calls: &Calls, now: Instant) {
        let kind = match &self.method[..] {
            b"Get" => CallKind::Get,
            b"Scan" => CallKind::Scan,
            b"ExecService" if super::client::is_aggregate(&self.message) => CallKind::Scan,
            b"Mutate" | b"ExecService" => CallKind::Write,
            b"Multi" => CallKind::Batch,
            _ => CallKind::Admin,
        };
        // A region's name starts with its table's.
        let region = match kind {
            CallKind::Admin => None,
            CallKind::Batch => part_at(&self.message, &[1, 1, 2]),
            _ => part_at(&self.message, &[1, 2]),
        };
        let table = region::meta_parts(region.unwrap_or_default()).0;
        calls.observe("rpc", kind, table, now - self.started, || {
            let named = str::from_utf8(table).ok().and_then(|name| TableName::new(name).ok());
            let subject = self.subject(Escaped(table)).unwrap_or_default();
            (format!("{}{subject}", Escaped(&self.method)), named.into_iter().collect())
        });
    }

    fn subject(&self, table: Escaped<'_>) -> Option<String> {
        let message = self.message.clone();
        Some(match &self.method[..] {
            b"Get" => {
                let request = proto::GetRequest::decode(message).ok()?;
                format!(" in {table}, row {}", Escaped(&request.get.row))
            }
            b"Mutate" => {
                let request = proto::MutateRequest::decode(message).ok()?;
                format!(" in {table}, row {}", Escaped(&request.mutation.row?))
            }
            b"Multi" => {
                let regions = proto::MultiRequest::decode(message).ok()?.regions;
                let actions: usize = regions.iter().map(|region| region.actions.len()).sum();
                format!(" of {actions} in {table}")
            }
            b"Scan" => match proto::ScanRequest::decode(message).ok()? {
                proto::ScanRequest { scan: Some(scan), .. } => {
                    format!(" in {table}, from {:?}", Escaped(&scan.start))
                }
                next => format!(" with scanner {}", next.scanner_id?),
            },
            _ => return None,
        })
    }
}
