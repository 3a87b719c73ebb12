//! The router's and the connections' own words, as the API gives them.

use amqp10_router::{EntityInfo, EntityKind, Lifetime, Timestamp};
use chrono::{DateTime, SecondsFormat};

use super::model::{Depth, Entity, Kind, Totals};
use crate::config::settings;
use crate::dialect::rabbitmq::ExchangeType;

pub(super) fn time(time: Timestamp) -> String {
    // The last moment of the year 9999: RFC 3339 has no later one.
    let millis = time.to_amqp().min(253_402_300_799_999);
    DateTime::from_timestamp_millis(millis).unwrap_or_default().to_rfc3339_opts(SecondsFormat::Millis, true)
}

pub(super) fn seconds_since(time: Timestamp) -> f64 {
    Timestamp::now().since(time).as_millis() as f64 / 1000.0
}

impl From<EntityKind> for Kind {
    fn from(kind: EntityKind) -> Self {
        match kind {
            EntityKind::Queue => Self::Queue,
            EntityKind::Stream => Self::Stream,
            EntityKind::Topic => Self::Topic,
        }
    }
}

pub(in crate::admin) fn kind_of(entity: &EntityInfo) -> Kind {
    match (entity.kind, &entity.parent) {
        (Some(kind), _) => kind.into(),
        (None, Some((EntityKind::Stream, _))) => Kind::Group,
        (None, _) => Kind::Subscription,
    }
}

impl Depth {
    pub(super) fn add(&mut self, entity: &EntityInfo) {
        let counts = &entity.counts;
        self.messages += counts.messages;
        self.ready += counts.ready();
        self.locked += counts.locked;
        self.scheduled += counts.delayed;
        self.deferred += counts.deferred;
        self.bytes += counts.bytes;
        self.dead += entity.dead_letters;
    }
}

impl Totals {
    pub(super) fn add(&mut self, entity: &EntityInfo) {
        let counts = &entity.counts;
        self.published += counts.published;
        self.consumed += counts.consumed;
        self.dead_lettered += counts.dead_lettered;
        self.expired += counts.expired;
        self.dropped += counts.dropped;
        self.discarded += counts.discarded;
        self.purged += counts.purged;
        self.compacted += counts.compacted;
        self.redelivered += counts.redelivered;
        self.routed += entity.routed;
        self.unroutable += entity.unroutable;
        self.duplicates += entity.duplicates;
    }
}

impl From<EntityInfo> for Entity {
    fn from(entity: EntityInfo) -> Self {
        let (kind, mut depth, mut totals) = (kind_of(&entity), Depth::default(), Totals::default());
        depth.add(&entity);
        totals.add(&entity);
        let mut settings = settings::describe(entity.kind, &entity.settings);
        match kind {
            Kind::Topic => {
                drop(settings.insert("routing".into(), ExchangeType::of(&entity.settings).name().into()))
            }
            Kind::Group => settings.retain(|key, _| GROUP_SETTINGS.contains(&key.as_str())),
            Kind::Queue | Kind::Stream | Kind::Subscription => {}
        }
        Self {
            kind,
            name: entity.path.to_string(),
            parent: entity.parent.map(|(_, name)| name.to_string()),
            durable: entity.lifetime == Lifetime::Durable,
            settings,
            depth,
            totals,
            consumers: entity.consumers as u64,
            children: entity.subscriptions as u64,
            oldest_seconds: entity.oldest.map(seconds_since),
            lag: entity.lag,
            first_offset: entity.offsets.as_ref().map(|offsets| offsets.start),
            next_offset: entity.offsets.map(|offsets| offsets.end),
            created_at: time(entity.created),
        }
    }
}

/// What a group takes from its stream.
const GROUP_SETTINGS: [&str; 5] =
    ["max_deliveries", "retry_delay", "lock_timeout", "dead_letter", "forward_dead_letters_to"];
