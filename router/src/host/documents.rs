//! Small texts that the node keeps with a host, such as imported policies. They are all in memory.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Host;
use crate::store::keys::Kind;

#[derive(Deserialize, Serialize)]
pub(crate) struct Document {
    pub(crate) host: String,
    name: String,
    text: Arc<str>,
}

impl Host {
    /// Its name.
    pub fn name(&self) -> String {
        self.operate(|state| state.name.clone())
    }

    /// The text that is stored under this name.
    pub fn document(&self, name: &str) -> Option<Arc<str>> {
        self.operate(|state| state.documents.get(name).map(|(_, text)| Arc::clone(text)))
    }

    /// Stores a text under a name, or removes it, with the next commit.
    pub fn set_document(&self, name: &str, text: Option<&str>) {
        self.operate(|state| {
            let id = state.documents.remove(name).map_or_else(|| state.services.new_id(), |(id, _)| id);
            let Some(text) = text else { return state.open.batch.delete(Kind::Document.of(id)) };
            let document = Document { host: state.name.clone(), name: name.to_owned(), text: text.into() };
            state
                .open
                .batch
                .put(Kind::Document.of(id), serde_json::to_vec(&document).expect("it is plain data"));
            state.documents.insert(document.name, (id, document.text));
        });
    }

    pub(crate) fn recover_document(&self, id: u64, document: Document) {
        self.operate(|state| state.documents.insert(document.name, (id, document.text)));
    }
}
