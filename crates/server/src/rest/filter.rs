//! A scanner's filter, which is JSON whatever the scanner's own format is.

use std::ops::Bound;

use rowhouse_hbase_proto::proto::{Pair, filter as message};
use rowhouse_hbase_proto::{Message, convert};
use rowhouse_model::filter::{
    BitOp, Column, Comparator, CompareOp, Comparison, PageStart, Pattern,
};
use rowhouse_model::{Bytes, Filter};

use super::tree::Tree;
use super::{Refusal, Result};

pub(super) fn from_json(json: &str) -> Result<Filter> {
    if !json.trim_start().starts_with('{') {
        return Err(Refusal::bad(
            r#"a scanner's filter is JSON, such as {"type":"PrefixFilter","value":"YQ=="}. The filter language goes in /TABLE/*?filter="#,
        ));
    }
    Tree::from_json("filter", json.as_bytes())?.whole(filter)
}

/// The parser of JSON limits how deep this goes, to less than [`Filter::MAX_DEPTH`].
fn filter(model: &mut Tree) -> Result<Filter> {
    let value = |model: &mut Tree| model.need("value", Tree::bytes);
    let inner = |model: &mut Tree| {
        let why = "a SkipFilter or WhileMatchFilter has one filter in its filters";
        let only = <[Filter; 1]>::try_from(model.children("filters", filter)?);
        only.map(|[inner]| Box::new(inner)).map_err(|_| Refusal::bad(why))
    };
    let kind = model.need("type", Tree::text)?;
    Ok(match kind.as_str() {
        "FilterList" => {
            let lists =
                [("MUST_PASS_ALL", Filter::All as fn(_) -> _), ("MUST_PASS_ONE", Filter::Any)];
            op(model, &lists)?(model.children("filters", filter)?)
        }
        "SkipFilter" => Filter::Skip(inner(model)?),
        "WhileMatchFilter" => Filter::While(inner(model)?),
        "RowFilter" => Filter::Row(comparison(model)?),
        "FamilyFilter" => Filter::Family(comparison(model)?),
        "QualifierFilter" => Filter::Qualifier(comparison(model)?),
        "ValueFilter" => Filter::Value(comparison(model)?),
        "PrefixFilter" => Filter::Prefix(value(model)?),
        "InclusiveStopFilter" => Filter::InclusiveStop(value(model)?),
        "ColumnPrefixFilter" => Filter::ColumnPrefixes([value(model)?].into()),
        "MultipleColumnPrefixFilter" => {
            Filter::ColumnPrefixes(model.all_bytes("prefixes")?.into_iter().collect())
        }
        "PageFilter" => Filter::Page(model.need("value", Tree::parsed)?),
        "RandomRowFilter" => Filter::RandomRow(model.need("chance", Tree::parsed)?),
        "ColumnCountGetFilter" => Filter::ColumnCount(model.need("limit", Tree::parsed)?),
        "ColumnPaginationFilter" => Filter::ColumnPage {
            limit: model.need("limit", Tree::parsed)?,
            start: PageStart::Offset(model.need("offset", Tree::parsed)?),
        },
        "ColumnRangeFilter" => {
            Filter::ColumnRange(bound(model, "minColumn")?, bound(model, "maxColumn")?)
        }
        "FirstKeyOnlyFilter" => Filter::FirstKeyOnly,
        "KeyOnlyFilter" => Filter::KeyOnly { length_as_value: false },
        "TimestampsFilter" => {
            let timestamps = model.children("timestamps", |one| one.need("$", Tree::parsed))?;
            Filter::Timestamps(timestamps.into_iter().collect())
        }
        "SingleColumnValueFilter" | "SingleColumnValueExcludeFilter" => Filter::SingleColumnValue {
            column: column(model)?,
            comparison: comparison(model)?,
            filter_if_missing: model.parsed("ifMissing")?.unwrap_or(false),
            latest_version_only: model.parsed("latestVersion")?.unwrap_or(true),
            exclude: kind.contains("Exclude"),
        },
        "DependentColumnFilter" => Filter::DependentColumn {
            column: column(model)?,
            comparison: Some(comparison(model)?).filter(|test| test.0 != CompareOp::Never),
            exclude: model.parsed("dropDependentColumn")?.unwrap_or(false),
        },
        "MultiRowRangeFilter" => {
            as_in_rpc(&kind, &message::Ranges { ranges: model.children("ranges", range)? })?
        }
        "FuzzyRowFilter" => {
            let keys_and_masks = model.children("fuzzyKeys", |key| {
                let name = key.need("key", Tree::bytes)?;
                Ok(Pair { name, value: key.need("mask", Tree::bytes)? })
            })?;
            as_in_rpc(&kind, &message::Fuzzy { keys_and_masks, is_second_mask_form: Some(true) })?
        }
        _ => return Err(Refusal::bad(format!("{kind:?} is not a type of filter"))),
    })
}

