//! The types of parameters, as what stands beside them tells.
//!
//! They are for clients that must encode values before a statement has run. What the statement means
//! does not rest on them: a value of another type is taken as its literal would be.

use std::ops::ControlFlow;

use rowhouse_design::{Design, FieldExt, Stored};
use rowhouse_table::Catalog;
use rowhouse_types::Type;
use sqlparser::ast::{self, BinaryOperator, Expr, FunctionArg, FunctionArgExpr, Visit, Visitor};

use super::lower::Lowering;
use super::respell::Role;
use super::types::field_type;
use super::{Arguments, Syntax, unqualified};

/// What a statement takes for one `$1` or `?`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Parameter {
    /// `None` if nothing tells.
    pub ty: Option<Type>,
    /// It takes a list of such values.
    pub is_list: bool,
    /// It takes the text of an interval.
    pub is_interval: bool,
}

const TIME: Type = Type::FineDateTime(6);
/// How far a type is looked for within an expression.
const MAX_DEPTH: usize = 16;

/// Functions whose arguments all have the type of the result.
const UNIFORM: [&str; 11] = [
    "abs",
    "coalesce",
    "first_value",
    "greatest",
    "last_value",
    "least",
    "max",
    "min",
    "mod",
    "nullif",
    "sum",
];

/// Other functions, with the types of their result and of their arguments.
const SIGNATURES: &[(&[&str], Option<Type>, &[Type])] = {
    use Type::{Float, Int, Text};
    &[
        (&["count", "rank", "dense_rank", "row_number", "ntile"], Some(Int), &[Int]),
        (&["length", "char_length", "strpos"], Some(Int), &[]),
        (
            &["avg", "sqrt", "power", "exp", "ln", "log", "stddev", "random"],
            Some(Float),
            &[Float, Float],
        ),
        (&["percentile_cont", "percentile_disc"], None, &[Float]),
        (&["round", "trunc", "lag", "lead"], None, &[Float, Int]),
        (&["left", "right", "substr", "lpad", "rpad", "repeat"], Some(Text), &[Text, Int]),
        (&["split_part"], Some(Text), &[Text, Text, Int]),
        (&["now"], Some(TIME), &[]),
        (&["date_trunc", "date_bin"], Some(TIME), &[Text, TIME, TIME]),
        (&["to_timestamp"], Some(TIME), &[Float]),
        (&["to_char"], Some(Text), &[TIME]),
    ]
};

struct Inference<'a> {
    lowering: Lowering<'a>,
    catalog: &'a Catalog,
    /// The statement's tables, each by what it is called there. Scopes are not told apart.
    tables: Vec<(String, Design)>,
    /// The same for the result columns that have an alias.
    aliases: Vec<(String, Expr)>,
    parameters: Vec<Parameter>,
}

impl Syntax {
    pub(crate) fn infer(&self, catalog: &Catalog) -> Vec<Parameter> {
        let mut parameters = vec![Parameter::default(); self.parameters()];
        if parameters.is_empty() {
            return parameters;
        }
        for mark in &self.marks {
            parameters[mark.parameter].is_list |= mark.role == Some(Role::List);
            parameters[mark.parameter].is_interval |= mark.role == Some(Role::Interval);
        }
        let lowering = Lowering { syntax: self, arguments: &Arguments::default() };
        let (tables, aliases) = Default::default();
        let mut inference = Inference { lowering, catalog, tables, aliases, parameters };
        let _ = self.tree.visit(&mut Names(&mut inference));
        inference.write(&self.tree);
        let _ = self.tree.visit(&mut inference);
        inference.parameters
    }
}

