//! A table's schema: PUT replaces it, POST adds or replaces families, and DELETE drops the table.

use rowhouse_hbase_proto::convert::{attributes, pairs};
use rowhouse_hbase_proto::proto::rest;
use rowhouse_model::{
    Attributes, FamilyDescriptor, FamilyDescriptorExt, Store, TableDescriptor, TableDescriptorExt,
    TableName,
};
use serde_json::{Map, Value};

use super::media::Document;
use super::tree::Tree;
use super::{Answer, Exchange, Refusal, Result};
use crate::gateway::context::shown_attributes;
use crate::http::Response;

pub(super) fn serve(exchange: &Exchange<'_>, table: &TableName) -> Answer {
    let context = exchange.context;
    let method = exchange.request.method();
    exchange.takes(&[])?;
    let found = context.node.table(table);
    match method {
        "GET" => exchange.reply(describe(&found?.descriptor)),
        "DELETE" => {
            let drop = |store: &dyn Store| {
                let load = store.load()?;
                load.drop_table(table)?;
                load.commit()
            };
            context.change(table, |_, _| context.node.store().change("drop", table, drop))?;
            Ok(Response::empty(200))
        }
        _ if found.is_err() => {
            let sent = sent(exchange, table)?;
            context.change(table, |store, _| store.create_table(&sent, &[]))?;
            Ok(exchange.created(""))
        }
        "PUT" => {
            let sent = sent(exchange, table)?;
            context.alter(table, |_| Ok(sent.clone()))?;
            Ok(exchange.created(""))
        }
        _ => {
            let sent = sent(exchange, table)?;
            context.alter(table, |mut stored| {
                sent.attributes.iter().for_each(|(name, value)| stored.attributes.set(name, value));
                Ok(sent.families().iter().cloned().fold(stored, TableDescriptor::with_family))
            })?;
            Ok(Response::empty(200))
        }
    }
}

/// The table's name is that of the path, whatever the body says.
fn sent(exchange: &Exchange<'_>, name: &TableName) -> Result<TableDescriptor> {
    let family = |family: &mut Tree| {
        let name = family.need("name", Tree::text)?.into();
        Ok(rest::FamilySchema { name, attributes: family.rest()?, ..Default::default() })
    };
    let schema = exchange.message("TableSchema", |table| {
        let name = table.text("name")?.unwrap_or_default();
        let families = table.children("ColumnSchema", family)?;
        Ok(rest::TableSchema { name, families, attributes: table.rest()?, read_only: None })
    })?;
    let mut table = TableDescriptor::new(name.clone());
    table.attributes = attributes(&schema.attributes);
    table = schema.read_only.into_iter().fold(table, |table, truth| table.with("READONLY", truth));
    schema.families.into_iter().try_fold(table, |table, sent| {
        let mut family = FamilyDescriptor::new(sent.name.strip_suffix(b":").unwrap_or(&sent.name));
        family.attributes = attributes(&sent.attributes);
        for (known, _) in FamilyDescriptor::DEFAULTS {
            let mut names = sent.attributes.iter().map(|pair| &pair.name);
            if names.any(|name| name != known && name.eq_ignore_ascii_case(known.as_bytes())) {
                let why = format!("{known} has no effect unless it is in capitals");
                return Err(Refusal::bad(why));
            }
        }
        let number = |number: Option<i32>| number.map(|number| number.to_string());
        let repeated = [
            ("TTL", number(sent.ttl)),
            ("VERSIONS", number(sent.max_versions)),
            ("COMPRESSION", sent.compression),
        ];
        for (name, value) in repeated {
            value.inspect(|value| family.attributes.set(name, value));
        }
        table.add_family(family).map_err(Refusal::bad)
    })
}

fn describe(table: &TableDescriptor) -> Document {
    let mut texts = Vec::new();
    let mut objects = Vec::new();
    let mut messages = Vec::new();
    for family in table.families() {
        let name = String::from_utf8_lossy(&family.name);
        let all = family.attributes_or_defaults();
        texts.push(format!("{{ NAME => '{name}'{} }}", listed(&all)));
        objects.push(Value::from(object(&name, &all)));
        messages.push(rest::FamilySchema {
            name: family.name.clone(),
            attributes: pairs(&all),
            ttl: all.parsed("TTL"),
            max_versions: all.parsed("VERSIONS"),
            compression: all.parsed("COMPRESSION"),
        });
    }
    let name = table.name.to_string();
    let own = &shown_attributes(table);
    let mut json = object(&name, own);
    json.insert("ColumnSchema".to_owned(), objects.into());
    let text = format!("{{ NAME=> '{name}'{}, COLUMNS => [ {} ] }}", listed(own), texts.join(", "));
    let read_only = own.get("READONLY").map(|_| own.is_true("READONLY"));
    let message = rest::TableSchema { name, attributes: pairs(own), families: messages, read_only };
    Document::new("TableSchema", text, json.into(), &message)
}

pub(super) fn as_text(attributes: &Attributes) -> impl Iterator<Item = (String, String)> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    attributes.iter().map(move |(name, value)| (text(name), text(value)))
}

/// `, NAME => 'VALUE'` for each.
pub(super) fn listed(attributes: &Attributes) -> String {
    as_text(attributes).map(|(name, value)| format!(", {name} => '{value}'")).collect()
}

fn object(name: &str, attributes: &Attributes) -> Map<String, Value> {
    let members = as_text(attributes).chain([("name".to_owned(), name.to_owned())]);
    members.map(|(name, value)| (name, value.into())).collect()
}
