//! Makes a damaged database whole again, at the price of what was damaged.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use easy_ext::ext;
use rowhouse_model::{Bytes, ErrorExt, ErrorKind, Escaped, Result};

use super::verify::owners;
use crate::db::{Database, recovery};
use crate::env::{DiskFolder, Folder};
use crate::faults::Faults;
use crate::manifest::Tree;
use crate::sstable::{Run, SsTable};
use crate::{Engine, Options, OptionsExt, manifest};

impl Engine {
    /// Keeps every block and every group of writes whose checksum holds, and gives up the rest.
    /// Returns a sentence on each fault. Each damaged file stays beside the others, with `.damaged`
    /// after its name.
    ///
    /// What was lost may have hidden older versions, or deleted cells, which then show again.
    pub fn salvage(path: impl AsRef<Path>) -> Result<Vec<String>> {
        Self::salvage_in(Arc::new(DiskFolder::at(path.as_ref())))
    }
}

/// For Rowhouse's own crates.
#[ext(SalvageExt)]
pub impl Engine {
    /// Like [`salvage`](Self::salvage), in any [`Folder`].
    fn salvage_in(folder: Arc<dyn Folder>) -> Result<Vec<String>> {
        let mut faults = Faults::tolerated();
        let options = Options::default().without_threads();
        let database = recovery::open(folder.clone(), options, &mut faults)?;
        let mut report = Vec::new();
        for (name, error) in faults.found {
            folder.set_aside(&name)?;
            let outcome = match &*name {
                manifest::NAME => "Nothing was lost",
                _ => "The writes at that place are lost",
            };
            report.push(format!("{}. {outcome}", error.fault()));
        }
        database.flush_all()?;
        database.rescue_files(&mut report)?;
        Ok(report)
    }
}

impl Database {
    fn rescue_files(&self, report: &mut Vec<String>) -> Result<()> {
        let catalog = self.catalog();
        let mut replacements = HashMap::new();
        let mut seen = HashSet::new();
        for tree in catalog.all_tables().flat_map(|table| &table.trees) {
            for file in tree.files().filter(|file| seen.insert(file.meta.id)) {
                let error = match file.check() {
                    Ok(()) => continue,
                    Err(error) if error.kind() == ErrorKind::Corrupt => error,
                    Err(error) => return Err(error),
                };
                let (files, outcome) = self.rescue(file, tree)?;
                let error = error.at(owners(&catalog, file.meta.id));
                report.push(format!("{}. {outcome}", error.fault()));
                replacements.insert(file.meta.id, files);
            }
        }
        let replaced = |file: &Arc<SsTable>| {
            replacements.get(&file.meta.id).cloned().unwrap_or_else(|| vec![file.clone()])
        };
        self.edit(|catalog| {
            let snapshots = catalog.snapshots.values_mut().map(|snapshot| &mut snapshot.table);
            for table in catalog.tables.values_mut().chain(snapshots) {
                for tree in &mut Arc::make_mut(table).trees {
                    let runs = tree.runs.iter().map(|run| run.files().iter().flat_map(replaced));
                    tree.runs = runs.filter_map(Run::new).collect();
                }
            }
            Ok(())
        })
    }

    /// Returns files with what is left of one, and a sentence on what is not.
    fn rescue(&self, file: &SsTable, tree: &Tree) -> Result<(Vec<Arc<SsTable>>, String)> {
        let bytes = self.files.folder.set_aside(&file.meta.id.to_string())?;
        let mut writer = self.run_writer(&tree.settings);
        let gaps = file.rescue(&bytes, &mut writer)?;
        let describe =
            |(from, to): &(Bytes, Bytes)| format!("from {:?} to {:?}", Escaped(from), Escaped(to));
        let gaps: Vec<_> = gaps.iter().map(describe).collect();
        let outcome = match &gaps[..] {
            [] => "Nothing was lost".to_owned(),
            gaps => format!("What it had of the rows {} is lost", gaps.join(" and ")),
        };
        Ok((writer.finish()?.into_iter().map(Arc::new).collect(), outcome))
    }
}
