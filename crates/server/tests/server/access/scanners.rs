//! A scanner is no other user's business.

use rowhouse_hbase_proto::proto;
use rowhouse_hbase_proto::proto::{Empty, ScanResponse};

use crate::authority::Secured;
use crate::retries::{next, open};

const DENIED: &str = "security.AccessDeniedException: the user";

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
}
