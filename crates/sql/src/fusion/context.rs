//! All that DataFusion's planner can see: the tables of one statement, and functions. So no statement
//! can reach a file or a setting.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, SchemaRef, TimeUnit};
use datafusion::catalog::TableFunctionArgs;
use datafusion::common::config::ConfigOptions;
use datafusion::common::{DFSchema, Result, TableReference, plan_datafusion_err};
use datafusion::datasource::cte_worktable::CteWorkTable;
use datafusion::datasource::provider_as_source;
use datafusion::execution::SessionState;
use datafusion::functions_table::generate_series;
use datafusion::logical_expr::planner::{ContextProvider, ExprPlanner};
use datafusion::logical_expr::{
    self as df, AggregateUDF, HigherOrderUDF, ScalarUDF, TableSource, WindowUDF,
};

use super::functions::FUNCTIONS;
use super::sites::{INPUTS, folded};
use super::term::Term;

pub(super) struct Context<'a> {
    pub state: &'a SessionState,
    pub tables: Vec<(String, Arc<dyn TableSource>)>,
    pub planners: Vec<Arc<dyn ExprPlanner>>,
}

impl ContextProvider for Context<'_> {
    fn get_table_source(&self, name: TableReference) -> Result<Arc<dyn TableSource>> {
        let found = self.tables.iter().find(|(own, _)| own == name.table());
        found
            .map(|(_, table)| table.clone())
            .ok_or_else(|| plan_datafusion_err!("{name} cannot be used here"))
    }

    fn get_table_function_source(
        &self,
        name: &str,
        arguments: Vec<df::Expr>,
    ) -> Result<Arc<dyn TableSource>> {
        if name != "generate_series" {
            return Err(plan_datafusion_err!(
                "there is no table function called {name}(); there is generate_series()"
            ));
        }
        let constant = |argument| {
            let term = Term::typed(argument, &DFSchema::empty())?;
            let ty = match &term.ty {
                DataType::Timestamp(_, zone) => {
                    DataType::Timestamp(TimeUnit::Nanosecond, zone.clone())
                }
                other => other.clone(),
            };
            Ok(folded(term.cast(ty))?.expr)
        };
        let arguments = arguments.into_iter().map(constant).collect::<Result<Vec<_>>>()?;
        generate_series()
            .create_table_provider_with_args(TableFunctionArgs::new(&arguments, self.state))
            .map(provider_as_source)
    }

    fn create_cte_work_table(&self, name: &str, schema: SchemaRef) -> Result<Arc<dyn TableSource>> {
        Ok(provider_as_source(Arc::new(CteWorkTable::new(name, schema))))
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        &self.planners
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        // A site's inputs are taken out again before anything looks at their holder.
        FUNCTIONS.scalar.get(if name == INPUTS { "coalesce" } else { name }).cloned()
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        FUNCTIONS.aggregate.get(name).cloned()
    }

    fn get_window_meta(&self, name: &str) -> Option<Arc<WindowUDF>> {
        FUNCTIONS.window.get(name).cloned()
    }

    fn get_higher_order_meta(&self, _: &str) -> Option<Arc<HigherOrderUDF>> {
        None
    }

    fn get_variable_type(&self, _: &[String]) -> Option<DataType> {
        None
    }

    fn options(&self) -> &ConfigOptions {
        self.state.config_options()
    }

    fn udf_names(&self) -> Vec<String> {
        FUNCTIONS.scalar.keys().cloned().collect()
    }

    fn udaf_names(&self) -> Vec<String> {
        FUNCTIONS.aggregate.keys().cloned().collect()
    }

    fn udwf_names(&self) -> Vec<String> {
        FUNCTIONS.window.keys().cloned().collect()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        Vec::new()
    }
}
