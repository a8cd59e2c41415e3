//! The statements of `query` and `explain`.

use std::path::PathBuf;

use clap::Args;
use rowhouse::{Design, Statement};

use super::failure::Result;
use super::files::{read_design, read_text};

#[derive(Args)]
pub(super) struct Script {
    /// One statement, or several with semicolons between them; - is standard input
    #[arg(value_name = "SQL", required_unless_present = "file")]
    sql: Option<String>,
    /// Read the statements from this file
    #[arg(long, value_name = "FILE", conflicts_with = "sql")]
    file: Option<PathBuf>,
    /// Read the table through this design, and alter nothing
    #[arg(long, value_name = "D.toml")]
    design: Option<PathBuf>,
}

impl Script {
    /// All statements are parsed before any is run.
    pub(super) fn read(self) -> Result<(Vec<Statement>, Option<Design>)> {
        let text = match self.sql.filter(|sql| sql != "-") {
            Some(sql) => sql,
            None => read_text(&self.file.unwrap_or("-".into()))?,
        };
        Ok((parse(&text)?, self.design.as_deref().map(read_design).transpose()?))
    }
}

pub(super) fn parse(text: &str) -> Result<Vec<Statement>> {
    let mut pieces = Statement::split(text);
    if pieces.is_empty() {
        pieces.push(text);
    }
    let parse = |piece: &str| Statement::parse(piece.trim()).map_err(rowhouse::Error::from);
    Ok(pieces.into_iter().map(parse).collect::<rowhouse::Result<_>>()?)
}
