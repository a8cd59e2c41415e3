use clap::Args;
use rowhouse::store::Escaped;
use rowhouse::{RegionSummary, Type, Value};
use rowhouse_formats::write::Column;
use rowhouse_service::jobs;

use super::failure::Result;
use super::location::{Access, Location};
use super::output::OutputArgs;

/// List a table's regions, with their rows counted and their bytes estimated
#[derive(Args)]
#[command(after_help = "Example:\n  rowhouse regions calls --format csv")]
pub(super) struct Regions {
    /// The table, or one of its copies or periods
    table: String,
    #[command(flatten)]
    output: OutputArgs,
}

impl Regions {
    pub(super) fn run(self, location: &Location) -> Result {
        let regions =
            location.run(Access::Read, &jobs::Regions { table: self.table }, Default::default())?;
        let columns = [
            ("start", Type::Text),
            ("stop", Type::Text),
            ("rows", Type::Int),
            ("bytes", Type::Int),
            ("table", Type::Text),
        ];
        self.output.print(Column::all(&columns), regions.iter().map(row))
    }
}

fn row(region: &RegionSummary) -> [Value<'static>; 5] {
    let key = |bytes| Value::from(Escaped(bytes).to_string());
    let rows = Value::Int(region.rows as i64);
    let bytes = Value::Int(region.bytes as i64);
    [
        key(&region.range.start),
        key(&region.range.stop),
        rows,
        bytes,
        region.table.to_string().into(),
    ]
}
