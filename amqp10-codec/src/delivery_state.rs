//! Delivery states and outcomes (§3.4, §4.5.5, §4.5.6), owned and borrowed.

use std::fmt;

use crate::composite::Decode;
use crate::decoder::Decoder;
use crate::encode::{forward_encode, put_descriptor};
use crate::error::{DecodeError, Result};
use crate::{
    AmqpError, AmqpErrorRef, Described, DescribedRef, Fields, FieldsRef, Limits, ListWriter, code, descriptor,
};

/// The state of a delivery, owned.
#[derive(Clone, Debug, PartialEq)]
pub enum DeliveryState {
    /// How much of the message has arrived; used to resume a delivery.
    Received {
        /// The first section that is not complete.
        section_number: u32,
        /// The first byte of that section that has not arrived.
        section_offset: u64,
    },
    /// The message was processed.
    Accepted,
    /// The message is invalid and cannot be processed.
    Rejected {
        /// Why.
        error: Option<AmqpError>,
    },
    /// The message was not processed, and may be delivered again unchanged.
    Released,
    /// The message was not processed, and is to be changed before it is delivered again.
    Modified {
        /// Count this as a failed attempt.
        delivery_failed: bool,
        /// Do not deliver it on this link again.
        undeliverable_here: bool,
        /// To be merged into the message's annotations.
        message_annotations: Fields,
    },
    /// A transaction has begun.
    Declared {
        /// The new transaction.
        txn_id: Vec<u8>,
    },
    /// The delivery is part of a transaction.
    Transactional {
        /// The transaction.
        txn_id: Vec<u8>,
        /// What applies if the transaction commits.
        outcome: Option<Box<DeliveryState>>,
    },
    /// A state that the standard does not define.
    Unknown(Box<Described>),
}

impl DeliveryState {
    /// Decodes input that is exactly one delivery state, under the default limits.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let mut decoder = Decoder::new(bytes, &Limits::DEFAULT);
        let code = decoder.byte()?;
        let state = Self::read(&mut decoder, code)?;
        decoder.finish()?;
        Ok(state)
    }

    /// Appends the state.
    pub fn encode(&self, out: &mut Vec<u8>) {
        self.as_ref().encode(out);
    }

    /// Borrows the state for a [`Transfer`](crate::Transfer) or a
    /// [`Disposition`](crate::Disposition), without allocating.
    #[inline]
    pub fn as_ref(&self) -> DeliveryStateRef<'_> {
        self.into()
    }
}

impl Decode<'_> for DeliveryState {
    fn read(decoder: &mut Decoder<'_>, code: u8) -> Result<Self> {
        DeliveryStateRef::read(decoder, code).map(DeliveryStateRef::to_owned)
    }
}

/// The state of a delivery, borrowed from a frame or from a [`DeliveryState`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeliveryStateRef<'a> {
    /// How much of the message has arrived; used to resume a delivery.
    Received {
        /// The first section that is not complete.
        section_number: u32,
        /// The first byte of that section that has not arrived.
        section_offset: u64,
    },
    /// The message was processed.
    Accepted,
    /// The message is invalid and cannot be processed.
    Rejected {
        /// Why.
        error: Option<AmqpErrorRef<'a>>,
    },
    /// The message was not processed, and may be delivered again unchanged.
    Released,
    /// The message was not processed, and is to be changed before it is delivered again.
    Modified {
        /// Count this as a failed attempt.
        delivery_failed: bool,
        /// Do not deliver it on this link again.
        undeliverable_here: bool,
        /// To be merged into the message's annotations.
        message_annotations: FieldsRef<'a>,
    },
    /// A transaction has begun.
    Declared {
        /// The new transaction.
        txn_id: &'a [u8],
    },
    /// The delivery is part of a transaction.
    Transactional {
        /// The transaction.
        txn_id: &'a [u8],
        /// What applies if the transaction commits.
        outcome: Option<OutcomeRef<'a>>,
    },
    /// A state that the standard does not define.
    Unknown(UnknownStateRef<'a>),
}

