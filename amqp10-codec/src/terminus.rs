//! The two ends of a link (§3.5). What the standard does not define is kept, for the caller to judge.

use crate::composite::Decode;
use crate::decoder::Decoder;
use crate::encode::{Symbol, Symbols, forward_encode};
use crate::error::Result;
use crate::{Coordinator, DeliveryState, Described, Encode, Fields, ListWriter, Value, descriptor};

/// Where a link's messages come from (§3.5.3).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Source {
    /// The node. `None` when one is to be made dynamically, or for an anonymous relay.
    pub address: Option<String>,
    /// What is kept of the terminus across restarts.
    pub durable: TerminusDurability,
    /// When the countdown of `timeout` starts.
    pub expiry_policy: ExpiryPolicy,
    /// How many seconds the terminus outlives the event in `expiry_policy`.
    pub timeout: u32,
    /// Asks for a node to be made, or says that one was.
    pub dynamic: bool,
    /// What the node that is made should be like; see [`LifetimePolicy`].
    pub dynamic_node_properties: Fields,
    /// Whether messages are taken or copied.
    pub distribution_mode: Option<DistributionMode>,
    /// The filters, by name. Their values are described as a rule, but need not be.
    pub filter: Fields,
    /// What applies to a delivery that is settled without an outcome.
    pub default_outcome: Option<DeliveryState>,
    /// The symbolic descriptors of the outcomes that may be used.
    pub outcomes: Vec<String>,
    /// The extensions that are supported or wanted.
    pub capabilities: Vec<String>,
}

impl Source {
    /// A terminus at `address`, with every other field at its default.
    pub fn new(address: impl Into<String>) -> Self {
        Self { address: Some(address.into()), ..Self::default() }
    }

    /// Appends the encoding, with every field written.
    pub fn encode(&self, out: &mut Vec<u8>) {
        ListWriter::described(out, descriptor::SOURCE)
            .item(&self.address)
            .item(self.durable)
            .item(&self.expiry_policy)
            .item(self.timeout)
            .item(self.dynamic)
            .item(self.dynamic_node_properties.or_null())
            .item(&self.distribution_mode)
            .item(self.filter.or_null())
            .item(&self.default_outcome)
            .item(Symbols::or_null(&self.outcomes))
            .item(Symbols::or_null(&self.capabilities));
    }

    pub(crate) fn read_fields(decoder: &mut Decoder<'_>) -> Result<Self> {
        decoder.fields(|fields| {
            Ok(Self {
                address: fields.optional("source.address")?,
                durable: fields.or_default("source.durable")?,
                expiry_policy: fields.or_default("source.expiry-policy")?,
                timeout: fields.or_default("source.timeout")?,
                dynamic: fields.or_default("source.dynamic")?,
                dynamic_node_properties: fields.or_default("source.dynamic-node-properties")?,
                distribution_mode: fields.optional("source.distribution-mode")?,
                filter: fields.or_default("source.filter")?,
                default_outcome: fields.optional("source.default-outcome")?,
                outcomes: fields.or_default("source.outcomes")?,
                capabilities: fields.or_default("source.capabilities")?,
            })
        })
    }
}

impl Decode<'_> for Source {
    fn read(decoder: &mut Decoder<'_>, code: u8) -> Result<Self> {
        decoder.expect_descriptor(code, descriptor::SOURCE, "a source")?;
        Self::read_fields(decoder)
    }
}

/// Where a link's messages go (§3.5.4).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Target {
    /// The node. `None` when one is to be made dynamically, or for an anonymous relay.
    pub address: Option<String>,
    /// What is kept of the terminus across restarts.
    pub durable: TerminusDurability,
    /// When the countdown of `timeout` starts.
    pub expiry_policy: ExpiryPolicy,
    /// How many seconds the terminus outlives the event in `expiry_policy`.
    pub timeout: u32,
    /// Asks for a node to be made, or says that one was.
    pub dynamic: bool,
    /// What the node that is made should be like; see [`LifetimePolicy`].
    pub dynamic_node_properties: Fields,
    /// The extensions that are supported or wanted.
    pub capabilities: Vec<String>,
}

