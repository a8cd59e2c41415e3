//! The names that head the files which Rowhouse writes, so that they load back as they were.

use rowhouse_design::{Design, DesignExt, Field, FieldExt};
use rowhouse_formats::names_match;

use crate::spelling::is_number;

/// The columns that a file of rejects has after those of the fields.
pub(crate) const REJECTED: [&str; 3] = ["rejected_at", "rejected_because", "rejected_text"];

/// The name of a field's column in a file that is to load back under `design`.
///
/// That is the field's own name, unless the design would then take the column for one of another
/// program's, and misread it. Such a column is called `TABLE.FIELD`.
pub fn export_name(design: &Design, field: &Field) -> String {
    let input = &design.draft().input;
    let is = |setting: &Option<String>, word| {
        setting.as_ref().is_some_and(|setting| setting.eq_ignore_ascii_case(word))
    };
    let reads_another = field.input_column() != field.name()
        && design.fields().iter().any(|other| {
            other.index() != field.index() && names_match(other.name(), field.input_column())
        });
    let has_comma = is(&input.decimal, "comma") && is_number(field) && !field.ty().is_integer();
    let changes_text =
        is(&input.quotes, "none") || is(&input.quotes, "backslash") || input.escapes == Some(true);
    match reads_another || has_comma || changes_text {
        true => format!("{}.{}", design.table(), field.name()),
        false => field.name().to_owned(),
    }
}
