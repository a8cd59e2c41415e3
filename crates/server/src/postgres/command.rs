//! The statements that are about the session and not about records.

use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::{Failure, Result};

/// The words with which this protocol's own statements start. No other is taken for one.
#[rustfmt::skip]
pub(crate) const VERBS: &[&str] = &[
    "BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT", "SAVEPOINT", "RELEASE", "SET", "RESET", "SHOW",
    "DEALLOCATE", "CLOSE", "DISCARD", "UNLISTEN", "FETCH", "MOVE", "CREATE", "COPY", "DECLARE", "EXPLAIN",
];

/// A name and a value. With no value, it is reset.
pub(super) type Setting = (String, Option<String>);

pub(super) enum Command {
    Begin(Vec<Setting>),
    Commit,
    Rollback,
    Savepoint(String),
    Release(String),
    RollbackTo(String),
    Set {
        settings: Vec<Setting>,
        is_local: bool,
        tag: &'static str,
    },
    ResetAll,
    Show(String),
    /// With no name, all.
    Deallocate(Option<String>),
    Close(Option<String>),
    DiscardAll,
    Unlisten,
    /// With no count, all rows.
    Fetch {
        cursor: String,
        count: Option<u64>,
        sends: bool,
    },
    CreateSchema {
        name: String,
        may_exist: bool,
    },
}

/// The first word after any comments, in upper case, and what follows it.
pub(super) fn first_word(mut text: &str) -> (String, &str) {
    loop {
        text = text.trim_start();
        text = match text.split_at_checked(2) {
            Some(("--", rest)) => rest.split_once('\n').map_or("", |it| it.1),
            Some(("/*", rest)) if let Some((_, rest)) = rest.split_once("*/") => rest,
            _ => break,
        };
    }
    let (word, rest) =
        text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
    (word.to_uppercase(), rest)
}

impl Command {
    /// `None` if it is another kind of statement.
    pub(super) fn parse(text: &str) -> Result<Option<Self>> {
        let (verb, rest) = first_word(text);
        let parse: fn(&mut Words<'_>) -> Result<Self> = match &*verb {
            verb if !VERBS.contains(&verb) => return Ok(None),
            "BEGIN" | "START" => |words| words.noise().modes("").map(Self::Begin),
            "COMMIT" | "END" => |words| Ok((words.noise().eat("and no chain"), Self::Commit).1),
            "ROLLBACK" | "ABORT" => |words| match words.noise().eat("to") {
                true => words.savepoint().map(Self::RollbackTo),
                false => Ok(Self::Rollback),
            },
            "SAVEPOINT" => |words| words.name().map(Self::Savepoint),
            "RELEASE" => |words| words.savepoint().map(Self::Release),
            "SET" => |words| words.set(),
            "RESET" => |words| match words.eat("all") {
                true => Ok(Self::ResetAll),
                false => Ok(Self::Set {
                    settings: vec![(words.setting()?, None)],
                    is_local: false,
                    tag: "RESET",
                }),
            },
            "SHOW" => |words| words.setting().map(Self::Show),
            "DEALLOCATE" => {
                |words| (words.eat("prepare"), words.name_or_all()).1.map(Self::Deallocate)
            }
            "CLOSE" => |words| words.name_or_all().map(Self::Close),
            "DISCARD" => |words| words.expect("all").map(|()| Self::DiscardAll),
            "UNLISTEN" => |words| words.value().map(|_| Self::Unlisten),
            "FETCH" => |words| words.fetch(true),
            "MOVE" => |words| words.fetch(false),
            "CREATE" if first_word(rest).0 == "SCHEMA" => |words| {
                let may_exist = words.eat("schema") && words.eat("if not exists");
                Ok(Self::CreateSchema { name: words.name()?, may_exist })
            },
            _ => return Ok(None),
        };
        let mut words = Words::new(text)?;
        words.next();
        let command = parse(&mut words)?;
        words.end().map(|()| Some(command))
    }
}

