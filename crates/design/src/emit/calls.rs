//! Spells a design as calls of the runtimes' functions.

use rowhouse_types::{Ambiguous, Type};

use super::syntax::Expression::Call;
use super::syntax::{Expression, Syntax};
use super::{Result, refusal};
use crate::parts::{Absence, Codec, Digest, End, JavaHash, Numbering, Segment, Term};
use crate::{Column, Design, DesignExpiry, DesignExt, Field, FieldExt, KeyOrder, Presence, Stored};

pub(super) struct Calls<'a> {
    pub design: &'a Design,
    pub syntax: Syntax,
}

fn list(items: impl Iterator<Item = Result<Expression>>) -> Result<Expression> {
    Ok(Call("listed", items.collect::<Result<_>>()?))
}

pub(super) fn atom(text: impl ToString) -> Expression {
    Expression::atom(text)
}

impl Calls<'_> {
    pub(super) fn text(&self, text: impl ToString) -> Expression {
        self.syntax.text(&text.to_string())
    }

    pub(super) fn fields(&self) -> Result<Expression> {
        list(self.design.fields().iter().map(|field| self.field(field)))
    }

    fn field(&self, field: &Field) -> Result<Expression> {
        let (kind, size) = match field.ty() {
            Type::Int => ("int".to_owned(), 8),
            Type::Int32 => ("int".to_owned(), 4),
            Type::Int16 => ("int".to_owned(), 2),
            Type::Decimal(scale) => ("decimal".to_owned(), scale),
            Type::Digits(width) => ("digits".to_owned(), width),
            time if let Some(digits) = time.second_digits() => ("datetime".to_owned(), digits),
            other => (other.to_string(), 0),
        };
        let stored = match field.stored() {
            _ if field.source().precision.is_some() => {
                return Err(unknown("a field with a `precision`"));
            }
            Stored::Java => "java".to_owned(),
            Stored::Text => "text".to_owned(),
            Stored::Foreign(_) => return Err(unknown("this layout")),
            Stored::Timestamp => "timestamp".to_owned(),
            _ => time_pattern(field)?,
        };
        let later = self.syntax.truth(field.time_format().ambiguous == Some(Ambiguous::Later));
        let name = self.text(field.name());
        let zone = self.text(field.zone());
        Ok(Call("field", vec![name, self.text(kind), atom(size), self.text(stored), zone, later]))
    }

    pub(super) fn design(&self) -> Expression {
        let design = self.design;
        let syntax = self.syntax;
        let period = design.table_per().map_or(syntax.nothing(), |per| {
            let field = &design.fields()[per.field()];
            self.period(field.index(), per.period().name(), field.zone(), false, ("label", 0))
        });
        let time =
            design.time_field().map_or(syntax.nothing(), |field| syntax.field(field.index()));
        let ttl_ms = syntax.big(design.ttl_ms().unwrap_or(0).into());
        Call("design", vec![atom("FIELDS"), period, time, ttl_ms])
    }

    pub(super) fn copies(&self) -> Result<Expression> {
        let copies = self.design.copies().iter().map(|copy| self.order(copy));
        Ok(Call("named", copies.collect::<Result<_>>()?))
    }

    pub(super) fn order(&self, order: &KeyOrder) -> Result<Expression> {
        let key = |parts: &[Segment]| list(parts.iter().map(|segment| self.segment(segment)));
        let columns = list(order.columns().iter().map(|column| self.column(column)))?;
        let name = self.text(order.name().unwrap_or_default());
        let table = self.text(order.table());
        let row = key(self.row_parts(order))?;
        let column = key(order.column_key().segments())?;
        Ok(Call("order", vec![atom("DESIGN"), name, table, row, column, columns]))
    }

    /// The row key as clients see it.
    pub(super) fn row_parts<'o>(&self, order: &'o KeyOrder) -> &'o [Segment] {
        let hides_first = order.name().is_none() && self.design.draft().client_key.is_some();
        &order.row_key().segments()[usize::from(hides_first)..]
    }

    fn column(&self, column: &Column) -> Result<Expression> {
        let presence = match column.presence() {
            Presence::WithValue => "with value",
            Presence::Always => "always",
            Presence::WhenAlone(_) => "when alone",
        };
        let syntax = self.syntax;
        let field = column.field().map_or(syntax.nothing(), |field| syntax.field(field.index()));
        let family = syntax.bytes(column.family());
        let qualifier = syntax.bytes(column.qualifier());
        Ok(Call("column", vec![family, qualifier, field, self.text(presence)]))
    }

    fn segment(&self, segment: &Segment) -> Result<Expression> {
        let syntax = self.syntax;
        if let (Term::Raw(_), Codec::Fixed(_)) = (&segment.term, segment.codec) {
            return Err(unknown(&format!("`{}`", segment.label)));
        }
        let absence = match segment.absence {
            Absence::Never => "never",
            Absence::Flag => "flag",
            Absence::Empty => "empty",
        };
        let end = match segment.end {
            End::Own => atom("OWN_END"),
            End::Trailer => atom("TRAILER_END"),
            End::Before(tail) => atom(tail),
        };
        let mut arguments = vec![self.text(&segment.label), self.term(&segment.term)?];
        arguments.extend([self.codec(segment.codec)?, self.text(absence)]);
        arguments.extend([segment.descending, segment.hex].map(|flag| syntax.truth(flag)));
        arguments.extend([end, syntax.bytes(&segment.trailer)]);
        Ok(Call("part", arguments))
    }

    fn codec(&self, codec: Codec) -> Result<Expression> {
        Ok(match codec {
            Codec::Unsigned { min, max } => {
                Call("unsigned", vec![self.syntax.big(min), self.syntax.big(max)])
            }
            Codec::Signed(width) => Call("signed", vec![atom(width)]),
            Codec::Digits(width) => Call("digits", vec![atom(width)]),
            Codec::Fixed(width) => Call("fixed", vec![atom(width)]),
            Codec::Terminated => Call("terminated", Vec::new()),
            Codec::Bare => Call("bare", Vec::new()),
            Codec::Foreign(_) => return Err(unknown("this layout")),
        })
    }

    fn term(&self, term: &Term) -> Result<Expression> {
        let syntax = self.syntax;
        let terms = |terms: &[Term]| list(terms.iter().map(|term| self.term(term)));
        Ok(match term {
            Term::Literal(bytes) => Call("literal", vec![syntax.bytes(bytes)]),
            Term::Ordinal(field) => Call("ordinal", vec![syntax.field(field.index)]),
            Term::Calendar(field) => Call("calendar", vec![syntax.field(field.index)]),
            Term::Raw(field) | Term::Java(field) => Call("java", vec![syntax.field(field.index)]),
            Term::Printed(field, zone) => {
                Call("printed", vec![syntax.field(field.index), self.text(zone)])
            }
            Term::Period(field, clock, numbering) => {
                let unit = clock.period().name();
                let elapsed = clock.ignores_whole_hours();
                self.period(field.index, unit, clock.zone(), elapsed, numbering_of(*numbering)?)
            }
            Term::MaxMinus(inner) => Call("complement", vec![self.term(inner)?]),
            Term::ReversedDigits(width, inner) => {
                Call("mirrored", vec![atom(width), self.term(inner)?])
            }
            Term::ReversedText(inner) => {
                Call("backwards", vec![syntax.truth(true), self.term(inner)?])
            }
            Term::ReversedBytes(inner) => {
                Call("backwards", vec![syntax.truth(false), self.term(inner)?])
            }
            Term::Decimal(inner) => Call("spelled", vec![self.term(inner)?]),
            Term::Encoded(segment) => Call("encoded", vec![self.segment(segment)?]),
            Term::Slice { from, length, padded, of } => Call(
                "sliced",
                vec![atom(from), atom(length), syntax.truth(*padded), self.term(of)?],
            ),
            Term::Remainder(..) => return Err(unknown("this kind of bucket")),
            Term::Digest(Digest::Sha1Hex | Digest::Sha256Hex, _) => {
                return Err(unknown("a SHA digest"));
            }
            Term::Digest(form, hashed) => {
                let (first, length) = if *form == Digest::Md5Hex16 { (4, 8) } else { (0, 16) };
                let hex = syntax.truth(*form != Digest::Md5);
                Call("md5", vec![atom(first), atom(length), hex, terms(hashed)?])
            }
            Term::Bucket(count, hashed) => Call(
                "bucket",
                vec![atom(count), list(hashed.iter().map(|part| self.segment(part)))?],
            ),
            Term::JavaBucket(count, kind, hashed) => {
                let kind = match kind {
                    JavaHash::String => "string",
                    JavaHash::Array => "array",
                    JavaHash::Boxed => "boxed",
                };
                Call("hashcode", vec![atom(count), self.text(kind), terms(hashed)?])
            }
            Term::Salt(count) => Call("salt", vec![atom(count), syntax.truth(false)]),
            Term::Random(count) => Call("salt", vec![atom(count), syntax.truth(true)]),
            Term::Unique { hex } => Call("unique", vec![atom("DESIGN"), syntax.truth(*hex)]),
        })
    }

    fn period(
        &self,
        field: usize,
        unit: &str,
        zone: impl ToString,
        elapsed: bool,
        (numbering, cycle): (&str, u32),
    ) -> Expression {
        let field = self.syntax.field(field);
        let elapsed = self.syntax.truth(elapsed);
        Call(
            "period",
            vec![
                field,
                self.text(unit),
                self.text(zone),
                elapsed,
                self.text(numbering),
                atom(cycle),
            ],
        )
    }
}

fn unknown(what: &str) -> crate::DesignError {
    let help =
        "it describes a table that others write; use their code, or SQL through `rowhouse serve`";
    refusal(format!("no source can be written for {what}"), help)
}

fn numbering_of(numbering: Numbering) -> Result<(&'static str, u32)> {
    Ok(match numbering {
        Numbering::Count => ("count", 0),
        Numbering::Cycle(length) => ("cycle", length),
        Numbering::Label => ("label", 0),
        Numbering::MonthDay => ("month day", 0),
        Numbering::Printed => ("printed", 0),
    })
}

/// The `format` of a field that is stored in it, if the runtimes know all its directives.
fn time_pattern(field: &Field) -> Result<String> {
    let pattern = field.time_format().pattern.as_deref().unwrap_or_default();
    let pattern = pattern.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S");
    if pattern.split('%').skip(1).all(|rest| rest.starts_with(['Y', 'm', 'd', 'H', 'M', 'S'])) {
        return Ok(pattern);
    }
    Err(refusal(
        format!("no source can be written for `{}`, which is stored as {pattern}", field.name()),
        "a stored `format` must be a Unix time, or use only %Y, %m, %d, %H, %M and %S",
    ))
}
