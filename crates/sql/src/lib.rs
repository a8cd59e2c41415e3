//! SQL on designed tables: statements to plans and results.

mod fusion;
mod query;
mod scan;
mod statement;
mod write;

pub use query::{Prepared, Query, QueryExt, prepare};
pub use rowhouse_table::SqlError;
pub use scan::{Cost, Explanation, ExplanationExt, Outline, Probe, QueryStats, plan_cost};
pub use statement::{Kind, Pattern, ResultColumn, Statement, StatementExt, Use};
pub use write::{Written, execute};