/// The tokens of a statement, each with the byte at which it starts.
pub(super) struct Words<'a> {
    text: &'a str,
    tokens: Vec<(Token, usize)>,
    taken: usize,
}

impl<'a> Words<'a> {
    pub(super) fn new(text: &'a str) -> Result<Self> {
        let tokens = Tokenizer::new(&PostgreSqlDialect {}, text).tokenize_with_location();
        let tokens = tokens.map_err(|error| Failure::new("42601", error.message))?;
        let mut place = (1, 1);
        let mut characters = text.char_indices().peekable();
        let mut placed = Vec::new();
        for token in tokens {
            while let Some((_, passed)) =
                characters.next_if(|_| place < (token.span.start.line, token.span.start.column))
            {
                place = if passed == '\n' { (place.0 + 1, 1) } else { (place.0, place.1 + 1) };
            }
            if !matches!(token.token, Token::Whitespace(_) | Token::SemiColon) {
                placed.push((token.token, characters.peek().map_or(text.len(), |it| it.0)));
            }
        }
        Ok(Self { text, tokens: placed, taken: 0 })
    }

    pub(super) fn next(&mut self) -> Option<Token> {
        self.taken += 1;
        self.tokens.get(self.taken - 1).map(|it| it.0.clone())
    }

    /// The byte at which the next token starts.
    pub(super) fn place(&self) -> usize {
        self.tokens.get(self.taken).map_or(self.text.len(), |it| it.1)
    }

    /// Whether these words or signs come next.
    pub(super) fn is_next(&self, phrase: &str) -> bool {
        let is_next = |(at, word): (usize, &str)| {
            self.tokens
                .get(self.taken + at)
                .is_some_and(|it| it.0.to_string().eq_ignore_ascii_case(word))
        };
        phrase.split(' ').enumerate().all(is_next)
    }

    /// Takes them if they do.
    pub(super) fn eat(&mut self, phrase: &str) -> bool {
        let is_there = self.is_next(phrase);
        self.taken += if is_there { phrase.split(' ').count() } else { 0 };
        is_there
    }

    pub(super) fn expect(&mut self, phrase: &str) -> Result {
        self.eat(phrase).then_some(()).ok_or_else(|| self.expected(&phrase.to_uppercase()))
    }

    pub(super) fn is_at_end(&self) -> bool {
        self.taken >= self.tokens.len()
    }

    pub(super) fn end(&self) -> Result {
        self.is_at_end().then_some(()).ok_or_else(|| self.expected("the end of the statement"))
    }

    pub(super) fn expected(&self, what: &str) -> Failure {
        let mut failure = Failure::new("42601", format!("expected {what} here"));
        failure.position = Some(self.text[..self.place()].chars().count());
        failure
    }

    /// In lower case, unless it is quoted.
    pub(super) fn name(&mut self) -> Result<String> {
        match self.tokens.get(self.taken).map(|it| &it.0) {
            Some(Token::Word(_)) => self.value(),
            _ => Err(self.expected("a name")),
        }
    }

    pub(super) fn value(&mut self) -> Result<String> {
        let failure = self.expected("a value");
        Ok(match self.next().ok_or(failure)? {
            Token::Word(word) if word.quote_style.is_none() => word.value.to_lowercase(),
            Token::Word(word) => word.value,
            Token::SingleQuotedString(text) | Token::EscapedStringLiteral(text) => text,
            sign @ (Token::Minus | Token::Plus) => {
                format!("{sign}{}", self.next().unwrap_or(Token::EOF))
            }
            other => other.to_string(),
        })
    }

    fn name_or_all(&mut self) -> Result<Option<String>> {
        (!self.eat("all")).then(|| self.name()).transpose()
    }

    fn savepoint(&mut self) -> Result<String> {
        self.eat("savepoint");
        self.name()
    }

    fn noise(&mut self) -> &mut Self {
        let _ = self.eat("work") || self.eat("transaction");
        self
    }

