//! Snapshots, clones and restores.

use rowhouse_hbase_proto::convert::snapshot_message;
use rowhouse_hbase_proto::exception::{
    CANNOT_SNAPSHOT, Class, SNAPSHOT_NOT_FOUND, TABLE_NOT_FOUND, UNKNOWN_SNAPSHOT,
};
use rowhouse_hbase_proto::proto::{Empty, Number, OnSnapshot};
use rowhouse_hbase_proto::{Result, proto};
use rowhouse_model::{Admin, SnapshotInfo, TableName};

use crate::node::View;
use crate::rpc::Call;

/// How long a client is told to wait for what is done already.
pub(super) const EXPECTED_TIMEOUT_MS: i64 = 60_000;

pub(super) fn serve(call: &mut Call<'_>, method: &str) -> Option<Result<()>> {
    Some(match method {
        "Snapshot" => call.on_node(take),
        "RestoreSnapshot" => call.with(restore_or_clone),
        "IsRestoreSnapshotDone" => call.reply(proto::Flag { value: true }),
        "IsSnapshotDone" => call.on_node(|node, request: OnSnapshot| {
            let snapshot = snapshot_message(&find(node, &request, UNKNOWN_SNAPSHOT)?);
            Ok(proto::SnapshotDone { done: true, snapshot })
        }),
        "DeleteSnapshot" => call.on_node(|node, request: OnSnapshot| {
            Ok(node.store().drop_snapshot(&request.snapshot.name).map(|()| Empty {})?)
        }),
        "GetCompletedSnapshots" => call.on_node(|node, Empty {}| {
            let snapshots = node.store().snapshots()?.iter().map(snapshot_message).collect();
            Ok(proto::Snapshots { snapshots })
        }),
        _ => return None,
    })
}

fn find(node: &View, request: &OnSnapshot, missing: Class) -> Result<SnapshotInfo> {
    let name = &request.snapshot.name;
    let found = node.store().snapshots()?.into_iter().find(|snapshot| snapshot.name == *name);
    found.ok_or_else(|| missing.because(format!("there is no snapshot {name}")))
}

fn take(node: &View, request: OnSnapshot) -> Result<proto::SnapshotStarted> {
    let OnSnapshot { snapshot, nonce_group, nonce } = request;
    let ttl_ms =
        u64::try_from(snapshot.ttl_seconds).ok().and_then(|seconds| seconds.checked_mul(1000));
    let taken = node.master.procedure((nonce_group, nonce), || {
        Ok(node.store().snapshot(&snapshot.name, &snapshot.table.parse()?, ttl_ms)?)
    });
    let id = taken.map_err(|exception| match exception.class() {
        TABLE_NOT_FOUND => exception.reclassed(CANNOT_SNAPSHOT),
        _ => exception,
    })?;
    Ok(proto::SnapshotStarted { timeout_ms: EXPECTED_TIMEOUT_MS, procedure: Some(id.value) })
}

/// One call does both: it clones if the table that it names is not there.
fn restore_or_clone(call: &mut Call<'_>, request: OnSnapshot) -> Result<Number> {
    let node = call.node;
    let store = call.store();
    let table: TableName = request.snapshot.table.parse()?;
    node.master.procedure((request.nonce_group, request.nonce), || {
        let snapshot = find(node, &request, SNAPSHOT_NOT_FOUND)?;
        Ok(match snapshot.table == table && store.table(&table).is_ok() {
            true => store.restore_snapshot(&snapshot.name),
            false => store.clone_snapshot(&snapshot.name, &table),
        }?)
    })
}
