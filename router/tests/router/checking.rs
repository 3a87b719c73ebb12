//! A check passes what the router wrote, and names each record that has been tampered with.

use std::collections::BTreeSet;
use std::path::Path;

use amqp10_router::{CheckReport, QueueSettings, Start, Verb, check_directory};
use rocksdb::{DB, IteratorMode};

use crate::harness::{GROUP, HOUR, Letter, QUEUE, Rig, STREAM, TOPIC, after};

const SESSIONS: &str = "sessions";

/// Has every kind of record that outlasts a commit.
fn filled() -> Rig {
    let rig = Rig::with_stream(QueueSettings { compaction: Some(HOUR), ..QueueSettings::default() });
    rig.declare(
        QUEUE,
        QueueSettings { max_priority: 9, dedupe_window: Some(HOUR), ..QueueSettings::default() },
    );
    rig.publish(QUEUE, (0..10).map(|id| Letter::new(id).message_id(id)));
    let mut consumer = rig.consumer(QUEUE);
    let taken = consumer.receive(3);
    for (message, verb) in taken.chunks(1).zip([Verb::Complete, Verb::Fail, Verb::Defer]) {
        consumer.settle(message, verb);
    }
    rig.publish(QUEUE, [Letter::new(10).priority(9), Letter::new(11).not_before(after(3_600_000))]);
    rig.publish(QUEUE, [Letter::new(12).size(2_500_000)]);

    rig.declare(SESSIONS, QueueSettings { requires_group: true, ..QueueSettings::default() });
    rig.publish(SESSIONS, (0..4).map(|id| Letter::new(id).group(id % 2)));
    let mut work = rig.begin();
    let claimant = rig.claim(SESSIONS, 0).unwrap();
    work.set_group_state(&claimant, Some(b"state")).unwrap();
    work.commit(&rig).unwrap();

    for name in ["one", "two"] {
        rig.declare_subscription(name, "", QueueSettings::default());
    }
    rig.publish(TOPIC, (0..5).map(|id| Letter::new(id).size(1000)));
    rig.publish(STREAM, (0..20).map(|id| Letter::new(id).size(1000).group(id % 2)));
    rig.await_counts(STREAM, |counts| counts.compacted == 18);
    rig.member(GROUP, Start::First).receive(2);
    rig.set_document("policies", "[]");
    rig
}

fn check(directory: &Path) -> CheckReport {
    check_directory(directory, |progress| assert!(progress.done <= progress.total)).unwrap()
}

struct Records(DB);

impl Records {
    fn open(directory: &Path) -> Self {
        Self(DB::open_cf(&rocksdb::Options::default(), directory.join("db"), ["default", "log"]).unwrap())
    }

    fn family(&self, kind: u8) -> &rocksdb::ColumnFamily {
        self.0.cf_handle(if b"bc".contains(&kind) { "log" } else { "default" }).unwrap()
    }

    fn all(&self) -> Vec<(Vec<u8>, Vec<u8>)> {
        let records =
            b"Ec".iter().flat_map(|kind| self.0.iterator_cf(self.family(*kind), IteratorMode::Start));
        records.map(Result::unwrap).map(|(key, value)| (key.into(), value.into())).collect()
    }

    fn set(&self, key: &[u8], value: Option<&[u8]>) {
        match value {
            Some(value) => self.0.put_cf(self.family(key[0]), key, value).unwrap(),
            None => self.0.delete_cf(self.family(key[0]), key).unwrap(),
        }
    }
}

/// What a check says while one record has another value, or none.
fn damage_with(directory: &Path, key: &[u8], value: Option<&[u8]>) -> String {
    let records = Records::open(directory);
    let before = records.0.get_cf(records.family(key[0]), key).unwrap();
    records.set(key, value);
    drop(records);
    let lines: Vec<_> =
        check(directory).damage.iter().map(|it| format!("{}: {}", it.place, it.fault)).collect();
    Records::open(directory).set(key, before.as_deref());
    lines.join("\n")
}

