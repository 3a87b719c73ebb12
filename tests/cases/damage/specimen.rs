//! A data directory whose contents are known, and what a node makes of a damaged copy of it.

use std::fs;
use std::path::{Path, PathBuf};

use amqp10_tests::{Finished, Node, check_store, files_under, lone_member, wait_until};
use fastrand::Rng;
use serde_json::Value;
use tempfile::TempDir;

use super::harm::{Harm, harms, journal_opening};

const QUEUE: &str = "orders";

#[derive(Clone, Copy, Debug)]
pub(super) enum End {
    Kill,
    Stop,
}

#[derive(Debug, Eq, PartialEq)]
pub(super) enum Outcome {
    /// Every message came, once and in order.
    Whole,
    /// The first so many came, and a warning names the file.
    Warned(usize),
    /// The node ended with an error that names the file. What came before that was right.
    Refused,
}

pub(super) struct Specimen {
    folder: TempDir,
    config: fn() -> String,
    rng: Rng,
    pub(super) bodies: Vec<String>,
}

#[track_caller]
fn must(node: &Node, words: &[&str], input: &str) {
    let done = node.command(words, input);
    assert!(done.status.success(), "{done:?}");
}

impl Specimen {
    fn new(config: fn() -> String) -> Self {
        let folder = tempfile::tempdir().expect("a folder");
        Self { folder, config, rng: Rng::with_seed(1), bodies: Vec::new() }
    }

    /// It has tables of both families from a recovery and from a flush, deletions, and a log of several blocks.
    pub(super) fn of_every_file(config: fn() -> String, end: End) -> Self {
        let mut specimen = Self::new(config);
        let node = specimen.start();
        specimen.send(&node, 30, 2000);
        must(&node, &["send", "deleted", "never served"], "");
        drop(node);
        let node = specimen.start();
        must(&node, &["receive", QUEUE, "--count", "5"], "");
        specimen.bodies.drain(..5);
        must(&node, &["queue", "delete", "deleted", "--yes"], "");
        specimen.send(&node, 10, 2000);
        // A backup has RocksDB write its tables.
        must(&node, &["store", "backup", &node.data_dir().with_file_name("backup").to_string_lossy()], "");
        specimen.send(&node, 20, 2000);
        (0..4).for_each(|_| specimen.send(&node, 1, 200));
        specimen.ended(node, end)
    }

    /// A member whose messages are in no file but the tables of its log, where a start after a crash puts them.
    pub(super) fn with_a_log_in_tables() -> Self {
        let mut specimen = Self::new(lone_member);
        for _ in 0..2 {
            let node = specimen.start();
            (0..4).for_each(|_| specimen.send(&node, 10, 2000));
        }
        let node = specimen.start();
        specimen.ended(node, End::Kill)
    }

    /// The live file of its journal has been used before, and still has records from then.
    pub(super) fn with_a_reused_journal(end: End) -> Self {
        let mut specimen = Self::new(|| "memory_limit = '64MiB'".to_owned());
        let node = specimen.start();
        for _ in 0..2 {
            let live = specimen.live_journal();
            while specimen.live_journal() == live {
                specimen.send(&node, 5, 200_000);
            }
        }
        wait_until("the flushes", || (specimen.files(".sst").len() >= 4).then_some(()));
        (0..4).for_each(|_| specimen.send(&node, 1, 200));
        specimen.ended(node, end)
    }

    /// The same messages, restored from a backup.
    pub(super) fn backed_up(&self) -> Self {
        let (restored, copy) = (Self { bodies: self.bodies.clone(), ..Self::new(self.config) }, self.copy());
        let node = Node::on(copy.path(), &(self.config)(), &[]).expect("start");
        let [backup, data_dir] = [restored.folder.path().join("backup"), restored.data_dir()];
        must(&node, &["store", "backup", &backup.to_string_lossy()], "");
        must(
            &node,
            &["store", "restore", &backup.to_string_lossy(), "--data-dir", &data_dir.to_string_lossy()],
            "",
        );
        restored
    }

