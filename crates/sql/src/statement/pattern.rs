//! A statement whose literals are only examples, from which others of its shape are drawn.

use std::ops::Range;

use rowhouse_design::ranges::Comparison;
use rowhouse_design::{Design, Field};
use rowhouse_types::{DAY_MS, Period, Type, Value, ValueExt};

use super::bind::Binder;
use super::coerce::meet;
use super::syntax::{Node, Shape};
use super::{Expr, SqlError, Statement, fixed_ends};

/// How a condition tests a field against a literal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Use {
    /// `=` or `IN`.
    Equal,
    /// A lower bound.
    From,
    /// An upper bound.
    To,
    /// `LIKE` with this many fixed characters in front.
    Prefix(usize),
    /// `LIKE` with this many fixed characters at the end.
    Suffix(usize),
}

/// A statement, and the literals of its `WHERE` that stand for any value.
#[derive(Clone, Debug)]
pub struct Pattern {
    text: String,
    /// In the order written.
    slots: Vec<Slot>,
}

#[derive(Clone, Debug)]
struct Slot {
    field: Field,
    period: Option<Period>,
    how: Use,
    /// The literal, as it is compared.
    example: Value<'static>,
    span: Range<usize>,
}

impl Pattern {
    /// Finds the literals that fields or their periods are compared with, other than under `NOT`.
    ///
    /// # Errors
    /// If the statement does not fit the design.
    pub fn new(statement: &Statement, design: &Design) -> Result<Pattern, SqlError> {
        statement.bind(design).map_err(|fault| statement.error(fault))?;
        let mut finder = Finder { binder: Binder::of(statement, design), slots: Vec::new() };
        statement
            .plain
            .iter()
            .flat_map(|select| &select.filter)
            .for_each(|node| finder.visit(node));
        finder.slots.sort_by_key(|slot| slot.span.start);
        Ok(Pattern { text: statement.text().to_owned(), slots: finder.slots })
    }

    /// Each test, with the place of its field. Equality with a period is a range of the field.
    pub fn uses(&self) -> impl Iterator<Item = (usize, Use)> {
        self.slots.iter().map(|slot| {
            let whole = slot
                .period
                .is_none_or(|period| period == Period::Day && slot.field.ty() == Type::Date);
            (slot.field.index(), if whole { slot.how } else { Use::From })
        })
    }

