//! How long a call takes, and what it was if that is long.

use std::time::{Duration, Instant};

use rowhouse_hbase_proto::rpc::Request;
use rowhouse_hbase_proto::{Message, proto};
use rowhouse_model::{Bytes, Escaped};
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
        calls.observe("rpc", kind, now - self.started, || {
            format!("{}{}", Escaped(&self.method), self.subject().unwrap_or_default())
        });
    }

    fn subject(&self) -> Option<String> {
        let message = self.message.clone();
        // A region's name starts with its table's.
        let table = |region: &proto::RegionSpecifier| {
            Escaped(region.name.split(|byte| *byte == b',').next().unwrap_or_default()).to_string()
        };
        Some(match &self.method[..] {
            b"Get" => {
                let request = proto::GetRequest::decode(message).ok()?;
                format!(" in {}, row {}", table(&request.region), Escaped(&request.get.row))
            }
            b"Mutate" => {
                let request = proto::MutateRequest::decode(message).ok()?;
                format!(" in {}, row {}", table(&request.region), Escaped(&request.mutation.row?))
            }
            b"Multi" => {
                let regions = proto::MultiRequest::decode(message).ok()?.regions;
                let actions: usize = regions.iter().map(|region| region.actions.len()).sum();
                format!(" of {actions} in {}", table(&regions.first()?.region))
            }
            b"Scan" => match proto::ScanRequest::decode(message).ok()? {
                proto::ScanRequest { region: Some(region), scan: Some(scan), .. } => {
                    format!(" in {}, from {:?}", table(&region), Escaped(&scan.start))
                }
                next => format!(" with scanner {}", next.scanner_id?),
            },
            _ => return None,
        })
    }
}
