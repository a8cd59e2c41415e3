//! Who may call a server, and the memory and threads that calls may hold, whatever the protocol.

mod budget;
mod caller;
mod permit;
mod pool;
mod session;
mod users;

pub use budget::{Busy, MemoryBudget};
pub use caller::{Caller, Denial, Policy};
pub use permit::Permit;
pub use pool::{Pool, block_in_place};
pub use session::{Direction, Session};
pub use users::{User, Users};
