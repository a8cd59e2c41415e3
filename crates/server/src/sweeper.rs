//! The thread that ends what has had its time: connections, jobs, scanners and nonces. It also makes
//! the tables of the periods that come next.

use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use std::{io, thread};

use rowhouse_console::Console;
use rowhouse_service::Scanners;

use crate::net::{Connections, Scheduler};
use crate::node::Node;

/// As in HBase, a retry is known for one at least this long.
const NONCE_SECONDS: u64 = 30 * 60;

/// Far below an hour, which is the shortest period.
const PERIOD_SECONDS: u64 = 5;

/// Stops when dropped.
pub(crate) struct Sweeper(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Sweeper {
    pub(crate) fn start(
        node: Arc<Node>,
        console: Arc<Console>,
        scheduler: Arc<Scheduler>,
        ports: Vec<Arc<Connections>>,
    ) -> io::Result<Self> {
        let (stop, stopped) = mpsc::channel();
        let mut has_periods = node.prepare_periods();
        let sweep = move || {
            let tick = || stopped.recv_timeout(Duration::from_secs(1));
            for second in (1u64..).take_while(|_| tick() == Err(RecvTimeoutError::Timeout)) {
                let pools = [&node.pool, &node.syncers, &scheduler.pool];
                let lack_memory =
                    node.service.budget.was_short() || pools.iter().any(|it| it.is_strained());
                let now = Instant::now();
                for connections in &ports {
                    connections.evict(|it| {
                        it.eviction_reason(now, lack_memory).or_else(|| node.dismissal(it))
                    });
                }
                node.service.budget.tick();
                node.service.calls.tick();
                scheduler.close_idle(now);
                node.service.jobs.stop_overdue();
                node.service.sql.stop_overdue(now);
                if second.is_multiple_of(Console::TICK.as_secs()) {
                    console.tick();
                }
                if second.is_multiple_of(Scanners::SWEEP_PERIOD.as_secs()) {
                    node.service.scanners.sweep();
                }
                if !has_periods || second.is_multiple_of(PERIOD_SECONDS) {
                    has_periods = node.prepare_periods();
                }
                if second.is_multiple_of(NONCE_SECONDS) {
                    node.service.nonces.end_period();
                }
            }
        };
        Ok(Self(Some((stop, thread::Builder::new().name("sweeper".into()).spawn(sweep)?))))
    }
}

impl Drop for Sweeper {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            drop(thread.join());
        }
    }
}
