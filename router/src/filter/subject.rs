//! A message as filters see it: its fields read in place, under any edits stored beside it.

use std::borrow::Cow;
use std::cell::OnceCell;

use amqp10_codec::{Header, PropertiesRef, ValueRef};

use super::{jms, terms};
use crate::store::chunk::Record;
use crate::{Edited, Timestamp};

/// What the router knows of a message that is not written in it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Facts {
    /// How many attempts to deliver it have failed.
    pub(crate) failures: u32,
    /// It has none until it is in a queue.
    pub(crate) sequence: Option<u64>,
    pub(crate) enqueued: Timestamp,
    pub(crate) expires: Option<Timestamp>,
    pub(crate) size: u64,
}

impl Facts {
    /// The record's message goes on for `more` bytes.
    pub(crate) fn of(record: &Record<'_>, more: usize) -> Self {
        let Record { failures, enqueued, expires, .. } = *record;
        Self { failures, sequence: None, enqueued, expires, size: record.size() + more as u64 }
    }
}

/// One message, to be shown to many filters. What is costly to read is read once, when first needed.
pub(crate) struct Subject<'a> {
    message: Edited<'a>,
    facts: Facts,
    header: OnceCell<Header>,
    properties: OnceCell<PropertiesRef<'a>>,
    jms_message_id: OnceCell<Option<Cow<'a, str>>>,
    jms_correlation_id: OnceCell<Option<Cow<'a, str>>>,
}

impl<'a> Subject<'a> {
    pub(crate) fn new(message: Edited<'a>, facts: Facts) -> Self {
        Self {
            message,
            facts,
            header: OnceCell::new(),
            properties: OnceCell::new(),
            jms_message_id: OnceCell::new(),
            jms_correlation_id: OnceCell::new(),
        }
    }

    /// Visits the terms that [`Filter::terms`](super::Filter::terms) may ask for.
    pub(crate) fn for_each_term(&self, visit: impl FnMut(u64)) {
        terms::of_message(&self.message).into_iter().for_each(visit);
    }

    pub(crate) fn message(&self) -> &Edited<'a> {
        &self.message
    }

    pub(super) fn facts(&self) -> &Facts {
        &self.facts
    }

    pub(super) fn header(&self) -> &Header {
        self.header.get_or_init(|| self.message.original().header())
    }

    pub(super) fn properties(&self) -> &PropertiesRef<'a> {
        self.properties.get_or_init(|| self.message.fields())
    }

    /// The count that its header would have on the way out, where the sender's own is replaced.
    pub(super) fn delivery_count(&self) -> u32 {
        self.facts.failures
    }

    pub(super) fn annotation(&self, key: &str) -> Option<ValueRef<'a>> {
        self.message.annotation(key)
    }

    pub(super) fn jms_message_id(&self) -> Option<&str> {
        self.jms_message_id.get_or_init(|| jms::message_id(self.properties().message_id?)).as_deref()
    }

    pub(super) fn jms_correlation_id(&self) -> Option<&str> {
        let spell = || jms::correlation_id(self.properties().correlation_id?);
        self.jms_correlation_id.get_or_init(spell).as_deref()
    }
}
