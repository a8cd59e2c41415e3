//! Looks up the names in an expression, and marks the [sites](super::sites) whose meaning is ours to give.

use std::ops::{ControlFlow, Range};

use rowhouse_design::Field;
use rowhouse_table::Result;
use rowhouse_types::{Period, Type};
use sqlparser::ast::DateTimeField::NoDateTime;
use sqlparser::ast::{
    self, BinaryOperator, CeilFloorKind, Expr, FunctionArg, FunctionArgExpr, FunctionArguments,
    VisitMut, VisitorMut,
};

use super::calls::Call;
use super::functions;
use super::numbers::{Ranked, Rounding};
use super::resolve::{Resolver, quoted};
use super::scope::{Column, unknown_column, unknown_table};
use super::sites::{INPUTS, Input, Rule, Site, Use};
use crate::statement::lower::{INPUT, has_shape, is_arithmetic};
use crate::statement::respell::in_units;
use crate::statement::rows::binary;
use crate::statement::types::field_type;
use crate::statement::{Fault, NILADIC, is_reserved};

/// What a name starts with that stands for a column of the innermost scope, by its place.
const NTH: &str = "\0";
/// The digits after the point of a `numeric` that says none.
const USUAL_SCALE: u8 = 12;

pub(super) fn nth_column(place: usize) -> Expr {
    Expr::Identifier(quoted(format!("{NTH}{place}")))
}

