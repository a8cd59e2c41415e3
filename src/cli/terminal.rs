//! Notes for the user.

use std::fmt::Display;
use std::io::Write as _;

use rowhouse_formats::terminal::inert;

/// Writes a line to standard error. If that is closed, there is no one to tell.
pub(super) fn tell(message: impl Display) {
    let _ = writeln!(std::io::stderr(), "{}", inert(&message.to_string()));
}
