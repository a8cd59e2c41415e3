//! An input that one process has opened, and another reads.

use std::io;
use std::io::Read;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::source::Source;
use crate::{Input, Options};

/// All of an [`Input`] but its bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listing {
    files: Vec<Listed>,
    options: Options,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Listed {
    name: String,
    partition: Vec<(String, String)>,
    size: Option<u64>,
}

impl Listing {
    /// What the other process needs to know.
    pub fn of(input: &Input) -> Self {
        let listed = |source: &Source| Listed {
            name: source.name.clone(),
            partition: source.partition.clone(),
            size: source.size,
        };
        Self { files: input.sources.iter().map(listed).collect(), options: input.options.clone() }
    }

    /// The bytes of the file at this place in a listing of `input`.
    pub fn open(input: &Input, file: usize) -> io::Result<Box<dyn Read + Send>> {
        let source = input.sources.get(file).ok_or(io::ErrorKind::NotFound)?;
        source.stream(&input.options, Arc::default())
    }

    /// The input, whose files `open` reads from their start.
    pub fn into_input(
        self,
        open: impl Fn(usize) -> Box<dyn Read + Send> + Clone + Send + Sync + 'static,
    ) -> Input {
        let source = |(place, Listed { name, partition, size })| {
            let open = open.clone();
            let mut source = Source::lent(name, size, move || open(place));
            source.partition = partition;
            source
        };
        let options = Options { spill_folder: None, ..self.options };
        Input { sources: self.files.into_iter().enumerate().map(source).collect(), options }
    }
}
