//! The file of bad records: CSV in the order of the input, which can be mended and loaded.
//!
//! It has a column for each field, and then `rejected_at`, `rejected_because`, and for text that
//! could not be cut into fields `rejected_text`. Numbers and times are in their plain spelling,
//! since the records that settled their reading are not there.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use rowhouse_design::Design;
use rowhouse_formats::write_field;
use rowhouse_table::sort::{Entry, Range, Sorted, Sorter};
use rowhouse_table::{Error, Resources, Result, TableErrorExt};

use crate::header::{REJECTED, export_name};

const MEMORY_BYTES: usize = 32 << 20;

/// Where the file goes.
#[derive(Clone)]
pub enum RejectsTo {
    /// It is made here, once the load is about to commit.
    Path(PathBuf),
    /// This is empty, and open for writing.
    File(Arc<File>),
}

/// Threads find bad records in any order, so they are sorted like everything else.
pub(crate) struct Rejects {
    to: RejectsTo,
    sorter: Mutex<Option<Sorter>>,
}

impl Rejects {
    pub(crate) fn new(to: &RejectsTo, resources: &Resources) -> Self {
        let sorter = Sorter::new(MEMORY_BYTES.min(resources.sort_bytes / 8), resources);
        Self { to: to.clone(), sorter: Mutex::new(Some(sorter)) }
    }

    pub(crate) fn add<'a>(
        &self,
        origin: u64,
        location: &'a str,
        reason: &'a str,
        unparsed: &'a str,
        fields: impl Iterator<Item = &'a str>,
    ) -> Result<()> {
        let line = csv_line(fields.chain([location, reason, unparsed]));
        let entry = Entry { row: &origin.to_be_bytes(), payload: &line, ..Entry::default() };
        self.sorter
            .lock()
            .iter_mut()
            .try_for_each(|sorter| sorter.push(&entry))
            .map_err(Error::spill)
    }

    /// Returns how many records it wrote.
    pub(crate) fn write(&self, design: &Design) -> Result<u64> {
        let failed = |cause| match &self.to {
            RejectsTo::Path(path) => Error::io(path.display(), cause),
            RejectsTo::File(_) => Error::spill(cause),
        };
        let sorted = Sorted::from_sorters(self.sorter.lock().take()).map_err(Error::spill)?;
        let mut merge = sorted.merge(&Range::whole(0)).map_err(Error::spill)?;
        let mut out = BufWriter::new(match &self.to {
            RejectsTo::Path(path) => Arc::new(File::create(path).map_err(failed)?),
            RejectsTo::File(file) => file.clone(),
        });
        let names: Vec<_> =
            design.fields().iter().map(|field| export_name(design, field)).collect();
        out.write_all(&csv_line(names.iter().map(String::as_str).chain(REJECTED)))
            .map_err(failed)?;
        let mut count = 0;
        let mut last = Vec::new();
        while let Some(entry) = merge.next().map_err(Error::spill)? {
            // A rehearsal sets aside the same records as the real pass.
            if entry.row != last {
                out.write_all(entry.payload).map_err(failed)?;
                entry.row.clone_into(&mut last);
                count += 1;
            }
        }
        out.flush().map_err(failed)?;
        Ok(count)
    }
}

fn csv_line<'a>(fields: impl Iterator<Item = &'a str>) -> Vec<u8> {
    let mut line = Vec::new();
    for (at, field) in fields.enumerate() {
        line.extend((at > 0).then_some(b','));
        write_field(&mut line, field, b",").expect("a vector takes every write");
    }
    line.push(b'\n');
    line
}
