//! What `calamine` does not tell of a workbook's zip archive.

use std::fs::File;
use std::io::{BufReader, Read};

use zip::ZipArchive;
use zip::result::ZipResult;

use crate::limits::RECORD_BYTES;

pub(super) struct Package {
    pub packed_bytes: u64,
    /// As declared. The `zip` crate refuses a part that is longer.
    pub unpacked_bytes: u64,
    /// Those of the parts that are held in memory: the shared strings and the styles.
    pub held_bytes: u64,
    /// The writer asks for every formula to be computed, and has stored 0 for those it did not.
    pub awaits_calculation: bool,
}

impl Package {
    pub(super) fn read(file: &File) -> ZipResult<Self> {
        let mut zip = ZipArchive::new(BufReader::new(file))?;
        let (mut unpacked_bytes, mut held_bytes) = (0_u64, 0_u64);
        for index in 0..zip.len() {
            let part = zip.by_index_raw(index)?;
            unpacked_bytes = unpacked_bytes.saturating_add(part.size());
            let name = part.name_raw().to_ascii_lowercase();
            if ["sharedstrings.xml", "styles.xml"].iter().any(|it| name.ends_with(it.as_bytes())) {
                held_bytes = held_bytes.saturating_add(part.size());
            }
        }
        let mut xml = Vec::new();
        if let Ok(part) = zip.by_name("xl/workbook.xml") {
            part.take(RECORD_BYTES as u64).read_to_end(&mut xml)?;
        }
        let awaits_calculation = [r#"fullCalcOnLoad="1""#, r#"fullCalcOnLoad="true""#]
            .iter()
            .any(|flag| memchr::memmem::find(&xml, flag.as_bytes()).is_some());
        let packed_bytes = file.metadata()?.len();
        Ok(Self { packed_bytes, unpacked_bytes, held_bytes, awaits_calculation })
    }
}
