//! The bound on what a query keeps in hash tables.

use super::{QueryError, Result};

/// What any entry of a hash table takes.
const ENTRY_BYTES: usize = 64;

/// What is left of the memory for groups and distinct values.
#[derive(Clone, Copy)]
pub(super) struct Allowance(pub(super) usize);

impl Allowance {
    /// Pays for one more entry, which holds that many bytes.
    pub(super) fn spend(&mut self, bytes: usize) -> Result<()> {
        let why = "the groups or distinct values take more memory than this query may have; narrow it \
                   with WHERE, or run it with `rowhouse query`";
        let left = self.0.checked_sub(bytes + ENTRY_BYTES);
        self.0 = left.ok_or_else(|| QueryError::Compute(why.to_owned()))?;
        Ok(())
    }
}