    /// Those of a transaction, as settings whose names start with `prefix`.
    fn modes(&mut self, prefix: &str) -> Result<Vec<Setting>> {
        let mut modes = Vec::new();
        while !self.is_at_end() {
            let (name, value) = if self.eat("isolation level") {
                let levels =
                    ["serializable", "repeatable read", "read committed", "read uncommitted"];
                let level = levels.into_iter().find(|level| self.eat(level));
                ("isolation", level.ok_or_else(|| self.expected("a level"))?)
            } else if self.eat("read only") {
                ("read_only", "on")
            } else if self.eat("read write") {
                ("read_only", "off")
            } else if self.eat(",") || self.eat("deferrable") || self.eat("not deferrable") {
                continue;
            } else {
                return Err(self.expected("ISOLATION LEVEL, READ ONLY or READ WRITE"));
            };
            modes.push((format!("{prefix}transaction_{name}"), Some(value.to_owned())));
        }
        Ok(modes)
    }

    fn setting(&mut self) -> Result<String> {
        let phrases = [
            ("time zone", "TimeZone"),
            ("transaction isolation level", "transaction_isolation"),
            ("session authorization", "session_authorization"),
            ("names", "client_encoding"),
            ("schema", "search_path"),
        ];
        if let Some((_, name)) = phrases.iter().find(|(phrase, _)| self.eat(phrase)) {
            return Ok(name.to_string());
        }
        let mut name = self.name()?;
        while self.eat(".") {
            name = format!("{name}.{}", self.name()?);
        }
        Ok(name)
    }

    fn set(&mut self) -> Result<Command> {
        if self.eat("session characteristics as transaction") {
            return Ok(Command::Set {
                settings: self.modes("default_")?,
                is_local: false,
                tag: "SET",
            });
        }
        let is_local = !self.eat("session") && self.eat("local");
        if self.eat("transaction") {
            return Ok(Command::Set { settings: self.modes("")?, is_local: true, tag: "SET" });
        }
        let name = self.setting()?;
        let _ = self.eat("to") || self.eat("=");
        let mut value =
            (!self.eat("default") && !self.eat("local")).then(|| self.value()).transpose()?;
        while let Some(list) = value.as_mut().filter(|_| self.eat(",")) {
            *list = format!("{list}, {}", self.value()?);
        }
        Ok(Command::Set { settings: vec![(name, value)], is_local, tag: "SET" })
    }

    fn fetch(&mut self, sends: bool) -> Result<Command> {
        if ["prior", "first", "last", "absolute", "relative", "backward", "-"]
            .iter()
            .any(|it| self.eat(it))
        {
            return Err(Failure::unsupported("a cursor that goes any way but forward"));
        }
        let _ = self.eat("next") || self.eat("forward");
        let count = match self.tokens.get(self.taken).map(|it| &it.0) {
            Some(Token::Number(..)) => {
                Some(self.value()?.parse().map_err(|_| self.expected("a count"))?)
            }
            _ => (!self.eat("all")).then_some(1),
        };
        let _ = self.eat("from") || self.eat("in");
        Ok(Command::Fetch { cursor: self.name()?, count, sends })
    }
}

/// The name in `DECLARE name CURSOR FOR query`, whether that is `WITH HOLD`, and the byte at which the
/// query starts.
pub(super) fn declaration(text: &str) -> Result<(String, bool, usize)> {
    let mut words = Words::new(text)?;
    words.next();
    let name = words.name()?;
    while ["insensitive", "asensitive", "no scroll"].iter().any(|it| words.eat(it)) {}
    if ["binary", "scroll"].iter().any(|it| words.eat(it)) {
        return Err(Failure::unsupported("a cursor that is BINARY or SCROLL"));
    }
    words.expect("cursor")?;
    let is_held = !words.eat("without hold") && words.eat("with hold");
    words.expect("for").map(|()| (name, is_held, words.place()))
}
