//! What the model of a stream shows poorly: time, many holes, large bodies, and what stays on disk.

use std::time::Duration;

use amqp10_router::{QueueSettings, Refusal, Start, Timestamp, Verb};

use crate::harness::{GROUP, HOUR, Letter, Rig, STREAM, await_time, ids, millis, offsets};

fn append(rig: &Rig, ids: std::ops::Range<u64>) {
    rig.publish(STREAM, ids.map(|id| Letter::new(id).size(1000).group(id % 200)));
}

fn compacted(grace: Duration) -> QueueSettings {
    QueueSettings { compaction: Some(grace), ..QueueSettings::default() }
}

#[test]
fn age_empties_a_stream_and_its_groups_and_those_behind_count_the_gap() {
    for by_restart in [false, true] {
        let mut rig = Rig::with_stream(QueueSettings::default());
        append(&rig, 0..500);
        rig.member(GROUP, Start::First).consume(100);
        rig.forget(by_restart);
        let mut reader = rig.replay(Start::First, "");
        reader.receive(50);
        rig.update(STREAM, QueueSettings { ttl: Some(millis(100)), ..QueueSettings::default() }).unwrap();
        rig.await_counts(STREAM, |counts| counts.expired == 500);
        append(&rig, 500..510);
        rig.await_counts(STREAM, |counts| counts.expired == 510);
        rig.await_lag(GROUP, 0, 0);
        assert_eq!(rig.retained(), 510..510);
        assert!(reader.drain().is_empty());
        assert_eq!(rig.counts(STREAM).missed, 460);
        assert_eq!(rig.leftovers(), [].into());

        rig.update(STREAM, QueueSettings::default()).unwrap();
        append(&rig, 510..512);
        assert_eq!(offsets(&rig.member(GROUP, Start::First).drain()), [510, 511]);
        assert_eq!(rig.counts(GROUP).missed, 410);
    }
}

#[test]
fn reader_and_group_start_at_the_first_message_of_a_time() {
    let mut rig = Rig::with_stream(QueueSettings { max_length: Some(700), ..QueueSettings::default() });
    let mut times = Vec::new();
    for first in (0..1000).step_by(100) {
        await_time(Timestamp::now());
        times.push((Timestamp::now(), first.max(300)));
        append(&rig, first..first + 100);
    }
    rig.await_counts(STREAM, |counts| counts.messages == 700);
    for by_restart in [false, true] {
        rig.forget(by_restart);
        let mut member = rig.member(GROUP, Start::Next);
        for &(time, first) in &times {
            assert_eq!(offsets(&rig.replay(Start::Time(time), "").receive(1)), [first]);
            rig.rewind(GROUP, Start::Time(time));
            assert_eq!(offsets(&member.consume(1)), [first]);
        }
    }
    let mut late = rig.replay(Start::Time(Timestamp::now() + HOUR), "");
    append(&rig, 1000..1001);
    assert_eq!(offsets(&late.drain()), [1000]);
}

#[test]
fn stream_with_thousands_of_holes_is_read_trimmed_and_deleted() {
    let mut rig = Rig::with_stream(QueueSettings::default());
    // Each is a chunk of its own. Those with no key stay.
    for id in 0..4001 {
        rig.offer(STREAM, [if id % 2 == 0 { Letter::new(id).group(0) } else { Letter::new(id) }]);
    }
    // A round takes only what is stored, and a remainder so small would wait 200 times as long as the round took.
    rig.commit();
    rig.update(STREAM, compacted(HOUR)).unwrap();
    rig.await_counts(STREAM, |counts| counts.compacted == 2000);
    let kept: Vec<u64> = (1..4000).step_by(2).chain([4000]).collect();
    for by_restart in [false, true] {
        rig.forget(by_restart);
        assert_eq!(offsets(&rig.replay(Start::First, "").drain()), kept);
        assert_eq!(offsets(&rig.replay(Start::Offset(3000), "").receive(1)), [3001]);
    }
    assert_eq!(offsets(&rig.member(GROUP, Start::First).consume(kept.len())), kept);
    rig.await_lag(GROUP, 0, 0);
    rig.update(STREAM, QueueSettings { max_length: Some(1000), ..compacted(HOUR) }).unwrap();
    // Retention reads from the disk once for each hole, so the patience is for a part of them.
    for left in (10..20).rev().map(|hundreds| 100 * hundreds) {
        rig.await_counts(STREAM, |counts| counts.messages <= left);
    }
    assert_eq!(offsets(&rig.replay(Start::First, "").drain()), kept[1001..]);
    rig.remove(STREAM).unwrap();
    assert_eq!(rig.leftovers(), [].into());
}

