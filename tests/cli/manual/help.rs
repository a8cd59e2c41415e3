//! Commands that are shown and not run are at least understood.

use super::Checked;
use crate::Place;

/// The arguments of each call of `rowhouse` in some lines of shell.
pub(super) fn calls(script: &str) -> Vec<Vec<String>> {
    let script = script.replace("\\\n", " ");
    let lines =
        script.lines().filter_map(|line| shell_words::split(line.trim_start_matches("$ ")).ok());
    let mut calls = Vec::new();
    for words in lines {
        let commands = words.split(|word| ["|", "<", ">", "&", "&&"].contains(&&**word));
        calls
            .extend(commands.filter_map(|it| it.strip_prefix(&["rowhouse".into()])).map(Vec::from));
    }
    calls
}

/// With `--help` after them, the arguments are read and nothing is done.
pub(super) fn accepts(call: &[String]) -> Checked {
    let arguments = Vec::from_iter(call.iter().map(String::as_str).chain(["--help"]));
    let outcome = Place::new().run(&arguments);
    if outcome.status == Some(0) { Ok(()) } else { Err(outcome.err) }
}

/// Each command, as the words that follow `rowhouse`, with its help.
fn helps(place: &Place, command: &[&str]) -> Vec<(Vec<String>, String)> {
    let help = place.ok(&[command, &["--help"]].concat()).out;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.strip_prefix("  ")?.split(' ').next());
    let names = names.filter(|name| !["", "help"].contains(name));
    let mut all = Vec::from_iter(names.flat_map(|name| helps(place, &[command, &[name]].concat())));
    all.push((command.iter().map(|word| word.to_string()).collect(), help));
    all
}

#[test]
fn every_command_has_examples_a_man_page_and_a_line_in_the_manual() {
    let place = Place::new();
    place.ok(&["man", "man1"]);
    let completions = place.ok(&["completions", "bash"]).out;
    let helps = helps(&place, &[]);
    assert!(helps.len() > 20);
    for (command, help) in helps {
        let examples = calls(help.split_once("\nExample").unwrap_or_default().1);
        assert!(examples.iter().any(|call| call.starts_with(&command)), "{help}");
        examples.iter().for_each(|call| accepts(call).unwrap());

        let whole = [&["rowhouse".to_owned()], &command[..]].concat();
        assert!(place.path(&format!("man1/{}.1", whole.join("-"))).exists(), "{command:?}");
        if let [name] = &command[..] {
            assert!(completions.contains(&format!("rowhouse,{name})")), "{name}");
            assert!(
                include_str!("../../../docs/commands.md").contains(&format!("`{name}`")),
                "{name}"
            );
        }
    }
}