    fn data_dir(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    fn start(&self) -> Node {
        let node = Node::on(&self.data_dir(), &(self.config)(), &[]).expect("start");
        node.await_service();
        node
    }

    fn send(&mut self, node: &Node, count: usize, size: usize) {
        let bodies: Vec<String> =
            (0..count).map(|_| (0..size).map(|_| self.rng.alphabetic()).collect()).collect();
        must(node, &["send", QUEUE], &bodies.join("\n"));
        self.bodies.extend(bodies);
    }

    fn ended(self, mut node: Node, end: End) -> Self {
        if matches!(end, End::Stop) {
            node.terminate();
            assert!(node.exit_status().success());
        }
        self
    }

    /// Those whose path has this in it.
    pub(super) fn files(&self, part: &str) -> Vec<PathBuf> {
        files_under(&self.data_dir()).into_iter().filter(|it| it.to_string_lossy().contains(part)).collect()
    }

    pub(super) fn live_journal(&self) -> PathBuf {
        let files = self.files("journal").into_iter();
        files.max_by_key(|file| journal_opening(&self.content(file))).expect("a journal")
    }

    pub(super) fn content(&self, file: &Path) -> Vec<u8> {
        fs::read(self.data_dir().join(file)).expect("read the file")
    }

    pub(super) fn harms(&mut self, file: &Path) -> Vec<Harm> {
        harms(name_of(file), &self.content(file), &mut self.rng)
    }

    pub(super) fn copy(&self) -> TempDir {
        let copy = tempfile::tempdir().expect("a folder");
        for file in self.files("") {
            fs::create_dir_all(copy.path().join(&file).parent().expect("a folder")).expect("create a folder");
            fs::copy(self.data_dir().join(&file), copy.path().join(&file)).expect("copy a file");
        }
        copy
    }

    /// Damages a copy, and serves it. Anything but an [`Outcome`] is a panic.
    pub(super) fn suffer(&self, file: &Path, harm: Harm) -> Outcome {
        println!("{harm:?} in {}", file.display());
        let copy = self.copy();
        harm.apply(&copy.path().join(file));
        let checked = check_store(copy.path());
        let outcome = self.serve(copy.path(), file);
        // The command does not read a member's log.
        if outcome != Outcome::Whole && !file.starts_with("raft") {
            let Finished { status, stdout, stderr } = &checked;
            let is_named = stdout.contains(name_of(file)) || stderr.contains(name_of(file));
            assert!(status.code() == Some(1) && is_named, "{outcome:?}, and the check says {checked:?}");
        }
        outcome
    }

    /// Takes all the messages of a copy in which `file` is suspect.
    pub(super) fn serve(&self, data_dir: &Path, file: &Path) -> Outcome {
        let says = |log: &str, level: &str| {
            let is_said = log.lines().any(|line| line.contains(level) && line.contains(name_of(file)));
            assert!(is_said && !log.contains("panicked"), "no {level} names {}:\n{log}", file.display());
        };
        let mut node = match Node::on(data_dir, &(self.config)(), &[]) {
            Ok(node) => node,
            Err(Finished { status, stderr, .. }) => {
                assert_eq!(status.code(), Some(1), "{stderr}");
                says(&stderr, "error");
                return Outcome::Refused;
            }
        };
        let (bodies, is_all) = take_all(&node);
        assert!(
            self.bodies.starts_with(&bodies),
            "the {} messages that came are not the first",
            bodies.len()
        );
        if !is_all {
            assert_eq!(node.exit_status().code(), Some(1));
            says(&node.log(), "error");
            return Outcome::Refused;
        }
        if bodies.len() < self.bodies.len() {
            says(&node.log(), "WARN");
            return Outcome::Warned(bodies.len());
        }
        Outcome::Whole
    }
}

fn name_of(file: &Path) -> &str {
    file.file_name().and_then(|name| name.to_str()).expect("a file's name")
}

/// What came, and whether that is all that the node counts.
fn take_all(node: &Node) -> (Vec<String>, bool) {
    node.await_service();
    let shown = node.command(&["queue", "show", QUEUE, "--json"], "");
    let Ok(queue) = serde_json::from_str::<Value>(&shown.stdout) else { return (Vec::new(), false) };
    let count = queue["depth"]["messages"].as_u64().unwrap_or_else(|| panic!("no count in {queue}"));
    let received = node.command(&["receive", QUEUE, "--count", &count.to_string()], "");
    (received.stdout.lines().map(str::to_owned).collect(), received.status.success())
}
