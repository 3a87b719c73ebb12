//! Joins one connection's links to the router.
//!
//! It has no socket. The transport hands it input, lets it [`work`](Links::work), and sends what its
//! [`Wire`] has ready. All that one read brought becomes as few calls into the router as order allows.

mod admission;
mod answers;
mod attach;
mod claiming;
mod consumer;
mod coordinator;
mod intake;
mod login;
mod mailbox;
mod once;
mod outgoing;
mod passing;
mod permissions;
mod portion;
mod producer;
mod registry;
mod relay;
mod requests;
mod settlements;
mod status;
mod stride;
mod table;
mod transactions;
mod trunk;
mod wire;

use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use amqp10_codec::{AmqpError, Open};
use amqp10_router::{Attachment, EntityKind, Listener, Pressure, Publisher, Refusal, Timestamp};
use fe2o3_amqp_types::definitions::AmqpError::NotFound;
use fe2o3_amqp_types::definitions::LinkError::Stolen;
use percent_encoding::percent_decode_str;

pub(crate) use self::admission::{Admission, Census};
use self::answers::Answers;
use self::consumer::Turns;
use self::intake::Intake;
use self::mailbox::{Letter, Mailbox};
use self::passing::Passing;
use self::portion::Portion;
use self::registry::ConnectionId;
pub(crate) use self::registry::Registry;
use self::requests::Requests;
use self::settlements::Settlements;
pub(crate) use self::status::{Detail, LinkStatus, Purpose, Status};
use self::table::{Job, Table};
use self::transactions::{TransactionId, Transactions};
use self::trunk::Trunk;
pub(crate) use self::trunk::dial;
use self::wire::Wire;
use crate::auth::{self, Guard, Identity};
use crate::dialect::{self, Client, Dialect, jms};
use crate::peer::Farewell;
use crate::protocol::{Connection, Ending, Event, LinkId, error};
use crate::shared::{DEFAULT_HOST, Shared};
use crate::traces::Spans;
use crate::transport::Peer;

/// A peer that leaves this much of our output unread is not read either.
const MOST_UNREAD: usize = 1 << 20;

pub(crate) struct Links {
    pub(crate) wire: Wire,
    shared: Arc<Shared>,
    id: ConnectionId,
    since: Timestamp,
    /// A connection that this node dialled is not counted.
    admission: Option<Admission>,
    trunk: Option<Box<Trunk>>,
    passing: Passing,
    client: Client,
    peer: Peer,
    login: Option<Box<login::Login>>,
    guard: Guard,
    /// When a token may have lapsed.
    next_review: Option<Instant>,
    /// Its container id, as the registry knows it.
    container: Arc<str>,
    /// That of the next link.
    dialect: Dialect,
    publisher: Publisher,
    /// Whether the registry counts it under its container id.
    has_container: bool,
    mailbox: Arc<Mailbox>,
    letters: Vec<Letter>,
    table: Table,
    intake: Intake,
    settlements: Settlements,
    transactions: Transactions,
    answers: Answers,
    turns: Turns,
    requests: Requests,
    /// The queues that are exclusive to it.
    owned: Vec<Attachment>,
    /// Producers that are low on credit.
    thirsty: Vec<LinkId>,
    /// Whether it has sent messages since the node last had memory to spare.
    is_producing: bool,
    /// The link of its last transfer, if that left a message unfinished.
    uploading: Option<LinkId>,
    pressure: Listener,
    portion: Portion,
    next_batch: Listener,
    /// The wall clock, as of this round.
    now: Timestamp,
}

impl Links {
    /// `waker` wakes the connection's task.
    pub(crate) fn new(
        shared: Arc<Shared>,
        mut connection: Connection,
        peer: Peer,
        admission: Option<Admission>,
        waker: Waker,
    ) -> Self {
        connection.offer(auth::login::mechanisms(&shared.access(), &peer.certificate_names));
        let mailbox = Mailbox::new(waker.clone());
        let id = shared.registry.enter(&mailbox);
        tracing::Span::current().record("id", id);
        let mut wire = Wire::new(connection, &shared, waker);
        wire.spans = shared.traces.as_ref().map(|traces| Box::new(Spans::new(traces, peer.address)));
        Self {
            wire,
            id,
            since: Timestamp::now(),
            // After it has entered the registry, so that no reload is missed.
            guard: Guard::new(shared.access(), Identity::Nobody),
            login: None,
            next_review: None,
            container: Arc::default(),
            peer,
            admission,
            trunk: None,
            passing: Passing::default(),
            shared,
            client: Client::default(),
            publisher: Publisher::default(),
            has_container: false,
            transactions: Transactions::default(),
            mailbox,
            letters: Vec::new(),
            table: Table::default(),
            intake: Intake::default(),
            settlements: Settlements::default(),
            answers: Answers::default(),
            turns: Turns::default(),
            requests: Requests::default(),
            owned: Vec::new(),
            dialect: Dialect::default(),
            thirsty: Vec::new(),
            is_producing: false,
            uploading: None,
            pressure: Listener::default(),
            portion: Portion::default(),
            next_batch: Listener::default(),
            now: Timestamp::default(),
        }
    }

