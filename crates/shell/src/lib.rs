//! The commands of HBase's shell, in their Ruby spelling and with their output, on any store.

mod arguments;
mod commands;
mod completion;
mod describe;
mod error;
mod evaluate;
mod formatter;
mod front;
mod input;
mod output;
mod ruby;
mod session;
mod shell;
mod value;

pub use front::{Ending, Front, KeyReader, Source};
pub use session::run;
