//! The binary, as a user runs it.
