use std::sync::Arc;

use rowhouse_model::{ErrorKind, Result};

use super::*;
use crate::env::{Folder, MemoryFolder};
use crate::faults::Faults;
use crate::manifest::TreeId;

fn write(log: &mut WalWriter, number: u8) {
    if !log.is_open() {
        log.go_on_in(log.prepare_segment().unwrap()).unwrap();
        log.folder.sync().unwrap();
    }
    let mut group = Group::default();
    group.add(TreeId(7), &[number; 100]);
    log.write(&mut group, number.into()).unwrap();
}

fn read(folder: &MemoryFolder) -> Result<Vec<u8>> {
    let mut numbers = Vec::new();
    replay(folder, 1, (0, 0), &mut Faults::default(), |_, chunk| {
        numbers.push(chunk[0]);
        Ok(chunk[0].into())
    })?;
    Ok(numbers)
}

fn new_log() -> (MemoryFolder, WalWriter) {
    let folder = MemoryFolder::default();
    (folder.clone(), WalWriter::new(Arc::new(folder), 1, Vec::new()))
}

#[test]
fn a_power_cut_keeps_what_was_synced_and_a_prefix_of_the_rest() {
    let mut lengths = std::collections::BTreeSet::new();
    for seed in 0..200 {
        let (folder, mut log) = new_log();
        write(&mut log, 1);
        log.seal().unwrap();
        write(&mut log, 2);
        log.sync().unwrap();
        (3..6).for_each(|number| write(&mut log, number));
        let numbers = read(&folder.after_power_cut(seed)).unwrap();
        assert_eq!(numbers, [1, 2, 3, 4, 5][..numbers.len()]);
        lengths.insert(numbers.len());
    }
    assert_eq!(lengths, [2, 3, 4, 5].into());
}

#[test]
fn any_flipped_bit_in_a_sealed_write_is_damage() {
    let (folder, mut log) = new_log();
    for number in 1..5 {
        write(&mut log, number);
        if number % 2 == 0 {
            log.seal().unwrap();
        }
    }
    for segment in log.sealed() {
        let name = segment_name(segment.number);
        for bit in 0..segment.bytes * 8 {
            folder.flip_bit(&name, bit);
            let error = read(&folder).unwrap_err();
            assert!(
                error.kind() == ErrorKind::Corrupt && error.to_string().contains(&name),
                "{error}"
            );
            folder.flip_bit(&name, bit);
        }
    }
}

#[test]
fn a_segment_that_lost_its_end_is_damage_if_another_follows() {
    let (folder, mut log) = new_log();
    write(&mut log, 1);
    write(&mut log, 2);
    log.seal().unwrap();
    write(&mut log, 3);
    let whole = (&folder as &dyn Folder).read_all("000001.log").unwrap();
    folder.create("000001.log").unwrap().append(&whole[..200]).unwrap();
    assert!(
        read(&folder)
            .unwrap_err()
            .to_string()
            .contains("000001.log is damaged: 167 of its bytes are whole")
    );
}
