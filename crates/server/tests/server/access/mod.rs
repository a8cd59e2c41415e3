//! Every port lets in whom it should, and no one else.

mod folder;
mod grants;
mod notation;
mod operations;
mod reload;
mod scanners;
mod vault;

use std::io::Write;

use rowhouse_hbase_client::Cluster;
use rowhouse_hbase_client::tls::Connector;
use rowhouse_hbase_proto::proto::{ConnectionHeader, GetResponse};
use rowhouse_hbase_proto::{rpc, zookeeper};
use rowhouse_model::{Mutation, Selection, Store};
use rowhouse_server::{Config, Tls};

use crate::authority::{Certificates, READER_TOKEN, Secured, WRITER_TOKEN};
use crate::client::Client;
use crate::thrift::{call, field, get_row, has};

fn bearer(token: &str) -> String {
    format!("Authorization: Bearer {token}\r\n")
}

/// For each port, the bytes of a read, and part of its answer.
pub(crate) fn reads(secured: &Secured) -> [(&'static str, Vec<u8>, &'static str); 6] {
    let header = ConnectionHeader { service: "ClientService".into(), ..Default::default() };
    let get = Client::frame("Get", &secured.get("r1"));
    let get = [
        rpc::Preamble::SIMPLE.into(),
        rpc::greeting(&header),
        (get.len() as u32).to_be_bytes().into(),
        get,
    ];
    let find =
        [zookeeper::client::open_session(9000), zookeeper::client::get_data(1, "/hbase/master")];
    let t_get = [&b"\x0c\0\x02"[..], &field(1, b"r1"), b"\0"].concat();
    [
        ("zookeeper", find.concat(), "127.0.0.1"),
        ("rpc", get.concat(), "old"),
        ("thrift", get_row(b"r1"), "old"),
        ("thrift2", call("get", &[&field(1, b"t"), &t_get]), "old"),
        ("rest", b"GET /t/r1/f:q HTTP/1.0\r\n\r\n".into(), "old"),
        ("console", b"GET /metrics HTTP/1.0\r\n\r\n".into(), "rowhouse_writable"),
    ]
}

#[test]
fn every_port_answers_its_users_and_tells_all_others_why_not() {
    let secured = Secured::new();
    for (port, read, answer) in reads(&secured) {
        for who in ["writer", "reader"] {
            assert!(has(&secured.as_user(who, port).says(&read), answer), "{who} at {port}");
        }
        for (client, why) in [
            (secured.port(port), "takes only TLS"),
            (secured.as_user("", port), "authentication is needed"),
            (secured.as_user("unlisted", port), "who is not among"),
            (secured.as_user("early", port), "is past or before its dates"),
            (secured.as_user("forged", port), "does not trust this end's certificate"),
        ] {
            let said = client.says(&read);
            // ZooKeeper's protocol cannot say why.
            let is_told = has(&said, why) || (port == "zookeeper" && said.is_empty());
            assert!(is_told && !has(&said, answer), "{port}: {}", said.escape_ascii());
        }
    }
}

#[test]
fn a_token_serves_wherever_there_is_http() {
    let secured = Secured::new();
    let wrong = bearer(&WRITER_TOKEN.replace('f', "e"));
    let basic = |pair| format!("authorization: basic {pair}\r\n");
    let own_name = basic("cmVhZGVyOmZlZGNiYTk4NzY1NDMyMTA=");
    let other_name = basic("d3JpdGVyOmZlZGNiYTk4NzY1NDMyMTA=");
    for (port, request, body) in [
        ("thrift", "POST /", get_row(b"r1")),
        ("thrift2", "POST /", call("listNamespaces", &[])),
        ("rest", "GET /t/r1", Vec::new()),
        ("console", "GET /rows?table=t", Vec::new()),
        ("console", "GET /metrics", Vec::new()),
    ] {
        for (client, header, status) in [
            (secured.as_user("", port), &*bearer(READER_TOKEN), 200),
            (secured.as_user("", port), &own_name, 200),
            (secured.as_user("unlisted", port), &own_name, 200),
            (secured.as_user("", port), &other_name, 401),
            (secured.as_user("", port), &wrong, 401),
            (secured.as_user("writer", port), &wrong, 401),
            (secured.as_user("", port), &bearer(""), 401),
            (secured.as_user("", port), "", 401),
            (secured.as_user("unlisted", port), "", 403),
            (secured.port(port), &bearer(READER_TOKEN), 400),
        ] {
            let (found, said) = client.http(request, header, &body);
            assert_eq!(found, status, "{port}, {header}: {said}");
            assert_eq!(said.contains("Www-Authenticate: Basic"), status == 401);
        }
    }
}

#[test]
fn a_token_counts_for_its_own_request_only() {
    let secured = Secured::new();
    let put = |header: &str| format!("DELETE /t/r1 HTTP/1.1\r\n{header}\r\n");
    let all = [put(&bearer(WRITER_TOKEN)), put(&bearer(READER_TOKEN)), put(""), put("")].concat();
    let said = String::from_utf8(secured.as_user("", "rest").says(all.as_bytes())).unwrap();
    let statuses: Vec<_> = said.split("HTTP/1.1 ").skip(1).map(|rest| &rest[..3]).collect();
    assert_eq!(statuses, ["200", "403", "401"]);
}

