//! The links of one connection that have been accepted.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use amqp10_router::Consumer;

use super::claiming::Claiming;
use super::consumer::Consuming;
use super::mailbox::Doorbell;
use super::passing::{Entering, Leaving};
use super::producer::Producing;
use super::registry::LinkName;
use super::requests::Answering;
use crate::protocol::LinkId;

pub(super) struct Link {
    pub(super) id: LinkId,
    pub(super) doorbell: Arc<Doorbell>,
    /// Its entry in the node's registry.
    pub(super) name: Option<Arc<LinkName>>,
    pub(super) job: Job,
    /// When it is ended, unless something happens first.
    pub(super) timer: Option<Instant>,
}

/// What the peer does on a link.
pub(super) enum Job {
    Producing(Producing),
    Consuming(Consuming),
    /// It waits for a group to consume.
    Claiming(Box<Claiming>),
    Answering(Box<Answering>),
    /// It sends into a switch.
    Entering(Box<Entering>),
    /// It receives from one.
    Leaving(Box<Leaving>),
}

#[derive(Default)]
pub(super) struct Table {
    links: Vec<Option<Box<Link>>>,
    timers: BTreeMap<(Instant, usize), LinkId>,
}

impl Table {
    pub(super) fn insert(&mut self, link: Link) {
        let index = link.id.index();
        if self.links.len() <= index {
            self.links.resize_with(index + 1, || None);
        }
        self.links[index] = Some(Box::new(link));
    }

    pub(super) fn get(&mut self, id: LinkId) -> Option<&mut Link> {
        self.links.get_mut(id.index())?.as_deref_mut().filter(|link| link.id == id)
    }

    pub(super) fn producing(&mut self, id: LinkId) -> Option<&mut Producing> {
        match &mut self.get(id)?.job {
            Job::Producing(producing) => Some(producing),
            _ => None,
        }
    }

    pub(super) fn consuming(&mut self, id: LinkId) -> Option<&mut Consuming> {
        match &mut self.get(id)?.job {
            Job::Consuming(consuming) => Some(consuming),
            _ => None,
        }
    }

    pub(super) fn remove(&mut self, id: LinkId) -> Option<Box<Link>> {
        self.set_timer(id, None);
        self.links.get_mut(id.index())?.take_if(|link| link.id == id)
    }

    pub(super) fn set_timer(&mut self, id: LinkId, time: Option<Instant>) {
        let Some(link) = self.get(id) else { return };
        std::mem::replace(&mut link.timer, time).map(|old| self.timers.remove(&(old, id.index())));
        self.timers.extend(time.map(|time| ((time, id.index()), id)));
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.timers.first_key_value().map(|((time, _), _)| *time)
    }

    pub(super) fn pop_overdue(&mut self, now: Instant) -> Option<LinkId> {
        Some(self.timers.first_entry().filter(|entry| entry.key().0 <= now)?.remove())
    }

    pub(super) fn claimants(&self) -> impl Iterator<Item = (LinkId, &Consumer)> {
        self.iter().filter_map(|link| match &link.job {
            Job::Consuming(Consuming { consumer, .. }) => consumer.group().map(|_| (link.id, consumer)),
            _ => None,
        })
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Link> {
        self.links.iter_mut().flatten().map(Box::as_mut)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Link> {
        self.links.iter().flatten().map(Box::as_ref)
    }
}
