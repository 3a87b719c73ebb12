//! Real clients' output, and unusual forms built from the standard, from `encodings.tsv`.

use amqp10_codec::*;

use crate::{hex, performative, written};

pub(crate) struct Row {
    pub(crate) name: &'static str,
    pub(crate) is_message: bool,
    pub(crate) bytes: Vec<u8>,
}

pub(crate) fn rows() -> impl Iterator<Item = Row> {
    include_str!("encodings.tsv").lines().filter(|line| !line.starts_with('#')).map(|line| {
        let [name, kind, bytes] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("bad row: {line}") };
        Row { name, is_message: kind == "message", bytes: hex(bytes) }
    })
}

fn row(name: &str) -> Vec<u8> {
    rows().find(|row| row.name == name).unwrap().bytes
}

#[test]
fn every_row_is_read_and_survives_being_written_again() {
    for Row { name, is_message, bytes } in rows() {
        if is_message {
            let message = Message::decode(&bytes).expect(name);
            assert_eq!(Message::decode(&message.to_vec()), Ok(message), "{name}");
        } else {
            let (decoded, payload) = Performative::decode(&bytes).expect(name);
            assert_eq!(payload, [], "{name}");
            assert_eq!(performative(&written(|out| decoded.encode(out))), decoded, "{name}");
        }
    }
}

#[test]
fn unusual_forms_mean_what_the_usual_one_does() {
    for name in ["symdesc-transfer", "symdesc-sym32", "ulong8-desc", "list32", "trailing-nulls", "extra-top"]
    {
        let transfer = Transfer {
            handle: 1,
            delivery_id: Some(1000),
            delivery_tag: Some(b"12345678"),
            message_format: Some(0),
            settled: Some(false),
            ..Transfer::default()
        };
        assert_eq!(performative(&row(name)), transfer.into(), "{name}");
    }
}

#[test]
fn an_empty_array_from_proton_does_not_swallow_the_next_field() {
    let open = Open {
        desired_capabilities: vec!["X".into()],
        properties: Fields::from_iter([("k", 1_i64)]),
        ..Open::new("c")
    };
    assert_eq!(performative(&row("proton-open-emptyarr")), open.into());
}

#[test]
fn a_dead_letter_outcome_from_rhea_keeps_its_string_keyed_info() {
    let bytes = row("rhea-deadletter");
    let Performative::Disposition(disposition) = performative(&bytes) else { panic!("not a disposition") };
    let error = AmqpError {
        condition: "com.microsoft:dead-letter".into(),
        description: None,
        info: Fields::from_iter([("DeadLetterReason", "r")]),
    };
    assert_eq!(disposition.state.unwrap().to_owned(), DeliveryState::Rejected { error: Some(error) });
}

#[test]
fn what_the_standard_does_not_define_is_kept() {
    let source = |name| match performative(&row(name)) {
        Performative::Attach(attach) => attach.source.unwrap(),
        other => panic!("{other:?}"),
    };
    assert_eq!(source("unknown-distmode").distribution_mode, Some(DistributionMode::Other("my-mode".into())));
    assert_eq!(source("unknown-filter").filter.get("f"), Some(&Value::described(0x1370_0000_000c_u64, "x")));
    assert_eq!(source("null-filter").filter.get("f"), Some(&Value::Null));
    let close = Close { error: Some(AmqpError::new("my:err", "d")) };
    assert_eq!(performative(&row("unknown-cond")), close.into());
    let bytes = row("unknown-state");
    let Performative::Disposition(disposition) = performative(&bytes) else { panic!("not a disposition") };
    let described = Described { descriptor: Value::symbol("my:state"), value: Value::List(Vec::new()) };
    assert_eq!(disposition.state.unwrap().to_owned(), DeliveryState::Unknown(Box::new(described)));
}

#[test]
fn arrays_keep_their_type_and_descriptor() {
    let array = |element_type, items| Array::new(element_type, items).unwrap();
    let strings = array(ElementType::String, vec!["a".into(), "b".into()]);
    for (name, expected) in [
        ("proton-body-emptyarr", array(ElementType::Int, Vec::new())),
        ("array-true-x5", array(ElementType::Bool, vec![true.into(); 5])),
        ("proton-body-arrdesc", strings.with_descriptors([Value::symbol("d")])),
    ] {
        assert_eq!(Message::decode(&row(name)).unwrap().body, Body::Value(expected.into()), "{name}");
    }
}
