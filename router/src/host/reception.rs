//! Taking in another node's messages exactly once.
//!
//! The other node marks each with its number in the queue that it comes from. A reception stores the marks in
//! the batch of their messages, and forgets one once the origin says that its own settlement is on disk. It
//! keeps sets, not a highest number, because priorities and retries send a queue's messages out of order.

use std::collections::VecDeque;
use std::ops::Range;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::state::State;
use super::{Destination, Host, Receipt};
use crate::topology::EntityId;
use crate::{Publication, Refusal, Timestamp};

/// An origin sends no more than this beyond what it has confirmed.
pub const MOST_UNCONFIRMED: u64 = 65_536;
/// What ended links have left. Beyond either, the oldest is merged or forgotten.
const MOST_LEGS: usize = 64;
const MOST_SPANS: usize = 2 * MOST_UNCONFIRMED as usize;
/// In one virtual host. Each origin has two for each entity that it sends to.
const MOST_DOCUMENTS: usize = 131_072;
const IDENTITY: &str = "identity";

/// What an origin says of one delivery.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mark {
    /// The message's number in its queue.
    pub sequence: u64,
    /// When it joined that. An origin that was restored from a backup gives old numbers to later messages.
    pub enqueued: Timestamp,
    /// How many deliveries came before it on the link.
    pub index: u64,
    /// The deliveries before this index are settled on the origin's disk.
    pub confirmed: u64,
}

/// A queue as the origin of messages.
#[derive(Clone, Debug)]
pub struct Origin {
    /// No other queue, on any node, has it.
    pub id: String,
    /// Every message before this number has left the queue.
    pub floor: u64,
}

/// The messages that were stored from one link, and may come again.
#[derive(Debug, Default, Deserialize, Serialize)]
struct Leg {
    /// None of them joined its queue later.
    latest: Timestamp,
    /// Sorted and apart, once the link has ended.
    spans: VecDeque<Range<u64>>,
}

impl Leg {
    fn tidy(&mut self, floor: u64) {
        self.spans.make_contiguous().sort_by_key(|span| span.start);
        for span in std::mem::take(&mut self.spans).into_iter().filter(|span| span.end > floor) {
            match self.spans.back_mut() {
                Some(last) if last.end >= span.start => last.end = last.end.max(span.end),
                _ => self.spans.push_back(span),
            }
        }
    }

    fn has(&self, mark: &Mark) -> bool {
        let span = self.spans.get(self.spans.partition_point(|span| span.end <= mark.sequence));
        mark.enqueued <= self.latest && span.is_some_and(|span| span.contains(&mark.sequence))
    }
}

/// One link's right to store an origin's messages in an entity. A newer one voids it.
#[derive(Debug)]
pub struct Reception {
    host: Host,
    entity: EntityId,
    /// That of the document which holds `current`.
    name: String,
    serial: u64,
    earlier: Vec<Leg>,
    current: Leg,
    /// For each span of `current`, the index after that of its last delivery.
    ends: VecDeque<u64>,
}

pub(super) fn documents_of(entity: EntityId) -> String {
    format!("origin/{entity:x}/")
}

