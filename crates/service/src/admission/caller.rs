//! From what a client has shown to who it is.

use std::cell::{RefCell, RefMut};
use std::fmt;
use std::sync::Arc;

use parking_lot::RwLock;
use rowhouse_model::Rights;

use crate::{Credential, MemoryBudget, Permit, Session, User, Users};

/// Whom a server lets in.
#[derive(Clone, Debug)]
pub enum Policy {
    /// Anyone, with no TLS.
    Open,
    /// Anyone who speaks TLS.
    Encrypted,
    /// Anyone with a trusted certificate.
    Certified,
    /// These, by a trusted certificate in their name or by their token. The list can be replaced.
    Listed(Arc<RwLock<Users>>),
}

/// Why a client is not let in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Denial {
    /// It does not speak TLS.
    Unencrypted,
    /// It has shown nothing.
    Unnamed,
    /// Its token is nobody's, or not that of the name with it.
    WrongToken,
    /// Its certificate is trusted, but for a name that is not listed.
    Unlisted(String),
}

/// The client at the other end of one connection.
pub struct Caller {
    session: Arc<Session>,
    policy: Policy,
    by_handshake: Result<User, Denial>,
    permit: RefCell<Permit>,
}

impl Caller {
    /// `certified` is the name in a certificate that the handshake has found good.
    pub fn new(
        session: Arc<Session>,
        policy: Policy,
        is_encrypted: bool,
        certified: Option<String>,
    ) -> Self {
        let by_handshake = match (&policy, certified) {
            (Policy::Open, _) => Ok(User::default()),
            _ if !is_encrypted => Err(Denial::Unencrypted),
            (Policy::Encrypted, _) => Ok(User::default()),
            (_, None) => Err(Denial::Unnamed),
            (Policy::Certified, Some(name)) => Ok(User::new(&name, Rights::ALL)),
            (Policy::Listed(users), Some(name)) => {
                users.read().named(&name).cloned().ok_or(Denial::Unlisted(name))
            }
        };
        by_handshake.iter().for_each(|user| session.note(&Credential::certificate(user.clone())));
        Self { permit: Permit::new(session.clone()).into(), session, policy, by_handshake }
    }

    /// One of whom nothing is asked, with a budget of its own.
    pub fn trusted() -> Self {
        Self::new(
            Session::new(MemoryBudget::new(1 << 30).into(), false).into(),
            Policy::Open,
            false,
            None,
        )
    }

    /// That of the call in progress, in a protocol that has one at a time.
    pub fn permit(&self) -> RefMut<'_, Permit> {
        self.permit.borrow_mut()
    }

    /// Its connection.
    pub fn session(&self) -> &Arc<Session> {
        &self.session
    }

    /// Whether its connection has TLS.
    pub fn is_encrypted(&self) -> bool {
        !matches!(self.policy, Policy::Open) && self.by_handshake != Err(Denial::Unencrypted)
    }

    /// Who it is by its certificate.
    pub fn user(&self) -> Result<&User, Denial> {
        self.by_handshake.as_ref().map_err(Denial::clone)
    }

    /// Who it is by a token, which overrules a certificate on a server that has any tokens.
    pub fn user_with(&self, name: Option<&str>, token: &str) -> Result<User, Denial> {
        let Some(users) = self.users_with_tokens() else { return self.user().cloned() };
        let line = users.holding(token).filter(|it| name.is_none_or(|name| name == it.0.name()));
        line.map(|line| self.admit(line)).ok_or(Denial::WrongToken)
    }

    /// Whether it could show who it is by a token.
    pub fn may_have_token(&self) -> bool {
        self.users_with_tokens().is_some()
    }

    fn users_with_tokens(&self) -> Option<parking_lot::RwLockReadGuard<'_, Users>> {
        let Policy::Listed(users) = &self.policy else { return None };
        Some(users.read()).filter(|users| self.is_encrypted() && users.have_tokens())
    }

    fn admit(&self, credential: &Credential) -> User {
        self.session.note(credential);
        credential.0.clone()
    }

    /// Who it is by a proof that it knows a token of the user `name`. `check` is given each such token,
    /// and says what it makes of the right one.
    pub fn user_by_proof<T>(
        &self,
        name: &str,
        check: impl Fn(&[u8]) -> Option<T>,
    ) -> Result<(User, T), Denial> {
        let users = self.users_with_tokens().ok_or(Denial::WrongToken)?;
        let (line, proof) = users.proven(name, check).ok_or(Denial::WrongToken)?;
        Ok((self.admit(line), proof))
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unencrypted => f.write_str("this port takes only TLS"),
            Self::Unnamed => f.write_str(
                "authentication is needed: show a client certificate with one common name, or \
                 over HTTP a token as `Authorization: Bearer TOKEN`",
            ),
            Self::WrongToken => f.write_str("the token is wrong"),
            Self::Unlisted(name) => {
                write!(f, "the certificate is for {name:?}, who is not among the server's users")
            }
        }
    }
}

impl std::error::Error for Denial {}

impl From<Denial> for std::io::Error {
    fn from(denial: Denial) -> Self {
        Self::new(std::io::ErrorKind::PermissionDenied, denial)
    }
}
