//! Families of series, in Prometheus's classic text format: the one that every version and every agent reads.

use std::fmt::{self, Debug};

use amqp10_router::Histogram;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{
    DescriptorEncoder, EncodeGaugeValue, EncodeLabelSet, MetricEncoder, NoLabelSet, text,
};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

pub(super) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Figures that have been read, and know their families.
pub(super) trait Section: Debug + Send + Sync {
    fn write(&self, page: &mut Page<'_>) -> fmt::Result;
}

pub(super) struct Page<'a>(DescriptorEncoder<'a>);

pub(super) struct Family<'a>(MetricEncoder<'a>);

impl Page<'_> {
    pub(super) fn gauge<'a>(&'a mut self, name: &'a str, help: &str) -> Result<Family<'a>, fmt::Error> {
        self.0.encode_descriptor(name, help, None, MetricType::Gauge).map(Family)
    }

    /// Its name ends in `_total`.
    pub(super) fn counter<'a>(&'a mut self, name: &'a str, help: &str) -> Result<Family<'a>, fmt::Error> {
        self.0.encode_descriptor(name, help, None, MetricType::Counter).map(Family)
    }

    /// `per_unit` of the histogram's own units make one of the family's.
    pub(super) fn histogram(
        &mut self,
        name: &str,
        help: &str,
        histogram: &Histogram,
        per_unit: f64,
    ) -> fmt::Result {
        let bounded = histogram.buckets.iter().map(|(bound, count)| (*bound as f64 / per_unit, *count));
        let buckets: Vec<_> = bounded.chain([(f64::INFINITY, histogram.beyond)]).collect();
        let (sum, count) = (histogram.sum as f64 / per_unit, buckets.iter().map(|(_, count)| count).sum());
        let mut family = self.0.encode_descriptor(name, help, None, MetricType::Histogram)?;
        family.encode_histogram::<NoLabelSet>(sum, count, &buckets, None)
    }
}

impl Family<'_> {
    /// The encoder escapes the labels' values.
    pub(super) fn series(
        &mut self,
        labels: &impl EncodeLabelSet,
        value: impl EncodeGaugeValue,
    ) -> fmt::Result {
        self.0.encode_family(labels)?.encode_gauge(&value)
    }

    /// The only series of a family that has no labels.
    pub(super) fn value(mut self, value: impl EncodeGaugeValue) -> fmt::Result {
        // For a counter too: `encode_counter` would add a second `_total`, as only OpenMetrics wants.
        self.0.encode_gauge(&value)
    }
}

#[derive(Debug)]
struct Sections(Vec<Box<dyn Section>>);

impl Collector for Sections {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let mut page = Page(encoder);
        self.0.iter().try_for_each(|section| section.write(&mut page))
    }
}

pub(super) fn render(sections: Vec<Box<dyn Section>>) -> Result<String, fmt::Error> {
    let (mut registry, mut text) = (Registry::default(), String::new());
    registry.register_collector(Box::new(Sections(sections)));
    text::encode_registry(&mut text, &registry).map(|()| text)
}
