//! Keeps web pages from using a visitor's browser to reach the server.

use std::net::{Ipv4Addr, Ipv6Addr};

use super::{Request, Response};

/// Refuses a request that another site's page made, and one sent to a name that is not the
/// server's, as after DNS rebinding. Addresses and `localhost` cannot be rebound, and always pass.
#[derive(Clone, Debug, Default)]
pub(crate) struct OriginCheck {
    names: Vec<String>,
}

impl OriginCheck {
    /// For a server that also goes by these host names.
    pub(crate) fn new(names: impl IntoIterator<Item = String>) -> Self {
        Self { names: names.into_iter().collect() }
    }

    pub(crate) fn refusal(&self, request: &Request) -> Option<Response> {
        let why = self.check(request).err()?;
        tracing::warn!("denied: {why}");
        Some(Response::text(403, why))
    }

    fn check(&self, request: &Request) -> Result<(), String> {
        let host = request.host();
        if let Some(host) = host.filter(|host| !self.is_own(host)) {
            return Err(format!(
                "this server does not go by the name {host:?}: call it by its address, or start it \
                 with --allow-host NAME"
            ));
        }
        let foreign_origin = request.header("origin").is_some_and(|origin| {
            let site = origin.split_once("://").map(|(_, site)| site);
            !site.zip(host).is_some_and(|(site, host)| site.eq_ignore_ascii_case(host))
        });
        // The page that holds a link cannot read what the link opens.
        let follows_link =
            request.method() == "GET" && request.header("sec-fetch-dest") == Some("document");
        let foreign_site =
            matches!(request.header("sec-fetch-site"), Some("cross-site" | "same-site"));
        if foreign_origin || (foreign_site && !follows_link) {
            return Err("a page of another site may not call this server".to_owned());
        }
        Ok(())
    }

    fn is_own(&self, host: &str) -> bool {
        let name = match host.rsplit_once(':') {
            Some((name, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => name,
            _ => host,
        };
        let bracketed = name.strip_prefix('[').and_then(|name| name.strip_suffix(']'));
        name.parse::<Ipv4Addr>().is_ok()
            || bracketed.is_some_and(|address| address.parse::<Ipv6Addr>().is_ok())
            || name.eq_ignore_ascii_case("localhost")
            || self.names.iter().any(|own| own.eq_ignore_ascii_case(name))
    }
}