    /// Whether the socket should be read. If not, the task is woken when that may have changed.
    pub(crate) fn wants_input(&mut self, now: Instant) -> bool {
        self.is_producing = self.is_producing
            && match self.poll_pressure() {
                Pressure::None => false,
                // A large message needs no more credit. Read on, it would keep all others from getting any.
                Pressure::High => self.uploading.is_some() && !self.wire.host.is_disk_low(),
                Pressure::Severe => true,
            };
        // Only reading on can get such a message refused, and its pieces dropped.
        let is_doomed = self.is_producing
            && self
                .uploading
                .and_then(|link| self.table.producing(link))
                .is_some_and(|it| it.is_short_of_disk());
        let is_held_back = self.is_producing && !is_doomed || self.is_choked() || self.awaits_next_batch();
        if is_held_back {
            self.wire.connection.excuse_silence(now);
        }
        self.wire.backlog() < MOST_UNREAD && !is_held_back
    }

    /// Handles every whole frame at the front of `input`, and the events that our own commands caused.
    pub(crate) fn handle_input(&mut self, input: &mut &[u8], now: Instant) {
        if !input.is_empty() {
            self.now = Timestamp::now();
            self.settlements.edit_bytes = 0;
        }
        loop {
            while let Some(event) = self.wire.connection.next_event(input, now) {
                self.handle_event(event, now);
            }
            // A refusal may end a link, which is another event.
            if !self.flush() {
                break;
            }
        }
    }

    /// Does what the router, the clock and other connections have made due.
    pub(crate) fn work(&mut self, now: Instant) {
        if let Some(error) = self.shared.check_lease(now) {
            self.close(error, now);
        }
        let mut letters = std::mem::take(&mut self.letters);
        self.mailbox.collect(&mut letters);
        letters.drain(..).for_each(|letter| self.handle_letter(letter, now));
        self.letters = letters;
        self.poll_login(now);
        self.review_admission();
        if self.guard.take_change() {
            self.review_rights(now);
        }
        if self.trunk.is_some() {
            self.serve_trunk(now);
        }
        self.answers.send_due(&mut self.wire);
        self.grant_credit();
        self.serve_replies();
        self.serve_passing(now);
        self.serve_consumers();
    }

