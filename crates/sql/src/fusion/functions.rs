//! DataFusion's own functions: which a query may call, and what is mended so that they answer as
//! PostgreSQL's do.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use datafusion::arrow::datatypes::{DataType, IntervalUnit};
use datafusion::common::{DFSchema, Result, ScalarValue, plan_err};
use datafusion::execution::SessionStateDefaults;
use datafusion::logical_expr::expr::WindowFunctionParams;
use datafusion::logical_expr::{
    self as df, AggregateUDF, ExprSchemable, Operator, ScalarUDF, WindowFrame, WindowFrameBound,
    WindowFrameUnits, WindowFunctionDefinition, WindowUDF,
};
use rowhouse_types::{Decimal, Period, nearest};

use super::calls::Call;
use super::columns::is_foreign;
use super::term::Term;
use super::{Rules, intervals, sum};
use crate::statement::Fault;

/// What those start with that know no zone, tell of DataFusion itself, or work on types that no field has.
const LEFT_OUT: [&str; 21] = [
    "arrow_",
    "cast_to",
    "current_",
    "date_bin",
    "date_trunc",
    "datetrunc",
    "from_unixtime",
    "get_field",
    "input_file",
    "file_row",
    "named_struct",
    "now",
    "quantile_",
    "struct",
    "to_date",
    "to_local",
    "to_time",
    "today",
    "try_cast",
    "union_",
    "version",
];

/// PostgreSQL's patterns for `to_char`, the longer before those that they start with.
const PATTERNS: [(&str, &str); 20] = [
    ("YYYY", "%Y"),
    ("IYYY", "%G"),
    ("YY", "%y"),
    ("FMMonth", "%B"),
    ("Month", "%B"),
    ("Mon", "%b"),
    ("MM", "%m"),
    ("FMDay", "%A"),
    ("Day", "%A"),
    ("Dy", "%a"),
    ("DDD", "%j"),
    ("DD", "%d"),
    ("HH24", "%H"),
    ("HH12", "%I"),
    ("HH", "%I"),
    ("MI", "%M"),
    ("SS", "%S"),
    ("MS", "%3f"),
    ("AM", "%p"),
    ("IW", "%V"),
];

pub(super) struct Functions {
    pub scalar: HashMap<String, Arc<ScalarUDF>>,
    pub aggregate: HashMap<String, Arc<AggregateUDF>>,
    pub window: HashMap<String, Arc<WindowUDF>>,
}

pub(super) static FUNCTIONS: LazyLock<Functions> = LazyLock::new(|| {
    macro_rules! by_name {
        ($all:expr) => {{
            let named = $all.into_iter().flat_map(|it| {
                let names = [&[it.name().to_owned()], it.aliases()].concat();
                names.into_iter().map(move |name| (name, it.clone()))
            });
            named
                .filter(|(name, _)| !LEFT_OUT.iter().any(|start| name.starts_with(start)))
                .collect()
        }};
    }
    Functions {
        scalar: by_name!(datafusion::functions::all_default_functions()),
        aggregate: by_name!(SessionStateDefaults::default_aggregate_functions()),
        window: by_name!(SessionStateDefaults::default_window_functions()),
    }
});

pub(super) fn check(name: &str, span: &Range<usize>) -> Result<(), Fault> {
    let Functions { scalar, aggregate, window } = &*FUNCTIONS;
    if scalar.contains_key(name) || aggregate.contains_key(name) || window.contains_key(name) {
        return Ok(());
    }
    let theirs = scalar.keys().chain(aggregate.keys()).chain(window.keys()).map(String::as_str);
    let mut known = Vec::from_iter(
        theirs.chain(Call::NAMED.map(|(name, _)| name)).chain(Period::ALL.map(Period::name)),
    );
    known.sort_unstable();
    let help = nearest(name, known)
        .map_or("the manual's page on SQL lists them".to_owned(), |near| {
            format!("did you mean `{near}`?")
        });
    Err(Fault::new(span, format!("there is no function called {name}()"))
        .because(rowhouse_table::Reason::NoFunction)
        .help(help))
}

pub(super) fn mend(mut expr: df::Expr, schema: &DFSchema) -> Result<df::Expr> {
    match &mut expr {
        df::Expr::AggregateFunction(call) => {
            mend_aggregate(&mut call.func, &mut call.params.args, schema)?
        }
        df::Expr::WindowFunction(call) => {
            if let WindowFunctionDefinition::AggregateUDF(function) = &mut call.fun {
                mend_aggregate(function, &mut call.params.args, schema)?;
            }
            mend_frame(&mut call.params, schema)?;
        }
        df::Expr::SimilarTo(like) => {
            let Some(Some(pattern)) = like.pattern.as_literal().and_then(ScalarValue::try_as_str)
            else {
                return plan_err!("SIMILAR TO takes a constant pattern");
            };
            let regex = df::lit(regex_of(pattern, like.escape_char.unwrap_or('\\')));
            let op = if like.negated { Operator::RegexNotMatch } else { Operator::RegexMatch };
            return Ok(df::binary_expr((*like.expr).clone(), op, regex));
        }
        df::Expr::Case(case) => {
            let results = case.when_then_expr.iter_mut().map(|(_, result)| &mut **result);
            keep_exact(results.chain(case.else_expr.as_deref_mut()).collect(), schema)?;
        }
        df::Expr::ScalarFunction(call) => match (call.func.name(), &mut call.args[..]) {
            ("coalesce" | "nvl" | "nullif" | "greatest" | "least", arguments) => {
                keep_exact(arguments.iter_mut().collect(), schema)?
            }
            ("date_part", [unit, subject]) => {
                let name = unit.as_literal().and_then(|it| it.try_as_str()?).unwrap_or_default();
                let name = name.to_lowercase().trim_end_matches('s').to_owned();
                if matches!(
                    subject.get_type(schema)?,
                    DataType::Interval(_) | DataType::Duration(_)
                ) {
                    return match intervals::extracted(&name, subject.clone()) {
                        Some(part) => Ok(part.expr),
                        None => plan_err!(
                            "an interval has an epoch, and the units from year to microsecond"
                        ),
                    };
                }
                // These would lose their fractions.
                let micros = match &*name {
                    "second" => 1e6,
                    "millisecond" => 1e3,
                    _ => return Ok(expr),
                };
                *unit = df::lit("microsecond");
                return Ok(df::cast(expr, DataType::Float64) / df::lit(micros));
            }
            ("to_char", [_, pattern]) => {
                if let Some(Some(text)) = pattern.as_literal().and_then(ScalarValue::try_as_str) {
                    *pattern = df::lit(strftime(text)?);
                }
            }
            _ => {}
        },
        _ => {}
    }
    Ok(expr)
}

