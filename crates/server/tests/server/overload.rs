//! More connections than threads, and more bytes than room.

use std::io::{Read, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rowhouse_engine::{Engine, OpenExt, Options};
use rowhouse_hbase_proto::proto;
use rowhouse_hbase_proto::proto::{Empty, GetResponse, ScanResponse};
use rowhouse_model::{Admin, Mutation, Selection, Store};
use rowhouse_server::Config;

use crate::Served;
use crate::access::reads;
use crate::authority::Secured;
use crate::client::Client;
use crate::retries::{increment, open};
use crate::slow_disk::SlowDisk;
use crate::thrift::{get_row, has, put};

const MIB: usize = 1 << 20;
const ROOM: usize = 8 * MIB;

impl Served {
    fn with_little_room() -> Self {
        let mut config = Config::on_free_ports();
        config.work_memory = ROOM;
        Self::with(Engine::in_memory(Options::default()).unwrap(), &config)
    }

    fn metric(&self, name: &str) -> usize {
        let all = self.port("console").http("GET /metrics", "", b"").1;
        let value = all.lines().find_map(|line| line.strip_prefix(&format!("rowhouse_{name} ")));
        value.unwrap().parse().unwrap()
    }

    fn wait_until(&self, name: &str, holds: impl Fn(usize) -> bool) {
        let is_so = |_| {
            std::thread::sleep(Duration::from_millis(10));
            holds(self.metric(name))
        };
        assert!((0..3000).any(is_so), "{name} stays at {}", self.metric(name));
    }

    fn large_put(&self, bytes: usize) -> proto::MutateRequest {
        let mut request = increment(self, 0);
        request.mutation.kind = 2;
        request.mutation.row = Some("put".into());
        request.mutation.families[0].changes[0].value = vec![0; bytes].into();
        request
    }

    /// Three such senders, which hold all the room that there is for requests.
    fn fill_room(&self) -> [Client; 3] {
        [1, 2, 3].map(|count| {
            let sender = self.stalled_sender(ROOM / 4);
            self.wait_until("call_bytes", |held| held == count * ROOM / 4);
            sender
        })
    }

    /// Announces a request, and sends none of it.
    fn stalled_sender(&self, bytes: usize) -> Client {
        let mut client = self.client("ClientService");
        client.0.write_all(&(bytes as u32).to_be_bytes()).unwrap();
        client
    }
}

#[test]
fn in_a_crowd_every_port_answers_call_after_call_past_those_that_stall() {
    let secured = Secured::new();
    let mut crowd: Vec<_> =
        (0..80).map(|_| secured.as_user("writer", "rpc").greet("ClientService")).collect();
    crowd[..40].iter_mut().for_each(|stalled| stalled.0.write_all(b"\0\0").unwrap());
    let get = secured.get("r1");
    let count = increment(&secured, 0);
    for client in &mut crowd[40..] {
        client.call::<Empty>("Mutate", &count).unwrap();
        client.call::<Empty>("Mutate", &secured.large_put(100 << 10)).unwrap();
        // More than one read takes, so that TLS is left holding some.
        (0..500).for_each(|_| client.send(&Client::frame("Get", &get)));
        (0..500).for_each(|_| {
            assert_eq!(client.response::<GetResponse>().unwrap().result.cells.len(), 1)
        });
    }
    for (port, read, answer) in reads(&secured) {
        assert!(has(&secured.as_user("reader", port).says(&read), answer), "{port}");
    }
    let kept_alive = b"GET /t/r1/f:q HTTP/1.1\r\nAccept: application/octet-stream\r\n\r\n".to_vec();
    for (port, read) in [("rest", kept_alive), ("thrift", get_row(b"r1"))] {
        let mut client = secured.as_user("reader", port);
        for _ in 0..3 {
            client.0.write_all(&read).unwrap();
            let mut reply = [0; 1024];
            let length = client.0.read(&mut reply).unwrap();
            assert!(has(&reply[..length], "old"), "{port}");
        }
    }
}

#[test]
fn with_no_room_every_port_says_to_try_again_and_small_calls_go_on() {
    let served = Served::with_little_room();
    let mut holders = served.fill_room();
    let value = vec![b'v'; 100 << 10];
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        // They are fast enough to keep their places, and not to finish.
        scope.spawn(|| {
            for _ in (0..ROOM / 4 / 4096 - 1).take_while(|_| !is_done.load(Relaxed)) {
                holders.iter_mut().for_each(|holder| holder.0.write_all(&[0; 4096]).unwrap());
                std::thread::sleep(Duration::from_millis(20));
            }
        });
        let thrift = |is_framed: bool| {
            let mut client = served.port("thrift");
            let calls = [put(b"a", &value, false), get_row(b"r1")];
            let said = match is_framed {
                true => {
                    calls.iter().for_each(|call| client.send(call));
                    client.says(b"")
                }
                false => client.says(&calls.concat()),
            };
            // The second is `canRetry`.
            assert!(
                has(&said, "CallQueueTooBig")
                    && has(&said, "again\x02\0\x02\x01")
                    && has(&said, "old")
            );
        };
        std::thread::scope(|scope| {
            scope.spawn(|| thrift(true));
            scope.spawn(|| thrift(false));
            scope.spawn(|| assert_eq!(served.port("rest").http("PUT /t/a/f:q", "", &value).0, 503));
            let mut client = served.client("ClientService");
            let refusal =
                client.call::<Empty>("Mutate", &served.large_put(value.len())).unwrap_err();
            assert!(refusal.starts_with("CallQueueTooBigException"), "{refusal}");
            client.call::<Empty>("Mutate", &served.large_put(100)).unwrap();
        });
        is_done.store(true, Relaxed);
    });
    assert_eq!(served.metric("busy_calls_total"), 4);
    drop(holders);
    served
        .client("ClientService")
        .call::<Empty>("Mutate", &served.large_put(ROOM / 4 - 1024))
        .unwrap();
    served.wait_until("call_bytes", |bytes| bytes == 0);
}

