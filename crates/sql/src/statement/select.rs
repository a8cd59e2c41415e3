//! A `SELECT` with its names looked up.

use rowhouse_design::Design;
use rowhouse_types::{Type, Value, Zone};

use super::Statement;
use super::bind::{Binder, column, without_aggregates};
use super::coerce::Typed;
use super::error::Fault;
use super::expr::Expr;
use super::syntax::{Function, Item, Node, Ordered, SelectSyntax, Shape};

/// One column of a query's result.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct ResultColumn {
    /// Its alias, its field's name, or else its expression as written.
    pub name: String,
    /// The type of its values, if the statement decides it. As in SQLite, integer arithmetic that
    /// overflows gives a float all the same.
    pub ty: Option<Type>,
    /// The zone in which its times print.
    pub zone: Zone,
}

/// `outputs` and `order` read a record, or if there is a grouping the row of a group.
#[derive(Clone, Debug, Default)]
pub(crate) struct Select {
    pub columns: Vec<ResultColumn>,
    pub outputs: Vec<Expr>,
    pub filter: Option<Expr>,
    pub grouping: Option<Grouping>,
    pub distinct: bool,
    pub order: Vec<OrderTerm>,
    pub offset: u64,
    pub limit: Option<u64>,
}

/// The row of a group is its keys, then its aggregates, then its loose fields.
#[derive(Clone, Debug)]
pub(crate) struct Grouping {
    pub keys: Vec<Expr>,
    pub aggregates: Vec<Aggregate>,
    /// Fields that are used outside the keys and aggregates.
    pub loose: Vec<usize>,
    pub having: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Aggregate {
    pub function: Function,
    pub distinct: bool,
    /// `None` for `count(*)`.
    pub argument: Option<Expr>,
}

#[derive(Clone, Debug)]
pub(crate) struct OrderTerm {
    pub expr: Expr,
    pub descending: bool,
    pub missing_first: bool,
}

impl Select {
    pub(crate) fn bind(
        statement: &Statement,
        syntax: &SelectSyntax,
        design: &Design,
    ) -> Result<Select, Fault> {
        let binder = Binder::of(statement, design);
        Clauses { binder, items: Vec::new() }.bind(syntax, statement.text())
    }

    /// Some fields of the records that pass a filter.
    pub(crate) fn of_fields(fields: impl Iterator<Item = usize>, filter: Option<Expr>) -> Select {
        Select { outputs: fields.map(Expr::Column).collect(), filter, ..Select::default() }
    }

    /// Which of a design's `fields` the statement reads.
    pub(crate) fn fields_read(&self, fields: usize) -> Vec<bool> {
        let mut read = vec![false; fields];
        let on_records: Vec<&Expr> = match &self.grouping {
            Some(grouping) => {
                grouping.loose.iter().for_each(|field| read[*field] = true);
                grouping
                    .keys
                    .iter()
                    .chain(grouping.aggregates.iter().filter_map(|a| a.argument.as_ref()))
                    .collect()
            }
            None => self.outputs.iter().chain(self.order.iter().map(|term| &term.expr)).collect(),
        };
        on_records.into_iter().chain(&self.filter).for_each(|expr| expr.mark_columns(&mut read));
        read
    }
}

struct Clauses<'a> {
    binder: Binder<'a>,
    items: Vec<Typed<'a>>,
}

impl<'a> Clauses<'a> {
    fn bind(mut self, syntax: &SelectSyntax, text: &str) -> Result<Select, Fault> {
        let columns = self.items(&syntax.items, text)?;
        let groups = !syntax.group_by.is_empty() || !self.binder.aggregates.is_empty();
        let filter = syntax.filter.as_ref().map(|node| self.filter(node)).transpose()?;
        let keys = syntax.group_by.iter().map(|node| self.key(node)).collect::<Result<_, _>>()?;
        let having = syntax.having.as_ref().map(|node| self.having(node, groups)).transpose()?;
        let order = syntax
            .order_by
            .iter()
            .map(|term| self.order_term(term, groups, syntax.distinct))
            .collect::<Result<_, _>>()?;
        let mut select = Select {
            columns,
            outputs: self.items.iter().cloned().map(Typed::shown).collect(),
            filter,
            grouping: None,
            distinct: syntax.distinct,
            order,
            offset: self.count(syntax.offset.as_ref(), "OFFSET")?.unwrap_or(0),
            limit: self.count(syntax.limit.as_ref(), "LIMIT")?,
        };
        if groups {
            let mut grouping = Grouping {
                keys,
                aggregates: self.binder.aggregates,
                loose: Vec::new(),
                having: None,
            };
            let mut having = having;
            let order = select.order.iter_mut().map(|term| &mut term.expr);
            select
                .outputs
                .iter_mut()
                .chain(order)
                .chain(&mut having)
                .for_each(|expr| grouping.rebase(expr));
            select.grouping = Some(Grouping { having, ..grouping });
        }
        Ok(select)
    }

