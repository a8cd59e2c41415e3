//! A statement's text, parsed, and what it takes and gives.

use std::sync::Arc;

use parking_lot::Mutex;
use rowhouse_service::Loan;
use rowhouse_sql::{Arguments, Kind, Parameter, StatementExt, Template};
use rowhouse_table::Catalog;
use rowhouse_types::Value;

use super::command::{self, Command, first_word};
use super::copy::Copy;
use super::results::{Column, Columns};
use super::{Failure, Result, Session, values};

/// About how many bytes a parsed statement takes for each of its text, and beside those.
pub(super) const BYTES_A_BYTE: usize = 64;
pub(super) const BASE_BYTES: usize = 4 << 10;
/// The same for an item of a list, however short.
const BYTES_AN_ITEM: usize = 768;

/// A long literal is a single token, and is only copied.
pub(super) fn parsed_bytes(text: &str) -> usize {
    let signs =
        text.bytes().filter(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric()).count();
    let items: usize = text.split('\'').step_by(2).map(|code| code.matches(',').count()).sum();
    let usual = (text.len() * BYTES_A_BYTE).min(8 * text.len() + 3 * signs * BYTES_A_BYTE);
    usual.max(items * BYTES_AN_ITEM)
}

pub(super) struct Prepared {
    pub text: String,
    pub body: Body,
    /// Those that its text names, if they are known.
    pub tables: Vec<rowhouse_model::TableName>,
    /// Each with its type's OID, and whether it stands for a list.
    pub parameters: Vec<(u32, bool)>,
    /// The columns that the client was last told of, and may count on.
    pub promised: Mutex<Option<Columns>>,
    pub _loan: Option<Loan>,
}

pub(super) enum Body {
    Empty,
    Sql(Box<Template>),
    Catalog(Box<rowhouse_pg_catalog::Query>),
    Command(Command),
    /// With whether it outlasts its transaction.
    Declare(String, bool, Arc<Prepared>),
    Copy(Box<Copy>),
}

impl AsRef<str> for Prepared {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

impl Prepared {
    /// `declared` has the types that the client gives, with 0 for one that it leaves open.
    pub(super) fn parse(catalog: &Catalog, text: &str, declared: &[u32]) -> Result<Self> {
        let (verb, rest) = first_word(text);
        let mut inferred = Vec::new();
        let body = if verb.is_empty() && rest.trim_matches([';', ' ', '\n']).is_empty() {
            Body::Empty
        } else if let Some(command) = Command::parse(text)? {
            Body::Command(command)
        } else if verb == "COPY" {
            Body::Copy(Copy::parse(catalog, text)?.into())
        } else if verb == "DECLARE" {
            let (name, is_held, start) = command::declaration(text)?;
            let query = Self::query(catalog, &text[start..], declared)
                .map_err(|it| it.after(&text[..start]))?;
            inferred.clone_from(&query.parameters);
            Body::Declare(name, is_held, query.into())
        } else if let Some(query) = rowhouse_pg_catalog::Query::parse(text).transpose()? {
            inferred.extend(query.parameter_types().into_iter().map(|oid| (oid, false)));
            Body::Catalog(query.into())
        } else {
            let intervals =
                Vec::from_iter((0..declared.len()).filter(|&at| declared[at] == values::INTERVAL));
            let template = Template::parse(catalog, text, &intervals)?;
            let of = |Parameter { ty, is_list, is_interval }| match (values::oid_of(ty), is_list) {
                _ if is_interval => (values::INTERVAL, false),
                (oid, true) => (values::array_of(oid), true),
                single => single,
            };
            inferred.extend(template.parameters(catalog).into_iter().map(of));
            Body::Sql(template.into())
        };
        inferred.resize(inferred.len().max(declared.len()), (values::TEXT, false));
        for ((oid, _), &given) in inferred.iter_mut().zip(declared) {
            *oid = if given == 0 || given == values::UNKNOWN { *oid } else { given };
        }
        Ok(Self {
            text: text.to_owned(),
            tables: if let Body::Sql(template) = &body {
                template.table_names()
            } else {
                Vec::new()
            },
            body,
            parameters: inferred,
            promised: Mutex::default(),
            _loan: None,
        })
    }

    /// As [`parse`](Self::parse), within another statement.
    pub(super) fn query(catalog: &Catalog, text: &str, declared: &[u32]) -> Result<Self> {
        let is_nested = ["COPY", "DECLARE"].contains(&&*first_word(text).0);
        let query = (!is_nested).then(|| Self::parse(catalog, text, declared)).transpose()?;
        let is_query = |it: &Self| it.is_query() || matches!(it.body, Body::Catalog(_));
        query.filter(is_query).ok_or_else(|| Failure::new("42601", "expected a query"))
    }

    /// Whether it is a query of records.
    pub(super) fn is_query(&self) -> bool {
        matches!(&self.body, Body::Sql(it) if it.kind() == Kind::Select && !it.is_explain())
    }

    /// Whether it can end a transaction that has failed.
    pub(super) fn ends_failure(&self) -> bool {
        use Command::{Commit, Rollback, RollbackTo};
        matches!(self.body, Body::Empty | Body::Command(Commit | Rollback | RollbackTo(_)))
    }
}

impl Session {
    /// The columns of a statement's result, if it has one. Without `arguments`, values of the parameters'
    /// types stand in.
    pub(super) fn describe(
        &self,
        prepared: &Prepared,
        arguments: Option<&Arguments>,
    ) -> Result<Option<Columns>> {
        let catalog = self.sql.names();
        let of = |template: &Template, arguments: Arguments| {
            let statement = template.with(arguments)?;
            let columns = match statement.kind() {
                Kind::Select => rowhouse_sql::prepare(catalog, &statement, None)
                    .map(|it| Some(Column::all_of(template, it.columns()))),
                _ if statement.returns_rows() => {
                    rowhouse_sql::returned_columns(catalog, &statement)
                        .map(|it| Some(Column::all_of(template, &it)))
                }
                Kind::Define => Ok(None),
                _ => catalog.table(statement.table()).map(|_| None),
            };
            columns.map_err(|error| statement.locate(error))
        };
        let samples = |text: Value<'static>| {
            let sample = |&(oid, _): &(u32, bool)| values::sample(oid).unwrap_or(text.clone());
            Arguments {
                values: prepared.parameters.iter().map(sample).collect(),
                ..Arguments::default()
            }
        };
        let columns = match &prepared.body {
            Body::Sql(template) if template.is_explain() => {
                Some([Column::text("QUERY PLAN")].into())
            }
            Body::Sql(template) => match arguments {
                Some(arguments) => of(template, arguments.clone())?,
                // A text may have to be a number, a unit or a zone.
                None => ["1", "day", "UTC"].into_iter().fold(
                    of(template, samples(Value::Missing)),
                    |so_far, text| {
                        so_far
                            .or_else(|first| of(template, samples(text.into())).map_err(|_| first))
                    },
                )?,
            },
            Body::Catalog(query) => {
                Some(query.columns()?.into_iter().map(Column::encoded).collect())
            }
            Body::Command(Command::Show(name)) if name == "all" => {
                Some(["name", "setting", "description"].map(Column::text).into())
            }
            Body::Command(Command::Show(name)) => {
                Some([Column::text(&self.settings.get(name)?.0)].into())
            }
            Body::Command(Command::Fetch { cursor, sends: true, .. }) => {
                self.portals.get(cursor).and_then(|it| it.columns())
            }
            _ => None,
        };
        prepared.promised.lock().clone_from(&columns);
        Ok(columns)
    }
}
