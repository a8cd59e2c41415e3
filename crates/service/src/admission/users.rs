//! Users, and the file that lists them.
//!
//! ```text
//! line = [NAME or "A NAME", "none" or "read" or "write", [TOKEN]], [# comment]
//! ```

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use rowhouse_model::Rights;
use subtle::ConstantTimeEq;

/// A shorter one could be guessed.
const MIN_TOKEN_BYTES: usize = 16;
const MAX_TOKEN_BYTES: usize = 256;
const PADDING: u8 = 0xff;

/// Who is calling. By default, anyone on a server that does not ask.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct User {
    name: Option<Arc<str>>,
    rights: Rights,
}

/// A user, and the token by which they came unless that was a certificate.
#[derive(Clone, Debug, PartialEq)]
pub struct Credential(pub(crate) User, Option<Token>);

/// Those who are let in.
#[derive(Clone, Debug)]
pub struct Users(Vec<Credential>);

/// Padded with a byte that no text has, so that a comparison does not tell its length.
#[derive(Clone)]
struct Token([u8; MAX_TOKEN_BYTES]);

impl Default for User {
    fn default() -> Self {
        Self { name: None, rights: Rights::ALL }
    }
}

impl User {
    /// One with these rights on everything.
    pub fn new(name: &str, rights: Rights) -> Self {
        Self { name: Some(name.into()), rights }
    }

    /// Empty on a server that does not ask.
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    /// Those on everything. Grants can add to them.
    #[inline]
    pub fn rights(&self) -> Rights {
        self.rights
    }

    /// Refuses all but the `owner` of something, such as a scanner. The error is a message.
    pub fn authorize_owner(&self, owner: &Self, of: impl fmt::Display) -> Result<(), String> {
        if self.name == owner.name {
            return Ok(());
        }
        let message =
            format!("the user {:?} may not use {of}, which is another user's", self.name());
        tracing::warn!("denied: {message}");
        Err(message)
    }
}

impl Credential {
    pub(crate) fn certificate(user: User) -> Self {
        Self(user, None)
    }

    /// Whether it is not a token.
    pub fn is_certificate(&self) -> bool {
        self.1.is_none()
    }
}

impl Users {
    /// Whether any of them has a token.
    pub fn have_tokens(&self) -> bool {
        self.0.iter().any(|line| !line.is_certificate())
    }

    /// Each line's user.
    pub fn iter(&self) -> impl Iterator<Item = &User> {
        self.0.iter().map(|line| &line.0)
    }

    /// The user of this name.
    pub fn named(&self, name: &str) -> Option<&User> {
        self.iter().find(|user| user.name() == name)
    }

    /// Whether what was shown earlier would still make the same user, with the same rights.
    pub fn admit(&self, shown: &Credential) -> bool {
        self.0.iter().any(|line| line.0 == shown.0 && (shown.is_certificate() || line.1 == shown.1))
    }

    /// Takes as long whichever bytes match.
    pub(crate) fn holding(&self, token: &str) -> Option<&Credential> {
        let shown = Some(Token::new(token)?);
        self.0.iter().fold(None, |found, line| (line.1 == shown).then_some(line).or(found))
    }

    /// Takes about as long for a name that has no token.
    pub(crate) fn proven<T>(
        &self,
        name: &str,
        check: impl Fn(&[u8]) -> Option<T>,
    ) -> Option<(&Credential, T)> {
        let named = self.0.iter().filter(|line| line.0.name() == name);
        let mut tokens = named.filter_map(|line| Some((line, line.1.as_ref()?))).peekable();
        if tokens.peek().is_none() {
            std::hint::black_box(check(&[]));
        }
        tokens.find_map(|(line, token)| {
            Some((line, check(token.0.split(|&it| it == PADDING).next()?)?))
        })
    }

    /// No message quotes the line, any word of which may be a token in the wrong place.
    fn add(&mut self, line: &str) -> Result<(), String> {
        let (quoted, rest) = line.strip_prefix('"').and_then(|line| line.split_once('"')).unzip();
        let words =
            rest.unwrap_or(line).split_whitespace().take_while(|word| !word.starts_with('#'));
        let wrong = "give a name, in quotes if it has a space, then `none`, `read` or `write`, then a token if any";
        let (name, right, token) = match quoted.into_iter().chain(words).collect::<Vec<_>>()[..] {
            [] => return Ok(()),
            [name, right] => (name, right, None),
            [name, right, token] => (name, right, Some(token)),
            _ => return Err(wrong.into()),
        };
        let rights = [("none", Rights::NONE), ("read", Rights::READ), ("write", Rights::ALL)];
        let user = User::new(name, rights.iter().find(|it| it.0 == right).ok_or(wrong)?.1);
        if self.named(name).is_some_and(|earlier| *earlier != user) {
            return Err("an earlier line gives this user another right".into());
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
        let token = token.map(|token| Token::new(token).ok_or_else(unfit)).transpose()?;
        self.0.push(Credential(user, token));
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

impl PartialEq for Token {
    fn eq(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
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
        assert_eq!(users.holding(TOKEN).unwrap().0, User::new("bob", Rights::READ));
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
            ("ann write\nann read".to_owned(), "another right"),
            ("# nobody".to_owned(), "no user"),
        ] {
            let message = text.parse::<Users>().unwrap_err();
            assert!(message.contains(why) && !message.contains("0123"), "{message}");
        }
    }
}
