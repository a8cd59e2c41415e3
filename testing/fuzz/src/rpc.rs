//! HBase's RPC: preambles, frames, cell blocks, and every service down to the engine.
//!
//! An input is calls in the [notation], of which the first is the connection's header. A call's
//! field 0 lists the cells of its block. `$0` and `$1` stand for the regions of the sample table,
//! and `~` for the start of HBase's class names.

use std::sync::LazyLock;

use rowhouse_hbase_proto::compression::Compressor;
use rowhouse_hbase_proto::proto::{ConnectionHeader, RequestHeader};
use rowhouse_hbase_proto::{Message, cells, region, rpc};
use rowhouse_model::{Admin, Cell, CellKind, Escaped};

use crate::notation::Value;
use crate::{Target, connection, notation, sample};

pub(crate) const TARGET: Target = Target {
    name: "rpc",
    seeds: || connection::seeds(include_str!("../seeds/rpc.txt"), spell),
    run,
};

static REGIONS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let regions = sample::raw().regions(&sample::table()).unwrap().into_iter();
    let names = regions.map(|it| region::name(&sample::table(), &it.range.start, it.id));
    names.map(|name| Escaped(&name).to_string()).collect()
});

fn run(input: &[u8]) {
    connection::send("rpc", &connection::bytes(input, spell));
    // What the client does with a reply.
    if let Ok(mut response) = rpc::Response::parse(input.to_vec().into()) {
        drop(cells::take(&mut response.cells, response.header.call_id as usize));
    }
}

fn spell(text: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(text).replace('~', "org.apache.hadoop.hbase.");
    let text = text.replace("$0", &REGIONS[0]).replace("$1", &REGIONS[1]);
    let mut calls = notation::calls(text.as_bytes());
    let header = notation::protobuf(&calls.next().unwrap_or_default().1);
    let header = ConnectionHeader::decode(&header[..]).unwrap_or_default();
    let compressor = header.compressor.as_deref().and_then(Compressor::of_class);
    let mut out = [&rpc::Preamble::SIMPLE[..], &rpc::greeting(&header)].concat();
    for (call_id, (method, mut fields)) in (0..).zip(calls) {
        let mut block = Vec::new();
        for (_, cells) in fields.extract_if(.., |(id, _)| *id == 0) {
            put_cells(&mut block, &cells);
        }
        if let Some(compressor) = compressor.filter(|_| !block.is_empty()) {
            block = compressor.compress(&block).unwrap();
        }
        let header =
            RequestHeader { call_id, method: method.to_vec().into(), ..Default::default() };
        rpc::put_request(
            &mut out,
            header,
            &notation::delimited(&notation::protobuf(&fields)),
            &block,
        );
    }
    out
}

/// A cell is a list of its row, family, qualifier, value, timestamp and kind.
fn put_cells(block: &mut Vec<u8>, value: &Value) {
    use Value::{Bytes, Number};
    let Value::List(items) = value else { return };
    if let [
        Bytes(row),
        Bytes(family),
        Bytes(qualifier),
        Bytes(value),
        Number(at, _),
        Number(code, _),
    ] = &items[..]
    {
        let kind = CellKind::from_code(*code as u8).unwrap_or(CellKind::Put);
        cells::encode(&Cell { row, family, qualifier, timestamp: *at, kind, value }, block);
    }
    items.iter().for_each(|item| put_cells(block, item));
}
