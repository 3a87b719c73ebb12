//! Dividing a publication's chunks among the queues that each want some of their messages.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use crate::router::Services;
use crate::store::chunk::{Chunk, Packer};

/// Parts of a chunk are copied for their queues, smallest first, up to this many times its size. The
/// other queues share the whole, and skip what is not theirs.
const MOST_COPIES: usize = 4;
/// A chunk smaller than this costs less to write again than to share.
const LEAST_SHARED_BYTES: usize = 1024;

/// Positions of records, as rising runs.
#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) struct Picks(Vec<Range<u32>>);

impl Picks {
    /// Adds a position that is not below the last.
    pub(crate) fn add(&mut self, position: u32) {
        match self.0.last_mut() {
            Some(last) if position <= last.end => last.end = position + 1,
            _ => self.0.push(position..position + 1),
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = usize> + '_ {
        self.0.iter().cloned().flatten().map(|position| position as usize)
    }

    pub(crate) fn ends_with(&self, position: u32) -> bool {
        self.0.last().is_some_and(|last| last.end == position + 1)
    }

    pub(crate) fn runs(&self) -> usize {
        self.0.len()
    }

    /// Those in `span`, counted from its start.
    fn within(&self, span: &Range<u32>) -> Self {
        let runs = self.0[self.0.partition_point(|run| run.end <= span.start)..].iter();
        let clipped =
            |run: &Range<u32>| run.start.max(span.start) - span.start..run.end.min(span.end) - span.start;
        Self(runs.take_while(|run| run.start < span.end).map(clipped).collect())
    }

    fn is_all_of(&self, chunk: &Chunk) -> bool {
        matches!(&*self.0, [run] if run.len() == chunk.len())
    }
}

/// A chunk on its way into one queue.
#[derive(Clone, Debug)]
pub(crate) struct Parcel {
    pub(crate) chunk: Arc<Chunk>,
    /// The messages that are for this queue, unless all are.
    pub(crate) picks: Option<Picks>,
}

impl From<Arc<Chunk>> for Parcel {
    fn from(chunk: Arc<Chunk>) -> Self {
        Self { chunk, picks: None }
    }
}

impl Parcel {
    /// The positions in the chunk of this queue's messages.
    pub(crate) fn positions(&self) -> impl Iterator<Item = usize> + '_ {
        let all = 0..if self.picks.is_none() { self.chunk.len() } else { 0 };
        all.chain(self.picks.iter().flat_map(Picks::iter))
    }
}

/// The parcels of each queue, given which of all the chunks' records it wants, and the memory they take.
///
/// A stream, which is flagged, gets whole chunks, since its numbers have no gaps. They are always stored as
/// blobs, for its groups to refer to.
pub(crate) fn divide(
    chunks: Vec<Arc<Chunk>>,
    wanted: &[(&Picks, bool)],
    services: &Services,
) -> (Vec<Vec<Parcel>>, usize) {
    let (mut parcels, mut memory, mut first) = (vec![Vec::new(); wanted.len()], 0, 0);
    for chunk in chunks {
        let span = first..first + chunk.len() as u32;
        first = span.end;
        if let [(only, false)] = wanted
            && only.within(&span).is_all_of(&chunk)
        {
            memory += chunk.memory();
            parcels[0].push(chunk.into());
            continue;
        }
        let mut alike: HashMap<Picks, Vec<usize>> = HashMap::new();
        for (queue, picks) in wanted.iter().map(|(picks, _)| picks.within(&span)).enumerate() {
            if picks.runs() > 0 {
                alike.entry(picks).or_default().push(queue);
            }
        }
        let bytes = |picks: &Picks| picks.iter().map(|at| chunk.stored_size(at)).sum::<usize>();
        let mut parts: Vec<_> =
            alike.into_iter().map(|(picks, queues)| (bytes(&picks), picks, queues)).collect();
        parts.sort_unstable_by_key(|(bytes, ..)| *bytes);

        let (mut allowance, mut sharers, mut is_in_stream) = (MOST_COPIES * chunk.bytes().len(), 0, false);
        for (bytes, picks, queues) in parts {
            let has_stream = queues.iter().any(|queue| wanted[*queue].1);
            let parcel = if !picks.is_all_of(&chunk) && (bytes <= allowance || has_stream) {
                allowance = allowance.saturating_sub(bytes);
                let mut packer = Packer::new(&services.cache);
                picks.iter().for_each(|at| packer.push(&chunk.record(at), &[]));
                let copy = packer.finish().pop().expect("a part of a chunk fits in one");
                memory += share(&copy, queues.len(), has_stream, services);
                Parcel::from(copy)
            } else {
                (sharers, is_in_stream) = (sharers + queues.len(), is_in_stream || has_stream);
                Parcel { picks: (!picks.is_all_of(&chunk)).then_some(picks), chunk: Arc::clone(&chunk) }
            };
            queues.into_iter().for_each(|queue| parcels[queue].push(parcel.clone()));
        }
        memory += share(&chunk, sharers, is_in_stream, services);
    }
    (parcels, memory)
}

/// Has a chunk stored once if that is worth it. Returns about how much the journal will then carry.
fn share(chunk: &Chunk, queues: usize, is_in_stream: bool, services: &Services) -> usize {
    // A large message's body is shared already, and its chunk can hold only one blob.
    if (is_in_stream || queues > 1 && chunk.bytes().len() >= LEAST_SHARED_BYTES) && chunk.blob().is_none() {
        chunk.share_as(services.new_id());
        return chunk.memory() + queues * (256 + 24 * chunk.len());
    }
    chunk.memory() * queues
}
