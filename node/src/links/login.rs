//! Carries a connection's SASL exchange, and counts its failure against the client's address.

use std::mem;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Instant;

use amqp10_codec::{SaslCode, SaslInit};

use super::Links;
use crate::auth::Access;
use crate::auth::login::{self, Check, Exchange, Failure, Step, Success, Verdict};

/// A login that is under way.
pub(super) struct Login {
    /// The users and keys that it began with.
    access: Arc<Access>,
    is_throttled: bool,
    awaits: Awaited,
}

#[derive(Default)]
enum Awaited {
    #[default]
    Nothing,
    Response(Exchange),
    Check(Check),
}

impl Links {
    pub(super) fn handle_sasl_init(&mut self, init: &SaslInit, now: Instant) {
        let access = self.shared.access();
        let is_throttled = !access.is_open() && login::is_guessable(&init.mechanism);
        let login = Login { access, is_throttled, awaits: Awaited::Nothing };
        if self.has_failed_too_often(&login, now) {
            return self.wire.connection.sasl_outcome(SaslCode::SysTemp, None, now);
        }
        let names = &self.peer.certificate_names;
        let step = login::start(&login.access, names, &init.mechanism, init.initial_response.as_deref());
        self.take_login_step(login, step, now);
    }

    pub(super) fn handle_sasl_response(&mut self, response: &[u8], now: Instant) {
        if let Some(mut login) = self.login.take()
            && let Awaited::Response(exchange) = mem::take(&mut login.awaits)
        {
            let step = exchange.respond(&login.access, response);
            self.take_login_step(*login, step, now);
        }
    }

    /// Answers the client if the check of its password or token has ended.
    pub(super) fn poll_login(&mut self, now: Instant) {
        if let Some(Login { awaits: Awaited::Check(check), .. }) = self.login.as_deref_mut()
            && let Poll::Ready(verdict) = check.as_mut().poll(&mut Context::from_waker(&self.wire.waker))
            && let Some(login) = self.login.take()
        {
            self.end_login(&login, verdict, now);
        }
    }

    fn take_login_step(&mut self, mut login: Login, step: Step, now: Instant) {
        login.awaits = match step {
            Step::Done(verdict) => return self.end_login(&login, verdict, now),
            Step::Challenge(challenge, exchange) => {
                self.wire.connection.sasl_challenge(challenge);
                Awaited::Response(exchange)
            }
            Step::Check(check) => Awaited::Check(check),
        };
        self.login = Some(Box::new(login));
        // Only a check that has been polled wakes the task.
        self.poll_login(now);
    }

    fn end_login(&mut self, login: &Login, verdict: Verdict, now: Instant) {
        let (code, last_message) = match verdict {
            // Guesses made side by side learn no more than guesses made in turn.
            _ if self.has_failed_too_often(login, now) => (SaslCode::SysTemp, None),
            _ if !Arc::ptr_eq(&login.access, &self.shared.access()) => {
                tracing::info!("a login has to be repeated: the users were reloaded during it");
                (SaslCode::SysTemp, None)
            }
            Ok(Success { identity, last_message }) => {
                self.log_in(identity);
                (SaslCode::Ok, last_message)
            }
            Err(Failure { cause, user }) => {
                let address = self.peer.address.ip();
                tracing::warn!(%address, user = user.map(tracing::field::debug), ?cause, "a login failed");
                if login.is_throttled {
                    self.shared.throttle.count_failure(address, self.shared.limits.failed_logins, now);
                }
                (SaslCode::Auth, None)
            }
        };
        self.wire.connection.sasl_outcome(code, last_message, now);
    }

    fn has_failed_too_often(&self, login: &Login, now: Instant) -> bool {
        let limit = self.shared.limits.failed_logins;
        login.is_throttled && self.shared.throttle.refuses(self.peer.address.ip(), limit, now)
    }
}
