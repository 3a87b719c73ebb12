//! Just enough of an AMQP 1.0 client for one link on one connection, or several that each get credit once.

use std::time::Duration;

use crate::socket::{Broker, Socket};

pub(crate) const ATTACH: u8 = 0x12;
pub(crate) const FLOW: u8 = 0x13;
pub(crate) const TRANSFER: u8 = 0x14;
pub(crate) const DISPOSITION: u8 = 0x15;
pub(crate) const ACCEPTED: u8 = 0x24;
const OPEN: u8 = 0x10;
const BEGIN: u8 = 0x11;
const CLOSE: u8 = 0x18;
const SASL_INIT: u8 = 0x41;
const SASL_OUTCOME: u8 = 0x44;
const WINDOW: u32 = 1 << 30;
const MAX_FRAME: u32 = 1 << 17;
const SILENCE_LIMIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub(crate) enum Field<'a> {
    Null,
    Bool(bool),
    Ubyte(u8),
    Uint(u32),
    Ulong(u64),
    Timestamp(u64),
    Text(&'a str),
    Symbol(&'a str),
    Binary(&'a [u8]),
    Described(u8, &'a [Field<'a>]),
    /// A value with a symbol for its descriptor.
    Named(&'a str, &'a Field<'a>),
    /// A map of one entry.
    Entry(&'a [Field<'a>; 2]),
}
use Field::*;

pub(crate) fn put(out: &mut Vec<u8>, field: Field) {
    let mut short = |code: u8, bytes: &[u8]| {
        out.extend([code, u8::try_from(bytes.len()).expect("at most 255 bytes")]);
        out.extend(bytes);
    };
    match field {
        Text(text) => short(0xa1, text.as_bytes()),
        Symbol(text) => short(0xa3, text.as_bytes()),
        Binary(bytes) => short(0xa0, bytes),
        Null => out.push(0x40),
        Bool(flag) => out.push(if flag { 0x41 } else { 0x42 }),
        Ubyte(n) => out.extend([0x50, n]),
        Uint(0) => out.push(0x43),
        Uint(n) => {
            out.push(0x70);
            out.extend(n.to_be_bytes());
        }
        Ulong(n) => out.extend([0x80].into_iter().chain(n.to_be_bytes())),
        Timestamp(millis) => out.extend([0x83].into_iter().chain(millis.to_be_bytes())),
        Named(descriptor, value) => {
            out.push(0);
            put(out, Symbol(descriptor));
            put(out, *value);
        }
        Described(code, []) => out.extend([0, 0x53, code, 0x45]),
        Described(code, fields) => put_compound(out, &[0, 0x53, code, 0xd0], fields),
        Entry(pair) => put_compound(out, &[0xd1], pair),
    }
}

fn put_compound(out: &mut Vec<u8>, constructor: &[u8], fields: &[Field]) {
    out.extend(constructor);
    out.extend([0; 4]);
    let start = out.len();
    out.extend((fields.len() as u32).to_be_bytes());
    fields.iter().for_each(|field| put(out, *field));
    let size = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&size.to_be_bytes());
}

pub(crate) fn be32(bytes: &[u8]) -> u32 {
    u32::from_be_bytes(bytes[..4].try_into().expect("four bytes"))
}

/// The encoded length of the value that `bytes` starts with (types 1.2).
fn width(bytes: &[u8]) -> usize {
    match bytes[0] >> 4 {
        0x0 => {
            let head = 1 + width(&bytes[1..]);
            head + width(&bytes[head..])
        }
        0x4 => 1,
        category @ 0x5..=0x9 => 1 + (1 << (category - 5)),
        0xa | 0xc | 0xe => 2 + bytes[1] as usize,
        _ => 5 + be32(&bytes[1..]) as usize,
    }
}

/// A performative, with each field still encoded.
pub(crate) struct Frame<'a> {
    pub(crate) code: u8,
    pub(crate) payload: &'a [u8],
    fields: [&'a [u8]; 14],
}

