//! The bodies of SASL frames.

use fe2o3_amqp_types::primitives::{Binary, Symbol};
use fe2o3_amqp_types::sasl as theirs;

use super::convert::same_variants;
use crate::{SaslChallenge, SaslCode, SaslInit, SaslMechanisms, SaslOutcome, SaslResponse};

same_variants!(SaslCode <=> theirs::SaslCode: Ok, Auth, Sys, SysPerm, SysTemp);

impl From<SaslMechanisms> for theirs::SaslMechanisms {
    fn from(offer: SaslMechanisms) -> Self {
        Self { sasl_server_mechanisms: offer.sasl_server_mechanisms.into_iter().map(Symbol).collect() }
    }
}

impl From<theirs::SaslMechanisms> for SaslMechanisms {
    fn from(offer: theirs::SaslMechanisms) -> Self {
        Self { sasl_server_mechanisms: offer.sasl_server_mechanisms.into_iter().map(|name| name.0).collect() }
    }
}

impl From<SaslInit> for theirs::SaslInit {
    fn from(SaslInit { mechanism, initial_response, hostname }: SaslInit) -> Self {
        Self { mechanism: Symbol(mechanism), initial_response: initial_response.map(Binary::from), hostname }
    }
}

impl From<theirs::SaslInit> for SaslInit {
    fn from(theirs::SaslInit { mechanism, initial_response, hostname }: theirs::SaslInit) -> Self {
        Self { mechanism: mechanism.0, initial_response: initial_response.map(Binary::into_vec), hostname }
    }
}

impl From<SaslChallenge> for theirs::SaslChallenge {
    fn from(body: SaslChallenge) -> Self {
        Self { challenge: body.challenge.into() }
    }
}

impl From<theirs::SaslChallenge> for SaslChallenge {
    fn from(body: theirs::SaslChallenge) -> Self {
        Self { challenge: body.challenge.into_vec() }
    }
}

impl From<SaslResponse> for theirs::SaslResponse {
    fn from(body: SaslResponse) -> Self {
        Self { response: body.response.into() }
    }
}

impl From<theirs::SaslResponse> for SaslResponse {
    fn from(body: theirs::SaslResponse) -> Self {
        Self { response: body.response.into_vec() }
    }
}

impl From<SaslOutcome> for theirs::SaslOutcome {
    fn from(outcome: SaslOutcome) -> Self {
        Self { code: outcome.code.into(), additional_data: outcome.additional_data.map(Binary::from) }
    }
}

impl From<theirs::SaslOutcome> for SaslOutcome {
    fn from(outcome: theirs::SaslOutcome) -> Self {
        Self { code: outcome.code.into(), additional_data: outcome.additional_data.map(Binary::into_vec) }
    }
}
