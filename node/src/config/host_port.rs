//! A place to listen, as a flag or a key gives it.

use std::fmt;
use std::net::SocketAddr;
use std::str::FromStr;

/// `HOST:PORT`, where the host is a name, an IPv4 address, or an IPv6 address in brackets.
#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) struct HostPort(String);

impl HostPort {
    /// An IPv6 address comes without its brackets.
    pub(crate) fn host(&self) -> &str {
        self.0.rsplit_once(':').map_or("", |(host, _)| host.trim_matches(['[', ']']))
    }
}

impl FromStr for HostPort {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let is_name = |host: &str| {
            !host.is_empty()
                && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
        };
        let fault = match text.rsplit_once(':') {
            _ if text.parse::<SocketAddr>().is_ok() => return Ok(Self(text.to_owned())),
            _ if text.contains("://") => "is a URL",
            None => "lacks a host or a port",
            Some((_, port)) if port.parse::<u16>().is_err() => "has no port from 0 to 65535",
            Some((host, _)) if !is_name(host) => "has no valid host",
            Some(_) => return Ok(Self(text.to_owned())),
        };
        Err(format!("{text:?} {fault}; expected HOST:PORT, such as 127.0.0.1:5672 or [::1]:5672"))
    }
}

impl fmt::Display for HostPort {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
