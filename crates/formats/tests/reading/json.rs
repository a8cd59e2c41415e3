use crate::{dump, expecting, read, refusal};

#[test]
fn every_layout_gives_the_same_records() {
    for text in [
        "{\"id\":1,\"at\":{\"x\":\"a\\n\"},\"tags\":[1,\"b c\"]}\n{\"at\":{\"x\":null},\"id\":2}\n",
        "// export\r\n{\"id\":1,\"at\":{\"x\":\"a\\n\"},\"tags\":[1, \"b c\"]},\r\n\r\n{\"id\":2}",
        "[{\"id\":1,\"at\":{\"x\":\"a\\n\"},\"tags\":[1,\"b c\"]},{\"id\":2,\"at\":null},]",
        "{\n \"id\": 1,\n \"at\": {\"x\": \"a\\n\"},\n \"tags\": [\n 1,\n \"b c\"\n ]\n}\n{\n \"id\": 2\n}",
    ] {
        assert_eq!(read(text), ["id|at.x|tags", "1|a\n|[1,\"b c\"]", "2||"], "{text}");
    }
}

#[test]
fn long_numbers_keep_their_digits() {
    assert_eq!(read("{\"n\":123456789012345678901234.50}")[1], "123456789012345678901234.50");
}

#[test]
fn objects_and_items_are_columns_on_request() {
    let input = expecting(&["at", "tags.1"], "{\"at\": {\"a.b\": 1}, \"tags\": [5, 6]}");
    assert_eq!(dump(&input).unwrap(), ["at|at.a.b|tags|tags.0|tags.1", "{\"a.b\":1}|1|[5,6]|5|6"]);
}

#[test]
fn a_late_key_is_found() {
    let text = format!("{}{{\"a\":2,\"late\":3}}\n", "{\"a\":1}\n".repeat(100_000));
    assert_eq!(dump(&expecting(&["a", "late"], text)).unwrap().last().unwrap(), "2|3");
}

#[test]
fn bad_records_say_why() {
    let deep = format!("{}1{}", "{\"a\":".repeat(1000), "}".repeat(1000));
    let lines = read(format!("{{\"a\":1}}\n{{\"a\":nope}}\n{{\"a\":1,\"a\":2}}\n7\n{deep}\n"));
    for (line, start) in lines[2..].iter().zip([
        "!f line 2: it is not valid JSON",
        "!f line 3: it has \"a\" twice",
        "!f line 4: \"7\" is not a JSON object",
        "!f line 5: its objects nest more than 64 deep",
    ]) {
        assert!(line.starts_with(start), "{line}");
    }
    assert_eq!(lines.len(), 6);
    assert!(refusal("[{\"a\":1},{\"a\":2}").contains("never closed"));
}

#[test]
fn access_logs_lose_their_escapes() {
    let url = |url: &str| {
        let lines = read(format!("::1 - - [17/May/2015:10:05:03 +0000] \"{url}\" 400 0\n"));
        lines[1].split('|').nth(5).unwrap().to_owned()
    };
    assert_eq!(url(r"/caf\xC3\xa9\x22\x5C"), "/café\"\\");
    assert_eq!(url(r"/a\tb\\x41\xZZ"), "/a\tb\\x41\\xZZ");
    assert_eq!(url(r"\x16\x03\xFC"), r"\x16\x03\xFC");
}

#[test]
fn access_logs() {
    let lines = read(concat!(
        "10.0.0.1 - ann [17/May/2015:10:05:03 +0000] \"GET /a b HTTP/1.1\" 200 12 \"-\" \"x \\\"y\\\"\"\n",
        "10.0.0.2 - - [17/May/2015:10:05:04 +0000] \"-\" 408 -\n",
        "10.0.0.3 - - [17/May\n",
    ));
    assert_eq!(
        lines[1],
        "10.0.0.1||ann|17/May/2015:10:05:03 +0000|GET|/a b|HTTP/1.1|200|12||x \"y\"|"
    );
    assert_eq!(lines[2], "10.0.0.2|||17/May/2015:10:05:04 +0000||||408||||");
    assert!(lines[3].starts_with("!f line 3:"));
    let entry = "10.0.0.2 - - [17/May/2015:10:05:04 +0000] \"GET /\" 200 5";
    assert_eq!(read(format!("id\tlog line\n1\t{entry}\n2\t{entry}\n"))[2], format!("2|{entry}"));
}
