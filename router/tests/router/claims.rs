//! Groups that one consumer claims for a time: Service Bus's sessions.

use std::time::Duration;

use amqp10_router::{Peek, QueueSettings, Refusal, RetryDelay, Timestamp, Verb};

use crate::harness::{HOUR, Letter, QUEUE, Rig, TOPIC, after, await_time, ids, locks, millis, want};

fn claimable(lease: Duration) -> QueueSettings {
    QueueSettings { requires_group: true, lock_duration: Some(lease), ..QueueSettings::default() }
}

/// The messages are dealt to the groups in turn.
fn backlog(settings: QueueSettings, messages: u64, groups: u64) -> Rig {
    let rig = Rig::with_queue(settings);
    rig.publish(QUEUE, (0..messages).map(|id| Letter::new(id).size(1000).group(id % groups)));
    rig
}

#[test]
fn claimant_gets_its_group_in_order_from_a_backlog_and_then_as_it_arrives() {
    for restart in [false, true] {
        let mut rig = backlog(claimable(HOUR), 1000, 250);
        rig.forget(restart);
        let mut claimant = rig.claim(QUEUE, 200).unwrap();
        assert_eq!(rig.claim(QUEUE, 200).err(), Some(Refusal::GroupHeld("200".to_owned())));
        assert_eq!(ids(&claimant.grant(want(10))), [200, 450, 700, 950]);
        let letter = |id| Letter::new(id).group(200);
        rig.publish(QUEUE, [letter(1).confirmed(false)]);
        assert_eq!(ids(&claimant.consume(1)), [1]);
        rig.publish(QUEUE, [letter(2).scheduled(after(20)), letter(3).not_before(after(20)), letter(4)]);
        let mut later = ids(&claimant.consume(3));
        later.sort_unstable();
        assert_eq!(later, [2, 3, 4]);
    }
}

#[test]
fn next_group_is_that_of_the_oldest_free_message() {
    let mut rig = backlog(claimable(HOUR), 400, 100);
    rig.restart();
    let named = rig.claim(QUEUE, 1).unwrap();
    for group in (0..100).filter(|group| *group != 1) {
        let mut claimant = rig.lessee(QUEUE);
        assert_eq!(claimant.claim_next(), group);
        assert_eq!(ids(&claimant.consume(4)), [0, 100, 200, 300].map(|id| id + group));
    }
    let mut seeker = rig.lessee(QUEUE);
    assert_eq!(seeker.try_claim_next(), None);
    drop(named);
    assert_eq!(seeker.claim_next(), 1);
    seeker.consume(4);
    assert_eq!(rig.leftovers(), [].into());
}

#[test]
fn group_is_offered_again_with_what_its_claimant_passed_over() {
    for selector in ["", "colour = 1"] {
        let rig = backlog(claimable(HOUR), 1, 1);
        let (mut claimant, mut seeker) = (rig.selector(QUEUE, selector), rig.lessee(QUEUE));
        claimant.claim(0).unwrap();
        let held = claimant.drain();
        claimant.settle(&held, Verb::Skip { failed: false });
        assert!(claimant.drain().is_empty());
        assert_eq!(seeker.try_claim_next(), None);
        drop(claimant);
        assert_eq!(seeker.claim_next(), 0);
    }
}

#[test]
fn claim_that_is_not_renewed_runs_out_with_its_locks() {
    let rig = backlog(claimable(millis(1000)), 4, 2);
    let [mut lapsing, renewed] = [0, 1].map(|group| rig.claim(QUEUE, group).unwrap());
    let until = lapsing.claimed_until().unwrap();
    rig.declare(QUEUE, claimable(HOUR));
    assert!(renewed.renew_claim().unwrap() > until);
    let (held, mut next) = (lapsing.receive(1), rig.lessee(QUEUE));
    assert_eq!(next.claim_next(), 0);
    assert!(Timestamp::now() >= until);
    assert_eq!(lapsing.renew_claim(), Err(Refusal::GroupLost));
    assert_eq!(rig.begin().set_group_state(&lapsing, None), Err(Refusal::GroupLost));
    assert_eq!(lapsing.try_settle(&locks(&held), &Verb::Complete.into()), 0);
    assert!(lapsing.drain().is_empty());
    drop(lapsing);
    let again = next.consume(2);
    assert_eq!((ids(&again), again[0].header.delivery_count), (vec![0, 2], 1));
    assert!(renewed.claimed_until().is_ok() && rig.claim(QUEUE, 0).is_err());
}

