//! A streamed body gets the verdict that a whole one does, however it is cut up.

use amqp10_codec::*;

use crate::generate::{Generator, for_seeds};
use crate::hex;
use crate::spell::respell;

/// Where the footer is, or the fault.
fn check<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Result<Option<usize>, DecodeError> {
    let mut check = BodyCheck::new();
    pieces.into_iter().try_for_each(|piece| check.feed(piece))?;
    check.finish().map(|()| check.footer_offset())
}

fn check_under_every_split(bytes: &[u8]) -> Result<Option<usize>, DecodeError> {
    let whole = check([bytes]);
    for at in 0..=bytes.len() {
        assert_eq!(check([&bytes[..at], &bytes[at..]]), whole, "split at {at}");
    }
    for size in 1..8 {
        assert_eq!(check(bytes.chunks(size)), whole, "pieces of {size}");
    }
    whole
}

fn body_and_footer(generator: &mut Generator) -> Vec<u8> {
    let Message { body, footer, .. } = generator.message();
    respell(&Message { footer, ..body.into() }.to_vec(), &mut generator.rng)
}

#[test]
fn a_good_body_passes_and_its_footer_is_found() {
    for_seeds(500, |generator| {
        let bytes = body_and_footer(generator);
        let Layout { footer, end, .. } = MessageView::parse(&bytes).unwrap().layout();
        assert_eq!(check_under_every_split(&bytes), Ok((footer < end).then_some(footer as usize)));
    });
}

#[test]
fn a_damaged_body_passes_only_if_a_view_can_find_its_sections() {
    for_seeds(2_000, |generator| {
        let mut bytes = body_and_footer(generator);
        generator.mutate(&mut bytes);
        let is_body = MessageView::locate(&bytes).is_ok_and(|view| view.layout().body == 0);
        assert_eq!(check_under_every_split(&bytes).is_ok(), is_body);
    });
}

#[test]
fn faults_are_placed() {
    use DecodeErrorKind::{Malformed, Truncated};
    for (case, bytes, kind, offset) in [
        ("not described", "a00178", Malformed, 0),
        ("header after the body", "005375a000 00537045", Malformed, 5),
        ("data, then a value", "005375a000 00537740", Malformed, 5),
        ("two values", "00537740 00537740", Malformed, 4),
        ("data after the footer", "005375a000 00537840 005375a000", Malformed, 9),
        ("two footers", "00537840 00537840", Malformed, 4),
        ("a string as data", "005375a100", Malformed, 3),
        ("no such format code", "005377 005301 ff", Malformed, 6),
        ("endless descriptor", "00b3ffffffff", Malformed, 0),
        ("short data", "005375b0ffffffff78", Truncated, 9),
    ] {
        let error = check_under_every_split(&hex(bytes)).unwrap_err();
        assert_eq!((error.kind(), error.offset()), (kind, offset), "{case}");
    }
}

#[test]
fn a_fault_is_not_forgotten() {
    let mut check = BodyCheck::new();
    let error = check.feed(&[0xff]).unwrap_err();
    assert_eq!(check.feed(&hex("005375a000")), Err(error.clone()));
    assert_eq!(check.finish(), Err(error));
}

#[test]
fn footer_may_come_before_the_body_as_rhea_writes_it() {
    let bytes = hex("005378c10502a3016b43 005375a00178");
    assert_eq!(check_under_every_split(&bytes), Ok(Some(0)));
    let message = Message::decode(&bytes).unwrap();
    assert_eq!(message.body, amqp10_codec::Body::data("x"));
    assert_eq!(message.footer.get("k"), Some(&0_u32.into()));
}
