//! Cuts Ruby into tokens, and tells whether it has come to an end.

use super::strings::{self, Part};
use crate::value::Value;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token {
    /// A name or a keyword.
    Word(String),
    /// `name:`, as a hash's key.
    Label(String),
    Literal(Value),
    /// A string in double quotes.
    Parts(Vec<Part>),
    /// An operator or a bracket. A line's end is `;`.
    Mark(&'static str),
    /// What is wrong at this place.
    Wrong(String),
}

pub(super) struct Lexed {
    pub(super) token: Token,
    pub(super) after_space: bool,
}

const MARKS: [&str; 32] = [
    "=>", "::", "..", "==", "!=", "<=", ">=", "&&", "||", "<<", "+=", "-=", "(", ")", "[", "]",
    "{", "}", ",", ".", ";", "=", "+", "-", "*", "/", "%", "|", "<", ">", "&", "!",
];
/// The word that stands for a whole here document.
pub(super) const HERE_DOCUMENT: &str = "<<";
/// The keywords that an `end` closes when they start a statement.
pub(super) const OPENERS: [&str; 10] =
    ["for", "while", "until", "if", "unless", "case", "def", "class", "module", "begin"];

/// `None` if the text ends within a string, or after a backslash.
pub(super) fn tokens(mut rest: &[u8]) -> Option<Vec<Lexed>> {
    let mut all = Vec::new();
    let mut after_space = false;
    while let Some(&first) = rest.first() {
        let blank = match rest {
            [b'\\', b'\n'] | [b'\\', b'\r', b'\n'] => return None,
            [b'\\', b'\r', b'\n', ..] => 3,
            [b'\\', b'\n', ..] => 2,
            [b'#', ..] => run(rest, |byte| byte != b'\n'),
            _ => usize::from(first != b'\n' && first.is_ascii_whitespace()),
        };
        if blank > 0 {
            rest = &rest[blank..];
            after_space = true;
        } else {
            let after_space = std::mem::take(&mut after_space);
            all.push(Lexed { token: token(&mut rest)?, after_space });
        }
    }
    Some(all)
}

fn token(rest: &mut &[u8]) -> Option<Token> {
    let is_letter = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let take = |rest: &mut &[u8], count| {
        String::from_utf8_lossy(rest.split_off(..count).unwrap_or_default()).into_owned()
    };
    Some(match **rest {
        [b'\'', ..] => Token::Literal(Value::Text(strings::single_quoted(rest)?.into())),
        [b'"', ..] => strings::double_quoted(rest)?.map_or_else(Token::Wrong, Token::Parts),
        [b'%', b'w', open @ (b'[' | b'(' | b'{'), ..] => {
            let close = if open == b'(' { b')' } else { open + 2 };
            let words = take(rest, rest.iter().position(|&byte| byte == close)? + 1);
            Token::Literal(Value::texts(words[3..words.len() - 1].split_ascii_whitespace()))
        }
        [b'<', b'<', next, ..] if next.is_ascii_alphabetic() || b"-~'\"".contains(&next) => {
            let marks = run(rest, |byte| b"<-~'\"".contains(&byte));
            let closer = &rest[marks..marks + run(&rest[marks..], is_letter)];
            let mut lines = rest.split_inclusive(|&byte| byte == b'\n');
            lines.find(|line| line.trim_ascii() == closer)?;
            *rest = &rest[rest.len() - lines.map(<[u8]>::len).sum::<usize>()..];
            Token::Word(HERE_DOCUMENT.to_owned())
        }
        [b'0'..=b'9', ..] => {
            let mut length = run(rest, is_letter);
            if let [b'.', b'0'..=b'9', ..] = rest[length..] {
                length += 1 + run(&rest[length + 1..], is_letter);
            }
            if let [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] = rest[length - 1..] {
                length += 1 + run(&rest[length + 1..], is_letter);
            }
            let text = take(rest, length);
            let wrong = || Token::Wrong(format!("{text} is not a number, or is over 64 bits"));
            number(&text.replace('_', "")).map_or_else(wrong, Token::Literal)
        }
        [b':', next, ..] if is_letter(next) => {
            Token::Literal(Value::text(&take(rest, 1 + run(&rest[1..], is_letter))[1..]))
        }
        [first, ..] if is_letter(first) || b"$@".contains(&first) => {
            let length = 1 + run(&rest[1..], is_letter);
            match rest[length..] {
                [b':', b':', ..] => Token::Word(take(rest, length)),
                [b':', ..] => Token::Label(take(rest, length + 1).replace(':', "")),
                [b'?', ..] => Token::Word(take(rest, length + 1)),
                _ => Token::Word(take(rest, length)),
            }
        }
        [b'\n', ..] => {
            take(rest, 1);
            Token::Mark(";")
        }
        _ => match MARKS.iter().find(|mark| rest.starts_with(mark.as_bytes())) {
            Some(mark) => {
                take(rest, mark.len());
                Token::Mark(mark)
            }
            None => {
                let found = take(rest, run(rest, |byte| !byte.is_ascii()).max(1));
                let is_quote = found.contains(['‘', '’', '“', '”']);
                let hint = if is_quote { ": use straight quotes" } else { "" };
                Token::Wrong(format!("`{found}` is not expected{hint}"))
            }
        },
    })
}

fn run(bytes: &[u8], test: impl Fn(u8) -> bool) -> usize {
    bytes.iter().take_while(|&&byte| test(byte)).count()
}

fn number(text: &str) -> Option<Value> {
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', b'b' | b'B', ..] => (&text[2..], 2),
        _ if text.contains(['.', 'e', 'E']) => return text.parse().ok().map(Value::Float),
        [b'0', _, ..] => (text, 8),
        _ => (text, 10),
    };
    i64::from_str_radix(digits, radix).ok().map(Value::Integer)
}