    /// The statement with literals from `records`, so that the first record is likely to match.
    ///
    /// A list takes a value from each record in turn. A range keeps its width, with the record at
    /// `place`, from 0 to 1, within it. A lone bound stays, unless `move_bounds`. `None` if a record
    /// lacks a value that is needed.
    pub fn drawn(&self, records: &[&[Value<'_>]], place: f64, move_bounds: bool) -> Option<String> {
        let mut text = String::new();
        let mut copied = 0;
        for (index, slot) in self.slots.iter().enumerate() {
            let like = |other: &&Slot| {
                other.field.index() == slot.field.index() && other.period == slot.period
            };
            let end = |how| self.slots.iter().filter(like).find(|other| other.how == how);
            let turn = self.slots[..index]
                .iter()
                .filter(like)
                .filter(|other| other.how == slot.how)
                .count();
            let own = slot.value_in(records[turn % records.len()])?;
            let literal = match (slot.how, end(Use::From).zip(end(Use::To))) {
                (Use::From | Use::To, Some((from, to))) => {
                    slot.shifted(from, to, &slot.value_in(records[0])?, place)
                }
                (Use::From | Use::To, None) if !move_bounds => None,
                _ => Some(slot.literal(&own)),
            };
            if let Some(literal) = literal {
                text += self.text.get(copied..slot.span.start)?;
                text += &format!(" {literal}")[usize::from(text.ends_with([' ', '(']))..];
                copied = slot.span.end;
            }
        }
        Some(text + self.text.get(copied..)?)
    }
}

impl Slot {
    fn value_in<'a>(&self, record: &'a [Value<'_>]) -> Option<Value<'a>> {
        let value = Some(&record[self.field.index()]).filter(|value| !value.is_missing())?;
        self.period.map_or(Some(value.as_ref()), |period| {
            period.number_of(value, self.field.zone()).map(Value::Int)
        })
    }

    /// This end of the range `from`..`to`, once that is moved round `own`; `None` if it cannot be.
    fn shifted(&self, from: &Slot, to: &Slot, own: &Value<'_>, place: f64) -> Option<String> {
        let low = position(&from.example)?;
        let high = position(&to.example)?;
        let step = match own {
            Value::DateTime(_) | Value::FineDateTime(_) if high - low + 1000.0 >= DAY_MS as f64 => {
                DAY_MS as f64
            }
            Value::DateTime(_) | Value::FineDateTime(_) => 1000.0,
            _ => 1.0,
        };
        let inner = (high - low - step).max(0.0);
        let moved = position(&self.example)?
            + ((position(own)? - place * inner - low) / step).floor() * step;
        Some(self.literal(&match own {
            Value::DateTime(_) | Value::FineDateTime(_) => Value::DateTime(moved as i64),
            Value::Int(_) => Value::Int(moved as i64),
            _ => Value::Float(moved),
        }))
    }

    fn literal(&self, value: &Value<'_>) -> String {
        let mut bytes = Vec::new();
        match (self.period, value) {
            (Some(period), Value::Int(number)) => period.print(*number, &mut bytes),
            _ => value.print(self.field.zone(), &mut bytes),
        }
        let text = String::from_utf8_lossy(&bytes);
        let is_number = self.field.ty().is_integer()
            || matches!(self.field.ty(), Type::Float | Type::Decimal(_) | Type::Bool);
        let text = match self.how {
            Use::Prefix(length) => text.chars().take(length).chain(['%']).collect(),
            Use::Suffix(length) => std::iter::once('%')
                .chain(text.chars().skip(text.chars().count().saturating_sub(length)))
                .collect(),
            _ if is_number && !text.ends_with("Inf") => return text.into_owned(),
            _ => text.into_owned(),
        };
        format!("'{}'", text.replace('\'', "''"))
    }
}

/// A name as a statement spells it, whatever it holds.
pub fn quoted(name: &str) -> String {
    let is_plain = name.starts_with(char::is_alphabetic)
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    let is_word = sqlparser::keywords::ALL_KEYWORDS.binary_search(&&*name.to_uppercase()).is_ok();
    if is_plain && !is_word {
        name.to_owned()
    } else {
        format!("\"{}\"", name.replace('"', "\"\""))
    }
}

/// A value of a field as a statement spells it.
pub fn literal(field: &Field, value: &Value<'_>) -> String {
    let text = field.display(value).to_string();
    match value {
        Value::Missing => "NULL".into(),
        Value::Int(_) | Value::Decimal(_) | Value::Bool(_) => text,
        Value::Float(x) if x.is_finite() => text,
        _ => format!("'{}'", text.replace('\'', "''")),
    }
}

/// Where a value lies on a line along which ranges can be moved.
fn position(value: &Value<'_>) -> Option<f64> {
    match value {
        Value::Int(n) | Value::DateTime(n) => Some(*n as f64).filter(|n| n.abs() < 1e15),
        Value::FineDateTime(time) => Some(time.millis() as f64),
        Value::Float(x) => Some(*x).filter(|x| x.abs() < 1e15),
        Value::Decimal(decimal) => position(&Value::Float(decimal.to_f64())),
        _ => None,
    }
}

struct Finder<'a> {
    binder: Binder<'a>,
    slots: Vec<Slot>,
}

impl Finder<'_> {
    fn visit(&mut self, node: &Node) {
        let found: Vec<(&Node, Use, &Node)> = match &node.shape {
            Shape::And(parts) | Shape::Or(parts) => {
                return parts.iter().for_each(|part| self.visit(part));
            }
            Shape::Compare(comparison, sides) => {
                let each_way = [
                    (&sides[0], *comparison, &sides[1]),
                    (&sides[1], comparison.mirrored(), &sides[0]),
                ];
                each_way
                    .into_iter()
                    .filter_map(|(subject, comparison, literal)| {
                        Some((subject, use_of(comparison)?, literal))
                    })
                    .collect()
            }
            Shape::Between(parts) => {
                vec![(&parts[0], Use::From, &parts[1]), (&parts[0], Use::To, &parts[2])]
            }
            Shape::In(subject, list) => {
                list.iter().map(|literal| (&**subject, Use::Equal, literal)).collect()
            }
            Shape::Like(sides, None) => {
                like_use(&sides[1]).map(|how| (&sides[0], how, &sides[1])).into_iter().collect()
            }
            _ => Vec::new(),
        };
        let slots: Vec<Slot> = found
            .into_iter()
            .filter_map(|(subject, how, literal)| self.slot(subject, how, literal))
            .collect();
        self.slots.extend(slots);
    }

    fn slot(&mut self, subject: &Node, how: Use, literal: &Node) -> Option<Slot> {
        if !matches!(
            literal.shape,
            Shape::Number(_)
                | Shape::Text(_)
                | Shape::Bytea(_)
                | Shape::Bool(_)
                | Shape::Bytes(_)
                | Shape::Parameter(_)
        ) {
            return None;
        }
        let subject = self.binder.bind(subject).ok()?;
        let [subject, example] = match how {
            Use::Prefix(_) | Use::Suffix(_) => [subject.expr, Expr::Constant(Value::Missing)],
            _ => meet(subject, self.binder.bind(literal).ok()?).ok()?,
        };
        let (field, period) = subject.as_field()?;
        let Expr::Constant(example) = example else { return None };
        let field = self.binder.design.fields()[field].clone();
        Some(Slot { field, period, how, example, span: literal.span.clone() })
    }
}

fn use_of(comparison: Comparison) -> Option<Use> {
    match comparison {
        Comparison::Equal => Some(Use::Equal),
        Comparison::NotEqual => None,
        Comparison::Less | Comparison::LessOrEqual => Some(Use::To),
        Comparison::Greater | Comparison::GreaterOrEqual => Some(Use::From),
    }
}

fn like_use(pattern: &Node) -> Option<Use> {
    let Shape::Text(pattern) = &pattern.shape else { return None };
    let (prefix, suffix, exact) = fixed_ends(pattern, None);
    match (prefix.chars().count(), suffix.chars().count()) {
        _ if exact => Some(Use::Equal),
        (0, 0) => None,
        (0, length) => Some(Use::Suffix(length)),
        (length, _) => Some(Use::Prefix(length)),
    }
}
