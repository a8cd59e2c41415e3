//! The messages inside filters and comparators, by shape.

use bytes::Bytes;

use super::Pair;

messages! {
    /// One key or prefix, or the operand of a comparator.
    Operand { 1 bytes: Option<Bytes>, }
    Operands { 1 all: Vec<Bytes>, }
    Comparison { 1 op: i32, 2 comparator: Option<Pair>, }
    Compared { 1 comparison: Comparison, }
    Wrapped { 1 filter: Pair, }
    /// `op` is 1 for all and 2 for any.
    List { 1 op: i32, 2 filters: Vec<Pair>, }
    Chance { 1 chance: f32, }
    Timestamps { 1 timestamps: Vec<i64>, }
    Fuzzy { 1 keys_and_masks: Vec<Pair>, 2 is_second_mask_form: Option<bool>, }
    Range { 1 low: Option<Bytes>, 2 includes_low: Option<bool>, 3 high: Option<Bytes>, 4 includes_high: Option<bool>, }
    Ranges { 1 ranges: Vec<Range>, }
    Page { 1 limit: i32, 2 offset: Option<i32>, 3 first_column: Option<Bytes>, }
    ColumnValue {
        1 family: Bytes, 2 qualifier: Bytes, 3 op: i32, 4 comparator: Option<Pair>,
        5 filter_if_missing: Option<bool>, 6 latest_version_only: Option<bool>,
    }
    ExcludedColumnValue { 1 inner: ColumnValue, }
    Dependent { 1 comparison: Comparison, 2 family: Bytes, 3 qualifier: Bytes, 4 exclude: Option<bool>, }

    SparkColumn { 1 family: Bytes, 2 qualifier: Bytes, 3 name: String, }
    Spark { 1 expression: String, 2 values: Vec<Bytes>, 3 columns: Vec<SparkColumn>, 4 encoder: Option<String>, }

    /// `bit_op` is 1 for and, 2 for or and 3 for xor.
    Comparator { 1 operand: Operand, 2 bit_op: Option<i32>, }
    Component { 1 bytes: Bytes, 2 offset: u32, }
    Regex { 1 pattern: String, 2 flags: u32, 3 charset: String, }
}