pub(crate) fn call(name: &str, arguments: Vec<Expr>) -> Expr {
    let args =
        arguments.into_iter().map(|it| FunctionArg::Unnamed(FunctionArgExpr::Expr(it))).collect();
    Expr::Function(ast::Function {
        name: quoted(name).into(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(ast::FunctionArgumentList {
            duplicate_treatment: None,
            args,
            clauses: Vec::new(),
        }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

fn take(expr: &mut Expr) -> Expr {
    std::mem::replace(expr, Expr::value(ast::Value::Null))
}

/// Calls `visit` with the outermost expressions within `tree`. It says whether to go into each.
fn walk(tree: &mut impl VisitMut, visit: &mut dyn FnMut(&mut Expr) -> Result<bool>) -> Result<()> {
    struct Walk<'a> {
        visit: &'a mut dyn FnMut(&mut Expr) -> Result<bool>,
        /// One that is not gone into is out of the tree until it would have been left.
        passed: Option<Expr>,
    }
    impl VisitorMut for Walk<'_> {
        type Break = rowhouse_table::Error;

        fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Self::Break> {
            match (self.visit)(expr) {
                Ok(enters) => self.passed = (!enters).then(|| take(expr)),
                Err(error) => return ControlFlow::Break(error),
            }
            ControlFlow::Continue(())
        }

        fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Self::Break> {
            self.passed.take().into_iter().for_each(|passed| *expr = passed);
            ControlFlow::Continue(())
        }
    }
    tree.visit(&mut Walk { visit, passed: None }).break_value().map_or(Ok(()), Err)
}

/// The plain arguments of a call that has nothing else.
fn arguments(call: &ast::Function) -> Option<Vec<&Expr>> {
    let FunctionArguments::List(list) = &call.args else { return None };
    let is_plain = list.clauses.is_empty()
        && list.duplicate_treatment.is_none()
        && call.within_group.is_empty();
    let plain = |argument| {
        if let &FunctionArg::Unnamed(FunctionArgExpr::Expr(ref it)) = argument {
            Some(it)
        } else {
            None
        }
    };
    list.args
        .iter()
        .map(plain)
        .collect::<Option<_>>()
        .filter(|_| is_plain && call.over.is_none() && call.filter.is_none())
}

fn is_constant_number(expr: &Expr) -> bool {
    match expr {
        Expr::Value(_) => true,
        Expr::Nested(inner) | Expr::UnaryOp { expr: inner, .. } => is_constant_number(inner),
        Expr::BinaryOp { left, right, .. } => {
            is_arithmetic(expr) && is_constant_number(right) && is_constant_number(left)
        }
        _ => false,
    }
}

impl Resolver<'_> {
    fn span(&self, expr: &Expr) -> Range<usize> {
        let mut span: Option<Range<usize>> = None;
        // The span that `sqlparser` works out would take time for all that is within, at every level.
        let mut widen = |own: sqlparser::tokenizer::Span| {
            let own = self.statement.syntax.places.range(own);
            span = Some(
                span.take()
                    .map_or(own.clone(), |span| span.start.min(own.start)..span.end.max(own.end)),
            );
        };
        match expr {
            Expr::Nested(inner)
            | Expr::UnaryOp { expr: inner, .. }
            | Expr::Cast { expr: inner, .. } => return self.span(inner),
            Expr::Identifier(name) => widen(name.span),
            Expr::CompoundIdentifier(names) => names.iter().for_each(|name| widen(name.span)),
            Expr::Function(call) => {
                call.name.0.iter().filter_map(|it| it.as_ident()).for_each(|it| widen(it.span))
            }
            Expr::Value(value) | Expr::TypedString(ast::TypedString { value, .. }) => {
                widen(value.span)
            }
            Expr::Case { case_token, end_token, .. } => {
                [case_token, end_token].iter().for_each(|it| widen(it.0.span))
            }
            Expr::BinaryOp { right, .. } => return self.span(right),
            _ => {}
        }
        span.filter(|span| !span.is_empty()).unwrap_or(self.statement.syntax.whole())
    }

    /// The column that an expression is the name of, if it is.
    pub(super) fn column(&self, expr: &Expr) -> Result<Option<Column>> {
        let names = match expr {
            Expr::Nested(inner) => return self.column(inner),
            Expr::Identifier(name) => std::slice::from_ref(name),
            Expr::CompoundIdentifier(names) => names,
            _ => return Ok(None),
        };
        if let Some(place) =
            names[0].value.strip_prefix(NTH).filter(|_| names[0].span.start.line == 0)
        {
            return Ok(self
                .scopes
                .last()
                .zip(place.parse::<usize>().ok())
                .and_then(|(it, at)| it.columns.get(at).cloned()));
        }
        let span = self.span(expr);
        let dotted = |names: &[ast::Ident]| {
            Vec::from_iter(names.iter().map(|name| name.value.as_str())).join(".")
        };
        for (depth, scope) in self.scopes.iter().rev().enumerate() {
            // The name of a field that was nested in its input holds dots, and so may a table's.
            for cut in 0..names.len() {
                let table = (cut > 0).then(|| dotted(&names[..cut]));
                let found = scope.find(table.as_deref(), &dotted(&names[cut..]), &span);
                if let Some(column) = found.map_err(|fault| self.fail(fault))? {
                    return Ok(Some(column.clone()));
                }
            }
            if depth == 0 && self.alias(expr).is_some() {
                break;
            }
        }
        Ok(None)
    }

    fn alias(&self, expr: &Expr) -> Option<&Expr> {
        let Expr::Identifier(name) = expr else { return None };
        self.aliases
            .iter()
            .find(|(alias, _)| alias.eq_ignore_ascii_case(&name.value))
            .map(|(_, item)| item)
    }

    /// The field whose values an expression has.
    pub(super) fn origin(&self, expr: &Expr) -> Option<Field> {
        match expr {
            Expr::Function(call)
                if ["min", "max"].contains(&&*call.name.to_string().to_lowercase()) =>
            {
                self.origin(arguments(call)?.first()?)
            }
            _ => self.column(expr).ok()??.origin,
        }
    }

    pub(super) fn parts(&mut self, tree: &mut impl VisitMut, how: Use) -> Result<()> {
        walk(tree, &mut |part| self.expr(part, how).map(|()| false))
    }

    pub(super) fn expr(&mut self, expr: &mut Expr, how: Use) -> Result<()> {
        let span = self.span(expr);
        let is_value = matches!(how, Use::Value | Use::Key);
        let input = |this: &mut Self, part: Expr| this.input(part).map(|input| vec![input]);
        let (rule, inputs) = match expr {
            Expr::Nested(inner) => {
                *expr = take(inner);
                return self.expr(expr, how);
            }
            Expr::Value(ast::ValueWithSpan { value: ast::Value::Null, .. }) if is_value => {
                return Ok(());
            }
            Expr::GroupingSets(sets) | Expr::Cube(sets) | Expr::Rollup(sets) => {
                return self.parts(sets, how);
            }
            Expr::Tuple(members) if how == Use::Key => return self.parts(members, how),
            Expr::Identifier(_) | Expr::CompoundIdentifier(_) if is_value => {
                return self.name(expr, how);
            }
            Expr::TypedString(typed) if is_value => {
                let (kind, format, array) = (ast::CastKind::Cast, None, false);
                let text = Box::new(Expr::Value(typed.value.clone()));
                *expr = Expr::Cast {
                    kind,
                    expr: text,
                    data_type: typed.data_type.clone(),
                    array,
                    format,
                };
                return self.expr(expr, how);
            }
            _ if has_shape(expr) => self.operators(expr)?,
            _ if !is_value => (Rule::lone(&span), input(self, take(expr))?),
            Expr::Interval(interval) => {
                match self.text_of_mark(&interval.value) {
                    Some(missing) if missing.is_empty() => *expr = Expr::value(ast::Value::Null),
                    Some(text) => {
                        *interval.value =
                            Expr::value(ast::Value::SingleQuotedString(in_units(&text)))
                    }
                    None => {}
                }
                return Ok(());
            }
            Expr::Subquery(query) | Expr::Exists { subquery: query, .. } => {
                return self.query(query).map(drop);
            }
            Expr::InSubquery { expr: subject, subquery, .. } => {
                return self
                    .expr(subject, Use::Value)
                    .and_then(|()| self.query(subquery).map(drop));
            }
            Expr::Cast { kind, expr: operand, data_type, format: None, .. }
                if let Some(ty) = field_type(data_type, USUAL_SCALE) =>
            {
                let keeps_digits =
                    ty == Type::Decimal(USUAL_SCALE) && !data_type.to_string().contains('(');
                let length =
                    data_type.to_string().split(['(', ')']).nth(1).and_then(|it| it.parse().ok());
                let may_fail = matches!(kind, ast::CastKind::TryCast | ast::CastKind::SafeCast);
                let call = Call::Cast {
                    ty,
                    keeps_digits,
                    length: length.filter(|_| ty == Type::Text),
                    may_fail,
                };
                (Rule::Call(call), input(self, take(operand))?)
            }
            Expr::AtTimeZone { timestamp, time_zone } => (
                Rule::Call(Call::InZone),
                vec![self.input(take(time_zone))?, self.input(take(timestamp))?],
            ),
            Expr::BinaryOp { left, op: BinaryOperator::StringConcat, right } => {
                (Rule::Call(Call::Concat), vec![self.input(take(left))?, self.input(take(right))?])
            }
            Expr::Ceil { expr: number, field: CeilFloorKind::DateTimeField(NoDateTime) } => {
                (Rule::Call(Call::Round(Rounding::Up)), input(self, take(number))?)
            }
            Expr::Floor { expr: number, field: CeilFloorKind::DateTimeField(NoDateTime) } => {
                (Rule::Call(Call::Round(Rounding::Down)), input(self, take(number))?)
            }
            Expr::Function(function)
                if function.name.to_string().eq_ignore_ascii_case("mod")
                    && let Some([a, b]) = arguments(function).as_deref() =>
            {
                *expr = binary((*a).clone(), BinaryOperator::Modulo, (*b).clone());
                return self.expr(expr, how);
            }
            Expr::Function(function)
                if let Some((_, which)) = Ranked::NAMED
                    .iter()
                    .find(|(name, _)| function.name.to_string().eq_ignore_ascii_case(name)) =>
            {
                self.ranked(*which, function.clone(), &span)?
            }
            Expr::Function(function)
                if let Some(call) = Call::named(&function.name.to_string().to_lowercase()) =>
            {
                let other_form = || {
                    self.fail(Fault::unsupported(
                        &span,
                        format!("this form of {}()", function.name),
                    ))
                };
                let given = arguments(function).ok_or_else(other_form)?;
                (
                    Rule::Call(call),
                    given.into_iter().map(|it| self.input(it.clone())).collect::<Result<_>>()?,
                )
            }
            _ => {
                self.native(expr, &span)?;
                (Rule::Native, vec![(take(expr), Input { origin: None, is_field: false })])
            }
        };
        let (inputs, about) = inputs.into_iter().unzip();
        self.sites.push(Site { rule, how, inputs: about, span });
        let number = Expr::value(ast::Value::Number((self.sites.len() - 1).to_string(), false));
        *expr = binary(call(INPUTS, inputs), BinaryOperator::Custom(INPUTS.into()), number);
        Ok(())
    }

    /// Its inputs are the list of a group's values, and then its arguments.
    fn ranked(
        &mut self,
        which: Ranked,
        mut function: ast::Function,
        span: &Range<usize>,
    ) -> Result<(Rule, Vec<(Expr, Input)>)> {
        let (order, filter) = (std::mem::take(&mut function.within_group), function.filter.take());
        let ([order], Some(given)) = (&order[..], arguments(&function)) else {
            let fault = Fault::unsupported(span, format!("this form of {}()", function.name));
            return Err(self.fail(fault.help("end it with WITHIN GROUP (ORDER BY x), and no OVER")));
        };
        let mut values = call("array_agg", vec![order.expr.clone()]);
        if let Expr::Function(values) = &mut values {
            (values.name, values.filter) = (ast::Ident::new("array_agg").into(), filter);
        }
        let inputs = [values].into_iter().chain(given.into_iter().cloned());
        let inputs = inputs.map(|it| self.input(it)).collect::<Result<_>>()?;
        Ok((Rule::Call(Call::Ranked(which, order.options.asc == Some(false))), inputs))
    }

    fn text_of_mark(&self, expr: &Expr) -> Option<String> {
        let value = &self.statement.arguments.values[self.statement.syntax.mark(expr)?.parameter];
        Some(value.display(&rowhouse_types::Zone::UTC).to_string())
    }

    fn name(&mut self, expr: &mut Expr, how: Use) -> Result<()> {
        if let Some(column) = self.column(expr)? {
            *expr = column.expr;
            return Ok(());
        }
        if let Some(item) = self.alias(expr) {
            *expr = item.clone();
            let aliases = std::mem::take(&mut self.aliases);
            return self.expr(expr, how).map(|()| self.aliases = aliases);
        }
        let span = self.span(expr);
        Err(self.fail(match &*expr {
            Expr::Identifier(name) if name.quote_style.is_none() && is_reserved(&name.value) => {
                Fault::new(&span, format!("expected an expression here, not `{name}`"))
            }
            Expr::Identifier(name) if NILADIC.contains(&&*name.value.to_lowercase()) => {
                let mut called = call("", Vec::new());
                if let Expr::Function(function) = &mut called {
                    function.name = ast::Ident { quote_style: None, ..name.clone() }.into();
                }
                *expr = called;
                return self.expr(expr, how);
            }
            Expr::CompoundIdentifier(names) if let [table, .., name] = &names[..] => {
                match self.scopes.iter().any(|scope| scope.has_table(&table.value)) {
                    true => unknown_column(&self.scopes, Some(&table.value), name, &span),
                    false => unknown_table(
                        &self.scopes,
                        &table.value,
                        &self.statement.syntax.places.range(table.span),
                    ),
                }
            }
            Expr::Identifier(name) => unknown_column(&self.scopes, None, name, &span),
            _ => Fault::unsupported(&span, "this name"),
        }))
    }

    fn input(&mut self, mut expr: Expr) -> Result<(Expr, Input)> {
        let about = Input { origin: self.origin(&expr), is_field: self.column(&expr)?.is_some() };
        self.expr(&mut expr, Use::Value).map(|()| (expr, about))
    }

    /// Our operators at the top of `expr`, and what they work on. Arithmetic is a site of its own, since
    /// only its operands' types tell whose it is.
    fn operators(&mut self, expr: &mut Expr) -> Result<(Rule, Vec<(Expr, Input)>)> {
        let mut inputs = Vec::new();
        let calculates = is_arithmetic(expr) && !is_constant_number(expr);
        let mut is_top = true;
        walk(expr, &mut |part| {
            let is_name = self.column(part)?.is_some();
            if let Some(item) = self.alias(part).filter(|item| !is_name && is_period(item)) {
                *part = item.clone();
            }
            let is_ours = match calculates {
                true => {
                    is_constant_number(part) || is_period(part) || matches!(part, Expr::Nested(_))
                }
                false => has_shape(part) && (!is_arithmetic(part) || is_constant_number(part)),
            };

            if std::mem::take(&mut is_top) || is_ours {
                return Ok(true);
            }
            let mut place =
                ast::Value::Placeholder(format!("{INPUT}{}", inputs.len())).with_empty_span();
            place.span = self.statement.syntax.places.span(self.span(part));
            inputs.push(self.input(std::mem::replace(part, Expr::Value(place)))?);
            Ok(false)
        })?;
        let node = self.statement.lowering().node(expr).map_err(|fault| self.fail(fault))?;
        Ok((Rule::Operators(node), inputs))
    }

    /// Looks up the names within what DataFusion gives the meaning of.
    fn native(&mut self, expr: &mut Expr, span: &Range<usize>) -> Result<()> {
        match expr {
            Expr::Case { conditions, else_result, .. } => {
                for when in conditions {
                    self.expr(&mut when.condition, Use::Condition)?;
                    self.expr(&mut when.result, Use::Value)?;
                }
                return self.parts(else_result, Use::Value);
            }
            Expr::Function(call) => {
                let name = call.name.to_string().to_lowercase();
                functions::check(&name, span).map_err(|fault| self.fail(fault))?;
                if matches!(call.args, FunctionArguments::Subquery(_)) {
                    return Err(
                        self.fail(Fault::new(span, "a subquery needs brackets of its own here"))
                    );
                }
                if call.over.is_some() && self.is_before_windows {
                    let fault =
                        Fault::new(span, "a window cannot be used in a condition or a group");
                    return Err(
                        self.fail(fault.help("work it out in a subquery, and use its column"))
                    );
                }
                self.parts(&mut call.filter, Use::Condition)?;
                if let Some(ast::WindowType::WindowSpec(window)) = &mut call.over {
                    self.parts(&mut window.partition_by, Use::Value)?;
                    self.parts(&mut window.order_by, Use::Value)?;
                }
                self.parts(&mut call.within_group, Use::Value)?;
                return self.parts(&mut call.args, Use::Value);
            }
            Expr::Tuple(_) => {
                return Err(self.fail(Fault::new(span, "a row value can only be compared")));
            }
            Expr::Collate { .. } => return Err(self.fail(Fault::unsupported(span, "COLLATE"))),
            _ => {}
        }
        let mut is_top = true;
        walk(expr, &mut |part| match std::mem::replace(&mut is_top, false) {
            true => Ok(true),
            false => self.expr(part, Use::Value).map(|()| false),
        })
    }
}

fn is_period(expr: &Expr) -> bool {
    matches!(expr, Expr::Function(call) if Period::named(&call.name.to_string().to_lowercase()).is_some())
}
