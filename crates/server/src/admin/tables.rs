//! Creating, changing and listing tables.

use std::sync::Arc;

use rowhouse_model::filter::{Comparator, CompareOp, Comparison, Pattern};
use rowhouse_model::{Admin, Escaped, SYSTEM_NAMESPACE, TableDescriptor, TableName};
use rowhouse_wire::convert::{self, descriptor_message, table_name, table_name_message};
use rowhouse_wire::exception::{CONSTRAINT, INVALID_FAMILY_OPERATION, TABLE_EXISTS};
use rowhouse_wire::proto::{self, Flag, Number, Text};
use rowhouse_wire::{Exception, Result};

use crate::layout::ServedTable;
use crate::node::Node;
use crate::rpc::Call;

const BUILT_IN_COPROCESSOR: &[u8] = b"org.apache.hadoop.hbase.coprocessor.MultiRowMutationEndpoint";

/// HBase gives every new table this attribute, and programs that compare descriptors expect it.
const FILE_TRACKER: &str = "hbase.store.file-tracker.impl";

pub(super) fn serve(call: &mut Call<'_>, method: &str) -> Option<Result<()>> {
    Some(match method {
        "CreateTable" => call.on_node(create),
        "DeleteTable" => call.on_node(|node, request| {
            on_table(node, request, |table| node.engine.drop_table(table))
        }),
        "EnableTable" => call.on_node(|node, request| {
            on_table(node, request, |table| node.engine.enable_table(table))
        }),
        "DisableTable" => call.on_node(|node, request| {
            on_table(node, request, |table| node.engine.disable_table(table))
        }),
        "truncateTable" => {
            call.on_node(|node, proto::TruncateTable { table, keep_splits, nonce_group, nonce }| {
                change(node, &table, (nonce_group, nonce), |table| {
                    Ok(node.engine.truncate_table(table, keep_splits)?)
                })
            })
        }
        "ModifyTable" => {
            call.on_node(|node, proto::ModifyTable { table, schema, nonce_group, nonce }| {
                alter(node, &table, (nonce_group, nonce), |_| {
                    convert::descriptor(&proto::TableSchema { name: table.clone(), ..schema })
                })
            })
        }
        "AddColumn" => call.on_node(|node, request| put_family(node, request, false)),
        "ModifyColumn" => call.on_node(|node, request| put_family(node, request, true)),
        "DeleteColumn" => call.on_node(delete_family),
        "GetSchemaAlterStatus" => call.on_node(|node, request| {
            Ok(proto::AlterStatus {
                regions_left: 0,
                regions: node.layout().table(&named(&request)?)?.regions.len() as u32,
            })
        }),
        "GetTableState" => call.on_node(|node, request| {
            let state = i32::from(!node.layout().table(&named(&request)?)?.table.enabled);
            Ok(proto::TableStateResponse { state: proto::TableState { state } })
        }),
        "GetTableDescriptors" => {
            call.on_node(|node, request| list_asked(node, request).map(schemas))
        }
        "GetTableNames" => {
            call.on_node(|node, proto::ListNames { pattern, with_system, namespace }| {
                list_asked(
                    node,
                    proto::ListSchemas { names: Vec::new(), pattern, with_system, namespace },
                )
                .map(names)
            })
        }
        "ListTableDescriptorsByNamespace" => {
            call.on_node(|node, name: Text| in_namespace(node, &name.value).map(schemas))
        }
        "ListTableNamesByNamespace" => {
            call.on_node(|node, name: Text| in_namespace(node, &name.value).map(names))
        }
        "ListTableDescriptorsByState" => call.on_node(|node, enabled: Flag| {
            Ok(schemas(list(node, |table| table.enabled == enabled.value)))
        }),
        "ListTableNamesByState" => call.on_node(|node, enabled: Flag| {
            Ok(names(list(node, |table| table.enabled == enabled.value)))
        }),
        _ => return None,
    })
}

pub(super) fn named(request: &proto::OnTable) -> Result<TableName> {
    table_name(request.table.as_ref().ok_or_else(|| Exception::invalid("the call names no table"))?)
}

fn create(node: &Arc<Node>, request: proto::CreateTable) -> Result<Number> {
    let mut descriptor = supported(convert::descriptor(&request.schema)?)?;
    if descriptor.attributes.get(FILE_TRACKER).is_none() {
        descriptor.attributes.set(FILE_TRACKER, "DEFAULT");
    }
    node.master.procedure((request.nonce_group, request.nonce), || {
        if node.layout().table(&descriptor.name).is_ok() {
            return Err(TABLE_EXISTS.because(descriptor.name.to_string()));
        }
        Ok(node.engine.create_table(&descriptor, &request.splits)?)
    })
}

fn on_table(
    node: &Node,
    request: proto::OnTable,
    work: impl FnOnce(&TableName) -> rowhouse_model::Result<()>,
) -> Result<Number> {
    change(
        node,
        &table_name_message(&named(&request)?),
        (request.nonce_group, request.nonce),
        |table| Ok(work(table)?),
    )
}

