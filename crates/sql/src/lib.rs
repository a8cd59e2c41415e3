//! SQL on designed tables: statements to plans and results.

mod fusion;
mod query;
mod scan;
mod statement;
mod write;

pub use query::{Arguments, Prepared, Query, QueryExt, Template, prepare};
pub use rowhouse_table::SqlError;
pub use scan::{Cost, Explanation, ExplanationExt, Outline, Probe, QueryStats, plan_cost};
pub use statement::{
    Kind, Parameter, Pattern, ResultColumn, STATEMENTS, Statement, StatementExt, Use, literal,
    quoted,
};
pub use write::{CopyIn, CopyShare, Written, execute, returned_columns};
