//! What is written is read back, and so is every other legal encoding of it.

use amqp10_codec::*;

use crate::generate::for_seeds;
use crate::spell::{respell, spell};
use crate::{performative, written};

#[test]
fn values_are_read_in_every_encoding() {
    for_seeds(10_000, |generator| {
        let value = generator.value();
        for bytes in [written(|out| value.encode(out)), spell(&value, &mut generator.rng)] {
            let view = ValueRef::decode(&bytes).unwrap();
            assert_eq!(view.to_owned(), value);
            assert_eq!(Value::decode(&written(|out| view.encode(out))).unwrap(), value);
        }
    });
}

#[test]
fn compounds_are_read_on_both_sides_of_the_one_byte_size() {
    for length in 245..=260 {
        let blob = || Value::Binary(vec![7; length]);
        let lists = Array::new(ElementType::List, vec![Value::List(Vec::new()), vec![blob()].into()]);
        for value in [
            Value::List(vec![blob()]),
            Value::List(vec![Value::Null; length]),
            Value::Map(vec![(Value::Null, blob())]),
            Array::new(ElementType::Null, vec![Value::Null; length]).unwrap().into(),
            Array::symbols(["a".to_owned(), "b".repeat(length)]).into(),
            lists.unwrap().into(),
        ] {
            assert_eq!(Value::decode(&written(|out| value.encode(out))).unwrap(), value);
        }
    }
}

#[test]
fn a_nan_keeps_its_bits() {
    for bytes in [crate::hex("72 ffc00123"), crate::hex("82 7ff8000000000123")] {
        assert_eq!(written(|out| Value::decode(&bytes).unwrap().encode(out)), bytes);
    }
}

#[test]
fn performatives_are_read_in_every_encoding() {
    for_seeds(4_000, |generator| {
        generator.with_performative(|generator, original| {
            let ours = written(|out| original.encode(out));
            let payload = generator.bytes();
            for bytes in [respell(&ours, &mut generator.rng), ours] {
                let body = [&bytes[..], &payload].concat();
                let (decoded, rest) = Performative::decode(&body).unwrap();
                assert_eq!((&decoded, rest), (&original, &payload[..]));
                assert_eq!(performative(&written(|out| decoded.encode(out))), original);
            }
        });
    });
}

#[test]
fn absent_fields_take_the_standards_defaults() {
    let open = Open { max_frame_size: u32::MAX, channel_max: u16::MAX, ..Open::new("c") };
    assert_eq!(performative(&crate::hex("005310 c00401 a10163")), open.into());
    let begin = Begin { handle_max: u32::MAX, ..Begin::default() };
    assert_eq!(performative(&crate::hex("005311 c00504 40434343")), begin.into());
    let attach = Attach {
        snd_settle_mode: SenderSettleMode::Mixed,
        rcv_settle_mode: ReceiverSettleMode::First,
        source: Some(Source { expiry_policy: ExpiryPolicy::SessionEnd, ..Source::default() }),
        ..Attach::new("l", 0, Role::Receiver)
    };
    assert_eq!(performative(&crate::hex("005312 c00c06 a1016c 43 41 40 40 00532845")), attach.into());
    assert_eq!(Message::decode(&crate::hex("00537045")).unwrap().header.priority, 4);
}

#[test]
fn delivery_states_are_read_in_every_encoding() {
    for_seeds(1_000, |generator| {
        let state = generator.state();
        let ours = written(|out| state.encode(out));
        assert_eq!(DeliveryState::decode(&ours).unwrap(), state);
        assert_eq!(DeliveryState::decode(&respell(&ours, &mut generator.rng)).unwrap(), state);
    });
}

#[test]
fn sasl_frames_are_read_in_every_encoding() {
    for_seeds(1_000, |generator| {
        let frame = generator.sasl();
        let ours = written(|out| frame.encode(out));
        assert_eq!(SaslFrame::decode(&ours).unwrap(), frame);
        assert_eq!(SaslFrame::decode(&respell(&ours, &mut generator.rng)).unwrap(), frame);
    });
}

#[test]
fn transaction_requests_are_read_in_every_encoding() {
    for_seeds(300, |generator| {
        let request = generator.transaction_request();
        let ours = written(|out| request.encode_message(out));
        for bytes in [respell(&ours, &mut generator.rng), ours] {
            assert_eq!(
                TransactionRequest::from_message(&MessageView::parse(&bytes).unwrap()).unwrap(),
                request
            );
        }
    });
}

#[test]
fn messages_are_read_in_every_encoding() {
    for_seeds(2_000, |generator| {
        let message = generator.message();
        assert_eq!(Message::decode(&message.to_vec()).unwrap(), message);
        assert_eq!(Message::decode(&respell(&message.to_vec(), &mut generator.rng)).unwrap(), message);
    });
}

#[test]
fn lifetime_policies_are_read_by_number_and_by_name() {
    for (policy, number, name) in [
        (LifetimePolicy::DeleteOnClose, 0x2b_u64, "close"),
        (LifetimePolicy::DeleteOnNoLinks, 0x2c, "no-links"),
        (LifetimePolicy::DeleteOnNoMessages, 0x2d, "no-messages"),
        (LifetimePolicy::DeleteOnNoLinksOrMessages, 0x2e, "no-links-or-messages"),
    ] {
        let described = |descriptor: Value| Value::described(descriptor, Value::List(Vec::new()));
        assert_eq!(Value::from(policy), described(number.into()));
        for descriptor in [number.into(), Value::symbol(format!("amqp:delete-on-{name}:list"))] {
            let properties = Fields::from_iter([("lifetime-policy", described(descriptor))]);
            assert_eq!(LifetimePolicy::from_properties(&properties), Some(policy));
        }
    }
}
