//! Who may call a server, and the memory and threads that calls may hold, whatever the protocol.

mod allowance;
mod budget;
mod caller;
mod loan;
mod permit;
mod pool;
mod session;
mod users;

pub use allowance::Share;
pub use budget::{MemoryBudget, NoMemory, Use};
pub use caller::{Caller, Denial, Policy};
pub use loan::Loan;
pub use permit::Permit;
pub use pool::{Pool, block_in_place};
pub use session::{Direction, Session};
pub use users::{Credential, User, Users};