impl<'a> DeliveryStateRef<'a> {
    /// Copies the state. Accepted, released and plain modified states need no allocation.
    #[inline]
    pub fn to_owned(self) -> DeliveryState {
        match self {
            Self::Received { section_number, section_offset } => {
                DeliveryState::Received { section_number, section_offset }
            }
            Self::Accepted => DeliveryState::Accepted,
            Self::Rejected { error } => DeliveryState::Rejected { error: error.map(AmqpErrorRef::to_owned) },
            Self::Released => DeliveryState::Released,
            Self::Modified { delivery_failed, undeliverable_here, message_annotations } => {
                let message_annotations = message_annotations.to_owned();
                DeliveryState::Modified { delivery_failed, undeliverable_here, message_annotations }
            }
            Self::Declared { txn_id } => DeliveryState::Declared { txn_id: txn_id.to_vec() },
            Self::Transactional { txn_id, outcome } => DeliveryState::Transactional {
                txn_id: txn_id.to_vec(),
                outcome: outcome.map(|outcome| Box::new(outcome.to_owned())),
            },
            Self::Unknown(unknown) => DeliveryState::Unknown(Box::new(unknown.to_owned())),
        }
    }

    /// Appends the state.
    #[inline]
    pub fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Accepted => put_fieldless(out, descriptor::ACCEPTED),
            _ => self.encode_any(out),
        }
    }

    fn encode_any(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Received { section_number, section_offset } => {
                ListWriter::described(out, descriptor::RECEIVED).item(section_number).item(section_offset);
            }
            Self::Accepted => put_fieldless(out, descriptor::ACCEPTED),
            Self::Rejected { error } => {
                ListWriter::described(out, descriptor::REJECTED).item(error);
            }
            Self::Released => put_fieldless(out, descriptor::RELEASED),
            Self::Modified { delivery_failed, undeliverable_here, message_annotations } => {
                ListWriter::described(out, descriptor::MODIFIED)
                    .flags([delivery_failed, undeliverable_here])
                    .item(message_annotations.or_null());
            }
            Self::Declared { txn_id } => {
                ListWriter::described(out, descriptor::DECLARED).item(txn_id);
            }
            Self::Transactional { txn_id, outcome } => {
                ListWriter::described(out, descriptor::TRANSACTIONAL_STATE)
                    .item(txn_id)
                    .item(outcome.map(OutcomeRef::get));
            }
            Self::Unknown(UnknownStateRef(Borrowed::Encoded(described))) => described.encode(out),
            Self::Unknown(UnknownStateRef(Borrowed::Owned(described))) => described.encode(out),
        }
    }

    /// Reads what follows the descriptor of the state that begins at `start`.
    fn read_fields(decoder: &mut Decoder<'a>, descriptor: Option<u64>, start: usize) -> Result<Self> {
        match descriptor {
            Some(descriptor::RECEIVED) => decoder.fields(|fields| {
                Ok(Self::Received {
                    section_number: fields.required("received.section-number")?,
                    section_offset: fields.required("received.section-offset")?,
                })
            }),
            Some(descriptor::ACCEPTED) => decoder.fields(|_| Ok(Self::Accepted)),
            Some(descriptor::REJECTED) => {
                decoder.fields(|fields| Ok(Self::Rejected { error: fields.optional("rejected.error")? }))
            }
            Some(descriptor::RELEASED) => decoder.fields(|_| Ok(Self::Released)),
            Some(descriptor::MODIFIED) => decoder.fields(|fields| {
                Ok(Self::Modified {
                    delivery_failed: fields.or_default("modified.delivery-failed")?,
                    undeliverable_here: fields.or_default("modified.undeliverable-here")?,
                    message_annotations: fields.or_default("modified.message-annotations")?,
                })
            }),
            Some(descriptor::DECLARED) => {
                decoder.fields(|fields| Ok(Self::Declared { txn_id: fields.required("declared.txn-id")? }))
            }
            Some(descriptor::TRANSACTIONAL_STATE) => decoder.fields(|fields| {
                Ok(Self::Transactional {
                    txn_id: fields.required("transactional-state.txn-id")?,
                    outcome: fields.optional("transactional-state.outcome")?,
                })
            }),
            _ => Ok(Self::Unknown(UnknownStateRef(Borrowed::Encoded(decoder.described_at(start)?)))),
        }
    }
}

#[inline(always)]
fn put_fieldless(out: &mut Vec<u8>, descriptor: u64) {
    put_descriptor(out, descriptor);
    out.push(code::LIST_0);
}

