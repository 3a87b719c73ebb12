//! Random use of one queue or subscription, checked against a plain list of its messages.
//!
//! A seed fixes the choices. What each take finds also depends on the router's threads.

mod claims;
mod inspecting;
mod sending;
mod settling;
mod streams;
mod taking;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use amqp10_router::{Lock, QueueSettings, Verb};
use fastrand::Rng;

use self::settling::Open;
use crate::harness::{HOUR, Letter, QUEUE, Rig, TOPIC, Taker, ids};

const COLOURS: u8 = 8;
const MAX_DELIVERIES: u32 = 3;
const MAX_PRIORITY: u8 = 7;
/// A queue that forwards to the entrance.
const RELAY: &str = "relay";
const STEPS: usize = 1500;

#[derive(Default)]
struct Expected {
    letter: Letter,
    is_held: bool,
    is_acquired: bool,
    /// Its sequence number, once it is deferred.
    deferred_as: Option<u64>,
    /// It was skipped, in this run.
    has_left_group: bool,
    failures: u32,
    strikes: u32,
    losses: u32,
    edit: Option<String>,
    /// A router stopped with consumers attached, so its count may be one higher.
    may_be_suspect: bool,
    /// It was held at the time, so its count must be.
    is_suspect: bool,
}

impl Expected {
    fn group(&self) -> Option<u8> {
        self.letter.group.filter(|_| !self.has_left_group)
    }
}

struct Client {
    number: usize,
    taker: Taker,
    /// What its selector matches.
    colours: Range<u8>,
    /// In the order in which it got them.
    held: Vec<(u64, Lock)>,
    skipped: BTreeSet<u64>,
}

/// Another subscription of the topic, which nobody reads until the end.
struct Sibling {
    path: String,
    ids: BTreeSet<u64>,
}

struct Model {
    rng: Rng,
    clients: Vec<Client>,
    open: Option<Open>,
    rig: Rig,
    /// Where messages are sent, and the queue that is modelled.
    entrance: &'static str,
    path: String,
    /// With a topic, each subscription leaves out one colour. The modelled one leaves out 0.
    siblings: Vec<Sibling>,
    has_groups: bool,
    /// Messages go through [`RELAY`], and so many have.
    relayed: Option<u64>,
    /// The message ids that the entrance has taken.
    seen: BTreeSet<u64>,
    /// The number of the client that each group is with.
    owners: BTreeMap<u8, usize>,
    live: BTreeMap<u64, Expected>,
    dead: BTreeMap<u64, (Expected, &'static str)>,
    joined: usize,
    next_id: u64,
    published: u64,
    /// The messages before this one are known to be on disk.
    synced: u64,
    consumed: u64,
}

impl Model {
    /// Any four seeds in a row try a queue and a topic, with groups and without, directly and through a relay.
    fn new(seed: u64) -> Self {
        let settings = QueueSettings {
            max_deliveries: Some(MAX_DELIVERIES),
            max_priority: MAX_PRIORITY,
            dead_letter_expired: true,
            dedupe_window: seed.is_multiple_of(2).then_some(HOUR),
            ..QueueSettings::default()
        };
        let rig = Rig::with_queue(settings.clone());
        let all_but = |colour: u8, settings| {
            rig.declare_subscription(&colour.to_string(), &format!("colour <> {colour}"), settings)
        };
        let sibling =
            |colour| Sibling { path: all_but(colour, QueueSettings::default()), ids: BTreeSet::new() };
        let (entrance, path, siblings) = match seed % 2 {
            0 => (QUEUE, QUEUE.to_owned(), Vec::new()),
            _ => (TOPIC, all_but(0, settings), (1..COLOURS).map(sibling).collect()),
        };
        if entrance == TOPIC {
            rig.update(TOPIC, QueueSettings { dedupe_window: Some(HOUR), ..QueueSettings::default() })
                .unwrap();
        }
        rig.declare(
            RELAY,
            QueueSettings {
                forward_to: Some(entrance.to_owned()),
                max_priority: 0,
                ..QueueSettings::default()
            },
        );
        Self {
            relayed: seed.is_multiple_of(3).then_some(0),
            seen: BTreeSet::new(),
            rng: Rng::with_seed(seed),
            clients: Vec::new(),
            open: None,
            rig,
            entrance,
            path,
            siblings,
            has_groups: seed % 4 >= 2,
            owners: BTreeMap::new(),
            live: BTreeMap::new(),
            dead: BTreeMap::new(),
            joined: 0,
            next_id: 0,
            published: 0,
            synced: 0,
            consumed: 0,
        }
    }

