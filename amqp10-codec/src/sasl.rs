//! The five bodies of a SASL frame (§5.3.3).

use std::fmt;

use crate::composite::Decode;
use crate::decoder::Decoder;
use crate::encode::{Symbol, Symbols};
use crate::error::{DecodeError, Result};
use crate::frame::write_frame_of_kind;
use crate::{Encode, FrameKind, Limits, ListWriter, descriptor};

/// What a SASL frame says.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum SaslFrame {
    /// The mechanisms that a server offers.
    Mechanisms(SaslMechanisms),
    /// A client's choice of mechanism.
    Init(SaslInit),
    /// A server's challenge.
    Challenge(SaslChallenge),
    /// A client's answer to a challenge.
    Response(SaslResponse),
    /// How the exchange ended.
    Outcome(SaslOutcome),
}

impl SaslFrame {
    /// Decodes a frame's body, under the default limits.
    pub fn decode(body: &[u8]) -> Result<Self> {
        Self::decode_with(body, &Limits::DEFAULT)
    }

    /// Decodes a frame's body.
    pub fn decode_with(body: &[u8], limits: &Limits) -> Result<Self> {
        let mut decoder = Decoder::new(body, limits);
        let code = decoder.byte()?;
        let frame = match decoder.described(code, "a SASL frame body")? {
            Some(descriptor::SASL_MECHANISMS) => Self::Mechanisms(SaslMechanisms::read_fields(&mut decoder)?),
            Some(descriptor::SASL_INIT) => Self::Init(SaslInit::read_fields(&mut decoder)?),
            Some(descriptor::SASL_CHALLENGE) => Self::Challenge(SaslChallenge::read_fields(&mut decoder)?),
            Some(descriptor::SASL_RESPONSE) => Self::Response(SaslResponse::read_fields(&mut decoder)?),
            Some(descriptor::SASL_OUTCOME) => Self::Outcome(SaslOutcome::read_fields(&mut decoder)?),
            _ => return Err(DecodeError::malformed(0, "a SASL frame body")),
        };
        decoder.finish()?;
        Ok(frame)
    }

    /// Appends the body, without a frame header.
    pub fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Mechanisms(mechanisms) => mechanisms.encode(out),
            Self::Init(init) => init.encode(out),
            Self::Challenge(challenge) => challenge.encode(out),
            Self::Response(response) => response.encode(out),
            Self::Outcome(outcome) => outcome.encode(out),
        }
    }

    /// Appends a whole frame.
    pub fn write_frame(&self, out: &mut Vec<u8>) {
        write_frame_of_kind(out, FrameKind::Sasl, 0, |out| self.encode(out));
    }
}

/// The mechanisms that a server offers (§5.3.3.1).
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct SaslMechanisms {
    /// Their names, best first.
    pub sasl_server_mechanisms: Vec<String>,
}

impl SaslMechanisms {
    /// Appends the encoding, with every field written.
    pub fn encode(&self, out: &mut Vec<u8>) {
        ListWriter::described(out, descriptor::SASL_MECHANISMS).item(Symbols(&self.sasl_server_mechanisms));
    }

    pub(crate) fn read_fields(decoder: &mut Decoder<'_>) -> Result<Self> {
        decoder.fields(|fields| {
            Ok(Self { sasl_server_mechanisms: fields.required("sasl-mechanisms.sasl-server-mechanisms")? })
        })
    }
}

/// A client's choice of mechanism (§5.3.3.2).
#[derive(Clone, Default, Eq, PartialEq)]
pub struct SaslInit {
    /// One of those offered.
    pub mechanism: String,
    /// The mechanism's first message.
    pub initial_response: Option<Vec<u8>>,
    /// The host that the client wants to reach.
    pub hostname: Option<String>,
}

impl SaslInit {
    /// Appends the encoding, with every field written.
    pub fn encode(&self, out: &mut Vec<u8>) {
        ListWriter::described(out, descriptor::SASL_INIT)
            .item(Symbol(&self.mechanism))
            .item(&self.initial_response)
            .item(&self.hostname);
    }

