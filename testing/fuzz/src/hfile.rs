//! An HFile, read into a table.

use std::fs;
use std::path::Path;

use rowhouse_engine::Engine;
use rowhouse_hbase_proto::compression::{Compressor, read_blocks};
use rowhouse_hbase_proto::{Message, proto};
use rowhouse_hfile::{HFile, Labels, Source};
use rowhouse_model::{FamilyDescriptor, Result, Store, TableDescriptor};

use crate::{Target, sample};

pub(crate) const TARGET: Target = Target { name: "hfile", seeds, run };

fn seeds() -> Vec<Vec<u8>> {
    files(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/snapshot/archive").as_ref())
}

fn files(path: &Path) -> Vec<Vec<u8>> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => vec![bare(&fs::read(path).unwrap())],
    }
}

/// The same cells with no compression and no checksums, which would stop every change, and with the
/// short trailer of version 2.
fn bare(file: &[u8]) -> Vec<u8> {
    let (mut blocks, trailer) = file.split_at(file.len() - 4096);
    let mut trailer = proto::FileTrailer::decode_length_delimited(&trailer[8..]).unwrap();
    let mut out = Vec::new();
    while !blocks.is_empty() {
        let number =
            |at: usize| u32::from_be_bytes(blocks[at..at + 4].try_into().unwrap()) as usize;
        let packed = &blocks[33..number(29)];
        let bytes = match trailer.codec() {
            1 => Compressor::Gzip.decompress(packed, number(12)),
            3 => Compressor::Snappy.decompress(packed, number(12)),
            4 => Compressor::Lz4.decompress(packed, number(12)),
            6 => read_blocks(packed, number(12), zstd::bulk::decompress_to_buffer),
            _ => Ok(Some(packed.to_vec())),
        };
        let bytes = bytes.unwrap().unwrap();
        if blocks.starts_with(b"FILEINF2") {
            trailer.data_end = out.len() as u64;
        }
        let [length, whole] = [bytes.len(), bytes.len() + 33].map(|it| (it as u32).to_be_bytes());
        out.extend([&blocks[..8], &length, &length, &[0; 13], &whole, &bytes].concat());
        blocks = &blocks[33 + number(8)..];
    }
    trailer.codec = None;
    let end = out.len() + 208;
    out.extend(b"TRABLK\"$".iter().chain(&trailer.encode_length_delimited_to_vec()));
    out.resize(end, 0);
    out.extend([3, 0, 0, 2]);
    import(&out).expect("a seed is sound");
    out
}

fn run(input: &[u8]) {
    drop(import(input));
}

fn import(file: &[u8]) -> Result<()> {
    let source = Source::of(vec![HFile::open("file", file.to_vec())?])?;
    let families = source.families().into_iter().map(FamilyDescriptor::new);
    let table = families.fold(TableDescriptor::new("t".parse()?), TableDescriptor::with_family);
    let engine = Engine::in_memory(sample::options())?;
    let load = engine.load()?;
    load.create_table(&table, &[])?;
    let mut stream = load.stream(&table.name)?;
    source
        .parts
        .iter()
        .try_for_each(|part| part.read(&mut *stream, Labels::Drop, &|_| Ok(())).map(drop))?;
    stream.finish()?;
    load.commit()?;
    assert!(engine.verify()?.damage.is_empty());
    Ok(())
}
