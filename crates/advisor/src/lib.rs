//! Says what a design will do before its table exists, and finds the best one for a sample.
//!
//! [`check`] and [`advise`] both rest on a [`Forecast`]: a sample's keys come from the real codec,
//! are written in time order to a simulated [`Cluster`], and are read along the real planner's
//! routes. Nothing here is random from run to run.

mod advice;
mod aging;
mod check;
mod cluster;
mod cost;
pub mod draw;
mod forecast;
mod heat;
mod identity;
mod keyed;
mod labels;
mod profile;
mod repeats;
mod report;
mod sample;
mod search;
mod seen;
pub mod traffic;
pub mod words;
mod workload;

pub use advice::{Advice, Ranked, Requirements, advise, advise_table};
pub use check::{Finding, Level, Review, TableSample, check, check_table};
pub use cluster::{Cluster, HotSpot, Writes};
pub use cost::QueryCost;
pub use forecast::{Forecast, TableForecast, forecast};
pub use heat::HeatMap;
pub use labels::KeyLabels;
pub use profile::FieldProfile;
pub use seen::workload_of;
pub use workload::read_queries;
