//! Creating, changing and listing tables.

use std::sync::Arc;

use rowhouse_hbase_proto::convert::{descriptor_message, table_name, table_name_message};
use rowhouse_hbase_proto::exception::TABLE_EXISTS;
use rowhouse_hbase_proto::proto::{Flag, Number, Text};
use rowhouse_hbase_proto::{Exception, Result, convert, proto};
use rowhouse_model::{
    Admin, NamePattern, SYSTEM_NAMESPACE, Store, TableDescriptor, TableDescriptorExt, TableName,
};

use super::file_tracker;
use crate::node::layout::{Served, ServedTable};
use crate::rpc::Call;

pub(super) fn serve(call: &mut Call<'_>, method: &str) -> Option<Result<()>> {
    Some(match method {
        "CreateTable" => call.with(create),
        "DeleteTable" => on_table(call, |store, table| store.drop_table(table)),
        "EnableTable" => on_table(call, |store, table| store.enable_table(table)),
        "DisableTable" => on_table(call, |store, table| store.disable_table(table)),
        "truncateTable" => call.with(truncate),
        "ModifyTable" => call.with(|call, request: proto::ModifyTable| {
            let proto::ModifyTable { table, schema, nonce_group, nonce } = request;
            let sent = convert::descriptor(&proto::TableSchema { name: table.clone(), ..schema })?;
            alter(call, &table, (nonce_group, nonce), |_| Ok(sent.clone()))
        }),
        "AddColumn" => call.with(|call, request| put_family(call, request, false)),
        "ModifyColumn" => call.with(|call, request| put_family(call, request, true)),
        "DeleteColumn" => call.with(delete_family),
        "ModifyTableStoreFileTracker" => call.with(file_tracker::set_for_table),
        "ModifyColumnStoreFileTracker" => call.with(file_tracker::set_for_family),
        "GetSchemaAlterStatus" => call.with(|call, request| {
            let regions = call.layout().table(&named(&request)?)?.regions.len() as u32;
            Ok(proto::AlterStatus { regions_left: 0, regions })
        }),
        "GetTableState" => call.on_node(|node, request| {
            let state = i32::from(!node.layout().table(&named(&request)?)?.table.enabled);
            Ok(proto::TableStateResponse { state: proto::TableState { state } })
        }),
        "GetTableDescriptors" => call.with(|call, request| list_asked(call, request).map(schemas)),
        "GetTableNames" => call.with(|call, request: proto::ListNames| {
            let proto::ListNames { pattern, with_system, namespace } = request;
            let asked = proto::ListSchemas { names: Vec::new(), pattern, with_system, namespace };
            list_asked(call, asked).map(names)
        }),
        "ListTableDescriptorsByNamespace" => {
            call.with(|call, name: Text| in_namespace(call, &name.value).map(schemas))
        }
        "ListTableNamesByNamespace" => {
            call.with(|call, name: Text| in_namespace(call, &name.value).map(names))
        }
        "ListTableDescriptorsByState" => call.with(|call, enabled: Flag| {
            Ok(schemas(list(call, |table| table.enabled == enabled.value)))
        }),
        "ListTableNamesByState" => call.with(|call, enabled: Flag| {
            Ok(names(list(call, |table| table.enabled == enabled.value)))
        }),
        _ => return None,
    })
}

pub(super) fn named(request: &proto::OnTable) -> Result<TableName> {
    table_name(request.table.as_ref().ok_or_else(|| Exception::invalid("the call names no table"))?)
}

fn create(call: &mut Call<'_>, request: proto::CreateTable) -> Result<Number> {
    let mut descriptor = convert::descriptor(&request.schema)?;
    file_tracker::set_default(&mut descriptor);
    call.node.master.procedure((request.nonce_group, request.nonce), || {
        if call.node.layout().table(&descriptor.name).is_ok() {
            return Err(TABLE_EXISTS.because(descriptor.name.to_string()));
        }
        Ok(call.store().create_table(&descriptor, &request.splits)?)
    })
}

