//! What a connection tells the layer above.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use amqp10_codec::{AmqpError, Attach, DeliveryStateRef, Open, SaslCode, SaslInit};

use super::{DeliveryId, LinkId, SessionId, Violation};

/// Something that the peer did, or that followed from it. `'a` is the caller's input buffer.
#[derive(Debug)]
pub(crate) enum Event<'a> {
    /// The client chose one of the offered mechanisms. Nothing more is parsed until
    /// `sasl_challenge` or `sasl_outcome`.
    SaslInit(SaslInit),
    /// The client's answer to a challenge. It pauses parsing as `SaslInit` does.
    SaslResponse(Vec<u8>),
    /// The peer's `open`. When accepting, nothing more is parsed until `open` or `close`.
    Open(Box<Open>),
    /// The peer asks for a link. Answer with `accept_link` or `refuse_link`, now or later.
    Attach { link: LinkId, attach: Box<Attach> },
    /// The peer's answer to our `attach`. One without its terminus is followed by `LinkEnded`.
    Attached { link: LinkId, attach: Box<Attach> },
    /// The link's credit or drain flag may have changed. If the link is not yet accepted, the
    /// grant is kept, and shows in `credit` and `is_draining` once it is.
    Flow { link: LinkId },
    /// The peer admits transfers again on a session whose window was used up.
    WindowOpened,
    /// One frame of an incoming delivery.
    Transfer(IncomingTransfer<'a>),
    /// A transfer of this transaction was dropped, because its link had ended or ends by it.
    Discarded { txn_id: &'a [u8] },
    /// The peer's word on outgoing deliveries, which `next_disposed` hands out.
    ///
    /// `state` is an outcome, a transactional state, or `None` if they were settled without either.
    /// After an outcome a delivery is not reported again; if it is not `settled`, it awaits
    /// `settle_outgoing`. A transactional state is not final, since it may be rolled back.
    Disposition { state: Option<DeliveryStateRef<'a>>, settled: bool },
    /// The peer has settled deliveries that it sent on this session, from `first` to `last`.
    Confirmed { session: SessionId, first: DeliveryId, last: DeliveryId, state: Option<DeliveryStateRef<'a>> },
    /// The last event for a link; every link gets exactly one. Unless we detached or refused it
    /// ourselves, our `detach`, `end` or `close` is not yet written, so its deliveries can still
    /// be settled.
    LinkEnded { link: LinkId, how: Ending },
    /// Follows the `LinkEnded` of the session's links, and precedes our `end`.
    SessionEnded { how: Ending },
    /// The last event. It follows every `SessionEnded`, and precedes our `close`.
    Closed { how: Ending },
}

/// One frame of an incoming delivery, already checked against credit, window and size.
#[derive(Debug)]
pub(crate) struct IncomingTransfer<'a> {
    pub(crate) link: LinkId,
    pub(crate) id: DeliveryId,
    /// Only the first frame is sure to have it.
    pub(crate) tag: &'a [u8],
    pub(crate) format: u32,
    /// Whether this frame or an earlier one settled the delivery.
    pub(crate) settled: bool,
    pub(crate) state: Option<DeliveryStateRef<'a>>,
    pub(crate) first: bool,
    /// Never true together with `aborted`.
    pub(crate) more: bool,
    /// The delivery is to be discarded. It needs no disposition, and `payload` is empty.
    pub(crate) aborted: bool,
    pub(crate) payload: &'a [u8],
}

/// Why a link, a session or the connection ended. It is cheap to clone.
#[derive(Clone, Debug)]
pub(crate) enum Ending {
    PeerDetached {
        closed: bool,
        error: Option<Arc<AmqpError>>,
    },
    PeerEnded {
        error: Option<Arc<AmqpError>>,
    },
    PeerClosed {
        error: Option<Arc<AmqpError>>,
    },
    /// We refused, detached, ended or closed it by a command.
    Local {
        error: Option<Arc<AmqpError>>,
    },
    /// Our verdict on something that the peer did.
    Violation(Arc<Violation>),
    /// The SASL outcome, whichever end gave it, was not `ok`.
    LoginRefused(SaslCode),
    TransportLost,
    TimedOut {
        awaited: &'static str,
        limit: Duration,
    },
}

impl Ending {
    /// Whether the peer chose to leave, and reported no error.
    pub(crate) fn is_clean_departure(&self) -> bool {
        matches!(
            self,
            Self::PeerDetached { error: None, .. }
                | Self::PeerEnded { error: None }
                | Self::PeerClosed { error: None }
        )
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, error) = match self {
            Self::PeerDetached { error, .. } => ("the peer detached the link", error),
            Self::PeerEnded { error } => ("the peer ended the session", error),
            Self::PeerClosed { error } => ("the peer closed the connection", error),
            Self::Local { error } => ("closed from this end", error),
            Self::Violation(violation) => return violation.fmt(formatter),
            Self::LoginRefused(SaslCode::Auth) => ("the login was refused", &None),
            Self::LoginRefused(code) => return write!(formatter, "the login failed with SASL code {code:?}"),
            Self::TransportLost => ("the connection was lost", &None),
            Self::TimedOut { awaited, limit } => return write!(formatter, "no {awaited} within {limit:?}"),
        };
        match error {
            Some(error) => write!(formatter, "{what}: {error}"),
            None => formatter.write_str(what),
        }
    }
}