#[test]
fn group_is_not_free_while_a_transaction_or_a_plain_consumer_holds_some_of_it() {
    for is_plain in [false, true] {
        let rig = backlog(claimable(HOUR), 2, 1);
        let mut first = if is_plain { rig.consumer(QUEUE) } else { rig.claim(QUEUE, 0).unwrap() };
        let (held, mut work, mut seeker) = (first.receive(1), rig.begin(), rig.lessee(QUEUE));
        work.settle(&first, &held, Verb::Complete);
        let _stays = is_plain.then_some(first);
        assert!(seeker.try_claim_next().is_none() && rig.claim(QUEUE, 0).is_err());
        work.commit(&rig).unwrap();
        assert_eq!((seeker.claim_next(), ids(&seeker.consume(1))), (0, vec![1]));
    }
}

#[test]
fn only_the_claimant_gets_a_claimed_group() {
    let rig = backlog(claimable(HOUR), 4, 2);
    let claimant = rig.claim(QUEUE, 0).unwrap();
    assert_eq!(ids(&rig.lessee(QUEUE).drain()), [1, 3]);
    let mut plain = rig.consumer(QUEUE);
    assert_eq!(ids(&plain.grant(want(10))), [1, 3]);
    drop(claimant);
    assert_eq!(ids(&plain.receive(2)), [0, 2]);
}

#[test]
fn claimed_group_waits_behind_its_failed_message() {
    let retry_delay = Some(RetryDelay::doubling(millis(100), HOUR));
    let rig = backlog(QueueSettings { retry_delay, ..claimable(HOUR) }, 400, 2);
    let mut claimant = rig.claim(QUEUE, 0).unwrap();
    let (first, due) = (claimant.receive(1), after(100));
    claimant.settle(&first, Verb::Fail);
    assert_eq!(ids(&claimant.consume(1)), [0]);
    assert!(Timestamp::now() >= due);
    assert_eq!(ids(&claimant.consume(199)), Vec::from_iter((2..400).step_by(2)));
}

#[test]
fn state_is_stored_with_its_transaction_and_groups_are_listed_by_messages_or_state() {
    let mut rig = backlog(claimable(HOUR), 400, 100);
    let (before, claimant) = (Timestamp::now(), rig.claim(QUEUE, 200).unwrap());
    await_time(before);
    let [mut kept, mut undone] = [(); 2].map(|()| rig.begin());
    kept.set_group_state(&claimant, Some(b"kept")).unwrap();
    undone.set_group_state(&claimant, Some(b"undone")).unwrap();
    kept.commit(&rig).unwrap();
    undone.roll_back(&rig);
    rig.claim(QUEUE, 0).unwrap().consume(4);
    rig.restart();
    assert_eq!([200, 1].map(|group| rig.group_state(QUEUE, group)), [Some(b"kept".to_vec()), None]);
    let mut listed: Vec<u64> = (0..4).flat_map(|page| rig.groups(QUEUE, None, page * 30, 30)).collect();
    listed.sort_unstable();
    assert_eq!(listed, Vec::from_iter((1..100).chain([200])));
    assert_eq!(rig.groups(QUEUE, Some(before), 0, 10), [200]);
    let peek = Peek { from: 100, messages: 10, bytes: usize::MAX, group: Some("7".to_owned()) };
    assert_eq!(ids(&rig.peek(QUEUE, peek)), [107, 207, 307]);
    rig.remove(QUEUE).unwrap();
    assert_eq!(rig.leftovers(), [].into());
}

#[test]
fn message_with_no_group_is_refused_by_a_queue_and_dead_lettered_by_a_subscription() {
    let mut rig = Rig::with_queue(claimable(HOUR));
    assert!(matches!(rig.begin().send(&rig, QUEUE, [Letter::new(0)]), Err(Refusal::NotAllowed(_))));
    let plain = rig.declare_subscription("plain", "", QueueSettings::default());
    let path = rig.declare_subscription("grouped", "", claimable(HOUR));
    assert!(matches!(rig.claim(&plain, 0), Err(Refusal::NotAllowed(_))));
    rig.publish(TOPIC, (0..200).map(|id| Letter::new(id).size(1000).group(id % 2)).chain([Letter::new(200)]));
    rig.restart();
    for group in [1, 0] {
        assert_eq!(
            ids(&rig.claim(&path, group).unwrap().consume(100)),
            Vec::from_iter((group..200).step_by(2))
        );
    }
    assert_eq!(rig.consumer(&format!("{path}/$DeadLetterQueue")).consume(1)[0].reason(), "no-group");
    rig.consumer(&plain).consume(201);
    assert_eq!(rig.leftovers(), [].into());
}
