//! Finds the HFiles in a folder, and which of their rows count.
//!
//! ```text
//! an exported snapshot = .hbase-snapshot/NAME/data.manifest, archive/data/NAMESPACE/TABLE/REGION/FAMILY/FILE…
//! a file in a manifest = FILE, or a link [NAMESPACE=]TABLE=REGION-FILE, or either and .PARENT_REGION
//! ```

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rowhouse_hbase_proto::{Message, convert, proto, region};
use rowhouse_model::{
    Bytes, Error, ErrorKind, Escaped, FamilyDescriptorExt, KeyRange, Result, TableDescriptor,
    TableName,
};

use crate::merge::Context;
use crate::{HFile, Part, unreadable};

const SNAPSHOTS: &str = ".hbase-snapshot";
const MANIFEST: &str = "data.manifest";
/// Where under its root HBase may have a table's files. An export has only the first.
const PLACES: [&str; 4] = ["archive/data", "data", "mobdir/data", ".tmp/data"];

/// The cells of one table.
pub struct Source {
    /// The table, if this is a snapshot.
    pub descriptor: Option<TableDescriptor>,
    /// By their rows.
    pub parts: Vec<Part>,
}

impl Source {
    /// What `ExportSnapshot` wrote, one snapshot's folder within that, or else any folder of HFiles.
    pub fn open(path: &Path) -> Result<Self> {
        let path = &path.canonicalize().map_err(|error| unreadable(path, &error))?;
        let refuse = |why: String| Err(Error::invalid(format!("{} {why}", path.display())));
        let snapshots = if path.ends_with(SNAPSHOTS) { path.clone() } else { path.join(SNAPSHOTS) };
        if path.join(".snapshotinfo").exists() || path.join(MANIFEST).exists() {
            return Self::snapshot(path);
        } else if snapshots.exists() {
            return match &entries(&snapshots)?
                .into_iter()
                .filter(|it| !name_of(it).starts_with('.'))
                .collect::<Vec<_>>()[..]
            {
                [only] => Self::snapshot(only),
                [] => refuse("has no finished snapshot: run ExportSnapshot again".into()),
                several => {
                    let names = Vec::from_iter(several.iter().map(|it| name_of(it))).join(", ");
                    refuse(format!(
                        "has the snapshots {names}: name one, as {}",
                        several[0].display()
                    ))
                }
            };
        } else if path.join(PLACES[0]).exists() {
            return refuse(format!("lacks the hidden folder {SNAPSHOTS}: copy that too"));
        }
        let mut files = Vec::new();
        find_files(path, 0, &mut files)?;
        if files.iter().all(|file| file.family().is_none()) {
            return refuse("has no snapshot, and no HFile with a cell".into());
        }
        Self::of(files)
    }

    /// All the rows of some files.
    pub fn of(files: Vec<HFile>) -> Result<Self> {
        let mut bounded = Vec::new();
        for file in files {
            bounded.extend(file.rows()?.map(|rows| (rows, file)));
        }
        bounded.sort_by(|a, b| a.0.cmp(&b.0));
        let mut parts = Vec::<Part>::new();
        let mut reach = Bytes::new();
        for ([first, last], file) in bounded {
            match parts.last_mut().filter(|_| first <= reach) {
                Some(part) => part.files.push(file),
                None => parts.push(Part {
                    range: KeyRange::new(first, ""),
                    files: vec![file],
                    context: Arc::default(),
                }),
            }
            reach = reach.max(last);
        }
        Ok(Self { descriptor: None, parts })
    }

    /// Where its regions start, but for the first.
    pub fn splits(&self) -> Vec<Bytes> {
        self.parts.iter().skip(1).map(|part| part.range.start.clone()).collect()
    }

    /// The families that have cells.
    pub fn families(&self) -> BTreeSet<&[u8]> {
        self.parts.iter().flat_map(|part| &part.files).filter_map(HFile::family).collect()
    }

