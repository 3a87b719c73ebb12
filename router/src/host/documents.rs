//! Small texts that the node keeps with a host, such as imported policies. They are all in memory.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Host;
use super::state::State;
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
        self.operate(|state| state.set_document(name, text));
    }

    pub(crate) fn recover_document(&self, id: u64, document: Document) {
        self.operate(|state| state.documents.insert(document.name, (id, document.text)));
    }
}

impl State {
    pub(super) fn set_document(&mut self, name: &str, text: Option<&str>) {
        let id = self.documents.remove(name).map_or_else(|| self.services.new_id(), |(id, _)| id);
        let Some(text) = text else { return self.open.batch.delete(Kind::Document.of(id)) };
        let document = Document { host: self.name.clone(), name: name.to_owned(), text: text.into() };
        self.open.batch.put(Kind::Document.of(id), serde_json::to_vec(&document).expect("it is plain data"));
        self.documents.insert(document.name, (id, document.text));
    }

    pub(super) fn remove_documents(&mut self, prefix: &str) {
        let names = self.documents.range(prefix.to_owned()..).map(|(name, _)| name);
        for name in names.take_while(|name| name.starts_with(prefix)).cloned().collect::<Vec<_>>() {
            self.set_document(&name, None);
        }
    }
}
