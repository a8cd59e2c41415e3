//! The maintenance of a cluster. Most of it is a procedure that the master starts and the client polls.

mod first_version;
pub(crate) mod regions;
mod rights;

use std::collections::HashMap;
use std::time::Duration;

use rowhouse_hbase_proto::convert::{namespace_message, table_name_message};
use rowhouse_hbase_proto::proto::{Empty, Number, OnSnapshot, OnTable};
use rowhouse_hbase_proto::{Message, convert, proto};
use rowhouse_model::{
    Admin, Bytes, Compaction, Error, ErrorKind, Namespace, Region, Result, Servers, SnapshotInfo,
    TableDescriptor, TableDescriptorExt, TableInfo, TableName, check_snapshot_name, splits,
};

use crate::Cluster;
use crate::fault::{Fault, Try};
use crate::registry::Office;
use crate::session::locate::no_table;

const PROCEDURE_RUNNING: i32 = 1;

impl Cluster {
    fn try_status(&self) -> Try<proto::ClusterStatus> {
        let response =
            self.session.try_master("GetClusterStatus", &proto::ClusterStatusRequest::default());
        response.map(|proto::ClusterStatusResponse { status }| status)
    }

    pub(crate) fn status(&self) -> Result<Servers> {
        let status = self.session.retry().run(|| self.try_status())?;
        let live = status.live_servers.into_iter().map(|proto::LiveServer { server, load }| {
            let regions = load.regions.into_iter().map(|load| load.region.name);
            (format!("{}:{}", server.host, server.port), regions.collect())
        });
        let backup_masters = status.backup_masters.len();
        Ok(Servers { live: live.collect(), dead: status.dead_servers.len(), backup_masters })
    }
}

impl Admin for Cluster {
    fn tables(&self) -> Result<Vec<TableInfo>> {
        let states = || self.session.retry().run(|| self.session.table_states());
        let before = states()?;
        let mut descriptors = HashMap::new();
        descriptors
            .extend(self.descriptors(Vec::new())?.into_iter().map(|it| (it.name.clone(), it)));
        // One that is being made or dropped has no state, or no descriptor. One that has been there
        // all along is hidden from this user.
        let info = |(name, enabled): (TableName, bool)| {
            let is_hidden = enabled && before.get(&name) == Some(&true);
            let descriptor =
                descriptors.remove(&name).or(is_hidden.then(|| TableDescriptor::new(name)));
            Some(TableInfo::new(descriptor?, enabled))
        };
        Ok(states()?.into_iter().filter_map(info).collect())
    }

    fn table(&self, table: &TableName) -> Result<TableInfo> {
        let enabled = self.session.retry().run(|| self.session.state(table))?;
        let descriptor = match self.descriptors(vec![table_name_message(table)]) {
            Err(error) if error.to_string().contains("AccessDeniedException") => {
                Some(TableDescriptor::new(table.clone()))
            }
            found => found?.pop(),
        };
        Ok(TableInfo::new(descriptor.ok_or_else(|| no_table(table))?, enabled))
    }

    fn create_table(&self, descriptor: &TableDescriptor, splits: &[Bytes]) -> Result<()> {
        let schema = self.schema(descriptor)?;
        let splits = splits::checked(splits)?;
        let (nonce_group, nonce) = self.nonces();
        let request = proto::CreateTable { schema, splits, nonce_group, nonce };
        self.change(&descriptor.name, "CreateTable", &request)
    }

    fn alter_table(&self, descriptor: &TableDescriptor) -> Result<()> {
        let table = table_name_message(&descriptor.name);
        let schema = self.schema(descriptor)?;
        let (nonce_group, nonce) = self.nonces();
        self.flush_dropped(descriptor)?;
        let request = proto::ModifyTable { table, schema, nonce_group, nonce };
        self.change(&descriptor.name, "ModifyTable", &request)?;
        self.await_altered(&descriptor.name)
    }

    fn disable_table(&self, table: &TableName) -> Result<()> {
        self.on_table(table, "DisableTable")
    }

    fn enable_table(&self, table: &TableName) -> Result<()> {
        self.on_table(table, "EnableTable")
    }

