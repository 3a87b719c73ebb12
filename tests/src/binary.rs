//! Finds the binary under test, and runs commands that end by themselves.

use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::LazyLock;

use crate::wait_until;

static BINARY: LazyLock<PathBuf> =
    LazyLock::new(|| std::env::var_os("AMQP10_BIN").map_or_else(build, PathBuf::from));

/// A command for the binary that `AMQP10_BIN` names, or else for one built now.
pub fn amqp10() -> Command {
    let mut command = Command::new(&*BINARY);
    remove_variables(&mut command, &["AMQP10_", "RUST_LOG", "RUST_BACKTRACE"]);
    command
}

/// What a command left behind.
#[derive(Debug)]
pub struct Finished {
    /// How it ended.
    pub status: ExitStatus,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

/// Runs a command to its end, with `input` as its standard input.
pub fn run(command: &mut Command, input: &str) -> Finished {
    // Files, because a pipe that nobody reads would stall the command.
    let [mut stdin, stdout, stderr] = [(); 3].map(|()| tempfile::tempfile().expect("a temporary file"));
    stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).expect("write the input");
    let share = |file: &std::fs::File| file.try_clone().expect("share a file");
    let status = Process::spawn(command.stdin(stdin).stdout(share(&stdout)).stderr(share(&stderr))).wait();
    let [stdout, stderr] = [stdout, stderr].map(|mut file| {
        let mut text = String::new();
        file.rewind().and_then(|()| file.read_to_string(&mut text)).expect("read the output");
        text
    });
    Finished { status, stdout, stderr }
}

/// Compiles C into a library to preload.
pub(crate) fn compile_library(source: &str, library: &Path) {
    let compiled =
        run(Command::new("cc").args(["-shared", "-fPIC", "-x", "c", "-", "-o"]).arg(library), source);
    assert!(compiled.status.success(), "{}", compiled.stderr);
}

/// A child that is killed when dropped, so that a failing test leaves nothing running.
pub(crate) struct Process(pub(crate) Child);

impl Process {
    pub(crate) fn spawn(command: &mut Command) -> Self {
        Self(command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")))
    }

    pub(crate) fn exit_status(&mut self) -> Option<ExitStatus> {
        self.0.try_wait().expect("poll a child")
    }

    pub(crate) fn wait(&mut self) -> ExitStatus {
        wait_until("the process to exit", || self.exit_status())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn build() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    // Cargo sets these for the running test; build scripts that watch them would run again.
    remove_variables(&mut cargo, &["CARGO_PKG_", "CARGO_MANIFEST_"]);
    // A test runs as TARGET/PROFILE/deps/NAME.
    let test = std::env::current_exe().expect("the test's own path");
    let target = test.ancestors().nth(3).expect("a target directory");
    cargo.args(["build", "--quiet", "-p", "amqp10-node", "--target-dir"]).arg(target);
    assert!(cargo.status().expect("run cargo").success(), "the node does not build");
    target.join("debug/amqp10")
}

fn remove_variables(command: &mut Command, prefixes: &[&str]) {
    for (name, _) in std::env::vars_os() {
        if prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
}
