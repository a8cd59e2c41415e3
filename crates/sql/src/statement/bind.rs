//! Looks up the names in an expression, and works out what kind of value it gives.

use std::ops::Range;

use rowhouse_design::ranges::Comparison;
use rowhouse_design::{Design, Field};
use rowhouse_table::Reason;
use rowhouse_types::{Decimal, Period, Type, Value, did_you_mean, nearest};

use super::Statement;
use super::arithmetic::whole_number;
use super::coerce::{Kind, Typed, meet};
use super::error::Fault;
use super::expr::Expr;
use super::select::Aggregate;
use super::syntax::{Function, Name, Node, Operator, Shape};
use super::{NILADIC, ROW_KEY, unqualified};

/// `BETWEEN` and `IN` repeat their subject, so nesting them multiplies an expression's size.
const MAX_REPEATED_NODES: usize = 100_000;

type Bound<'a> = Result<Typed<'a>, Fault>;

pub(crate) struct Binder<'a> {
    pub design: &'a Design,
    /// What the table may be called before a dot.
    table_names: Vec<&'a str>,
    /// The result columns that have an alias, which a name means if it is no field's.
    pub aliases: Vec<(String, Typed<'a>)>,
    pub aggregates: Vec<Aggregate>,
    /// Outside a plain statement, the operands that others work out. The columns of what is bound are
    /// their places.
    inputs: Option<Vec<Typed<'a>>>,
}

