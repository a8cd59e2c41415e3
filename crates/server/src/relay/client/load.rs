//! A load that the server writes. It has a connection of its own, and is dropped if that closes.

use std::os::unix::net::UnixStream;

use parking_lot::Mutex;
use rowhouse_model::{
    Bytes, Cell, Load, LoadBackend, LoadCell, LoadStream, Result, TableDescriptor, TableName, Terms,
};
use serde::de::DeserializeOwned;

use super::Link;
use crate::relay::protocol::{Cells, Event, LoadRequest, Request};

const SEND_AT_BYTES: usize = 1 << 20;

struct RemoteLoad<'a> {
    link: &'a Link,
    connection: Mutex<UnixStream>,
}

/// What is wrong with a cell shows when its batch is sent.
struct RemoteStream<'a> {
    load: &'a RemoteLoad<'a>,
    /// `None` once it has ended.
    index: Option<usize>,
    cells: Cells,
}

pub(super) fn start(link: &Link) -> Result<Box<dyn Load + '_>> {
    let connection = link.new_connection()?;
    link.ask::<()>(&connection, &Request::StartLoad)?;
    Ok(Box::new(RemoteLoad { link, connection: Mutex::new(connection) }))
}

impl RemoteLoad<'_> {
    fn call<T: DeserializeOwned>(&self, request: LoadRequest) -> Result<T> {
        self.link.ask(&self.connection.lock(), &request)
    }
}

impl Load for RemoteLoad<'_> {
    fn create_table(&self, descriptor: &TableDescriptor, splits: &[Bytes]) -> Result<()> {
        self.call(LoadRequest::CreateTable(descriptor.clone(), splits.to_vec()))
    }

    fn alter_table(&self, descriptor: &TableDescriptor) -> Result<()> {
        self.call(LoadRequest::AlterTable(descriptor.clone()))
    }

    fn drop_table(&self, table: &TableName) -> Result<()> {
        self.call(LoadRequest::DropTable(table.clone()))
    }

    fn stream(&self, table: &TableName) -> Result<Box<dyn LoadStream + '_>> {
        let index = Some(self.call(LoadRequest::OpenStream(table.clone()))?);
        Ok(Box::new(RemoteStream { load: self, index, cells: Cells::default() }))
    }
}

impl LoadBackend for RemoteLoad<'_> {
    fn commit_on(self: Box<Self>, _: &Terms<'_>) -> Result<()> {
        self.call(LoadRequest::Commit)
    }
}

impl RemoteStream<'_> {
    fn send(&mut self) -> Result<()> {
        let cells = std::mem::take(&mut self.cells).0.into();
        self.index.map_or(Ok(()), |index| self.load.call(LoadRequest::Cells(index, cells)))
    }

    fn end(&mut self, keep: bool) -> Result<()> {
        let Some(index) = self.index.take() else { return Ok(()) };
        self.load.call(LoadRequest::EndStream(index, keep))
    }
}

impl rowhouse_model::Sealed for RemoteStream<'_> {}

impl LoadStream for RemoteStream<'_> {
    fn row(&mut self, key: &[u8]) -> Result<()> {
        self.cells.push(Event::Row(key));
        Ok(())
    }

    fn cell(&mut self, cell: &LoadCell<'_>) -> Result<()> {
        let LoadCell { family, qualifier, timestamp, kind, ttl_ms, value } = *cell;
        let cell = Cell { row: &[], family, qualifier, timestamp, kind, value };
        self.cells.push(Event::Cell(cell, ttl_ms));
        if self.cells.0.len() >= SEND_AT_BYTES { self.send() } else { Ok(()) }
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.send()?;
        self.end(true)
    }
}

impl Drop for RemoteStream<'_> {
    fn drop(&mut self) {
        // If the server has gone, so has the stream.
        drop(self.end(false));
    }
}
