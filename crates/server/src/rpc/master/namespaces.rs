//! Namespaces.

use rowhouse_hbase_proto::convert::{namespace, namespace_message};
use rowhouse_hbase_proto::proto::{Empty, Number, OneNamespace, Text};
use rowhouse_hbase_proto::{Result, proto};
use rowhouse_model::{Admin, Namespace, Store};

use crate::node::View;
use crate::rpc::Call;

pub(super) fn serve(call: &mut Call<'_>, method: &str) -> Option<Result<()>> {
    Some(match method {
        "CreateNamespace" => {
            call.on_node(|node, request| put(node, request, |store, it| store.create_namespace(it)))
        }
        "ModifyNamespace" => {
            call.on_node(|node, request| put(node, request, |store, it| store.alter_namespace(it)))
        }
        "DeleteNamespace" => call.on_node(|node, request: proto::OnNamespace| {
            let nonce = (request.nonce_group, request.nonce);
            node.master.procedure(nonce, || Ok(node.store().drop_namespace(&request.name)?))
        }),
        "GetNamespaceDescriptor" => call.on_node(|node, name: Text| {
            let namespace = namespace_message(&node.store().namespace(&name.value)?);
            Ok(OneNamespace { namespace, ..Default::default() })
        }),
        "ListNamespaceDescriptors" => call.on_node(|node, Empty {}| {
            let namespaces = node.store().namespaces()?.iter().map(namespace_message).collect();
            Ok(proto::Namespaces { namespaces })
        }),
        "ListNamespaces" => call.on_node(|node, Empty {}| {
            let names = node.store().namespaces()?.into_iter().map(|namespace| namespace.name);
            Ok(proto::Names { names: names.collect() })
        }),
        _ => return None,
    })
}

fn put(
    node: &View,
    request: OneNamespace,
    work: fn(&dyn Store, &Namespace) -> rowhouse_model::Result<()>,
) -> Result<Number> {
    let namespace = namespace(&request.namespace)?;
    let nonce = (request.nonce_group(), request.nonce());
    node.master.procedure(nonce, || Ok(work(node.store(), &namespace)?))
}
