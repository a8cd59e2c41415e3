//! Creating, changing and listing tables and namespaces.

use rowhouse_model::{
    Admin, Bytes, NamePattern, SYSTEM_NAMESPACE, TableDescriptor, TableDescriptorExt, TableName,
};

use super::schema::{TColumnFamilyDescriptor, TNamespaceDescriptor, TTableDescriptor, TTableName};
use crate::gateway::fault::{Fault, Result};
use crate::thrift::{Call, Thrown};

pub(super) fn serve(call: &mut Call<'_>, method: &str) -> Option<Result<(), Thrown>> {
    let outcome = match method {
        "createTable" | "modifyTable" => put_table(call, method == "createTable"),
        "deleteTable" | "enableTable" | "disableTable" => change(call, method),
        "truncateTable" => truncate(call),
        "addColumnFamily" | "modifyColumnFamily" | "deleteColumnFamily" => alter(call, method),
        "tableExists"
        | "isTableEnabled"
        | "isTableDisabled"
        | "isTableAvailable"
        | "isTableAvailableWithSplit"
        | "getTableDescriptor" => inspect(call, method),
        "getTableDescriptors"
        | "getTableDescriptorsByPattern"
        | "getTableDescriptorsByNamespace"
        | "getTableNamesByPattern"
        | "getTableNamesByNamespace" => list(call, method),
        "createNamespace"
        | "modifyNamespace"
        | "deleteNamespace"
        | "getNamespaceDescriptor"
        | "listNamespaces"
        | "listNamespaceDescriptors" => namespaces(call, method),
        _ => return None,
    };
    Some(outcome.map_err(Thrown::from))
}

fn named(call: &mut Call<'_>) -> Result<TableName> {
    call.next::<TTableName>()?.into_model()
}

fn put_table(call: &mut Call<'_>, is_new: bool) -> Result {
    let table = call.next::<TTableDescriptor>()?.into_model()?;
    let splits = call.next::<Option<Vec<Bytes>>>()?.unwrap_or_default();
    call.context.change(&table.name, |store, _| match is_new {
        true => store.create_table(&table, &splits),
        false => store.alter_table(&table),
    })
}

fn truncate(call: &mut Call<'_>) -> Result {
    let table = named(call)?;
    let keep_splits = call.next::<Option<bool>>()? == Some(true);
    call.context.change(&table, |store, table| store.truncate_table(table, keep_splits))
}

fn change(call: &mut Call<'_>, method: &str) -> Result {
    let table = named(call)?;
    call.context.change(&table, |store, table| match method {
        "deleteTable" => store.drop_table(table),
        "enableTable" => store.enable_table(table),
        _ => store.disable_table(table),
    })
}

fn alter(call: &mut Call<'_>, method: &str) -> Result {
    let table = named(call)?;
    if method == "deleteColumnFamily" {
        let family: Bytes = call.next()?;
        return call.context.alter(&table, |table| table.delete_family(&family));
    }
    let family = call.next::<TColumnFamilyDescriptor>()?.into_model()?;
    call.context.alter(&table, |table| match method {
        "addColumnFamily" => table.add_family(family.clone()),
        _ => table.modify_family(family.clone()),
    })
}

fn inspect(call: &mut Call<'_>, method: &str) -> Result {
    let name = named(call)?;
    let node = call.context.node;
    let table = node.table(&name);
    let answer = match method {
        "getTableDescriptor" => return call.reply(TTableDescriptor::of(&table?.descriptor)),
        "tableExists" => table.is_ok(),
        "isTableEnabled" => table?.enabled,
        "isTableDisabled" => !table?.enabled,
        _ if !table.is_ok_and(|table| table.enabled) => false,
        _ => {
            let splits = call.next::<Option<Vec<Bytes>>>()?;
            let regions = node.regions(&name)?;
            splits.iter().flatten().all(|split| regions.iter().any(|it| it.range.start == split))
        }
    };
    call.reply(answer)
}

fn list(call: &mut Call<'_>, method: &str) -> Result {
    let context = call.context;
    let all = context.node.tables().into_iter().map(|table| table.descriptor);
    let is_users = |table: &TableDescriptor| table.name.namespace() != SYSTEM_NAMESPACE;
    let tables: Vec<_> = if method.ends_with("ByNamespace") {
        context.tables_in(&call.next::<String>()?)?
    } else if method.ends_with("ByPattern") {
        let pattern = call.next::<Option<String>>()?.as_deref().map(NamePattern::new);
        let pattern = pattern.transpose().map_err(Fault::illegal)?;
        let with_system = call.next()?;
        all.filter(|table| with_system || is_users(table))
            .filter(|table| pattern.as_ref().is_none_or(|it| it.matches_table(&table.name)))
            .collect()
    } else {
        let names = call.next::<Vec<TTableName>>()?.into_iter().map(TTableName::into_model);
        match &names.collect::<Result<Vec<_>>>()?[..] {
            [] => all.filter(is_users).collect(),
            names => {
                let found = names.iter().filter_map(|name| context.node.table(name).ok());
                found.map(|table| table.descriptor).collect()
            }
        }
    };
    match method.starts_with("getTableNames") {
        true => call.reply(Vec::from_iter(tables.iter().map(|table| TTableName::of(&table.name)))),
        false => call.reply(Vec::from_iter(tables.iter().map(TTableDescriptor::of))),
    }
}

fn namespaces(call: &mut Call<'_>, method: &str) -> Result {
    let store = call.context.node.store();
    let mut sent = || call.next::<TNamespaceDescriptor>()?.into_model();
    match method {
        "createNamespace" => Ok(store.create_namespace(&sent()?)?),
        "modifyNamespace" => Ok(store.alter_namespace(&sent()?)?),
        "deleteNamespace" => Ok(store.drop_namespace(&call.next::<String>()?)?),
        "getNamespaceDescriptor" => {
            let namespace = store.namespace(&call.next::<String>()?)?;
            call.reply(TNamespaceDescriptor::of(&namespace))
        }
        "listNamespaces" => {
            call.reply(Vec::from_iter(store.namespaces()?.into_iter().map(|it| it.name)))
        }
        _ => call.reply(Vec::from_iter(store.namespaces()?.iter().map(TNamespaceDescriptor::of))),
    }
}
