//! A message on its way to a consumer.

use std::sync::Arc;

use amqp10_codec::{Header, MessageView};

use super::{Edited, Stamp, dead_letter};
use crate::filter::{Facts, Subject};
use crate::store::chunk::{Chunk, Packer, Record};
use crate::{Budget, Filter, Lock, Timestamp};

/// Where a message stands in its queue, whether or not it is locked.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Standing {
    /// In the line for consumers.
    Active,
    /// It waits for a time that its sender gave.
    Scheduled,
    /// It waits to be tried again.
    Retrying,
    /// A consumer has set it aside, to be asked for by its number.
    Deferred,
}

impl Standing {
    /// As a word.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Scheduled => "scheduled",
            Self::Retrying => "retrying",
            Self::Deferred => "deferred",
        }
    }
}

/// A message, locked unless it is only being looked at. It keeps its chunk in memory, so it should be
/// sent and dropped promptly.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub(crate) lock: Lock,
    pub(crate) chunk: Arc<Chunk>,
    pub(crate) index: usize,
    pub(crate) expires: Option<Timestamp>,
    pub(crate) locked_until: Option<Timestamp>,
    pub(crate) standing: Standing,
    pub(crate) offset: Option<u64>,
    /// In this queue.
    pub(crate) failures: u32,
    pub(crate) acquired: bool,
    pub(crate) was_locked: bool,
    pub(crate) edits: Option<Arc<[u8]>>,
}

impl Delivery {
    /// What settles it.
    pub fn lock(&self) -> Lock {
        self.lock
    }

    /// When its lock runs out, if that is timed.
    pub fn locked_until(&self) -> Option<Timestamp> {
        self.locked_until
    }

    /// Its place in its stream, from 0, if it comes from one.
    pub fn offset(&self) -> Option<u64> {
        self.offset
    }

    /// Where it stands.
    pub fn standing(&self) -> Standing {
        self.standing
    }

    /// For one that is only looked at: whether a consumer holds it.
    pub fn is_held(&self) -> bool {
        self.was_locked
    }

    /// How many of its deliveries have failed.
    pub fn failures(&self) -> u32 {
        self.record().failures.saturating_add(self.failures)
    }

    /// When the node took it in.
    pub fn enqueued(&self) -> Timestamp {
        self.record().enqueued
    }

    /// When it expires, by its own terms or its queue's.
    pub fn expires(&self) -> Option<Timestamp> {
        self.expires
    }

    /// Whether the node has moved it here from another entity.
    pub fn is_forwarded(&self) -> bool {
        self.record().hops > 0
    }

    /// Whether its sender was promised that it would survive a crash.
    pub fn is_durable(&self) -> bool {
        self.record().durable
    }

    /// The size of a large message's body, which [`Host::read_body`](crate::Host::read_body) reads.
    pub fn external_size(&self) -> Option<u64> {
        self.chunk.blob().map(|blob| blob.length)
    }

    /// Its size as it was sent.
    pub fn size(&self) -> u32 {
        self.chunk.entries()[self.index].size
    }

    /// The message, with its edits.
    pub fn message(&self) -> Edited<'_> {
        let record = self.record();
        let message = MessageView::locate(record.message).expect("a message is checked before it is stored");
        Edited::new(message, [record.edits, self.edits.as_deref().unwrap_or_default()])
    }

    /// Whether `filter` selects it, as it would go out.
    pub fn matches(&self, filter: &Filter) -> bool {
        let record = self.record();
        let facts = Facts {
            failures: self.failures(),
            sequence: Some(self.lock.sequence),
            expires: self.expires,
            ..Facts::of(&record, 0)
        };
        filter.matches(&Subject::new(self.message(), facts))
    }

    /// The same, in a chunk of its own, so that keeping it does not keep its neighbours in memory.
    pub(crate) fn alone(self, cache: &Arc<Budget>) -> Self {
        let mut packer = Packer::new(cache);
        packer.push(&self.record(), &[]);
        Self { chunk: packer.finish().pop().expect("one record makes one chunk"), index: 0, ..self }
    }

    pub(crate) fn record(&self) -> Record<'_> {
        self.chunk.record(self.index)
    }

    /// The header that `message`, which is this one, should go out with at `now`.
    pub fn header(&self, message: &Edited<'_>, now: Timestamp) -> Header {
        let sent = message.original().header();
        let left =
            |expires: Timestamp| u32::try_from(expires.since(now).as_millis()).unwrap_or(u32::MAX).max(1);
        Header {
            ttl: sent.ttl.zip(self.expires).map(|(ttl, expires)| ttl.min(left(expires))),
            first_acquirer: sent.first_acquirer
                && !self.acquired
                && message.added_annotation(dead_letter::REASON).is_none(),
            delivery_count: self.failures(),
            ..sent
        }
    }

    /// The message as it should go out at `now`: what this adds to `head`, then what it returns, then
    /// any external body. A message that needs no change is not copied.
    pub fn encode(&self, now: Timestamp, head: &mut Vec<u8>) -> &[u8] {
        let record = self.record();
        let has_edits = self.edits.is_some() || !record.edits.is_empty();
        if !(record.stale_header || has_edits || self.acquired || record.failures > 0 || self.failures > 0) {
            return record.message;
        }
        let message = self.message();
        message.encode(&self.header(&message, now), &Stamp::default(), head)
    }
}
