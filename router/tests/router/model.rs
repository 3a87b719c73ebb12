//! Random use of one queue, checked against a plain list of its messages.
//!
//! A seed fixes the choices. What each take finds also depends on the router's threads.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use amqp10_router::{Death, DeathReason, Departure, Edits, Lock, QueueSettings, Verb, Verdict, Want};
use fastrand::Rng;

use crate::harness::{DEAD_LETTERS, Letter, QUEUE, Received, Rig, Signal, Taker};

const MAX_DELIVERIES: u32 = 3;
const MAX_PRIORITY: u8 = 7;
const STEPS: usize = 1500;

struct Expected {
    letter: Letter,
    is_held: bool,
    is_acquired: bool,
    failures: u32,
    strikes: u32,
    losses: u32,
    edit: Option<String>,
    /// A router stopped with consumers attached, so its count may be one higher.
    may_be_suspect: bool,
    /// It was held at the time, so its count must be.
    is_suspect: bool,
}

struct Client {
    taker: Taker,
    /// In the order in which it got them.
    held: Vec<(u64, Lock)>,
    skipped: BTreeSet<u64>,
}

struct Model {
    rng: Rng,
    clients: Vec<Client>,
    rig: Rig,
    live: BTreeMap<u64, Expected>,
    dead: BTreeMap<u64, (Expected, &'static str)>,
    published: u64,
    /// The messages before this one are known to be on disk.
    synced: u64,
    consumed: u64,
}

impl Model {
    fn new(seed: u64) -> Self {
        let rig = Rig::with_queue(QueueSettings {
            max_deliveries: Some(MAX_DELIVERIES),
            max_priority: MAX_PRIORITY,
            dead_letter_expired: true,
            ..QueueSettings::default()
        });
        let (rng, live, dead) = (Rng::with_seed(seed), BTreeMap::new(), BTreeMap::new());
        Self { rng, clients: Vec::new(), rig, live, dead, published: 0, synced: 0, consumed: 0 }
    }

    fn step(&mut self) {
        if self.clients.is_empty() || self.clients.len() < 4 && self.rng.u8(..20) == 0 {
            let taker = self.rig.consumer(QUEUE);
            self.clients.push(Client { taker, held: Vec::new(), skipped: BTreeSet::new() });
        }
        let client = self.rng.usize(..self.clients.len());
        match self.rng.u8(..200) {
            0..30 => self.publish(),
            30..70 => drop(self.take(client)),
            70..105 => self.demand_progress(),
            105..188 => self.settle(client),
            188..196 => self.leave(client),
            196..199 => self.rig.evict(),
            _ => self.restart(),
        }
        // An expired or doomed message may still be on its way to the dead letters.
        let counts = self.rig.counts(QUEUE);
        let held = self.clients.iter().map(|client| client.held.len() as u64).sum();
        assert_eq!((counts.published, counts.consumed, counts.locked), (self.published, self.consumed, held));
        assert_eq!(counts.messages + counts.dead_lettered, (self.live.len() + self.dead.len()) as u64);
        assert!(counts.dead_lettered <= self.dead.len() as u64);
    }

    fn publish(&mut self) {
        let (confirmed, is_mixed) = (self.rng.bool(), self.rng.bool());
        let count = if self.rng.u8(..12) == 0 { self.rng.usize(50..300) } else { self.rng.usize(1..8) };
        let letters: Vec<_> = (0..count).map(|_| self.compose(confirmed, is_mixed)).collect();
        let receipt = self.rig.offer(QUEUE, letters);
        assert_eq!(receipt.refused, []);
        if confirmed && self.rng.bool() {
            self.rig.wait_for(receipt.ticket);
            self.synced = self.published;
        }
    }

    fn compose(&mut self, confirmed: bool, is_mixed: bool) -> Letter {
        let rng = &mut self.rng;
        let size = match rng.u16(..2000) {
            0 => rng.usize(1 << 20..3 << 20),
            1..40 => rng.usize(10_000..100_000),
            _ => rng.usize(16..600),
        };
        let priority = if is_mixed { rng.choice([0, 4, 4, 7, 200]).unwrap() } else { 4 };
        let letter = Letter::new(self.published).size(size).priority(priority).confirmed(confirmed);
        let (letter, has_expired) = match rng.u8(..40) {
            0 => (letter.expired(), true),
            1 => (letter.ttl(3_600_000), false),
            _ => (letter, false),
        };
        self.published += 1;
        let expected = Expected {
            letter,
            is_held: false,
            is_acquired: false,
            failures: 0,
            strikes: 0,
            losses: 0,
            edit: None,
            may_be_suspect: false,
            is_suspect: false,
        };
        if has_expired {
            self.dead.insert(letter.id, (expected, "expired"));
        } else {
            self.live.insert(letter.id, expected);
        }
        letter
    }

    fn ready_for(&self, client: &Client) -> impl Iterator<Item = &Letter> {
        let is_ready = |it: &&Expected| !it.is_held && !client.skipped.contains(&it.letter.id);
        self.live.values().filter(is_ready).map(|it| &it.letter)
    }

    /// Returns how many messages the client got. One that has not been woken does not ask.
    fn take(&mut self, client: usize) -> usize {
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
        assert!(!expected.is_held, "{id} is with two consumers");
        assert!(!self.clients[client].skipped.contains(&id), "{id} came back to a consumer that skipped it");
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

        self.live.get_mut(&id).unwrap().is_held = true;
        self.clients[client].held.push((id, message.lock));
    }

