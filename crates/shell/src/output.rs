//! Prints as HBase's shell does: in padded columns on a terminal, and otherwise plainly.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Stdout, Write};

use crate::Front;

pub(crate) struct Output<'a> {
    out: BufWriter<Stdout>,
    /// Only for a terminal.
    guard: Option<&'a dyn Front>,
    /// The terminal's, where columns are padded.
    pub(crate) width: Option<usize>,
}

impl<'a> Output<'a> {
    pub(crate) fn new(front: &'a dyn Front) -> Self {
        let guard = io::stdout().is_terminal().then_some(front);
        Self { out: BufWriter::with_capacity(64 << 10, io::stdout()), guard, width: None }
    }

    pub(crate) fn line(&mut self, line: impl Display) -> io::Result<()> {
        match self.guard {
            Some(front) => writeln!(self.out, "{}", front.inert(&line.to_string())),
            None => writeln!(self.out, "{line}"),
        }
    }

    pub(crate) fn lines(&mut self, text: &str) -> io::Result<()> {
        text.split('\n').try_for_each(|line| self.line(line))
    }

    pub(crate) fn header(&mut self, left: &str, right: &str) -> io::Result<()> {
        let width = self.width.map_or(0, |width| width / 4);
        self.line(format_args!("{left:width$}  {right}"))
    }

    pub(crate) fn row(&mut self, left: &str, right: &str) -> io::Result<()> {
        let Some(width) = self.width.filter(|&width| width >= 8) else {
            return self.line(format_args!(" {left} {right}"));
        };
        let mut left = left.chars().peekable();
        let mut right = right.chars().peekable();
        let quarter = width / 4;
        while left.peek().or(right.peek()).is_some() {
            let left: String = left.by_ref().take(quarter).collect();
            let right: String = right.by_ref().take(width - quarter - 2).collect();
            self.line(format_args!(" {left:quarter$} {right}"))?;
        }
        Ok(())
    }

    pub(crate) fn footer(&mut self, rows: impl Display) -> io::Result<()> {
        self.line(format_args!("{rows} row(s)"))
    }

    /// A title, the names one to a line, and their number.
    pub(crate) fn list(&mut self, title: &str, names: &[String]) -> io::Result<()> {
        self.line(title)?;
        names.iter().try_for_each(|name| self.line(name))?;
        self.footer(names.len())
    }

    pub(crate) fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
