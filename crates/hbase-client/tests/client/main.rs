//! The client against Rowhouse's server, through a network that fails, and against mock servers.
//!
//! The ignored tests need an empty Apache HBase at `ROWHOUSE_CLUSTER`; `interop/cluster/run` has one.

mod churn;
mod differential;
mod faults;
mod forecast;
mod interruptions;
mod proxy;
mod refusals;

use std::sync::Arc;

use proxy::Proxy;
use rowhouse_engine::Engine;
use rowhouse_hbase_client::{Cluster, ClusterExt, Options};
use rowhouse_server::{Config, Server};

/// An empty server, whose clients all call it through a proxy.
struct Served {
    engine: Arc<Engine>,
    proxy: Proxy,
    server: Server,
}

impl Served {
    fn new() -> Self {
        let engine = Arc::new(Engine::in_memory(Default::default()).unwrap());
        let proxy = Proxy::new();
        let mut config = Config::on_free_ports();
        config.advertised_port = Some(proxy.address.port());
        let server = Server::start(engine.clone(), &config).unwrap();
        proxy.lead_to(server.address("rpc").unwrap());
        Self { engine, proxy, server }
    }

    fn connect(&self) -> Cluster {
        self.connect_with(Options::default())
    }

    fn connect_with(&self, options: Options) -> Cluster {
        let address = format!("hbase://{}", self.server.address("zookeeper").unwrap());
        Cluster::connect_with(&address, options).unwrap()
    }
}

fn hbase() -> Cluster {
    Cluster::connect(&std::env::var("ROWHOUSE_CLUSTER").expect("ROWHOUSE_CLUSTER")).unwrap()
}

fn run_scripts(cluster: &Cluster) {
    let scripts = rowhouse_conformance::scripts();
    assert!(!scripts.is_empty());
    std::thread::scope(|scope| {
        for script in &scripts {
            scope.spawn(move || rowhouse_conformance::check(cluster, script));
        }
    });
}

#[test]
fn the_scripts_pass_on_rowhouse_over_the_wire() {
    let served = Served::new();
    run_scripts(&served.connect());
}

#[test]
fn the_scripts_pass_with_the_rpc_registry() {
    let served = Served::new();
    run_scripts(&Cluster::connect(&format!("hbase+rpc://{}", served.proxy.address)).unwrap());
}

#[test]
#[ignore = "needs HBase"]
fn the_scripts_pass_on_hbase() {
    run_scripts(&hbase());
}

#[test]
#[ignore = "needs HBase"]
fn the_rpc_registry_of_hbase_leads_to_the_same_cluster() {
    use rowhouse_model::Admin;
    let server = hbase().server_of(&"hbase:meta".parse().unwrap(), b"").unwrap();
    let names = Cluster::connect(&format!("hbase+rpc://{server}")).unwrap().namespaces().unwrap();
    assert!(names.iter().any(|namespace| namespace.name == "hbase"));
}
