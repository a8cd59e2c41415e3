//! The server as a client that misbehaves would meet it. `interop/run` has the real clients.

mod access;
mod authority;
mod client;
mod connections;
mod designs;
mod overload;
mod postgres;
mod rest;
mod retries;
mod slow_disk;
mod thrift;

use std::sync::Arc;

use client::Client;
use rowhouse_engine::{Engine, Options};
use rowhouse_hbase_proto::{proto, region};
use rowhouse_model::{Admin, Bytes, FamilyDescriptor, Mutation, Store, TableDescriptor, TableName};
use rowhouse_server::{Config, Relay, Server};

/// A server with the table `t`, whose family `f` has the rows `r0` to `r9`.
struct Served {
    server: Server,
    engine: Arc<Engine>,
    table: TableName,
}

impl Served {
    fn new() -> Self {
        Self::on(Engine::in_memory(Options::default()).unwrap())
    }

    fn on(engine: Engine) -> Self {
        Self::with(engine, &Config::on_free_ports())
    }

    fn with(engine: Engine, config: &Config) -> Self {
        let descriptor =
            TableDescriptor::new("t".parse().unwrap()).with_family(FamilyDescriptor::new("f"));
        engine.create_table(&descriptor, &[]).unwrap();
        for row in 0..10 {
            engine
                .mutate(&descriptor.name, Mutation::new(format!("r{row}")).put("f", "q", "old"))
                .unwrap();
        }
        let engine = Arc::new(engine);
        Self {
            server: Server::start(engine.clone(), config).unwrap(),
            engine,
            table: descriptor.name,
        }
    }

    fn port(&self, protocol: &str) -> Client {
        Client::raw(self.server.address(protocol).unwrap())
    }

    fn client(&self, service: &str) -> Client {
        self.port("rpc").greet(service)
    }

    fn region(&self, index: usize) -> proto::RegionSpecifier {
        let region = &self.engine.regions(&self.table).unwrap()[index];
        proto::RegionSpecifier {
            kind: 1,
            name: region::name(&self.table, &region.range.start, region.id),
        }
    }

    fn get(&self, row: &'static str) -> proto::GetRequest {
        proto::GetRequest {
            region: self.region(0),
            get: proto::Get { row: Bytes::from(row), ..Default::default() },
        }
    }
}

#[test]
fn the_store_scripts_pass_through_the_socket_of_a_folder_with_a_long_path() {
    let directory = tempfile::tempdir().unwrap();
    let folder = directory.path().join("a long name ".repeat(12));
    let engine = Engine::open(&folder, Options::default()).unwrap();
    let mut config = Config::on_free_ports();
    assert!(Relay::connect(&folder).unwrap().is_none());
    config.folder = Some(folder.clone());
    let server = Server::start(engine, &config).unwrap();
    let relay = Relay::connect(&folder).unwrap().unwrap();
    rowhouse_conformance::scripts()
        .iter()
        .for_each(|script| rowhouse_conformance::check(&relay, script));
    drop(server);
    assert!(relay.tables().unwrap_err().to_string().contains("has stopped"));
}
