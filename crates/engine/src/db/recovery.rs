//! Opens a folder: reads the manifest, replays the log, and clears away what a crash left.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rowhouse_model::{Error, Result};

use super::Database;
use crate::codec::Decoder;
use crate::entry::Seq;
use crate::env::{Folder, random_seed};
use crate::faults::Faults;
use crate::manifest::Catalog;
use crate::memtable::chunk;
use crate::options::Options;
use crate::sstable::{FileId, Files};
use crate::wal::{Segment, WalWriter, Writer};
use crate::{manifest, wal};

pub(crate) fn open(
    folder: Arc<dyn Folder>,
    options: Options,
    faults: &mut Faults,
) -> Result<Database> {
    let lock = folder.locked(options.read_only)?;
    let names = folder.names()?;
    let has = |wanted: &str| names.iter().any(|name| name == wanted);
    let files = Arc::new(Files::new(folder.clone(), options.sizes.cache_bytes));
    let data_files: HashSet<_> = names.iter().filter_map(|name| FileId::from_name(name)).collect();
    data_files.iter().for_each(|&id| files.reserve(id));

    if has(BACKUP_MARKER) && !(options.read_only && has(manifest::NAME)) {
        let what = match has(manifest::NAME) {
            true => "is a backup, which is not changed: restore it to another folder",
            false => "is left from a backup or a restore that did not finish: run that again",
        };
        return Err(Error::invalid(format!("{} {what}", folder.path(""))));
    }
    let catalog = if has(manifest::NAME) {
        manifest::read(&files, faults)?
    } else if data_files.is_empty() && !names.iter().any(|name| wal::segment_number(name).is_some())
    {
        create(&*folder, &options)?
    } else {
        return Err(folder.damaged(manifest::NAME, "it is missing"));
    };
    // Whoever tolerates faults goes on to check every data file, and finds this one there.
    if let Some(file) = catalog.files().find(|file| !data_files.contains(&file.meta.id))
        && !faults.are_tolerated
    {
        return Err(folder.damaged(&file.meta.id.to_string(), "it is missing"));
    }
    let (sealed, writer) = replay(&*folder, &catalog, &options, faults)?;
    if !options.read_only {
        make_durable(&*folder, sealed.last())?;
        remove_leftovers(&*folder, &catalog, &names)?;
    }
    let log = WalWriter::new(folder, catalog.first_segment, sealed);
    Ok(Database::new(options, files, catalog, log, writer, lock))
}

fn create(folder: &(dyn Folder + 'static), options: &Options) -> Result<Catalog> {
    let catalog = Catalog::new(u128::from(random_seed()) << 64 | u128::from(random_seed()));
    if !options.read_only {
        manifest::prepare(folder, &catalog)?;
        manifest::switch(folder)?;
    }
    Ok(catalog)
}

/// Refills the memtables, and returns the segments and the state in which the writer goes on.
fn replay(
    folder: &(dyn Folder + 'static),
    catalog: &Catalog,
    options: &Options,
    faults: &mut Faults,
) -> Result<(Vec<Segment>, Writer)> {
    let trees: HashMap<_, _> = catalog.trees().map(|(_, tree)| (tree.id, tree)).collect();
    let now = options.clock.now();
    let mut writer = Writer::default();
    writer.receipts.extend(catalog.receipts.iter());
    let segments =
        wal::replay(folder, catalog.first_segment, catalog.log_end, faults, |id, encoded| {
            if id == wal::RECEIPT {
                writer.keep_receipt(Decoder::new(encoded).u128()?);
                return Ok(0);
            }
            let (row, entries) = chunk::decode(encoded)?;
            let seq = entries[0].stamp.seq;
            if let Some(tree) = trees.get(&id).filter(|tree| seq > tree.flushed_seq) {
                tree.active.insert(row, &entries, encoded, now);
            }
            Ok(seq)
        })?;
    writer.last_seq =
        segments.iter().map(|segment| segment.last_seq).fold(catalog.last_seq, Seq::max);
    Ok((segments, writer))
}

/// A killed process may have left its last writes and renames with the operating system. They have
/// just been read, so they must be durable before anything is built on them.
fn make_durable(folder: &(dyn Folder + 'static), last_segment: Option<&Segment>) -> Result<()> {
    if let Some(name) = last_segment.map(|segment| wal::segment_name(segment.number)) {
        let synced = folder.open(&name).and_then(|file| file.sync());
        synced.map_err(|error| folder.failed("sync", &name, &error))?;
    }
    folder.sync_names()
}

pub(crate) fn remove_leftovers(
    folder: &(dyn Folder + 'static),
    catalog: &Catalog,
    names: &[String],
) -> Result<()> {
    let listed: HashSet<_> = catalog.files().map(|file| file.meta.id).collect();
    let is_leftover = |name: &&String| {
        FileId::from_name(name).is_some_and(|id| !listed.contains(&id))
            || wal::segment_number(name).is_some_and(|number| number < catalog.first_segment)
    };
    names.iter().filter(is_leftover).try_for_each(|name| folder.delete(name))
}

/// The empty file that keeps a backup from being changed.
pub(crate) const BACKUP_MARKER: &str = "BACKUP";
