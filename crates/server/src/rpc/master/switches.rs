//! The master's switches. They last until the server stops.

use std::sync::atomic::{AtomicBool, Ordering};

use rowhouse_engine::{EngineExt, Maintenance};
use rowhouse_hbase_proto::proto::{Flag, Number};
use rowhouse_hbase_proto::{Result, proto};

use crate::node::master::Switches;
use crate::rpc::Call;

pub(super) fn serve(call: &mut Call<'_>, method: &str) -> Option<Result<()>> {
    let node = call.node;
    let Switches { balancer, normalizer, janitor } = &node.master.switches;
    // A front has none of the cluster's.
    let engine = node.source.engine()?;
    let position = |switch: &AtomicBool| Flag { value: switch.load(Ordering::Relaxed) };
    let set = |switch: &AtomicBool, on: Flag| {
        Ok(Flag { value: switch.swap(on.value, Ordering::Relaxed) })
    };
    let task = |code: i64| if code == 0 { Maintenance::Splits } else { Maintenance::Merges };
    const CHANGES: [&str; 8] = [
        "Balance",
        "Normalize",
        "RunCatalogScan",
        "SetBalancerRunning",
        "SetNormalizerRunning",
        "EnableCatalogJanitor",
        "SwitchSnapshotCleanup",
        "SetSplitOrMergeEnabled",
    ];
    if CHANGES.contains(&method)
        && let Err(refusal) = node.require_operator()
    {
        return Some(Err(refusal));
    }
    Some(match method {
        "IsBalancerEnabled" | "Balance" => call.reply(position(balancer)),
        "IsNormalizerEnabled" | "Normalize" => call.reply(position(normalizer)),
        "IsCatalogJanitorEnabled" => call.reply(position(janitor)),
        "RunCatalogScan" => call.reply(Number { value: 0 }),
        "SetBalancerRunning" => call.with(|_, on| set(balancer, on)),
        "SetNormalizerRunning" => call.with(|_, on| set(normalizer, on)),
        "EnableCatalogJanitor" => call.with(|_, on| set(janitor, on)),
        "IsSnapshotCleanupEnabled" => {
            call.reply(Flag { value: engine.is_on(Maintenance::SnapshotCleanup) })
        }
        "SwitchSnapshotCleanup" => call.with(|_, on: Flag| {
            Ok(Flag { value: engine.switch(Maintenance::SnapshotCleanup, on.value) })
        }),
        "IsSplitOrMergeEnabled" => {
            call.with(|_, code: Number| Ok(Flag { value: engine.is_on(task(code.value)) }))
        }
        "SetSplitOrMergeEnabled" => call.with(|_, proto::SetSwitches { on, switches }| {
            let values = switches.into_iter().map(|code| engine.switch(task(code.into()), on));
            Ok(proto::Flags { values: values.collect() })
        }),
        _ => return None,
    })
}
