//! From the first byte to the two `open` frames: protocol headers (§2.2), SASL (§5.3) and limits (§2.7.1).
//!
//! It carries the SASL exchange and checks no credentials.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use amqp10_codec::{
    FrameKind, MIN_MAX_FRAME_SIZE, Open, Performative, ProtocolHeader, SaslChallenge, SaslCode, SaslFrame,
    SaslInit, SaslMechanisms, SaslOutcome,
};

use super::connection::{Life, Parsed};
use super::{Connection, Ending, Event, Settings, Violation};

const AMQP_HEADER: [u8; ProtocolHeader::SIZE] = ProtocolHeader::AMQP.to_bytes();
const SASL_HEADER: [u8; ProtocolHeader::SIZE] = ProtocolHeader::SASL.to_bytes();

/// How a dialling connection introduces itself.
#[derive(Debug)]
pub(crate) struct Login {
    /// Its limits are filled in from the settings.
    pub(crate) open: Open,
    /// `None` skips SASL.
    pub(crate) credential: Option<Credential>,
}

/// A SASL mechanism that needs no challenge, and its one message.
pub(crate) struct Credential {
    pub(crate) mechanism: String,
    pub(crate) initial_response: Vec<u8>,
}

impl std::fmt::Debug for Credential {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Credential").field("mechanism", &self.mechanism).finish_non_exhaustive()
    }
}

/// What has to happen next. Each stage holds only what is still to be said.
pub(super) enum Stage {
    // Accepting.
    ExpectFirstHeader,
    ExpectSaslInit,
    DecidingSasl,
    ExpectSaslResponse,
    ExpectHeaderAfterSasl,
    ExpectClientOpen,
    DecidingOpen,
    // Dialling.
    ExpectServerSaslHeader(Box<(Credential, Open)>),
    ExpectMechanisms(Box<(Credential, Open)>),
    ExpectOutcome(Box<Open>),
    ExpectServerHeader,
    ExpectServerOpen,
    // Both.
    Opened,
    /// The handshake broke off before there was an AMQP layer to send a `close` on.
    Abandoned,
}

impl Connection {
    /// The end that was dialled. It says nothing until the client has.
    pub(crate) fn accept(settings: impl Into<Arc<Settings>>, now: Instant) -> Self {
        Self::new(settings.into(), Stage::ExpectFirstHeader, now)
    }

    /// Sets the SASL mechanisms of this one connection, before its first input.
    pub(crate) fn offer(&mut self, mechanisms: Vec<&'static str>) {
        Arc::make_mut(&mut self.settings).sasl_mechanisms = mechanisms;
    }

    /// Sets the idle time-out of this one connection, before our `open`.
    pub(crate) fn set_idle_timeout(&mut self, timeout: Duration) {
        Arc::make_mut(&mut self.settings).idle_timeout = Some(timeout);
    }

    /// The end that dials. It logs in by itself; the `Open` event says that it is ready for `begin`.
    pub(crate) fn dial(settings: impl Into<Arc<Settings>>, login: Login, now: Instant) -> Self {
        let mut connection = Self::new(settings.into(), Stage::Abandoned, now);
        match login.credential {
            Some(credential) => {
                connection.output.header(ProtocolHeader::SASL);
                connection.stage = Stage::ExpectServerSaslHeader(Box::new((credential, login.open)));
            }
            None => connection.open_as_client(login.open),
        }
        connection
    }

    /// Answers a `SaslInit` or `SaslResponse` event by asking for more.
    pub(crate) fn sasl_challenge(&mut self, challenge: Vec<u8>) {
        if self.life == Life::Live && matches!(self.stage, Stage::DecidingSasl) {
            self.output.sasl(&SaslFrame::Challenge(SaslChallenge { challenge }));
            self.stage = Stage::ExpectSaslResponse;
        }
    }

    /// Answers a `SaslInit` or `SaslResponse` event for good. Any code but `Ok` ends the connection.
    pub(crate) fn sasl_outcome(&mut self, code: SaslCode, additional_data: Option<Vec<u8>>, now: Instant) {
        if self.life != Life::Live || !matches!(self.stage, Stage::DecidingSasl) {
            return;
        }
        self.output.sasl(&SaslFrame::Outcome(SaslOutcome { code, additional_data }));
        if code == SaslCode::Ok {
            // Our header waits for the client's: some stall if it shares a read with the outcome.
            self.stage = Stage::ExpectHeaderAfterSasl;
            self.handshake_limit = Some((now + self.settings.open_timeout, self.settings.open_timeout));
        } else {
            self.end_connection(Ending::LoginRefused(code));
        }
    }