    fn snapshot(folder: &Path) -> Result<Self> {
        let path = folder.join(MANIFEST);
        let damaged = |why: &dyn std::fmt::Display| {
            Error::new(
                ErrorKind::Corrupt,
                format!("{} is damaged: {why}. Export the snapshot again", path.display()),
            )
        };
        let bytes = std::fs::read(&path).map_err(|error| unreadable(&path, &error))?;
        let manifest = proto::Manifest::decode(&bytes[..]).map_err(|error| damaged(&error))?;
        let descriptor =
            convert::descriptor(&manifest.schema).map_err(|_| damaged(&"it names no table"))?;
        let root = folder.ancestors().nth(2).unwrap_or(folder);

        let mut context = Context::default();
        let now = std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64);
        for (name, settings) in
            descriptor.families().iter().filter_map(|it| Some((&it.name, it.settings().ok()?)))
        {
            context.ordered_families.extend(settings.new_version_behavior.then(|| name.clone()));
            context.expired_before.extend(settings.ttl_ms.map(|ttl| (name.clone(), now - ttl)));
        }
        let mut regions = Vec::new();
        // A region that was split is listed until its daughters have rewritten its files.
        for listed in
            manifest.regions.iter().filter(|it| !it.region.split && it.region.replica == 0)
        {
            let proto::RegionInfo { id, start, stop, .. } = &listed.region;
            let name = region::name(&descriptor.name, start, *id);
            let region = String::from_utf8_lossy(region::encoded_name(&name));
            let mut files = Vec::new();
            for proto::FamilyFiles { family, files: stored } in &listed.families {
                for file in stored {
                    let path = locate(&descriptor.name, &region, family, file);
                    let path = path.ok_or_else(|| {
                        damaged(&format_args!("{:?} is no name of a file", file.name))
                    })?;
                    files.push(open_listed(root, &path, file)?);
                }
            }
            if *id == 0 && start == ".mob" {
                let by_name =
                    |file: HFile| (name_of(Path::new(&*file.name)).into_owned().into(), file);
                context.mob_files.extend(files.into_iter().map(by_name));
            } else {
                regions.push((KeyRange::new(start.clone(), stop.clone()), files));
            }
        }
        regions.sort_by(|a, b| a.0.start.cmp(&b.0.start));
        check_whole(regions.iter().map(|(range, _)| range)).map_err(|row| {
            damaged(&format_args!("its regions do not meet at the row {:?}", Escaped(&row)))
        })?;
        let context = Arc::new(context);
        let part = |(range, files)| Part { range, files, context: context.clone() };
        Ok(Self { descriptor: Some(descriptor), parts: regions.into_iter().map(part).collect() })
    }
}

/// A manifest has no checksum, and one that is cut short lacks regions.
fn check_whole<'a>(ranges: impl Iterator<Item = &'a KeyRange>) -> Result<(), Bytes> {
    let mut next = Some(Bytes::new());
    for KeyRange { start, stop } in ranges {
        if next.as_ref() != Some(start) {
            return Err(next.unwrap_or(start.clone()));
        }
        next = Some(stop.clone()).filter(|stop| !stop.is_empty());
    }
    next.map_or(Ok(()), Err)
}

/// The path of a listed file under one of the [`PLACES`]. The rows of a reference are those of its region.
fn locate(
    table: &TableName,
    region: &str,
    family: &[u8],
    file: &proto::StoreFile,
) -> Option<PathBuf> {
    let (mut name, mut region) = match file.reference {
        Some(_) => file.name.rsplit_once('.')?,
        None => (file.name.as_str(), region),
    };
    let mut table = table.clone();
    if let Some((linked, rest)) = name.rsplit_once('=') {
        table = linked.replace('=', ":").parse().ok()?;
        (region, name) = rest.split_once('-')?;
    }
    let steps = [table.namespace(), table.qualifier(), region, str::from_utf8(family).ok()?, name];
    steps
        .iter()
        .all(|step| !step.contains('/') && !step.starts_with('.'))
        .then(|| steps.iter().collect())
}

fn open_listed(root: &Path, path: &Path, listed: &proto::StoreFile) -> Result<HFile> {
    let places = PLACES.map(|place| root.join(place).join(path));
    let path = places.iter().find(|path| path.is_file()).ok_or_else(|| {
        Error::invalid(format!(
            "the snapshot needs {}, which is not there: copy all of the export",
            places[0].display()
        ))
    })?;
    let file = HFile::open(&path.to_string_lossy(), path.clone())?;
    match listed.bytes.filter(|&bytes| bytes != file.length) {
        Some(bytes) => Err(Error::new(
            ErrorKind::Corrupt,
            format!(
                "{} has {} bytes, and the snapshot says {bytes}: export it again",
                file.name, file.length
            ),
        )),
        None => Ok(file),
    }
}

/// Files that lie deeper than in a family's folder may be of several tables, or out of date.
/// Hadoop's own files, such as `_SUCCESS` and checksums, start with `_` or `.`.
fn find_files(path: &Path, depth: usize, files: &mut Vec<HFile>) -> Result<()> {
    let kind = path.metadata().map_err(|error| unreadable(path, &error))?;
    if kind.is_file() {
        files.push(HFile::open(&path.to_string_lossy(), path.to_owned())?);
    } else if path.join(SNAPSHOTS).exists() {
        return Err(Error::invalid(format!(
            "{} is an exported snapshot: name that folder",
            path.display()
        )));
    } else if depth == 2 {
        let help = "name an exported snapshot, or the folder that has one table's FAMILY/FILE";
        return Err(Error::invalid(format!(
            "{} is a folder, where an HFile should be: {help}",
            path.display()
        )));
    } else {
        let mut entries = entries(path)?;
        // Of all that may be wrong here, a snapshot is most likely what was meant.
        entries.sort_by_cached_key(|entry| !entry.join(SNAPSHOTS).exists());
        for entry in entries.iter().filter(|it| !name_of(it).starts_with(['_', '.'])) {
            find_files(entry, depth + 1, files)?;
        }
    }
    Ok(())
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let all = folder.read_dir().and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut all: Vec<_> = all.map_err(|error| unreadable(folder, &error))?;
    all.sort();
    Ok(all)
}

fn name_of(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}
