//! The binary, as a user runs it.

mod advisor;
mod bench;
mod binary_files;
mod care;
mod clusters;
mod commands;
mod console;
mod examples;
mod fine_times;
mod fixtures;
mod formats;
mod import;
mod interruptions;
mod kills;
mod losses;
mod manual;
mod messages;
mod misreads;
mod protocols;
mod serving;
mod shell;
mod text_exports;

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

/// A folder of its own for a test's files and database.
struct Place(tempfile::TempDir);

#[derive(Debug)]
struct Outcome {
    status: Option<i32>,
    out: String,
    err: String,
}

const PEOPLE: &str = r#"
table = "people"
key = "salt(4), id"

[fields]
id = "int"
name = "text"
"#;

impl Place {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With `people.toml` loaded: Ann and Bob.
    fn with_people() -> Self {
        let place = Self::new();
        place.write("people.toml", PEOPLE).write("people.csv", "id,name\n1,Ann\n2,Bob\n");
        place.ok(&["load", "people.csv", "--design", "people.toml"]);
        place
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path(name), content).unwrap();
        self
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rowhouse"));
        command.args(arguments).current_dir(self.0.path()).env_remove("ROWHOUSE_DB");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn pipe(&self, input: impl AsRef<[u8]>, arguments: &[&str]) -> Outcome {
        let mut child = self.command(arguments).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_ref()).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Outcome { status: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }

    fn run(&self, arguments: &[&str]) -> Outcome {
        self.pipe("", arguments)
    }

    #[track_caller]
    fn ok(&self, arguments: &[&str]) -> Outcome {
        let outcome = self.run(arguments);
        assert_eq!(outcome.status, Some(0), "{outcome:?}");
        outcome
    }

    #[track_caller]
    fn csv(&self, sql: &str) -> String {
        self.ok(&["query", sql, "--format", "csv"]).out
    }

    /// Returns the message.
    #[track_caller]
    fn fails(&self, status: i32, arguments: &[&str], pieces: &[&str]) -> String {
        let outcome = self.run(arguments);
        assert_eq!((outcome.status, &*outcome.out), (Some(status), ""), "{outcome:?}");
        assert!(pieces.iter().all(|piece| outcome.err.contains(piece)), "{}", outcome.err);
        outcome.err
    }
}
