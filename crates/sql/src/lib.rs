//! SQL on designed tables: statements to plans and results.

mod execute;
mod query;
mod statement;

pub use execute::execute;
pub use query::explain::ExplanationExt;
pub use query::{Explanation, Outline, Probe, Query, QueryExt, QueryStats, prepare};
pub use rowhouse_table::SqlError;
pub use statement::{Kind, Pattern, ResultColumn, Statement, StatementExt, Use};
