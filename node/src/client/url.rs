//! `amqp://user:password@host:port` or `amqps://…`, with every part but the host optional.

use std::fmt;
use std::str::FromStr;

use percent_encoding::percent_decode_str;

const DEFAULT_PORT: u16 = 5672;
const DEFAULT_TLS_PORT: u16 = 5671;

/// Where to dial, and as whom. It prints as `host:port`, never with the login.
#[derive(Clone, Eq, PartialEq)]
pub(crate) struct Url {
    pub(super) is_tls: bool,
    pub(super) host: String,
    pub(super) port: u16,
    /// The user and the password.
    pub(super) login: Option<(String, String)>,
}

/// It quotes nothing that could be part of a password.
#[derive(Debug, Eq, PartialEq, thiserror::Error)]
#[error("bad URL: {0}; expected amqp[s]://[USER[:PASSWORD]@]HOST[:PORT]")]
pub(crate) struct UrlError(&'static str);

impl Url {
    /// A password that the URL already has stays.
    pub(crate) fn provide_password(&mut self, password: String) -> Result<(), UrlError> {
        let (_, own) = self.login.as_mut().ok_or(UrlError("it names no user for AMQP10_PASSWORD"))?;
        if own.is_empty() {
            *own = password;
        }
        Ok(())
    }
}

impl FromStr for Url {
    type Err = UrlError;

    fn from_str(text: &str) -> Result<Self, UrlError> {
        let (is_tls, rest) = match text.split_once("://") {
            None => (false, text),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("amqp") => (false, rest),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("amqps") => (true, rest),
            Some(_) => return Err(UrlError("the scheme is neither amqp nor amqps")),
        };
        let (login, place) = match rest.rsplit_once('@') {
            Some((login, place)) => {
                let (user, password) = login.split_once(':').unwrap_or((login, ""));
                (Some((unescape(user)?, unescape(password)?)), place)
            }
            None => (None, rest),
        };
        let place = place.strip_suffix('/').unwrap_or(place);
        if place.contains(['/', '?', '#']) {
            return Err(UrlError("it takes no path or query"));
        }
        let (host, port) = match place.strip_prefix('[') {
            Some(bracketed) => bracketed.split_once(']').ok_or(UrlError("a [ is not closed"))?,
            None => place.split_at(place.find(':').unwrap_or(place.len())),
        };
        if host.is_empty() {
            return Err(UrlError("there is no host"));
        }
        let port = match port {
            "" if is_tls => DEFAULT_TLS_PORT,
            "" => DEFAULT_PORT,
            _ => port
                .strip_prefix(':')
                .and_then(|digits| digits.parse().ok())
                .filter(|&port| port != 0)
                .ok_or(UrlError("the port is not a number from 1 to 65535"))?,
        };
        Ok(Self { is_tls, host: host.to_owned(), port, login })
    }
}

impl fmt::Display for Url {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.contains(':') {
            write!(formatter, "[{}]:{}", self.host, self.port)
        } else {
            write!(formatter, "{}:{}", self.host, self.port)
        }
    }
}

fn unescape(text: &str) -> Result<String, UrlError> {
    // The decoder would pass a stray `%` through, and so hide a password that was never escaped.
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !text.split('%').skip(1).all(is_escape) {
        return Err(UrlError("a % in the login has to be written as %25"));
    }
    percent_decode_str(text).decode_utf8().map(Into::into).map_err(|_| UrlError("the login is not UTF-8"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_but_the_host_is_optional() {
        for (text, place, login) in [
            ("amqp://example", "example:5672", None),
            ("amqps://example", "example:5671", None),
            ("example:1", "example:1", None),
            ("AMQP://[::1]:5673/", "[::1]:5673", None),
            ("amqp://ann@example", "example:5672", Some(("ann", ""))),
            ("amqp://ann:p%40ss:/@word@example:2", "example:2", Some(("ann", "p@ss:/@word"))),
        ] {
            let url: Url = text.parse().unwrap();
            assert_eq!(url.to_string(), place);
            assert_eq!(url.login.as_ref().map(|(user, password)| (&**user, &**password)), login, "{text}");
        }
    }

    #[test]
    fn mistakes_are_named_without_quoting_the_password() {
        for (text, complaint) in [
            ("http://example", "scheme"),
            ("amqp://", "no host"),
            ("amqp://ann:secret", "port"),
            ("amqp://example:0", "port"),
            ("amqp://[::1", "not closed"),
            ("amqp://example/orders", "no path"),
            ("amqp://ann:secret%@example", "%25"),
        ] {
            let error = text.parse::<Url>().err().unwrap().to_string();
            assert!(error.contains(complaint) && !error.contains("secret"), "{text}: {error}");
        }
    }
}