#[test]
fn every_kind_of_record_passes_and_so_do_unfinished_uploads_and_deletions() {
    let rig = filled();
    let encoded = Letter::new(0).size(3_000_000).encode();
    let _upload = rig.assemble(encoded[..2_500_000].chunks(60_000));
    let copy = rig.copy();
    let records = Records::open(copy.path());
    // A deleted queue that still holds a blob lasts for one commit, so it is made by hand.
    let all = records.all();
    let subscription =
        all.iter().find(|(key, value)| key[0] == b'E' && value.windows(5).any(|it| it == b"\"two\""));
    let id = &subscription.unwrap().0[1..];
    let is_its_binding = |value: &[u8]| {
        let destination = format!("\"destination\":{}", u64::from_be_bytes(id.try_into().unwrap()));
        String::from_utf8_lossy(value).contains(&destination)
    };
    for (key, value) in &all {
        if key[0] != b'h' && key[1..].starts_with(id) || key[0] == b'R' && is_its_binding(value) {
            records.set(key, None);
        }
    }
    records.set(&[b"G", id].concat(), Some(b""));

    let kinds: BTreeSet<_> = records.all().iter().map(|(key, _)| key[0]).collect();
    assert_eq!(kinds, b"BJERDQcmnpgskdthGbHU".iter().copied().collect());
    drop(records);
    let report = check(copy.path());
    assert_eq!((report.faults, report.cross_checked), (0, true), "{report:?}");
    assert_eq!((report.entities, report.messages), (6, 12 + 4 + 5 + 2 + 2));
}

#[test]
fn loss_of_any_record_that_others_depend_on_is_found() {
    let copy = filled().copy();
    let all = Records::open(copy.path()).all();
    // The rest stand alone, and an empty queue needs no summary.
    for (key, _) in all.iter().filter(|(key, _)| b"BEcpgthbH".contains(&key[0])) {
        assert_ne!(damage_with(copy.path(), key, None), "", "{}", key.escape_ascii());
    }
    assert_eq!(check(copy.path()).faults, 0);
}

#[test]
fn wrong_record_is_named() {
    let copy = filled().copy();
    let all = Records::open(copy.path()).all();
    let entity = |name: &str| {
        let name = format!("\"name\":\"{name}\"");
        let is_it = |value: &[u8]| String::from_utf8_lossy(value).contains(&name);
        all.iter().find(|(key, value)| key[0] == b'E' && is_it(value)).unwrap().0[1..].to_vec()
    };
    let (orders, topic, stream, any) = (&entity(QUEUE), &entity(TOPIC), &entity(STREAM), &Vec::new());
    let first = |kind: u8, owner: &[u8]| {
        all.iter().find(|(key, _)| key[0] == kind && key[1..].starts_with(owner)).unwrap().0.clone()
    };
    let key = |kind: u8, owner: &[u8], number: u64| [&[kind], owner, &number.to_be_bytes()].concat();
    let garbage = Some(&[0xff_u8][..]);
    for (key, value, words) in [
        (
            first(b'c', orders),
            None,
            "'orders' in virtual host 'test': its summary counts 12 messages, and its chunks hold 3",
        ),
        (first(b'm', orders), None, "counts 1 deferred messages, and its chunks hold 0"),
        (first(b'm', stream), None, "has no time of arrival"),
        (first(b'Q', orders), None, "has numbers that the queue would give out again"),
        (first(b'p', orders), None, "is missing from the Priority index"),
        (first(b'h', orders), None, "has no hold on blob"),
        (first(b'E', topic), None, "'prices/Subscriptions/one' in virtual host 'test': its parent"),
        (first(b'E', topic), None, "its source is missing"),
        (first(b'E', orders), None, "it has Chunk records, and no definition"),
        (first(b'b', any), Some(&b"short"[..]), "of 2500"),
        (first(b'H', any), Some(&[7]), "counts 7 holders, and has 1"),
        (key(b'b', &[9; 8], 0), Some(b"stray"), "it is stored, and counts no holder"),
        ([b"U", &first(b'H', any)[1..]].concat(), Some(b""), "a node would delete it"),
        ([b"G", &orders[..]].concat(), Some(b""), "it is also marked as deleted"),
        (key(b'm', orders, 999), Some(b""), "Marks records, and its chunks account for"),
        (key(b'n', orders, 1), Some(&[0; 6]), "has a note on a settled message"),
        (key(b'c', orders, 999), Some(&[0, 0, 4, 0, 1, 0xff]), "holds a malformed message"),
        (key(b'c', orders, 5), Some(&[0, 0, 4, 0, 1, 0xff]), "overlaps the one before it"),
        (key(b'c', orders, u64::MAX), Some(&[0, 0, 4, 0, 0]), "its chunk record is damaged"),
        (b"Zany".to_vec(), Some(b""), "key Zany: no record has such a key"),
        (b"Q".to_vec(), Some(b""), "no record has such a key"),
    ] {
        let damage = damage_with(copy.path(), &key, value);
        assert!(damage.contains(words), "{words:?} is not in:\n{damage}");
    }
    for kind in *b"BJERDQcmnskdhH" {
        let damage = damage_with(copy.path(), &first(kind, any), garbage);
        assert!(damage.contains("record is damaged"), "{}: {damage}", char::from(kind));
    }
}
