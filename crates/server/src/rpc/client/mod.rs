//! `ClientService`: reads and writes.

mod aggregate;
mod bulk_load;
mod endpoint;
mod get;
mod multi;
mod mutate;
mod results;
mod scan;

pub(super) use endpoint::is_aggregate;
pub(super) use multi::has_only_gets;
use rowhouse_hbase_proto::exception::NOT_SERVING_REGION;
use rowhouse_hbase_proto::{Exception, Result, proto};
use rowhouse_model::{Error, ErrorKind};
pub(crate) use scan::{is_new_scan, is_short_scan};

use super::Call;

/// `None` if there is no such method.
pub(crate) fn serve(call: &mut Call<'_>, method: &str) -> Option<Result<()>> {
    Some(match method {
        "Get" => call.with(get::get),
        "Mutate" => call.with(mutate::mutate),
        "Multi" => call.with(multi::multi),
        "Scan" => call.with(scan::scan),
        "ExecService" => call.with(endpoint::exec_service),
        "PrepareBulkLoad" => call.on_node(bulk_load::prepare),
        "BulkLoadHFile" => call.with(bulk_load::load),
        "CleanupBulkLoad" => call.reply(proto::Empty {}),
        _ => return None,
    })
}

/// For a call on a region, a table that has just gone is a region that is not online. The client
/// then learns the rest from `hbase:meta`.
fn in_region(error: Error) -> Exception {
    match error.kind() {
        ErrorKind::TableNotFound | ErrorKind::TableNotEnabled => {
            NOT_SERVING_REGION.because(error.to_string())
        }
        _ => error.into(),
    }
}
