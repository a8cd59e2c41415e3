//! The command's end.

mod load;
mod scanner;

use std::io;
use std::io::ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset, NotFound, UnexpectedEof};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use rowhouse_engine::{Copied, Verified};
use rowhouse_model::*;
use rowhouse_service::jobs::{Job, Report, Requester};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::protocol::{Answer, Cells, Event, Request, VERSION, receive, send};
use super::socket;

/// The store of the server that holds a folder.
pub struct Relay(Arc<Link>);

struct Link {
    folder: PathBuf,
    reads_stored: bool,
    /// None is closed before the end, since scans live with them.
    idle: Mutex<Vec<UnixStream>>,
}

impl Relay {
    /// Returns `None` if no server listens in the folder.
    pub fn connect(folder: &Path) -> Result<Option<Self>> {
        let link = Link { folder: folder.to_owned(), reads_stored: false, idle: Mutex::default() };
        let stream = match socket::connect(folder) {
            Err(error) if matches!(error.kind(), NotFound | ConnectionRefused) => return Ok(None),
            connected => link.greet(connected)?,
        };
        link.idle.lock().push(stream);
        Ok(Some(Self(link.into())))
    }

    pub(super) fn call<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        self.0.call(request)
    }

    /// Has the server run a job.
    pub fn run<J: Job>(&self, job: &J, requester: &mut Requester<'_>) -> Result<J::Output, Report> {
        let failed = |error| Report::from(rowhouse_table::Error::from(error));
        let stream = self.0.new_connection().map_err(failed)?;
        crate::relay::job::request(&stream, job, requester)
            .map_err(|error| failed(self.0.lost(&error)))?
    }

    /// Has the server check its files.
    pub fn verify(&self) -> Result<Verified> {
        self.0.call(Request::Verify)
    }

    /// Has the server write a backup. Its working folder is not ours, so give a whole path.
    pub fn back_up(&self, to: &Path) -> Result<Copied> {
        self.0.call(Request::BackUp(to.to_owned()))
    }
}

impl Link {
    fn greet(&self, connected: io::Result<UnixStream>) -> Result<UnixStream> {
        let stream = connected.map_err(|error| self.lost(&error))?;
        self.ask::<()>(&stream, &VERSION)?;
        if self.reads_stored {
            self.ask::<()>(&stream, &Request::ReadStored)?;
        }
        Ok(stream)
    }

    fn new_connection(&self) -> Result<UnixStream> {
        self.greet(socket::connect(&self.folder))
    }

    fn call<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        let idle = self.idle.lock().pop();
        let stream = idle.map_or_else(|| self.new_connection(), Ok)?;
        let result = self.ask(&stream, &request);
        self.idle.lock().push(stream);
        result
    }

    fn ask<T: DeserializeOwned>(&self, stream: &UnixStream, request: &impl Serialize) -> Result<T> {
        let answer = send(stream, request).and_then(|()| receive(stream));
        let answer: Answer<T> = answer.map_err(|error| self.lost(&error))?;
        answer.map_err(|(kind, message)| Error::new(kind, message))
    }

    fn lost(&self, error: &io::Error) -> Error {
        let server = format!("the server that holds {}", self.folder.display());
        if matches!(error.kind(), UnexpectedEof | ConnectionReset | BrokenPipe) {
            let why = format!("{server} has stopped, so the outcome of any change is unknown");
            return Error::new(ErrorKind::OutcomeUnknown, why);
        }
        match error.kind() {
            NotFound | ConnectionRefused => {
                Error::new(ErrorKind::Io, format!("{server} has stopped"))
            }
            _ => Error::new(ErrorKind::Io, format!("cannot talk to {server}: {error}")),
        }
    }
}

/// Passes cells on to a sink, and takes them off a budget.
fn deliver(cells: &[u8], budget: &mut Budget, sink: &mut dyn RowSink) -> Result<()> {
    Cells::replay(cells, |event| {
        match event {
            Event::Row(row) => {
                budget.rows = budget.rows.saturating_sub(1);
                sink.end_row(row);
            }
            Event::Cell(cell, ttl_ms) => {
                budget.cells = budget.cells.saturating_sub(1);
                budget.bytes = budget.bytes.saturating_sub(cell.weight());
                match ttl_ms {
                    None => sink.cell(&cell),
                    Some(ttl_ms) => sink.expiring_cell(&cell, ttl_ms),
                }
            }
        }
        Ok(())
    })
}

impl Backend for Relay {
    fn submit(&self, batch: &Batch, _: &Terms<'_>) -> Result<(Outcome, Ticket)> {
        Ok((self.0.call(Request::Write(batch.clone()))?, Ticket::default()))
    }

    fn grant(&self, grant: &Grant, mode: GrantMode) -> Result<()> {
        self.0.call(Request::Grant(grant.clone(), mode))
    }

    fn grants(&self, scope: &Scope) -> Result<Vec<Grant>> {
        self.0.call(Request::Grants(scope.clone()))
    }

    fn guards_designs(&self) -> bool {
        true
    }

    fn trusted(&self) -> Option<Arc<dyn Store>> {
        let link =
            Link { folder: self.0.folder.clone(), reads_stored: true, idle: Mutex::default() };
        Some(Arc::new(Self(link.into())))
    }

    fn sampled_rows(&self, table: &TableName) -> Result<SampledRows> {
        self.0.call(Request::SampledRows(table.clone()))
    }
}

impl Store for Relay {
    fn guarantees(&self) -> Guarantees {
        Guarantees::ALL
    }

    /// The server is on this machine, and has this clock.
    fn now(&self) -> Timestamp {
        SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as Timestamp)
    }

    fn read_rows(
        &self,
        table: &TableName,
        rows: &[&[u8]],
        selection: &Selection,
        sink: &mut dyn RowSink,
    ) -> Result<ReadStats> {
        let rows = rows.iter().copied().map(Bytes::copy_from_slice).collect();
        let request = Request::ReadRows(table.clone(), rows, selection.clone());
        let (stats, cells): (_, Bytes) = self.0.call(request)?;
        deliver(&cells, &mut { Budget::UNLIMITED }, sink).map(|()| stats)
    }

    fn scan(&self, table: &TableName, scan: Scan) -> Result<Box<dyn Scanner>> {
        scanner::open(&self.0, Request::Scan(table.clone(), scan))
    }

    fn load(&self) -> Result<Box<dyn Load + '_>> {
        load::start(&self.0)
    }

    fn edit_table(
        &self,
        table: &TableName,
        edit: &dyn Fn(TableDescriptor) -> Result<TableDescriptor>,
    ) -> Result<()> {
        loop {
            let old = self.table(table)?.descriptor;
            match self.0.call(Request::ReplaceTable(old.clone(), edit(old)?)) {
                Err(error) if error.kind() == ErrorKind::TableChanged => {}
                done => return done,
            }
        }
    }

    fn estimate_rows(&self, table: &TableName, ranges: &[KeyRange]) -> Result<Option<u64>> {
        self.0.call(Request::EstimateRows(table.clone(), ranges.to_vec()))
    }

    fn cut_points(&self, table: &TableName, range: &KeyRange, pieces: usize) -> Result<Vec<Bytes>> {
        self.0.call(Request::CutPoints(table.clone(), range.clone(), pieces))
    }
}
