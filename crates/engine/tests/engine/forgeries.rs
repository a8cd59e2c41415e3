//! Files that are wrong although their checksums are right. Each must end in an error.

use rowhouse_engine::env::Folder;
use twox_hash::XxHash3_64;

use super::*;

/// Has the rows `a` to `h` in one block, whose frame `forge` changes, all but its checksum.
fn forged(compression: &str, forge: impl Fn(&mut [u8])) -> (Engine, TableName) {
    let rig = Rig::new(Options::default());
    let family = FamilyDescriptor::new("f").with("COMPRESSION", compression);
    let name = create(&rig.engine, table("t", &[]).with_family(family));
    for row in 'a'..='h' {
        rig.engine
            .mutate(&name, Mutation::new(row.to_string()).put("f", "q", [0; 200].to_vec()))
            .unwrap();
    }
    rig.engine.flush(&name, None).unwrap();

    let (file, size) = rig.data_files().remove(0);
    let folder = rig.folder.after_power_cut(0);
    let mut bytes = vec![0; size as usize];
    folder.open(&file).unwrap().read_at(0, &mut bytes).unwrap();
    let checksum = |frame: &[u8]| XxHash3_64::oneshot(frame).to_le_bytes();
    let end = (0..).find(|&end| bytes[end..end + 8] == checksum(&bytes[..end])).unwrap();
    let (frame, rest) = bytes.split_at_mut(end);
    forge(frame);
    rest[..8].copy_from_slice(&checksum(frame));
    folder.create(&file).unwrap().append(&bytes).unwrap();
    (Rig::on(folder, Options::default()).unwrap().engine, name)
}

#[test]
fn no_memory_is_taken_for_a_length_that_a_block_cannot_have() {
    let (engine, name) = forged("LZ4", |frame| frame[frame.len() - 2] = 0xff);
    let error = engine.scan_all(&name, Scan::default()).unwrap_err().to_string();
    assert!(error.contains(".data is damaged") && error.contains("too short"), "{error}");
}

#[test]
fn rows_out_of_order_keep_no_scan_going_for_ever() {
    for (keys, reversed, budget) in [
        (b"ahcdefgb", false, Budget::UNLIMITED),
        (b"aaaaaaah", false, Budget::rows(2)),
        (b"ahhhhhhh", true, Budget::rows(2)),
    ] {
        let (engine, name) = forged("NONE", |frame| {
            let at = frame.windows(8).position(|bytes| bytes == b"abcdefgh").unwrap();
            frame[at..at + 8].copy_from_slice(keys);
        });
        let mut scanner = engine.scan(&name, Scan::default().reversed(reversed)).unwrap();
        let error = (0..10).find_map(|_| scanner.next(budget, &mut Vec::new()).err()).unwrap();
        assert!(error.kind() == ErrorKind::Corrupt && error.to_string().contains("out of order"));
    }
}

/// Why a folder with one data file does not open, once `forge` has changed its manifest. `forge`
/// is told where that file's checksum lies.
fn refusal_of_manifest(forge: impl Fn(&mut Vec<u8>, usize)) -> String {
    let Rig { engine, folder, .. } = Rig::new(Options::default());
    let name = create(&engine, table("t", &["f"]));
    engine.mutate(&name, Mutation::new("r").put("f", "q", "v")).unwrap();
    engine.flush(&name, None).and_then(|()| engine.close()).unwrap();
    let read = |file: &str| {
        let mut bytes = vec![0; folder.sizes()[file] as usize];
        folder.open(file).unwrap().read_at(0, &mut bytes).map(|()| bytes).unwrap()
    };
    let mut copy = read("MANIFEST");
    let checksum = XxHash3_64::oneshot(&read("000001.data"));
    copy.truncate(copy.len() / 2 - 8);
    let at = copy.windows(8).position(|bytes| bytes == checksum.to_le_bytes()).unwrap();
    forge(&mut copy, at);
    copy.extend(XxHash3_64::oneshot(&copy).to_le_bytes());
    folder.create("MANIFEST").unwrap().append(&copy.repeat(2)).unwrap();
    Rig::on(folder, Options::default()).err().unwrap().to_string()
}

#[test]
fn a_manifest_with_impossible_numbers_is_refused() {
    // The file's size ends just before its checksum. This gives it more digits.
    let huge = refusal_of_manifest(|copy, at| {
        copy.splice(at - 1..at, [0xff; 8].into_iter().chain([0x7f]));
    });
    assert!(huge.contains("MANIFEST is damaged: a number is too large"), "{huge}");
    // The next tree's id follows the magic, the version and the database's id.
    let reused = refusal_of_manifest(|copy, _| copy[8 + 1 + 16] = 1);
    assert!(reused.contains("id is not its own"), "{reused}");
    // It ends with the only run, which is a count of 1 and the file 1, and no snapshots.
    let twice =
        refusal_of_manifest(|copy, _| drop(copy.splice(copy.len() - 4.., [2, 1, 1, 1, 1, 0])));
    assert!(twice.contains("has a file twice"), "{twice}");
}
