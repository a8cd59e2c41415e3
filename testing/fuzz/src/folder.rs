//! The manifest and the log, with their checksums made right.
//!
//! An input is `m` and the body of the manifest, or `l` and the payloads of a segment's frames with
//! [`BETWEEN`] between them, or `s` and a whole segment as it is.

use std::sync::LazyLock;

use rowhouse_model::{Admin, Backend, Batch, Mutation, Store, Terms};
use twox_hash::XxHash3_64;

use crate::storage::Files;
use crate::{Target, sample, storage};

pub(crate) const TARGET: Target = Target { name: "folder", seeds, run };

const BETWEEN: u8 = 0xfe;
const HEAD_BYTES: usize = 28;

static BASE: LazyLock<Files> = LazyLock::new(|| {
    storage::written(|engine| {
        sample::fill(engine);
        engine.flush(&sample::table(), None).unwrap();
        let put = Mutation::new("r1").put("f", "q", "logged").delete_family("g").with_ttl_ms(9);
        let batch = Batch::default().mutate(&sample::table(), put);
        let terms = Terms { nonce: Some(7), ..Terms::default() };
        engine.wait(engine.submit(&batch, &terms).unwrap().1).unwrap();
        engine.mutate(&sample::table(), Mutation::new("r4").increment("f", "n", 1)).unwrap();
    })
});

fn last_segment() -> (&'static String, &'static Vec<u8>) {
    BASE.iter().rfind(|(name, _)| name.ends_with(".log")).unwrap()
}

fn seeds() -> Vec<Vec<u8>> {
    let mut rest = &last_segment().1[..];
    let mut payloads = Vec::new();
    while let Some(head) = rest.split_off(..HEAD_BYTES) {
        let length = u64::from_le_bytes(*head.first_chunk().unwrap());
        payloads.push(rest.split_off(..length as usize).unwrap());
    }
    let seeds = [
        [b"m", storage::manifest_body(&BASE)].concat(),
        [b"l", &payloads.join(&BETWEEN)[..]].concat(),
        [b"s", &last_segment().1[..]].concat(),
    ];
    assert!(seeds[..2].iter().all(|seed| storage::is_sound(&files(seed))), "a format has changed");
    seeds.into()
}

fn run(input: &[u8]) {
    storage::exercise(&files(input));
}

fn files(input: &[u8]) -> Files {
    let mut files = BASE.clone();
    let name = last_segment().0;
    match input {
        [b'm', body @ ..] => storage::set_manifest(&mut files, body),
        [b'l', payloads @ ..] => drop(files.insert(name.clone(), segment(name, payloads))),
        _ => drop(files.insert(name.clone(), input.get(1..).unwrap_or_default().into())),
    }
    files
}

fn segment(name: &str, payloads: &[u8]) -> Vec<u8> {
    let number = name.trim_end_matches(".log").parse::<u64>().unwrap();
    let mut out = Vec::new();
    for payload in payloads.split(|&byte| byte == BETWEEN) {
        let offset = out.len() as u64;
        let fields = [payload.len() as u64, offset, XxHash3_64::oneshot(payload)]
            .map(u64::to_le_bytes)
            .concat();
        let check = XxHash3_64::oneshot_with_seed(number.rotate_left(40) ^ offset, &fields) as u32;
        out.extend([&fields[..], &check.to_le_bytes(), payload].concat());
    }
    out
}
