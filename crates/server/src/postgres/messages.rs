//! The messages of simple and extended queries.

use std::sync::Arc;

use bytes::BytesMut;
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, Close, CloseComplete, Describe, Execute, Parse, ParseComplete,
};
use pgwire::messages::simplequery::Query;
use rowhouse_service::Loan;
use rowhouse_sql::Template;

use super::execute::Call;
use super::results::{Formats, description};
use super::statement::{BASE_BYTES, BYTES_A_BYTE, Body, parsed_bytes};
use super::wire::{DROPPED, decode};
use super::{Failure, Portal, Prepared, Result, Session, Wire};

const UNCOUNTED_BYTES: usize = 32 << 10;
const EXECUTE: u8 = b'E';
pub(super) const SYNC: u8 = b'S';

impl Session {
    /// An error ends the connection.
    pub(super) fn answer(&mut self, wire: &mut Wire<'_>, tag: u8, body: BytesMut) -> Result {
        let is_simple = tag == b'Q' || tag == DROPPED && body[..] == *b"Q";
        self.is_skipping &= tag != SYNC;
        let outcome = match tag {
            _ if self.is_skipping => return Ok(()),
            SYNC => return self.finish_call(wire),
            b'H' => return Ok(wire.flush()?),
            // The rest of a COPY that has failed.
            b'd' | b'c' | b'f' => return Ok(()),
            b'Q' => decode(body, 1).and_then(|query: Query| self.query(wire, &query.query)),
            b'P' => decode(body, 2).and_then(|parse| self.parse(wire, parse)),
            b'B' => decode(body, 2).and_then(|bind| self.bind(wire, bind)),
            b'D' => decode(body, 0).and_then(|describe| self.describe_target(wire, describe)),
            b'C' => decode(body, 0).and_then(|close| self.close(wire, close)),
            EXECUTE => decode(body, 1).and_then(|execute| self.execute_portal(wire, execute, None)),
            DROPPED => Err(wire.shortage.into()),
            _ => Err(Failure::unsupported(format!("the message `{}`", char::from(tag))).fatal()),
        };
        if let Err(failure) = outcome {
            self.report(wire, failure)?;
            self.is_skipping = !is_simple;
        }
        if is_simple { self.finish_call(wire) } else { Ok(()) }
    }

    fn prepare(&self, wire: &Wire<'_>, text: &str, declared: &[u32]) -> Result<Prepared> {
        wire.caller.permit().hold_unpacked(parsed_bytes(text))?;
        let prepared = Prepared::parse(self.sql.names(), text, declared)?;
        if !prepared.ends_failure() {
            self.sql.check_usable()?;
        }
        Ok(prepared)
    }

    fn query(&mut self, wire: &mut Wire<'_>, script: &str) -> Result {
        self.statements.remove("");
        wire.caller.permit().hold_unpacked(parsed_bytes(script))?;
        let is_one = !script.trim_end().trim_end_matches(';').contains(';');
        let mut texts = if is_one { Vec::new() } else { Template::split(script) };
        if texts.is_empty() {
            texts.push(if is_one { script } else { "" });
        }
        for (at, text) in texts.iter().enumerate() {
            let before =
                script.get(..(text.as_ptr() as usize).wrapping_sub(script.as_ptr() as usize));
            let outcome = self.prepare(wire, text, &[]).and_then(|prepared| {
                let mut portal = Portal::new(prepared.into(), &[], &[], Formats::default())?;
                self.execute(
                    wire,
                    &mut portal,
                    Call { describes: true, limit: None, is_last: Some(at + 1 == texts.len()) },
                )
            });
            outcome.map_err(|failure| failure.after(before.unwrap_or_default()))?;
        }
        Ok(())
    }

    fn parse(
        &mut self,
        wire: &mut Wire<'_>,
        Parse { name, query, type_oids, .. }: Parse,
    ) -> Result {
        let name = name.unwrap_or_default();
        self.statements.remove("");
        if self.statements.contains_key(&name) {
            return Err(Failure::new(
                "42P05",
                format!("there is a prepared statement called `{name}` already"),
            ));
        }
        let mut prepared = self.prepare(wire, &query, &type_oids)?;
        let bytes = BASE_BYTES + name.len() + parsed_bytes(&query) + 8 * type_oids.len();
        // The unnamed one stays until the next comes.
        let is_counted = !name.is_empty() || bytes > UNCOUNTED_BYTES;
        prepared._loan =
            is_counted.then(|| Loan::kept(&self.node.service.budget, bytes)).transpose()?;
        self.statements.insert(name, prepared.into());
        wire.send(&ParseComplete::new())
    }

    pub(super) fn statement(&self, name: Option<&str>) -> Result<&Arc<Prepared>> {
        let name = name.unwrap_or_default();
        // JDBC prepares it again after these words.
        let unknown =
            || Failure::new("26000", format!("prepared statement \"{name}\" does not exist"));
        self.statements.get(name).ok_or_else(unknown)
    }

