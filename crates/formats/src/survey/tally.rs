//! Counts the ways in which a column's values can be read.

use rowhouse_types::{bytea_digits, means_missing};

use super::cases::{Cases, Words};
use crate::spelling::{Currency, DateOrder, DecimalMark, Moment};
use crate::{Place, spelling};

/// The column's numbers as one decimal mark reads them.
#[derive(Clone, Copy, Default)]
pub(super) struct Numbers {
    pub count: u64,
    pub any_fraction: bool,
    /// Some value has more digits than a float keeps.
    pub any_too_fine: bool,
    /// Some value is whole but does not fit 64 bits.
    pub any_too_large: bool,
    /// Some value is whole but does not fit 64 bits without a sign either.
    pub any_past_unsigned: bool,
    pub any_exponent: bool,
    pub most_whole_digits: u32,
    pub most_decimals: u32,
}

impl Numbers {
    /// `plain` is what `read_number` gave.
    fn observe(&mut self, plain: &str) {
        let (mantissa, exponent) = plain.split_once('e').unwrap_or((plain, "0"));
        let exponent = exponent.parse::<i32>().unwrap_or(0);
        let mantissa = mantissa.trim_start_matches('-');
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = || whole.bytes().chain(fraction.bytes());
        let leading = digits().take_while(|&digit| digit == b'0').count();
        let trailing = digits().rev().take_while(|&digit| digit == b'0').count();
        let significant = (whole.len() + fraction.len()).saturating_sub(leading + trailing) as i64;
        let whole_digits = whole.len() as i64 - leading as i64 + i64::from(exponent);
        self.count += 1;
        self.any_exponent |= exponent != 0;
        if significant == 0 {
            return;
        }
        self.any_fraction |= significant > whole_digits;
        self.most_whole_digits = self.most_whole_digits.max(whole_digits.max(0) as u32);
        self.most_decimals = self.most_decimals.max((significant - whole_digits).max(0) as u32);
        self.any_too_large |= whole_digits > 18 && plain.parse::<i64>().is_err();
        self.any_past_unsigned |= whole_digits > 19 && plain.parse::<u64>().is_err();
        if significant > 15 || whole_digits.abs() > 300 {
            let kept = format!("{:e}", plain.parse::<f64>().unwrap_or(0.0));
            let kept = kept.bytes().take_while(|&byte| byte != b'e').filter(u8::is_ascii_digit);
            self.any_too_fine |= !kept.eq(digits().skip(leading).take(significant as usize));
        }
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.count += other.count;
        self.any_fraction |= other.any_fraction;
        self.any_too_fine |= other.any_too_fine;
        self.any_too_large |= other.any_too_large;
        self.any_past_unsigned |= other.any_past_unsigned;
        self.any_exponent |= other.any_exponent;
        self.most_whole_digits = self.most_whole_digits.max(other.most_whole_digits);
        self.most_decimals = self.most_decimals.max(other.most_decimals);
    }
}

/// How the file holds a value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Held {
    Text,
    /// As text, in a format that could have held a number or a truth value.
    Quoted,
    Typed,
    Binary,
}

#[derive(Clone, Default)]
pub(super) struct Tally {
    pub non_empty: u64,
    /// Those that are not spelled as missing either.
    pub present: u64,
    pub truths: Cases,
    /// Neither a number nor a time nor a truth value.
    pub words: Words,
    pub any_binary: bool,
    /// The words such as `\x00ff`.
    pub bytea: u64,
    /// Some such word is not as HBase's notation would have it, such as `\x4869` for `Hi`.
    pub any_sure_bytea: bool,
    /// Those that mean other bytes in HBase's notation.
    pub either_bytes: Cases,
    /// The numbers and truth values that are [`Held::Quoted`].
    pub quoted: Cases,
    pub any_nan: bool,
    pub any_zero_date: bool,

