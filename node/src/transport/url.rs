//! `amqp://user:password@host:port`, `amqps://…`, or `ws[s]://…/path`, with every part but the host optional.

use std::fmt;
use std::str::FromStr;

use amqp10_codec::Value;
use percent_encoding::percent_decode_str;

/// Where to dial, and as whom. It prints as `host:port`, never with the login.
#[derive(Clone, Eq, PartialEq)]
pub(crate) struct Url {
    pub(super) is_tls: bool,
    pub(super) host: String,
    pub(super) port: u16,
    /// The name that it goes by, where a redirect has given one beside `host`.
    name: Option<String>,
    pub(super) websocket_path: Option<String>,
    /// The user and the password.
    pub(super) login: Option<(String, String)>,
}

/// It quotes nothing that could be part of a password.
#[derive(Debug, Eq, PartialEq, thiserror::Error)]
#[error(
    "bad URL: {0}; expected amqp[s]://[USER[:PASSWORD]@]HOST[:PORT], or the same with ws[s]:// and a path"
)]
pub(crate) struct UrlError(&'static str);

impl Url {
    pub(crate) fn is_tls(&self) -> bool {
        self.is_tls
    }

    pub(crate) fn port(&self) -> u16 {
        self.port
    }

    /// For `open`, and for the certificate to match.
    pub(crate) fn hostname(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.host)
    }

    /// Adds the parts of a login that the config file gives beside the URL.
    pub(crate) fn provide_login(
        &mut self,
        user: Option<&str>,
        password: Option<&str>,
    ) -> Result<(), &'static str> {
        match (&mut self.login, user, password) {
            (Some(_), Some(_), _) => return Err("it has a user, and so does `user`"),
            (Some((_, own)), None, Some(_)) if !own.is_empty() => {
                return Err("it has a password, and so does `password`");
            }
            (Some((_, own)), None, Some(password)) => password.clone_into(own),
            (None, None, Some(_)) => return Err("`password` needs a user, here or in `user`"),
            (None, Some(user), password) => {
                self.login = Some((user.to_owned(), password.unwrap_or_default().to_owned()))
            }
            (_, None, None) => {}
        }
        Ok(())
    }

    /// The place that a redirect or a fail-over list names (§2.8.16). It keeps the login, and never gives up TLS.
    pub(crate) fn redirected<'a>(&self, field: impl Fn(&str) -> Option<&'a Value>) -> Option<Self> {
        let text = |key| field(key).and_then(Value::as_str).filter(|it| is_plain(it) && it.len() <= 255);
        let is_websocket =
            text("scheme").map_or(self.websocket_path.is_some(), |scheme| scheme.starts_with("ws"));
        let path = text("path")
            .filter(|path| path.starts_with('/'))
            .or(self.websocket_path.as_deref())
            .unwrap_or("/");
        Some(Self {
            is_tls: self.is_tls || matches!(text("scheme"), Some("amqps" | "wss")),
            host: text("network-host")?.to_owned(),
            port: field("port").map_or(Some(self.port), |port| port.as_u64()?.try_into().ok())?,
            name: text("hostname").filter(|name| Some(*name) != text("network-host")).map(str::to_owned),
            websocket_path: is_websocket.then(|| path.to_owned()),
            login: self.login.clone(),
        })
    }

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
        let (scheme, rest) = text.split_once("://").unwrap_or(("amqp", text));
        let (is_tls, is_websocket, usual_port) = match scheme.to_ascii_lowercase().as_str() {
            "amqp" => (false, false, 5672),
            "amqps" => (true, false, 5671),
            "ws" => (false, true, 80),
            "wss" => (true, true, 443),
            _ => return Err(UrlError("the scheme is none of amqp, amqps, ws and wss")),
        };
        let (login, place) = match rest.rsplit_once('@') {
            Some((login, place)) => {
                let (user, password) = login.split_once(':').unwrap_or((login, ""));
                (Some((unescape(user)?, unescape(password)?)), place)
            }
            None => (None, rest),
        };
        let (place, path) = place.split_at(place.find(['/', '?', '#']).unwrap_or(place.len()));
        let path = if path.is_empty() { "/" } else { path };
        if path != "/" && !(is_websocket && path.starts_with('/')) {
            return Err(UrlError("it takes no path or query"));
        } else if !is_plain(path) || !place.is_empty() && !is_plain(place) {
            return Err(UrlError("it has a space, or a character that is not ASCII"));
        }
        let (host, port) = match place.strip_prefix('[') {
            Some(bracketed) => bracketed.split_once(']').ok_or(UrlError("a [ is not closed"))?,
            None => place.split_at(place.find(':').unwrap_or(place.len())),
        };
        if host.is_empty() {
            return Err(UrlError("there is no host"));
        }
        let port = match port {
            "" => usual_port,
            _ => port
                .strip_prefix(':')
                .and_then(|digits| digits.parse().ok())
                .filter(|&port| port != 0)
                .ok_or(UrlError("the port is not a number from 1 to 65535"))?,
        };
        let websocket_path = is_websocket.then(|| path.to_owned());
        Ok(Self { is_tls, host: host.to_owned(), port, name: None, websocket_path, login })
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

/// Whether it can go into an HTTP request as it is.
fn is_plain(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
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
            ("wss://example/$servicebus/websocket", "example:443", None),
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
