mod generate;

use amqp10_codec::{self as amqp, Body, MessageView, Value};
use fastrand::Rng;
use serde_json::json;

use self::generate::Generator;
use super::{MAX_DEPTH, Message, decode};

fn encode(text: &str) -> Result<Vec<u8>, String> {
    serde_json::from_str::<Message>(text).map_err(|error| error.to_string())?.encode()
}

fn there_and_back(message: &amqp::Message) -> amqp::Message {
    let text = serde_json::to_string(&Message::from(message.clone())).unwrap();
    decode(&encode(&text).unwrap()).unwrap()
}

fn preview_body(encoded: &[u8], most_bytes: usize) -> (serde_json::Value, bool) {
    let (message, is_truncated) = Message::preview(encoded, most_bytes).unwrap();
    (message.body.unwrap_or_default(), is_truncated)
}

#[test]
fn every_value_keeps_its_type_through_json() {
    for seed in 0..5000 {
        let message = Generator(Rng::with_seed(seed)).message();
        // As text, in which NaN equals itself and -0.0 differs from 0.0.
        assert_eq!(format!("{:?}", there_and_back(&message)), format!("{message:?}"), "seed {seed}");
    }
}

#[test]
fn deepest_value_fits_the_json_parser() {
    let deepest = (0..MAX_DEPTH).fold(Value::Int(1), |inner, _| Value::Map(vec![(Value::Null, inner)]));
    let message = Body::Value(deepest).into();
    assert_eq!(there_and_back(&message), message);
}

#[test]
fn values_are_written_as_the_manual_says() {
    for (value, want) in [
        (Value::Long(5), json!(5)),
        (Value::Int(5), json!({"$int": 5})),
        (Value::Long(1 << 53), json!({"$long": "9007199254740992"})),
        (Value::Float(0.1), json!({"$float": 0.1})),
        (Value::Double(f64::NAN), json!({"$double": "NaN"})),
        (Value::Timestamp(1500), json!({"$timestamp": "1970-01-01T00:00:01.500Z"})),
        (Value::Binary(vec![1, 2]), json!({"$binary": "AQI="})),
        (Value::Map(vec![("$int".into(), true.into())]), json!({"$map": [["$int", true]]})),
        (Value::Array(amqp::Array::symbols(["a"])), json!({"$array": {"type": "symbol", "items": ["a"]}})),
        (Value::described("a", true), json!({"$described": {"descriptor": "a", "value": true}})),
    ] {
        assert_eq!(Message::from(amqp::Message::from(Body::Value(value))).body, Some(want));
    }
}

