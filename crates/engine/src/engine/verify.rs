//! Reads every byte of a database from its disk, past all caches, and checks it.

use rowhouse_model::{ErrorExt, ErrorKind, Escaped, Result};

use crate::faults::Faults;
use crate::manifest::Catalog;
use crate::sstable::{FileId, Files};
use crate::{Engine, manifest, wal};

/// What [`Engine::verify`] found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Verified {
    /// How many data files were read.
    pub files: u64,
    /// Their size.
    pub bytes: u64,
    /// A sentence on each fault, which names its file.
    pub damage: Vec<String>,
}

impl Engine {
    /// Checks the manifest, the log and every data file against their checksums, while reads and
    /// writes go on. To check a folder that does not open, see [`Options::despite_damage`].
    ///
    /// [`Options::despite_damage`]: crate::Options::despite_damage
    pub fn verify(&self) -> Result<Verified> {
        let folder = &self.database.files.folder;
        let mut faults = Faults::tolerated();
        // Only a flush removes segments of the log.
        let flushing = self.database.flushing.lock();
        if let Err(error) = manifest::read(&Files::new(folder.clone(), 0).into(), &mut faults) {
            faults.note_harmless(manifest::NAME, error);
        }
        let catalog = self.database.catalog();
        // A log that takes no more writes has still reached what the manifest says.
        let written = self.database.pipeline.with_log(|log| Ok(log.end()));
        let end = written.unwrap_or_default().max(catalog.log_end);
        wal::replay(&**folder, catalog.first_segment, end, &mut faults, |_, _| Ok(0))?;
        drop(flushing);

        let damage = faults.found.iter().map(|(_, error)| error.fault().to_owned()).collect();
        let mut verified = Verified { damage, ..Verified::default() };
        for file in catalog.distinct_files() {
            verified.files += 1;
            verified.bytes += file.meta.bytes;
            match file.check() {
                Err(error) if error.kind() == ErrorKind::Corrupt => {
                    let error = error.at(owners(&catalog, file.meta.id));
                    verified.damage.push(error.fault().to_owned());
                }
                other => other?,
            }
        }
        Ok(verified)
    }
}

/// The tables and snapshots that have a file.
pub(super) fn owners(catalog: &Catalog, id: FileId) -> String {
    let tables = catalog.tables.iter().map(|(name, table)| (format!("table {name}"), table));
    let snapshots =
        catalog.snapshots.iter().map(|(name, it)| (format!("snapshot {name}"), &it.table));
    let owners = tables.chain(snapshots).filter_map(|(owner, table)| {
        let tree = table.trees.iter().find(|tree| tree.files().any(|file| file.meta.id == id))?;
        Some(format!("family {} of {owner}", Escaped(&tree.family)))
    });
    owners.collect::<Vec<_>>().join(", ")
}
