use std::fmt;

use jiff::civil::{Date, Time};

/// How to read a date such as `01/02/2024`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum DateOrder {
    /// The first of February.
    DayFirst,
    /// The second of January.
    MonthFirst,
}

/// A date, perhaps with a time of day and an offset from UTC. It prints as ISO 8601.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    date: Date,
    time: Option<Time>,
    offset_seconds: Option<i32>,
}

impl Moment {
    /// Whether a time of day was written.
    pub(crate) fn has_time(&self) -> bool {
        self.time.is_some()
    }

    /// The digits that its fraction of a second needs: 6, 9, or 0 for whole milliseconds.
    pub(crate) fn fine_digits(&self) -> u8 {
        match self.time.map_or(0, |time| time.subsec_nanosecond()) {
            nanos if nanos % 1_000_000 == 0 => 0,
            nanos if nanos % 1000 == 0 => 6,
            _ => 9,
        }
    }

    /// The same without its time of day, if that is midnight, as spreadsheets write dates.
    pub fn without_midnight(self) -> Self {
        match self.time == Some(Time::midnight()) {
            true => Self { time: None, offset_seconds: None, ..self },
            false => self,
        }
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.date)?;
        self.time.map_or(Ok(()), |time| write!(out, "T{time}"))?;
        match self.offset_seconds {
            None => Ok(()),
            Some(0) => out.write_str("Z"),
            Some(offset) => {
                let sign = if offset < 0 { '-' } else { '+' };
                write!(out, "{sign}{:02}:{:02}", offset.abs() / 3600, offset.abs() / 60 % 60)?;
                match offset.abs() % 60 {
                    0 => Ok(()),
                    seconds => write!(out, ":{seconds:02}"),
                }
            }
        }
    }
}

/// Reads a date with a four-digit year, and any time and offset after it. `order` matters only
/// where the year comes last and the month is a number.
pub fn read_time(text: &str, order: DateOrder) -> Option<Moment> {
    // A survey asks this of every word, and most are shorter than any date.
    if text.len() < "1/1/2018".len() {
        return None;
    }
    let mut text = Cursor(text.trim());
    if text.name(&WEEKDAYS).is_some() {
        text.skip_any(&[',', '.', ' ']);
    }
    let date = text.date(order)?;
    if text.0.is_empty() {
        return Some(Moment { date, time: None, offset_seconds: None });
    }
    text.skip_any(&['T', 't', ' ', ':', ',', '_', '\u{A0}']);
    let time = Some(text.time()?);
    Some(Moment { date, time, offset_seconds: text.offset()? })
}

/// Reads `20180612`, `201806121502`, `20180612150200` or `20180612T150200Z`. Such digits may as
/// well be an id, so this is for a column that is known to hold times.
pub fn read_compact_time(text: &str) -> Option<Moment> {
    let mut text = Cursor(text.trim());
    let date = civil_date(text.digits(4, 4)?, text.digits(2, 2)?, text.digits(2, 2)?)?;
    if date.year() < 1800 || date.year() > 2200 {
        return None;
    }
    if text.0.is_empty() {
        return Some(Moment { date, time: None, offset_seconds: None });
    }
    text.skip_any(&['T', ' ']);
    let hour = text.digits(2, 2)?;
    let minute = text.digits(2, 2)?;
    let time = Some(civil_time(hour, minute, text.digits(2, 2).unwrap_or(0), 0)?);
    Some(Moment { date, time, offset_seconds: text.offset()? })
}

const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
];

struct Cursor<'a>(&'a str);

