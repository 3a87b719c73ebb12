//! `http[s]://[USER[:PASSWORD]@]HOST[:PORT][/PREFIX]`, where a prefix is that of a reverse proxy.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use ureq::http::HeaderValue;
use ureq::http::uri::Authority;

/// Where the API is, and who asks. It prints without the login.
pub(super) struct Url {
    pub(super) is_tls: bool,
    pub(super) is_loopback: bool,
    pub(super) host: String,
    pub(super) port: u16,
    authority: Authority,
    prefix: String,
    /// The user and the password.
    login: Option<(String, String)>,
}

/// It quotes nothing that could be part of a password.
#[derive(Debug, thiserror::Error)]
#[error("bad --api: {0}; expected http[s]://[USER[:PASSWORD]@]HOST[:PORT]")]
pub(super) struct UrlError(&'static str);

impl Url {
    /// What the URL says comes before what the variables do.
    pub(super) fn authorization(
        &self,
        password: Option<String>,
        token: Option<String>,
    ) -> Result<Option<HeaderValue>, &'static str> {
        let text = match (&self.login, token) {
            (Some((user, own)), _) => {
                let password = password.as_ref().filter(|_| own.is_empty()).unwrap_or(own);
                format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
            }
            (None, Some(token)) => format!("Bearer {}", token.trim()),
            (None, None) => return Ok(None),
        };
        let mut header = HeaderValue::try_from(text).map_err(|_| "AMQP10_TOKEN holds a control character")?;
        header.set_sensitive(true);
        Ok(Some(header))
    }
}

impl FromStr for Url {
    type Err = UrlError;

    fn from_str(text: &str) -> Result<Self, UrlError> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
        let is_tls = match scheme.to_ascii_lowercase().as_str() {
            "http" => false,
            "https" => true,
            "amqp" | "amqps" => {
                return Err(UrlError("it names an AMQP port, and the API has a port of its own"));
            }
            _ => return Err(UrlError("the scheme is neither http nor https")),
        };
        let (login, place) = match rest.rsplit_once('@') {
            Some((login, place)) => {
                let (user, password) = login.split_once(':').unwrap_or((login, ""));
                (Some((unescape(user)?, unescape(password)?)), place)
            }
            None => (None, rest),
        };
        if place.contains(['?', '#']) {
            return Err(UrlError("it takes no query"));
        }
        let (authority, prefix) = place.split_at(place.find('/').unwrap_or(place.len()));
        let authority = authority.parse().ok().filter(|it: &Authority| !it.host().is_empty());
        let authority = authority.ok_or(UrlError("there is no valid host"))?;
        let port = match authority.port_u16() {
            None if authority.as_str() == authority.host() => {
                if is_tls {
                    443
                } else {
                    80
                }
            }
            None | Some(0) => return Err(UrlError("the port is not a number from 1 to 65535")),
            Some(port) => port,
        };
        let host = authority.host().trim_matches(['[', ']']).to_ascii_lowercase();
        let is_loopback = match host.parse::<IpAddr>() {
            Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
            Err(_) => host == "localhost" || host.ends_with(".localhost"),
        };
        let prefix = prefix.trim_end_matches('/').trim_end_matches("/api/v1").to_owned();
        Ok(Self { is_tls, is_loopback, host, port, authority, prefix, login })
    }
}

impl fmt::Display for Url {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{}://{}{}",
            if self.is_tls { "https" } else { "http" },
            self.authority,
            self.prefix
        )
    }
}

fn unescape(text: &str) -> Result<String, UrlError> {
    percent_decode_str(text).decode_utf8().map(Into::into).map_err(|_| UrlError("the login is not UTF-8"))
}
