//! Messages on their way in, routed and copied into chunks before any lock is taken.

use std::sync::Arc;
use std::time::Duration;

use amqp10_codec::MessageView;
use rustc_hash::FxHashMap;

use super::parcel::{Parcel, Picks, divide};
use crate::filter::Subject;
use crate::host::Upload;
use crate::store::chunk::{Packer, Record, group_hash};
use crate::time::earliest;
use crate::topology::EntityId;
use crate::{Assembled, Destination, EntityKind, Host, Publisher, Refusal, Timestamp};

/// What the router is told about a message, besides what is in it.
#[derive(Clone, Copy, Debug)]
pub struct Envelope<'a> {
    /// When it arrived.
    pub now: Timestamp,
    /// Whether its sender will be told when it is accepted.
    pub confirmed: bool,
    /// Who sent it.
    pub publisher: &'a Publisher,
    /// No consumer gets it before this.
    pub not_before: Option<Timestamp>,
}

/// A run of messages for any entities of one host. Each queue gets its own in the order of pushing.
#[derive(Debug)]
pub struct Publication {
    host: Host,
    packer: Packer,
    /// The position of the message that each record came from.
    origins: Vec<u32>,
    messages: u32,
    targets: Vec<Target>,
    places: FxHashMap<EntityId, usize>,
    /// Some message in it has to wait for the disk.
    is_durable: bool,
    uploads: Vec<Upload>,
    size: usize,
}

/// A queue, and the records that it gets.
#[derive(Debug)]
pub(crate) struct Target {
    pub(crate) id: EntityId,
    /// Set if it was addressed itself, so that its deletion is a refusal.
    pub(crate) name: Option<Arc<str>>,
    pub(crate) picks: Picks,
}

/// A publication that is ready for the host's lock.
pub(crate) struct Sealed {
    pub(crate) targets: Vec<(Target, Vec<Parcel>)>,
    pub(crate) origins: Vec<u32>,
    pub(crate) is_durable: bool,
    pub(crate) memory: usize,
}

impl Publication {
    /// An empty one.
    pub fn new(host: &Host) -> Self {
        Self {
            host: host.clone(),
            packer: Packer::new(&host.services().cache),
            origins: Vec::new(),
            messages: 0,
            targets: Vec::new(),
            places: FxHashMap::default(),
            is_durable: false,
            uploads: Vec::new(),
            size: 0,
        }
    }

    /// About how much memory it holds.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Adds a message, and says whether any queue wants it. Unless it is refused, it takes the next position.
    pub fn push(
        &mut self,
        to: &Destination,
        message: Assembled,
        envelope: &Envelope,
    ) -> Result<bool, Refusal> {
        let Assembled { view, upload } = message;
        let mut is_wanted = false;
        if to.kind() == Some(EntityKind::Topic) {
            if to.is_deleted() {
                return Err(Refusal::Deleted(to.name().to_owned()));
            }
            to.routes().route((to.id(), to.name()), &Subject::new(view), envelope.publisher, |queue| {
                is_wanted = true;
                self.pick(queue);
            });
        } else {
            is_wanted = true;
            self.pick(to.id()).name.get_or_insert_with(|| to.shared_name());
        }
        if is_wanted {
            self.pack(&view, upload, envelope);
        }
        self.messages += 1;
        Ok(is_wanted)
    }

    /// The next record is for this queue.
    fn pick(&mut self, id: EntityId) -> &mut Target {
        let place = match self.targets.last() {
            Some(last) if last.id == id => self.targets.len() - 1,
            _ => *self.places.entry(id).or_insert_with(|| {
                self.size += 128;
                self.targets.push(Target { id, name: None, picks: Picks::default() });
                self.targets.len() - 1
            }),
        };
        let target = &mut self.targets[place];
        target.picks.add(self.origins.len() as u32);
        // What it will take in that queue's segment.
        self.size += 24;
        target
    }

    fn pack(&mut self, view: &MessageView, upload: Option<Upload>, envelope: &Envelope) {
        let (header, layout, now) = (view.header(), view.layout(), envelope.now);
        let record = Record {
            durable: header.durable || envelope.confirmed,
            stale_header: header.ttl.is_some() || header.delivery_count > 0,
            priority: header.priority,
            enqueued: now,
            expires: expiry(view, header.ttl, now),
            not_before: envelope.not_before.filter(|time| *time > now),
            group: view.group_id().map_or(0, group_hash),
            blob: upload.as_ref().map(|upload| upload.blob),
            // Delivery annotations are for one hop (messaging 3.2.2).
            message: &view.as_bytes()[..layout.delivery_annotations as usize],
            ..Record::default()
        };
        self.packer.push(&record, &view.as_bytes()[layout.message_annotations as usize..]);
        self.origins.push(self.messages);
        self.is_durable |= record.durable;
        self.uploads.extend(upload);
        self.size += 32 + view.as_bytes().len();
    }

    /// The uploads must be kept until their messages have taken hold of them.
    pub(crate) fn seal(mut self) -> (Sealed, Vec<Upload>) {
        let wanted: Vec<_> = self.targets.iter().map(|target| &target.picks).collect();
        let (parcels, memory) = divide(self.packer.finish(), &wanted, self.host.services());
        let targets = self.targets.into_iter().zip(parcels).collect();
        (Sealed { targets, origins: self.origins, is_durable: self.is_durable, memory }, self.uploads)
    }
}

/// Clients that have no way to leave a field out write zero for "never".
fn expiry(message: &MessageView, ttl: Option<u32>, now: Timestamp) -> Option<Timestamp> {
    let by_ttl = ttl.filter(|ttl| *ttl > 0).map(|ttl| now + Duration::from_millis(ttl.into()));
    earliest(by_ttl, message.absolute_expiry_time().filter(|time| *time > 0).map(Timestamp::from_amqp))
}
