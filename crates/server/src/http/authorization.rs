//! Who a request is from.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rowhouse_service::{Caller, Denial, User};

use super::{Request, Response};

/// A token comes as a bearer's, or as the password that a browser asks for.
pub(crate) fn user(caller: &Caller, request: &Request) -> Result<User, Denial> {
    let Some(header) = request.header("authorization") else { return caller.user().cloned() };
    let (scheme, value) = header.split_once(' ').unwrap_or_default();
    if scheme.eq_ignore_ascii_case("basic") {
        let pair = BASE64_STANDARD.decode(value.trim()).unwrap_or_default();
        let pair = str::from_utf8(&pair).ok().and_then(|pair| pair.split_once(':'));
        let (name, token) = pair.unwrap_or_default();
        return caller.user_with(Some(name), token);
    }
    match scheme.eq_ignore_ascii_case("bearer") {
        true => caller.user_with(None, value.trim()),
        false => caller.user().cloned(),
    }
}

pub(crate) fn refusal(denial: &Denial) -> Response {
    tracing::warn!("denied: {denial}");
    match denial {
        Denial::Unencrypted => Response::text(400, format_args!("{denial}: use https://")),
        Denial::Unlisted(_) => Response::text(403, denial),
        Denial::Unnamed | Denial::WrongToken => Response::text(401, denial)
            .header("WWW-Authenticate", "Basic realm=\"Rowhouse\", charset=\"UTF-8\"")
            .header("WWW-Authenticate", "Bearer realm=\"Rowhouse\""),
    }
}
