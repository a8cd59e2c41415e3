//! Lists the parts of a folder as Hive and Spark write them.

use std::path::Path;

use super::source::Source;
use crate::error::ErrorExt;
use crate::{Error, Result};

/// Ends the descent through a loop of symbolic links.
const MAX_DEPTH: usize = 32;

/// Adds the files under `folder` in name order, but for markers such as `_SUCCESS` and `.crc` files.
pub(crate) fn list(folder: &Path, sources: &mut Vec<Source>) -> Result<()> {
    let before = sources.len();
    descend(folder, &[], 0, sources)?;
    if sources.len() == before {
        return Err(Error::content(folder.display().to_string(), "the folder holds no data files"));
    }
    Ok(())
}

fn descend(
    folder: &Path,
    partition: &[(String, String)],
    depth: usize,
    sources: &mut Vec<Source>,
) -> Result<()> {
    let name = folder.display().to_string();
    if depth > MAX_DEPTH {
        return Err(Error::content(name, format!("folders nest more than {MAX_DEPTH} deep")));
    }
    let mut entries = folder
        .read_dir()
        .and_then(|entries| entries.collect::<Result<Vec<_>, _>>())
        .map_err(|cause| Error::io(&name, cause))?;
    entries.sort_by_key(|entry| entry.file_name());
    for entry in entries {
        let path = entry.path();
        let name = entry.file_name();
        let name = name.to_string_lossy();
        let column = name.split_once('=').filter(|_| path.is_dir());
        if name.starts_with('.') || name.starts_with("~$") {
            continue;
        }
        if name.starts_with('_') && column.is_none() {
            continue;
        }
        let mut partition = partition.to_vec();
        partition.extend(column.map(|(name, value)| (unescape(name), unescape(value))));
        if path.is_dir() {
            descend(&path, &partition, depth + 1, sources)?;
        } else {
            let mut source = Source::file(&path)?;
            source.partition = partition;
            sources.push(source);
        }
    }
    Ok(())
}

/// Undoes the `%3A` escapes of a partition's folder name.
fn unescape(text: &str) -> String {
    if text == "__HIVE_DEFAULT_PARTITION__" {
        return String::new();
    }
    percent_encoding::percent_decode_str(text).decode_utf8().unwrap_or(text.into()).into_owned()
}
