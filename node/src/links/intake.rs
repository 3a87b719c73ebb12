//! The messages of one read, gathered into one publication.

use amqp10_codec::{DeliveryState, Role};
use amqp10_router::{Assembled, Destination, Envelope, Host, Mark, Publication, Receipt, Refusal};

use super::Links;
use super::transactions::TransactionId;
use crate::dialect::Dialect;
use crate::protocol::{DeliveryId, LinkId};
use crate::runtime;
use crate::traces::Outcome;

/// A delivery that has come in whole.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub(super) link: LinkId,
    pub(super) id: DeliveryId,
    pub(super) is_settled: bool,
    pub(super) dialect: Dialect,
    pub(super) transaction: Option<TransactionId>,
}

impl Arrival {
    pub(super) fn transfer(&self) -> (LinkId, DeliveryId) {
        (self.link, self.id)
    }

    /// The answer, if nothing refused it.
    fn state(&self, is_wanted: bool) -> &'static DeliveryState {
        let is_returned = !is_wanted && self.dialect == Dialect::RabbitMq;
        if is_returned { &DeliveryState::Released } else { &DeliveryState::Accepted }
    }
}

#[derive(Default)]
pub(super) struct Intake {
    publication: Option<Box<Publication>>,
    /// One for each position in the publication, with whether any queue wants it.
    arrivals: Vec<(Arrival, bool)>,
    /// Likewise, if they have marks. They are then all of one link.
    marks: Vec<Mark>,
}

impl Intake {
    /// Whether a message of that link, with a mark or without, can join it.
    pub(super) fn takes(&self, link: LinkId, has_mark: bool) -> bool {
        self.arrivals.last().is_none_or(|(last, _)| last.link == link || !has_mark && self.marks.is_empty())
    }

    pub(super) fn is_full(&self) -> bool {
        self.publication.as_ref().is_some_and(|publication| publication.is_full())
    }

    pub(super) fn add(
        &mut self,
        host: &Host,
        to: &Destination,
        message: Assembled<'_>,
        envelope: &Envelope<'_>,
        (arrival, mark): (Arrival, Option<Mark>),
    ) -> Result<(), Refusal> {
        let is_wanted = self
            .publication
            .get_or_insert_with(|| Box::new(Publication::new(host)))
            .push(to, message, envelope)?;
        self.arrivals.push((arrival, is_wanted));
        self.marks.extend(mark);
        Ok(())
    }
}

impl Links {
    fn publish(&mut self, mut publication: Publication) -> Receipt {
        let (arrivals, host) = (&self.intake.arrivals, &self.wire.host);
        let link = arrivals.first().map(|(first, _)| first.link);
        let only_link = link.filter(|link| arrivals.iter().all(|(arrival, _)| arrival.link == *link));
        let Some(producing) = only_link.and_then(|link| self.table.producing(link)) else {
            return host.publish(publication);
        };
        let count = arrivals.len() as u32;
        let is_patient = producing.stride.is_patient(count, self.now, |ticket| host.is_synced(ticket));
        let is_crowded = count == 1 && !is_patient && runtime::are_all_workers_busy();
        if is_patient || is_crowded {
            publication.allow_delay();
        }
        let receipt = host.publish(publication);
        if is_crowded {
            runtime::commit_when_idle(host);
        }
        producing.stride.note(count, receipt.ticket);
        receipt
    }

    pub(super) fn flush_intake(&mut self) -> bool {
        let Some(publication) = self.intake.publication.take() else { return false };
        let (marks, bytes) = (std::mem::take(&mut self.intake.marks), publication.size());
        let receipt = match self.intake.arrivals.first().filter(|_| !marks.is_empty()) {
            None => Some(self.publish(*publication)),
            Some(&(Arrival { link, .. }, _)) => self.publish_once(link, *publication, &marks),
        };
        let Some(receipt) = receipt else {
            self.intake.arrivals.clear();
            return true;
        };
        self.portion.note(bytes, receipt.ticket);
        if self.trunk.is_some() {
            let links: Vec<_> = self
                .intake
                .arrivals
                .iter()
                .enumerate()
                .filter(|(index, _)| receipt.refused.binary_search_by_key(index, |(at, _)| *at).is_err())
                .map(|(_, (arrival, _))| arrival.link)
                .collect();
            links
                .chunk_by(PartialEq::eq)
                .for_each(|run| self.count_pulled(run[0], |shuttle| (&shuttle.moved, run.len())));
        }
        if let Some(spans) = &mut self.wire.spans {
            for (index, (arrival, is_wanted)) in self.intake.arrivals.iter().enumerate() {
                if receipt.refused.binary_search_by_key(&index, |(at, _)| *at).is_err() {
                    spans.await_sync(
                        arrival.transfer(),
                        receipt.ticket,
                        Outcome::of(arrival.state(*is_wanted)),
                    );
                }
            }
        }
        let (mut refused, mut refusals) = (receipt.refused.into_iter().peekable(), Vec::new());
        for (index, (arrival, is_wanted)) in std::mem::take(&mut self.intake.arrivals).into_iter().enumerate()
        {
            if let Some((_, refusal)) = refused.next_if(|(at, _)| *at == index) {
                refusals.push((arrival, arrival.dialect.refusal(refusal)));
            } else if !arrival.is_settled {
                let delivery = (arrival.link, Role::Receiver, arrival.id);
                self.answers.push(&mut self.wire, receipt.ticket, delivery, arrival.state(is_wanted));
            }
        }
        // Last, since one may end a link that is still owed answers.
        refusals.into_iter().for_each(|(arrival, error)| self.refuse(arrival, error));
        true
    }
}
