//! The steps of a conversation.
//!
//! Random bytes seldom make a run of good frames, so most steps build one from a few small numbers.

use amqp10_codec::{
    Attach, Begin, Close, DeliveryState, Detach, Disposition, End, Flow, Open, ProtocolHeader, Role,
    SaslChallenge, SaslCode, SaslFrame, SaslInit, SaslMechanisms, SaslOutcome, SaslResponse, Source, Target,
    Transfer, write_frame,
};
use amqp10_node::fuzzing::Command;

use crate::written;

/// What the peer sends.
#[derive(Clone, Copy)]
pub(super) enum Says {
    /// As many of the input's next bytes as the first argument says.
    Bytes,
    /// The same, as the body of a frame.
    Body,
    Header,
    Sasl,
    Open,
    Begin,
    Attach,
    Flow,
    Transfer,
    Disposition,
    Detach,
    End,
    Close,
}

impl Says {
    pub(super) const ALL: [Self; 13] = [
        Self::Bytes,
        Self::Body,
        Self::Header,
        Self::Sasl,
        Self::Open,
        Self::Begin,
        Self::Attach,
        Self::Flow,
        Self::Transfer,
        Self::Disposition,
        Self::Detach,
        Self::End,
        Self::Close,
    ];
}

pub(super) enum Act {
    Peer(Vec<u8>),
    Local(Command, u8, u8),
}

/// Eight bytes: its kind, the whim and piece size, the channel and handle, and five arguments.
pub(super) struct Step {
    pub(super) act: Act,
    pub(super) whim: u8,
    pub(super) piece_size: usize,
}

impl Step {
    pub(super) fn take(input: &mut &[u8]) -> Option<Self> {
        let (&[kind, manner, place, arguments @ ..], rest) = input.split_first_chunk::<8>()?;
        *input = rest;
        let kind = usize::from(kind) % (Says::ALL.len() + Command::ALL.len());
        let act = match Says::ALL.get(kind) {
            Some(&says) => Act::Peer(written(|out| write(says, place, arguments, input, out))),
            None => Act::Local(Command::ALL[kind - Says::ALL.len()], place, arguments[0]),
        };
        Some(Self { act, whim: manner % 4, piece_size: usize::from(manner / 4) + 1 })
    }
}

/// A number near zero, near the half-way point of serial numbers, or just before their wrap.
fn serial(byte: u8) -> u32 {
    match byte {
        0..0xc0 => byte.into(),
        0xc0..0xe0 => (1 << 31) - 0xd0 + u32::from(byte),
        0xe0.. => u32::MAX - u32::from(0xff - byte),
    }
}

fn optional(byte: u8) -> Option<u32> {
    (byte != 0x80).then(|| serial(byte))
}

fn state(byte: u8) -> Option<DeliveryState> {
    match byte % 6 {
        0 => None,
        1 => Some(DeliveryState::Accepted),
        2 => Some(DeliveryState::Released),
        3 => Some(DeliveryState::Rejected { error: None }),
        4 => Some(DeliveryState::Received { section_number: 0, section_offset: 0 }),
        _ => Some(DeliveryState::Transactional { txn_id: vec![1], outcome: state(byte / 6).map(Box::new) }),
    }
}

fn sasl(kind: u8, is_bad: bool) -> SaslFrame {
    let (mechanism, code) = if is_bad { ("OTHER", SaslCode::Auth) } else { ("PLAIN", SaslCode::Ok) };
    match kind % 5 {
        0 => SaslFrame::Init(SaslInit { mechanism: mechanism.into(), ..SaslInit::default() }),
        1 => SaslFrame::Mechanisms(SaslMechanisms { sasl_server_mechanisms: vec![mechanism.into()] }),
        2 => SaslFrame::Outcome(SaslOutcome { code, additional_data: None }),
        3 => SaslFrame::Response(SaslResponse::default()),
        _ => SaslFrame::Challenge(SaslChallenge::default()),
    }
}

fn write(says: Says, place: u8, [a, b, c, d, flags]: [u8; 5], input: &mut &[u8], out: &mut Vec<u8>) {
    let (channel, handle) = (u16::from(place / 8 % 4), u32::from(place % 8));
    let flag = |bit: u8| flags >> bit & 1 == 1;
    let role = if flag(0) { Role::Receiver } else { Role::Sender };
    let mut raw = || input.split_off(..input.len().min(a.into())).unwrap_or_default();
    match says {
        Says::Bytes => out.extend_from_slice(raw()),
        Says::Body => write_frame(out, channel, |out| out.extend_from_slice(raw())),
        Says::Header => ProtocolHeader { id: a, ..ProtocolHeader::AMQP }.encode(out),
        Says::Sasl => sasl(a, flag(0)).write_frame(out),
        Says::Open => Open {
            max_frame_size: serial(a).saturating_add(511),
            channel_max: b.into(),
            idle_time_out: optional(c),
            ..Open::new("peer")
        }
        .write_frame(channel, out),
        Says::Begin => Begin {
            remote_channel: flag(0).then_some(d.into()),
            next_outgoing_id: serial(a),
            incoming_window: serial(b),
            handle_max: serial(c),
            ..Begin::default()
        }
        .write_frame(channel, out),
        Says::Attach => Attach {
            source: (!flag(1)).then(|| Source::new("q")),
            target: (!flag(2)).then(|| Target::new("q".repeat(usize::from(d) * 2)).into()),
            initial_delivery_count: optional(b),
            max_message_size: Some(c.into()),
            ..Attach::new("n".repeat(usize::from(a) * if flag(3) { 9 } else { 1 }), handle, role)
        }
        .write_frame(channel, out),
        Says::Flow => Flow {
            next_incoming_id: optional(a),
            incoming_window: serial(b),
            next_outgoing_id: (flags / 8).into(),
            handle: (!flag(0)).then_some(handle),
            delivery_count: optional(c),
            link_credit: optional(d),
            drain: flag(1),
            echo: flag(2),
            ..Flow::default()
        }
        .write_frame(channel, out),
        Says::Transfer => Transfer {
            handle,
            delivery_id: optional(a),
            delivery_tag: Some(&[a]),
            settled: Some(flag(0)),
            more: flag(1),
            aborted: flag(2),
            state: state(c).as_ref().map(DeliveryState::as_ref),
            ..Transfer::default()
        }
        .write_frame(channel, &[0; 255][..b.into()], out),
        Says::Disposition => Disposition {
            role,
            first: serial(a),
            last: optional(b),
            settled: flag(1),
            state: state(c).as_ref().map(DeliveryState::as_ref),
            batchable: false,
        }
        .write_frame(channel, out),
        Says::Detach => Detach { handle, closed: flag(0), error: None }.write_frame(channel, out),
        Says::End => End::default().write_frame(channel, out),
        Says::Close => Close::default().write_frame(channel, out),
    }
}
