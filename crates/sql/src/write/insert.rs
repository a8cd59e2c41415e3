//! `INSERT` and `UPSERT`.

use std::collections::HashMap;

use rowhouse_design::{Design, DesignExt, Field, Unique};
use rowhouse_table::{Counts, Error, Reason, Result, TableErrorExt, WriterExt};
use rowhouse_types::Value;
use sqlparser::ast::{self, OnConflictAction, SelectItem, SqliteOnConflict};

use super::change::Changes;
use super::values::{is_writable, writable};
use super::{Record, Write, Written, identity, queries};
use crate::fusion::{Given, PLACE, Planned, quoted};
use crate::statement::Fault;
use crate::statement::rows::binary;

/// Works out where something was written, which only a fault needs.
type Span<'a> = &'a dyn Fn() -> std::ops::Range<usize>;

/// What becomes of a record whose identity is taken.
#[derive(Clone, Copy)]
enum OnConflict<'a> {
    Replace,
    Fail,
    /// The fields that are not named keep their values.
    Merge,
    Skip,
    Update(&'a ast::DoUpdate),
}

/// Whether what it returns or does can tell more of a stored record than that it is there.
pub(super) fn shows_stored(insert: &ast::Insert) -> bool {
    let updates = matches!(&insert.on, Some(ast::OnInsert::OnConflict(it)) if it.action != OnConflictAction::DoNothing);
    updates || insert.returning.is_some()
}

impl<'a> Write<'a> {
    pub(super) fn insert(self, insert: &'a ast::Insert) -> Result<Written> {
        self.refuse_any(&[
            (
                insert.overwrite || insert.partitioned.is_some() || !insert.assignments.is_empty(),
                "this form of INSERT",
            ),
            (matches!(insert.on, Some(ast::OnInsert::DuplicateKeyUpdate(_))), "ON DUPLICATE KEY"),
            (insert.source.is_none(), "DEFAULT VALUES"),
        ])?;
        let mut changes = Changes::new(self.catalog.writer(self.statement.table())?);
        let design = &changes.writer.table().design().clone();
        let mut fields = self.fields(design, insert.columns.iter())?;
        // PostgreSQL's clients may leave the last fields out.
        if let Some(ast::SetExpr::Values(values)) = insert.source.as_deref().map(|it| &*it.body)
            && self.statement.syntax.is_postgres
            && insert.columns.is_empty()
        {
            fields.truncate(values.rows.first().map_or(usize::MAX, |row| row.content.len()));
        }
        let on_conflict = self.on_conflict(insert, design)?;
        let is_named = |field: &Field| fields.iter().any(|own| own.index() == field.index());
        let unnamed =
            Vec::from_iter(design.fields().iter().filter(|it| is_writable(it) && !is_named(it)));
        let looks = !design.has_unique()
            && match on_conflict {
                OnConflict::Replace | OnConflict::Merge => !unnamed.is_empty(),
                _ => true,
            };
        // Under `unique()`, a number that is found free must stay so.
        if looks || design.has_unique() || queries::search(self.statement).is_some() {
            changes.writer.exclude_others()?;
        }

        // The statement's own records by identity. Their values are kept only where they may be needed.
        let mut earlier = HashMap::<String, Record>::new();
        let (mut written, mut conflicts, mut skipped) = (Vec::new(), Vec::new(), 0);
        let (mut records, kept) = (0, self.kept());
        self.records(insert, design, &fields, &mut |mut record| {
            let writer = &mut changes.writer;
            let key = if looks { identity(design, &record) } else { String::new() };
            if insert.returning.is_some() || looks && matches!(on_conflict, OnConflict::Merge | OnConflict::Update(_)) {
                kept.count(&record)?;
            } else if looks && !matches!(on_conflict, OnConflict::Replace) {
                kept.count(&[key.as_str().into()])?;
            }
            let own = earlier.get(&key);
            let stored = if looks && own.is_none() { writer.stored(&record)? } else { None };
            match (own.map(|own| &own[..]).or(stored.as_deref()), on_conflict) {
                (None, _) => {}
                (Some(old), OnConflict::Replace) => {
                    if let Some(field) = unnamed.iter().find(|it| old.get(it.index()).is_some_and(|it| !it.is_missing())) {
                        return Err(Error::refused(
                            format!("the record with {} has a value for `{}`, which this INSERT would blank", writer.identity(&record), field.name()),
                            "write UPSERT or UPDATE to keep the other fields, or name them all",
                        ));
                    }
                }
                (Some(old), OnConflict::Merge) => unnamed.iter().for_each(|it| record[it.index()] = old[it.index()].clone()),
                (Some(_), OnConflict::Skip) => {
                    skipped += 1;
                    return Ok(());
                }
                (Some(old), OnConflict::Update(_)) if own.is_none() => {
                    conflicts.push((writable(design, old), record));
                    earlier.insert(key, Record::new());
                    return Ok(());
                }
                (Some(_), OnConflict::Update(_)) => {
                    let message = format!("this statement gives {} twice", writer.identity(&record));
                    return Err(Error::refused(message, "ON CONFLICT updates a record only once"));
                }
                (Some(_), OnConflict::Fail) => {
                    let message = format!("`{}` has a record with {} already", design.table(), writer.identity(&record));
                    return Err(Error::refused(message, "to change it write UPDATE, UPSERT or ON CONFLICT").because(Reason::DuplicateKey));
                }
            }
            writer.insert(&record)?;
            records += 1;
            if looks && !matches!(on_conflict, OnConflict::Replace) {
                earlier.insert(key, if matches!(on_conflict, OnConflict::Merge) { record.clone() } else { Record::new() });
            }
            written.extend(insert.returning.as_ref().map(|_| record));
            Ok(())
        })?;

        let called = queries::target(self.statement);
        let OnConflict::Update(update) = on_conflict else {
            let written = self.returning(design, Some(&called), &written)?;
            let mut counts = changes.writer.commit()?;
            counts.duplicates += skipped;
            return Ok(Written { counts, records, ..written });
        };
        let (added, met) = ((earlier.len() - conflicts.len()) as u64, conflicts.len() as u64);
        self.resolve(design, &called, update, conflicts, &mut |old, new| {
            if !design.same_identity(old, &new) && earlier.contains_key(&identity(design, &new)) {
                return Err(Error::refused(
                    format!("two records would have {}", changes.writer.identity(&new)),
                    "give one of them other values",
                )
                .because(Reason::DuplicateKey));
            }
            changes.replace(old, Unique::default(), &new)?;
            written.extend(insert.returning.as_ref().map(|_| new));
            Ok(())
        })?;
        let written = self.returning(design, Some(&called), &written)?;
        let mut counts: Counts = changes.commit()?;
        counts.added = added.saturating_sub(counts.expired);
        counts.duplicates = met - counts.replaced - counts.unchanged;
        Ok(Written { counts, records: records + counts.replaced + counts.unchanged, ..written })
    }

