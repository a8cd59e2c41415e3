//! Turns the parts of a key into segments: what each function means, in either layout.

mod arguments;
mod java;
mod periods;

pub use arguments::MAX_BUCKETS;
use arguments::{count, misused, number};
use periods::FIRST_KEY_MS;
pub(crate) use periods::period_call;
use rowhouse_types::{Clock, Period, Type, TypeExt, Zone};

use super::syntax::{Expr, Kind};
use super::{Absence, Codec, Digest, End, Numbering, Segment, Term};
use crate::FieldExt;
use crate::error::Problem;
use crate::field::{Field, Layout, Source, Stored};
use crate::foreign::Foreign;

/// Compiles parts against a design's fields.
#[derive(Clone, Copy)]
pub(crate) struct Compiler<'a> {
    pub fields: &'a [Field],
    pub layout: Layout,
    pub separator: &'a [u8],
}

type Compiled = Result<Segment, Problem>;

fn at(expr: &Expr, message: impl Into<String>) -> Problem {
    Problem::new(message).within(expr.span.clone())
}

impl Compiler<'_> {
    /// A whole part, whose end and trailer are not yet settled.
    pub(crate) fn part(self, expr: &Expr) -> Compiled {
        let Kind::Call(name, arguments) = &expr.kind else { return self.directed(expr) };
        let hex = self.layout == Layout::Text;
        let (term, codec) = match (name.as_str(), &arguments[..]) {
            ("salt", [n]) => (Term::Salt(count(n)?), self.counter(count(n)?)),
            ("random", [n]) => (Term::Random(count(n)?), self.counter(count(n)?)),
            ("unique", []) => (Term::Unique { hex }, Codec::Fixed(if hex { 24 } else { 12 })),
            _ => return self.directed(expr),
        };
        Ok(self.segment(expr, term, codec))
    }

    fn directed(self, expr: &Expr) -> Compiled {
        let inner = match &expr.kind {
            Kind::Call(name, arguments) if name == "desc" && arguments.len() == 1 => &arguments[0],
            _ => return self.value(expr),
        };
        let mut segment = self.value(inner)?;
        let hex = self.layout == Layout::Text && !matches!(segment.codec, Codec::Digits(_));
        if hex {
            segment = self.in_layout(Layout::Binary).value(inner)?;
        }
        let codec = if segment.codec == Codec::Bare { Codec::Terminated } else { segment.codec };
        Ok(Segment { label: expr.to_string(), codec, descending: true, hex, ..segment })
    }

    fn in_layout(self, layout: Layout) -> Self {
        Compiler { layout, ..self }
    }

    fn segment(self, expr: &Expr, term: Term, codec: Codec) -> Segment {
        let optional =
            term.innermost().source().is_some_and(|field| self.fields[field.index].is_optional());
        let absence = match (codec, self.layout) {
            // A slice beyond the end of its value is empty too.
            (Codec::Terminated | Codec::Bare, _) if matches!(term, Term::Slice { .. }) => {
                Absence::Empty
            }
            _ if !optional => Absence::Never,
            (Codec::Terminated | Codec::Bare, _) | (Codec::Digits(_), Layout::Text) => {
                Absence::Empty
            }
            _ => Absence::Flag,
        };
        let label = expr.to_string();
        let trailer = Vec::new();
        Segment {
            label,
            term,
            codec,
            absence,
            descending: false,
            hex: false,
            end: End::Own,
            trailer,
        }
    }

    fn value(self, expr: &Expr) -> Compiled {
        let (term, codec) = match &expr.kind {
            Kind::Name(_) if self.layout.is_foreign() => {
                let field = self.field(expr)?;
                let foreign = match field.stored() {
                    Stored::Foreign(foreign) => foreign,
                    _ => Foreign::new(self.layout == Layout::Phoenix, field.ty(), None)?,
                };
                (self.plain(field).0, Codec::Foreign(foreign))
            }
            Kind::Call(..) if self.layout == Layout::Phoenix => {
                let help = "it has only fields, `desc` of them, and a `salt` in front";
                return Err(at(expr, "a key of Phoenix has no such part").help(help));
            }
            Kind::Call(..) if self.layout.is_foreign() => {
                return self.in_layout(Layout::Binary).value(expr);
            }
            Kind::Name(_) => self.plain(self.field(expr)?),
            Kind::Literal(bytes) if bytes.is_empty() => {
                return Err(at(expr, "this literal is empty").help("remove it"));
            }
            Kind::Literal(bytes) => (Term::Literal(bytes.clone()), Codec::Fixed(bytes.len())),
            Kind::Number(n) => {
                let help =
                    format!("write '{n}' for a literal, or \"{n}\" for a field of that name");
                return Err(at(expr, "a number is not a key part").help(help));
            }
            Kind::Call(name, arguments) => self.call(expr, name, arguments)?,
        };
        Ok(self.segment(expr, term, codec))
    }

    fn call(self, expr: &Expr, name: &str, arguments: &[Expr]) -> Result<(Term, Codec), Problem> {
        let digest =
            |it: Digest| Ok((Term::Digest(it, self.texts(arguments)?), Codec::Fixed(it.width())));
        match (name, arguments) {
            (_, [time]) if let Some(period) = Period::named(name) => self.period(period, time),
            ("month_day", [time]) => {
                let (source, clock) = self.clock(Period::Day, time, Clock::local)?;
                Ok((Term::Period(source, clock, Numbering::MonthDay), self.counter(1232)))
            }
            ("cycle", [n, period]) => self.cycle(count(n)?, period),
            ("bucket", [n, hashed @ ..]) if !hashed.is_empty() => {
                let buckets = count(n)?;
                let segments =
                    hashed.iter().map(|part| self.directed(part)).collect::<Result<_, _>>()?;
                let segments = crate::key::frame::for_hash(segments, self.separator);
                Ok((Term::Bucket(buckets, segments), self.counter(buckets)))
            }
            (_, [n, hashed @ ..]) if !hashed.is_empty() && is_bucket(name) => {
                let found = self.bucket_by_hand(name, count(n)?, hashed)?;
                found.ok_or_else(|| misused(expr, name, arguments.len()))
            }
            ("md5", [_, ..]) => digest(Digest::Md5),
            ("md5_hex", [_, ..]) => digest(Digest::Md5Hex),
            ("md5_16", [_, ..]) => digest(Digest::Md5Hex16),
            ("sha1_hex", [_, ..]) => digest(Digest::Sha1Hex),
            ("sha256_hex", [_, ..]) => digest(Digest::Sha256Hex),
            ("unix", [time]) => {
                let (source, clock) = self.clock(Period::Second, time, Clock::elapsed)?;
                let codec =
                    if self.layout == Layout::Text { Codec::Digits(10) } else { Codec::Signed(8) };
                Ok((Term::Period(source, clock, Numbering::Count), codec))
            }
            ("calendar", [time]) => match self.field(time)? {
                field if field.ty().is_time() => Ok(self.in_layout(Layout::Text).plain(field)),
                _ => Err(at(time, "`calendar` takes a date or a time")),
            },
            ("uint", [n, x]) => Ok((
                self.whole_number(x)?,
                Codec::Unsigned { min: 0, max: (1 << (8 * number(n, 1, 8)?)) - 1 },
            )),
            ("fixed", [n, x]) => match self.field(x)?.source() {
                field if matches!(field.ty, Type::Text | Type::Bytes) => {
                    Ok((Term::Raw(field), Codec::Fixed(number(n, 1, 32_767)?)))
                }
                _ => {
                    Err(at(x, "`fixed` takes text or bytes").help("for a number, use pad or uint"))
                }
            },
            ("reverse", [x]) => self.reverse(x),
            ("slice", [x, from, length]) => {
                self.slice(x, number(from, 0, 32_767)?, number(length, 1, 32_767)?)
            }
            ("pad", [n, x]) => Ok((self.whole_number(x)?, Codec::Digits(number(n, 1, 38)? as u8))),
            ("max_minus", [x]) => self.max_minus(x),
            ("java", [x]) => self.java(x),
            ("text", [x]) => Ok((self.text(x)?, Codec::Bare)),
            _ => Err(misused(expr, name, arguments.len())),
        }
    }

    fn field(&self, expr: &Expr) -> Result<&Field, Problem> {
        let Kind::Name(name) = &expr.kind else {
            return Err(at(expr, "expected the name of a field here"));
        };
        Field::find(self.fields, name).map_err(|problem| problem.within(expr.span.clone()))
    }

    /// The codec of bytes whose length varies.
    fn variable(self) -> Codec {
        if self.layout == Layout::Text { Codec::Bare } else { Codec::Terminated }
    }

    /// The codec of the numbers below `count`.
    fn counter(self, count: u32) -> Codec {
        match self.layout {
            Layout::Text => Codec::Digits((count - 1).max(1).ilog10() as u8 + 1),
            _ => Codec::Unsigned { min: 0, max: (count - 1).into() },
        }
    }

    fn plain(self, field: &Field) -> (Term, Codec) {
        let source = field.source();
        let Some((min, max)) = source.ty.ordinals() else {
            return (Term::Raw(source), self.variable());
        };
        let ordinal = |min, max| (Term::Ordinal(source), Codec::Unsigned { min, max });
        match (self.layout, source.ty) {
            (Layout::Text, Type::Digits(width)) => (Term::Ordinal(source), Codec::Digits(width)),
            (Layout::Text, Type::Date) => (Term::Calendar(source), Codec::Digits(8)),
            (Layout::Text, ty) if let Some(digits) = ty.second_digits() => {
                (Term::Calendar(source), Codec::Digits(14 + digits))
            }
            (Layout::Text, _) => (Term::Printed(source, Zone::UTC), Codec::Bare),
            (_, Type::DateTime) => ordinal(FIRST_KEY_MS.into(), max),
            (_, Type::Float) => ordinal(0, u64::MAX.into()),
            _ => ordinal(min, max),
        }
    }

    /// The text of a value, as `md5` sees it.
    fn text(self, expr: &Expr) -> Result<Term, Problem> {
        if let Kind::Name(_) = expr.kind {
            let field = self.field(expr)?;
            let raw = field.ty() == Type::Text;
            return Ok(if raw {
                Term::Raw(field.source())
            } else {
                Term::Printed(field.source(), field.zone().clone())
            });
        }
        let segment = self.in_layout(Layout::Text).value(expr)?;
        Ok(match segment.term {
            Term::Period(source, clock, Numbering::Label) if period_call(expr).is_ok() => {
                Term::Period(source, clock, Numbering::Printed)
            }
            term if term.buckets().is_some()
                && matches!(&expr.kind, Kind::Call(name, _) if is_bucket(name)) =>
            {
                Term::Decimal(Box::new(self.value(expr)?.term))
            }
            _ => bytes_of(segment),
        })
    }

    fn texts(self, exprs: &[Expr]) -> Result<Vec<Term>, Problem> {
        exprs.iter().map(|expr| self.text(expr)).collect()
    }

    /// A whole number: an integer, digits, a time's units, the label of a date or period, or a bucket.
    fn whole_number(self, expr: &Expr) -> Result<Term, Problem> {
        let segment = self.value(expr)?;
        match (&expr.kind, segment.term.source()) {
            (Kind::Name(_), Some(field)) => match field.ty {
                Type::Date => return Ok(Term::Calendar(field)),
                Type::DateTime | Type::FineDateTime(_) | Type::Digits(_) => {
                    return Ok(Term::Ordinal(field));
                }
                ty if ty.is_integer() => return Ok(Term::Ordinal(field)),
                _ => {}
            },
            _ if period_call(expr).is_ok() => {
                return Ok(self.in_layout(Layout::Text).value(expr)?.term);
            }
            _ if segment.codec.limits().is_some() => return Ok(segment.term),
            _ => {}
        }
        Err(at(expr, format!("`{expr}` is not a whole number"))
            .help("this takes an integer, digits, a time or a bucket"))
    }

    fn reverse(self, expr: &Expr) -> Result<(Term, Codec), Problem> {
        let segment = self.value(expr)?;
        let fixed = segment.codec.width().map(Codec::Fixed);
        let reversed = |term| Term::ReversedText(Box::new(term));
        let ty = segment
            .term
            .source()
            .filter(|_| matches!(expr.kind, Kind::Name(_)))
            .map(|field| field.ty);
        Ok(match (ty, segment.codec) {
            (Some(Type::Digits(width)), codec) => {
                (Term::ReversedDigits(width, Box::new(segment.term)), codec)
            }
            (Some(Type::Bytes), codec) => (Term::ReversedBytes(Box::new(segment.term)), codec),
            (Some(ty), _) if ty == Type::Text || ty.is_integer() => {
                (reversed(self.text(expr)?), self.variable())
            }
            (Some(ty), _) => {
                let help =
                    "reverse takes text, bytes, digits or an integer; desc turns an order round";
                return Err(at(expr, format!("a {ty} has no characters to reverse")).help(help));
            }
            (None, codec)
                if segment
                    .term
                    .whole_field()
                    .is_some_and(|f| self.fields[f].ty() == Type::Text) =>
            {
                (reversed(segment.term), codec)
            }
            (None, codec) => {
                (Term::ReversedBytes(Box::new(bytes_of(segment))), fixed.unwrap_or(codec))
            }
        })
    }

    fn slice(self, expr: &Expr, from: usize, length: usize) -> Result<(Term, Codec), Problem> {
        let mut segment = self.value(expr)?;
        if let (Kind::Name(_), Term::Ordinal(Source { ty: Type::Digits(width), .. })) =
            (&expr.kind, &segment.term)
        {
            segment.codec = Codec::Digits(*width);
        }
        let width = segment.codec.width();
        if let Some(width) = width.filter(|width| from + length > *width) {
            let message = format!(
                "`{expr}` has only {width} bytes, and the slice ends after {}",
                from + length
            );
            return Err(at(expr, message).help("write slice(x, FROM, LEN), counting FROM from 0"));
        }
        let padded = width.is_some() || self.layout == Layout::Binary || self.separator.is_empty();
        let term = Term::Slice { from, length, padded, of: Box::new(bytes_of(segment)) };
        Ok((term, if padded { Codec::Fixed(length) } else { Codec::Bare }))
    }
}

fn is_bucket(function: &str) -> bool {
    function.ends_with("bucket") || function == "mod"
}

/// The term for a segment's bare bytes, with no flag or terminator.
fn bytes_of(segment: Segment) -> Term {
    match segment.codec.limits() {
        Some(_) => Term::Encoded(Box::new(Segment { absence: Absence::Never, ..segment })),
        None => segment.term,
    }
}