    /// If somebody is owed a message, wake-ups alone must lead to a delivery.
    fn demand_progress(&mut self) {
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

    fn settle(&mut self, client: usize) {
        let verb = match self.rng.u8(..16) {
            0 => Verb::Restore,
            1 => Verb::Release,
            2..5 => Verb::Fail,
            5 => Verb::Skip { failed: self.rng.bool() },
            6 => Verb::DeadLetter(Death::new(DeathReason::Rejected, "no")),
            _ => Verb::Complete,
        };
        let edit = (self.rng.u8(..5) == 0).then(|| self.rng.u32(..).to_string());
        let annotations = edit.iter().map(|edit| ("x-edit", edit.as_str())).collect();
        let verdict = Verdict { verb, edits: Edits { annotations, ..Edits::default() } };
        let share = self.rng.choice([0.1, 0.5, 1.0]).unwrap();
        let Client { taker, held, skipped } = &mut self.clients[client];
        let (ids, locks): (Vec<_>, Vec<_>) = held.extract_if(.., |_| self.rng.f32() < share).unzip();
        assert_eq!(taker.try_settle(&locks, &verdict), locks.len());
        assert_eq!(taker.try_settle(&locks, &Verb::Complete.into()), 0, "a lock is settled only once");
        if matches!(verdict.verb, Verb::Skip { .. }) {
            skipped.extend(&ids);
        }
        for id in ids {
            if edit.is_some() {
                self.live.get_mut(&id).unwrap().edit.clone_from(&edit);
            }
            match verdict.verb {
                Verb::Complete => {
                    self.live.remove(&id);
                    self.consumed += 1;
                }
                Verb::Restore => self.live.get_mut(&id).unwrap().is_held = false,
                Verb::Release => self.put_back(id, false, false),
                Verb::Fail => self.put_back(id, true, true),
                Verb::Skip { failed } => self.put_back(id, failed, failed),
                Verb::DeadLetter(_) => self.bury(id, "rejected"),
            }
        }
    }

    fn put_back(&mut self, id: u64, failure: bool, strike: bool) {
        let expected = self.live.get_mut(&id).unwrap();
        (expected.is_held, expected.is_acquired) = (false, true);
        expected.failures += u32::from(failure);
        expected.strikes += u32::from(strike);
        if expected.strikes == MAX_DELIVERIES {
            self.bury(id, "delivery-limit");
        }
    }

    fn bury(&mut self, id: u64, reason: &'static str) {
        self.dead.insert(id, (self.live.remove(&id).unwrap(), reason));
    }

    fn leave(&mut self, client: usize) {
        let departure = self.rng.choice([Departure::Release, Departure::Fail, Departure::Lost]).unwrap();
        let Client { taker, held, .. } = self.clients.swap_remove(client);
        taker.leave(departure);
        let (failure, is_lost) = (departure != Departure::Release, departure == Departure::Lost);
        for (index, (id, _)) in held.into_iter().enumerate() {
            self.live.get_mut(&id).unwrap().losses += u32::from(is_lost);
            self.put_back(id, failure, failure && (!is_lost || index == 0));
        }
    }

    fn restart(&mut self) {
        if self.rng.bool() {
            (0..self.clients.len()).for_each(|_| self.leave(0));
        }
        self.rig.restart();
        for expected in self.live.values_mut().filter(|_| !self.clients.is_empty()) {
            expected.may_be_suspect = true;
            expected.is_suspect |= std::mem::take(&mut expected.is_held) && expected.letter.confirmed;
        }
        self.clients.clear();
        self.synced = self.published;
    }

    /// Everything that is left comes out, once, and the disk is then empty.
    fn finish(mut self) {
        (0..self.clients.len()).for_each(|_| self.leave(0));
        let taker = self.rig.consumer(QUEUE);
        self.clients.push(Client { taker, held: Vec::new(), skipped: BTreeSet::new() });
        while !self.live.is_empty() {
            self.demand_progress();
            let Client { taker, held, .. } = &mut self.clients[0];
            for (id, lock) in held.drain(..) {
                assert_eq!(taker.try_settle(&[lock], &Verb::Complete.into()), 1);
                self.live.remove(&id);
            }
        }
        for letter in self.rig.consumer(DEAD_LETTERS).consume(self.dead.len()) {
            let (expected, reason) = self.dead.remove(&letter.id).expect("an unexpected dead letter");
            assert_eq!((letter.reason(), letter.header.delivery_count), (reason, expected.failures));
            assert_eq!(letter.annotation("x-edit"), expected.edit.as_deref());
        }
        for counts in [self.rig.counts(QUEUE), self.rig.counts(DEAD_LETTERS)] {
            assert_eq!((counts.messages, counts.bytes, counts.locked_bytes), (0, 0, 0));
        }
        assert_eq!(self.rig.leftovers(), [].into());
    }
}

/// `MODEL_SEEDS=500 cargo test -p amqp10-router model` searches further.
#[test]
fn queue_behaves_like_a_list_of_its_messages() {
    for seed in 0..std::env::var("MODEL_SEEDS").map_or(4, |seeds| seeds.parse().unwrap()) {
        println!("seed {seed}");
        let mut model = Model::new(seed);
        (0..STEPS).for_each(|_| model.step());
        model.finish();
    }
}
