//! Random use of a stream, checked against a list of all that it ever took in.
//!
//! Compaction runs when it likes. So a message that a newer one of its key has superseded may be read or
//! not, until the model has waited for a round; every other message must be.

mod groups;

use std::collections::{HashMap, HashSet};

use amqp10_router::{QueueSettings, Start, Want};
use fastrand::Rng;

use self::groups::Group;
use crate::harness::{HOUR, Letter, Received, Rig, STREAM, TOPIC, Taker, want};

const STEPS: usize = 150;
const KEYS: u64 = 40;

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Kept,
    Superseded,
    Compacted,
}

struct Entry {
    letter: Letter,
    bytes: u64,
    fate: Fate,
}

/// What the stream should have, by offset.
#[derive(Default)]
struct Log {
    entries: Vec<Entry>,
    floor: usize,
}

impl Log {
    fn locate(&self, start: Start) -> usize {
        let end = self.entries.len();
        let offset = match start {
            Start::First => 0,
            Start::Last => end.saturating_sub(1),
            Start::Offset(offset) => end.min(offset as usize),
            Start::Next | Start::Time(_) => end,
        };
        offset.max(self.floor)
    }

    /// Checks that an offset names the message that it always did.
    fn offset_of(&self, received: &Received) -> usize {
        let offset = received.offset.unwrap() as usize;
        assert_eq!(received.id, self.entries[offset].letter.id, "at offset {offset}");
        offset
    }
}

struct Reader {
    taker: Taker,
    next: usize,
    colour: Option<u8>,
}

struct Model {
    rng: Rng,
    settings: QueueSettings,
    log: Log,
    newest: HashMap<u8, usize>,
    seen_ids: HashSet<u64>,
    next_id: u64,
    readers: Vec<Reader>,
    groups: Vec<Group>,
    rig: Rig,
}

impl Model {
    fn start(&mut self) -> Start {
        let offset = Start::Offset(self.rng.u64(..self.log.entries.len() as u64 + 10));
        [Start::First, Start::Last, Start::Next, offset, offset][self.rng.usize(..5)]
    }

    fn letter(&mut self, may_repeat: bool) -> Letter {
        self.next_id += 1;
        let (rng, id) = (&mut self.rng, self.next_id);
        let mut letter = Letter::new(id).size(rng.usize(16..3000)).colour(rng.u64(..3));
        letter = letter.priority(rng.u8(..10)).confirmed(rng.bool());
        if rng.u8(..8) > 0 {
            letter = letter.group(rng.u64(..KEYS));
        }
        if may_repeat { letter.message_id(rng.u64(id.saturating_sub(60)..=id)) } else { letter }
    }

    fn append(&mut self) {
        let (is_routed, most) = (self.rng.u8(..3) == 0, if self.rng.bool() { 3 } else { 80 });
        let letters: Vec<_> = (0..self.rng.usize(1..most)).map(|_| self.letter(!is_routed)).collect();
        self.rig.publish(if is_routed { TOPIC } else { STREAM }, letters.clone());
        // Nobody waits for messages that are not confirmed, but readers see them only once they are stored.
        self.rig.commit();
        for letter in letters {
            if is_routed && letter.colour == Some(0)
                || letter.message_id.is_some_and(|id| !self.seen_ids.insert(id))
            {
                continue;
            }
            let key = letter.group.filter(|_| self.settings.compaction.is_some());
            if let Some(older) = key.and_then(|key| self.newest.insert(key, self.log.entries.len())) {
                self.log.entries[older].fate = Fate::Superseded;
            }
            self.log.entries.push(Entry { letter, bytes: letter.encode().len() as u64, fate: Fate::Kept });
        }
        self.check_retention();
    }

    fn fits(&self, length: u64, bytes: u64) -> bool {
        self.settings.max_length.is_none_or(|most| length <= most)
            && self.settings.max_bytes.is_none_or(|most| bytes <= most)
    }

    /// Where retention would have the stream begin, if only these messages took up room.
    fn floor_counting(&self, takes_room: impl Fn(Fate) -> bool) -> usize {
        let (mut length, mut bytes) = (0, 0);
        let last_to_go = self.log.entries.iter().rposition(|entry| {
            if takes_room(entry.fate) {
                (length, bytes) = (length + 1, bytes + entry.bytes);
            }
            !self.fits(length, bytes)
        });
        last_to_go.map_or(0, |offset| offset + 1).max(self.log.floor)
    }

    fn check_retention(&mut self) {
        self.rig.await_counts(STREAM, |counts| self.fits(counts.messages, counts.bytes));
        let retained = self.rig.retained();
        assert_eq!(retained.end, self.log.entries.len() as u64, "offsets have no gaps");
        let floors =
            self.floor_counting(|it| it == Fate::Kept)..=self.floor_counting(|it| it != Fate::Compacted);
        assert!(floors.contains(&(retained.start as usize)), "{retained:?} does not begin in {floors:?}");
        let has_trimmed = std::mem::replace(&mut self.log.floor, retained.start as usize) < self.log.floor;
        self.groups.iter_mut().for_each(|group| group.follow(&self.log, has_trimmed));
    }

