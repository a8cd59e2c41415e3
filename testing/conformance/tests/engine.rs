//! The scripts on the engine.

use rowhouse_engine::{Engine, Options};

#[test]
fn the_scripts_pass() {
    let engine = Engine::in_memory(Options::default()).unwrap();
    let scripts = rowhouse_conformance::scripts();
    assert!(!scripts.is_empty());
    scripts.iter().for_each(|script| rowhouse_conformance::check(&engine, script));
}