    /// By either mark, and finite.
    pub numbers: Cases,
    pub infinities: Cases,
    /// The file holds some number as a float, such as `2.0`.
    pub any_typed_float: bool,
    /// The amounts with each currency sign.
    pub currencies: Vec<(Currency, Cases)>,
    /// The first value with more digits than a float keeps.
    pub too_fine: Cases,
    pub with_point: Numbers,
    pub with_comma: Numbers,
    pub only_point: Cases,
    pub only_comma: Cases,
    /// Such as `1,234`.
    pub either_with_comma: Cases,
    /// Such as `1.234`.
    pub either_with_point: Cases,
    /// Those of them that end in 0, and in `.000`.
    pub padded: u64,
    pub padded_whole: u64,
    /// Such as `1E5`.
    pub bare_exponents: Cases,
    /// The numbers with the looks of an id, a phone number or an address, which must stay intact.
    pub codes: Cases,
    pub all_digits: u64,
    pub zeros: u64,
    /// Bit N is set if a value of N digits alone was seen.
    pub digit_lengths: u64,
    pub compact_times: u64,

    pub times: Cases,
    pub any_time_of_day: bool,
    /// The most that [`Moment::fine_digits`] gave.
    pub fine_digits: u8,
    pub day_first: Cases,
    pub month_first: Cases,
    pub either_order: Cases,
}