#[test]
fn only_the_health_check_is_public() {
    let secured = Secured::new();
    let status = |port, request| secured.as_user("", port).http(request, "", b"").0;
    assert_eq!(status("console", "GET /healthz"), 200);
    for request in ["GET /healthz/../metrics", "POST /healthz", "GET /console.js", "GET /"] {
        assert_eq!(status("console", request), 401, "{request}");
    }
    assert_eq!(status("rest", "GET /healthz"), 401);
    assert_eq!(secured.as_user("unlisted", "console").http("GET /healthz", "", b"").0, 200);
}

#[test]
fn with_no_list_any_trusted_certificate_may_write() {
    let secured = Secured::with(|config, _| config.users = None);
    let delete =
        |who, header: &str| secured.as_user(who, "rest").http("DELETE /t/r1", header, b"").0;
    assert_eq!([delete("", &bearer(WRITER_TOKEN)), delete("unlisted", "")], [401, 200]);
}

#[test]
fn a_handshake_that_stalls_holds_up_no_other_and_is_ended() {
    let secured = Secured::new();
    let mut known = secured.as_user("reader", "rpc").greet("ClientService");
    let mut stalled = [secured.port("zookeeper"), secured.port("rpc"), secured.as_user("", "rest")];
    stalled[1].0.write_all(b"\x16\x03\x01\x40").unwrap();
    stalled[2].0.write_all(b"GET / HT").unwrap();
    for (port, read, answer) in reads(&secured) {
        assert!(has(&secured.as_user("reader", port).says(&read), answer));
    }
    stalled.iter_mut().for_each(|client| assert_eq!(client.receive(), None));
    known.call::<GetResponse>("Get", &secured.get("r1")).unwrap();
}

#[test]
fn our_client_speaks_tls_and_trusts_only_its_authority() {
    let secured = Secured::new();
    let certificates = &secured.certificates;
    let [zookeeper, rpc] = ["zookeeper", "rpc"].map(|port| secured.server.address(port).unwrap());
    let connect = |address: &str, tls| {
        let mut options = rowhouse_hbase_client::Options::default();
        options.tls = tls;
        Cluster::connect_with(address, options).map_err(|error| error.to_string())
    };
    let of = |who| Some(certificates.of_client(who));
    let writer = connect(&format!("hbase://{zookeeper}"), of("writer")).unwrap();
    std::thread::scope(|scope| {
        for number in 0..4 {
            let writer = &writer;
            let table = &secured.table;
            scope.spawn(move || {
                let row = vec![number];
                let value = vec![number; 3 << 20];
                writer
                    .mutate(table, Mutation::new(row.clone()).put("f", "q", value.clone()))
                    .unwrap();
                let found = writer.get(table, &row, &Selection::all()).unwrap().unwrap();
                assert!(found.value("f", "q") == Some(&value[..]));
            });
        }
    });
    let direct = format!("hbase+rpc://{rpc}");
    let reader = connect(&direct, of("reader")).unwrap();
    let refusal = reader.mutate(&secured.table, Mutation::new("r").put("f", "q", "v")).unwrap_err();
    assert!(
        refusal.to_string().contains("AccessDeniedException: the user \"reader\" may not write to")
    );

    let distrustful = Connector::new(&certificates.path("other-ca"), None).ok();
    for (address, tls, why) in [
        (&direct, None, "give --tls-ca"),
        (&direct, of(""), "authentication is needed"),
        (&direct, of("early"), "is past or before its dates"),
        (&direct, distrustful, "not from the authority"),
        (&format!("hbase+rpc://localhost:{}", rpc.port()), of("writer"), "not valid for name"),
        (&format!("hbase://{zookeeper}"), None, "it wants TLS"),
    ] {
        let message = connect(address, tls).err().unwrap();
        assert!(message.contains(why), "{message}");
    }
    let plain = crate::Served::new();
    let address = format!("hbase://{}", plain.server.address("zookeeper").unwrap());
    let message = connect(&address, of("writer")).err().unwrap();
    assert!(message.contains("cannot reach the server") && message.contains("TLS"), "{message}");
}

#[test]
fn settings_that_would_mislead_are_refused() {
    let certificates = Certificates::new();
    let check = |ca: Option<Option<&str>>, users: &str, insecure| {
        let mut config = Config::default();
        config.advertised_host = Some(if users == "?" { "db1" } else { "127.0.0.1" }.into());
        config.bind = [192, 0, 2, 1].into();
        config.insecure = insecure;
        config.tls = ca.map(|ca| certificates.of_server(ca));
        config.users = users.parse().ok();
        config.check().map_or_else(|error| error.to_string(), |()| "fine".to_owned())
    };
    let with_token = format!("ann read {READER_TOKEN}");
    for (said, expected) in [
        (check(None, "", false), "would let anyone in"),
        (check(Some(None), "", false), "would let anyone in"),
        (check(None, &with_token, false), "only over TLS"),
        (check(Some(None), "ann read", false), "no user has a token"),
        (check(Some(None), &with_token, false), "RPC takes certificates"),
        (check(Some(Some("ca")), "?", false), "db1, which is not among the subjectAltNames"),
        (check(None, "", true), "fine"),
        (check(Some(Some("ca")), "", false), "fine"),
    ] {
        assert!(said.contains(expected), "{said}");
    }
    for (certificate, key, why) in [
        ("server", "writer", "is not the key of"),
        ("server", "ca", "no private key"),
        ("expired", "expired", "it has expired"),
        ("misused", "misused", "a server needs serverAuth"),
        ("absent", "server", "absent: No such file"),
    ] {
        let made = Tls::new(&certificates.path(certificate), &certificates.path(key), None);
        assert!(made.unwrap_err().to_string().contains(why), "{why}");
    }
}
