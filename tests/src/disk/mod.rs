//! A simulated disk, which can lose power, fill up or fail. It needs Linux, and no privilege.

mod image;

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process::Command;

use fastrand::Rng;
use tempfile::TempDir;

use self::image::Image;
pub use self::image::Loss;
use crate::binary::compile_library;
use crate::{Finished, Node, run};

/// What goes wrong. The numbers are those of `enum fault` in `preload.c`.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Fault {
    /// The node is killed. [`Disk::cut_power`] makes that a power cut.
    Stop = 1,
    /// Something else takes all the free space.
    Fill,
    /// The next sync fails with EIO.
    FailSync,
}

/// When a fault strikes. Names change only as the store opens, switches logs, flushes or compacts, so counting
/// those aims at the rare moments.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    /// First this many files are created, renamed or removed.
    pub names: u32,
    /// Then this many writes, syncs and other calls pass.
    pub calls: u32,
}

impl Moment {
    /// At the next call.
    pub const AT_ONCE: Self = Self { names: 0, calls: 0 };
}

/// The fields of `struct controls`.
#[derive(Clone, Copy)]
enum Control {
    Capacity,
    SyncsLie,
    HoldsTables,
    Refusals,
    NamesLeft,
    CallsLeft,
    Fault,
}

/// A disk for one node at a time.
pub struct Disk {
    folder: TempDir,
    controls: File,
    /// As it was when the trace began.
    image: Image,
}

impl Disk {
    /// An empty one, with no limit.
    pub fn empty() -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        compile_library(include_str!("preload.c"), &folder.path().join("preload.so"));
        let controls = File::create_new(folder.path().join("controls")).expect("create the controls");
        let mut disk = Self { folder, controls, image: Image::default() };
        fs::create_dir(disk.path("root")).expect("create the root");
        disk.begin_trace();
        disk.mend();
        disk
    }

    /// Starts a node on it. One that ends before it listens is an error, which holds its log.
    pub fn start(&self, config: &str) -> Result<Node, Finished> {
        Node::try_on(&self.data_dir(), config, self.environment().into())
    }

    /// Runs a command on it, to its end.
    pub fn run(&self, command: &mut Command) -> Finished {
        run(command.envs(self.environment()), "")
    }

    fn environment(&self) -> [(&'static str, OsString); 4] {
        let files = [
            ("LD_PRELOAD", "preload.so"),
            ("DISK_ROOT", "root"),
            ("DISK_TRACE", "trace"),
            ("DISK_CONTROLS", "controls"),
        ];
        files.map(|(variable, name)| (variable, self.path(name).into()))
    }

    /// The nodes' `--data-dir`.
    pub fn data_dir(&self) -> PathBuf {
        self.path("root/data")
    }

    /// Has a fault strike once, counting from now.
    pub fn plan(&self, fault: Fault, moment: Moment) {
        self.set(Control::NamesLeft, moment.names.into());
        self.set(Control::CallsLeft, moment.calls.into());
        self.set(Control::Fault, fault as i64);
    }

    /// Sets its size.
    pub fn limit_to(&self, bytes: i64) {
        self.set(Control::Capacity, bytes);
    }

    /// From now on, syncs succeed and do nothing.
    pub fn make_syncs_lie(&self) {
        self.set(Control::SyncsLie, 1);
    }

    /// Whether every flush and compaction waits, before it makes its file.
    pub fn hold_tables(&self, is_held: bool) {
        self.set(Control::HoldsTables, is_held.into());
    }

    /// Ends any limit, lie, hold or planned fault.
    pub fn mend(&self) {
        self.set(Control::Fault, 0);
        self.set(Control::SyncsLie, 0);
        self.limit_to(-1);
        self.hold_tables(false);
    }

    /// How many writes have found it full.
    pub fn refusals(&self) -> i64 {
        let mut value = [0; 8];
        self.controls.read_exact_at(&mut value, Control::Refusals as u64 * 8).expect("read a control");
        i64::from_ne_bytes(value)
    }

    /// Replaces the files with what a power cut leaves. The node must have exited, or met [`Fault::Stop`].
    pub fn cut_power(&mut self, loss: Loss, random: &mut Rng) {
        let root = self.path("root");
        self.image.replay(&fs::read(self.path("trace")).expect("read the trace"));
        self.image.assert_matches(0, &root);
        fs::remove_dir_all(&root).expect("clear the disk");
        self.image.write_after_cut(0, &root, loss, random);
        self.begin_trace();
    }

    fn begin_trace(&mut self) {
        self.image = Image::of(&self.path("root"));
        // Emptying the old one instead would have ext4 write the new contents out.
        let _ = fs::remove_file(self.path("trace"));
        File::create_new(self.path("trace")).expect("create the trace");
    }

    fn set(&self, control: Control, value: i64) {
        self.controls.write_all_at(&value.to_ne_bytes(), control as u64 * 8).expect("write a control");
    }

    /// The library compares paths as the kernel spells them.
    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().expect("resolve the folder").join(name)
    }
}
