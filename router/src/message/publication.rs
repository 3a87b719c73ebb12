//! Messages on their way in, routed and copied into chunks before any lock is taken.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::dead_letter::epitaph;
use super::edits::combine;
use super::parcel::{Parcel, Picks, divide};
use crate::filter::{Facts, Subject};
use crate::host::{IdChecks, Identity, Upload};
use crate::routing::Passage;
use crate::store::chunk::{Packer, Record, group_hash};
use crate::time::earliest;
use crate::topology::{Definition, EntityId};
use crate::{
    Assembled, Death, DeathReason, Delivery, Destination, Edited, Edits, EntityKind, Envelope, Host,
    Publisher, Refusal, Timestamp,
};

/// A publication is full with this many bytes of messages.
const MOST_BYTES: usize = 1 << 20;
/// What a message takes in a queue's segment.
const SLOT_BYTES: usize = 24;

/// A run of messages for any entities of one host. Each queue gets its own in the order of pushing.
#[derive(Debug)]
pub struct Publication {
    host: Host,
    packer: Packer,
    /// The position of the message that each record came from.
    origins: Vec<u32>,
    messages: u32,
    targets: Vec<Target>,
    places: FxHashMap<(EntityId, bool), usize>,
    /// The entity that the last message was sent to.
    addressee: Option<(EntityId, Arc<Definition>)>,
    broadcast: Broadcast,
    ids: IdChecks,
    routings: Routings,
    /// Some message in it has to wait for the disk.
    is_durable: bool,
    is_patient: bool,
    uploads: Vec<Upload>,
    size: usize,
    /// What its messages will take in their queues' segments.
    slot_bytes: usize,
}

/// For each run of messages to one topic: how many no queue wants, and how many some queue does.
type Routings = Vec<(EntityId, [u64; 2])>;

/// Where the last message to a topic went. If any other would go there too, the next need not be routed.
#[derive(Debug, Default)]
struct Broadcast {
    /// The topic and the routes' edition, if so.
    holds_for: Option<(EntityId, u64)>,
    places: Vec<usize>,
}

/// A queue, and the records that it gets.
#[derive(Debug)]
pub(crate) struct Target {
    pub(crate) id: EntityId,
    pub(crate) definition: Arc<Definition>,
    /// They go straight to its dead-letter queue.
    pub(crate) is_dead: bool,
    /// It was addressed itself, so its deletion is a refusal.
    pub(crate) is_addressed: bool,
    pub(crate) picks: Picks,
}

/// A publication that is ready for the host's lock.
pub(crate) struct Sealed {
    pub(crate) targets: Vec<(Target, Vec<Parcel>)>,
    pub(crate) origins: Vec<u32>,
    pub(crate) messages: usize,
    pub(crate) ids: IdChecks,
    pub(crate) routings: Routings,
    pub(crate) is_durable: bool,
    /// Its commit may wait a moment for more.
    pub(crate) is_patient: bool,
    /// A full queue does what its `overflow` says. Otherwise it only refuses.
    pub(crate) heeds_overflow: bool,
    pub(crate) memory: usize,
}

/// A message that is new, or that comes from another queue.
struct Incoming<'a> {
    record: Record<'a>,
    /// What the record's message goes on with.
    more: &'a [u8],
    message: Edited<'a>,
    publisher: &'a Publisher,
    avoided: &'a [String],
}

