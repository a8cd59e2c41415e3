//! HTTP, and the REST gateway with its JSON, XML and protobuf.
//!
//! An input has a request to a line: the method, the path, the media type of both bodies, and the
//! body. One of protobuf is in the [notation].

use crate::{Target, connection, notation};

pub(crate) const TARGET: Target = Target {
    name: "rest",
    seeds: || connection::seeds(include_str!("../seeds/rest.txt"), spell),
    run: |input| connection::send("rest", &connection::bytes(input, spell)),
};

fn spell(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    for line in text.split(|&byte| byte == b'\n') {
        let mut words = line.splitn(4, |&byte| byte == b' ');
        let [method, path, media, mut body] = [(); 4].map(|()| words.next().unwrap_or_default());
        let body = match media.ends_with(b"protobuf") {
            true => notation::protobuf(&notation::fields(&mut body)),
            false => body.to_vec(),
        };
        let media = String::from_utf8_lossy(media);
        let length = body.len();
        let head = format!("Accept: {media}\r\nContent-Type: {media}\r\nContent-Length: {length}");
        let parts = [method, b" ", path, b" HTTP/1.1\r\n", head.as_bytes(), b"\r\n\r\n", &body];
        out.extend(parts.concat());
    }
    out
}
