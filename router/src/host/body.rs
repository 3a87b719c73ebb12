//! The bodies of large messages, which pass through memory one piece at a time.

use std::sync::{Arc, OnceLock};
use std::task::Waker;

use super::Host;
use crate::store::blob::Blob;
use crate::store::keys::Kind;
use crate::workers::Read;
use crate::{Charge, Delivery};

/// Where the reader leaves a piece of a body: none if that has been deleted.
type PieceAnswer = Arc<OnceLock<Option<Vec<u8>>>>;

/// A blob that is being written. Unless a stored message holds it by the time this is dropped, it goes.
#[derive(Debug)]
pub(crate) struct Upload {
    host: Host,
    pub(crate) blob: Blob,
}

impl Upload {
    pub(crate) fn new(host: &Host) -> Self {
        Self { host: host.clone(), blob: Blob { id: host.services().new_id(), pieces: 0, length: 0 } }
    }

    pub(crate) fn add(&mut self, piece: Vec<u8>) {
        self.host.operate(|state| {
            state.open.add_bytes(piece.capacity());
            state.open.batch.add_piece(&mut self.blob, piece);
            state.effects.urgent = true;
        });
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.host.operate(|state| state.open.batch.end_upload(self.blob));
    }
}

/// What a [`BodyReader`] has next.
#[derive(Debug, Eq, PartialEq)]
pub enum Piece<'a> {
    /// Some of the body, and whether the body ends with it.
    Ready(&'a [u8], bool),
    /// The waker will be woken when there is more.
    Loading,
    /// The message was deleted while it was being read.
    Gone,
}

/// Reads a large message's body from disk.
#[derive(Debug)]
pub struct BodyReader {
    host: Host,
    blob: Blob,
    index: u32,
    piece: Option<(PieceAnswer, Charge)>,
}

impl Host {
    /// A reader for the body of `delivery`, if that is too large to have come with it.
    pub fn read_body(&self, delivery: &Delivery) -> Option<BodyReader> {
        Some(BodyReader { host: self.clone(), blob: delivery.record().blob?, index: 0, piece: None })
    }

    /// Appends all of such a body to `out`. Returns false if the message has been deleted.
    pub async fn append_body(&self, delivery: &Delivery, out: &mut Vec<u8>) -> bool {
        let Some(blob) = delivery.record().blob else { return true };
        for index in 0..blob.pieces {
            let key = Kind::Piece.of(blob.id).and(index.into());
            let Some(piece) = self.read(move |store| Ok(store.get(&key)?.map(|it| it.to_vec()))).await else {
                return false;
            };
            out.extend(piece);
        }
        true
    }
}

impl BodyReader {
    /// The current piece.
    pub fn poll(&mut self, waker: &Waker) -> Piece<'_> {
        let (answer, _) = self.piece.get_or_insert_with(|| {
            let (answer, services) = (PieceAnswer::default(), self.host.services());
            let key = Kind::Piece.of(self.blob.id).and(self.index.into());
            let (theirs, waker) = (Arc::clone(&answer), waker.clone());
            // It fails only once the router is closed.
            let _ = services.reads.send(Read::Job(Box::new(move |store| {
                let _ = theirs.set(store.get(&key)?.map(|piece| piece.to_vec()));
                waker.wake();
                Ok(())
            })));
            (answer, services.cache.charge((self.blob.length / u64::from(self.blob.pieces.max(1))) as usize))
        });
        match answer.get() {
            Some(Some(piece)) => Piece::Ready(piece, self.index + 1 >= self.blob.pieces),
            Some(None) => Piece::Gone,
            None => Piece::Loading,
        }
    }

    /// The reader is held up. If memory is short, its piece is dropped, to be read again.
    pub fn pause(&mut self) {
        self.piece.take_if(|(answer, charge)| answer.get().is_some() && charge.budget().is_spent());
    }

    /// Moves on to the next piece.
    pub fn advance(&mut self) {
        (self.index, self.piece) = (self.index + 1, None);
    }
}
