//! Putting shared access signatures on a peer's `$cbs`, before any other link and again before they lapse.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use amqp10_codec::{
    Attach, AttachTarget, Body, DeliveryState, Message, Role, SenderSettleMode, Source, Target, Value,
};
use amqp10_router::Timestamp;

use super::{Purpose, Trunk};
use crate::auth::sas;
use crate::links::Links;
use crate::peer::{PeerSettings, Sas};
use crate::protocol::{IncomingTransfer, LinkId, NewDelivery};

const NODE: &str = "$cbs";
const REPLY_TO: &str = "cbs-replies";
const LIFETIME: Duration = Duration::from_secs(3600);
const RENEWAL: Duration = Duration::from_secs(1200);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const MOST_REPLY_BYTES: u64 = 64 << 10;

pub(super) struct Tokens {
    /// For requests, and for replies.
    links: Option<[LinkId; 2]>,
    /// When to put them all again or, while some are unanswered, to give up.
    pub(super) due: Option<Instant>,
    /// Encoded requests. Of the first, this many bytes may have gone.
    unsent: VecDeque<Vec<u8>>,
    offset: Option<usize>,
    unanswered: usize,
    reply: Vec<u8>,
}

impl Tokens {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            links: None,
            due: Some(now),
            unsent: VecDeque::new(),
            offset: None,
            unanswered: 0,
            reply: Vec::new(),
        }
    }
}

/// A key may be good for one entity only, so each has a token of its own. Routes need one for the namespace.
fn requests(settings: &PeerSettings, host: &str) -> VecDeque<Vec<u8>> {
    let mut paths: Vec<_> = settings.moves.iter().map(|it| it.remote()).collect();
    if paths.is_empty() || !settings.route.is_empty() {
        paths = vec![""];
    }
    paths.sort_unstable();
    paths.dedup();
    let request = |(number, path): (usize, &str)| {
        let audience = format!("sb://{host}/{path}");
        let token = match settings.sas.as_ref()? {
            Sas::Key { name, key } => sas::sign(&audience, name, key, Timestamp::now() + LIFETIME),
            Sas::Token(token) => token.expose().to_owned(),
        };
        let mut message = Message::from(Body::Value(token.into()));
        message.properties.message_id = Some(Value::Ulong(number as u64));
        message.properties.reply_to = Some(REPLY_TO.to_owned());
        let fields =
            [("operation", "put-token"), ("type", "servicebus.windows.net:sastoken"), ("name", &audience)];
        message.application_properties.extend(fields);
        Some(message.to_vec())
    };
    paths.into_iter().enumerate().filter_map(request).collect()
}

impl Links {
    fn attach_cbs(&mut self) -> Option<[LinkId; 2]> {
        let mut ask = |role, from, to| {
            let attach = Attach {
                snd_settle_mode: SenderSettleMode::Settled,
                source: Some(Source::new(from)),
                target: Some(AttachTarget::Target(Target::new(to))),
                max_message_size: Some(MOST_REPLY_BYTES),
                ..Attach::new(format!("cbs {from} to {to}"), 0, role)
            };
            let (link, _) = self.ask(&attach, Purpose::Tokens).ok()?;
            // Some brokers send a reply only within the session of its request.
            let trunk = self.trunk.as_mut()?;
            trunk
                .idle_sessions
                .extend(self.wire.connection.session_of(link).filter(|_| role == Role::Sender));
            Some(link)
        };
        Some([ask(Role::Sender, REPLY_TO, NODE)?, ask(Role::Receiver, NODE, REPLY_TO)?])
    }

    pub(super) fn serve_tokens(&mut self, now: Instant) {
        let Some(Trunk { tokens: Some(tokens), .. }) = self.trunk.as_deref() else { return };
        let Some([requests_link, replies_link]) = tokens.links.or_else(|| self.attach_cbs()) else {
            return self.give_up("it has no room for the links to `$cbs`");
        };
        let Some(Trunk { tokens: Some(tokens), peer: Some(peer), dialled: Some((url, _)), .. }) =
            self.trunk.as_deref_mut()
        else {
            return;
        };
        let connection = &mut self.wire.connection;
        tokens.links = Some([requests_link, replies_link]);
        if tokens.due.take_if(|due| *due <= now).is_some() {
            if tokens.unanswered > 0 {
                return self.give_up(&format!("`$cbs` gave no answer within {ANSWER_TIMEOUT:?}"));
            }
            tokens.unsent = requests(&peer.settings, url.hostname());
            (tokens.unanswered, tokens.due) = (tokens.unsent.len(), Some(now + ANSWER_TIMEOUT));
            connection.grant_credit(replies_link, tokens.unanswered as u32);
        }
        while let Some(request) = tokens.unsent.front().filter(|_| connection.window(requests_link) > 0) {
            let new = NewDelivery {
                tag: &tokens.unsent.len().to_be_bytes(),
                settled: true,
                ..NewDelivery::default()
            };
            let sent = match tokens.offset {
                None => connection.start_delivery(requests_link, &new, &[request], true),
                Some(offset) => connection.continue_delivery(requests_link, &[&request[offset..]], true),
            };
            let Some(sent) = sent else { break };
            tokens.offset = (!sent.is_complete).then(|| tokens.offset.unwrap_or(0) + sent.taken);
            if sent.is_complete {
                tokens.unsent.pop_front();
            }
        }
    }

    pub(in crate::links) fn handle_token_reply(&mut self, transfer: &IncomingTransfer<'_>, now: Instant) {
        let tokens = self.trunk.as_mut().and_then(|trunk| trunk.tokens.as_mut());
        let Some(tokens) = tokens.filter(|it| it.links.is_some_and(|[_, replies]| replies == transfer.link))
        else {
            return;
        };
        tokens.reply.extend_from_slice(transfer.payload);
        if transfer.more {
            return;
        }
        if !transfer.settled {
            self.wire.connection.settle_incoming(transfer.link, transfer.id, &DeliveryState::Accepted, true);
        }
        let reply =
            Message::decode(&std::mem::take(&mut tokens.reply)).unwrap_or_default().application_properties;
        let status = reply.get("status-code").and_then(Value::as_i64).unwrap_or(0);
        if !(200..300).contains(&status) {
            let why = reply.get("status-description").and_then(Value::as_str).unwrap_or_default();
            return self.give_up(&format!("it refused the token, with status {status}: {why:.300}"));
        }
        tokens.unanswered = tokens.unanswered.saturating_sub(1);
        if tokens.unanswered == 0 {
            tokens.due = Some(now + RENEWAL);
            self.start_trunk(now);
        }
    }
}