    fn join(&mut self, colours: Range<u8>) {
        let taker = match colours == (0..COLOURS) {
            true => self.rig.consumer(&self.path),
            false => self
                .rig
                .selector(&self.path, &format!("colour >= {} AND colour < {}", colours.start, colours.end)),
        };
        self.joined += 1;
        self.clients.push(Client {
            number: self.joined,
            taker,
            colours,
            held: Vec::new(),
            skipped: BTreeSet::new(),
        });
    }

    fn step(&mut self) {
        if self.clients.is_empty() || self.clients.len() < 4 && self.rng.u8(..20) == 0 {
            let colours =
                self.rng.choice([0..COLOURS, 0..COLOURS, 0..COLOURS, 0..4, 3..COLOURS, 5..6]).unwrap();
            self.join(colours);
        }
        let client = self.rng.usize(..self.clients.len());
        match self.rng.u8(..200) {
            0..30 => self.publish(),
            30..70 => drop(self.take(client)),
            70..105 => self.demand_progress(),
            105..172 => self.settle(client),
            172..177 => self.fetch_deferred(),
            177 => self.peek(),
            178..188 => self.transact(),
            188..196 => self.leave(client),
            196..199 => self.rig.evict(),
            _ => self.restart(),
        }
        // An expired or doomed message may still be on its way to the dead letters.
        let counts = self.rig.counts(&self.path);
        let enlisted = self.open.as_ref().map_or(0, |open| open.settlements.len());
        let held = (enlisted + self.clients.iter().map(|client| client.held.len()).sum::<usize>()) as u64;
        assert_eq!((counts.published, counts.consumed, counts.locked), (self.published, self.consumed, held));
        assert_eq!(counts.messages + counts.dead_lettered, (self.live.len() + self.dead.len()) as u64);
        assert_eq!(counts.deferred, self.deferred().count() as u64);
        assert!(counts.dead_lettered <= self.dead.len() as u64);
    }

    fn restart(&mut self) {
        if self.rng.bool() {
            (0..self.clients.len()).for_each(|_| self.leave(0));
        }
        self.rig.restart();
        let is_crash = !self.clients.is_empty() || self.live.values().any(|it| it.is_held);
        for expected in self.live.values_mut() {
            expected.may_be_suspect |= is_crash;
            expected.is_suspect |= std::mem::take(&mut expected.is_held) && expected.letter.confirmed;
            expected.has_left_group = false;
        }
        (self.open, self.synced) = (None, self.next_id);
        self.clients.clear();
        self.owners.clear();
    }

    /// Everything that is left comes out, once, and the disk is then empty.
    fn finish(mut self) {
        (0..self.clients.len()).for_each(|_| self.leave(0));
        if self.open.is_some() {
            self.transact();
        }
        self.join(0..COLOURS);
        while !self.live.is_empty() {
            self.fetch_deferred();
            self.demand_progress();
            let Client { taker, held, .. } = &mut self.clients[0];
            for (id, lock) in held.drain(..) {
                assert_eq!(taker.try_settle(&[lock], &Verb::Complete.into()), 1);
                self.live.remove(&id);
            }
        }
        let dead_letters = format!("{}/$DeadLetterQueue", self.path);
        for letter in self.rig.consumer(&dead_letters).consume(self.dead.len()) {
            let (expected, reason) = self.dead.remove(&letter.id).expect("an unexpected dead letter");
            assert_eq!((letter.reason(), letter.header.delivery_count), (reason, expected.failures));
            assert_eq!(letter.annotation("x-edit"), expected.edit.as_deref());
        }
        for counts in [self.rig.counts(&self.path), self.rig.counts(&dead_letters)] {
            assert_eq!((counts.messages, counts.bytes, counts.locked_bytes), (0, 0, 0));
        }
        for sibling in &self.siblings {
            let mut taker = self.rig.consumer(&sibling.path);
            if self.rng.u8(..3) == 0 {
                assert_eq!(BTreeSet::from_iter(ids(&taker.consume(sibling.ids.len()))), sibling.ids);
                assert!(taker.drain().is_empty());
            }
            taker.unsubscribe().unwrap();
        }
        assert_eq!(self.rig.leftovers(), ['d'].into(), "only message ids are left");
    }
}

/// `MODEL_SEEDS=500 cargo test -p amqp10-router model` searches further.
fn seeds() -> Range<u64> {
    0..std::env::var("MODEL_SEEDS").map_or(4, |seeds| seeds.parse().unwrap())
}

#[test]
fn queue_behaves_like_a_list_of_its_messages() {
    for seed in seeds() {
        println!("seed {seed}");
        let mut model = Model::new(seed);
        (0..STEPS).for_each(|_| model.step());
        model.finish();
    }
}
