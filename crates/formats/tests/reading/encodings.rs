use encoding_rs::{BIG5, GB18030, GBK, SHIFT_JIS, WINDOWS_1252};
use rowhouse_formats::{InputExt, decode_text};

use crate::{dump, input, read};

#[test]
fn legacy_encodings_are_detected() {
    for (encoding, word) in [
        (GBK, "北京市海淀区"),
        (GBK, "北京"),
        (GB18030, "上海市浦东新区𠮷"),
        (BIG5, "臺北市信義區的會議"),
        (SHIFT_JIS, "東京都の表示です"),
        (WINDOWS_1252, "Zoë Müller"),
        (WINDOWS_1252, "5 €"),
    ] {
        let text = format!("id,name\n1,{word}\n");
        assert_eq!(read(encoding.encode(&text).0)[1], format!("1|{word}"), "{encoding:?}");
    }
}

#[test]
fn what_cannot_be_told_asks_for_the_encoding() {
    let bare_utf16 = "id,name\n1,x\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let short = |encoding: &'static encoding_rs::Encoding, word| {
        encoding.encode(&format!("id,name\n1,{word}\n")).0.into_owned()
    };
    for bytes in [bare_utf16, short(GBK, "李"), short(SHIFT_JIS, "東京"), short(WINDOWS_1252, "£5")]
    {
        assert!(dump(&input(bytes)).unwrap_err().to_string().contains("--encoding"));
    }
}

#[test]
fn utf16_is_told_by_its_mark() {
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes: Vec<u8> =
            "\u{FEFF}id\t名\r\n1\t东\r\n".encode_utf16().flat_map(to_bytes).collect();
        assert_eq!(read(bytes.clone()), ["id|名", "1|东"]);
        assert_eq!(decode_text("f", bytes).unwrap(), "id\t名\r\n1\t东\r\n");
    }
}

#[test]
fn the_encoding_is_settled_however_late_it_shows() {
    let text = format!("id,name\n{}2,北京市海淀区\n", "1,plain\n".repeat(200_000));
    let input = input(GBK.encode(&text).0);
    assert_eq!(dump(&input).unwrap().last().unwrap(), "2|北京市海淀区");
    let reader = input.reader();
    reader.for_each(|_| Ok::<_, rowhouse_formats::Error>(())).unwrap();
    assert_eq!(reader.parts()[0].to_string(), "CSV, GBK");
    assert!(reader.parts()[0].notes()[0].contains("if \"北京市海淀区\" looks wrong"));
}

#[test]
fn damaged_bytes_spoil_only_their_record() {
    let bytes = ["id,name\n1,北京市\n2,".as_bytes(), b"\xFF", "\n3,上海\n".as_bytes()].concat();
    let lines = read(bytes);
    assert_eq!((&*lines[1], &*lines[3]), ("1|北京市", "3|上海"));
    assert!(lines[2].starts_with("!f line 3: it has bytes that are not UTF-8"), "{lines:?}");
}

#[test]
fn a_named_encoding_is_obeyed() {
    let mut named = input(b"a\n\xB3\n".to_vec());
    named.options_mut().encoding = Some("cp1250".into());
    assert_eq!(dump(&named).unwrap(), ["a", "ł"]);
    let mut resaved = input("a\n北京市海淀区中关村\n");
    resaved.options_mut().encoding = Some("gbk".into());
    assert_eq!(dump(&resaved).unwrap(), ["a", "北京市海淀区中关村"]);
    named.options_mut().encoding = Some("klingon".into());
    assert!(dump(&named).unwrap_err().to_string().starts_with("unknown encoding"));
}
