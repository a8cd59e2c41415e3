//! How DataFusion is set up for one statement.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::functions_aggregate::first_last::first_value_udaf;
use datafusion::optimizer::single_distinct_to_groupby::SingleDistinctToGroupBy;
use datafusion::prelude::SessionConfig;
use rowhouse_table::Resources;

use super::memory::{Pool, memory_of};
use super::{Rules, spill, width};

/// A join with no more different keys on one side reads only those of the other.
const MAX_JOIN_KEYS: usize = 10_000;

/// `row_bytes` is 0 unless rows have been found to be wide.
pub(super) fn new(
    resources: &Resources,
    rules: Rules,
    hashes_joins: bool,
    row_bytes: usize,
) -> Result<SessionState> {
    let bytes = memory_of(resources);
    let batch_rows = width::batch_rows(resources, row_bytes);
    let mut config =
        SessionConfig::new().with_target_partitions(resources.threads).with_batch_size(batch_rows);
    let options = config.options_mut();
    options.catalog.create_default_catalog_and_schema = false;
    options.sql_parser.default_null_ordering = "nulls_min".into();
    options.execution.sort_spill_reservation_bytes = bytes / 64 / resources.threads;
    options.execution.sort_in_place_threshold_bytes = 128 * batch_rows;
    options.execution.skip_physical_aggregate_schema_check = true;
    let optimizer = &mut options.optimizer;
    optimizer.prefer_hash_join = hashes_joins;
    // A scan has as many threads as pay, and one that has few rows would lose time and order.
    optimizer.enable_round_robin_repartition = false;
    optimizer.enable_topk_dynamic_filter_pushdown = false;
    optimizer.enable_aggregate_dynamic_filter_pushdown = false;
    optimizer.hash_join_inlist_pushdown_max_distinct_values = MAX_JOIN_KEYS;
    optimizer.hash_join_inlist_pushdown_max_size = 128 * MAX_JOIN_KEYS;

    let disk = match resources.group_bytes {
        usize::MAX => {
            DiskManagerMode::Custom(Arc::new(spill::Folder(resources.spill_folder.clone())))
        }
        _ => DiskManagerMode::Disabled,
    };
    let environment = RuntimeEnvBuilder::new()
        .with_memory_pool(Arc::new(Pool::new(resources)))
        .with_disk_manager_builder(DiskManagerBuilder::default().with_mode(disk));
    let state = SessionStateBuilder::new()
        .with_session_id(String::new())
        .with_config(config)
        .with_runtime_env(environment.build_arc()?)
        // `DISTINCT ON` is rewritten to it.
        .with_aggregate_functions(vec![first_value_udaf()]);
    Ok(match rules {
        // Its plan is made as it should run, but that distinct values spill only as groups.
        Rules::Plain => state.with_optimizer_rules(vec![Arc::new(SingleDistinctToGroupBy::new())]),
        Rules::General => state,
    }
    .build())
}
