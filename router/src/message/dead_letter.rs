//! The message annotations that tell why a message is a dead letter.

use std::sync::Arc;

use super::edits::combine;
use crate::queue::DeadLetter;
use crate::store::chunk::{Chunk, Packer, Record};
use crate::{Budget, Death, DeathReason, Edits};

/// A string: one of the words of [`DeathReason`].
pub const REASON: &str = "x-opt-dead-letter-reason";
/// A string for a person: the consumer's error, or the limit that was reached.
pub const DESCRIPTION: &str = "x-opt-dead-letter-description";
/// A string: the queue that it came from.
pub const SOURCE: &str = "x-opt-dead-letter-source";

/// The encoded edits that say so.
pub(super) fn epitaph(death: &Death, source: &str) -> Vec<u8> {
    let why = [(REASON, death.reason.as_str()), (DESCRIPTION, &death.description), (SOURCE, source)];
    Edits { annotations: why.into_iter().collect(), ..Edits::default() }.encode()
}

/// Copies dead letters into chunks for another queue. They keep their counts, and no longer expire.
pub(crate) fn pack_dead_letters(dead: Vec<DeadLetter>, source: &str, cache: &Arc<Budget>) -> Vec<Arc<Chunk>> {
    let mut packer = Packer::new(cache);
    for DeadLetter { chunk, index, note, death } in dead {
        let record = chunk.record(index);
        let edits = combine(
            &combine(record.edits, note.edits.as_deref().unwrap_or_default()),
            &epitaph(&death, source),
        );
        let failures = record.failures.saturating_add(note.failures);
        // A circle that passes through a consumer is a way to retry, and may go on for ever.
        let has_met_consumer = matches!(death.reason, DeathReason::Rejected | DeathReason::DeliveryLimit);
        let hops = if has_met_consumer { 0 } else { record.hops };
        packer.push(&Record { failures, hops, edits: &edits, ..record.without_times() }, &[]);
    }
    packer.finish()
}
