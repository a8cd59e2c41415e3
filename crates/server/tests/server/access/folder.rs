//! The folder is its owner's alone, and no name that a client gives becomes a path.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rowhouse_engine::{Engine, Options};
use rowhouse_hbase_proto::proto;
use rowhouse_hbase_proto::proto::Empty;
use rowhouse_model::Admin;
use rowhouse_server::Config;

use crate::Served;

fn names(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn no_name_reaches_the_file_system_and_every_file_is_private() {
    let outer = tempfile::tempdir().unwrap();
    let folder = outer.path().join("db");
    let mut config = Config::on_free_ports();
    config.folder = Some(folder.clone());
    let served = Served::with(Engine::open(&folder, Options::default()).unwrap(), &config);
    let absolute = outer.path().join("named").display().to_string();
    let mut master = served.client("MasterService");
    for name in ["../named", "..", "a/../../named", "a:../named", "..:a", "a\0", &absolute, "named"]
    {
        let escaped: String = name.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let rest = |path: String, body: &[u8]| {
            served.port("rest").http(&path, "Content-Type: application/json\r\n", body).0 == 201
        };
        let table = "t".to_owned();
        let snapshot = proto::Snapshot { name: name.into(), table, ..Default::default() };
        let taken = [
            rest(format!("POST /namespaces/{escaped}"), b""),
            rest(format!("PUT /{escaped}/schema"), br#"{"ColumnSchema":[{"name":"named"}]}"#),
            master
                .call::<Empty>("Snapshot", &proto::OnSnapshot { snapshot, ..Default::default() })
                .is_ok(),
        ];
        assert_eq!(taken, [name == "named"; 3], "{name:?}");
    }
    assert_eq!(served.engine.tables().unwrap().len(), 2);
    assert_eq!(names(outer.path()), ["db"]);
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(&folder), 0o700);
    let files = names(&folder);
    assert!(files.contains(&"rowhouse.sock".to_owned()) && files.concat().contains(".data"));
    for file in files {
        assert!(!file.contains("named") && mode(&folder.join(&file)) == 0o600, "{file}");
    }
}
