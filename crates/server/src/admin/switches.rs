//! The master's switches. They last until the server stops.

use std::sync::atomic::{AtomicBool, Ordering};

use rowhouse_engine::Chore;
use rowhouse_wire::Result;
use rowhouse_wire::proto::{self, Flag, Number};

use crate::rpc::Call;

/// One server has nothing to balance, normalise or tidy, so these three only hold their positions.
pub(super) struct Switches {
    pub(super) balancer: AtomicBool,
    normalizer: AtomicBool,
    janitor: AtomicBool,
}

impl Default for Switches {
    fn default() -> Self {
        Self { balancer: true.into(), normalizer: true.into(), janitor: true.into() }
    }
}

pub(super) fn serve(call: &mut Call<'_>, method: &str) -> Option<Result<()>> {
    let node = call.node;
    let (Switches { balancer, normalizer, janitor }, engine) =
        (&node.master.switches, &node.engine);
    let position = |switch: &AtomicBool| Flag { value: switch.load(Ordering::Relaxed) };
    let set = |switch: &AtomicBool, on: Flag| {
        Ok(Flag { value: switch.swap(on.value, Ordering::Relaxed) })
    };
    let chore = |code: i64| if code == 0 { Chore::Splits } else { Chore::Merges };
    Some(match method {
        "IsBalancerEnabled" | "Balance" => call.reply(position(balancer)),
        "IsNormalizerEnabled" | "Normalize" => call.reply(position(normalizer)),
        "IsCatalogJanitorEnabled" => call.reply(position(janitor)),
        "RunCatalogScan" => call.reply(Number { value: 0 }),
        "SetBalancerRunning" => call.with(|_, on| set(balancer, on)),
        "SetNormalizerRunning" => call.with(|_, on| set(normalizer, on)),
        "EnableCatalogJanitor" => call.with(|_, on| set(janitor, on)),
        "IsSnapshotCleanupEnabled" => {
            call.reply(Flag { value: engine.is_on(Chore::SnapshotCleanup) })
        }
        "SwitchSnapshotCleanup" => call.with(|_, on: Flag| {
            Ok(Flag { value: engine.switch(Chore::SnapshotCleanup, on.value) })
        }),
        "IsSplitOrMergeEnabled" => {
            call.with(|_, code: Number| Ok(Flag { value: engine.is_on(chore(code.value)) }))
        }
        "SetSplitOrMergeEnabled" => call.with(|_, proto::SetSwitches { on, switches }| {
            Ok(proto::Flags {
                values: switches
                    .into_iter()
                    .map(|code| engine.switch(chore(code.into()), on))
                    .collect(),
            })
        }),
        _ => return None,
    })
}
