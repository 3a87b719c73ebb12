//! The jobs that send and receive over plain AMQP.

use std::convert::Infallible;
use std::io;
use std::time::{SystemTime, UNIX_EPOCH};

use amqp10_codec::{DeliveryState, Discharge, Message, Value};
use fastrand::Rng;

use super::worker::{Make, Worker, items, message, small};

pub(super) const SUBSCRIPTIONS: [&str; 2] = ["events/Subscriptions/busy", "events/Subscriptions/idle"];
/// Made by the audit, on the streams that remove messages.
pub(super) const COMPACTED: &str = "latest/groups/late";
pub(super) const TRIMMED: &str = "recent/groups/late";

pub(super) fn ranked(id: u64, random: &mut Rng) -> Message {
    let mut message = small(id, random);
    message.header.priority = random.u8(..10);
    message
}

pub(super) fn keyed(id: u64, key: u64, random: &mut Rng) -> Message {
    let mut message = small(id, random);
    message.properties.group_id = Some(key.to_string());
    message
}

pub(super) fn delayed(id: u64, random: &mut Rng) -> Message {
    let (mut message, delay) = (small(id, random), random.i64(1..500));
    let now = SystemTime::now().duration_since(UNIX_EPOCH).expect("the time").as_millis() as i64;
    match random.bool() {
        true => message.message_annotations.insert("x-opt-delivery-delay", delay),
        false => {
            message.message_annotations.insert("x-opt-scheduled-enqueue-time", Value::Timestamp(now + delay))
        }
    };
    message
}

pub(super) fn produce(
    worker: &mut Worker<'_>,
    go_on: &dyn Fn(),
    address: &str,
    places: &[&str],
    most_at_once: usize,
    make: Make,
) -> io::Result<Infallible> {
    let link = worker.peer.sender(address)?;
    loop {
        go_on();
        let messages = worker.new_messages(most_at_once, make);
        worker.send(link, places, &messages)?;
    }
}

pub(super) fn consume(worker: &mut Worker<'_>, go_on: &dyn Fn(), place: &str) -> io::Result<Infallible> {
    let link = worker.peer.receiver(place)?;
    loop {
        go_on();
        worker.consume(link, place, |random| match random.u8(..8) {
            0 => DeliveryState::Rejected { error: None },
            1 => DeliveryState::Modified {
                delivery_failed: true,
                undeliverable_here: false,
                message_annotations: Default::default(),
            },
            _ => DeliveryState::Accepted,
        })?;
    }
}

/// Gives compaction and retention work. Only the last message of each key is promised to stay.
pub(super) fn supersede(worker: &mut Worker<'_>, go_on: &dyn Fn()) -> io::Result<Infallible> {
    let (latest, recent) = (worker.peer.sender("latest")?, worker.peer.sender("recent")?);
    loop {
        go_on();
        let key = worker.ledger().new_id();
        let mut passing = Vec::new();
        for id in worker.new_ids(8) {
            worker.ledger().ask(items(&[COMPACTED], id), Vec::new());
            worker.ledger().ask(items(&[TRIMMED], id), Vec::new());
            passing.push(keyed(id, key, &mut worker.random));
        }
        [latest, recent].into_iter().try_for_each(|link| worker.send(link, &[], &passing))?;
        let last = keyed(key, key, &mut worker.random);
        worker.send(latest, &[COMPACTED], &[last])?;
    }
}

/// Rejects messages and sends them back. To the ledger they stay in their queue meanwhile.
pub(super) fn redrive(worker: &mut Worker<'_>, go_on: &dyn Fn()) -> io::Result<Infallible> {
    let (sender, receiver) = (worker.peer.sender("retried")?, worker.peer.receiver("retried")?);
    loop {
        go_on();
        let messages = worker.new_messages(8, small);
        worker.send(sender, &["retried"], &messages)?;
        let received = worker.receive(receiver, "retried")?;
        received.iter().for_each(|it| worker.peer.settle(it.0, &DeliveryState::Rejected { error: None }));
        received.iter().try_for_each(|it| worker.peer.confirmation(it.0))?;
        worker.api("POST", "/queues/retried/redrive")?;
        if worker.random.bool() {
            worker.consume(receiver, "retried", |_| DeliveryState::Accepted)?;
        }
    }
}

/// Sends each id twice or more, also across a fault, as a producer in doubt would.
pub(super) fn repeat_ids(worker: &mut Worker<'_>, go_on: &dyn Fn()) -> io::Result<Infallible> {
    let link = worker.peer.sender("unique")?;
    loop {
        go_on();
        let new = worker.new_ids(3);
        let ids = {
            let mut ledger = worker.ledger();
            let recent = ledger.notes.entry("unique").or_default();
            recent.drain(..recent.len().saturating_sub(6));
            recent.extend(new);
            recent.clone()
        };
        let messages: Vec<_> = ids.into_iter().map(|id| small(id, &mut worker.random)).collect();
        worker.send(link, &["unique"], &messages)?;
    }
}

/// Each transaction takes from one queue, and sends to another and to a topic. One that only sends is rolled back.
pub(super) fn transact(worker: &mut Worker<'_>, go_on: &dyn Fn()) -> io::Result<Infallible> {
    let (coordinator, source) = (worker.peer.coordinator()?, worker.peer.receiver("forwarded")?);
    let targets =
        [(worker.peer.sender("posted")?, &["posted"][..]), (worker.peer.sender("events")?, &SUBSCRIPTIONS)];
    loop {
        go_on();
        let fail = worker.random.u8(..5) == 0;
        let taken = if fail { Vec::new() } else { worker.receive(source, "forwarded")? };
        let txn_id = worker.declare(coordinator)?;
        let within = |outcome| DeliveryState::Transactional { txn_id: txn_id.clone(), outcome };
        let mut adds = Vec::new();
        for (link, places) in targets {
            for id in worker.new_ids(3) {
                let size = if worker.random.u8(..20) == 0 { 300_000 } else { 2000 };
                worker.peer.send(link, &message(id, size).to_vec(), Some(&within(None)))?;
                adds.extend(items(places, id));
            }
        }
        for (delivery, _) in &taken {
            worker.peer.settle(*delivery, &within(Some(Box::new(DeliveryState::Accepted))));
        }
        let removes = taken.into_iter().map(|(_, item)| item).collect();
        let step = worker.ledger().ask(if fail { Vec::new() } else { adds }, removes);
        worker.discharge(coordinator, Discharge { txn_id, fail }, step)?;
    }
}
