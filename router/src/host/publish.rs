//! Putting a publication's messages into their queues.

use std::collections::HashSet;
use std::sync::Arc;

use super::duplicates::Duplicates;
use super::state::State;
use super::{Host, Ticket};
use crate::message::{Parcel, Sealed, Target, pack_dead_letters};
use crate::queue::DeadLetter;
use crate::store::chunk::{Chunk, Packer};
use crate::topology::EntityId;
use crate::{Death, DeathReason, Lifetime, Overflow, Publication, Refusal};

/// What became of a publication.
#[derive(Debug, Default)]
pub struct Receipt {
    /// Its messages are accepted once this is synced, and not before.
    pub ticket: Ticket,
    /// The ones that some queue did not store, by their rising position in it. Other queues keep theirs.
    pub refused: Vec<(usize, Refusal)>,
}

/// What the queues have said of a publication, from which the messages that they do not take are gone.
#[derive(Default)]
pub(super) struct Screening {
    /// By rising position.
    refused: Vec<(usize, EntityId, Refusal)>,
    duplicates: Duplicates,
    /// Refused messages that their queue keeps as dead letters.
    dead: Vec<(EntityId, Vec<Arc<Chunk>>)>,
}

impl Screening {
    /// The first refusal of each message.
    pub(super) fn refusals(&self) -> Vec<(usize, Refusal)> {
        let messages = self.refused.chunk_by(|one, next| one.0 == next.0);
        messages.map(|refusals| (refusals[0].0, refusals[0].2.clone())).collect()
    }
}

impl Host {
    /// Stores the messages, with one hold of the host's lock.
    pub fn publish(&self, publication: Publication) -> Receipt {
        let (mut sealed, _uploads) = publication.seal();
        self.operate(|state| state.publish(&mut sealed))
    }

    /// Stores all of the messages or none. Returns the number that each has in the entity that it was sent
    /// to, or zero if that does not keep it.
    pub fn publish_numbered(&self, publication: Publication) -> Result<(Ticket, Vec<u64>), Refusal> {
        let (mut sealed, _uploads) = publication.seal();
        self.operate(|state| {
            let screening = state.screen(&mut sealed, state.disk_refusal());
            screening.refusals().into_iter().next().map_or(Ok(()), |(_, refusal)| Err(refusal))?;
            let mut numbers = vec![0; sealed.messages];
            for (target, parcels) in sealed.targets.iter().filter(|(target, _)| target.is_addressed) {
                let mut first =
                    state.entities.get(&target.id).map_or(0, |entity| entity.queue.next_sequence());
                let mut records = target.picks.iter();
                for parcel in parcels {
                    for (at, record) in parcel.positions().zip(&mut records) {
                        numbers[sealed.origins[record] as usize] = first + at as u64;
                    }
                    first += parcel.chunk.len() as u64;
                }
            }
            state.store(&sealed, &screening, true);
            Ok((state.ticket(), numbers))
        })
    }
}

impl State {
    pub(super) fn publish(&mut self, sealed: &mut Sealed) -> Receipt {
        let screening = self.screen(sealed, self.disk_refusal());
        let must_wait =
            sealed.is_durable && sealed.targets.iter().any(|(target, _)| self.is_durable(target.id));
        self.store(sealed, &screening, false);
        let ticket = if must_wait { self.ticket() } else { Ticket::default() };
        if sealed.is_patient {
            self.relax();
        }
        Receipt { ticket, refused: screening.refusals() }
    }

    /// Takes duplicates, and messages that there is no room for, out of the publication. It changes nothing else.
    /// With a `veto`, there is room for none.
    pub(super) fn screen(&mut self, sealed: &mut Sealed, veto: Option<Refusal>) -> Screening {
        let (duplicates, mut refused) = (self.find_duplicates(&mut sealed.ids), Vec::new());
        let mut dead = Vec::new();
        for (target, parcels) in &mut sealed.targets {
            let (id, origins) = (target.id, &sealed.origins);
            if !duplicates.is_empty() {
                let is_duplicate = |position| {
                    [None, Some(id)].iter().any(|scope| duplicates.contains_key(&(*scope, position)))
                };
                self.retain(target, parcels, |_, record| !is_duplicate(origins[record]));
            }
            let refusals = match &veto {
                Some(veto) => target.picks.iter().map(|_| veto.clone()).enumerate().collect(),
                None => self.refusals(target, parcels, sealed.heeds_overflow),
            };
            let keeps_refused = target.definition.settings.overflow == Overflow::RejectAndDeadLetter;
            if keeps_refused && sealed.heeds_overflow && veto.is_none() && !refusals.is_empty() {
                let records: Vec<_> =
                    parcels.iter().flat_map(|it| it.positions().map(|at| (&it.chunk, at))).collect();
                let letters = refusals.iter().map(|(at, refusal)| {
                    let death = Death::new(DeathReason::LengthLimit, &refusal.to_string());
                    DeadLetter {
                        chunk: Arc::clone(records[*at].0),
                        index: records[*at].1,
                        note: Default::default(),
                        death,
                    }
                });
                dead.push((
                    id,
                    pack_dead_letters(letters.collect(), &target.definition.name, &self.services.cache),
                ));
            }
            let mut refusals = refusals.into_iter().peekable();
            if refusals.peek().is_some() {
                self.retain(target, parcels, |index, record| {
                    let refusal = refusals.next_if(|(at, _)| *at == index);
                    refusal
                        .map(|(_, refusal)| refused.push((origins[record] as usize, id, refusal)))
                        .is_none()
                });
            }
        }
        refused.sort_by_key(|(position, ..)| *position);
        // A repeat is not accepted on the strength of an original that was refused.
        let repeats = duplicates.iter().filter_map(|((_, position), original)| {
            let (_, id, refusal) =
                &refused[refused.binary_search_by_key(&((*original)? as usize), |it| it.0).ok()?];
            Some((*position as usize, *id, refusal.clone()))
        });
        refused.extend(repeats.collect::<Vec<_>>());
        refused.sort_by_key(|(position, ..)| *position);
        Screening { refused, duplicates, dead }
    }

