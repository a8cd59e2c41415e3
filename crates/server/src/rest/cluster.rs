//! What the server says of itself, its tables and their regions.

use std::env::consts::{ARCH, OS};

use rowhouse_hbase_proto::proto::rest;
use rowhouse_hbase_proto::{Message, region};
use rowhouse_model::{Escaped, KeyRange, Region, TableName};
use serde_json::{Value, json};

use super::media::{Document, to_base64};
use super::{Answer, Exchange};

/// The version of HBase's REST interface.
const REST_VERSION: &str = "0.0.3";

pub(super) fn name_list(root: &'static str, json: Value, names: Vec<String>) -> Document {
    let text = names.iter().map(|name| format!("{name}\n")).collect();
    Document::new(root, text, json, &rest::Names { names })
}

pub(super) fn table_list(names: Vec<String>) -> Document {
    let tables: Vec<_> = names.iter().map(|name| json!({ "name": name })).collect();
    name_list("TableList", json!({ "table": tables }), names)
}

pub(super) fn tables(exchange: &Exchange<'_>) -> Answer {
    let names = exchange.context.user_tables().map(|table| table.descriptor.name.to_string());
    exchange.reply(table_list(names.collect()))
}

pub(super) fn version(exchange: &Exchange<'_>) -> Answer {
    let version = crate::node::VERSION;
    let os = format!("{OS} {ARCH}");
    let message = rest::Version {
        rest: REST_VERSION.into(),
        os: os.clone(),
        server: "Rowhouse".into(),
        version: version.into(),
        ..Default::default()
    };
    let text = format!(
        "rest {REST_VERSION} [JVM: ] [OS: {os}] [Server: Rowhouse] [Jersey: ] [Version: {version}]\n"
    );
    let json = json!({
        "REST": REST_VERSION, "JVM": "", "OS": os, "Server": "Rowhouse", "Jersey": "", "Version": version,
    });
    exchange.reply(Document::new("Version", text, json, &message))
}

pub(super) fn short_version(exchange: &Exchange<'_>) -> Answer {
    let version = crate::node::VERSION;
    let text = version.to_owned();
    let json = json!({ "Version": version });
    exchange.reply(Document { text, json, xml: ("ClusterVersion", None), protobuf: None })
}

pub(super) fn regions(exchange: &Exchange<'_>, table: &TableName) -> Answer {
    let server = exchange.context.node.name.clone();
    let location = format!("{}:{}", server.host, server.port);
    let mut text = String::new();
    let mut objects = Vec::new();
    let mut regions = Vec::new();
    for Region { id, range: KeyRange { start, stop }, .. } in
        exchange.context.node.regions(table)?
    {
        let name = Escaped(&region::name(table, &start, id)).to_string();
        text += &format!(
            "{name} [\n  id={id}\n  startKey='{}'\n  endKey='{}'\n  location='{location}'\n]\n\n",
            Escaped(&start),
            Escaped(&stop)
        );
        objects.push(json!({
            "name": name, "id": id, "location": location,
            "startKey": to_base64(&start), "endKey": to_base64(&stop),
        }));
        regions.push(rest::Region { name, start, stop, id, location: location.clone() });
    }
    let json = json!({ "name": table.as_str(), "Region": objects });
    let message = rest::Regions { table: table.to_string(), regions };
    exchange.reply(Document::new("TableInfo", text, json, &message))
}

/// It leaves out what is measured only in HBase, such as the Java heap.
pub(super) fn status(exchange: &Exchange<'_>) -> Answer {
    let node = exchange.context.node;
    let mut loads = Vec::new();
    for table in node.tables().iter().filter(|table| table.enabled).map(|table| &table.descriptor) {
        loads.extend(node.regions(&table.name)?.iter().map(|found| rest::RegionLoad {
            name: region::name(&table.name, &found.range.start, found.id),
            stores: table.families().len() as u64,
            file_mib: found.file_bytes >> 20,
            memory_mib: found.memory_bytes >> 20,
            reads: found.reads,
            writes: found.writes,
        }));
    }
    let server = node.name.clone();
    let name = format!("{}:{}", server.host, server.port);
    let start_code = server.start_code;
    let regions = loads.len() as u64;
    let requests = loads.iter().map(|it| it.reads + it.writes).sum();
    let mut text = format!(
        "1 live servers, 0 dead servers, {regions}.0000 average load\n\n1 live servers\n    \
         {name} {start_code}\n        requests={requests}, regions={regions}\n\n"
    );
    let mut objects = Vec::new();
    for load in &loads {
        let mut object = json!({
            "stores": load.stores, "storefileSizeMB": load.file_mib, "memStoreSizeMB": load.memory_mib,
            "readRequestsCount": load.reads, "writeRequestsCount": load.writes,
        });
        text += &format!("        {}\n", Escaped(&load.name));
        let figures = object.as_object().into_iter().flatten();
        text.extend(figures.map(|(name, figure)| format!("            {name}={figure}\n")));
        object["name"] = to_base64(&load.name).into();
        objects.push(object);
    }
    let node =
        json!({ "name": name, "startCode": start_code, "requests": requests, "Region": objects });
    let whole = |live: Value, dead: Value| {
        json!({
            "regions": regions, "requests": requests, "averageLoad": regions as f64,
            "LiveNodes": live, "DeadNodes": dead,
        })
    };
    let live = vec![rest::Node { name, start_code, requests, regions: loads }];
    let message = rest::Status { live, regions, requests, average_load: regions as f64 };
    exchange.reply(Document {
        text,
        json: whole(json!([node]), json!([])),
        xml: ("ClusterStatus", Some(whole(json!({ "Node": node }), json!({})))),
        protobuf: Some(message.encode_to_vec()),
    })
}
