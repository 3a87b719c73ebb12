//! Putting a publication's messages into their queues.

use super::state::State;
use super::{Host, Ticket};
use crate::message::{Parcel, Sealed, Target};
use crate::store::chunk::Packer;
use crate::topology::EntityId;
use crate::{Lifetime, Publication, Refusal};

/// What became of a publication.
#[derive(Debug, Default)]
pub struct Receipt {
    /// Its messages are accepted once this is synced, and not before.
    pub ticket: Ticket,
    /// The ones that some queue did not store, by their rising position in it. Other queues keep theirs.
    pub refused: Vec<(usize, Refusal)>,
}

impl Host {
    /// Stores the messages, with one hold of the host's lock.
    pub fn publish(&self, publication: Publication) -> Receipt {
        let (mut sealed, _uploads) = publication.seal();
        self.operate(|state| {
            let mut refused = Vec::new();
            for (target, parcels) in &mut sealed.targets {
                let refusals = state.refusals(target, parcels);
                if !refusals.is_empty() {
                    *parcels = state.without(parcels, &refusals);
                    let records: Vec<usize> = target.picks.iter().collect();
                    let position = |index: usize| sealed.origins[records[index]] as usize;
                    refused.extend(refusals.into_iter().map(|(index, refusal)| (position(index), refusal)));
                }
            }
            refused.sort_by_key(|(position, _)| *position);
            refused.dedup_by_key(|(position, _)| *position);
            let must_wait = state.must_wait(&sealed);
            state.store(&sealed, false);
            Receipt { ticket: if must_wait { state.ticket() } else { Ticket::default() }, refused }
        })
    }
}

impl State {
    /// The messages that a queue has no room for, counted among those that it is offered.
    pub(super) fn refusals(&self, target: &Target, parcels: &[Parcel]) -> Vec<(usize, Refusal)> {
        let sizes = parcels.iter().flat_map(|it| it.positions().map(|at| it.chunk.entries()[at].size));
        match (self.entities.get(&target.id), &target.name) {
            (Some(entity), _) => {
                let full = |limit| Refusal::Full { queue: entity.definition.name.to_string(), limit };
                entity.queue.refusals(sizes).into_iter().map(|(index, limit)| (index, full(limit))).collect()
            }
            (None, Some(name)) => {
                (0..sizes.count()).map(|index| (index, Refusal::Deleted(name.to_string()))).collect()
            }
            (None, None) => Vec::new(),
        }
    }

    fn without(&self, parcels: &[Parcel], refusals: &[(usize, Refusal)]) -> Vec<Parcel> {
        let mut packer = Packer::new(&self.services.cache);
        let records = parcels.iter().flat_map(|it| it.positions().map(|at| it.chunk.record(at)));
        for (index, record) in records.enumerate() {
            if refusals.binary_search_by_key(&index, |(refused, _)| *refused).is_err() {
                packer.push(&record, &[]);
            }
        }
        packer.finish().into_iter().map(Parcel::from).collect()
    }

    pub(super) fn is_durable(&self, id: EntityId) -> bool {
        self.entities.get(&id).is_some_and(|entity| entity.definition.lifetime == Lifetime::Durable)
    }

    /// Whether some message was promised to a queue that outlives a restart.
    pub(super) fn must_wait(&self, sealed: &Sealed) -> bool {
        sealed.is_durable && sealed.targets.iter().any(|(target, _)| self.is_durable(target.id))
    }

    /// With `hidden`, not even a temporary queue shows its messages before they are synced.
    pub(super) fn store(&mut self, sealed: &Sealed, hidden: bool) {
        self.open.add_bytes(sealed.memory);
        for (target, parcels) in sealed.targets.iter().filter(|(_, parcels)| !parcels.is_empty()) {
            let volatile = !(hidden || sealed.is_durable && self.is_durable(target.id));
            self.with_queue(target.id, |queue, effects| queue.append(parcels, volatile, effects));
        }
    }
}
