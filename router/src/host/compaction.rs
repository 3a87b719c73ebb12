//! Compacting streams, so that they keep the newest message of each group id.
//!
//! A round first brings an index on disk, of each key's newest message, up to date. Then it goes through
//! the stream, oldest first, and removes what the index does not name. Memory holds one page at a time.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use amqp10_codec::{BodySection, ValueRef};
use siphasher::sip128::SipHasher24;

use super::{Destination, Host};
use crate::store::encoding::{Put, Reader};
use crate::store::keys::{Key, Kind, tail};
use crate::store::load::{Index, Load};
use crate::time::earliest;
use crate::topology::EntityId;
use crate::{Delivery, Timestamp};

/// A stream rests between rounds for this many times as long as the last took.
const REST_FACTOR: u32 = 10;
/// And this many times as long, while less than a tenth of it is new.
const TRICKLE_REST_FACTOR: u32 = 200;
const INDEX_PAGE: usize = 4096;

/// What the last round left to do.
#[derive(Clone, Copy)]
pub(crate) struct Round {
    ended: Instant,
    took: Duration,
    retained_from: u64,
    grace: Duration,
    /// When the first message with no body has had its grace.
    next_deletion: Option<Timestamp>,
}

fn index_key(stream: EntityId, message: &Delivery) -> Option<Key> {
    let hash = SipHasher24::new().hash(message.message().group_id()?.as_bytes());
    Some(Kind::Newest.of(stream).and(hash.h1).and(hash.h2))
}

/// Clients that must send a body send null for none.
fn deletes_its_key(message: &Delivery) -> bool {
    let is_null = |section| matches!(section, BodySection::Value(value) if ValueRef::decode(value).is_ok_and(ValueRef::is_null));
    message.external_size().is_none() && message.message().original().body().all(is_null)
}

impl Host {
    /// Gives a round to each stream that needs one. It blocks its thread on the disk.
    pub(crate) async fn compact_streams(
        &self,
        rounds: &mut HashMap<EntityId, Round>,
        earlier: &HashMap<EntityId, Round>,
    ) {
        let streams: Vec<_> = self.operate(|state| {
            let ids = state.names[crate::EntityKind::Stream as usize].ids();
            let compacted =
                ids.filter_map(|id| Some((id, state.entities[&id].definition.settings.compaction?)));
            compacted.map(|(id, grace)| (self.destination(state, id), grace)).collect()
        });
        for (stream, grace) in streams {
            let last = earlier.get(&stream.id()).copied();
            rounds.extend(stream.compact(grace, last).await.or(last).map(|round| (stream.id(), round)));
        }
    }
}

impl Destination {
    async fn compact(&self, grace: Duration, last: Option<Round>) -> Option<Round> {
        let (began, now) = (Instant::now(), Timestamp::now());
        let (retained, indexed, end) =
            self.with_queue(|queue, _| (queue.retained(), queue.reached(), queue.stored_end()))?;
        let kept = self.with_queue(|queue, _| queue.counts().messages)?;
        let rest = if (end - indexed) * 10 < kept { TRICKLE_REST_FACTOR } else { REST_FACTOR };
        if last.is_some_and(|last| began < last.ended + last.took * rest) {
            return None;
        }
        let swept = last.filter(|last| {
            indexed == end && last.grace == grace && last.next_deletion.is_none_or(|time| now < time)
        });
        self.index(indexed..end).await?;
        let next_deletion = match swept {
            Some(last) => last.next_deletion,
            None => self.remove_outdated(end, now, grace).await?,
        };
        if last.map_or(1, |last| last.retained_from) < retained.start {
            self.prune_index(retained.start).await?;
        }
        Some(Round {
            ended: Instant::now(),
            took: began.elapsed(),
            retained_from: retained.start,
            grace,
            next_deletion,
        })
    }

    /// The messages of the next few chunks, which it takes off the front of `span`.
    fn next_page(&self, span: &mut Range<u64>) -> Option<Vec<Delivery>> {
        let run = self
            .with_queue(|queue, _| queue.stored_span(span.start))
            .filter(|_| !self.host.services().journal.is_stopped())?;
        let Some(run) = run.map(|run| run.start..run.end.min(span.end)).filter(|run| !run.is_empty()) else {
            span.start = span.end;
            return Some(Vec::new());
        };
        let (services, load) = (self.host.services(), Load::of(run.clone(), Index::All));
        let loaded = services.read_now(|store| store.load(self.id(), &load, &services.cache))?;
        let mut page = self
            .with_queue(|queue, effects| queue.show(&loaded, None, effects.now))?
            .map_err(|it| services.fail(it))
            .ok()?;
        page.retain(|message| span.contains(&message.lock().sequence));
        span.start = loaded
            .chunks
            .last()
            .filter(|_| loaded.cut_short)
            .map_or(run.end, |stored| stored.span().end)
            .min(span.end);
        Some(page)
    }

