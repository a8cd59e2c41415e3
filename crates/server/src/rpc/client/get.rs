//! Gets.

use rowhouse_hbase_proto::{Result, convert, proto, rpc};
use rowhouse_model::{Bytes, Filter, KeyRange, Scan, Store};

use super::in_region;
use super::results::Results;
use crate::node::layout::{Layout, ServedRegion};
use crate::node::system;
use crate::rpc::Call;

pub(super) fn get(call: &mut Call<'_>, request: proto::GetRequest) -> Result<proto::GetResponse> {
    let layout = call.layout_to_read(&request.region.name);
    // Clients before 1.3 do not look for the cells of a single get in a block.
    let in_block = call.peer.takes_blocks && call.peer.version >= (1, 3);
    let region = layout.online(&request.region.name)?;
    let mut get = request.get;
    // Clients that give no version take the refusal of this for a sign of HBase 2.
    if get.closest_row_before() && call.peer.version.0 == 1 && !region.table.is_system {
        get.closest_row_before = None;
        get.row = row_at_or_before(call, region, &get)?.unwrap_or(get.row);
    }
    let (result, _) = read(call, &layout, region, &get, in_block)?;
    Ok(proto::GetResponse { result })
}

fn row_at_or_before(
    call: &Call<'_>,
    region: &ServedRegion,
    get: &proto::Get,
) -> Result<Option<Bytes>> {
    let rows = KeyRange::new("", KeyRange::key_after(&get.row)).intersect(&region.range);
    let scan =
        Scan::new(rows, convert::get_selection(get)?.filtered(Filter::FirstKeyOnly)).reversed(true);
    let row =
        call.store().rows(region.table.name(), scan).and_then(|mut rows| rows.next().transpose());
    Ok(row.map_err(in_region)?.map(|row| row.key))
}

/// Returns the row and its weight. After an error, the block is as it was.
pub(super) fn read(
    call: &mut Call<'_>,
    layout: &Layout,
    region: &ServedRegion,
    get: &proto::Get,
    in_block: bool,
) -> Result<(proto::Cells, u64)> {
    region.check_holds(&get.row)?;
    let selection = convert::get_selection(get)?;
    let (store, table): (&dyn Store, _) = match region.table.is_system {
        true => {
            (&*layout.system_tables(call.node)?.engine, &system::stored_name(region.table.name()))
        }
        false => (call.store(), region.table.name()),
    };
    if get.existence_only() {
        let exists = (region.table.is_system && get.row == rpc::GUARDS_DESIGNS)
            || store.exists(table, &get.row, &selection).map_err(in_region)?;
        return Ok((proto::Cells { exists: Some(exists), ..Default::default() }, 0));
    }
    let before = call.cells_out.len();
    let mut results = Results::new(in_block.then_some(call.cells_out))
        .with_tags(call.peer.takes_tags)
        .drawing_on(&mut call.permit, 0);
    let read = store.read_rows(table, &[&get.row], &selection, &mut results).map_err(in_region);
    let outcome = read.and_then(|_| results.check_size());
    let weight = results.weight;
    outcome.map(|()| (results.into_row(), weight)).inspect_err(|_| call.cells_out.truncate(before))
}
