//! Filters and comparators, each sent as the name of its Java class and a message.

use std::ops::Bound;

use bytes::Bytes;
use prost::Message;
use rowhouse_model::filter::{
    BitOp, Column, Comparator, CompareOp, Comparison, PageStart, Pattern,
};
use rowhouse_model::{Escaped, Filter, FilterExt, KeyRange};

use super::Bounds;
use super::mutation::long;
use crate::proto::{Flag, Number, Pair, Text, filter as body};
use crate::{Exception, Result};

/// Each at the place of its code.
pub(super) const COMPARE_OPS: [CompareOp; 7] = {
    use CompareOp::*;
    [Less, LessOrEqual, Equal, NotEqual, GreaterOrEqual, Greater, Never]
};

pub(super) const PACKAGE: &[u8] = b"org.apache.hadoop.hbase.filter.";

/// One of HBase's built-in filters.
pub fn filter(pair: &Pair) -> Result<Filter> {
    nested(pair, 0)
}

fn nested(pair: &Pair, depth: usize) -> Result<Filter> {
    if depth > Filter::MAX_DEPTH {
        let why = format!("filters nest more than {} deep", Filter::MAX_DEPTH);
        return Err(Exception::invalid(why));
    }
    let inner = || nested(&decode::<body::Wrapped>(pair)?.filter, depth + 1);
    Ok(match class(pair) {
        "FilterList" => {
            let list: body::List = decode(pair)?;
            let filters = list.filters.iter().map(|filter| nested(filter, depth + 1));
            let filters = filters.collect::<Result<_>>()?;
            if list.op == 2 { Filter::Any(filters) } else { Filter::All(filters) }
        }
        "SkipFilter" => Filter::Skip(inner()?.into()),
        "WhileMatchFilter" => Filter::While(inner()?.into()),
        "FilterWrapper" => inner()?,
        _ if pair.name == super::spark::CLASS => super::spark::filter(&decode(pair)?, depth)?,
        _ => leaf(pair)?,
    })
}

fn leaf(pair: &Pair) -> Result<Filter> {
    let compared = || {
        decode(pair)
            .and_then(|body::Compared { comparison: c }| comparison(c.op, c.comparator.as_ref()))
    };
    let key = || decode::<body::Operand>(pair).map(|key| key.bytes.unwrap_or_default());
    let keys = || decode::<body::Operands>(pair).map(|keys| keys.all.into_iter().collect());
    let number = || count(decode::<Number>(pair)?.value);
    Ok(match class(pair) {
        "RowFilter" => Filter::Row(compared()?),
        "FamilyFilter" => Filter::Family(compared()?),
        "QualifierFilter" => Filter::Qualifier(compared()?),
        "ValueFilter" => Filter::Value(compared()?),
        "PrefixFilter" => Filter::Prefix(key()?),
        "InclusiveStopFilter" => Filter::InclusiveStop(key()?),
        "ColumnPrefixFilter" => Filter::ColumnPrefixes([key()?].into()),
        "MultipleColumnPrefixFilter" => Filter::ColumnPrefixes(keys()?),
        "FirstKeyValueMatchingQualifiersFilter" => Filter::UpToQualifier(keys()?),
        "PageFilter" => Filter::Page(number()?),
        "ColumnCountGetFilter" => Filter::ColumnCount(number()? as u32),
        "FirstKeyOnlyFilter" => Filter::FirstKeyOnly,
        "FilterAllFilter" => Filter::Nothing,
        "KeyOnlyFilter" => Filter::KeyOnly { length_as_value: decode::<Flag>(pair)?.value },
        "RandomRowFilter" => Filter::RandomRow(decode::<body::Chance>(pair)?.chance),
        "TimestampsFilter" => {
            Filter::Timestamps(decode::<body::Timestamps>(pair)?.timestamps.into_iter().collect())
        }
        "FuzzyRowFilter" => fuzzy(&decode(pair)?)?,
        "MultiRowRangeFilter" => row_ranges(decode(pair)?)?,
        "ColumnRangeFilter" => column_range(decode(pair)?),
        "ColumnPaginationFilter" => {
            let page: body::Page = decode(pair)?;
            let start = match page.first_column {
                Some(qualifier) => PageStart::Qualifier(qualifier),
                None => PageStart::Offset(count(page.offset.unwrap_or(0).into())? as u32),
            };
            Filter::ColumnPage { limit: count(page.limit.into())? as u32, start }
        }
        "ColumnValueFilter" => {
            let body::ColumnValue { family, qualifier, op, comparator, .. } = decode(pair)?;
            Filter::ColumnValue(Column { family, qualifier }, comparison(op, comparator.as_ref())?)
        }
        "SingleColumnValueFilter" => single_column(decode(pair)?, false)?,
        "SingleColumnValueExcludeFilter" => {
            single_column(decode::<body::ExcludedColumnValue>(pair)?.inner, true)?
        }
        "DependentColumnFilter" => {
            let body::Dependent { comparison: test, family, qualifier, exclude } = decode(pair)?;
            let comparison =
                test.comparator.map(|it| comparison(test.op, Some(&it))).transpose()?;
            let column = Column { family, qualifier };
            Filter::DependentColumn { column, comparison, exclude: exclude.unwrap_or(false) }
        }
        _ => return Err(unknown("filter", pair)),
    })
}

fn single_column(message: body::ColumnValue, exclude: bool) -> Result<Filter> {
    Ok(Filter::SingleColumnValue {
        comparison: comparison(message.op, message.comparator.as_ref())?,
        filter_if_missing: message.filter_if_missing(),
        latest_version_only: message.latest_version_only(),
        column: Column { family: message.family, qualifier: message.qualifier },
        exclude,
    })
}

