//! A message on its way to a consumer.

use std::sync::Arc;

use amqp10_codec::{Header, MapWriter, MessageView, descriptor};

use super::edits::{StoredEdits, merge};
use crate::filter::Subject;
use crate::store::chunk::{Chunk, Record};
use crate::{Filter, Lock, Timestamp};

/// A message, locked unless it is only being looked at. It keeps its chunk in memory, so it should be sent and dropped promptly.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub(crate) lock: Lock,
    pub(crate) chunk: Arc<Chunk>,
    pub(crate) index: usize,
    pub(crate) expires: Option<Timestamp>,
    /// In this queue.
    pub(crate) failures: u32,
    pub(crate) acquired: bool,
    pub(crate) edits: Option<Arc<[u8]>>,
}

impl Delivery {
    /// What settles it.
    pub fn lock(&self) -> Lock {
        self.lock
    }

    /// Whether its sender was promised that it would survive a crash.
    pub fn is_durable(&self) -> bool {
        self.record().durable
    }

    /// The size of a large message's body, which [`Host::read_body`](crate::Host::read_body) reads.
    pub fn external_size(&self) -> Option<u64> {
        self.chunk.blob().map(|blob| blob.length)
    }

    pub(crate) fn size(&self) -> u32 {
        self.chunk.entries()[self.index].size
    }

    /// Whether `filter` selects it, as it would go out.
    pub(crate) fn matches(&self, filter: &Filter) -> bool {
        let record = self.record();
        let Ok(message) = MessageView::locate(record.message) else { return false };
        let mut subject = Subject::new(message).with_failures(record.failures.saturating_add(self.failures));
        for edits in [record.edits, self.edits.as_deref().unwrap_or_default()].map(StoredEdits::read) {
            subject = subject.with_edits(edits.annotations, edits.properties);
        }
        filter.matches(&subject)
    }

    pub(crate) fn record(&self) -> Record<'_> {
        self.chunk.record(self.index)
    }

    /// The message as it should go out at `now`: what this adds to `head`, then what it returns, then
    /// any external body. A message that needs no change is not copied.
    pub fn encode(&self, now: Timestamp, head: &mut Vec<u8>) -> &[u8] {
        let record = self.record();
        let failures = record.failures.saturating_add(self.failures);
        let has_edits = self.edits.is_some() || !record.edits.is_empty();
        if !(record.stale_header || has_edits || self.acquired || failures > 0) {
            return record.message;
        }
        let Ok(message) = MessageView::locate(record.message) else { return record.message };
        let (layout, sent) = (message.layout(), message.header());
        let left =
            |expires: Timestamp| u32::try_from(expires.since(now).as_millis()).unwrap_or(u32::MAX).max(1);
        let header = Header {
            ttl: sent.ttl.zip(self.expires).map(|(ttl, expires)| ttl.min(left(expires))),
            first_acquirer: sent.first_acquirer && !self.acquired && record.edits.is_empty(),
            delivery_count: failures,
            ..sent
        };
        header.encode(head);

        let mut rest = layout.message_annotations as usize;
        let (old, new) =
            (StoredEdits::read(record.edits), StoredEdits::read(self.edits.as_deref().unwrap_or_default()));
        if old.annotations.or(new.annotations).is_some() {
            let section = MapWriter::described(head, descriptor::MESSAGE_ANNOTATIONS);
            merge(section, &[message.message_annotations(), old.annotations, new.annotations]);
            rest = layout.properties as usize;
        }
        if old.properties.or(new.properties).is_some() {
            head.extend_from_slice(&record.message[rest..layout.application_properties as usize]);
            let section = MapWriter::described(head, descriptor::APPLICATION_PROPERTIES);
            merge(section, &[message.application_properties(), old.properties, new.properties]);
            rest = layout.body as usize;
        }
        &record.message[rest..]
    }
}