    /// The messages that a queue has no room for, counted among those that it is offered.
    fn refusals(&self, target: &Target, parcels: &[Parcel], may_displace: bool) -> Vec<(usize, Refusal)> {
        let sizes = parcels.iter().flat_map(|it| it.positions().map(|at| it.chunk.entries()[at].size));
        let name = || target.definition.name.to_string();
        match self.entities.get(&target.id) {
            Some(entity) if !target.is_dead => {
                let refusals = entity.queue.refusals(sizes, may_displace).into_iter();
                refusals.map(|(index, limit)| (index, Refusal::Full { queue: name(), limit })).collect()
            }
            None if target.is_addressed => {
                (0..sizes.count()).map(|index| (index, Refusal::Deleted(name()))).collect()
            }
            Some(_) | None => Vec::new(),
        }
    }

    /// `keep` is given a message's position among the queue's own, and that of its record in the publication.
    fn retain(
        &self,
        target: &mut Target,
        parcels: &mut Vec<Parcel>,
        mut keep: impl FnMut(usize, usize) -> bool,
    ) {
        let kept: Vec<bool> =
            target.picks.iter().enumerate().map(|(index, record)| keep(index, record)).collect();
        if kept.iter().all(|is_kept| *is_kept) {
            return;
        }
        let (mut packer, picks) = (Packer::new(&self.services.cache), std::mem::take(&mut target.picks));
        let records = parcels.iter().flat_map(|it| it.positions().map(|at| it.chunk.record(at)));
        for ((record, pick), _) in records.zip(picks.iter()).zip(kept).filter(|(_, is_kept)| *is_kept) {
            packer.push(&record, &[]);
            target.picks.add(pick as u32);
        }
        *parcels = packer.finish().into_iter().map(Parcel::from).collect();
        for parcel in
            parcels.iter().filter(|it| target.definition.settings.log.is_some() && it.chunk.blob().is_none())
        {
            parcel.chunk.share_as(self.services.new_id());
        }
    }

    pub(super) fn is_durable(&self, id: EntityId) -> bool {
        self.entities.get(&id).is_some_and(|entity| entity.definition.lifetime == Lifetime::Durable)
    }

    /// With `hidden`, not even a temporary queue shows its messages before they are synced.
    pub(super) fn store(&mut self, sealed: &Sealed, screening: &Screening, hidden: bool) {
        self.open.add_bytes(sealed.memory);
        let scopes =
            screening.refused.iter().flat_map(|(at, id, _)| [(None, *at as u32), (Some(*id), *at as u32)]);
        let refused: HashSet<_> = scopes.collect();
        self.remember_ids(&sealed.ids, &screening.duplicates, |scope, position| {
            refused.contains(&(scope, position))
        });
        for (topic, counts) in &sealed.routings {
            if let Some(topic) = self.entities.get(topic) {
                topic.identity.count_routings(*counts);
            }
        }
        for (source, chunks) in &screening.dead {
            self.dead_letter_queue(*source).into_iter().for_each(|id| self.append_moved(id, chunks.clone()));
        }
        for (target, parcels) in sealed.targets.iter().filter(|(_, parcels)| !parcels.is_empty()) {
            let Some(id) = (if target.is_dead { self.dead_letter_queue(target.id) } else { Some(target.id) })
            else {
                continue;
            };
            let volatile = !(hidden || sealed.is_durable && self.is_durable(id));
            self.with_queue(id, |queue, effects| queue.append(parcels, volatile, effects));
        }
    }
}
