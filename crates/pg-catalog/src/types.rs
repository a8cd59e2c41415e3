//! PostgreSQL's built-in types, and which of them turn into which unasked.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

/// A type, by its OID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Type(pub u32);

/// A row of `pg_type`.
pub(crate) struct Definition {
    pub name: String,
    sql_name: &'static str,
    pub array: Option<Type>,
    pub element: Option<Type>,
    pub length: i32,
    pub category: &'static str,
    pub is_preferred: bool,
    pub alignment: &'static str,
    pub storage: &'static str,
    /// The OIDs and names of the input, output, receive and send functions.
    pub functions: Vec<(u32, String)>,
}

pub(crate) static TYPES: LazyLock<BTreeMap<Type, Definition>> = LazyLock::new(|| {
    let functions = |stem: &str, oids: &str| {
        let names = ["in", "out", "recv", "send"].map(|suffix| format!("{stem}{suffix}"));
        oids.split(',').flat_map(str::parse).zip(names).collect()
    };
    let mut types = BTreeMap::new();
    for line in include_str!("types.txt").lines().filter(|line| !line.starts_with('#')) {
        let words: Vec<_> = line.split_whitespace().collect();
        let number = |at: usize| words[at].parse::<i32>().expect("types.txt has a number here");
        let ty = Type(number(1) as u32);
        let base = Definition {
            name: words[0].into(),
            sql_name: line.split_once(words[7]).map_or("", |(_, rest)| rest.trim()),
            array: (number(2) != 0).then(|| Type(number(2) as u32)),
            element: match ty {
                Type::INT2VECTOR => Some(Type::INT2),
                Type::OIDVECTOR => Some(Type::OID),
                _ => None,
            },
            length: number(3),
            category: &words[4][..1],
            is_preferred: words[4].ends_with('*'),
            alignment: &words[5][..1],
            storage: &words[5][1..],
            functions: functions(words[6], words[7]),
        };
        if let Some(array) = base.array {
            let definition = Definition {
                name: format!("_{}", base.name),
                sql_name: "",
                array: None,
                element: Some(ty),
                length: -1,
                category: if base.category == "P" { "P" } else { "A" },
                is_preferred: false,
                alignment: if base.alignment == "d" { "d" } else { "i" },
                storage: "x",
                functions: functions("array_", "750,751,2400,2401"),
            };
            types.insert(array, definition);
        }
        types.insert(ty, base);
    }
    types
});

macro_rules! constants {
    ($($name:ident = $oid:literal),+) => { $(pub(crate) const $name: Type = Type($oid);)+ };
}

impl Type {
    constants! {
        BOOL = 16, CHAR = 18, NAME = 19, INT8 = 20, INT2 = 21, INT2VECTOR = 22, INT4 = 23,
        REGPROC = 24, TEXT = 25, OID = 26, XID = 28, OIDVECTOR = 30, JSON = 114, NODE_TREE = 194,
        FLOAT4 = 700, FLOAT8 = 701, UNKNOWN = 705, BPCHAR = 1042, VARCHAR = 1043,
        TIMESTAMPTZ = 1184, NUMERIC = 1700, REGCLASS = 2205, REGTYPE = 2206, RECORD = 2249,
        REGNAMESPACE = 4089, REGROLE = 4096
    }

    /// Marks the record `(x, n)` that `_pg_expandarray` gives. The other bits are the type of `x`.
    const NUMBERED: u32 = 1 << 31;

    /// The type with this `typname`.
    pub(crate) fn with_name(name: &str) -> Option<Type> {
        TYPES.iter().find(|(_, definition)| definition.name == name).map(|(ty, _)| *ty)
    }

    /// The type that SQL spells so, with any modifiers.
    pub(crate) fn parse(spelling: &str) -> Option<Type> {
        let spelling = spelling.trim();
        if let Some((element, _)) = spelling.split_once('[') {
            return Type::parse(element)?.array();
        }
        let schemas = ["pg_catalog.", "\"pg_catalog\"."];
        let name = schemas.iter().find_map(|it| spelling.strip_prefix(it)).unwrap_or(spelling);
        if let Some(quoted) = name.strip_prefix('"') {
            return Type::with_name(quoted.strip_suffix('"')?);
        }
        let unmodified = name.split(['(', ')']).step_by(2).flat_map(str::split_whitespace);
        let name = unmodified.collect::<Vec<_>>().join(" ").to_lowercase();
        let name = match name.as_str() {
            "int" | "information_schema.cardinal_number" => "int4",
            "float" => "float8",
            "decimal" | "dec" => "numeric",
            "char" if spelling.contains('.') => "char",
            "char" => "bpchar",
            "information_schema.sql_identifier" => "name",
            "information_schema.character_data" | "information_schema.yes_or_no" => "varchar",
            "" => return None,
            name => name,
        };
        let found = TYPES.iter().find(|(_, it)| it.name == name || it.sql_name == name);
        found.map(|(ty, _)| *ty)
    }

