//! The advisor on generated visits to a web site.

mod advice;
mod forecasts;
mod rules;
mod traffic;

use std::sync::Arc;

use rowhouse_design::Design;
use rowhouse_engine::{Engine, Options, OptionsExt};
use rowhouse_formats::Input;
use rowhouse_ingest::Target;
use rowhouse_service::Database;

/// Sixty days of visits in time order. A quarter are by a guest, who has no `account`.
fn visits(count: u64) -> Input {
    let mut rng = fastrand::Rng::with_seed(7);
    let mut csv = "id,time,user,account,page,device,kind,note\n".to_owned();
    for id in 0..count {
        let time = rowhouse_types::Value::DateTime(
            1_527_811_200_000 + (id * 60 * 86_400 / count) as i64 * 1000,
        );
        let time = time.display(&rowhouse_types::Zone::UTC).to_string();
        let user = rng.u32(..500);
        let account = if rng.u8(..4) == 0 { String::new() } else { user.to_string() };
        let page = rng.u32(..2000);
        let device = ["phone", "desk"][rng.usize(..2)];
        let kind = rng.u8(..5);
        csv += &format!(
            "{id},{time},u{user:03},{account},/page/{page},{device},k{kind},{}\n",
            "x".repeat(if id % 500 == 0 { 120 } else { 0 })
        );
    }
    Input::from_bytes("visits.csv", csv, Default::default())
}

fn design(key: &str, settings: &str) -> Design {
    let fields = "id = 'int', time = 'datetime', user = 'text', account = 'int?', page = 'text', note = 'text?', \
        device = { type = 'text', values = ['phone', 'desk'] }, kind = { type = 'text', values = ['k0', 'k1', 'k2', 'k3', 'k4'] }";
    Design::parse(&format!("table = 'visits'\nkey = '{key}'\nfields = {{ {fields} }}\n{settings}"))
        .unwrap()
}

fn database() -> Database {
    Database::new(Arc::new(Engine::in_memory(Options::default().without_threads()).unwrap()))
}

fn loaded(design: &Design, input: &Input) -> Database {
    let db = database();
    db.load(Target::Design(design), input, &Default::default()).unwrap();
    db
}
