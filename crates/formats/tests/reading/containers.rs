use std::fs;
use std::io::{Cursor, Write};

use rowhouse_formats::{Input, InputExt, Options};

use crate::{dump, read, refusal};

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn compressed_files_are_read_to_their_last_member() {
    assert_eq!(read([gzip("a,b\n1,2\n"), gzip("3,4\n")].concat()), ["a|b", "1|2", "3|4"]);
    assert_eq!(read(zstd::encode_all(&b"a,b\n1,2\n"[..], 1).unwrap()), ["a|b", "1|2"]);
}

#[test]
fn zstd_may_have_a_long_window() {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(30).unwrap();
    encoder.write_all(b"a,b\n1,2\n").unwrap();
    assert_eq!(read(encoder.finish().unwrap()), ["a|b", "1|2"]);
}

#[test]
fn a_file_cut_short_is_refused() {
    for packed in [gzip("a,b\n1,2\n"), zstd::encode_all(&b"a,b\n1,2\n"[..], 1).unwrap()] {
        assert!(refusal(&packed[..packed.len() - 3]).contains("damaged or cut short"));
    }
}

#[test]
fn other_kinds_of_file_are_named() {
    assert_eq!(refusal(" \n"), "f: the file is empty");
    assert!(refusal("BZh91AY&SY....").contains("bzip2"));
    assert!(refusal("<!DOCTYPE html>").contains("web page"));
}

#[test]
fn a_pipe_can_be_read_twice() {
    let pipe = Cursor::new(format!("n\n{}", "1\n".repeat(400_000)));
    let input = Input::from_reader("pipe", pipe, Options::default());
    input.reader().next_batch().unwrap();
    assert_eq!(dump(&input).unwrap().len(), 400_001);
    assert_eq!(dump(&input).unwrap().len(), 400_001);
}

#[test]
fn hive_folders_give_columns() {
    let folder = tempfile::tempdir().unwrap();
    for (path, text) in [
        ("at=15%3A02/part-0", "a,b\n1,2\n"),
        ("at=15%3A02/part-1", ""),
        ("at=15%3A02/.part-0.crc", "junk"),
        ("at=__HIVE_DEFAULT_PARTITION__/part-0", "a,b\n3,4\n"),
        ("_SUCCESS", "junk"),
    ] {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let input = Input::open(&[folder.path()], Options::default()).unwrap();
    assert_eq!(dump(&input).unwrap(), ["a|b|at", "1|2|15:02", "3|4|"]);
}
