//! Namespaces.

use rowhouse_hbase_proto::convert::{namespace, namespace_message};
use rowhouse_hbase_proto::proto::{Empty, Number, OneNamespace, Text};
use rowhouse_hbase_proto::{Result, proto};
use rowhouse_model::{Admin, Namespace};

use crate::node::Node;
use crate::rpc::Call;

pub(super) fn serve(call: &mut Call<'_>, method: &str) -> Option<Result<()>> {
    Some(match method {
        "CreateNamespace" => call
            .on_node(|node, request| put(node, request, |new| node.engine.create_namespace(new))),
        "ModifyNamespace" => {
            call.on_node(|node, request| put(node, request, |new| node.engine.alter_namespace(new)))
        }
        "DeleteNamespace" => {
            call.on_node(|node, proto::OnNamespace { name, nonce_group, nonce }| {
                node.master
                    .procedure((nonce_group, nonce), || Ok(node.engine.drop_namespace(&name)?))
            })
        }
        "GetNamespaceDescriptor" => call.on_node(|node, name: Text| {
            Ok(OneNamespace {
                namespace: namespace_message(&node.engine.namespace(&name.value)?),
                ..Default::default()
            })
        }),
        "ListNamespaceDescriptors" => call.on_node(|node, Empty {}| {
            Ok(proto::Namespaces {
                namespaces: node.engine.namespaces()?.iter().map(namespace_message).collect(),
            })
        }),
        "ListNamespaces" => call.on_node(|node, Empty {}| {
            Ok(proto::Names {
                names: node
                    .engine
                    .namespaces()?
                    .into_iter()
                    .map(|namespace| namespace.name)
                    .collect(),
            })
        }),
        _ => return None,
    })
}

fn put(
    node: &Node,
    request: OneNamespace,
    work: impl FnOnce(&Namespace) -> rowhouse_model::Result<()>,
) -> Result<Number> {
    let namespace = namespace(&request.namespace)?;
    node.master.procedure((request.nonce_group(), request.nonce()), || Ok(work(&namespace)?))
}
