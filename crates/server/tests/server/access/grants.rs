//! A grant follows its table, and ends at once when it is revoked.

use rowhouse_design::{Design, DesignExt};
use rowhouse_hbase_proto::proto::{Empty, ScanResponse};
use rowhouse_model::{Admin, Rights, Store};
use rowhouse_table::{Consent, RekeyOptions};

use crate::authority::Secured;
use crate::retries::{next, open};

const READ: &str = "SELECT v FROM ns.vault_sql WHERE id = 1";
const HIDDEN: &str = "(42P01) I";

impl Secured {
    fn status_for_guest(&self, request: &str) -> u16 {
        self.as_user("guest", "rest").http(request, "Accept: application/json\r\n", b"").0
    }
}

#[test]
fn it_covers_copies_and_periods_and_outlasts_a_rekey() {
    let secured = Secured::with_vault();
    let design = |key| {
        let text = format!(
            "table = 'log'\nkey = '{key}'\ntable_per = 'day(at)'\nfields.at = 'datetime'\nfields.n = 'int'"
        );
        Design::parse(&text).unwrap()
    };
    secured.database().apply(&design("n, at")).unwrap();
    let [mut writer, mut guest] = ["writer", "guest"].map(|who| secured.sql_as(who));
    assert_eq!(writer.query("GRANT SELECT, INSERT ON log, ns.vault_sql TO guest"), "C I");
    assert_eq!(guest.query("INSERT INTO log VALUES ('2020-01-01', 1)"), "C I");
    // It would let the guest drop the table.
    assert_eq!(writer.query("GRANT SELECT ON log TO guest WITH GRANT OPTION"), "(0A000) I");
    let mut options = RekeyOptions::default();
    options.consent = Consent::Given;
    secured.database().as_ref().rekey(&design("at, n"), &options, &|_| {}).unwrap();
    let mut plain = secured.database().table("ns:vault_sql").unwrap().design().draft().clone();
    plain.set_key("desc(id)".to_owned());
    secured.database().as_ref().rekey(&plain.build().unwrap(), &options, &|_| {}).unwrap();
    assert_eq!(guest.query(&format!("SELECT n FROM log; {READ}")), "TDCTDC I");

    let tables =
        secured.engine.tables().unwrap().into_iter().map(|it| it.descriptor.name.to_string());
    let parts = Vec::from_iter(tables.filter(|name| name.contains("__")));
    assert!(
        parts.iter().any(|it| it.starts_with("log"))
            && parts.iter().any(|it| it.starts_with("ns:"))
    );
    let statuses = || {
        Vec::from_iter(parts.iter().map(|part| secured.status_for_guest(&format!("GET /{part}/*"))))
    };
    assert_eq!(statuses(), vec![200; parts.len()]);
    assert_eq!(writer.query("REVOKE ALL ON log, ns.vault_sql FROM guest"), "C I");
    assert_eq!(statuses(), vec![404; parts.len()]);
}

#[test]
fn it_goes_with_a_dropped_table_and_neither_a_restore_nor_a_clone_brings_it_back() {
    let secured = Secured::with_vault();
    let db = secured.database();
    let (store, table) = (db.store(), "ns:vault".parse().unwrap());
    secured.grant_all("ns:vault", Rights::READ);
    store.snapshot("granted", &table, None).unwrap();
    store.disable_table(&table).and_then(|()| store.truncate_table(&table, false)).unwrap();
    assert_eq!(secured.status_for_guest("GET /ns:vault/schema"), 200);
    secured.grant_all("ns:vault", Rights::NONE);
    store.disable_table(&table).and_then(|()| store.restore_snapshot("granted")).unwrap();
    store.clone_snapshot("granted", &"ns:clone".parse().unwrap()).unwrap();
    assert_eq!(
        ["vault", "clone"].map(|it| secured.status_for_guest(&format!("GET /ns:{it}/schema"))),
        [404; 2]
    );

    secured.grant_all("ns:vault_sql", Rights::READ);
    let again = "DROP TABLE ns.vault_sql; CREATE TABLE ns.vault_sql (id int, v text)";
    assert_eq!(secured.sql_as("writer").query(again), "CC I");
    assert_eq!(secured.sql_as("guest").query(READ), HIDDEN);
}

