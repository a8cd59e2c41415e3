//! Data files and their blocks, with the checksums made right.
//!
//! An input's first byte picks a file. If that has one block, the rest of the input is that block,
//! of any length. Otherwise it is laid over the whole file, whose frames stay where they are.

use std::ops::Range;
use std::sync::LazyLock;

use rowhouse_model::{Admin, FamilyDescriptor, Mutation, Store, TableDescriptor};
use twox_hash::XxHash3_64;

use crate::notation::varint;
use crate::storage::Files;
use crate::{Target, sample, storage};

pub(crate) const TARGET: Target = Target { name: "block", seeds, run };

const FOOTER_BYTES: usize = 40;
const TRAILER_BYTES: usize = 13;

struct Base {
    files: Files,
    name: String,
    /// The blocks, the filter and the index.
    frames: Vec<Range<usize>>,
}

static BASES: LazyLock<Vec<Base>> = LazyLock::new(|| {
    let whole = [1, 3].map(|versions| Base::new(versions, 1 << 16, "NONE"));
    let cut = [
        (3, 1024, "NONE"),
        (1, 2048, "LZ4"),
        (1, 2048, "SNAPPY"),
        (1, 2048, "GZ"),
        (1, 2048, "ZSTD"),
    ];
    let cut = cut.map(|(versions, block_bytes, codec)| Base::new(versions, block_bytes, codec));
    whole.into_iter().chain(cut).collect()
});

fn seeds() -> Vec<Vec<u8>> {
    let seed = |(base, number): (&Base, u8)| {
        let file = &base.files[&base.name];
        let bytes =
            if base.has_one_block() { payload(&file[base.frames[0].clone()]) } else { file };
        assert!(base.with(bytes) == base.files, "a format has changed");
        [&[number], bytes].concat()
    };
    BASES.iter().zip(0..).map(seed).collect()
}

fn run(input: &[u8]) {
    if let Some((&number, bytes)) = input.split_first() {
        storage::exercise(&BASES[usize::from(number) % BASES.len()].with(bytes));
    }
}

impl Base {
    /// With one version its blocks are grids, which have values in every form.
    fn new(versions: i64, block_bytes: u32, codec: &str) -> Self {
        let files = storage::written(|engine| {
            let family = FamilyDescriptor::new("f").with("VERSIONS", versions);
            let family = family.with("BLOCKSIZE", block_bytes).with("COMPRESSION", codec);
            let descriptor = TableDescriptor::new(sample::table()).with_family(family);
            engine.create_table(&descriptor, &[]).unwrap();
            for row in 0..18i64 {
                let text = "ab".repeat(row as usize % 5);
                let number = (row * 300).to_be_bytes();
                let mut put = Mutation::new(format!("r{row}")).put("f", "n", number.to_vec()).at(2);
                put = put.put("f", "v", format!("{row}{text}")).at(2);
                put = put.put("f", "w", ["the one word", "or the other"][row as usize % 2]).at(2);
                for time in (0..versions).filter(|_| row % 4 == 1) {
                    put = put.put("f", "q", "the same").at(row + time);
                }
                if versions > 1 && row % 6 == 4 {
                    put = put.delete_column("f", "v").at(1).delete_family("f").at(0);
                }
                engine.mutate(&sample::table(), put).unwrap();
            }
            engine.flush(&sample::table(), None).unwrap();
        });
        let (name, file) = files.iter().find(|(name, _)| name.ends_with(".data")).unwrap();
        let mut frames = Vec::new();
        let mut start = 0;
        for end in TRAILER_BYTES..=file.len() {
            if end >= start + TRAILER_BYTES && file[end - 8..end] == checksum(file, start..end) {
                frames.push(std::mem::replace(&mut start, end)..end);
            }
        }
        Self { name: name.clone(), frames, files }
    }

    fn has_one_block(&self) -> bool {
        self.frames.len() == 3
    }

    fn with(&self, bytes: &[u8]) -> Files {
        let old = &self.files[&self.name];
        let (mut new, frames) = match self.has_one_block() {
            true => self.around(bytes),
            false => {
                let laid_over = bytes.iter().chain(old.iter().skip(bytes.len())).take(old.len());
                (laid_over.copied().collect(), self.frames.clone())
            }
        };
        for frame in frames {
            let checksum = checksum(&new, frame.clone());
            new[frame.end - 8..frame.end].copy_from_slice(&checksum);
        }
        let footer = new.last_chunk_mut::<FOOTER_BYTES>().unwrap();
        let checksum = XxHash3_64::oneshot(&footer[..24]).to_le_bytes();
        footer[24..32].copy_from_slice(&checksum);

        let listed = |file: &[u8]| {
            [length_of(file), XxHash3_64::oneshot(file).to_le_bytes().into()].concat()
        };
        let mut body = storage::manifest_body(&self.files).to_vec();
        let was = listed(old);
        let at = body.windows(was.len()).position(|bytes| bytes == was).unwrap();
        body.splice(at..at + was.len(), listed(&new));
        let mut files = self.files.clone();
        storage::set_manifest(&mut files, &body);
        files.insert(self.name.clone(), new);
        files
    }

    /// The file with another block, and its frames. The checksums are left to the caller.
    fn around(&self, block: &[u8]) -> (Vec<u8>, Vec<Range<usize>>) {
        let old = &self.files[&self.name];
        let [old_block, filter, index] = [0, 1, 2].map(|at| &old[self.frames[at].clone()]);
        let block = plain_frame(block);
        let index = [&length_of(&block), &payload(index)[length_of(old_block).len()..]].concat();
        let (mut new, mut frames) = (Vec::new(), Vec::new());
        for frame in [&block, filter, &plain_frame(&index)] {
            frames.push(new.len()..new.len() + frame.len());
            new.extend(frame);
        }
        new.extend(frames[1..].iter().flat_map(|frame| (frame.start as u64).to_le_bytes()));
        new.extend(&old[old.len() - FOOTER_BYTES + 16..]);
        (new, frames)
    }
}

fn payload(frame: &[u8]) -> &[u8] {
    &frame[..frame.len() - TRAILER_BYTES]
}

fn plain_frame(payload: &[u8]) -> Vec<u8> {
    [payload, &(payload.len() as u32).to_le_bytes(), &[0; 9]].concat()
}

fn checksum(file: &[u8], frame: Range<usize>) -> [u8; 8] {
    XxHash3_64::oneshot_with_seed(frame.start as u64, &file[frame.start..frame.end - 8])
        .to_le_bytes()
}

fn length_of(bytes: &[u8]) -> Vec<u8> {
    varint(bytes.len() as u64)
}