/// For the filters whose arguments have rules of their own.
fn as_in_rpc(kind: &str, message: &impl Message) -> Result<Filter> {
    let name = format!("org.apache.hadoop.hbase.filter.{kind}").into();
    convert::filter(&Pair { name, value: message.encode_to_vec().into() }).map_err(Refusal::bad)
}

fn range(model: &mut Tree) -> Result<message::Range> {
    Ok(message::Range {
        low: model.bytes("startRow")?,
        includes_low: model.parsed("startRowInclusive")?.or(Some(true)),
        high: model.bytes("stopRow")?,
        includes_high: model.parsed("stopRowInclusive")?,
    })
}

fn bound(model: &mut Tree, name: &str) -> Result<Bound<Bytes>> {
    Ok(match (model.bytes(name)?, model.parsed(&format!("{name}Inclusive"))?) {
        (None, _) => Bound::Unbounded,
        (Some(qualifier), Some(true)) => Bound::Included(qualifier),
        (Some(qualifier), _) => Bound::Excluded(qualifier),
    })
}

fn column(model: &mut Tree) -> Result<Column> {
    let family = model.need("family", Tree::bytes)?;
    Ok(Column { family, qualifier: model.bytes("qualifier")?.unwrap_or_default() })
}

fn comparison(model: &mut Tree) -> Result<Comparison> {
    use CompareOp::*;
    let ops = [
        ("LESS", Less),
        ("LESS_OR_EQUAL", LessOrEqual),
        ("EQUAL", Equal),
        ("NOT_EQUAL", NotEqual),
        ("GREATER_OR_EQUAL", GreaterOrEqual),
        ("GREATER", Greater),
        ("NO_OP", Never),
    ];
    let found =
        model.need("comparator", |model, name| Ok(model.children(name, comparator)?.pop()))?;
    Ok(Comparison(op(model, &ops)?, found))
}

fn comparator(model: &mut Tree) -> Result<Comparator> {
    Ok(match model.need("type", Tree::text)?.as_str() {
        "BinaryComparator" => Comparator::Binary(model.need("value", Tree::bytes)?),
        "BinaryPrefixComparator" => Comparator::BinaryPrefix(model.need("value", Tree::bytes)?),
        "BitComparator" => Comparator::Bit(
            op(model, &[("AND", BitOp::And), ("OR", BitOp::Or), ("XOR", BitOp::Xor)])?,
            model.need("value", Tree::bytes)?,
        ),
        "NullComparator" => Comparator::Null,
        "SubstringComparator" => Comparator::Substring(model.need("value", Tree::text)?),
        "RegexStringComparator" => {
            let pattern = Pattern::new(&model.need("value", Tree::text)?, Pattern::DOTALL, "UTF-8");
            Comparator::Regex(pattern.map_err(Refusal::bad)?)
        }
        other => return Err(Refusal::bad(format!("{other:?} is not a type of comparator"))),
    })
}

fn op<T: Copy>(model: &mut Tree, choices: &[(&str, T)]) -> Result<T> {
    let word = model.need("op", Tree::text)?;
    choices.iter().find(|choice| choice.0 == word).map(|choice| choice.1).ok_or_else(|| {
        let words: Vec<_> = choices.iter().map(|choice| choice.0).collect();
        Refusal::bad(format!("op is {word:?}, and must be one of {}", words.join(", ")))
    })
}
