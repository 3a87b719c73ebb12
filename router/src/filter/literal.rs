//! An AMQP value in a stored filter.

use amqp10_codec::Value;
use serde::{Deserialize, Serialize};

/// A value that a filter is given. It is stored and compared as its AMQP encoding, in hexadecimal,
/// since JSON has no exact form for most types, nor for NaN.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Literal(pub Value);

impl Literal {
    pub(super) fn encoded(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.0.encode(&mut bytes);
        bytes
    }
}

impl PartialEq for Literal {
    fn eq(&self, other: &Self) -> bool {
        self.encoded() == other.encoded()
    }
}

impl From<Literal> for String {
    fn from(literal: Literal) -> Self {
        literal.encoded().iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

pub(super) fn from_hex(hex: &str) -> Option<Vec<u8>> {
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok()).collect()
}

impl TryFrom<String> for Literal {
    type Error = String;

    fn try_from(hex: String) -> Result<Self, String> {
        let bytes = from_hex(&hex).ok_or("a filter's value is not in hexadecimal")?;
        Value::decode(&bytes).map(Self).map_err(|error| format!("a filter's value is damaged: {error}"))
    }
}
