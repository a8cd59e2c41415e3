//! Fronts of one cluster: that at `ROWHOUSE_CLUSTER`, or else a server that stands in for one.

mod copies;
mod queries;
mod rekeying;
mod salting;

use std::sync::Arc;

use rowhouse_engine::{Engine, Options};
use rowhouse_front::Front;
use rowhouse_hbase_client::{Cluster, ClusterExt};
use rowhouse_server::{Config, Server};
use rowhouse_service::Database;

struct Lab {
    /// It sees the tables as they are stored.
    cluster: Cluster,
    _server: Option<Server>,
}

impl Lab {
    fn new() -> Self {
        let given = std::env::var("ROWHOUSE_CLUSTER").ok();
        let engine = || Engine::in_memory(Options::default()).unwrap();
        let server =
            given.is_none().then(|| Server::start(engine(), &Config::on_free_ports()).unwrap());
        let mut options = rowhouse_hbase_client::Options::default();
        options.keeps_designs = true;
        let address = given.unwrap_or_else(|| address_of(server.as_ref().unwrap()));
        Self {
            cluster: Cluster::connect_with(&address, options).unwrap().beside(None, None),
            _server: server,
        }
    }

    fn front(&self) -> Database {
        Database::new(Arc::new(Front::start(&self.cluster).unwrap()))
    }

    /// As a command has it.
    fn bare(&self) -> Database {
        Database::new(Arc::new(self.cluster.clone()))
    }
}

fn address_of(server: &Server) -> String {
    format!("hbase://{}", server.address("zookeeper").unwrap())
}

#[test]
fn the_store_scripts_pass_through_a_front() {
    let lab = Lab::new();
    let server =
        Server::start(Front::start(&lab.cluster).unwrap(), &Config::on_free_ports()).unwrap();
    let client = &Cluster::connect(&address_of(&server)).unwrap();
    std::thread::scope(|scope| {
        for script in rowhouse_conformance::scripts() {
            scope.spawn(move || rowhouse_conformance::check(client, &script));
        }
    });
}
