//! Declaring and discharging local transactions (part 4).

use amqp10_codec::{AmqpError, Coordinator, DeliveryState, MessageView, Role, TransactionRequest};
use amqp10_router::{Lock, Refusal, Ticket};
use fe2o3_amqp_types::definitions::AmqpError::{DecodeError, IllegalState, NotImplemented};

use super::Links;
use super::intake::Arrival;
use super::transactions::{Open, Provisional, TransactionId};
use crate::protocol::{LinkId, error};

pub(super) fn our_terminus() -> Coordinator {
    let capabilities =
        [Coordinator::LOCAL_TRANSACTIONS, Coordinator::MULTI_TXNS_PER_SSN, Coordinator::MULTI_SSNS_PER_TXN];
    Coordinator { capabilities: capabilities.map(str::to_owned).into() }
}

impl Links {
    pub(super) fn handle_command(
        &mut self,
        message: &MessageView<'_>,
        arrival: Arrival,
    ) -> Result<(), AmqpError> {
        if arrival.is_settled {
            return Err(error(
                IllegalState,
                "a declare or discharge must be sent unsettled, to get its answer",
            ));
        }
        let request = TransactionRequest::from_message(message)
            .map_err(|cause| error(DecodeError, cause.to_string()))?;
        // A discharge covers every frame before it.
        self.flush();
        let (ticket, state) = match request {
            TransactionRequest::Declare(declare) if declare.global_id.is_some() => {
                return Err(error(NotImplemented, "the node has local transactions only, and no XA"));
            }
            TransactionRequest::Declare(_) => {
                let id = self.transactions.declare(&self.wire.host, arrival.link)?;
                (Ticket::default(), DeliveryState::Declared { txn_id: id.to_vec() })
            }
            TransactionRequest::Discharge(discharge) => {
                let open = self.transactions.remove(TransactionId::parse(&discharge.txn_id))?;
                (
                    if discharge.fail { self.roll_back(open) } else { self.commit(open)? },
                    DeliveryState::Accepted,
                )
            }
        };
        self.answers.push(&mut self.wire, ticket, (arrival.link, Role::Receiver, arrival.id), &state);
        Ok(())
    }

    fn commit(&mut self, mut open: Open) -> Result<Ticket, AmqpError> {
        if open.unfinished > 0 {
            open.work.doom(Refusal::NotAllowed("one of its messages has arrived only in part".to_owned()));
        }
        match open.work.commit() {
            Ok(ticket) => {
                for Provisional { link, outcome, deliveries } in open.provisional {
                    for (id, _) in deliveries {
                        self.answers.push(&mut self.wire, ticket, (link, Role::Sender, id), &outcome);
                    }
                }
                Ok(ticket)
            }
            Err(cause) => {
                self.roll_back(open);
                Err(self.client.rolled_back(&cause))
            }
        }
    }

    /// §4.4.2: a delivery that is still unsettled stays with its consumer.
    fn roll_back(&mut self, mut open: Open) -> Ticket {
        for Provisional { link, deliveries, .. } in open.provisional {
            let unsettled = deliveries.iter().filter(|(id, _)| self.wire.connection.is_unsettled(link, *id));
            let locks: Vec<Lock> = unsettled.map(|(_, lock)| *lock).collect();
            if let Some(consuming) = self.table.consuming(link) {
                open.work.withdraw(&consuming.consumer, &locks);
            }
        }
        open.work.roll_back()
    }

    /// Rolls back what `link` declared, or with no link, everything.
    pub(super) fn abandon_transactions(&mut self, link: Option<LinkId>) {
        for open in self.transactions.remove_declared_by(link) {
            let ticket = self.roll_back(open);
            self.wire.fence(ticket);
        }
    }
}
