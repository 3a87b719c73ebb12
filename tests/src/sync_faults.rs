//! Commands a node's disk syncs, through the library in `sync_faults.c`. Linux only.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::binary::compile_library;
use crate::wait_until;

/// The controls of one node's syncs, which pass until told otherwise.
pub struct SyncFaults {
    folder: TempDir,
}

impl SyncFaults {
    /// Compiles the library.
    pub fn compile() -> Self {
        let faults = Self { folder: tempfile::tempdir().expect("a temporary folder") };
        compile_library(include_str!("sync_faults.c"), &faults.path("sync_faults.so"));
        faults
    }

    /// Makes every sync wait, until [`release`](Self::release).
    pub fn hold(&self) {
        self.command("hold");
    }

    /// Waits until a sync is being held, and returns what is in the file that it is for.
    pub fn held_file(&self) -> Vec<u8> {
        wait_until("a sync", || fs::read(self.path("held")).ok())
    }

    /// Lets held syncs go on, to pass or fail as commanded.
    pub fn release(&self) {
        fs::remove_file(self.path("hold")).expect("syncs are being held");
    }

    /// Makes every sync fail, until [`mend`](Self::mend).
    pub fn fail_all(&self) {
        self.command("fail");
    }

    /// Makes one sync fail. Linux does this, and has dropped the unwritten pages by the next.
    pub fn fail_once(&self) {
        self.command("fail-once");
    }

    /// Makes syncs pass again.
    pub fn mend(&self) {
        for name in ["fail", "fail-once"] {
            let _ = fs::remove_file(self.path(name));
        }
    }

    pub(crate) fn environment(&self) -> Vec<(&'static str, OsString)> {
        vec![
            ("LD_PRELOAD", self.path("sync_faults.so").into()),
            ("SYNC_FAULTS_DIR", self.folder.path().into()),
        ]
    }

    fn command(&self, name: &str) {
        fs::write(self.path(name), "").expect("write a command");
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}