/// A user's mask has 0 for fixed and 1 for free. Java sends 0xFF for fixed, and for free 2, or before
/// 1.2.2 it sent 0. Only some of the versions that send 2 say so.
fn fuzzy(message: &body::Fuzzy) -> Result<Filter> {
    let pattern = |Pair { name: key, value: mask }: &Pair| {
        if key.len() != mask.len() {
            return Err(Exception::invalid("a fuzzy key and its mask must be of one length"));
        }
        let is_rewritten = |free| mask.iter().all(|&byte| byte == 0xff || byte == free);
        let fixed = if is_rewritten(2) || (is_rewritten(0) && !message.is_second_mask_form()) {
            0xff
        } else {
            0
        };
        Ok(key.iter().zip(mask).map(|(&byte, &mask)| (mask == fixed).then_some(byte)).collect())
    };
    message.keys_and_masks.iter().map(pattern).collect::<Result<_>>().map(Filter::FuzzyRow)
}

fn row_ranges(message: body::Ranges) -> Result<Filter> {
    let range = |body::Range { low, includes_low, high, includes_high }| {
        let low = low.unwrap_or_default();
        let high = high.unwrap_or_default();
        if !high.is_empty() && (low > high || (low == high && includes_high != Some(true))) {
            let why = format!("{:?} to {:?} is not a range of rows", Escaped(&low), Escaped(&high));
            return Err(Exception::invalid(why));
        }
        Ok(Bounds::new(low, includes_low == Some(true), high, includes_high == Some(true))
            .into_range())
    };
    let ranges: Vec<KeyRange> = message.ranges.into_iter().map(range).collect::<Result<_>>()?;
    if ranges.is_empty() {
        return Err(Exception::invalid("a MultiRowRangeFilter needs a range"));
    }
    Ok(Filter::RowRanges(ranges))
}

fn column_range(body::Range { low, includes_low, high, includes_high }: body::Range) -> Filter {
    let bound = |qualifier: Option<Bytes>, included| match included {
        Some(true) => qualifier.map_or(Bound::Unbounded, Bound::Included),
        _ => qualifier.map_or(Bound::Unbounded, Bound::Excluded),
    };
    Filter::ColumnRange(bound(low, includes_low), bound(high, includes_high))
}

fn comparison(op: i32, pair: Option<&Pair>) -> Result<Comparison> {
    let op = compare_op(op)?;
    let Some(pair) = pair else {
        let never = (op == CompareOp::Never).then_some(Comparison(op, Comparator::Null));
        return never.ok_or_else(|| Exception::invalid("a filter lacks its comparator"));
    };
    let comparator = match class(pair) {
        "BinaryComparator" => Comparator::Binary(operand(pair)?),
        "BinaryPrefixComparator" => Comparator::BinaryPrefix(operand(pair)?),
        "LongComparator" => Comparator::Long(long(&operand(pair)?)?),
        "BigDecimalComparator" => Comparator::BigDecimal(operand(pair)?),
        "NullComparator" => Comparator::Null,
        "SubstringComparator" => Comparator::Substring(decode::<Text>(pair)?.value),
        "BinaryComponentComparator" => {
            let body::Component { bytes, offset } = decode(pair)?;
            Comparator::BinaryComponent(bytes, offset as usize)
        }
        "BitComparator" => match decode::<body::Comparator>(pair)?.bit_op() {
            1 => Comparator::Bit(BitOp::And, operand(pair)?),
            2 => Comparator::Bit(BitOp::Or, operand(pair)?),
            3 => Comparator::Bit(BitOp::Xor, operand(pair)?),
            other => {
                return Err(Exception::invalid(format!("{other} is not an operation on bits")));
            }
        },
        "RegexStringComparator" => {
            let body::Regex { pattern, flags, charset } = decode(pair)?;
            Comparator::Regex(Pattern::new(&pattern, flags, &charset)?)
        }
        _ => return Err(unknown("comparator", pair)),
    };
    Ok(Comparison(op, comparator))
}

/// The comparison with one of HBase's codes.
pub fn compare_op(code: i32) -> Result<CompareOp> {
    let known = COMPARE_OPS.get(code as usize).copied();
    known.ok_or_else(|| Exception::invalid(format!("{code} is not a comparison")))
}

pub(super) fn operand(comparator: &Pair) -> Result<Bytes> {
    Ok(decode::<body::Comparator>(comparator)?.operand.bytes.unwrap_or_default())
}

fn count(number: i64) -> Result<u64> {
    number.try_into().map_err(|_| Exception::invalid(format!("a filter cannot count to {number}")))
}

/// The name of one of HBase's own classes, and otherwise nothing.
fn class(pair: &Pair) -> &str {
    pair.name.strip_prefix(PACKAGE).and_then(|name| str::from_utf8(name).ok()).unwrap_or_default()
}

fn decode<M: Message + Default>(pair: &Pair) -> Result<M> {
    Ok(M::decode(pair.value.clone())?)
}

fn unknown(what: &str, pair: &Pair) -> Exception {
    Exception::unsupported(format_args!(
        "the {what} {}: it runs no Java, so only HBase's built-in ones work",
        Escaped(&pair.name)
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_a_fuzzy_mask_means_the_same() {
        for (mask, flag) in [
            ([0xff, 2], Some(true)),
            ([0xff, 2], None),
            ([0xff, 0], None),
            ([0, 1], None),
            ([0, 1], Some(true)),
        ] {
            let keys_and_masks = vec![Pair { name: "ab".into(), value: mask.to_vec().into() }];
            let filter = fuzzy(&body::Fuzzy { keys_and_masks, is_second_mask_form: flag });
            assert_eq!(filter, Ok(Filter::FuzzyRow(vec![vec![Some(b'a'), None]])), "{mask:?}");
        }
    }
}