impl<'a> Frame<'a> {
    pub(crate) fn parse(body: &'a [u8]) -> Self {
        let list = 1 + width(&body[1..]);
        let end = list + width(&body[list..]);
        let mut at = list
            + [1, 3, 9][match body[list] {
                0x45 => 0,
                0xc0 => 1,
                _ => 2,
            }];
        let mut fields = [&[0x40u8][..]; 14];
        for field in &mut fields {
            if at < end {
                *field = &body[at..at + width(&body[at..])];
                at += field.len();
            }
        }
        Frame { code: body[list - 1], payload: &body[end..], fields }
    }

    pub(crate) fn uint(&self, index: usize) -> Option<u32> {
        match self.fields[index] {
            [0x43] => Some(0),
            [0x50 | 0x52, n] => Some(*n as u32),
            [0x70, rest @ ..] => Some(be32(rest)),
            _ => None,
        }
    }

    pub(crate) fn flag(&self, index: usize) -> bool {
        matches!(self.fields[index], [0x41] | [0x56, 1])
    }

    /// How many messages the frame accepts. Any other outcome ends the run.
    pub(crate) fn accepted(&self) -> u32 {
        if self.code != DISPOSITION {
            return 0;
        }
        assert_eq!(self.descriptor(4), Some(ACCEPTED), "a message was not accepted");
        let first = self.uint(1).expect("a disposition has a first id");
        self.uint(2).unwrap_or(first) - first + 1
    }

    fn descriptor(&self, index: usize) -> Option<u8> {
        let field = self.fields[index];
        (field[0] == 0).then(|| field[width(&field[1..])])
    }
}

pub(crate) struct Link {
    socket: Socket,
    input: Vec<u8>,
    filled: usize,
    output: Vec<u8>,
    pub(crate) peer_max_frame: usize,
    pub(crate) next_outgoing_id: u32,
    pub(crate) next_incoming_id: u32,
    /// The first transfer id that the peer's session window does not admit.
    pub(crate) window_end: u32,
    pub(crate) delivery_count: u32,
    /// The first delivery count that the peer's link credit does not admit.
    pub(crate) credit_end: u32,
}

impl Link {
    pub(crate) fn connect(broker: &Broker, name: &str) -> Self {
        let mut link = Link {
            socket: broker.connect(SILENCE_LIMIT),
            input: vec![0; 8 * MAX_FRAME as usize],
            filled: 0,
            output: b"AMQP\x03\x01\x00\x00".to_vec(),
            peer_max_frame: 512,
            next_outgoing_id: 0,
            next_incoming_id: 0,
            window_end: 0,
            delivery_count: 0,
            credit_end: 0,
        };
        link.wait_for(0x40);
        link.push(SASL_INIT, &[Symbol("ANONYMOUS"), Binary(b"load")], &[]);
        link.wait_for(SASL_OUTCOME);
        link.output.extend(b"AMQP\x00\x01\x00\x00");
        link.push(OPEN, &[Text(name), Null, Uint(MAX_FRAME)], &[]);
        link.wait_for(OPEN);
        link.push(BEGIN, &[Null, Uint(0), Uint(WINDOW), Uint(WINDOW)], &[]);
        link.wait_for(BEGIN);
        link
    }

    /// `terminus` has the fields of the broker's end.
    pub(crate) fn attach_to(&mut self, name: &str, terminus: &[Field], receiver: bool, settled: bool) {
        self.push_attach(0, name, terminus, receiver, settled);
        self.wait_for(ATTACH);
    }

    pub(crate) fn push_attach(
        &mut self,
        handle: u32,
        name: &str,
        terminus: &[Field],
        receiver: bool,
        settled: bool,
    ) {
        let ours: &[Field] = &[Text(name)];
        let (source, target) = if receiver { (terminus, ours) } else { (ours, terminus) };
        let (source, target) = (Described(0x28, source), Described(0x29, target));
        let count = if receiver { Null } else { Uint(0) };
        let (role, mode) = (Bool(receiver), Ubyte(settled as u8));
        self.push(
            ATTACH,
            &[Text(name), Uint(handle), role, mode, Ubyte(0), source, target, Null, Null, count],
            &[],
        );
    }

