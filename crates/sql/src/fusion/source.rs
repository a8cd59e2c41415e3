//! A designed table as DataFusion's planner sees it.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{DFSchema, Result};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{self as df, TableProviderFilterPushDown, TableSource, TableType};
use datafusion::physical_plan::ExecutionPlan;
use rowhouse_design::Design;
use rowhouse_table::Table;

use super::columns::data_type;
use super::conditions::Conditions;
use super::run::Run;
use super::scan::ScanExec;
use super::{Rules, error};
use crate::scan::Plan;
use crate::statement::{Expr, OrderTerm, ROW_KEY, Select};

/// The hidden column that tells identical records apart under `unique()`: the digest, and the number.
pub(crate) const UNIQUE: &str = "#unique";
/// The hidden column that numbers records in the order in which one thread would read them.
pub(crate) const PLACE: &str = "#place";

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Part {
    Field(usize),
    RowKey,
    Unique,
    Place,
}

pub(super) fn schema(design: &Design, parts: &[Part], rules: Rules) -> SchemaRef {
    let field = |part: &Part| match *part {
        Part::Field(at) => {
            let field = &design.fields()[at];
            Field::new(field.name(), data_type(field.ty(), field.zone(), rules), true)
        }
        Part::RowKey => Field::new(format!("#{ROW_KEY}"), DataType::BinaryView, true),
        Part::Unique => Field::new(UNIQUE, DataType::BinaryView, true),
        Part::Place => Field::new(PLACE, DataType::Int64, true),
    };
    Arc::new(Schema::new(Vec::from_iter(parts.iter().map(field))))
}

#[derive(Clone, Debug)]
pub(super) struct Source {
    pub run: Arc<Run>,
    pub table: Table,
    pub has_stale_copies: bool,
    pub parts: Vec<Part>,
    schema: SchemaRef,
    search: Search,
}

#[derive(Clone, Debug)]
enum Search {
    /// That of a plain query.
    Chosen(Arc<(Select, Plan)>),
    /// The optimiser hands down its conditions. If the scan can test them all, only the first so many
    /// records in this order are needed.
    Open(Option<(Vec<OrderTerm>, u64)>),
}

impl Source {
    pub(super) fn open(run: Arc<Run>, table: Table, has_stale_copies: bool) -> Source {
        let fields = (0..table.design().fields().len()).map(Part::Field);
        let parts = Vec::from_iter(fields.chain([Part::RowKey, Part::Unique]));
        let schema = schema(table.design(), &parts, Rules::General);
        Source { run, table, has_stale_copies, parts, schema, search: Search::Open(None) }
    }

    pub(super) fn chosen(run: Arc<Run>, table: Table, select: &Select, plan: &Plan) -> Source {
        let read = select.fields_read(plan.fields.len());
        let fields = (0..read.len()).filter(|&field| read[field]).map(Part::Field);
        let parts = Vec::from_iter(fields.chain(select.grouping.is_none().then_some(Part::Place)));
        let schema = schema(table.design(), &parts, Rules::Plain);
        Source {
            run,
            table,
            has_stale_copies: plan.has_stale_copies,
            parts,
            schema,
            search: Search::Chosen(Arc::new((select.clone(), plan.clone()))),
        }
    }

    pub(super) fn limited(&self, order: Vec<OrderTerm>, records: u64) -> Option<Source> {
        let search = Search::Open(Some((order, records)));
        matches!(self.search, Search::Open(_)).then(|| Source { search, ..self.clone() })
    }

    pub(super) fn into_source(self) -> Arc<dyn TableSource> {
        provider_as_source(Arc::new(self))
    }

    fn select(&self, state: &dyn Session, parts: &[Part], filters: &[df::Expr]) -> Result<Select> {
        let conditions = Conditions(self.table.design());
        let schema = DFSchema::try_from(self.schema.clone())?;
        let physical = |filter: &df::Expr| state.create_physical_expr(filter.clone(), &schema).ok();
        let filters = Vec::from_iter(filters.iter().map(physical));
        let fields = parts
            .iter()
            .filter_map(|part| if let Part::Field(at) = part { Some(*at) } else { None });
        let filter = Expr::All(filters.iter().flatten().map(|it| conditions.wider(it)).collect());
        let mut select = Select::of_fields(fields, (!filters.is_empty()).then_some(filter));
        if let Search::Open(Some((order, records))) = &self.search
            && filters
                .iter()
                .all(|filter| filter.as_ref().and_then(|it| conditions.exact(it)).is_some())
        {
            (select.order, select.limit) = (order.clone(), Some(*records));
        }
        Ok(select)
    }
}

#[async_trait::async_trait]
impl TableProvider for Source {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&df::Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[df::Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let all = Vec::from_iter(0..self.parts.len());
        let projection = projection.unwrap_or(&all);
        let parts = Vec::from_iter(projection.iter().map(|&at| self.parts[at]));
        let chosen = match &self.search {
            Search::Chosen(chosen) => Ok(chosen.clone()),
            Search::Open(_) => Err(self.select(state, &parts, filters)?),
        };
        let schema = Arc::new(self.schema.project(projection)?);
        Ok(Arc::new(ScanExec::new(self, parts, schema, chosen).map_err(error::of)?))
    }
}
