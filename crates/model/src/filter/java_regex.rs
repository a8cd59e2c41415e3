//! Rewrites a pattern in Java's syntax for `fancy_regex`.
//!
//! The two look alike and differ in many small ways: what ends a line, what `\w` and case mean, and
//! what is special within a class. So no flag is passed on. Each is spelled out where it applies.

use std::fmt::Write;

use super::Pattern;

const UNIX_LINES: u32 = 1;
const COMMENTS: u32 = 4;
const MULTILINE: u32 = 8;
const LITERAL: u32 = 16;
const UNICODE_CASE: u32 = 64;
const CANONICAL_EQUIVALENCE: u32 = 128;
const UNICODE_CLASSES: u32 = 256;

const LINE_ENDS: &str = r"\n\r\x{85}\x{2028}\x{2029}";
const HORIZONTAL_SPACE: &str =
    r" \t\x{A0}\x{1680}\x{180E}\x{2000}-\x{200A}\x{202F}\x{205F}\x{3000}";
const POSIX_CLASSES: [&str; 13] = [
    "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank",
    "Cntrl", "XDigit", "Space",
];
/// Java's own names for classes, and the Unicode blocks that are in common use.
const NAMED_CLASSES: [(&str, &str); 19] = [
    ("javaLowerCase", r"\p{Lowercase}"),
    ("javaUpperCase", r"\p{Uppercase}"),
    ("javaAlphabetic", r"\p{Alphabetic}"),
    ("javaIdeographic", r"\p{Ideographic}"),
    ("javaLetter", r"\p{L}"),
    ("javaDigit", r"\p{Nd}"),
    ("javaLetterOrDigit", r"\p{L}\p{Nd}"),
    ("javaSpaceChar", r"\p{Z}"),
    ("javaWhitespace", r"\t-\r\x1C-\x1F[\p{Z}&&[^\x{A0}\x{2007}\x{202F}]]"),
    ("InBasicLatin", r"\x00-\x7F"),
    ("InLatin-1Supplement", r"\x{80}-\x{FF}"),
    ("InGreek", r"\x{370}-\x{3FF}"),
    ("InCyrillic", r"\x{400}-\x{4FF}"),
    ("InArabic", r"\x{600}-\x{6FF}"),
    ("InCJKSymbolsAndPunctuation", r"\x{3000}-\x{303F}"),
    ("InHiragana", r"\x{3040}-\x{309F}"),
    ("InKatakana", r"\x{30A0}-\x{30FF}"),
    ("InCJKUnifiedIdeographs", r"\x{4E00}-\x{9FFF}"),
    ("InHangulSyllables", r"\x{AC00}-\x{D7AF}"),
];

type Translated<T> = Result<T, &'static str>;

/// What an escape stands for.
enum Escape {
    Char(char),
    /// A whole class, with its brackets.
    Class(String),
    /// Something that cannot be part of a class.
    Other(String),
}

struct Translator<'a> {
    rest: &'a str,
    flags: u32,
    /// Within `\Q…\E`.
    is_quoting: bool,
    ends_in_crlf: bool,
    /// The flags to go back to at the end of each open group.
    outer_flags: Vec<u32>,
    out: String,
}

/// Unless the result is for text that `ends_in_crlf`, it may be quicker and wrong for such text.
pub(super) fn translate(source: &str, flags: u32, ends_in_crlf: bool) -> Translated<String> {
    if flags & CANONICAL_EQUIVALENCE != 0 {
        return Err("the flag CANON_EQ is not supported");
    }
    let mut translator = Translator {
        rest: source,
        flags,
        is_quoting: false,
        ends_in_crlf,
        outer_flags: Vec::new(),
        out: String::new(),
    };
    match flags & LITERAL {
        0 => while translator.atom()? {},
        _ => source.chars().for_each(|char| translator.literal(char)),
    }
    Ok(translator.out)
}

impl<'a> Translator<'a> {
    fn has(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        chars.next().inspect(|_| self.rest = chars.as_str())
    }