impl Inference<'_> {
    fn design(&self, name: &ast::ObjectName) -> Option<Design> {
        Some(self.catalog.table(&self.lowering.table_name(name).text).ok()?.design().clone())
    }

    fn column(&self, table: Option<&str>, name: &str, depth: usize) -> Option<Type> {
        let is_called =
            |own: &str| table.is_none_or(|it| it.eq_ignore_ascii_case(unqualified(own)));
        let (named, others): (Vec<_>, Vec<_>) = self.tables.iter().partition(|it| is_called(&it.0));
        let alias = || self.aliases.iter().find(|(own, _)| own.eq_ignore_ascii_case(name));
        (named.iter().find_map(|it| type_in(&it.1, name)))
            .or_else(|| self.type_of(&alias()?.1, depth))
            .or_else(|| others.iter().find_map(|it| type_in(&it.1, name)))
    }

    fn type_of(&self, expr: &Expr, depth: usize) -> Option<Type> {
        let depth = Some(depth + 1).filter(|&it| it < MAX_DEPTH)?;
        let of = |expr| self.type_of(expr, depth);
        match expr {
            Expr::Identifier(name) => self.column(None, &name.value, depth),
            Expr::CompoundIdentifier(names) if let [.., table, name] = &names[..] => {
                self.column(Some(&table.value), &name.value, depth)
            }
            Expr::Nested(inner) | Expr::UnaryOp { expr: inner, .. } => of(inner),
            Expr::Cast { data_type, .. }
            | Expr::TypedString(ast::TypedString { data_type, .. }) => field_type(data_type, 0),
            Expr::Value(value) => match &value.value {
                ast::Value::Number(digits, _) if digits.contains(['.', 'e', 'E']) => {
                    Some(Type::Float)
                }
                ast::Value::Number(..) => Some(Type::Int),
                ast::Value::Boolean(_) => Some(Type::Bool),
                _ => self.parameters[self.lowering.syntax.mark(expr)?.parameter].ty,
            },
            Expr::BinaryOp { op: BinaryOperator::StringConcat, .. } => Some(Type::Text),
            Expr::BinaryOp { left, right, .. } => match [of(left), of(right)] {
                [Some(whole), Some(other)] if whole.is_integer() && !other.is_integer() => {
                    Some(other)
                }
                [left, right] => {
                    left.or(right).map(|it| if it.is_integer() { Type::Int } else { it })
                }
            },
            Expr::Extract { .. } => Some(Type::Float),
            Expr::AtTimeZone { .. } => Some(TIME),
            Expr::Case { conditions, else_result, .. } => conditions
                .iter()
                .map(|when| &when.result)
                .chain(else_result.as_deref())
                .find_map(of),
            Expr::Subquery(query) => of(results(query).next()?),
            Expr::Function(call) => {
                let name = call.name.to_string().to_lowercase();
                let signature = SIGNATURES.iter().find(|(names, ..)| names.contains(&&*name));
                let is_as_argument = signature.is_some() || UNIFORM.contains(&&*name);
                let argument = || arguments(call).find_map(of).filter(|_| is_as_argument);
                signature.and_then(|it| it.1).or_else(argument)
            }
            _ => None,
        }
    }

    /// The first that is told stands.
    fn expect(&mut self, expr: &Expr, ty: Option<Type>) {
        match (self.lowering.syntax.mark(expr), expr) {
            (Some(mark), _) => {
                let own = &mut self.parameters[mark.parameter].ty;
                *own = own.or(ty);
            }
            (_, Expr::Nested(inner) | Expr::UnaryOp { expr: inner, .. }) => self.expect(inner, ty),
            (_, Expr::Case { conditions, else_result, .. }) => {
                let results =
                    conditions.iter().map(|when| &when.result).chain(else_result.as_deref());
                results.for_each(|result| self.expect(result, ty));
            }
            _ => {}
        }
    }

    fn alike<'e>(&mut self, all: impl IntoIterator<Item = &'e Expr> + Clone) {
        let ty = all.clone().into_iter().find_map(|expr| self.type_of(expr, 0));
        all.into_iter().for_each(|expr| self.expect(expr, ty));
    }

    /// What is written to a field has its type.
    fn write(&mut self, statement: &ast::Statement) {
        let assignments = match statement {
            ast::Statement::Update(update) => &update.assignments[..],
            ast::Statement::Insert(insert) => {
                self.insert(insert);
                match &insert.on {
                    Some(ast::OnInsert::OnConflict(ast::OnConflict {
                        action: ast::OnConflictAction::DoUpdate(update),
                        ..
                    })) => &update.assignments[..],
                    _ => &[],
                }
            }
            _ => &[],
        };
        for ast::Assignment { target, value } in assignments {
            let pairs = match (target, value) {
                (ast::AssignmentTarget::Tuple(names), Expr::Tuple(values)) => {
                    (&names[..], &values[..])
                }
                (ast::AssignmentTarget::ColumnName(name), _) => {
                    (std::slice::from_ref(name), std::slice::from_ref(value))
                }
                _ => continue,
            };
            for (name, value) in pairs.0.iter().zip(pairs.1) {
                self.expect(value, self.column(None, &self.lowering.table_name(name).text, 0));
            }
        }
    }

    fn insert(&mut self, insert: &ast::Insert) {
        let ast::TableObject::TableName(name) = &insert.table else { return };
        let Some((design, source)) = self.design(name).zip(insert.source.as_deref()) else {
            return;
        };
        let named =
            insert.columns.iter().map(|it| type_in(&design, &self.lowering.table_name(it).text));
        let all = design.fields().iter().filter(|it| it.stored() != Stored::Timestamp);
        let types: Vec<_> = match insert.columns.is_empty() {
            true => all.map(|field| Some(field.ty())).collect(),
            false => named.collect(),
        };
        let rows = match &*source.body {
            ast::SetExpr::Values(values) => {
                values.rows.iter().map(|it| Vec::from_iter(&it.content)).collect()
            }
            _ => vec![results(source).collect()],
        };
        rows.iter()
            .flat_map(|row| row.iter().zip(&types))
            .for_each(|(expr, ty)| self.expect(expr, *ty));
        self.tables.insert(0, (design.table().to_string(), design));
    }

    fn call(&mut self, call: &ast::Function) {
        let name = call.name.to_string().to_lowercase();
        if UNIFORM.contains(&&*name) {
            return self.alike(Vec::from_iter(arguments(call)));
        }
        let signature = SIGNATURES.iter().find(|(names, ..)| names.contains(&&*name));
        let types = signature.into_iter().flat_map(|it| it.2);
        arguments(call).zip(types).for_each(|(argument, ty)| self.expect(argument, Some(*ty)));
    }
}