impl<'a> Binder<'a> {
    pub(crate) fn of(statement: &'a Statement, design: &'a Design) -> Binder<'a> {
        let alias = statement.plain.as_ref().ok().and_then(|select| select.alias.as_deref());
        let table_names =
            alias.into_iter().chain([statement.table(), unqualified(statement.table())]).collect();
        Binder { design, table_names, aliases: Vec::new(), aggregates: Vec::new(), inputs: None }
    }

    /// For operators on `inputs` and literals.
    pub(crate) fn over(inputs: Vec<Typed<'a>>) -> Binder<'a> {
        Binder {
            design: &super::NO_TABLE,
            table_names: Vec::new(),
            aliases: Vec::new(),
            aggregates: Vec::new(),
            inputs: Some(inputs),
        }
    }

    pub(crate) fn bind(&mut self, node: &Node) -> Bound<'a> {
        let span = &node.span;
        let constant = |value, kind| Ok(Typed::new(Expr::Constant(value), kind, span));
        match &node.shape {
            Shape::Null => constant(Value::Missing, Kind::Unknown),
            Shape::Input(place) => {
                let input =
                    self.inputs.iter().flatten().nth(*place).expect("only a site has inputs");
                Ok(Typed { span: span.clone(), ..input.clone() })
            }
            Shape::Bool(flag) if self.inputs.is_some() => {
                constant((*flag).into(), Kind::Plain(Type::Bool))
            }
            Shape::Bool(flag) => constant(Value::Int((*flag).into()), Kind::Plain(Type::Int)),
            Shape::Text(text) => constant(text.clone().into(), Kind::Plain(Type::Text)),
            Shape::Bytea(text) => {
                let text = constant(text.clone().into(), Kind::Plain(Type::Text));
                text.map(|text| Typed { is_bytea: true, ..text })
            }
            Shape::Bytes(bytes) => {
                constant(Value::Bytes(bytes.clone().into()), Kind::Plain(Type::Bytes))
            }
            Shape::Number(digits) => number(digits, span),
            Shape::Parameter(value) => Ok(parameter(value.clone(), span)),
            Shape::Name(table, name) => self.name(table.as_ref(), name),
            Shape::Negate(inner) => {
                arithmetic(Operator::Subtract, number("0", span)?, self.bind(inner)?, span)
            }
            Shape::Arithmetic(operator, sides) => {
                let [left, right] = [self.bind(&sides[0])?, self.bind(&sides[1])?];
                let digits = left.exact.zip(right.exact).filter(|_| self.inputs.is_some());
                let exact = digits.and_then(|(a, b)| match operator {
                    Operator::Add => a.checked_add(b),
                    Operator::Subtract => a.checked_add(b.negated()),
                    Operator::Multiply => a.checked_mul(b),
                    Operator::Divide | Operator::Remainder => None,
                });
                match exact.filter(|exact| exact.scale() > 0) {
                    Some(exact) => number(&exact.to_string(), span),
                    None => Ok(Typed { exact, ..arithmetic(*operator, left, right, span)? }),
                }
            }
            Shape::Period(period, time) => period_of(*period, self.bind(time)?, span),
            Shape::Aggregate { function, distinct, argument } => {
                self.aggregate(*function, *distinct, argument.as_deref(), span)
            }
            _ if self.inputs.is_none() => {
                Ok(Typed::new(self.condition(node)?, Kind::Plain(Type::Int), span))
            }
            _ => match self.condition(node)? {
                Expr::Constant(Value::Int(truth)) => {
                    constant((truth != 0).into(), Kind::Plain(Type::Bool))
                }
                condition => Ok(Typed::new(condition, Kind::Plain(Type::Bool), span)),
            },
        }
    }

    /// An expression whose truth is wanted.
    pub(crate) fn condition(&mut self, node: &Node) -> Result<Expr, Fault> {
        let expr = match &node.shape {
            Shape::Compare(comparison, sides) => {
                compare(*comparison, self.bind(&sides[0])?, self.bind(&sides[1])?)?
            }
            Shape::Between(parts) => {
                let subject = self.repeated(&parts[0], 2)?;
                let low =
                    compare(Comparison::GreaterOrEqual, subject.clone(), self.bind(&parts[1])?)?;
                Expr::All(vec![
                    low,
                    compare(Comparison::LessOrEqual, subject, self.bind(&parts[2])?)?,
                ])
            }
            Shape::In(subject, list) => self.among(subject, list)?,
            Shape::Like(sides, escape) => Expr::Like(
                Box::new([self.bind(&sides[0])?.text(), self.bind(&sides[1])?.text()]),
                *escape,
            ),
            Shape::IsNull(inner) => Expr::IsMissing(Box::new(self.bind(inner)?.expr)),
            Shape::Not(inner) => Expr::Not(Box::new(self.condition(inner)?)),
            Shape::And(parts) => Expr::All(self.conditions(parts)?),
            Shape::Or(parts) => Expr::Any(self.conditions(parts)?),
            _ => self.bind(node)?.operand()?.expr,
        };
        Ok(expr.folded())
    }

    fn conditions(&mut self, nodes: &[Node]) -> Result<Vec<Expr>, Fault> {
        nodes.iter().map(|node| self.condition(node)).collect()
    }

    fn repeated(&mut self, node: &Node, times: usize) -> Bound<'a> {
        let subject = self.bind(node)?;
        let mut nodes = 0;
        let too_large = |_: &Expr| {
            nodes += times;
            nodes > MAX_REPEATED_NODES.max(4 * times)
        };
        if subject.expr.any(&mut { too_large }) {
            return Err(Fault::new(&node.span, "this expression is too large for BETWEEN or IN"));
        }
        Ok(subject)
    }

    /// Constants go into one sorted list, and anything else is compared by itself.
    fn among(&mut self, subject: &Node, list: &[Node]) -> Result<Expr, Fault> {
        let subject = self.repeated(subject, list.len())?;
        let mut listed: Option<(Expr, Vec<Value<'static>>)> = None;
        let mut others = Vec::new();
        for item in list {
            match (
                meet(subject.clone(), Typed { is_field: false, ..self.bind(item)? })?,
                &mut listed,
            ) {
                ([_, Expr::Constant(Value::Missing)], _) => {
                    others.push(Expr::Constant(Value::Missing))
                }
                ([left, Expr::Constant(value)], None) => listed = Some((left, vec![value])),
                ([left, Expr::Constant(value)], Some((same, values))) if left == *same => {
                    values.push(value)
                }
                (sides, _) => {
                    others.push(Expr::Compare(Comparison::Equal, Box::new(sides)).folded())
                }
            }
        }
        if let Some((left, mut values)) = listed {
            values.sort_by(|a, b| a.compare(b));
            others.insert(0, Expr::In(Box::new(left), values).folded());
        }
        Ok(if others.len() == 1 { others.remove(0) } else { Expr::Any(others) })
    }

    pub(crate) fn check_table(&self, table: &Name) -> Result<(), Fault> {
        if self.table_names.iter().any(|name| name.eq_ignore_ascii_case(&table.text)) {
            return Ok(());
        }
        let help =
            did_you_mean(&table.text, self.table_names.iter().copied(), "tables of this query");
        Err(Fault::new(&table.span, format!("the query has no table called `{}`", table.text))
            .because(Reason::NoTable)
            .help(help))
    }

    fn name(&mut self, table: Option<&Name>, name: &Name) -> Bound<'a> {
        let span = table.unwrap_or(name).span.start..name.span.end;
        // The name of a field that was nested in its input holds a dot.
        if let Some(field) =
            table.and_then(|table| self.design.field(&format!("{}.{}", table.text, name.text)))
        {
            return Ok(column(field, &span));
        }
        table.map_or(Ok(()), |table| self.check_table(table))?;
        let found = self.field(name).map(|field| column(field, &span));
        found
            .or_else(|unknown| self.alias(name).filter(|_| table.is_none()).ok_or(unknown))
            .map_err(|unknown| {
                let is_built_in =
                    NILADIC.iter().chain([&ROW_KEY]).any(|it| it.eq_ignore_ascii_case(&name.text));
                if is_built_in { Fault::beyond_plain(&span, &name.text) } else { unknown }
            })
    }

    pub(crate) fn alias(&self, name: &Name) -> Option<Typed<'a>> {
        let (_, typed) =
            self.aliases.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(&name.text))?;
        Some(Typed { span: name.span.clone(), ..typed.clone() })
    }

    /// The field of that name, or failing that of that name in another case.
    pub(crate) fn field(&self, name: &Name) -> Result<&'a Field, Fault> {
        let fields = self.design.fields();
        let loosely = || fields.iter().find(|field| field.name().eq_ignore_ascii_case(&name.text));
        self.design.field(&name.text).or_else(loosely).ok_or_else(|| {
            let names = || {
                fields
                    .iter()
                    .map(Field::name)
                    .chain(self.aliases.iter().map(|(alias, _)| alias.as_str()))
            };
            let help = match name.quoted && nearest(&name.text, names()).is_none() {
                true => format!("double quotes are for names; for text, write '{}'", name.text),
                false => did_you_mean(&name.text, names(), "fields"),
            };
            Fault::new(
                &name.span,
                format!("{} has no field called `{}`", self.design.table(), name.text),
            )
            .because(Reason::NoColumn)
            .help(help)
        })
    }

    fn aggregate(
        &mut self,
        function: Function,
        distinct: bool,
        argument: Option<&Node>,
        span: &Range<usize>,
    ) -> Bound<'a> {
        let mut argument = argument.map(|node| self.bind(node)).transpose()?;
        if let Some(argument) = &argument {
            without_aggregates(&argument.expr, &argument.span, "another aggregate")?;
        }
        if matches!(function, Function::Sum | Function::Avg) {
            argument = argument.map(Typed::operand).transpose()?;
        }
        let kind =
            match (function, argument.as_ref().map_or(Kind::Unknown, |argument| argument.kind)) {
                (Function::Count, _) => Kind::Plain(Type::Int),
                (Function::Avg, _) => Kind::Plain(Type::Float),
                (Function::Sum, kind) => calculated(Operator::Add, kind, kind),
                (Function::Min | Function::Max, kind) => kind,
            };
        let aggregate =
            Aggregate { function, distinct, argument: argument.map(|argument| argument.expr) };
        let index =
            self.aggregates.iter().position(|known| *known == aggregate).unwrap_or_else(|| {
                self.aggregates.push(aggregate);
                self.aggregates.len() - 1
            });
        Ok(Typed::new(Expr::Aggregate(index), kind, span))
    }
}

