//! The families that have series for each entity.
//!
//! Entities with no series of their own are summed by kind, in the gauges only: a sum of counters would fall
//! whenever one of them left it. The node's own counters cover their traffic.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use amqp10_router::{Counts, EntityInfo, Timestamp};
use prometheus_client::encoding::EncodeGaugeValue;

use super::page::{Family, Page, Section};
use crate::admin::model::Kind;

type Reading = fn(&Figures) -> u64;
/// Values of a label, each with the count that it stands for.
type Breakdown = [(&'static str, fn(&Counts) -> u64)];

const STATES: &Breakdown = &[
    ("ready", Counts::ready),
    ("locked", |it| it.locked),
    ("scheduled", |it| it.delayed),
    ("deferred", |it| it.deferred),
];
pub(super) const EXITS: &Breakdown = &[
    ("dead_lettered", |it| it.dead_lettered),
    ("expired", |it| it.expired),
    ("dropped", |it| it.dropped),
    ("discarded", |it| it.discarded),
    ("purged", |it| it.purged),
    ("compacted", |it| it.compacted),
];

const ALL: &[Kind] = &[Kind::Queue, Kind::Topic, Kind::Stream, Kind::Subscription, Kind::Group];
const CONSUMED: &[Kind] = &[Kind::Queue, Kind::Subscription, Kind::Group];

/// Of one entity, or of several together.
#[derive(Debug, Default)]
pub(super) struct Figures {
    pub(super) counts: Counts,
    pub(super) dead_letters: u64,
    pub(super) consumers: u64,
    pub(super) lag: u64,
    /// How long the message at the front has waited.
    pub(super) wait: Duration,
    routed: u64,
    pub(super) unroutable: u64,
    duplicates: u64,
}

impl Figures {
    pub(super) fn of(entity: &EntityInfo, now: Timestamp) -> Self {
        Self {
            counts: entity.counts,
            dead_letters: entity.dead_letters,
            consumers: entity.consumers as u64,
            lag: entity.lag.unwrap_or(0),
            wait: entity.oldest.map_or(Duration::ZERO, |time| now.since(time)),
            routed: entity.routed,
            unroutable: entity.unroutable,
            duplicates: entity.duplicates,
        }
    }

    fn add_gauges(&mut self, other: &Self) {
        self.counts.messages += other.counts.messages;
        self.counts.locked += other.counts.locked;
        self.counts.delayed += other.counts.delayed;
        self.counts.deferred += other.counts.deferred;
        self.counts.bytes += other.counts.bytes;
        self.dead_letters += other.dead_letters;
        self.consumers += other.consumers;
        self.lag += other.lag;
        self.wait = self.wait.max(other.wait);
    }
}

#[derive(Debug)]
pub(super) struct Named {
    pub(super) host: Arc<str>,
    pub(super) kind: Kind,
    pub(super) name: Arc<str>,
    pub(super) figures: Figures,
}

/// The entities of one kind that have no series of their own.
#[derive(Debug, Default)]
struct Rest {
    temporary: u64,
    left_out: u64,
    figures: Figures,
}

/// Those that one login may see.
#[derive(Debug, Default)]
pub(super) struct Entities {
    named: Vec<Named>,
    /// By kind.
    rest: [Rest; ALL.len()],
}

/// Whose series a family has.
#[derive(Clone, Copy)]
enum Rows {
    Named(&'static [Kind]),
    WithSums(&'static [Kind]),
}

impl Entities {
    pub(super) fn add_temporary(&mut self, kind: Kind, figures: &Figures) {
        self.rest[kind as usize].temporary += 1;
        self.rest[kind as usize].figures.add_gauges(figures);
    }

    pub(super) fn leave_out(&mut self, kind: Kind, figures: &Figures) {
        self.rest[kind as usize].left_out += 1;
        self.rest[kind as usize].figures.add_gauges(figures);
    }

    /// In one order at every scrape, which spares Prometheus work and lets a person find a name.
    pub(super) fn with_named(self, mut named: Vec<Named>) -> Self {
        named.sort_unstable_by(|one, other| {
            (&one.host, &one.name, one.kind as usize).cmp(&(&other.host, &other.name, other.kind as usize))
        });
        Self { named, ..self }
    }

    fn fill<T: EncodeGaugeValue>(
        &self,
        family: &mut Family<'_>,
        rows: Rows,
        more: &[(&str, &str)],
        value: impl Fn(&Figures) -> T,
    ) -> fmt::Result {
        let (Rows::Named(kinds) | Rows::WithSums(kinds)) = rows;
        for Named { host, kind, name, figures } in self.named.iter().filter(|it| kinds.contains(&it.kind)) {
            let labels = [("vhost", &**host), ("kind", kind.as_str()), ("name", name)];
            family.series(&(labels, more), value(figures))?;
        }
        for kind in kinds.iter().filter(|_| matches!(rows, Rows::WithSums(_))) {
            let rest = &self.rest[*kind as usize];
            if rest.temporary + rest.left_out > 0 {
                family.series(&([("kind", kind.as_str())], more), value(&rest.figures))?;
            }
        }
        Ok(())
    }

    fn write_gauges(&self, page: &mut Page<'_>) -> fmt::Result {
        let mut family = page.gauge("amqp10_messages", "Messages in an entity, by state.")?;
        for (state, count) in STATES {
            self.fill(&mut family, Rows::WithSums(ALL), &[("state", state)], |it| count(&it.counts))?;
        }
        let gauges: [(_, _, _, Reading); _] = [
            ("amqp10_messages_bytes", "Size of those messages.", ALL, |it| it.counts.bytes),
            ("amqp10_dead_letters", "Messages in its dead-letter queue.", ALL, |it| it.dead_letters),
            ("amqp10_consumers", "Its consumers and browsers.", ALL, |it| it.consumers),
            ("amqp10_group_lag", "Messages that a group has yet to settle.", &[Kind::Group], |it| it.lag),
        ];
        for (name, help, kinds, value) in gauges {
            self.fill(&mut page.gauge(name, help)?, Rows::WithSums(kinds), &[], value)?;
        }
        let mut family = page.gauge(
            "amqp10_oldest_message_age_seconds",
            "How long its first ready or locked message has waited.",
        )?;
        self.fill(&mut family, Rows::WithSums(ALL), &[], |it| it.wait.as_secs_f64())
    }

    fn write_counters(&self, page: &mut Page<'_>) -> fmt::Result {
        let counters: [(_, _, _, Reading); _] = [
            ("amqp10_published_total", "Messages stored in an entity.", ALL, |it| it.counts.published),
            ("amqp10_consumed_total", "Messages accepted or forwarded.", ALL, |it| it.counts.consumed),
            ("amqp10_redelivered_total", "Repeated deliveries.", CONSUMED, |it| it.counts.redelivered),
            ("amqp10_duplicates_total", "Messages not stored, as their ids were seen.", ALL, |it| {
                it.duplicates
            }),
            ("amqp10_routed_total", "Messages that a topic had a queue for.", &[Kind::Topic], |it| it.routed),
            ("amqp10_unroutable_total", "Messages that it had none for.", &[Kind::Topic], |it| it.unroutable),
            (
                "amqp10_missed_total",
                "Messages removed before they were read.",
                &[Kind::Stream, Kind::Group],
                |it| it.counts.missed,
            ),
        ];
        for (name, help, kinds, value) in counters {
            self.fill(&mut page.counter(name, help)?, Rows::Named(kinds), &[], value)?;
        }
        let mut family = page.counter("amqp10_exits_total", "Messages that left unconsumed, by reason.")?;
        EXITS.iter().try_for_each(|(reason, count)| {
            self.fill(&mut family, Rows::Named(ALL), &[("reason", reason)], |it| count(&it.counts))
        })
    }

    fn write_census(&self, page: &mut Page<'_>) -> fmt::Result {
        let mut family = page.gauge("amqp10_entities", "Entities, by kind and lifetime.")?;
        for kind in ALL {
            let (rest, label) = (&self.rest[*kind as usize], ("kind", kind.as_str()));
            let named = self.named.iter().filter(|it| it.kind == *kind).count() as u64;
            family.series(&[label, ("lifetime", "durable")], named + rest.left_out)?;
            family.series(&[label, ("lifetime", "temporary")], rest.temporary)?;
        }
        page.gauge("amqp10_entities_left_out", "Durable entities beyond limits.metric_entities.")?
            .value(self.rest.iter().map(|rest| rest.left_out).sum::<u64>())
    }
}

impl Section for Entities {
    fn write(&self, page: &mut Page<'_>) -> fmt::Result {
        self.write_gauges(page)?;
        self.write_counters(page)?;
        self.write_census(page)
    }
}
