//! The performatives that every message causes. They borrow from the frame and never allocate.
//!
//! The field readers and writers are inlined here, so each of these compiles to straight-line code.

use crate::decoder::Decoder;
use crate::error::Result;
use crate::{
    DeliveryStateRef, FieldsRef, FrameHeader, ListWriter, ReceiverSettleMode, Role, descriptor, write_frame,
};

/// Updates a session's windows, and perhaps a link's credit (§2.7.4).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Flow<'a> {
    /// The id of the next transfer frame that the sender expects, once it has seen `begin`.
    pub next_incoming_id: Option<u32>,
    /// How many transfer frames the sender can take.
    pub incoming_window: u32,
    /// The id of the sender's next transfer frame.
    pub next_outgoing_id: u32,
    /// How many transfer frames the sender could send.
    pub outgoing_window: u32,
    /// The link, unless the frame is only about the session.
    pub handle: Option<u32>,
    /// The link's delivery count, as the sender of this frame knows it.
    pub delivery_count: Option<u32>,
    /// How many deliveries beyond that count the receiver will take.
    pub link_credit: Option<u32>,
    /// How many messages are waiting for credit.
    pub available: Option<u32>,
    /// Use all the credit now, or give it up.
    pub drain: bool,
    /// Answer with a flow.
    pub echo: bool,
    /// Further information about the link, by name.
    pub properties: FieldsRef<'a>,
}

impl<'a> Flow<'a> {
    /// Appends the encoding, with every field written.
    #[inline]
    pub fn encode(&self, out: &mut Vec<u8>) {
        ListWriter::described(out, descriptor::FLOW)
            .item(self.next_incoming_id)
            .item(self.incoming_window)
            .item(self.next_outgoing_id)
            .item(self.outgoing_window)
            .item(self.handle)
            .item(self.delivery_count)
            .item(self.link_credit)
            .item(self.available)
            .flags([self.drain, self.echo])
            .item(self.properties.or_null());
    }

    #[inline]
    pub(crate) fn read_fields(decoder: &mut Decoder<'a>) -> Result<Self> {
        decoder.fields(|fields| {
            Ok(Self {
                next_incoming_id: fields.optional("flow.next-incoming-id")?,
                incoming_window: fields.required("flow.incoming-window")?,
                next_outgoing_id: fields.required("flow.next-outgoing-id")?,
                outgoing_window: fields.required("flow.outgoing-window")?,
                handle: fields.optional("flow.handle")?,
                delivery_count: fields.optional("flow.delivery-count")?,
                link_credit: fields.optional("flow.link-credit")?,
                available: fields.optional("flow.available")?,
                drain: fields.or_default("flow.drain")?,
                echo: fields.or_default("flow.echo")?,
                properties: fields.or_default("flow.properties")?,
            })
        })
    }
}

/// Carries a message, or a part of one, as the frame's payload (§2.7.5).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Transfer<'a> {
    /// The link.
    pub handle: u32,
    /// The delivery's number in its session. Needed on its first frame.
    pub delivery_id: Option<u32>,
    /// The delivery's name on its link. Needed on its first frame.
    pub delivery_tag: Option<&'a [u8]>,
    /// Zero for a standard message. Needed on the first frame.
    pub message_format: Option<u32>,
    /// Whether the sender has settled. `None` leaves it as earlier frames said, or false.
    pub settled: Option<bool>,
    /// Further frames of this delivery follow.
    pub more: bool,
    /// Overrides the link's mode for this delivery.
    pub rcv_settle_mode: Option<ReceiverSettleMode>,
    /// The delivery's state at the sender of this frame.
    pub state: Option<DeliveryStateRef<'a>>,
    /// The delivery was begun before the link was resumed.
    pub resume: bool,
    /// Discard the delivery.
    pub aborted: bool,
    /// The peer need not hurry to answer.
    pub batchable: bool,
}