/// Whether the text may end the shell, were it run.
pub(crate) fn mentions_exit(text: &[u8]) -> bool {
    let ends = |word: &str| ["exit", "quit", "abort", "raise"].contains(&word);
    let tokens = tokens(text).unwrap_or_default();
    tokens.iter().any(|it| matches!(&it.token, Token::Word(word) if ends(word)))
}

/// Follows lines to find where a statement ends. Loops and conditions are taken whole, although
/// they are then refused: their bodies must not run by themselves.
#[derive(Default)]
pub(crate) struct Nesting {
    /// How much of the text has been counted.
    seen: usize,
    depth: isize,
    /// The last line ended in a comma or an operator.
    goes_on: bool,
}

impl Nesting {
    /// Whether no further line belongs to the text, which has grown by one since the last call.
    pub(crate) fn is_complete(&mut self, text: &[u8]) -> bool {
        if text.starts_with(b"=begin") {
            return text[std::mem::replace(&mut self.seen, text.len())..].starts_with(b"=end");
        }
        let Some(tokens) = tokens(&text[self.seen..]) else { return false };
        let mut last = &Token::Mark(";");
        let mut loop_is_open = false;
        for Lexed { token, .. } in &tokens {
            let starts_value = matches!(last, Token::Mark(mark) if ![")", "]", "}"].contains(mark));
            match token {
                Token::Mark("(" | "[" | "{") => self.depth += 1,
                Token::Mark(")" | "]" | "}") => self.depth -= 1,
                Token::Mark(";") => loop_is_open = false,
                Token::Word(_) if *last == Token::Mark(".") => {}
                Token::Word(word) if starts_value && OPENERS.contains(&word.as_str()) => {
                    self.depth += 1;
                    loop_is_open = OPENERS[..3].contains(&word.as_str());
                }
                Token::Word(word) if word == "do" && !loop_is_open => self.depth += 1,
                Token::Word(word) if word == "end" => self.depth -= 1,
                _ => {}
            }
            if *token != Token::Mark(";") {
                self.goes_on = match token {
                    Token::Word(word) => word == "and" || word == "or",
                    _ => matches!(token, Token::Mark("," | "=>" | "+" | "=" | "." | "&&" | "||")),
                };
            }
            last = token;
        }
        self.seen = text.len();
        self.depth <= 0 && !self.goes_on
    }
}
