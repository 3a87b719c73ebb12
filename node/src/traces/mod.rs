//! OpenTelemetry spans for the messages that carry a sampled trace context.
//!
//! No message is changed and no body is read. A connection only hands ended spans to a queue, which a
//! thread of its own exports.
//!
//! Invariant: a span takes a place in the [`Ledger`] before it begins, so the queue always has room for it.

mod context;
mod endpoint;
mod export;
mod ledger;
mod outcome;
mod span;
mod spans;

use std::env;
use std::sync::Arc;
use std::time::Duration;

use opentelemetry::trace::TracerProvider;
use opentelemetry::{InstrumentationScope, Key, KeyValue};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{BatchConfigBuilder, BatchSpanProcessor, SdkTracer, SdkTracerProvider};

pub(crate) use self::endpoint::Endpoint;
pub(crate) use self::export::ExportError;
use self::export::Exporter;
use self::ledger::Ledger;
pub(crate) use self::outcome::Outcome;
pub(crate) use self::spans::Spans;

const NAME: &str = "amqp10";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A span takes about 2 KiB, so spans keep to about an eighth of `memory_limit`.
const MEMORY_PER_SPAN: usize = 16 << 10;
const MOST_SPANS: usize = 65_536;

/// How long a stop waits for the collector to take the last spans.
const LAST_EXPORT: Duration = Duration::from_secs(2);

/// One node's source of spans, and their way to the collector.
pub(crate) struct Traces {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
    ledger: Arc<Ledger>,
}

impl Traces {
    /// The SDK takes the sampler, the headers and the export's timing from `OTEL_*` variables.
    pub(crate) fn start(endpoint: &Endpoint, memory_limit: usize) -> Result<Self, ExportError> {
        let ledger = Arc::new(Ledger::new((memory_limit / MEMORY_PER_SPAN).min(MOST_SPANS)));
        let processor = BatchSpanProcessor::builder(Exporter::new(endpoint, Arc::clone(&ledger))?)
            .with_batch_config(BatchConfigBuilder::default().with_max_queue_size(ledger.places()).build())
            .build();
        let provider =
            SdkTracerProvider::builder().with_span_processor(processor).with_resource(resource()).build();
        let tracer =
            provider.tracer_with_scope(InstrumentationScope::builder(NAME).with_version(VERSION).build());
        tracing::info!("exporting spans to {endpoint}");
        Ok(Self { provider, tracer, ledger })
    }

    /// Exports the spans that have ended. It blocks, for [`LAST_EXPORT`] at most.
    pub(crate) fn stop(&self) {
        // The ledger knows of any failure.
        let _ = self.provider.shutdown_with_timeout(LAST_EXPORT);
        self.ledger.close();
    }
}

/// What `OTEL_SERVICE_NAME` and `OTEL_RESOURCE_ATTRIBUTES` say, or else the product's name and version.
fn resource() -> Resource {
    let detected = Resource::builder().build();
    let given = |key| detected.get(&Key::from_static_str(key)).map(|value| value.to_string());
    let name = env::var("OTEL_SERVICE_NAME").ok().filter(|name| !name.is_empty());
    let name = name.or_else(|| given("service.name").filter(|name| !name.starts_with("unknown_service")));
    let version = given("service.version").unwrap_or_else(|| VERSION.to_owned());
    Resource::builder()
        .with_service_name(name.unwrap_or_else(|| NAME.to_owned()))
        .with_attribute(KeyValue::new("service.version", version))
        .build()
}
