//! What a view finds in an encoded message.

use amqp10_codec::*;

use crate::generate::for_seeds;
use crate::hex;
use crate::spell::respell;

#[test]
fn single_property_readers_agree_with_the_message() {
    for_seeds(1_000, |generator| {
        let message = generator.message();
        let bytes = respell(&message.to_vec(), &mut generator.rng);
        let (view, properties) = (MessageView::parse(&bytes).unwrap(), &message.properties);
        assert_eq!(view.message_id().map(Value::from), properties.message_id);
        assert_eq!(view.to(), properties.to.as_deref());
        assert_eq!(view.subject(), properties.subject.as_deref());
        assert_eq!(view.absolute_expiry_time(), properties.absolute_expiry_time);
        assert_eq!(view.group_id(), properties.group_id.as_deref());
        for (key, value) in message.application_properties.iter() {
            assert_eq!(view.application_properties().unwrap().get(key).unwrap().to_owned(), *value);
        }
        for (key, value) in message.message_annotations.0.iter().filter_map(|(k, v)| Some((k.as_str()?, v))) {
            assert_eq!(view.message_annotations().unwrap().get(key).unwrap().to_owned(), *value);
        }
        assert_eq!(MessageView::locate(&bytes).unwrap().layout(), view.layout());
    });
}

#[test]
fn the_bare_message_is_the_properties_and_the_body() {
    for_seeds(500, |generator| {
        let message = generator.message();
        let bytes = message.to_vec();
        let Message { properties, application_properties, body, .. } = message;
        let bare = Message { properties, application_properties, ..body.into() };
        assert_eq!(MessageView::parse(&bytes).unwrap().bare(), bare.to_vec());
    });
}

#[test]
fn a_head_is_truncated_until_the_body_starts_and_then_stays_the_same() {
    for_seeds(200, |generator| {
        let bytes = Message { body: Body::data("body"), ..generator.message() }.to_vec();
        let body = MessageView::parse(&bytes).unwrap().layout().body as usize;
        for length in 0..=bytes.len() {
            let found = MessageView::parse_head(&bytes[..length]);
            let expected =
                if length < body + 3 { Err(DecodeErrorKind::Truncated) } else { Ok(&bytes[..body]) };
            assert_eq!(found.map(|head| head.as_bytes()).map_err(|error| error.kind()), expected);
        }
    });
}

#[test]
fn null_stands_for_an_empty_section() {
    for (bytes, body) in [
        ("005372 40 005374 40 005375 40 005378 40", Body::data("")),
        ("005376 40", Body::Sequence(vec![Vec::new()])),
    ] {
        assert_eq!(Message::decode(&hex(bytes)).unwrap(), body.into());
    }
}
