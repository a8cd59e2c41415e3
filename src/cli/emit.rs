use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use rowhouse::store::{Bytes, TableName};
use rowhouse::{Design, Input};
use rowhouse_design::emit;
use rowhouse_formats::write::Destination;
use rowhouse_ingest::takes_sample;

use super::failure::{Failure, Result};
use super::files::{InputArgs, read_design};
use super::terminal::tell;

/// Write a design as HBase shell commands, or as Java or Python source
///
/// `python` and `java-client` put, get, delete and scan records, through happybase and HBase's Java
/// client. `java` has no dependency, and only builds and reads keys and cells.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Emit {
    /// The design
    #[arg(value_name = "D.toml")]
    design: PathBuf,
    /// What to write
    #[arg(long = "as", value_enum, value_name = "LANGUAGE")]
    language: Language,
    /// The Java class, perhaps with its package [default: the table's name, as in CallsKeys]
    #[arg(long, value_name = "NAME")]
    class: Option<String>,
    /// Cut the regions of `create` at the quantiles of this file's keys
    #[arg(long, value_name = "FILE")]
    sample: Option<PathBuf>,
    #[command(flatten)]
    input: InputArgs,
}

const EXAMPLES: &str = "\
Examples:
  rowhouse emit calls.toml --as hbase-shell | hbase shell -n
  rowhouse emit calls.toml --as python > calls_keys.py
  rowhouse emit calls.toml --as java-client --class com.example.Calls > Calls.java";

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    HbaseShell,
    Java,
    JavaClient,
    Python,
}

impl Emit {
    pub(super) fn run(self) -> Result {
        let design = read_design(&self.design)?;
        let sample = self.sample.map(|path| self.input.open(&[path])).transpose()?;
        let source = match (self.language, self.class) {
            (Language::Java | Language::JavaClient | Language::Python, _) if sample.is_some() => {
                return Err(Failure::usage("--sample is for --as hbase-shell"));
            }
            (Language::Java, class) => {
                emit::java(&design, &class.unwrap_or_else(|| emit::java_class(&design)))?
            }
            (Language::JavaClient, class) => {
                emit::java_client(&design, &class.unwrap_or_else(|| emit::java_class(&design)))?
            }
            (_, Some(_)) => return Err(Failure::usage("--class is for --as java and java-client")),
            (Language::Python, _) => emit::python(&design)?,
            (Language::HbaseShell, _) => {
                let now = jiff::Timestamp::now().as_millisecond();
                rowhouse_table::hbase_shell(&design, now, &split_points(&design, sample)?)
            }
        };
        let mut out = Destination::open(None)?;
        out.write_all(source.as_bytes())?;
        Ok(out.finish()?)
    }
}

/// Those that `apply` would take from the sample.
fn split_points(design: &Design, sample: Option<Input>) -> Result<HashMap<TableName, Vec<Bytes>>> {
    let db = rowhouse::in_memory()?;
    let mut points = HashMap::new();
    match (sample, takes_sample(design)) {
        (Some(sample), true) => drop(db.apply_with_sample(design, &sample)?),
        (Some(_), false) => tell("note: the sample is not read, since the design needs none"),
        (None, true) => {
            tell("warning: the design's regions depend on its data; give --sample FILE")
        }
        (None, false) => {}
    }
    for table in db.store().tables().map_err(rowhouse::Error::from)? {
        let regions = db.store().regions(&table.descriptor.name).map_err(rowhouse::Error::from)?;
        let starts = regions.into_iter().skip(1).map(|region| region.range.start);
        points.insert(table.descriptor.name, starts.collect());
    }
    Ok(points)
}
