//! Who may do what with a table or a namespace, in HBase's terms.

use std::fmt;
use std::ops::BitOr;
use std::str::FromStr;

use crate::{Error, Result, TableName};

/// Holds the grants on a table, or on a namespace.
pub const GRANTS_ATTRIBUTE: &str = "rowhouse.grants";

/// The letter and the name of each of HBase's actions, by its number.
const ACTIONS: [(char, &str); 5] =
    [('R', "READ"), ('W', "WRITE"), ('X', "EXEC"), ('C', "CREATE"), ('A', "ADMIN")];

/// A set of HBase's actions. As text it is their letters, such as `RW`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Rights(u8);

/// What rights are given on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Scope {
    /// The whole database.
    Everything,
    /// A namespace, and every table that it has or will have.
    Namespace(String),
    /// A table, with its copies, periods and snapshots.
    Table(TableName),
}

/// Some rights of one user.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Grant {
    pub user: String,
    pub scope: Scope,
    pub rights: Rights,
}

/// What becomes of the rights that a user has on a scope already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum GrantMode {
    /// They stay.
    Add,
    /// They go.
    Replace,
    /// Those that are named go.
    Revoke,
}

impl Rights {
    /// No right.
    pub const NONE: Self = Self(0);
    /// To read rows, and whatever tells of their keys.
    pub const READ: Self = Self(1);
    /// To put and delete rows.
    pub const WRITE: Self = Self(1 << 1);
    /// To create, change, maintain and drop tables: HBase's `CREATE`.
    pub const SCHEMA: Self = Self(1 << 3);
    /// To give rights and take them away: HBase's `ADMIN`.
    pub const GRANT: Self = Self(1 << 4);
    /// Every right.
    pub const ALL: Self = Self((1 << ACTIONS.len()) - 1);

    /// Whether it has all of these.
    #[inline]
    pub fn contains(self, others: Self) -> bool {
        self.0 & others.0 == others.0
    }

    /// Whether it has any of these.
    #[inline]
    pub fn intersects(self, others: Self) -> bool {
        self.0 & others.0 != 0
    }

    /// The same without these.
    #[must_use]
    pub fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }

    /// The action that has this number in HBase's protocol.
    pub fn of_action(number: i32) -> Option<Self> {
        (0..ACTIONS.len() as i32).contains(&number).then(|| Self(1 << number))
    }

    /// The numbers of its actions.
    pub fn actions(self) -> impl Iterator<Item = i32> {
        (0..ACTIONS.len() as i32).filter(move |number| self.0 >> number & 1 == 1)
    }

    /// The names of its actions, such as `READ`.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        self.actions().map(|number| ACTIONS[number as usize].1)
    }
}

impl BitOr for Rights {
    type Output = Self;

    #[inline]
    fn bitor(self, others: Self) -> Self {
        Self(self.0 | others.0)
    }
}

impl FromStr for Rights {
    type Err = Error;

    fn from_str(letters: &str) -> Result<Self> {
        letters.chars().try_fold(Self::NONE, |all, letter| {
            let number = ACTIONS.iter().position(|action| action.0 == letter);
            let why = || format!("{letter:?} is no right: use the letters R, W, X, C and A");
            number.map(|number| all | Self(1 << number)).ok_or_else(|| Error::invalid(why()))
        })
    }
}

impl fmt::Display for Rights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.actions().try_for_each(|number| ACTIONS[number as usize].0.fmt(f))
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Everything => f.write_str("the whole database"),
            Self::Namespace(name) => write!(f, "the namespace {name}"),
            Self::Table(name) => write!(f, "the table {name}"),
        }
    }
}
