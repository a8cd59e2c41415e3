//! A job that the server runs for a command.
//!
//! The job has its connection to itself. The server sends [`Event`]s, and the command answers only
//! those that ask for input. If the connection closes, the job is stopped.

use std::collections::HashMap;
use std::io::{self, Read, Seek, Write};
use std::net::Shutdown;
use std::ops::ControlFlow;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, SyncSender};
use std::sync::{Arc, mpsc};

use crate::node::Node;
use parking_lot::Mutex;
use rowhouse_design::Design;
use rowhouse_formats::{Input, InputExt, Lender, Listing};
use rowhouse_ingest::RejectsTo;
use rowhouse_model::Bytes;
use rowhouse_service::jobs::{
    Execute, Job, Report, Requester, Results, Runner, Select, Subject, run_named,
};
use rowhouse_service::{CallKind, Database, Service, User};
use rowhouse_sql::ResultColumn;
use rowhouse_table::{Demand, Error, Progress, Resources, TableErrorExt};
use rowhouse_types::Value;
use serde::{Deserialize, Serialize};

use super::protocol::{Request, decode, encode, receive, send};

/// Rows, input and rejects go in pieces of about this size.
const PIECE_BYTES: usize = 256 << 10;

#[derive(Serialize, Deserialize)]
pub(crate) struct Order {
    name: String,
    job: Bytes,
    input: Option<Listing>,
    keeps_rejects: bool,
}

#[derive(Serialize, Deserialize)]
enum Event {
    Progress(Progress),
    /// Asks for the next [`Piece`] of one reading of a file.
    Read {
        reading: u64,
        file: usize,
    },
    Close {
        reading: u64,
    },
    Columns(Design, Vec<ResultColumn>),
    Rows(Bytes),
    Rejects(Bytes),
    Done(Result<Bytes, Report>),
}

/// It is empty at the end of the file.
type Piece = Result<Bytes, String>;

/// The command's end.
pub(crate) fn request<J: Job>(
    stream: &UnixStream,
    job: &J,
    requester: &mut Requester<'_>,
) -> io::Result<Result<J::Output, Report>> {
    // They come after the commit, so a file that cannot be made must be found out first.
    let rejects = match &requester.rejects {
        Some(RejectsTo::Path(path)) => {
            match std::fs::OpenOptions::new().create(true).append(true).open(path) {
                Ok(file) => Some((path, file)),
                Err(cause) => return Ok(Err(Error::io(path.display(), cause).into())),
            }
        }
        _ => None,
    };
    let input = requester.input.as_ref();
    let order = Order {
        name: J::NAME.to_owned(),
        job: encode(job),
        input: input.map(Listing::of),
        keeps_rejects: rejects.is_some(),
    };
    send(stream, &Request::Job(order))?;
    let mut readings = HashMap::new();
    let mut has_rejects = false;
    loop {
        let results = requester.results.as_mut();
        let flow = match receive(stream)? {
            Event::Done(outcome) => {
                return outcome
                    .map_or_else(|report| Ok(Err(report)), |output| decode(&output).map(Ok));
            }
            Event::Columns(design, columns) => {
                results.map(|results| results.columns(&design, &columns))
            }
            Event::Rows(rows) => results.map(|results| deliver(&rows, *results)).transpose()?,
            Event::Progress(progress) => {
                requester.watch.iter().for_each(|watch| watch(progress));
                None
            }
            Event::Read { reading, file } => {
                let piece = read_piece(input, &mut readings, reading, file);
                send(stream, &piece.map_err(|error| error.to_string()))?;
                None
            }
            Event::Close { reading } => readings.remove(&reading).and(None),
            Event::Rejects(bytes) => {
                let Some((path, file)) = &rejects else { continue };
                // A pipe or a device has nothing to empty, and refuses to be cut.
                let is_stale = !std::mem::replace(&mut has_rejects, true) && path.is_file();
                let emptied = if is_stale { file.set_len(0) } else { Ok(()) };
                if let Err(cause) = emptied.and_then(|()| { file }.write_all(&bytes)) {
                    let message =
                        format!("the load is done, but {}", Error::io(path.display(), cause));
                    return Ok(Err(Error::Unfinished(message).into()));
                }
                None
            }
        };
        if flow.is_some_and(|flow| flow.is_break()) {
            return Ok(Err(Error::Stopped.into()));
        }
    }
}

