//! Links on which the peer sends: their credit, and their transfers on the way to the intake.

use std::sync::Arc;

use amqp10_codec::{AmqpError, DeliveryState, Role};
use amqp10_router::{
    Assembled, Assembly, Attachment, Destination, Envelope, Host, Pressure, Refusal, Transaction,
};
use fe2o3_amqp_types::definitions::AmqpError::NotImplemented;

use super::Links;
use super::intake::Arrival;
use super::once::{Receiving, read_mark};
use super::passing::Detours;
use super::relay::{Aim, Relay};
use super::stride::Stride;
use super::transactions::TransactionId;
use super::wire::Wire;
use crate::auth::{Guard, Right};
use crate::dialect::azure::{BATCH_FORMAT, batch_members};
use crate::dialect::{Dialect, Service};
use crate::peer::Shuttle;
use crate::protocol::{Ending, IncomingTransfer, LinkId, Violation, error};
use crate::traces::Outcome;

/// A producer's credit is raised to this once half of it is used.
const CREDIT: u32 = 4096;

pub(super) struct Producing {
    route: Route,
    pub(super) dialect: Dialect,
    unfinished: Option<Box<Unfinished>>,
    is_thirsty: bool,
    pub(super) stride: Stride,
    /// It has sent something that no disposition will confirm.
    has_sent_presettled: bool,
    /// Its messages come from another node's queue, with marks.
    pub(super) once: Option<Box<Receiving>>,
    /// The pull that it serves.
    pub(super) shuttle: Option<Arc<Shuttle>>,
}

/// A delivery of which only a part has come.
struct Unfinished {
    /// An error says why the rest of it is being discarded.
    parts: Result<Assembly, AmqpError>,
    transaction: Option<TransactionId>,
}

pub(super) enum Route {
    Fixed(Aim, Attachment),
    Relay(Relay),
    /// The messages declare and discharge transactions.
    Coordinator,
    /// They are requests.
    Service(Service),
}

impl Producing {
    pub(super) fn new(route: Route, dialect: Dialect) -> Self {
        Self {
            route,
            dialect,
            unfinished: None,
            is_thirsty: false,
            stride: Stride::default(),
            has_sent_presettled: false,
            once: None,
            shuttle: None,
        }
    }

    pub(super) fn destination(&self) -> Option<&Destination> {
        match &self.route {
            Route::Fixed(_, attachment) => Some(attachment.destination()),
            Route::Relay(_) | Route::Coordinator | Route::Service(_) => None,
        }
    }

    pub(super) fn detours(&self) -> Option<&Detours> {
        if let Route::Relay(relay) = &self.route { Some(&relay.detours) } else { None }
    }

    pub(super) fn detours_mut(&mut self) -> Option<&mut Detours> {
        if let Route::Relay(relay) = &mut self.route { Some(&mut relay.detours) } else { None }
    }

    /// Whether its messages are for the node itself.
    pub(super) fn is_control(&self) -> bool {
        matches!(self.route, Route::Coordinator | Route::Service(_))
    }

    pub(super) fn is_short_of_disk(&self) -> bool {
        self.unfinished.as_ref().is_some_and(|it| it.parts.as_ref().is_ok_and(Assembly::is_short_of_disk))
    }

    /// Whether it is still allowed.
    pub(super) fn check(&mut self, guard: &Guard, host: &Host) -> Result<(), Refusal> {
        match &mut self.route {
            Route::Fixed(aim, _) => guard.check_entity(host, Right::Send, &aim.destination),
            Route::Relay(relay) => {
                relay.forget();
                guard.check_welcome()
            }
            Route::Coordinator => guard.check_welcome(),
            Route::Service(_) => Ok(()),
        }
    }

    pub(super) fn note_credit(&mut self, link: LinkId, wire: &Wire, thirsty: &mut Vec<LinkId>) {
        if !self.is_thirsty && wire.connection.credit(link) <= CREDIT / 2 {
            self.is_thirsty = true;
            thirsty.push(link);
        }
    }

    /// Returns whether it has sent something that no disposition will confirm.
    pub(super) fn leave(self, link: LinkId, how: &Ending, wire: &mut Wire) -> bool {
        // Azure's Python SDK does not show a link's error to a send that is under way.
        if self.dialect == Dialect::Azure
            && let Ending::Violation(violation) = how
            && let Violation::MessageTooLarge { unsettled: Some(id), .. } = **violation
        {
            let state = DeliveryState::Rejected { error: Some(violation.to_error()) };
            wire.connection.settle_incoming(link, id, &state, true);
        }
        self.has_sent_presettled
    }
}

