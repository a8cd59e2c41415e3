//! A design as it is written, before any of it is checked.

pub(crate) mod read;
pub(crate) mod write;

use std::collections::BTreeMap;

/// The settings of a design file, as plain data. [`Draft::build`] checks them.
///
/// ```
/// use rowhouse_design::{Draft, FieldDraft};
///
/// let mut draft = Draft::new("visits", "salt(8), user");
/// draft.fields.push(FieldDraft::new("user", "text"));
/// assert_eq!(draft.build()?.fields().len(), 1);
/// # Ok::<(), rowhouse_design::DesignError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is the setting of the same name")]
pub struct Draft {
    pub table: String,
    pub key: String,
    pub client_key: Option<String>,
    pub regions: Option<u32>,
    pub splits: Option<Vec<Split>>,
    pub auto_split: Option<bool>,
    pub layout: Option<String>,
    pub separator: Option<String>,
    pub time_field: Option<String>,
    pub ttl: Option<String>,
    pub major_compaction: Option<String>,
    pub table_per: Option<String>,
    pub other_rows: Option<String>,
    pub on_conflict: Option<String>,
    pub missing: Vec<String>,
    pub fields: Vec<FieldDraft>,
    pub copies: Vec<CopyDraft>,
    pub families: Vec<FamilyDraft>,
    pub input: InputSettings,
    pub queries: Vec<WeightedQuery>,
}

/// One entry of `splits`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Split {
    /// A row key in `\xNN` notation.
    Key(String),
    /// A value of the key's leading part.
    Number(i64),
}

/// One entry of `[fields]`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is the option of the same name")]
pub struct FieldDraft {
    pub name: String,
    /// The type, with its `?` if it has one.
    pub ty: String,
    pub from: Option<String>,
    pub format: Option<String>,
    pub zone: Option<String>,
    pub ambiguous: Option<String>,
    pub precision: Option<String>,
    pub values: Option<Vec<String>>,
    pub required: Option<bool>,
    pub column: Option<String>,
    pub stored: Option<String>,
}

/// One entry of `[copies]`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CopyDraft {
    /// The copy's name.
    pub name: String,
    /// Its key.
    pub key: String,
    /// The fields that it holds besides those of the keys; `None` for all.
    pub fields: Option<Vec<String>>,
}

/// One `[families.NAME]`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is the setting of the same name")]
pub struct FamilyDraft {
    pub name: String,
    pub fields: Vec<String>,
    pub versions: Option<u32>,
    pub compression: Option<String>,
    pub bloom: Option<String>,
}

/// `[input]`: how to read files, where detection is not enough.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct InputSettings {
    /// The name of a character encoding.
    pub encoding: Option<String>,
    /// What separates the values of a line.
    pub delimiter: Option<String>,
    /// The names of the columns of a file with no header.
    pub columns: Option<Vec<String>>,
    /// `double`, `backslash` or `none`.
    pub quotes: Option<String>,
    /// Whether the text has backslash escapes, as database dumps do.
    pub escapes: Option<bool>,
    /// `point` or `comma`.
    pub decimal: Option<String>,
    /// `dmy` or `mdy`.
    pub date_order: Option<String>,
}

/// One `[[queries]]`: a part of the workload that a design is judged by.
#[derive(Clone, Debug, PartialEq)]
pub struct WeightedQuery {
    /// The statement.
    pub sql: String,
    /// How much it counts, 1 by default.
    pub weight: f64,
}

impl Draft {
    /// A draft with no fields yet.
    pub fn new(table: impl Into<String>, key: impl Into<String>) -> Draft {
        Draft { table: table.into(), key: key.into(), ..Draft::default() }
    }

    /// Gives it another key. Its clients keep theirs only if the new one is that behind a salt.
    pub fn set_key(&mut self, key: impl Into<String>) {
        self.key = key.into();
        if self.client_key.is_some() && self.build().is_err() {
            self.client_key = None;
        }
    }
}

impl FieldDraft {
    /// A field with no options.
    pub fn new(name: impl Into<String>, ty: impl ToString) -> FieldDraft {
        FieldDraft { name: name.into(), ty: ty.to_string(), ..FieldDraft::default() }
    }
}

impl CopyDraft {
    /// A copy of every field.
    pub fn new(name: impl Into<String>, key: impl Into<String>) -> CopyDraft {
        CopyDraft { name: name.into(), key: key.into(), fields: None }
    }
}

/// The marked families of each key order, by the name of the copy.
pub(crate) type Markers = BTreeMap<String, Vec<String>>;

/// The version of the encodings of keys and cells.
pub const ENCODING: u32 = 1;
