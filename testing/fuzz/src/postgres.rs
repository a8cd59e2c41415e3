//! PostgreSQL's protocol. Each line of an input is a message: its tag, and then its body with escapes.

use rowhouse_model::unescape;

use crate::{Target, connection};

pub(crate) const TARGET: Target = Target {
    name: "postgres",
    seeds: || connection::seeds(include_str!("../seeds/postgres.txt"), spell),
    run: |input| connection::send("postgres", &connection::bytes(input, spell)),
};

const TABLE: &str =
    "QCREATE TABLE p (id int PRIMARY KEY, s text, n numeric(9, 2), t timestamp, b bytea)\\x00";

fn spell(text: &[u8]) -> Vec<u8> {
    let sized = |body: &[u8]| [&(body.len() as u32 + 4).to_be_bytes(), body].concat();
    let mut out = sized(b"\0\x03\0\0user\0u\0\0");
    for line in [TABLE].into_iter().chain(String::from_utf8_lossy(text).lines()) {
        if let Some((tag, body)) = unescape(line).split_first() {
            out.push(*tag);
            out.extend(sized(body));
        }
    }
    out
}
