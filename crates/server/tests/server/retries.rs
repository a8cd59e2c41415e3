//! What happens when a client tries again, or the ground moves under it.

use rowhouse_engine::env::MemoryFolder;
use rowhouse_engine::{OpenExt, OptionsExt};
use rowhouse_hbase_proto::proto::{MutateResponse, Number, ScanRequest, ScanResponse};

use super::*;

pub(crate) fn increment(served: &Served, nonce: u64) -> proto::MutateRequest {
    let change = proto::Change {
        qualifier: "n".into(),
        value: 1i64.to_be_bytes().to_vec().into(),
        ..Default::default()
    };
    let families = vec![proto::FamilyChanges { family: "f".into(), changes: vec![change] }];
    let mutation = proto::Mutation {
        row: Some("counter".into()),
        kind: 1,
        families,
        nonce: Some(nonce),
        ..Default::default()
    };
    proto::MutateRequest {
        region: served.region(0),
        mutation,
        condition: None,
        nonce_group: Some(5),
    }
}

pub(crate) fn open(region: proto::RegionSpecifier, scan: proto::Scan, rows: u32) -> ScanRequest {
    ScanRequest {
        region: Some(region),
        scan: Some(scan),
        max_results: Some(rows),
        ..Default::default()
    }
}

pub(crate) fn next(opened: &ScanResponse, call_number: u64) -> ScanRequest {
    ScanRequest {
        scanner_id: opened.scanner_id,
        max_results: Some(100),
        call_number: Some(call_number),
        ..Default::default()
    }
}

#[test]
fn a_retried_increment_is_applied_once() {
    let served = Served::new();
    let mut client = served.client("ClientService");
    let count = |nonce| {
        client
            .call::<MutateResponse>("Mutate", &increment(&served, nonce))
            .unwrap()
            .result
            .unwrap()
            .cells[0]
            .value[7]
    };
    assert_eq!([1, 1, 2, 0, 0, 2].map(count), [1, 1, 2, 3, 4, 4]);
}

#[test]
fn a_retry_that_reaches_the_next_server_is_applied_once() {
    for is_flushed in [false, true] {
        let folder = MemoryFolder::default();
        let open = |folder| Engine::open_in(Arc::new(folder), Options::default()).unwrap();
        let count = |served: &Served, nonce| {
            let reply: MutateResponse =
                served.client("ClientService").call("Mutate", &increment(served, nonce)).unwrap();
            reply.result.unwrap().cells[0].value[7]
        };
        let first = Served::on(open(folder.clone()));
        assert_eq!(count(&first, 7), 1);
        if is_flushed {
            first.engine.flush(&first.table, None).unwrap();
        }
        let engine = Arc::new(open(folder.after_power_cut(0)));
        let second = Served {
            server: Server::start(engine.clone(), &rowhouse_server::Config::on_free_ports())
                .unwrap(),
            engine,
            table: first.table.clone(),
        };
        assert_eq!([7, 8].map(|nonce| count(&second, nonce)), [1, 2]);
    }
}

#[test]
fn a_batch_in_which_one_increment_would_hide_another_is_refused() {
    let served = Served::new();
    let action = |index| proto::Action {
        index,
        mutation: Some(increment(&served, 0).mutation),
        ..Default::default()
    };
    let actions = proto::RegionActions {
        region: served.region(0),
        atomic: Some(true),
        actions: vec![action(0), action(1)],
        ..Default::default()
    };
    let request = proto::MultiRequest { regions: vec![actions], ..Default::default() };
    let reply = served.client("ClientService").call::<proto::MultiResponse>("Multi", &request);
    assert!(format!("{reply:?}").contains("twice"), "{reply:?}");
}

#[test]
fn a_retried_procedure_is_run_once() {
    let served = Served::new();
    let mut master = served.client("MasterService");
    let table = Some(rowhouse_hbase_proto::convert::table_name_message(&served.table));
    let mut disable = |nonce| {
        master.call::<Number>(
            "DisableTable",
            &proto::OnTable { table: table.clone(), nonce_group: 1, nonce },
        )
    };
    assert_eq!(disable(9).unwrap(), disable(9).unwrap());
    assert!(disable(10).unwrap_err().starts_with("TableNotEnabledException"));
}

