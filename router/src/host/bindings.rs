//! Making and removing bindings. They are stored, kept at both ends, and copied to the routing tables.

use std::sync::Arc;

use super::Host;
use super::state::State;
use crate::store::keys::Kind;
use crate::topology::{Binding, BindingId, EntityId};
use crate::{Rule, StoreError};

impl Host {
    pub(crate) fn recover_binding(&self, id: BindingId, binding: Binding) -> Result<(), StoreError> {
        self.operate(|state| {
            if ![binding.source, binding.destination].iter().all(|end| state.entities.contains_key(end)) {
                return Err(StoreError::Damaged("binding"));
            }
            state.insert_binding(id, binding);
            Ok(())
        })
    }
}

impl State {
    pub(super) fn bind(&mut self, source: EntityId, destination: EntityId, rule: Rule) {
        let (id, binding) =
            (self.services.new_id(), Binding { host: self.name.clone(), source, destination, rule });
        let json = serde_json::to_vec(&binding).expect("a binding is plain data");
        self.open.batch.put(Kind::Binding.of(id), json);
        self.insert_binding(id, binding);
    }

    fn insert_binding(&mut self, id: BindingId, binding: Binding) {
        let binding = Arc::new(binding);
        for end in [binding.source, binding.destination] {
            self.entities
                .entry(end)
                .and_modify(|entity| _ = entity.bindings.insert(id, Arc::clone(&binding)));
        }
        self.routes.bind(id, &binding);
    }

    pub(super) fn unbind(&mut self, id: BindingId, binding: &Binding) {
        for end in [binding.source, binding.destination] {
            self.entities.entry(end).and_modify(|entity| _ = entity.bindings.remove(&id));
        }
        self.routes.unbind(id, binding);
        self.open.batch.delete(Kind::Binding.of(id));
    }
}
