//! A reader's terminal: one bash in a fresh folder, and at most one server, on free ports.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::{env, fs};

use super::{Checked, ROOT};
use crate::Place;

const DEFAULT_PORTS: [(&str, u16); 8] = [
    ("zookeeper", 2181),
    ("rpc", 16020),
    ("thrift", 9090),
    ("thrift2", 9091),
    ("rest", 8080),
    ("console", 16010),
    ("postgres", 16432),
    ("master", 16000),
];

/// `serve` returns once the server is ready, as if the reader went on in another terminal.
const PRELUDE: &str = r#"
exec 2>&1
set -o pipefail
trap 'failed=1' ERR
stop() { [ -z "$server" ] || { kill "$server" 2> /dev/null; wait "$server"; }; server=; }
trap stop EXIT
rowhouse() {
  [ "$1" = serve ] || { command rowhouse "$@"; return; }
  stop
  [[ $* = *--free-ports* ]] || set -- "$@" --free-ports
  : > ~/.served
  (exec rowhouse "$@") > ~/.served 2> ~/.log &
  server=$!
  until grep -q ^ready ~/.served; do
    kill -0 "$server" 2> /dev/null || { cat ~/.log; return 1; }
    sleep 0.02
  done
  cat ~/.served
}
"#;
const END: &str = "@@ failed=";

pub(super) struct Session {
    pub(super) place: Place,
    bash: Child,
    output: BufReader<ChildStdout>,
}

pub(super) struct Printed {
    /// Standard output and standard error.
    pub(super) text: String,
    pub(super) has_failed: bool,
}

impl Session {
    pub(super) fn new() -> Self {
        let place = Place::new();
        std::os::unix::fs::symlink(Path::new(ROOT).join("examples"), place.path("examples"))
            .unwrap();
        let binaries = Path::new(env!("CARGO_BIN_EXE_rowhouse")).parent().unwrap().display();
        let mut bash = Command::new("bash")
            .current_dir(place.path(""))
            .env_clear()
            .env("PATH", format!("{binaries}:{}", env::var("PATH").unwrap()))
            .env("HOME", place.path(""))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        bash.stdin.as_ref().unwrap().write_all(PRELUDE.as_bytes()).unwrap();
        // At a terminal, curl shows no progress either.
        place.write(".curlrc", "silent\nshow-error\nfail-with-body\n");
        Self { place, output: BufReader::new(bash.stdout.take().unwrap()), bash }
    }

    pub(super) fn run(&mut self, command: &str) -> Checked<Printed> {
        let command = self.on_free_ports(command)?;
        let script = format!("failed=0; {{ :\n{command}\n}} < /dev/null; echo \"{END}$failed\"\n");
        self.bash.stdin.as_ref().unwrap().write_all(script.as_bytes()).unwrap();
        let mut bytes = Vec::new();
        while self.output.read_until(b'\n', &mut bytes).unwrap() > 0 {
            let ends_with = |flag| bytes.ends_with(format!("{END}{flag}\n").as_bytes());
            if ends_with(0) || ends_with(1) {
                let text = String::from_utf8_lossy(&bytes[..bytes.len() - END.len() - 2]);
                let as_shown = |text: String, (shown, real): (u16, u16)| {
                    text.replace(&format!("127.0.0.1:{real}"), &format!("127.0.0.1:{shown}"))
                };
                let text = self.ports().into_iter().fold(text.into_owned(), as_shown);
                return Ok(Printed { text, has_failed: ends_with(1) });
            }
        }
        Err(format!("`{command}` ends the shell"))
    }

    /// Refuses a command that would listen on, or call, an address that is not this test's own.
    fn on_free_ports(&self, command: &str) -> Checked<String> {
        let mut mapped = command.to_owned();
        for ((shown, real), host) in
            self.ports().iter().flat_map(|it| [(it, "localhost"), (it, "127.0.0.1")])
        {
            mapped = mapped.replace(&format!("{host}:{shown}"), &format!("127.0.0.1:{real}"));
        }
        let has = |words: &[&str]| words.iter().any(|word| command.contains(word));
        let fixes_port = command.split("-port ").skip(1).any(|it| !it.starts_with(['0', 'o']));
        let calls_others =
            has(&["curl ", "hbase:/", "hbase+", "psql ", "postgresql:/"]) && mapped == command;
        if calls_others || fixes_port || has(&["--bind"]) {
            return Err(format!("`{command}` needs another address: mark it not-run=\"REASON\""));
        }
        Ok(if command.starts_with("rowhouse serve") { mapped.replace(" &", "") } else { mapped })
    }

    /// The default of each port that the server listens on, and the port itself.
    fn ports(&self) -> Vec<(u16, u16)> {
        let served = fs::read_to_string(self.place.path(".served")).unwrap_or_default();
        let port = |line: &str| {
            let name = line.split(' ').next()?;
            let (_, default) = DEFAULT_PORTS.iter().find(|(known, _)| *known == name)?;
            Some((*default, line.rsplit(':').next()?.parse().ok()?))
        };
        served.lines().filter_map(port).collect()
    }
}

impl Drop for Session {
    /// Waiting closes bash's input, on which it stops the server and ends.
    fn drop(&mut self) {
        drop(self.bash.wait());
    }
}