#[test]
fn a_sender_that_stalls_gives_up_its_room() {
    let served = Served::with_little_room();
    let _stalled = served.fill_room();
    served.client("ClientService").call::<Empty>("Mutate", &served.large_put(MIB)).unwrap();
    // The put's own bytes are given back only after its reply.
    served.wait_until("call_bytes", |held| held < ROOM / 4 * 3);
}

#[test]
fn what_could_never_fit_is_refused_before_it_is_unpacked_and_the_connection_goes_on() {
    let served = Served::with_little_room();
    let actions =
        proto::RegionActions { actions: vec![Default::default(); 100_000], ..Default::default() };
    let batch = proto::MultiRequest { regions: vec![actions], ..Default::default() };
    for column in ["a", "b", "c", "d", "e"] {
        served
            .engine
            .mutate(&served.table, Mutation::new("wide").put("f", column, vec![0; 2 * MIB]))
            .unwrap();
    }
    let mut client = served.client("ClientService");
    for refusal in [
        client.call::<Empty>("Multi", &batch),
        client.call("Mutate", &served.large_put(ROOM / 4)),
        client.call("Get", &served.get("wide")),
    ] {
        assert!(refusal.as_ref().is_err_and(|it| it.contains("more --memory")), "{refusal:?}");
    }
    assert!(has(&served.port("thrift").says(&get_row(b"wide")), "more --memory"));
    assert!(served.port("rest").http("GET /t/wide", "", b"").1.contains("more --memory"));
    let json = format!("{{\"Row\":[{}{{}}]}}", "{},".repeat(300_000));
    let header = "Content-Type: application/json\r\n";
    assert_eq!(served.port("rest").http("PUT /t/r", header, json.as_bytes()).0, 413);
}

#[test]
fn replies_that_are_not_taken_hold_bounded_memory_and_give_it_up() {
    let served = Served::with_little_room();
    for row in ["large", "second", "third"] {
        served
            .engine
            .mutate(&served.table, Mutation::new(row).put("f", "q", vec![0; MIB]))
            .unwrap();
    }
    let get = Client::frame("Get", &served.get("large"));
    let stall = |_| {
        let mut client = served.client("ClientService");
        (0..30).for_each(|_| client.send(&get));
        client
    };
    let stalled: Vec<_> = (0..12).map(stall).collect();
    served.wait_until("call_bytes", |bytes| bytes > ROOM - 2 * MIB);
    let mut client = served.client("ClientService");
    let mut scan = open(served.region(0), Default::default(), 1000);
    scan.takes_partials = Some(true);
    let mut rows = 0;
    while rows < 13 {
        assert!(served.metric("call_bytes") < ROOM + 3 * MIB);
        match client.call::<ScanResponse>("Scan", &scan) {
            Ok(reply) => {
                rows += reply.results.iter().filter(|piece| !piece.partial()).count();
                scan.scanner_id = reply.scanner_id;
            }
            Err(refusal) => assert!(refusal.starts_with("CallQueueTooBigException"), "{refusal}"),
        }
    }
    // Some are dropped, while the clients still hold their ends.
    served.wait_until("connections", |count| count < stalled.len());
}

