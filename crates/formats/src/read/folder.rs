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
    refuse_part_of_lake_table(folder)?;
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
    refuse_lake_table(folder, folder)?;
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

pub(crate) fn refuse_part_of_lake_table(path: &Path) -> Result<()> {
    let whole = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    whole.ancestors().skip(1).try_for_each(|above| refuse_lake_table(path, above))
}

/// Fails if `table`, which is `folder` or above it, has a log that says which of its rows count.
fn refuse_lake_table(folder: &Path, table: &Path) -> Result<()> {
    let (kind, export) = if table.join("_delta_log").is_dir() {
        ("a Delta Lake", "in DuckDB: COPY (FROM delta_scan('TABLE')) TO 'out.parquet'")
    } else if table.join(".hoodie").is_dir() {
        ("a Hudi", "in Spark: spark.read.format('hudi').load('TABLE').write.parquet('out')")
    } else if has_iceberg_metadata(table) {
        ("an Iceberg", "in Spark: spark.table('NAME').write.parquet('out')")
    } else {
        return Ok(());
    };
    let path = table.display().to_string();
    let what = match folder == table {
        true => format!("{kind} table"),
        false => format!("part of {kind} table, {path}"),
    };
    let problem = format!(
        "it is {what}, whose files also hold deleted and outdated rows; export the current ones \
         and load those, as {}",
        export.replace("TABLE", &path)
    );
    Err(Error::content(folder.display().to_string(), problem))
}

/// Iceberg names its versions `v3.metadata.json` or `00003-UUID.metadata.json`, and may pack them.
fn has_iceberg_metadata(table: &Path) -> bool {
    let is_version = |name: &str| {
        name.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit())
            && name.trim_end_matches(".gz").ends_with(".metadata.json")
    };
    let mut entries = table.join("metadata").read_dir().into_iter().flatten().flatten();
    entries.any(|entry| is_version(&entry.file_name().to_string_lossy()))
}

/// Undoes the `%3A` escapes of a partition's folder name.
fn unescape(text: &str) -> String {
    if text == "__HIVE_DEFAULT_PARTITION__" {
        return String::new();
    }
    percent_encoding::percent_decode_str(text).decode_utf8().unwrap_or(text.into()).into_owned()
}
