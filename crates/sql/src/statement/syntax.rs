//! Plain queries, and the operators of any query, as trees whose nodes know where they were written.

use std::ops::Range;

use rowhouse_design::ranges::Comparison;
use rowhouse_types::Period;

#[derive(Clone, Debug)]
pub(crate) struct Name {
    pub text: String,
    pub quoted: bool,
    pub span: Range<usize>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct SelectSyntax {
    /// Of the table.
    pub alias: Option<String>,
    pub distinct: bool,
    pub items: Vec<Item>,
    pub filter: Option<Node>,
    pub group_by: Vec<Node>,
    pub having: Option<Node>,
    pub order_by: Vec<Ordered>,
    pub limit: Option<Node>,
    pub offset: Option<Node>,
}

#[derive(Clone, Debug)]
pub(crate) enum Item {
    /// `*`, or `table.*`.
    Everything(Option<Name>, Range<usize>),
    /// With its alias.
    One(Node, Option<String>),
}

#[derive(Clone, Debug)]
pub(crate) struct Ordered {
    pub node: Node,
    pub descending: bool,
    pub nulls_first: Option<bool>,
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub shape: Shape,
    pub span: Range<usize>,
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Null,
    Bool(bool),
    /// As written, with its sign.
    Number(String),
    Text(String),
    /// Text such as `'\x00ff'` from a client of PostgreSQL's protocol, which means two bytes by it.
    Bytea(String),
    Bytes(Vec<u8>),
    /// A number, date or time that was given for a `?`.
    Parameter(rowhouse_types::Value<'static>),
    /// With the table before its dot.
    Name(Option<Name>, Name),
    /// One of the binder's inputs.
    Input(usize),
    Negate(Box<Node>),
    Arithmetic(Operator, Box<[Node; 2]>),
    Compare(Comparison, Box<[Node; 2]>),
    Between(Box<[Node; 3]>),
    In(Box<Node>, Vec<Node>),
    /// With its escape character.
    Like(Box<[Node; 2]>, Option<char>),
    IsNull(Box<Node>),
    Not(Box<Node>),
    And(Vec<Node>),
    Or(Vec<Node>),
    Period(Period, Box<Node>),
    Aggregate {
        function: Function,
        distinct: bool,
        /// `None` for `count(*)`.
        argument: Option<Box<Node>>,
    },
}

impl Shape {
    pub(super) fn is_condition(&self) -> bool {
        use Shape::{And, Between, Bool, Compare, In, IsNull, Like, Not, Or};
        matches!(
            self,
            Bool(_)
                | Compare(..)
                | Between(_)
                | In(..)
                | Like(..)
                | IsNull(_)
                | Not(_)
                | And(_)
                | Or(_)
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
    Count,
    Sum,
    Avg,
    Min,
    Max,
}

impl Function {
    pub(crate) const NAMED: [(&str, Function); 5] = [
        ("count", Function::Count),
        ("sum", Function::Sum),
        ("avg", Function::Avg),
        ("min", Function::Min),
        ("max", Function::Max),
    ];
}
