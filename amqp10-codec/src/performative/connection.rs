//! The performatives that open and close connections and sessions.

use crate::decoder::Decoder;
use crate::encode::Symbols;
use crate::error::Result;
use crate::{AmqpError, Fields, ListWriter, descriptor};

/// Opens a connection (§2.7.1).
#[derive(Clone, Debug, PartialEq)]
pub struct Open {
    /// The name of the sender's container.
    pub container_id: String,
    /// The host that the sender wants to reach.
    pub hostname: Option<String>,
    /// The largest frame that the sender accepts.
    pub max_frame_size: u32,
    /// The highest channel that the sender accepts.
    pub channel_max: u16,
    /// The longest silence that the sender wants, in milliseconds.
    pub idle_time_out: Option<u32>,
    /// The languages that the sender can write.
    pub outgoing_locales: Vec<String>,
    /// The languages that the sender wants, best first.
    pub incoming_locales: Vec<String>,
    /// The extensions that the sender supports.
    pub offered_capabilities: Vec<String>,
    /// The extensions that the sender may use if they are offered.
    pub desired_capabilities: Vec<String>,
    /// Further information, by name.
    pub properties: Fields,
}

impl Open {
    /// An `open` with every other field at its default.
    pub fn new(container_id: impl Into<String>) -> Self {
        Self { container_id: container_id.into(), ..Self::default() }
    }

    /// Appends the encoding, with every field written.
    pub fn encode(&self, out: &mut Vec<u8>) {
        ListWriter::described(out, descriptor::OPEN)
            .item(&self.container_id)
            .item(&self.hostname)
            .item(self.max_frame_size)
            .item(self.channel_max)
            .item(self.idle_time_out)
            .item(Symbols::or_null(&self.outgoing_locales))
            .item(Symbols::or_null(&self.incoming_locales))
            .item(Symbols::or_null(&self.offered_capabilities))
            .item(Symbols::or_null(&self.desired_capabilities))
            .item(self.properties.or_null());
    }

    pub(crate) fn read_fields(decoder: &mut Decoder<'_>) -> Result<Self> {
        decoder.fields(|fields| {
            Ok(Self {
                container_id: fields.required("open.container-id")?,
                hostname: fields.optional("open.hostname")?,
                max_frame_size: fields.optional("open.max-frame-size")?.unwrap_or(u32::MAX),
                channel_max: fields.optional("open.channel-max")?.unwrap_or(u16::MAX),
                idle_time_out: fields.optional("open.idle-time-out")?,
                outgoing_locales: fields.or_default("open.outgoing-locales")?,
                incoming_locales: fields.or_default("open.incoming-locales")?,
                offered_capabilities: fields.or_default("open.offered-capabilities")?,
                desired_capabilities: fields.or_default("open.desired-capabilities")?,
                properties: fields.or_default("open.properties")?,
            })
        })
    }
}

impl Default for Open {
    fn default() -> Self {
        Self {
            container_id: String::new(),
            hostname: None,
            max_frame_size: u32::MAX,
            channel_max: u16::MAX,
            idle_time_out: None,
            outgoing_locales: Vec::new(),
            incoming_locales: Vec::new(),
            offered_capabilities: Vec::new(),
            desired_capabilities: Vec::new(),
            properties: Fields::new(),
        }
    }
}

/// Begins a session (§2.7.2).
#[derive(Clone, Debug, PartialEq)]
pub struct Begin {
    /// In an answer, the channel of the `begin` that it answers.
    pub remote_channel: Option<u16>,
    /// The id of the sender's first transfer frame.
    pub next_outgoing_id: u32,
    /// How many transfer frames the sender can take.
    pub incoming_window: u32,
    /// How many transfer frames the sender could send.
    pub outgoing_window: u32,
    /// The highest handle that the sender accepts.
    pub handle_max: u32,
    /// The extensions that the sender supports.
    pub offered_capabilities: Vec<String>,
    /// The extensions that the sender may use if they are offered.
    pub desired_capabilities: Vec<String>,
    /// Further information, by name.
    pub properties: Fields,
}

impl Begin {
    /// Appends the encoding, with every field written.
    pub fn encode(&self, out: &mut Vec<u8>) {
        ListWriter::described(out, descriptor::BEGIN)
            .item(self.remote_channel)
            .item(self.next_outgoing_id)
            .item(self.incoming_window)
            .item(self.outgoing_window)
            .item(self.handle_max)
            .item(Symbols::or_null(&self.offered_capabilities))
            .item(Symbols::or_null(&self.desired_capabilities))
            .item(self.properties.or_null());
    }

    pub(crate) fn read_fields(decoder: &mut Decoder<'_>) -> Result<Self> {
        decoder.fields(|fields| {
            Ok(Self {
                remote_channel: fields.optional("begin.remote-channel")?,
                next_outgoing_id: fields.required("begin.next-outgoing-id")?,
                incoming_window: fields.required("begin.incoming-window")?,
                outgoing_window: fields.required("begin.outgoing-window")?,
                handle_max: fields.optional("begin.handle-max")?.unwrap_or(u32::MAX),
                offered_capabilities: fields.or_default("begin.offered-capabilities")?,
                desired_capabilities: fields.or_default("begin.desired-capabilities")?,
                properties: fields.or_default("begin.properties")?,
            })
        })
    }
}

impl Default for Begin {
    fn default() -> Self {
        Self {
            remote_channel: None,
            next_outgoing_id: 0,
            incoming_window: 0,
            outgoing_window: 0,
            handle_max: u32::MAX,
            offered_capabilities: Vec::new(),
            desired_capabilities: Vec::new(),
            properties: Fields::new(),
        }
    }
}

/// Ends a session (§2.7.8).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct End {
    /// Why, if it is because of an error.
    pub error: Option<AmqpError>,
}

impl End {
    /// Appends the encoding, with every field written.
    pub fn encode(&self, out: &mut Vec<u8>) {
        ListWriter::described(out, descriptor::END).item(&self.error);
    }

    pub(crate) fn read_fields(decoder: &mut Decoder<'_>) -> Result<Self> {
        decoder.fields(|fields| Ok(Self { error: fields.optional("end.error")? }))
    }
}

/// Closes a connection (§2.7.9).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Close {
    /// Why, if it is because of an error.
    pub error: Option<AmqpError>,
}

impl Close {
    /// Appends the encoding, with every field written.
    pub fn encode(&self, out: &mut Vec<u8>) {
        ListWriter::described(out, descriptor::CLOSE).item(&self.error);
    }

    pub(crate) fn read_fields(decoder: &mut Decoder<'_>) -> Result<Self> {
        decoder.fields(|fields| Ok(Self { error: fields.optional("close.error")? }))
    }
}