    /// When [`handle_deadline`](Self::handle_deadline) is next due.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        let trunk = self.trunk.as_ref().and_then(|trunk| trunk.deadline());
        [self.table.deadline(), self.wire.connection.deadline(), self.next_review, trunk]
            .into_iter()
            .flatten()
            .min()
    }

    pub(crate) fn handle_deadline(&mut self, now: Instant) {
        self.wire.connection.handle_deadline(now);
        if self.next_review.is_some_and(|time| time <= now) {
            self.review_rights(now);
        }
        while let Some(link) = self.table.pop_overdue(now) {
            self.handle_timer(link);
        }
    }

    /// Whether [`work`](Self::work) has more to do at once.
    pub(crate) fn has_work(&self) -> bool {
        self.turns.has_work(&self.wire) || self.requests.has_work(&self.wire) || self.has_passing_work()
    }

    /// Whether nothing is left but to send the output.
    pub(crate) fn is_over(&self) -> bool {
        self.wire.connection.is_finished()
    }

    fn awaits_next_batch(&mut self) -> bool {
        let (host, waker) = (&self.wire.host, &self.wire.waker);
        self.portion.filled().is_some_and(|batch| !host.poll_closed(batch, &mut self.next_batch, waker))
    }

    fn poll_pressure(&mut self) -> Pressure {
        self.wire.host.poll_pressure(&mut self.pressure, &self.wire.waker)
    }

    /// Hands the router what has been gathered for it. Returns whether there was anything.
    fn flush(&mut self) -> bool {
        self.flush_intake() | self.flush_settlements()
    }

    fn handle_event(&mut self, event: Event<'_>, now: Instant) {
        match event {
            Event::Transfer(transfer) => match self.table.get(transfer.link).map(|link| &link.job) {
                Some(Job::Producing(_)) => self.handle_transfer(transfer),
                Some(_) => self.pass_transfer(&transfer),
                None => self.handle_token_reply(&transfer, now),
            },
            Event::Confirmed { session, first, last, state } => {
                self.handle_confirmed(session, (first, last), state)
            }
            Event::Disposition { state, settled } => self.handle_disposition(state, settled),
            Event::Discarded { txn_id } => {
                self.transactions
                    .doom(TransactionId::parse(txn_id), "a message was sent on a link that had ended");
            }
            Event::Flow { link } => self.handle_flow(link),
            Event::WindowOpened => self.reopen_windows(),
            Event::SaslInit(init) => self.handle_sasl_init(&init, now),
            Event::SaslResponse(response) => self.handle_sasl_response(&response, now),
            Event::Open(open) if self.handle_open_answer(&open, now) => {}
            Event::Open(open) => self.handle_open(&open, now),
            Event::Attach { link, attach } => {
                self.flush();
                self.handle_attach(link, *attach, now);
            }
            Event::LinkEnded { link, how } => self.handle_link_end(link, &how, now),
            Event::SessionEnded { how } => log_ending("session", &how),
            Event::Closed { how } => {
                log_ending("connection", &how);
                self.login = None;
                self.release_container();
                self.owned.clear();
                self.admission.iter_mut().for_each(Admission::leave);
                self.end_trunk(&how);
            }
            Event::Attached { link, attach } => self.handle_attached(link, attach),
        }
    }

    fn handle_open(&mut self, open: &Open, now: Instant) {
        self.client = Client::from_open(open, &self.shared.policy);
        if let Err(error) = self.enter_host() {
            tracing::info!(cause = ?error.to_string(), "refused a connection");
            return self.wire.connection.close(Some(error));
        }
        if !self.review_admission() {
            return;
        }
        self.container = self.guard.scoped(&self.client.container);
        tracing::debug!(container = ?self.client.container, "opened");
        self.publisher = Publisher { connection: self.id, container: Arc::clone(&self.client.container) };
        self.has_container = self.shared.registry.take_container(&self.container, self.client.is_sole);
        if self.has_container {
            let mut ours = dialect::our_open(&self.client);
            if let Some(list) = self.shared.cluster.as_ref().and_then(|it| it.failover_list(&self.peer)) {
                ours.properties.insert("failover-server-list", list);
            }
            self.greet_node(open, &mut ours);
            self.wire.connection.open(ours);
            self.recognise_node(now);
        } else {
            tracing::info!(container = ?self.client.container, "refused a connection: its client id is in use");
            self.wire.connection.close(Some(jms::container_in_use()));
        }
    }

    /// A login that has no rights in a virtual host does not learn whether that exists.
    fn enter_host(&mut self) -> Result<(), AmqpError> {
        let name =
            self.client.virtual_host.as_deref().filter(|name| !name.is_empty()).unwrap_or(DEFAULT_HOST);
        // RabbitMQ's Python client percent-encodes the path of its URI, escapes included.
        let decode = |name: &str| percent_decode_str(name).decode_utf8_lossy().into_owned();
        let names = [name.to_owned(), decode(name), decode(&decode(name))];
        let found = names.iter().find_map(|name| Some((name, self.shared.router.existing_host(name)?)));
        let refusal = |refusal| Dialect::Standard.refusal(refusal);
        // Its user may have changed while its password was being checked.
        self.guard.review(self.shared.access(), Timestamp::now()).map_err(refusal)?;
        self.guard.enter(found.as_ref().map_or(&names[1], |(name, _)| name)).map_err(refusal)?;
        if self.guard.user().is_some_and(|user| user.is_loopback_only)
            && !self.peer.address.ip().to_canonical().is_loopback()
        {
            return Err(refusal(Refusal::Denied(
                "this user may connect only from the node's own machine".to_owned(),
            )));
        }
        let name: String = name.chars().take(200).collect();
        self.wire.host =
            found.ok_or_else(|| error(NotFound, format!("there is no virtual host {name:?}")))?.1;
        Ok(())
    }

    fn release_container(&mut self) {
        if std::mem::take(&mut self.has_container) {
            self.shared.registry.release_container(&self.container);
        }
    }

    fn handle_flow(&mut self, link: LinkId) {
        match self.table.get(link).map(|link| &mut link.job) {
            Some(Job::Consuming(consuming)) => self.turns.call(link, consuming),
            // A sender may have given its credit back.
            Some(Job::Producing(producing)) => producing.note_credit(link, &self.wire, &mut self.thirsty),
            Some(Job::Answering(_)) => self.requests.call(link),
            Some(Job::Entering(_) | Job::Leaving(_)) => self.passing.call(link),
            Some(Job::Claiming(_)) | None => {}
        }
    }

    fn handle_letter(&mut self, letter: Letter, now: Instant) {
        match letter {
            Letter::Woken(id) => self.handle_wake_up(id, now),
            Letter::Stolen(link) => {
                self.end_link(link, error(Stolen, "another connection has attached a link of this name"));
            }
            Letter::Inherited(link) => {
                if let Some(consuming) = self.table.consuming(link) {
                    consuming.awaits_predecessor = false;
                    self.turns.call(link, consuming);
                }
            }
            Letter::NewAccess => self.review_rights(now),
            Letter::Report(inquiry) => self.report(*inquiry),
            Letter::Trace(is_on) => self.wire.connection.trace_frames(is_on),
            Letter::Close(error) => self.close(error, now),
        }
    }

    fn handle_wake_up(&mut self, id: LinkId, now: Instant) {
        let Some(link) = self.table.get(id) else { return };
        link.doorbell.answer();
        let (entity, dialect) = match &mut link.job {
            Job::Entering(_) | Job::Leaving(_) => return self.passing.call(id),
            Job::Producing(producing) if producing.detours().is_some() => return self.passing.call(id),
            Job::Producing(producing) => (producing.destination(), producing.dialect),
            Job::Consuming(consuming) => {
                self.turns.call(id, consuming);
                (Some(consuming.consumer.source()), consuming.terms.dialect)
            }
            Job::Claiming(_) => return self.poll_claim(id),
            Job::Answering(_) => return self.requests.call(id),
        };
        let Some(entity) = entity.filter(|entity| entity.is_deleted()) else {
            return self.check_claim(id, now);
        };
        let is_exchange = dialect == Dialect::RabbitMq && entity.kind() == Some(EntityKind::Topic);
        let refusal =
            if is_exchange { Refusal::NotFound } else { Refusal::Deleted }(entity.name().to_owned());
        self.end_link(id, dialect.refusal(refusal));
    }

    /// Ends a link with an error, after the answers that it is owed.
    fn end_link(&mut self, link: LinkId, error: AmqpError) {
        self.answers.send_all(&mut self.wire);
        self.wire.connection.detach(link, true, Some(error));
    }

    fn close(&mut self, error: AmqpError, now: Instant) {
        self.wire.connection.close(Some(error.clone()));
        if self.shared.router.has_failed() {
            self.handle_input(&mut &[][..], now);
            self.wire.abandon(error);
        }
    }

    fn handle_link_end(&mut self, id: LinkId, how: &Ending, now: Instant) {
        self.leave_link(id, how);
        self.end_asked(id, how, now);
    }

    fn leave_link(&mut self, id: LinkId, how: &Ending) {
        self.flush();
        self.answers.send_all(&mut self.wire);
        // When all is ending, what transactions hold goes back ahead of what was only prefetched.
        self.abandon_transactions(self.wire.connection.is_open().then_some(id));
        let Some(link) = self.table.remove(id) else { return };
        if !matches!(how, Ending::TransportLost | Ending::TimedOut { .. }) {
            log_ending("link", how);
        }
        let has_unconfirmed_work = match link.job {
            Job::Producing(producing) => producing.leave(id, how, &mut self.wire),
            Job::Consuming(consuming) => {
                self.forget_turns(id, &consuming);
                consuming.leave(id, how, &mut self.wire)
            }
            Job::Claiming(_) => false,
            Job::Entering(mut entering) => {
                entering.inlet.farewell = Farewell::of(how, self.far_side(id));
                false
            }
            Job::Leaving(leaving) => {
                leaving.leave(
                    id,
                    &self.wire,
                    Farewell::of(how, self.far_side(id)),
                    self.was_refused(id, how),
                );
                false
            }
            Job::Answering(answering) => {
                self.requests.forget(&answering);
                false
            }
        };
        if let Some(name) = &link.name {
            self.shared.registry.release(name, self.id, id);
        }
        // Our answer tells the peer that all it did on the link is on disk.
        if has_unconfirmed_work {
            self.wire.fence(self.wire.host.flush());
        }
    }
}

impl Drop for Links {
    fn drop(&mut self) {
        for link in self.table.iter() {
            link.name.iter().for_each(|name| self.shared.registry.release(name, self.id, link.id));
        }
        self.release_container();
        self.shared.registry.leave(self.id);
    }
}

fn log_ending(what: &str, how: &Ending) {
    // The text may be the peer's, so it is quoted and escaped.
    match how {
        Ending::Violation(_) | Ending::TimedOut { .. } => {
            tracing::warn!(cause = ?how.to_string(), "{what} ended");
        }
        _ => tracing::debug!(cause = ?how.to_string(), "{what} ended"),
    }
}
