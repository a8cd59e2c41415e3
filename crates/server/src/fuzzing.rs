//! The way in for `testing/fuzz`, where a listener for each input would use up the machine's ports.

use std::io;
use std::net::TcpStream;
use std::sync::Arc;

use rowhouse_engine::Engine;
use rowhouse_hbase_client::tls::Stream;
use rowhouse_service::Caller;

use crate::node::Node;
use crate::{Config, postgres, rest, rpc, thrift};

/// Answers one connection, as a server that has just started.
pub fn answer(engine: Engine, protocol: &str, stream: TcpStream) -> io::Result<()> {
    let protocol = match protocol {
        "rpc" => rpc::protocol,
        postgres::NAME => postgres::protocol,
        "thrift" => thrift::protocol_1,
        "thrift2" => thrift::protocol_2,
        _ => rest::protocol,
    };
    let node = Node::new(engine.into(), 16020, &Config::default());
    let outcome = protocol(node.clone())(Stream::plain(Arc::new(stream)), &Caller::trusted());
    node.wait_until_idle();
    outcome.map(drop)
}
