//! Nodes on data directories that a test has prepared.

use std::ffi::OsString;
use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use crate::{Finished, Node, amqp10, run, wait_until};

/// Holds a port until it is dropped.
pub fn free_port() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").expect("a free port")
}

/// The config of the member with this index, in a cluster on these ports. Their names are `a`, `b` and so on.
pub fn member_config(index: usize, ports: &[TcpListener]) -> String {
    let name = |index| char::from(b'a' + index as u8);
    let members: Vec<_> = (ports.iter().enumerate())
        .map(|(index, port)| format!("{} = '{}'", name(index), port.local_addr().expect("an address")))
        .collect();
    let (name, members) = (name(index), members.join(", "));
    format!("[cluster]\nname = '{name}'\nsecret = 'a secret of the tests'\nmembers = {{ {members} }}")
}

/// The config of a cluster with one member, on a port that is free now.
pub fn lone_member() -> String {
    member_config(0, &[free_port()])
}

impl Node {
    /// Starts a node on a data directory that outlives it. If it refuses to start, gives its log.
    pub fn on(
        data_dir: &Path,
        config: &str,
        variables: &[(&'static str, OsString)],
    ) -> Result<Self, Finished> {
        Self::try_on(data_dir, config, variables.to_vec())
    }

    /// Waits until a member leads, or has failed. It listens before either.
    pub fn await_service(&self) {
        let has_settled = |log: String| ["leading the cluster", "error"].iter().any(|it| log.contains(it));
        if self.data_dir().join("raft").exists() {
            wait_until("the member to lead or fail", || has_settled(self.log()).then_some(()));
        }
    }

    /// Runs an `amqp10` command against this node.
    pub fn command(&self, words: &[&str], input: &str) -> Finished {
        let api = format!("http://{}", self.http_address());
        run(amqp10().args(words).env("AMQP10_URL", self.url()).env("AMQP10_API", api), input)
    }
}

/// Runs `amqp10 store check --json`.
pub fn check_store(data_dir: &Path) -> Finished {
    run(amqp10().args(["store", "check", "--json", "--data-dir"]).arg(data_dir), "")
}

/// The paths, within `folder`, of all the files under it, in order.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).expect("list a folder") {
        let name = PathBuf::from(entry.expect("list a folder").file_name());
        match folder.join(&name) {
            inner if inner.is_dir() => files.extend(files_under(&inner).iter().map(|file| name.join(file))),
            _ => files.push(name),
        }
    }
    files.sort();
    files
}
