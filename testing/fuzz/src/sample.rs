//! The small database that inputs act on.

use std::sync::{Arc, LazyLock};

use rowhouse_design::Design;
use rowhouse_engine::env::MemoryFolder;
use rowhouse_engine::{Engine, ManualClock, OpenExt, Options, OptionsExt};
use rowhouse_model::{FamilyDescriptor, Mutation, Store, TableDescriptor, TableName};
use rowhouse_service::Database;
use rowhouse_sql::Statement;

const VALUES: [&[u8]; 6] =
    [b"Oslo", b"\0\0\0\0\0\0\0\x2a", b"one\r\ntwo\r\n", "Straße 十".as_bytes(), b"\xff\x80", b""];

const DESIGN: &str = r#"
    table = "d"
    key = "bucket(2, id), id, desc(time)"
    fields = { id = "int", time = "datetime", name = "text", price = "decimal(2)", size = "float" }
    copies = { by_name = "name" }
"#;

/// With these the same input does the same.
pub(crate) fn options() -> Options {
    Options::default().without_threads().with_clock(Arc::new(ManualClock::new(1000)))
}

pub(crate) fn table() -> TableName {
    "t".parse().unwrap()
}

/// The table `t`, with the families `f` and `g` and the rows `r0` to `r5` in two regions, and its
/// snapshot `s`.
pub(crate) fn raw() -> Engine {
    static FOLDER: LazyLock<MemoryFolder> = LazyLock::new(|| filled(|_| ()));
    open_copy(&FOLDER)
}

/// The same, and the designed table `d`.
pub(crate) fn designed() -> Database {
    static FOLDER: LazyLock<MemoryFolder> = LazyLock::new(|| {
        filled(|db| {
            db.apply(&Design::parse(DESIGN).unwrap()).unwrap();
            let records = "(1, '2018-06-12', 'Ann', 1.5, NULL), (2, '2018-06-13', 'Bo', -3, 0.1)";
            let insert = Statement::parse(&format!("INSERT INTO d VALUES {records}")).unwrap();
            db.execute(&insert).unwrap();
        })
    });
    database(open_copy(&FOLDER))
}

fn database(engine: Engine) -> Database {
    let mut resources = rowhouse_table::Resources::default();
    resources.threads = 1;
    Database::new(Arc::new(engine)).with_resources(resources)
}

fn open_copy(folder: &MemoryFolder) -> Engine {
    Engine::open_in(Arc::new(folder.after_power_cut(0)), options()).unwrap()
}

fn filled(more: fn(&Database)) -> MemoryFolder {
    let folder = MemoryFolder::default();
    let db = database(Engine::open_in(Arc::new(folder.clone()), options()).unwrap());
    fill(&**db.store());
    more(&db);
    folder
}

pub(crate) fn fill(store: &dyn Store) {
    let descriptor = TableDescriptor::new(table())
        .with_family(FamilyDescriptor::new("f").with("VERSIONS", 3))
        .with_family(FamilyDescriptor::new("g"));
    store.create_table(&descriptor, &["r3".into()]).unwrap();
    for (row, value) in VALUES.into_iter().enumerate() {
        let key = format!("r{row}");
        let time = row as i64;
        let put = Mutation::new(key).put("f", "q", "old").at(1).put("f", "q", value).at(2 + time);
        let put = put.put("f", "n", VALUES[1]).at(2).put("g", value, "v").at(3);
        store.mutate(&table(), put).unwrap();
    }
    store.snapshot("s", &table(), None).unwrap();
    store.mutate(&table(), Mutation::new("r2").delete_column("f", "n").at(5)).unwrap();
}
