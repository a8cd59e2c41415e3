//! Whole conversations, as bytes in and bytes out.

use std::io;
use std::io::{Read, Write};

use rowhouse_service::Caller;

use super::{Handler, OriginCheck, Request, Response};

/// Gives its input at most `step` bytes at a time.
struct Client<'a> {
    input: &'a [u8],
    step: u64,
    output: Vec<u8>,
}

impl Read for Client<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&mut self.input).take(self.step).read(buffer)
    }
}

impl Write for Client<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.output.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn answer(request: Request) -> Response {
    match request.path() {
        "/stream" => Response::streamed("a/b", [Ok(b"0123456789abcdef".into())].into_iter()),
        "/broken" => {
            Response::streamed("a/b", [Ok(b"12".into()), Err(io::Error::other("x"))].into_iter())
        }
        "/query" => Response::new(200, "a/b", request.parameter("k y").unwrap()),
        _ => Response::new(200, "a/b", request.body),
    }
}

/// The output, without the headers that every response has.
fn exchange_by(input: &[u8], step: u64) -> String {
    let mut client = Client { input, step, output: Vec::new() };
    let guard = OriginCheck::new(["db1".to_owned()]);
    let caller = &Caller::trusted();
    let handler = Handler {
        origins: &guard,
        caller,
        public: &|_| None,
        answer: &|request, _| answer(request),
    };
    drop(handler.serve(&mut client));
    let output = String::from_utf8(client.output).unwrap().replace("\r\n", "|");
    output.replace("X-Content-Type-Options: nosniff|", "").replace("Content-Type: a/b|", "")
}

fn exchange(input: &str) -> String {
    let input = input.replace('|', "\r\n");
    let whole = exchange_by(input.as_bytes(), u64::MAX);
    assert_eq!(exchange_by(input.as_bytes(), 1), whole, "a byte at a time");
    whole
}

fn status(input: &str) -> u16 {
    exchange(input)[9..12].parse().unwrap()
}

#[test]
fn a_connection_takes_requests_until_it_is_told_to_close() {
    assert_eq!(
        exchange(
            "PUT / HTTP/1.1|Content-Length: 2||abHEAD /query?k+y=1 HTTP/1.1||\
             GET /query?a&k%20y=%26+ HTTP/1.1|Connection: close||GET / HTTP/1.1||"
        ),
        "HTTP/1.1 200 OK|Content-Length: 2||abHTTP/1.1 200 OK|Content-Length: 1||\
         HTTP/1.1 200 OK|Connection: close|Content-Length: 2||& "
    );
}

#[test]
fn a_url_may_hold_what_people_type_into_a_filter() {
    assert!(
        exchange_by(b"GET /query?k+y=(>=,\"a\") HTTP/1.1\r\n\r\n", 999).ends_with("||(>=,\"a\")")
    );
}

#[test]
fn a_body_may_come_in_chunks_after_a_go_ahead() {
    assert_eq!(
        exchange(
            "PUT / HTTP/1.1|Expect: 100-continue|Transfer-Encoding: chunked||2;x=y|ab|1|c|0|T: 1||"
        ),
        "HTTP/1.1 100 Continue||HTTP/1.1 200 OK|Content-Length: 3||abc"
    );
}

#[test]
fn gzip_is_undone_within_the_limit() {
    let send = |body: &[u8], times: usize| {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packer.write_all(body).unwrap();
        let packed = packer.finish().unwrap().repeat(times);
        let head = "PUT / HTTP/1.1\r\nContent-Encoding: gzip\r\nContent-Length:";
        exchange_by(&[format!("{head} {}\r\n\r\n", packed.len()).as_bytes(), &packed].concat(), 999)
    };
    assert!(send(b"abc", 1).ends_with("||abc"));
    assert!(send(&[0; 1 << 20], 65).starts_with("HTTP/1.1 413"));
}

#[test]
fn a_stream_ends_only_if_it_is_whole() {
    let head = "HTTP/1.1 200 OK|Transfer-Encoding: chunked||";
    assert_eq!(exchange("GET /stream HTTP/1.1||"), format!("{head}10|0123456789abcdef|0||"));
    assert!(
        format!("{head}2|12|").starts_with(&exchange("GET /broken HTTP/1.1||GET / HTTP/1.1||"))
    );
    assert_eq!(
        exchange("GET /stream HTTP/1.0|Connection: keep-alive||"),
        "HTTP/1.0 200 OK|Connection: close||0123456789abcdef"
    );
}

#[test]
fn what_is_malformed_or_too_large_is_refused() {
    for (input, expected) in [
        ("\x16\x03\x01", 400),
        ("PUT / HTTP/1.1|Content-Length: -1||", 400),
        ("PUT / HTTP/1.1|Content-Length: 1|Content-Length: 2||ab", 400),
        ("PUT / HTTP/1.1|Transfer-Encoding: chunked||1|ab|0||", 400),
        ("PUT / HTTP/1.1|Transfer-Encoding: chunked||ffffffffffffffff|", 400),
        ("PUT / HTTP/1.1|Transfer-Encoding: gzip||", 400),
        ("PUT / HTTP/1.1|Content-Encoding: br||", 415),
        ("PUT / HTTP/1.1|Expect: 100-continue|Content-Length: 99999999999||", 413),
        (&format!("GET / HTTP/1.1|{}|", "A: b|".repeat(101)), 431),
    ] {
        assert_eq!(status(input), expected, "{input}");
    }
    let endless = format!("GET /{}", "a".repeat(300_000));
    assert!(exchange_by(endless.as_bytes(), u64::MAX).starts_with("HTTP/1.1 431"));
}

#[test]
fn other_sites_and_names_are_refused() {
    for (headers, expected) in [
        ("Host: localhost:8080", 200),
        ("Host: [::1]:8080", 200),
        ("Host: [::1]", 200),
        ("Host: DB1", 200),
        ("Host: 127.0.0.1:80|Origin: http://127.0.0.1:80|Sec-Fetch-Site: same-origin", 200),
        ("Host: db1|Sec-Fetch-Site: cross-site|Sec-Fetch-Dest: document", 200),
        ("Host: other.example", 403),
        ("Host: localhost.example:8080", 403),
        ("Host: db1:8080|Origin: http://db1:3000", 403),
        ("Host: db1|Origin: null", 403),
        ("Host: db1|Sec-Fetch-Site: cross-site|Sec-Fetch-Dest: script", 403),
    ] {
        assert_eq!(status(&format!("GET / HTTP/1.1|{headers}||")), expected, "{headers}");
    }
    assert_eq!(status("GET http://other.example/ HTTP/1.1|Host: db1||"), 403);
}