    fn bind(&mut self, wire: &mut Wire<'_>, bind: Bind) -> Result {
        let prepared = self.statement(bind.statement_name.as_deref())?.clone();
        let lists =
            bind.parameters.iter().zip(&prepared.parameters).filter(|(_, (_, is_list))| *is_list);
        let listed = lists
            .filter_map(|(bytes, _)| bytes.as_ref())
            .map(|it| it.len() * BYTES_A_BYTE)
            .sum::<usize>();
        let bytes = wire.caller.permit().request_bytes() + listed;
        wire.caller.permit().hold_unpacked(2 * bytes - listed)?;
        let formats = Formats::new(&bind.result_column_format_codes)?;
        let mut portal =
            Portal::new(prepared, &bind.parameters, &bind.parameter_format_codes, formats)?;
        let name = bind.portal_name.unwrap_or_default();
        if !name.is_empty() || bytes > UNCOUNTED_BYTES {
            // A value is copied on its way to the log.
            portal.reserve(&self.node, 2 * bytes - listed)?;
        }
        self.add_portal(name, portal)?;
        wire.send(&BindComplete::new())
    }

    pub(super) fn add_portal(&mut self, name: String, mut portal: Portal) -> Result {
        portal.depth = Some(self.sql.depth());
        if !name.is_empty() && self.portals.contains_key(&name) {
            return Err(Failure::new(
                "42P03",
                format!("there is a cursor called `{name}` already"),
            ));
        }
        self.portals.insert(name, portal);
        Ok(())
    }

    /// It is out of the session while `work` has it.
    pub(super) fn with_portal<T>(
        &mut self,
        name: &str,
        work: impl FnOnce(&mut Self, &mut Portal) -> Result<T>,
    ) -> Result<T> {
        let (name, mut portal) = self.portals.remove_entry(name).ok_or_else(|| no_portal(name))?;
        let outcome = work(self, &mut portal)?;
        self.portals.insert(name, portal);
        Ok(outcome)
    }

    fn describe_target(
        &mut self,
        wire: &mut Wire<'_>,
        Describe { target_type, name, .. }: Describe,
    ) -> Result {
        if target_type == b'S' {
            let prepared = self.statement(name.as_deref())?;
            let columns = self.describe(prepared, None)?;
            wire.send(&ParameterDescription::new(
                prepared.parameters.iter().map(|it| it.0).collect(),
            ))?;
            return match columns {
                Some(columns) => wire.send(&description(&columns, &Formats::default())?),
                None => wire.send(&NoData::new()),
            };
        }
        let name = name.unwrap_or_default();
        if wire.peek()? != Some(EXECUTE) {
            return self.describe_portal(wire, &name);
        }
        // The run will tell the columns, which spares a plan.
        match wire.receive()? {
            Some((EXECUTE, body)) => self.execute_portal(wire, decode(body, 1)?, Some(&name)),
            _ => Err(wire.shortage.into()),
        }
    }

    fn describe_portal(&mut self, wire: &mut Wire<'_>, name: &str) -> Result {
        let portal = self.portals.get(name).ok_or_else(|| no_portal(name))?;
        let columns = match portal.columns() {
            None => self.describe(&portal.prepared, Some(&portal.arguments))?,
            known => known,
        };
        match columns {
            Some(columns) => wire.send(&description(&columns, &portal.formats)?),
            None => wire.send(&NoData::new()),
        }
    }

    /// `described` is a portal whose description is due first.
    fn execute_portal(
        &mut self,
        wire: &mut Wire<'_>,
        execute: Execute,
        described: Option<&str>,
    ) -> Result {
        let name = execute.name.unwrap_or_default();
        let portal = self.portals.get(&name);
        let has_rows = portal.is_some_and(|it| it.prepared.is_query() && it.columns().is_none());
        let is_plain_write = portal
            .is_some_and(|it| matches!(&it.prepared.body, Body::Sql(sql) if !sql.gives_rows()));
        let describes = described == Some(&name) && has_rows;
        match described {
            Some(other) if other == name && is_plain_write => wire.send(&NoData::new())?,
            Some(other) if !describes => self.describe_portal(wire, other)?,
            _ => {}
        }
        let limit = u64::try_from(execute.max_rows).ok().filter(|&rows| rows > 0);
        self.with_portal(&name, |session, portal| {
            session.execute(wire, portal, Call { describes, limit, is_last: None })
        })
    }

    fn close(&mut self, wire: &mut Wire<'_>, Close { target_type, name, .. }: Close) -> Result {
        let name = name.unwrap_or_default();
        match target_type {
            b'S' => drop(self.statements.remove(&name)),
            _ => drop(self.portals.remove(&name)),
        }
        wire.send(&CloseComplete::new())
    }
}

pub(super) fn no_portal(name: &str) -> Failure {
    Failure::new("34000", format!("there is no cursor called `{name}`"))
        .hint("a cursor ends with its transaction")
}
