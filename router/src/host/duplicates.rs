//! The message ids that an entity with a `dedupe_window` has seen.
//!
//! They are kept on disk, in two generations that each span a window, so that old ones go by one range
//! delete. A publisher looks its ids up before it takes the lock. Memory holds only those of the last few
//! batches, which that look may have missed.

use std::collections::HashMap;
use std::time::Duration;

use amqp10_codec::ValueRef;
use siphasher::sip128::SipHasher24;

use super::Host;
use super::state::State;
use crate::router::Services;
use crate::store::encoding::{Put, Reader};
use crate::store::keys::{Key, Kind};
use crate::topology::{Definition, EntityId};
use crate::{Edited, Timestamp};

/// The ids in memory are let go once there are this many, or at the clock's next tick.
const MOST_RECENT: usize = 16_384;

#[derive(Debug)]
struct IdCheck {
    entity: EntityId,
    /// It is a topic, so a duplicate goes to no queue.
    is_topic: bool,
    position: u32,
    hash: u128,
    window: Duration,
    generations: [Timestamp; 2],
    seen: Option<Timestamp>,
}

/// The ids of a publication that have to be checked.
#[derive(Debug, Default)]
pub(crate) struct IdChecks {
    checks: Vec<IdCheck>,
    /// The disk had this batch when they were looked up.
    synced: u64,
}

/// The messages that are not to be stored, by entity and position, with none for "in any entity". Each
/// has the position of its original, if that is in the same publication.
pub(super) type Duplicates = HashMap<(Option<EntityId>, u32), Option<u32>>;

fn key(entity: EntityId, generation: Timestamp, hash: u128) -> Key {
    Kind::Seen.of(entity).and(generation.0).and((hash >> 64) as u64).and(hash as u64)
}

impl IdCheck {
    fn scope(&self) -> (Option<EntityId>, u32) {
        ((!self.is_topic).then_some(self.entity), self.position)
    }

    /// The one read that callers make themselves. A Bloom filter answers nearly all without the disk.
    fn look_up(&mut self, services: &Services) {
        let mut generations = self.generations.into_iter().filter(|began| began.0 > 0);
        self.seen = generations.find_map(|generation| {
            services.read_now(|store| {
                let value = store.get(&key(self.entity, generation, self.hash))?;
                value.map(|value| Reader::new(&value, "message id").number().map(Timestamp)).transpose()
            })?
        });
    }
}

impl IdChecks {
    pub(crate) fn add(
        &mut self,
        entity: EntityId,
        definition: &Definition,
        is_topic: bool,
        position: u32,
        message: &Edited,
    ) {
        let Some(window) = definition.settings.dedupe_window else { return };
        let Some(id) = message.fields().message_id.filter(|id| *id != ValueRef::String("")) else { return };
        // One id may be sent in several encodings.
        let mut canonical = Vec::new();
        id.encode(&mut canonical);
        let (hash, generations) = (SipHasher24::new().hash(&canonical).as_u128(), definition.id_generations);
        self.checks.push(IdCheck { entity, is_topic, position, hash, window, generations, seen: None });
    }

    pub(crate) fn size(&self) -> usize {
        self.checks.len() * 2 * size_of::<IdCheck>()
    }

    pub(crate) fn look_up(&mut self, host: &Host) {
        self.synced = host.0.synced.value();
        self.checks.iter_mut().for_each(|check| check.look_up(host.services()));
    }
}

type Sightings = HashMap<(EntityId, u128), Timestamp>;

/// The ids of the latest batches.
#[derive(Debug, Default)]
pub(super) struct RecentIds {
    /// The newer first, each with the last batch that it has ids of.
    sets: [(Sightings, u64); 2],
    /// Ids of this batch and earlier ones may be on disk alone.
    dropped: u64,
}

impl RecentIds {
    /// `synced` is the last batch on disk.
    pub(super) fn age(&mut self, synced: u64, is_due: bool) {
        if (is_due || self.sets[0].0.len() > MOST_RECENT) && self.sets[1].1 <= synced {
            self.dropped = self.dropped.max(std::mem::take(&mut self.sets[1]).1);
            self.sets.swap(0, 1);
        }
    }
}

impl State {
    pub(super) fn find_duplicates(&mut self, ids: &mut IdChecks) -> Duplicates {
        let (mut duplicates, mut originals) = (Duplicates::new(), HashMap::new());
        for check in &mut ids.checks {
            let Some(entity) = self.entities.get(&check.entity) else { continue };
            // Rare: the publisher was held up for long between its look and the lock.
            if ids.synced < self.recent_ids.dropped || check.generations != entity.definition.id_generations {
                check.generations = entity.definition.id_generations;
                check.look_up(&self.services);
            }
            let id = (check.entity, check.hash);
            let recent = self.recent_ids.sets.iter().find_map(|(set, _)| set.get(&id).copied());
            if recent.or(check.seen).is_some_and(|seen| self.effects.now < seen + check.window) {
                duplicates.insert(check.scope(), None);
            } else if let original = *originals.entry(id).or_insert(check.position)
                && original != check.position
            {
                duplicates.insert(check.scope(), Some(original));
            }
        }
        duplicates
    }

    /// Remembers the ids of the messages that were stored. A refused one may be sent again.
    pub(super) fn remember_ids(
        &mut self,
        ids: &IdChecks,
        duplicates: &Duplicates,
        is_refused: impl Fn(Option<EntityId>, u32) -> bool,
    ) {
        let now = self.effects.now;
        for check in &ids.checks {
            let (scope, position) = check.scope();
            if let Some(entity) =
                self.entities.get(&check.entity).filter(|_| duplicates.contains_key(&(scope, position)))
            {
                entity.identity.duplicates.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
            }
            let is_dropped =
                duplicates.contains_key(&(scope, position)) || duplicates.contains_key(&(None, position));
            let entity =
                self.entities.get(&check.entity).filter(|_| !is_dropped && !is_refused(scope, position));
            let Some([mut current, previous]) = entity.map(|entity| entity.definition.id_generations) else {
                continue;
            };
            if current.0 == 0 || now >= current + check.window && now > current {
                if previous.0 > 0 {
                    let generation = |began: u64| Kind::Seen.of(check.entity).and(began);
                    self.open.batch.delete_range(generation(previous.0)..generation(previous.0 + 1));
                }
                self.redefine(check.entity, |definition| definition.id_generations = [now, current]);
                current = now;
            }
            let mut value = Vec::new();
            value.put(now.0);
            self.open.batch.put(key(check.entity, current, check.hash), value);
            let (set, last_batch) = &mut self.recent_ids.sets[0];
            set.insert((check.entity, check.hash), now);
            *last_batch = self.open.number;
        }
    }
}
