//! The parts that take a period of a time.

use rowhouse_types::{Clock, DAY_MS, FIRST_MS, LAST_MS, MINUTE_MS, Period, Type, Zone};

use super::{Compiler, at};
use crate::error::Problem;
use crate::field::{Layout, Source};
use crate::key::syntax::{Expr, Kind};
use crate::key::{Codec, Numbering, Term};

/// Six bytes of milliseconds and four of minutes hold fewer than 9,999 years, so they start later.
pub(super) const FIRST_KEY_MS: i64 = -317_761 * DAY_MS; // 1100-01-01
const FIRST_KEY_MINUTE: i64 = -47_482 * DAY_MS / MINUTE_MS; // 1840-01-01

impl Compiler<'_> {
    pub(crate) fn clock(
        self,
        period: Period,
        time: &Expr,
        make: fn(Period, Type, &Zone) -> Clock,
    ) -> Result<(Source, Clock), Problem> {
        let field = self.field(time)?;
        let name = field.name();
        let ty = field.ty();
        if !ty.is_time() || ty == Type::Date && period > Period::Day {
            let message = format!("`{name}` has no {}: its type is {ty}", period.name());
            return Err(
                at(time, message).help("declare it as `{ type = \"datetime\", format = \"unix\" }` for seconds since 1970, or with \"unix_ms\" or a pattern")
            );
        }
        Ok((field.source(), make(period, ty, field.zone())))
    }

    pub(super) fn period(self, period: Period, time: &Expr) -> Result<(Term, Codec), Problem> {
        if self.layout == Layout::Text {
            let (source, clock) = self.clock(period, time, Clock::local)?;
            return Ok((
                Term::Period(source, clock, Numbering::Label),
                Codec::Digits(period.label_digits() as u8),
            ));
        }
        let (source, clock) = self.clock(period, time, Clock::elapsed)?;
        let is_short = period == Period::Minute && source.ty == Type::DateTime;
        let first = if is_short { FIRST_KEY_MINUTE } else { period.number(FIRST_MS) };
        let codec = Codec::Unsigned { min: first.into(), max: period.number(LAST_MS).into() };
        Ok((Term::Period(source, clock, Numbering::Count), codec))
    }

    pub(super) fn cycle(self, length: u32, expr: &Expr) -> Result<(Term, Codec), Problem> {
        let (period, time) = period_call(expr)?;
        let (source, clock) = self.clock(period, time, Clock::elapsed)?;
        Ok((Term::Period(source, clock, Numbering::Cycle(length)), self.counter(length)))
    }
}

/// Takes `day(t)` and its like apart.
pub(crate) fn period_call(expr: &Expr) -> Result<(Period, &Expr), Problem> {
    if let Kind::Call(name, arguments) = &expr.kind
        && let (Some(period), [time]) = (Period::named(name), &arguments[..])
    {
        return Ok((period, time));
    }
    Err(at(expr, "expected a period here")
        .help("write year, month, day or hour of a time, as in day(time)"))
}
