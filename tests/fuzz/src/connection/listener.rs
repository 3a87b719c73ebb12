//! Checks what an endpoint writes.

use std::collections::BTreeMap;

use amqp10_codec::{Frame, FrameKind, Performative, ProtocolHeader, Role, SaslFrame};

/// Every frame decodes, fits the peer's limit, and is for a session and a link that are there.
#[derive(Default)]
pub(super) struct Listener {
    is_open: bool,
    is_closed: bool,
    /// By channel, then by handle.
    sessions: BTreeMap<u16, BTreeMap<u32, Link>>,
    pub(super) has_heard_transfer: bool,
    pub(super) has_heard_disposition: bool,
}

struct Link {
    role: Role,
    is_amid_delivery: bool,
}

impl Listener {
    pub(super) fn hear(&mut self, mut output: &[u8], max_frame_size: u32) {
        while !output.is_empty() {
            assert!(!self.is_closed, "output follows the close");
            if let Ok(Some(_)) = ProtocolHeader::parse(output) {
                assert!(!self.is_open, "a header follows the open");
                output = &output[ProtocolHeader::SIZE..];
                continue;
            }
            let frame =
                Frame::parse(output, max_frame_size).expect("a frame that fits").expect("a whole frame");
            match frame.kind {
                FrameKind::Sasl => drop(SaslFrame::decode(frame.body).expect("a SASL frame")),
                FrameKind::Amqp => {
                    self.follow(frame.channel, &Performative::decode(frame.body).expect("a performative").0);
                }
            }
            output = &output[frame.size..];
        }
    }

    fn follow(&mut self, channel: u16, performative: &Performative<'_>) {
        assert_eq!(self.is_open, !matches!(performative, Performative::Open(_)), "{performative:?}");
        match performative {
            Performative::Open(_) => self.is_open = true,
            Performative::Close(_) => self.is_closed = true,
            Performative::Begin(_) => {
                assert!(self.sessions.insert(channel, BTreeMap::new()).is_none(), "the channel is in use");
            }
            Performative::End(_) => drop(self.sessions.remove(&channel).expect("a session to end")),
            Performative::Attach(attach) => {
                let link = Link { role: attach.role, is_amid_delivery: false };
                assert!(self.links(channel).insert(attach.handle, link).is_none(), "the handle is in use");
            }
            Performative::Detach(detach) => {
                self.links(channel).remove(&detach.handle).expect("a link to detach");
            }
            Performative::Flow(flow) => {
                let links = self.links(channel);
                assert!(flow.handle.is_none_or(|handle| links.contains_key(&handle)), "{flow:?}");
            }
            Performative::Transfer(transfer) => {
                let link = self.links(channel).get_mut(&transfer.handle).expect("a link to send on");
                assert_eq!(link.role, Role::Sender);
                assert_eq!(link.is_amid_delivery, transfer.delivery_id.is_none(), "{transfer:?}");
                link.is_amid_delivery = transfer.more && !transfer.aborted;
                self.has_heard_transfer = true;
            }
            Performative::Disposition(disposition) => {
                let has_role = self.links(channel).values().any(|link| link.role == disposition.role);
                assert!(has_role, "no link is left for {disposition:?}");
                self.has_heard_disposition = true;
            }
        }
    }

    fn links(&mut self, channel: u16) -> &mut BTreeMap<u32, Link> {
        self.sessions.get_mut(&channel).expect("a session on the channel")
    }
}
