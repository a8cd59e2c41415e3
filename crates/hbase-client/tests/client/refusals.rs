//! A cluster that cannot be used is named, with the cause, within seconds.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use rowhouse_engine::Engine;
use rowhouse_hbase_client::{Cluster, Options};
use rowhouse_hbase_proto::Message;
use rowhouse_hbase_proto::proto::{RemoteException, ResponseHeader};
use rowhouse_server::Server;

use crate::Served;

/// Were the client to go on trying, it would outlast the test.
#[track_caller]
fn assert_refused(address: &str, causes: &[&str]) {
    let mut options = Options::default();
    options.connect_timeout = Duration::from_secs(1);
    options.patience = Duration::MAX;
    let message = Cluster::connect_with(address, options).expect_err("no cluster").to_string();
    assert!(causes.iter().chain([&address]).all(|cause| message.contains(cause)), "{message}");
}

/// Listens on a free port, and holds each connection open after `serve`.
fn mock(serve: impl Fn(&mut TcpStream) + Send + 'static) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        let serve = |mut stream| {
            serve(&mut stream);
            stream
        };
        Vec::from_iter(listener.incoming().flatten().map(serve))
    });
    port
}

fn closed_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// A ZooKeeper that sends clients to this server.
fn pointing_to(host: &str, port: u16) -> (Server, String) {
    let mut config = rowhouse_server::Config::on_free_ports();
    config.advertised_host = Some(host.to_owned());
    config.advertised_port = Some(port);
    let engine = Arc::new(Engine::in_memory(Default::default()).unwrap());
    let server = Server::start(engine, &config).unwrap();
    let address = format!("hbase://{}", server.address("zookeeper").unwrap());
    (server, address)
}

#[test]
fn nothing_listens() {
    assert_refused(&format!("hbase://127.0.0.1:{}", closed_port()), &["ZooKeeper", "refused"]);
    assert_refused(&format!("hbase+rpc://127.0.0.1:{}", closed_port()), &["refused"]);
}

#[test]
fn something_else_listens() {
    let silent = mock(|_| {});
    assert_refused(&format!("hbase://127.0.0.1:{silent}"), &["no answer"]);
    assert_refused(&format!("hbase+rpc://127.0.0.1:{silent}"), &["did not answer"]);
    let web = mock(|stream| drop(stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n")));
    assert_refused(&format!("hbase://127.0.0.1:{web}"), &["does not answer as ZooKeeper"]);
    assert_refused(&format!("hbase+rpc://127.0.0.1:{web}"), &["not a reply of HBase"]);
}

#[test]
fn the_znode_is_wrong() {
    let served = Served::new();
    let address = format!("hbase://{}/other", served.server.address("zookeeper").unwrap());
    assert_refused(&address, &["under the znode /other", "zookeeper.znode.parent"]);
}

#[test]
fn a_name_does_not_resolve() {
    assert_refused("hbase://zk.invalid:2181", &["zk.invalid does not resolve"]);
    let (_server, address) = pointing_to("server.invalid", 16020);
    assert_refused(&address, &["server.invalid does not resolve", "/etc/hosts"]);
}

#[test]
fn the_server_that_zookeeper_names_is_down() {
    let port = closed_port();
    let (_server, address) = pointing_to("127.0.0.1", port);
    assert_refused(&address, &[&format!("127.0.0.1:{port}"), "refused"]);
}

#[test]
fn the_cluster_demands_kerberos() {
    let port = mock(|stream| {
        stream.read_exact(&mut [0; 6]).unwrap();
        let class = "org.apache.hadoop.hbase.security.AccessDeniedException".to_owned();
        let exception = RemoteException {
            class,
            stack_trace: "Authentication is required".into(),
            do_not_retry: true,
        };
        let header = ResponseHeader {
            call_id: u32::MAX,
            exception: Some(exception),
            cell_block_bytes: None,
        };
        let frame = header.encode_length_delimited_to_vec();
        stream.write_all(&[&(frame.len() as u32).to_be_bytes()[..], &frame].concat()).unwrap();
        stream.shutdown(std::net::Shutdown::Both).unwrap();
    });
    let (_server, address) = pointing_to("127.0.0.1", port);
    assert_refused(&address, &[&format!("127.0.0.1:{port} demands Kerberos")]);
}

#[test]
fn one_living_member_of_a_quorum_is_enough() {
    let served = Served::new();
    let living = served.server.address("zookeeper").unwrap();
    Cluster::connect(&format!("hbase://127.0.0.1:{},{living}/hbase", closed_port())).unwrap();
}
