//! Thrift as no generated client would send it. `interop/gateways` has the real clients.

use rowhouse_model::{Selection, Store};

use crate::Served;

fn text(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

pub(crate) fn field(id: u8, bytes: &[u8]) -> Vec<u8> {
    [vec![11, 0, id], text(bytes)].concat()
}

/// In the binary protocol.
pub(crate) fn call(method: &str, arguments: &[&[u8]]) -> Vec<u8> {
    [&b"\x80\x01\0\x01"[..], &text(method.as_bytes()), b"\0\0\0\x07", &arguments.concat(), b"\0"]
        .concat()
}

pub(crate) fn get_row(row: &[u8]) -> Vec<u8> {
    call("getRow", &[&field(1, b"t"), &field(2, row)])
}

pub(crate) fn put(row: &[u8], value: &[u8], delete: bool) -> Vec<u8> {
    let one = [&[2, 0, 1, delete.into()][..], &field(2, b"f:q"), &field(3, value), b"\0"].concat();
    call("mutateRow", &[&field(1, b"t"), &field(2, row), b"\x0f\0\x03\x0c\0\0\0\x01", &one])
}

pub(crate) fn has(bytes: &[u8], part: &str) -> bool {
    String::from_utf8_lossy(bytes).contains(part)
}

impl Served {
    fn thrift_says(&self, bytes: &[u8]) -> Vec<u8> {
        self.port("thrift").says(bytes)
    }
}

#[test]
fn each_message_is_answered_in_the_form_that_it_came_in() {
    let served = Served::new();
    let old = [&text(b"getTableNames")[..], b"\x01\0\0\0\x07\0"].concat();
    let compact = b"\x82\x21\x07\x0dgetTableNames\0";
    let binary_reply =
        b"\x80\x01\0\x02\0\0\0\x0dgetTableNames\0\0\0\x07\x0f\0\0\x0b\0\0\0\x01\0\0\0\x01t\0";
    let compact_reply = b"\x82\x41\x07\x0dgetTableNames\x09\0\x18\x01t\0";
    assert_eq!(
        served.thrift_says(&[&old[..], &text(&old), compact, &text(compact)].concat()),
        [&binary_reply[..], &text(binary_reply), compact_reply, &text(compact_reply)].concat()
    );
}

#[test]
fn a_wrong_call_is_explained_and_the_connection_goes_on() {
    let served = Served::new();
    let mut client = served.port("thrift");
    for (message, why) in [
        (call("getMultiple", &[]), "This port speaks Thrift 1"),
        (call("getRow", &[&field(1, b"t")]), "getRow: argument 2 is missing"),
        (call("getRow", &[b"\x08\0\x01\0\0\0\0"]), "is of type I32, and must be Binary"),
        (call("getRow", &[b"\x0b\0\x01\x7f\xff\xff\xff"]), "cut short"),
        (call("getRow", &[b"\x0f\0\x09\x02\x7f\xff\xff\xff"]), "elements"),
        (call("getRow", &[&b"\x0c\0\x09".repeat(100_000)]), "nest too deep"),
        (call("scannerGet", &[b"\x08\0\x01\0\0\0\0"]), "scanner ID is invalid"),
        (get_row(b"r1"), "old"),
    ] {
        client.send(&message);
        assert!(has(&client.receive().unwrap(), why), "{why}");
    }
}

#[test]
fn what_cannot_be_followed_is_explained_before_the_connection_closes() {
    let served = Served::new();
    let endless = call("getRow", &[b"\x0b\0\x01\x7f\xff\xff\xff"]);
    assert!(has(&served.thrift_says(&endless), "over the limit"));
    assert!(has(&served.thrift_says(b"\x01\0\0\0\x05PLAIN"), "does not support SASL"));
    assert!(has(&served.thrift_says(b"GET / HTTP/1.1\r\n\r\n"), "this port speaks Thrift 1"));
    assert!(has(&served.thrift_says(b"POST / HTTP/1.1\r\nOrigin: null\r\n\r\n"), "403"));
}

#[test]
fn every_damaged_call_gets_an_answer() {
    let served = Served::new();
    let mut client = served.port("thrift");
    let message = put(b"r1", b"new", false);
    let after_head = 4 + 4 + "mutateRow".len() + 4;
    for at in after_head..message.len() {
        for byte in [0, 1, 2, 11, 12, 13, 15, 0x7f, 0xff] {
            let mut damaged = message.clone();
            damaged[at] = byte;
            client.send(&damaged);
            assert!(has(&client.receive().unwrap(), "mutateRow"), "{at} {byte}");
        }
    }
}

#[test]
fn a_put_is_not_hidden_by_a_delete_of_the_same_millisecond() {
    let served = Served::new();
    for round in 0..20 {
        let value = round.to_string();
        served.thrift_says(&[put(b"r1", b"", true), put(b"r1", value.as_bytes(), false)].concat());
        let row = served.engine.get(&served.table, b"r1", &Selection::all()).unwrap();
        assert_eq!(row.unwrap_or_default().value("f", "q"), Some(value.as_bytes()));
    }
}
