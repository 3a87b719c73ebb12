//! The nine performatives.

use fe2o3_amqp_types::primitives::{Binary, OrderedMap};
use fe2o3_amqp_types::{definitions, messaging, performatives as theirs};

use super::Result;
use super::convert::{
    Convert, conversions, convert_all, convert_map, public_conversions, same_fields, same_variants,
};
use crate::{
    Attach, Begin, Close, DeliveryState, Detach, Disposition, End, Fields, FieldsRef, Flow, Open,
    Performative, ReceiverSettleMode, Role, SenderSettleMode, Transfer, Unsettled,
};

same_fields! {
    Open <=> theirs::Open: container_id, hostname, max_frame_size, channel_max, idle_time_out,
    outgoing_locales, incoming_locales, offered_capabilities, desired_capabilities, properties
}
same_fields! {
    Begin <=> theirs::Begin: remote_channel, next_outgoing_id, incoming_window, outgoing_window, handle_max,
    offered_capabilities, desired_capabilities, properties
}
same_fields! {
    Attach <=> theirs::Attach: name, handle, role, snd_settle_mode, rcv_settle_mode, source, target,
    unsettled, incomplete_unsettled, initial_delivery_count, max_message_size, offered_capabilities,
    desired_capabilities, properties
}
same_fields! {
    Flow<'_> => theirs::Flow: next_incoming_id, incoming_window, next_outgoing_id, outgoing_window, handle,
    delivery_count, link_credit, available, drain, echo, properties
}
same_fields! {
    Transfer<'_> => theirs::Transfer: handle, delivery_id, delivery_tag, message_format, settled, more,
    rcv_settle_mode, state, resume, aborted, batchable
}
same_fields!(Disposition<'_> => theirs::Disposition: role, first, last, settled, state, batchable);
same_fields!(Detach <=> theirs::Detach: handle, closed, error);
same_fields!(End <=> theirs::End: error);
same_fields!(Close <=> theirs::Close: error);

same_variants!(Role <=> definitions::Role: Sender, Receiver);
same_variants!(SenderSettleMode <=> definitions::SenderSettleMode: Unsettled, Settled, Mixed);
same_variants!(ReceiverSettleMode <=> definitions::ReceiverSettleMode: First, Second);

type UnsettledMap = OrderedMap<Binary, Option<messaging::DeliveryState>>;

conversions! {
    u32 => theirs::MaxFrameSize, |size| theirs::MaxFrameSize(size);
    theirs::MaxFrameSize => u32, |size| size.0;
    u16 => theirs::ChannelMax, |channel| theirs::ChannelMax(channel);
    theirs::ChannelMax => u16, |channel| channel.0;
    Unsettled => UnsettledMap, |deliveries| convert_map(deliveries)?;
    UnsettledMap => Unsettled, |deliveries| convert_all(deliveries)?;
    FieldsRef<'_> => Option<definitions::Fields>, |fields| fields.to_owned().convert()?;
}

public_conversions! {
    Performative<'_> => theirs::Performative, |performative| match performative {
        Performative::Open(open) => theirs::Performative::Open((*open).convert()?),
        Performative::Begin(begin) => theirs::Performative::Begin(begin.convert()?),
        Performative::Attach(attach) => theirs::Performative::Attach((*attach).convert()?),
        Performative::Flow(flow) => theirs::Performative::Flow(flow.convert()?),
        Performative::Transfer(transfer) => theirs::Performative::Transfer(transfer.convert()?),
        Performative::Disposition(disposition) => theirs::Performative::Disposition(disposition.convert()?),
        Performative::Detach(detach) => theirs::Performative::Detach(detach.convert()?),
        Performative::End(end) => theirs::Performative::End(end.convert()?),
        Performative::Close(close) => theirs::Performative::Close(close.convert()?),
    };
}

