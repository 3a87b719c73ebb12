//! The URL of a collector.

use std::fmt;
use std::str::FromStr;

use ureq::http::Uri;

const PATH: &str = "/v1/traces";

/// Where spans are posted. It has no login and no query, so it can be logged.
#[derive(Clone, Debug)]
pub(crate) struct Endpoint(String);

impl Endpoint {
    pub(super) fn is_tls(&self) -> bool {
        self.0.starts_with("https:")
    }
}

impl FromStr for Endpoint {
    type Err = String;

    /// Takes a collector's base URL, as `OTEL_EXPORTER_OTLP_ENDPOINT` does, or that of its traces.
    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = || "expected http[s]://HOST[:PORT][/PATH], such as http://localhost:4318".to_owned();
        let uri: Uri = text.parse().map_err(|_| malformed())?;
        let (Some(scheme @ ("http" | "https")), Some(authority)) = (uri.scheme_str(), uri.authority()) else {
            return Err(malformed());
        };
        if authority.as_str().contains('@') || uri.query().is_some() {
            return Err("it takes no login and no query: put keys in OTEL_EXPORTER_OTLP_HEADERS".to_owned());
        }
        let has_bad_port =
            authority.as_str() != authority.host() && authority.port_u16().is_none_or(|port| port == 0);
        if authority.host().is_empty() || has_bad_port {
            return Err(malformed());
        }
        let base = uri.path().trim_end_matches('/').trim_end_matches(PATH);
        Ok(Self(format!("{scheme}://{authority}{base}{PATH}")))
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
