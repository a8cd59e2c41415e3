//! The handle to a cluster, as a store.

mod load;

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use load::ClusterLoad;
use rowhouse_hbase_proto::convert::request;
use rowhouse_hbase_proto::proto::{GetRequest, GetResponse};
use rowhouse_hbase_proto::region::META_NAME;
use rowhouse_hbase_proto::rpc::GUARDS_DESIGNS;
use rowhouse_hbase_proto::{cells, proto};
use rowhouse_model::{
    Backend, Batch, Bytes, Guarantees, Load, Outcome, ReadStats, Result, RowSink, Scan, Scanner,
    Selection, Servers, Store, TableName, Terms, Ticket, Timestamp, check_row,
};

use crate::Options;
use crate::fault::{Cause, Fault};
use crate::multi::{Multi, Task, Work};
use crate::registry::Office;
use crate::retry::Retry;
use crate::rpc::Service;
use crate::scan::ClusterScanner;
use crate::session::Session;
use crate::session::meta::specifier;

const GETS_A_REQUEST: usize = 1024;

/// An Apache HBase cluster, or anything else that speaks its protocol. Clones share the connections.
#[derive(Clone)]
pub struct Cluster {
    pub(crate) session: Arc<Session>,
    /// With a server that guards designs, the session that may go around them.
    pub(crate) keeper: Option<Arc<Session>>,
}

impl Cluster {
    /// Connects with the default [`Options`].
    ///
    /// The address is `hbase://HOST:PORT[,HOST:PORT][/ZNODE]` for the cluster's ZooKeeper, or
    /// `hbase+rpc://HOST:PORT[,HOST:PORT]` for some of its region servers or masters. `hbase://`
    /// alone is the cluster that [`Options::conf_dir`] describes.
    pub fn connect(address: &str) -> Result<Self> {
        Self::connect_with(address, Options::default())
    }

    /// Connects, and fails soon unless the cluster answers a first read.
    pub fn connect_with(address: &str, options: Options) -> Result<Self> {
        let timeout = options.connect_timeout;
        let session = Session::new(address, options.clone())?;
        let Session { pool, registry, .. } = &session;
        let get = proto::Get {
            row: GUARDS_DESIGNS.into(),
            existence_only: Some(true),
            ..Default::default()
        };
        let request = GetRequest { region: specifier(&META_NAME.into()), get };
        let probe = || {
            // `hbase:meta` may be on the move, but an address that is dead now is most likely wrong.
            registry.holder(pool, Office::Meta).map_err(|fault| match fault.cause {
                Cause::Unreachable => Fault::from(fault.error),
                _ => fault,
            })?;
            registry.with(pool, Office::Meta, |server| {
                pool.call::<GetResponse>((server, Service::Client), "Get", &request, timeout)
            })
        };
        let answer = Retry::new(timeout).run(probe).map_err(|error| error.at(address))?;
        if !options.keeps_designs || answer.result.exists != Some(true) {
            return Ok(Self { session: Arc::new(session), keeper: None });
        }
        let guarded = Session::new(address, Options { keeps_designs: false, ..options })?;
        Ok(Self { session: Arc::new(guarded), keeper: Some(Arc::new(session)) })
    }
}

impl std::fmt::Debug for Cluster {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Cluster").finish_non_exhaustive()
    }
}

impl Backend for Cluster {
    fn submit(&self, batch: &Batch, _: &Terms<'_>) -> Result<(Outcome, Ticket)> {
        batch.check_repeats()?;
        Ok((crate::write::write(&self.session, batch)?, Ticket::default()))
    }

    fn servers(&self) -> Result<Option<Servers>> {
        self.status().map(Some)
    }

    fn grant(&self, grant: &rowhouse_model::Grant, mode: rowhouse_model::GrantMode) -> Result<()> {
        self.change_rights(grant, mode)
    }

    fn grants(&self, scope: &rowhouse_model::Scope) -> Result<Vec<rowhouse_model::Grant>> {
        self.list_rights(scope)
    }

    fn guards_designs(&self) -> bool {
        self.keeper.is_some()
    }

    fn trusted(&self) -> Option<Arc<dyn Store>> {
        Some(Arc::new(Self { session: self.keeper.clone()?, keeper: None }))
    }

    fn is_remote(&self) -> bool {
        true
    }

    /// Every codec but gzip, which is slow, needs a library that a cluster may lack.
    fn preferred_compression(&self) -> Option<&'static str> {
        None
    }
}

impl Store for Cluster {
    fn guarantees(&self) -> Guarantees {
        Guarantees::NONE
    }

    fn now(&self) -> Timestamp {
        UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as Timestamp)
    }

    fn read_rows(
        &self,
        table: &TableName,
        rows: &[&[u8]],
        selection: &Selection,
        sink: &mut dyn RowSink,
    ) -> Result<ReadStats> {
        rows.iter().try_for_each(|row| check_row(row))?;
        let get = Arc::new(request::get(selection)?);
        let mut stats = ReadStats::default();
        let task =
            |row: &&[u8]| Task { row: Bytes::copy_from_slice(row), work: Work::Get(get.clone()) };
        for rows in rows.chunks(GETS_A_REQUEST) {
            let answers =
                Multi::start(&self.session, table, rows.iter().map(task).collect()).finish()?;
            for (row, answer) in rows.iter().zip(answers).filter(|(_, a)| !a.cells.is_empty()) {
                let mut rest = &answer.cells[..];
                while !rest.is_empty() && cells::deliver(&mut rest, sink).is_ok() {}
                sink.end_row(row);
                stats.rows_scanned += 1;
            }
        }
        Ok(stats)
    }

    fn scan(&self, table: &TableName, scan: Scan) -> Result<Box<dyn Scanner>> {
        Ok(Box::new(ClusterScanner::new(self.session.clone(), table, scan)?))
    }

    fn load(&self) -> Result<Box<dyn Load + '_>> {
        Ok(Box::new(ClusterLoad(self)))
    }
}
