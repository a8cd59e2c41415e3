//! The manual and the help say what the binary does. CONTRIBUTING.md has the rules for a page.

mod help;
mod links;
mod page;
mod session;
mod transcript;

use std::fs;
use std::path::Path;

use page::{Block, Page};
use session::Session;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// `cargo test --doc` runs its Rust.
const RUST_PAGE: &str = "docs/library.md";
const DATA: [&str; 7] = ["text", "toml", "sql", "json", "xml", "yaml", "ini"];

type Checked<T = ()> = Result<T, String>;

/// What is wrong with a page. Later blocks build on earlier ones, so it stops at the first fault.
fn follow(page: &Page) -> Checked {
    let mut session = Session::new();
    page.blocks().iter().try_for_each(|block| {
        check(page, block, &mut session)
            .map_err(|fault| format!("{}:{}: {fault}", page.name, block.line))
    })
}

fn check(page: &Page, block: &Block, session: &mut Session) -> Checked {
    let language = &*block.language;
    let text = &*block.text;
    match (block.mark.as_ref().map(|(name, value)| (&**name, &**value)), language) {
        (Some(("not-run", reason)), _) if !reason.is_empty() => {
            help::calls(text).iter().try_for_each(|call| help::accepts(call))
        }
        (Some(("from", source)), _) => is_excerpt(text, source),
        (Some(("file", name)), _) => {
            session.place.write(name, text);
            Ok(())
        }
        (_, "rust") if page.name == RUST_PAGE => Ok(()),
        (None, "sh" | "console") => {
            let steps = transcript::steps(text, language == "console")?;
            steps.iter().try_for_each(|step| step.judge(&session.run(&step.command)?))
        }
        (None, "toml") if text.starts_with("table = ") => {
            session.place.write(".design.toml", text);
            let outcome = session.place.run(&["check", ".design.toml"]);
            if outcome.status == Some(0) { Ok(()) } else { Err(outcome.out + &outcome.err) }
        }
        (None, _) if DATA.contains(&language) => Ok(()),
        _ => Err(format!("nothing runs this `{language}` block: mark it not-run=\"REASON\"")),
    }
}

/// Whether the lines are among those of a file, in their order.
fn is_excerpt(text: &str, source: &str) -> Checked {
    let whole = fs::read_to_string(Path::new(ROOT).join(source));
    let whole = whole.map_err(|error| format!("{source}: {error}"))?;
    let mut lines = whole.lines().map(str::trim);
    match text.lines().map(str::trim).find(|line| !lines.any(|there| there == *line)) {
        Some(line) => Err(format!("{source} lacks `{line}`, or has it elsewhere")),
        None => Ok(()),
    }
}

/// Marks a page that `interop/emitted/run` follows, with psql, psycopg and happybase on the path.
const NEEDS_CLIENTS: &str = "<!-- needs: clients -->";

#[test]
#[ignore = "needs psql, psycopg and happybase"]
fn the_pages_for_clients_work_as_written() {
    let pages =
        Page::all().into_iter().filter(|page| page.text.lines().any(|line| line == NEEDS_CLIENTS));
    assert_eq!(Vec::from_iter(pages.map(|page| follow(&page))), vec![Ok(()); 4]);
}

#[test]
fn every_page_works_as_written() {
    let mut pages = Page::all();
    pages.retain(|page| page.text.lines().all(|line| line != NEEDS_CLIENTS));
    assert!(pages.iter().any(|page| page.name == RUST_PAGE));
    let faults: Vec<_> = std::thread::scope(|scope| {
        let readers = Vec::from_iter(pages.iter().map(|page| scope.spawn(|| follow(page))));
        readers.into_iter().filter_map(|reader| reader.join().unwrap().err()).collect()
    });
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n\n"));
}

#[test]
fn a_page_that_is_wrong_is_caught() {
    for (text, fault) in [
        ("```console\n$ echo a\nb\n```", "it prints"),
        ("```console\n$ echo a; echo b\na\n```", "it prints"),
        ("```console\n$ echo abc\na…b\n```", "it prints"),
        ("```console\n$ echo a; false\na\n```", "it fails"),
        ("```sh\nfor n in 1 2; do\n  [ $n = 2 ]\ndone\n```", "it fails"),
        ("```sh\nrowhouse drop nothing | cat\n```", "it fails"),
        ("```sh\necho 'open\n```", "never ends"),
        ("```sh\nrowhouse serve --memory 1\n```", "it fails"),
        ("```python\nprint()\n```", "mark it"),
        ("```\nrowhouse demo\n```", "mark it"),
        ("```sh not-run=\"slow\"\nrowhouse demo --quick\n```", "--quick"),
        ("```toml from=Cargo.toml\n[nothing]\n```", "lacks `[nothing]`"),
        ("```toml\ntable = 't'\n```", "key"),
    ] {
        let found = follow(&Page { name: "page.md".to_owned(), text: text.to_owned() });
        assert!(found.as_ref().is_err_and(|found| found.contains(fault)), "{text}\n{found:?}");
    }
}
