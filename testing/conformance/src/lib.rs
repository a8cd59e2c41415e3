//! HBase's behaviour as text scripts that any [`Store`] can run. The crate's README has their language.

mod command;
mod draw;
mod words;

use std::fs;
use std::path::{Path, PathBuf};

pub use draw::Draw;
use rowhouse_model::Store;

/// The scripts, by name. Each uses tables of its own, so they can share a store.
pub fn scripts() -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts");
    let entries = fs::read_dir(folder).expect("the scripts lie beside the crate");
    let mut paths: Vec<_> = entries.map(|entry| entry.expect("a listed script").path()).collect();
    paths.sort();
    paths
}

/// Runs a script, and panics at the first line that differs from what it shows.
///
/// If `HBASE_VERSION` is set, the paragraphs that need a later one are left out.
pub fn check(store: &dyn Store, path: &Path) {
    let script = fs::read_to_string(path).expect("a script is text");
    let version = std::env::var("HBASE_VERSION").ok();
    let applies = |paragraph: &&str| match (paragraph.split_once("# Since HBase "), &version) {
        (Some((_, since)), Some(version)) => since[..3] <= version[..3],
        _ => true,
    };
    let expected = Vec::from_iter(script.split_inclusive("\n\n").filter(applies)).concat();
    let mut actual = String::new();
    for line in expected.lines().filter(|line| line.is_empty() || line.starts_with(['#', '>'])) {
        actual += &format!("{line}\n");
        if let Some(line) = line.strip_prefix("> ") {
            let printed = command::run(store, line)
                .unwrap_or_else(|error| vec![format!("error: {:?}", error.kind())]);
            actual.extend(printed.iter().map(|line| format!("{line}\n")));
        }
    }
    if std::env::var_os("UPDATE_SCRIPTS").is_some() {
        return fs::write(path, actual).expect("the script can be rewritten");
    }
    for ((actual, expected), number) in actual.split('\n').zip(expected.split('\n')).zip(1..) {
        assert_eq!(actual, expected, "{}:{number}", path.display());
    }
    assert_eq!(actual.len(), expected.len(), "the end of {}", path.display());
}
