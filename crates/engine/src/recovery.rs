//! Opens a folder: reads the manifest, replays the log, and clears away what a crash left.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::Arc;

use rowhouse_model::{Error, ErrorKind, Result};

use crate::catalog::{Catalog, manifest};
use crate::database::Database;
use crate::entry::Seq;
use crate::env::{Folder, random_seed};
use crate::file::{FileId, Files};
use crate::log::{self, LogWriter, Segment};
use crate::memtable::chunk;
use crate::options::Options;

pub(crate) fn open(folder: Arc<dyn Folder>, options: Options) -> Result<Database> {
    let lock = folder.lock(options.read_only).map_err(|error| match error.kind() {
        io::ErrorKind::WouldBlock => {
            let message =
                format!("{} is in use by another process: wait for it to end", folder.path(""));
            Error::new(ErrorKind::Locked, message)
        }
        _ => folder.failed("open", "", &error),
    })?;
    let files = Arc::new(Files::new(folder.clone(), options.sizes.cache_bytes));
    let names = folder.list().map_err(|error| folder.failed("list", "", &error))?;
    let data_files: HashSet<_> = names.iter().filter_map(|name| FileId::from_name(name)).collect();
    let segments: Vec<_> = names.iter().filter_map(|name| log::segment_number(name)).collect();
    data_files.iter().for_each(|&id| files.reserve(id));

    let catalog = if names.iter().any(|name| name == manifest::NAME) {
        manifest::read(&files)?
    } else if data_files.is_empty() && segments.is_empty() {
        create(&*folder, &options)?
    } else {
        return Err(folder.damaged("", "it has data files or logs, and no MANIFEST"));
    };
    if let Some(file) = catalog.files().find(|file| !data_files.contains(&file.meta.id)) {
        return Err(folder.damaged("", format_args!("{} is missing", file.meta.id)));
    }
    let needed =
        catalog.first_segment..segments.iter().max().map_or(0, |last| last.saturating_add(1));
    if let Some(number) = needed.clone().find(|number| !segments.contains(number)) {
        return Err(folder.damaged("", format_args!("{} is missing", log::segment_name(number))));
    }
    let (sealed, last_seq) = replay(&*folder, &catalog, needed, &options)?;
    if !options.read_only {
        settle(&*folder, sealed.last())?;
        remove_leftovers(&*folder, &catalog, &names)?;
    }
    let log = LogWriter::new(folder, catalog.first_segment, sealed);
    Ok(Database::new(options, files, catalog, log, last_seq, lock))
}

fn create(folder: &(dyn Folder + 'static), options: &Options) -> Result<Catalog> {
    let catalog = Catalog::new(u128::from(random_seed()) << 64 | u128::from(random_seed()));
    if !options.read_only {
        manifest::prepare(folder, &catalog)?;
        manifest::switch(folder)?;
    }
    Ok(catalog)
}

/// Refills the memtables, and returns the segments and the last sequence number used.
fn replay(
    folder: &(dyn Folder + 'static),
    catalog: &Catalog,
    numbers: std::ops::Range<u64>,
    options: &Options,
) -> Result<(Vec<Segment>, Seq)> {
    let trees: HashMap<_, _> = catalog.trees().map(|(_, tree)| (tree.id, tree)).collect();
    let now = options.clock.now();
    let segments = log::replay(folder, numbers, |id, encoded| {
        let (row, entries) = chunk::decode(encoded)?;
        let seq = entries[0].stamp.seq;
        if let Some(tree) = trees.get(&id).filter(|tree| seq > tree.flushed_seq) {
            tree.active.insert(row, &entries, encoded, now);
        }
        Ok(seq)
    })?;
    let last_seq = segments.iter().map(|segment| segment.last_seq).fold(catalog.last_seq, Seq::max);
    Ok((segments, last_seq))
}

/// A killed process may have left its last writes and renames with the operating system. They have
/// just been read, so they must be durable before anything is built on them.
fn settle(folder: &(dyn Folder + 'static), last_segment: Option<&Segment>) -> Result<()> {
    if let Some(name) = last_segment.map(|segment| log::segment_name(segment.number)) {
        folder
            .open(&name)
            .and_then(|file| file.sync())
            .map_err(|error| folder.failed("sync", &name, &error))?;
    }
    folder.sync().map_err(|error| folder.failed("sync", "", &error))
}

fn remove_leftovers(
    folder: &(dyn Folder + 'static),
    catalog: &Catalog,
    names: &[String],
) -> Result<()> {
    let listed: HashSet<_> = catalog.files().map(|file| file.meta.id).collect();
    let is_leftover = |name: &&String| {
        FileId::from_name(name).is_some_and(|id| !listed.contains(&id))
            || log::segment_number(name).is_some_and(|number| number < catalog.first_segment)
    };
    let remove =
        |name: &String| folder.remove(name).map_err(|error| folder.failed("remove", name, &error));
    names.iter().filter(is_leftover).try_for_each(remove)
}
