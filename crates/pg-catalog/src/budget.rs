//! The limits on one run of a query.

use std::cell::Cell;

use crate::error::{Result, fail};
use crate::value::Value;

const MAX_STEPS: usize = 50_000_000;
const MAX_BYTES: usize = 256 << 20;
/// This bounds what grows a text by a fixed factor, such as reading it as an array.
const MAX_TEXT_BYTES: usize = 4 << 20;

/// What a run has used. Bytes are never given back, so their limit also bounds what is held at
/// once.
#[derive(Default)]
pub(crate) struct Budget {
    steps: Cell<usize>,
    bytes: Cell<usize>,
}

impl Budget {
    /// A step is about the work of comparing two short values.
    pub(crate) fn work(&self, steps: usize) -> Result<()> {
        self.steps.set(self.steps.get().saturating_add(steps));
        if self.steps.get() > MAX_STEPS {
            fail!("54000", "the catalog query takes more than {MAX_STEPS} steps: narrow it");
        }
        Ok(())
    }

    /// Pays for using a value, which takes time by its size.
    pub(crate) fn handle(&self, value: &Value) -> Result<()> {
        if value.text().len() > MAX_TEXT_BYTES {
            fail!(
                "54000",
                "the catalog query makes a text of more than {} MiB",
                MAX_TEXT_BYTES >> 20
            );
        }
        self.work(value.size() / size_of::<Value>())
    }

    /// Whatever may be much larger than what it is made from is paid for before it is made.
    pub(crate) fn allocate(&self, bytes: usize) -> Result<()> {
        self.bytes.set(self.bytes.get().saturating_add(bytes));
        if self.bytes.get() > MAX_BYTES {
            fail!("54000", "the catalog query needs more than {} MiB: narrow it", MAX_BYTES >> 20);
        }
        Ok(())
    }
}
