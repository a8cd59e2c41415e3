//! What the shell and the program around it give each other.

use std::path::PathBuf;

use rowhouse_model::TableName;

/// Where commands come from.
pub enum Source {
    /// A terminal, with its history in this file.
    Terminal(Option<PathBuf>),
    /// Standard input. After an error the commands go on.
    Pipe,
    /// A script, which stops at its first error.
    Script(Vec<u8>),
}

/// How a shell ended.
#[derive(Debug, Default)]
pub struct Ending {
    /// What `exit` was given, if anything.
    pub status: Option<u8>,
    /// How many commands failed. Those typed at a terminal do not count.
    pub failures: usize,
    /// The line and the message of the first of them.
    pub first_failure: Option<(usize, String)>,
}

/// Spells a row key as the fields that it is made of, if it is.
pub type KeyReader = Box<dyn Fn(&[u8]) -> Option<String>>;

/// What the shell leaves to the program around it. An error is a message for the user.
pub trait Front {
    /// Runs SQL, and prints its results.
    fn sql(&self, text: &str) -> Result<(), String>;

    /// `None` for a table with no design.
    fn key_reader(&self, table: &TableName) -> Result<Option<KeyReader>, String>;

    /// Text with whatever a terminal would obey spelled out.
    fn inert(&self, text: &str) -> String;
}
