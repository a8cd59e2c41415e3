//! Counts repeats among any number of hashes, in bounded memory.
//!
//! Hashes are dealt into temporary files by their first bits, and a file that is too large to sort
//! is dealt out again by the next ones.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use rowhouse_table::TableErrorExt;

/// The most hashes that are held at once.
const HELD: usize = 1 << 17;
const BITS_A_LEVEL: u32 = 4;

#[derive(Default)]
pub(crate) struct Repeats {
    /// How many leading bits all the hashes share.
    shared_bits: u32,
    held: Vec<u64>,
    files: Vec<BufWriter<File>>,
    count: u64,
    failure: Option<io::Error>,
}

impl Repeats {
    #[inline]
    pub(crate) fn add(&mut self, hash: u64) {
        self.held.push(hash);
        if self.held.len() >= HELD
            && let Err(error) = self.spill()
        {
            self.held.clear();
            self.failure.get_or_insert(error);
        }
    }

    fn drop_repeats(&mut self) {
        let before = self.held.len();
        self.held.sort_unstable();
        self.held.dedup();
        self.count += (before - self.held.len()) as u64;
    }

    fn spill(&mut self) -> io::Result<()> {
        self.drop_repeats();
        // One hash that keeps coming would never part from itself.
        if self.files.is_empty() && self.held.len() < HELD / 2 {
            return Ok(());
        }
        while self.files.len() < 1 << BITS_A_LEVEL {
            self.files.push(BufWriter::new(tempfile::tempfile()?));
        }
        let file = |hash: u64| (hash << self.shared_bits >> (u64::BITS - BITS_A_LEVEL)) as usize;
        self.held
            .drain(..)
            .try_for_each(|hash| self.files[file(hash)].write_all(&hash.to_le_bytes()))
    }

    /// How many hashes were equal to an earlier one.
    pub(crate) fn finish(mut self) -> rowhouse_table::Result<u64> {
        self.total().map_err(rowhouse_table::Error::spill)
    }

    fn total(&mut self) -> io::Result<u64> {
        self.failure.take().map_or(Ok(()), Err)?;
        if self.files.is_empty() {
            self.drop_repeats();
            return Ok(self.count);
        }
        self.spill()?;
        for file in self.files.drain(..) {
            let mut file = file.into_inner()?;
            let hashes = file.stream_position()? / 8;
            file.rewind()?;
            let mut part =
                Repeats { shared_bits: self.shared_bits + BITS_A_LEVEL, ..Repeats::default() };
            let mut reader = BufReader::new(file);
            let mut bytes = [0; 8];
            for _ in 0..hashes {
                reader.read_exact(&mut bytes)?;
                part.add(u64::from_le_bytes(bytes));
            }
            self.count += part.total()?;
        }
        Ok(self.count)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn repeats_are_counted_across_spills_and_levels() {
        let mut repeats = super::Repeats::default();
        // These share their first bits, so one file takes them all and is dealt out again.
        (0..400_000).chain([7, 399_999]).for_each(|n: u64| repeats.add(n << 36));
        (0..300_000).for_each(|_| repeats.add(u64::MAX));
        assert_eq!(repeats.finish().unwrap(), 2 + 299_999);
    }
}
