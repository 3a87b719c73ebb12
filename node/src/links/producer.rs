//! Links on which the peer sends: their credit, and their transfers on the way to the intake.

use amqp10_codec::{AmqpError, DeliveryState, DeliveryStateRef, MessageView};
use amqp10_router::{Assembled, Assembly, Attachment, Destination, Host, Pressure};
use fe2o3_amqp_types::definitions::AmqpError::{InvalidField, NotImplemented};
use fe2o3_amqp_types::transaction::TransactionError::UnknownId;

use super::Links;
use super::intake::{Arrival, Intake};
use super::wire::Wire;
use crate::dialect;
use crate::protocol::{IncomingTransfer, LinkId, error};
use crate::shared::Policy;

/// A producer's credit is raised to this once half of it is used.
const CREDIT: u32 = 4096;

pub(super) struct Producing {
    route: Route,
    /// The delivery of which only a part has come, or why the rest of it is being discarded.
    unfinished: Option<Box<Result<Assembly, AmqpError>>>,
    is_thirsty: bool,
    /// It has sent something that no disposition will confirm.
    pub(super) has_sent_presettled: bool,
}

enum Route {
    Fixed(Attachment),
    /// Each message's `to` decides. The last one is remembered.
    Relay(Option<(String, Destination)>),
}

impl Producing {
    pub(super) fn to(attachment: Attachment) -> Self {
        Self::new(Route::Fixed(attachment))
    }

    pub(super) fn relay() -> Self {
        Self::new(Route::Relay(None))
    }

    fn new(route: Route) -> Self {
        Self { route, unfinished: None, is_thirsty: false, has_sent_presettled: false }
    }

    pub(super) fn destination(&self) -> Option<&Destination> {
        match &self.route {
            Route::Fixed(attachment) => Some(attachment.destination()),
            Route::Relay(_) => None,
        }
    }

    pub(super) fn note_credit(&mut self, link: LinkId, wire: &Wire, thirsty: &mut Vec<LinkId>) {
        if !self.is_thirsty && wire.connection.credit(link) <= CREDIT / 2 {
            self.is_thirsty = true;
            thirsty.push(link);
        }
    }
}

impl Route {
    fn destination(
        &mut self,
        message: &MessageView<'_>,
        host: &Host,
        policy: &Policy,
    ) -> Result<&Destination, AmqpError> {
        let last = match self {
            Self::Fixed(attachment) => return Ok(attachment.destination()),
            Self::Relay(last) => last,
        };
        let to = message.to().ok_or_else(|| {
            error(InvalidField, "the link has no target address, so each message needs a 'to' address")
        })?;
        let known = match last.take().filter(|(known, found)| known == to && !found.is_deleted()) {
            Some(known) => known,
            None => {
                let named = dialect::relayed(to)?;
                let create = named.create.filter(|_| policy.auto_create);
                let found = host.resolve(named.address, create.as_ref());
                let found = found.and_then(|found| found.check_publishable().map(|()| found));
                (to.to_owned(), found.map_err(|refusal| dialect::refusal(&refusal))?)
            }
        };
        Ok(&last.insert(known).1)
    }
}

impl Links {
    pub(super) fn handle_transfer(&mut self, transfer: IncomingTransfer<'_>) {
        let Some(producing) = self.table.producing(transfer.link) else { return };
        producing.note_credit(transfer.link, &self.wire, &mut self.thirsty);
        self.is_producing = true;
        let host = &self.wire.host;
        let mut earlier = producing.unfinished.take();
        if transfer.aborted {
            return;
        }
        if transfer.more || earlier.is_some() {
            let parts = earlier.get_or_insert_with(|| Box::new(Ok(Assembly::new(host))));
            if let Ok(assembly) = parts.as_mut()
                && let Err(refusal) = assembly.feed(transfer.payload)
            {
                **parts = Err(dialect::refusal(&refusal));
            }
            if transfer.more {
                producing.unfinished = earlier;
                return;
            }
        }

        producing.has_sent_presettled |= transfer.settled;
        let arrival = Arrival { link: transfer.link, id: transfer.id, is_settled: transfer.settled };
        let stored = check(&transfer).and_then(|()| {
            let message = match earlier.as_deref_mut() {
                None => Assembled::parse(transfer.payload),
                Some(parts) => parts.as_mut().map_err(|error| error.clone())?.finish(),
            };
            let message = message.map_err(|refusal| dialect::refusal(&refusal))?;
            let destination = producing.route.destination(message.view(), host, &self.shared.policy)?;
            self.intake.add(destination, message, arrival, self.now);
            Ok(())
        });
        if let Err(error) = stored {
            // What came before it is stored and answered first.
            self.flush_intake();
            self.refuse(arrival, error);
        } else if self.intake.len() >= Intake::MOST_RUNS {
            self.flush_intake();
        }
    }

    /// A sender that has settled can be told in no other way than by the end of its link.
    pub(super) fn refuse(&mut self, arrival: Arrival, error: AmqpError) {
        if arrival.is_settled {
            tracing::info!(cause = ?error.to_string(), "refused a pre-settled message, and ended its link");
            self.end_link(arrival.link, error);
        } else {
            tracing::debug!(cause = ?error.to_string(), "rejected a message");
            let state = DeliveryState::Rejected { error: Some(error) };
            self.wire.connection.settle_incoming(arrival.link, arrival.id, &state, true);
        }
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

fn check(transfer: &IncomingTransfer<'_>) -> Result<(), AmqpError> {
    match (transfer.format, transfer.state) {
        (_, Some(DeliveryStateRef::Transactional { .. })) => Err(error(UnknownId, "no such transaction")),
        (0, _) => Ok(()),
        (format, _) => Err(error(NotImplemented, format!("message format {format:#x} is not known"))),
    }
}
