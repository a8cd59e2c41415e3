use std::io;
use std::io::Read;
use std::path::Path;

use easy_ext::ext;

use super::folder;
use super::source::Source;
use crate::{Error, Options, Reader, Result};

/// A list of files, which can be read any number of times.
#[derive(Clone)]
pub struct Input {
    pub(crate) sources: Vec<Source>,
    pub(crate) options: Options,
}

impl std::fmt::Debug for Input {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Input").field("options", &self.options).finish_non_exhaustive()
    }
}

impl Input {
    /// The files at `paths`. A folder stands for the files in it, and `-` for standard input.
    pub fn open(paths: &[impl AsRef<Path>], options: Options) -> Result<Self> {
        let mut sources = Vec::new();
        let mut stdin = Some(io::stdin());
        for path in paths.iter().map(AsRef::as_ref) {
            if path == Path::new("-") {
                let twice = || Error::Option("standard input can be named only once".to_owned());
                let stdin = Box::new(stdin.take().ok_or_else(twice)?);
                sources.push(Source::pipe("standard input".to_owned(), stdin));
            } else if path.is_dir() {
                folder::list(path, &mut sources)?;
            } else {
                if path.extension().is_some_and(|extension| extension == "parquet") {
                    folder::refuse_part_of_lake_table(path)?;
                }
                sources.push(Source::file(path)?);
            }
        }
        if sources.is_empty() {
            return Err(Error::Option("no input file was named".to_owned()));
        }
        Ok(Self { sources, options })
    }

    /// One file that is in memory. `name` stands for it in messages.
    pub fn from_bytes(name: &str, bytes: impl Into<Vec<u8>>, options: Options) -> Self {
        Self { sources: vec![Source::memory(name.to_owned(), bytes.into())], options }
    }

    /// One file that comes from `reader`. What it gives is kept in a temporary file.
    pub fn from_reader(name: &str, reader: impl Read + Send + 'static, options: Options) -> Self {
        Self { sources: vec![Source::pipe(name.to_owned(), Box::new(reader))], options }
    }
}

/// For Rowhouse's own crates.
#[ext(InputExt)]
pub impl Input {
    /// How the files are read.
    fn options(&self) -> &Options {
        &self.options
    }

    /// Changes how later readers read the files.
    fn options_mut(&mut self) -> &mut Options {
        &mut self.options
    }

    /// The size of the files as stored, unless one is a pipe.
    fn size(&self) -> Option<u64> {
        self.sources.iter().map(|source| source.size).sum()
    }

    /// Starts a pass over the records.
    fn reader(&self) -> Reader<'_> {
        Reader::new(self)
    }
}
