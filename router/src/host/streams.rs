//! Streams: where a reader starts, and keeping the consumer groups fed.

use std::sync::Arc;
use std::task::Waker;

use super::state::State;
use super::{Attachment, Destination, Host, Ticket};
use crate::topology::{EntityId, GROUPS, Role};
use crate::{Address, EntityKind, Lifetime, Refusal, Timestamp};

/// A place in a stream.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Start {
    /// The oldest message that it still has.
    First,
    /// The newest.
    Last,
    /// The next to come.
    Next,
    /// This offset; or the next to come, if it is beyond that.
    Offset(u64),
    /// The first message that it took in at this time or later.
    Time(Timestamp),
}

impl Destination {
    /// The sequence number of a place in this stream.
    pub(super) fn locate(&self, start: Start) -> Result<u64, Refusal> {
        let ends = self.with_queue(|queue, _| (queue.retained(), queue.stored_end()));
        let (retained, stored_end) = ends.ok_or_else(|| Refusal::Deleted(self.name().to_owned()))?;
        Ok(match start {
            Start::First => retained.start,
            Start::Last => (retained.end - 1).max(retained.start),
            Start::Next => retained.end,
            Start::Offset(offset) => offset.saturating_add(1).min(retained.end),
            Start::Time(time) => {
                let found = self
                    .host
                    .services()
                    .read_now(|store| store.seek_time(self.id(), retained.start..stored_end, time));
                found.unwrap_or(retained.end)
            }
        })
    }
}

impl Host {
    fn stream_of(&self, group: Address) -> Option<Destination> {
        let (name, _) = group.group()?;
        self.resolve(
            Address { ignores_case: group.ignores_case, ..Address::of(EntityKind::Stream, name) },
            None,
        )
        .ok()
    }

    /// If the address is that of a stream's consumer group: attaches to that, and creates it at `start` if
    /// it is new.
    pub fn join_group(
        &self,
        address: Address,
        start: Start,
        waker: &Waker,
    ) -> Option<Result<Attachment, Refusal>> {
        let ((_, name), stream) =
            (address.group().filter(|_| !address.dead_letters)?, self.stream_of(address)?);
        Some(Address::check_name(name).and_then(|()| stream.locate(start)).and_then(|sequence| {
            self.operate(|state| {
                if let Ok(id) = state.find(address, None) {
                    return Ok(self.link(state, id, None, waker));
                }
                let parent = state
                    .entities
                    .get(&stream.id())
                    .ok_or_else(|| Refusal::Deleted(stream.name().to_owned()))?;
                let (role, settings) = (
                    Role::Group { parent: stream.id(), name: Arc::from(name) },
                    parent.definition.settings.for_group(),
                );
                state.check_room_for(1)?;
                let id = state.create(
                    &format!("{}{GROUPS}{name}", stream.name()),
                    role,
                    Lifetime::Durable,
                    settings,
                );
                state.with_queue(id, |queue, _| queue.set_reached(sequence));
                let ticket = state.ticket();
                Ok(self.link(state, id, Some(ticket), waker))
            })
        }))
    }

    /// Moves a consumer group, back or forward. Its members stay, and keep what they hold.
    pub fn rewind(&self, group: Address, start: Start) -> Result<Ticket, Refusal> {
        let sequence = self.stream_of(group).ok_or_else(|| group.not_found())?.locate(start)?;
        self.operate(|state| {
            let id = state.find(group, None)?;
            if !matches!(state.entities[&id].definition.role, Role::Group { .. }) {
                return Err(Refusal::NotAllowed(format!("'{group}' is not a consumer group")));
            }
            state.with_queue(id, |queue, effects| queue.rewind(sequence, effects));
            Ok(state.ticket())
        })
    }
}

impl State {
    /// Brings the groups that have been called up to date with their streams.
    pub(super) fn feed_groups(&mut self) {
        // A group calls itself again only after a feeding that has brought it nearer to having enough.
        while let Some((stream, group)) = self.groups_to_feed.pop() {
            let Some(source) = self.entities.get(&stream).map(|entity| &entity.queue) else { continue };
            let (retained, end) = (source.retained(), source.next_sequence());
            let Some(queue) = self.entities.get_mut(&group).map(|entity| &mut entity.queue) else { continue };
            let (has_lost, reached) = (queue.follow(retained), queue.reached());
            let portion = (reached < end && queue.is_hungry())
                .then(|| self.with_queue(stream, |queue, _| queue.portion(reached)));
            let portion = portion.flatten().filter(|portion| portion.end > reached);
            if has_lost || portion.is_some() {
                self.with_queue(group, |queue, effects| {
                    portion.into_iter().for_each(|portion| queue.feed(portion, effects));
                    queue.wake(effects);
                });
            }
        }
    }

    /// How many messages a group has yet to settle. It counts some that compaction has removed.
    pub(super) fn lag(&self, group: EntityId) -> Option<u64> {
        let entity = &self.entities[&group];
        let Role::Group { parent, .. } = entity.definition.role else { return None };
        let retained = self.entities.get(&parent)?.queue.retained();
        Some(
            entity.queue.counts().messages
                + retained.end.saturating_sub(entity.queue.reached().max(retained.start)),
        )
    }
}