pub(crate) fn column<'a>(field: &'a Field, span: &Range<usize>) -> Typed<'a> {
    Typed { is_field: true, ..Typed::new(Expr::Column(field.index()), Kind::of(field), span) }
}

pub(crate) fn without_aggregates(
    expr: &Expr,
    span: &Range<usize>,
    place: &str,
) -> Result<(), Fault> {
    if !expr.any(&mut |part| matches!(part, Expr::Aggregate(_))) {
        return Ok(());
    }
    let help =
        "aggregates belong in the result columns, HAVING and ORDER BY of a query that groups";
    Err(Fault::new(span, format!("an aggregate cannot stand in {place}"))
        .because(Reason::Grouping)
        .help(help))
}

fn number<'a>(digits: &str, span: &Range<usize>) -> Bound<'a> {
    let value = whole_number(digits)
        .ok_or_else(|| Fault::new(span, format!("`{digits}` is not a number")))?;
    let ty = if matches!(value, Value::Int(_)) { Type::Int } else { Type::Float };
    Ok(Typed {
        exact: Decimal::parse(digits),
        ..Typed::new(Expr::Constant(value), Kind::Plain(ty), span)
    })
}

fn parameter<'a>(value: Value<'static>, span: &Range<usize>) -> Typed<'a> {
    let (ty, exact) = match value {
        Value::Int(n) => (Type::Int, Some(n.into())),
        Value::Decimal(exact) => (Type::Decimal(exact.scale()), Some(exact)),
        Value::Float(x) => (Type::Float, Decimal::parse(&format!("{x:e}"))),
        Value::Date(_) => (Type::Date, None),
        Value::FineDateTime(time) => (Type::FineDateTime(time.digits()), None),
        _ => (Type::DateTime, None),
    };
    Typed { exact, ..Typed::new(Expr::Constant(value), Kind::Plain(ty), span) }
}

