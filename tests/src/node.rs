//! One `amqp10 serve` process, with its own ports and data directory.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::binary::Process;
use crate::{Finished, SyncFaults, amqp10, wait_until};

/// A running node. Dropping it kills it, and prints its log if the test is failing.
pub struct Node {
    // Declared before `folder`, so that it is dead before its files go.
    process: Process,
    folder: TempDir,
    data_dir: PathBuf,
    environment: Vec<(&'static str, OsString)>,
}

impl Node {
    /// Starts a node with the default settings.
    pub fn start() -> Self {
        Self::with_config("")
    }

    /// Starts a node with this text as its `--config` file.
    pub fn with_config(config: &str) -> Self {
        Self::launch(config, Vec::new())
    }

    /// Starts a node whose syncs obey `faults`.
    pub fn with_faults(faults: &SyncFaults) -> Self {
        Self::launch("", faults.environment())
    }

    /// The `HOST:PORT` of the AMQP listener. A restart changes it.
    pub fn address(&self) -> String {
        self.listener(false).expect("an AMQP listener")
    }

    /// The `HOST:PORT` of the HTTP listener.
    pub fn http_address(&self) -> String {
        wait_until("the HTTP listener", || self.listener(true))
    }

    /// The URL of the AMQP listener.
    pub fn url(&self) -> String {
        format!("amqp://{}", self.address())
    }

    /// The node's `--data-dir`.
    pub fn data_dir(&self) -> PathBuf {
        self.data_dir.clone()
    }

    /// All that the node has printed since it last started.
    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("node.log")).unwrap_or_default()
    }

    /// Sends SIGTERM, and does not wait.
    pub fn terminate(&self) {
        kill_process(Pid::from_child(&self.process.0), Signal::TERM).expect("signal the node");
    }

    /// Whether it has exited. Its id stays its own until [`Self::exit_status`].
    pub fn has_ended(&self) -> bool {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.0.id()));
        status.expect("the process's status").contains("(zombie)")
    }

    /// Waits for the node to exit by itself.
    pub fn exit_status(&mut self) -> ExitStatus {
        self.process.wait()
    }

    /// Sends SIGKILL, unless the node has exited, and starts it again on the same data.
    pub fn crash_and_restart(&mut self) {
        self.process.0.kill().expect("kill the node");
        self.process.wait();
        self.process = serve(&self.folder, &self.data_dir, &self.environment);
        self.wait_until_listening();
    }

    fn launch(config: &str, environment: Vec<(&'static str, OsString)>) -> Self {
        let mut node = Self::spawn(None, config, environment);
        node.wait_until_listening();
        node
    }

    /// Starts a node on a data directory that outlives it. If it ends before it listens, its log is the `stderr`.
    pub(crate) fn try_on(
        data_dir: &Path,
        config: &str,
        environment: Vec<(&'static str, OsString)>,
    ) -> Result<Self, Finished> {
        let mut node = Self::spawn(Some(data_dir), config, environment);
        let ended = wait_until("the node to listen or end", || match node.listener(false) {
            Some(_) => Some(None),
            None => node.process.exit_status().map(Some),
        });
        match ended {
            Some(status) => Err(Finished { status, stdout: String::new(), stderr: node.log() }),
            None => Ok(node),
        }
    }

    fn spawn(data_dir: Option<&Path>, config: &str, environment: Vec<(&'static str, OsString)>) -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        fs::write(folder.path().join("amqp10.toml"), config).expect("write the config");
        let data_dir = data_dir.map_or_else(|| folder.path().join("data"), PathBuf::from);
        Self { process: serve(&folder, &data_dir, &environment), folder, data_dir, environment }
    }

    fn wait_until_listening(&mut self) {
        wait_until("the node to listen", || {
            assert_eq!(self.process.exit_status(), None, "the node did not start");
            self.listener(false)
        });
    }

    /// The node picks its ports and logs them, so no other test can take one in between.
    fn listener(&self, http: bool) -> Option<String> {
        let log = self.log();
        let line = log.split_inclusive('\n').find(|line| {
            line.ends_with('\n') && line.contains("listening") && line.to_lowercase().contains("http") == http
        })?;
        let (_, rest) = line.split_once("127.0.0.1:")?;
        Some(format!("127.0.0.1:{}", rest.split(|c: char| !c.is_ascii_digit()).next()?))
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the node's log:\n{}", self.log());
        }
    }
}

fn serve(folder: &TempDir, data_dir: &Path, environment: &[(&'static str, OsString)]) -> Process {
    let log = File::create(folder.path().join("node.log")).expect("create the log");
    Process::spawn(
        amqp10()
            .args(["serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"])
            .arg("--data-dir")
            .arg(data_dir)
            .arg("--config")
            .arg(folder.path().join("amqp10.toml"))
            .envs(environment.iter().cloned())
            .stdout(log.try_clone().expect("share the log"))
            .stderr(log),
    )
}
