//! The error that peers send each other (§2.8.14).

use std::fmt;

use crate::composite::Decode;
use crate::decoder::Decoder;
use crate::encode::Symbol;
use crate::error::Result;
use crate::{Encode, Fields, FieldsRef, ListWriter, descriptor};

/// Why a delivery was rejected, or a link, session or connection ended.
#[derive(Clone, Debug, PartialEq)]
pub struct AmqpError {
    /// One of [`condition`](crate::condition), or a vendor's symbol.
    pub condition: String,
    /// An explanation for people.
    pub description: Option<String>,
    /// Details for programs.
    pub info: Fields,
}

impl AmqpError {
    /// An error with no info.
    pub fn new(condition: impl Into<String>, description: impl Into<String>) -> Self {
        Self { condition: condition.into(), description: Some(description.into()), info: Fields::new() }
    }
}

impl fmt::Display for AmqpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.description {
            Some(description) => write!(f, "{}: {description}", self.condition),
            None => f.write_str(&self.condition),
        }
    }
}

impl std::error::Error for AmqpError {}

impl Encode for AmqpError {
    fn encode(&self, out: &mut Vec<u8>) {
        AmqpErrorRef::from(self).encode(out);
    }
}

impl Decode<'_> for AmqpError {
    fn read(decoder: &mut Decoder<'_>, code: u8) -> Result<Self> {
        AmqpErrorRef::read(decoder, code).map(AmqpErrorRef::to_owned)
    }
}

/// A borrowed [`AmqpError`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AmqpErrorRef<'a> {
    /// One of [`condition`](crate::condition), or a vendor's symbol.
    pub condition: &'a str,
    /// An explanation for people.
    pub description: Option<&'a str>,
    /// Details for programs.
    pub info: FieldsRef<'a>,
}

impl AmqpErrorRef<'_> {
    /// Copies the error.
    pub fn to_owned(self) -> AmqpError {
        AmqpError {
            condition: self.condition.to_owned(),
            description: self.description.map(str::to_owned),
            info: self.info.to_owned(),
        }
    }
}

impl<'a> From<&'a AmqpError> for AmqpErrorRef<'a> {
    fn from(error: &'a AmqpError) -> Self {
        let AmqpError { condition, description, info } = error;
        Self { condition, description: description.as_deref(), info: info.into() }
    }
}

impl Encode for AmqpErrorRef<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        ListWriter::described(out, descriptor::ERROR)
            .item(Symbol(self.condition))
            .item(self.description)
            .item(self.info.or_null());
    }
}

impl<'a> Decode<'a> for AmqpErrorRef<'a> {
    fn read(decoder: &mut Decoder<'a>, code: u8) -> Result<Self> {
        decoder.expect_descriptor(code, descriptor::ERROR, "an error")?;
        decoder.fields(|fields| {
            Ok(Self {
                condition: fields.required("error.condition")?,
                description: fields.optional("error.description")?,
                info: fields.or_default("error.info")?,
            })
        })
    }
}