impl Target {
    /// A terminus at `address`, with every other field at its default.
    pub fn new(address: impl Into<String>) -> Self {
        Self { address: Some(address.into()), ..Self::default() }
    }

    /// Appends the encoding, with every field written.
    pub fn encode(&self, out: &mut Vec<u8>) {
        ListWriter::described(out, descriptor::TARGET)
            .item(&self.address)
            .item(self.durable)
            .item(&self.expiry_policy)
            .item(self.timeout)
            .item(self.dynamic)
            .item(self.dynamic_node_properties.or_null())
            .item(Symbols::or_null(&self.capabilities));
    }

    pub(crate) fn read_fields(decoder: &mut Decoder<'_>) -> Result<Self> {
        decoder.fields(|fields| {
            Ok(Self {
                address: fields.optional("target.address")?,
                durable: fields.or_default("target.durable")?,
                expiry_policy: fields.or_default("target.expiry-policy")?,
                timeout: fields.or_default("target.timeout")?,
                dynamic: fields.or_default("target.dynamic")?,
                dynamic_node_properties: fields.or_default("target.dynamic-node-properties")?,
                capabilities: fields.or_default("target.capabilities")?,
            })
        })
    }
}

forward_encode!(Source, Target);

/// What the `target` field of an attach holds.
#[derive(Clone, Debug, PartialEq)]
pub enum AttachTarget {
    /// A node.
    Target(Target),
    /// The transaction coordinator.
    Coordinator(Coordinator),
    /// A kind of target that the standard does not define.
    Unknown(Box<Described>),
}

impl AttachTarget {
    /// The target, if it is a node.
    pub fn as_target(&self) -> Option<&Target> {
        if let Self::Target(target) = self { Some(target) } else { None }
    }
}

impl From<Target> for AttachTarget {
    fn from(target: Target) -> Self {
        Self::Target(target)
    }
}

impl From<Coordinator> for AttachTarget {
    fn from(coordinator: Coordinator) -> Self {
        Self::Coordinator(coordinator)
    }
}

impl Encode for AttachTarget {
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Target(target) => target.encode(out),
            Self::Coordinator(coordinator) => coordinator.encode(out),
            Self::Unknown(described) => described.encode(out),
        }
    }
}

impl Decode<'_> for AttachTarget {
    fn read(decoder: &mut Decoder<'_>, code: u8) -> Result<Self> {
        let start = decoder.position().saturating_sub(1);
        match decoder.described(code, "a target")? {
            Some(descriptor::TARGET) => Target::read_fields(decoder).map(Self::Target),
            Some(descriptor::COORDINATOR) => Coordinator::read_fields(decoder).map(Self::Coordinator),
            _ => Ok(Self::Unknown(Box::new(decoder.described_at(start)?.to_owned()))),
        }
    }
}

/// What is kept of a terminus across restarts (§3.5.5).
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub enum TerminusDurability {
    /// Nothing.
    #[default]
    None = 0,
    /// Its existence and configuration.
    Configuration = 1,
    /// Those, and the state of its unsettled deliveries.
    UnsettledState = 2,
}

impl Encode for TerminusDurability {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        (*self as u32).encode(out);
    }
}

impl Decode<'_> for TerminusDurability {
    #[inline]
    fn read(decoder: &mut Decoder<'_>, code: u8) -> Result<Self> {
        match u32::read(decoder, code)? {
            0 => Ok(Self::None),
            1 => Ok(Self::Configuration),
            2 => Ok(Self::UnsettledState),
            _ => Err(decoder.wrong_code("a terminus durability from 0 to 2")),
        }
    }
}

/// When a terminus starts to expire (§3.5.6).
#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub enum ExpiryPolicy {
    /// When its link detaches.
    LinkDetach,
    /// When its session ends.
    #[default]
    SessionEnd,
    /// When its connection closes.
    ConnectionClose,
    /// Never.
    Never,
    /// A symbol that the standard does not define.
    Other(String),
}

