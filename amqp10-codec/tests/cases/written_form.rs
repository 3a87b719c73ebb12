//! The forms that real clients need. Azure's Python SDK finds a performative at a fixed offset and
//! indexes its fields by position, and SASL mechanisms must come as an array.

use amqp10_codec::*;

use crate::generate::for_seeds;
use crate::spell::STANDARD;
use crate::{hex, written};

/// Checks each composite in `value`, at any depth.
fn assert_written_in_full(value: ValueRef<'_>) {
    let Some(described) = value.as_described() else { return };
    let Some(&(code, name, Some(count))) = STANDARD.iter().find(|row| Some(row.0) == described.code()) else {
        return;
    };
    assert_eq!(written(|out| described.encode(out))[..3], [0x00, 0x53, code as u8], "{name}");
    let fields = described.value().as_list().unwrap();
    assert_eq!(fields.len(), count, "{name}");
    for field in fields {
        assert_written_in_full(field);
        field.as_map().into_iter().flatten().for_each(|(_, value)| assert_written_in_full(value));
    }
}

#[test]
fn composites_have_a_one_byte_descriptor_and_every_field() {
    for_seeds(2_000, |generator| {
        let message = generator.message();
        for bytes in [
            generator.encoded_performative(),
            written(|out| generator.sasl().encode(out)),
            written(|out| generator.transaction_request().encode_message(out)).split_off(3),
            written(|out| message.header.encode(out)),
            written(|out| message.properties.encode(out)),
        ] {
            assert!(STANDARD.iter().any(|row| bytes.starts_with(&[0x00, 0x53, row.0 as u8])));
            assert_written_in_full(ValueRef::decode(&bytes).unwrap());
        }
    });
}

#[test]
fn a_rejection_has_all_three_fields_of_its_error() {
    let error = AmqpError { condition: "e".into(), description: None, info: Fields::new() };
    let rejected = DeliveryState::Rejected { error: Some(error) };
    assert_eq!(written(|out| rejected.encode(out)), hex("005325 c00c01 00531d c00603 a30165 40 40"));
}

#[test]
fn one_mechanism_is_still_an_array() {
    let offer = SaslFrame::Mechanisms(SaslMechanisms { sasl_server_mechanisms: vec!["A".into()] });
    assert_eq!(
        written(|out| offer.write_frame(out)),
        hex("00000014 02 01 0000 005340 c00701 e00401 a3 0141")
    );
}

/// Qpid JMS recognises a duplicate client id only by symbols.
#[test]
fn error_info_has_symbols_for_keys_and_keeps_a_symbol_as_a_value() {
    let info = Fields::from_iter([("k", Value::symbol("v"))]);
    let error = AmqpError { condition: "e".into(), description: None, info };
    assert_eq!(written(|out| error.encode(out)), hex("00531d c00e03 a30165 40 c10702 a3016b a30176"));
}

#[test]
fn scalars_take_their_shortest_form() {
    for (value, bytes) in [
        (Value::Bool(true), "41"),
        (Value::Uint(0), "43"),
        (Value::Uint(255), "52ff"),
        (Value::Uint(256), "7000000100"),
        (Value::Ulong(0), "44"),
        (Value::Ulong(255), "53ff"),
        (Value::Int(-128), "5480"),
        (Value::Int(128), "7100000080"),
        (Value::Long(127), "557f"),
        (Value::Long(-129), "81ffffffffffffff7f"),
        (Value::List(Vec::new()), "45"),
    ] {
        assert_eq!(written(|out| value.encode(out)), hex(bytes), "{value:?}");
    }
}