fn change(
    node: &Node,
    table: &proto::TableName,
    nonce: (u64, u64),
    work: impl FnOnce(&TableName) -> Result<()>,
) -> Result<Number> {
    let table = table_name(table)?;
    node.master.procedure(nonce, || match node.layout().table(&table)?.table.is_system {
        true => {
            Err(CONSTRAINT.because(format!("{table} is a system table, and cannot be changed")))
        }
        false => work(&table),
    })
}

fn alter(
    node: &Node,
    table: &proto::TableName,
    nonce: (u64, u64),
    edit: impl FnOnce(TableDescriptor) -> Result<TableDescriptor>,
) -> Result<Number> {
    change(node, table, nonce, |table| {
        Ok(node.engine.alter_table(&supported(edit(node.engine.table(table)?.descriptor)?)?)?)
    })
}

fn put_family(node: &Node, request: proto::PutFamily, must_exist: bool) -> Result<Number> {
    alter(node, &request.table, (request.nonce_group, request.nonce), |descriptor| {
        check_family(&descriptor, &request.family.name, must_exist)?;
        Ok(descriptor.with_family(convert::family(&request.family)))
    })
}

fn delete_family(node: &Arc<Node>, request: proto::OnFamilies) -> Result<Number> {
    alter(node, &request.table, (request.nonce_group, request.nonce), |descriptor| {
        let family = request.families.first().cloned().unwrap_or_default();
        check_family(&descriptor, &family, true)?;
        if descriptor.families().len() == 1 {
            return Err(INVALID_FAMILY_OPERATION.because(format!(
                "Family '{}' is the only one, so it cannot be deleted",
                Escaped(&family)
            )));
        }
        Ok(descriptor.without_family(family))
    })
}

fn check_family(descriptor: &TableDescriptor, family: &[u8], must_exist: bool) -> Result<()> {
    if descriptor.family(family).is_some() == must_exist {
        return Ok(());
    }
    let state = if must_exist { "does not exist" } else { "already exists" };
    Err(INVALID_FAMILY_OPERATION.because(format!(
        "Family '{}' {state} in table {}",
        Escaped(family),
        descriptor.name
    )))
}

/// Refuses what a client would rely on and not get.
fn supported(descriptor: TableDescriptor) -> Result<TableDescriptor> {
    for (name, value) in descriptor.attributes.iter() {
        let is_coprocessor = name.to_ascii_lowercase().starts_with(b"coprocessor$");
        if is_coprocessor
            && value.split(|&byte| byte == b'|').nth(1).map(<[u8]>::trim_ascii)
                != Some(BUILT_IN_COPROCESSOR)
        {
            return Err(Exception::unsupported(format_args!(
                "the coprocessor {}: it runs no Java",
                Escaped(value)
            )));
        }
        if name == "REGION_REPLICATION" && value != "1" {
            return Err(Exception::unsupported("region replicas: set REGION_REPLICATION to 1"));
        }
    }
    Ok(descriptor)
}

type Tables = Vec<Arc<ServedTable>>;

fn list(node: &Node, wanted: impl Fn(&ServedTable) -> bool) -> Tables {
    node.layout()
        .tables
        .values()
        .map(|served| served.table.clone())
        .filter(|table| wanted(table))
        .collect()
}

fn in_namespace(node: &Node, namespace: &str) -> Result<Tables> {
    super::namespaces::find(node, namespace)?;
    Ok(list(node, |table| table.name().namespace() == namespace))
}

fn list_asked(node: &Node, request: proto::ListSchemas) -> Result<Tables> {
    let names = request.names.iter().map(table_name).collect::<Result<Vec<_>>>()?;
    let pattern = request
        .pattern
        .as_ref()
        .map(|pattern| Pattern::new(&format!("^(?:{pattern})$"), 0, "UTF-8"))
        .transpose()?;
    let test = pattern.map(|pattern| Comparison(CompareOp::Equal, Comparator::Regex(pattern)));
    let matches =
        |name: &str| test.as_ref().is_none_or(|test| test.holds(name.as_bytes()) == Ok(true));
    let mut tables = match request.namespace.as_deref().filter(|namespace| !namespace.is_empty()) {
        Some(namespace) => in_namespace(node, namespace)?,
        None => list(node, |_| true),
    };
    tables.retain(|table| {
        let name = table.name();
        let is_asked_for = if names.is_empty() {
            request.with_system || name.namespace() != SYSTEM_NAMESPACE
        } else {
            names.contains(name)
        };
        is_asked_for
            && (matches(name.as_str())
                || matches(&format!("{}:{}", name.namespace(), name.qualifier())))
    });
    Ok(tables)
}

fn schemas(tables: Tables) -> proto::Schemas {
    proto::Schemas {
        schemas: tables.iter().map(|table| descriptor_message(&table.descriptor)).collect(),
    }
}

fn names(tables: Tables) -> proto::TableNames {
    proto::TableNames {
        names: tables.iter().map(|table| table_name_message(table.name())).collect(),
    }
}
