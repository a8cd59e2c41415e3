//! Designed tables, under clients that know nothing of designs.

use rowhouse_design::Design;
use rowhouse_hbase_proto::convert::{snapshot_message, table_name_message};
use rowhouse_hbase_proto::proto;
use rowhouse_model::{Admin, TableName};
use rowhouse_service::Database;

use crate::Served;
use crate::thrift::{call, field, has};

#[test]
fn a_copy_is_never_replaced_apart_from_its_table() {
    let served = Served::new();
    let table = TableName::new("p__by_b").unwrap();
    let db = Database::new(served.engine.clone());
    let design = "table = 'p'\nkey = 'a'\nfields = { a = 'int', b = 'int' }\ncopies.by_b = 'b'";
    db.apply(&Design::parse(design).unwrap()).unwrap();
    served.engine.snapshot("s", &table, None).unwrap();
    served.engine.disable_table(&table).unwrap();

    let mut master = served.client("MasterService");
    let truncate = proto::TruncateTable { table: table_name_message(&table), ..Default::default() };
    let snapshot = snapshot_message(&served.engine.snapshots().unwrap()[0]);
    let restore = proto::OnSnapshot { snapshot, ..Default::default() };
    for answer in [
        master.call::<proto::Number>("truncateTable", &truncate),
        master.call("RestoreSnapshot", &restore),
    ] {
        assert!(answer.unwrap_err().contains("out of step"));
    }
    let truncate = call("truncateTable", &[b"\x0c\0\x01", &field(2, b"p__by_b"), b"\0"]);
    assert!(has(&served.port("thrift2").says(&truncate), "out of step"));
}