impl Links {
    pub(super) fn handle_transfer(&mut self, transfer: IncomingTransfer<'_>) {
        let Some(producing) = self.table.producing(transfer.link) else { return };
        producing.note_credit(transfer.link, &self.wire, &mut self.thirsty);
        (self.is_producing, self.uploading) = (true, transfer.more.then_some(transfer.link));
        if let Some(once) = producing.once.as_mut().filter(|_| transfer.first) {
            once.mark = read_mark(transfer.tag);
        }
        let dialect = producing.dialect;
        let refusal = |refusal| dialect.refusal(refusal);
        let mut earlier = producing.unfinished.take();
        let known = earlier.as_ref().and_then(|earlier| earlier.transaction);
        let transaction = known.or_else(|| TransactionId::of(transfer.state?));
        if let Some(id) = transaction.filter(|_| known.is_some() != transfer.more) {
            self.transactions.count_unfinished(id, transfer.more);
        }
        if transfer.aborted {
            return;
        }
        if transfer.more || earlier.is_some() {
            let fresh = || {
                let assembly = match producing.route {
                    Route::Fixed(..) | Route::Relay(_) if transfer.format == 0 => {
                        Assembly::new(&self.wire.host)
                    }
                    _ => Assembly::whole(&self.wire.host, self.shared.whole_message_size() as usize),
                };
                Box::new(Unfinished { parts: Ok(assembly), transaction })
            };
            let unfinished = earlier.get_or_insert_with(fresh);
            unfinished.transaction = transaction;
            if let Ok(assembly) = &mut unfinished.parts
                && let Err(cause) = assembly.feed(transfer.payload)
            {
                unfinished.parts = Err(refusal(cause));
            }
            if transfer.more {
                producing.unfinished = earlier;
                return;
            }
        }

        producing.has_sent_presettled |= transfer.settled;
        let arrival = Arrival {
            link: transfer.link,
            id: transfer.id,
            is_settled: transfer.settled,
            dialect,
            transaction,
        };
        let message = match earlier.as_deref_mut() {
            _ if ![0, BATCH_FORMAT].contains(&transfer.format) => {
                Err(error(NotImplemented, format!("message format {:#x} is not known", transfer.format)))
            }
            None => Assembled::parse(match &producing.route {
                Route::Service(service) => service.sections(transfer.payload),
                Route::Fixed(..) | Route::Relay(_) | Route::Coordinator => transfer.payload,
            })
            .map_err(refusal),
            Some(Unfinished { parts: Ok(assembly), .. }) => assembly.finish().map_err(refusal),
            Some(Unfinished { parts: Err(error), .. }) => Err(error.clone()),
        };
        if let Err(error) = message.and_then(|message| self.handle_message(message, transfer.format, arrival))
        {
            // What came before it is stored and answered first.
            self.flush_intake();
            self.refuse(arrival, error);
        } else if self.intake.is_full() {
            self.flush_intake();
        }
    }

