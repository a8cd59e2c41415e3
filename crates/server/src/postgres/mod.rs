//! PostgreSQL's protocol, version 3.
//!
//! After its [`startup`] a connection is a [`Session`], which answers [`messages`]. A [`statement`] is
//! SQL, a query of the [`catalog`], or a [`command`] about the session. Bound to values it is a
//! [`portal`], and [`execute`] runs that.

mod catalog;
mod command;
mod copy;
mod execute;
mod failure;
mod messages;
mod portal;
mod results;
mod scram;
mod settings;
mod startup;
mod statement;
mod values;
mod wire;

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use command::VERBS;
use failure::Failure;
use pgwire::messages::response::{ReadyForQuery, TransactionStatus};
use pgwire::messages::startup::ParameterStatus;
use portal::Portal;
use rowhouse_service::{SqlSession, Status, block_in_place};
use settings::Settings;
pub(crate) use startup::negotiate;
use statement::Prepared;
use wire::Wire;

use crate::net::{Serve, Stop};
use crate::node::Node;

pub(crate) const NAME: &str = "postgres";

type Result<T = ()> = std::result::Result<T, Failure>;

struct Session {
    node: Arc<Node>,
    sql: SqlSession,
    database: String,
    settings: Settings,
    /// The unnamed ones have the empty name.
    statements: HashMap<String, Arc<Prepared>>,
    portals: HashMap<String, Portal>,
    /// After an error, messages are passed over up to the next Sync.
    is_skipping: bool,
    /// How long the socket waits for the client.
    patience: Option<Duration>,
}

pub(crate) fn protocol(node: Arc<Node>) -> Serve {
    let mut session = None;
    Box::new(move |stream, caller| {
        let mut wire = Wire::new(stream, caller);
        let session = match &mut session {
            Some(session) => session,
            None => match startup::accept(&node, &mut wire)? {
                Some(accepted) => session.insert(accepted),
                None => return Ok(Stop::Refused),
            },
        };
        session.serve(&mut wire)
    })
}

/// For a connection that is not taken.
pub(crate) fn farewell(why: &io::Error) -> Vec<u8> {
    let mut bytes = bytes::BytesMut::new();
    let response = Failure::new("53300", why.to_string()).fatal().response();
    drop(pgwire::messages::Message::encode(&response, &mut bytes));
    bytes.into()
}

impl Session {
    fn serve(&mut self, wire: &mut Wire<'_>) -> io::Result<Stop> {
        // One that has paused is served again only when something has arrived.
        let mut may_pause = wire.has_output();
        loop {
            if !wire.has_input() {
                wire.flush()?;
                self.set_patience(wire, false)?;
                let mut results = self.portals.values().filter_map(|portal| portal.result.as_ref());
                wire.caller.session().set_hoards(results.any(|result| result.is_large()));
                if wire.caller.session().pause() && may_pause {
                    return Ok(Stop::Paused);
                }
            }
            may_pause = true;
            let outcome = match wire.receive() {
                Ok(None | Some((b'X', _))) => return Ok(Stop::Ended),
                Ok(Some((tag, body))) => {
                    wire.caller.session().set_hoards(false);
                    block_in_place(|| self.answer(wire, tag, body))
                }
                Err(error) => Err(error.into()),
            };
            wire.caller.permit().release();
            if let Err(failure) = outcome {
                return Err(wire.abort(failure));
            }
        }
    }

    /// A snapshot that is left open keeps what it sees from being cleaned up.
    fn set_patience(&mut self, wire: &Wire<'_>, is_within_copy: bool) -> io::Result<()> {
        let holds_snapshot =
            self.sql.status() != Status::Idle || !self.portals.is_empty() || is_within_copy;
        let patience = holds_snapshot.then(|| self.settings.idle_limit());
        if std::mem::replace(&mut self.patience, patience) == patience {
            return Ok(());
        }
        wire.set_patience(patience)
    }

    /// Tells the client of an error, unless that ends the connection.
    fn report(&mut self, wire: &mut Wire<'_>, failure: Failure) -> Result {
        if failure.is_fatal {
            return Err(failure);
        }
        self.sql.fail();
        if self.sql.status() == Status::Idle {
            self.end_transaction(false);
        }
        wire.send(&failure.response())
    }

    fn end_transaction(&mut self, is_committed: bool) {
        self.portals.retain(|_, it| it.depth.take().is_none() || it.is_held && is_committed);
        self.settings.end_transaction(is_committed);
    }

    /// Commits what has come with no `BEGIN`, and asks for more.
    fn finish_call(&mut self, wire: &mut Wire<'_>) -> Result {
        if matches!(self.sql.status(), Status::Idle | Status::Batch)
            && let Err(failure) = self.commit()
        {
            self.report(wire, failure)?;
        }
        self.ready(wire)?;
        Ok(wire.flush()?)
    }

    fn ready(&mut self, wire: &mut Wire<'_>) -> Result {
        for (name, value) in self.settings.unreported() {
            wire.send(&ParameterStatus::new(name.to_owned(), value))?;
        }
        wire.send(&ReadyForQuery::new(match self.sql.status() {
            Status::Idle | Status::Batch => TransactionStatus::Idle,
            Status::Open => TransactionStatus::Transaction,
            Status::Failed => TransactionStatus::Error,
        }))
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        let failure = match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => Failure::new(
                "25P03",
                "the client was silent for too long, so what it has not committed is rolled back",
            ),
            ErrorKind::InvalidData => Failure::new("08P01", error.to_string()),
            _ => Failure::new("08006", error.to_string()),
        };
        failure.fatal()
    }
}