/// `text.trim()`, which is slow to find that there is nothing to do.
#[inline]
pub(super) fn trimmed(text: &str) -> &str {
    match text.as_bytes() {
        [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'] => text,
        _ => text.trim(),
    }
}

impl Tally {
    pub(super) fn observe(&mut self, text: &str, held: Held, at: Place, scratch: &mut [String; 2]) {
        self.non_empty += u64::from(!text.is_empty());
        if held == Held::Binary {
            self.any_binary |= !is_escaped_text(text);
        } else if !text.is_empty() && text.len() <= 15 && text.bytes().all(|b| b.is_ascii_digit()) {
            self.observe_whole(text, text.len(), at);
            self.observe_digits(text);
            if text.len() > 1 && text.starts_with('0') {
                self.codes.note(text, at);
            }
            if held == Held::Quoted {
                self.quoted.note(text, at);
            }
        } else if let [b'-', b'1'..=b'9', rest @ ..] = text.as_bytes()
            && held == Held::Text
            && rest.len() < 6
            && rest.iter().all(u8::is_ascii_digit)
        {
            self.observe_whole(text, text.len() - 1, at);
        } else if means_missing(text) {
            self.any_nan |= text == "NaN";
            self.any_zero_date |= text.starts_with('0');
        } else {
            self.present += 1;
            self.observe_present(trimmed(text), held, at, scratch);
        }
    }

    #[inline]
    fn observe_whole(&mut self, text: &str, digits: usize, at: Place) {
        self.present += 1;
        self.numbers.note(text, at);
        for numbers in [&mut self.with_point, &mut self.with_comma] {
            numbers.count += 1;
            numbers.most_whole_digits = numbers.most_whole_digits.max(digits as u32);
        }
    }

    fn observe_present(&mut self, text: &str, held: Held, at: Place, scratch: &mut [String; 2]) {
        let is_truth = matches!(text, "t" | "f")
            || text.eq_ignore_ascii_case("true")
            || text.eq_ignore_ascii_case("false");
        if is_truth {
            self.truths.note(text, at);
        }
        if is_truth || self.observe_number(text, held, at, scratch) {
            if held == Held::Quoted {
                self.quoted.note(text, at);
            }
        } else if spelling::is_infinity(text) {
            self.infinities.note(text, at);
            self.with_point.count += 1;
            self.with_comma.count += 1;
        } else if !self.observe_time(text, at) && !self.observe_amount(text, at, scratch) {
            self.words.note(text, at);
            bytea_digits(text).into_iter().for_each(|hex| self.observe_bytea(text, hex, at));
        }
    }

    fn observe_bytea(&mut self, text: &str, hex: &str, at: Place) {
        self.bytea += 1;
        // That notation escapes no printable byte, and writes its digits in capitals.
        self.any_sure_bytea |=
            !matches!(hex.as_bytes(), [b'0' | b'1' | b'8' | b'9', b'0'..=b'9', ..]);
        if hex.len() > 2 {
            self.either_bytes.note(text, at);
        }
    }

    fn observe_amount(&mut self, text: &str, at: Place, scratch: &mut [String; 2]) -> bool {
        let Some((currency, number)) = spelling::split_currency(text) else { return false };
        let is_amount = self.observe_number(&number, Held::Text, at, scratch);
        if is_amount && let Some(cases) = self.amounts_in(currency) {
            cases.note(text, at);
        }
        is_amount
    }

    fn amounts_in(&mut self, currency: Currency) -> Option<&mut Cases> {
        if self.currencies.iter().all(|(known, _)| *known != currency) {
            self.currencies.push((currency, Cases::default()));
        }
        self.currencies.iter_mut().find(|(known, _)| *known == currency).map(|(_, cases)| cases)
    }

    fn observe_digits(&mut self, digits: &str) {
        self.all_digits += 1;
        self.digit_lengths |= 1 << digits.len().min(63);
        self.zeros += u64::from(digits == "0");
        let is_time = digits.len() >= 8 && spelling::read_compact_time(digits).is_some();
        self.compact_times += u64::from(is_time);
    }

    fn observe_number(
        &mut self,
        text: &str,
        held: Held,
        at: Place,
        [point, comma]: &mut [String; 2],
    ) -> bool {
        if let [b'A'..=b'Z' | b'a'..=b'z', ..] | [_, _, _, _, b'-', _, _, b'-', ..] =
            text.as_bytes()
        {
            return false;
        }
        let other = if held == Held::Typed { DecimalMark::Point } else { DecimalMark::Comma };
        let by_point = spelling::read_number(text, DecimalMark::Point, point) && is_in_range(point);
        let by_comma = spelling::read_number(text, other, comma) && is_in_range(comma);
        match (by_point, by_comma) {
            (false, false) => return false,
            _ if held == Held::Typed => self.any_typed_float |= point.contains(['.', 'e']),
            (true, false) => self.only_point.note(text, at),
            (false, true) => self.only_comma.note(text, at),
            (true, true) if text.contains([',', '，']) => self.either_with_comma.note(text, at),
            (true, true) if text.contains(['.', '．']) => {
                self.either_with_point.note(text, at);
                self.padded += u64::from(point.ends_with('0'));
                self.padded_whole += u64::from(point.ends_with("000"));
            }
            (true, true)
                if text.bytes().all(|byte| byte.is_ascii_alphanumeric()) && point.contains('e') =>
            {
                self.bare_exponents.note(text, at);
            }
            (true, true) => {}
        }
        if by_point {
            self.with_point.observe(point);
        }
        if by_comma {
            self.with_comma.observe(comma);
        }
        if text.bytes().all(|byte| byte.is_ascii_digit()) {
            self.observe_digits(text);
        }
        if held != Held::Typed && looks_like_code(text) {
            self.codes.note(text, at);
        }
        if self.too_fine.count == 0
            && (self.with_point.any_too_fine || self.with_comma.any_too_fine)
        {
            self.too_fine.note(text, at);
        }
        self.numbers.note(text, at);
        true
    }

    fn observe_time(&mut self, text: &str, at: Place) -> bool {
        let by_day = spelling::read_time(text, DateOrder::DayFirst);
        let year_first = text.bytes().take(4).all(|byte| byte.is_ascii_digit());
        let by_month =
            if year_first { by_day } else { spelling::read_time(text, DateOrder::MonthFirst) };
        let moment: Moment = match (by_day, by_month) {
            (None, None) => return false,
            (Some(moment), None) => {
                self.day_first.note(text, at);
                moment
            }
            (None, Some(moment)) => {
                self.month_first.note(text, at);
                moment
            }
            (Some(moment), Some(other)) => {
                // Wherever dates are written with points, the day comes first.
                let dotted = text.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with('.');
                if moment != other && !dotted {
                    self.either_order.note(text, at);
                }
                moment
            }
        };
        self.times.note(text, at);
        self.any_time_of_day |= moment.has_time();
        self.fine_digits = self.fine_digits.max(moment.fine_digits());
        true
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.non_empty += other.non_empty;
        self.present += other.present;
        self.truths.add(&other.truths);
        self.words.add(&other.words);
        self.any_binary |= other.any_binary;
        self.bytea += other.bytea;
        self.any_sure_bytea |= other.any_sure_bytea;
        self.either_bytes.add(&other.either_bytes);
        self.quoted.add(&other.quoted);
        self.any_nan |= other.any_nan;
        self.any_zero_date |= other.any_zero_date;
        self.numbers.add(&other.numbers);
        self.infinities.add(&other.infinities);
        self.any_typed_float |= other.any_typed_float;
        for (currency, amounts) in &other.currencies {
            self.amounts_in(*currency).into_iter().for_each(|cases| cases.add(amounts));
        }
        self.too_fine.add(&other.too_fine);
        self.with_point.add(&other.with_point);
        self.with_comma.add(&other.with_comma);
        self.only_point.add(&other.only_point);
        self.only_comma.add(&other.only_comma);
        self.either_with_comma.add(&other.either_with_comma);
        self.either_with_point.add(&other.either_with_point);
        self.padded += other.padded;
        self.padded_whole += other.padded_whole;
        self.bare_exponents.add(&other.bare_exponents);
        self.codes.add(&other.codes);
        self.all_digits += other.all_digits;
        self.zeros += other.zeros;
        self.digit_lengths |= other.digit_lengths;
        self.compact_times += other.compact_times;
        self.times.add(&other.times);
        self.any_time_of_day |= other.any_time_of_day;
        self.fine_digits = self.fine_digits.max(other.fine_digits);
        self.day_first.add(&other.day_first);
        self.month_first.add(&other.month_first);
        self.either_order.add(&other.either_order);
    }

    /// How many values are numbers, by the mark that reads the most.
    pub(super) fn readable_numbers(&self) -> u64 {
        self.with_point.count.max(self.with_comma.count)
    }

    /// The currency signs with their amounts, the commonest first.
    pub(super) fn ranked_currencies(&self) -> Vec<&(Currency, Cases)> {
        let mut ranked: Vec<_> = self.currencies.iter().collect();
        ranked.sort_by_key(|(_, cases)| {
            (std::cmp::Reverse(cases.count), cases.first.as_ref().map(|first| first.place))
        });
        ranked
    }

    pub(super) fn is_numeric(&self) -> bool {
        self.codes.count == 0 && 10 * self.readable_numbers() >= 9 * self.present
    }

    pub(super) fn is_temporal(&self) -> bool {
        10 * self.times.count >= 9 * self.present
    }

    /// The mark that most of the values with only one reading have.
    pub(super) fn mark(&self) -> Option<DecimalMark> {
        match (self.only_point.count, self.only_comma.count) {
            (0, 0) => None,
            (points, commas) if points >= commas => Some(DecimalMark::Point),
            _ => Some(DecimalMark::Comma),
        }
    }

    pub(super) fn order(&self) -> Option<DateOrder> {
        match (self.day_first.count, self.month_first.count) {
            (1.., 0) => Some(DateOrder::DayFirst),
            (0, 1..) => Some(DateOrder::MonthFirst),
            _ => None,
        }
    }
}

/// `12E345` is past the range of any float.
fn is_in_range(plain: &str) -> bool {
    let fits = |exponent: &str| exponent.parse::<i32>().is_ok_and(|e| e.unsigned_abs() <= 330);
    plain.split_once('e').is_none_or(|(_, exponent)| fits(exponent))
}

/// `+4930123456`, `555 123 456`, `007.5` and `192.168.100.200` read as numbers, but are not.
fn looks_like_code(text: &str) -> bool {
    let whole = !text.contains(['.', ',']);
    matches!(text.trim_start_matches('-').as_bytes(), [b'0', b'0'..=b'9', ..])
        || (whole && text.len() > 7 && (text.starts_with('+') || text.contains(' ')))
        || text.parse::<std::net::Ipv4Addr>().is_ok()
}

/// Whether bytes in `\xNN` notation are UTF-8 with no control characters but line ends and tabs.
fn is_escaped_text(escaped: &str) -> bool {
    let bytes = rowhouse_model::unescape(escaped);
    let is_plain = |c: char| !c.is_control() || matches!(c, '\t' | '\n' | '\r');
    str::from_utf8(&bytes).is_ok_and(|text| text.chars().all(is_plain))
}
