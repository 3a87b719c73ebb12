//! An error says where the fault is, what should have been there, and in which field.

use amqp10_codec::*;

use crate::hex;

fn assert_malformed(decode: fn(&[u8]) -> Option<DecodeError>, cases: &[(&str, &str)]) {
    for (bytes, expected) in cases {
        let error = decode(&hex(bytes)).unwrap_or_else(|| panic!("{bytes} was accepted"));
        assert_eq!(error.to_string(), format!("expected {expected}"), "{bytes}");
        assert_eq!(error.kind(), DecodeErrorKind::Malformed, "{bytes}");
    }
}

#[test]
fn faults_in_values() {
    assert_malformed(
        |bytes| ValueRef::decode(bytes).err(),
        &[
            ("ff", "a format code at offset 0"),
            ("40 40", "the end of the input at offset 1"),
            ("56 02", "0 or 1 for a boolean at offset 1"),
            ("73 0000d800", "a Unicode scalar value at offset 1"),
            ("a103 6162ff", "valid UTF-8 at offset 4"),
            ("c00401 a101ff", "valid UTF-8 at offset 5"),
            ("c10201 40", "an even count for a map at offset 2"),
            ("c00202 40 40", "an element that fits in its list, map or array at offset 4"),
            ("c00301 40 40", "no bytes after the last element at offset 4"),
            ("e00201 ff", "a format code at offset 3"),
            ("e00402 56 01 02", "0 or 1 for a boolean at offset 5"),
        ],
    );
}

#[test]
fn faults_in_performatives() {
    assert_malformed(
        |bytes| Performative::decode(bytes).err(),
        &[
            ("45", "a performative at offset 0"),
            ("005341 45", "a performative at offset 0"),
            ("005310 40", "a list of fields at offset 3"),
            ("005310 45", "a mandatory value at offset 4, in open.container-id"),
            ("005314 c00201 40", "a mandatory value at offset 6, in transfer.handle"),
            ("005314 c00301 5401", "a uint at offset 6, in transfer.handle"),
            (
                "005312 c00704 a100 43 41 5003",
                "a sender settle mode from 0 to 2 at offset 11, in attach.snd-settle-mode",
            ),
            ("005318 c00501 00532445", "an error at offset 6, in close.error"),
            ("005318 c00801 00531d c00201 41", "a string or symbol at offset 12, in error.condition"),
            (
                "005315 c01105 41 43 40 41 005334 c00702 a000 00533445",
                "an outcome at offset 18, in transactional-state.outcome",
            ),
        ],
    );
}

#[test]
fn faults_in_messages() {
    assert_malformed(
        |bytes| Message::decode(bytes).err(),
        &[
            ("a00178", "a message section at offset 0"),
            ("00537045 00537945", "a message section at offset 4"),
            ("00537345 00537045", "sections in the standard's order, none repeated at offset 4"),
            ("00537045 00537045", "sections in the standard's order, none repeated at offset 4"),
            ("005370 c00201 43", "a boolean at offset 6, in header.durable"),
            ("005372 c10302 4141", "a symbol or ulong as a key at offset 6, in message-annotations"),
            ("005374 c10302 4441", "a string as a key at offset 6, in application-properties"),
            ("005375 a100", "a binary at offset 3, in data"),
            ("00537045 005377 a101ff", "valid UTF-8 at offset 9"),
        ],
    );
}

#[test]
fn sasl_bodies_do_not_print_their_secrets() {
    let init = SaslInit { mechanism: "PLAIN".into(), initial_response: Some(vec![1]), hostname: None };
    assert_eq!(format!("{init:?}"), r#"SaslInit { mechanism: "PLAIN", hostname: None, .. }"#);
    assert_eq!(format!("{:?}", SaslResponse { response: vec![1] }), "SaslResponse { .. }");
}
