//! Filters and comparators, each as the name of its Java class and a message.
//!
//! Some of HBase's filters that seek are faulty, and are sent as others that mean the same.
//! `PrefixFilter` can throw. Backwards, those that seek rows lose rows, and within an OR those that
//! seek columns lose cells. A `SkipFilter` shows no row keys to what is in it, so there no filter
//! seeks rows, and two that judge row keys alike need not mean the same.

use std::ops::Bound;

use bytes::Bytes;
use prost::Message;
use rowhouse_model::filter::{BitOp, Column, Comparator, CompareOp, Comparison, PageStart};
use rowhouse_model::{Error, ErrorKind, Filter, KeyRange, PatternExt, Result};

use super::LARGEST_COUNT;
use crate::convert::filter::{COMPARE_OPS, PACKAGE};
use crate::proto::{Empty, Flag, Number, Pair, Text, filter as body};

pub(super) fn filter(filter: &Filter, reversed: bool) -> Result<Pair> {
    translate(filter, reversed, false)
}

fn translate(filter: &Filter, reversed: bool, in_skip: bool) -> Result<Pair> {
    let nested = |inner: &Filter| translate(inner, reversed, in_skip);
    let list = |op, filters: &[Filter]| {
        let filters = filters.iter().map(nested).collect::<Result<_>>()?;
        Ok::<_, Error>(named("FilterList", body::List { op, filters }))
    };
    let count = |count: u32| count.min(LARGEST_COUNT) as i32;
    Ok(match filter {
        Filter::All(filters) => list(1, filters)?,
        Filter::Any(filters) if reversed => {
            list(2, &Vec::from_iter(filters.iter().map(unseeking)))?
        }
        Filter::Any(filters) => list(2, filters)?,
        Filter::Skip(inner) => {
            named("SkipFilter", body::Wrapped { filter: translate(inner, reversed, true)? })
        }
        // There it refuses every row.
        Filter::Prefix(_) | Filter::Nothing if in_skip => {
            named("PrefixFilter", operand(&Bytes::from_static(b"\0")))
        }
        Filter::While(inner) => named("WhileMatchFilter", body::Wrapped { filter: nested(inner)? }),
        Filter::Row(test) => compared("RowFilter", test)?,
        Filter::Family(test) => compared("FamilyFilter", test)?,
        Filter::Qualifier(test) => compared("QualifierFilter", test)?,
        Filter::Value(test) => compared("ValueFilter", test)?,
        Filter::Prefix(prefix) => nested(&Filter::RowRanges(vec![KeyRange::prefix(prefix)]))?,
        Filter::InclusiveStop(row) => named("InclusiveStopFilter", operand(row)),
        Filter::RowRanges(ranges) => {
            let ranges: Vec<_> = ranges.iter().filter(|range| !range.is_empty()).collect();
            match reversed {
                _ if ranges.is_empty() => nested(&Filter::Nothing)?,
                true if !in_skip => list(2, &Vec::from_iter(ranges.into_iter().map(within)))?,
                _ => row_ranges(&ranges),
            }
        }
        Filter::FuzzyRow(_) if reversed => {
            let message = "HBase's FuzzyRowFilter loses rows or never returns in a reversed scan: \
                           scan forwards, or use a RowFilter with a pattern";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Filter::FuzzyRow(patterns) => fuzzy(patterns),
        // FilterAllFilter is only in HBase's tests.
        Filter::Nothing => {
            compared("RowFilter", &Comparison(CompareOp::Never, Comparator::Binary(Bytes::new())))?
        }
        Filter::Page(rows) => {
            named("PageFilter", Number { value: (*rows).try_into().unwrap_or(i64::MAX) })
        }
        Filter::RandomRow(chance) => named("RandomRowFilter", body::Chance { chance: *chance }),
        Filter::ColumnPrefixes(prefixes) => match prefixes.first() {
            Some(only) if prefixes.len() == 1 => named("ColumnPrefixFilter", operand(only)),
            _ => named("MultipleColumnPrefixFilter", operands(prefixes)),
        },
        Filter::UpToQualifier(all) => named("FirstKeyValueMatchingQualifiersFilter", operands(all)),
        Filter::ColumnRange(low, high) => {
            let [(low, includes_low), (high, includes_high)] = [low, high].map(bound);
            named("ColumnRangeFilter", body::Range { low, includes_low, high, includes_high })
        }
        Filter::ColumnCount(columns) => {
            named("ColumnCountGetFilter", Number { value: count(*columns).into() })
        }
        Filter::ColumnPage { limit, start } => {
            let (offset, first_column) = match start {
                PageStart::Offset(offset) => (Some(count(*offset)), None),
                PageStart::Qualifier(qualifier) => (None, Some(qualifier.clone())),
            };
            let page = body::Page { limit: count(*limit), offset, first_column };
            named("ColumnPaginationFilter", page)
        }
        Filter::FirstKeyOnly => named("FirstKeyOnlyFilter", Empty {}),
        Filter::KeyOnly { length_as_value } => {
            named("KeyOnlyFilter", Flag { value: *length_as_value })
        }
        Filter::Timestamps(all) => named(
            "TimestampsFilter",
            body::Timestamps { timestamps: all.iter().copied().collect() },
        ),
        Filter::ColumnValue(column, test) => {
            named("ColumnValueFilter", column_value(column, test)?)
        }
        Filter::SingleColumnValue {
            column,
            comparison,
            filter_if_missing,
            latest_version_only,
            exclude,
        } => {
            let inner = body::ColumnValue {
                filter_if_missing: Some(*filter_if_missing),
                latest_version_only: Some(*latest_version_only),
                ..column_value(column, comparison)?
            };
            match exclude {
                true => {
                    named("SingleColumnValueExcludeFilter", body::ExcludedColumnValue { inner })
                }
                false => named("SingleColumnValueFilter", inner),
            }
        }
        Filter::DependentColumn { column, comparison: test, exclude } => {
            let untested = body::Comparison { op: op_code(CompareOp::Never), comparator: None };
            let Column { family, qualifier } = column.clone();
            let comparison = test.as_ref().map_or(Ok(untested), comparison)?;
            let dependent =
                body::Dependent { comparison, family, qualifier, exclude: Some(*exclude) };
            named("DependentColumnFilter", dependent)
        }
        other => return Err(unknown_to_hbase(other)),
    })
}

fn unknown_to_hbase(what: &impl std::fmt::Debug) -> Error {
    Error::new(ErrorKind::Unsupported, format!("{what:?} cannot be sent to HBase"))
}

/// The same filter, with comparisons in the place of seeks to columns.
fn unseeking(filter: &Filter) -> Filter {
    let qualifier = |op, with| Filter::Qualifier(Comparison(op, with));
    let side = |bound: &Bound<Bytes>, including, excluding| match bound.clone() {
        Bound::Included(end) => Some(qualifier(including, Comparator::Binary(end))),
        Bound::Excluded(end) => Some(qualifier(excluding, Comparator::Binary(end))),
        Bound::Unbounded => None,
    };
    match filter {
        Filter::All(filters) => Filter::All(filters.iter().map(unseeking).collect()),
        Filter::ColumnPrefixes(prefixes) => {
            let starts_with = |prefix: &Bytes| {
                qualifier(CompareOp::Equal, Comparator::BinaryPrefix(prefix.clone()))
            };
            Filter::Any(prefixes.iter().map(starts_with).collect())
        }
        Filter::ColumnRange(low, high) => {
            let low = side(low, CompareOp::GreaterOrEqual, CompareOp::Greater);
            let high = side(high, CompareOp::LessOrEqual, CompareOp::Less);
            Filter::All(low.into_iter().chain(high).collect())
        }
        other => other.clone(),
    }
}

fn within(KeyRange { start, stop }: &KeyRange) -> Filter {
    let row = |op, key: &Bytes| Filter::Row(Comparison(op, Comparator::Binary(key.clone())));
    let below = (!stop.is_empty()).then(|| row(CompareOp::Less, stop));
    Filter::All([row(CompareOp::GreaterOrEqual, start)].into_iter().chain(below).collect())
}

fn row_ranges(ranges: &[&KeyRange]) -> Pair {
    let range = |range: &&KeyRange| body::Range {
        low: Some(range.start.clone()),
        includes_low: Some(true),
        high: Some(range.stop.clone()),
        includes_high: Some(false),
    };
    named("MultiRowRangeFilter", body::Ranges { ranges: ranges.iter().map(range).collect() })
}

fn fuzzy(patterns: &[Vec<Option<u8>>]) -> Pair {
    let key_and_mask = |pattern: &Vec<Option<u8>>| Pair {
        name: pattern.iter().map(|byte| byte.unwrap_or(0)).collect(),
        value: pattern.iter().map(|byte| if byte.is_some() { 0xff } else { 2 }).collect(),
    };
    let keys_and_masks = patterns.iter().map(key_and_mask).collect();
    named("FuzzyRowFilter", body::Fuzzy { keys_and_masks, is_second_mask_form: Some(true) })
}

fn bound(bound: &Bound<Bytes>) -> (Option<Bytes>, Option<bool>) {
    match bound {
        Bound::Included(qualifier) => (Some(qualifier.clone()), Some(true)),
        Bound::Excluded(qualifier) => (Some(qualifier.clone()), Some(false)),
        Bound::Unbounded => (None, None),
    }
}

fn column_value(column: &Column, test: &Comparison) -> Result<body::ColumnValue> {
    let Column { family, qualifier } = column.clone();
    let body::Comparison { op, comparator } = comparison(test)?;
    Ok(body::ColumnValue { family, qualifier, op, comparator, ..Default::default() })
}

fn compared(class: &str, test: &Comparison) -> Result<Pair> {
    Ok(named(class, body::Compared { comparison: comparison(test)? }))
}

fn comparison(Comparison(op, with): &Comparison) -> Result<body::Comparison> {
    Ok(body::Comparison { op: op_code(*op), comparator: Some(comparator(with)?) })
}

pub(super) fn op_code(op: CompareOp) -> i32 {
    COMPARE_OPS.iter().position(|known| *known == op).expect("every operator has a code") as i32
}

pub(super) fn comparator(comparator: &Comparator) -> Result<Pair> {
    let of_bytes = |class, bytes: &Bytes, bit_op| {
        named(class, body::Comparator { operand: operand(bytes), bit_op })
    };
    Ok(match comparator {
        Comparator::Binary(bytes) => of_bytes("BinaryComparator", bytes, None),
        Comparator::BinaryPrefix(bytes) => of_bytes("BinaryPrefixComparator", bytes, None),
        Comparator::BigDecimal(bytes) => of_bytes("BigDecimalComparator", bytes, None),
        Comparator::Long(number) => {
            of_bytes("LongComparator", &Bytes::copy_from_slice(&number.to_be_bytes()), None)
        }
        Comparator::Bit(op, bytes) => {
            let code = match op {
                BitOp::And => 1,
                BitOp::Or => 2,
                BitOp::Xor => 3,
            };
            of_bytes("BitComparator", bytes, Some(code))
        }
        Comparator::BinaryComponent(bytes, offset) => {
            let offset = (*offset).min(LARGEST_COUNT as usize) as u32;
            named("BinaryComponentComparator", body::Component { bytes: bytes.clone(), offset })
        }
        Comparator::Null => named("NullComparator", Empty {}),
        Comparator::Substring(text) => named("SubstringComparator", Text { value: text.clone() }),
        Comparator::Regex(pattern) => {
            let (pattern, flags, charset) = pattern.parts();
            let regex = body::Regex { pattern: pattern.into(), flags, charset: charset.into() };
            named("RegexStringComparator", regex)
        }
        other => return Err(unknown_to_hbase(other)),
    })
}

fn operand(bytes: &Bytes) -> body::Operand {
    body::Operand { bytes: Some(bytes.clone()) }
}

fn operands<'a>(all: impl IntoIterator<Item = &'a Bytes>) -> body::Operands {
    body::Operands { all: all.into_iter().cloned().collect() }
}

fn named(class: &str, message: impl Message) -> Pair {
    let name = [PACKAGE, class.as_bytes()].concat().into();
    Pair { name, value: message.encode_to_vec().into() }
}
