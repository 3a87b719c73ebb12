//! A blocking client of the HTTP API, and the flags that say which node to ask, and as whom.

mod failure;
mod url;

use std::error::Error;
use std::fmt::{Display, Write as _};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::http::{HeaderValue, Method, Request, Response, header};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body};

pub(super) use self::failure::Failure;
use self::url::Url;
use super::remote::{PASSWORD_VARIABLE, secret};
use crate::admin::model::Page;

const TOKEN_VARIABLE: &str = "AMQP10_TOKEN";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Of silence. The node answers a purge or a redrive within 30 seconds.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(120);

/// Of one answer in JSON. A download has no bound.
const MOST_ANSWER_BYTES: u64 = 1 << 30;

/// The most that the API puts on a page.
const MOST_PAGE_ITEMS: u64 = 1000;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'~');

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Node")]
pub(super) struct Args {
    /// The node's HTTP port, as `http[s]://[USER[:PASSWORD]@]HOST[:PORT]`. A password that is left out
    /// is taken from AMQP10_PASSWORD. With no user, AMQP10_TOKEN may hold a JWT or a SAS token
    #[arg(long, global = true, env = "AMQP10_API", hide_env_values = true, value_name = "URL")]
    #[arg(default_value = "http://127.0.0.1:15672")]
    api: String,
    /// The PEM certificates to trust for an https URL, in place of the system's
    #[arg(long, global = true, env = "AMQP10_CA", value_name = "FILE")]
    ca: Option<PathBuf>,
    /// The virtual host [default: /, or else the first that the user may use]
    #[arg(long, global = true, env = "AMQP10_VHOST", value_name = "NAME")]
    vhost: Option<String>,
}

impl Args {
    pub(super) fn client(&self) -> Result<Client, Box<dyn Error>> {
        let url: Url = self.api.parse()?;
        let authorization = url.authorization(secret(PASSWORD_VARIABLE)?, secret(TOKEN_VARIABLE)?)?;
        let mut config = Agent::config_builder()
            .http_status_as_error(false)
            // A redirect would turn a purge into a GET, or repeat it somewhere else.
            .max_redirects(0)
            .user_agent(concat!("amqp10/", env!("CARGO_PKG_VERSION")))
            .timeout_resolve(Some(CONNECT_TIMEOUT))
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_write(Some(ANSWER_TIMEOUT));
        if url.is_loopback {
            config = config.proxy(None);
        }
        // AMQP10_CA may be meant for an amqps URL, so it is no mistake beside an http one.
        let roots = if url.is_tls { roots(self.ca.as_deref())? } else { Vec::new() };
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, which is all that rustls objects to"
        )]
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .root_certs(RootCerts::Specific(Arc::new(roots)));
        let agent = config.tls_config(tls.build()).build().new_agent();
        Ok(Client { agent, url, authorization, vhost: self.vhost.clone() })
    }
}

fn roots(ca: Option<&Path>) -> Result<Vec<Certificate<'static>>, String> {
    let found = match ca {
        None => Some(rustls_native_certs::load_native_certs().certs)
            .filter(|found| !found.is_empty())
            .ok_or("this system has no trusted certificates: name a file of them with --ca")?,
        Some(path) => {
            let fault =
                |cause: &dyn Display| format!("cannot take certificates from {}: {cause}", path.display());
            let certificates = CertificateDer::pem_file_iter(path).map_err(|cause| fault(&cause))?;
            // The parser's complaints quote the file, which may hold a key.
            let found = certificates.collect::<Result<Vec<_>, _>>().ok().filter(|found| !found.is_empty());
            found.ok_or_else(|| fault(&"it holds none in PEM form"))?
        }
    };
    Ok(found.iter().map(|der| Certificate::from_der(der).to_owned()).collect())
}

/// A path under `/api/v1`, with its query. A `&str` is taken as it is; what is added to it is escaped.
#[derive(Clone)]
pub(super) struct Route {
    path: String,
    query: String,
}

impl From<&str> for Route {
    fn from(path: &str) -> Self {
        Self { path: path.trim_start_matches('/').to_owned(), query: String::new() }
    }
}

impl Route {
    pub(super) fn join(mut self, segment: impl Display) -> Self {
        write!(self.path, "/{}", utf8_percent_encode(&segment.to_string(), RESERVED)).ok();
        self
    }

    pub(super) fn with(mut self, name: &str, value: impl Display) -> Self {
        let mark = if self.query.is_empty() { '?' } else { '&' };
        write!(self.query, "{mark}{name}={}", utf8_percent_encode(&value.to_string(), RESERVED)).ok();
        self
    }

