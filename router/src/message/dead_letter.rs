//! The message annotations that tell why a message is a dead letter.

use std::sync::Arc;

use super::edits::combine;
use crate::queue::DeadLetter;
use crate::store::chunk::{Chunk, Packer, Record};
use crate::{Budget, Edits};

/// A string: `rejected`, `delivery-limit`, `expired` or `length-limit`.
pub const REASON: &str = "x-opt-dead-letter-reason";
/// A string for a person: the consumer's error, or the limit that was reached.
pub const DESCRIPTION: &str = "x-opt-dead-letter-description";
/// A string: the queue that it came from.
pub const SOURCE: &str = "x-opt-dead-letter-source";

/// Copies dead letters into chunks for another queue. They keep their counts, and no longer expire.
pub(crate) fn pack_dead_letters(dead: Vec<DeadLetter>, source: &str, cache: &Arc<Budget>) -> Vec<Arc<Chunk>> {
    let mut packer = Packer::new(cache);
    for DeadLetter { chunk, index, note, death } in dead {
        let record = chunk.record(index);
        let why = [(REASON, death.reason.as_str()), (DESCRIPTION, &death.description), (SOURCE, source)];
        let why = Edits { annotations: why.into_iter().collect(), ..Edits::default() };
        let edits = combine(&combine(record.edits, note.edits.as_deref().unwrap_or_default()), &why.encode());
        let failures = record.failures.saturating_add(note.failures);
        packer.push(&Record { expires: None, not_before: None, failures, edits: &edits, ..record }, &[]);
    }
    packer.finish()
}
