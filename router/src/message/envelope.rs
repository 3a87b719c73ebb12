//! What the router is told about a message, besides what is in it.

use std::time::Duration;

use amqp10_codec::MessageView;

use super::route::Route;
use crate::store::chunk::{Record, group_hash};
use crate::time::earliest;
use crate::{Publisher, Timestamp};

/// How a message waits for its time.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Delay {
    /// It goes to its queues now, and is hidden in its place there. Its time to live runs meanwhile.
    Hidden(Timestamp),
    /// The entity that it is sent to holds it, and then treats it as just sent.
    Scheduled(Timestamp),
}

/// The circumstances of a send.
#[derive(Clone, Copy, Debug)]
pub struct Envelope<'a> {
    /// When it arrived.
    pub now: Timestamp,
    /// Whether its sender will be told when it is accepted.
    pub confirmed: bool,
    /// Who sent it.
    pub publisher: &'a Publisher,
    /// With none, a topic routes it by its subject.
    pub route: Option<&'a Route>,
    /// A time that is past means none.
    pub delay: Option<Delay>,
    /// Whether its `absolute-expiry-time` counts, as well as its time to live.
    pub heeds_absolute_expiry: bool,
}

impl<'a> Envelope<'a> {
    /// That of a confirmed message with no delay.
    pub fn new(publisher: &'a Publisher, now: Timestamp) -> Self {
        Self { now, confirmed: true, publisher, route: None, delay: None, heeds_absolute_expiry: true }
    }

    /// The message's record, and the bytes with which its message goes on.
    pub(super) fn record<'m>(&self, view: &MessageView<'m>) -> (Record<'m>, &'m [u8])
    where
        'a: 'm,
    {
        let (header, layout, now) = (view.header(), view.layout(), self.now);
        let (not_before, is_scheduled) = match self.delay {
            Some(Delay::Hidden(time)) if time > now => (Some(time), false),
            Some(Delay::Scheduled(time)) if time > now => (Some(time), true),
            _ => (None, false),
        };
        // Clients that have no way to leave a field out write zero for "never".
        let start = not_before.filter(|_| is_scheduled).unwrap_or(now);
        let by_ttl = header.ttl.filter(|ttl| *ttl > 0).map(|ttl| start + Duration::from_millis(ttl.into()));
        let absolute = view.absolute_expiry_time().filter(|time| *time > 0 && self.heeds_absolute_expiry);
        let record = Record {
            durable: header.durable || self.confirmed,
            stale_header: header.ttl.is_some() || header.delivery_count > 0,
            priority: header.priority,
            enqueued: now,
            expires: earliest(by_ttl, absolute.map(Timestamp::from_amqp)),
            not_before,
            is_scheduled,
            edits: self.route.map_or(&[], |route| &route.0),
            group: view.group_id().map_or(0, group_hash),
            // Delivery annotations are for one hop (messaging 3.2.2).
            message: &view.as_bytes()[..layout.delivery_annotations as usize],
            ..Record::default()
        };
        (record, &view.as_bytes()[layout.message_annotations as usize..])
    }
}
