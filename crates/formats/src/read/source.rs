//! Where a file's bytes come from. Every source can be read from the start any number of times,
//! so what a pipe gives is kept in a temporary file.

use std::fs::File;
use std::io;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use crate::error::ErrorExt;
use crate::{Error, Options, Result};

pub(crate) type Stream = Box<dyn Read + Send>;

#[derive(Clone)]
pub(crate) struct Source {
    pub name: String,
    /// Columns that the folders above the file give, as in `day=2018-06-12/`.
    pub partition: Vec<(String, String)>,
    pub size: Option<u64>,
    origin: Origin,
}

#[derive(Clone)]
enum Origin {
    File(PathBuf),
    Memory(Arc<[u8]>),
    Pipe(Arc<Mutex<Spool>>),
    /// Another process has it.
    Lent(Arc<dyn Fn() -> Stream + Send + Sync>),
}

impl Source {
    pub(crate) fn file(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let metadata = path.metadata().map_err(|cause| Error::io(&name, cause))?;
        if metadata.is_file() {
            return Ok(Self::new(name, Some(metadata.len()), Origin::File(path.to_owned())));
        }
        let pipe = File::open(path).map_err(|cause| Error::io(&name, cause))?;
        Ok(Self::pipe(name, Box::new(pipe)))
    }

    pub(crate) fn pipe(name: String, pipe: Stream) -> Self {
        let spool = Spool { pipe: Some(pipe), kept: None, kept_bytes: 0 };
        Self::new(name, None, Origin::Pipe(Arc::new(Mutex::new(spool))))
    }

    pub(crate) fn memory(name: String, bytes: Vec<u8>) -> Self {
        Self::new(name, Some(bytes.len() as u64), Origin::Memory(bytes.into()))
    }

    pub(crate) fn lent(
        name: String,
        size: Option<u64>,
        open: impl Fn() -> Stream + Send + Sync + 'static,
    ) -> Self {
        Self::new(name, size, Origin::Lent(Arc::new(open)))
    }

    fn new(name: String, size: Option<u64>, origin: Origin) -> Self {
        Self { name, partition: Vec::new(), size, origin }
    }

    #[cfg(any(feature = "parquet", feature = "xlsx"))]
    pub(crate) fn path(&self) -> Option<&Path> {
        match &self.origin {
            Origin::File(path) => Some(path),
            _ => None,
        }
    }

    /// The bytes from the start. Each one read is added to `progress`.
    pub(crate) fn stream(&self, options: &Options, progress: Arc<AtomicU64>) -> io::Result<Stream> {
        let inner: Stream = match &self.origin {
            Origin::File(path) => Box::new(File::open(path)?),
            Origin::Lent(open) => open(),
            Origin::Memory(bytes) => Box::new(io::Cursor::new(bytes.clone())),
            Origin::Pipe(spool) => {
                let kept = &mut spool.lock().kept;
                if kept.is_none() {
                    *kept = Some(options.temporary_file()?);
                }
                Box::new(SpoolReader { spool: spool.clone(), offset: 0 })
            }
        };
        Ok(Box::new(Counted { inner, progress }))
    }
}

struct Counted {
    inner: Stream,
    progress: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.inner.read(buffer)?;
        self.progress.fetch_add(read as u64, Ordering::Relaxed);
        Ok(read)
    }
}

struct Spool {
    /// `None` once it has ended: a terminal would wait for more.
    pipe: Option<Stream>,
    /// Made for the first reader.
    kept: Option<File>,
    kept_bytes: u64,
}

struct SpoolReader {
    spool: Arc<Mutex<Spool>>,
    offset: u64,
}

impl Read for SpoolReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let spool = &mut *self.spool.lock();
        let kept = spool.kept.as_mut().expect("it is made with the first reader");
        kept.seek(SeekFrom::Start(self.offset))?;
        let read = match &mut spool.pipe {
            Some(pipe) if self.offset == spool.kept_bytes && !buffer.is_empty() => {
                let read = pipe.read(buffer)?;
                kept.write_all(&buffer[..read])?;
                spool.kept_bytes += read as u64;
                if read == 0 {
                    spool.pipe = None;
                }
                read
            }
            _ => kept.read(buffer)?,
        };
        self.offset += read as u64;
        Ok(read)
    }
}

/// The first `limit` bytes of `stream`, and the stream as if they had not been read.
pub(crate) fn peek(mut stream: Stream, limit: usize) -> io::Result<(Vec<u8>, Stream)> {
    let mut head = Vec::new();
    stream.by_ref().take(limit as u64).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(io::Cursor::new(head).chain(stream))))
}
