//! One connection to a server, for the targets that speak a protocol.
//!
//! A changed byte mostly spoils some length, and the input is refused at the door. So most inputs
//! are text, which their target spells out with the right lengths. Those that start with `!` are
//! sent as they are.

use std::io::Write;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::{env, io, thread};

use rowhouse_model::unescape;

use crate::{paragraphs, sample};

type Spell = fn(&[u8]) -> Vec<u8>;

/// Each seed of the file as text, and as it is sent.
pub(crate) fn seeds(file: &str, spell: Spell) -> Vec<Vec<u8>> {
    let forms = |seed: Vec<u8>| match seed[0] {
        b'!' => vec![unescape(&String::from_utf8_lossy(&seed))],
        _ => vec![[b"!", &spell(&seed)[..]].concat(), seed],
    };
    paragraphs(file).into_iter().flat_map(forms).collect()
}

pub(crate) fn bytes(input: &[u8], spell: Spell) -> Vec<u8> {
    input.strip_prefix(b"!").map_or_else(|| spell(input), Vec::from)
}

/// Sends the bytes and hangs up, and waits for the server to do so too. With `FUZZ_REPLIES` set, what
/// it says is printed.
pub(crate) fn send(protocol: &str, bytes: &[u8]) {
    let (mut client, server) = UnixStream::pair().unwrap();
    thread::scope(|scope| {
        scope.spawn(move || {
            client.write_all(bytes)?;
            client.shutdown(Shutdown::Write)?;
            match env::var_os("FUZZ_REPLIES") {
                Some(_) => io::copy(&mut client, &mut io::stderr()),
                None => io::copy(&mut client, &mut io::sink()),
            }
        });
        let stream = OwnedFd::from(server).into();
        drop(rowhouse_server::fuzzing::answer(sample::raw(), protocol, stream));
    });
}