impl ExpiryPolicy {
    /// The symbol on the wire.
    pub fn as_str(&self) -> &str {
        match self {
            Self::LinkDetach => "link-detach",
            Self::SessionEnd => "session-end",
            Self::ConnectionClose => "connection-close",
            Self::Never => "never",
            Self::Other(symbol) => symbol,
        }
    }
}

impl From<&str> for ExpiryPolicy {
    fn from(symbol: &str) -> Self {
        match symbol {
            "link-detach" => Self::LinkDetach,
            "session-end" => Self::SessionEnd,
            "connection-close" => Self::ConnectionClose,
            "never" => Self::Never,
            other => Self::Other(other.to_owned()),
        }
    }
}

impl Encode for ExpiryPolicy {
    fn encode(&self, out: &mut Vec<u8>) {
        Symbol(self.as_str()).encode(out);
    }
}

impl Decode<'_> for ExpiryPolicy {
    fn read(decoder: &mut Decoder<'_>, code: u8) -> Result<Self> {
        <&str>::read(decoder, code).map(Self::from)
    }
}

/// How a source hands out messages (§3.5.7).
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub enum DistributionMode {
    /// Each message goes to one link.
    Move,
    /// A message stays available to other links.
    Copy,
    /// A symbol that the standard does not define.
    Other(String),
}

impl DistributionMode {
    /// The symbol on the wire.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Move => "move",
            Self::Copy => "copy",
            Self::Other(symbol) => symbol,
        }
    }
}

impl From<&str> for DistributionMode {
    fn from(symbol: &str) -> Self {
        match symbol {
            "move" => Self::Move,
            "copy" => Self::Copy,
            other => Self::Other(other.to_owned()),
        }
    }
}

impl Encode for DistributionMode {
    fn encode(&self, out: &mut Vec<u8>) {
        Symbol(self.as_str()).encode(out);
    }
}

impl Decode<'_> for DistributionMode {
    fn read(decoder: &mut Decoder<'_>, code: u8) -> Result<Self> {
        <&str>::read(decoder, code).map(Self::from)
    }
}

/// When a dynamic node is deleted (§3.5.10 to §3.5.13).
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub enum LifetimePolicy {
    /// When the link that made it closes.
    #[default]
    DeleteOnClose,
    /// When it has no links.
    DeleteOnNoLinks,
    /// When the link that made it has closed and it has no messages.
    DeleteOnNoMessages,
    /// When it has neither links nor messages.
    DeleteOnNoLinksOrMessages,
}

impl LifetimePolicy {
    /// Its key in a terminus's `dynamic_node_properties`.
    pub const KEY: &'static str = "lifetime-policy";

    /// The policy in a terminus's `dynamic_node_properties`, if they name one of the standard's.
    pub fn from_properties(properties: &Fields) -> Option<Self> {
        Self::from_value(properties.get(Self::KEY)?)
    }

    /// The policy that `value` is, if it is one of the standard's.
    pub fn from_value(value: &Value) -> Option<Self> {
        match value.as_described()?.code()? {
            descriptor::DELETE_ON_CLOSE => Some(Self::DeleteOnClose),
            descriptor::DELETE_ON_NO_LINKS => Some(Self::DeleteOnNoLinks),
            descriptor::DELETE_ON_NO_MESSAGES => Some(Self::DeleteOnNoMessages),
            descriptor::DELETE_ON_NO_LINKS_OR_MESSAGES => Some(Self::DeleteOnNoLinksOrMessages),
            _ => None,
        }
    }
}

impl From<LifetimePolicy> for Value {
    fn from(policy: LifetimePolicy) -> Self {
        let descriptor = match policy {
            LifetimePolicy::DeleteOnClose => descriptor::DELETE_ON_CLOSE,
            LifetimePolicy::DeleteOnNoLinks => descriptor::DELETE_ON_NO_LINKS,
            LifetimePolicy::DeleteOnNoMessages => descriptor::DELETE_ON_NO_MESSAGES,
            LifetimePolicy::DeleteOnNoLinksOrMessages => descriptor::DELETE_ON_NO_LINKS_OR_MESSAGES,
        };
        Self::described(descriptor, Self::List(Vec::new()))
    }
}
