//! The server as its Thrift and REST gateways see it.

use std::time::Duration;

use rowhouse_admission::CallKind;
use rowhouse_gateway::{Host, Identity, Protocol};
use rowhouse_http::Guard;
use rowhouse_model::{
    Admin, Batch, Outcome, Region, RowSink, SYSTEM_NAMESPACE, Scan, Scanner, Selection, Store,
    TableInfo, TableName,
};
use rowhouse_wire::Result;
use rowhouse_wire::convert::Bounds;

use crate::layout::Served;
use crate::net::Serve;
use crate::node::Node;
use crate::{admin, system};

/// How long a write waits for a job that has locked its row. Few of these clients try again.
const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) fn thrift() -> Serve {
    gateway(Protocol::Thrift1)
}

pub(crate) fn thrift2() -> Serve {
    gateway(Protocol::Thrift2)
}

pub(crate) fn rest() -> Serve {
    gateway(Protocol::Rest)
}

fn gateway(protocol: Protocol) -> Serve {
    Box::new(move |node, mut stream, caller| {
        node.gateways.serve(&**node, protocol, &mut stream, caller)
    })
}

impl Node {
    fn is_system(&self, table: &TableName) -> bool {
        table.namespace() == SYSTEM_NAMESPACE
            && self.layout().table(table).is_ok_and(|served| served.table.is_system)
    }
}

fn info(served: &Served) -> TableInfo {
    TableInfo::new(served.table.descriptor.clone(), served.table.enabled)
}

impl Host for Node {
    fn store(&self) -> &dyn Store {
        Node::store(self, false)
    }

    fn identity(&self) -> Identity {
        Identity {
            server: self.name.clone(),
            cluster_id: self.cluster_id(),
            version: admin::VERSION,
        }
    }

    fn guard(&self) -> &Guard {
        &self.guard
    }

    fn observe(
        &self,
        protocol: Protocol,
        kind: CallKind,
        method: &str,
        path: &str,
        took: Duration,
    ) {
        let name = match protocol {
            Protocol::Thrift1 => "thrift",
            Protocol::Thrift2 => "thrift2",
            Protocol::Rest => "rest",
        };
        self.calls.observe(name, kind, took, || format!("{method} {path}"));
    }

    fn tables(&self) -> Vec<TableInfo> {
        self.layout().tables.values().map(info).collect()
    }

    fn table(&self, table: &TableName) -> Result<TableInfo> {
        self.layout().table(table).map(info)
    }

    fn regions(&self, table: &TableName) -> Result<Vec<Region>> {
        match self.is_system(table) {
            true => Ok(vec![system::only_region()]),
            false => Ok(self.engine.regions(table)?),
        }
    }

    fn read_rows(
        &self,
        table: &TableName,
        rows: &[&[u8]],
        selection: &Selection,
        sink: &mut dyn RowSink,
    ) -> Result<()> {
        if self.is_system(table) {
            let (layout, table) = (self.layout(), system::stored_name(table));
            layout.system_tables(self)?.engine.read_rows(&table, rows, selection, sink)?;
        } else {
            self.engine.read_rows(table, rows, selection, sink)?;
        }
        Ok(())
    }

    fn scan(&self, table: &TableName, scan: Scan) -> Result<Box<dyn Scanner>> {
        if !self.is_system(table) {
            return Ok(self.engine.scan(table, scan)?);
        }
        let bounds = Bounds::new(scan.range.start, true, scan.range.stop, false);
        self.layout().system_tables(self)?.scan(table, bounds, scan.reversed, scan.selection)
    }

    fn write(&self, table: &TableName, batch: &Batch) -> Result<Outcome> {
        if self.is_system(table) {
            self.layout().table(table)?.table.check_writable()?;
        }
        let store = Host::store(self);
        let (outcome, ticket) = Node::submit(store, batch, None, PATIENCE)?;
        Ok(store.wait(ticket).map(|()| outcome)?)
    }

    fn check_changeable(&self, table: &TableName) -> Result<()> {
        self.layout().table(table).map_or(Ok(()), |served| served.table.check_changeable())
    }
}
