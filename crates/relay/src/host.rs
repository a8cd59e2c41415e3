//! The server's end.

use std::collections::HashMap;
use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use rowhouse_engine::Engine;
use rowhouse_model::*;
use rowhouse_service::Database;
use serde::Serialize;

use crate::protocol::{Answer, Cells, Event, LoadRequest, Request, VERSION, receive, send};

type SharedScanner = Arc<Mutex<Box<dyn Scanner>>>;

/// Makes the calls that [`Relay`](crate::Relay)s ask for.
pub struct Host {
    engine: Arc<Engine>,
    db: Database,
    next_id: AtomicU64,
    /// With the id of the connection that opened each. Any may call it, and it ends with that one.
    scanners: Mutex<HashMap<u64, (u64, SharedScanner)>>,
}

fn answer<T: Serialize>(stream: &UnixStream, result: Result<T>) -> io::Result<()> {
    let answer: Answer<T> = result.map_err(|error| (error.kind(), error.to_string()));
    send(stream, &answer)
}

fn borrowed(keys: &[Bytes]) -> Vec<&[u8]> {
    keys.iter().map(|key| &key[..]).collect()
}

impl Host {
    /// A host for an engine, and the database in it.
    pub fn new(engine: Arc<Engine>, db: Database) -> Self {
        Self { engine, db, next_id: AtomicU64::new(0), scanners: Mutex::default() }
    }

    /// Serves one connection until it closes.
    pub fn serve(&self, stream: &UnixStream) -> io::Result<()> {
        let version: String = receive(stream)?;
        if version != VERSION {
            let message = format!(
                "the server that holds the folder is Rowhouse {VERSION}, and this is {version}: use the same"
            );
            return answer::<()>(stream, Err(Error::new(ErrorKind::Unsupported, message)));
        }
        answer(stream, Ok(()))?;
        let connection = self.next_id.fetch_add(1, Ordering::Relaxed);
        let ended = loop {
            if let Err(error) =
                receive(stream).and_then(|request| self.call(stream, connection, request))
            {
                break error;
            }
        };
        self.scanners.lock().retain(|_, (owner, _)| *owner != connection);
        if ended.kind() == io::ErrorKind::UnexpectedEof { Ok(()) } else { Err(ended) }
    }

    fn call(&self, stream: &UnixStream, connection: u64, request: Request) -> io::Result<()> {
        let (store, mut cells) = (&**self.db.store(), Cells::default());
        match request {
            Request::ReadRows(table, rows, selection) => {
                let stats = store.read_rows(&table, &borrowed(&rows), &selection, &mut cells);
                answer(stream, stats.map(|stats| (stats, Bytes::from(cells.0))))
            }
            Request::Scan(table, scan) => answer(
                stream,
                store.scan(&table, scan).map(|scanner| self.keep(connection, scanner)),
            ),
            Request::Next(id, budget) => {
                let next = self.with_scanner(id, |scanner| {
                    Ok((scanner.next(budget, &mut cells)?, scanner.stats()))
                });
                answer(
                    stream,
                    next.map(|(progress, stats)| (progress, stats, Bytes::from(cells.0))),
                )
            }
            Request::Fork(id, range) => answer(
                stream,
                self.with_scanner(id, |scanner| scanner.fork(range))
                    .map(|fork| self.keep(connection, fork)),
            ),
            Request::Close(id) => answer(stream, Ok(self.scanners.lock().remove(&id).is_some())),
            Request::Write(batch) => answer(stream, store.write(&batch)),
            Request::EstimateRows(table, ranges) => {
                answer(stream, store.estimate_rows(&table, &ranges))
            }
            Request::CutPoints(table, range, pieces) => {
                answer(stream, store.cut_points(&table, &range, pieces))
            }
            Request::SampledRows(table) => answer(stream, store.sampled_rows(&table)),
            Request::StartLoad => match store.load() {
                Ok(load) => answer(stream, Ok(()))
                    .and_then(|()| fill(stream, &*load))
                    .and_then(|()| answer(stream, load.commit())),
                Err(error) => answer::<()>(stream, Err(error)),
            },
            Request::Job(order) => crate::job::serve(stream, &self.db, order),
            Request::Tables => answer(stream, store.tables()),
            Request::Table(table) => answer(stream, store.table(&table)),
            Request::CreateTable(descriptor, splits) => {
                answer(stream, store.create_table(&descriptor, &splits))
            }
            Request::AlterTable(descriptor) => answer(stream, store.alter_table(&descriptor)),
            Request::DisableTable(table) => answer(stream, store.disable_table(&table)),
            Request::EnableTable(table) => answer(stream, store.enable_table(&table)),
            Request::TruncateTable(table, keep_splits) => {
                answer(stream, store.truncate_table(&table, keep_splits))
            }
            Request::DropTable(table) => answer(stream, store.drop_table(&table)),
            Request::Regions(table) => answer(stream, store.regions(&table)),
            Request::SplitAt(table, row) => answer(stream, store.split_at(&table, &row)),
            Request::SplitRegion(table, start) => {
                answer(stream, store.split_region(&table, &start))
            }
            Request::MergeRegions(table, starts) => {
                answer(stream, store.merge_regions(&table, &borrowed(&starts)))
            }
            Request::Flush(table, family) => answer(stream, store.flush(&table, family.as_deref())),
            Request::Compact(table, family, how) => {
                answer(stream, store.compact(&table, family.as_deref(), how))
            }
            Request::Namespaces => answer(stream, store.namespaces()),
            Request::CreateNamespace(namespace) => {
                answer(stream, store.create_namespace(&namespace))
            }
            Request::AlterNamespace(namespace) => answer(stream, store.alter_namespace(&namespace)),
            Request::DropNamespace(name) => answer(stream, store.drop_namespace(&name)),
            Request::Snapshots => answer(stream, store.snapshots()),
            Request::Snapshot(name, table, ttl_ms) => {
                answer(stream, store.snapshot(&name, &table, ttl_ms))
            }
            Request::CloneSnapshot(name, table) => {
                answer(stream, store.clone_snapshot(&name, &table))
            }
            Request::RestoreSnapshot(name) => answer(stream, store.restore_snapshot(&name)),
            Request::DropSnapshot(name) => answer(stream, store.drop_snapshot(&name)),
            Request::Verify => answer(stream, self.engine.verify()),
            Request::BackUp(to) => answer(stream, self.engine.back_up(to)),
        }
    }

