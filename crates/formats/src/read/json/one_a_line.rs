//! Rewrites a JSON array, or a run of objects that span lines, as JSON Lines.
//!
//! It follows only strings and brackets. Whether a value is valid is for the parser to say.

use std::io;
use std::io::Read;

use crate::read::source::Stream;

pub(crate) struct OneALine {
    inner: Stream,
    /// Whether the values are inside an array that is still open.
    in_array: bool,
    depth: usize,
    state: State,
    /// Whether the current output line has anything on it.
    line_started: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Plain,
    InString,
    AfterBackslash,
    InComment,
}

impl OneALine {
    pub(crate) fn new(inner: Stream) -> Self {
        Self { inner, in_array: false, depth: 0, state: State::Plain, line_started: false }
    }

    /// The byte that `byte` becomes, if any.
    fn step(&mut self, byte: u8) -> Option<u8> {
        match (self.state, byte) {
            (State::InComment, b'\n' | b'\r') => self.state = State::Plain,
            (State::InComment, _) => {}
            // A raw line end is invalid in a string. Another control character keeps it so.
            (State::InString | State::AfterBackslash, b'\n' | b'\r') => return Some(0x0B),
            (State::InString | State::AfterBackslash, _) => {
                self.state = match (self.state, byte) {
                    (State::InString, b'"') => State::Plain,
                    (State::InString, b'\\') => State::AfterBackslash,
                    _ => State::InString,
                };
                return Some(byte);
            }
            (State::Plain, b'/' | b'`') => self.state = State::InComment,
            (State::Plain, _) => return self.step_outside_strings(byte),
        }
        None
    }

    fn step_outside_strings(&mut self, byte: u8) -> Option<u8> {
        let between_values = self.depth == 0;
        match byte {
            b'[' if between_values && !self.in_array => self.in_array = true,
            b']' if between_values && self.in_array => self.in_array = false,
            b',' | b' ' | b'\t' | b'\n' | b'\r' if between_values => {}
            b'\n' | b'\r' => return Some(b' '),
            _ => {
                match byte {
                    b'"' => self.state = State::InString,
                    b'{' | b'[' => self.depth += 1,
                    b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                    _ => {}
                }
                self.line_started = true;
                return Some(byte);
            }
        }
        std::mem::take(&mut self.line_started).then_some(b'\n')
    }
}

impl Read for OneALine {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.inner.read(buffer)?;
            if read == 0 && self.in_array && !buffer.is_empty() {
                let problem = "the JSON array is never closed, so the file was probably cut short";
                return Err(io::Error::other(problem));
            }
            let mut written = 0;
            for at in 0..read {
                if let Some(byte) = self.step(buffer[at]) {
                    buffer[written] = byte;
                    written += 1;
                }
            }
            if written > 0 || read == 0 {
                return Ok(written);
            }
        }
    }
}