    fn take_until(&mut self, end: char) -> Translated<&'a str> {
        let (taken, rest) = self.rest.split_once(end).ok_or("a bracket is not closed")?;
        self.rest = rest;
        Ok(taken)
    }

    /// The next character that counts, and whether it is quoted.
    fn next(&mut self) -> Option<(char, bool)> {
        loop {
            if self.eat(if self.is_quoting { r"\E" } else { r"\Q" }) {
                self.is_quoting ^= true;
                continue;
            }
            match (self.take()?, self.has(COMMENTS) && !self.is_quoting) {
                (' ' | '\t'..='\r', true) => {}
                ('#', true) => self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest),
                (char, _) => return Some((char, self.is_quoting)),
            }
        }
    }

    /// Returns false at the end.
    fn atom(&mut self) -> Translated<bool> {
        let Some((char, is_quoted)) = self.next() else { return Ok(false) };
        let ends = if self.has(UNIX_LINES) { r"\n" } else { LINE_ENDS };
        match char {
            _ if is_quoted => self.literal(char),
            '\\' => match self.escape()? {
                Escape::Char(char) => self.literal(char),
                Escape::Class(text) | Escape::Other(text) => self.out += &text,
            },
            '[' => {
                let class = self.class(0)?;
                self.cased(&class);
            }
            '(' => self.open_group()?,
            ')' => {
                self.flags = self.outer_flags.pop().ok_or("a `)` closes nothing")?;
                self.out.push(')');
            }
            '{' if self.out.is_empty() => return Err("a count follows nothing"),
            '{' => {
                let counts = self.take_until('}')?;
                self.out.extend(["{", counts, "}"]);
            }
            '.' if self.has(Pattern::DOTALL) => self.out += "(?s:.)",
            '.' => self.out += &format!("[^{ends}]"),
            '^' if self.has(MULTILINE) => {
                self.out += &format!(r"(?:(?:\A|(?<=[{ends}])){}(?!\z))", self.outside_crlf());
            }
            '^' => self.out += r"\A",
            '$' if self.has(MULTILINE) => {
                self.out += &format!(r"(?:{}(?=[{ends}]|\z))", self.outside_crlf());
            }
            '$' => self.out += &self.end_of_text(),
            '*' | '+' | '?' | '|' => self.out.push(char),
            _ => self.literal(char),
        }
        Ok(true)
    }

    fn outside_crlf(&self) -> &'static str {
        if self.has(UNIX_LINES) { "" } else { r"(?!(?<=\r)\n)" }
    }

    /// The end, or the place before a line's end that ends the text.
    fn end_of_text(&self) -> String {
        let end =
            if self.has(UNIX_LINES) { r"\n".to_owned() } else { format!(r"\r\n|[{LINE_ENDS}]") };
        // Where nothing follows, the line's end may as well be consumed, which needs no backtracking.
        match self.rest.is_empty() && !self.ends_in_crlf {
            true => format!(r"(?:{end})?\z"),
            false => format!(r"(?:{}(?=(?:{end})?\z))", self.outside_crlf()),
        }
    }

    fn literal(&mut self, char: char) {
        match self.range(char, char) {
            both_cases if both_cases.matches('x').count() > 1 => {
                self.cased(&format!("[{both_cases}]"))
            }
            single => self.cased(&single),
        }
    }

    fn cased(&mut self, atom: &str) {
        let folds = self.has(Pattern::CASE_INSENSITIVE) && self.has(UNICODE_CASE | UNICODE_CLASSES);
        self.out += &if folds { format!("(?i:{atom})") } else { atom.to_owned() };
    }

    /// The inside of a class, with the other case of its ASCII letters if case is ignored.
    fn range(&self, low: char, high: char) -> String {
        let mut text = format!(r"\x{{{:x}}}", u32::from(low));
        if high != low {
            let _ = write!(text, r"-\x{{{:x}}}", u32::from(high));
        }
        let letters = (low..=high.min('z')).filter(char::is_ascii_alphabetic);
        for letter in letters.filter(|_| self.has(Pattern::CASE_INSENSITIVE)) {
            let _ = write!(text, r"\x{{{:x}}}", u32::from(letter) ^ 0x20);
        }
        text
    }

    /// After its `[`.
    fn class(&mut self, depth: u32) -> Translated<String> {
        if depth > 32 {
            return Err("its classes are nested too deeply");
        }
        let mut text = String::from(if self.eat("^") { "[^" } else { "[" });
        let empty = text.len();
        loop {
            let low = match self.next().ok_or("a `[` is not closed")? {
                (']', false) if text.len() > empty => return Ok(text + "]"),
                ('[', false) => Escape::Class(self.class(depth + 1)?),
                ('&', false) if self.eat("&") => Escape::Class("&&".to_owned()),
                ('\\', false) => self.escape()?,
                (char, _) => Escape::Char(char),
            };
            let is_range = !self.is_quoting
                && self.rest.strip_prefix('-').is_some_and(|rest| !rest.starts_with([']', '[']));
            text += &match low {
                Escape::Char(low) if is_range && self.eat("-") => match self.next() {
                    Some(('\\', false)) => match self.escape()? {
                        Escape::Char(high) => self.range(low, high),
                        _ => return Err("a range must end in a character"),
                    },
                    high => self.range(low, high.ok_or("a `[` is not closed")?.0),
                },
                Escape::Char(char) => self.range(char, char),
                Escape::Class(class) => class,
                Escape::Other(_) => return Err("a class holds an escape that is not a character"),
            };
        }
    }

    /// After its `(`.
    fn open_group(&mut self) -> Translated<()> {
        let before = self.flags;
        let kind = ["?=", "?!", "?<=", "?<!", "?>"].into_iter().find(|kind| self.eat(kind));
        let opening = match kind {
            Some(kind) => format!("({kind}"),
            None if self.eat("?<") => format!("(?<{}>", self.take_until('>')?),
            None if !self.eat("?") => "(".to_owned(),
            None if self.read_flags()? == ')' => return Ok(()),
            None => "(?:".to_owned(),
        };
        self.outer_flags.push(before);
        self.out += &opening;
        Ok(())
    }

    /// Returns the `:` or `)` that ends them.
    fn read_flags(&mut self) -> Translated<char> {
        let mut turns_on = true;
        loop {
            let flag = match self.take().ok_or("a `(` is not closed")? {
                end @ (':' | ')') => return Ok(end),
                '-' => {
                    turns_on = false;
                    continue;
                }
                'd' => UNIX_LINES,
                'i' => Pattern::CASE_INSENSITIVE,
                'm' => MULTILINE,
                's' => Pattern::DOTALL,
                'u' => UNICODE_CASE,
                'U' => UNICODE_CLASSES,
                'x' => COMMENTS,
                _ => return Err("a group has an unknown flag"),
            };
            self.flags = if turns_on { self.flags | flag } else { self.flags & !flag };
        }
    }

    /// After its backslash.
    fn escape(&mut self) -> Translated<Escape> {
        let letter = self.take().ok_or("it ends in a backslash")?;
        let negation = if letter.is_ascii_uppercase() { "^" } else { "" };
        let class = |inside: &str| Escape::Class(format!("[{negation}{inside}]"));
        Ok(match letter {
            'd' | 'D' | 'w' | 'W' | 's' | 'S' if self.has(UNICODE_CLASSES) => {
                Escape::Class(format!(r"\{letter}"))
            }
            'd' | 'D' => class("0-9"),
            'w' | 'W' => class("0-9A-Za-z_"),
            's' | 'S' => class(r" \t-\r"),
            'h' | 'H' => class(HORIZONTAL_SPACE),
            'v' | 'V' => class(&format!(r"\x0B\x0C{LINE_ENDS}")),
            'p' | 'P' => class(&self.property()?),
            'R' => Escape::Other(format!(r"(?:\r\n|[\x0B\x0C{LINE_ENDS}])")),
            'Z' => Escape::Other(self.end_of_text()),
            'G' => Escape::Other(r"\A".to_owned()),
            'A' | 'z' | 'b' | 'B' | '1'..='9' => {
                let reference = format!(r"\{letter}");
                let folds = letter.is_ascii_digit() && self.has(Pattern::CASE_INSENSITIVE);
                Escape::Other(if folds { format!("(?i:{reference})") } else { reference })
            }
            'k' if self.eat("<") => Escape::Other(format!(r"\k<{}>", self.take_until('>')?)),
            _ => {
                let unknown = "it has an escape that is unknown or not supported";
                Escape::Char(self.escaped_char(letter).ok_or(unknown)?)
            }
        })
    }

    fn escaped_char(&mut self, letter: char) -> Option<char> {
        let code = match letter {
            'a' => 7,
            'e' => 27,
            'f' => 12,
            'n' => 10,
            'r' => 13,
            't' => 9,
            'c' => u32::from(self.take()?) ^ 64,
            'x' if self.eat("{") => u32::from_str_radix(self.take_until('}').ok()?, 16).ok()?,
            'x' => self.number(2, 16)?,
            'u' => match self.number(4, 16)? {
                high @ 0xD800..0xDC00 if self.eat(r"\u") => {
                    0x10000 + ((high & 0x3FF) << 10 | self.number(4, 16)? & 0x3FF)
                }
                code => code,
            },
            '0' => {
                let most = if self.rest.starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
                let digits = self.rest.chars().take(most).take_while(|char| char.is_digit(8));
                self.number(digits.count(), 8)?
            }
            _ => return Some(letter).filter(|letter| !letter.is_ascii_alphabetic()),
        };
        char::from_u32(code)
    }

    fn number(&mut self, digits: usize, radix: u32) -> Option<u32> {
        let (number, rest) = self.rest.split_at_checked(digits)?;
        self.rest = rest;
        u32::from_str_radix(number, radix).ok()
    }

    /// The inside of the class that follows `\p`.
    fn property(&mut self) -> Translated<String> {
        let name = match self.eat("{") {
            true => self.take_until('}')?.to_owned(),
            false => self.take().ok_or("it ends in `\\p`")?.to_string(),
        };
        let plain = |name: &str| name.replace(['_', ' ', '-'], "").to_lowercase();
        let ignores_case = self.has(Pattern::CASE_INSENSITIVE);
        Ok(match NAMED_CLASSES.iter().find(|(known, _)| plain(known) == plain(&name)) {
            Some((known, _)) if ignores_case && known.ends_with("Case") => r"\p{Cased}".to_owned(),
            Some((_, class)) => (*class).to_owned(),
            None if ignores_case && ["Lower", "Upper"].contains(&&*name) => "A-Za-z".to_owned(),
            None if POSIX_CLASSES.contains(&&*name) && !self.has(UNICODE_CLASSES) => {
                format!("[:{}:]", name.to_lowercase())
            }
            None if name.starts_with("In") => {
                return Err("that Unicode block is not supported: give its range");
            }
            None => format!(r"\p{{{}}}", name.strip_prefix("Is").unwrap_or(&name)),
        })
    }
}