/// How a stored message is passed on.
#[derive(Default)]
pub(crate) struct Passing {
    pub(crate) edits: Edits,
    /// The queues that a topic must not give it to.
    pub(crate) avoided: Vec<String>,
    /// The entity that it goes to has admitted it before.
    pub(crate) is_known: bool,
    /// Its earlier hops no longer count.
    pub(crate) restarts_hops: bool,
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
            addressee: None,
            broadcast: Broadcast::default(),
            ids: IdChecks::default(),
            routings: Routings::new(),
            is_durable: false,
            is_patient: false,
            uploads: Vec::new(),
            size: 0,
            slot_bytes: 0,
        }
    }

    /// About how much memory it holds.
    pub fn size(&self) -> usize {
        self.size + self.slot_bytes + self.ids.size()
    }

    /// More messages are likely to follow, so a small commit may put it off for a millisecond.
    pub fn allow_delay(&mut self) {
        self.is_patient = true;
    }

    /// Whether it should be published now, which bounds one hold of the host's lock however wide the fan-out.
    ///
    /// Slots have a higher bound than bytes. Each chunk costs every queue some records, so if more
    /// subscriptions made chunks smaller, the cost would grow with the square of their number.
    pub fn is_full(&self) -> bool {
        self.size + self.ids.size() >= MOST_BYTES || self.slot_bytes >= self.host.services().backlog.limit()
    }

    /// Adds a message, and says whether any queue wants it. Unless it is refused, it takes the next position.
    pub fn push(
        &mut self,
        to: &Destination,
        message: Assembled,
        envelope: &Envelope,
    ) -> Result<bool, Refusal> {
        let Assembled { view, upload } = message;
        let (mut record, more) = envelope.record(&view);
        record.blob = upload.as_ref().map(|upload| upload.blob);
        let message = Edited::new(view, [record.edits, &[]]);
        let is_wanted = self.add(
            to,
            Incoming { record, more, message, publisher: envelope.publisher, avoided: &[] },
            true,
        )?;
        self.uploads.extend(upload);
        Ok(is_wanted)
    }

    /// Adds a message that the caller has locked.
    pub(crate) fn push_stored(
        &mut self,
        to: &Destination,
        delivery: &Delivery,
        passing: &Passing,
        now: Timestamp,
    ) -> Result<bool, Refusal> {
        let stored = delivery.record();
        let edits = combine(
            &combine(stored.edits, delivery.edits.as_deref().unwrap_or_default()),
            &passing.edits.encode(),
        );
        let earlier_hops = if passing.restarts_hops { 0 } else { stored.hops };
        let hops = if passing.is_known { 0 } else { earlier_hops.saturating_add(1) };
        // Its count starts again, and its time to live may have ended with an earlier death.
        let record = Record {
            durable: true,
            stale_header: true,
            enqueued: now,
            hops,
            failures: 0,
            edits: &edits,
            ..stored
        };
        let (message, publisher) =
            (Edited::new(*delivery.message().original(), [&edits, &[]]), &Publisher::default());
        self.add(
            to,
            Incoming { record, more: &[], message, publisher, avoided: &passing.avoided },
            !passing.is_known,
        )
    }

    /// `is_new` unless `to` has admitted the message before, to hold it for a time.
    fn add(&mut self, to: &Destination, mut incoming: Incoming, is_new: bool) -> Result<bool, Refusal> {
        if self.addressee.as_ref().is_none_or(|(id, _)| *id != to.id()) {
            self.addressee = Some((to.id(), to.identity().definition()));
            to.identity().note_send(incoming.record.enqueued);
        }
        let Some((_, definition)) = &self.addressee else { return Ok(false) };
        let (settings, is_topic) = (&definition.settings, to.kind() == Some(EntityKind::Topic));
        if to.is_deleted() {
            return Err(Refusal::Deleted(to.name().to_owned()));
        } else if settings.is_send_disabled && is_new {
            return Err(Refusal::Disabled(to.name().to_owned()));
        } else if settings.requires_group && incoming.record.group == 0 {
            return Err(Refusal::NotAllowed(format!(
                "'{}' takes only messages with a group-id (session id)",
                to.name()
            )));
        }
        if settings.log.is_some() && incoming.record.not_before.is_some() && incoming.record.hops == 0 {
            return Err(Refusal::NotAllowed(format!(
                "'{}' is a stream, and cannot delay a message",
                to.name()
            )));
        }
        let records = self.origins.len();
        if is_topic && !incoming.record.is_scheduled {
            let record = &mut incoming.record;
            record.expires = earliest(record.expires, settings.ttl.map(|ttl| record.enqueued + ttl));
            if is_new {
                self.ids.add(to.id(), definition, true, self.messages, &incoming.message);
            }
            self.fan_out(to, &incoming);
            self.count_routing(to.id(), self.origins.len() > records);
        } else {
            let place = self.place(to.identity(), false);
            self.targets[place].is_addressed = true;
            self.pick(place, is_new.then_some(&incoming.message));
            self.pack(&incoming.record, incoming.more);
        }
        self.messages += 1;
        Ok(self.origins.len() > records)
    }

    /// The topic's own counts wait for the store, since a transaction may yet roll back.
    fn count_routing(&mut self, topic: EntityId, is_wanted: bool) {
        match self.routings.last_mut() {
            Some((last, counts)) if *last == topic => counts[usize::from(is_wanted)] += 1,
            _ => {
                self.routings.push((topic, [(!is_wanted).into(), is_wanted.into()]));
                self.size += size_of::<(EntityId, [u64; 2])>();
            }
        }
    }

    fn fan_out(&mut self, topic: &Destination, incoming: &Incoming) {
        let route = incoming.avoided.is_empty().then(|| (topic.id(), topic.routes().edition()));
        if route.is_some() && route == self.broadcast.holds_for {
            let record = self.origins.len() as u32;
            self.broadcast.places.iter().for_each(|place| self.targets[*place].picks.add(record));
            self.slot_bytes += SLOT_BYTES * self.broadcast.places.len();
            return self.pack(&incoming.record, incoming.more);
        }
        self.broadcast.places.clear();
        let subject = Subject::new(incoming.message, Facts::of(&incoming.record, incoming.more.len()));
        let (mut is_plain, mut special) = (true, Vec::new());
        let is_uniform =
            topic.routes().route(topic.identity(), &subject, incoming.publisher, |queue, passage| {
                if incoming.avoided.iter().any(|name| **name == *queue.name) {
                    return;
                }
                let place = self.place(queue, false);
                let settings = &self.targets[place].definition.settings;
                is_plain &= !settings.requires_group && settings.dedupe_window.is_none();
                if passage == Passage::Unchanged && (incoming.record.group != 0 || !settings.requires_group) {
                    if self.pick(place, Some(&incoming.message)) {
                        self.broadcast.places.push(place);
                    }
                } else if passage != Passage::Unchanged
                    || !special.iter().any(|(other, _, it)| *other == place && *it == passage)
                {
                    special.push((place, Arc::clone(queue), passage));
                }
            });
        let is_wanted = !self.broadcast.places.is_empty();
        self.broadcast.holds_for = route.filter(|_| is_uniform && is_plain && is_wanted);
        if is_wanted {
            self.pack(&incoming.record, incoming.more);
        }
        special
            .into_iter()
            .for_each(|(place, queue, passage)| self.add_copy(place, &queue, passage, incoming));
    }

    /// Adds a record for one queue alone.
    fn add_copy(&mut self, mut place: usize, queue: &Identity, passage: Passage, incoming: &Incoming) {
        let (edits, death) = match passage {
            Passage::Unchanged => (Edits::default(), None),
            Passage::Edited(edits) => (*edits, None),
            Passage::Failed(death) => (Edits::default(), Some(death)),
        };
        let mut edits = combine(incoming.record.edits, &edits.encode());
        let message = Edited::new(*incoming.message.original(), [&edits, &[]]);
        let mut record = Record { group: message.group_id().map_or(0, group_hash), ..incoming.record };
        let settings = &self.targets[place].definition.settings;
        let no_group =
            || Death::new(DeathReason::NoGroup, "the subscription takes only messages with a group-id");
        if let Some(death) = death.or((settings.requires_group && record.group == 0).then(no_group)) {
            if !settings.keeps_dead_letter(death.reason) {
                return tracing::debug!(queue = &*queue.name, cause = ?death.description, "passed a message over");
            }
            edits = combine(&edits, &epitaph(&death, &queue.name));
            (place, record) = (self.place(queue, true), record.without_times());
        }
        self.targets[place].picks.add(self.origins.len() as u32);
        self.pack(&Record { edits: &edits, ..record }, incoming.more);
    }

    /// Where a queue is among the targets.
    fn place(&mut self, queue: &Identity, is_dead: bool) -> usize {
        match self.targets.last() {
            Some(last) if (last.id, last.is_dead) == (queue.id, is_dead) => self.targets.len() - 1,
            _ => *self.places.entry((queue.id, is_dead)).or_insert_with(|| {
                let (id, definition) = (queue.id, queue.definition());
                self.targets.push(Target {
                    id,
                    definition,
                    is_dead,
                    is_addressed: false,
                    picks: Picks::default(),
                });
                self.size += 128;
                self.targets.len() - 1
            }),
        }
    }

    /// The next record is for that target, which may have yet to check its id. Returns false if it was already.
    fn pick(&mut self, place: usize, unchecked: Option<&Edited>) -> bool {
        let (target, record) = (&mut self.targets[place], self.origins.len() as u32);
        let is_new = !target.picks.ends_with(record);
        if is_new {
            target.picks.add(record);
            unchecked.into_iter().for_each(|message| {
                self.ids.add(target.id, &target.definition, false, self.messages, message)
            });
            self.slot_bytes += SLOT_BYTES;
        }
        is_new
    }

    fn pack(&mut self, record: &Record, more: &[u8]) {
        self.packer.push(record, more);
        self.origins.push(self.messages);
        self.is_durable |= record.durable;
        self.size += 32 + record.edits.len() + record.message.len() + more.len();
    }

    /// The uploads must be kept until their messages have taken hold of them.
    pub(crate) fn seal(mut self) -> (Sealed, Vec<Upload>) {
        self.targets.retain(|target| target.picks.runs() > 0);
        let wanted: Vec<_> = self
            .targets
            .iter()
            .map(|it| (&it.picks, it.definition.settings.log.is_some() && !it.is_dead))
            .collect();
        let (parcels, memory) = divide(self.packer.finish(), &wanted, self.host.services());
        let targets = self.targets.into_iter().zip(parcels).collect();
        self.ids.look_up(&self.host);
        let memory = memory + self.ids.size();
        (
            Sealed {
                targets,
                origins: self.origins,
                messages: self.messages as usize,
                ids: self.ids,
                routings: self.routings,
                is_durable: self.is_durable,
                is_patient: self.is_patient,
                heeds_overflow: true,
                memory,
            },
            self.uploads,
        )
    }
}