#[test]
fn body_with_no_type_is_sent_as_its_json_suggests() {
    for (text, body, content_type) in [
        ("{}", Body::Empty, None),
        (r#"{"body": null}"#, Body::Value(Value::Null), None),
        (r#"{"body": "a"}"#, Body::Value("a".into()), None),
        (r#"{"body": 5}"#, Body::Value(Value::Long(5)), None),
        (r#"{"body": {"$ref": 1}}"#, Body::data(r#"{"$ref":1}"#), Some("application/json")),
        (r#"{"body": [1], "content_type": "a/b"}"#, Body::data("[1]"), Some("a/b")),
    ] {
        let message = decode(&encode(text).unwrap()).unwrap();
        assert!(message.header.durable);
        assert_eq!(
            (message.body, message.properties.content_type.as_deref()),
            (body, content_type),
            "{text}"
        );
    }
}

#[test]
fn bad_message_is_refused_with_the_field_and_the_cause() {
    let deep = format!(r#"{{"body_type": "value", "body": {}{}}}"#, "[".repeat(33), "]".repeat(33));
    for (text, complaint) in [
        ("[]", "expected a message"),
        (r#"{"bdy": 1}"#, "unknown field `bdy`"),
        (r#"{"body_type": "text"}"#, "no body"),
        (r#"{"body_type": "text", "body": 1}"#, "body: 1 is not a valid string"),
        (r#"{"body_type": "base64", "body": "*"}"#, "base64"),
        (r#"{"message_id": -1}"#, "message_id: -1 is not a valid ulong"),
        (r#"{"creation_time": "noon"}"#, "creation_time: \"noon\" is not a valid timestamp"),
        (r#"{"properties": {"n": {"$byte": 128}}}"#, "properties.n: 128 is not a valid byte"),
        (r#"{"properties": {"n": {"$float": 1e39}}}"#, "not a valid float"),
        (r#"{"properties": {"n": {"$decimal32": "+1234567"}}}"#, "not a valid decimal32"),
        (r#"{"properties": {"n": {"$itn": 1}}}"#, "\"itn\" is not an AMQP type"),
        (r#"{"footer": {"n": {"$array": {"type": "int", "items": [], "x": 1}}}}"#, "not a valid array"),
        (r#"{"footer": {"n": {"$map": [[1]]}}}"#, "not a valid map"),
        (&deep, "nest more than 32 deep"),
    ] {
        let error = encode(text).unwrap_err();
        assert!(error.contains(complaint), "{text}: {error}");
    }
}

#[test]
fn preview_is_whole_or_says_that_it_is_not_wherever_the_body_is_cut() {
    for seed in 0..300 {
        let message = Generator(Rng::with_seed(seed)).message();
        let (encoded, whole) = (message.to_vec(), Message::from(message));
        assert_eq!(Message::preview(&encoded, usize::MAX), Ok((whole.clone(), false)), "seed {seed}");
        let layout = MessageView::parse(&encoded).unwrap().layout();
        let head = |message| Message { body: None, body_type: None, footer: <_>::default(), ..message };
        for end in layout.body..layout.end {
            let (start, is_truncated) = Message::preview(&encoded[..end as usize], usize::MAX).unwrap();
            assert_eq!(is_truncated, end != layout.body && end != layout.footer, "seed {seed}, end {end}");
            assert_eq!(head(start), head(whole.clone()), "seed {seed}, end {end}");
        }
    }
}

#[test]
fn preview_of_a_damaged_body_still_shows_the_rest() {
    for seed in 0..5000 {
        let mut generator = Generator(Rng::with_seed(seed));
        let message = generator.message();
        let mut encoded = message.to_vec();
        let past_descriptor = MessageView::parse(&encoded).unwrap().layout().body as usize + 3;
        if let Some(at) = generator.0.choice(past_descriptor..encoded.len()) {
            encoded[at] = generator.0.u8(..);
        }
        assert_eq!(
            Message::preview(&encoded, 4096).unwrap().0.subject,
            message.properties.subject,
            "seed {seed}"
        );
    }
}

#[test]
fn preview_gives_the_start_of_a_body() {
    let list = Value::List(vec![Value::Long(1), "two".into(), Value::Long(3)]);
    for (body, cut, most_bytes, want, is_truncated) in [
        (Body::Value("aé".into()), 0, 3, json!("aé"), false),
        (Body::Value("aé".into()), 0, 2, json!("a"), true),
        (Body::Value("aé".into()), 1, 99, json!("a"), true),
        (Body::Value("aé".into()), 0, 0, json!(""), true),
        (Body::data("a🦀"), 1, 99, json!("a"), true),
        (Body::Data(vec![b"a\xc3".into(), b"\xa9bc".into()]), 0, 4, json!("aéb"), true),
        (Body::data(*b"\xff\x00\x01\x02"), 0, 3, json!("/wAB"), true),
        (Body::Value(list.clone()), 3, 99, json!([1, "tw"]), true),
        (Body::Value(Value::Map(vec![("a".into(), list)])), 0, 70, json!({"a": [1, "two"]}), true),
    ] {
        let encoded = amqp::Message::from(body.clone()).to_vec();
        assert_eq!(
            preview_body(&encoded[..encoded.len() - cut], most_bytes),
            (want, is_truncated),
            "{body:?}"
        );
    }
}

#[test]
fn elements_of_no_width_cost_little() {
    let four_billion_nulls = b"\0\x53\x77\xf0\0\0\0\x05\xff\xff\xff\xff\x40";
    let want = json!({"$array": {"type": "null", "items": [null, null, null, null]}});
    assert_eq!(preview_body(four_billion_nulls, 64), (want, true));
    assert!(decode(four_billion_nulls).is_err());

    let property_of_65536_nulls = b"\0\x53\x74\xc1\x0e\x02\xa1\x01a\xf0\0\0\0\x05\0\x01\0\0\x40";
    let (message, is_truncated) = Message::preview(property_of_65536_nulls, 64).unwrap();
    assert!(is_truncated && message.properties["a"]["$array"]["items"].as_array().unwrap().len() < 300);
}