    fn items(&mut self, items: &[Item], text: &str) -> Result<Vec<ResultColumn>, Fault> {
        let mut names = Vec::new();
        let mut aliases = Vec::new();
        let fields = self.binder.design.fields();
        for item in items {
            match item {
                Item::Everything(table, span) => {
                    table.iter().try_for_each(|table| self.binder.check_table(table))?;
                    self.items.extend(fields.iter().map(|field| column(field, span)));
                    names.extend(fields.iter().map(|field| field.name().to_owned()));
                }
                Item::One(node, alias) => {
                    let typed = self.binder.bind(node)?;
                    let own_name = match typed.expr {
                        Expr::Column(index) => fields[index].name(),
                        _ => text.get(node.span.clone()).unwrap_or_default(),
                    };
                    names.push(alias.as_deref().unwrap_or(own_name).to_owned());
                    aliases.extend(alias.clone().map(|alias| (alias, typed.clone())));
                    self.items.push(typed);
                }
            }
        }
        self.binder.aliases = aliases;
        let column = |(name, typed): (String, &Typed<'_>)| ResultColumn {
            name,
            ty: typed.kind.ty(),
            zone: typed.kind.zone(),
        };
        Ok(names.into_iter().zip(&self.items).map(column).collect())
    }

    fn filter(&mut self, node: &Node) -> Result<Expr, Fault> {
        let filter = self.binder.condition(node)?;
        without_aggregates(&filter, &node.span, "WHERE").map(|()| filter)
    }

    fn having(&mut self, node: &Node, groups: bool) -> Result<Expr, Fault> {
        if !groups {
            return Err(Fault::new(&node.span, "HAVING needs GROUP BY or an aggregate")
                .help("use WHERE to choose records"));
        }
        self.binder.condition(node)
    }

    /// An expression, or the result column that a number counts to.
    fn term(&mut self, node: &Node) -> Result<Typed<'a>, Fault> {
        let place =
            if let Shape::Number(digits) = &node.shape { digits.parse::<i32>().ok() } else { None };
        let Some(place) = place else { return self.binder.bind(node) };
        let item =
            usize::try_from(place).ok().and_then(|place| self.items.get(place.checked_sub(1)?));
        item.cloned().ok_or_else(|| {
            Fault::new(&node.span, format!("there is no result column {place}"))
                .help(format!("count from 1 to {}", self.items.len()))
        })
    }

    fn key(&mut self, node: &Node) -> Result<Expr, Fault> {
        let key = self.term(node)?.expr;
        without_aggregates(&key, &node.span, "GROUP BY").map(|()| key)
    }

    fn order_term(
        &mut self,
        term: &Ordered,
        groups: bool,
        distinct: bool,
    ) -> Result<OrderTerm, Fault> {
        // Only here does an alias come before a field of the same name.
        let alias = if let Shape::Name(None, name) = &term.node.shape {
            self.binder.alias(name)
        } else {
            None
        };
        let expr = alias.map_or_else(|| self.term(&term.node), Ok)?.expr;
        if !groups {
            without_aggregates(
                &expr,
                &term.node.span,
                "the ORDER BY of a query that does not group",
            )?;
        }
        if distinct && !self.follows_from_items(&expr) {
            let fault = Fault::new(
                &term.node.span,
                "with DISTINCT, ordering by something that is not in the result is not supported",
            );
            return Err(fault.help("one result row could have many such values; use GROUP BY and order by their min or max"));
        }
        Ok(OrderTerm {
            expr,
            descending: term.descending,
            missing_first: term.nulls_first.unwrap_or(!term.descending),
        })
    }

    fn follows_from_items(&self, expr: &Expr) -> bool {
        self.items.iter().any(|item| item.expr == *expr)
            || !matches!(expr, Expr::Column(_) | Expr::Aggregate(_))
                && expr.children().iter().all(|child| self.follows_from_items(child))
    }

    /// As in SQLite, a negative count is none.
    fn count(&mut self, node: Option<&Node>, clause: &str) -> Result<Option<u64>, Fault> {
        let Some(node) = node else { return Ok(None) };
        match self.binder.bind(node)?.expr {
            Expr::Constant(Value::Int(count)) => Ok(count.try_into().ok()),
            _ => Err(Fault::new(&node.span, format!("{clause} takes a whole number"))),
        }
    }
}

impl Grouping {
    /// Makes an expression on records read the row of a group instead.
    fn rebase(&mut self, expr: &mut Expr) {
        let place = match (self.keys.iter().position(|key| key == expr), &*expr) {
            (Some(key), _) => key,
            (None, Expr::Aggregate(index)) => self.keys.len() + index,
            (None, Expr::Column(field)) => {
                if !self.loose.contains(field) {
                    self.loose.push(*field);
                }
                self.keys.len()
                    + self.aggregates.len()
                    + self.loose.iter().take_while(|other| *other != field).count()
            }
            (None, _) => {
                return expr.children_mut().iter_mut().for_each(|child| self.rebase(child));
            }
        };
        *expr = Expr::Column(place);
    }
}
