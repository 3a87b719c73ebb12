//! Declaring entities, and attaching to them.

use std::sync::Arc;
use std::task::Waker;

use amqp10_router::{
    Address, Attachment, Claim, Destination, EntityKind, Filter, Lifetime, Locking, QueueSettings, Reading,
    Refusal, Rule, Sender, Sharing,
};

use super::{Rig, Signal, TOPIC, Taker};

/// A link that consumes nothing.
pub(crate) struct Link {
    attachment: Attachment,
    signal: Arc<Signal>,
}

impl Link {
    pub(crate) fn name(&self) -> &str {
        self.destination().name()
    }

    pub(crate) fn was_woken(&self) -> bool {
        self.signal.has_fired()
    }

    pub(super) fn destination(&self) -> &Destination {
        self.attachment.destination()
    }
}

/// What a subscriber asks for. The default is a subscription of its own, to everything.
#[derive(Clone, Copy, Default)]
pub(crate) struct Terms<'a> {
    pub(crate) name: Option<&'a str>,
    pub(crate) is_durable: bool,
    pub(crate) is_shared: bool,
    pub(crate) selector: &'a str,
    pub(crate) not_from_connection: Option<u64>,
}

impl<'a> Terms<'a> {
    pub(crate) fn durable(name: &'a str) -> Self {
        Self { name: Some(name), is_durable: true, ..Self::default() }
    }
}

/// An empty selector stands for none.
pub(super) fn filter(selector: &str) -> Option<Filter> {
    (!selector.is_empty()).then(|| Filter::selector(selector).unwrap())
}

impl Rig {
    pub(crate) fn declare(&self, queue: &str, settings: QueueSettings) {
        self.host.declare(EntityKind::Queue, queue, settings).unwrap();
    }

    pub(crate) fn declare_topic(&self, topic: &str) {
        self.host.declare(EntityKind::Topic, topic, QueueSettings::default()).unwrap();
    }

    /// Declares [`TOPIC`] and a subscription of it, and returns the subscription's path.
    pub(crate) fn declare_subscription(&self, name: &str, selector: &str, settings: QueueSettings) -> String {
        self.declare_topic(TOPIC);
        let rule = Rule { filter: filter(selector), ..Rule::default() };
        self.host.declare_subscription(TOPIC, name, settings, rule).unwrap();
        format!("{TOPIC}/Subscriptions/{name}")
    }

    pub(crate) fn exists(&self, path: &str) -> bool {
        self.host.resolve(Address::parse(path), None).is_ok()
    }

    pub(crate) fn temporary(&self, lifetime: Lifetime) -> Link {
        let signal = Signal::new();
        Link {
            attachment: self.host.attach_temporary(EntityKind::Queue, lifetime, &signal.waker()).unwrap(),
            signal,
        }
    }

    /// Creates what is missing, if it may.
    pub(crate) fn attach(&self, path: &str) -> Result<Link, Refusal> {
        let (signal, settings) = (Signal::new(), QueueSettings::default());
        let attachment = self.host.attach(Address::parse(path), Some(&settings), &signal.waker())?;
        Ok(Link { attachment, signal })
    }

    pub(crate) fn consumer(&self, path: &str) -> Taker {
        self.selector(path, "")
    }

    pub(crate) fn selector(&self, path: &str, selector: &str) -> Taker {
        self.reader(
            path,
            Reading { filter: filter(selector), locking: Locking::Linked, start: None, rank: 0 },
        )
    }

    pub(crate) fn browser(&self, path: &str, selector: &str) -> Taker {
        self.reader(path, Reading { filter: filter(selector), locking: Locking::None, start: None, rank: 0 })
    }

    /// A consumer whose locks run out.
    pub(crate) fn lessee(&self, path: &str) -> Taker {
        self.reader(path, Reading { filter: None, locking: Locking::Leased, start: None, rank: 0 })
    }

    /// The consumer of one group.
    pub(crate) fn claim(&self, path: &str, group: u64) -> Result<Taker, Refusal> {
        let mut taker = self.lessee(path);
        taker.claim(group).map(|()| taker)
    }

    pub(crate) fn refusal_of_consumer(&self, path: &str) -> Option<Refusal> {
        let attachment = self.host.attach(Address::parse(path), None, Waker::noop());
        attachment.and_then(|it| it.consume(Reading::default(), Waker::noop().clone())).err()
    }

    pub(super) fn reader(&self, path: &str, reading: Reading) -> Taker {
        let signal = Signal::new();
        let attachment = self.host.attach(Address::parse(path), None, &signal.waker()).unwrap();
        Taker::new(&self.host, attachment, reading, signal)
    }

    /// Creates the topic if it is missing.
    pub(crate) fn subscribe(&self, topic: &str, terms: Terms) -> Result<Taker, Refusal> {
        let (address, signal) = (Address::of(EntityKind::Topic, topic), Signal::new());
        let topic = self.host.attach(address, Some(&QueueSettings::default()), Waker::noop())?;
        let claim = Claim {
            name: terms.name.map(str::to_owned),
            is_durable: terms.is_durable,
            sharing: if terms.is_shared { Sharing::Shared } else { Sharing::Exclusive },
            rule: Rule {
                filter: filter(terms.selector),
                not_from: terms.not_from_connection.map(Sender::Connection),
                ..Rule::default()
            },
        };
        let attachment = self.host.subscribe(topic.destination(), claim, &signal.waker())?;
        Ok(Taker::new(&self.host, attachment, Reading::default(), signal))
    }

    /// Joins a durable subscription by its name alone.
    pub(crate) fn resume(&self, name: &str) -> Result<Taker, Refusal> {
        let signal = Signal::new();
        let (attachment, ..) = self.host.resume_subscription(name, &signal.waker())?;
        Ok(Taker::new(&self.host, attachment, Reading::default(), signal))
    }
}