    /// Answers the `Open` event of an accepted connection. The limits are filled in from the settings.
    pub(crate) fn open(&mut self, open: Open) {
        if self.life == Life::Live && matches!(self.stage, Stage::DecidingOpen) {
            self.write_open(open);
            self.stage = Stage::Opened;
        }
    }

    /// Whether an accepted connection has passed SASL or gone without, and has not begun to close.
    pub(crate) fn is_past_sasl(&self) -> bool {
        let awaits_open = matches!(self.stage, Stage::ExpectHeaderAfterSasl | Stage::ExpectClientOpen);
        self.life == Life::Live && (awaits_open || self.has_peer_opened())
    }

    pub(crate) fn has_peer_opened(&self) -> bool {
        matches!(self.stage, Stage::DecidingOpen | Stage::Opened)
    }

    /// Makes way for a `close`, which has to follow an `open` (§2.4.1). False if the handshake did
    /// not get far enough for either.
    pub(super) fn ensure_open_is_sent(&mut self) -> bool {
        match self.stage {
            Stage::ExpectClientOpen | Stage::DecidingOpen => {
                // The property makes JMS clients wait for the `close`, and report its error.
                let mut open = Open::new("amqp10");
                open.properties.insert("amqp:connection-establishment-failed", true);
                self.write_open(open);
                true
            }
            Stage::ExpectServerOpen | Stage::Opened => true,
            Stage::ExpectFirstHeader
            | Stage::ExpectSaslInit
            | Stage::DecidingSasl
            | Stage::ExpectSaslResponse
            | Stage::ExpectHeaderAfterSasl
            | Stage::ExpectServerSaslHeader(_)
            | Stage::ExpectMechanisms(_)
            | Stage::ExpectOutcome(_)
            | Stage::ExpectServerHeader
            | Stage::Abandoned => false,
        }
    }

