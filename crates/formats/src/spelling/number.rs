/// What comes before a number's fraction. The other mark may group its thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum DecimalMark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

/// Whether `text` is a number. If so, `out` is set to it with ASCII digits, a decimal point and
/// no grouping, such as `-1234.5` or `1.5e3`.
pub fn read_number(text: &str, mark: DecimalMark, out: &mut String) -> bool {
    let (point, other) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    out.clear();
    let mut chars = text.trim().chars().map(narrow).peekable();
    out.extend(chars.next_if(|c| matches!(c, '-' | '+')).filter(|&sign| sign == '-'));
    let start = out.len();
    let mut groups = Groups::default();
    while let Some(c) = chars.next_if(|&c| c.is_ascii_digit() || c == other || is_spacer(c)) {
        if c.is_ascii_digit() {
            groups.digits += 1;
            out.push(c);
        } else if out[start..].starts_with('0') || !groups.close(c) {
            return false;
        }
    }
    if groups.separator.is_some() && groups.digits != 3 {
        return false;
    }
    let mut digits = out.len() - start;
    if chars.next_if_eq(&point).is_some() {
        out.push_str(if digits == 0 { "0." } else { "." });
        let fraction = push_digits(&mut chars, out);
        out.truncate(out.len() - usize::from(fraction == 0));
        digits += fraction;
    }
    if groups.separator.is_none() && chars.next_if(|c| matches!(c, 'e' | 'E')).is_some() {
        out.push('e');
        out.extend(chars.next_if(|c| matches!(c, '-' | '+')));
        if push_digits(&mut chars, out) == 0 {
            return false;
        }
    }
    digits > 0 && chars.next().is_none()
}

/// Whether `text` is `inf` or `Infinity`, in any case and with any sign.
pub(crate) fn is_infinity(text: &str) -> bool {
    let word = text.strip_prefix(['-', '+']).unwrap_or(text);
    word.eq_ignore_ascii_case("inf") || word.eq_ignore_ascii_case("infinity")
}

#[derive(Default)]
struct Groups {
    separator: Option<char>,
    /// In the group being read.
    digits: usize,
}

impl Groups {
    /// Whether `separator` may come here. India puts two digits in the inner groups.
    fn close(&mut self, separator: char) -> bool {
        let digits = std::mem::take(&mut self.digits);
        match self.separator.replace(separator) {
            None => (1..=3).contains(&digits),
            Some(before) => before == separator && (digits == 3 || (digits == 2 && before == ',')),
        }
    }
}

fn push_digits(
    chars: &mut std::iter::Peekable<impl Iterator<Item = char>>,
    out: &mut String,
) -> usize {
    let before = out.len();
    out.extend(std::iter::from_fn(|| chars.next_if(char::is_ascii_digit)));
    out.len() - before
}

fn is_spacer(c: char) -> bool {
    matches!(c, ' ' | '\u{A0}' | '\u{2009}' | '\u{202F}' | '\'' | '’')
}

/// The ASCII form of a full-width character or a typographer's minus.
fn narrow(c: char) -> char {
    match c {
        '\u{FF01}'..='\u{FF5E}' => char::from((u32::from(c) - 0xFEE0) as u8),
        '\u{2212}' => '-',
        _ => c,
    }
}
