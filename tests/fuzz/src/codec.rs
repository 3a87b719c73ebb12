//! Gives the input to every decoder. What is read must be written in a form that reads the same.

use std::fmt::Debug;
use std::hint::black_box;

use amqp10_codec::{
    Annotations, Body, BodyCheck, DecodeError, DeliveryState, Discharge, Frame, Limits, Message, MessageView,
    Performative, ProtocolHeader, SaslFrame, SaslInit, TransactionRequest, Value, ValueRef, fe2o3,
    write_frame,
};

use crate::{filters, own_text, rows, written};

pub(crate) fn run(bytes: &[u8]) -> bool {
    let verdicts = [value, performative, sasl, state, message].map(|check| {
        let placed = |error: &DecodeError| assert!(error.offset() <= bytes.len(), "{error}");
        check(bytes).inspect_err(placed).is_ok()
    });
    views(bytes);
    body_in_pieces(bytes);
    let _ = black_box((TransactionRequest::decode(bytes), ProtocolHeader::parse(bytes)));
    frame(bytes) || verdicts.contains(&true)
}

/// Compared as text, since a NaN is not equal to itself.
fn assert_same(read: impl Debug, read_again: impl Debug) {
    assert_eq!(format!("{read:?}"), format!("{read_again:?}"));
}

fn value(bytes: &[u8]) -> Result<(), DecodeError> {
    let view = ValueRef::decode(bytes)?;
    let shortest = written(|out| view.to_owned().encode(out));
    for again in [&shortest, &written(|out| view.encode(out))] {
        let again = Value::decode(again).expect("a value that was written");
        assert_eq!(written(|out| again.encode(out)), shortest);
    }
    Ok(())
}

fn performative(bytes: &[u8]) -> Result<(), DecodeError> {
    let (read, _) = Performative::decode(bytes)?;
    let again = written(|out| read.encode(out));
    let (again, rest) = Performative::decode(&again).expect("a performative that was written");
    assert!(rest.is_empty());
    assert_same(&read, again);
    let _ = black_box(fe2o3::types::performatives::Performative::try_from(read));
    Ok(())
}

fn sasl(bytes: &[u8]) -> Result<(), DecodeError> {
    let read = SaslFrame::decode(bytes)?;
    assert_eq!(SaslFrame::decode(&written(|out| read.encode(out))), Ok(read));
    Ok(())
}

fn state(bytes: &[u8]) -> Result<(), DecodeError> {
    let read = DeliveryState::decode(bytes)?;
    let again = DeliveryState::decode(&written(|out| read.encode(out))).expect("a state that was written");
    assert_same(read, again);
    Ok(())
}

fn message(bytes: &[u8]) -> Result<(), DecodeError> {
    let again = Message::decode(bytes)?.to_vec();
    assert_eq!(Message::decode(&again).expect("a message that was written").to_vec(), again);
    Ok(())
}

fn frame(bytes: &[u8]) -> bool {
    let Ok(Some(frame)) = Frame::parse(bytes, u32::MAX) else { return false };
    assert_eq!(Frame::parse(&bytes[..frame.size - 1], u32::MAX), Ok(None));
    let again = written(|out| write_frame(out, frame.channel, |out| out.extend_from_slice(frame.body)));
    let again = Frame::parse(&again, u32::MAX).ok().flatten().expect("a frame that was written");
    assert_eq!((again.channel, again.body), (frame.channel, frame.body));
    true
}

fn views(bytes: &[u8]) {
    let [whole, head, located] =
        [MessageView::parse(bytes), MessageView::parse_head(bytes), MessageView::locate(bytes)];
    if let Ok(whole) = &whole {
        // The store checks a message once, and from then on only locates its sections.
        assert_eq!(located.as_ref().map(MessageView::layout), Ok(whole.layout()));
    }
    for view in [whole, head, located].iter().flatten() {
        let annotations = [view.delivery_annotations(), view.message_annotations(), view.footer()];
        for map in annotations.into_iter().chain([view.application_properties()]).flatten() {
            black_box((map.get("absent"), Annotations::from(map)));
        }
        black_box((view.header(), view.properties().to_owned(), view.bare(), view.body().count()));
        black_box((view.message_id(), view.to(), view.subject(), view.group_id()));
        let _ = black_box((Body::from_view(view, &Limits::DEFAULT), TransactionRequest::from_message(view)));
    }
}

fn body_in_pieces(bytes: &[u8]) {
    let verdict = |size: usize| {
        let mut check = BodyCheck::new();
        bytes.chunks(size).try_for_each(|piece| check.feed(piece))?;
        check.finish().map(|()| check.footer_offset())
    };
    assert_eq!(verdict(1 + bytes.len() % 7), verdict(usize::MAX));
}

/// The performatives and messages of real clients.
pub(crate) fn real_encodings() -> Vec<Vec<u8>> {
    let byte = |hex: &str, at: usize| u8::from_str_radix(&hex[at..at + 2], 16).expect("hexadecimal");
    let table = own_text("../../amqp10-codec/tests/cases/encodings.tsv");
    let column = rows(&table).filter_map(|row| row.split('\t').nth(2));
    column.map(|hex| (0..hex.len()).step_by(2).map(|at| byte(hex, at)).collect()).collect()
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let outcome = Some(Box::new(DeliveryState::Accepted));
    let mut seeds = real_encodings();
    seeds.extend([
        filters::sample_message().to_vec(),
        written(|out| SaslFrame::Init(SaslInit::default()).encode(out)),
        written(|out| SaslFrame::Init(SaslInit::default()).write_frame(out)),
        written(|out| DeliveryState::Transactional { txn_id: vec![1], outcome }.encode(out)),
        written(|out| Discharge::default().encode(out)),
    ]);
    seeds
}