    pub(crate) fn read_fields(decoder: &mut Decoder<'_>) -> Result<Self> {
        decoder.fields(|fields| {
            Ok(Self {
                mechanism: fields.required("sasl-init.mechanism")?,
                initial_response: fields.optional("sasl-init.initial-response")?,
                hostname: fields.optional("sasl-init.hostname")?,
            })
        })
    }
}

/// Leaves out the response, which may be a password.
impl fmt::Debug for SaslInit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SaslInit")
            .field("mechanism", &self.mechanism)
            .field("hostname", &self.hostname)
            .finish_non_exhaustive()
    }
}

/// A server's challenge (§5.3.3.3).
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct SaslChallenge {
    /// The mechanism's message.
    pub challenge: Vec<u8>,
}

impl SaslChallenge {
    /// Appends the encoding, with every field written.
    pub fn encode(&self, out: &mut Vec<u8>) {
        ListWriter::described(out, descriptor::SASL_CHALLENGE).item(&self.challenge);
    }

    pub(crate) fn read_fields(decoder: &mut Decoder<'_>) -> Result<Self> {
        decoder.fields(|fields| Ok(Self { challenge: fields.required("sasl-challenge.challenge")? }))
    }
}

/// A client's answer to a challenge (§5.3.3.4).
#[derive(Clone, Default, Eq, PartialEq)]
pub struct SaslResponse {
    /// The mechanism's message.
    pub response: Vec<u8>,
}

impl SaslResponse {
    /// Appends the encoding, with every field written.
    pub fn encode(&self, out: &mut Vec<u8>) {
        ListWriter::described(out, descriptor::SASL_RESPONSE).item(&self.response);
    }

    pub(crate) fn read_fields(decoder: &mut Decoder<'_>) -> Result<Self> {
        decoder.fields(|fields| Ok(Self { response: fields.required("sasl-response.response")? }))
    }
}

/// Leaves out the response, which may be a password.
impl fmt::Debug for SaslResponse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SaslResponse").finish_non_exhaustive()
    }
}

/// How the exchange ended (§5.3.3.5).
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct SaslOutcome {
    /// Whether the client is authenticated.
    pub code: SaslCode,
    /// The mechanism's last message, on success.
    pub additional_data: Option<Vec<u8>>,
}

impl SaslOutcome {
    /// Appends the encoding, with every field written.
    pub fn encode(&self, out: &mut Vec<u8>) {
        ListWriter::described(out, descriptor::SASL_OUTCOME).item(self.code).item(&self.additional_data);
    }

    pub(crate) fn read_fields(decoder: &mut Decoder<'_>) -> Result<Self> {
        decoder.fields(|fields| {
            Ok(Self {
                code: fields.required("sasl-outcome.code")?,
                additional_data: fields.optional("sasl-outcome.additional-data")?,
            })
        })
    }
}

/// The result of authentication (§5.3.3.6).
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum SaslCode {
    /// It succeeded.
    Ok = 0,
    /// The credentials are wrong.
    Auth = 1,
    /// A system error.
    Sys = 2,
    /// A system error that will last.
    SysPerm = 3,
    /// A system error that will pass.
    SysTemp = 4,
}

impl Encode for SaslCode {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        (*self as u8).encode(out);
    }
}

impl Decode<'_> for SaslCode {
    #[inline]
    fn read(decoder: &mut Decoder<'_>, code: u8) -> Result<Self> {
        match u8::read(decoder, code)? {
            0 => Ok(Self::Ok),
            1 => Ok(Self::Auth),
            2 => Ok(Self::Sys),
            3 => Ok(Self::SysPerm),
            4 => Ok(Self::SysTemp),
            _ => Err(decoder.wrong_code("a SASL code from 0 to 4")),
        }
    }
}
