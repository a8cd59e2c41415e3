//! What a read-only user cannot do, and what is no other user's business.

use rowhouse_engine::EngineExt;
use rowhouse_hbase_proto::proto;
use rowhouse_hbase_proto::proto::{Empty, ScanResponse};
use rowhouse_model::{Admin, Scan, Store};

use super::bearer;
use crate::authority::{READER_TOKEN, Secured};
use crate::retries::{increment, next, open};
use crate::thrift::{call, field, has, put};

const DENIED: &str = "security.AccessDeniedException: the user";
const JSON: &str = "Content-Type: application/json\r\n";

impl Secured {
    /// The number rises with any change but one of rows.
    fn state(&self) -> (u64, Vec<rowhouse_model::Row>) {
        (self.engine.catalog_version(), self.engine.scan_all(&self.table, Scan::default()).unwrap())
    }
}

#[test]
fn over_rpc_a_reader_can_change_nothing() {
    let secured = Secured::new();
    let before = secured.state();
    let mut client = secured.as_user("reader", "rpc").greet("ClientService");
    let get = Some(secured.get("r1").get);
    let mutate = increment(&secured, 0);
    let plain_get = proto::Action { get, ..Default::default() };
    let multi = |last| {
        let region = secured.region(0);
        let actions = vec![plain_get.clone(), last];
        let regions = vec![proto::RegionActions { region, actions, ..Default::default() }];
        proto::MultiRequest { regions, ..Default::default() }
    };
    client.call::<Empty>("Multi", &multi(plain_get.clone())).unwrap();
    for hidden in [
        proto::Action { mutation: Some(mutate.mutation.clone()), ..plain_get.clone() },
        proto::Action { call: Some(Default::default()), ..Default::default() },
    ] {
        assert!(client.call::<Empty>("Multi", &multi(hidden)).unwrap_err().starts_with(DENIED));
    }
    assert!(client.call::<Empty>("Mutate", &mutate).unwrap_err().starts_with(DENIED));
    for (service, read, writes) in [
        ("ClientService", None, "ExecService BulkLoadHFile NotInventedYet"),
        (
            "MasterService",
            Some("GetTableNames"),
            "CreateTable DeleteTable DisableTable truncateTable ModifyTable CreateNamespace Snapshot \
             RestoreSnapshot DeleteSnapshot SplitRegion FlushTable ExecProcedure SetBalancerRunning Get",
        ),
        ("AdminService", Some("GetOnlineRegion"), "FlushRegion CompactRegion"),
        ("ClientMetaService", Some("GetClusterId"), "Mutate"),
    ] {
        let mut client = secured.as_user("reader", "rpc").greet(service);
        for method in writes.split(' ') {
            let refusal = client.call::<Empty>(method, &Empty {}).unwrap_err();
            assert!(refusal.starts_with(DENIED), "{method}: {refusal}");
        }
        read.inspect(|method| assert_eq!(client.call(method, &Empty {}), Ok(Empty {})));
    }
    assert_eq!(secured.state(), before);
    secured
        .as_user("writer", "rpc")
        .greet("ClientService")
        .call::<Empty>("Mutate", &mutate)
        .unwrap();
    assert_ne!(secured.state(), before);
}

#[test]
fn over_thrift_a_reader_can_change_nothing() {
    let secured = Secured::new();
    let before = secured.state();
    for (port, writes) in [
        (
            "thrift",
            "mutateRow mutateRowsTs checkAndPut deleteAllRow atomicIncrement append createTable \
             disableTable deleteTable majorCompact getAndSetOneDay",
        ),
        (
            "thrift2",
            "put putMultiple deleteSingle mutateRow checkAndMutate increment append createTable \
             truncateTable disableTable deleteColumnFamily createNamespace grant",
        ),
    ] {
        for method in writes.split(' ') {
            let message = call(method, &[&field(1, b"t"), &field(2, b"r1")]);
            assert!(has(&secured.as_user("reader", port).says(&message), DENIED), "{method}");
            let said = secured.as_user("", port).http("POST /", &bearer(READER_TOKEN), &message).1;
            assert!(said.contains(DENIED), "{method} over HTTP");
        }
    }
    assert_eq!(secured.state(), before);
    secured.as_user("writer", "thrift").says(&put(b"r1", b"new", false));
    assert_ne!(secured.state(), before);
    let said = secured.as_user("writer", "thrift2").says(&call("createNamespace", &[]));
    assert!(has(&said, "argument 1 is missing"));
}