#[test]
fn writes_that_outrun_the_disk_are_refused_as_too_busy_and_not_applied() {
    let disk = Arc::new(SlowDisk::default());
    let options = Options::default().with_memory(2 * MIB as u64);
    let served = Served::on(Engine::open_in(disk.clone(), options).unwrap());
    let held_up = disk.gate.write().unwrap();
    served
        .engine
        .mutate(&served.table, Mutation::new("large").put("f", "q", vec![0; MIB]))
        .unwrap();

    let mut writers: Vec<_> = (0..130).map(|_| served.client("ClientService")).collect();
    served.wait_until("connections", |count| count >= writers.len());
    let count = Client::frame("Mutate", &increment(&served, 0));
    writers.iter_mut().for_each(|writer| (0..16).for_each(|_| writer.send(&count)));
    served.wait_until("busy_calls_total", |calls| calls > 0);
    let read = served.client("ClientService").call::<GetResponse>("Get", &served.get("r1"));
    assert_eq!(read.unwrap().result.cells.len(), 1);
    drop(held_up);

    let mut applied = 0i64;
    let mut too_busy = 0;
    for writer in &mut writers {
        for _ in 0..16 {
            match writer.response::<Empty>() {
                Ok(_) => applied += 1,
                Err(refusal) if refusal.starts_with("RegionTooBusyException") => too_busy += 1,
                Err(refusal) => assert!(refusal.starts_with("CallQueueTooBig"), "{refusal}"),
            }
        }
    }
    let counter = served.engine.get(&served.table, b"counter", &Selection::all()).unwrap().unwrap();
    assert!(too_busy > 0);
    assert_eq!(counter.cells[0].value[..], applied.to_be_bytes());
}

#[test]
fn reads_that_wait_for_the_disk_hold_up_no_other_call_of_their_connection() {
    let disk = Arc::new(SlowDisk::default());
    let served = Served::on(Engine::open_in(disk.clone(), Options::default()).unwrap());
    let value = |response: GetResponse| response.result.cells[0].value.clone();
    let mut client = served.client("ClientService");
    for (method, warm) in [("Scan", "y"), ("Get", "z")] {
        let put = |row, value| {
            served.engine.mutate(&served.table, Mutation::new(row).put("f", "q", value))
        };
        put("r1", "cold").and_then(|_| served.engine.flush(&served.table, None)).unwrap();
        put(warm, "warm").unwrap();
        let held_up = disk.gate.write().unwrap();
        client.send(&match method {
            "Get" => Client::frame(method, &served.get("r1")),
            _ => Client::frame(method, &open(served.region(0), Default::default(), 3)),
        });
        assert_eq!(value(client.call("Get", &served.get(warm)).unwrap()), "warm");
        drop(held_up);
        match method {
            "Get" => assert_eq!(value(client.response().unwrap()), "cold"),
            _ => assert_eq!(client.response::<ScanResponse>().unwrap().results.len(), 3),
        }
    }
}

#[test]
fn open_scanners_hold_bounded_memory() {
    let served = Served::with_little_room();
    let padding = proto::Pair { name: "padding".into(), value: vec![0; MIB / 2].into() };
    let scan = proto::Scan { attributes: vec![padding], ..Default::default() };
    let mut client = served.client("ClientService");
    let request = open(served.region(0), scan, 1);
    let opened: Vec<ScanResponse> =
        (0..20).map_while(|_| client.call("Scan", &request).ok()).collect();
    assert!((5..10).contains(&opened.len()) && served.metric("kept_bytes") <= ROOM / 8 * 5);
    assert!(client.call::<Empty>("Scan", &request).unwrap_err().starts_with("CallQueueTooBig"));
    let scanner_id = opened[0].scanner_id;
    let close = Some(true);
    client
        .call::<Empty>("Scan", &proto::ScanRequest { scanner_id, close, ..Default::default() })
        .unwrap();
    client.call::<Empty>("Scan", &request).unwrap();
}
