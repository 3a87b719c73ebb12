//! Putting messages into an entity.

use std::sync::Arc;

use super::state::State;
use super::{Destination, Ticket};
use crate::store::chunk::{Chunk, Packer};
use crate::topology::EntityId;
use crate::{Lifetime, Publication, Refusal};

/// What became of a publication.
#[derive(Debug, Default)]
pub struct Receipt {
    /// Its messages are accepted once this is synced, and not before.
    pub ticket: Ticket,
    /// The ones that were not stored, by their rising position in it.
    pub refused: Vec<(usize, Refusal)>,
}

impl Destination {
    /// An empty publication for this entity.
    pub fn publication(&self) -> Publication {
        Publication::new(&self.host)
    }

    /// Stores the messages, in order, with one hold of the host's lock.
    pub fn publish(&self, publication: Publication) -> Receipt {
        // The uploads end only after their messages have taken hold of them.
        let (chunks, volatile, _uploads) = publication.finish();
        let volatile = volatile || self.identity.lifetime != Lifetime::Durable;
        self.host.operate(|state| {
            let refused = state.publish(self, chunks, volatile);
            Receipt { ticket: if volatile { Ticket::default() } else { state.ticket() }, refused }
        })
    }
}

impl State {
    fn publish(
        &mut self,
        to: &Destination,
        mut chunks: Vec<Arc<Chunk>>,
        volatile: bool,
    ) -> Vec<(usize, Refusal)> {
        let sizes = chunks.iter().flat_map(|chunk| chunk.entries()).map(|entry| entry.size);
        let Some(entity) = self.entities.get(&to.identity.id) else {
            return sizes
                .enumerate()
                .map(|(index, _)| (index, Refusal::Deleted(to.name().to_owned())))
                .collect();
        };
        let refusals = entity.queue.refusals(sizes);
        if !refusals.is_empty() {
            let mut packer = Packer::new(&self.services.cache);
            let records = chunks.iter().flat_map(|chunk| (0..chunk.len()).map(|index| chunk.record(index)));
            for (index, record) in records.enumerate() {
                if refusals.binary_search_by_key(&index, |(refused, _)| *refused).is_err() {
                    packer.push(&record, &[]);
                }
            }
            chunks = packer.finish();
        }
        self.append(to.identity.id, &chunks, volatile);
        let full = |(index, limit)| (index, Refusal::Full { queue: to.name().to_owned(), limit });
        refusals.into_iter().map(full).collect()
    }

    pub(super) fn append(&mut self, id: EntityId, chunks: &[Arc<Chunk>], volatile: bool) {
        if !chunks.is_empty() {
            self.open.add_bytes(chunks.iter().map(|chunk| chunk.memory()).sum());
            self.with_queue(id, |queue, effects| queue.append(chunks, volatile, effects));
        }
    }
}
