//! Lets `tests/fuzz` show a message to a filter or an action, with no store.

use amqp10_codec::MessageView;

use super::{Action, Facts, Filter, Subject};
use crate::{Edited, Stamp, Timestamp};

fn subject(message: MessageView<'_>) -> Subject<'_> {
    let facts = Facts {
        failures: 2,
        sequence: Some(7),
        enqueued: Timestamp(1_700_000_000_000),
        expires: Some(Timestamp(u64::MAX)),
        size: message.as_bytes().len() as u64,
    };
    Subject::new(Edited::new(message, Default::default()), facts)
}

/// Whether the filter matches the message.
pub fn matches(filter: &Filter, message: MessageView<'_>) -> bool {
    filter.matches(&subject(message))
}

/// Whether a topic's index would show the message to the filter at all.
pub fn is_candidate(filter: &Filter, message: MessageView<'_>) -> bool {
    let Some(terms) = filter.terms(&|_| 0) else { return true };
    let mut is_found = false;
    subject(message).for_each_term(|term| is_found |= terms.contains(&term));
    is_found
}

/// The copy that a consumer would get, unless the action fails.
pub fn apply(action: &Action, message: MessageView<'_>) -> Option<Vec<u8>> {
    let edits = action.apply(&subject(message)).ok()?.after(None).unwrap_or_default();
    let mut copy = Vec::new();
    let rest = Edited::new(message, [&edits, &[]]).encode(&message.header(), &Stamp::default(), &mut copy);
    copy.extend_from_slice(rest);
    Some(copy)
}