    fn truncate_table(&self, name: &TableName, keep_splits: bool) -> Result<()> {
        let (nonce_group, nonce) = self.nonces();
        let table = table_name_message(name);
        let request = proto::TruncateTable { table, keep_splits, nonce_group, nonce };
        self.change(name, "truncateTable", &request)
    }

    fn drop_table(&self, table: &TableName) -> Result<()> {
        self.on_table(table, "DeleteTable")
    }

    fn regions(&self, table: &TableName) -> Result<Vec<Region>> {
        self.measured_regions(table)
    }

    fn split_at(&self, table: &TableName, row: &[u8]) -> Result<()> {
        self.split(table, row, Some(row))
    }

    fn split_region(&self, table: &TableName, start: &[u8]) -> Result<bool> {
        self.split_in_half(table, start)
    }

    fn merge_regions(&self, table: &TableName, starts: &[&[u8]]) -> Result<()> {
        self.merge(table, starts)
    }

    fn flush(&self, table: &TableName, family: Option<&[u8]>) -> Result<()> {
        self.flush_regions(table, self.family(table, family)?)
    }

    fn compact(&self, table: &TableName, family: Option<&[u8]>, how: Compaction) -> Result<()> {
        self.compact_regions(table, self.family(table, family)?, how)
    }

    fn namespaces(&self) -> Result<Vec<Namespace>> {
        let all: proto::Namespaces =
            self.session.call_master("ListNamespaceDescriptors", &Empty {})?;
        let mut all = understood(all.namespaces.iter().map(convert::namespace))?;
        all.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(all)
    }

    fn create_namespace(&self, namespace: &Namespace) -> Result<()> {
        self.put_namespace("CreateNamespace", namespace)
    }

    fn alter_namespace(&self, namespace: &Namespace) -> Result<()> {
        self.put_namespace("ModifyNamespace", namespace)
    }

    fn drop_namespace(&self, name: &str) -> Result<()> {
        let (nonce_group, nonce) = self.nonces();
        let request = proto::OnNamespace { name: name.to_owned(), nonce_group, nonce };
        self.procedure("DeleteNamespace", &request)
    }

    fn snapshots(&self) -> Result<Vec<SnapshotInfo>> {
        let all: proto::Snapshots = self.session.call_master("GetCompletedSnapshots", &Empty {})?;
        let mut all = understood(all.snapshots.into_iter().map(convert::snapshot))?;
        all.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(all)
    }

    fn snapshot(&self, name: &str, table: &TableName, ttl_ms: Option<u64>) -> Result<()> {
        check_snapshot_name(name)?;
        self.table(table)?;
        let ttl_ms = ttl_ms.map(|ms| ms.div_ceil(1000).saturating_mul(1000));
        let info = SnapshotInfo::new(name, table, 0, ttl_ms);
        let request = self.on_snapshot(&info);
        let started: proto::SnapshotStarted = self.session.call_master("Snapshot", &request)?;
        let ask = || self.session.call_master::<proto::SnapshotDone>("IsSnapshotDone", &request);
        match started.procedure {
            Some(id) => self.await_procedure(id),
            None => poll(|| Ok(ask()?.done)),
        }
    }

    fn clone_snapshot(&self, name: &str, table: &TableName) -> Result<()> {
        let mut info = self.find_snapshot(name)?;
        info.table = table.clone();
        // The same call would restore a table that exists.
        if self.session.retry().run(|| self.session.is_enabled(table))?.is_some() {
            let message = format!("there is a table {table} already");
            return Err(Error::new(ErrorKind::TableExists, message));
        }
        self.restore(&info)
    }

    fn restore_snapshot(&self, name: &str) -> Result<()> {
        let info = self.find_snapshot(name)?;
        if self.table(&info.table)?.enabled {
            let message = format!("the table {} must be disabled to be restored", info.table);
            return Err(Error::new(ErrorKind::TableNotDisabled, message));
        }
        self.restore(&info)
    }

