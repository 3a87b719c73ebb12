//! SEAM: the SASL exchange.

use std::time::Instant;

use amqp10_codec::SaslInit;

use super::Links;
use crate::auth::login;

impl Links {
    pub(super) fn handle_sasl_init(&mut self, init: &SaslInit, now: Instant) {
        self.answer_login(login::start(&init.mechanism, init.initial_response.as_deref()), now);
    }

    pub(super) fn handle_sasl_response(&mut self, response: &[u8], now: Instant) {
        self.answer_login(login::respond(response), now);
    }

    fn answer_login(&mut self, step: login::Step, now: Instant) {
        match step {
            login::Step::Challenge(challenge) => self.wire.connection.sasl_challenge(challenge),
            login::Step::Outcome(code) => self.wire.connection.sasl_outcome(code, None, now),
        }
    }
}
