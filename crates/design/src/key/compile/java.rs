//! The parts that describe keys which a Java program built.

use rowhouse_types::Type;

use super::{Compiler, at};
use crate::error::Problem;
use crate::field::Layout;
use crate::key::syntax::{Expr, Kind};
use crate::key::{Codec, Hashing, JavaHash, Segment, Term};

/// The bytes of a `long` that is never negative unless it has wrapped round.
const JAVA_LONG: Codec = Codec::Unsigned { min: 0, max: u64::MAX as i128 };

impl Compiler<'_> {
    pub(super) fn max_minus(self, expr: &Expr) -> Result<(Term, Codec), Problem> {
        let term = Term::MaxMinus(Box::new(self.whole_number(expr)?));
        Ok((term, if self.layout == Layout::Text { Codec::Digits(19) } else { JAVA_LONG }))
    }

    pub(super) fn java(self, expr: &Expr) -> Result<(Term, Codec), Problem> {
        if let Kind::Name(_) = expr.kind {
            let field = self.field(expr)?.source();
            return Ok(match field.ty {
                Type::Int | Type::DateTime | Type::FineDateTime(6) => {
                    (Term::Ordinal(field), Codec::Signed(8))
                }
                Type::FineDateTime(_) => (Term::Java(field), Codec::Fixed(12)),
                Type::Int32 | Type::Date => (Term::Ordinal(field), Codec::Signed(4)),
                Type::Int16 => (Term::Ordinal(field), Codec::Signed(2)),
                Type::Digits(width) => (Term::Ordinal(field), Codec::Digits(width)),
                Type::Text | Type::Bytes => (Term::Raw(field), Codec::Bare),
                Type::Float => (Term::Java(field), Codec::Fixed(8)),
                Type::Bool => (Term::Java(field), Codec::Fixed(1)),
                _ => (Term::Java(field), Codec::Bare),
            });
        }
        let Segment { term, codec, .. } = self.in_layout(Layout::Text).value(expr)?;
        let is_text =
            matches!(&expr.kind, Kind::Call(name, _) if name == "pad" || name == "reverse");
        Ok(match (&term, codec) {
            _ if is_text => (term, codec),
            (Term::MaxMinus(_), _) => (term, JAVA_LONG),
            (_, Codec::Digits(width)) => {
                (self.whole_number(expr)?, Codec::Signed(if width < 10 { 4 } else { 8 }))
            }
            _ => (term, codec),
        })
    }

    /// `name` is that of a function which ends in `_bucket`, or `mod`.
    pub(super) fn bucket_by_hand(
        self,
        name: &str,
        count: u32,
        hashed: &[Expr],
    ) -> Result<Option<(Term, Codec)>, Problem> {
        let remainder = |hashing: fn(JavaHash) -> Hashing| {
            self.hash_code(hashed).map(|(kind, terms)| Term::Remainder(count, hashing(kind), terms))
        };
        let term = match (name, hashed) {
            ("java_bucket", _) => {
                self.hash_code(hashed).map(|(kind, terms)| Term::JavaBucket(count, kind, terms))?
            }
            ("array_bucket", _) => Term::JavaBucket(count, JavaHash::Array, self.texts(hashed)?),
            ("hadoop_bucket", _) => remainder(Hashing::Masked)?,
            ("floor_bucket", _) => remainder(Hashing::Floor)?,
            ("crc32_bucket", _) => Term::Remainder(count, Hashing::Crc32, self.texts(hashed)?),
            ("mod", [x]) => Term::Remainder(count, Hashing::Number, vec![self.whole_number(x)?]),
            _ => return Ok(None),
        };
        Ok(Some((term, self.counter(count))))
    }

    /// The object whose `hashCode` a program would take of these.
    fn hash_code(self, hashed: &[Expr]) -> Result<(JavaHash, Vec<Term>), Problem> {
        Ok(match hashed {
            [only @ Expr { kind: Kind::Name(_), .. }] => {
                let field = self.field(only)?.source();
                let kind = match field.ty {
                    Type::Text | Type::Digits(_) => JavaHash::String,
                    Type::Bytes => JavaHash::Array,
                    Type::Decimal(_) => {
                        let message =
                            "the hash code of a BigDecimal is not part of Java's contract";
                        return Err(at(only, message).help(format!("hash its text: text({only})")));
                    }
                    Type::FineDateTime(9) => {
                        let message = "a datetime(9) is no Java number";
                        return Err(at(only, message).help(format!("hash its text: text({only})")));
                    }
                    _ => JavaHash::Boxed,
                };
                (kind, vec![Term::Java(field)])
            }
            _ => (JavaHash::String, self.texts(hashed)?),
        })
    }
}
