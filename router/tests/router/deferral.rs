//! Messages that are reached by their numbers: deferral, peeking and purging.

use amqp10_router::{Peek, QueueSettings, Refusal, Standing, Verb};

use crate::harness::{Letter, QUEUE, Rig, after, ids, millis, sequences};

/// Defers the first messages of [`QUEUE`], and returns their numbers.
fn defer(rig: &Rig, count: usize) -> Vec<u64> {
    let (mut consumer, mut numbers) = (rig.consumer(QUEUE), Vec::new());
    while numbers.len() < count {
        let held = consumer.receive((count - numbers.len()).min(100));
        consumer.settle(&held, Verb::Defer);
        numbers.extend(sequences(&held));
    }
    numbers
}

#[test]
fn deferred_backlog_is_out_of_the_line_and_comes_by_number_in_any_order() {
    for restart in [false, true] {
        let mut rig = Rig::with_queue(QueueSettings::default());
        rig.fill(0..500);
        let mut numbers = defer(&rig, 499);
        rig.forget(restart);
        assert_eq!((ids(&rig.consumer(QUEUE).consume(1)), rig.counts(QUEUE).deferred), (vec![499], 499));
        fastrand::Rng::with_seed(1).shuffle(&mut numbers);
        for some in numbers.chunks(50) {
            let locked = rig.lock_aside(QUEUE, some, Standing::Deferred).unwrap();
            assert_eq!(ids(&locked), Vec::from_iter(some.iter().map(|number| number - 1)));
            rig.settle(QUEUE, &locked, Verb::Complete).unwrap();
        }
        assert_eq!(rig.leftovers(), [].into());
    }
}

#[test]
fn messages_are_found_by_number_while_many_callers_compete_for_the_cache() {
    let rig = Rig::with_queue(QueueSettings::default());
    rig.fill(0..2000);
    let numbers = defer(&rig, 2000);
    std::thread::scope(|scope| {
        for seed in 0..8 {
            let (rig, own) = (&rig, Vec::from_iter(numbers.iter().copied().filter(|it| it % 8 == seed)));
            scope.spawn(move || {
                for number in fastrand::Rng::with_seed(seed).choose_multiple(own, 60) {
                    let locked = rig.lock_aside(QUEUE, &[number], Standing::Deferred).unwrap();
                    rig.settle(QUEUE, &locked, Verb::Complete).unwrap();
                }
            });
        }
    });
    assert_eq!(rig.counts(QUEUE).consumed, 480);
}

#[test]
fn request_with_one_wrong_number_locks_nothing() {
    let mut rig = Rig::with_queue(QueueSettings::default());
    // More holes than the queue keeps track of.
    for id in 0..40 {
        rig.fill(2 * id..2 * id + 1);
        defer(&rig, 1);
        rig.fill(2 * id + 1..2 * id + 2);
        rig.consumer(QUEUE).consume(1);
    }
    rig.fill(80..81);
    rig.restart();
    for sequence in (0..=80).step_by(2).chain([1, 81, 82, u64::MAX]) {
        let refusal = rig.lock_aside(QUEUE, &[1, sequence], Standing::Deferred).unwrap_err();
        assert_eq!(refusal, Refusal::NoMessage { standing: "deferred", sequence });
    }
    assert_eq!(rig.lock_aside(QUEUE, &[1], Standing::Deferred).unwrap()[0].header.delivery_count, 1);
}

#[test]
fn deferred_message_stays_deferred_when_its_lock_ends_without_a_verdict() {
    let mut rig =
        Rig::with_queue(QueueSettings { lock_duration: Some(millis(20)), ..QueueSettings::default() });
    rig.fill(0..1);
    defer(&rig, 1);
    rig.lock_aside(QUEUE, &[1], Standing::Deferred).unwrap();
    rig.await_counts(QUEUE, |_| rig.peek_all(QUEUE)[0].header.delivery_count == 2);
    rig.lock_aside(QUEUE, &[1], Standing::Deferred).unwrap();
    rig.restart();
    assert!(rig.consumer(QUEUE).drain().is_empty());
    assert_eq!(rig.standings(QUEUE), [(1, Standing::Deferred)]);
}

#[test]
fn request_is_bounded_in_bytes_but_may_always_have_one_message() {
    let rig = Rig::with_queue(QueueSettings::default());
    rig.publish(QUEUE, (0..2).map(|id| Letter::new(id).size(1 << 20)));
    let numbers = defer(&rig, 2);
    assert!(matches!(rig.lock_aside(QUEUE, &numbers, Standing::Deferred), Err(Refusal::OverLimit(_))));
    assert_eq!(ids(&rig.lock_aside(QUEUE, &numbers[..1], Standing::Deferred).unwrap()), [0]);
}

#[test]
fn peek_pages_through_a_backlog_in_every_state_and_changes_nothing() {
    let mut rig = Rig::with_queue(QueueSettings::default());
    rig.fill(0..500);
    rig.publish(QUEUE, [Letter::new(500).scheduled(after(3_600_000)), Letter::new(501).expired()]);
    defer(&rig, 1);
    rig.consumer(QUEUE).consume(1);
    rig.restart();
    let mut consumer = rig.consumer(QUEUE);
    consumer.receive(1);
    let page = |from, bytes| rig.peek(QUEUE, Peek { from, messages: 77, bytes, group: None });
    let mut shown = page(0, usize::MAX);
    while let more = page(shown[shown.len() - 1].lock.sequence + 1, usize::MAX)
        && !more.is_empty()
    {
        shown.extend(more);
    }
    assert_eq!(ids(&shown), Vec::from_iter((0..=500).filter(|id| *id != 1)));
    let standings = [0, 1, 499].map(|at| shown[at].standing);
    assert_eq!(standings, [Standing::Deferred, Standing::Active, Standing::Scheduled]);
    assert_eq!(ids(&page(10, 1500)), [9, 10]);
    assert!(page(u64::MAX, 1).is_empty());
    assert!(consumer.consume(497).iter().all(|it| it.header.first_acquirer));
}

#[test]
fn purge_takes_the_oldest_waiting_messages_and_no_others() {
    let mut rig = Rig::with_queue(QueueSettings::default());
    rig.fill(0..1500);
    defer(&rig, 1);
    rig.restart();
    let mut consumer = rig.consumer(QUEUE);
    consumer.receive(1);
    assert_eq!(rig.purge(QUEUE, 1200), 1200);
    assert_eq!(ids(&consumer.consume(1)), [1202]);
    assert_eq!(rig.purge(QUEUE, u64::MAX), 297);
    assert_eq!((ids(&rig.peek_all(QUEUE)), rig.counts(QUEUE).purged), (vec![0, 1], 1497));
}