    fn on_conflict(self, insert: &'a ast::Insert, design: &Design) -> Result<OnConflict<'a>> {
        let is_upsert = self.statement.syntax.is_upsert;
        let whole = self.statement.syntax.whole();
        let chosen = match (&insert.on, insert.or, is_upsert) {
            (None, None, false) if design.refuses_replacing() && !design.has_unique() => {
                OnConflict::Fail
            }
            (None, None | Some(SqliteOnConflict::Replace), false) => {
                return Ok(OnConflict::Replace);
            }
            (None, Some(SqliteOnConflict::Ignore), false) => OnConflict::Skip,
            (None, None, true) => OnConflict::Merge,
            (
                Some(ast::OnInsert::OnConflict(ast::OnConflict { conflict_target, action })),
                None,
                false,
            ) => {
                conflict_target.iter().try_for_each(|target| self.check_target(target, design))?;
                match action {
                    OnConflictAction::DoNothing if design.has_unique() => {
                        return Ok(OnConflict::Replace);
                    }
                    OnConflictAction::DoNothing => OnConflict::Skip,
                    OnConflictAction::DoUpdate(update) => OnConflict::Update(update),
                }
            }
            _ => {
                return Err(self.fail(
                    Fault::unsupported(&whole, "this way with conflicts")
                        .help("write INSERT … ON CONFLICT"),
                ));
            }
        };
        if design.has_unique() {
            let fault = Fault::new(
                &whole,
                format!(
                    "the key of `{}` has unique(), so no two records have one identity",
                    design.table()
                ),
            );
            return Err(
                self.fail(fault.help("write INSERT to add a record, or UPDATE to change one"))
            );
        }
        Ok(chosen)
    }

    fn check_target(self, target: &ast::ConflictTarget, design: &Design) -> Result<()> {
        let key = Vec::from_iter(
            design.main().key_fields().iter().map(|&field| design.fields()[field].name()),
        );
        let names = if let ast::ConflictTarget::Columns(names) = target { &names[..] } else { &[] };
        let is_named =
            |field: &&str| names.iter().any(|name| name.value.eq_ignore_ascii_case(field));
        let primary = format!("{}_pkey", design.table().qualifier());
        let is_primary = matches!(target, ast::ConflictTarget::OnConstraint(name) if self.statement.lowering().table_name(name).text == primary);
        if (is_primary || names.len() == key.len() && key.iter().all(is_named))
            && !design.has_unique()
        {
            return Ok(());
        }
        let fault = Fault::new(
            &self.statement.syntax.span(target),
            "records conflict only in the fields of the table's key",
        );
        Err(self.fail(fault.help(format!(
            "its key is `{}`; name all the fields in that, or none",
            design.main().key_text()
        ))))
    }

    /// Hands over each record that is given, with a value of its type for every field.
    fn records(
        self,
        insert: &ast::Insert,
        design: &Design,
        fields: &[&Field],
        take: &mut dyn FnMut(Record) -> Result<()>,
    ) -> Result<()> {
        let source = insert.source.as_deref().expect("it has been checked");
        let check_count = |count: usize, span: Span<'_>| {
            let names = || Vec::from_iter(fields.iter().map(|field| field.name())).join(", ");
            let fault = || {
                Fault::new(&span(), format!("{count} values are given for {} fields", fields.len()))
            };
            let help =
                || format!("give one for each of {}, or name the fields after the table", names());
            (count == fields.len()).then_some(()).ok_or_else(|| self.fail(fault().help(help())))
        };
        let blank = || vec![Value::Missing; design.fields().len()];
        let ast::Query {
            body, with: None, order_by: None, limit_clause: None, fetch: None, ..
        } = source
        else {
            return self.selected(source, design, fields, &check_count, take);
        };
        let ast::SetExpr::Values(values) = &**body else {
            return self.selected(source, design, fields, &check_count, take);
        };
        let (mut records, mut computed) = (Vec::with_capacity(values.rows.len()), Vec::new());
        for row in &values.rows {
            let places = &self.statement.syntax.places;
            check_count(row.content.len(), &|| {
                places.range(row.opening_token.0.span).start
                    ..places.range(row.closing_token.0.span).end
            })?;
            let mut record = blank();
            for (field, expr) in fields.iter().zip(&row.content) {
                match self.constant(design, field, expr)? {
                    Some(value) => record[field.index()] = value,
                    None => computed.push((records.len(), *field, expr)),
                }
            }
            records.push(record);
        }
        let moment = (!computed.is_empty()).then(|| self.moment()).transpose()?;
        for (cells, moment) in computed.chunks(CELLS_A_QUERY).zip(moment.iter().cycle()) {
            let items = cells.iter().map(|(.., expr)| SelectItem::UnnamedExpr((*expr).clone()));
            let query = queries::query(queries::select(items.collect(), Vec::new(), None));
            self.for_each_row(Planned::general(moment, self.statement, query, &[])?, |row| {
                for (&(place, field, expr), value) in cells.iter().zip(row) {
                    records[place][field.index()] = self.value_for(field, value, expr)?;
                }
                Ok(())
            })?;
        }
        records.into_iter().try_for_each(take)
    }

