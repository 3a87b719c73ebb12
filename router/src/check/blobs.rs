//! Blobs against the holds on them: each is whole, and has as many holders as it counts.
//!
//! Holds lie by queue and blobs by id, so comparing them one by one takes memory or many passes. Instead
//! both sides are summed up as hashes. Only if the sums differ are the blobs at fault sought, a window
//! at a time.

use std::collections::BTreeMap;
use std::hash::Hasher;

use siphasher::sip::SipHasher13;

use super::{Checker, MOST_LISTED};
use crate::StoreError;
use crate::store::Store;
use crate::store::blob::Blob;
use crate::store::encoding::Reader;
use crate::store::keys::{Kind, tail};
use crate::topology::EntityId;

/// How many blobs one pass over the holds looks into.
const WINDOW: usize = if cfg!(test) { 2 } else { 500_000 };

fn hash(blob: Blob) -> u64 {
    let mut hasher = SipHasher13::new();
    [blob.id, blob.pieces.into(), blob.length].into_iter().for_each(|number| hasher.write_u64(number));
    hasher.finish()
}

/// The first pass has reported holds and counts that do not parse, so these two leave them out.
impl Store {
    fn holders(&self, blob: u64) -> Result<Option<u64>, StoreError> {
        Ok(self.get(&Kind::Holders.of(blob))?.and_then(|it| Reader::new(&it, "holder count").number().ok()))
    }

    fn each_hold(&self, mut visit: impl FnMut(EntityId, Blob)) -> Result<(), StoreError> {
        self.scan(Kind::Hold.of(0)..Kind::Hold.of(u64::MAX), |key, value| {
            if let (Ok([queue, _]), Ok(blob)) = (tail(key), Blob::read(&mut Reader::new(value, "hold"))) {
                visit(queue, blob);
            }
            Ok(true)
        })
    }

    /// Visits each blob as its pieces make it up, as far as they follow one another without a gap.
    fn each_blob(
        &self,
        ids: std::ops::Range<u64>,
        mut visit: impl FnMut(Blob) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let mut open: Option<Blob> = None;
        self.scan(Kind::Piece.of(ids.start)..Kind::Piece.of(ids.end), |key, piece| {
            let [id, index] = tail(key)?;
            open.take_if(|blob| blob.id != id).map(&mut visit).transpose()?;
            let blob = open.get_or_insert(Blob { id, pieces: 0, length: 0 });
            if index == u64::from(blob.pieces) {
                (blob.pieces, blob.length) = (blob.pieces + 1, blob.length + piece.len() as u64);
            }
            Ok(true)
        })?;
        open.map_or(Ok(()), visit)
    }
}

/// The holds that agree on what a blob is.
struct Holds {
    count: u64,
    /// One of the holders.
    queue: EntityId,
}

impl Checker<'_> {
    pub(super) fn check_blobs(&mut self) -> Result<(), StoreError> {
        let (mut balance, mut counted) = (0_u64, 0_u64);
        self.store.each_hold(|_, blob| balance = balance.wrapping_add(hash(blob)))?;
        self.store.each_blob(0..u64::MAX, |blob| {
            self.advance(blob.length as usize);
            let holders = self.store.holders(blob.id)?;
            counted += u64::from(holders.is_some());
            balance = balance.wrapping_sub(hash(blob).wrapping_mul(holders.unwrap_or(0)));
            let fault = match (holders, self.has(Kind::Upload, blob.id)?) {
                (Some(1..), false) | (None, true) => return Ok(()),
                (Some(_), true) => "it has holders, and is marked as unfinished: a node would delete it",
                (Some(0) | None, false) => "it is stored, and counts no holder",
            };
            self.report.add(format_args!("blob {}", blob.id), fault);
            Ok(())
        })?;
        self.check_counts_have_pieces(counted)?;
        let mut from = 0;
        while balance != 0 && from < u64::MAX && self.report.damage.len() < MOST_LISTED {
            from = self.compare_window(from)?;
        }
        Ok(())
    }

    /// `counted` blobs are known to have both.
    fn check_counts_have_pieces(&mut self, counted: u64) -> Result<(), StoreError> {
        let mut counts = 0;
        self.store.scan_all(Kind::Holders, |_, _| {
            counts += 1;
            Ok(())
        })?;
        if counts == counted {
            return Ok(());
        }
        self.store.scan_all(Kind::Holders, |blob, _| {
            if self.store.get(&Kind::Piece.of(blob).and(0))?.is_none() {
                self.report.add(format_args!("blob {blob}"), "it counts holders, and is not stored");
            }
            Ok(())
        })
    }

    /// Compares the first blobs from the id `from` on. Returns the id to go on from.
    fn compare_window(&mut self, from: u64) -> Result<u64, StoreError> {
        let (mut held, mut end) = (BTreeMap::<Blob, Holds>::new(), u64::MAX);
        self.store.each_hold(|queue, blob| {
            if (from..end).contains(&blob.id) {
                held.entry(blob).or_insert(Holds { count: 0, queue }).count += 1;
            }
            if held.len() > WINDOW
                && let Some((last, _)) = held.pop_last()
            {
                // It always moves on, even if the holds describe one blob in that many ways.
                end = end.min(last.id).max(from + 1);
            }
        })?;
        self.store.each_blob(from..end, |blob| {
            let (counted, holds) = (self.store.holders(blob.id)?.unwrap_or(0), held.remove(&blob));
            let found = holds.as_ref().map_or(0, |holds| holds.count);
            if found != counted {
                let place =
                    holds.map_or(Ok(format!("blob {}", blob.id)), |holds| self.name_of(holds.queue))?;
                self.report
                    .add(place, format_args!("blob {} counts {counted} holders, and has {found}", blob.id));
            }
            Ok(())
        })?;
        for (Blob { id, pieces, length }, holds) in held.into_iter().filter(|(blob, _)| blob.id < end) {
            let fault = format!("blob {id}, of {length} bytes in {pieces} pieces, is missing or not whole");
            self.report.add(self.name_of(holds.queue)?, fault);
        }
        Ok(end)
    }
}

#[cfg(test)]
mod tests {
    use crate::check_directory;
    use crate::store::batch::Batch;
    use crate::store::blob::Graveyard;

    use super::*;

    #[test]
    fn blobs_at_fault_are_found_in_every_window() {
        let directory = tempfile::tempdir().unwrap();
        let (store, mut batch) = (Store::open(directory.path(), 8 << 20).unwrap(), Batch::default());
        batch.put(Kind::Boot.of(0), vec![1]);
        batch.put(Kind::Grave.of(1), Vec::new());
        for id in 10..20 {
            let mut blob = Blob { id, pieces: 0, length: 0 };
            batch.add_piece(&mut blob, vec![0; 5]);
            // The holds come in another order than the blobs.
            batch.hold(1, id * 7 % 10, blob);
        }
        Graveyard::default().settle_holds(&store, &mut batch).unwrap();
        [10, 13, 14, 19].into_iter().for_each(|id| batch.put(Kind::Holders.of(id), vec![2]));
        store.commit(batch).unwrap();
        drop(store);

        let damage = check_directory(directory.path(), |_| {}).unwrap().damage;
        let faults: Vec<_> = damage.into_iter().map(|damage| damage.fault).collect();
        assert_eq!(faults, [10, 13, 14, 19].map(|id| format!("blob {id} counts 2 holders, and has 1")));
    }
}