#[test]
fn message_with_no_body_deletes_its_key_after_the_grace() {
    let mut rig = Rig::with_stream(compacted(HOUR));
    rig.publish(STREAM, [Letter::new(0).group(1), Letter::new(1).group(1).size(0)]);
    rig.await_counts(STREAM, |counts| counts.compacted > 0);
    assert_eq!(rig.counts(STREAM).messages, 1);
    rig.update(STREAM, compacted(millis(1))).unwrap();
    rig.await_counts(STREAM, |counts| counts.messages == 0);
    assert_eq!(rig.leftovers(), [].into());
    assert_eq!(rig.retained().end, 2);
}

#[test]
fn compaction_gives_back_the_room_of_a_chunk_that_is_mostly_dead() {
    let mut rig = Rig::with_stream(compacted(HOUR));
    rig.publish(STREAM, (0..50).map(|id| Letter::new(id).size(1000).group(0)));
    rig.await_counts(STREAM, |counts| counts.compacted == 49);
    assert!(rig.stored()[&'b'] < 5000);
    assert_eq!(ids(&rig.replay(Start::First, "").drain()), [49]);
}

#[test]
fn index_of_keys_goes_with_retention_though_nothing_is_appended() {
    let mut rig = Rig::with_stream(compacted(HOUR));
    append(&rig, 0..201);
    rig.await_counts(STREAM, |counts| counts.compacted == 1);
    rig.update(STREAM, QueueSettings { ttl: Some(millis(1)), ..compacted(HOUR) }).unwrap();
    rig.await_counts(STREAM, |counts| counts.messages == 0);
    rig.await_compaction();
    assert_eq!(rig.leftovers(), [].into());
}

#[test]
fn large_body_is_stored_once_and_outlasts_retention_while_a_member_holds_it() {
    let mut rig = Rig::with_stream(QueueSettings { max_length: Some(1), ..QueueSettings::default() });
    rig.publish(STREAM, [Letter::new(0).size(2_500_000)]);
    for group in [GROUP, "clicks/groups/audit"] {
        assert_eq!(ids(&rig.member(group, Start::First).receive(1)), [0]);
    }
    assert!((2_500_000..2_600_000).contains(&rig.stored()[&'b']));
    assert_eq!(ids(&rig.replay(Start::First, "").drain()), [0]);
    let mut member = rig.member(GROUP, Start::First);
    let held = member.receive(1);
    rig.publish(STREAM, [Letter::new(1)]);
    rig.await_counts(STREAM, |counts| counts.dropped == 1);
    assert_eq!(ids(&rig.peek_all(GROUP))[0], 0);
    member.settle(&held, Verb::Complete);
    rig.await_lag("clicks/groups/audit", 1, 1);
    assert!(rig.stored()[&'b'] < 1000);
}

#[test]
fn group_is_refused_a_retention_of_its_own() {
    let rig = Rig::with_stream(QueueSettings::default());
    let mut member = rig.member(GROUP, Start::First);
    append(&rig, 0..10);
    let settings = QueueSettings { ttl: Some(HOUR), max_length: Some(1), ..QueueSettings::default() };
    assert!(matches!(rig.update(GROUP, settings), Err(Refusal::NotAllowed(_))));
    assert_eq!(member.drain().len(), 10);
}