impl Visitor for Inference<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, query: &ast::Query) -> ControlFlow<()> {
        let counts = match &query.limit_clause {
            Some(ast::LimitClause::LimitOffset { limit, offset, .. }) => {
                [limit.as_ref(), offset.as_ref().map(|it| &it.value)]
            }
            Some(ast::LimitClause::OffsetCommaLimit { offset, limit }) => {
                [Some(offset), Some(limit)]
            }
            None => [None; 2],
        };
        let fetched = query.fetch.iter().filter_map(|it| it.quantity.as_ref());
        counts.into_iter().flatten().chain(fetched).for_each(|it| self.expect(it, Some(Type::Int)));
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &ast::TableFactor) -> ControlFlow<()> {
        if let ast::TableFactor::Table { args: Some(list), .. } = table {
            let bounds = Vec::from_iter(list.args.iter().filter_map(unnamed));
            let ty = bounds.iter().find_map(|it| self.type_of(it, 0)).or(Some(Type::Int));
            bounds.iter().for_each(|bound| self.expect(bound, ty));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        use BinaryOperator::{And, Divide, Minus, Multiply, Or, Plus, StringConcat};
        match expr {
            Expr::BinaryOp { left, op, right } => {
                let sides = [&**left, right];
                let ty = sides.iter().find_map(|side| self.type_of(side, 0));
                let has_interval = sides.iter().any(|side| matches!(side, Expr::Interval(_)));
                let ty = match op {
                    And | Or => Some(Type::Bool),
                    StringConcat => Some(Type::Text),
                    Multiply | Divide if has_interval => Some(Type::Float),
                    Plus | Minus if has_interval => Some(TIME),
                    Plus | Minus if ty == Some(Type::Date) => Some(Type::Int32),
                    _ => ty,
                };
                sides.iter().for_each(|side| self.expect(side, ty));
            }
            Expr::IsDistinctFrom(a, b) | Expr::IsNotDistinctFrom(a, b) => self.alike([&**a, b]),
            Expr::Between { expr, low, high, .. } => self.alike([&**expr, low, high]),
            Expr::InList { expr, list, .. } => self.alike(std::iter::once(&**expr).chain(list)),
            Expr::InSubquery { expr, subquery, .. } => {
                self.alike(Vec::from_iter(results(subquery).take(1).chain([&**expr])))
            }
            Expr::Case { conditions, .. } => {
                conditions.iter().for_each(|when| self.expect(&when.condition, Some(Type::Bool)));
                self.expect(expr, self.type_of(expr, 0));
            }
            Expr::Cast { expr, data_type, .. } => self.expect(expr, field_type(data_type, 0)),
            Expr::Substring { substring_from, substring_for, .. } => substring_from
                .iter()
                .chain(substring_for)
                .for_each(|it| self.expect(it, Some(Type::Int))),
            Expr::Function(call) => self.call(call),
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

/// Gathers the tables and aliases.
struct Names<'a, 'b>(&'a mut Inference<'b>);

impl Visitor for Names<'_, '_> {
    type Break = ();

    fn pre_visit_table_factor(&mut self, table: &ast::TableFactor) -> ControlFlow<()> {
        if let ast::TableFactor::Table { name, alias, .. } = table
            && let Some(design) = self.0.design(name)
        {
            let called =
                alias.as_ref().map_or(design.table().to_string(), |it| it.name.value.clone());
            self.0.tables.push((called, design));
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &ast::Query) -> ControlFlow<()> {
        for item in query.body.as_select().iter().flat_map(|select| &select.projection) {
            if let ast::SelectItem::ExprWithAlias { expr, alias } = item {
                self.0.aliases.push((alias.value.clone(), expr.clone()));
            }
        }
        ControlFlow::Continue(())
    }
}

fn type_in(design: &Design, name: &str) -> Option<Type> {
    design.fields().iter().find(|it| it.name().eq_ignore_ascii_case(name)).map(|it| it.ty())
}

fn results(query: &ast::Query) -> impl Iterator<Item = &Expr> {
    let items = query.body.as_select().into_iter().flat_map(|select| &select.projection);
    items.map_while(|item| match item {
        ast::SelectItem::UnnamedExpr(expr) | ast::SelectItem::ExprWithAlias { expr, .. } => {
            Some(expr)
        }
        _ => None,
    })
}

pub(super) fn arguments(call: &ast::Function) -> impl Iterator<Item = &Expr> {
    let list =
        if let ast::FunctionArguments::List(list) = &call.args { &list.args[..] } else { &[] };
    list.iter().filter_map(unnamed)
}

fn unnamed(argument: &FunctionArg) -> Option<&Expr> {
    if let FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) = argument { Some(expr) } else { None }
}
