//! Each limit admits exactly what it says, and a small input cannot claim much stack or memory.

use amqp10_codec::*;

use crate::{hex, written};

fn assert_over<T>(result: Result<T, DecodeError>, expected: &str) {
    let error = result.map(drop).unwrap_err();
    assert_eq!((error.kind(), error.expected()), (DecodeErrorKind::LimitExceeded, expected));
}

const DEPTH: &str = "nesting within the depth limit";
const COUNT: &str = "a count within the element limit";
const SECTIONS: &str = "sections within the size limit";

#[test]
fn every_kind_of_nesting_counts_towards_the_depth() {
    let wrappers: [fn(Value) -> Value; 6] = [
        |inner| Value::List(vec![inner]),
        |inner| Value::Map(vec![(Value::Null, inner)]),
        |inner| Value::Map(vec![(inner, Value::Null)]),
        |inner| Array::new(ElementType::of(&inner).unwrap(), vec![inner]).unwrap().into(),
        |inner| Value::described(1_u64, inner),
        |inner| Value::described(inner, Value::Null),
    ];
    for wrap in wrappers {
        for (depth, allowed) in [(0, 0), (1, 1), (32, 32), (u32::MAX, Limits::MAX_DEPTH)] {
            let limits = Limits { depth, ..Limits::DEFAULT };
            let deepest = (0..allowed).fold(Value::Null, |inner, _| wrap(inner));
            assert_eq!(Value::decode_with(&written(|out| deepest.encode(out)), &limits).unwrap(), deepest);
            assert_over(Value::decode_with(&written(|out| wrap(deepest).encode(out)), &limits), DEPTH);
        }
    }
}

#[test]
fn a_megabyte_of_nesting_does_not_overflow_the_stack() {
    let levels = 500_000;
    let nested = [vec![0x00; levels], vec![0x40; levels + 1]].concat();
    assert_over(Value::decode(&nested), DEPTH);
    assert_over(Performative::decode(&nested), DEPTH);
    assert_over(SaslFrame::decode(&nested), DEPTH);
    let message = [hex("005377"), nested.clone()].concat();
    assert_over(Message::decode(&message), DEPTH);
    assert_eq!(MessageView::parse(&message).unwrap().body().next(), Some(BodySection::Value(&nested)));
}

#[test]
fn elements_are_counted_across_the_whole_value() {
    let pair = Value::List(vec![Value::Null; 2]);
    let bytes = written(|out| Value::List(vec![pair; 3]).encode(out));
    assert!(Value::decode_with(&bytes, &Limits { elements: 9, ..Limits::DEFAULT }).is_ok());
    assert_over(Value::decode_with(&bytes, &Limits { elements: 8, ..Limits::DEFAULT }), COUNT);
}

#[test]
fn sequence_sections_share_one_allowance_of_elements() {
    let bytes = Message::from(Body::Sequence(vec![vec![Value::Null; 2]; 3])).to_vec();
    assert!(Message::decode_with(&bytes, &Limits { elements: 6, ..Limits::DEFAULT }).is_ok());
    assert_over(Message::decode_with(&bytes, &Limits { elements: 5, ..Limits::DEFAULT }), COUNT);
}

#[test]
fn elements_that_take_no_bytes_are_bounded() {
    let four_billion_nulls = hex("f0 00000005 ffffffff 40");
    assert_over(Value::decode(&four_billion_nulls), COUNT);
    let unlimited = Limits { elements: u32::MAX, ..Limits::DEFAULT };
    assert_over(Value::decode_with(&four_billion_nulls, &unlimited), "fewer zero-width elements");
}

#[test]
fn claimed_sizes_and_counts_allocate_nothing_but_the_error() {
    for bytes in [
        "b0 ffffffff",
        "d0 00000004 0000ffff",
        "f0 00000005 0000ffff 98",
        "005341 d0 00000009 00000001 b3 ffffffff",
        "005312 c01308 a100 43 41 40404040 d1 00000004 0000fffe 00",
        "005375 b0 ffffffff",
    ] {
        let bytes = hex(bytes);
        let memory = allocation_counter::measure(|| {
            assert!(Value::decode(&bytes).is_err() && Message::decode(&bytes).is_err());
            assert!(Performative::decode(&bytes).is_err() && SaslFrame::decode(&bytes).is_err());
        });
        assert!(memory.bytes_max < 256, "{bytes:02x?} took {} bytes", memory.bytes_max);
    }
}

fn sized(size: usize) -> Limits {
    Limits { size: size as u32, ..Limits::DEFAULT }
}

#[test]
fn size_bounds_a_value_and_a_performative_but_not_a_payload() {
    let transfer = written(|out| Transfer::default().encode(out));
    let (exact, short) = (sized(transfer.len()), sized(transfer.len() - 1));
    assert!(Value::decode_with(&transfer, &exact).is_ok());
    assert_over(Value::decode_with(&transfer, &short), "a value within the size limit");
    let body = [transfer, vec![7; 1000]].concat();
    assert_eq!(Performative::decode_with(&body, &exact).unwrap().1, [7; 1000]);
    assert_over(Performative::decode_with(&body, &short), "a value within the size limit");
}

#[test]
fn size_bounds_a_head_a_footer_and_a_value_body_but_not_data() {
    let annotations = Annotations::from_iter([("key", "v".repeat(100))]);
    for message in [
        Message { message_annotations: annotations.clone(), ..Message::default() },
        Message { footer: annotations, ..Message::default() },
    ] {
        let size = message.to_vec().len();
        let bytes = Message { body: Body::data([7; 1000]), ..message }.to_vec();
        assert!(Message::decode_with(&bytes, &sized(size)).is_ok());
        assert_over(MessageView::parse_with(&bytes, &sized(size - 1)), SECTIONS);
    }
    let bytes = Message::from(Body::Value("v".repeat(100).into())).to_vec();
    assert!(Message::decode_with(&bytes, &sized(bytes.len())).is_ok());
    assert_over(Message::decode_with(&bytes, &sized(bytes.len() - 1)), "a value within the size limit");
}

#[test]
fn an_unfinished_head_stops_asking_for_more_at_the_size_limit() {
    for start in ["005372 d1 7fffffff", "00 b3 7fffffff"] {
        let bytes = [hex(start), vec![0x40; 1000]].concat();
        let error = MessageView::parse_head_with(&bytes[..100], &sized(100)).unwrap_err();
        assert_eq!(error.kind(), DecodeErrorKind::Truncated);
        assert_over(MessageView::parse_head_with(&bytes, &sized(100)), SECTIONS);
    }
}