#[test]
fn over_rest_a_reader_can_change_nothing() {
    let secured = Secured::new();
    let before = secured.state();
    let cell = br#"{"Row":[{"key":"YQ==","Cell":[{"column":"Zjpx","$":"MQ=="}]}]}"#;
    for request in [
        "PUT /t/a",
        "POST /t/a?check=increment",
        "PUT /t/%73canner",
        "PUT /t/scanner/f:q",
        "DELETE /t/r1",
        "DELETE /t/scanner",
        "DELETE /t/schema",
        "POST /u/schema",
        "POST /namespaces/scanner",
        "POST //namespaces/scanner/",
        "PATCH /t/r1",
    ] {
        assert_eq!(secured.as_user("reader", "rest").http(request, JSON, cell).0, 403, "{request}");
    }
    assert_eq!(secured.state(), before);
    assert_eq!(secured.as_user("writer", "rest").http("PUT /t/a", JSON, cell).0, 200);
    assert_ne!(secured.state(), before);
}

#[test]
fn in_the_console_a_reader_can_change_nothing() {
    let secured = Secured::new();
    let design = "table = 'd'\nkey = 'n'\nfields.n = 'int'";
    let db = rowhouse_service::Database::new(secured.engine.clone());
    db.apply(&rowhouse_design::Design::parse(design).unwrap()).unwrap();
    for (who, sql, status, rows) in [
        ("reader", "INSERT+INTO+d+VALUES+(1)", 403, 0),
        ("writer", "INSERT+INTO+d+VALUES+(1)", 200, 1),
        ("reader", "SELECT+*+FROM+d", 200, 1),
        ("reader", "DELETE+FROM+d+WHERE+n=1", 403, 1),
        ("reader", "EXPLAIN+DELETE+FROM+d+WHERE+n=1", 200, 1),
        ("reader", "SELECT+*+FROM+d;DELETE+FROM+d+WHERE+n=1", 400, 1),
    ] {
        let (found, said) =
            secured.as_user(who, "console").http(&format!("POST /query?sql={sql}"), "", b"");
        assert_eq!(found, status, "{sql}: {said}");
        let stored = secured.engine.scan_all(&"d".parse().unwrap(), Scan::default()).unwrap();
        assert_eq!(stored.len(), rows, "{sql}");
    }
    assert_eq!(secured.engine.tables().unwrap().len(), 2);
}

#[test]
fn a_scanner_serves_only_the_user_who_opened_it() {
    let secured = Secured::new();
    let rpc = |who| secured.as_user(who, "rpc").greet("ClientService");
    let mut opening = open(secured.region(0), Default::default(), 1);
    opening.call_number = Some(0);
    let opened: ScanResponse = rpc("writer").call("Scan", &opening).unwrap();
    let close = proto::ScanRequest { close: Some(true), ..next(&opened, 1) };
    for request in [&next(&opened, 1), &close] {
        assert!(rpc("reader").call::<Empty>("Scan", request).unwrap_err().starts_with(DENIED));
    }
    assert!(!rpc("writer").call::<ScanResponse>("Scan", &close).unwrap().results.is_empty());

    let rest = |who, request: &str| {
        secured.as_user(who, "rest").http(request, &format!("{JSON}Host: localhost\r\n"), b"{}")
    };
    let said = rest("reader", "POST /t/scanner").1;
    let location = said.lines().find_map(|line| line.strip_prefix("Location: https://localhost"));
    let path = location.expect(&said);
    let id: i32 = path.rsplit('/').next().unwrap().parse().unwrap();
    let arguments = [&b"\x08\0\x01"[..], &id.to_be_bytes(), b"\x08\0\x02\0\0\0\x01"].concat();
    for (port, method) in [
        ("thrift", "scannerGet"),
        ("thrift", "scannerClose"),
        ("thrift2", "getScannerRows"),
        ("thrift2", "closeScanner"),
    ] {
        let said = secured.as_user("writer", port).says(&call(method, &[&arguments]));
        assert!(has(&said, DENIED), "{method}");
    }
    for (who, status) in [("writer", 403), ("reader", 200)] {
        for method in ["GET", "DELETE"] {
            assert_eq!(rest(who, &format!("{method} {path}")).0, status, "{who}: {method}");
        }
    }
}
