//! What happens for every message allocates nothing.

use std::hint::black_box;

use amqp10_codec::*;

use crate::generate::for_seeds;
use crate::spell::respell;

fn allocations(run: impl FnOnce()) -> u64 {
    allocation_counter::measure(run).count_total
}

fn walk(value: ValueRef<'_>) {
    match black_box(value) {
        ValueRef::List(list) => list.iter().for_each(walk),
        ValueRef::Map(map) => map.iter().flat_map(<[_; 2]>::from).for_each(walk),
        ValueRef::Array(array) => array.descriptors().chain(array).for_each(walk),
        ValueRef::Described(described) => {
            [described.descriptor(), described.value()].into_iter().for_each(walk)
        }
        _ => {}
    }
}

#[test]
fn the_counter_sees_an_allocation() {
    assert_eq!(allocations(|| drop(black_box(Value::decode(&[0xa1, 1, b'x'])))), 1);
}

#[test]
fn transfer_flow_and_disposition_are_read_and_written_without_allocating() {
    let mut out = Vec::with_capacity(1 << 20);
    for_seeds(2_000, |generator| {
        let body = respell(&generator.encoded_performative(), &mut generator.rng);
        if !matches!(crate::performative(&body).name(), "transfer" | "flow" | "disposition") {
            return;
        }
        let input = crate::written(|input| write_frame(input, 1, |input| input.extend(&body)));
        let count = allocations(|| {
            let frame = Frame::parse(&input, u32::MAX).unwrap().unwrap();
            let (performative, _) = Performative::decode(frame.body).unwrap();
            out.clear();
            performative.write_frame(1, &mut out);
        });
        assert_eq!(count, 0);
    });
}

#[test]
fn a_message_is_viewed_and_checked_without_allocating() {
    for_seeds(500, |generator| {
        let bytes = respell(&generator.message().to_vec(), &mut generator.rng);
        let count = allocations(|| {
            let view = MessageView::parse(&bytes).unwrap();
            black_box((
                view.header(),
                view.properties(),
                view.message_id(),
                view.group_id(),
                view.body().count(),
            ));
            let annotations = [view.delivery_annotations(), view.message_annotations(), view.footer()];
            for map in annotations.into_iter().chain([view.application_properties()]).flatten() {
                black_box(map.get("absent"));
                walk(ValueRef::Map(map));
            }
            black_box(MessageView::locate(&bytes).unwrap());
            BodyCheck::new().feed(&bytes[view.layout().body as usize..]).unwrap();
        });
        assert_eq!(count, 0);
    });
}

#[test]
fn a_value_is_walked_without_allocating() {
    for_seeds(500, |generator| {
        let bytes = crate::spell::spell(&generator.value(), &mut generator.rng);
        assert_eq!(allocations(|| walk(ValueRef::decode(&bytes).unwrap())), 0);
    });
}