fn compare(comparison: Comparison, left: Typed<'_>, right: Typed<'_>) -> Result<Expr, Fault> {
    Ok(Expr::Compare(comparison, Box::new(meet(left, right)?)).folded())
}

fn arithmetic<'a>(
    operator: Operator,
    left: Typed<'a>,
    right: Typed<'a>,
    span: &Range<usize>,
) -> Bound<'a> {
    if [&left, &right].iter().any(|side| matches!(side.kind, Kind::Time(_))) {
        return Err(Fault::beyond_plain(span, "arithmetic on times"));
    }
    let left = left.operand()?;
    let right = right.operand()?;
    let kinds = (left.kind, right.kind);
    let left = left.beside(kinds.1);
    let right = right.beside(kinds.0);
    let kind = calculated(operator, left.kind, right.kind);
    Ok(Typed::new(Expr::Arithmetic(operator, Box::new([left.expr, right.expr])), kind, span))
}

pub(crate) fn calculated<'a>(operator: Operator, left: Kind<'_>, right: Kind<'_>) -> Kind<'a> {
    let (Some(left), Some(right)) =
        (left.ty().filter(|_| !left.is_text()), right.ty().filter(|_| !right.is_text()))
    else {
        return Kind::Unknown;
    };
    let scale = |ty| if let Type::Decimal(scale) = ty { Some(scale) } else { None };
    let a = scale(left).unwrap_or(0);
    let b = scale(right).unwrap_or(0);
    Kind::Plain(match operator {
        _ if left == Type::Float || right == Type::Float => Type::Float,
        _ if scale(left).or(scale(right)).is_none() => Type::Int,
        Operator::Add | Operator::Subtract => Type::Decimal(a.max(b)),
        Operator::Multiply => Type::Decimal((a + b).min(Decimal::MAX_DIGITS)),
        Operator::Remainder => Type::Decimal(0),
        Operator::Divide => Type::Float,
    })
}

fn period_of<'a>(period: Period, time: Typed<'a>, span: &Range<usize>) -> Bound<'a> {
    match time.kind {
        Kind::Time(field) if field.ty != Type::Date || period <= Period::Day => Ok(Typed::new(
            Expr::Period(period, field.format.zone.clone(), Box::new(time.expr)),
            Kind::Period(period, field),
            span,
        )),
        kind => {
            let found = kind.ty().map_or("this".to_owned(), |ty| format!("a value of type {ty}"));
            let help = "if it counts seconds since 1970, give --type FIELD=unix, or in a design { type = \"datetime\", format = \"unix\" }";
            Err(Fault::new(&time.span, format!("{found} has no {}", period.name())).help(help))
        }
    }
}
