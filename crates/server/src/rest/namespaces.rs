//! Namespaces: POST creates one, and PUT replaces its properties.

use rowhouse_hbase_proto::Message;
use rowhouse_hbase_proto::convert::{attributes, pairs};
use rowhouse_hbase_proto::proto::{Pair, rest};
use rowhouse_model::{Admin, Namespace};
use serde_json::{Map, json};

use super::cluster::{name_list, table_list};
use super::media::Document;
use super::schema::{as_text, listed};
use super::tree::Tree;
use super::{Answer, Exchange, Refusal, Result};
use crate::http::Response;

pub(super) fn list(exchange: &Exchange<'_>) -> Answer {
    let namespaces = exchange.context.node.store().namespaces()?;
    let names: Vec<_> = namespaces.into_iter().map(|namespace| namespace.name).collect();
    exchange.reply(name_list("Namespaces", json!({ "Namespace": names }), names))
}

pub(super) fn tables(exchange: &Exchange<'_>, namespace: &str) -> Answer {
    let tables = exchange.context.tables_in(namespace).map_err(|_| missing(namespace))?;
    exchange
        .reply(table_list(tables.iter().map(|table| table.name.qualifier().to_owned()).collect()))
}

pub(super) fn serve(exchange: &Exchange<'_>, name: &str) -> Answer {
    let store = exchange.context.node.store();
    let method = exchange.request.method();
    exchange.takes(&[])?;
    let forbidden = |why| Err(Refusal::new(403, format!("the namespace {name:?} {why}")));
    match (method, store.namespace(name).map_err(|_| missing(name))) {
        ("GET", found) => return exchange.reply(describe(&found?)),
        ("DELETE", found) => store.drop_namespace(&found?.name)?,
        ("PUT", Ok(_)) => store.alter_namespace(&sent(exchange, name)?)?,
        ("PUT", Err(_)) => return forbidden("does not exist: POST creates it"),
        (_, Ok(_)) => return forbidden("exists already: PUT changes it"),
        (_, Err(_)) => {
            store.create_namespace(&sent(exchange, name)?)?;
            return Ok(exchange.created(""));
        }
    }
    Ok(Response::empty(200))
}

fn missing(name: &str) -> Refusal {
    Refusal::new(404, format!("there is no namespace {name:?}"))
}

fn sent(exchange: &Exchange<'_>, name: &str) -> Result<Namespace> {
    let entry = |entry: &mut Tree| {
        let [name, value] = [entry.need("key", Tree::text)?, entry.need("value", Tree::text)?];
        Ok(Pair { name: name.into(), value: value.into() })
    };
    let properties = |all: &mut Tree| Ok([all.children("entry", entry)?, all.rest()?].concat());
    let message = exchange.message("NamespaceProperties", |body| {
        Ok(rest::Properties { properties: body.children("properties", properties)?.concat() })
    })?;
    let mut namespace = Namespace::new(name).map_err(Refusal::bad)?;
    namespace.configuration = attributes(&message.properties);
    Ok(namespace)
}

fn describe(Namespace { name, configuration, .. }: &Namespace) -> Document {
    let members: Map<_, _> =
        as_text(configuration).map(|(key, value)| (key, value.into())).collect();
    let entries = members.iter().map(|(key, value)| json!({ "key": [key], "value": [value] }));
    let entries = json!({ "entry": Vec::from_iter(entries) });
    let has_any = !members.is_empty();
    Document {
        text: format!("{{NAME => '{name}'{}}}", listed(configuration)),
        json: json!({ "properties": has_any.then_some(members) }),
        xml: ("NamespaceProperties", Some(json!({ "properties": has_any.then_some(entries) }))),
        protobuf: Some(rest::Properties { properties: pairs(configuration) }.encode_to_vec()),
    }
}
