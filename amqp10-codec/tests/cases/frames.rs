//! Cutting a byte stream into protocol headers and frames.

use amqp10_codec::*;

use crate::generate::for_seeds;
use crate::{hex, performative, written};

#[test]
fn a_frame_appears_only_once_its_last_byte_has() {
    for_seeds(300, |generator| {
        generator.with_performative(|generator, original| {
            let channel = generator.rng.u16(..);
            let mut stream = written(|out| original.write_frame(channel, out));
            let size = stream.len();
            write_empty_frame(&mut stream);
            for length in 0..size {
                assert_eq!(Frame::parse(&stream[..length], size as u32), Ok(None));
            }
            let frame = Frame::parse(&stream, size as u32).unwrap().unwrap();
            assert_eq!((frame.kind, frame.channel, frame.size), (FrameKind::Amqp, channel, size));
            assert_eq!(performative(frame.body), original);
            assert_eq!(stream[size..], hex("00000008 02 00 0000"));
        });
    });
}

#[test]
fn an_extended_header_is_skipped() {
    let stream = hex("0000000d 03 01 0007 ffffffff 45");
    let frame = Frame { kind: FrameKind::Sasl, channel: 7, body: &[0x45], size: 13 };
    assert_eq!(Frame::parse(&stream, 512), Ok(Some(frame)));
}

#[test]
fn a_bad_frame_is_refused_on_its_header_alone() {
    for (header, error) in [
        ("00000007 02 00 0000", FrameError::TooSmall { size: 7 }),
        ("00000201 02 00 0000", FrameError::TooLarge { size: 513, max: 512 }),
        ("00000010 01 00 0000", FrameError::BadDataOffset { words: 1, size: 16 }),
        ("00000010 05 00 0000", FrameError::BadDataOffset { words: 5, size: 16 }),
        ("00000010 02 02 0000", FrameError::UnknownType(2)),
    ] {
        assert_eq!(Frame::parse(&hex(header), MIN_MAX_FRAME_SIZE), Err(error));
    }
}

#[test]
fn a_protocol_header_is_refused_at_its_first_wrong_byte() {
    assert_eq!(ProtocolHeader::parse(b"G"), Err(FrameError::NotAmqp));
    assert_eq!(ProtocolHeader::parse(b"AMQP\x03\x01\x00"), Ok(None));
    assert_eq!(ProtocolHeader::parse(b"AMQP\x03\x01\x00\x00more"), Ok(Some(ProtocolHeader::SASL)));
    assert_eq!(ProtocolHeader::parse(b"AMQP\x00\x00\x09\x01").unwrap().unwrap().version, [0, 9, 1]);
    assert_eq!(&ProtocolHeader::AMQP.to_bytes(), b"AMQP\x00\x01\x00\x00");
}

#[test]
fn a_transfer_knows_its_overhead() {
    for_seeds(3_000, |generator| {
        generator.with_performative(|_, performative| {
            if let Performative::Transfer(transfer) = performative {
                let frame = written(|out| transfer.write_frame(0, b"payload", out));
                assert_eq!(transfer.frame_overhead(), frame.len() - b"payload".len());
            }
        });
    });
}