fn mend_aggregate(
    function: &mut Arc<AggregateUDF>,
    arguments: &mut [df::Expr],
    schema: &DFSchema,
) -> Result<()> {
    let Some(argument) = arguments.first_mut() else { return Ok(()) };
    match function.name() {
        name @ ("sum" | "avg") => {
            let term = Term::typed(argument.clone(), schema)?;
            if !(is_foreign(&term.ty) || term.ty.is_temporal() || term.ty == DataType::BinaryView) {
                let (own, term) = sum::of(name == "avg", term, Rules::General);
                (*function, *argument) = (own, term.expr);
            }
        }
        // These would give the argument's own type, and drop the fraction.
        "median" | "approx_median" | "approx_percentile_cont"
            if argument.get_type(schema)?.is_numeric() =>
        {
            *argument = df::cast(argument.clone(), DataType::Float64);
        }
        _ => {}
    }
    Ok(())
}

/// A `RANGE` of days or months goes by the zone's clocks. Arrow would fail where they change.
fn mend_frame(window: &mut WindowFunctionParams, schema: &DFSchema) -> Result<()> {
    use WindowFrameBound::{Following, Preceding};
    let WindowFrame { units, start_bound, end_bound, .. } = &window.window_frame;
    let has_days = |bound: &WindowFrameBound| {
        let (Preceding(offset) | Following(offset)) = bound else { return false };
        let interval = offset.cast_to(&DataType::Interval(IntervalUnit::MonthDayNano));
        matches!(interval, Ok(ScalarValue::IntervalMonthDayNano(Some(it))) if it.months != 0 || it.days != 0)
    };
    if let (WindowFrameUnits::Range, [order]) = (units, &mut window.order_by[..])
        && let DataType::Timestamp(unit, _) = order.expr.get_type(schema)?
        && (has_days(start_bound) || has_days(end_bound))
    {
        let local = datafusion::functions::datetime::to_local_time().call(vec![order.expr.clone()]);
        order.expr = df::cast(local, DataType::Timestamp(unit, None));
    }
    Ok(())
}

/// A pattern of `SIMILAR TO` as a regular expression.
fn regex_of(pattern: &str, escape: char) -> String {
    let (mut regex, mut is_in_class) = (String::new(), false);
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match character {
            _ if character == escape => regex.extend(['\\'].into_iter().chain(characters.next())),
            '%' if !is_in_class => regex += ".*",
            '_' if !is_in_class => regex += ".",
            '.' | '^' | '$' | '\\' if !is_in_class => regex.extend(['\\', character]),
            _ => {
                is_in_class = character == '[' || is_in_class && character != ']';
                regex.push(character);
            }
        }
    }
    format!("(?s)^(?:{regex})$")
}

/// A literal such as `0.5` must not turn the decimals beside it into floats.
fn keep_exact(mut branches: Vec<&mut df::Expr>, schema: &DFSchema) -> Result<()> {
    let types =
        branches.iter().map(|branch| branch.get_type(schema)).collect::<Result<Vec<_>>>()?;
    for branch in branches.iter_mut().filter(|_| types.iter().any(DataType::is_decimal)) {
        if let Some(ScalarValue::Float64(Some(x))) = branch.as_literal()
            && let Some(exact) = Decimal::parse(&format!("{x:e}"))
        {
            **branch =
                df::lit(ScalarValue::Decimal128(Some(exact.units()), 38, exact.scale() as i8));
        }
    }
    Ok(())
}

/// A pattern with a `%` is one of strftime already.
fn strftime(pattern: &str) -> Result<String> {
    let (mut rest, mut out) = (pattern, String::new());
    while let Some(first) = rest.chars().next().filter(|_| !pattern.contains('%')) {
        let starts = |own: &str| {
            rest.starts_with(own)
                || rest.starts_with(&own.to_lowercase()) && own == own.to_uppercase()
        };
        let length = match PATTERNS.iter().find(|(own, _)| starts(own)) {
            Some((own, theirs)) => (out += theirs, own.len()).1,
            None if first == '"' => {
                let text = rest[1..].split('"').next().unwrap_or_default();
                (out += text, rest.len().min(text.len() + 2)).1
            }
            None if first.is_ascii_alphabetic() && first != 'T' => {
                let known = Vec::from_iter(PATTERNS.map(|(own, _)| own)).join(", ");
                return Err(super::error::compute(format!(
                    "to_char() has no pattern at `{rest}`; it has {known}, and text in double quotes"
                )));
            }
            None => (out.push(first), first.len_utf8()).1,
        };
        rest = &rest[length..];
    }
    Ok(out + rest)
}
