//! The transaction coordinator, and the two requests that it takes (§4.5).

use crate::decoder::Decoder;
use crate::encode::{Symbols, put_descriptor};
use crate::error::{DecodeError, Result};
use crate::{BodySection, Limits, ListWriter, MessageView, Value, descriptor};

/// The target of a link that controls transactions (§4.5.1).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Coordinator {
    /// The kinds of transaction that are supported or wanted.
    pub capabilities: Vec<String>,
}

impl Coordinator {
    /// Transactions within one container.
    pub const LOCAL_TRANSACTIONS: &'static str = "amqp:local-transactions";
    /// Transactions across containers.
    pub const DISTRIBUTED_TRANSACTIONS: &'static str = "amqp:distributed-transactions";
    /// Local transactions that can become distributed.
    pub const PROMOTABLE_TRANSACTIONS: &'static str = "amqp:promotable-transactions";
    /// Several open transactions on one session.
    pub const MULTI_TXNS_PER_SSN: &'static str = "amqp:multi-txns-per-ssn";
    /// One transaction across several sessions of a connection.
    pub const MULTI_SSNS_PER_TXN: &'static str = "amqp:multi-ssns-per-txn";

    /// Appends the encoding, with every field written.
    pub fn encode(&self, out: &mut Vec<u8>) {
        ListWriter::described(out, descriptor::COORDINATOR).item(Symbols::or_null(&self.capabilities));
    }

    pub(crate) fn read_fields(decoder: &mut Decoder<'_>) -> Result<Self> {
        decoder.fields(|fields| Ok(Self { capabilities: fields.or_default("coordinator.capabilities")? }))
    }
}

/// Begins a transaction (§4.5.2).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Declare {
    /// The distributed transaction that it is part of.
    pub global_id: Option<Value>,
}

impl Declare {
    /// Appends the encoding, with every field written.
    pub fn encode(&self, out: &mut Vec<u8>) {
        ListWriter::described(out, descriptor::DECLARE).item(&self.global_id);
    }

    pub(crate) fn read_fields(decoder: &mut Decoder<'_>) -> Result<Self> {
        decoder.fields(|fields| Ok(Self { global_id: fields.optional("declare.global-id")? }))
    }
}

/// Ends a transaction (§4.5.3).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Discharge {
    /// The transaction.
    pub txn_id: Vec<u8>,
    /// Roll back, and do not commit.
    pub fail: bool,
}

impl Discharge {
    /// Appends the encoding, with every field written.
    pub fn encode(&self, out: &mut Vec<u8>) {
        ListWriter::described(out, descriptor::DISCHARGE).item(&self.txn_id).item(self.fail);
    }

    pub(crate) fn read_fields(decoder: &mut Decoder<'_>) -> Result<Self> {
        decoder.fields(|fields| {
            Ok(Self {
                txn_id: fields.required("discharge.txn-id")?,
                fail: fields.or_default("discharge.fail")?,
            })
        })
    }
}

/// The body of a message to a [`Coordinator`].
#[derive(Clone, Debug, PartialEq)]
pub enum TransactionRequest {
    /// Begins a transaction.
    Declare(Declare),
    /// Ends one.
    Discharge(Discharge),
}

const EXPECTED: &str = "a declare or a discharge";

impl TransactionRequest {
    /// Decodes the body of `message`, under the default limits. Error offsets count from the start of
    /// the body's value.
    pub fn from_message(message: &MessageView<'_>) -> Result<Self> {
        match message.body().next() {
            Some(BodySection::Value(encoded)) => Self::decode(encoded),
            _ => Err(DecodeError::malformed(0, "an amqp-value body")),
        }
    }

    /// Decodes input that is exactly one `declare` or `discharge`, under the default limits.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let mut decoder = Decoder::new(bytes, &Limits::DEFAULT);
        let code = decoder.byte()?;
        let request = match decoder.described(code, EXPECTED)? {
            Some(descriptor::DECLARE) => Self::Declare(Declare::read_fields(&mut decoder)?),
            Some(descriptor::DISCHARGE) => Self::Discharge(Discharge::read_fields(&mut decoder)?),
            _ => return Err(DecodeError::malformed(0, EXPECTED)),
        };
        decoder.finish()?;
        Ok(request)
    }

    /// Appends a whole message that has this request as its body.
    pub fn encode_message(&self, out: &mut Vec<u8>) {
        put_descriptor(out, descriptor::AMQP_VALUE);
        match self {
            Self::Declare(declare) => declare.encode(out),
            Self::Discharge(discharge) => discharge.encode(out),
        }
    }
}
