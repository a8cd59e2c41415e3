//! Exact decimals of up to 38 digits.

use std::cmp::Ordering;
use std::fmt;

/// An exact number: `units` divided by ten to the power of `scale`.
///
/// `==` tells `1.0` from `1.00`; [`Decimal::compare`] does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
// Eight-byte alignment keeps a `Value` at 32 bytes instead of 48.
#[repr(Rust, packed(8))]
pub struct Decimal {
    units: i128,
    scale: u8,
}

pub(crate) fn power_of_ten(exponent: u8) -> i128 {
    10i128.pow(exponent.into())
}

impl Decimal {
    /// The most digits that a decimal holds, and so the largest scale.
    pub const MAX_DIGITS: u8 = 38;
    pub(crate) const MAX_UNITS: i128 = 10i128.pow(Self::MAX_DIGITS as u32) - 1;

    /// `None` if `units` has more than 38 digits or `scale` is over 38.
    pub fn new(units: i128, scale: u8) -> Option<Decimal> {
        let fits = units.unsigned_abs() <= Self::MAX_UNITS.unsigned_abs();
        (fits && scale <= Self::MAX_DIGITS).then_some(Decimal { units, scale })
    }

    /// The digits, as a whole number.
    pub fn units(self) -> i128 {
        self.units
    }

    /// How many of the digits follow the point.
    pub fn scale(self) -> u8 {
        self.scale
    }

    /// Reads `-12.50` or `1.25e1` exactly, at the smallest scale that holds it.
    pub fn parse(text: &str) -> Option<Decimal> {
        let (mantissa, exponent) = match text.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().ok()?),
            None => (text, 0),
        };
        let negative = mantissa.starts_with('-');
        let mantissa = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let fraction = fraction.trim_end_matches('0');
        let mut units = 0i128;
        for byte in whole.bytes().chain(fraction.bytes()) {
            let digit = char::from(byte).to_digit(10)?;
            units = units.checked_mul(10)?.checked_add(digit.into())?;
        }
        let scale = i64::try_from(fraction.len()).ok()? - i64::from(exponent);
        Decimal::from_scientific(if negative { -units } else { units }, scale)
    }

    /// `units / 10^scale` for any scale, as Java's `BigDecimal` allows.
    pub fn from_scientific(mut units: i128, mut scale: i64) -> Option<Decimal> {
        if units == 0 {
            return Decimal::new(0, 0);
        }
        while scale > 0 && units % 10 == 0 {
            units /= 10;
            scale -= 1;
        }
        if scale < 0 {
            let factor = 10i128.checked_pow(u32::try_from(-scale).ok()?)?;
            return Decimal::new(units.checked_mul(factor)?, 0);
        }
        Decimal::new(units, u8::try_from(scale).ok()?)
    }

    /// The same number at another scale, unless that would round or overflow it.
    pub fn rescale(self, scale: u8) -> Option<Decimal> {
        if scale > Self::MAX_DIGITS {
            return None;
        }
        if scale >= self.scale {
            return Decimal::new(self.units.checked_mul(power_of_ten(scale - self.scale))?, scale);
        }
        let divisor = power_of_ten(self.scale - scale);
        (self.units % divisor == 0).then_some(Decimal { units: self.units / divisor, scale })
    }

    /// The same number without trailing zeros after the point.
    pub fn reduced(self) -> Decimal {
        Decimal::from_scientific(self.units, self.scale.into()).unwrap_or(self)
    }

    /// The sum, unless it needs more than 38 digits.
    pub fn checked_add(self, other: Decimal) -> Option<Decimal> {
        let scale = self.scale.max(other.scale);
        Decimal::new(self.rescale(scale)?.units.checked_add(other.rescale(scale)?.units)?, scale)
    }

    /// The product, unless it needs more than 38 digits.
    pub fn checked_mul(self, other: Decimal) -> Option<Decimal> {
        Decimal::new(self.units.checked_mul(other.units)?, self.scale + other.scale)
    }

    /// The number with its sign changed.
    pub fn negated(self) -> Decimal {
        Decimal { units: -self.units, scale: self.scale }
    }

    /// The nearest double.
    pub fn to_f64(self) -> f64 {
        // Both operands are exact here, so one division rounds correctly.
        if self.units.unsigned_abs() < 1 << 53 && self.scale <= 22 {
            return self.units as f64 / power_of_ten(self.scale) as f64;
        }
        self.to_string().parse().expect("a decimal prints as a number")
    }

    /// Orders two decimals by size, whatever their scales.
    pub fn compare(self, other: Decimal) -> Ordering {
        if self.scale == other.scale {
            return self.units().cmp(&other.units());
        }
        let scale = self.scale.max(other.scale);
        let split = |decimal: Decimal| {
            let one = power_of_ten(decimal.scale);
            (decimal.units / one, decimal.units % one * power_of_ten(scale - decimal.scale))
        };
        split(self).cmp(&split(other))
    }
}

impl From<i64> for Decimal {
    fn from(n: i64) -> Decimal {
        Decimal { units: n.into(), scale: 0 }
    }
}

impl Decimal {
    pub(crate) fn print(self, out: &mut Vec<u8>) {
        let scale = usize::from(self.scale);
        out.extend((self.units < 0).then_some(b'-'));
        crate::push_padded(self.units.unsigned_abs(), scale + 1, out);
        if scale > 0 {
            out.insert(out.len() - scale, b'.');
        }
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.print(&mut text);
        f.write_str(&String::from_utf8_lossy(&text))
    }
}
