//! One HFile.
//!
//! ```text
//! file    = data blocks among others, the blocks that HBase loads on opening, trailer
//! trailer = "TRABLK\"$", a delimited message, zeros, u8 minor version, u24 major version
//! ```
//! A trailer has 212 bytes in version 2, and 4,096 in version 3. It has no checksum, so what it says
//! is compared with the blocks.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use rowhouse_hbase_proto::{Message, proto};
use rowhouse_model::{Cell, Error, Result};

use crate::block::{Block, Codec};
use crate::encoding::{Cells, Extras, Key};
use crate::{Fault, Parsed, unreadable};

/// Where the bytes of a file are.
pub trait Blob: Send + Sync {
    /// How many there are.
    fn length(&self) -> io::Result<u64>;

    /// Fills `buffer`.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
}

impl Blob for File {
    fn length(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.read_exact_at(buffer, offset)
    }
}

/// It is opened for each read, so any number can be merged.
impl Blob for PathBuf {
    fn length(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        File::open(self)?.read_exact_at(buffer, offset)
    }
}

impl Blob for Vec<u8> {
    fn length(&self) -> io::Result<u64> {
        Ok(self.len() as u64)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        io::Read::read_exact(&mut self.get(offset as usize..).unwrap_or_default(), buffer)
    }
}

/// An HFile whose trailer and file info have been read.
#[derive(Clone)]
pub struct HFile {
    pub(crate) name: Arc<str>,
    blob: Arc<dyn Blob>,
    pub(crate) length: u64,
    codec: Codec,
    /// Where the blocks that may hold cells end.
    data_end: u64,
    cells: u64,
    extras: Extras,
    last: Option<Key>,
    /// Of two files with the same cell, the one that is higher in this has the later write.
    pub(crate) age: (i64, Option<i64>),
}

impl HFile {
    /// `name` is its path, which errors show.
    pub fn open(name: &str, blob: impl Blob + 'static) -> Result<Self> {
        let length = blob.length().map_err(|error| unreadable(name.as_ref(), &error))?;
        let mut tail = vec![0; length.min(4096) as usize];
        let tail_start = length - tail.len() as u64;
        blob.read_at(&mut tail, tail_start).map_err(|error| unreadable(name.as_ref(), &error))?;
        let (trailer_bytes, minor) = match tail.last_chunk() {
            Some(&[minor, 0, 0, 2]) => (212, minor),
            Some(&[_, 0, 0, 3]) => (4096, u8::MAX),
            _ => (usize::MAX, 0),
        };
        let trailer = tail.len().checked_sub(trailer_bytes).map(|start| &tail[start..]);
        let Some(trailer) = trailer.and_then(|it| it.strip_prefix(b"TRABLK\"$")) else {
            return Err(Error::invalid(format!(
                "{name} does not end as an HFile of version 2 or 3 does, after {length} bytes: \
                 if it is one, copy all of it again. Unpack an archive, and move other files away"
            )));
        };
        let trailer_start = length - trailer_bytes as u64;
        let (trailer, codec) =
            read_trailer(trailer, minor).map_err(|it| it.at(name, trailer_start))?;
        let mut file = Self {
            name: name.into(),
            blob: Arc::new(blob),
            length,
            codec,
            data_end: trailer.data_end.min(trailer_start),
            cells: trailer.cells,
            extras: Extras::default(),
            last: None,
            age: (0, None),
        };
        let mut has_info = false;
        let mut at = file.data_end;
        while at < trailer_start {
            let block =
                Block::read(&*file.blob, at, trailer_start).map_err(|it| it.at(name, at))?;
            if &block.kind == b"FILEINF2" {
                block
                    .bytes(codec)
                    .and_then(|info| file.read_info(&info))
                    .map_err(|it| it.at(name, at))?;
                has_info = true;
            }
            at = block.end;
        }
        if !has_info || file.last.is_none() != (file.cells == 0) {
            return Err(Fault::damage("the trailer does not agree with the file info")
                .at(name, trailer_start));
        }
        Ok(file)
    }

