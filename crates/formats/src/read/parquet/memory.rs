//! About how much memory it takes to read a file, from what that says of itself.

use std::fs::File;
use std::os::unix::fs::FileExt;

use parquet::errors::Result;
use parquet::file::reader::RowGroupReader;

/// The footer is parsed twice, and its numbers are packed.
const BYTES_A_FOOTER_BYTE: u64 = 16;
/// A column holds its dictionary, and a page both packed and unpacked.
const PAGES_HELD: u64 = 3;

/// 0 if there is none, which its parser will say.
pub(super) fn of_footer(file: &File) -> u64 {
    let size = file.metadata().map_or(0, |it| it.len());
    let mut length = [0; 4];
    let read = file.read_exact_at(&mut length, size.saturating_sub(8));
    read.map_or(0, |()| size.min(u32::from_le_bytes(length).into()) * BYTES_A_FOOTER_BYTE)
}

/// Only the heads of its pages are read.
pub(super) fn of_group(group: &dyn RowGroupReader) -> Result<u64> {
    (0..group.num_columns()).try_fold(0_u64, |sum, column| {
        let mut reader = group.get_column_page_reader(column)?;
        let mut pages = 0_u64;
        while reader.peek_next_page()?.is_some() {
            reader.skip_next_page()?;
            pages += 1;
        }
        let bytes = group.metadata().column(column).uncompressed_size().unsigned_abs();
        Ok(sum.saturating_add((bytes / pages.max(1)).saturating_mul(PAGES_HELD)))
    })
}
