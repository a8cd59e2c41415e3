//! A client's bulk load: it names HFiles that it has written, and the server reads them.
//!
//! HBase moves the files into the table. Here their cells are copied, and the files stay.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rowhouse_hbase_proto::exception::ACCESS_DENIED;
use rowhouse_hbase_proto::proto::{BulkLoad, Empty, FamilyPath, Flag, Text};
use rowhouse_hbase_proto::{Exception, Result};
use rowhouse_hfile::{HFile, Source};
use rowhouse_model::{ErrorKind, Escaped, Rights};

use super::in_region;
use crate::node::{Node, View};
use crate::rpc::Call;

/// The token tells a call that is tried again from a later load of the same files.
pub(super) fn prepare(node: &View, _: Empty) -> Result<Text> {
    import_dir(node)?;
    let id = node.master.procedure((0, 0), || Ok(()))?;
    Ok(Text { value: format!("rowhouse-bulk-load-{}", id.value) })
}

pub(super) fn load(call: &mut Call<'_>, request: BulkLoad) -> Result<Flag> {
    let node = call.node;
    let table = call.layout().online(&request.region.name)?.table.clone();
    table.check_writable()?;
    let store = call.store().with_rights(table.name(), Rights::WRITE)?;
    let mut paths = DefaultHasher::new();
    request.files.iter().for_each(|file| file.path.hash(&mut paths));
    let token = request.token.as_ref().and_then(|token| token.rsplit('-').next()?.parse().ok());
    node.master.procedure((paths.finish(), token.unwrap_or(0)), || {
        let files = request.files.iter().map(|file| open(import_dir(node)?, file));
        let source = Source::of(files.collect::<Result<_>>()?).map_err(refusal)?;
        match node.service.database(call.store()).as_ref().bulk_load(store, table.name(), &source) {
            Err(rowhouse_table::Error::Store(error)) => Err(refusal(error)),
            outcome => outcome.map_err(|error| Exception::invalid(error.to_string())),
        }
    })?;
    Ok(Flag { value: true })
}

/// A file will be no better at the next try.
fn refusal(error: rowhouse_model::Error) -> Exception {
    match error.kind() {
        ErrorKind::Corrupt | ErrorKind::Io => Exception::invalid(error.to_string()),
        _ => in_region(error),
    }
}

fn import_dir(node: &Node) -> Result<&Path> {
    let why = "a bulk load has the server read files: start it with --import-dir, and write the HFiles under that";
    node.import_dir.as_deref().ok_or_else(|| ACCESS_DENIED.because(why))
}

fn open(folder: &Path, FamilyPath { family, path }: &FamilyPath) -> Result<HFile> {
    let local = path.strip_prefix("file:").unwrap_or(path);
    // One answer for all, so that it tells nothing of what lies elsewhere.
    let file = open_under(folder, Path::new(local)).ok_or_else(|| {
        ACCESS_DENIED.because(format!(
            "{path:?} is not a file that the server can read under its --import-dir"
        ))
    })?;
    let file = HFile::open(local, file).map_err(refusal)?;
    match file.family().filter(|own| own != family) {
        Some(own) => Err(Exception::invalid(format!(
            "{path:?} has cells of the family {}: move it to a folder of that name",
            Escaped(own)
        ))),
        None => Ok(file),
    }
}

/// The path is followed again once the file is open, since a link may have been put in its way.
fn open_under(folder: &Path, path: &Path) -> Option<File> {
    let folder = folder.canonicalize().ok()?;
    let find = || {
        let real = path
            .canonicalize()
            .ok()
            .filter(|real| path.is_absolute() && real.starts_with(&folder))?;
        real.symlink_metadata().ok().filter(|found| found.is_file())
    };
    let file = find().and_then(|_| File::open(path).ok())?;
    let opened = file.metadata().ok()?;
    find().filter(|found| (found.dev(), found.ino()) == (opened.dev(), opened.ino())).map(|_| file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_path_leads_out_of_the_folder() {
        let root = tempfile::tempdir().unwrap();
        let path = |name| root.path().join(name);
        for folder in ["in", "in-other"] {
            std::fs::create_dir(path(folder)).unwrap();
            std::fs::write(path(folder).join("file"), "").unwrap();
        }
        std::os::unix::fs::symlink(path("in-other"), path("in/link")).unwrap();
        assert!(open_under(&path("in"), &path("in/file")).is_some());
        for outside in ["in-other/file", "in/../in-other/file", "in/link/file", "in", "in/none"] {
            assert!(open_under(&path("in"), &path(outside)).is_none(), "{outside}");
        }
    }
}