fn truncate(call: &mut Call<'_>, request: proto::TruncateTable) -> Result<Number> {
    change(call, &request.table, (request.nonce_group, request.nonce), |store, table| {
        store.truncate_table(table, request.keep_splits)
    })
}

type Change = fn(&dyn Store, &TableName) -> rowhouse_model::Result<()>;

fn on_table(call: &mut Call<'_>, work: Change) -> Result<()> {
    call.with(|call, request: proto::OnTable| {
        let table = table_name_message(&named(&request)?);
        change(call, &table, (request.nonce_group, request.nonce), work)
    })
}

fn change(
    call: &Call<'_>,
    table: &proto::TableName,
    nonce: (u64, u64),
    work: impl FnOnce(&dyn Store, &TableName) -> rowhouse_model::Result<()>,
) -> Result<Number> {
    let table = table_name(table)?;
    call.node.master.procedure(nonce, || {
        call.node.layout().table(&table)?.table.check_changeable()?;
        Ok(work(call.store(), &table)?)
    })
}

pub(super) fn alter(
    call: &Call<'_>,
    table: &proto::TableName,
    nonce: (u64, u64),
    edit: impl Fn(TableDescriptor) -> rowhouse_model::Result<TableDescriptor>,
) -> Result<Number> {
    change(call, table, nonce, |store, table| store.edit_table(table, &edit))
}

fn put_family(call: &Call<'_>, request: proto::PutFamily, must_exist: bool) -> Result<Number> {
    let put = if must_exist { TableDescriptor::modify_family } else { TableDescriptor::add_family };
    alter(call, &request.table, (request.nonce_group, request.nonce), |descriptor| {
        put(descriptor, convert::family(&request.family))
    })
}

fn delete_family(call: &mut Call<'_>, request: proto::OnFamilies) -> Result<Number> {
    alter(call, &request.table, (request.nonce_group, request.nonce), |descriptor| {
        descriptor.delete_family(&request.families.first().cloned().unwrap_or_default())
    })
}

type Tables = Vec<Arc<ServedTable>>;

fn list(call: &Call<'_>, wanted: impl Fn(&ServedTable) -> bool) -> Tables {
    call.layout().listed().map(|it| it.table.clone()).filter(|it| wanted(it)).collect()
}

fn in_namespace(call: &Call<'_>, namespace: &str) -> Result<Tables> {
    call.store().namespace(namespace)?;
    Ok(list(call, |table| table.name().namespace() == namespace))
}

fn list_asked(call: &Call<'_>, request: proto::ListSchemas) -> Result<Tables> {
    let names = request.names.iter().map(table_name).collect::<Result<Vec<_>>>()?;
    let pattern = request.pattern.as_deref().map(NamePattern::new).transpose()?;
    let mut tables = match request.namespace.as_deref().filter(|namespace| !namespace.is_empty()) {
        Some(namespace) => in_namespace(call, namespace)?,
        None if !names.is_empty() => {
            let layout = call.layout();
            let is_asked = |it: &&Served| names.contains(it.table.name());
            layout.tables.values().filter(is_asked).map(|it| it.table.clone()).collect()
        }
        None => list(call, |_| true),
    };
    tables.retain(|table| {
        let name = table.name();
        let is_asked_for = if names.is_empty() {
            request.with_system || name.namespace() != SYSTEM_NAMESPACE
        } else {
            names.contains(name)
        };
        is_asked_for && pattern.as_ref().is_none_or(|pattern| pattern.matches_table(name))
    });
    tables.sort_by_key(|table| names.iter().position(|name| name == table.name()));
    Ok(tables)
}

fn schemas(tables: Tables) -> proto::Schemas {
    let schemas = tables.iter().map(|table| descriptor_message(&table.descriptor)).collect();
    proto::Schemas { schemas }
}

fn names(tables: Tables) -> proto::TableNames {
    let names = tables.iter().map(|table| table_name_message(table.name())).collect();
    proto::TableNames { names }
}
