//! A load and a long query on two region servers, while regions split and move and one server stops.
//!
//! Each test stops the server `ROWHOUSE_SECOND_SERVER` (`HOST:PORT`), whose process is `ROWHOUSE_SECOND_PID`.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rowhouse_design::Design;
use rowhouse_formats::Input;
use rowhouse_hbase_client::{Cluster, ClusterExt};
use rowhouse_ingest::{LoadOptions, Target};
use rowhouse_model::{Admin, Store, TableName};
use rowhouse_service::Database;
use rowhouse_sql::Statement;
use rowhouse_table::{Progress, Stage};
use rowhouse_types::Value;

const RECORDS: i64 = 200_000;
/// Each upsets the buckets at this first byte of the key. The last stops the server.
const UPSETS: [u8; 6] = [0, 8, 5, 13, 2, 10];

struct Churn {
    /// Not the connection under test, which must find everything out for itself.
    admin: Cluster,
    design: Design,
    upsets: AtomicUsize,
}

impl Churn {
    fn new() -> Self {
        let admin = crate::hbase();
        let text = format!(
            "table = 'churn_{}'\nkey = 'salt(16), id'\nregions = 8\nfields = {{ id = 'int', text = 'text' }}",
            admin.now()
        );
        let churn = Self { admin, design: Design::parse(&text).unwrap(), upsets: 0.into() };
        database().apply(&churn.design).unwrap();
        churn
    }

    fn table(&self) -> &TableName {
        self.design.table()
    }

    fn upset(&self) {
        let turn = self.upsets.fetch_add(1, Ordering::Relaxed);
        let Some(&bucket) = UPSETS.get(turn) else { return };
        if turn + 1 == UPSETS.len() {
            return self.stop_second_server();
        }
        let middle = [&[bucket][..], &(RECORDS as u64 / 2 + (1 << 63)).to_be_bytes()].concat();
        self.admin.split_at(self.table(), &middle).unwrap();
        self.move_away(&middle, &self.admin.server_of(self.table(), &middle).unwrap());
    }

    /// A server that has just started may not be offered regions yet.
    fn move_away(&self, row: &[u8], server: &str) {
        for _ in 0..100 {
            if self.admin.server_of(self.table(), row).unwrap() != server {
                return;
            }
            drop(self.admin.move_region(self.table(), row));
            std::thread::sleep(Duration::from_millis(100));
        }
        panic!("the region stays on {server}");
    }

    /// It is first given the last region of each thread of a load, which is in any query too.
    fn stop_second_server(&self) {
        let [second, pid] = ["ROWHOUSE_SECOND_SERVER", "ROWHOUSE_SECOND_PID"]
            .map(|name| std::env::var(name).expect(name));
        for row in [[7], [15]] {
            let server = self.admin.server_of(self.table(), &row).unwrap();
            if server != second {
                self.move_away(&row, &server);
            }
            assert_eq!(self.admin.server_of(self.table(), &row).unwrap(), second);
        }
        assert!(
            std::process::Command::new("sh")
                .args(["-c", "kill $0", &pid])
                .status()
                .unwrap()
                .success()
        );
    }

    fn load(&self, watch: Option<Arc<dyn Fn(Progress) + Send + Sync>>) {
        let lines = (0..RECORDS).map(|id| format!("{id},{}\n", text(id)));
        let csv = format!("id,text\n{}", String::from_iter(lines));
        let input = Input::from_bytes("churn.csv", csv, Default::default());
        let mut options = LoadOptions::default();
        options.watch = watch;
        let summary = database().load(Target::Design(&self.design), &input, &options).unwrap();
        assert_eq!(summary.counts.added, RECORDS as u64);
    }

    /// Reads all the buckets at once, merged into one order.
    fn expect_all(
        &self,
        order: &str,
        ids: impl Iterator<Item = i64>,
        mut meanwhile: impl FnMut(usize),
    ) {
        let sql = format!("SELECT id, text FROM {} ORDER BY id {order}", self.table());
        let db = database();
        let mut ids = ids.enumerate();
        let check = |row: &[Value<'_>]| {
            let (count, id) = ids.next().expect("a row too many");
            assert_eq!(row, [id.into(), text(id).into()]);
            meanwhile(count);
            ControlFlow::Continue(())
        };
        db.query(&Statement::parse(&sql).unwrap()).unwrap().run(check).unwrap();
        assert_eq!(ids.next(), None);
    }

    fn expect_upset(&self) {
        assert!(self.upsets.load(Ordering::Relaxed) >= UPSETS.len());
        assert_eq!(self.admin.regions(self.table()).unwrap().len(), 8 + UPSETS.len() - 1);
    }
}

fn database() -> Database {
    Database::new(Arc::new(crate::hbase()))
}

fn text(id: i64) -> String {
    format!("the record with the number {id}")
}

#[test]
#[ignore = "needs HBase with a second server"]
fn a_load_stores_exactly_its_records() {
    let churn = Arc::new(Churn::new());
    let watcher = churn.clone();
    let turns = std::sync::Mutex::new(());
    churn.load(Some(Arc::new(move |progress| {
        if progress.stage == Stage::Writing {
            let _turn = turns.lock().unwrap();
            watcher.upset();
        }
    })));
    churn.expect_upset();
    churn.expect_all("ASC", 0..RECORDS, |_| {});
}

#[test]
#[ignore = "needs HBase with a second server"]
fn queries_in_both_directions_return_exactly_their_rows() {
    let churn = Churn::new();
    churn.load(None);
    // The one that reads backwards is upset while the other waits in the middle of its scans.
    let upset = |count| {
        if count % 20_000 == 100 {
            churn.upset();
        }
    };
    let backwards = |count| {
        if count == 30_000 {
            churn.expect_all("DESC", (0..RECORDS).rev(), upset);
        }
    };
    churn.expect_all("ASC", 0..RECORDS, backwards);
    churn.expect_upset();
}