impl State {
    fn read_json<T: Default + DeserializeOwned>(&self, name: &str) -> T {
        self.documents.get(name).and_then(|(_, text)| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    fn write_json(&mut self, name: &str, value: &impl Serialize) {
        self.set_document(name, Some(&serde_json::to_string(value).expect("it is plain data")));
    }
}

impl Host {
    /// A name that stays with the data, and that no other host has.
    pub fn identity(&self) -> String {
        self.operate(|state| {
            if !state.documents.contains_key(IDENTITY) {
                state.set_document(IDENTITY, Some(&uuid::Uuid::new_v4().simple().to_string()));
            }
            state.documents[IDENTITY].1.to_string()
        })
    }
}

impl Destination {
    /// The far side may be told of it only once a later ticket is synced.
    pub fn origin(&self) -> Origin {
        let floor = self.with_queue(|queue, _| queue.floor()).unwrap_or(0);
        Origin { id: format!("{}/{:x}", self.host.identity(), self.id()), floor }
    }

    /// Takes over from any earlier reception of that origin.
    pub fn receive_from(&self, origin: &Origin) -> Result<Reception, Refusal> {
        let prefix = documents_of(self.id());
        let (name, earlier_name) =
            (format!("{prefix}now/{}", origin.id), format!("{prefix}was/{}", origin.id));
        self.host.operate(|state| {
            if state.documents.len() >= MOST_DOCUMENTS && !state.documents.contains_key(&name) {
                let most = MOST_DOCUMENTS / 2;
                return Err(Refusal::OverLimit(format!("a virtual host remembers at most {most} origins")));
            }
            let mut earlier: Vec<Leg> = state.read_json(&earlier_name);
            earlier.push(state.read_json(&name));
            shorten(&mut earlier, origin.floor);
            let (serial, current) = (state.services.new_id(), Leg::default());
            let entity = state.entities.get_mut(&self.id()).ok_or_else(|| self.deleted())?;
            entity.receptions.insert(name.clone(), serial);
            state.write_json(&earlier_name, &earlier);
            state.write_json(&name, &current);
            let (host, entity) = (self.host.clone(), self.id());
            Ok(Reception { host, entity, name, serial, earlier, current, ends: VecDeque::new() })
        })
    }
}

fn shorten(legs: &mut Vec<Leg>, floor: u64) {
    legs.iter_mut().for_each(|leg| leg.tidy(floor));
    legs.retain(|leg| !leg.spans.is_empty());
    if legs.len() > MOST_LEGS {
        let oldest = legs.remove(0);
        legs[0].latest = legs[0].latest.max(oldest.latest);
        legs[0].spans.extend(oldest.spans);
        legs[0].tidy(floor);
    }
    while legs.iter().map(|leg| leg.spans.len()).sum::<usize>() > MOST_SPANS {
        tracing::warn!("too much is in doubt between two nodes: some messages may be stored twice");
        legs.remove(0);
    }
}

impl Reception {
    /// Whether an earlier link has stored the message. It is safe once a later ticket is synced.
    pub fn has_stored(&self, mark: &Mark) -> bool {
        self.earlier.iter().any(|leg| leg.has(mark))
    }

    /// Like [`Host::publish`], with one mark for each message. `None` if a newer reception has taken over, and
    /// then nothing is stored.
    pub fn publish(&mut self, publication: Publication, marks: &[Mark]) -> Option<Receipt> {
        let (mut sealed, _uploads) = publication.seal();
        self.host.clone().operate(|state| {
            state.entities.get(&self.entity)?.receptions.get(&self.name).filter(|it| **it == self.serial)?;
            let receipt = state.publish(&mut sealed);
            for (position, mark) in marks.iter().enumerate() {
                if receipt.refused.binary_search_by_key(&position, |(at, _)| *at).is_err() {
                    self.remember(mark);
                }
            }
            self.forget_until(marks.last().map_or(0, |mark| mark.confirmed));
            state.write_json(&self.name, &self.current);
            Some(receipt)
        })
    }

    fn remember(&mut self, mark: &Mark) {
        let (next, end) = (mark.sequence.saturating_add(1), mark.index.saturating_add(1));
        self.current.latest = self.current.latest.max(mark.enqueued);
        match self.current.spans.back_mut().zip(self.ends.back_mut()) {
            Some((span, last_end)) if span.end == mark.sequence => (span.end, *last_end) = (next, end),
            _ => {
                self.current.spans.push_back(mark.sequence..next);
                self.ends.push_back(end);
            }
        }
    }

    fn forget_until(&mut self, confirmed: u64) {
        while self.ends.front().is_some_and(|end| *end <= confirmed)
            || self.ends.len() > MOST_UNCONFIRMED as usize
        {
            self.ends.pop_front();
            self.current.spans.pop_front();
        }
    }
}
