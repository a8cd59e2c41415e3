//! Users and certificates change under a running server.

use rowhouse_hbase_proto::proto::{Empty, ScanResponse};
use rowhouse_model::Admin;

use super::bearer;
use crate::authority::{READER_TOKEN, Secured};
use crate::retries::{next, open};
use crate::thrift::has;

#[test]
fn a_user_who_is_removed_loses_connections_scanners_and_transactions_and_the_others_keep_theirs() {
    let secured = Secured::new();
    let [mut gone, mut staying] =
        ["writer", "reader"].map(|who| secured.as_user(who, "rpc").greet("ClientService"));
    let opened: ScanResponse =
        gone.call("Scan", &open(secured.region(0), Default::default(), 1)).unwrap();
    staying.call::<Empty>("Get", &secured.get("r1")).unwrap();
    let mut session = secured.sql_as("writer");
    assert_eq!(session.query("BEGIN; CREATE TABLE n (a int)"), "CC T");

    let mut config = secured.config.clone();
    config.users = Some(format!("reader read {READER_TOKEN}\nunlisted read").parse().unwrap());
    secured.server.reload(&config).unwrap();
    assert_eq!(gone.receive(), None);
    assert!(session.replies().ends_with("closed"));
    staying.call::<Empty>("Get", &secured.get("r1")).unwrap();
    assert_eq!(
        ["writer", "unlisted"].map(|who| secured.as_user(who, "rest").http("GET /t/r1", "", b"").0),
        [403, 200]
    );

    secured.server.reload(&secured.config).unwrap();
    let mut back = secured.as_user("writer", "rpc").greet("ClientService");
    assert!(
        back.call::<Empty>("Scan", &next(&opened, 0)).unwrap_err().starts_with("UnknownScanner")
    );
    assert_eq!(secured.engine.tables().unwrap().len(), 1);
}

#[test]
fn a_token_that_is_replaced_stops_working() {
    let secured = Secured::new();
    let new = "a-token-of-sixteen-or-more";
    let mut config = secured.config.clone();
    config.users = Some(format!("reader read {new}").parse().unwrap());
    secured.server.reload(&config).unwrap();
    let status = |token| secured.as_user("", "rest").http("GET /t/r1", &bearer(token), b"").0;
    assert_eq!([READER_TOKEN, new].map(status), [401, 200]);
}

#[test]
fn an_authority_that_is_no_longer_trusted_takes_its_users_with_it() {
    let secured = Secured::new();
    let mut known = secured.as_user("writer", "rpc").greet("ClientService");
    known.call::<Empty>("Get", &secured.get("r1")).unwrap();
    let mut session = secured.sql_as("writer");
    session.send(&[b"QSELECT sum(n % 7) FROM generate_series(1, 1000000000000000) AS s(n)\0"]);
    let wait_for_statement = |who, is_wanted| {
        let is_so = |_| {
            std::thread::sleep(std::time::Duration::from_millis(10));
            let page = secured.as_user(who, "console").http("GET /", "", b"");
            page.0 == 200 && page.1.contains("generate_series") == is_wanted
        };
        assert!((0..3000).any(is_so));
    };
    wait_for_statement("writer", true);
    let mut config = secured.config.clone();
    config.tls = Some(secured.certificates.of_server(Some("other-ca")));
    secured.server.reload(&config).unwrap();
    assert_eq!(known.receive(), None);
    wait_for_statement("forged", false);
    let reads =
        |who| has(&secured.as_user(who, "rest").says(b"GET /t/r1/f:q HTTP/1.0\r\n\r\n"), "old");
    assert_eq!(["writer", "forged"].map(reads), [false, true]);
}
