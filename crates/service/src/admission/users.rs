//! Users, and the file that lists them.
//!
//! ```text
//! line = [NAME or "A NAME", "read" or "write", [TOKEN]], [# comment]
//! ```

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use subtle::ConstantTimeEq;

/// A shorter one could be guessed.
const MIN_TOKEN_BYTES: usize = 16;
const MAX_TOKEN_BYTES: usize = 256;
const PADDING: u8 = 0xff;

/// Who is calling. By default, anyone on a server that does not ask.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct User {
    name: Option<Arc<str>>,
    only_reads: bool,
}

/// Those who are let in.
#[derive(Clone, Debug)]
pub struct Users(Vec<(User, Option<Token>)>);

/// Padded with a byte that no text has, so that a comparison does not tell its length.
#[derive(Clone)]
struct Token([u8; MAX_TOKEN_BYTES]);

impl User {
    pub(crate) fn new(name: &str, only_reads: bool) -> Self {
        Self { name: Some(name.into()), only_reads }
    }

    /// Empty on a server that does not ask.
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    /// Whether it may change anything.
    pub fn may_write(&self) -> bool {
        !self.only_reads
    }

    /// Refuses a read-only user, unless the call is one that `only_reads`. The error is a message.
    #[inline]
    pub fn authorize(
        &self,
        call: impl fmt::Display,
        only_reads: impl FnOnce() -> bool,
    ) -> Result<(), String> {
        match !self.only_reads || only_reads() {
            true => Ok(()),
            false => Err(self.denied(format_args!("may only read, which rules out {call}"))),
        }
    }

    /// Refuses all but the `owner` of something, such as a scanner. The error is a message.
    pub fn authorize_owner(&self, owner: &Self, of: impl fmt::Display) -> Result<(), String> {
        match self.name == owner.name {
            true => Ok(()),
            false => Err(self.denied(format_args!("may not use {of}, which is another user's"))),
        }
    }

    #[cold]
    fn denied(&self, why: fmt::Arguments<'_>) -> String {
        let message = format!("the user {:?} {why}", self.name());
        tracing::warn!("denied: {message}");
        message
    }
}

impl Users {
    /// Whether any of them has a token.
    pub fn have_tokens(&self) -> bool {
        self.0.iter().any(|(_, token)| token.is_some())
    }

    pub(crate) fn named(&self, name: &str) -> Option<&User> {
        self.0.iter().map(|(user, _)| user).find(|user| user.name() == name)
    }

    /// Takes as long whichever bytes match.
    pub(crate) fn holding(&self, token: &str) -> Option<&User> {
        let shown = Token::new(token)?;
        let tokens = self.0.iter().filter_map(|(user, token)| Some((user, token.as_ref()?)));
        tokens.fold(None, |found, (user, own)| {
            bool::from(own.0.ct_eq(&shown.0)).then_some(user).or(found)
        })
    }

    /// Takes about as long for a name that has no token.
    pub(crate) fn proven<T>(
        &self,
        name: &str,
        check: impl Fn(&[u8]) -> Option<T>,
    ) -> Option<(&User, T)> {
        let named = self.0.iter().filter(|(user, _)| user.name() == name);
        let mut tokens = named.filter_map(|(user, token)| Some((user, token.as_ref()?))).peekable();
        if tokens.peek().is_none() {
            std::hint::black_box(check(&[]));
        }
        tokens.find_map(|(user, token)| {
            Some((user, check(token.0.split(|&it| it == PADDING).next()?)?))
        })
    }

    /// No message quotes the line, any word of which may be a token in the wrong place.
    fn add(&mut self, line: &str) -> Result<(), String> {
        let (quoted, rest) = line.strip_prefix('"').and_then(|line| line.split_once('"')).unzip();
        let words =
            rest.unwrap_or(line).split_whitespace().take_while(|word| !word.starts_with('#'));
        let (name, right, token) = match quoted.into_iter().chain(words).collect::<Vec<_>>()[..] {
            [] => return Ok(()),
            [name, right @ ("read" | "write")] => (name, right, None),
            [name, right @ ("read" | "write"), token] => (name, right, Some(token)),
            _ => return Err("give a name, in quotes if it has a space, then `read` or `write`, then a token if any".into()),
        };
        let user = User::new(name, right == "read");
        if self.named(name).is_some_and(|earlier| *earlier != user) {
            return Err("an earlier line gives this user the other right".into());
        }
        if token.is_some_and(|token| self.holding(token).is_some()) {
            return Err("an earlier line has this token".into());
        }
        let unfit = || {
            format!(
                "a token has {MIN_TOKEN_BYTES} to {MAX_TOKEN_BYTES} characters: make one with \
                 `openssl rand -hex 16`"
            )
        };
        self.0.push((user, token.map(|token| Token::new(token).ok_or_else(unfit)).transpose()?));
        Ok(())
    }
}

impl FromStr for Users {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut users = Self(Vec::new());
        for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
            users.add(line.trim()).map_err(|why| format!("line {number}: {why}"))?;
        }
        if users.0.is_empty() { Err("it names no user".into()) } else { Ok(users) }
    }
}

impl Token {
    fn new(text: &str) -> Option<Self> {
        let mut padded = [PADDING; _];
        padded.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
        (text.len() >= MIN_TOKEN_BYTES).then_some(Self(padded))
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(secret)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOKEN: &str = "0123456789abcdef";

    #[test]
    fn only_the_whole_token_finds_its_user() {
        let users: Users = format!("# Staff\n\nann write\n bob read {TOKEN}\n").parse().unwrap();
        assert_eq!(users.holding(TOKEN), Some(&User::new("bob", true)));
        for near in ["", &TOKEN[1..], &format!("{TOKEN}\0"), &TOKEN.repeat(99), "0123456789abcdeF"]
        {
            assert_eq!(users.holding(near), None);
        }
        assert!(!format!("{users:?}").contains("48, 49"));
    }

    #[test]
    fn a_comment_is_no_token_and_a_name_may_have_spaces() {
        let users: Users = format!("\u{feff}\"Ann #2\" write #{TOKEN}").parse().unwrap();
        assert!(users.named("Ann #2").is_some() && !users.have_tokens());
    }

    #[test]
    fn a_wrong_line_is_named_and_not_quoted() {
        for (text, why) in [
            (format!("ann {TOKEN} write"), "line 1: give a name"),
            (format!("\nann write {TOKEN} x"), "line 2: give a name"),
            (format!("ann write {}", &TOKEN[..15]), "16 to 256"),
            (format!("ann write {TOKEN}\nbob read {TOKEN}"), "has this token"),
            ("ann write\nann read".to_owned(), "the other right"),
            ("# nobody".to_owned(), "no user"),
        ] {
            let message = text.parse::<Users>().unwrap_err();
            assert!(message.contains(why) && !message.contains("0123"), "{message}");
        }
    }
}