    fn drop_snapshot(&self, name: &str) -> Result<()> {
        let request = self.on_snapshot(&self.find_snapshot(name)?);
        self.session.call_master("DeleteSnapshot", &request).map(|Empty {}| ())
    }
}

impl Cluster {
    /// No name means all tables.
    fn descriptors(&self, names: Vec<proto::TableName>) -> Result<Vec<TableDescriptor>> {
        let request =
            proto::ListSchemas { with_system: !names.is_empty(), names, ..Default::default() };
        let found: proto::Schemas = self.session.call_master("GetTableDescriptors", &request)?;
        understood(found.schemas.iter().map(convert::descriptor))
    }

    fn restore(&self, info: &SnapshotInfo) -> Result<()> {
        self.change(&info.table, "RestoreSnapshot", &self.on_snapshot(info))?;
        self.await_restored(info)
    }

    fn family(&self, table: &TableName, family: Option<&[u8]>) -> Result<Option<Bytes>> {
        let Some(family) = family else { return Ok(None) };
        self.table(table)?.descriptor.family_index(family)?;
        Ok(Some(Bytes::copy_from_slice(family)))
    }

    fn find_snapshot(&self, name: &str) -> Result<SnapshotInfo> {
        let found = self.snapshots()?.into_iter().find(|snapshot| snapshot.name == name);
        found.ok_or_else(|| {
            Error::new(ErrorKind::SnapshotNotFound, format!("there is no snapshot {name}"))
        })
    }

    fn on_snapshot(&self, info: &SnapshotInfo) -> OnSnapshot {
        let (nonce_group, nonce) = self.nonces();
        OnSnapshot { snapshot: convert::snapshot_message(info), nonce_group, nonce }
    }

    fn put_namespace(&self, method: &'static str, namespace: &Namespace) -> Result<()> {
        let (group, nonce) = self.nonces();
        let namespace = namespace_message(namespace);
        let request =
            proto::OneNamespace { namespace, nonce_group: Some(group), nonce: Some(nonce) };
        self.procedure(method, &request)
    }

    fn on_table(&self, name: &TableName, method: &'static str) -> Result<()> {
        let table = Some(table_name_message(name));
        let (nonce_group, nonce) = self.nonces();
        self.change(name, method, &OnTable { table, nonce_group, nonce })
    }

    /// Runs a procedure after which a table's regions may be others, or elsewhere.
    fn change(&self, table: &TableName, method: &'static str, sent: &impl Message) -> Result<()> {
        let outcome = self.procedure(method, sent);
        self.session.regions.forget_table(table);
        outcome.map_err(|error| error.at(format_args!("table {table}")))
    }

    /// The group and a new nonce, by which the master knows a repeat.
    fn nonces(&self) -> (u64, u64) {
        (self.session.nonce_group, self.session.nonce())
    }

    fn procedure(&self, method: &'static str, request: &impl Message) -> Result<()> {
        self.await_procedure(self.session.call_master::<Number>(method, request)?.value)
    }

    fn await_procedure(&self, id: i64) -> Result<()> {
        let session = &self.session;
        poll(|| {
            let result: proto::ProcedureResult =
                session.call_master("getProcedureResult", &Number { value: id })?;
            let Some(failure) = result.failure else {
                return Ok(result.state != PROCEDURE_RUNNING);
            };
            let master =
                session.retry().run(|| session.registry.holder(&session.pool, Office::Master))?;
            Err(Fault::remote(&master, &failure.exception).error)
        })
    }
}

/// Asks until the cluster says that its work is done, which may take any time.
fn poll(mut is_done: impl FnMut() -> Result<bool>) -> Result<()> {
    let mut pause = Duration::from_millis(10);
    while !is_done()? {
        std::thread::sleep(pause);
        pause = (pause + pause / 8).min(Duration::from_secs(1));
    }
    Ok(())
}

fn understood<T>(all: impl Iterator<Item = rowhouse_hbase_proto::Result<T>>) -> Result<Vec<T>> {
    let all: rowhouse_hbase_proto::Result<_> = all.collect();
    all.map_err(|problem| {
        Error::new(ErrorKind::Corrupt, format!("in the master's reply: {problem}"))
    })
}