/// Owns what a converted [`Flow`], [`Transfer`] or [`Disposition`] borrows. It can be used again once
/// that performative is dropped.
///
/// ```
/// use amqp10_codec::Transfer;
/// use amqp10_codec::fe2o3::{Storage, types::performatives};
///
/// let transfer = Transfer { handle: 3, delivery_tag: Some(b"tag"), ..Transfer::default() };
/// let converted = performatives::Transfer::try_from(transfer)?;
/// assert_eq!(Transfer::from_fe2o3(converted, &mut Storage::default())?, transfer);
/// # Ok::<(), amqp10_codec::fe2o3::ConversionError>(())
/// ```
#[derive(Debug, Default)]
pub struct Storage {
    delivery_tag: Option<Vec<u8>>,
    state: Option<DeliveryState>,
    properties: Fields,
}

impl<'a> Performative<'a> {
    /// Converts fe2o3's performative. What the result borrows is moved to `storage`.
    pub fn from_fe2o3(performative: theirs::Performative, storage: &'a mut Storage) -> Result<Self> {
        use theirs::Performative as Theirs;
        Ok(match performative {
            Theirs::Open(open) => Open::try_from(open)?.into(),
            Theirs::Begin(begin) => Begin::try_from(begin)?.into(),
            Theirs::Attach(attach) => Attach::try_from(attach)?.into(),
            Theirs::Flow(flow) => Flow::from_fe2o3(flow, storage)?.into(),
            Theirs::Transfer(transfer) => Transfer::from_fe2o3(transfer, storage)?.into(),
            Theirs::Disposition(disposition) => Disposition::from_fe2o3(disposition, storage)?.into(),
            Theirs::Detach(detach) => Detach::try_from(detach)?.into(),
            Theirs::End(end) => End::try_from(end)?.into(),
            Theirs::Close(close) => Close::try_from(close)?.into(),
        })
    }
}

impl<'a> Flow<'a> {
    /// Converts fe2o3's flow. Its properties are moved to `storage`.
    pub fn from_fe2o3(flow: theirs::Flow, storage: &'a mut Storage) -> Result<Self> {
        storage.properties = flow.properties.convert()?;
        Ok(Self {
            next_incoming_id: flow.next_incoming_id,
            incoming_window: flow.incoming_window,
            next_outgoing_id: flow.next_outgoing_id,
            outgoing_window: flow.outgoing_window,
            handle: flow.handle.convert()?,
            delivery_count: flow.delivery_count,
            link_credit: flow.link_credit,
            available: flow.available,
            drain: flow.drain,
            echo: flow.echo,
            properties: (&storage.properties).into(),
        })
    }
}

impl<'a> Transfer<'a> {
    /// Converts fe2o3's transfer. Its tag and state are moved to `storage`.
    pub fn from_fe2o3(transfer: theirs::Transfer, storage: &'a mut Storage) -> Result<Self> {
        storage.delivery_tag = transfer.delivery_tag.convert()?;
        storage.state = transfer.state.convert()?;
        Ok(Self {
            handle: transfer.handle.0,
            delivery_id: transfer.delivery_id,
            delivery_tag: storage.delivery_tag.as_deref(),
            message_format: transfer.message_format,
            settled: transfer.settled,
            more: transfer.more,
            rcv_settle_mode: transfer.rcv_settle_mode.convert()?,
            state: storage.state.as_ref().map(Into::into),
            resume: transfer.resume,
            aborted: transfer.aborted,
            batchable: transfer.batchable,
        })
    }
}

impl<'a> Disposition<'a> {
    /// Converts fe2o3's disposition. Its state is moved to `storage`.
    pub fn from_fe2o3(disposition: theirs::Disposition, storage: &'a mut Storage) -> Result<Self> {
        storage.state = disposition.state.convert()?;
        Ok(Self {
            role: disposition.role.into(),
            first: disposition.first,
            last: disposition.last,
            settled: disposition.settled,
            state: storage.state.as_ref().map(Into::into),
            batchable: disposition.batchable,
        })
    }
}
