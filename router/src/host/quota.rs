//! What one virtual host holds, against the limits that keep it from taking the whole node.

use super::state::State;
use crate::Refusal;
use crate::topology::Role;

#[derive(Debug, Default)]
pub(super) struct Usage {
    /// Entities and bindings.
    pub(super) entities: usize,
    /// The sum of every entity's `counted_bytes`.
    pub(super) bytes: u64,
}

impl Role {
    /// A dead-letter queue is made when a message needs it, which cannot be refused.
    pub(super) fn counts_as_entity(&self) -> bool {
        !matches!(self, Self::DeadLetters { .. })
    }

    /// A group's messages are its stream's.
    pub(super) fn has_own_messages(&self) -> bool {
        !matches!(self, Self::Group { .. })
    }
}

impl State {
    /// Comes before making `count` entities and bindings, so that all of them are made or none.
    pub(super) fn check_room_for(&self, count: usize) -> Result<(), Refusal> {
        let (host, most) = (&self.name, self.services.options.entities_per_host);
        if count > most.saturating_sub(self.usage.entities) {
            return Err(Refusal::OverLimit(format!(
                "virtual host '{host}' has no room for more entities or bindings: limits.entities = {most}"
            )));
        }
        Ok(())
    }

    /// Why the host takes no new messages, if that is so. Those that it has may still move within it.
    pub(super) fn disk_refusal(&self) -> Option<Refusal> {
        let most = self.services.options.bytes_per_host.filter(|most| self.usage.bytes >= *most)?;
        Some(Refusal::OverLimit(format!(
            "virtual host '{}' is full: limits.disk_per_virtual_host = {most} bytes",
            self.name
        )))
    }
}
