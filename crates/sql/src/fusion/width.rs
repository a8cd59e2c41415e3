//! DataFusion sizes its batches in rows, so wide rows could make one larger than a query's memory.
//!
//! Scans, joins and the functions that multiply text tell what they make. If that is too wide before any row
//! has been given out, the query starts again with fewer rows to a batch.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::compute::kernels::length::length;
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::Result;
use datafusion::logical_expr::{
    self as df, ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};
use rowhouse_table::{Demand, Resources};

use super::error;
use super::memory::memory_of;
use crate::scan::QueryError;

const MOST_ROWS: usize = 8192;
/// A function's result is copied about so often on its way through a plan.
const COPIES: usize = 4;

/// That of one run of a statement.
#[derive(Debug)]
pub(super) struct Width {
    resources: Resources,
    state: Mutex<State>,
}

#[derive(Clone, Copy, Debug)]
enum State {
    /// A batch has so many rows.
    Watching(usize),
    /// A row has so many bytes.
    TooWide(usize),
    /// The query cannot start again.
    Settled,
}

/// The rows that one thread has made towards a batch.
#[derive(Default)]
pub(super) struct Made {
    pub rows: usize,
    pub bytes: usize,
}

impl Made {
    /// Counts a text for each row that shares it, since the next operator may copy it.
    pub(super) fn add_texts(&mut self, batch: &RecordBatch) {
        let bytes = |column: &ArrayRef| match column.data_type() {
            DataType::Utf8View => column.as_string_view().total_buffer_bytes_used(),
            DataType::BinaryView => column.as_binary_view().total_buffer_bytes_used(),
            _ => 0,
        };
        self.rows += batch.num_rows();
        self.bytes += batch.columns().iter().map(bytes).sum::<usize>();
    }
}

/// The rows of a batch, for rows of `row_bytes`, or 0 if that is not known. A merge holds a batch of each
/// run, so with little memory they must be small.
pub(super) fn batch_rows(resources: &Resources, row_bytes: usize) -> usize {
    let bytes = memory_of(resources) / resources.threads;
    let usual = (bytes / 8192).clamp(128, MOST_ROWS);
    (bytes / 16).checked_div(row_bytes).map_or(usual, |rows| rows.clamp(1, usual))
}

impl Width {
    pub(super) fn new(resources: &Resources) -> Self {
        Self { resources: resources.clone(), state: Mutex::new(State::Settled) }
    }

    /// Comes before each attempt.
    pub(super) fn watch(&self, batch_rows: usize) {
        *self.state() = if batch_rows > 1 { State::Watching(batch_rows) } else { State::Settled };
    }

    /// Fails if a batch of such rows would take half of a thread's memory.
    pub(super) fn check(&self, made: &mut Made) -> Result<(), QueryError> {
        let mut state = self.state();
        let State::Watching(batch_rows) = *state else { return Ok(()) };
        let most = memory_of(&self.resources) / self.resources.threads / 2;
        let row_bytes = made.bytes / made.rows.max(1);
        if made.bytes > most && row_bytes > most / batch_rows {
            *state = State::TooWide(row_bytes);
            return Err(error::out_of_memory());
        }
        if made.rows >= batch_rows {
            *made = Made::default();
        }
        Ok(())
    }

    /// Comes before a row is given out.
    pub(super) fn settle(&self) -> Result<()> {
        match &mut *self.state() {
            State::TooWide(_) => return Err(error::of(error::out_of_memory())),
            state => *state = State::Settled,
        }
        Ok(())
    }

    /// The bytes of a row, if those have ended the attempt.
    pub(super) fn excess(&self) -> Option<usize> {
        if let State::TooWide(bytes) = *self.state() { Some(bytes) } else { None }
    }

    /// Has a function that multiplies text tell of its result before it makes it.
    pub(super) fn guard(self: &Arc<Self>, mut expr: df::Expr) -> df::Expr {
        if let df::Expr::ScalarFunction(call) = &mut expr
            && ["repeat", "lpad", "rpad"].contains(&call.name())
        {
            call.func = ScalarUDF::from(Guarded(call.func.clone(), self.clone())).into();
        }
        expr
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn numbers(array: &ArrayRef) -> Result<Vec<f64>> {
    let floats = cast(array, &DataType::Float64)?;
    Ok(floats.as_primitive::<Float64Type>().iter().map(|it| it.unwrap_or(0.0)).collect())
}

/// The bytes of each text.
pub(super) fn lengths(texts: &ArrayRef) -> Result<Vec<f64>> {
    numbers(&if texts.data_type().is_null() { texts.clone() } else { length(texts)? })
}

/// Its arguments start with a text and a count.
#[derive(Debug)]
struct Guarded(Arc<ScalarUDF>, Arc<Width>);

impl Guarded {
    fn result_of(&self, arguments: &[ColumnarValue]) -> Result<Made> {
        let column = |at: usize| match &arguments[at] {
            ColumnarValue::Array(array) => Ok(array.clone()),
            ColumnarValue::Scalar(scalar) => scalar.to_array(),
        };
        let counts = numbers(&column(1)?)?;
        let units = match self.name() {
            "repeat" => lengths(&column(0)?)?,
            _ => vec![1.0],
        };
        let rows = counts.len().max(units.len());
        let each = counts.iter().cycle().zip(units.iter().cycle()).take(rows);
        let bytes: f64 = each.map(|(count, unit)| count.max(0.0) * unit).sum();
        Ok(Made { rows, bytes: bytes as usize })
    }
}

impl ScalarUDFImpl for Guarded {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.0.return_type(arguments)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let Self(function, width) = self;
        let mut made = self.result_of(&call.args)?;
        let held = Demand::Rows(made.bytes.saturating_mul(COPIES));
        if call.args.iter().all(|argument| matches!(argument, ColumnarValue::Scalar(_))) {
            // A constant is made once, and may then be copied into every row.
            made = Made { rows: MOST_ROWS, bytes: made.bytes.saturating_mul(MOST_ROWS) };
        }
        width.check(&mut made).map_err(error::of)?;
        width.resources.hold(held).map_err(|refusal| error::of(refusal.into()))?;
        function.invoke_with_args(call)
    }
}

impl PartialEq for Guarded {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Eq for Guarded {}

impl Hash for Guarded {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.hash(hasher);
    }
}