fn read_piece(
    input: Option<&Input>,
    readings: &mut HashMap<u64, Box<dyn Read + Send>>,
    reading: u64,
    file: usize,
) -> io::Result<Bytes> {
    let mut stream = match readings.remove(&reading) {
        Some(stream) => stream,
        None => Listing::open(input.ok_or(io::ErrorKind::NotFound)?, file)?,
    };
    let mut piece = vec![0; PIECE_BYTES];
    let length = stream.read(&mut piece)?;
    piece.truncate(length);
    readings.extend((length > 0).then_some((reading, stream)));
    Ok(piece.into())
}

fn deliver(mut rows: &[u8], results: &mut dyn Results) -> io::Result<ControlFlow<()>> {
    while !rows.is_empty() {
        let row: Vec<Value<'_>>;
        (row, rows) = postcard::take_from_bytes(rows).map_err(io::Error::other)?;
        if results.row(&row).is_break() {
            return Ok(ControlFlow::Break(()));
        }
    }
    Ok(ControlFlow::Continue(()))
}

/// The server's end. Two more threads write and read the socket, so that the job need not wait for
/// it to report its progress or to learn that the command has gone.
pub(crate) fn serve(stream: &UnixStream, node: &Node, order: Order) -> io::Result<()> {
    let (events, outgoing) = mpsc::sync_channel(4);
    let (incoming, pieces) = mpsc::channel();
    let service = &node.service;
    let db = service.database_for_job(service.access.store_for(User::default(), false));
    let stop = db.resources().stop.clone();
    std::thread::scope(|scope| {
        std::thread::Builder::new().spawn_scoped(scope, move || {
            while receive(stream).is_ok_and(|piece| incoming.send(piece).is_ok()) {}
            stop.store(true, Ordering::Relaxed);
        })?;
        let writer = std::thread::Builder::new().spawn_scoped(scope, move || {
            outgoing
                .iter()
                .find(|event| send(stream, event).is_err() || matches!(event, Event::Done(_)));
        });
        let link = Arc::new(Link { events, pieces: pieces.into(), readings: AtomicU64::new(0) });
        let ended = writer.map(|writer| {
            let name = order.name.clone();
            let version = node.source.catalog_version();
            let outcome = run_named(&name, Served { service, db: &db, order, link: &link });
            if node.source.catalog_version() != version {
                node.prepare_periods();
            }
            let unknown =
                || Err(Error::Unfinished(format!("this server has no job called {name}")));
            let outcome = outcome.unwrap_or_else(unknown).map_err(Report::from);
            drop(link.events.send(Event::Done(outcome)));
            drop(writer.join());
        });
        drop(stream.shutdown(Shutdown::Both));
        ended
    })
}

struct Link {
    events: SyncSender<Event>,
    pieces: Mutex<Receiver<Piece>>,
    readings: AtomicU64,
}

struct Served<'a> {
    service: &'a Service,
    db: &'a Database,
    order: Order,
    link: &'a Arc<Link>,
}

