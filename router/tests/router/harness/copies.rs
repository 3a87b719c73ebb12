//! Copies of a running router's data.

use amqp10_router::Restore;
use tempfile::TempDir;

use super::Rig;

impl Rig {
    /// A new data directory, restored from a checkpoint of all that has been done.
    pub(crate) fn copy(&self) -> TempDir {
        self.wait_for(self.host.flush());
        let (checkpoint, directory) = (self.router.checkpoint().unwrap(), TempDir::new().unwrap());
        let mut restore = Restore::begin(directory.path()).unwrap();
        for (name, size) in checkpoint.files() {
            let (mut from, mut to) = (checkpoint.open(name).unwrap(), restore.create(name).unwrap());
            assert_eq!(std::io::copy(&mut from, &mut to).unwrap(), *size);
        }
        restore.finish().unwrap();
        directory
    }

    pub(crate) fn set_document(&self, name: &str, text: &str) {
        self.host.set_document(name, Some(text));
    }
}
