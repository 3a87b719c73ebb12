//! Links on which the peer sends: their credit, and their transfers on the way to the intake.

use amqp10_codec::{AmqpError, DeliveryState, MessageView};
use amqp10_router::{Assembled, Assembly, Attachment, Destination, Envelope, Host, Pressure};
use fe2o3_amqp_types::definitions::AmqpError::{InvalidField, NotImplemented};

use super::Links;
use super::intake::Arrival;
use super::transactions::TransactionId;
use super::wire::Wire;
use crate::dialect::jms::{self, DestinationType};
use crate::dialect::{self, refusal};
use crate::protocol::{IncomingTransfer, LinkId, error};
use crate::shared::Policy;

/// A producer's credit is raised to this once half of it is used.
const CREDIT: u32 = 4096;

pub(super) struct Producing {
    route: Route,
    unfinished: Option<Box<Unfinished>>,
    is_thirsty: bool,
    /// It has sent something that no disposition will confirm.
    pub(super) has_sent_presettled: bool,
}

/// A delivery of which only a part has come.
struct Unfinished {
    /// An error says why the rest of it is being discarded.
    parts: Result<Assembly, AmqpError>,
    transaction: Option<TransactionId>,
}

pub(super) enum Route {
    Fixed(Attachment),
    /// Each message's `to` decides. The last one is remembered.
    Relay(Option<Relayed>),
    /// The messages declare and discharge transactions.
    Coordinator,
}

pub(super) struct Relayed {
    to: String,
    stated: Option<DestinationType>,
    destination: Destination,
}

impl Producing {
    pub(super) fn new(route: Route) -> Self {
        Self { route, unfinished: None, is_thirsty: false, has_sent_presettled: false }
    }

    pub(super) fn destination(&self) -> Option<&Destination> {
        match &self.route {
            Route::Fixed(attachment) => Some(attachment.destination()),
            Route::Relay(_) | Route::Coordinator => None,
        }
    }

    pub(super) fn note_credit(&mut self, link: LinkId, wire: &Wire, thirsty: &mut Vec<LinkId>) {
        if !self.is_thirsty && wire.connection.credit(link) <= CREDIT / 2 {
            self.is_thirsty = true;
            thirsty.push(link);
        }
    }
}

fn relay<'a>(
    last: &'a mut Option<Relayed>,
    message: &MessageView<'_>,
    host: &Host,
    policy: &Policy,
) -> Result<&'a Destination, AmqpError> {
    let to = message.to().ok_or_else(|| {
        error(InvalidField, "the link has no target address, so each message needs a 'to' address")
    })?;
    let stated = DestinationType::of_message(message);
    let known =
        match last.take().filter(|it| it.to == to && it.stated == stated && !it.destination.is_deleted()) {
            Some(known) => known,
            None => {
                let named = dialect::named(to, stated);
                let destination =
                    host.resolve(named.address, named.creation(policy).as_ref()).map_err(refusal)?;
                destination.check_publishable().map_err(refusal)?;
                Relayed { to: to.to_owned(), stated, destination }
            }
        };
    Ok(&last.insert(known).destination)
}

impl Links {
    pub(super) fn handle_transfer(&mut self, transfer: IncomingTransfer<'_>) {
        let Some(producing) = self.table.producing(transfer.link) else { return };
        producing.note_credit(transfer.link, &self.wire, &mut self.thirsty);
        self.is_producing = true;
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
            let fresh = || Box::new(Unfinished { parts: Ok(Assembly::new(&self.wire.host)), transaction });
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
        let arrival =
            Arrival { link: transfer.link, id: transfer.id, is_settled: transfer.settled, transaction };
        let message = match earlier.as_deref_mut() {
            _ if transfer.format != 0 => {
                Err(error(NotImplemented, format!("message format {:#x} is not known", transfer.format)))
            }
            None => Assembled::parse(transfer.payload).map_err(refusal),
            Some(Unfinished { parts: Ok(assembly), .. }) => assembly.finish().map_err(refusal),
            Some(Unfinished { parts: Err(error), .. }) => Err(error.clone()),
        };
        if let Err(error) = message.and_then(|message| self.handle_message(message, arrival)) {
            // What came before it is stored and answered first.
            self.flush_intake();
            self.refuse(arrival, error);
        } else if self.intake.is_full() {
            self.flush_intake();
        }
    }

    fn handle_message(&mut self, message: Assembled<'_>, arrival: Arrival) -> Result<(), AmqpError> {
        let Some(producing) = self.table.producing(arrival.link) else { return Ok(()) };
        let destination = match &mut producing.route {
            Route::Fixed(attachment) => attachment.destination(),
            Route::Relay(last) => relay(last, message.view(), &self.wire.host, &self.shared.policy)?,
            Route::Coordinator => return self.handle_command(message.view(), arrival),
        };
        let envelope = Envelope {
            now: self.now,
            confirmed: !arrival.is_settled || arrival.transaction.is_some(),
            publisher: &self.publisher,
            not_before: jms::delivery_time(message.view(), self.now),
        };
        let Some(id) = arrival.transaction else {
            return self
                .intake
                .add(&self.wire.host, destination, message, &envelope, arrival)
                .map_err(refusal);
        };
        let transaction = self.transactions.get(id)?;
        transaction.work.push(destination, message, &envelope).map_err(refusal)?;
        if !arrival.is_settled {
            self.wire.connection.settle_incoming(arrival.link, arrival.id, &transaction.accepted, true);
        }
        Ok(())
    }

    /// A sender that has settled can be told in no other way than by the end of its link.
    pub(super) fn refuse(&mut self, arrival: Arrival, error: AmqpError) {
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
