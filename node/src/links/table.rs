//! The links of one connection that have been accepted.

use std::sync::Arc;

use super::consumer::Consuming;
use super::mailbox::Doorbell;
use super::producer::Producing;
use super::registry::LinkName;
use crate::protocol::LinkId;

pub(super) struct Link {
    pub(super) id: LinkId,
    pub(super) doorbell: Arc<Doorbell>,
    /// Its entry in the node's registry.
    pub(super) name: Option<Arc<LinkName>>,
    pub(super) job: Job,
}

/// What the peer does on a link.
pub(super) enum Job {
    Producing(Producing),
    Consuming(Consuming),
}

#[derive(Default)]
pub(super) struct Table(Vec<Option<Box<Link>>>);

impl Table {
    pub(super) fn insert(&mut self, link: Link) {
        let index = link.id.index();
        if self.0.len() <= index {
            self.0.resize_with(index + 1, || None);
        }
        self.0[index] = Some(Box::new(link));
    }

    pub(super) fn get(&mut self, id: LinkId) -> Option<&mut Link> {
        self.0.get_mut(id.index())?.as_deref_mut().filter(|link| link.id == id)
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
        self.0.get_mut(id.index())?.take_if(|link| link.id == id)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Link> {
        self.0.iter().flatten().map(Box::as_ref)
    }
}