    fn read_info(&mut self, block: &[u8]) -> Parsed<()> {
        let message = block
            .strip_prefix(b"PBUF")
            .ok_or_else(|| Fault::damage("the file info has no magic"))?;
        let entries = proto::FileInfo::decode_length_delimited(message)?.entries;
        let get = |name: &str| entries.iter().find(|it| it.name == name).map(|it| &it.value[..]);
        let long = |name| get(name).map(|mut bytes| bytes.try_get_i64()).transpose();
        self.extras = Extras {
            tags: get("hfile.MAX_TAGS_LEN").is_some(),
            tags_are_compressed: get("hfile.TAGS_COMPRESSED").is_some_and(|flag| flag != [0]),
            sequence: get("KEY_VALUE_VERSION") == Some(&[0, 0, 0, 1]),
        };
        self.last = get("hfile.LASTKEY").map(Key::of).transpose()?;
        // A bulk load gives a file its sequence number in its name.
        let base = self.name.rsplit('/').next().unwrap_or_default();
        let loaded_as =
            base.rsplit_once("_SeqId_").and_then(|(_, it)| it.split('_').next()?.parse().ok());
        let loaded_at = long("BULKLOAD_TIMESTAMP")?.or(loaded_as.map(|_| 0));
        self.age = (loaded_as.or(long("MAX_SEQ_ID_KEY")?).unwrap_or(0), loaded_at);
        Ok(())
    }

    /// The family of its cells, if it has any.
    pub fn family(&self) -> Option<&[u8]> {
        self.last.as_ref().map(|key| key.with(&[]).family)
    }

    /// Its first row and its last.
    pub(crate) fn rows(&self) -> Result<Option<[Bytes; 2]>> {
        let mut cursor = self.cursor();
        let last = cursor.advance()?.then_some(()).and(self.last.as_ref());
        Ok(last.map(|last| [cursor.cell().row, last.with(&[]).row].map(Bytes::copy_from_slice)))
    }

    /// It stands before the first cell.
    pub(crate) fn cursor(&self) -> Cursor<'_> {
        Cursor { file: self, cells: Cells::default(), block: 0..0, count: 0 }
    }
}

fn read_trailer(bytes: &[u8], minor: u8) -> Parsed<(proto::FileTrailer, Codec)> {
    if minor < 2 {
        return Err(Fault::unsupported(
            "HBase before 0.96 wrote this file: run major_compact in a later one",
        ));
    }
    let trailer = proto::FileTrailer::decode_length_delimited(bytes)?;
    if trailer.encryption_key.is_some() {
        return Err(Fault::unsupported(
            "the file is encrypted: in HBase, copy the table to one without ENCRYPTION, and export that",
        ));
    }
    let codec = trailer.codec.map_or(Ok(Codec::None), Codec::of)?;
    Ok((trailer, codec))
}

/// Goes through the cells of a file.
pub(crate) struct Cursor<'a> {
    pub file: &'a HFile,
    pub cells: Cells,
    /// Where in the file the current block is.
    pub block: std::ops::Range<u64>,
    count: u64,
}

impl Cursor<'_> {
    /// Moves to the next cell, if there is one.
    #[inline]
    pub(crate) fn advance(&mut self) -> Result<bool> {
        self.step().map_err(|fault| self.blame(fault))
    }

    pub(crate) fn blame(&self, fault: Fault) -> Error {
        fault.at(&self.file.name, self.block.start)
    }

    #[inline]
    fn step(&mut self) -> Parsed<bool> {
        let file = self.file;
        while !self.cells.advance(file.extras)? {
            self.block.start = self.block.end;
            if self.block.start == file.data_end {
                let why =
                    || format!("it has {} cells, and its trailer says {}", self.count, file.cells);
                return if self.count == file.cells {
                    Ok(false)
                } else {
                    Err(Fault::damage(why()))
                };
            }
            let block = Block::read(&*file.blob, self.block.start, file.data_end)?;
            self.block.end = block.end;
            if let [b'D', b'A', b'T', b'A', b'B', b'L', b'K', last] = block.kind {
                self.cells.start(block.bytes(file.codec)?, last == b'E')?;
            }
        }
        self.count += 1;
        Ok(true)
    }

    #[inline]
    pub(crate) fn cell(&self) -> Cell<'_> {
        self.cells.cell()
    }

    /// The sequence number of the cell's write, as far as HBase still knows it.
    #[inline]
    pub(crate) fn sequence(&self) -> i64 {
        let (of_file, loaded_at) = self.file.age;
        if loaded_at.is_some() { of_file } else { self.cells.sequence }
    }
}
