//! What each consumer may get next, and what it is owed.

use std::time::{Duration, Instant};

use amqp10_router::Want;

use super::{Client, Expected, MAX_PRIORITY, Model};
use crate::harness::{Letter, Received, Signal};

impl Client {
    fn wants(&self, letter: &Letter) -> bool {
        letter.colour.is_some_and(|colour| self.colours.contains(&colour))
    }
}

impl Model {
    fn group_admits(&self, client: &Client, message: &Expected) -> bool {
        message.group().and_then(|group| self.owners.get(&group)).is_none_or(|owner| *owner == client.number)
    }

    fn ready_for(&self, client: &Client) -> impl Iterator<Item = &Letter> {
        (self.live.values())
            .filter(|it| !it.is_held && it.deferred_as.is_none() && !client.skipped.contains(&it.letter.id))
            .filter(|it| client.wants(&it.letter) && self.group_admits(client, it))
            .map(|it| &it.letter)
    }

    /// Returns how many messages the client got. One that has not been woken does not ask.
    pub(super) fn take(&mut self, client: usize) -> usize {
        if !self.clients[client].taker.is_awake() {
            return 0;
        }
        let credit = self.rng.choice([1, 3, 20, 200]).unwrap();
        let bytes = self.rng.choice([1, 20_000, usize::MAX, usize::MAX]).unwrap();
        let want = Want { credit, messages: self.rng.u32(..=credit), bytes, drain: self.rng.u8(..10) == 0 };
        let (received, _) = self.clients[client].taker.take(want);
        assert!(received.len() <= want.messages as usize);
        received.iter().for_each(|message| self.check_delivery(client, message));
        received.len()
    }

    fn check_delivery(&mut self, client: usize, message: &Received) {
        let id = message.id;
        let expected = self.live.get(&id).unwrap_or_else(|| panic!("{id} has left the queue"));
        assert!(expected.deferred_as.is_none(), "{id} is deferred");
        assert!(!expected.is_held, "{id} is with two consumers");
        assert!(!self.clients[client].skipped.contains(&id), "{id} came back to a consumer that skipped it");
        assert!(self.clients[client].wants(&expected.letter), "{id} does not match the selector");
        assert!(self.group_admits(&self.clients[client], expected), "the group of {id} is with another");
        let lane = |letter: &Letter| letter.priority.min(MAX_PRIORITY);
        let overtaken = self.ready_for(&self.clients[client]).find(|other| {
            lane(other) == lane(&expected.letter) && other.id < id
                || lane(other) > lane(&expected.letter) && other.id < self.synced.max(id)
        });
        assert!(overtaken.is_none(), "{:?} overtook {overtaken:?}", expected.letter);

        let fewest = expected.failures + u32::from(expected.is_suspect);
        let most = expected.failures + u32::from(expected.may_be_suspect);
        let count = message.header.delivery_count;
        assert!((fewest..=most).contains(&count), "{id} has count {count}, not {fewest} to {most}");
        let is_first = !expected.is_acquired && count == 0;
        assert_eq!(message.header.first_acquirer, is_first, "first-acquirer of {id}");
        assert_eq!(message.annotation("x-edit"), expected.edit.as_deref());

        self.owners.extend(expected.group().map(|group| (group, self.clients[client].number)));
        self.live.get_mut(&id).unwrap().is_held = true;
        self.clients[client].held.push((id, message.lock));
    }

    /// If somebody is owed a message, wake-ups alone must lead to a delivery.
    pub(super) fn demand_progress(&mut self) {
        let is_owed = |client: &Client| {
            let may_be_on_trial = client.held.iter().any(|(id, _)| self.live[id].losses >= 2);
            !may_be_on_trial && client.held.len() < 256 && self.ready_for(client).next().is_some()
        };
        if !self.clients.iter().any(is_owed) {
            return;
        }
        let deadline = Instant::now() + Duration::from_secs(20);
        while (0..self.clients.len()).map(|client| self.take(client)).sum::<usize>() == 0 {
            assert!(Instant::now() < deadline, "consumers are woken, but get nothing");
            Signal::wait_until("a ready message", || self.clients.iter().any(|it| it.taker.is_awake()));
        }
    }
}
