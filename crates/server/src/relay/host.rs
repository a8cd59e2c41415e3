//! The server's end.

use std::collections::HashSet;
use std::io;
use std::os::unix::net::UnixStream;

use rowhouse_model::*;
use rowhouse_service::{Lease, User};

use super::protocol::{Cells, Event, LoadRequest, Request, VERSION, answer, receive};
use crate::node::Node;

struct OpenScan(Box<dyn Scanner>);

impl rowhouse_service::OpenScan for OpenScan {}

/// One connection of a command.
struct Host<'a> {
    node: &'a Node,
    /// Any connection may call a scan, which ends with the one that opened it.
    opened: HashSet<u64>,
    /// It reads tables as they are stored. Its changes are guarded all the same.
    reads_stored: bool,
}

/// Serves one connection until it closes.
pub(crate) fn serve(node: &Node, stream: &UnixStream) -> io::Result<()> {
    let version: String = receive(stream)?;
    if version != VERSION {
        let message = format!(
            "the server that holds the folder is Rowhouse {VERSION}, and this is {version}: use the same"
        );
        return answer::<()>(stream, Err(Error::new(ErrorKind::Unsupported, message)));
    }
    answer(stream, Ok(()))?;
    let mut host = Host { node, opened: HashSet::new(), reads_stored: false };
    let ended = loop {
        if let Err(error) = receive(stream).and_then(|request| host.call(stream, request)) {
            break error;
        }
    };
    host.opened.into_iter().for_each(|id| node.service.scanners.close(id));
    if ended.kind() == io::ErrorKind::UnexpectedEof { Ok(()) } else { Err(ended) }
}

impl Host<'_> {
    fn call(&mut self, stream: &UnixStream, request: Request) -> io::Result<()> {
        let service = &self.node.service;
        let is_read = match &request {
            Request::Admin(name, _) => ["tables", "table", "regions"].contains(&name.as_str()),
            Request::Write(_) | Request::ReplaceTable(..) | Request::StartLoad => false,
            _ => true,
        };
        // Whoever can open the socket can open the folder.
        let store = &**match self.reads_stored && is_read {
            true => service.db.as_ref().store(),
            false => service.db.store(),
        };
        let logging = || service.access.store_for(User::default(), false);
        let mut cells = Cells::default();
        match request {
            Request::ReadRows(table, rows, selection) => {
                let rows: Vec<&[u8]> = rows.iter().map(|row| &row[..]).collect();
                let stats = store.read_rows(&table, &rows, &selection, &mut cells);
                answer(stream, stats.map(|stats| (stats, Bytes::from(cells.0))))
            }
            Request::Scan(table, scan) => {
                answer(stream, store.scan(&table, scan).and_then(|scanner| self.keep(scanner)))
            }
            Request::Next(id, budget) => {
                let next = |scanner: &mut dyn Scanner| {
                    Ok((scanner.next(budget, &mut cells)?, scanner.stats(), Bytes::from(cells.0)))
                };
                answer(stream, self.with_scanner(id, next))
            }
            Request::Fork(id, range) => {
                let fork = self.with_scanner(id, |scanner| scanner.fork(range));
                answer(stream, fork.and_then(|fork| self.keep(fork)))
            }
            Request::Close(id) => {
                service.scanners.close(id);
                answer(stream, Ok(self.opened.remove(&id)))
            }
            Request::ReadStored => {
                self.reads_stored = true;
                answer(stream, Ok(()))
            }
            Request::Write(batch) => answer(stream, store.write(&batch)),
            Request::EstimateRows(table, ranges) => {
                answer(stream, store.estimate_rows(&table, &ranges))
            }
            Request::CutPoints(table, range, pieces) => {
                answer(stream, store.cut_points(&table, &range, pieces))
            }
            Request::SampledRows(table) => answer(stream, store.sampled_rows(&table)),
            Request::ReplaceTable(old, new) => {
                let changed = || Error::new(ErrorKind::TableChanged, "the table was changed");
                let replace = |stored| (stored == old).then(|| new.clone()).ok_or_else(changed);
                answer(stream, logging().edit_table(&old.name, &replace))
            }
            Request::StartLoad => match store.load() {
                Ok(load) => answer(stream, Ok(()))
                    .and_then(|()| fill(stream, &*load))
                    .and_then(|()| answer(stream, load.commit())),
                Err(error) => answer::<()>(stream, Err(error)),
            },
            Request::Job(order) => crate::relay::job::serve(stream, self.node, order),
            Request::Admin(name, arguments) if is_read => {
                super::admin::serve(stream, store, &name, &arguments)
            }
            Request::Admin(name, arguments) => {
                super::admin::serve(stream, &logging(), &name, &arguments)
            }
            Request::Grant(grant, mode) => answer(stream, logging().grant(&grant, mode)),
            Request::Grants(scope) => answer(stream, store.grants(&scope)),
            Request::Verify => {
                answer(stream, self.node.engine().and_then(|engine| engine.verify()))
            }
            Request::BackUp(to) => {
                answer(stream, self.node.engine().and_then(|engine| engine.back_up(to)))
            }
        }
    }

    fn keep(&mut self, scanner: Box<dyn Scanner>) -> Result<u64> {
        let scanners = &self.node.service.scanners;
        let kept = scanners.keep(OpenScan(scanner), Lease::Unlimited, &User::default(), 0);
        kept.inspect(|id| _ = self.opened.insert(*id)).map_err(Error::from)
    }

    fn with_scanner<T>(
        &self,
        id: u64,
        work: impl FnOnce(&mut dyn Scanner) -> Result<T>,
    ) -> Result<T> {
        let scan = self.node.service.scanners.find::<OpenScan>(id, &User::default());
        let closed = |_| Error::new(ErrorKind::ScannerReset, "the scan's connection has closed");
        work(&mut *scan.map_err(closed)?.lock().0)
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
                answer(stream, target.and_then(|target| push(&mut **target, &cells)))
            }
            LoadRequest::EndStream(index, keep) => {
                let target = streams.get_mut(index).and_then(Option::take).ok_or_else(closed);
                answer(stream, target.and_then(|it| if keep { it.finish() } else { Ok(()) }))
            }
            LoadRequest::Commit => return Ok(()),
        }?;
    }
}

fn push(stream: &mut dyn LoadStream, cells: &[u8]) -> Result<()> {
    Cells::replay(cells, |event| match event {
        Event::Row(key) => stream.row(key),
        Event::Cell(Cell { family, qualifier, timestamp, kind, value, .. }, ttl_ms) => {
            stream.cell(&LoadCell { family, qualifier, timestamp, kind, ttl_ms, value })
        }
    })
}
