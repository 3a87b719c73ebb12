//! No input panics a decoder, or anything that is then done with what it returned.

use amqp10_codec::*;

use crate::encodings::rows;
use crate::generate::for_seeds;
use crate::spell::respell;
use crate::{performative, written};

/// Gives `bytes` to every decoder. What is accepted must be written in a form that is accepted too.
fn exercise(bytes: &[u8]) {
    let placed = |error: &DecodeError| {
        assert!(error.offset() <= bytes.len() && !error.expected().is_empty(), "{error} in {bytes:02x?}");
    };
    if let Ok(view) = ValueRef::decode(bytes).inspect_err(placed) {
        // Compared as bytes, since a NaN is not equal to itself.
        let shortest = written(|out| view.to_owned().encode(out));
        for again in [&shortest, &written(|out| view.encode(out))] {
            assert_eq!(written(|out| Value::decode(again).unwrap().encode(out)), shortest);
        }
    }
    if let Ok((decoded, _)) = Performative::decode(bytes).inspect_err(placed) {
        let again = written(|out| decoded.encode(out));
        assert_eq!(format!("{:?}", performative(&again)), format!("{decoded:?}"));
        #[cfg(feature = "fe2o3")]
        drop(fe2o3::types::performatives::Performative::try_from(decoded));
    }
    if let Ok(frame) = SaslFrame::decode(bytes).inspect_err(placed) {
        assert_eq!(SaslFrame::decode(&written(|out| frame.encode(out))), Ok(frame));
    }
    if let Ok(state) = DeliveryState::decode(bytes).inspect_err(placed) {
        DeliveryState::decode(&written(|out| state.encode(out))).unwrap();
    }
    if let Ok(message) = Message::decode(bytes).inspect_err(placed) {
        assert_eq!(Message::decode(&message.to_vec()).unwrap().to_vec(), message.to_vec());
    }
    for view in [MessageView::parse(bytes), MessageView::parse_head(bytes), MessageView::locate(bytes)] {
        if let Ok(view) = view.inspect_err(placed) {
            read_all_of(&view);
        }
    }
    let _ = BodyCheck::new().feed(bytes).inspect_err(placed);
    let _ = TransactionRequest::decode(bytes).inspect_err(placed);
    let _ = ProtocolHeader::parse(bytes);
    let _ = Frame::parse(bytes, u32::MAX);
}

fn read_all_of(view: &MessageView<'_>) {
    let maps = [
        view.delivery_annotations(),
        view.message_annotations(),
        view.application_properties(),
        view.footer(),
    ];
    for map in maps.into_iter().flatten() {
        std::hint::black_box((map.get("absent"), Annotations::from(map)));
    }
    std::hint::black_box((view.header(), view.properties().to_owned(), view.bare(), view.body().count()));
    std::hint::black_box((view.message_id(), view.to(), view.subject(), view.group_id()));
    let _ = Body::from_view(view, &Limits::DEFAULT);
    let _ = TransactionRequest::from_message(view);
}

#[test]
fn every_input_of_up_to_two_bytes_is_survived() {
    exercise(&[]);
    for pair in (0..=u16::MAX).map(u16::to_be_bytes) {
        exercise(&pair[1..]);
        exercise(&pair);
    }
}

#[test]
fn arbitrary_bytes_are_survived() {
    for_seeds(20_000, |generator| {
        let bytes = generator.bytes();
        exercise(&bytes);
        exercise(&[&[0x00, 0x53, generator.rng.u8(0x10..=0x78)], &bytes[..]].concat());
    });
}

#[test]
fn damaged_encodings_are_survived() {
    for_seeds(4_000, |generator| {
        let original = match generator.rng.u8(..8) {
            0 => written(|out| generator.sasl().encode(out)),
            1 => written(|out| generator.state().encode(out)),
            2 | 3 => written(|out| generator.value().encode(out)),
            4 | 5 => generator.message().to_vec(),
            _ => generator.encoded_performative(),
        };
        let original = respell(&original, &mut generator.rng);
        for _ in 0..10 {
            let mut bytes = original.clone();
            generator.mutate(&mut bytes);
            exercise(&bytes);
        }
    });
}

#[test]
fn real_frames_are_survived_with_any_byte_replaced() {
    for row in rows() {
        for at in 0..row.bytes.len() {
            let mut bytes = row.bytes.clone();
            for byte in [0x00, 0x01, 0x40, 0x45, 0xc0, 0xe0, 0xf0, 0xff] {
                bytes[at] = byte;
                exercise(&bytes);
            }
        }
    }
}

#[test]
fn every_prefix_of_a_value_or_performative_is_truncated() {
    for_seeds(300, |generator| {
        let bytes = respell(&generator.encoded_performative(), &mut generator.rng);
        for prefix in (0..bytes.len()).map(|length| &bytes[..length]) {
            assert_eq!(Performative::decode(prefix).unwrap_err().kind(), DecodeErrorKind::Truncated);
            assert_eq!(ValueRef::decode(prefix).unwrap_err().kind(), DecodeErrorKind::Truncated);
        }
    });
}