impl Cursor<'_> {
    fn date(&mut self, order: DateOrder) -> Option<Date> {
        if let Some(month) = self.name(&MONTHS) {
            self.skip_any(&['.', ' ', '-']);
            let day = self.digits(1, 2)?;
            self.ordinal_suffix();
            self.skip_any(&[',', ' ', '-']).then_some(())?;
            return civil_date(self.digits(4, 4)?, month, day);
        }
        if let Some(year) = self.digits(4, 4) {
            let separator = self.one_of(&['-', '/', '.', '年', '년'])?;
            let month = self.digits(1, 2).or_else(|| self.name(&MONTHS))?;
            self.one_of(&[separator, '月', '월'])?;
            let day = self.digits(1, 2)?;
            self.one_of(&['日', '号', '일']);
            return civil_date(year, month, day);
        }
        let first = self.digits(1, 2)?;
        self.ordinal_suffix();
        let separator = self.one_of(&['-', '/', '.', ' '])?;
        if let Some(month) = self.name(&MONTHS) {
            self.skip_any(&[separator, '.', ',']);
            return civil_date(self.digits(4, 4)?, month, first);
        }
        let second = self.digits(1, 2).filter(|_| separator != ' ')?;
        self.one_of(&[separator])?;
        match order {
            DateOrder::DayFirst => civil_date(self.digits(4, 4)?, second, first),
            DateOrder::MonthFirst => civil_date(self.digits(4, 4)?, first, second),
        }
    }

    fn time(&mut self) -> Option<Time> {
        let early_half = self.half_of_day();
        let hour = self.digits(1, 2)?;
        self.one_of(&[':', '时', '時', '点'])?;
        let minute = self.digits(1, 2)?;
        self.one_of(&[':', '分']);
        let second = self.digits(1, 2);
        let mut nanos = 0;
        if second.is_some() && self.one_of(&['.', ',']).is_some() {
            let before = self.0.len();
            nanos = self.digits(1, 9)? * 10_i32.pow(9 - (before - self.0.len()) as u32);
        }
        self.one_of(&['秒']);
        let hour = match early_half.or_else(|| self.half_of_day()) {
            Some(_) if hour > 12 => return None,
            Some(afternoon) => hour % 12 + 12 * i32::from(afternoon),
            None => hour,
        };
        civil_time(hour, minute, second.unwrap_or(0), nanos)
    }

    /// True for the afternoon.
    fn half_of_day(&mut self) -> Option<bool> {
        self.skip_any(&[' ', '\u{A0}', '\u{202F}']);
        let morning = ["am", "a.m.", "上午", "午前"].iter().any(|word| self.word(word));
        let afternoon = !morning && ["pm", "p.m.", "下午", "午後"].iter().any(|w| self.word(w));
        self.skip_any(&[' ']);
        (morning || afternoon).then_some(afternoon)
    }

    /// The offset in seconds, which must end the text. `None` if something else does.
    fn offset(&mut self) -> Option<Option<i32>> {
        let mut offset = ["z", "utc", "gmt"].iter().any(|word| self.word(word)).then_some(0);
        if let Some(sign) = self.one_of(&['+', '-']) {
            let hours = self.digits(1, 2).filter(|&hours| hours < 24)?;
            self.one_of(&[':']);
            let minutes = Some(self.digits(2, 2).unwrap_or(0)).filter(|&minutes| minutes < 60)?;
            // Before standard time, a zone's offset had seconds.
            let seconds = self.one_of(&[':']).map_or(Some(0), |_| self.digits(2, 2))?;
            let seconds = Some(seconds).filter(|&seconds| seconds < 60)?;
            offset =
                Some((3600 * hours + 60 * minutes + seconds) * if sign == '-' { -1 } else { 1 });
        }
        self.0.is_empty().then_some(offset)
    }

    fn digits(&mut self, least: usize, most: usize) -> Option<i32> {
        let length = self.0.bytes().take(most).take_while(u8::is_ascii_digit).count();
        let (digits, rest) = self.0.split_at(length);
        let value = digits.parse().ok().filter(|_| length >= least)?;
        self.0 = rest;
        Some(value)
    }

    /// The number, from 1, of the name that the next word spells or abbreviates.
    fn name(&mut self, names: &[&str]) -> Option<i32> {
        let (word, rest) =
            self.0.split_at(self.0.bytes().take_while(u8::is_ascii_alphabetic).count());
        let spells =
            |name: &&str| name.get(..word.len()).is_some_and(|n| n.eq_ignore_ascii_case(word));
        let index = (word.len() >= 3).then(|| names.iter().position(spells))??;
        self.0 = rest;
        Some(index as i32 + 1)
    }

    fn ordinal_suffix(&mut self) {
        let _ = ["st", "nd", "rd", "th"].iter().any(|suffix| self.word(suffix));
    }

    #[inline(always)]
    fn word(&mut self, word: &str) -> bool {
        let found = self.0.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
        self.0 = if found { &self.0[word.len()..] } else { self.0 };
        found
    }

    fn one_of(&mut self, chars: &[char]) -> Option<char> {
        let c = self.0.chars().next().filter(|c| chars.contains(c))?;
        self.0 = &self.0[c.len_utf8()..];
        Some(c)
    }

    fn skip_any(&mut self, chars: &[char]) -> bool {
        let before = self.0.len();
        self.0 = self.0.trim_start_matches(chars);
        self.0.len() < before
    }
}

fn civil_date(year: i32, month: i32, day: i32) -> Option<Date> {
    Date::new(year as i16, month as i8, day as i8).ok()
}

fn civil_time(hour: i32, minute: i32, second: i32, nanos: i32) -> Option<Time> {
    Time::new(hour as i8, minute as i8, second as i8, nanos).ok()
}