    /// The OID that clients are told.
    pub(crate) fn oid(self) -> u32 {
        if self.numbered_element().is_some() { Type::RECORD.0 } else { self.0 }
    }

    pub(crate) fn definition(self) -> Option<&'static Definition> {
        TYPES.get(&Type(self.oid()))
    }

    pub(crate) fn array(self) -> Option<Type> {
        TYPES.get(&self.or_text())?.array
    }

    pub(crate) fn element(self) -> Option<Type> {
        self.definition()?.element
    }

    pub(crate) fn numbered(self) -> Type {
        Type(self.0 | Type::NUMBERED)
    }

    pub(crate) fn numbered_element(self) -> Option<Type> {
        (self.0 & Type::NUMBERED != 0).then_some(Type(self.0 & !Type::NUMBERED))
    }

    /// A literal that nothing gives a type is text.
    pub(crate) fn or_text(self) -> Type {
        if self == Type::UNKNOWN { Type::TEXT } else { self }
    }

    pub(crate) fn is_integer(self) -> bool {
        matches!(self, Type::INT2 | Type::INT4 | Type::INT8)
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Type::NUMERIC | Type::FLOAT4 | Type::FLOAT8)
    }

    /// Whether it is an OID that prints as a name.
    pub(crate) fn is_reg(self) -> bool {
        matches!(
            self,
            Type::REGPROC | Type::REGCLASS | Type::REGTYPE | Type::REGNAMESPACE | Type::REGROLE
        )
    }

    pub(crate) fn is_oid(self) -> bool {
        self.is_reg() || matches!(self, Type::OID | Type::XID)
    }

    pub(crate) fn is_string(self) -> bool {
        matches!(
            self,
            Type::TEXT | Type::NAME | Type::VARCHAR | Type::BPCHAR | Type::CHAR | Type::NODE_TREE
        )
    }

    pub(crate) fn is_vector(self) -> bool {
        matches!(self, Type::INT2VECTOR | Type::OIDVECTOR)
    }

    /// Whether a value becomes a `to` without a cast.
    pub(crate) fn coerces_to(self, to: Type) -> bool {
        use Type as T;
        let widths = [T::INT2, T::INT4, T::INT8, T::NUMERIC, T::FLOAT4, T::FLOAT8];
        let width = |ty| widths.iter().position(|it| *it == ty);
        self == to
            || self == Type::UNKNOWN
            || width(self).zip(width(to)).is_some_and(|(from, to)| from < to)
            || (self.is_integer() || self.is_oid()) && to.is_oid()
            || self.is_string() && (to.is_string() && to != Type::CHAR || to == Type::REGCLASS)
            || self.element().zip(to.element()).is_some_and(|(from, to)| from.coerces_to(to))
    }

    /// The type in which values of both are compared or listed.
    pub(crate) fn common(self, other: Type) -> Option<Type> {
        match (self, other) {
            (Type::CHAR | Type::BPCHAR, _) if self != other && other.is_string() => {
                Some(Type::TEXT)
            }
            _ if other.coerces_to(self) => Some(self),
            _ => self.coerces_to(other).then_some(other),
        }
    }

    /// As `format_type` gives it.
    pub(crate) fn format(self, modifier: i64) -> String {
        let Some(definition) = self.definition() else { return "???".into() };
        if let Some(element) = definition.element.filter(|_| !self.is_vector()) {
            return element.format(modifier) + "[]";
        }
        let name =
            Some(definition.sql_name).filter(|it| !it.is_empty()).unwrap_or(&definition.name);
        match self {
            _ if modifier < 0 => name.into(),
            Type::NUMERIC => {
                format!("{name}({},{})", (modifier - 4) >> 16, (modifier - 4) & 0xffff)
            }
            Type::VARCHAR | Type::BPCHAR => format!("{name}({})", modifier - 4),
            _ if definition.category == "D" => name.replacen(' ', &format!("({modifier}) "), 1),
            _ => name.into(),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.format(-1))
    }
}
