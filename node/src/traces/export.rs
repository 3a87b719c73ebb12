//! OTLP over HTTP with protobuf. It runs on the span processor's own thread, and so may block.

use std::env;
use std::sync::Arc;
use std::time::Duration;

use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::{self as otlp, Protocol, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SpanData, SpanExporter};
use parking_lot::Mutex;
use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::{Endpoint, Ledger};

const MOST_RESPONSE_BYTES: u64 = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ExportError {
    #[error("the collector's URL is https, and this system has no trusted certificates: set SSL_CERT_FILE")]
    NoRoots,
    #[error("cannot export spans: {0}")]
    Build(#[from] otlp::ExporterBuildError),
}

/// The SDK's exporter, which encodes and retries, with the outcome of each batch entered in the ledger.
#[derive(Debug)]
pub(super) struct Exporter {
    otlp: otlp::SpanExporter,
    client: Client,
    ledger: Arc<Ledger>,
}

#[derive(Clone, Debug)]
struct Client {
    agent: Agent,
    /// Why the last request failed. The SDK says no more than "network error".
    failure: Arc<Mutex<Option<String>>>,
}

impl Exporter {
    pub(super) fn new(endpoint: &Endpoint, ledger: Arc<Ledger>) -> Result<Self, ExportError> {
        let timeout = timeout();
        // The headers may hold a key, so they go to the named host and to no other.
        let config = Agent::config_builder().proxy(None).max_redirects(0);
        let config = config.timeout_global(Some(timeout)).http_status_as_error(false);
        let config = if endpoint.is_tls() { config.tls_config(tls()?) } else { config };
        let client = Client { agent: config.build().new_agent(), failure: Arc::default() };
        let otlp = otlp::SpanExporter::builder()
            .with_http()
            .with_http_client(client.clone())
            .with_protocol(Protocol::HttpBinary)
            .with_endpoint(endpoint.to_string())
            .with_timeout(timeout)
            .build()?;
        Ok(Self { otlp, client, ledger })
    }
}

impl SpanExporter for Exporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let count = batch.len();
        let result = self.otlp.export(batch).await;
        self.ledger.give_back(count);
        let failure = self.client.failure.lock().take();
        if let Err(error) = &result {
            let cause = failure.unwrap_or_else(|| error.to_string());
            self.ledger.unsent.add(count, format_args!("the collector did not take them: {cause}"));
        }
        result
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.otlp.set_resource(resource);
    }
}

#[async_trait::async_trait]
impl HttpClient for Client {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let response = self.post(request);
        *self.failure.lock() = match &response {
            Ok(response) if response.status().is_success() => None,
            Ok(response) => Some(format!("it answered {}", response.status())),
            Err(error) => Some(error.to_string()),
        };
        Ok(response?)
    }
}

impl Client {
    fn post(&self, request: Request<Bytes>) -> Result<Response<Bytes>, ureq::Error> {
        let (head, body) = request.into_parts();
        let (head, mut body) = self.agent.run(Request::from_parts(head, &body[..]))?.into_parts();
        // The status decides. Reading the rest lets the connection be used again.
        let body = body.with_config().limit(MOST_RESPONSE_BYTES).read_to_vec().unwrap_or_default();
        Ok(Response::from_parts(head, body.into()))
    }
}

/// The SDK applies its timeout only to the HTTP clients that it makes itself.
fn timeout() -> Duration {
    [otlp::OTEL_EXPORTER_OTLP_TRACES_TIMEOUT, otlp::OTEL_EXPORTER_OTLP_TIMEOUT]
        .into_iter()
        .find_map(|name| env::var(name).ok()?.parse::<u32>().ok().filter(|millis| *millis > 0))
        .map_or(otlp::OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT, |millis| Duration::from_millis(millis.into()))
}

fn tls() -> Result<TlsConfig, ExportError> {
    let roots = rustls_native_certs::load_native_certs().certs;
    if roots.is_empty() {
        return Err(ExportError::NoRoots);
    }
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, which is all that rustls objects to"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    Ok(TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider)
        .root_certs(RootCerts::from(roots.iter().map(|root| Certificate::from_der(root).to_owned())))
        .build())
}