#[test]
fn a_write_that_does_not_reach_the_disk_is_not_acknowledged() {
    let folder = MemoryFolder::default();
    let served = Served::on(
        Engine::open_in(Arc::new(folder.clone()), Options::default().without_threads()).unwrap(),
    );
    let mut client = served.client("ClientService");
    folder.cut_power_after(1);
    let error = client.call::<MutateResponse>("Mutate", &increment(&served, 0)).unwrap_err();
    assert!(
        error.starts_with("DoNotRetryIOException: the outcome of this write is unknown"),
        "{error}"
    );
    assert!(
        client
            .call::<proto::GetResponse>("Get", &served.get("counter"))
            .unwrap()
            .result
            .cells
            .is_empty()
    );
}

#[test]
fn a_scan_call_out_of_turn_or_for_an_unknown_scanner_is_refused() {
    let served = Served::new();
    let mut client = served.client("ClientService");
    let mut call = |request: ScanRequest| client.call::<ScanResponse>("Scan", &request);
    let opened = call(open(served.region(0), proto::Scan::default(), 4)).unwrap();
    assert_eq!((opened.results.len(), opened.more_in_region), (4, Some(true)));
    assert!(
        call(next(&opened, 1))
            .unwrap_err()
            .starts_with("exceptions.OutOfOrderScannerNextException")
    );
    let last = call(next(&opened, 0)).unwrap();
    assert_eq!((last.results.len(), last.more_in_region, last.more), (6, Some(false), Some(true)));
    // The reply with the last rows may have been lost, so an empty one would lose them.
    assert!(
        call(next(&opened, 0))
            .unwrap_err()
            .starts_with("exceptions.OutOfOrderScannerNextException")
    );
    assert_eq!(call(next(&opened, 1)).unwrap(), ScanResponse::default());
    assert!(
        call(ScanRequest { scanner_id: Some(1), ..Default::default() })
            .unwrap_err()
            .starts_with("UnknownScannerException")
    );
}

#[test]
fn a_scan_that_a_split_interrupts_goes_on_from_the_same_moment() {
    let served = Served::new();
    let mut client = served.client("ClientService");
    let mut call = |request: ScanRequest| client.call::<ScanResponse>("Scan", &request);
    let opened = call(open(served.region(0), proto::Scan::default(), 2)).unwrap();
    served.engine.mutate(&served.table, Mutation::new("r2").put("f", "q", "new")).unwrap();
    served.engine.flush(&served.table, None).unwrap();
    served.engine.split_at(&served.table, b"r5").unwrap();
    assert!(call(next(&opened, 0)).unwrap_err().starts_with("NotServingRegionException"));

    let rest =
        proto::Scan { start: "r2".into(), read_point: opened.read_point, ..Default::default() };
    let resumed = call(open(served.region(0), rest, 100)).unwrap();
    assert_eq!(
        resumed.results.iter().map(|row| &row.cells[0].value).collect::<Vec<_>>(),
        ["old"; 3]
    );
}

#[test]
fn a_scan_that_finds_nothing_in_time_sends_heartbeats_with_its_place() {
    let served = Served::new();
    let mut batch = rowhouse_model::Batch::default();
    batch.mutations.extend(
        (0..200_000)
            .map(|row| (served.table.clone(), Mutation::new(format!("a{row:06}")).delete_row())),
    );
    served.engine.write(&batch).unwrap();
    let mut client = served.client("ClientService");
    let mut call = |request: ScanRequest| {
        use rowhouse_hbase_proto::Message;
        let header = proto::RequestHeader {
            method: "Scan".into(),
            has_parameter: true,
            timeout_ms: Some(1),
            ..Default::default()
        };
        let request =
            ScanRequest { takes_heartbeats: Some(true), takes_partials: Some(true), ..request };
        client.send(
            &[header.encode_length_delimited_to_vec(), request.encode_length_delimited_to_vec()]
                .concat(),
        );
        client.response::<ScanResponse>().unwrap()
    };
    let opened = call(open(
        served.region(0),
        proto::Scan { wants_cursor: Some(true), ..Default::default() },
        100,
    ));
    assert!(
        opened.heartbeat()
            && opened.results.is_empty()
            && opened.cursor.as_ref().unwrap().row.starts_with(b"a")
    );
    let mut rows = 0;
    for call_number in 0.. {
        let reply = call(next(&opened, call_number));
        rows += reply.results.len();
        if !reply.more_in_region() {
            break;
        }
    }
    assert_eq!(rows, 10);
}