impl<'a> From<&'a DeliveryState> for DeliveryStateRef<'a> {
    #[inline]
    fn from(state: &'a DeliveryState) -> Self {
        match *state {
            DeliveryState::Received { section_number, section_offset } => {
                Self::Received { section_number, section_offset }
            }
            DeliveryState::Accepted => Self::Accepted,
            DeliveryState::Rejected { ref error } => Self::Rejected { error: error.as_ref().map(Into::into) },
            DeliveryState::Released => Self::Released,
            DeliveryState::Modified { delivery_failed, undeliverable_here, ref message_annotations } => {
                let message_annotations = message_annotations.into();
                Self::Modified { delivery_failed, undeliverable_here, message_annotations }
            }
            DeliveryState::Declared { ref txn_id } => Self::Declared { txn_id },
            DeliveryState::Transactional { ref txn_id, ref outcome } => {
                Self::Transactional { txn_id, outcome: outcome.as_deref().map(Into::into) }
            }
            DeliveryState::Unknown(ref described) => {
                Self::Unknown(UnknownStateRef(Borrowed::Owned(described)))
            }
        }
    }
}

impl<'a> Decode<'a> for DeliveryStateRef<'a> {
    #[inline]
    fn read(decoder: &mut Decoder<'a>, code: u8) -> Result<Self> {
        let start = decoder.position().saturating_sub(1);
        let descriptor = decoder.described(code, "a delivery state")?;
        if descriptor == Some(descriptor::ACCEPTED) && decoder.rest().first() == Some(&code::LIST_0) {
            return decoder.byte().map(|_| Self::Accepted);
        }
        Self::read_fields(decoder, descriptor, start)
    }
}

forward_encode!(DeliveryState, DeliveryStateRef<'_>);

#[derive(Clone, Copy)]
enum Borrowed<E, O> {
    Encoded(E),
    Owned(O),
}

/// The outcome inside a transactional state. It is read on demand, since a borrowed state cannot
/// hold another without allocating.
#[derive(Clone, Copy)]
pub struct OutcomeRef<'a>(Borrowed<&'a [u8], &'a DeliveryState>);

impl<'a> OutcomeRef<'a> {
    /// The outcome.
    pub fn get(self) -> DeliveryStateRef<'a> {
        match self.0 {
            Borrowed::Owned(state) => state.into(),
            Borrowed::Encoded(bytes) => {
                let mut decoder = Decoder::unlimited(bytes);
                decoder
                    .byte()
                    .and_then(|code| DeliveryStateRef::read(&mut decoder, code))
                    .expect("these bytes were read as a delivery state before, under limits no wider")
            }
        }
    }

    /// Copies the outcome.
    pub fn to_owned(self) -> DeliveryState {
        self.get().to_owned()
    }
}

impl<'a> From<&'a DeliveryState> for OutcomeRef<'a> {
    fn from(outcome: &'a DeliveryState) -> Self {
        Self(Borrowed::Owned(outcome))
    }
}

impl<'a> Decode<'a> for OutcomeRef<'a> {
    fn read(decoder: &mut Decoder<'a>, code: u8) -> Result<Self> {
        let start = decoder.position().saturating_sub(1);
        let descriptor = decoder.described(code, "an outcome")?;
        if descriptor == Some(descriptor::TRANSACTIONAL_STATE) {
            return Err(DecodeError::malformed(start, "an outcome"));
        }
        DeliveryStateRef::read_fields(decoder, descriptor, start)?;
        Ok(Self(Borrowed::Encoded(decoder.since(start))))
    }
}

impl fmt::Debug for OutcomeRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

impl PartialEq for OutcomeRef<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

/// A borrowed delivery state that the standard does not define.
#[derive(Clone, Copy)]
pub struct UnknownStateRef<'a>(Borrowed<DescribedRef<'a>, &'a Described>);

impl UnknownStateRef<'_> {
    /// Copies the descriptor and the value.
    pub fn to_owned(self) -> Described {
        match self.0 {
            Borrowed::Encoded(described) => described.to_owned(),
            Borrowed::Owned(described) => described.clone(),
        }
    }
}

impl fmt::Debug for UnknownStateRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Self::to_owned(*self).fmt(f)
    }
}

impl PartialEq for UnknownStateRef<'_> {
    fn eq(&self, other: &Self) -> bool {
        Self::to_owned(*self) == Self::to_owned(*other)
    }
}
