use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};

use super::decoder::{Decoder, Ending};
use super::stream::WebSocket;
use super::*;
use crate::transport::layers::Socket;

const UPGRADE: &str = "/any HTTP/1.1\r\nHost: node:5672\r\nconnection: keep-alive, Upgrade\r\n\
    Upgrade: WebSocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n";

/// A client's frame. `first` holds the final bit and the opcode.
fn frame(first: u8, payload: &[u8]) -> Vec<u8> {
    let mask = [0x11, 0x22, 0x44, 0x88];
    let mut bytes = match payload.len() {
        length @ ..126 => vec![first, 0x80 | length as u8],
        length => vec![first, 0x80 | 126, (length >> 8) as u8, length as u8],
    };
    bytes.extend(mask);
    bytes.extend(payload.iter().zip(mask.iter().cycle()).map(|(byte, mask)| byte ^ mask));
    bytes
}

async fn response_to(request: &str) -> String {
    let (mut client, server) = duplex(1 << 20);
    client.write_all(request.as_bytes()).await.unwrap();
    client.shutdown().await.unwrap();
    drop(accept(server, b"GET ", Origins { listed: &[], is_open: true }).await);
    let mut response = String::new();
    client.read_to_string(&mut response).await.unwrap();
    response
}

async fn all_that_came(mut client: DuplexStream) -> Vec<u8> {
    let mut bytes = Vec::new();
    client.read_to_end(&mut bytes).await.unwrap();
    bytes
}

#[tokio::test]
async fn an_upgrade_is_agreed_or_refused_with_its_cause() {
    let cookie = format!("Cookie: {}\r\n", "x".repeat(40_000));
    for (headers, status, words) in [
        ("", 101, "Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n"),
        ("Sec-WebSocket-Protocol: mqtt, AMQPWSB10, amqp\r\n", 101, "Protocol: AMQPWSB10\r\n"),
        ("Sec-WebSocket-Protocol: mqtt\r\n", 400, "none of the subprotocols"),
        ("Origin: https://site.example\r\n", 403, "allowed_origins"),
        ("Origin: null\r\n", 403, "\"null\""),
        ("no colon\r\n", 400, "not valid HTTP"),
        (&cookie, 431, "32768 bytes"),
        (&"A: b\r\n".repeat(100), 431, "100 headers"),
    ] {
        let response = response_to(&format!("{UPGRADE}{headers}\r\n")).await;
        assert!(
            response.starts_with(&format!("HTTP/1.1 {status}")) && response.contains(words),
            "{response}"
        );
    }
    assert!(response_to("/ HTTP/1.1\r\n\r\n").await.starts_with("HTTP/1.1 426"));
    assert!(response_to(&format!("{}\r\n", UPGRADE.replace("13", "8"))).await.contains("is not 13"));
}

#[test]
fn only_listed_origins_and_those_of_no_foreign_page_are_allowed() {
    let listed = ["https://app.example".to_owned()];
    for (origin, host, when_open, when_closed) in [
        ("https://app.example", "node:5672", true, true),
        ("http://app.example", "node:5672", false, false),
        ("http://localhost:5672", "localhost:5672", true, true),
        ("http://localhost:3000", "localhost:5672", false, false),
        ("http://[::1]:5672", "[::1]:5672", true, true),
        ("http://192.0.2.1:5672", "192.0.2.1:5672", true, true),
        ("http://192.0.2.1", "192.0.2.1:5672", false, false),
        ("http://192.0.2.1:5672", "127.0.0.1:5672", false, false),
        ("https://node:5672", "Node:5672", false, true),
        ("http://localhost.site.example", "localhost:5672", false, false),
        ("null", "localhost:5672", false, false),
        ("", "", false, false),
    ] {
        let allows = |is_open| Origins { listed: &listed, is_open }.allow(origin, host);
        assert_eq!((allows(true), allows(false)), (when_open, when_closed), "{origin} at {host}");
    }
    assert!(Origins { listed: &["*".to_owned()], is_open: true }.allow("null", ""));
}

