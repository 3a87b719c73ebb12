//! When a temporary queue ends.

use amqp10_router::{Lifetime, Refusal};

use crate::harness::{Letter, Rig};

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
        let creator = rig.temporary(lifetime);
        let (queue, other) = (creator.name().to_owned(), rig.attach(creator.name()).unwrap());
        let (mut creator, mut other) = (Some(creator), Some(other));
        rig.publish(&queue, [Letter::new(0)]);
        for event in events {
            assert!(rig.exists(&queue), "{lifetime:?} ended before {event:?}");
            match event {
                CreatorLeaves => drop(creator.take()),
                OtherLeaves => drop(other.take()),
                Empties => drop(rig.consumer(&queue).consume(1)),
            }
        }
        assert!(!rig.exists(&queue), "{lifetime:?} outlived {events:?}");
        assert!(other.is_none_or(|link| link.was_woken()), "a link that is left must be told");
    }
}

#[test]
fn deleted_queue_refuses_messages_and_is_not_made_again() {
    let rig = Rig::new();
    let creator = rig.temporary(Lifetime::Creator);
    let (name, producer) = (creator.name().to_owned(), rig.attach(creator.name()).unwrap());
    let mut early = rig.begin();
    early.send(&rig, &name, [Letter::new(0)]).unwrap();
    drop(creator);
    let refusal = Err(Refusal::Deleted(name.clone()));
    assert_eq!(rig.offer_on(&producer, Letter::new(0)), refusal);
    assert_eq!(early.commit(&rig), refusal);
    assert!(matches!(rig.attach(&name), Err(Refusal::NotFound(_))));
}

#[test]
fn restart_ends_a_temporary_queue_and_frees_its_backlog() {
    let mut rig = Rig::new();
    let creator = rig.temporary(Lifetime::LinksAndMessages);
    let name = creator.name();
    rig.publish(name, (0..500).map(|id| Letter::new(id).size(1000).priority(id as u8 % 9).ttl(3_600_000)));
    rig.restart();
    assert!(!rig.exists(name));
    assert_eq!(rig.leftovers(), [].into());
}
