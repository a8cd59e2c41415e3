//! The files that sorts, groups and joins spill to. They have no names, so not even a crash leaves one behind.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use datafusion::common::Result;
use datafusion::execution::{SpillFile, SpillWriter, TempFileFactory};
use futures::Stream;

const READ_BYTES: u64 = 128 << 10;

pub(super) struct Folder(pub PathBuf);

impl TempFileFactory for Folder {
    fn create_temp_file(&self, _: &str) -> Result<Arc<dyn SpillFile>> {
        Ok(Arc::new(Spill(Arc::new(Mutex::new(tempfile::tempfile_in(&self.0)?)))))
    }
}

#[derive(Clone)]
struct Spill(Arc<Mutex<File>>);

impl Spill {
    fn at<T>(
        &self,
        place: SeekFrom,
        work: impl FnOnce(&mut File) -> std::io::Result<T>,
    ) -> std::io::Result<T> {
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(place).and_then(|_| work(&mut file))
    }
}

impl SpillFile for Spill {
    fn size(&self) -> Option<u64> {
        self.at(SeekFrom::End(0), Seek::stream_position).ok()
    }

    fn read_stream(&self) -> Result<Pin<Box<dyn Stream<Item = Result<Bytes>> + Send>>> {
        let (spill, mut place) = (self.clone(), 0);
        let next = move || {
            let mut bytes = Vec::with_capacity(READ_BYTES as usize);
            let read = spill
                .at(SeekFrom::Start(place), |file| file.take(READ_BYTES).read_to_end(&mut bytes));
            place += bytes.len() as u64;
            read.map(|length| (length > 0).then(|| bytes.into())).map_err(Into::into).transpose()
        };
        Ok(Box::pin(futures::stream::iter(std::iter::from_fn(next))))
    }

    fn open_writer(&self) -> Result<Box<dyn SpillWriter>> {
        Ok(Box::new(self.clone()))
    }
}

impl Write for Spill {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.at(SeekFrom::End(0), |file| file.write(bytes))
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl SpillWriter for Spill {
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}