#[test]
fn whoever_creates_a_table_has_it_and_may_share_it() {
    let secured = Secured::with_vault();
    secured.grant_all("@ns", Rights::SCHEMA);
    let own = "CREATE TABLE ns.own (a int); INSERT INTO ns.own VALUES (1); SELECT a FROM ns.own; GRANT INSERT ON ns.own TO reader";
    assert_eq!(secured.sql_as("guest").query(own), "CCTDCC I");
    assert_eq!(secured.sql_as("reader").query("INSERT INTO ns.own VALUES (2)"), "C I");
    assert_eq!(secured.sql_as("guest").query(READ), "(42501) I");
}

#[test]
fn one_that_is_rolled_back_never_held() {
    let secured = Secured::with_vault();
    let [mut writer, mut guest] = ["writer", "guest"].map(|who| secured.sql_as(who));
    for (end, expected) in [("ROLLBACK", HIDDEN), ("COMMIT", "TDC I")] {
        assert_eq!(writer.query("BEGIN; GRANT SELECT ON ns.vault_sql TO guest"), "CC T");
        assert_eq!(guest.query(READ), HIDDEN);
        writer.query(end);
        assert_eq!(guest.query(READ), expected);
    }
}

#[test]
fn a_revoke_reaches_prepared_statements_transactions_and_scanners() {
    let secured = Secured::with_vault();
    let grant = |rights| ["t", "ns:vault_sql"].map(|table| secured.grant_all(table, rights));
    grant(Rights::READ | Rights::WRITE);
    let [mut prepared, mut writing] = [(); 2].map(|()| secured.sql_as("guest"));
    let run: &[&[u8]] = &[b"B\0s\0\0\0\0\0\0\0", b"E\0\0\0\0\0", b"S"];
    prepared.ask(&[format!("Ps\0{READ}\0\0\0").as_bytes(), b"S"]);
    assert_eq!(prepared.ask(run), "2DC I");
    assert_eq!(writing.query("BEGIN; INSERT INTO ns.vault_sql VALUES (2, 'late')"), "CC T");
    let mut client = secured.as_user("guest", "rpc").greet("ClientService");
    let opened: ScanResponse =
        client.call("Scan", &open(secured.region(0), Default::default(), 1)).unwrap();

    grant(Rights::NONE);
    assert!(prepared.ask(run).ends_with(HIDDEN));
    assert_eq!(writing.query("COMMIT"), HIDDEN);
    assert!(client.call::<Empty>("Scan", &next(&opened, 0)).is_err());
    assert_eq!(
        secured
            .engine
            .scan_all(&"ns:vault_sql".parse().unwrap(), Default::default())
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn a_revoke_is_not_undone_by_an_open_transaction_and_ends_a_cursor() {
    let secured = Secured::with_vault();
    secured.grant_all("ns:vault_sql", Rights::ALL);
    let [mut granting, mut reading] = [(); 2].map(|()| secured.sql_as("guest"));
    assert_eq!(granting.query("BEGIN; GRANT ALL ON ns.vault_sql TO guest"), "CC T");
    assert_eq!(
        reading.query(&format!("BEGIN; DECLARE c CURSOR WITH HOLD FOR {READ}; COMMIT")),
        "CCC I"
    );
    secured.grant_all("ns:vault_sql", Rights::NONE);
    assert!(reading.query("FETCH 1 c").ends_with(HIDDEN));
    assert_eq!(granting.query("COMMIT"), HIDDEN);
    assert_eq!(granting.query(READ), HIDDEN);
}

#[test]
fn slow_calls_show_only_to_those_who_may_read_their_tables() {
    let secured = Secured::with(|config, _| config.slow_call = std::time::Duration::ZERO);
    secured.as_user("writer", "rest").http("GET /t/telling-key", "", b"");
    for (rights, is_shown) in [(Rights::WRITE, false), (Rights::READ, true)] {
        secured.grant_all("t", rights);
        let [page, metrics] = ["GET /", "GET /metrics"]
            .map(|it| secured.as_user("guest", "console").http(it, "", b"").1);
        assert_eq!([page.contains("telling-key"), metrics.contains("table=\"t\"")], [is_shown; 2]);
    }
}