    fn add_reader(&mut self) {
        let (start, colour) = (self.start(), self.rng.bool().then(|| self.rng.u8(..3)));
        let selector = colour.map_or(String::new(), |colour| format!("colour = {colour}"));
        self.readers.truncate(2);
        let reader =
            Reader { taker: self.rig.replay(start, &selector), next: self.log.locate(start), colour };
        self.readers.insert(0, reader);
    }

    fn read(&mut self, at: usize, credit: u32) {
        let (reader, log) = (&mut self.readers[at], &self.log);
        let received = reader.taker.grant(Want { drain: true, ..want(credit) });
        let is_wanted = |entry: &Entry| reader.colour.is_none_or(|it| entry.letter.colour == Some(it));
        let is_due =
            |offset: &usize| log.entries[*offset].fate == Fate::Kept && is_wanted(&log.entries[*offset]);
        reader.next = reader.next.max(log.floor);
        for offset in received.iter().map(|it| log.offset_of(it)) {
            let entry = &log.entries[offset];
            assert!(
                offset >= reader.next && is_wanted(entry) && entry.fate != Fate::Compacted,
                "got {offset}"
            );
            assert_eq!((reader.next..offset).find(is_due), None, "skipped");
            reader.next = offset + 1;
        }
        if received.len() < credit as usize {
            assert_eq!((reader.next..log.entries.len()).find(is_due), None, "the drain ended early");
        }
    }

    /// A new run begins with a round of compaction.
    fn restart(&mut self) {
        self.rig.restart();
        self.readers.clear();
        self.groups.iter_mut().for_each(|group| group.lose_members(&self.log));
        if self.rng.bool() {
            let retained = &mut self.log.entries[self.log.floor..];
            retained.iter_mut().filter(|it| it.fate != Fate::Kept).for_each(|it| it.fate = Fate::Compacted);
            let kept = || retained.iter().filter(|it| it.fate == Fate::Kept);
            let size = (kept().count() as u64, kept().map(|it| it.bytes).sum());
            self.rig.await_counts(STREAM, |counts| (counts.messages, counts.bytes) == size);
        }
        self.check_retention();
    }

    fn step(&mut self) {
        let (start, credit, group) = (self.start(), self.rng.u32(1..100), self.rng.usize(..2));
        match self.rng.u8(..100) {
            0..25 => self.append(),
            25..30 => self.add_reader(),
            30..42 => (0..self.readers.len()).for_each(|at| self.read(at, credit)),
            42..45 => self.restart(),
            45..49 => self.rig.evict(),
            _ => match self.groups.get_mut(group) {
                Some(group) => group.step(&self.rig, &self.log, &mut self.rng, start),
                None => self.groups.push(Group::new(&self.rig, &self.log, self.groups.len(), start)),
            },
        }
        self.groups.iter().for_each(|group| group.check_lag(&self.rig, &self.log));
    }
}

fn run(seed: u64, settings: QueueSettings) {
    println!("seed {seed}");
    let settings = QueueSettings { dedupe_window: Some(HOUR), max_deliveries: None, ..settings };
    let rig = Rig::with_stream(settings.clone());
    rig.feed_stream("colour > 0");
    // The stream's part of a publication is then cut from chunks that a queue shares.
    rig.declare_subscription("all", "", QueueSettings::default());
    let mut model = Model {
        rng: Rng::with_seed(seed),
        settings,
        log: Log::default(),
        newest: HashMap::new(),
        seen_ids: HashSet::new(),
        next_id: 0,
        readers: Vec::new(),
        groups: Vec::new(),
        rig,
    };
    (0..STEPS).for_each(|_| model.step());
    (0..model.readers.len()).for_each(|at| model.read(at, 10_000));
    model.groups.iter_mut().for_each(|group| group.catch_up(&model.rig, &model.log));
    [STREAM, TOPIC].into_iter().for_each(|path| _ = model.rig.remove(path).unwrap());
    assert_eq!(model.rig.leftovers(), [].into());
}

/// `STREAM_SEEDS` sets how many seeds each test tries.
fn run_seeds(first: u64, settings: &QueueSettings) {
    let count = std::env::var("STREAM_SEEDS").map_or(2, |count| count.parse().unwrap());
    (first..first + count).for_each(|seed| run(seed, settings.clone()));
}

#[test]
fn stream_that_keeps_everything() {
    run_seeds(0, &QueueSettings::default());
}

#[test]
fn stream_with_retention() {
    run_seeds(
        1000,
        &QueueSettings { max_length: Some(200), max_bytes: Some(310_000), ..QueueSettings::default() },
    );
}

#[test]
fn compacted_stream() {
    run_seeds(2000, &QueueSettings { compaction: Some(HOUR), ..QueueSettings::default() });
}

#[test]
fn compacted_stream_with_retention() {
    run_seeds(
        3000,
        &QueueSettings { compaction: Some(HOUR), max_length: Some(150), ..QueueSettings::default() },
    );
}