    pub(super) fn with_some(self, name: &str, value: Option<impl Display>) -> Self {
        value.into_iter().fold(self, |route, value| route.with(name, value))
    }
}

/// An answer with no content is read as `null`, so ask for `()`.
pub(super) struct Client {
    agent: Agent,
    url: Url,
    authorization: Option<HeaderValue>,
    vhost: Option<String>,
}

impl Client {
    pub(super) fn get<T: DeserializeOwned>(&self, route: impl Into<Route>) -> Result<T, Failure> {
        self.exchange(Method::GET, route.into(), None::<&()>)
    }

    pub(super) fn delete<T: DeserializeOwned>(&self, route: impl Into<Route>) -> Result<T, Failure> {
        self.exchange(Method::DELETE, route.into(), None::<&()>)
    }

    pub(super) fn put<T: DeserializeOwned>(
        &self,
        route: impl Into<Route>,
        body: &impl Serialize,
    ) -> Result<T, Failure> {
        self.exchange(Method::PUT, route.into(), Some(body))
    }

    pub(super) fn post<T: DeserializeOwned>(
        &self,
        route: impl Into<Route>,
        body: &impl Serialize,
    ) -> Result<T, Failure> {
        self.exchange(Method::POST, route.into(), Some(body))
    }

    pub(super) fn patch<T: DeserializeOwned>(
        &self,
        route: impl Into<Route>,
        body: &impl Serialize,
    ) -> Result<T, Failure> {
        self.exchange(Method::PATCH, route.into(), Some(body))
    }

    /// The items of a list, page by page, up to `limit` in all. A failure is the last page.
    pub(super) fn pages<T: DeserializeOwned>(
        &self,
        route: impl Into<Route>,
        limit: Option<u64>,
    ) -> impl Iterator<Item = Result<Vec<T>, Failure>> {
        let (route, mut left) = (route.into(), limit.unwrap_or(u64::MAX));
        let mut upcoming = Some(route.clone());
        std::iter::from_fn(move || {
            let asked = upcoming.take().filter(|_| left > 0)?;
            Some(self.get(asked.with("limit", left.min(MOST_PAGE_ITEMS))).map(|Page { items, next }| {
                left = left.saturating_sub(items.len() as u64);
                upcoming = next.map(|next| route.clone().with("after", next));
                items
            }))
        })
    }

    /// An answer of any size and duration, with its length if the node tells it. If the node breaks it
    /// off, a read fails.
    pub(super) fn download(
        &self,
        route: impl Into<Route>,
    ) -> Result<(impl Read + 'static, Option<u64>), Failure> {
        let body = self.send(Method::GET, route.into(), None, None)?.into_body();
        let length = body.content_length();
        Ok((body.into_reader(), length))
    }

    fn exchange<T: DeserializeOwned>(
        &self,
        method: Method,
        route: Route,
        body: Option<&impl Serialize>,
    ) -> Result<T, Failure> {
        let body = body.map(serde_json::to_vec).transpose().map_err(Failure::Request)?;
        let answer = self.send(method, route, body, Some(ANSWER_TIMEOUT))?.into_body();
        let bytes = answer.into_with_config().limit(MOST_ANSWER_BYTES).read_to_vec();
        let bytes = bytes.map_err(|cause| Failure::of_transport(&self.url, cause))?;
        serde_json::from_slice(if bytes.is_empty() { b"null" } else { &bytes })
            .map_err(|cause| Failure::foreign(&self.url, cause))
    }

    fn send(
        &self,
        method: Method,
        route: Route,
        body: Option<Vec<u8>>,
        patience: Option<Duration>,
    ) -> Result<Response<Body>, Failure> {
        let Route { path, query } = route.with_some("vhost", self.vhost.as_ref());
        let mut request = Request::builder().method(method).uri(format!("{}/api/v1/{path}{query}", self.url));
        if let Some(authorization) = &self.authorization {
            request = request.header(header::AUTHORIZATION, authorization);
        }
        let response = match body {
            Some(body) => {
                self.run(request.header(header::CONTENT_TYPE, "application/json").body(body), patience)
            }
            None => self.run(request.body(()), patience),
        };
        match response.map_err(|cause| Failure::of_transport(&self.url, cause))? {
            response if response.status().is_success() => Ok(response),
            response => Err(Failure::of_response(&self.url, response, self.authorization.is_some())),
        }
    }

    fn run(
        &self,
        request: ureq::http::Result<Request<impl ureq::AsSendBody>>,
        patience: Option<Duration>,
    ) -> Result<Response<Body>, ureq::Error> {
        self.agent.run(self.agent.configure_request(request?).timeout_per_read(patience).build())
    }
}
