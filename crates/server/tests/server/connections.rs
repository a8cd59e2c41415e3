//! Bad bytes and calls that are not supported.

use std::io::Write;

use rowhouse_hbase_proto::Message;
use rowhouse_hbase_proto::proto::{Empty, GetResponse, Pair, filter};

use super::*;

fn assert_serves(served: &Served, client: &mut Client) {
    assert_eq!(
        client.call::<GetResponse>("Get", &served.get("r1")).unwrap().result.cells[0].value,
        "old"
    );
}

#[test]
fn a_malformed_or_oversized_frame_closes_only_its_connection() {
    let served = Served::new();
    let mut bystander = served.client("ClientService");
    for bytes in [&b"\x7f\xff\xff\xff"[..], b"\0\0\0\x02\x7f\x01", b"\0\0\0\0"] {
        let mut client = served.client("ClientService");
        client.0.write_all(bytes).unwrap();
        assert_eq!(client.receive(), None);
        assert_serves(&served, &mut bystander);
    }
    let mut stranger = served.port("zookeeper");
    stranger.0.write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    assert_eq!(stranger.receive(), None);
}

#[test]
fn a_connection_that_cannot_be_served_is_told_why() {
    let served = Served::new();
    let mut client = served.port("rpc");
    client.0.write_all(b"GET / ").unwrap();
    assert!(
        client
            .response::<Empty>()
            .unwrap_err()
            .starts_with("ipc.FatalConnectionException: Expected HEADER=HBas")
    );
    assert!(
        served
            .client("LockService")
            .response::<Empty>()
            .unwrap_err()
            .contains("does not support the service \"LockService\"")
    );
}

#[test]
fn an_unsupported_call_fails_by_name_and_the_connection_goes_on() {
    let served = Served::new();
    let mut client = served.client("ClientService");
    assert_eq!(
        client.call::<Empty>("ExecRegionServerService", &Empty {}).unwrap_err(),
        "DoNotRetryIOException: Rowhouse does not support the call ExecRegionServerService"
    );

    let mut get = served.get("r1");
    let mut nested = Pair { name: "com.example.MyFilter".into(), value: Bytes::new() };
    get.get.filter = Some(nested.clone());
    assert!(
        client
            .call::<Empty>("Get", &get)
            .unwrap_err()
            .contains("does not support the filter com.example.MyFilter")
    );
    for _ in 0..200 {
        nested = Pair {
            name: "org.apache.hadoop.hbase.filter.SkipFilter".into(),
            value: filter::Wrapped { filter: nested }.encode_to_vec().into(),
        };
    }
    get.get.filter = Some(nested);
    assert!(client.call::<Empty>("Get", &get).unwrap_err().contains("nest more than 100 deep"));
    assert_serves(&served, &mut client);
}

#[test]
fn every_damaged_message_gets_an_answer() {
    let served = Served::new();
    let mut client = served.client("ClientService");
    let scan = proto::Scan {
        start: "r1".into(),
        batch: Some(1),
        max_result_bytes: Some(1),
        limit: Some(1),
        ..Default::default()
    };
    let scan = proto::ScanRequest {
        region: Some(served.region(0)),
        scan: Some(scan),
        max_results: Some(3),
        max_rows: Some(2),
        ..Default::default()
    };
    let messages = [
        ("Get", served.get("r1").encode_to_vec()),
        ("Scan", scan.encode_to_vec()),
        ("Mutate", retries::increment(&served, 0).encode_to_vec()),
    ];
    for (method, message) in messages {
        let head = Client::frame(method, &Empty {});
        for (at, byte) in
            (0..message.len()).flat_map(|at| [0, 1, 0x7f, 0xff].map(|byte| (at, byte)))
        {
            let mut damaged = message.clone();
            damaged[at] = byte;
            client.send(&[&head[..head.len() - 1], &[damaged.len() as u8], &damaged].concat());
            assert!(client.receive().is_some(), "{method}: byte {at} as {byte}");
        }
    }
}

#[test]
fn a_client_that_takes_no_replies_holds_up_no_other() {
    let served = Served::new();
    served
        .engine
        .mutate(&served.table, Mutation::new("large").put("f", "q", vec![0; 1 << 20]))
        .unwrap();
    let mut stalled = served.client("ClientService");
    (0..100).for_each(|_| stalled.send(&Client::frame("Get", &served.get("large"))));
    assert_serves(&served, &mut served.client("ClientService"));
    // Nor is it dropped, as long as there is room.
    (0..100).for_each(|_| assert!(stalled.receive().unwrap().len() > 1 << 20));
}

#[test]
fn the_server_is_found_under_a_distributions_parent_node() {
    let served = Served::new();
    let address = format!("hbase://{}/hbase-unsecure", served.server.address("zookeeper").unwrap());
    let cluster = rowhouse_hbase_client::Cluster::connect(&address).unwrap();
    assert_eq!(cluster.table(&served.table).unwrap().descriptor.name, served.table);
}
