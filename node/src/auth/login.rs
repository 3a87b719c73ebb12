//! SEAM: SASL. With no users configured, every well-formed login gets in.

use amqp10_codec::SaslCode;
use sasl::common::Identity;
use sasl::secret;
use sasl::server::mechanisms::Plain;
use sasl::server::{Mechanism, Validator, ValidatorError};

/// `MSSBCBS` is Azure's: it stands for a token that follows over AMQP.
pub(crate) const MECHANISMS: [&str; 3] = ["PLAIN", "ANONYMOUS", "MSSBCBS"];

/// What to tell a client after one of its SASL messages.
pub(crate) enum Step {
    Challenge(Vec<u8>),
    Outcome(SaslCode),
}

/// Answers `sasl-init`, whose mechanism is one of ours.
pub(crate) fn start(mechanism: &str, initial_response: Option<&[u8]>) -> Step {
    match (mechanism, initial_response) {
        // RFC 4422 §5: a client that held its first message back is asked for it.
        ("PLAIN", None) => Step::Challenge(Vec::new()),
        ("PLAIN", Some(response)) => respond(response),
        _ => Step::Outcome(SaslCode::Ok),
    }
}

/// Answers the message of a PLAIN login.
pub(crate) fn respond(response: &[u8]) -> Step {
    Step::Outcome(if Plain::new(Anyone).respond(response).is_ok() { SaslCode::Ok } else { SaslCode::Auth })
}

struct Anyone;

impl Validator<secret::Plain> for Anyone {
    fn validate(&self, _: &Identity, _: &secret::Plain) -> Result<(), ValidatorError> {
        Ok(())
    }
}