    pub(super) fn parse_handshake<'a>(&mut self, input: &mut &'a [u8]) -> Result<Parsed<'a>, Violation> {
        match self.stage {
            Stage::ExpectFirstHeader
            | Stage::ExpectHeaderAfterSasl
            | Stage::ExpectServerSaslHeader(_)
            | Stage::ExpectServerHeader => {
                let Some((&header, rest)) = input.split_first_chunk() else { return Ok(Parsed::Stalled) };
                *input = rest;
                self.handle_header(header).map(|()| Parsed::Consumed(None))
            }
            Stage::ExpectSaslInit
            | Stage::ExpectSaslResponse
            | Stage::ExpectMechanisms(_)
            | Stage::ExpectOutcome(_) => {
                let Some((_, body)) = self.take_frame(input, FrameKind::Sasl)? else {
                    return Ok(Parsed::Stalled);
                };
                self.handle_sasl(SaslFrame::decode(body)?).map(Parsed::Consumed)
            }
            Stage::ExpectClientOpen | Stage::ExpectServerOpen => {
                match self.take_frame(input, FrameKind::Amqp)? {
                    None => Ok(Parsed::Stalled),
                    Some((_, [])) => Ok(Parsed::Consumed(None)),
                    Some((_, body)) => match Performative::decode(body)?.0 {
                        Performative::Open(open) => {
                            self.handle_open(open).map(|event| Parsed::Consumed(Some(event)))
                        }
                        _ => Err(Violation::OutOfTurn { expected: "open" }),
                    },
                }
            }
            Stage::DecidingSasl | Stage::DecidingOpen | Stage::Opened | Stage::Abandoned => {
                Ok(Parsed::Stalled)
            }
        }
    }

    fn handle_header(&mut self, header: [u8; 8]) -> Result<(), Violation> {
        let offers_sasl = !self.settings.sasl_mechanisms.is_empty();
        self.stage = match (mem::replace(&mut self.stage, Stage::Abandoned), header) {
            (Stage::ExpectFirstHeader, SASL_HEADER) if offers_sasl => {
                self.output.header(ProtocolHeader::SASL);
                let sasl_server_mechanisms =
                    self.settings.sasl_mechanisms.iter().map(|&name| name.to_owned()).collect();
                self.output.sasl(&SaslFrame::Mechanisms(SaslMechanisms { sasl_server_mechanisms }));
                Stage::ExpectSaslInit
            }
            (Stage::ExpectFirstHeader, AMQP_HEADER) if offers_sasl && !self.settings.sasl_optional => {
                self.output.header(ProtocolHeader::SASL);
                return Err(Violation::SaslSkipped);
            }
            (Stage::ExpectFirstHeader | Stage::ExpectHeaderAfterSasl, AMQP_HEADER) => {
                self.output.header(ProtocolHeader::AMQP);
                Stage::ExpectClientOpen
            }
            (Stage::ExpectServerSaslHeader(login), SASL_HEADER) => Stage::ExpectMechanisms(login),
            (Stage::ExpectServerHeader, AMQP_HEADER) => Stage::ExpectServerOpen,
            (stage, header) => {
                // §2.2: a server says what it does speak before it hangs up.
                match stage {
                    Stage::ExpectFirstHeader if offers_sasl => self.output.header(ProtocolHeader::SASL),
                    Stage::ExpectFirstHeader | Stage::ExpectHeaderAfterSasl => {
                        self.output.header(ProtocolHeader::AMQP)
                    }
                    _ => {}
                }
                return Err(Violation::ForeignHeader { header });
            }
        };
        Ok(())
    }

    fn handle_sasl(&mut self, frame: SaslFrame) -> Result<Option<Event<'static>>, Violation> {
        match (mem::replace(&mut self.stage, Stage::Abandoned), frame) {
            (Stage::ExpectSaslInit, SaslFrame::Init(init)) => {
                if !self.settings.sasl_mechanisms.contains(&init.mechanism.as_str()) {
                    self.output.sasl(&SaslFrame::Outcome(SaslOutcome {
                        code: SaslCode::Auth,
                        additional_data: None,
                    }));
                    let offered = self.settings.sasl_mechanisms.join(", ");
                    return Err(Violation::MechanismNotOffered { mechanism: init.mechanism, offered });
                }
                self.stage = Stage::DecidingSasl;
                Ok(Some(Event::SaslInit(init)))
            }
            (Stage::ExpectSaslResponse, SaslFrame::Response(response)) => {
                self.stage = Stage::DecidingSasl;
                Ok(Some(Event::SaslResponse(response.response)))
            }
            (Stage::ExpectMechanisms(login), SaslFrame::Mechanisms(offer)) => {
                let (Credential { mechanism, initial_response }, open) = *login;
                let offered = offer.sasl_server_mechanisms;
                if !offered.contains(&mechanism) {
                    return Err(Violation::MechanismNotOffered { mechanism, offered: offered.join(", ") });
                }
                self.output.sasl(&SaslFrame::Init(SaslInit {
                    mechanism,
                    initial_response: Some(initial_response),
                    hostname: open.hostname.clone(),
                }));
                self.stage = Stage::ExpectOutcome(Box::new(open));
                Ok(None)
            }
            (Stage::ExpectOutcome(open), SaslFrame::Outcome(outcome)) => {
                match outcome.code {
                    SaslCode::Ok => self.open_as_client(*open),
                    code => self.end_connection(Ending::LoginRefused(code)),
                }
                Ok(None)
            }
            (stage, _) => Err(Violation::OutOfTurn {
                expected: match stage {
                    Stage::ExpectSaslInit => "sasl-init",
                    Stage::ExpectSaslResponse => "sasl-response",
                    Stage::ExpectMechanisms(_) => "sasl-mechanisms",
                    _ => "sasl-outcome",
                },
            }),
        }
    }

    fn handle_open(&mut self, open: Box<Open>) -> Result<Event<'static>, Violation> {
        if open.max_frame_size < MIN_MAX_FRAME_SIZE {
            return Err(Violation::MaxFrameSizeTooSmall { size: open.max_frame_size });
        }
        self.output.set_peer_max_frame_size(open.max_frame_size);
        self.peer_channel_max = open.channel_max;
        self.peer_idle_timeout = open
            .idle_time_out
            .filter(|&millis| millis != 0)
            .map(|millis| Duration::from_millis(millis.into()));
        self.handshake_limit = None;
        self.stage =
            if matches!(self.stage, Stage::ExpectClientOpen) { Stage::DecidingOpen } else { Stage::Opened };
        Ok(Event::Open(open))
    }

    fn open_as_client(&mut self, open: Open) {
        self.output.header(ProtocolHeader::AMQP);
        self.write_open(open);
        self.stage = Stage::ExpectServerHeader;
    }

    fn write_open(&mut self, mut open: Open) {
        open.max_frame_size = self.settings.max_frame_size;
        open.channel_max = self.settings.channel_max;
        open.idle_time_out =
            self.settings.idle_timeout.map(|timeout| timeout.as_millis().try_into().unwrap_or(u32::MAX));
        self.output.open(&open);
    }
}