    fn keep(&self, connection: u64, scanner: Box<dyn Scanner>) -> u64 {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        self.scanners.lock().insert(id, (connection, Arc::new(Mutex::new(scanner))));
        id
    }

    fn with_scanner<T>(
        &self,
        id: u64,
        work: impl FnOnce(&mut dyn Scanner) -> Result<T>,
    ) -> Result<T> {
        let scanner = self.scanners.lock().get(&id).map(|(_, scanner)| scanner.clone());
        let scanner = scanner.ok_or_else(|| {
            Error::new(ErrorKind::ScannerReset, "the scan's connection has closed")
        })?;
        work(&mut **scanner.lock())
    }
}

/// Takes a load's calls up to the request to commit it.
fn fill(stream: &UnixStream, load: &dyn Load) -> io::Result<()> {
    let mut streams: Vec<Option<Box<dyn LoadStream + '_>>> = Vec::new();
    let closed = || Error::invalid("that stream of the load is not open");
    loop {
        match receive(stream)? {
            LoadRequest::CreateTable(descriptor, splits) => {
                answer(stream, load.create_table(&descriptor, &splits))
            }
            LoadRequest::AlterTable(descriptor) => answer(stream, load.alter_table(&descriptor)),
            LoadRequest::DropTable(table) => answer(stream, load.drop_table(&table)),
            LoadRequest::OpenStream(table) => {
                let opened = load.stream(&table).map(|opened| streams.push(Some(opened)));
                answer(stream, opened.map(|()| streams.len() - 1))
            }
            LoadRequest::Cells(index, cells) => {
                let target = streams.get_mut(index).and_then(Option::as_mut).ok_or_else(closed);
                answer(
                    stream,
                    target.and_then(|target| {
                        Cells::replay(&cells, |event| push(&mut **target, event))
                    }),
                )
            }
            LoadRequest::EndStream(index, keep) => {
                let target = streams.get_mut(index).and_then(Option::take).ok_or_else(closed);
                answer(
                    stream,
                    target.and_then(|target| if keep { target.finish() } else { Ok(()) }),
                )
            }
            LoadRequest::Commit => return Ok(()),
        }?;
    }
}

fn push(stream: &mut dyn LoadStream, event: Event<'_>) -> Result<()> {
    match event {
        Event::Row(key) => stream.row(key),
        Event::Cell(Cell { family, qualifier, timestamp, kind, value, .. }, ttl_ms) => {
            stream.cell(&LoadCell { family, qualifier, timestamp, kind, ttl_ms, value })
        }
    }
}
