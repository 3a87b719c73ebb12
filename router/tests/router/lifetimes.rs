//! When a temporary queue ends.

use std::task::Waker;

use amqp10_router::{Address, Lifetime, Publication, QueueSettings, Refusal};

use crate::harness::{Letter, Rig, Signal};

#[derive(Clone, Copy, Debug)]
enum Event {
    CreatorLeaves,
    OtherLeaves,
    Empties,
}

#[test]
fn temporary_queue_ends_with_the_last_thing_that_its_lifetime_names() {
    use Event::{CreatorLeaves, Empties, OtherLeaves};
    let rig = Rig::new();
    for (lifetime, events) in [
        (Lifetime::Creator, &[CreatorLeaves][..]),
        (Lifetime::Creator, &[Empties, OtherLeaves, CreatorLeaves]),
        (Lifetime::Links, &[CreatorLeaves, OtherLeaves]),
        (Lifetime::Links, &[Empties, OtherLeaves, CreatorLeaves]),
        (Lifetime::Messages, &[CreatorLeaves, Empties]),
        (Lifetime::Messages, &[Empties, CreatorLeaves]),
        (Lifetime::LinksAndMessages, &[CreatorLeaves, OtherLeaves, Empties]),
        (Lifetime::LinksAndMessages, &[CreatorLeaves, Empties, OtherLeaves]),
    ] {
        let creator = rig.host.attach_temporary(lifetime, Waker::noop());
        let (queue, signal) = (creator.destination().clone(), Signal::new());
        let other = rig.host.attach(Address::parse(queue.name()), None, &signal.waker()).unwrap();
        let (mut creator, mut other) = (Some(creator), Some(other));
        rig.publish(queue.name(), [Letter::new(0)]);
        for event in events {
            assert!(!queue.is_deleted(), "{lifetime:?} ended before {event:?}");
            match event {
                CreatorLeaves => drop(creator.take()),
                OtherLeaves => drop(other.take()),
                Empties => drop(rig.consumer(queue.name()).consume(1)),
            }
        }
        assert!(queue.is_deleted(), "{lifetime:?} outlived {events:?}");
        assert_eq!(signal.has_fired(), other.is_some(), "a link that is left must be told");
    }
}

#[test]
fn deleted_queue_refuses_messages_and_is_not_made_again() {
    let rig = Rig::new();
    let queue = rig.host.attach_temporary(Lifetime::Creator, Waker::noop()).destination().clone();
    let mut publication = Publication::new(&rig.host);
    Letter::new(0).add_to(&mut publication, &rig.host);
    assert_eq!(queue.publish(publication).refused, [(0, Refusal::Deleted(queue.name().to_owned()))]);
    let again = rig.host.resolve(Address::parse(queue.name()), Some(&QueueSettings::default()));
    assert!(matches!(again, Err(Refusal::NotFound(_))));
}

#[test]
fn restart_ends_a_temporary_queue_and_frees_its_backlog() {
    let mut rig = Rig::new();
    let creator = rig.host.attach_temporary(Lifetime::LinksAndMessages, Waker::noop());
    let name = creator.destination().name();
    rig.publish(name, (0..500).map(|id| Letter::new(id).size(1000).priority(id as u8 % 9).ttl(3_600_000)));
    rig.restart();
    assert!(matches!(rig.host.counts(Address::parse(name)), Err(Refusal::NotFound(_))));
    // Its grave is cleared by the commit after the one that deletes it.
    rig.evict();
    assert_eq!(rig.leftovers(), [].into());
}