impl<'a> Transfer<'a> {
    /// Appends a whole frame: its header, this performative and `payload`.
    #[inline]
    pub fn write_frame(&self, channel: u16, payload: &[u8], out: &mut Vec<u8>) {
        write_frame(out, channel, |out| {
            self.encode(out);
            out.extend_from_slice(payload);
        });
    }

    /// How many bytes of its frame are not payload. It does not depend on `more`.
    #[inline]
    pub fn frame_overhead(&self) -> usize {
        // The descriptor and the list's header, then `settled`, `more`, a null state and three flags.
        const FIXED: usize = 6 + 6;
        let uint = |field: Option<u32>| match field {
            None | Some(0) => 1,
            Some(1..=255) => 2,
            Some(_) => 5,
        };
        let tag = self.delivery_tag.map_or(1, |tag| 2 + tag.len());
        // The standard allows 32 bytes of tag. A far longer one, or a state, may widen the list.
        if self.state.is_some() || tag > 128 {
            let mut encoded = Vec::new();
            self.encode(&mut encoded);
            return FrameHeader::SIZE + encoded.len();
        }
        let numbers = uint(Some(self.handle)) + uint(self.delivery_id) + uint(self.message_format);
        FrameHeader::SIZE + FIXED + numbers + tag + self.rcv_settle_mode.map_or(1, |_| 2)
    }

    /// Appends the encoding, with every field written.
    #[inline]
    pub fn encode(&self, out: &mut Vec<u8>) {
        ListWriter::described(out, descriptor::TRANSFER)
            .item(self.handle)
            .item(self.delivery_id)
            .item(self.delivery_tag)
            .item(self.message_format)
            .item(self.settled)
            .item(self.more)
            .item(self.rcv_settle_mode)
            .item(self.state)
            .flags([self.resume, self.aborted, self.batchable]);
    }

    #[inline]
    pub(crate) fn read_fields(decoder: &mut Decoder<'a>) -> Result<Self> {
        decoder.fields(|fields| {
            Ok(Self {
                handle: fields.required("transfer.handle")?,
                delivery_id: fields.optional("transfer.delivery-id")?,
                delivery_tag: fields.optional("transfer.delivery-tag")?,
                message_format: fields.optional("transfer.message-format")?,
                settled: fields.optional("transfer.settled")?,
                more: fields.or_default("transfer.more")?,
                rcv_settle_mode: fields.optional("transfer.rcv-settle-mode")?,
                state: fields.optional("transfer.state")?,
                resume: fields.or_default("transfer.resume")?,
                aborted: fields.or_default("transfer.aborted")?,
                batchable: fields.or_default("transfer.batchable")?,
            })
        })
    }
}

/// Reports the state of a range of deliveries (§2.7.6).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Disposition<'a> {
    /// Which end of the deliveries' links the sender of this frame is.
    pub role: Role,
    /// The first delivery id of the range.
    pub first: u32,
    /// The last delivery id of the range. `None` means `first`.
    pub last: Option<u32>,
    /// Whether the sender of this frame has settled them.
    pub settled: bool,
    /// The delivery's state at the sender of this frame.
    pub state: Option<DeliveryStateRef<'a>>,
    /// The peer need not hurry to answer.
    pub batchable: bool,
}

impl<'a> Disposition<'a> {
    /// Appends the encoding, with every field written.
    #[inline]
    pub fn encode(&self, out: &mut Vec<u8>) {
        ListWriter::described(out, descriptor::DISPOSITION)
            .item(self.role)
            .item(self.first)
            .item(self.last)
            .item(self.settled)
            .item(self.state)
            .item(self.batchable);
    }

    #[inline]
    pub(crate) fn read_fields(decoder: &mut Decoder<'a>) -> Result<Self> {
        decoder.fields(|fields| {
            Ok(Self {
                role: fields.required("disposition.role")?,
                first: fields.required("disposition.first")?,
                last: fields.optional("disposition.last")?,
                settled: fields.or_default("disposition.settled")?,
                state: fields.optional("disposition.state")?,
                batchable: fields.or_default("disposition.batchable")?,
            })
        })
    }
}