    fn selected(
        self,
        source: &ast::Query,
        design: &Design,
        fields: &[&Field],
        check_count: &dyn Fn(usize, Span<'_>) -> Result<()>,
        take: &mut dyn FnMut(Record) -> Result<()>,
    ) -> Result<()> {
        let planned = Planned::general(&self.moment()?, self.statement, source.clone(), &[])?;
        check_count(planned.columns.len(), &|| self.statement.syntax.span(source))?;
        self.for_each_row(planned, |row| {
            let mut record = vec![Value::Missing; design.fields().len()];
            for (field, value) in fields.iter().zip(row) {
                record[field.index()] = self.value_for(field, value, source)?;
            }
            take(record)
        })
    }

    /// Hands over each stored record that `DO UPDATE` changes, and what it becomes. `conflicts` has them
    /// with the records that were given for them.
    fn resolve(
        self,
        design: &Design,
        called: &ast::Ident,
        update: &ast::DoUpdate,
        conflicts: Vec<(Record, Record)>,
        take: &mut dyn FnMut(&Record, Record) -> Result<()>,
    ) -> Result<()> {
        let write = Write { catalog: self.catalog, statement: self.statement };
        let assignments = write.assignments(design, &update.assignments)?;
        let (stored, offered): (Vec<_>, Vec<_>) = conflicts.into_iter().unzip();
        let excluded = quoted("excluded");
        let [place, other] = [called, &excluded].map(|table| queries::column(table, PLACE));
        let pairs = binary(place.clone(), ast::BinaryOperator::Eq, other);
        let condition = update
            .selection
            .iter()
            .cloned()
            .fold(pairs, |a, b| binary(a, ast::BinaryOperator::And, b));
        let computed =
            assignments.iter().filter(|it| it.constant.is_none()).map(|it| it.expr.clone());
        let items = [place].into_iter().chain(computed).map(SelectItem::UnnamedExpr).collect();
        let tables = vec![
            queries::table(queries::WRITTEN, called.clone()),
            queries::table("#excluded", excluded),
        ];
        let given = [
            Given { name: queries::WRITTEN, design, records: &stored, must_be_named: false },
            Given { name: "#excluded", design, records: &offered, must_be_named: true },
        ];
        let query = queries::query(queries::select(items, tables, Some(condition)));
        self.for_each_row(
            Planned::general(&self.moment()?, self.statement, query, &given)?,
            |row| {
                let Value::Int(place) = row[0] else { return Ok(()) };
                let old = &stored[place as usize];
                take(old, self.assigned(old, design, &assignments, &row[1..])?)
            },
        )
    }
}

/// Planning takes longer for each result column, the more there are.
const CELLS_A_QUERY: usize = 200;