    async fn index(&self, mut span: Range<u64>) -> Option<()> {
        while !span.is_empty() {
            let page = self.next_page(&mut span)?;
            let entries: Vec<_> =
                page.iter().filter_map(|it| Some((index_key(self.id(), it)?, it.lock().sequence))).collect();
            let ticket = self.host.operate(|state| {
                state.with_queue(self.id(), |queue, _| queue.set_reached(span.start))?;
                for (key, sequence) in entries {
                    let mut value = Vec::new();
                    value.put(sequence);
                    state.open.batch.put(key, value);
                }
                Some(state.ticket())
            });
            self.host.synced(ticket?).await;
        }
        Some(())
    }

    /// Returns when the next message with no body will have had its grace.
    async fn remove_outdated(&self, end: u64, now: Timestamp, grace: Duration) -> Option<Option<Timestamp>> {
        // A group that still holds an old value has to get the message that deletes it.
        let needed_from = self.host.operate(|state| {
            let groups =
                state.entities.get(&self.id())?.subscriptions.ids().map(|id| &state.entities[&id].queue);
            Some(
                groups
                    .filter(|group| group.counts().messages > 0)
                    .map(|group| group.reached())
                    .min()
                    .unwrap_or(u64::MAX),
            )
        })?;
        let (mut span, mut next_deletion, services) = (0..end, None, self.host.services());
        while !span.is_empty() {
            let page = self.next_page(&mut span)?;
            for chunk in page.chunk_by(|one, next| std::sync::Arc::ptr_eq(&one.chunk, &next.chunk)) {
                let (mut dead, mut deleted) = (Vec::new(), Vec::new());
                for (message, key) in chunk.iter().filter_map(|it| Some((it, index_key(self.id(), it)?))) {
                    let read = |value: &[u8]| Reader::new(value, "compaction index").number::<u64>();
                    let newest =
                        services.read_now(|store| store.get(&key)?.map(|value| read(&value)).transpose())?;
                    let (sequence, deletion) = (
                        message.lock().sequence,
                        deletes_its_key(message).then(|| message.enqueued() + grace),
                    );
                    if newest.is_some_and(|newest| newest > sequence) {
                        dead.push(sequence);
                    } else if sequence < needed_from && deletion.is_some_and(|time| time <= now) {
                        dead.push(sequence);
                        deleted.push(key);
                    } else {
                        next_deletion = earliest(next_deletion, deletion);
                    }
                }
                if let Some(first) = dead.first() {
                    let written = self
                        .with_resident(*first..end, |queue, _| queue.compact(&dead, services.new_id()))
                        .await;
                    // If an old value had to stay, so must the message that deletes it: the round ends.
                    let written = written.or_else(|| {
                        (self.with_queue(|queue, _| queue.retained().start)? > *first).then_some(0)
                    })?;
                    self.host.operate(|state| {
                        state.open.add_bytes(written);
                        deleted.into_iter().for_each(|key| state.open.batch.delete(key));
                    });
                }
            }
            self.host.synced(self.host.flush()).await;
        }
        Some(next_deletion)
    }

    /// Drops the entries of keys whose newest message retention has removed.
    async fn prune_index(&self, floor: u64) -> Option<()> {
        let (index, mut next) = (|| Kind::Newest.of(self.id()), Some([0, 0]));
        while let Some([high, low]) = next.take() {
            let (mut stale, mut seen) = (Vec::new(), 0);
            self.host.services().read_now(|store| {
                store.scan(index().and(high).and(low)..Kind::Newest.of(self.id() + 1), |key, value| {
                    let [high, low] = tail(key)?;
                    seen += 1;
                    if seen > INDEX_PAGE {
                        next = Some([high, low]);
                    } else if Reader::new(value, "compaction index").number::<u64>()? < floor {
                        stale.push(index().and(high).and(low));
                    }
                    Ok(next.is_none())
                })
            })?;
            self.host.operate(|state| stale.into_iter().for_each(|key| state.open.batch.delete(key)));
            self.host.synced(self.host.flush()).await;
        }
        Some(())
    }
}
