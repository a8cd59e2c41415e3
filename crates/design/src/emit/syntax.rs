//! Literals and calls in Java and Python. All output is ASCII, and users' text appears only inside
//! string literals, where it cannot act.

use std::fmt::Write;

const LINE_WIDTH: usize = 88;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Syntax {
    Java,
    Python,
}

pub(super) enum Expression {
    Atom(String),
    Call(&'static str, Vec<Expression>),
}

impl Expression {
    pub(super) fn atom(text: impl ToString) -> Self {
        Self::Atom(text.to_string())
    }

    /// A call that does not fit on its line has an argument on each of the next.
    pub(super) fn render(&self, indent: usize) -> String {
        let (name, arguments) = match self {
            Self::Atom(text) => return text.clone(),
            Self::Call(name, arguments) => (name, arguments),
        };
        let rendered: Vec<_> =
            arguments.iter().map(|argument| argument.render(indent + 4)).collect();
        let flat = format!("{name}({})", rendered.join(", "));
        if indent + flat.len() <= LINE_WIDTH && !flat.contains('\n') {
            return flat;
        }
        let margin = " ".repeat(indent + 4);
        format!("{name}(\n{margin}{})", rendered.join(&format!(",\n{margin}")))
    }
}

impl Syntax {
    pub(super) fn text(self, text: &str) -> Expression {
        let mut literal = String::from('"');
        for c in text.chars() {
            let _ = match (c, self) {
                ('"' | '\\', _) => write!(literal, "\\{c}"),
                (' '..='~', _) => literal.write_char(c),
                // Java undoes \u before it parses, so a line end must not be written that way.
                ('\0'..='\x7F', _) => write!(literal, "\\{:03o}", u32::from(c)),
                (_, Self::Python) => write!(literal, "\\U{:08x}", u32::from(c)),
                (_, Self::Java) => c
                    .encode_utf16(&mut [0; 2])
                    .iter()
                    .try_for_each(|unit| write!(literal, "\\u{unit:04x}")),
            };
        }
        Expression::Atom(literal + "\"")
    }

    pub(super) fn bytes(self, bytes: &[u8]) -> Expression {
        let spell = |&byte: &u8| match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
            _ => format!("\\{byte:03o}"),
        };
        let inside: String = bytes.iter().map(spell).collect();
        Expression::Atom(match self {
            Self::Java => format!("latin(\"{inside}\")"),
            Self::Python => format!("b\"{inside}\""),
        })
    }

    /// An integer of any size.
    pub(super) fn big(self, number: i128) -> Expression {
        match self {
            Self::Java => Expression::Atom(format!("big(\"{number}\")")),
            Self::Python => Expression::atom(number),
        }
    }

    pub(super) fn truth(self, truth: bool) -> Expression {
        match self {
            Self::Java => Expression::atom(truth),
            Self::Python => Expression::atom(if truth { "True" } else { "False" }),
        }
    }

    pub(super) fn nothing(self) -> Expression {
        Expression::atom(if self == Self::Java { "null" } else { "None" })
    }

    /// The table, or the copy of this name.
    pub(super) fn order(self, copy: Option<&str>) -> Expression {
        let Some(copy) = copy else { return Expression::atom("TABLE") };
        let name = self.text(copy).render(0);
        Expression::Atom(match self {
            Self::Java => format!("COPIES.get({name})"),
            Self::Python => format!("COPIES[{name}]"),
        })
    }

    /// The field at this place in `FIELDS`.
    pub(super) fn field(self, index: usize) -> Expression {
        Expression::Atom(match self {
            Self::Java => format!("FIELDS.get({index})"),
            Self::Python => format!("FIELDS[{index}]"),
        })
    }
}
