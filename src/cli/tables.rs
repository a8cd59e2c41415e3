use std::io::Write;

use clap::Args;
use rowhouse::{Type, Value};
use rowhouse_design::DesignExt;
use rowhouse_formats::write::{Column, Destination};
use rowhouse_table::{Role, TableSummary};

use super::failure::Result;
use super::location::{Access, Location};
use super::output::OutputArgs;

/// List the tables, with their copies and periods
#[derive(Args)]
#[command(
    after_help = "Examples:\n  rowhouse tables\n  rowhouse tables --design calls > calls.toml"
)]
pub(super) struct Tables {
    /// Print this table's stored design instead
    #[arg(long, value_name = "TABLE", conflicts_with = "OutputArgs")]
    design: Option<String>,
    #[command(flatten)]
    output: OutputArgs,
}

impl Tables {
    pub(super) fn run(self, location: &Location) -> Result {
        if let Some(name) = &self.design {
            let table = location.with(Access::Read, |db| Ok(db.table(name)?))?;
            let mut out = Destination::open(None)?;
            out.write_all(table.design().draft().to_toml().as_bytes())?;
            return Ok(out.finish()?);
        }
        let tables = location.with(Access::Read, |db| Ok(db.tables()?))?;
        let columns = [
            ("table", Type::Text),
            ("regions", Type::Int),
            ("bytes", Type::Int),
            ("part_of", Type::Text),
            ("key", Type::Text),
        ];
        self.output.print(Column::all(&columns), tables.into_iter().map(row))
    }
}

fn row(table: TableSummary) -> [Value<'static>; 5] {
    let owner = match table.role {
        Role::PartOf(owner) => owner.to_string().into(),
        _ => Value::Missing,
    };
    let regions = Value::Int(table.regions as i64);
    let bytes = Value::Int(table.bytes as i64);
    [
        table.name.to_string().into(),
        regions,
        bytes,
        owner,
        table.key.map_or(Value::Missing, Value::from),
    ]
}