    fn handle_message(
        &mut self,
        message: Assembled<'_>,
        format: u32,
        mut arrival: Arrival,
    ) -> Result<(), AmqpError> {
        if format == BATCH_FORMAT {
            self.flush_intake();
        }
        if self.trunk.is_some() && self.screen_arrival(message.view(), format, arrival)? {
            return Ok(());
        }
        let Some(mut producing) = self.table.producing(arrival.link) else { return Ok(()) };
        if let Route::Relay(relay) = &producing.route
            && let Some(to) = relay.unknown_address(message.view())
        {
            let is_diverted = self.divert(&message, to, format, arrival)?;
            let Some(same) = self.table.producing(arrival.link).filter(|_| !is_diverted) else {
                return Ok(());
            };
            producing = same;
        }
        let (host, mark) = (&self.wire.host, producing.once.as_ref().and_then(|once| once.mark));
        let aim = match &mut producing.route {
            Route::Fixed(aim, _) => Ok(Some(aim.adjust_to(message.view()))),
            Route::Relay(relay) => relay.aim(
                message.view(),
                &mut arrival.dialect,
                &self.client,
                &self.guard,
                host,
                &self.shared.policy,
            ),
            Route::Coordinator => return self.handle_command(message.view(), arrival),
            Route::Service(service) => {
                let service = service.clone();
                return self.handle_request(&service, message.view(), arrival);
            }
        };
        if let Some(spans) = &mut self.wire.spans {
            let entity = aim.as_ref().ok().and_then(|aim| Some((*aim)?.destination.name()));
            spans.begin_arrival(arrival.transfer(), message.view(), format, entity, (&self.publisher, host));
        }
        let dialect = arrival.dialect;
        let refusal = |refusal| dialect.refusal(refusal);
        // RabbitMQ's clients take `released` to mean that no queue has the message.
        let Some(Aim { destination, route, .. }) =
            aim?.filter(|aim| dialect != Dialect::RabbitMq || !aim.destination.is_deleted())
        else {
            if arrival.transaction.is_some() {
                return Err(refusal(Refusal::NotAllowed("the message's queue does not exist".to_owned())));
            } else if !arrival.is_settled {
                self.wire.connection.settle_incoming(
                    arrival.link,
                    arrival.id,
                    &DeliveryState::Released,
                    true,
                );
            }
            if let Some(spans) = &mut self.wire.spans {
                spans.end_arrival(arrival.transfer(), Outcome::of(&DeliveryState::Released));
            }
            return Ok(());
        };
        let confirmed = !arrival.is_settled || arrival.transaction.is_some();
        let envelope =
            Envelope { confirmed, route: route.as_ref(), ..Envelope::new(&self.publisher, self.now) };
        if format == 0 && arrival.transaction.is_none() {
            self.guard.check_sender(message.view()).map_err(refusal)?;
            let envelope = dialect.address_envelope(envelope, message.view()).map_err(refusal)?;
            return self.intake.add(host, destination, message, &envelope, (arrival, mark)).map_err(refusal);
        }

        // A batch is stored whole or not at all, so it is a transaction if it is not in one.
        let mut own = None;
        let (work, accepted) = match arrival.transaction.map(|id| self.transactions.get(id)).transpose()? {
            Some(open) => (&mut open.work, &open.accepted),
            None => (own.insert(Transaction::new(host)), &DeliveryState::Accepted),
        };
        let mut push = |message: Assembled<'_>| {
            self.guard.check_sender(message.view())?;
            let envelope = dialect.address_envelope(envelope, message.view())?;
            work.push(destination, message, &envelope)
        };
        if format == 0 {
            push(message).map_err(refusal)?;
        } else {
            for member in batch_members(message.view()) {
                Assembly::with_message(host, member?, &mut push).flatten().map_err(refusal)?;
            }
        }
        let ticket = own.map(|mut work| work.commit()).transpose().map_err(refusal)?;
        if let Some(spans) = &mut self.wire.spans {
            let outcome = Outcome::of(&DeliveryState::Accepted).provisional_if(ticket.is_none());
            spans.await_sync(arrival.transfer(), ticket.unwrap_or_default(), outcome);
        }
        match ticket {
            _ if arrival.is_settled => {}
            Some(ticket) => self.answers.push(
                &mut self.wire,
                ticket,
                (arrival.link, Role::Receiver, arrival.id),
                accepted,
            ),
            None => self.wire.connection.settle_incoming(arrival.link, arrival.id, accepted, true),
        }
        Ok(())
    }

    /// A sender that has settled can be told in no other way than by the end of its link.
    pub(super) fn refuse(&mut self, arrival: Arrival, error: AmqpError) {
        if let Some(spans) = &mut self.wire.spans {
            spans.end_arrival(arrival.transfer(), Outcome::refusal(&error));
        }
        self.count_pulled(arrival.link, |shuttle| (&shuttle.refused, 1));
        let doomed = arrival.transaction.filter(|id| self.transactions.doom(*id, &error.to_string()));
        if arrival.is_settled {
            tracing::info!(cause = ?error.to_string(), "refused a pre-settled message, and ended its link");
            return self.end_link(arrival.link, error);
        }
        tracing::debug!(cause = ?error.to_string(), "rejected a message");
        let mut state = DeliveryState::Rejected { error: Some(error) };
        if let Some(id) = doomed {
            state = id.around(state);
        }
        self.wire.connection.settle_incoming(arrival.link, arrival.id, &state, true);
    }

    /// While the disk is behind, producers get no more. Credit that they have is honoured.
    pub(super) fn grant_credit(&mut self) {
        if self.thirsty.is_empty() {
            return;
        }
        if self.poll_pressure() != Pressure::None {
            return self.thirsty.retain(|link| self.table.producing(*link).is_some());
        }
        for link in self.thirsty.drain(..) {
            if let Some(producing) = self.table.producing(link) {
                producing.is_thirsty = false;
                self.wire.connection.grant_credit(link, CREDIT);
            }
        }
    }
}
