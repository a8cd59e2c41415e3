//! Reads `examples/snapshot`, which Apache HBase wrote just after a split: a family for each encoding
//! and codec. `sample.cells` is what HBase's raw scan gave. `interop/hfiles` has larger ones.

use std::fs;
use std::path::{Path, PathBuf};

use rowhouse_hfile::{HFile, Labels, Source};
use rowhouse_model::{Escaped, LoadCell, LoadStream, Result, Sealed};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/snapshot");

#[derive(Default)]
struct Lines {
    row: String,
    all: Vec<String>,
}

impl Sealed for Lines {}

impl LoadStream for Lines {
    fn row(&mut self, key: &[u8]) -> Result<()> {
        self.row = Escaped(key).to_string();
        Ok(())
    }

    fn cell(&mut self, cell: &LoadCell<'_>) -> Result<()> {
        let [family, qualifier, value] = [cell.family, cell.qualifier, cell.value].map(Escaped);
        let ttl = cell.ttl_ms.map_or("-".to_owned(), |ms| ms.to_string());
        let LoadCell { timestamp, kind, .. } = *cell;
        self.all.push(format!(
            "{} {family}:{qualifier} {timestamp} {} ={value} {ttl}",
            self.row, kind as u8
        ));
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

fn cells(source: Result<Source>) -> Result<Vec<String>> {
    let mut lines = Lines::default();
    for part in source?.parts {
        part.read(&mut lines, Labels::Refuse, &|_| Ok(()))?;
    }
    lines.all.sort();
    Ok(lines.all)
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    let inside =
        |entries: fs::ReadDir| entries.flat_map(|it| files_under(&it.unwrap().path())).collect();
    path.read_dir().map_or(vec![path.to_owned()], inside)
}

fn copy_of_example() -> tempfile::TempDir {
    let copy = tempfile::tempdir().unwrap();
    for file in files_under(EXAMPLE.as_ref()) {
        let target = copy.path().join(file.strip_prefix(EXAMPLE).unwrap());
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::copy(file, target).unwrap();
    }
    copy
}

#[test]
fn a_snapshot_and_its_bare_files_give_the_cells_that_hbase_gave() {
    let expected = Vec::from_iter(include_str!("sample.cells").lines());
    let file = &files_under(&Path::new(EXAMPLE).join("archive"))[0];
    let region = file.ancestors().nth(2).unwrap().to_str().unwrap();
    for inside in ["", ".hbase-snapshot", ".hbase-snapshot/sample", region] {
        assert_eq!(
            cells(Source::open(&Path::new(EXAMPLE).join(inside))).unwrap(),
            expected,
            "{inside}"
        );
    }
    assert_eq!(Source::open(EXAMPLE.as_ref()).unwrap().splits(), ["r2"]);
}

#[test]
fn a_file_with_a_flipped_bit_or_no_end_gives_its_cells_or_an_error_that_names_it() {
    let read = |bytes: &[u8]| {
        cells(HFile::open("the-file", bytes.to_vec()).and_then(|it| Source::of(vec![it])))
    };
    for path in files_under(&Path::new(EXAMPLE).join("archive")) {
        let mut bytes = fs::read(path).unwrap();
        let expected = read(&bytes).unwrap();
        let mut refused = 0;
        // The rest of the trailer is zeros.
        for at in (0..bytes.len() - 3900).chain(bytes.len() - 4..bytes.len()) {
            bytes[at] ^= 1 << (at % 8);
            match read(&bytes) {
                Ok(cells) => assert_eq!(cells, expected, "byte {at}"),
                Err(error) => refused += usize::from(error.to_string().starts_with("the-file")),
            }
            bytes[at] ^= 1 << (at % 8);
            assert!(read(&bytes[..at]).is_err());
        }
        assert!(refused > bytes.len() - 4096, "{refused} of {}", bytes.len());
    }
}

#[test]
fn an_export_that_is_not_whole_is_refused() {
    let copy = copy_of_example();
    let refusal = || cells(Source::open(copy.path())).unwrap_err().to_string();
    let manifest = copy.path().join(".hbase-snapshot/sample/data.manifest");
    let whole = fs::read(&manifest).unwrap();
    let expected = cells(Source::open(copy.path()));
    for length in 0..whole.len() {
        fs::write(&manifest, &whole[..length]).unwrap();
        // The region that was split may be all that is lost.
        let outcome = cells(Source::open(copy.path()));
        assert!(outcome == expected || refusal().contains("data.manifest is damaged"), "{length}");
    }
    fs::write(&manifest, whole).unwrap();
    let file = &files_under(&copy.path().join("archive"))[0];
    fs::remove_file(file).unwrap();
    assert!(refusal().contains(file.file_name().unwrap().to_str().unwrap()));
    let inside = cells(Source::open(&copy.path().join("archive"))).unwrap_err();
    assert!(inside.to_string().contains("name an exported snapshot"));
    fs::remove_dir_all(copy.path().join(".hbase-snapshot")).unwrap();
    assert!(refusal().contains("lacks the hidden folder"));
}
