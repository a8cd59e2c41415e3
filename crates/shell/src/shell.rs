//! What a command works with.

use std::collections::HashMap;
use std::io;

use rowhouse_model::Store;
use rowhouse_service::Database;

use crate::Front;
use crate::error::{Result, Stop};
use crate::output::Output;
use crate::value::Value;

pub(crate) struct Shell<'a> {
    pub(crate) store: &'a dyn Store,
    pub(crate) front: &'a dyn Front,
    pub(crate) out: Output<'a>,
    pub(crate) variables: HashMap<String, Value>,
    pub(crate) decode_keys: bool,
    pub(crate) db: &'a Database,
    /// Reads a yes or a no. `None` at the end of the input.
    pub(crate) answer: &'a dyn Fn() -> io::Result<Option<bool>>,
}

impl Shell<'_> {
    /// Fails after Ctrl-C.
    pub(crate) fn check_stop(&self) -> Result<()> {
        self.db.resources().check_stop().map_err(|_| Stop::Failed("interrupted".to_owned()))
    }

    pub(crate) fn confirm(&mut self, question: std::fmt::Arguments<'_>) -> Result<bool> {
        self.out.lines(&format!("\n{question} (y/n)?"))?;
        self.out.flush()?;
        match (self.answer)() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Ok(false),
            answer => answer?
                .ok_or_else(|| Stop::Failed("no answer came: put y on the next line".to_owned())),
        }
    }
}