    fn wait_for(&mut self, code: u8) {
        let mut seen = false;
        while !seen {
            self.exchange(None, |frame| seen |= frame.code == code);
        }
    }

    pub(crate) fn push(&mut self, code: u8, fields: &[Field], payload: &[u8]) {
        let start = self.output.len();
        self.output.extend([0, 0, 0, 0, 2, (code == SASL_INIT) as u8, 0, 0]);
        put(&mut self.output, Described(code, fields));
        self.output.extend_from_slice(payload);
        let size = (self.output.len() - start) as u32;
        self.output[start..start + 4].copy_from_slice(&size.to_be_bytes());
    }

    pub(crate) fn grant(&mut self, credit: u32) {
        self.grant_to(0, credit);
    }

    pub(crate) fn grant_to(&mut self, handle: u32, credit: u32) {
        let session = [self.next_incoming_id, WINDOW, self.next_outgoing_id, WINDOW];
        let link = [handle, self.delivery_count, credit];
        let fields: Vec<Field> = session.into_iter().chain(link).map(Uint).collect();
        self.push(FLOW, &fields, &[]);
    }

    pub(crate) fn pending(&self) -> usize {
        self.output.len()
    }

    /// Writes what is pending, then reads once, waiting at most `patience` for input.
    pub(crate) fn exchange(&mut self, patience: Option<Duration>, mut on_frame: impl FnMut(&Frame)) {
        self.socket.write_all(&self.output).expect("write");
        self.output.clear();
        if patience.is_some_and(|limit| !self.socket.is_readable_within(limit)) {
            return;
        }
        self.filled +=
            self.socket.read(&mut self.input[self.filled..]).expect("the broker is silent or gone");
        let input = std::mem::take(&mut self.input);
        let mut rest = &input[..self.filled];
        while rest.len() >= 8 {
            let size = if rest.starts_with(b"AMQP") { 8 } else { be32(rest) as usize };
            let Some(bytes) = rest.get(..size) else { break };
            if size > 8 {
                let frame = Frame::parse(&bytes[bytes[4] as usize * 4..]);
                self.track(&frame, bytes);
                on_frame(&frame);
            }
            rest = &rest[size..];
        }
        let used = self.filled - rest.len();
        self.input = input;
        self.input.copy_within(used..self.filled, 0);
        self.filled -= used;
    }

    fn track(&mut self, frame: &Frame, bytes: &[u8]) {
        let uint = |index| frame.uint(index).unwrap_or(0);
        match frame.code {
            OPEN => self.peer_max_frame = frame.uint(2).unwrap_or(u32::MAX).min(MAX_FRAME) as usize,
            BEGIN => (self.next_incoming_id, self.window_end) = (uint(1), uint(2).min(WINDOW)),
            ATTACH if !frame.flag(2) => self.delivery_count = uint(9),
            TRANSFER => self.next_incoming_id = self.next_incoming_id.wrapping_add(1),
            FLOW => {
                self.window_end = uint(0).wrapping_add(uint(1).min(WINDOW));
                if frame.uint(4).is_some() {
                    self.credit_end = uint(5).wrapping_add(uint(6).min(WINDOW));
                }
            }
            0x16..=CLOSE => panic!("the broker ended the link: {}", String::from_utf8_lossy(bytes)),
            _ => {}
        }
    }

    /// Closes in good order, so that the broker has seen every settlement.
    pub(crate) fn close(mut self) {
        self.push(CLOSE, &[], &[]);
        self.socket.write_all(&self.output).expect("write");
        if self.socket.is_readable_within(Duration::from_millis(200)) {
            let _ = self.socket.read(&mut self.input);
        }
    }
}
