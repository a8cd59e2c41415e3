//! `COPY … FROM STDIN` and `COPY … TO STDOUT`.

mod input;
mod layout;
mod reader;

use std::io::{BufReader, Seek, Write};
use std::sync::Arc;

pub(super) use layout::Layout;
use pgwire::messages::copy::{CopyDone, CopyInResponse};
use rowhouse_service::Status;
use rowhouse_sql::{Arguments, CopyIn, StatementExt, Template};
use rowhouse_table::{Catalog, Error, TableErrorExt};
use sqlparser::tokenizer::Token;

use super::command::Words;
use super::execute::Call;
use super::results::{Formats, Rows};
use super::statement::Body;
use super::wire::DROPPED;
use super::{Failure, Portal, Prepared, Result, Session, Wire};

/// What is sent is kept in memory up to this size, and then in a file.
const SPOOLED_BYTES: usize = 1 << 20;

pub(super) struct Copy {
    direction: Direction,
    layout: Layout,
}

enum Direction {
    /// With an `INSERT` that names the same table and columns.
    In(Box<Template>),
    Out(Arc<Prepared>),
}

impl Copy {
    pub(super) fn parse(catalog: &Catalog, text: &str) -> Result<Self> {
        let mut words = Words::new(text)?;
        words.next();
        let start = words.place();
        let mut table = None;
        while !words.is_at_end() && !["(", "from", "to"].iter().any(|it| words.is_next(it)) {
            words.next();
            table = Some(&text[start..words.place()]);
        }
        let bracketed = words.is_next("(").then(|| bracketed(&mut words)).transpose()?;
        let inner = bracketed.clone().map(|range| &text[range]);
        let direction = match (table, inner) {
            (Some(table), _) if words.eat("from stdin") => {
                let columns = inner.map_or(String::new(), |names| format!("({names})"));
                let insert = Template::parse(
                    catalog,
                    &format!("INSERT INTO {table} {columns} VALUES (NULL)"),
                    &[],
                );
                Direction::In(insert.map_err(unplaced)?.into())
            }
            (Some(table), _) if words.eat("to stdout") => {
                let query = format!("SELECT {} FROM {table}", inner.unwrap_or("*"));
                Direction::Out(Prepared::query(catalog, &query, &[]).map_err(unplaced)?.into())
            }
            (None, Some(query)) if words.eat("to stdout") => {
                let before = &text[..bracketed.map_or(0, |range| range.start)];
                Direction::Out(
                    Prepared::query(catalog, query, &[]).map_err(|it| it.after(before))?.into(),
                )
            }
            _ if words.eat("from") || words.eat("to") => {
                let failure = Failure::unsupported("COPY with a file or a program of the server's");
                return Err(failure.hint("use STDIN or STDOUT, as psql's \\copy does"));
            }
            _ => return Err(words.expected("FROM STDIN or TO STDOUT")),
        };
        Ok(Self { direction, layout: Layout::parse(&mut words)? })
    }
}

/// Takes a pair of brackets, and returns the bytes between them.
fn bracketed(words: &mut Words<'_>) -> Result<std::ops::Range<usize>> {
    words.next();
    let start = words.place();
    let mut depth = 1;
    loop {
        let end = words.place();
        match words.next() {
            Some(Token::LParen) => depth += 1,
            Some(Token::RParen) if depth == 1 => return Ok(start..end),
            Some(Token::RParen) => depth -= 1,
            Some(_) => {}
            None => return Err(words.expected("`)`")),
        }
    }
}

/// For a fault in a statement that the client has not written.
fn unplaced(failure: impl Into<Failure>) -> Failure {
    let mut failure = failure.into();
    failure.position = None;
    failure
}

impl Session {
    /// Returns the number of records.
    pub(super) fn copy(&mut self, wire: &mut Wire<'_>, copy: &Copy, call: Call) -> Result<u64> {
        match &copy.direction {
            Direction::In(insert) => self.copy_in(wire, insert, &copy.layout, call),
            Direction::Out(query) => self.copy_out(wire, query, &copy.layout, call),
        }
        .map_err(unplaced)
    }

    fn copy_out(
        &mut self,
        wire: &mut Wire<'_>,
        query: &Arc<Prepared>,
        layout: &Layout,
        call: Call,
    ) -> Result<u64> {
        let formats = Formats::new(&[layout.is_binary().into()])?;
        let call = Call { describes: false, limit: None, ..call };
        let mut portal = Portal::of(query.clone(), Arguments::default(), formats.clone());
        let held = (!query.is_query()).then(|| self.run(wire, &mut portal, call)).transpose()?;
        let mut rows = Rows::new(wire, formats, self.settings.zone());
        rows.copy = Some(layout);
        if let Some(mut result) = held {
            layout.begin_output(rows.wire, result.columns.as_deref().unwrap_or_default())?;
            self.fetch(&mut result, &mut rows, call, true)?;
        } else if let Body::Sql(template) = &query.body {
            self.stream(query, template, Arguments::default(), &mut rows, false)?;
        }
        let count = rows.sent;
        layout.end_output(wire)?;
        wire.send(&CopyDone::new()).map(|()| count)
    }

    /// All of the input is taken first, so that no writer waits for a slow client.
    fn copy_in(
        &mut self,
        wire: &mut Wire<'_>,
        insert: &Template,
        layout: &Layout,
        call: Call,
    ) -> Result<u64> {
        self.check_writable("COPY")?;
        self.set_patience(wire, true)?;
        let statement = insert.with(Arguments::default())?;
        let catalog = self.sql.catalog()?;
        let fields =
            CopyIn::fields(catalog, &statement).map_err(|error| statement.locate(error))?;
        let format = i16::from(layout.is_binary());
        wire.send(&CopyInResponse::new(
            format as i8,
            fields.len() as i16,
            vec![format; fields.len()],
        ))?;
        wire.flush()?;

        let mut spool =
            tempfile::spooled_tempfile_in(SPOOLED_BYTES, &catalog.resources().spill_folder);
        loop {
            wire.caller.permit().release();
            catalog.resources().check_stop()?;
            match wire.receive()? {
                Some((b'd', bytes)) => spool.write_all(&bytes).map_err(Error::spill)?,
                Some((b'c', _)) => break,
                Some((b'H' | b'S', _)) => {}
                Some((b'f', why)) => {
                    let why = String::from_utf8_lossy(why.strip_suffix(&[0]).unwrap_or(&why))
                        .into_owned();
                    return Err(Failure::new(
                        "57014",
                        format!("the client has given the COPY up: {why}"),
                    ));
                }
                Some((DROPPED, _)) => return Err(wire.shortage.into()),
                _ => return Err(Failure::violation("expected the data of a COPY").fatal()),
            }
        }
        spool.rewind().map_err(Error::spill)?;
        self.join_batch(wire, call)?;
        // Only a transaction is all or nothing on a cluster.
        let is_own_commit = self.sql.status() == Status::Idle && self.node.source.is_front();
        if is_own_commit {
            self.sql.begin_batch();
        }
        let catalog = self.sql.catalog()?;
        let mut target = CopyIn::new(catalog, statement.table(), &fields)?;
        let count = input::read(
            BufReader::with_capacity(1 << 20, spool),
            layout,
            (statement.table(), &fields),
            catalog.resources(),
            &mut target,
        )?;
        target.commit()?;
        if is_own_commit { self.commit().map(|()| count) } else { Ok(count) }
    }
}