impl Runner for Served<'_> {
    type Output = Result<Bytes, Error>;

    fn run<J: Job>(self) -> Self::Output {
        let Self { service, db, order, link } = self;
        let started = std::time::Instant::now();
        let job: J = decode(&order.job).map_err(|error| Error::Unfinished(error.to_string()))?;
        let rejects =
            order.keeps_rejects.then(|| tempfile::tempfile_in(&db.resources().spill_folder));
        let rejects = rejects.transpose().map_err(Error::spill)?.map(Arc::new);
        let subject = job.subject();
        let listed = service.jobs.add(None, &User::default(), subject.clone(), db);
        let (events, note) = (link.events.clone(), listed.watcher());
        let reader = link.clone();
        let open = move |file| -> Box<dyn Read + Send> {
            let reading = reader.readings.fetch_add(1, Ordering::Relaxed);
            Box::new(LentFile { link: reader.clone(), reading, file, piece: Some(Bytes::new()) })
        };
        let mut rows = Rows { link, bytes: Vec::new() };
        let mut requester = Requester {
            watch: Some(Arc::new(move |progress| {
                note(progress);
                drop(events.try_send(Event::Progress(progress)));
            })),
            input: order.input.map(|listing| {
                let mut input = listing.into_input(open);
                input.options_mut().lender = Some(Arc::new(Lending(db.resources().clone())));
                input
            }),
            rejects: rejects.clone().map(RejectsTo::File),
            results: Some(&mut rows),
        };
        let output = job.run(db, &mut requester);
        if [Execute::NAME, Select::NAME].contains(&J::NAME) {
            let kind = if J::NAME == Select::NAME { CallKind::Scan } else { CallKind::Write };
            let Subject { table, what } = subject;
            service.calls.observe("command", kind, table.as_bytes(), started.elapsed(), || {
                (what, Vec::new())
            });
        }
        let _ = rows.send();
        let output = output?;
        rejects.map_or(Ok(()), |file| send_rejects(link, &file)).map_err(Error::spill)?;
        Ok(encode(&output))
    }
}

/// Has a file's reader draw on the job's memory.
#[derive(Debug)]
struct Lending(Resources);

impl Lender for Lending {
    fn lend(&self, bytes: u64) -> Result<(), String> {
        let held = self.0.hold(Demand::Rows(usize::try_from(bytes).unwrap_or(usize::MAX)));
        held.map_err(|why| format!("to read it takes about {} MiB: {why}", bytes >> 20))
    }
}

fn send_rejects(link: &Link, mut file: &std::fs::File) -> io::Result<()> {
    file.rewind()?;
    loop {
        let mut piece = Vec::new();
        file.take(PIECE_BYTES as u64).read_to_end(&mut piece)?;
        if piece.is_empty() || link.events.send(Event::Rejects(piece.into())).is_err() {
            return Ok(());
        }
    }
}

struct Rows<'a> {
    link: &'a Link,
    bytes: Vec<u8>,
}

impl Rows<'_> {
    fn send(&mut self) -> ControlFlow<()> {
        if self.bytes.is_empty() {
            return ControlFlow::Continue(());
        }
        let rows = std::mem::take(&mut self.bytes);
        self.tell(Event::Rows(rows.into()))
    }

    fn tell(&self, event: Event) -> ControlFlow<()> {
        self.link.events.send(event).map_or(ControlFlow::Break(()), ControlFlow::Continue)
    }
}

impl Results for Rows<'_> {
    fn columns(&mut self, design: &Design, columns: &[ResultColumn]) -> ControlFlow<()> {
        self.tell(Event::Columns(design.clone(), columns.to_vec()))
    }

    fn row(&mut self, row: &[Value<'_>]) -> ControlFlow<()> {
        self.bytes = postcard::to_extend(row, std::mem::take(&mut self.bytes))
            .expect("a vector takes every value");
        if self.bytes.len() < PIECE_BYTES { ControlFlow::Continue(()) } else { self.send() }
    }
}

/// One reading of a file that the command has.
struct LentFile {
    link: Arc<Link>,
    reading: u64,
    file: usize,
    /// What is left of the last one. `None` at the end of the file.
    piece: Option<Bytes>,
}

impl Read for LentFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.as_ref().is_some_and(Bytes::is_empty) {
            let pieces = self.link.pieces.lock();
            drop(self.link.events.send(Event::Read { reading: self.reading, file: self.file }));
            let piece = pieces.recv().map_err(|_| io::Error::other("the command has gone"))?;
            self.piece = Some(piece.map_err(io::Error::other)?).filter(|piece| !piece.is_empty());
        }
        let Some(piece) = &mut self.piece else { return Ok(0) };
        let length = piece.len().min(buffer.len());
        buffer[..length].copy_from_slice(&piece.split_to(length));
        Ok(length)
    }
}

impl Drop for LentFile {
    fn drop(&mut self) {
        if self.piece.is_some() {
            drop(self.link.events.try_send(Event::Close { reading: self.reading }));
        }
    }
}