#[test]
fn data_before_a_bad_frame_still_counts() {
    for (bad, words) in [
        (frame(0x81, b"text"), "text frame"),
        (frame(0x80, b""), "out of order"),
        ([frame(0x02, b""), frame(0x82, b"")].concat(), "out of order"),
        (frame(0xc2, b""), "reserved bit"),
        (frame(0x83, b""), "reserved opcode"),
        (frame(0x09, b""), "fragmented"),
        (frame(0x89, &[0; 126]), "over 125"),
        (vec![0x82, 0], "no mask"),
    ] {
        let (mut decoder, mut bytes) = (Decoder::default(), [frame(0x82, b"ok"), bad].concat());
        let count = decoder.decode(&mut bytes);
        assert_eq!(&bytes[..count], b"ok");
        assert!(decoder.ending.unwrap().to_string().contains(words), "{:?}", decoder.ending);
    }
}

#[tokio::test]
async fn a_ping_is_answered_by_reading_alone_and_text_by_a_close() {
    let (mut client, server) = duplex(1024);
    let mut socket = WebSocket::new(server, [frame(0x82, b"early"), frame(0x89, b"hi")].concat());
    client.write_all(&frame(0x81, b"text")).await.unwrap();
    let (mut data, mut pong) = (Vec::new(), [0; 4]);
    socket.read_to_end(&mut data).await.unwrap();
    client.read_exact(&mut pong).await.unwrap();
    assert_eq!((&data[..], &pong), (&b"early"[..], b"\x8a\x02hi"));
    socket.shutdown().await.unwrap();
    let close = all_that_came(client).await;
    assert_eq!((close[0], u16::from_be_bytes([close[2], close[3]])), (0x88, 1003));
}

#[tokio::test]
async fn our_frames_keep_to_the_limit_through_a_narrow_socket() {
    let (client, server) = duplex(777);
    let mut socket = WebSocket::new(server, Vec::new());
    socket.limit_frames(1000);
    let write = async {
        socket.write_all(&[&b"AMQP\0\x01\0\0"[..], &[7; 300_000]].concat()).await.unwrap();
        socket.shutdown().await.unwrap();
    };
    let ((), bytes) = tokio::join!(write, all_that_came(client));
    let frames = [&b"\x82\x7e\x03\xe8"[..], &[7; 1000]].concat().repeat(300);
    assert!(bytes == [&b"\x82\x08AMQP\0\x01\0\0"[..], &frames, b"\x88\x02\x03\xe8"].concat());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

    #[test]
    fn fragments_join_wherever_reads_cut_them(
        pieces in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..300), 0..6),
        read_size in 1..400_usize,
    ) {
        let mut bytes = frame(0x02, b"");
        bytes.extend(pieces.iter().flat_map(|piece| [frame(0x00, piece), frame(0x8a, b"pong")].concat()));
        bytes.extend([frame(0x89, b"ping"), frame(0x80, b""), frame(0x88, b""), frame(0x82, b"late")].concat());
        let (mut decoder, mut data) = (Decoder::default(), Vec::new());
        for read in bytes.chunks_mut(read_size) {
            let count = decoder.decode(read);
            data.extend_from_slice(&read[..count]);
        }
        prop_assert_eq!(data, pieces.concat());
        prop_assert_eq!((decoder.ping, decoder.ending), (Some(b"ping".to_vec()), Some(Ending::Closed)));
    }

    #[test]
    fn any_bytes_are_decoded_or_refused(mut bytes in prop::collection::vec(any::<u8>(), 0..64)) {
        let mut decoder = Decoder::default();
        decoder.decode(&mut [0x82]);
        for read in bytes.chunks_mut(5) {
            prop_assert!(decoder.decode(read) <= read.len());
        }
    }
}
