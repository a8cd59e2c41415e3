//! `CREATE`, `ALTER` and `DROP`, as changes of designs.

use rowhouse_design::{CopyDraft, Design, DesignExt, Draft, FieldDraft, quote_name, toml_string};
use rowhouse_model::{GrantMode, Rights, TableName};
use rowhouse_table::{Applied, Consent, Error, Reason, Result, TableErrorExt};
use rowhouse_types::Type;
use sqlparser::ast::{self, ColumnOption, ObjectType, TableConstraint};

use super::Write;
use crate::statement::Fault;
use crate::statement::bind::Binder;
use crate::statement::syntax::Name;
use crate::statement::types::field_type;

impl Write<'_> {
    pub(super) fn define(self, statement: &ast::Statement) -> Result<()> {
        match statement {
            ast::Statement::CreateTable(table) => self.create_table(table),
            ast::Statement::CreateIndex(index) => self.create_index(index),
            ast::Statement::AlterTable(table) => self.alter_table(table),
            ast::Statement::Grant(grant) => self.grant(grant),
            ast::Statement::Revoke(revoke) => self.revoke(revoke),
            ast::Statement::Drop { object_type: ObjectType::Table, if_exists, names, .. } => {
                self.refuse_any(&[(names.len() > 1, "DROP of several tables")])?;
                if *if_exists && !self.exists()? {
                    return Ok(());
                }
                self.catalog.authorize(self.statement.table(), Rights::SCHEMA)?;
                self.catalog.drop_table(self.statement.table()).map(drop)
            }
            ast::Statement::Drop {
                object_type: ObjectType::Index,
                if_exists,
                names,
                table,
                ..
            } => {
                self.refuse_any(&[(names.len() > 1, "DROP of several indexes")])?;
                self.drop_index(&self.statement.tables[0], table.as_ref(), *if_exists)
            }
            _ => {
                let fault = Fault::unsupported(&self.statement.syntax.whole(), "this statement");
                let help = "tables and indexes can be created and dropped, and a column added; \
                            users are listed in the server's --users file";
                Err(self.fail(fault.help(help)))
            }
        }
    }

    fn exists(self) -> Result<bool> {
        self.catalog.has_table(&TableName::new(self.statement.table())?)
    }

    /// Changes the design that the table has once no other change is under way.
    fn edit(
        self,
        table: &str,
        consent: Consent,
        edit: impl Fn(&Design, &mut Draft) -> Result<()>,
    ) -> Result<()> {
        self.catalog.authorize(table, Rights::SCHEMA)?;
        self.catalog.edit_design(table, consent, &|design| {
            let mut draft = design.draft().clone();
            edit(design, &mut draft).and_then(|()| Ok(draft.build()?))
        })
    }

    fn create_table(self, table: &ast::CreateTable) -> Result<()> {
        let whole = self.statement.syntax.whole();
        if table.query.is_some() {
            return Err(self.fail(
                Fault::unsupported(&whole, "CREATE TABLE AS")
                    .help("create it, and then INSERT … SELECT"),
            ));
        }
        let bare = ast::helpers::stmt_create_table::CreateTableBuilder::new(table.name.clone())
            .if_not_exists(table.if_not_exists)
            .columns(table.columns.clone())
            .constraints(table.constraints.clone())
            .table_options(table.table_options.clone());
        self.refuse_any(&[(
            bare.build().to_string() != table.to_string(),
            "this form of CREATE TABLE",
        )])?;

        let mut draft = Draft::new(self.statement.table(), "");
        let mut keys = Vec::new();
        for column in &table.columns {
            let (field, is_key) = self.field(column)?;
            keys.extend(is_key.then(|| vec![(column.name.clone(), false)]));
            draft.fields.push(field);
        }
        for constraint in &table.constraints {
            let TableConstraint::PrimaryKey(key) = constraint else {
                return Err(self.fail(Fault::unsupported(
                    &self.statement.syntax.span(constraint),
                    "a constraint other than PRIMARY KEY and NOT NULL",
                )));
            };
            keys.push(self.index_columns(&key.columns)?);
        }
        self.refuse_any(&[(keys.len() > 1, "a second PRIMARY KEY")])?;
        let (mut parts, mut identity) = (Vec::new(), Vec::new());
        for (name, is_descending) in keys.pop().unwrap_or_default() {
            let unknown = || {
                Fault::new(
                    &self.statement.syntax.places.range(name.span),
                    format!("there is no column called `{}`", name.value),
                )
            };
            let at = draft.fields.iter().position(|it| it.name.eq_ignore_ascii_case(&name.value));
            let at = at.ok_or_else(|| self.fail(unknown()))?;
            let field = &mut draft.fields[at];
            (field.ty, field.required) = (field.ty.trim_end_matches('?').to_owned(), None);
            parts.push(key_part(&field.name, is_descending));
            identity.push(at);
        }
        draft.key = if parts.is_empty() { "unique()".to_owned() } else { parts.join(", ") };
        draft.on_conflict = (!parts.is_empty()).then(|| "error".to_owned());

        let design = self.with_settings(&draft, &table.table_options)?;
        identity.sort_unstable();
        if !identity.is_empty() && (design.has_unique() || design.main().key_fields() != identity) {
            let fault = Fault::new(
                &whole,
                format!(
                    "the key `{}` does not name just the columns of the PRIMARY KEY",
                    design.main().key_text()
                ),
            );
            return Err(self.fail(
                fault.help("a record's identity is what its key names; change one of them"),
            ));
        }
        let owned = self.catalog.authority().map(|it| it.require_to_create(design.table()));
        let owned = owned.transpose()?.flatten();
        match self.catalog.create(&design)? {
            Applied::Created => owned.map_or(Ok(()), |it| self.catalog.grant(&it, GrantMode::Add)),
            _ if table.if_not_exists => Ok(()),
            _ => Err(Error::refused(
                format!("there is a table called `{}` already", design.table()),
                "drop it, or write IF NOT EXISTS",
            )
            .because(Reason::TableExists)),
        }
    }

    /// `WITH` has the settings of a design file.
    fn with_settings(self, draft: &Draft, options: &ast::CreateTableOptions) -> Result<Design> {
        let options = match options {
            ast::CreateTableOptions::None => return Ok(draft.build()?),
            ast::CreateTableOptions::With(options) => options,
            _ => {
                return Err(self.fail(Fault::new(
                    &self.statement.syntax.whole(),
                    "write a table's settings as WITH (name = 'value')",
                )));
            }
        };
        let mut settings = Vec::new();
        for option in options {
            let wrong = || {
                self.fail(Fault::new(
                    &self.statement.syntax.span(option),
                    "a setting is written as name = 'value'",
                ))
            };
            let ast::SqlOption::KeyValue { key, value: ast::Expr::Value(value) } = option else {
                return Err(wrong());
            };
            let value = match &value.value {
                ast::Value::SingleQuotedString(text) => toml_string(text),
                plain @ (ast::Value::Number(..) | ast::Value::Boolean(_)) => plain.to_string(),
                _ => return Err(wrong()),
            };
            let name = key.value.to_lowercase();
            self.refuse_any(&[(name == "table", "the setting `table`")])?;
            settings.push((name, value));
        }
        let is_given = |line: &&str| {
            settings.iter().any(|(name, _)| {
                line.strip_prefix(name).is_some_and(|rest| rest.starts_with(" = "))
            })
        };
        let file = draft.to_toml();
        let (top, fields) = file.split_once("\n[").unwrap_or((&file, ""));
        let given = settings.iter().map(|(name, value)| format!("{} = {value}", toml_string(name)));
        let lines = Vec::from_iter(
            top.lines().filter(|line| !is_given(line)).map(str::to_owned).chain(given),
        );
        Ok(Design::parse(&format!("{}\n[{fields}", lines.join("\n")))?)
    }

    /// And whether it is the primary key.
    fn field(self, column: &ast::ColumnDef) -> Result<(FieldDraft, bool)> {
        let span = self.statement.syntax.places.range(column.name.span);
        let ty = field_type(&column.data_type, u8::MAX).filter(|ty| *ty != Type::Decimal(u8::MAX)).ok_or_else(|| {
            let help = "the types are text, bytea, smallint, int, bigint, float, numeric(38, SCALE), boolean, date and timestamp";
            self.fail(Fault::unsupported(&span, format!("the type {}", column.data_type)).help(help))
        })?;
        let (mut is_required, mut is_key) = (false, false);
        for ast::ColumnOptionDef { option, .. } in &column.options {
            match option {
                ColumnOption::Null => {}
                ColumnOption::NotNull => is_required = true,
                ColumnOption::PrimaryKey(_) => is_key = true,
                other => {
                    let fault = Fault::unsupported(&span, format!("`{other}`"));
                    return Err(
                        self.fail(fault.help("a column may be NOT NULL, or the PRIMARY KEY"))
                    );
                }
            }
        }
        let mut field = FieldDraft::new(
            &column.name.value,
            format!("{ty}{}", if is_required { "" } else { "?" }),
        );
        field.required = is_required.then_some(true);
        Ok((field, is_key))
    }

    /// Each with whether it descends.
    fn index_columns(self, columns: &[ast::IndexColumn]) -> Result<Vec<(ast::Ident, bool)>> {
        let column =
            |ast::IndexColumn { column, operator_class }: &ast::IndexColumn| match &column.expr {
                ast::Expr::Identifier(name)
                    if operator_class.is_none() && column.options.nulls_first.is_none() =>
                {
                    Ok((name.clone(), column.options.asc == Some(false)))
                }
                other => {
                    let fault = Fault::unsupported(
                        &self.statement.syntax.span(other),
                        "anything but a column here",
                    );
                    Err(self.fail(fault.help("give a key of any design in WITH (key = '…')")))
                }
            };
        columns.iter().map(column).collect()
    }

    fn create_index(self, index: &ast::CreateIndex) -> Result<()> {
        self.refuse_any(&[
            (index.unique, "a UNIQUE index"),
            (index.predicate.is_some(), "an index with WHERE"),
            (
                index.using.as_ref().is_some_and(|it| *it != ast::IndexType::BTree),
                "this kind of index",
            ),
            (
                !index.index_options.is_empty() || !index.alter_options.is_empty(),
                "this form of CREATE INDEX",
            ),
        ])?;
        let given_key = match &index.with[..] {
            [] => None,
            [ast::Expr::BinaryOp { left, op: ast::BinaryOperator::Eq, right }]
                if let ast::Expr::Value(value) = &**right
                    && left.to_string().eq_ignore_ascii_case("key") =>
            {
                value.clone().into_string()
            }
            _ => {
                return Err(self.fail(Fault::unsupported(
                    &self.statement.syntax.whole(),
                    "a setting of an index other than `key`",
                )));
            }
        };
        let columns = self.index_columns(&index.columns)?;
        self.edit(self.statement.table(), Consent::Withheld, |design, draft| {
            let field = |name: &ast::Ident| {
                let name = Name {
                    text: name.value.clone(),
                    quoted: false,
                    span: self.statement.syntax.places.range(name.span),
                };
                Binder::of(self.statement, design)
                    .field(&name)
                    .map(|it| it.index())
                    .map_err(|fault| self.fail(fault))
            };
            let mut parts = Vec::new();
            for (name, is_descending) in &columns {
                let at = field(name)?;
                let is_in_a_key =
                    design.orders().iter().any(|order| order.key_fields().contains(&at));
                let own = &design.fields()[at];
                if !(is_in_a_key || own.is_optional() || own.is_required()) {
                    draft.fields[at].ty.push('?');
                }
                parts.push(key_part(own.name(), *is_descending));
            }
            let usual = || {
                format!(
                    "by_{}",
                    Vec::from_iter(columns.iter().map(|(name, _)| name.value.to_lowercase()))
                        .join("_")
                )
            };
            let name = index
                .name
                .as_ref()
                .map_or_else(usual, |name| self.statement.lowering().table_name(name).text);
            if draft.copies.iter().any(|copy| copy.name == name) {
                *draft = design.draft().clone();
                let taken = || {
                    Error::refused(
                        format!("`{}` has an index called `{name}` already", design.table()),
                        "drop it, or write IF NOT EXISTS",
                    )
                    .because(Reason::TableExists)
                };
                return index.if_not_exists.then_some(()).ok_or_else(taken);
            }
            let mut copy = CopyDraft::new(name, given_key.clone().unwrap_or(parts.join(", ")));
            let included = index
                .include
                .iter()
                .map(|name| field(name).map(|at| design.fields()[at].name().to_owned()));
            copy.fields =
                Some(included.collect::<Result<Vec<_>>>()?).filter(|fields| !fields.is_empty());
            draft.copies.push(copy);
            Ok(())
        })
    }

    fn drop_index(
        self,
        index: &Name,
        table: Option<&ast::ObjectName>,
        if_exists: bool,
    ) -> Result<()> {
        let table = table.map(|table| self.statement.lowering().table_name(table).text);
        let (namespace, name) = index.text.split_once(':').unwrap_or(("", &index.text));
        let is_owner = |design: &&Design| {
            table.as_ref().is_none_or(|table| design.table().as_str() == table)
                && ["", design.table().namespace()].contains(&namespace)
                && design.draft().copies.iter().any(|copy| copy.name == name)
        };
        let designs = self.catalog.designs()?;
        match &Vec::from_iter(designs.iter().filter(is_owner).map(Design::table))[..] {
            [] if if_exists => Ok(()),
            [] => Err(self.fail(
                Fault::new(&index.span, format!("there is no index called `{}`", index.text))
                    .because(Reason::NoIndex)
                    .help("`rowhouse tables` lists them as copies"),
            )),
            [owner] => self.edit(owner.as_str(), Consent::Given, |_, draft| {
                draft.copies.retain(|copy| copy.name != name);
                Ok(())
            }),
            [first, ..] => {
                let fault = Fault::new(
                    &index.span,
                    format!("several tables have an index called `{}`", index.text),
                );
                Err(self.fail(
                    fault.help(format!("say which, as in DROP INDEX {} ON {first}", index.text)),
                ))
            }
        }
    }

    fn alter_table(self, table: &ast::AlterTable) -> Result<()> {
        if table.if_exists && !self.exists()? {
            return Ok(());
        }
        self.edit(self.statement.table(), Consent::Withheld, |_, draft| {
            for operation in &table.operations {
                let ast::AlterTableOperation::AddColumn {
                    if_not_exists,
                    column_def,
                    column_position: None,
                    ..
                } = operation
                else {
                    let fault = Fault::unsupported(
                        &self.statement.syntax.whole(),
                        "an ALTER TABLE other than ADD COLUMN",
                    );
                    return Err(
                        self.fail(fault.help("change the design file, and run `rowhouse rekey`"))
                    );
                };
                let (field, is_key) = self.field(column_def)?;
                self.refuse_any(&[(
                    is_key || field.required.is_some(),
                    "a new column that stored records would need a value for",
                )])?;
                match draft.fields.iter().any(|own| own.name.eq_ignore_ascii_case(&field.name)) {
                    true if *if_not_exists => {}
                    true => {
                        return Err(Error::refused(
                            format!("there is a column called `{}` already", field.name),
                            "choose another name",
                        )
                        .because(Reason::ColumnExists));
                    }
                    false => draft.fields.push(field),
                }
            }
            Ok(())
        })
    }
}

fn key_part(field: &str, is_descending: bool) -> String {
    if is_descending {
        format!("desc({})", quote_name(field))
    } else {
        quote_name(field).into_owned()
    }
}
